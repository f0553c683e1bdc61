"""Arm's Mali, through Mesa's PanVK."""

import re
from collections.abc import Iterable, Iterator

from workbench.device.jobs import DeviceInfo, Executable, Statistic, Target
from workbench.inspection.vendors.dialect import Dialect, InstructionKind, labelled
from workbench.inspection.vendors.limits import HARDWARE, REGISTERS, Footprint
from workbench.inspection.vendors.vendor import Supplement, Targets, Vendor, reported
from workbench.toolchain.drivers import shimmed_drivers
from workbench.toolchain.mesa_builds import PANVK

_CHIPS = {"g310": ("ac74", "Mali-G310"), "g610": ("a867", "Mali-G610 (RK3588, Dimensity 8100)")}
# PanVK 25.0 claims Vulkan 1.1, though its compiler takes the SPIR-V of 1.2.
_VARIABLES = {"PAN_I_WANT_A_BROKEN_VULKAN_DRIVER": "1", "MESA_VK_VERSION_OVERRIDE": "1.2"}
_LANES, _G610_SUBGROUPS = 16, 128
_FIGURES = re.compile(r"shader: (\d+) inst, ([\d.]+) cycles,.* (\d) threads.* (\d+):(\d+) spills")
_MEMORIES = {"thread_local_pointer": "scratch", "workgroup_local_pointer": "shared"}
_KINDS: dict[InstructionKind, str] = {
    "spill": r"(LOAD|STORE).* scratch$",
    "shared": r"(LOAD|STORE|ATOM).* shared$",
    "load": r"LOAD|LD_|TEX_",
    "store": r"STORE|ST_|ATOM",
    "sync": r"BARRIER",
    "branch": r"BRANCH",
    "nop": r"NOP",
}


def _installed(cached: bool) -> Iterator[Target]:
    drivers = shimmed_drivers("panfrost", "panfrost", PANVK, cached)
    for chip, (number, gpus) in _CHIPS.items() if drivers else ():
        ways = tuple((each.given(PAN_GPU_ID=number, **_VARIABLES), chip) for each in drivers)
        yield Target(f"mali-{chip}", gpus, ways)


def _with_figures(executable: Executable, printed: str) -> Executable:
    """Add the printed figures: PanVK 25.0 reports only a size, and a wrong subgroup size."""
    figures = _FIGURES.search(printed)
    if figures is None or len(executable.statistics) > 1:
        return executable
    names = ("Instructions", "Cycles", "Threads", "Spills", "Fills")
    added = [
        Statistic(name, float(text) if "." in text else int(text), "Printed by the compiler.")
        for name, text in zip(names, figures.groups(), strict=True)
    ]
    used = set(re.findall(r"\br\d+\b", str(dict(executable.representations).get("Assembly"))))
    added.append(Statistic("Registers used", len(used), "Counted in the assembly."))
    return executable._replace(statistics=(*executable.statistics, *added), subgroup_size=_LANES)


def _occupancy(use: Footprint, device: DeviceInfo) -> dict[str, int]:
    """Subgroups per core. "Threads" is 2 if the code fits into 32 registers, and else 1."""
    if "G610" not in device.name or "Threads" not in use.statistics:
        return {}
    held = _G610_SUBGROUPS // 2 * int(use.statistics["Threads"])
    return {HARDWARE: _G610_SUBGROUPS, REGISTERS: held}


def _plain(assembly: str) -> list[str]:
    code = _with_memories_marked(line.strip() for line in assembly.splitlines() if line.strip())
    return labelled((at, _with_label(text, at)) for at, text in enumerate(code))


def _with_label(text: str, at: int) -> str:
    """A branch with a label for its offset, which counts instructions from the next one."""
    if jump := re.fullmatch(r"(BRANCH.*) offset:(-?\d+)", text):
        return f"{jump[1]} L_{at + 1 + int(jump[2]):x}"
    return text


def _with_memories_marked(code: Iterable[str]) -> Iterator[str]:
    """Mark accesses as scratch or shared, which only the origin of their address tells."""
    memories: dict[str, str] = {}
    for text in code:
        mnemonic, _, operands = text.partition(" ")
        results, _, rest = operands.partition(",")
        sources = re.findall(r"\br\d+\b|\w+_pointer", rest)
        memory = next(filter(None, map((memories | _MEMORIES).get, sources)), "")
        is_access = re.match(r"LOAD|STORE|ATOM", mnemonic)
        if not mnemonic.startswith(("ST", "BRANCH")):
            memories |= dict.fromkeys(re.findall(r"r\d+", results), "" if is_access else memory)
        yield f"{text} {memory}" if is_access and memory else text


def _width(mnemonic: str, text: str) -> int | None:
    if re.match(r"LOAD|STORE|LD_BUFFER", mnemonic) and (bits := re.search(r"\.i(\d+)", mnemonic)):
        return int(bits[1]) // 8
    staged = re.search(r"@([r\d:]+)", text)
    return 4 * staged[1].count("r") if staged else None


def _anonymous(line: str) -> str:
    return re.sub(r"\b([ru])\d+\b|(L)_[0-9a-f]+|\^|\.(slot|wait)\d+", r"\1\2", line)


_DIALECT = Dialect(
    end=re.compile(r"^ *[A-Z]\S*\.end\b", re.MULTILINE),
    plain=_plain,
    mnemonic=re.compile(r"([A-Z][\w.]*)"),
    leaves=re.compile(r"BRANCHZ\.eq\S* 0x0,|\S*\.end\b"),
    kinds=_KINDS,
    width=_width,
    anonymous=_anonymous,
)

MALI = Vendor(
    family="panvk",
    statistics={
        "registers": reported("Registers used"),
        "spills": reported("Spills"),
        "instructions": reported("Instructions"),
        "code_bytes": reported("Code size"),
    },
    occupancy=_occupancy,
    dialects=(_DIALECT,),
    supplement=Supplement(read=_with_figures, variables={"BIFROST_MESA_DEBUG": "shaderdb"}),
    targets=Targets(
        name="mali",
        installed=_installed,
        driver="PanVK",
        example="mali-g610",
        build=PANVK,
        like_real_names=True,
    ),
    caveat=" (not Arm's compiler)",
)
