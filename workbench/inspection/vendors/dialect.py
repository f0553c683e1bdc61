"""How to read one instruction set's assembly."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

InstructionKind = Literal[
    "alu", "scalar", "load", "store", "shared", "spill", "sync", "branch", "nop"
]


def without_comments(assembly: str) -> list[str]:
    return [line.partition(";")[0] for line in assembly.splitlines()]


@dataclass(frozen=True, kw_only=True)
class Dialect:
    end: re.Pattern[str]
    """Found in every listing of this instruction set, and in no other's."""
    devices: str = ""
    """Found in the names of the devices that speak it."""
    plain: Callable[[str], list[str]] = without_comments
    """A listing as lines that each hold a label, as `name:`, or one instruction."""
    mnemonic: re.Pattern[str]
    """Matches at the start of an instruction and of nothing else. Its first group is the name."""
    jump: re.Pattern[str] = re.compile(r"\b(L_[0-9a-f]+)")
    """Its first group is the label that an instruction may go to: by default, `labelled`'s."""
    leaves: re.Pattern[str]
    """Matches at the start of an instruction after which the next one does not run."""
    kinds: Mapping[InstructionKind, str]
    """For each kind, a pattern that matches from the mnemonic on.

    The first match decides, and "alu" is for the rest.
    """
    width: Callable[[str, str], int | None]
    """From a mnemonic and its whole line, the bytes that an access moves for each invocation."""
    anonymous: Callable[[str], str]
    """A line without the numbers of its registers and labels."""

    def kind(self, operation: str) -> InstructionKind:
        """The kind of an instruction, which is given from its mnemonic on."""
        return next((k for k, start in self.kinds.items() if re.match(start, operation)), "alu")


def labelled(code: Iterable[tuple[int, str]]) -> list[str]:
    """Instructions by address, with a label before each that another names as `L_address`."""
    code = list(code)
    named = {name for _, text in code for name in re.findall(r"\bL_[0-9a-f]+\b", text)}
    lines = []
    for address, text in code:
        if (label := f"L_{address:x}") in named:
            lines.append(f"{label}:")
        lines.append(f"    {text}")
    return lines
