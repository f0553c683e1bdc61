"""Finding the flaws in a log of a sanitized shader."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from workbench.data.values import AnyArray
from workbench.instrument.sites import Act, Reach
from workbench.khronos.spirv import SourceLanguage
from workbench.sanitizer.barriers import arrivals_in, present_at
from workbench.sanitizer.flaws import Flaw, flaw_at, who
from workbench.sanitizer.passes.sanitizing import Sanitizing
from workbench.sanitizer.races.by_barriers import Conflict, RaceSearch
from workbench.sanitizer.races.exact import ExactSearch, Missing
from workbench.sanitizer.races.messages import RaceMessages
from workbench.sanitizer.races.modifications import Version, versions_in
from workbench.sanitizer.races.ordering import Precedence
from workbench.sanitizer.unwritten import unwritten_reads
from workbench.spirv.source_map import where
from workbench.workload.instrumented.memories import Memory, memories_in
from workbench.workload.instrumented.watching import Logged


class Occurrences(NamedTuple):
    """A flaw, and where it occurred."""

    flaw: Flaw
    groups: AnyArray
    """The workgroup of each occurrence."""


class LogAnalysis:
    """The flaws in one log.

    The `scope` WORKGROUP is for whole workgroups, each examined by itself. DEVICE is for the
    contested accesses of all workgroups, and finds only the races between those.
    """

    def __init__(self, logged: Logged, sanitizing: Sanitizing, scope: Reach) -> None:
        self._logged, self._sanitizing, self._scope = logged, sanitizing, scope
        self._log, self._groups, self._launch = logged.log, logged.groups, sanitizing.launch
        self.occurrences: list[Occurrences] = []
        self.depend_on_values: set[int] = set()
        """The workgroups whose verdict need not hold for others of their pattern."""
        self.gaps: list[str] = []
        self.remarks: list[str] = []
        self.equal_stores: list[Flaw] = []
        if not len(self._log):
            return
        self._of_execution = Precedence(self._log)
        if scope == Reach.DEVICE:
            self._between_workgroups()
        else:
            self._within_workgroups()

    def _between_workgroups(self) -> None:
        log = self._log
        order = self._of_execution.without_barriers(np.zeros(len(log), np.int64))
        for memory in memories_in(log, self._launch.homes, np.ones(len(log), bool), True):
            self._find_races(memory, RaceSearch(memory, order, self._scope), bool(self._versions))

    def _within_workgroups(self) -> None:
        short, trusted = arrivals_in(self._log, self._launch.group_size)
        if not trusted.all():
            self.gaps.append("Races after the divergent barrier were not looked for.")
        self.occurrences += self._barriers(short)
        exempt = self._sanitizing.initialized | self._sanitizing.unseen.keys()
        model = self._sanitizing.model
        for memory in memories_in(self._log, self._launch.homes, trusted):
            order = self._of_execution.for_memory(memory, model.is_vulkan)
            search = RaceSearch(memory, order, self._scope)
            has_flags = model.may_have_flags(memory.storage_classes) and bool(self._versions)
            if has_flags:
                slots = np.unique(self._log.slot[search.suspects.event])
            else:
                slots = search.slots_with_rival_writes()
            self.depend_on_values.update(self._groups[slots].tolist())
            has_narrow_atomics = any(e.semantics.scope == Reach.SUBGROUP for e in memory.sites)
            needs_more = has_flags or has_narrow_atomics or order is not self._of_execution
            if not self._find_races(memory, search, needs_more):
                self._note_incoherence(memory)
            self.occurrences += self._overlapping_lines(memory)
            if memory.is_shared and memory.sites[0].variable not in exempt:
                self.occurrences += self._unwritten(memory)

    @cached_property
    def _versions(self) -> dict[int, Version]:
        return versions_in(self._log, self._launch.homes, self._scope < Reach.DEVICE)

    def _find_races(self, memory: Memory, search: RaceSearch, is_only_a_sieve: bool) -> bool:
        """Add a memory's races, and say if there are any. A sieve's suspects are judged exactly."""
        if not len(search.suspects.event):
            return False
        exact = None
        if is_only_a_sieve:
            exact = ExactSearch(
                memory, self._scope, self._versions, self._sanitizing.model.is_vulkan
            )
        conflicts = exact.conflicts(search.suspects) if exact else list(search.conflicts())
        if exact and not exact.is_whole:
            self.gaps.append(
                f"Too many accesses to {memory.sites[0].variable} depend on fences or atomics to "
                "follow them all. Try a smaller problem."
            )
        examples = list(self._examples(conflicts))
        pairs = [(write, event) for write, event, _ in examples]
        causes = exact.missing_between(pairs) if exact else [Missing.BARRIER] * len(pairs)
        messages = RaceMessages(self._logged, self._sanitizing, memory)
        for (write, event, groups), missing in zip(examples, causes, strict=True):
            self.occurrences.append(Occurrences(messages.race(write, event, missing), groups))
        self.equal_stores += [messages.equal_stores(*e) for e in (exact or search).equal_stores]
        return bool(conflicts)

    def _note_incoherence(self, memory: Memory) -> None:
        """Remark on data that GLSL passes in a workgroup with fences, but without `coherent`."""
        log, sanitizing = self._log, self._sanitizing
        is_older_glsl = (
            sanitizing.module.language == SourceLanguage.GLSL and not sanitizing.model.is_vulkan
        )
        is_fenced = any(each.semantics.releases(memory.storage_classes) for each in log.sites)
        is_coherent = all(each.coherence == Reach.DEVICE for each in memory.sites)
        if is_coherent or not (is_older_glsl and is_fenced):
            return
        messages = RaceMessages(self._logged, sanitizing, memory)
        unordered = self._of_execution.without_barriers(log.slot)
        for events, writes in RaceSearch(memory, unordered, self._scope).conflicts():
            for write in writes[log.epoch[writes] < log.epoch[events]][:1]:
                if log.site_of(write).coherence < Reach.DEVICE:
                    self.remarks.append(messages.passed_incoherently(write))

    def _split(self, events: AnyArray, keys: AnyArray) -> Iterator[tuple[int, AnyArray]]:
        """For each key: where its first event is, and the workgroup of each of its events."""
        groups = self._groups[self._log.slot[events]]
        for key in np.unique(keys):
            own = np.flatnonzero(keys == key)
            distinct = own[np.unique(events[own], return_index=True)[1]]
            yield int(distinct[np.argmin(groups[distinct])]), groups[distinct]

    def _barriers(self, events: AnyArray) -> Iterator[Occurrences]:
        log, launch = self._log, self._launch
        for at, groups in self._split(events, log.site[events]):
            site, present = log.site_of(events[at]), present_at(log, events[at])
            group, _ = self._logged.invocation_of(events[at])
            absent = int(np.setdiff1d(np.arange(launch.group_size), present)[0])
            said = (
                f"Only {len(present)} of {launch.group_size} invocations reach the barrier"
                f"{where(site.place)} together. {who(launch, group, absent)} does not."
            )
            flaw = flaw_at("divergent_barrier", site, launch, group, absent, said)
            yield Occurrences(flaw, groups)

    def _overlapping_lines(self, memory: Memory) -> Iterator[Occurrences]:
        """The stores of cooperative matrices whose stride is shorter than their lines."""
        log = self._log
        line_bytes = [
            each.pieces[0][1] if each.act == Act.WRITE and each.tile and each.tile.lines > 1 else 0
            for each in log.sites
        ]
        if any(line_bytes):
            events = memory.events[(log.value < log.by_site(line_bytes))[memory.events]]
            messages = RaceMessages(self._logged, self._sanitizing, memory)
            for at, groups in self._split(events, log.site[events]):
                yield Occurrences(messages.overlapping_lines(events[at]), groups)

    def _unwritten(self, memory: Memory) -> Iterator[Occurrences]:
        log, launch = self._log, self._launch
        events = unwritten_reads(memory, self._of_execution)
        for at, groups in self._split(events, log.site[events]):
            event = events[at]
            site = log.site_of(event)
            group, invocation = self._logged.invocation_of(event)
            element, index = site.element_at(int(log.address[event]))
            has_parts = sum(size for _, size in site.pieces) > memory.cell_bytes
            said = (
                f"{who(launch, group, invocation)} reads {element}{where(site.place)}, which "
                f"{'is not wholly' if has_parts else 'nothing has'} written."
            )
            flaw = flaw_at("uninitialized", site, launch, group, invocation, said, index)
            yield Occurrences(flaw, groups)

    def _examples(self, conflicts: list[Conflict]) -> Iterator[tuple[int, int, AnyArray]]:
        """For each pair of lines: a write, an access that it conflicts with, and all the groups."""
        if not conflicts:
            return
        log = self._log
        events, writes = map(np.concatenate, zip(*conflicts, strict=True))
        places = list(dict.fromkeys(each.place for each in log.sites))
        place = log.by_site([places.index(each.place) for each in log.sites])
        for at, groups in self._split(events, place[writes] << 16 | place[events]):
            yield int(writes[at]), int(events[at]), groups
