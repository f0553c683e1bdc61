"""Qualcomm's Adreno, through Mesa's Turnip."""

import re
from collections.abc import Iterator

from workbench.device.jobs import DeviceInfo, Target
from workbench.inspection.vendors.dialect import Dialect, InstructionKind
from workbench.inspection.vendors.limits import HARDWARE, REGISTERS, SHARED, WORKGROUP, Footprint
from workbench.inspection.vendors.vendor import Targets, Vendor, reported
from workbench.spirv.types import round_up
from workbench.toolchain.drivers import shimmed_drivers
from workbench.toolchain.mesa_builds import TURNIP

_CHIPS = {
    618: "Snapdragon 730, 7c",
    630: "Snapdragon 845",
    660: "Snapdragon 888",
    730: "Snapdragon 8 Gen 1",
    740: "Snapdragon 8 Gen 2",
    750: "Snapdragon 8 Gen 3",
    830: "Snapdragon 8 Elite",
}
_REGISTER_FILES = {618: 96, 630: 96, 660: 64, 730: 96, 740: 96, 750: 96, 830: 96}
_WAVES = 16
_KINDS: dict[InstructionKind, str] = {
    "spill": r"(ldp|stp)\b",
    "shared": r"(ldl|stl|ldlw|stlw)\b|atomic\S*\.l ",
    # What writes to r63.x only fetches a descriptor ahead.
    "scalar": r"(ldc(?!\.offset)|stc|stsc)\b|.*\br63\.x,",
    "load": r"(ldg|ldib|ldc|isam\w*|sam\w*|gather4\w)\b",
    "store": r"(stg|stib|atomic)\b",
    "sync": r"(bar|fence|ccinv|lock|unlock)\b",
    "branch": r"(br|brao|braa|bany|ball|jump|end|getone|shp[se])\b",
    "nop": r"nop\b",
}


def _installed(cached: bool) -> Iterator[Target]:
    drivers = shimmed_drivers("freedreno", "freedreno", TURNIP, cached)
    for chip, phones in _CHIPS.items() if drivers else ():
        ways = tuple((driver.given(FD_GPU_ID=str(chip)), str(chip)) for driver in drivers)
        yield Target(f"adreno-{chip}", f"Adreno {chip} ({phones})", ways)


def _occupancy(use: Footprint, device: DeviceInfo) -> dict[str, int]:
    chip = re.search(r"\d{3}", device.name)
    file = _REGISTER_FILES.get(int(chip[0])) if chip else None
    if file is None:
        return {}
    # Waves are allocated in pairs, and one of 128 takes twice the registers.
    halves = int(use.statistics.get("Half-registers used", 0))
    pairs = file // ((use.registers // 4 + -(-halves // 2)) * max(use.subgroup_size // 64, 1))
    limits = {HARDWARE: _WAVES, REGISTERS: 2 * pairs, SHARED: _WAVES}
    if use.shared_bytes:
        groups = device.limits["maxComputeSharedMemorySize"] // round_up(use.shared_bytes, 1024)
        limits[SHARED] = groups * round_up(use.subgroups_per_group, 2)
    return limits | {WORKGROUP: _WAVES}  # Turnip does not round down to whole workgroups.


def _width(mnemonic: str, text: str) -> int | None:
    if words := re.match(r"ldc\.offset\d\.(\d)", mnemonic):
        return 4 * int(words[1])
    if sized := re.search(r"\.[usf](8|16|32)(?:\.(\d))?", mnemonic):
        count = sized[2] or text.rpartition(",")[2].strip()
        return int(sized[1]) // 8 * int(count) if count.isdigit() else None
    if sized := re.search(r"\([usf](16|32)\)\(([xyzw]+)\)", text):
        return int(sized[1]) // 8 * len(sized[2])
    return None


def _anonymous(line: str) -> str:
    return re.sub(r"\b(h?r)\d+\.[xyzw]\b|\b(l)\d+\b", r"\1\2", line)


_DIALECT = Dialect(
    end=re.compile(r"^(\(\w+\))*end$", re.MULTILINE),
    mnemonic=re.compile(r"(?:\(\w+\) ?)*([a-z][\w.]*)"),
    jump=re.compile(r"#(l\d+)\b"),
    leaves=re.compile(r"(\(\w+\) ?)*(jump|end)\b"),
    kinds=_KINDS,
    width=_width,
    anonymous=_anonymous,
)

ADRENO = Vendor(
    family="turnip",
    statistics={
        "registers": reported("Registers used", factor=4),  # Each holds four components.
        "spills": reported("STP Count"),
        "instructions": reported("Instruction Count"),
        "code_bytes": reported("Code size", factor=4),
        "subgroups_per_core": reported("Max Waves Per Core"),
    },
    occupancy=_occupancy,
    dialects=(_DIALECT,),
    targets=Targets(
        name="adreno",
        installed=_installed,
        driver="Turnip",
        example="adreno-750",
        build=TURNIP,
    ),
    caveat=" (not Qualcomm's compiler)",
)
