"""Gathering the suspects of every kind."""

from collections.abc import Iterator

from workbench.diagnosis.evidence import Evidence
from workbench.diagnosis.experiments.arithmetic import costly_suspects, plain_suspects
from workbench.diagnosis.experiments.atomics import atomics_suspects
from workbench.diagnosis.experiments.barriers import barrier_suspects
from workbench.diagnosis.experiments.coalescing import uncoalesced_suspects
from workbench.diagnosis.experiments.divergence import divergence_suspects
from workbench.diagnosis.experiments.experiment import Suspect
from workbench.diagnosis.experiments.latency import latency_suspects
from workbench.diagnosis.experiments.launch import launch_suspects
from workbench.diagnosis.experiments.scratch import scratch_suspects
from workbench.diagnosis.experiments.shared import bank_conflict_suspects, occupancy_suspects


def suspects_in(
    evidence: Evidence,
    *,
    is_at_memory_ceiling: bool = False,
    is_at_arithmetic_ceiling: bool = False,
) -> Iterator[Suspect]:
    """Every cost that is worth an experiment. Work that runs at its ceiling is none."""
    yield from uncoalesced_suspects(evidence)
    yield from bank_conflict_suspects(evidence)
    yield from atomics_suspects(evidence)
    yield from costly_suspects(evidence)
    yield from scratch_suspects(evidence)
    yield from divergence_suspects(evidence)
    yield from barrier_suspects(evidence)
    yield from occupancy_suspects(evidence)
    yield from launch_suspects(evidence)
    if not is_at_arithmetic_ceiling:
        yield from plain_suspects(evidence)
    if not is_at_memory_ceiling:
        yield from latency_suspects(evidence)
