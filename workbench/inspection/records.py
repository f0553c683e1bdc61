"""An inspection's plain data: what the driver said, and the record that a history file holds."""

import base64
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import msgspec

from workbench.device.jobs import Executable, Statistic
from workbench.inspection.lines.costs import SourceCosts
from workbench.shader.provenance import Provenance


class _Binary(msgspec.Struct):
    base64: str


class ExecutableRecord(msgspec.Struct):
    name: str
    description: str
    subgroup_size: int
    statistics: tuple[Statistic, ...]
    representations: list[tuple[str, str | _Binary]]

    @classmethod
    def of(cls, executable: Executable) -> Self:
        encoded = [
            (name, text if isinstance(text, str) else _Binary(base64.b64encode(text).decode()))
            for name, text in executable.representations
        ]
        fields: dict[str, Any] = executable._asdict() | {"representations": encoded}
        return cls(**fields)

    def restored(self) -> Executable:
        decoded = tuple(
            (name, text if isinstance(text, str) else base64.b64decode(text.base64))
            for name, text in self.representations
        )
        return Executable(self.name, self.description, self.subgroup_size, self.statistics, decoded)


class InspectionRecord(msgspec.Struct):
    name: str
    target: str
    provenance: Provenance
    executables: list[ExecutableRecord]
    family: str | None
    occupancy: dict[str, int]
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    costs: SourceCosts | None = None
    why_no_costs: str = ""


class Report(NamedTuple):
    """What the driver said, and how to read it."""

    executables: tuple[Executable, ...]
    family: str | None
    limits: Mapping[str, int]
    """The estimated subgroups per core, by resource."""
    notes: tuple[str, ...] = ()
    """Why something that this driver can give is missing."""
