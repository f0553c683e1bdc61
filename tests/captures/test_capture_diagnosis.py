"""Diagnosing a captured dispatch, and a capture's costliest shaders."""

import json
from dataclasses import replace

import pandas as pd
import pytest

import workbench as wb
from tests.captures.capturing import edited, environment
from tests.programs import HERE
from tests.support import write
from workbench.diagnosis.faults import Fault


@pytest.fixture(scope="module")
def capture(subject, tmp_path_factory):
    """`plain` runs once and `reused` five times. The two `variant`s have no data."""
    path = tmp_path_factory.mktemp("diagnosed") / "run.wbc"
    command = [*subject, "plain", "reused", "variants"]
    return wb.capture(command, path, env=environment(), data=[0, 1], timeout_s=120)


@pytest.fixture(scope="module")
def stages():
    return []


@pytest.fixture(scope="module")
def found(capture, stages):
    return capture.diagnose(progress=stages.append)


def shares(capture):
    return capture.shaders.set_index("shader")["share_percent"]


def test_each_shader_has_a_diagnosis_or_a_reason(capture, found, stages):
    assert list(found.shaders["shader"]) == list(capture.shaders["shader"])
    assert set(found) == {"plain", "reused"}
    for name in found:
        assert found[name].run_share_percent == pytest.approx(shares(capture)[name])
        assert any(each.startswith(f"{name}: ") for each in stages)
    assert "Its 5 took" in repr(found["reused"]) and "other dispatches" not in repr(found["plain"])
    lacking = found.shaders[found.shaders["bound"].isna()]
    assert lacking["message"].str.contains("Its data was not kept").tolist() == [True, True]
    with pytest.raises(wb.ArgumentError, match="Its data was not kept"):
        found[lacking["shader"].iloc[0]]
    with pytest.raises(wb.ArgumentError, match="not among"):
        found["plane"]


def with_faults(diagnosis, share, *gains):
    nowhere = {"file": None, "line": None, "source": None, "finding": "<b>Slow.", "advice": "Mend."}
    faults = tuple(
        Fault(
            kind="latency",
            shader="axpy",
            gain_percent=gain,
            gain_low_percent=gain,
            gain_high_percent=gain,
            **nowhere,
        )
        for gain in gains
    )
    return replace(diagnosis, faults=faults, run_share_percent=share)


def test_faults_are_ranked_by_their_gain_to_the_run_and_are_stored(found, tmp_path):
    plain = with_faults(found["plain"], 10.0, 90.0)
    reused = with_faults(found["reused"], 50.0, 40.0, 10.0)
    ranked = replace(found, diagnoses={"plain": plain, "reused": reused})
    rows = ranked.frame[["shader", "run_gain_percent"]].to_numpy().tolist()
    assert rows == [["reused", 20], ["plain", 9], ["reused", 5]]

    history = wb.History(tmp_path / "h")
    stored = history[history.add(ranked)]
    assert repr(stored) == repr(ranked) and repr(stored["plain"]) == repr(plain)
    text = wb.report(history, tmp_path / "r.md").read_text()
    assert "### Diagnosis: plain" in text and "was not diagnosed" in text
    assert "&lt;b&gt;Slow" in stored._repr_html_()
    table = pd.read_csv(wb.report(history, tmp_path / "r.csv"))
    assert table["result"].value_counts().to_dict() == {"shader": 4, "capture_diagnosis": 3}
    (entry,) = json.loads(wb.report(history, tmp_path / "r.json").read_text())["results"]
    assert {e["shader"] for e in entry["shaders"] if e["diagnosis"]} == {"plain", "reused"}


def test_a_stand_in_has_the_share_of_the_program_s_shader(capture):
    mine = capture["plain"].with_shader(edited("axpy", "i < n", "n > i")).diagnose(progress=False)
    assert mine.run_share_percent == pytest.approx(shares(capture)["plain"])
    assert "edited ran in its place" in repr(mine)


@pytest.mark.parametrize(
    ("how", "said"),
    [
        ({"shaders": 0}, "count of 1 or more"),
        ({"shaders": ["plane"]}, "has no shader 'plane'"),
        ({"library": "shaders"}, "library is a library"),
        ({"mode": "hot"}, "mode is one of"),
        ({"rtol": -1}, "rtol must be"),
    ],
)
def test_a_mistake_in_the_call_is_raised(capture, how, said):
    with pytest.raises(wb.ArgumentError, match=said):
        capture.diagnose(**how)


def test_the_costliest_are_chosen(capture):
    assert list(capture.costliest(2)) == list(capture.shaders["shader"][:2])


@pytest.mark.parametrize("has_source", [True, False])
def test_the_command_finds_sources_in_a_library(cli, capture, tmp_path, has_source):
    text = (HERE / "shaders/axpy.comp").read_text()
    write(tmp_path, {"src/axpy.comp": text if has_source else text.replace("+ TIMES", "- TIMES")})
    write(tmp_path, {"built.txt": "glslc --target-env=vulkan1.2 axpy.comp -o axpy.spv"})
    flags = ["--shader", "plain", "--library", "src", "--commands", "built.txt", "--store", "h"]
    status, said = cli("diagnose", capture.path, *flags)
    assert status == 0, said
    own = wb.History(tmp_path / "h")[1]["plain"]
    assert (own.provenance["source"] == text) is has_source
    assert ("Its source was not found" in repr(own)) is not has_source
    assert "ran in its place" not in repr(own)


def test_the_commands_fail_if_no_shader_is_left(cli, capture):
    lacking = next(name for name in capture.shaders["shader"] if name.startswith("variant"))
    for command in ("diagnose", "counters"):
        status, said = cli(command, capture.path, "--shader", lacking)
        assert status == 2 and "Failed: no shader" in said and "Its data was not kept" in said
