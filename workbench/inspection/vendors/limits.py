"""The terms of every vendor's model of occupancy: a core's resources, and a shader's use."""

from collections.abc import Mapping
from dataclasses import dataclass

HARDWARE, REGISTERS, SHARED, WORKGROUP = "hardware", "registers", "shared memory", "workgroup size"


@dataclass(frozen=True, kw_only=True)
class Footprint:
    """What one shader takes of a core."""

    registers: int
    shared_bytes: int
    subgroup_size: int
    subgroups_per_group: int
    statistics: Mapping[str, float]
    """All that the driver reports, by name."""

    def in_whole_groups(self, limits: Mapping[str, int], cores: int, most_groups: int) -> int:
        """The subgroups that a core holds if workgroups lie whole on `cores` that share memory."""
        groups = min(min(limits.values()) * cores // self.subgroups_per_group, most_groups)
        held = -(-max(groups, 1) * self.subgroups_per_group // cores)
        return held if held < min(limits.values()) else limits[HARDWARE]
