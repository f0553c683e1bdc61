"""What lines and loops cost, as plain data. History files hold it."""

from collections.abc import Iterable

import msgspec

CLASSES = ("alu", "scalar", "load", "store", "shared", "scratch", "sync", "branch", "nop")


class Tally(msgspec.Struct, kw_only=True, omit_defaults=True):
    instructions: int = 0
    spills: int = 0
    reloads: int = 0
    live_registers: int | None = None
    """The most vector registers in use at once."""
    clocks: int = 0
    classes: dict[str, int] = msgspec.field(default_factory=dict)
    """The instructions, by each of `CLASSES`."""

    def add(self, others: Iterable["Tally"]) -> None:
        for other in others:
            self.instructions += other.instructions
            self.spills += other.spills
            self.reloads += other.reloads
            self.clocks += other.clocks
            if other.live_registers is not None:
                self.live_registers = max(self.live_registers or 0, other.live_registers)
            for name, count in other.classes.items():
                self.classes[name] = self.classes.get(name, 0) + count


class LineCost(Tally, kw_only=True):
    file: str | None
    line: int | None
    """Both are None for all that has no line."""


class LoopCost(Tally, kw_only=True):
    """What a loop costs, with the loops inside it."""

    file: str | None
    first_line: int | None
    last_line: int | None
    unrolled: bool


class SourceCosts(msgspec.Struct, kw_only=True):
    texts: dict[str, str]
    """By file, the main one first."""
    lines: list[LineCost]
    loops: list[LoopCost]
    listing: list[int]
    """For each machine instruction but nops and branches, its index in `lines`."""
    steps: list[tuple[int, int]]
    """With at most so many registers, a core holds so many subgroups."""

    @property
    def peak(self) -> LineCost | None:
        """The line with the most live registers. Of several, the one that spills most."""
        known = [each for each in self.lines if each.line and each.live_registers]
        return max(known, key=lambda each: (each.live_registers, each.spills), default=None)
