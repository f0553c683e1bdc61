"""Costs by line and by loop as frames."""

from collections import defaultdict
from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import PurePath
from typing import Any

from workbench.inspection.lines.costs import CLASSES, SourceCosts, Tally
from workbench.results.result import DataFrame, make_frame

FIGURES = ("instructions", "spills", "live_registers", "clocks", "reloads")
UNATTRIBUTED = "(unattributed)"
_MOST_SAID = 5
_COSTLIEST = 15

_Row = dict[str, Any]


def lines_frame(costs: SourceCosts) -> DataFrame:
    frame = make_frame(line_rows(costs), ("file", "line", "source", *FIGURES, *CLASSES))
    return frame.astype({"line": "Int64", "live_registers": "Int64"})


def line_rows(costs: SourceCosts) -> Iterator[_Row]:
    """Every line of every file that costs anything, and last what has no line."""
    known = {(each.file, each.line): each for each in costs.lines}
    for file, text in costs.texts.items():
        sources = dict(enumerate(text.removesuffix("\n").split("\n") if text else (), 1))
        for line in sorted({*sources, *(n for f, n in known if f == file and n)}):
            cost = known.get((file, line), Tally())
            yield {"file": file, "line": line, "source": sources.get(line, ""), **_figures(cost)}
    yield {"file": None, "line": None, "source": UNATTRIBUTED, **_figures(known[None, None])}


def loops_frame(costs: SourceCosts) -> DataFrame:
    place = ("file", "first_line", "last_line", "unrolled")
    rows = ({name: getattr(each, name) for name in place} | _figures(each) for each in costs.loops)
    frame = make_frame(rows, (*place, *FIGURES, *CLASSES))
    return frame.astype(dict.fromkeys(("first_line", "last_line", "live_registers"), "Int64"))


def changes_frame(before: SourceCosts, after: SourceCosts) -> DataFrame:
    columns = ("file", "line_before", "line", "source", *FIGURES)
    frame = make_frame(_changes(before, after), columns)
    return frame.astype({"line_before": "Int64", "line": "Int64"})


def changes_in_words(before: SourceCosts, after: SourceCosts) -> list[str]:
    """The few lines that gained or lost most."""
    placed = [row for row in _changes(before, after) if row["file"]]
    said = [f".lines: {len(placed)} source lines gained or lost."]
    for row in placed[:_MOST_SAID]:
        gains = (f"{row[name]:+} {name.replace('_', ' ')}" for name in FIGURES[:3] if row[name])
        place = f"{PurePath(row['file']).name}:{row['line'] or row['line_before']}"
        gone = " (removed)" if row["line"] is None else ""
        said.append(f"• {place}{gone}: {', '.join(gains)}: {row['source'].strip()[:60]}")
    return said


def _changes(before: SourceCosts, after: SourceCosts) -> list[_Row]:
    """The lines whose figures differ, the greatest change in instructions first."""
    rows = []
    for old, new in _paired(before, after):
        gains = {name: (new.get(name) or 0) - (old.get(name) or 0) for name in FIGURES}
        if gains["instructions"] or gains["spills"] or gains["live_registers"]:
            shown = new or old
            places = {"line_before": old.get("line"), "line": new.get("line")}
            rows.append({"file": shown["file"], **places, "source": shown["source"], **gains})
    return sorted(rows, key=lambda row: (-abs(row["instructions"]), -abs(row["spills"])))


def _figures(cost: Tally) -> dict[str, int | None]:
    return {name: getattr(cost, name) for name in FIGURES} | {
        name: cost.classes.get(name, 0) for name in CLASSES
    }


def _paired(before: SourceCosts, after: SourceCosts) -> Iterator[tuple[_Row, _Row]]:
    """Pair lines by their text, so that moving code is no change. A missing one is empty."""
    old, new = _by_file(before), _by_file(after)
    edits: list[tuple[list[_Row], list[_Row]]] = []
    for file in old | new:
        a, b = old.get(file, []), new.get(file, [])
        matcher = SequenceMatcher(None, [*map(_text, a)], [*map(_text, b)], autojunk=False)
        for tag, a_from, a_to, b_from, b_to in matcher.get_opcodes():
            if tag == "equal":
                yield from zip(a[a_from:a_to], b[b_from:b_to], strict=True)
            else:
                edits.append((a[a_from:a_to], b[b_from:b_to]))
    yield from _take_moved(edits)
    for removed, added in edits:
        if len(removed) == len(added):
            yield from zip(removed, added, strict=True)
        else:
            yield from ((row, {}) for row in removed)
            yield from (({}, row) for row in added)


def _take_moved(edits: list[tuple[list[_Row], list[_Row]]]) -> Iterator[tuple[_Row, _Row]]:
    """Pair the lines that were removed in one place and added in another, and take them out."""
    sources = defaultdict(list)
    for removed, _ in edits:
        for row in removed:
            sources[_text(row)].append((row, removed))
    for _, added in edits:
        for row in list(added):
            if sources[_text(row)]:
                earlier, removed = sources[_text(row)].pop(0)
                removed.remove(earlier)
                added.remove(row)
                yield earlier, row


def _text(row: _Row) -> object:
    return " ".join(row["source"].split()) or row["line"]


def _by_file(costs: SourceCosts) -> dict[object, list[_Row]]:
    """The rows by file: 0 for the main one, and for the others their bare names if distinct."""
    keys: dict[str | None, object] = {name: name.rpartition("/")[2] for name in costs.texts}
    if len(set(keys.values())) < len(keys):
        keys = {name: name for name in costs.texts}
    keys |= {next(iter(costs.texts)): 0, None: None}
    rows = defaultdict(list)
    for row in line_rows(costs):
        rows[keys[row["file"]]].append(row)
    return rows


def without_folders(frame: DataFrame) -> DataFrame:
    """The frame with bare names in its column `file`."""
    return frame.assign(file=frame["file"].map(lambda at: PurePath(at).name, na_action="ignore"))


def costliest_lines(costs: SourceCosts) -> DataFrame:
    """The few lines with the most instructions, as a table to show."""
    lines = lines_frame(costs).sort_values("instructions", ascending=False, kind="stable")
    lines = lines[lines["instructions"] > 0].head(_COSTLIEST)
    lines = without_folders(lines).assign(source=lines["source"].str.strip())
    return lines[["file", "line", *FIGURES, "source"]]
