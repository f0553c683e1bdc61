"""Checking one dispatch's values: whether they are defined where they are used, and finite."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from workbench.data.values import AnyArray
from workbench.device.jobs import ImageSpec
from workbench.errors import UnsupportedError
from workbench.sanitizer.flaws import Flaw
from workbench.sanitizer.soundness import SoundnessRecord
from workbench.sanitizer.values import reports
from workbench.sanitizer.values.flaws import ValueTable, value_flaw
from workbench.sanitizer.values.flow import WHOLE
from workbench.sanitizer.values.following import Following
from workbench.sanitizer.values.not_finite import FollowingNotFinite
from workbench.sanitizer.values.passes import ValueQuery
from workbench.sanitizer.values.screening import NOT_FINITE, Screening
from workbench.sanitizer.values.undefined import FollowingUndefined
from workbench.shader.instrumenting import instrumented
from workbench.shader.kernel import Kernel
from workbench.spirv.formats import FORMATS, Format
from workbench.workload.instrumented.runners import Runner
from workbench.workload.instrumented.watching import WatchedRuns

_SHADOW_WORDS = 1 << 25
"""For the shadows of shared memory. They fill the largest buffer that every device allows."""
_FEW_SHADOW_WORDS = 1 << 20
"""If those of all workgroups take no more, no run is spent to find the ones that need them."""
_MOST_RECORDED = 32


class _Followed(NamedTuple):
    flaw: Flaw
    value: int
    """The id of the value where it arose."""
    onward: set[int]
    """Those of all that may be made of it."""


class _Screened(NamedTuple):
    undefined: frozenset[int]
    """The ids of the undefined values that arise."""
    swallowing: frozenset[int] = frozenset()
    """Those of the results of `min`, `max` and their like that are made of NaN."""
    stores_not_finite: bool = False


class ValueCheck:
    """Finds a dispatch's flaws of value, and records its gaps. It runs only if it has a suspect."""

    def __init__(self, runner: Runner, record: SoundnessRecord) -> None:
        self._runner, self._record = runner, record
        self._query = ValueQuery(_formats(runner))

    def flaws(self) -> list[Flaw]:
        found: list[_Followed] = []
        try:
            seen = self._screened()
            if seen.undefined:
                found += self._followed(FollowingUndefined, seen.undefined)
            if seen.swallowing or seen.stores_not_finite:
                # A driver may give NaN for anything that it makes of an undefined value.
                spoiled = {value for each in found for value in each.onward}
                followed = self._followed(FollowingNotFinite, seen.swallowing)
                found += [each for each in followed if each.value not in spoiled]
        except UnsupportedError as fault:
            self._record.gaps.append(f"Not all values were checked. {fault}")
        return [each.flaw for each in found]

    def _screened(self) -> _Screened:
        runner = self._runner
        kernel, made = instrumented(runner.shader, Screening, runner.launch, self._query)
        self._record.gaps += made.gaps
        if not made.is_needed:
            return _Screened(made.always_undefined)
        table = runner.table(np.zeros(made.flag_words, np.uint32))
        WatchedRuns(runner, kernel, made, [table])
        flags = np.unpackbits(runner.words_in(table).view(np.uint8), bitorder="little")
        arisen = {result for result, bit in made.bits.items() if flags[bit]}
        swallowing = frozenset(result for result, bit in made.nan_bits.items() if flags[bit])
        return _Screened(made.always_undefined | arisen, swallowing, bool(flags[NOT_FINITE]))

    def _followed(self, kind: type[Following], suspects: frozenset[int]) -> list[_Followed]:
        runner, query = self._runner, replace(self._query, suspects=suspects)
        kernel, made = instrumented(runner.shader, kind, runner.launch, query)
        self._record.gaps += made.gaps
        table = self._with_shared_memory(kernel, made)
        used = sorted(table.used, key=table.first_user)
        examples = self._examples(kind, query, table, used[:_MOST_RECORDED]) if used else table
        values = {each: made.reports.origins[each].value for each in used}
        return [
            _Followed(
                value_flaw(each, table, examples), value, made.flow.reached_from({value: WHOLE})
            )
            for each, value in values.items()
        ]

    def _with_shared_memory(self, kernel: Kernel, made: Following) -> ValueTable:
        """Follow values through the shared memory of the workgroups that put a suspect there."""
        count, slot_words = self._runner.launch.group_count, made.shared.slot_words
        if count * slot_words <= _FEW_SHADOW_WORDS:
            return self._run(kernel, ValueTable.blank(made), np.arange(count))
        table = self._run(kernel, ValueTable.blank(made), np.arange(0))
        if len(table.wanting_slots):
            room = _SHADOW_WORDS // slot_words
            slotted = np.arange(count) if count <= room else table.wanting_slots[:room]
            table = self._run(kernel, ValueTable.blank(made), slotted)
        if left_out := len(table.wanting_slots):
            self._record.gaps.append(
                f"In {left_out:,} of {count:,} workgroups, a value that is undefined or not finite "
                "goes into shared memory, and was followed no further. Try a smaller problem."
            )
        return table

    def _examples(
        self, kind: type[Following], query: ValueQuery, table: ValueTable, origins: list[int]
    ) -> ValueTable:
        """Run again, with code that records these origins' operands where they are first used."""
        runner = self._runner
        groups = {each: table.first_user(each) // runner.launch.group_size for each in origins}
        recording = replace(query, recorded=groups)
        kernel, made = instrumented(runner.shader, kind, runner.launch, recording)
        blank = ValueTable.blank(made)
        # This leaves only the very first invocation to describe each use.
        blank.rows[:, reports.FIRST] = np.maximum(table.rows[:, reports.FIRST], 1) - 1
        return self._run(kernel, blank, np.unique(list(groups.values())))

    def _run(self, kernel: Kernel, blank: ValueTable, slotted: AnyArray) -> ValueTable:
        runner, made = self._runner, blank.made
        blank.groups[slotted, reports.SLOT] = np.arange(1, len(slotted) + 1)
        table = runner.table(blank.words)
        shadows = runner.table(np.zeros(max(len(slotted) * made.shared.slot_words, 1), np.uint32))
        WatchedRuns(runner, kernel, made, [table, shadows])
        return ValueTable(made, runner.words_in(table))


def _formats(runner: Runner) -> dict[tuple[int, int], Format]:
    """The format of each binding whose images or texel buffers all have the same one."""
    names: dict[tuple[int, int], set[str | None]] = {}
    for each in runner.dispatch.descriptors:
        if each.resource is not None:
            spec = runner.resources[each.resource].spec
            name = spec.format if isinstance(spec, ImageSpec) else spec.texel_format
            names.setdefault((each.set, each.binding), set()).add(each.texel_format or name)
    return {place: FORMATS[name] for place, (name, *others) in names.items() if name and not others}
