"""Judging suspect accesses one by one, where barriers alone do not tell whether they race."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from workbench.instrument.sites import ATOMIC, READING, WRITING, Act, Reach, Semantics, Site
from workbench.sanitizer.races.by_barriers import Conflict
from workbench.sanitizer.races.happens_before import HappensBefore, Tokens, holds_any
from workbench.sanitizer.races.modifications import Version
from workbench.workload.instrumented.memories import Cells, Memory

_MOST_COMPARISONS = 1 << 23


class Missing(Enum):
    """The least that would have to be added to put two accesses in order."""

    NOTHING = auto()
    ACQUIRE = auto()
    RELEASE = auto()
    SCOPE = auto()
    BOTH = auto()
    BARRIER = auto()
    """No barrier or atomic lies between them, whatever its semantics."""


class _Earlier(NamedTuple):
    event: int
    actor: int
    tokens: Tokens


Uses = dict[int, dict[int | None, list[_Earlier]]]
"""A cell's accesses that no store has superseded, by site and by the value, where that is known."""


class ExactSearch:
    """Finds races by the memory model. With the `scope` DEVICE, the actors are workgroups."""

    def __init__(
        self, memory: Memory, scope: Reach, versions: Mapping[int, Version], is_vulkan: bool
    ) -> None:
        self._memory, self._log, self._scope = memory, memory.log, scope
        self._versions, self._is_vulkan = versions, is_vulkan
        self.equal_stores: list[tuple[int, int]] = []
        self.is_whole = True
        """False if the search has stopped at a limit."""
        self._comparisons = 0
        self._agreed: set[tuple[int, int]] = set()

    def conflicts(self, suspects: Cells) -> list[Conflict]:
        log, memory, order = self._log, self._memory, self._order(Missing.NOTHING)
        by_event = np.argsort(suspects.event, kind="stable")
        events, firsts = np.unique(suspects.event[by_event], return_index=True)
        cells, ends = suspects.cell[by_event], np.append(firsts[1:], len(by_event))
        values = memory.written_values(events)
        uses: dict[tuple[int, int], Uses] = defaultdict(dict)
        own_values: dict[tuple[int, int], int | None] = {}
        found: list[tuple[int, int]] = []
        for event, tokens, known in order.walk(events, self._scope < Reach.DEVICE):
            at, number = np.searchsorted(events, event), int(log.site[event])
            site, who = log.sites[number], int(log.who[event])
            access = _Earlier(event, int(memory.actor[event]), tokens)
            space = int(log.slot[event]) if self._scope < Reach.DEVICE else 0
            for cell in cells[firsts[at] : ends[at]].tolist():
                if site.act in WRITING:
                    has_value = site.act == Act.WRITE and site.tile is None
                    own_values[who, cell] = int(values[at]) if has_value else None
                value = own_values.get((who, cell))
                found += self._conflicts(access, known, value, uses[space, cell])
                alike = uses[space, cell].setdefault(number, {}).setdefault(value, [])
                if not alike or alike[-1].tokens is not tokens:
                    alike.append(access)
            if self._comparisons > _MOST_COMPARISONS:
                self.is_whole = False
                break
        self.is_whole &= order.is_whole
        return [Conflict(*np.array(found).T)] if found else []

    def missing_between(self, pairs: Sequence[tuple[int, int]]) -> list[Missing]:
        """For each pair of accesses, the first addition with which they are in order."""
        found = [Missing.BARRIER] * len(pairs)
        for missing in list(Missing)[:-1]:
            if not (open_ := [at for at, each in enumerate(found) if each == Missing.BARRIER]):
                break
            events = np.unique([pairs[at] for at in open_])
            walk = self._order(missing).walk(events, self._scope < Reach.DEVICE)
            met = {event: (tokens, known) for event, tokens, known in walk}
            for at in open_:
                (tokens, known), (other_tokens, other_known) = (
                    met.get(each, ([], 0)) for each in pairs[at]
                )
                if holds_any(known, other_tokens) or holds_any(other_known, tokens):
                    found[at] = missing
        return found

    def _order(self, added: Missing) -> HappensBefore:
        classes = self._memory.storage_classes
        semantics = [_with(added, each, classes) for each in self._log.sites]
        return HappensBefore(self._log, semantics, classes, self._versions, self._is_vulkan)

    def _conflicts(
        self, access: _Earlier, known: int, value: int | None, uses: Uses
    ) -> Iterator[tuple[int, int]]:
        """For each site, an access and a write that conflict, of which one is this access."""
        sites, number = self._log.sites, int(self._log.site[access.event])
        site = sites[number]
        for other_number, by_value in uses.items():
            other = sites[other_number]
            if not (site.act in WRITING or other.act in WRITING):
                continue
            if site.is_atomic_within(self._scope) and other.is_atomic_within(self._scope):
                continue
            for other_value, alike in list(by_value.items()):
                rivals = (each for each in alike if not self._is_safe(each, access, known))
                if (rival := next(rivals, None)) is None:
                    if site.act == Act.WRITE and other_value != value:
                        del by_value[other_value]
                elif value is None or value != other_value:
                    if other.act in WRITING:
                        yield access.event, rival.event
                    if site.act in WRITING:
                        yield rival.event, access.event
                    break
                elif (
                    site.act == other.act == Act.WRITE
                    and (number, other_number) not in self._agreed
                ):
                    self._agreed.add((number, other_number))
                    self.equal_stores.append((rival.event, access.event))

    def _is_safe(self, earlier: _Earlier, later: _Earlier, known: int) -> bool:
        self._comparisons += 1
        if earlier.actor == later.actor:
            return True
        log = self._log
        first, second = log.site_of(earlier.event), log.site_of(later.event)
        scope = self._memory.scope_of(earlier.event, later.event)
        if first.is_atomic_within(scope) and second.is_atomic_within(scope):
            return True
        return holds_any(known, earlier.tokens) and not incoherent(first, second, scope)


def incoherent(first: Site, second: Site, scope: Reach) -> list[Site]:
    """Which of two accesses, in this order, no release and acquire in this scope covers.

    The first must be coherent if it writes, and the second if it reads. Otherwise it is enough not
    to be private.
    """
    carriers = (first, first.act in WRITING), (second, second.act in READING)
    return [e for e, carries in carriers if e.coherence < (scope if carries else Reach.SUBGROUP)]


def _with(added: Missing, site: Site, classes: int) -> Semantics:
    """The site's semantics, with something added wherever it could stand."""
    scope, released, acquired = site.semantics
    waits = site.act in (Act.BARRIER, Act.SUBGROUP_BARRIER)
    if added in (Missing.SCOPE, Missing.BOTH):
        scope = Reach.DEVICE
    elif waits and not released | acquired:  # Its memory scope has meant nothing so far.
        scope = Reach.WORKGROUP
    if waits or site.act in ATOMIC:
        if added in (Missing.RELEASE, Missing.BOTH) and site.act != Act.ATOMIC_READ:
            released |= classes
        if added in (Missing.ACQUIRE, Missing.BOTH) and site.act != Act.ATOMIC_WRITE:
            acquired |= classes
    return Semantics(scope, released, acquired)
