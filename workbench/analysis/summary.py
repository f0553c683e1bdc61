"""Each driver's statistics under common names and units."""

from collections.abc import Mapping

from workbench.analysis.vendors import VENDORS
from workbench.model.jobs import Executable

COLUMNS = (
    "registers",
    "spills",
    "scratch_bytes",
    "shared_bytes",
    "instructions",
    "code_bytes",
    "subgroups_per_core",
)
MORE_IS_BETTER = {"subgroups_per_core"}

Summary = Mapping[str, int | None]
"""A value for each of `COLUMNS`. What the driver does not report is None."""


def summarise(executable: Executable, family: str | None) -> Summary:
    reported = {each.name.lower(): each.value for each in executable.statistics}
    summary: dict[str, int | None] = dict.fromkeys(COLUMNS)
    vendor = VENDORS.get(family or "")
    for column, source in vendor.statistics.items() if vendor else ():
        values = [int(reported[name]) & source.mask for name in source.names if name in reported]
        if values:
            lanes = max(executable.subgroup_size, 1) if source.per_subgroup else 1
            summary[column] = sum(values) * source.factor // lanes
    return summary
