"""Reading the listings of ACO, which is RADV's compiler."""

import re
from dataclasses import dataclass, field

SPILLED, ALLOCATED, LOWERED = "After Spilling:", "After RA:", "After lowering to hw instructions:"
_STAGE = re.compile(r"^(After [\w ]+:)$", re.MULTILINE)
_BLOCK = re.compile(r"BB(\d+)")
_PREDECESSORS = re.compile(r"logical preds:([^/]*)/ linear preds:([^/]*)/")
_LOCATION = re.compile(r"\t// (?:0x([0-9a-f]+) )?")
_INSTRUCTION = re.compile(
    r"\t(?:\( *\d+ vgpr, *\d+ sgpr\)|\( *(?P<clocks>\d+) clk\))? *"
    r"(?:(?P<results>[^=]*) = )?(?P<opcode>[a-z]+_\w+)(?P<operands>.*)"
)
_SPILLS = re.compile(r"p_(spill|reload|(start|end)_linear_vgpr|init_scratch)")
_REGISTERS = re.compile(r"\b([vs])\[?(\d+)(?:-(\d+))?|\b(vcc|exec|m0|scc)")
_CLASS = re.compile(r"\bl?[vs]\d+b?: ")


@dataclass(eq=False)
class AcoInstruction:
    opcode: str
    results: str
    operands: str
    block: int
    paired: str = ""
    """The text of the instruction that is issued together with it, if any."""
    clocks: int = 0
    """The estimate, with any stall, in the listing after lowering."""
    offset: int | None = None
    """Of the SPIR-V instruction that it comes from."""

    @property
    def is_pseudo(self) -> bool:
        return self.opcode.startswith("p_")

    @property
    def is_spill_code(self) -> bool:
        return bool(_SPILLS.match(self.opcode)) or self.moves_spilled_vectors

    @property
    def moves_spilled_vectors(self) -> bool:
        """Whether it spills or reloads vectors, in scratch or, from RDNA3 on, shared memory."""
        return "vgpr_spill" in self.operands or "_addtid_" in self.opcode

    @property
    def defined(self) -> list[str]:
        """The numbers of the values that it makes. 0 stands for a fixed register."""
        return [each for each in re.findall(r"%(\d+)", self.results) if each != "0"]

    @property
    def used(self) -> list[str]:
        """The numbers of the values that it reads."""
        return [each for each in re.findall(r"%(\d+)", self.operands) if each != "0"]


@dataclass
class AcoBlock:
    predecessors: list[int] = field(default_factory=list)
    """As the subgroup runs."""
    origins: list[int] = field(default_factory=list)
    """The predecessors as a single invocation sees them."""
    instructions: list[AcoInstruction] = field(default_factory=list)


AcoListing = dict[int, AcoBlock]


def stages(printed: str) -> dict[str, AcoListing]:
    """Each listing by its title."""
    _, *parts = _STAGE.split(printed)
    return {title: _listing(text) for title, text in zip(parts[::2], parts[1::2], strict=True)}


def flat(listing: AcoListing) -> list[AcoInstruction]:
    return [each for block in listing.values() for each in block.instructions]


def registers(text: str) -> tuple[str, ...]:
    """Each register that results or operands name, with ranges spelt out."""
    found: list[str] = []
    for file, first, last, special in _REGISTERS.findall(_CLASS.sub("", text)):
        numbers = range(int(first), int(last or first) + 1) if file else ()
        found += [f"{file}{number}" for number in numbers] or [special]
    return tuple(found)


def _listing(text: str) -> AcoListing:
    blocks: AcoListing = {}
    number, offset = -1, None
    for line in text.splitlines():
        if header := _BLOCK.fullmatch(line):
            number, offset = int(header[1]), None
            blocks[number] = AcoBlock()
        elif number < 0:
            continue
        elif location := _LOCATION.match(line):
            offset = int(location[1], 16) if location[1] else None
        elif found := _INSTRUCTION.match(line):
            if found["opcode"] == "p_logical_end":
                offset = None
            operands, _, paired = found["operands"].partition(" ::")
            results, clocks = found["results"] or "", int(found["clocks"] or 0)
            blocks[number].instructions.append(
                AcoInstruction(found["opcode"], results, operands, number, paired, clocks, offset)
            )
        elif listed := _PREDECESSORS.search(line):
            blocks[number].predecessors = [int(each) for each in _BLOCK.findall(listed[2])]
            blocks[number].origins = [int(each) for each in _BLOCK.findall(listed[1])]
    return blocks
