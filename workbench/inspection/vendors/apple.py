"""Apple, through Mesa's Honeykrisp."""

import re
from collections.abc import Iterator

from workbench.device.jobs import DeviceInfo, Executable, Target
from workbench.errors import UnsupportedError
from workbench.inspection.vendors.dialect import Dialect, InstructionKind, labelled
from workbench.inspection.vendors.limits import HARDWARE, REGISTERS, Footprint
from workbench.inspection.vendors.vendor import Supplement, Targets, Vendor, reported
from workbench.toolchain.drivers import shimmed_drivers

_SUBGROUPS = {52: 32, 56: 28, 64: 26, 68: 24, 72: 22, 80: 20, 92: 18, 104: 16, 116: 14, 128: 12}
"""How many a core holds, for at most so many registers."""
_INSTRUCTION = re.compile(r"^ *([0-9a-f]+): [0-9a-f]+ +(.*)\n", re.MULTILINE)
_KINDS: dict[InstructionKind, str] = {
    "spill": r"stack_(load|store)",
    "shared": r"l(load|store|atomic)\b",
    "load": r"load\b|smp",
    "store": r"store\b|atomic|imgw",
    "sync": r"wait|\w*barrier",
    "branch": r"jmp_|(if|else|while|break|pop_exec|stop)\b",
}


def _installed(cached: bool) -> Iterator[Target]:
    if drivers := shimmed_drivers("asahi", "asahi", None, cached):
        yield Target("apple-m1", "Apple M1", tuple((each, "m1") for each in drivers))


def _with_assembly(executable: Executable, printed: str) -> Executable:
    """Add the first listing that was printed. The second is of code that runs once before."""
    listing = re.search(rf"({_INSTRUCTION.pattern})+", printed, re.MULTILINE)
    if listing is None:
        raise UnsupportedError("This release of Honeykrisp prints no assembly that is known.")
    return executable._replace(representations=(("AGX assembly", listing[0]),))


def _occupancy(use: Footprint, _device: DeviceInfo) -> dict[str, int]:
    if use.shared_bytes:  # How much of it a core has is not published.
        return {}
    return {
        HARDWARE: 32,
        REGISTERS: max(n for most, n in _SUBGROUPS.items() if use.registers <= most),
    }


def _plain(assembly: str) -> list[str]:
    code = []
    for number, text in _INSTRUCTION.findall(f"{assembly}\n"):
        address = int(number, 16)
        if jump := re.fullmatch(r"(jmp_\w+) +(-?\d+)", text.strip()):
            text = f"{jump[1]} L_{address + int(jump[2]):x}"
        code.append((address, text))
    return labelled(code)


def _width(mnemonic: str, text: str) -> int | None:
    if sized := re.search(r"\bi(8|16|32), ([xyzw]+)\b", text):
        return int(sized[1]) // 8 * len(sized[2])
    if mnemonic.startswith("smp"):
        halves = re.findall(r"r\d+([lh]?)", text.partition(",")[0])
        return sum(2 if half else 4 for half in halves)
    return None


def _anonymous(line: str) -> str:
    return re.sub(r"(?<![a-z])(d?[ru])\d+[lh]?|(L)_[0-9a-f]+|[$^]", r"\1\2", line)


_DIALECT = Dialect(
    end=re.compile(r"^ *[0-9a-f]+: 8800 +stop", re.MULTILINE),
    plain=_plain,
    mnemonic=re.compile(r"([a-z][\w.]*)"),
    leaves=re.compile(r"stop"),
    kinds=_KINDS,
    width=_width,
    anonymous=_anonymous,
)

APPLE = Vendor(
    family="honeykrisp",
    statistics={
        "registers": reported("GPRs", factor=1 / 2),  # The driver counts halves.
        "spills": reported("Spills"),
        "scratch_bytes": reported("Scratch"),
        "instructions": reported("Instructions"),
        "code_bytes": reported("Code size"),
        "subgroups_per_core": reported("Threads", per_subgroup=True),
    },
    occupancy=_occupancy,
    dialects=(_DIALECT,),
    supplement=Supplement(
        read=_with_assembly, variables={"AGX_MESA_DEBUG": "shaders"}, has_figures=False
    ),
    targets=Targets(name="apple", installed=_installed, driver="Honeykrisp", example="apple-m1"),
    caveat=" (not Apple's compiler)",
)
