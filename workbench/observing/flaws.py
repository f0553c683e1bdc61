"""What the sanitizer finds, in words."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

import msgspec
import numpy as np

from workbench.analysis.lines.source_map import SourcePlace
from workbench.instrument import journal
from workbench.instrument.launches import Occasion, Triple
from workbench.instrument.pointers import ADDRESS, BYTE
from workbench.instrument.sanitizing import Sanitizing
from workbench.instrument.sites import ATOMIC, WRITING, Check, Site
from workbench.instrument.writer import ALL_ONES
from workbench.model.quotes import Quote
from workbench.model.values import AnyArray
from workbench.observing.barriers import meetings_in, present_at
from workbench.observing.memories import Memory, memories_in
from workbench.observing.ordering import Precedence
from workbench.observing.races import Clash, RaceSearch
from workbench.observing.unwritten import unwritten_reads
from workbench.observing.watching import Logged


class Flaw(msgspec.Struct, kw_only=True):
    """All of one kind on one variable at one line, with one of them as an example."""

    kind: str
    variable: str | None
    file: str | None
    line: int | None
    count: int = 0
    message: str
    other_file: str | None = None
    other_line: int | None = None
    workgroup: Triple
    invocation: Triple
    index: int | tuple[int, ...] | None = None
    source: str | None = None
    other_source: str | None = None
    """The texts of the two lines."""
    writes_outside: bool = False
    """Whether any of the accesses out of bounds is more than a read."""

    @property
    def quotes(self) -> list[Quote]:
        """The lines that its message speaks of."""
        return [
            (self.file, self.line, self.source),
            (self.other_file, self.other_line, self.other_source),
        ]

    @property
    def identity(self) -> tuple[object, ...]:
        places = {(self.file, self.line)}
        if self.kind == "race":
            places.add((self.other_file, self.other_line))
        return self.kind, self.variable, frozenset(places)

    @property
    def keys(self) -> list[str]:
        """Texts by which to find it in another configuration of the shader.

        A write out of bounds has a second, so that a read at the same place does not excuse it.
        """
        places = {f"{self.file}:{self.line}", f"{self.other_file}:{self.other_line}"}
        key = f"{self.kind} of {self.variable} at {' and '.join(sorted(places))}"
        return [key, f"{key}, writing"] if self.writes_outside else [key]


class Sighting(NamedTuple):
    flaw: Flaw
    groups: AnyArray
    """The workgroup of each occurrence."""


def where(place: SourcePlace | None) -> str:
    return f" at {PurePath(place.file).name}:{place.line}" if place else ""


def out_of_bounds(check: Check, row: AnyArray, occasion: Occasion) -> Flaw:
    group, invocation = divmod(int(row[journal.WHO]), occasion.group_size)
    extent, which = divmod(int(row[journal.WHICH]), 1 << journal.BOUND_BITS)
    (what, is_signed), limit = check.bounds[which], int(row[journal.LIMIT])
    index = int(row[journal.INDEX].view(np.int32) if is_signed else row[journal.INDEX])
    if what == ADDRESS and index == ALL_ONES:
        fault = "its address is in no buffer"
    elif what == ADDRESS:
        fault = f"from byte {index:,} of {occasion.extents[extent].name}, it runs past the end"
    elif what == BYTE:
        fault = f"from byte {index:,}, the matrix runs past the end"
    elif limit:
        fault = f"{what} is {index:,}, but it must be 0 to {limit - 1:,}"
    else:
        fault = f"{what} is {index:,}, but there is room for none"
    who, memory = _who(occasion, group, invocation), f"{check.memory} {check.variable}".strip()
    said = f"{who} {check.verb}s outside the {memory}{where(check.place)}: {fault}."
    flaw = _flaw("out_of_bounds", check, occasion, group, invocation, said, [index])
    flaw.writes_outside = check.verb != "read"
    return flaw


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
                f"{where(site.place)} together. {_who(occasion, group, absent)} does not."
            )
            yield Sighting(_flaw("divergent_barrier", site, occasion, group, absent, said), groups)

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
                f"{_who(occasion, group, invocation)} reads {element}{where(site.place)}, which "
                f"{'is not wholly' if has_parts else 'nothing has'} written."
            )
            flaw = _flaw("uninitialized", site, occasion, group, invocation, said, index)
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
                f"{_who(occasion, group, log.invocation[write])} writes {element}"
                f"{_how(site)}{where(site.place)}, and invocation "
                f"{occasion.local_id(log.invocation[event])} {does}{where(other.place)}, with no "
                f"{lacking} between."
            )
            flaw = _flaw("race", site, occasion, group, log.invocation[write], said, index)
            flaw.other_file, flaw.other_line = other.place or (None, None)
            yield Sighting(flaw, groups)


def _who(occasion: Occasion, group: int, invocation: int) -> str:
    return f"Invocation {occasion.local_id(invocation)} of workgroup {occasion.workgroup_id(group)}"


def _how(site: Site) -> str:
    return " atomically" if site.act in ATOMIC else " in a matrix" if site.tile else ""


def _flaw(
    kind: str,
    at: Site | Check,
    occasion: Occasion,
    group: int,
    invocation: int,
    message: str,
    indices: Sequence[int] = (),
) -> Flaw:
    file, line = at.place or (None, None)
    return Flaw(
        kind=kind,
        variable=at.variable or None,
        file=file,
        line=line,
        message=message,
        workgroup=occasion.workgroup_id(group),
        invocation=occasion.local_id(invocation),
        index=tuple(indices) if len(indices) > 1 else next(iter(indices), None),
    )
