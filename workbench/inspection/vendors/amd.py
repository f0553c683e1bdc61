"""AMD, through Mesa's RADV."""

import re
from collections.abc import Iterator

from workbench.device.jobs import DeviceInfo, Target
from workbench.inspection.vendors.dialect import Dialect, InstructionKind, without_comments
from workbench.inspection.vendors.limits import HARDWARE, REGISTERS, SHARED, WORKGROUP, Footprint
from workbench.inspection.vendors.vendor import Targets, Vendor, mesa_version, reported
from workbench.spirv.types import round_up
from workbench.system.apt import radv_advice
from workbench.toolchain.drivers import own_driver, shimmed_drivers

# Which of these a Mesa release accepts is found out by asking it.
_FAMILIES = {
    "tahiti": "Radeon HD 7970",
    "hawaii": "Radeon R9 290X",
    "fiji": "Radeon R9 Fury",
    "polaris10": "Radeon RX 480, RX 580",
    "polaris12": "Radeon RX 550",
    "vega10": "Radeon RX Vega 56, Vega 64",
    "vega20": "Radeon VII",
    "raven": "Ryzen 2000G graphics",
    "renoir": "Ryzen 4000 graphics",
    "navi10": "Radeon RX 5700 XT",
    "navi14": "Radeon RX 5500 XT",
    "navi21": "Radeon RX 6800, RX 6900 XT",
    "navi22": "Radeon RX 6700 XT",
    "navi23": "Radeon RX 6600",
    "navi24": "Radeon RX 6500 XT",
    "vangogh": "Steam Deck",
    "rembrandt": "Radeon 680M",
    "navi31": "Radeon RX 7900 XTX",
    "navi32": "Radeon RX 7800 XT",
    "navi33": "Radeon RX 7600",
    "phoenix": "Radeon 780M",
    "gfx1150": "Radeon 890M",
    "gfx1200": "Radeon RX 9060 XT",
    "gfx1201": "Radeon RX 9070 XT",
}
_OLDER_NAMES = {"navi31": "gfx1100", "navi32": "gfx1101", "navi33": "gfx1102", "phoenix": "gfx1103"}
"""What earlier releases of RADV call these families."""
_SAME_CORE = {"navi22": "navi21", "navi23": "navi21", "navi24": "navi21", "navi32": "navi31"}
_SAME_CORE |= {"gfx1200": "gfx1201"}
"""The shim knows one chip of those that differ only outside the shader core."""
_IN_THE_SHIM = {"gfx1150": "strix1"}
_NOT_IN_THE_SHIM = ("tahiti", "hawaii", "fiji", "navi14")
_OLDER_RADV = (
    "the system's own RADV, from before Mesa 25.3, which set-up does not install. "
    f"To get your distribution's: {radv_advice()}"
)
_KINDS: dict[InstructionKind, str] = {
    "spill": r"scratch_|buffer_.* scratch$|ds_\w+_addtid",
    "shared": r"ds_",
    "load": r"(t?buffer|global|flat|image)_(load|sample|gather)",
    "store": r"(t?buffer|global|flat|image)_(store|atomic)",
    "sync": r"s_(wait|barrier)|buffer_(gl\d_inv|wbinv)|global_(inv|wb)",
    "branch": r"s_(c?branch|endpgm|setpc)",
    "nop": r"s_(nop|code_end|clause|delay_alu|inst_prefetch|set_inst_prefetch)",
    "scalar": r"s_|p_constaddr",  # The latter is in the compiler's own listings.
}
_INVALID = r"\(invalid instruction\) +; "
_NOT_DECODED = re.compile(
    rf"{_INVALID}d[4-7].*(\n{_INVALID}.*)?"  # VOP3, in two words.
    rf"|{_INVALID}[0-7]\w{{5}}f9\n.*"  # SDWA, whose second word is shown as another instruction.
    rf"|{_INVALID}[67].*"  # On half a register, in one word.
)
"""The disassembler rejects a few vector instructions, word by word."""
_WIDTHS = {"byte": 1, "short": 2, "dword": 4}


def _installed(cached: bool) -> Iterator[Target]:
    shimmed, own = shimmed_drivers("radeon", "amdgpu", None, cached), own_driver("radeon")
    for family, cards in _FAMILIES.items():
        chip = (_SAME_CORE | _IN_THE_SHIM).get(family, family)
        ways = [(driver.given(AMDGPU_GPU_ID=chip), chip) for driver in shimmed]
        if family in _NOT_IN_THE_SHIM:
            ways.clear()
        # Until Mesa 25.3 RADV needs no shim, but then has the wrong register file for RDNA4.
        if own and not family.startswith("gfx12"):
            words = filter(None, (family, _OLDER_NAMES.get(family)))
            ways += [(own.given(RADV_FORCE_FAMILY=word), word) for word in words]
        if ways:
            yield Target(f"amd-{family}", cards, tuple(ways))


def _occupancy(use: Footprint, device: DeviceInfo) -> dict[str, int]:
    cores = device.cores
    if not cores.get("wavefrontsPerSimd"):
        return {}
    rdna = cores["simdPerComputeUnit"] == 2
    slots, file = cores["wavefrontsPerSimd"], cores["vgprsPerSimd"]
    halves = 64 // use.subgroup_size
    granule = (file // 64 if slots == 16 else 4) * halves
    limits = {HARDWARE: slots, REGISTERS: file * halves // round_up(use.registers, granule)}
    if not rdna and (scalars := int(use.statistics.get("SGPRs", 0))):
        granule = 16 if cores["sgprsPerSimd"] > 512 else 8
        limits[REGISTERS] = min(
            limits[REGISTERS], cores["sgprsPerSimd"] // round_up(scalars, granule)
        )
    # Four SIMDs share the memory: a compute unit's before RDNA, and since then a pair's.
    simds, pool, barriers = (4, 128 << 10, 32) if rdna else (4, 64 << 10, 16)
    shared = round_up(use.shared_bytes, 1024 if slots == 16 else 256)
    if mesa_version(device) < (25, 3):
        each = shared // use.subgroups_per_group
        limits[SHARED] = -(-pool // 4 // each) if each else slots
    elif shared:
        # A shader with shared memory keeps to one compute unit, which holds whole workgroups.
        simds, barriers = cores["simdPerComputeUnit"], 16
        groups = device.limits["maxComputeSharedMemorySize"] // shared
        limits[SHARED] = -(-groups * use.subgroups_per_group // simds)
    else:
        limits[SHARED] = slots
    most_groups = barriers if use.subgroups_per_group > 1 else simds * slots
    limits[WORKGROUP] = use.in_whole_groups(limits, simds, most_groups)
    # On RDNA, RADV counts a subgroup of 64 as two of 32.
    scale = use.subgroup_size // 32 if rdna else 1
    return {name: count * scale for name, count in limits.items()}


def _cores(device: DeviceInfo) -> int:
    units = ("shaderEngineCount", "shaderArraysPerEngineCount", "computeUnitsPerShaderArray")
    engines, arrays, per_array = (device.cores.get(name, 0) for name in units)
    return engines * arrays * per_array


def _plain(assembly: str) -> list[str]:
    lines: list[str] = []
    named = _NOT_DECODED.sub("\tv_not_decoded", assembly)
    for line in without_comments(named):
        repeats = re.search(r"\(then repeated (\d+) times\)", line)
        lines += [lines[-1]] * int(repeats[1]) if repeats else [line.rstrip()]
    return list(_with_scratch_marked(lines))


def _with_scratch_marked(lines: list[str]) -> Iterator[str]:
    """Mark scratch accesses. Before Vega they use a buffer whose descriptor has a known word."""
    holders: set[int] = set()
    for line in lines:
        if move := re.search(r"s_mov_b(?:32|64) s\[?(\d+)(?::(\d+)\])?, (s\[?)?(\w+)", line):
            for offset, into in enumerate(range(int(move[1]), int(move[2] or move[1]) + 1)):
                copied = move[3] and move[4].isdigit() and int(move[4]) + offset in holders
                is_word = copied or re.fullmatch(r"0xe[8a][0-9a-f]000", move[4])
                holders = holders | {into} if is_word else holders - {into}
        elif load := re.search(r"s_(?:buffer_)?load_dwordx\d+ s\[(\d+):(\d+)\]", line):
            holders -= set(range(int(load[1]), int(load[2]) + 1))
        access = re.search(r"\sbuffer_.* s\[\d+:(\d+)\], s\d", line)
        yield f"{line} scratch" if access and int(access[1]) in holders else line


def _width(mnemonic: str, text: str) -> int | None:
    if mnemonic.startswith("image_") and (mask := re.search(r"dmask:(\w+)", text)):
        channels = 4 if "gather" in mnemonic else int(mask[1], 16).bit_count()
        return channels * (2 if " d16" in text else 4)
    if channels_named := re.search(r"format_(?:d16_)?([xyzw]+)", mnemonic):
        return len(channels_named[1]) * (2 if "d16" in mnemonic else 4)
    if sized := re.search(r"(byte|short|dword)(?:x(\d+))?", mnemonic):
        return _WIDTHS[sized[1]] * int(sized[2] or 1)
    if sized := re.search(r"_[bui](\d+)", mnemonic):
        return int(sized[1]) // 8 * (2 if re.search(r"(read|write)2|_2addr", mnemonic) else 1)
    return None


def _anonymous(line: str) -> str:
    def by_width(found: re.Match[str]) -> str:
        return f"{found[1]}x{int(found[3]) - int(found[2]) + 1}"

    return re.sub(r"\b([vs]|BB)\d+\b", r"\1", re.sub(r"\b([vs])\[(\d+):(\d+)\]", by_width, line))


_DIALECT = Dialect(
    end=re.compile(r"\bs_endpgm\b"),
    plain=_plain,
    mnemonic=re.compile(r"([a-z]+_\w+)"),
    jump=re.compile(r"\b(BB\d+)\b"),
    leaves=re.compile(r"s_(branch|endpgm)"),
    kinds=_KINDS,
    width=_width,
    anonymous=_anonymous,
)

AMD = Vendor(
    family="radv",
    statistics={
        "registers": reported("VGPRs"),
        "spills": reported("Spilled VGPRs", "Spilled SGPRs"),
        "scratch_bytes": reported("Scratch size", per_subgroup=True),
        "shared_bytes": reported("LDS size"),
        "instructions": reported("Instructions"),
        "code_bytes": reported("Code size"),
        "subgroups_per_core": reported("Subgroups per SIMD"),
    },
    occupancy=_occupancy,
    cores=_cores,
    dialects=(_DIALECT,),
    targets=Targets(
        name="amd",
        installed=_installed,
        driver="RADV",
        example="amd-navi21",
        without_fetching=radv_advice(),
        special_needs={f"amd-{family}": _OLDER_RADV for family in _NOT_IN_THE_SHIM},
    ),
    costs_by_line=True,
    caveat=" (not AMD's own compiler)",
)
