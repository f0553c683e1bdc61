"""What a reference says nothing of: the outputs that `expect` leaves out, and the inputs.

A candidate could be quicker by spoiling those, so it is held to another shader in them.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from workbench.measure.check.expected import Column, Where, columns_of, name_of
from workbench.measure.check.judgements import Peer, by_peers
from workbench.measure.check.poisoned_runs import PoisonedRun
from workbench.measure.check.tolerances import differing
from workbench.workload.expectations import Tolerance
from workbench.workload.plans import Plan
from workbench.workload.workload import Workload


class Rival(NamedTuple):
    """The shader that candidates are held to."""

    workload: Workload
    peer: Peer
    """With the unnamed outputs alone."""
    scratch: Collection[Where] = ()
    """Those of them that may be its working memory, and so need only be written."""
    inputs: Collection[str] = ()
    """The names of what it only reads."""
    is_required: bool = False
    """Whether a candidate must have all of its outputs."""


def unnamed_columns(plan: Plan, named: Collection[Where]) -> dict[Where, Column]:
    """The outputs that are not `named`. What a later step reads is judged by that step's."""
    left = plan.results if len(plan.job.order) > 1 else plan.touched
    return {
        where: column
        for where, column in columns_of(plan).items()
        if where not in named and column.resource in left
    }


def rival_of(workload: Workload, plan: Plan, columns: Mapping[Where, Column], run: Peer) -> Rival:
    """The rival from a shader's run, of which `columns` are unnamed."""
    readings, scratch = {}, []
    for where, column in columns.items():
        is_changed, is_read = bool(run.written.get(where)), column.resource not in plan.unread
        if is_changed or is_read:
            readings[where] = run.readings[where]
        # Data that it reads and leaves as it was is an input.
        if is_read and (is_changed or not run.readings[where].values.any()):
            scratch.append(where)
    written = {where: count for where, count in run.written.items() if where in readings}
    return Rival(workload, Peer(run.name, readings, written), scratch)


def inputs_of(plan: Plan) -> set[str]:
    only_read = plan.inputs - plan.touched
    return {use.demand.name for use in plan.uses if use.resource in only_read}


def changed_input(plan: Plan, columns: dict[Where, Column], rival: Rival, run: PoisonedRun) -> str:
    """A sentence on the first of the rival's inputs that the run has changed, or nothing."""
    inputs = {use.resource for use in plan.uses if use.demand.name in rival.inputs}
    for where, reading in run.readings().items():
        if columns[where].resource in inputs and (
            differing(reading.values, run.passed_in(where)).any()
        ):
            return f"It changes {name_of(where)}, which {rival.peer.name} only reads."
    return ""


def other_output(name: str, rival: Rival, tolerance: Tolerance, run: PoisonedRun) -> str:
    """A sentence on the first unnamed output in which the run is unlike the rival, or nothing."""
    peer, got = rival.peer, run.readings()
    for where, count in peer.written.items():
        if count and where not in got and rival.is_required:
            return f"It does not write {name_of(where)}, as {peer.name} does."
    scratch = {w: np.ones(peer.readings[w].values.shape, bool) for w in rival.scratch}
    variation = replace(peer.variation, unstable={**peer.variation.unstable, **scratch})
    for fault in by_peers(name, [peer._replace(variation=variation)], tolerance, run).faults:
        return (
            f"{name_of(fault.where)} is not as {peer.name} leaves it, and expect does not name it. "
            f"Name it, or pass expect={{{fault.where[0]!r}: lambda _: True}} if anything will do."
        )
    if not peer.variation:
        return ""
    # That an output varies is no doubt here, but that its items are paired otherwise is.
    steady = {w: each for w, each in peer.readings.items() if w not in variation.unstable}
    return " ".join(by_peers(name, [peer._replace(readings=steady)], tolerance, run).doubts)
