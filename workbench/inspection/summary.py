"""Each driver's statistics under common names and units."""

import math
from collections.abc import Mapping

import msgspec

from workbench.device.jobs import Executable
from workbench.inspection.vendors import VENDORS

Summary = Mapping[str, int | None]
"""A value for each of `COLUMNS`. What the driver does not report is None."""


class Summarised(msgspec.Struct, kw_only=True):
    """The part of a row that holds a summary."""

    registers: int | None = None
    spills: int | None = None
    scratch_bytes: int | None = None
    shared_bytes: int | None = None
    instructions: int | None = None
    code_bytes: int | None = None
    subgroups_per_core: int | None = None

    @property
    def summary(self) -> Summary:
        return {name: getattr(self, name) for name in COLUMNS}

    def summarise(self, summary: Summary) -> None:
        for name, value in summary.items():
            setattr(self, name, value)


COLUMNS = Summarised.__struct_fields__
MORE_IS_BETTER = {"subgroups_per_core"}


def summarise(executable: Executable, family: str | None) -> Summary:
    reported = {each.name.lower(): each.value for each in executable.statistics}
    summary: dict[str, int | None] = dict.fromkeys(COLUMNS)
    vendor = VENDORS.get(family or "")
    for column, source in vendor.statistics.items() if vendor else ():
        values = [int(reported[name]) & source.mask for name in source.names if name in reported]
        if values:
            lanes = max(executable.subgroup_size, 1) if source.per_subgroup else 1
            summary[column] = math.ceil(sum(values) * source.factor) // lanes
            if source.misses_spills and summary["spills"] and not summary[column]:
                summary[column] = None
    return summary


SUMMARY_TYPES = dict.fromkeys(COLUMNS, "Int64")
