"""A command stores and reports before it prints, and prints even if it cannot store."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import workbench as wb
from tests.support import CHAIN, ROOT, slow, source, write
from workbench.cli import console

JOB = 'shader = "k.comp"\nlocal_size = 64\nsize = 64\nargs = { result.shape = 64, half_ = 0.5 }\n'
STORING = [("profile", "j.toml"), ("compare", "j.toml"), ("inspect", "k.comp", "-t", "amd-navi21")]


@pytest.fixture(autouse=True)
def _job(tmp_path, radv):
    files = {"k.comp": source(CHAIN), "j.toml": JOB, "s.toml": JOB + "[space]\nROUNDS = [30, 40]"}
    write(tmp_path, files)


def results_in(path):
    return json.loads(path.read_text())["results"]


@pytest.mark.parametrize(
    "words",
    [
        *((*each, "--save", "h") for each in (*STORING, ("sweep", "s.toml"))),
        ("sanitize", "j.toml"),
        ("diff", *[ROOT / "tests/data/capture-2.wbc"] * 2),
        pytest.param(("demo",), marks=slow),
    ],
    ids=lambda words: words[0],
)
def test_ctrl_c_while_the_result_is_printed_loses_nothing(cli, tmp_path, monkeypatch, words):
    def interrupt(*_said):
        raise KeyboardInterrupt

    monkeypatch.setattr(console, "say", interrupt)
    assert cli(*words, "--report", "r.json")[0] == 130
    assert results_in(tmp_path / "r.json")
    assert len(wb.History(tmp_path / "h")) == ("--save" in words)


@slow
def test_a_reader_that_goes_away_loses_nothing(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    line = [sys.executable, "-m", "workbench", *STORING[2], "--save", "h", "--report", "r.json"]
    subprocess.run(line, cwd=tmp_path, stdout=writing, stderr=writing)
    os.close(writing)
    assert results_in(tmp_path / "r.json") and len(wb.History(tmp_path / "h")) == 1


@pytest.mark.parametrize("words", STORING, ids=lambda words: words[0])
def test_a_result_that_cannot_be_stored_is_shown_and_reported(cli, tmp_path, words):
    (tmp_path / "h").write_text("something else")
    status, said = cli(*words, "--save", "h", "--report", "r.json")
    report = json.loads((tmp_path / "r.json").read_text())
    assert status == report["conclusion"]["exit_status"] == 2
    assert "was not stored" in said and report["results"][0]["verdict"] in said


def test_a_sweep_that_cannot_be_stored_is_shown_and_fails(cli, tmp_path, monkeypatch):
    def full(*_):
        raise wb.StoreError("The disk is full.")

    monkeypatch.setattr("workbench.results.database.Database.update", full)
    with pytest.warns(UserWarning, match="not wholly stored"):
        status, said = cli("sweep", "s.toml", "--save", "h", "--report", "r.json")
    assert status == 2 and "2 ok" in said and "was not stored. The disk is full." in said
    assert len(results_in(tmp_path / "r.json")[0]["rows"]) == 2


def test_a_result_whose_report_cannot_be_written_is_shown_and_stored(cli, tmp_path):
    (tmp_path / "r.md").symlink_to("/dev/full")
    status, said = cli("profile", "j.toml", "--save", "h", "--report", "r.md")
    assert status == 2 and "median_us" in said and "Stored as result 1" in said


def test_a_pipe_gets_the_report_and_no_placeholder(cli, tmp_path):
    os.mkfifo(tmp_path / "r.json")
    held = os.open(tmp_path / "r.json", os.O_RDWR)  # So that no open waits.
    with open(tmp_path / "r.json") as pipe, ThreadPoolExecutor() as pool:
        text = pool.submit(pipe.read)
        try:
            assert cli("profile", "j.toml", "--report", "r.json")[0] == 0
        finally:
            os.close(held)
        assert json.loads(text.result())["results"]


def test_a_stored_survey_is_reported_with_the_details_that_were_asked_for(cli, tmp_path):
    cli(*STORING[2], "--lines", "--assembly", "--save", "h", "--report", "first.md")
    cli("report", "h", "second.md")
    first, second = ((tmp_path / name).read_text() for name in ("first.md", "second.md"))
    assert first == second and "costliest lines" in second
