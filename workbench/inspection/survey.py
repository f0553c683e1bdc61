"""Inspecting many shaders on many targets."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from workbench.analysis.summary import COLUMNS, MORE_IS_BETTER
from workbench.analysis.targets import working_targets
from workbench.api.registry import Library
from workbench.api.shader import Shader
from workbench.inspection.inspecting import default_inspector, inspect_many
from workbench.inspection.inspection import SUMMARY_TYPES, Inspection
from workbench.model.copying import cores
from workbench.model.errors import ArgumentError, WorkbenchError
from workbench.model.results import Result, make_frame
from workbench.model.threads import attempt_all, progress_bar
from workbench.workers.devices import DeviceChoice

if TYPE_CHECKING:
    from pandas import DataFrame

_BATCH = 32
_LABELS = ("shader", "target", "compiler", "status")
_CHANGES = ("shader", "target", "statistic", "before", "after", "change")


@dataclass(frozen=True, repr=False, eq=False)
class Survey(Result):
    """One row for each shader and target. A refusal is a row with its reason."""

    name: str
    _rows: tuple[Mapping[str, Any], ...]
    inspections: Mapping[tuple[str, str], Inspection]
    """By shader and target."""

    @property
    def frame(self) -> DataFrame:
        return make_frame(self._rows, (*_LABELS, *COLUMNS, "message")).astype(SUMMARY_TYPES)

    def changes(self, baseline: Survey) -> DataFrame:
        """Each statistic that differs from the baseline's, as "helped" or "hurt".

        A shader that stopped compiling is hurt; one that is only in one survey is "new" or "gone".
        """
        old, new = ({(r["shader"], r["target"]): r for r in s._rows} for s in (baseline, self))
        rows = []
        for key in old | new:
            before, after = old.get(key), new.get(key)
            if before is None or after is None:
                rows.append((*key, "status", None, None, "new" if before is None else "gone"))
            elif (before["status"] == "ok") != (after["status"] == "ok"):
                change = "helped" if after["status"] == "ok" else "hurt"
                rows.append((*key, "status", before["status"], after["status"], change))
            else:
                for name in COLUMNS:
                    a, b = before.get(name), after.get(name)
                    if a is not None and b is not None and a != b:
                        better = (b > a) == (name in MORE_IS_BETTER)
                        rows.append((*key, name, a, b, "helped" if better else "hurt"))
        return make_frame((dict(zip(_CHANGES, row, strict=True)) for row in rows), _CHANGES)

    def _headline(self) -> str:
        refused = sum(row["status"] != "ok" for row in self._rows)
        return f"{self.name}: {len(self._rows) - refused:,} compiled, {refused:,} refused"

    def _table(self) -> DataFrame:
        fine = all(row["status"] == "ok" for row in self._rows)
        return self.frame.drop(columns=["compiler", *["status", "message"] * fine])

    def _notes(self) -> list[str]:
        compilers = dict.fromkeys(filter(None, (row.get("compiler") for row in self._rows)))
        return [f"Compiled by {'; '.join(compilers)}."] * bool(compilers)

    def _record(self) -> dict[str, Any]:
        inspections = [each._record() | {"name": key[0]} for key, each in self.inspections.items()]
        return {"name": self.name, "rows": self._rows, "inspections": inspections}

    @classmethod
    def _from_record(cls, record: Mapping[str, Any]) -> Survey:
        inspections = map(Inspection._from_record, record["inspections"])
        return cls(
            record["name"], tuple(record["rows"]), {(i.name, i.target): i for i in inspections}
        )


def inspect(
    shaders: Shader | Library | Mapping[str, Shader] | Iterable[Shader],
    targets: DeviceChoice | Iterable[DeviceChoice] = None,
    *,
    local_size: Any = None,
    code: bool | None = None,
    progress: bool = False,
) -> Survey:
    """Inspect shaders on several targets or devices in parallel; "all" means every target.

    `local_size` is given to shaders that leave theirs to specialization constants. `code` keeps
    the drivers' code too, which is the default except for a library.
    """
    if targets == "all":
        targets = [row["name"] for row in working_targets()]
    if targets is None or isinstance(targets, str | int):
        targets = [default_inspector() if targets is None else targets]
    targets = list(dict.fromkeys(targets))
    named = _named(shaders, progress)
    for name, shader in named.items():
        try:
            if (
                isinstance(shader, Shader)
                and local_size
                and shader._interface.local_size_ids[0] is not None
            ):
                named[name] = shader.specialize(local_size=local_size)
        except WorkbenchError as fault:
            named[name] = fault
    with_code = not isinstance(shaders, Library) if code is None else code
    ready = [name for name, shader in named.items() if isinstance(shader, Shader)]

    def on_target(target: DeviceChoice) -> dict[str, Any]:
        found: dict[str, Any] = dict(named)
        for start in range(0, len(ready), _BATCH):
            names = ready[start : start + _BATCH]
            found |= zip(
                names, inspect_many([found[n] for n in names], target, with_code), strict=True
            )
            bar.update(len(names))
        return found

    rows, inspections = [], {}
    with progress_bar(len(ready) * len(targets), "Inspecting", progress) as bar:
        for target, found in zip(
            targets, attempt_all(on_target, targets, max(cores(), 2)), strict=True
        ):
            if isinstance(found, WorkbenchError):
                raise found
            label = next(
                (i.target for i in found.values() if isinstance(i, Inspection)), str(target)
            )
            for name, outcome in found.items():
                rows.append({"shader": name, "target": label} | _row(outcome))
                if isinstance(outcome, Inspection):
                    inspections[name, label] = outcome
    title = getattr(shaders, "name", None) or ", ".join(itertools.islice(named, 3))
    return Survey(title, tuple(rows), inspections)


def _row(outcome: Inspection | WorkbenchError) -> dict[str, Any]:
    if isinstance(outcome, WorkbenchError):
        return {"status": outcome.status, "message": str(outcome)}
    return {"compiler": outcome.compiler, "status": "ok", **outcome._summary, "message": ""}


def _named(shaders: Any, progress: bool) -> dict[str, Shader | WorkbenchError]:
    if isinstance(shaders, Library):
        return shaders.compile(progress=progress)
    if isinstance(shaders, Mapping):
        return dict(shaders)
    listed = [shaders] if isinstance(shaders, Shader) else list(shaders)
    if not all(isinstance(each, Shader) for each in listed):
        raise ArgumentError("inspect takes a shader, a library, or a list or mapping of shaders.")
    repeated = len({each.name for each in listed}) < len(listed)
    return {f"{each.name} #{i}" if repeated else each.name: each for i, each in enumerate(listed)}
