"""Robust access excuses exactly what a program enabled, and a replay has as much of it."""

import json
import sys

import numpy as np
import pytest

import workbench as wb
from tests.captures.capturing import assert_clean, edited, environment
from tests.captures.forging import entries_of, written
from tests.programs import HERE
from tests.support import need, slow
from workbench.device.devices import choose
from workbench.settings import options

FAR = 1000
DISABLED, FIRST, SECOND = 1, 2, 3
"""Vulkan's numbers for a pipeline's behaviours."""
READS = {"read", "uniform_texels"}
WRITES = {"written", "counted", "storage_texels"}
ALL = READS | WRITES | {"picture"}


@pytest.fixture(autouse=True)
def _device_has_every_kind():
    features = choose(None, options.current()).features
    need(
        {"pipelineRobustness", "robustBufferAccess2", "robustImageAccess2"} <= features,
        "robustness2",
    )


def overrunning(dispatch):
    """The program stays in bounds. Only the sanitizer, which skips such accesses, runs this."""
    return dispatch.with_shader(dispatch.shader.specialize({1: FAR}))


def messages(result):
    return dict(zip(result.frame["variable"], result.frame["message"], strict=True))


def recorded(capture):
    """Each pipeline's levels for storage buffers, uniform buffers and images, and its matrices."""
    pipelines = json.loads(entries_of(capture.path)["capture.json"])["pipelines"]
    return [tuple(each["code"]["robust_access"].values()) for each in pipelines]


def as_older(capture, path):
    """As it was stored when only one level was recorded."""
    entries = entries_of(capture.path)
    header = json.loads(entries["capture.json"])
    for each in header["pipelines"]:
        del each["code"]["robust_access"]
    return wb.Capture(written(path, entries | {"capture.json": json.dumps(header)}))


@pytest.mark.parametrize(
    ("scene", "env", "excused"),
    [
        ("reach", {}, set()),
        ("reach", {"ROBUST": 1}, READS),
        ("reach", {"ROBUST": 2}, READS | WRITES),
        ("reach", {"ROBUST_IMAGES": 1}, {"picture"}),
        ("reach", {"ROBUST": 2, "ROBUST_IMAGES": 2}, ALL),
        ("own_robustness", {"UNIFORM": SECOND}, {"uniform_texels"}),
        ("own_robustness", {"ROBUST": 2, "UNIFORM": DISABLED}, WRITES | {"read"}),
        ("own_robustness", {"ROBUST": 2, "STORAGE": FIRST, "IMAGES": FIRST}, READS | {"picture"}),
        ("own_robustness", {"ROBUST": 1, "ROBUST_IMAGES": 2, "IMAGES": DISABLED}, READS),
    ],
    ids=lambda each: "" if isinstance(each, set) else str(each),
)
def test_a_capture_excuses_what_its_program_enabled(record, scene, env, excused):
    capture = record(scene, env=env)
    assert_clean(capture)
    result = overrunning(capture[0]).sanitize()
    assert messages(result).keys() == ALL - excused
    assert str(result).count("Allowed as robust") == len(excused)


def test_a_finding_says_what_is_missing_and_robust_has_the_last_word(record):
    dispatch = overrunning(record("reach", env={"ROBUST": 1})[0])
    said = messages(dispatch.sanitize())
    assert all("needs robustBufferAccess2, which the program did not" in said[e] for e in WRITES)
    assert "needs robustImageAccess, which the program did not" in said["picture"]
    assert dispatch.sanitize(robust=True).sound
    assert messages(dispatch.sanitize(robust=False)).keys() == ALL
    assert messages(dispatch.sanitize(robust=["written"])).keys() == ALL - {"written"}


def test_the_option_excuses_what_the_device_is_opened_with_but_nothing_in_a_capture(record):
    captured = overrunning(record("reach")[0])
    shader = edited("reach", "AT = 1", f"AT = {FAR}")
    args = {name: np.zeros(4, "f4") for name in ALL}
    args |= {"counted": np.zeros(4, "u4"), "picture": np.zeros((4, 4), "f4")}
    with wb.option_context("vulkan", "robust_access", True):
        said = messages(shader.sanitize(args, size=1))
        assert messages(captured.sanitize()).keys() == ALL
    assert said.keys() == WRITES and "vulkan.robust_access does not give" in said["written"]


MATRICES = """#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
layout(local_size_x = {lanes}) in;
layout(constant_id = 1) const int UNUSED = 1;
layout(binding = 0) readonly buffer X {{ float read[]; }};
layout(binding = 1) buffer Y {{ float written[]; }};
void main() {{
    coopmat<float, gl_ScopeSubgroup, {m}, {n}, gl_MatrixUseAccumulator> tile;
    coopMatLoad(tile, read, 252, {n}, gl_CooperativeMatrixLayoutRowMajor);
    coopMatStore(tile, written, 252, {n}, gl_CooperativeMatrixLayoutRowMajor);
}}"""


@pytest.mark.parametrize(
    ("scene", "level", "missing"),
    [
        ("plain", 2, dict.fromkeys(("read", "written"), "cooperativeMatrixRobustBufferAccess")),
        ("robust_matrices", 1, {"written": "robustBufferAccess2"}),
        ("robust_matrices", 2, {}),
    ],
)
def test_cooperative_matrices_need_their_own_feature_besides(record, scene, level, missing):
    device = choose(None, options.current())
    need("cooperativeMatrixRobustBufferAccess" in device.features, "robust cooperative matrices")
    offer = next(e for e in device.matrices if e.components[2] == "float32" and not e.by_workgroup)
    shader = wb.compile(MATRICES.format(lanes=device.subgroup_size, m=offer.m, n=offer.n))
    dispatch = record(scene, env={"ROBUST": level})[0]
    said = messages(dispatch.with_shader(shader, groups=1).sanitize())
    assert said.keys() == missing.keys()
    assert all(f"It needs {feature}," in said[name] for name, feature in missing.items())


def test_an_older_capture_excuses_nothing_that_it_did_not_record(record, tmp_path):
    capture = record("reach", env={"ROBUST": 2, "ROBUST_IMAGES": 2})
    result = overrunning(as_older(capture, tmp_path / "old.wbc")[0]).sanitize()
    said = messages(result)
    assert said.keys() == {"picture"} and "does not record whether" in said["picture"]
    assert "one level for storage and uniform buffers" in str(result)


def test_pipelines_that_differ_only_in_robust_images_keep_their_key_and_get_two_names(record):
    capture = record("reach own_robustness", env={"IMAGES": FIRST})
    first, second = sorted(capture.shaders["shader"])
    assert second == f"{first} (2)"
    assert "picture" in messages(overrunning(capture[first]).sanitize())
    assert "picture" not in messages(overrunning(capture[second]).sanitize())
    assert list(wb.diff(capture, capture).frame["verdict"]) == ["tie"]


def replayed(capture, path, env):
    """A capture of the workbench itself, as it replays each dispatch."""
    program = f"import workbench as wb\nfor each in wb.Capture({str(capture.path)!r}): each.run()"
    return wb.capture([sys.executable, "-c", program], path, data="none", env=env)


def test_a_replay_is_as_robust_as_the_program_was(record, tmp_path):
    env = {"ROBUST": 1, "STORAGE": SECOND, "UNIFORM": DISABLED, "IMAGES": SECOND}
    capture = record("own_robustness reach", env=env)
    for each in (capture, replayed(capture, tmp_path / "replay.wbc", environment())):
        assert {levels[:3] for levels in recorded(each)} == {(2, 0, 2), (1, 1, 0)}


@slow
def test_a_device_that_has_robust_access_only_as_a_whole_is_opened_with_all_of_it(tmp_path):
    """Debian 12's lavapipe, 22.3, is one."""
    capture = wb.capture([sys.executable, HERE / "wgpu_blur.py"], tmp_path / "a.wbc")
    need(not capture.frame["device"][0].startswith(wb.devices()["name"][0]), "a second device")
    assert set(recorded(replayed(capture, tmp_path / "b.wbc", {}))) == set(recorded(capture))


def test_a_sweep_that_allows_binding_0_runs_with_robust_access():
    shader = edited("axpy", "x[i]", "min(x[i + 1], 0)").specialize(local_size=64)
    args = {"x": np.ones(64, "f4"), "y": np.ones(64, "f4"), "a": 2, "n": 64}
    swept = wb.sweep(shader, {"TIMES": [1]}, args, 64, robust=0, sanitize=True, progress=False)
    assert list(swept.frame["status"]) == ["ok"] and swept.options["vulkan.robust_access"]
