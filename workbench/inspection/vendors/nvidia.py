"""NVIDIA, through its own driver, whose pipeline cache holds its machine code."""

import re

from workbench.device.jobs import PIPELINE_CACHE, DeviceInfo, Executable, Statistic
from workbench.inspection.vendors.dialect import Dialect, InstructionKind, labelled
from workbench.inspection.vendors.limits import HARDWARE, REGISTERS, SHARED, WORKGROUP, Footprint
from workbench.inspection.vendors.nvdisasm import disassemble_cache
from workbench.inspection.vendors.vendor import Supplement, Vendor, reported
from workbench.spirv.types import round_up

_SPILL_MARK = "// spill"
_INSTRUCTION = re.compile(rf"^\s*/\*([0-9a-f]{{4,}})\*/\s+(.*?)\s*;( {_SPILL_MARK})?", re.MULTILINE)
_BY_STACK = re.compile(r"\b(LDS|STS)\b.*\[R1\b")
"""Spills go to spare shared memory first, which R1 points to. nvdisasm does not count those."""
_BY_NVDISASM = "From nvdisasm, which read the driver's pipeline cache."
_KINDS: dict[InstructionKind, str] = {
    "spill": rf"(LDL|STL)\b|.* {_SPILL_MARK}",
    "shared": r"(LDS|LDSM|STS|STSM|ATOMS)\b",
    "load": r"(LDG|LDGSTS|LD|TEX|TLD|TLD4|TXD|SULD)\b|LDC.*\[R\d",
    "store": r"(STG|ST|ATOM|ATOMG|RED|REDG|SUST|SUATOM|SURED)\b",
    "sync": r"(BAR|MEMBAR|DEPBAR|ERRBAR|CGAERRBAR|CCTL|BSYNC|WARPSYNC)\b",
    "branch": r"(BRA|BRX|JMP|CALL|RET|EXIT|BSSY|BREAK)\b",
    "nop": r"NOP\b",
    "scalar": r"U|(LDC|LDCU|S2UR)\b",
}


def warp_limits(use: Footprint, slots: int, groups_in_shared: int | None) -> dict[str, int]:
    """Warps per core by each resource, given how many workgroups fit into its shared memory."""
    # Each quarter of a core has 512 registers for a lane, and gives them out in eights.
    limits = {HARDWARE: slots, REGISTERS: 4 * (512 // round_up(use.registers, 8)), SHARED: slots}
    if groups_in_shared is not None:
        limits[SHARED] = groups_in_shared * use.subgroups_per_group
    return limits | {WORKGROUP: use.in_whole_groups(limits, 1, 32 if slots == 64 else 16)}


def _occupancy(use: Footprint, device: DeviceInfo) -> dict[str, int]:
    slots = device.cores.get("shaderWarpsPerSM")
    if not slots:
        return {}
    # Fits timings on an H200: under Vulkan a core has 64 KiB, and a workgroup costs 1 more.
    groups = (64 << 10) // (use.shared_bytes + 1024) if use.shared_bytes else None
    return warp_limits(use, slots, groups)


def _with_sass(executable: Executable, _printed: str) -> Executable:
    cache = dict(executable.representations).get(PIPELINE_CACHE)
    if not isinstance(cache, bytes):
        return executable
    sass = disassemble_cache(cache)
    lines = [each[0].strip("\n") for each in _INSTRUCTION.finditer(sass)]
    if "Section SCRATCH" in sass:
        lines = [f"{each} {_SPILL_MARK}" if _BY_STACK.search(each) else each for each in lines]
    code = "\n".join(lines)
    added = [Statistic("SASS Instructions", len(lines), _BY_NVDISASM)]
    if local := re.findall(r"numSpills: (\d+)", sass):
        stores = re.findall(rf"\b(STS\S*) .*{_SPILL_MARK}", code)
        shared = sum(_width(each, "") or 0 for each in stores)
        added += [
            Statistic("SASS Bytes Spilled To Local", sum(map(int, local)), _BY_NVDISASM),
            Statistic("SASS Bytes Spilled To Shared", shared, "Counted in the assembly."),
        ]
    return executable._replace(
        statistics=(*executable.statistics, *added),
        representations=(*executable.representations, ("SASS assembly", code)),
    )


def _plain(assembly: str) -> list[str]:
    code = []
    for address, text, mark in _INSTRUCTION.findall(assembly):
        # A loop's exit is often a CALL that never returns.
        named = re.sub(r"(\b(?:BRA|CALL)\b.*)0x0*([0-9a-f]+)$", r"\1L_\2", text)
        code.append((int(address, 16), named + mark))
    return labelled(code)


def _width(mnemonic: str, text: str) -> int | None:
    name, *modifiers = mnemonic.split(".")
    for each in modifiers:
        if sized := re.fullmatch(r"[US]?(8|16|32|64|128|256)", each):
            return int(sized[1]) // 8
    if name in ("TEX", "TLD", "TLD4", "TXD"):
        mask = re.search(r"D, 0x([0-9a-f])$", text)
        return (2 if "F16" in modifiers else 4) * (int(mask[1], 16).bit_count() if mask else 4)
    if name in ("SULD", "SUST") and "P" in modifiers:
        return 4 * len(next((m for m in modifiers if re.fullmatch("R?G?B?A?", m)), "RGBA"))
    return 4


def _anonymous(line: str) -> str:
    return re.sub(r"\b(U?[RP])\d+\b|(L)_[0-9a-f]+|\.reuse", r"\1\2", " ".join(line.split()))


_DIALECT = Dialect(
    end=re.compile(r"\*/ +EXIT ;"),
    plain=_plain,
    mnemonic=re.compile(r"(?:@\S+ )?([A-Z][\w.]*)"),
    leaves=re.compile(r"EXIT$|BRA L_|RET\b"),
    kinds=_KINDS,
    width=_width,
    anonymous=_anonymous,
)

NVIDIA = Vendor(
    family="nvidia",
    statistics={
        "registers": reported("Register Count"),
        # The upper half of this value is not a size.
        "scratch_bytes": reported("Local Memory Size", mask=2**32 - 1),
        "shared_bytes": reported("Shared Memory Size"),
        "spills": reported(
            "SASS Bytes Spilled To Local", "SASS Bytes Spilled To Shared", factor=1 / 4
        ),
        "instructions": reported("SASS Instructions"),
        "code_bytes": reported("Binary Size"),
    },
    occupancy=_occupancy,
    cores=lambda device: device.cores.get("shaderSMCount", 0),
    dialects=(_DIALECT,),
    supplement=Supplement(read=_with_sass),
)
