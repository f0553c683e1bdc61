"""What reports call things, what they quote, and what they keep to themselves."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

import workbench as wb
from tests.support import ROOT, XY, hungry, kernel, kernel_text, source, write

ARGS = {"x": np.ones(256, "f4"), "y": np.zeros(64, "f4")}
CAPTURE = ROOT / "tests/data/capture-2.wbc"
RACY = kernel_text(
    f'{XY} shared float s[64];\n#include "twice.h"', "s[i] = x[4 * i];\ny[i] = twice(s[63 - i]);"
)


def markdown(results, folder):
    return wb.report(results, folder / "r.md").read_text()


@pytest.fixture
def versions(tmp_path):
    """Two shaders that are both called scale."""
    text = RACY.replace("y[i] =", "barrier(); y[i] =")
    for folder, twice in (("main", "2 * a"), ("branch", "a + a")):
        include = f"float twice(float a) {{ return {twice}; }}"
        write(tmp_path / folder, {"scale.comp": text, "twice.h": include})
    return [wb.load(tmp_path / folder / "scale.comp") for folder in ("main", "branch")]


def test_a_comparison_s_labels_name_its_shaders_everywhere(versions, radv, tmp_path):
    old, new = versions
    results = [wb.compare({"old": old, "new": new}, ARGS, 64), wb.diff(old, new, radv)]
    results.append(new.sanitize(ARGS, 64))
    text = markdown(results, tmp_path)
    for said in (f"old to new, on {radv}", "new: no findings", "How old was", "twice.h, of new"):
        assert said in text
    assert not re.search(r"\bscale\b(?!\.comp)", text)
    entries = json.loads(wb.report(results, tmp_path / "r.json").read_text())["results"]
    assert [each["name"] for each in entries] == ["old vs new", "old", "new", "new"]
    assert results[2].name == entries[3]["provenance"][0]["shader"] == "scale"


def test_a_time_of_another_launch_takes_no_label(tmp_path):
    larger = {name: np.tile(array, 2) for name, array in ARGS.items()}
    shader = kernel(XY, "y[i] = x[i];", name="copy")
    results = [wb.compare({"old": shader, "new": shader}, ARGS, 64), shader.profile(larger, 128)]
    assert "### Timing: copy" in markdown(results, tmp_path)


def test_a_mapping_gives_labels(versions, radv, tmp_path):
    old, new = (each.inspect(radv) for each in versions)
    assert f"mine to theirs, on {radv}" in markdown({"mine": old, "theirs": [new]}, tmp_path)
    with pytest.raises(wb.ArgumentError, match="Capture cannot take the label 'a'"):
        markdown({"a": wb.Capture(CAPTURE)}, tmp_path)


def test_without_labels_namesakes_are_told_apart(versions, radv, tmp_path):
    plain, changed = (kernel(XY, "y[i] = K;", defines={"K": k}, name="k") for k in (1, 2))
    edited = kernel(XY, "y[i] = K + 1;", defines={"K": 1}, name="k")
    for pair, said in (
        (versions, "scale (main/scale.comp) to scale (branch/scale.comp)"),
        ((plain, changed), "k (K=1) to k (K=2)"),
        ((plain, edited), "k (1) to k (2)"),
    ):
        diff = wb.diff(*pair, radv)
        assert repr(diff).startswith(said) and said in markdown(diff, tmp_path)


def test_a_diff_of_captures_names_its_device_and_tells_its_files_apart(tmp_path):
    for folder in ("main", "branch"):
        (tmp_path / folder).mkdir()
        shutil.copy(CAPTURE, tmp_path / folder / "run.wbc")
    diff = wb.diff(*(wb.Capture(tmp_path / each / "run.wbc") for each in ("main", "branch")))
    for text in (repr(diff), markdown(diff, tmp_path)):
        assert re.search(r"main/run\.wbc to branch/run\.wbc: .* on llvmpipe", text)


def test_findings_quote_their_lines(radv, tmp_path):
    write(tmp_path, {"k.comp": RACY, "twice.h": "float twice(float a) { return 2 * a; }"})
    racy, history = wb.load(tmp_path / "k.comp"), wb.History(tmp_path / "h")
    spilling = wb.compile(source(hungry(40))).specialize(local_size=1024).inspect(radv)
    for result, quotes in (
        (racy.sanitize(ARGS, 64), ["k.comp:7 | s[i] = x[4 * i];", "k.comp:8 | y[i] = twice("]),
        (racy.trace(ARGS, 64), ["k.comp:7 | s[i] = x[4 * i];"]),
        (spilling, ["shader:2 | layout(local_size_x_id = 0) in;"]),
    ):
        stored = history[history.add(result)]
        shown = wb.explain(result) if result is spilling else result
        page = wb.report(stored, tmp_path / "r.html").read_text()
        for text in (repr(shown), shown._repr_html_(), markdown(stored, tmp_path), page):
            assert all(each in text for each in quotes), text
    assert list(racy.sanitize(ARGS, 64).frame["source"]) == ["s[i] = x[4 * i];"]


def test_markdown_has_no_empty_fold_or_section(versions, radv, tmp_path):
    text = markdown([versions[0].inspect(radv), wb.Capture(CAPTURE)], tmp_path)
    assert "</summary>\n\n|" in text
    assert not re.search(r"</summary>\s*</details>|^###.*\n\s*(###|\Z)", text, re.MULTILINE)


def test_markdown_has_no_absolute_paths(cli, record, radv, tmp_path, monkeypatch):
    folder = tmp_path / "secret place" / "shaders"
    dividing = f'{XY}\n#include "{folder}/empty.h"', "float tmp = x[i]; y[i] = 1 /tmp/2;"
    files = {"a.comp": kernel_text(*dividing), "empty.h": "", "broken.comp": source("oops")}
    write(folder, files)
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    cli("inspect", folder, "-t", radv, "--lines", "--report", "survey.md")
    cli("profile", folder / "missing.toml", "--report", "failed.md")
    texts = [(tmp_path / "work" / name).read_text() for name in ("survey.md", "failed.md")]
    labelled = wb.load(folder / "a.comp", name="/usr/layer.0/MatMul").inspect(radv)
    texts.append(markdown([labelled, record("plain")], tmp_path))
    assert "broken.comp" in texts[0] and "missing.toml" in texts[1]
    assert not [each for each in texts if "secret" in each or str(tmp_path.parent) in each]
    assert "/usr/layer.0/MatMul on" in texts[2] and texts[2].count("1 /tmp/2;") == 2


def test_nor_those_of_the_machine_that_a_result_came_from(tmp_path):
    timed = kernel(XY, "y[i] = x[i];").profile(ARGS, 64)
    origin = timed.provenance | {"path": "/builds/secret place/k.comp"}
    moved = replace(timed, provenance=origin, warnings=("See /builds/secret place/k.comp:3.",))
    assert "See k.comp:3." in markdown(moved, tmp_path)
