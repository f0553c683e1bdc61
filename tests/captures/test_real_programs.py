"""Capturing other people's programs. Every kept dispatch must replay to its recorded result."""

import sys

import pytest

import workbench as wb
from tests.captures.capturing import assert_clean, environment, kept, uncaptured
from tests.programs import HERE, llama_bench
from tests.programs.small_llama import write_model
from tests.support import need, slow
from workbench.toolchain import search


def captured(command, path, **how):
    capture = wb.capture(command, path, env=environment(), timeout_s=600, **how)
    assert_clean(capture)
    return capture


def assert_all_replay(capture, least):
    dispatches = kept(capture)
    assert len(dispatches) == len(capture.shaders) >= least
    for dispatch in dispatches:
        assert dispatch.profile(timeout_s=300).checked


@pytest.mark.parametrize(("script", "least"), [("wgpu_blur.py", 2), ("ncnn_network.py", 5)])
@slow
def test_a_python_program(tmp_path, script, least):
    command = [sys.executable, HERE / script]
    capture = captured(command, tmp_path / "a.wbc")
    assert capture.stdout == uncaptured(command) and float(capture.stdout) > 0
    assert_all_replay(capture, least)


def test_a_program_that_goes_round_the_loader_is_told_so(tmp_path):
    need(search.private_lavapipe(), "a recent lavapipe (workbench setup)")
    env = {
        "VK_DRIVER_FILES": search.private_lavapipe(),
        "LD_LIBRARY_PATH": environment().get("LD_LIBRARY_PATH", ""),
    }
    with pytest.raises(
        wb.UnsupportedError, match=r"(?s)round the Vulkan loader.*VK_ADD_DRIVER_FILES"
    ):
        wb.capture(
            [sys.executable, HERE / "ncnn_network.py"], tmp_path / "a.wbc", env=env, timeout_s=120
        )


@pytest.mark.skipif(
    not llama_bench().exists(), reason="CI fetches llama.cpp: python -m tests.programs"
)
@pytest.mark.filterwarnings("error")
@slow
def test_llama_cpp_from_its_ranking_to_a_tuned_shader_in_its_place(tmp_path):
    command = [
        llama_bench(),
        "-m",
        write_model(tmp_path / "a.gguf"),
        *("-ngl", 99, "-p", 0, "-n", 2, "-r", 1),
    ]
    capture = captured(command, tmp_path / "a.wbc")
    assert_all_replay(capture, 10)
    name = next(each for each in capture.shaders["shader"] if each.startswith("soft_max"))
    sweep = wb.sweep(capture[name], {"local_size_x": [16, 64]}, progress=False)
    assert set(sweep.frame["status"]) == {"ok"}
    tuned = captured(command, tmp_path / "b.wbc", replace={name: sweep.best.shader})
    assert tuned[name].shader.local_size == sweep.best.shader.local_size
    assert len(wb.diff(capture, tuned).frame) == len(capture.shaders)
