"""Following releases and acquires through a log, event by event, as Vulkan's memory model does.

Accesses that are released together share a *token*, which is a bit. A set of tokens is an int. An
access happens before another invocation's if that invocation has acquired one of its tokens.
"""

import bisect
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from workbench.data.values import AnyArray
from workbench.instrument.sites import ATOMIC, FENCING, WRITING, Act, Reach, Semantics
from workbench.sanitizer.races.modifications import Version
from workbench.workload.instrumented.logs import Log

Tokens = list[int]
"""Those of some accesses of one invocation. Each release that passes them on adds one."""

_MOST_TOKENS = 1 << 16
_MOST_EVENTS = 1 << 21


def holds_any(known: int, tokens: Tokens) -> bool:
    return any(known >> each & 1 for each in tokens)


@dataclass(slots=True)
class _Release:
    """What an invocation knew at a release, and its own accesses that this does not cover."""

    known: int
    accesses: list[Tokens]
    has_met: bool = False
    """Whether a workgroup's barrier has passed it on, so that later ones need not."""


@dataclass(slots=True)
class _Gathered:
    """What the invocations of one instance of a scope bring to a barrier."""

    known: int = 0
    token: int | None = None


@dataclass(slots=True)
class _Agent:
    """An invocation."""

    instances: tuple[Hashable, ...]
    """By scope, what tells its subgroup, its workgroup and its device from others."""
    known: int = 0
    offered: dict[tuple[Reach, int], int] = field(default_factory=dict)
    """What it would know after an acquire of this scope and these storage classes."""
    latest: Tokens | None = None
    """Those of its accesses since its last release."""
    unknown: list[Tokens] = field(default_factory=list)
    """Its accesses that `known` does not cover."""
    releases: dict[Semantics, _Release] = field(default_factory=dict)
    """The last at each kind of fence."""
    waits_at: tuple[Hashable, Reach, Semantics] | None = None
    at_barrier: list[_Release] = field(default_factory=list)
    """The releases that are part of the barrier it waits at, and so cover what that acquires."""


class HappensBefore:
    """The order among accesses to memory of some storage classes. `semantics` is by site."""

    def __init__(
        self,
        log: Log,
        semantics: Sequence[Semantics],
        classes: int,
        versions: Mapping[int, Version],
        is_vulkan: bool,
    ) -> None:
        self._log, self._semantics, self._classes = log, semantics, classes
        self._versions, self._is_vulkan = versions, is_vulkan
        scopes = {each.scope for each in semantics} | {Reach.WORKGROUP}
        if any(each.act == Act.SUBGROUP_BARRIER for each in log.sites):
            scopes.add(Reach.SUBGROUP)
        self._scopes = sorted(scopes - {Reach.INVOCATION})
        self.is_whole = True
        """False once a walk has stopped at a limit."""
        self._tokens = 0
        self._pools: dict[Hashable, _Gathered] = defaultdict(_Gathered)
        self._sequences: dict[Hashable, list[list[int]]] = defaultdict(list)
        """For a release sequence and an instance of a scope: each depth, and all released by it."""

    def walk(self, accesses: AnyArray, by_workgroup: bool) -> Iterator[tuple[int, Tokens, int]]:
        """Each access after all that happen before it, with its tokens and what is known at it.

        With `by_workgroup`, workgroups come one after another, and know nothing of each other.
        """
        log, agents, group = self._log, dict[int, _Agent](), -1
        events = self._schedule(accesses, by_workgroup)
        is_wanted = np.isin(events, accesses)
        is_last = np.zeros(len(events), bool)
        is_last[len(events) - 1 - np.unique(log.who[events[::-1]], return_index=True)[1]] = True
        columns = events, log.site[events], log.who[events], log.slot[events], is_wanted, is_last
        for row in zip(*(each.tolist() for each in columns), strict=True):
            event, number, who, slot, wanted, last = row
            if by_workgroup and slot != group:
                group, self._tokens = slot, 0
                self._pools.clear()
                self._sequences.clear()
            if self._tokens > _MOST_TOKENS:
                self.is_whole = False
                return
            if (agent := agents.get(who)) is None:
                agent = agents[who] = _Agent((who, (slot, int(log.subgroup[event])), slot, None))
            if agent.waits_at is not None:
                self._leave_barrier(agent, *agent.waits_at)
            act, own = log.sites[number].act, None
            if wanted:
                if agent.latest is None or act in ATOMIC:
                    agent.latest = []
                    agent.unknown.append(agent.latest)
                own = agent.latest
                yield event, own, agent.known
            if act in FENCING:
                self._fence(agent, event, act, self._semantics[number])
            elif act == Act.OUTCOME:
                self._read(agent, event - 1)
            elif event in self._versions:
                agent.latest = None
                if act in WRITING:
                    self._write(agent, event, own)
            if last:
                del agents[who]

    def _schedule(self, accesses: AnyArray, by_workgroup: bool) -> AnyArray:
        """The accesses, and the events that may order them, in an order that could have been."""
        log = self._log
        atomics = np.fromiter(self._versions, np.int64, len(self._versions))
        events = np.concatenate([accesses, atomics, atomics + 1])
        fences = np.flatnonzero(log.does(FENCING))
        if Reach.SUBGROUP not in self._scopes:  # Then a barrier needs no third party.
            fences = fences[np.isin(log.who[fences], log.who[events])]
        events = np.union1d(events, fences)
        if by_workgroup:
            events = events[np.isin(log.slot[events], log.slot[accesses])]
        keys = [log.row[events]]
        if not self._versions:  # The rows need not be in the order of time.
            is_mark = log.does([Act.SUBGROUP_BARRIER])
            marks = np.maximum.accumulate(np.where(is_mark, np.arange(len(log)), -1))[events]
            stamps = np.where(marks >= log.first[events], log.value[marks], 0).astype(np.int64)
            keys += [2 * stamps - is_mark[events], log.epoch[events]]
        if by_workgroup:
            keys.append(log.slot[events])
        self.is_whole &= len(events) <= _MOST_EVENTS
        return np.asarray(events[np.lexsort(keys)][:_MOST_EVENTS])

    def _fence(self, agent: _Agent, event: int, act: Act, semantics: Semantics) -> None:
        self._acquire(agent, semantics)
        if semantics.releases(self._classes):
            agent.releases[semantics] = self._release(agent)
        log = self._log
        if act == Act.BARRIER:
            self._arrive(agent, int(log.epoch[event]), Reach.WORKGROUP, semantics)
        elif act == Act.SUBGROUP_BARRIER:
            meeting = int(log.address[event]), int(log.value[event])
            self._arrive(agent, meeting, Reach.SUBGROUP, semantics)

    def _release(self, agent: _Agent) -> _Release:
        agent.latest = None
        agent.unknown = [each for each in agent.unknown if not holds_any(agent.known, each)]
        return _Release(agent.known, agent.unknown.copy())

    def _acquire(self, agent: _Agent, semantics: Semantics) -> None:
        for scope, classes in list(agent.offered):
            if scope <= semantics.scope and semantics.acquires(classes | self._classes):
                agent.known |= agent.offered.pop((scope, classes))

    def _arrive(self, agent: _Agent, meeting: Hashable, among: Reach, own: Semantics) -> None:
        """Bring an invocation's releases to a barrier.

        In GLSL 450's model a full fence before a barrier is a part of it, and what one invocation
        could have acquired before the barrier, any other can after it.
        """
        agent.waits_at = meeting, among, own
        for semantics, release in agent.releases.items():
            if release.has_met:
                continue
            release.has_met = among == Reach.WORKGROUP
            is_given = not self._is_vulkan and semantics.acquires(self._classes)
            if is_given or semantics == own:
                agent.at_barrier.append(release)
            for scope in self._up_to(min(semantics.scope, among)):
                pool = self._pools[meeting, scope, agent.instances[scope], is_given]
                pool.known |= release.known
                for each in release.accesses:
                    if pool.token is None:
                        pool.token = self._new_token()
                        pool.known |= 1 << pool.token
                    each.append(pool.token)
        if not self._is_vulkan:
            for known in agent.offered.values():
                self._pools[meeting, among, agent.instances[among], False].known |= known

    def _leave_barrier(
        self, agent: _Agent, meeting: Hashable, among: Reach, semantics: Semantics
    ) -> None:
        agent.waits_at = None
        for scope in self._up_to(among):
            if given := self._pools.get((meeting, scope, agent.instances[scope], True)):
                agent.known |= given.known
            if offered := self._pools.get((meeting, scope, agent.instances[scope], False)):
                agent.offered[scope, 0] = agent.offered.get((scope, 0), 0) | offered.known
        self._acquire(agent, semantics)
        while agent.at_barrier:
            agent.at_barrier.pop().known |= agent.known

    def _write(self, agent: _Agent, event: int, own: Tokens | None) -> None:
        """Pass on through an atomic what it releases, and what fences before it have."""
        number, version = self._log.site[event], self._versions[event]
        semantics, classes = self._semantics[number], self._log.sites[number].storage_class
        releases = [(e.scope, each) for e, each in agent.releases.items() if e.releases(classes)]
        if semantics.releases(self._classes):
            releases.append((semantics.scope, self._release(agent)))
        for widest, release in releases:
            if release.accesses:
                release.known |= self._token_for(release.accesses)
                release.accesses = []
            # Whoever finds this atomic's value comes after the atomic itself.
            known = release.known if own is None else release.known | self._token_for([own])
            agent.known |= known
            for scope in self._up_to(min(widest, semantics.scope)) if known else ():
                key = version.sequence, scope, agent.instances[scope]
                _add_at(self._sequences[key], version.depth, known)

    def _read(self, agent: _Agent, event: int) -> None:
        number, version = self._log.site[event], self._versions[event]
        semantics, site = self._semantics[number], self._log.sites[number]
        for scope in self._up_to(semantics.scope):
            released = self._sequences.get((version.sequence, scope, agent.instances[scope]), [])
            if at := bisect.bisect(released, version.depth, key=lambda each: each[0]):
                known, key = released[at - 1][1], (scope, site.storage_class)
                if semantics.acquires(self._classes):
                    agent.known |= known
                else:
                    agent.offered[key] = agent.offered.get(key, 0) | known

    def _up_to(self, widest: Reach) -> list[Reach]:
        return [each for each in self._scopes if each <= widest]

    def _new_token(self) -> int:
        self._tokens += 1
        return self._tokens - 1

    def _token_for(self, accesses: list[Tokens]) -> int:
        """Give them a new token. Gives the set that holds it."""
        token = self._new_token()
        for each in accesses:
            each.append(token)
        return 1 << token


def _add_at(released: list[list[int]], depth: int, known: int) -> None:
    """Add to what is released at a depth of a release sequence, and so at all that follow."""
    at = bisect.bisect(released, depth, key=lambda each: each[0])
    released.insert(at, [depth, released[at - 1][1] if at else 0])
    for each in released[at:]:
        each[1] |= known
