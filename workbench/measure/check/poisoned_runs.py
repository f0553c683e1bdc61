"""One run from the original inputs, arranged so that what a shader skips shows."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from workbench.data.values import AnyArray
from workbench.device.handles import Resource
from workbench.errors import ArgumentError
from workbench.measure.check.expected import Column, Where
from workbench.measure.check.judging import Reading, Unwritten
from workbench.measure.check.tolerances import precision_of
from workbench.settings.options import Settings
from workbench.workload.outputs import Outputs
from workbench.workload.plans import Plan
from workbench.workload.workspace import Workspace

_POISON = 0x7FFA7FFA
"""NaN as a half, a float and a double, and an unlikely integer."""
_ANTIDOTE = _POISON ^ 0xFFFFFFFF
"""Differs from the poison in every bit, so a byte that follows both was never written."""
_MORE_POISONS = (0xFFFBFFFB, 0x12341234)
"""For an output that varies between runs, where a written byte can follow two by chance."""


class StaleIntermediate(NamedTuple):
    """An intermediate that was passed in with just what a run leaves in it."""

    name: str
    unwritten_bytes: int
    nbytes: int
    hidden: bool
    """Whether any byte that was never written holds something other than zero."""


class PoisonedRun:
    """A plan that has just run once. `columns` are the outputs that will be compared.

    No shader ever reads poison, which it might take for an index.
    """

    def __init__(
        self,
        workspace: Workspace,
        plan: Plan,
        columns: Mapping[Where, Column],
        settings: Settings,
        timeout_s: float,
    ) -> None:
        self._workspace, self._plan, self._columns = workspace, plan, columns
        self._settings, self._timeout_s = settings, timeout_s
        self.resources = list(dict.fromkeys(each.resource for each in columns.values()))
        poisons = bool(columns and settings["profiler.poison"])
        self._poisoned = [each for each in self.resources if poisons and each in plan.unread]
        self._bytes: dict[Resource, AnyArray] = {}
        self._bytes_passed: dict[Resource, AnyArray] = {}
        self._unwritten: dict[Resource, tuple[AnyArray, AnyArray]] | None = None
        """For what is not written all over: 255 for each byte that is not, and those passed."""
        self._run(_POISON)
        stale = [each for each in plan.intermediates if poisons and self._is_stale(each)]
        self.leftovers = [each for each in map(self._leftover, stale) if each.hidden]
        if stale:
            self._run(_POISON)

    def poisoned_outputs(self) -> list[Where]:
        return [where for where, each in self._columns.items() if each.resource in self._poisoned]

    def looks_poisoned(self) -> bool:
        """Whether an element may never have been written. Only `find_unwritten` can tell."""
        for resource, field in self._columns.values():
            if resource in self._poisoned:
                bits, pattern = field.bits(self._read(resource)), _pattern(_POISON, 8)
                if any((bits == each).any() for each in set(pattern.view(bits.dtype))):
                    return True
        return False

    def find_unwritten(self) -> bool:
        """Run again under another poison. False if that has nothing new to show."""
        if self._unwritten is not None or not self._poisoned:
            return False
        first = {each: self._read(each) for each in self.resources}
        nevers = {each: _follows(first[each], _POISON) for each in self._poisoned}
        for poison in (_ANTIDOTE, *_MORE_POISONS):
            self._run(poison)
            may_be_chance = False
            for resource, never in nevers.items():
                again = self._plan.device.read(resource)
                never &= _follows(again, poison)
                if never.any() and (~never & (again != first[resource])).any():
                    may_be_chance = True
            if not may_be_chance:
                break
        self._unwritten = {}
        for resource, never in nevers.items():
            if never.any():
                passed = self._passed(resource)
                np.copyto(first[resource], passed, where=never)
                self._unwritten[resource] = never.view(np.uint8) * np.uint8(255), passed
        return bool(self._unwritten)

    def readings(self) -> dict[Where, Reading]:
        found = {}
        for where, (resource, field) in self._columns.items():
            left = None
            if self._unwritten and resource in self._unwritten:
                never, passed = self._unwritten[resource]
                poison = _pattern(_POISON, 8).view(field.stored)[0]
                marks = field.bits(never)
                in_every_byte = np.asarray(marks == np.iinfo(marks.dtype).max)
                left = Unwritten(in_every_byte, field.values(passed), poison)
            values = field.values(self._read(resource))
            found[where] = Reading(values, precision_of(field), resource.number, left)
        return found

    def passed_in(self, where: Where) -> AnyArray:
        """What an output held before the run."""
        resource, field = self._columns[where]
        return field.values(self._passed(resource))

    def without_poison(self) -> dict[Resource, AnyArray]:
        """The outputs' bytes, as a plain run leaves them. Call `find_unwritten` first.

        Poison outlasts that if the shader writes other elements each time, and so it runs again.
        """
        if not self.looks_poisoned():
            return {each: self._read(each) for each in self.resources}
        self._prepare([], _POISON)
        self._plan.run(self._timeout_s)
        return {each: self._plan.read(each) for each in self.resources}

    def outputs(self) -> Outputs | None:
        """In the forms that they were passed in; None if a result does not fit its dtype."""
        with suppress(ArgumentError):
            return self._plan.outputs(self._settings, self._read)
        return None

    def _run(self, poison: int) -> None:
        self._prepare(self._poisoned, poison)
        self._plan.run(self._timeout_s)

    def _prepare(self, poisoned: Sequence[Resource], poison: int) -> None:
        self._workspace.restore({each.resource for each in self._plan.uses})
        self._plan.device.fill(poisoned, poison)

    def _leftover(self, resource: Resource) -> StaleIntermediate:
        """Poison an intermediate, and run only the dispatches that come before its first reader."""
        plan, reader = self._plan, self._plan.intermediates[resource]
        head = plan.job._replace(order=plan.job.order[: reader.span.first])
        handle = plan.device.prepare(head, self._settings["compiler.timeout_s"])
        never = np.ones(resource.spec.nbytes, bool)
        for poison in (_POISON, _ANTIDOTE):
            self._prepare([resource], poison)
            plan.device.run(handle, self._timeout_s)
            never &= _follows(plan.device.read(resource), poison)
        hidden = bool(self._passed(resource)[never].any())
        return StaleIntermediate(reader.demand.name, int(never.sum()), never.size, hidden)

    def _read(self, resource: Resource) -> AnyArray:
        if resource not in self._bytes:
            self._bytes[resource] = self._plan.read(resource)
        return self._bytes[resource]

    def _passed(self, resource: Resource) -> AnyArray:
        if resource not in self._bytes_passed:
            original = self._workspace.originals.get(resource)
            self._bytes_passed[resource] = self._plan.read(resource, original)
        return self._bytes_passed[resource]

    def _is_stale(self, resource: Resource) -> bool:
        passed = self._passed(resource)
        return bool(passed.any()) and np.array_equal(self._plan.device.read(resource), passed)


def _follows(content: AnyArray, poison: int) -> AnyArray:
    """Which bytes hold the poison."""
    return np.asarray(content == _pattern(poison, content.size))


def _pattern(word: int, nbytes: int) -> AnyArray:
    return np.full(-(-nbytes // 4), word, "<u4").view(np.uint8)[:nbytes]
