"""Estimating how many subgroups a core can hold, and which resource sets that number."""

from collections.abc import Mapping

from workbench.analysis.summary import summarise
from workbench.analysis.vendor import HARDWARE, Footprint
from workbench.analysis.vendors import vendor_of
from workbench.model.jobs import DeviceInfo, Executable


def estimate(
    executable: Executable, device: DeviceInfo, invocations: int, shared_bytes: int
) -> dict[str, int]:
    """The subgroups per core that each resource allows, in the driver's own unit.

    Empty where there is no model of the device.
    """
    vendor = vendor_of(device)
    if vendor is None or vendor.occupancy is None:
        return {}
    summary = summarise(executable, vendor.family)
    registers, shared = summary["registers"], summary["shared_bytes"]
    if not registers:
        return {}
    size = executable.subgroup_size or device.subgroup_size
    use = Footprint(
        registers=registers,
        shared_bytes=shared_bytes if shared is None else shared,
        subgroup_size=size,
        subgroups_per_group=-(-invocations // size),
        statistics={each.name: each.value for each in executable.statistics},
    )
    limits = vendor.occupancy(use, device)
    return {name: min(count, limits[HARDWARE]) for name, count in limits.items()}


def limiter(limits: Mapping[str, int]) -> str:
    """The resource that allows fewest; "hardware" if none holds the shader back."""
    return min(limits, key=lambda name: (limits[name], name != HARDWARE))


def share(limits: Mapping[str, int]) -> float:
    """The fraction of a core's subgroups that the shader can use."""
    return min(limits.values()) / limits[HARDWARE]
