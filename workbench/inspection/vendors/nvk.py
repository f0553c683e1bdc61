"""NVIDIA, through Mesa's NVK."""

import re
from collections.abc import Iterator

from workbench.device.jobs import DeviceInfo, Target
from workbench.inspection.vendors.dialect import Dialect, InstructionKind
from workbench.inspection.vendors.limits import Footprint
from workbench.inspection.vendors.nvidia import warp_limits
from workbench.inspection.vendors.vendor import Targets, Vendor, reported
from workbench.toolchain.drivers import shimmed_drivers

_GENERATIONS = {"turing": ("162", "GeForce RTX 20"), "ampere": ("172", "GeForce RTX 30")}
_SHARED_KIB = {32: 64, 48: 100}
"""A core's shared memory, by the warps that it holds: Turing, and the GeForce chips after it."""
_KINDS: dict[InstructionKind, str] = {
    "spill": r"(ld|st)\.local",
    "shared": r"(ld|st|atom\S*)\.shared|ldsm",
    "load": r"ld\.|tex|tld|txd|suld|ldc.*\[r\d",
    "store": r"st\.|atom|sust|suatom",
    "sync": r"bar\b|membar|cctl|bsync|warpsync",
    "branch": r"bra|exit|bssy|bclear|break|bmov",
    "nop": r"nop",
    "scalar": r"ldc",
}


def _installed(cached: bool) -> Iterator[Target]:
    drivers = shimmed_drivers("nouveau", "nouveau", None, cached)
    for generation, (chipset, cards) in _GENERATIONS.items() if drivers else ():
        ways = tuple((each.given(NOUVEAU_CHIPSET=chipset), "nvk") for each in drivers)
        yield Target(f"nvidia-{generation}", cards, ways)


def _occupancy(use: Footprint, device: DeviceInfo) -> dict[str, int]:
    """Warps per core by each resource. The driver's own figure counts the registers alone."""
    slots = device.cores.get("shaderWarpsPerSM")
    if not slots or (use.shared_bytes and slots not in _SHARED_KIB):
        return {}
    groups = (_SHARED_KIB[slots] << 10) // use.shared_bytes if use.shared_bytes else None
    return warp_limits(use, slots, groups)


def _plain(assembly: str) -> list[str]:
    labelled = re.sub(r"^block\S* \d+ (L\d+) .*", r"\1:", assembly, flags=re.MULTILINE)
    return [line.partition("//")[0] for line in labelled.splitlines() if not line.startswith("}")]


def _width(mnemonic: str, _text: str) -> int | None:
    if sized := re.search(r"\.[bui](8|16|32|64|128)\b", mnemonic):
        return int(sized[1]) // 8
    # A gather names the channel that it reads first, and then those of its result.
    channels = re.findall(r"\.(?=[rgba])(r?g?b?a?)(?=\.|$)", mnemonic)
    return 4 * len(channels[-1]) if channels else None


def _anonymous(line: str) -> str:
    def by_width(found: re.Match[str]) -> str:
        return f"{found[1]}x{int(found[3]) - int(found[2])}"

    sized = re.sub(r"\b(u?r)(\d+)\.\.(\d+)", by_width, " ".join(line.split()))
    return re.sub(r"\b(u?[rp]|L)\d+\b", r"\1", sized)


_DIALECT = Dialect(
    end=re.compile(r"^block\S* 0 L\d+ \[\] -> \{", re.MULTILINE),
    plain=_plain,
    mnemonic=re.compile(r"(?:@\S+ )?(?:[^=]* = )?([a-z][\w.]*)"),
    jump=re.compile(r"\bbra\S* .*?\b(L\d+)"),
    leaves=re.compile(r"exit|bra pT "),
    kinds=_KINDS,
    width=_width,
    anonymous=_anonymous,
)

NVK = Vendor(
    family="nvk",
    statistics={
        "registers": reported("Number of GPRs"),
        "spills": reported("Spills to memory"),
        "scratch_bytes": reported("SLM size"),  # Here that is each invocation's local memory.
        "instructions": reported("Instruction count"),
        "code_bytes": reported("Code size"),
        "subgroups_per_core": reported("Max warps/SM"),
    },
    occupancy=_occupancy,
    dialects=(_DIALECT,),
    targets=Targets(name="nvidia", installed=_installed, driver="NVK", example="nvidia-ampere"),
    caveat=" (not NVIDIA's compiler)",
)
