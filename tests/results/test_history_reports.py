"""A result that is read from a history is the one that was stored."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.support import ROOT, XY, chain, kernel, python, slow
from workbench.inspection.later import Later
from workbench.measure import roofs
from workbench.tuning.ledger import Ledger

FORMATS = ("md", "csv", "json", "html")
LIVE_ONLY = {"shader", "launches", "outputs", "measurement", "live", "vet"}
ROOF = wb.Ceilings(
    device="",
    memory_gb_per_s=11.0,
    shared_gb_per_s=22.0,
    fp32_gflop_per_s=33.0,
    fp16_gflop_per_s=None,
    dispatch_floor_us=1.0,
    matrix_gflop_per_s={"float16_float32": 44.0},
)


def described(value, depth=0):
    """Every public attribute of a result, as text that tells types apart."""
    if isinstance(value, pd.DataFrame):
        return [str(value.dtypes), repr(value.to_dict("list"))]
    if isinstance(value, dict):
        return {repr(key): described(each, depth) for key, each in value.items()}
    if isinstance(value, Later):
        return repr(value.if_possible())
    if isinstance(value, Ledger):
        return repr([value.keys, value.problem_keys, value.rows, value.baselines])
    if depth > 2 or not hasattr(value, "frame"):  # A baseline has a baseline, without end.
        return repr(value.tolist() if isinstance(value, np.ndarray) else value)
    found = {"repr": repr(value)}
    for name in (n for n in dir(value) if not n.startswith("_") and n not in LIVE_ONLY):
        if not callable(attribute := getattr(value, name)):
            found[name] = described(attribute, depth + 1)
    return found


def write_all(results, folder, formats):
    folder.mkdir()
    for number, result in enumerate(results):
        (folder / f"{number}.txt").write_text(json.dumps(described(result), indent=1))
        for suffix in formats:
            wb.report(result, folder / f"{number}.{suffix}")


@pytest.fixture
def set_roof(tmp_path, monkeypatch):
    """Keeps ceilings in a folder of the test's own, and gives a function that sets them."""
    monkeypatch.setattr(roofs, "cache_dir", lambda: tmp_path / "cache")
    shader, args = chain()
    origin = shader.profile(args, 64).provenance

    def put(**rates):
        roof = replace(ROOF, device=origin["device"], **rates)
        roofs.cache_ceilings(roof, origin["driver"])
        return roof

    return put


@pytest.mark.parametrize(
    "formats",
    [FORMATS[:3], pytest.param(FORMATS[3:], marks=slow)],
    ids=["text", "html"],
)
def test_reports_and_attributes_are_the_same_in_another_process(tmp_path, radv, set_roof, formats):
    set_roof()
    (shader, args), history = chain(), wb.History(tmp_path / "h")
    marked = kernel(XY, "\n// wb:region copy\ny[i + 1] = x[i];\n// wb:end\n")
    data = {"x": np.ones(64, "f4"), "y": np.zeros(65, "f4")}
    space = {"ROUNDS": [wb.UNDEFINED, 50], "local_size": [(32, 1, 1), [64, 1, 1]]}
    results = [wb.sweep(shader, space, args, 4096, target=radv, store=history, sanitize=True)]
    added = [
        results[0],
        shader.profile(args, 4096, flops=1e5, bytes=1e4),
        wb.compare({8: shader, (16, "wide"): shader}, args, 4096, flops=1e5, bytes=1e4),
        shader.inspect(radv),
        wb.inspect({"label": shader}, radv, code=True),
        marked.sanitize(data | {"y": data["y"][:64]}, 64),
        marked.trace(data, 64),
    ]
    for each in added[4].inspections.values():
        assert len(each.lines)  # A survey stores only the costs that were asked for.
    if "html" in formats:
        added.append(marked.regions(data, 64))
    for each in added:
        history.add(each)
    write_all([*results, *added], tmp_path / "before", formats)
    code = f"""
    import pathlib, workbench as wb
    from tests.results.test_history_reports import write_all
    write_all(wb.History({str(history.path)!r}), pathlib.Path({str(tmp_path / "after")!r}), {formats})
    """
    python(code, env={"WORKBENCH_CACHE_DIR": tmp_path / "empty"})
    for path in (tmp_path / "before").iterdir():
        assert (tmp_path / "after" / path.name).read_text() == path.read_text(), path.name
    assert "Cost by line" in (tmp_path / "after" / f"0.{formats[0]}").read_text()
    if "html" in formats:
        assert "11 GB/s, 33 GFLOP/s" in (tmp_path / "after" / "2.html").read_text()


def test_a_roofline_has_the_ceilings_of_its_time(tmp_path, set_roof):
    (shader, args), history = chain(), wb.History(tmp_path / "h")
    early = shader.profile(args, 64, flops=1e5, bytes=1e4)
    history.add(early)
    then = set_roof()
    history.add(early)
    timed = shader.profile(args, 64, flops=1e5, bytes=1e4)
    set_roof(fp32_gflop_per_s=99.0)
    history.add(timed)
    assert [each.ceilings for each in history] == [None, then, then]
    assert list(wb.roofline([timed, history[3]])["ceiling_gflop_per_s"]) == [33, 33]
    assert "of the limit" not in wb.report(history[1], tmp_path / "r.html").read_text()
    for call in (wb.roofline, wb.plot_roofline):
        with pytest.raises(wb.ArgumentError, match="stored without its device's ceilings"):
            call(history[1])


def test_a_pass_in_a_space_prints_and_is_found_as_before(tmp_path):
    @wb.source_pass
    def unchanged(text):
        return text

    (shader, args), passes = chain(), [unchanged]
    swept = wb.sweep(shader, {"passes": [passes]}, args, 64, store=tmp_path / "h")
    stored = wb.History(tmp_path / "h")[1]
    assert repr(stored) == repr(swept)
    assert stored.best_for(passes=passes).median_us == swept.best.median_us


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_file_s_arrays_are_tuples(tmp_path, version):
    path = shutil.copy(ROOT / f"tests/data/history-{version}.sqlite", tmp_path)
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute(
            "UPDATE results SET record = json_set(record, '$.keys[0]', 'local_size') WHERE id = 5"
        )
        db.execute(
            "UPDATE trials SET record = json_set(record, '$.values[0]', json_array(32 * id, 1, 1))"
        )
    stored = wb.History(path)[5]
    for size in ((64, 1, 1), [64, 1, 1]):
        assert stored.best_for(local_size=size)["local_size"] == (64, 1, 1)
