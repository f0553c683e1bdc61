"""What a run that followed values has left, and its findings in words."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.data.values import AnyArray
from workbench.instrument.sites import Act, Site
from workbench.instrument.writer import ALL_ONES
from workbench.sanitizer.flaws import Flaw, flaw_at, who
from workbench.sanitizer.values import reports
from workbench.sanitizer.values.following import Following
from workbench.sanitizer.values.not_finite import SWALLOWED, FollowingNotFinite
from workbench.spirv.source_map import where
from workbench.workload.instrumented.logs import unpacked

_MOST_NAMED = 3


@dataclass(frozen=True)
class ValueTable:
    """The table of a pass's `Reports`. An origin goes by its number."""

    made: Following
    words: AnyArray

    @classmethod
    def blank(cls, made: Following) -> ValueTable:
        return cls(made, np.zeros(made.reports.words, np.uint32))

    @property
    def groups(self) -> AnyArray:
        count = self.made.launch.group_count
        return self.words[: reports.GROUP_WORDS * count].reshape(count, reports.GROUP_WORDS)

    @property
    def rows(self) -> AnyArray:
        return self.words[self.made.reports.origins_at :].reshape(-1, reports.ORIGIN_WORDS)

    @property
    def used(self) -> list[int]:
        return [each for each in self.made.reports.origins if self.rows[each, reports.COUNT]]

    @property
    def wanting_slots(self) -> AnyArray:
        """The workgroups that put an origin into shared memory, and had no shadows for that."""
        wants, slots = self.groups[:, reports.WANTS_SLOT], self.groups[:, reports.SLOT]
        return np.flatnonzero((wants > 0) & (slots == 0))

    def first_user(self, origin: int) -> int:
        return int(self.rows[origin, reports.FIRST]) ^ ALL_ONES

    def record(self, origin: int) -> tuple[int, list[AnyArray]] | None:
        """The invocation that made the value of an origin's first use, and its operands."""
        own = self.made.reports
        number = int(self.rows[origin, reports.SHADOW]) % (1 << reports.RECORD_BITS)
        if not number or origin not in own.operands:
            return None
        words = self.words[own.records_at(origin) + reports.RECORD_WORDS * number :]
        return int(words[0]), list(unpacked(words[1 : reports.RECORD_WORDS], own.operands[origin]))


def value_flaw(number: int, table: ValueTable, examples: ValueTable) -> Flaw:
    """An origin's finding: counts from `table`, and operands from `examples` if its run agrees."""
    launch, origin = table.made.launch, table.made.reports.origins[number]
    described = examples if examples.rows[number, reports.SHADOW] else table
    use = table.made.reports.uses[described.rows[number, reports.USE]]
    user = described.first_user(number)
    maker, operands = described.record(number) or (user, [])
    is_whole = origin.action and origin.action.count("{}") == len(operands)
    action = origin.action.format(*map(_shown, operands)) if is_whole else origin.brief
    group, invocation = divmod(maker, launch.group_size)
    subject = f"Invocation {launch.local_id(user % launch.group_size)}"
    indices = [int(each[0]) for each in operands] if origin.kind == "uninitialized" else []
    said = (
        f"{who(launch, group, invocation)} {action}{where(origin.place)}{origin.verdict}. "
        f"{'It' if user == maker else subject} then {use.action}{where(use.place)}"
        f"{_swallowing(number, described)}."
    )
    variable = origin.variable or (use.output if origin.kind == "not_finite" else "")
    site = Site(Act.READ, origin.place, variable)
    flaw = flaw_at(origin.kind, site, launch, group, invocation, said, indices)
    flaw.count = int(table.rows[number, reports.COUNT])
    flaw.other_file, flaw.other_line = use.place or (None, None)
    flaw.quote_from(table.made.lines.texts)
    return flaw


def _swallowing(number: int, table: ValueTable) -> str:
    """Ends the sentence about the use, if what was used need no longer be NaN."""
    made = table.made
    if not isinstance(made, FollowingNotFinite) or table.rows[number, reports.SHADOW] < SWALLOWED:
        return ""
    takers = made.swallowers_of(made.reports.origins[number])[:_MOST_NAMED]
    named = " or ".join(f"{name}{where(place)}" for name, place in takers) or "an operation"
    return f", by way of {named}, whose result for NaN differs between drivers"


def _shown(operand: AnyArray) -> str:
    lanes = [_exact(each) if operand.dtype.kind == "f" else str(each) for each in operand]
    return lanes[0] if len(lanes) == 1 else f"({', '.join(lanes)})"


def _exact(number: np.floating[Any]) -> str:
    """With 7 digits, or as many more as it takes to tell it from its neighbours."""
    texts = [f"{number:.{digits}g}" for digits in range(7, 18)]
    return next((each for each in texts if type(number)(each) == number), texts[0])
