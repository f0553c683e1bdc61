"""Tests run on the best device, under the validation layer, which turns any report into an error."""

import gc
import os
import signal
import sys
import warnings
from functools import cache

import numpy as np
import pytest
import typer.main

import workbench as wb
from tests.captures.capturing import everything, record, subject  # noqa: F401 - fixtures
from tests.counting import _counted_times, real_times  # noqa: F401 - fixtures
from tests.elsewhere.fixtures import board, machine, start  # noqa: F401 - fixtures
from tests.explorer.exploring import files, opened, undrawn  # noqa: F401 - fixtures
from tests.support import need
from workbench.cli.main import main
from workbench.inspection.targets import OFFERED
from workbench.system.host import cores
from workbench.toolchain.search import validation_layer_dirs

QUICK = {"max_time_s": 60.0, "min_samples": 8, "warmup_s": 0.002}
"""Counted times have so little noise that sampling ends at once, and never by its time limit."""

# A background job ignores Ctrl-C, and so would the programs that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Under nohup they would ignore a hangup too. A handler is not inherited, as ignoring is.
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)

pytest_plugins = ["tests.quick"]

_MOST_WORKERS = 8
"""Each has a device and compilers of its own, and some tests fill much memory."""
_get_command = cache(typer.main.get_command)
"""Typer would build the same commands again for each of thousands of calls."""


def pytest_xdist_auto_num_workers():
    # One more than the cores, since tests also wait for deadlines and for other processes.
    return min(cores() + 1, _MOST_WORKERS)


def pytest_collection_finish():
    # The modules and the tests stay to the end, so no collection of garbage need visit them.
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def _options(pytestconfig):
    layer = bool(validation_layer_dirs())
    if not layer and not pytestconfig.getoption("quick"):
        assert not os.environ.get("CI"), "The validation layer is missing."
        warnings.warn("Running without validation: `workbench setup --validation`.", stacklevel=1)
    wb.set_options({"vulkan": {"validation": layer}, "profiler": QUICK})
    # Sanitizing every sweep's finalists would add minutes. test_sanitize_sweeps.py covers it.
    wb.set_option("instrument", "sanitize", "none")


@pytest.fixture
def lavapipe():
    """Hangs and crashes are tried nowhere else."""
    need((wb.devices()["kind"] == "cpu").any(), "lavapipe")
    with wb.option_context("vulkan", "device", "lavapipe"):
        yield


@pytest.fixture(scope="session")
def radv():
    need("amd-navi21" in set(wb.targets()["name"]), "RADV")
    return "amd-navi21"


@pytest.fixture(scope="session")
def adreno():
    need("adreno-750" in set(wb.targets()["name"]), "Turnip (workbench setup)")
    return "adreno-750"


@pytest.fixture(scope="session", params=[each.example for each in OFFERED.values()])
def target(request):
    """One of each vendor."""
    need(request.param in set(wb.targets()["name"]), f"{request.param} (setup --targets all)")
    return request.param


@pytest.fixture(scope="session")
def saxpy():
    return wb.registry["workbench/saxpy"]


@pytest.fixture
def args():
    generator = np.random.default_rng(0)
    x, y = generator.random((2, 1000), np.float32)
    return {"x": x, "y": y, "a": 2.0, "n": 1000}


@pytest.fixture
def expect(args):
    return {"y": 2 * args["x"] + args["y"]}


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs `workbench` in this process, from `tmp_path`. Gives its exit status and all it said."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(typer.main, "get_command", _get_command)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["workbench", *map(str, words)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        said = "".join(capsys.readouterr())
        assert "Traceback" not in said
        return ended.value.code, said

    return run
