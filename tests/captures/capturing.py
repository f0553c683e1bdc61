"""Fixtures for the tests that capture programs. These run under the validation layer too."""

import os
import subprocess

import numpy as np
import pytest

import workbench as wb
from tests.programs import HERE, build_subject
from tests.support import need
from workbench.khronos.spirv import Decoration, Op
from workbench.spirv.module import instructions
from workbench.spirv.patching import assembled
from workbench.toolchain import search

X = np.arange(1, 257, dtype=np.float32)
Y = np.arange(1000, 1256, dtype=np.float32)
"""What the C program's buffers start with."""


def environment(on_cpu=False):
    """For a program to find the validation layer, and the device that the tests run on."""
    env, lavapipe = {}, search.private_lavapipe()
    if folders := search.validation_layer_dirs():
        env = {
            "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
            "VK_LAYER_PATH": str(folders[0]),
            "VK_KHRONOS_VALIDATION_VALIDATE_SYNC": "true",
            "LD_LIBRARY_PATH": f"{folders[0].parents[2]}/lib:{os.environ.get('LD_LIBRARY_PATH', '/')}",
        }
    if on_cpu or (wb.devices()["kind"] == "cpu").all():
        need(lavapipe, "a recent lavapipe (workbench setup)")
        env |= {"XDG_DATA_DIRS": str(lavapipe.parents[2]), "GGML_VK_VISIBLE_DEVICES": "0"}
    return env


def uncaptured(command):
    done = subprocess.run(command, env=os.environ | environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_clean(capture):
    assert capture.warnings == [], capture.stderr
    assert "Validation" not in capture.stdout + capture.stderr, capture.stdout + capture.stderr


def kept(capture):
    return [capture[index] for index in capture.frame.query("has_data")["index"]]


def edited(name, *changes, **how):
    """One of the C program's shaders, with each pair of texts exchanged."""
    text = (HERE / "shaders" / f"{name}.comp").read_text()
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return wb.compile(text, name="edited", **how)


@pytest.fixture(scope="session")
def subject(tmp_path_factory):
    return build_subject(tmp_path_factory.mktemp("subject"))


@pytest.fixture
def record(subject, tmp_path):
    def run(scenes, name="run.wbc", env=None, **how):
        env = environment() | (env or {})
        return wb.capture(
            [*subject, *scenes.split()], tmp_path / name, env=env, **{"timeout_s": 120} | how
        )

    return run


SCENES = """
plain unnamed odd_name variants stage windows dynamic overlap aliased copied pushed reused templated
reset secondary submit2 indirect based labelled images srgb graphics addresses numbers arrays rows
threads child tidy
""".split()  # noqa: SIM905 - easier to read as words


@pytest.fixture(scope="session")
def everything(subject, tmp_path_factory):
    path = tmp_path_factory.mktemp("capture") / "everything.wbc"
    return wb.capture([*subject, *SCENES], path, env=environment(), timeout_s=120)


def unvalidated():
    """An environment for a program whose modules the validation layer would complain of."""
    return {name: value for name, value in environment().items() if name != "VK_INSTANCE_LAYERS"}


def with_offsets_twice(module):
    """It breaks a rule of SPIR-V itself, which has no id."""
    body = []
    for op, words in instructions(module):
        is_offset = op == Op.MemberDecorate and words[2] == Decoration.Offset
        body += [(op, words)] * (2 if is_offset else 1)
    return assembled(module, body)
