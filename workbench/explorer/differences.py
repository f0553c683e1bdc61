"""How two attempts differ."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from workbench.explorer.attempts import Attempt
from workbench.explorer.relative_times import relative_time
from workbench.explorer.state import State
from workbench.inspection.differences import Diff
from workbench.inspection.diffs import change
from workbench.results.result import DataFrame, Displayable, exact_column, make_frame
from workbench.shader.diffs import text_diff
from workbench.shader.provenance import values_in

_UNSET = "not set"


@dataclass(frozen=True, repr=False, eq=False)
class AttemptDiff(Displayable):
    """Two of an explorer's attempts side by side. Either may have failed."""

    _before: Attempt
    _after: Attempt

    @property
    def source(self) -> str:
        """A unified diff of every file that differs."""
        diffs = _text_diffs(_texts(self._before), _texts(self._after))
        return "\n".join(f"=== {name}\n{diff}" for name, diff in diffs)

    @property
    def targets(self) -> dict[str, Diff]:
        """For each target that both were compiled for, the statistics, assembly and lines."""
        before = {each.target: each for each in self._before.inspections}
        shared = (each for each in self._after.inspections if each.target in before)
        return {each.target: Diff(before[each.target], each) for each in shared}

    @property
    def frame(self) -> DataFrame:
        """The outcome, the settings that differ, and each target's statistics."""
        rows = list(self._rows())
        frame = make_frame({"what": row[0]} for row in rows)
        for index, name in enumerate(("before", "after", "change"), 1):
            exact_column(frame, name, [row[index] for row in rows])
        return frame

    def _rows(self) -> Iterator[tuple[str, Any, Any, str | None]]:
        both = self._before, self._after
        yield "status", self._before.status, self._after.status, None
        old, new = (each.measurement and each.measurement.median_us for each in both)
        if old or new:
            yield "median_us", old, new, relative_time(self._after, self._before).brief or None
        before, after = (_chosen(each.state) for each in both)
        for key in before | after:
            if str(before.get(key)) != str(after.get(key)):
                yield str(key), before.get(key, _UNSET), after.get(key, _UNSET), None
        for key, (was_used, is_used) in between_calls(*both).items():
            if key not in before | after:
                yield key, was_used, is_used, None
        for target, diff in self.targets.items():
            was, now = diff.before.figures, diff.after.figures
            for name in (each for each in was if was[each] is not None):
                old, new = was[name], now[name]
                yield f"{name} on {target}", old, new, change(name, old, new)

    def _headline(self) -> str:
        return f"Attempt {self._before.number} to attempt {self._after.number}"

    def _notes(self) -> list[str]:
        found = relative_time(self._after, self._before, f"attempt {self._before.number}")
        return [found.sentences] if found.said else []


def between_calls(before: Attempt, after: Attempt) -> dict[str, tuple[Any, Any]]:
    """What differed between the two calls of `explore`, such as defines and arguments."""
    if before.session_id == after.session_id:
        return {}
    old, new = _used(before), _used(after)
    return {key: (old[key], new[key]) for key in old if key in new and old[key] != new[key]}


def _used(attempt: Attempt) -> dict[str, Any]:
    if attempt.result is None:
        return {}
    origin = attempt.result.provenance
    used = origin.get("shapes", {}) | origin.get("values", {}) | values_in(origin)
    return used | ({"launch": "; ".join(origin["launch"])} if "launch" in origin else {})


def changes_in(attempt: Attempt, start: State, includes: dict[str, str]) -> str:
    """How an attempt differs from the shader as given (`start`, `includes`), in a few words."""
    now = _texts(attempt)
    before = {name: text for name, text in {"": start.source, **includes}.items() if name in now}
    said = []
    for name, diff in _text_diffs(before, now):
        added, removed = (sum(line[0] == sign for line in diff.split("\n")) for sign in "+-")
        said.append(f"edited {name} (+{added} -{removed})")
    old, new = _chosen(start), _chosen(attempt.state)
    said += [f"{key}={value}" for key, value in new.items() if str(value) != str(old.get(key))]
    said += [f"{key} reset" for key in old if key not in new]
    return ", ".join(said) or "as given"


def _chosen(state: State) -> dict[Any, Any]:
    return {each.key: each.value for each in state.settings} | {"device": state.device}


def _texts(attempt: Attempt) -> dict[str, str]:
    return {"": attempt.state.source, **attempt.includes}


def _text_diffs(before: dict[str, str], after: dict[str, str]) -> Iterator[tuple[str, str]]:
    for path in before | after:
        old, new = before.get(path, ""), after.get(path, "")
        if old != new and (diff := text_diff(old, new)):
            yield PurePath(path).name or "source", diff
