"""How two shaders differ: in source, in statistics and in machine code."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from workbench.data.configs import in_words
from workbench.device.devices import DeviceChoice
from workbench.errors import ArgumentError
from workbench.inspection.diffs import assembly_diff, text_diff
from workbench.inspection.inspecting import default_inspector, inspect_one, refuse_another_target
from workbench.inspection.inspection import Inspection
from workbench.inspection.lines.tables import changes_frame, changes_in_words
from workbench.inspection.summary import MORE_IS_BETTER
from workbench.results.result import Result, make_frame
from workbench.shader.kernel import Kernel
from workbench.shader.provenance import Provenance
from workbench.system.files import distinct_endings

if TYPE_CHECKING:
    from pandas import DataFrame

_SETTINGS = ("local_size", "subgroup_size", "optimize", "target_env", "passes")
_LONGEST_MARK = 60


def change(name: str, before: Any, after: Any) -> str | None:
    if before is None or after is None:
        return None
    if before == after:
        return "same"
    return "better" if (after > before) == (name in MORE_IS_BETTER) else "worse"


def source_diff(before: Provenance, after: Provenance) -> str:
    """The settings that differ, and then a diff of each file, with that file's line numbers."""
    old, new = _settings(before), _settings(after)
    settings = [f"-{line}" for line in old if line not in new]
    settings += [f"+{line}" for line in new if line not in old]
    main = PurePath(after.get("path") or after["shader"]).name
    if after["parameters"]:
        main += ", as its template expands"
    parts = [
        ("settings", "\n".join(settings)),
        (main, text_diff(before["source"], after["source"])),
    ]
    # Two copies of a shader have their includes in two folders.
    unpaired = [path for path in before["includes"] if path not in after["includes"]]
    for path, text in after["includes"].items():
        name, earlier = PurePath(path).name, path
        if path not in before["includes"]:
            earlier = next((each for each in unpaired if PurePath(each).name == name), path)
            unpaired = [each for each in unpaired if each != earlier]
        parts.append((name, text_diff(before["includes"].get(earlier, ""), text)))
    parts += [(PurePath(path).name, text_diff(before["includes"][path], "")) for path in unpaired]
    return "\n".join(f"=== {name}\n{diff}" for name, diff in parts if diff)


def _settings(origin: Provenance) -> list[str]:
    return [f"// {key} = {value}" for key, value in _values(origin).items() if value is not None]


def _values(origin: Provenance) -> dict[str, Any]:
    values = origin["parameters"] | origin["defines"] | origin["constants"]
    values.pop("YAML_SRC_FULLPATH", None)
    return values | {key: origin.get(key) for key in _SETTINGS}


def told_apart(namesakes: Sequence[Provenance]) -> list[str]:
    """A name for each of some shaders with one name: with its file, its settings or a number."""
    name = namesakes[0]["shader"]
    if len(namesakes) == 1:
        return [name]
    values = [_values(each) for each in namesakes]
    keys = dict.fromkeys(key for each in values for key in each)
    differing = [key for key in keys if len({repr(each.get(key)) for each in values}) > 1]
    files = distinct_endings([each.get("path") or name for each in namesakes])
    settings = [
        in_words({key: each[key] for key in differing if each.get(key) is not None})
        for each in values
    ]
    for marks in (files, settings):
        if len(set(marks)) == len(marks) and max(map(len, marks)) <= _LONGEST_MARK:
            return [f"{name} ({mark})" if mark and mark != name else name for mark in marks]
    return [f"{name} ({number})" for number in range(1, len(namesakes) + 1)]


@dataclass(frozen=True, repr=False, eq=False)
class Diff(Result):
    """Two inspections side by side."""

    before: Inspection
    after: Inspection

    @property
    def source(self) -> str:
        return source_diff(self.before.provenance, self.after.provenance)

    @property
    def assembly(self) -> str | None:
        """Empty if only register numbers differ; None if the driver gives no assembly."""
        old, new = self.before.assembly, self.after.assembly
        return None if old is None or new is None else assembly_diff(old, new)

    @property
    def lines(self) -> DataFrame:
        """What each line gained or lost, on an AMD target. Unchanged lines are left out."""
        return changes_frame(self.before.costs.get(), self.after.costs.get())

    @property
    def frame(self) -> DataFrame:
        old, new = self.before.figures, self.after.figures
        changes = {n: change(n, old[n], new[n]) for n in old} if self._is_one_vendor else {}
        rows = (
            {"statistic": n, "before": old[n], "after": new[n], "change": changes.get(n)}
            for n in old
        )
        return make_frame(rows).astype({"before": "Int64", "after": "Int64"})

    @property
    def _is_one_vendor(self) -> bool:
        return self.before.report.family == self.after.report.family

    def _headline(self) -> str:
        if self.before.target != self.after.target:
            return " to ".join(f"{e.name} on {e.target}" for e in (self.before, self.after))
        old, new = self.before.name, self.after.name
        if old == new == self.before.provenance["shader"]:
            old, new = told_apart([self.before.provenance, self.after.provenance])
        return f"{old} to {new}, on {self.after.target}"

    def _notes(self) -> list[str]:
        diffs = {"source": self.source, "assembly": self.assembly}
        counts = [
            f".{name}: {sum(line[:1] in ('+', '-') for line in text.splitlines())} lines differ."
            for name, text in diffs.items()
            if text is not None
        ]
        warnings = dict.fromkeys([*self.before.warnings, *self.after.warnings])
        notes = [*(f"Warning: {each}" for each in warnings), *counts]
        if not self._is_one_vendor:
            notes.append("The two compilers count in different ways, so neither is called better.")
        if (old := self.before.costs.if_possible()) and (new := self.after.costs.if_possible()):
            notes += changes_in_words(old, new)
        return notes


def shader_diff(
    before: Kernel | Inspection, after: Kernel | Inspection, target: DeviceChoice
) -> Diff:
    """Compare two shaders, or two inspections, as one target compiles them."""

    made_on = [each.target for each in (before, after) if isinstance(each, Inspection)]

    def inspected(given: Kernel | Inspection) -> Inspection:
        if isinstance(given, Kernel):
            usual = made_on[0] if made_on else None
            return inspect_one(given, (usual or default_inspector()) if target is None else target)
        if not isinstance(given, Inspection):
            raise ArgumentError(
                f"diff takes shaders, inspections or two captures, not {type(given).__name__}."
            )
        if len(made_on) == 2:
            refuse_another_target(given, target)
        return given

    return Diff(inspected(before), inspected(after))
