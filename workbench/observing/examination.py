"""Finding the flaws in a log of a sanitized shader."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from workbench.instrument.sanitizing import Sanitizing
from workbench.instrument.sites import ATOMIC, WRITING, Site
from workbench.model.values import AnyArray
from workbench.observing.barriers import meetings_in, present_at
from workbench.observing.flaws import Flaw, flaw_at, where, who
from workbench.observing.memories import Memory, memories_in
from workbench.observing.ordering import Precedence
from workbench.observing.races import Clash, RaceSearch
from workbench.observing.unwritten import unwritten_reads
from workbench.observing.watching import Logged


class Sighting(NamedTuple):
    flaw: Flaw
    groups: AnyArray
    """The workgroup of each occurrence."""


class Examination:
    """The flaws in one log."""

    def __init__(self, logged: Logged, sanitizing: Sanitizing) -> None:
        self._log, self._groups, self._occasion = logged.log, logged.groups, sanitizing.occasion
        self.sightings: list[Sighting] = []
        self.depend_on_values: set[int] = set()
        """The workgroups whose verdict need not hold for others of their pattern."""
        self.stopped_early = False
        self.handed_over: set[str] = set()
        """The buffers whose data passes between invocations with no memory barrier for it."""
        if not len(self._log):
            return
        short, trusted = meetings_in(self._log, self._occasion.group_size)
        self.stopped_early = not trusted.all()
        self.sightings += self._barriers(short)
        exempt = sanitizing.initialized | sanitizing.unseen.keys()
        of_execution = Precedence(self._log)
        for memory in memories_in(self._log, self._occasion.extents, trusted):
            order = of_execution.for_memory(memory) if memory.is_shared else of_execution
            search = RaceSearch(memory, order)
            self.depend_on_values.update(self._groups[search.slots_with_rival_writes()].tolist())
            self.sightings += self._races(clashes := list(search.clashes()))
            if not (clashes or memory.is_shared):
                self._note_handover(memory, of_execution)
            if memory.is_shared and self._site(memory.events[0]).variable not in exempt:
                self.sightings += self._unwritten(memory, of_execution)

    def _note_handover(self, memory: Memory, of_execution: Precedence) -> None:
        if (order := of_execution.for_memory(memory)) is not of_execution:
            clashes = RaceSearch(memory, order).clashes()
            self.handed_over.update(self._site(each.write[0]).variable for each in clashes)

    def _site(self, event: int) -> Site:
        return self._log.sites[int(self._log.site[event])]

    def _group(self, event: int) -> int:
        return int(self._groups[self._log.slot[event]])

    def _split(self, events: AnyArray, keys: AnyArray) -> Iterator[tuple[int, AnyArray]]:
        """For each key: where its first event is, and the workgroup of each of its events."""
        groups = self._groups[self._log.slot[events]]
        for key in np.unique(keys):
            own = np.flatnonzero(keys == key)
            distinct = own[np.unique(events[own], return_index=True)[1]]
            yield int(distinct[np.argmin(groups[distinct])]), groups[distinct]

    def _barriers(self, events: AnyArray) -> Iterator[Sighting]:
        log, occasion = self._log, self._occasion
        for at, groups in self._split(events, log.site[events]):
            site, group, present = (
                self._site(events[at]),
                self._group(events[at]),
                present_at(log, events[at]),
            )
            absent = int(np.setdiff1d(np.arange(occasion.group_size), present)[0])
            said = (
                f"Only {len(present)} of {occasion.group_size} invocations reach the barrier"
                f"{where(site.place)} together. {who(occasion, group, absent)} does not."
            )
            yield Sighting(
                flaw_at("divergent_barrier", site, occasion, group, absent, said), groups
            )

    def _unwritten(self, memory: Memory, order: Precedence) -> Iterator[Sighting]:
        log, occasion, events = self._log, self._occasion, unwritten_reads(memory, order)
        for at, groups in self._split(events, log.site[events]):
            event = events[at]
            site, group, invocation = (
                self._site(event),
                self._group(event),
                int(log.invocation[event]),
            )
            element, index = site.element_at(int(log.address[event]))
            has_parts = sum(size for _, size in site.pieces) > memory.cell_bytes
            said = (
                f"{who(occasion, group, invocation)} reads {element}{where(site.place)}, which "
                f"{'is not wholly' if has_parts else 'nothing has'} written."
            )
            flaw = flaw_at("uninitialized", site, occasion, group, invocation, said, index)
            yield Sighting(flaw, groups)

    def _races(self, clashes: list[Clash]) -> Iterator[Sighting]:
        if not clashes:
            return
        log, occasion = self._log, self._occasion
        events, writes = map(np.concatenate, zip(*clashes, strict=True))
        places = list(dict.fromkeys(each.place for each in log.sites))
        place = log.by_site([places.index(each.place) for each in log.sites])
        for at, groups in self._split(events, place[writes] << 16 | place[events]):
            event, write = events[at], writes[at]
            site, other, group = self._site(write), self._site(event), self._group(write)
            element, index = site.element_at(int(log.address[write]))
            lacking = "barrier" if log.epoch[write] == log.epoch[event] else "shared memory barrier"
            alias = "" if other.variable == site.variable else f" as {other.variable}"
            does = f"{'writes' if other.act in WRITING else 'reads'} it{_how(other)}{alias}"
            said = (
                f"{who(occasion, group, log.invocation[write])} writes {element}"
                f"{_how(site)}{where(site.place)}, and invocation "
                f"{occasion.local_id(log.invocation[event])} {does}{where(other.place)}, with no "
                f"{lacking} between."
            )
            flaw = flaw_at("race", site, occasion, group, log.invocation[write], said, index)
            flaw.other_file, flaw.other_line = other.place or (None, None)
            yield Sighting(flaw, groups)


def _how(site: Site) -> str:
    return " atomically" if site.act in ATOMIC else " in a matrix" if site.tile else ""
