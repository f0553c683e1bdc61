"""Nothing kills the caller, and the next call works. Hangs and crashes are for lavapipe only."""

import gc
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

import workbench as wb
from tests.device.faults import crash, hang, hang_until, works
from tests.support import OVERRUN, ROOT, device, glsl, has_ended, python, slow, until
from workbench.device.vulkan.prepared import Prepared

pytestmark = pytest.mark.usefixtures("lavapipe")


def test_a_shared_memory_overrun_is_survived():
    """Older lavapipes die of it, and newer ones drop the write."""
    try:
        result = list(glsl(OVERRUN).run({"v": [0, 200_000_000]}, groups=1)["v"])
    except wb.CrashError as fault:
        assert "past a shared array" in str(fault)
    else:
        assert result[1] == 200_000_000
    assert works()


def kill_worker():
    hang_until(device().worker.process.kill)


@pytest.mark.parametrize(
    ("fault", "error", "said"),
    [
        (crash, wb.CrashError, "SIGSEGV"),
        (lambda: hang(timeout_s=0.3), wb.TimedOutError, "0.3 s"),
        (kill_worker, wb.CrashError, "SIGKILL"),
    ],
    ids=["crash", "hang", "kill"],
)
def test_data_is_reported_lost_and_the_next_call_works(fault, error, said):
    data, step = wb.buffer(np.uint32([0, 0])), glsl(OVERRUN)
    step.run({"v": data}, groups=1)
    with pytest.raises(error, match=said):
        fault()
    assert works()
    for use in (data.numpy, lambda: step.run({"v": data}, groups=1)):
        with pytest.raises(wb.DataLostError, match="only on"):
            use()
    data.write([0, 0])
    assert list(step.run({"v": data}, groups=1)["v"].numpy()) == [9, 0]


def test_a_lost_device_is_reported_and_reopened():
    """No shader makes lavapipe lose its device, so the result code is handed to the executor."""
    from workbench.device.vulkan import vk

    with wb.option_context(vulkan={"isolation": "none", "validation": False}):
        data, lost = wb.buffer([1.0]), device()
        lost._executor.census = lambda: vk.check(vk.c.VK_ERROR_DEVICE_LOST, "running a dispatch")
        with pytest.raises(wb.DeviceLostError, match="next call reopens"):
            lost.census()
        assert works()
        with pytest.raises(wb.DataLostError):
            data.numpy()


def test_out_of_memory_leaves_the_device_and_its_data():
    kept, worker = wb.buffer([1.0]), psutil.Process(device().worker.process.pid)
    with pytest.raises(wb.OutOfMemoryError, match="bytes were asked"):
        wb.buffer(np.zeros(device().info.limits["maxMemoryAllocationSize"] + 1, np.uint8))
    before = worker.rlimit(resource.RLIMIT_AS)
    worker.rlimit(resource.RLIMIT_AS, (worker.memory_info().vms + (200 << 20), before[1]))
    with pytest.raises(wb.OutOfMemoryError, match="VK_ERROR_OUT_OF"):
        wb.buffer(np.zeros(1 << 30, np.uint8))
    worker.rlimit(resource.RLIMIT_AS, before)
    assert works()
    assert kept.numpy()[0] == 1


@pytest.fixture
def interruptible():
    """A shell starts a background job with SIGINT ignored, and Python then leaves it so."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_ends_a_dispatch_that_would_take_hours(interruptible):
    with pytest.raises(KeyboardInterrupt, match="reopens"):
        hang_until(lambda: os.kill(os.getpid(), signal.SIGINT))
    assert works()


def test_a_hang_without_isolation_still_times_out():
    code = """
    import os, workbench as wb
    from tests.device.faults import hang, works
    wb.set_options({"vulkan": {"isolation": "none", "device": "lavapipe"}})
    try:
        hang(timeout_s=0.3)
    except wb.TimedOutError:
        print(works(), flush=True)
    os._exit(0)
    """
    assert python(code) == "True"


def test_nothing_outlives_a_killed_parent():
    code = "import workbench as wb; from tests.device.faults import hang, works; wb.set_option('compiler', 'cache', False); works(); print(flush=True); hang()"
    segments = set(os.listdir("/dev/shm"))
    environment = os.environ | {"WORKBENCH_VULKAN_DEVICE": "lavapipe"}
    with subprocess.Popen(
        [sys.executable, "-c", code], cwd=ROOT, env=environment, stdout=subprocess.PIPE
    ) as parent:
        parent.stdout.readline()
        time.sleep(0.5)
        workers = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
    assert len(workers) == 2
    until(lambda: all(map(has_ended, workers)))
    assert set(os.listdir("/dev/shm")) <= segments


def test_a_long_loop_is_right_or_fails_its_check():
    """lavapipe cuts loops short without a word."""
    shader = glsl(
        "layout(binding = 0) buffer V { uint v[]; }; void main() { for (uint i = 0; i < v[0]; i++) v[1] += 1u; }"
    )
    args, right = {"v": [100_000, 0]}, [100_000, 100_000]
    if list(shader.run(args, groups=1)["v"]) == right:
        assert shader.profile(args, groups=1, expect={"v": right}).checked
    else:
        with pytest.raises(wb.WrongAnswerError, match="expected 100000"):
            shader.profile(args, groups=1, expect={"v": right})


@slow
def test_many_runs_and_recompiles_leave_everything_flat():
    def work(runs, compiles):
        for number in compiles:
            shader = glsl(
                f"layout(binding = 0) buffer V {{ uint v[]; }}; void main() {{ v[0] = {number}u; }}"
            )
            for _ in range(runs):
                assert shader.run({"v": np.zeros(4096, np.uint32)}, groups=1)["v"][0] == number
        gc.collect()
        processes = [psutil.Process(), *psutil.Process().children()]
        memory = sum(each.memory_info().rss for each in processes)
        return device().census(), sum(each.num_fds() for each in processes), memory

    with wb.option_context(vulkan={"validation": False}, compiler={"cache": False}):
        handles, descriptors, memory = work(10, range(200))
        after = work(10, range(200, 1200))
    assert after[:2] == (handles, descriptors)
    assert after[2] - memory < 16 << 20


def test_compiling_inside_the_first_dispatch_has_the_compiler_s_deadline(monkeypatch):
    """lavapipe compiles there, so an empty dispatch goes first. The salt makes the pipeline new."""
    salt, deadlines = random.randrange(1 << 30), []
    shader = glsl(f"layout(binding = 0) buffer V {{ uint v; }}; void main() {{ v = {salt}u; }}")

    def note(step):
        real = getattr(Prepared, step)

        def noting(job, timeout_s):
            deadlines.append((step, timeout_s, all(each.primed for each, _ in job._bound)))
            real(job, timeout_s)

        monkeypatch.setattr(Prepared, step, noting)

    note("prime")
    note("run")
    with wb.option_context(vulkan={"isolation": "none", "validation": False}):
        assert shader.run({"v": 0}, groups=1, timeout_s=100)["v"] == salt
    assert deadlines == [("prime", 60, False), ("run", 100, True)]


def test_workers_run_the_same_copy_of_the_package_as_their_parent(tmp_path):
    shutil.copytree(ROOT / "workbench", tmp_path / "workbench")
    child = tmp_path / "workbench/system/child.py"
    child.write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\n{child.read_text()}")
    python("import workbench; workbench.devices()", cwd=tmp_path)
    assert (tmp_path / "ran").exists()
