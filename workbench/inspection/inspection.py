"""What a driver's compiler made of one shader."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from workbench.analysis import assembly, occupancy
from workbench.analysis.summary import COLUMNS, summarise
from workbench.analysis.vendor import HARDWARE
from workbench.api.listings import exact_column
from workbench.model.jobs import Executable, Statistic
from workbench.model.results import Result, make_frame

if TYPE_CHECKING:
    from pandas import DataFrame

    from workbench.api.shader import Shader

SUMMARY_TYPES = dict.fromkeys(COLUMNS, "Int64")


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Inspection(Result):
    """A driver's own statistics and code for one shader."""

    name: str
    target: str
    provenance: Mapping[str, Any]
    shader: Shader | None = None
    """None once the result has been stored."""
    _executables: tuple[Executable, ...]
    _family: str | None
    _limits: Mapping[str, int]

    @property
    def compiler(self) -> str:
        """The driver that compiled it, which for a target is not always the GPU vendor's own."""
        return str(self.provenance["driver"])

    @property
    def options(self) -> Mapping[str, Any]:
        return dict(self.provenance["options"])

    @property
    def executables(self) -> DataFrame:
        columns = ("name", "description", "subgroup_size")
        return make_frame(({c: getattr(e, c) for c in columns} for e in self._executables), columns)

    @property
    def statistics(self) -> DataFrame:
        """Exactly as reported. `value` holds Python numbers, since some exceed 2**63."""
        rows = [
            {"executable": e.name, **s._asdict()} for e in self._executables for s in e.statistics
        ]
        frame = make_frame(rows, ("executable", "name", "value", "description"))
        return exact_column(frame, "value", [row["value"] for row in rows])

    @property
    def frame(self) -> DataFrame:
        return self.statistics

    @property
    def summary(self) -> DataFrame:
        """One row for each executable, with the same columns for every vendor."""
        labels = {"shader": self.name, "target": self.target, "compiler": self.compiler}
        rows = (
            labels | {"executable": e.name, **summarise(e, self._family)} for e in self._executables
        )
        return make_frame(rows, (*labels, "executable", *COLUMNS)).astype(SUMMARY_TYPES)

    @property
    def representations(self) -> dict[str, str | bytes]:
        """The driver's intermediate code and assembly, by name."""
        several = len(self._executables) > 1
        return {
            f"{index} {each.name}: {name}" if several else name: content
            for index, each in enumerate(self._executables)
            for name, content in each.representations
        }

    @property
    def assembly(self) -> str | None:
        """The machine code as text, where the driver gives it."""
        texts = (v for k, v in self.representations.items() if "assembly" in k.lower())
        return next((text for text in texts if isinstance(text, str)), None)

    @property
    def instructions(self) -> DataFrame:
        """Each machine instruction, with its block, kind, memory width and loop depth."""
        columns = ("block", "loop_depth", "kind", "mnemonic", "width_bytes", "text")
        return make_frame(map(vars, self._parsed), columns).astype({"width_bytes": "Int64"})

    @property
    def blocks(self) -> DataFrame:
        """The instruction mix of each basic block. `loop_depth` marks those inside loops."""
        columns = ("block", "loop_depth", "instructions", *assembly.KINDS)
        rows = (
            {"block": block, "loop_depth": depth, "instructions": kinds.total(), **kinds}
            for (block, depth), kinds in assembly.blocks(self._parsed).items()
        )
        return make_frame(rows, columns)

    @property
    def load_widths(self) -> DataFrame:
        widths = sorted(assembly.load_widths(self._parsed).items())
        return make_frame(
            ({"width_bytes": w, "loads": n} for w, n in widths), ("width_bytes", "loads")
        )

    @property
    def occupancy(self) -> DataFrame:
        """Estimates of how many subgroups each resource lets a core hold."""
        limits = self._limits
        rows = (
            {
                "resource": name,
                "estimated_subgroups_per_core": count,
                "estimated_percent": 100 * count / limits[HARDWARE],
                "limiting": name == occupancy.limiter(limits),
            }
            for name, count in limits.items()
        )
        columns = ("resource", "estimated_subgroups_per_core", "estimated_percent", "limiting")
        return make_frame(rows, columns)

    @cached_property
    def _parsed(self) -> list[Any]:
        return assembly.parse(self.assembly or "")

    @property
    def _summary(self) -> Mapping[str, int | None]:
        """The first executable's. Compute pipelines rarely have another."""
        if not self._executables:
            return dict.fromkeys(COLUMNS)
        return summarise(self._executables[0], self._family)

    def _headline(self) -> str:
        return f"{self.name} on {self.target}, compiled by {self.compiler}"

    def _table(self) -> DataFrame:
        return self.statistics.drop(columns=["executable"] * (len(self._executables) == 1))

    def _record(self) -> dict[str, Any]:
        def stored(content: str | bytes) -> Any:
            return (
                content
                if isinstance(content, str)
                else {"base64": base64.b64encode(content).decode()}
            )

        executables = [
            each._asdict() | {"representations": [(n, stored(c)) for n, c in each.representations]}
            for each in self._executables
        ]
        return {
            "name": self.name,
            "target": self.target,
            "provenance": self.provenance,
            "executables": executables,
            "family": self._family,
            "occupancy": self._limits,
        }

    @classmethod
    def _from_record(cls, record: Mapping[str, Any]) -> Inspection:
        executables = tuple(
            Executable(
                each["name"],
                each["description"],
                each["subgroup_size"],
                tuple(Statistic(*row) for row in each["statistics"]),
                tuple(
                    (name, text if isinstance(text, str) else base64.b64decode(text["base64"]))
                    for name, text in each["representations"]
                ),
            )
            for each in record["executables"]
        )
        return cls(
            name=record["name"],
            target=record["target"],
            provenance=record["provenance"],
            _executables=executables,
            _family=record["family"],
            _limits=record["occupancy"],
        )
