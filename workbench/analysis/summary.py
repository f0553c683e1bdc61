"""Each driver's statistics under common names and units."""

from collections.abc import Mapping
from typing import NamedTuple

from workbench.model.jobs import DeviceInfo, Executable

COLUMNS = (
    "registers",
    "spills",
    "scratch_bytes",
    "shared_bytes",
    "instructions",
    "code_bytes",
    "subgroups_per_core",
)
MORE_IS_BETTER = {"subgroups_per_core", "Subgroups per SIMD", "Max Waves Per Core", "Threads"}


class Source(NamedTuple):
    """The statistics that add up to a column. A driver version reports some of them, or none."""

    names: tuple[str, ...]
    factor: int = 1
    per_subgroup: bool = False
    mask: int = -1


def _of(*names: str, factor: int = 1, per_subgroup: bool = False, mask: int = -1) -> Source:
    return Source(tuple(name.lower() for name in names), factor, per_subgroup, mask)


# Keyed by a word in the driver's name.
MAPPING: Mapping[str, Mapping[str, Source]] = {
    "radv": {
        "registers": _of("VGPRs"),
        "spills": _of("Spilled VGPRs", "Spilled SGPRs"),
        "scratch_bytes": _of("Scratch size", per_subgroup=True),
        "shared_bytes": _of("LDS size"),
        "instructions": _of("Instructions"),
        "code_bytes": _of("Code size"),
        "subgroups_per_core": _of("Subgroups per SIMD"),
    },
    "nvidia": {
        "registers": _of("Register Count"),
        # The upper half of this value is not a size.
        "scratch_bytes": _of("Local Memory Size", mask=2**32 - 1),
        "shared_bytes": _of("Shared Memory Size"),
        "code_bytes": _of("Binary Size"),
    },
    "turnip": {
        "registers": _of("Registers used", factor=4),  # Each holds four components.
        "spills": _of("STP Count"),
        "instructions": _of("Instruction Count"),
        "code_bytes": _of("Code size", factor=4),
        "subgroups_per_core": _of("Max Waves Per Core"),
    },
    "intel open-source": {
        "registers": _of("Max live registers"),
        "spills": _of("Spill Count", "Spills"),
        "scratch_bytes": _of("Scratch Memory Size", per_subgroup=True),
        "shared_bytes": _of("Workgroup Memory Size"),
        "instructions": _of("Instruction Count", "Instructions"),
        "code_bytes": _of("Code size"),
    },
    "panvk": {
        "registers": _of("Registers used"),
        "spills": _of("Spills"),
        "instructions": _of("Instructions"),
        "code_bytes": _of("Code size"),
    },
}


def family(device: DeviceInfo) -> str | None:
    """The row of `MAPPING` that describes this device's driver."""
    return next((word for word in MAPPING if word in device.driver.lower()), None)


def summarise(executable: Executable, driver_family: str | None) -> dict[str, int | None]:
    """What the driver does not report is None."""
    reported = {each.name.lower(): each.value for each in executable.statistics}
    summary: dict[str, int | None] = dict.fromkeys(COLUMNS)
    for column, source in MAPPING.get(driver_family or "", {}).items():
        if values := [
            int(reported[name]) & source.mask for name in source.names if name in reported
        ]:
            lanes = max(executable.subgroup_size, 1) if source.per_subgroup else 1
            summary[column] = sum(values) * source.factor // lanes
    return summary
