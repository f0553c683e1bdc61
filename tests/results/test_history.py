import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import workbench as wb
from tests.support import ROOT, chain, python
from workbench.results.history_format import FORMAT_VERSION

SWEEP = """
import os, sys, pytest, workbench as wb
from tests.counting import count_times
from tests.support import chain
count_times(pytest.MonkeyPatch())
wb.set_options({"profiler": {"max_time_s": 0.02}})
def die(result, total):
    if len(result) == int(sys.argv[2]):
        os.kill(os.getpid(), 9)
shader, args = chain()
wb.sweep(shader, {"ROUNDS": [2000, 2001, *range(int(sys.argv[3]), 72)]}, args, size=4096, store=sys.argv[1], progress=die)
"""
ROUNDS = [2000, 2001, *range(60, 72)]


def start(path, die_at=0, first=60):
    return subprocess.Popen([sys.executable, "-c", SWEEP, path, str(die_at), str(first)], cwd=ROOT)


def test_every_kind_of_result_reads_back_the_same(tmp_path, radv):
    shader, args = chain()
    results = [
        shader.profile(args, size=4096, flops=5),
        wb.compare({"a": shader, "b": shader}, args, size=4096),
        shader.inspect(radv),
        wb.inspect([shader], radv),
        wb.sweep(shader, {"ROUNDS": [1, 50]}, args, size=4096, target=radv),
    ]
    history = wb.History(tmp_path / "deep" / "h.sqlite")
    for result in results:
        stored = history[history.add(result)]
        pd.testing.assert_frame_equal(stored.frame, result.frame)
        assert repr(stored) == repr(result)
    assert history[1].provenance["source"] == shader.source
    assert history[-5].options == results[0].options
    assert history.frame[["device", "driver", "compiler"]].notna().all(axis=None)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_each_format_version_opens_without_vulkan(tmp_path, version):
    path = shutil.copy(ROOT / f"tests/data/history-{version}.sqlite", tmp_path)
    code = f"""
    import matplotlib.figure, subprocess, sys, workbench as wb
    sys.modules["vulkan"] = subprocess.Popen = None
    history = wb.History({path!r})
    print([(type(each).__name__, len(each.frame)) for each in history], history[-1].best["VEC"] in (1, 2))
    wb.report(history, {str(tmp_path / "r.html")!r})
    """
    kinds = [("Measurement", 1), ("Comparison", 2), ("Inspection", 19), ("Survey", 1), ("Sweep", 3)]
    assert python(code) == f"{kinds} True"
    assert "saxpy" in (tmp_path / "r.html").read_text()


def test_a_killed_sweep_resumes_without_losing_or_repeating(tmp_path):
    path = tmp_path / "h.sqlite"
    assert start(path, die_at=9).wait() == -9
    before = wb.History(path)[1]
    assert (before.interrupted, len(before)) == (True, 9)
    assert start(path).wait() == 0
    after = wb.History(path)[1].frame
    assert list(after["ROUNDS"]) == ROUNDS
    # These two are too slow to become finalists, which alone are timed again and sanitized.
    pd.testing.assert_frame_equal(before.frame[:2], after[:2].drop(columns="sound"))
    assert after["sound"][:2].isna().all() and after["sound"].any()
    assert len(wb.History(path)) == 1
    assert start(path).wait() == 0
    for stored in wb.History(path):
        pd.testing.assert_frame_equal(stored.frame, after)


def test_other_inputs_are_not_taken_for_a_resumed_sweep(tmp_path):
    shader, args = chain()
    for right, status in ((3.0, "wrong_answer"), (2.0, "ok")):
        swept = wb.sweep(
            shader,
            {"ROUNDS": [50]},
            args,
            size=4096,
            expect={"result": right},
            store=tmp_path / "h",
        )
        assert list(swept.frame["status"]) == [status]


def test_two_processes_share_a_file(tmp_path):
    both = [start(tmp_path / "h.sqlite", first=first) for first in (60, 66)]
    assert [each.wait() for each in both] == [0, 0]
    stored = list(wb.History(tmp_path / "h.sqlite"))
    finished = sorted(sorted(each.frame["ROUNDS"]) for each in stored if not each.interrupted)
    assert finished == [sorted(ROUNDS), sorted({*ROUNDS} - {*range(60, 66)})]


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute(statement)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda path: sql(path, "PRAGMA user_version = 99"), "format version 99"),
        (lambda path: sql(path, "PRAGMA application_id = 0"), "not a Shader Workbench history"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
        (lambda path: path.write_text("name,time\n" * 100), "not a history file"),
        (lambda path: path.write_text("x"), "not a"),
    ],
)
def test_a_newer_or_damaged_file_is_refused_and_untouched(tmp_path, spoil, said):
    path = tmp_path / "h.sqlite"
    shutil.copy(ROOT / "tests/data/history-1.sqlite", path)
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(wb.StoreError, match=said):
        wb.History(path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(each, (*path, key))
    else:
        yield path, value


def records(path):
    with closing(sqlite3.connect(path)) as db:
        tables = (
            db.execute(f"SELECT record FROM {name} ORDER BY id") for name in ("results", "trials")
        )
        return dict(leaves([[json.loads(record) for (record,) in rows] for rows in tables]))


@pytest.mark.quick
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_each_format_version_opens_whole_and_can_be_added_to(tmp_path, version):
    fixture = ROOT / f"tests/data/history-{version}.sqlite"
    path, copy = Path(shutil.copy(fixture, tmp_path)), wb.History(tmp_path / "copy.sqlite")
    for result in wb.History(path):
        copy.add(result)
    assert path.read_bytes() == fixture.read_bytes()
    stored = records(path)
    assert len(stored) > 400
    assert stored.items() <= records(copy.path).items()
    history = wb.History(path)
    assert repr(history[history.add(history[1])]) == repr(history[1])
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (FORMAT_VERSION,)


def test_it_shows_the_newest_first_with_a_sweep_s_best_time(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shader, args = chain()
    history, timed = wb.History("~h.sqlite"), shader.profile(args, size=4096)
    for _ in range(31):
        history.add(timed)
    history.add(swept := wb.sweep(shader, {"ROUNDS": [50, 500]}, args, size=4096))
    assert history.frame["median_us"].iloc[-1] == swept.best.median_us
    assert repr(history).split("\n")[2].split()[:2] == ["32", "sweep"]
    assert (tmp_path / "~h.sqlite").exists()
