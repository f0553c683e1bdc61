"""Comparing the outputs that a shader gives at several subgroup sizes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import numpy as np

from workbench.data.values import AnyArray
from workbench.measure.bench import Bench
from workbench.measure.check.expected import Where, columns_of, name_of
from workbench.measure.check.judging import Reading, Readings
from workbench.measure.check.orders import in_any_order
from workbench.measure.check.ready import Ready
from workbench.measure.check.tolerances import mismatches, precision_of
from workbench.sanitizer.flaws import Flaw
from workbench.sanitizer.soundness import Soundness, SoundnessRecord
from workbench.sanitizer.subgroups.influences import Influences
from workbench.sanitizer.subgroups.rounding import deviations
from workbench.workload.expectations import Tolerance
from workbench.workload.workload import Workload

_LEAVE_VALUES_OPEN = ("divergent_barrier", "race", "uninitialized", "undefined")
"""With a finding of these kinds, outputs may differ for any reason."""
_REPEATS = 2

InfluencesAt = Callable[[int, Sequence[Where]], Mapping[Where, Influences]]
"""Finds what flows into these results, in steps of this subgroup size."""


class ReadingBench(Bench):
    """A bench that reads a workload's results before it lets go of it."""

    readings: Readings
    """Without what only passes between steps, which may well be divided up by subgroup."""

    @contextmanager
    def holding(self, workload: Workload) -> Iterator[Ready]:
        with super().holding(workload) as held:
            yield held
            plan, read = held.plan, cache(held.plan.read)
            self.readings = {
                where: Reading(field.values(read(resource)), precision_of(field), resource.number)
                for where, (resource, field) in columns_of(plan).items()
                if resource in plan.results
            }


class SizedRun(NamedTuple):
    """What sanitizing at one subgroup size gave."""

    soundness: Soundness
    readings: Readings

    @property
    def flaws(self) -> list[Flaw]:
        return self.soundness.record.flaws


class OutputComparison:
    """Holds each size's outputs to those of the size `reference`. `run` runs a size again."""

    def __init__(
        self,
        runs: Mapping[int, SizedRun],
        reference: int,
        run: Callable[[int], SizedRun],
        influences: InfluencesAt,
    ) -> None:
        self._runs, self._reference, self._influences = runs, reference, influences
        self._repeats = cache(lambda size: [run(size).readings for _ in range(_REPEATS)])

    def add_to(self, record: SoundnessRecord) -> None:
        differing = [
            where
            for where, wanted in self._runs[self._reference].readings.items()
            if any(_differs(each.readings[where].values, wanted) for each in self._runs.values())
        ]
        if differing:
            for where, influences in self._influences(self._reference, differing).items():
                self._judge(where, influences, record)

    def _judge(self, where: Where, influences: Influences, record: SoundnessRecord) -> None:
        name, wanted = name_of(where), self._runs[self._reference].readings[where]
        wrong: dict[int, AnyArray] = {}
        is_reordered = is_doubtful = False
        for size, each in self._runs.items():
            got = each.readings[where].values
            found = deviations(got, wanted, influences)
            if found.wrong.any() and influences.may_follow_atomics:
                arranged = deviations(in_any_order(got, wanted.values), wanted, influences)
                if not arranged.wrong.any():
                    found, is_reordered = arranged, True
            if found.wrong.any():
                wrong[size] = found.wrong
            is_doubtful |= bool(found.unexplained.any())
        sizes = list(wrong)
        in_another_order = f"{name} has the same values at each subgroup size, but in another order"
        if sizes and (doubt := self._other_cause(where, sizes[0], influences)):
            record.gaps.append(f"{name} was not compared between subgroup sizes: {doubt}.")
        elif sizes:
            record.flaws.append(self._flaw(where, sizes, wrong[sizes[0]]))
        elif is_doubtful:
            record.gaps.append(
                f"{name} differs between subgroup sizes by an amount that may be rounding or a "
                "small fault. Run each size, and compare it with the values that you expect."
            )
        elif is_reordered and influences.follows_atomics:
            record.remarks.append(f"{in_another_order}, as atomics may give them.")
        elif is_reordered:
            record.gaps.append(
                f"{in_another_order}. The result of an atomic is used, but was not shown to decide "
                "that order. If the order matters, it is a fault."
            )

    def _other_cause(self, where: Where, size: int, influences: Influences) -> str:
        """Why an output may differ whatever the size; empty if nothing says that it does."""
        for flaw in self._runs[self._reference].flaws:
            if flaw.kind in _LEAVE_VALUES_OPEN:
                return f"the finding of the kind {flaw.kind} may change it"
        # A race at the other size alone is a way of depending on the size.
        is_clean = not self._runs[size].flaws
        for each in (self._reference, size) if is_clean else (self._reference,):
            first = self._runs[each].readings[where]
            for again in (readings[where].values for readings in self._repeats(each)):
                if influences.may_follow_atomics:
                    again = in_any_order(again, first.values)
                if deviations(again, first, influences).wrong.any():
                    return f"it varies from run to run, even with subgroups of {each} alone"
        return ""

    def _flaw(self, where: Where, sizes: list[int], wrong: AnyArray) -> Flaw:
        """The finding on an output. `wrong` marks what differs at the first of the sizes."""
        name, reference = name_of(where), self._reference
        index = tuple(map(int, np.unravel_index(np.argmax(wrong), wrong.shape)))
        got, wanted = (self._runs[e].readings[where].values[index] for e in (sizes[0], reference))
        element = f"{name}[{', '.join(map(str, index))}]" if index else name
        return Flaw(
            kind="subgroup_size",
            variable=name,
            file=None,
            line=None,
            count=int(wrong.sum()),
            message=(
                f"{name} depends on the subgroup size. {element} is {got!s} with subgroups of "
                f"{sizes[0]}, and {wanted!s} with {reference}."
            ),
            index=index if len(index) > 1 else next(iter(index), None),
            subgroup_sizes=tuple(sizes),
        )


def _differs(values: AnyArray, wanted: Reading) -> bool:
    """Whether they differ by more than their type's tolerance, which sums in any order need."""
    return bool(mismatches(values, wanted.values, Tolerance(), wanted.precision).any())
