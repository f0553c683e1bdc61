"""Estimating how many subgroups a core can hold, and which resource sets that number."""

from collections.abc import Mapping
from dataclasses import replace

from workbench.device.jobs import DeviceInfo, Executable
from workbench.inspection.summary import summarise
from workbench.inspection.vendors import vendor_of
from workbench.inspection.vendors.limits import HARDWARE, REGISTERS, Footprint

_MOST_REGISTERS = 256


def estimate(
    executable: Executable, device: DeviceInfo, invocations: int, shared_bytes: int
) -> dict[str, int]:
    """The subgroups per core that each resource allows, in the driver's own unit.

    Empty where there is no model of the device.
    """
    if (vendor := vendor_of(device)) is None:
        return {}
    use = _footprint(executable, device, vendor.family, invocations, shared_bytes)
    limits = vendor.occupancy(use, device) if use.registers else {}
    return {name: min(count, limits[HARDWARE]) for name, count in limits.items()}


def register_steps(
    executable: Executable, device: DeviceInfo, invocations: int
) -> list[tuple[int, int]]:
    """For each number of subgroups that a core can hold, the most registers that allow it."""
    if (vendor := vendor_of(device)) is None:
        return []
    use, most = _footprint(executable, device, vendor.family, invocations, 0), {}
    for registers in range(1, _MOST_REGISTERS + 1):
        if limits := vendor.occupancy(replace(use, registers=registers), device):
            most[min(limits[REGISTERS], limits[HARDWARE])] = registers
    return [(registers, subgroups) for subgroups, registers in most.items()]


def _footprint(
    executable: Executable, device: DeviceInfo, family: str, invocations: int, shared_bytes: int
) -> Footprint:
    summary = summarise(executable, family)
    size = executable.subgroup_size or device.subgroup_size
    return Footprint(
        registers=summary["registers"] or 0,
        shared_bytes=shared_bytes if summary["shared_bytes"] is None else summary["shared_bytes"],
        subgroup_size=size,
        subgroups_per_group=-(-invocations // size),
        statistics={each.name: each.value for each in executable.statistics},
    )


def limiter(limits: Mapping[str, int]) -> str:
    """The resource that allows fewest; "hardware" if none holds the shader back."""
    return min(limits, key=lambda name: (limits[name], name != HARDWARE))


def share(limits: Mapping[str, int]) -> float:
    """The fraction of a core's subgroups that the shader can use."""
    return min(limits.values()) / limits[HARDWARE]
