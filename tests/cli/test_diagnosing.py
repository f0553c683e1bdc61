"""The commands `diagnose` and `counters`. Those for captures are beside the captures' tests."""

import json

import pytest

import workbench as wb
from tests.cli.test_cli import JOB
from tests.support import CHAIN, ROOT, source, write

CAPTURE = ROOT / "tests/data/capture-2.wbc"


@pytest.fixture(autouse=True)
def _jobs(tmp_path):
    two = JOB + "[compare.short]\ndefines.ROUNDS = 40\n[compare.long]\ndefines.ROUNDS = 80\n"
    wrong = JOB.replace("result + 2", "result + 3")
    write(
        tmp_path,
        {"chain.comp": source(CHAIN), "one.toml": JOB, "two.toml": two, "wrong.toml": wrong},
    )


def test_each_candidate_is_diagnosed_stored_and_reported(cli, tmp_path):
    status, said = cli("diagnose", "two.toml", "--store", "h", "--report", "r.json")
    assert status == 0, said
    stored = list(wb.History(tmp_path / "h"))
    assert [(each.name, each.provenance["defines"]) for each in stored] == [
        ("short", {"ROUNDS": 40}),
        ("long", {"ROUNDS": 80}),
    ]
    assert all(each.headline in said and each.measurement.checked for each in stored)
    entries = json.loads((tmp_path / "r.json").read_text())["results"]
    assert [each["bound"] for each in entries] == [each.bound for each in stored]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["diagnose", "one.toml", "--top", 2], "one.toml is no capture"),
        (["diagnose", "one.toml", "--library", "."], "one.toml is no capture"),
        (["counters", "one.toml", "--shader", "a"], "has no [compare.LABEL]"),
        (["diagnose", "two.toml", "--shader", "other"], "has no [compare.other]"),
        (["diagnose", "wrong.toml"], "result"),
        (["diagnose", CAPTURE, "--top", 0], "--top"),
        (["counters", CAPTURE, "--top", 1, "--shader", "alias"], "--top would have no effect"),
        (["diagnose", CAPTURE, "--commands", "x"], "there is no --library"),
        (["diagnose", CAPTURE, "--library", "nowhere"], "There is no folder"),
    ],
)
def test_bad_input_is_refused_in_the_report_too(cli, tmp_path, words, cause):
    status, said = cli(*words, "--report", "r.json")
    assert status == 2 and cause in said
    assert cause in json.loads((tmp_path / "r.json").read_text())["error"]["message"]


def test_a_device_without_counters_is_refused(cli, lavapipe, tmp_path):
    assert cli("counters", "one.toml", "--report", "r.json")[0] == 2
    assert json.loads((tmp_path / "r.json").read_text())["error"]["type"] == "UnsupportedError"
