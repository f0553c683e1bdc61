"""Estimating how many subgroups a core can hold, and which resource sets that number."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from workbench.analysis.summary import family, summarise
from workbench.compiler.layouts import round_up
from workbench.model.jobs import DeviceInfo, Executable

HARDWARE, REGISTERS, SHARED, WORKGROUP = "hardware", "registers", "shared memory", "workgroup size"

_ADRENO_REGISTERS = {618: 96, 630: 96, 660: 64, 730: 96, 740: 96, 750: 96}
_ADRENO_WAVES = 16


@dataclass(frozen=True)
class Use:
    """What one shader takes."""

    registers: int
    scalar_registers: int
    shared_bytes: int
    subgroup_size: int
    subgroups_per_group: int


def estimate(
    executable: Executable, device: DeviceInfo, invocations: int, shared_bytes: int
) -> dict[str, int]:
    """The subgroups per core that each resource allows, in the driver's own unit.

    Empty where there is no model of the device.
    """
    summary, model = summarise(executable, family(device)), _MODELS.get(family(device) or "")
    if model is None or not summary["registers"]:
        return {}
    size = executable.subgroup_size or device.subgroup_size
    scalars = next((int(each.value) for each in executable.statistics if each.name == "SGPRs"), 0)
    shared = summary["shared_bytes"]
    use = Use(
        summary["registers"],
        scalars,
        shared_bytes if shared is None else shared,
        size,
        -(-invocations // size),
    )
    limits = model(use, device)
    return {name: min(count, limits[HARDWARE]) for name, count in limits.items()}


def limiter(limits: Mapping[str, int]) -> str:
    """The resource that allows fewest; "hardware" if none holds the shader back."""
    return min(limits, key=lambda name: (limits[name], name != HARDWARE))


def _whole_groups(limits: dict[str, int], use: Use, cores: int, most_groups: int) -> int:
    """A workgroup is resident whole or not at all, across the `cores` that share its memory."""
    groups = min(min(limits.values()) * cores // use.subgroups_per_group, most_groups)
    held = -(-max(groups, 1) * use.subgroups_per_group // cores)
    return held if held < min(limits.values()) else limits[HARDWARE]


def _amd(use: Use, device: DeviceInfo) -> dict[str, int]:
    cores = device.cores
    if not cores.get("wavefrontsPerSimd"):
        return {}
    rdna, slots, file = (
        cores["simdPerComputeUnit"] == 2,
        cores["wavefrontsPerSimd"],
        cores["vgprsPerSimd"],
    )
    halves = 64 // use.subgroup_size
    granule = (file // 64 if slots == 16 else 4) * halves
    limits = {HARDWARE: slots, REGISTERS: file * halves // round_up(use.registers, granule)}
    if not rdna and use.scalar_registers:
        granule = 16 if cores["sgprsPerSimd"] > 512 else 8
        scalar = cores["sgprsPerSimd"] // round_up(use.scalar_registers, granule)
        limits[REGISTERS] = min(limits[REGISTERS], scalar)
    # Four SIMDs share the memory: a compute unit's before RDNA, and since then a pair's.
    pool = (128 << 10 if rdna else 64 << 10) // 4
    each = round_up(use.shared_bytes, 1024 if slots == 16 else 256) // use.subgroups_per_group
    limits[SHARED] = -(-pool // each) if each else slots
    barriers = (32 if rdna else 16) if use.subgroups_per_group > 1 else 4 * slots
    limits[WORKGROUP] = _whole_groups(limits, use, 4, barriers)
    # On RDNA, RADV counts a subgroup of 64 as two of 32.
    scale = use.subgroup_size // 32 if rdna else 1
    return {name: count * scale for name, count in limits.items()}


def _nvidia(use: Use, device: DeviceInfo) -> dict[str, int]:
    slots = device.cores.get("shaderWarpsPerSM")
    if not slots:
        return {}
    limits = {HARDWARE: slots, REGISTERS: 4 * (512 // round_up(use.registers, 8)), SHARED: slots}
    if use.shared_bytes:
        # Fits timings on an H200: under Vulkan a core has 64 KiB, and a workgroup costs 1 more.
        limits[SHARED] = (64 << 10) // (use.shared_bytes + 1024) * use.subgroups_per_group
    most_groups = 32 if slots == 64 else 16
    limits[WORKGROUP] = _whole_groups(limits, use, 1, most_groups)
    return limits


def _adreno(use: Use, device: DeviceInfo) -> dict[str, int]:
    chip = re.search(r"\d{3}", device.name)
    file = _ADRENO_REGISTERS.get(int(chip[0])) if chip else None
    if file is None:
        return {}
    # Waves are allocated in pairs, and one of 128 takes twice the registers.
    pairs = file // (use.registers // 4 * max(use.subgroup_size // 64, 1))
    limits = {HARDWARE: _ADRENO_WAVES, REGISTERS: 2 * pairs, SHARED: _ADRENO_WAVES}
    if use.shared_bytes:
        groups = device.limits["maxComputeSharedMemorySize"] // round_up(use.shared_bytes, 1024)
        limits[SHARED] = groups * round_up(use.subgroups_per_group, 2)
    limits[WORKGROUP] = _whole_groups(limits, use, 1, _ADRENO_WAVES)
    return limits


_MODELS: dict[str, Callable[[Use, DeviceInfo], dict[str, int]]] = {
    "radv": _amd,
    "nvidia": _nvidia,
    "turnip": _adreno,
}
