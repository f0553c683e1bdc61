"""NVIDIA, through its own driver, which gives statistics but no assembly."""

from workbench.analysis.vendor import (
    HARDWARE,
    REGISTERS,
    SHARED,
    WORKGROUP,
    Footprint,
    Vendor,
    reported,
    whole_groups,
)
from workbench.model.jobs import DeviceInfo
from workbench.model.types import round_up


def _occupancy(use: Footprint, device: DeviceInfo) -> dict[str, int]:
    slots = device.cores.get("shaderWarpsPerSM")
    if not slots:
        return {}
    limits = {HARDWARE: slots, REGISTERS: 4 * (512 // round_up(use.registers, 8)), SHARED: slots}
    if use.shared_bytes:
        # Fits timings on an H200: under Vulkan a core has 64 KiB, and a workgroup costs 1 more.
        limits[SHARED] = (64 << 10) // (use.shared_bytes + 1024) * use.subgroups_per_group
    most_groups = 32 if slots == 64 else 16
    limits[WORKGROUP] = whole_groups(limits, use, 1, most_groups)
    return limits


NVIDIA = Vendor(
    family="nvidia",
    statistics={
        "registers": reported("Register Count"),
        # The upper half of this value is not a size.
        "scratch_bytes": reported("Local Memory Size", mask=2**32 - 1),
        "shared_bytes": reported("Shared Memory Size"),
        "code_bytes": reported("Binary Size"),
    },
    occupancy=_occupancy,
    cores=lambda device: device.cores.get("shaderSMCount", 0),
)
