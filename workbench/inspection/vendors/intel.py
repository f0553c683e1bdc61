"""Intel, through Mesa's ANV."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from workbench.device.jobs import DeviceInfo, Target
from workbench.inspection.vendors.dialect import Dialect, InstructionKind
from workbench.inspection.vendors.limits import HARDWARE, SHARED, WORKGROUP, Footprint
from workbench.inspection.vendors.vendor import Targets, Vendor, reported
from workbench.spirv.types import round_up
from workbench.toolchain.drivers import shimmed_drivers
from workbench.toolchain.mesa_builds import INTEL_SHIM

_PLATFORMS = {
    "tgl": "Iris Xe (Tiger Lake)",
    "dg2": "Arc A-series (Alchemist)",
    "mtl": "Core Ultra 100 graphics (Meteor Lake)",
    "lnl": "Arc 130V, 140V (Lunar Lake)",
    "bmg": "Arc B-series (Battlemage)",
    "ptl": "Core Ultra 300 graphics (Panther Lake)",
}
_CORES = {"tgl": (112, 128), "dg2": (128, 128), "mtl": (128, 128), "lnl": (64, 160)}
_CORES |= {"bmg": (64, 160)}
"""An Xe-core's threads and its KiB of shared memory, as in Mesa's table of devices."""
_XE2_ON = r"\((LNL|BMG|PTL)"
"""These have registers of 64 bytes, not 32."""
_SEND = r"send.* "
_KINDS: dict[InstructionKind, str] = {
    "branch": rf"(if|else|endif|while|break|cont|halt|jmpi|goto|join)\b|{_SEND}EOT",
    "sync": rf"sync|wait|{_SEND}(gateway|fence|mfence)",
    "spill": rf"{_SEND}(\bss \)|bti 253|scratch)",
    "shared": rf"{_SEND}(slm|Surface = 254|bti 254)",
    "store": rf"{_SEND}(store|write|atomic)",
    "scalar": rf"{_SEND}(transpose|OWORD|const |resinfo)",
    "load": r"send",
    "nop": r"nop",
}


def _installed(cached: bool) -> Iterator[Target]:
    drivers = shimmed_drivers("intel", "intel", INTEL_SHIM, cached)
    for platform, gpus in _PLATFORMS.items() if drivers else ():
        ways = tuple((each.given(INTEL_STUB_GPU_PLATFORM=platform), platform) for each in drivers)
        yield Target(f"intel-{platform}", gpus, ways)


def _occupancy(use: Footprint, device: DeviceInfo) -> dict[str, int]:
    """Threads per Xe-core. Registers set no limit, since each thread has all of its own."""
    known = [core for word, core in _CORES.items() if f"({word}" in device.name.lower()]
    if not known:
        return {}
    threads, shared_kib = known[0]
    limits = {HARDWARE: threads, SHARED: threads}
    if use.shared_bytes:
        groups = (shared_kib << 10) // round_up(use.shared_bytes, 1024)
        limits[SHARED] = groups * use.subgroups_per_group
    limits[WORKGROUP] = use.in_whole_groups(limits, 1, threads)
    return limits


def _plain(assembly: str) -> list[str]:
    """The listing's instructions, each send joined with the line that describes it."""
    joined = re.sub(r"\s*\n\s+(?=\w[\w /]* MsgDesc:)", " ", assembly)
    return [re.sub(r"\s*\{ align(?!.*EOT).*|;$", "", line) for line in joined.splitlines()]


def _width(register_bytes: int, _mnemonic: str, text: str) -> int | None:
    if sized := re.search(r"\bd(8|16|32|64)(?:u32)?, (?:V(\d+)|([xyzw]+))", text):
        return int(sized[1]) // 8 * (int(sized[2]) if sized[2] else len(sized[3]))
    if older := re.search(r"SIMD\d+, Mask = 0x(\w)", text):
        return 4 * (4 - int(older[1], 16).bit_count())
    if scattered := re.search(r"byte scattered \w+, bti \d+, (\d+)", text):
        return 1 << (int(scattered[1]) >> 2)
    if sampled := re.search(r"sampler .* SIMD(\d+).* rlen (\d+)", text):
        return int(sampled[2]) * register_bytes // int(sampled[1])
    return None


def _anonymous(line: str) -> str:
    return re.sub(r"\b(g|LABEL)\d+(\.\d+)?", r"\1", " ".join(line.split()))


_DIALECT = Dialect(
    end=re.compile(r"\{ align1 .*\bEOT\b"),
    plain=_plain,
    mnemonic=re.compile(r"(?:\(\S+\) )?([a-z][\w.]*)(?=\(| nop| all| bar|$)"),
    jump=re.compile(r"(?:JIP:|jmpi\S*) (LABEL\d+)"),
    leaves=re.compile(r"send.*\bEOT\b"),
    kinds=_KINDS,
    width=partial(_width, 32),
    anonymous=_anonymous,
)

INTEL = Vendor(
    family="intel open-source",
    statistics={
        "registers": reported("Max live registers"),
        "spills": reported("Spill Count", "Spills"),
        "scratch_bytes": reported("Scratch Memory Size", per_subgroup=True, misses_spills=True),
        "shared_bytes": reported("Workgroup Memory Size"),
        "instructions": reported("Instruction Count", "Instructions"),
        "code_bytes": reported("Code size"),
    },
    occupancy=_occupancy,
    dialects=(replace(_DIALECT, devices=_XE2_ON, width=partial(_width, 64)), _DIALECT),
    targets=Targets(
        name="intel", installed=_installed, driver="ANV", example="intel-bmg", build=INTEL_SHIM
    ),
    caveat=" (not the compiler of Intel's Windows driver)",
)
