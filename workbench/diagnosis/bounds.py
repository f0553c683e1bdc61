"""The limit that a dispatch is up against: from counters, or else from probes and experiments."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from workbench.counters.counters import Counters
from workbench.diagnosis.examining import Examination
from workbench.instrument.flops import computes_in_half
from workbench.measure.roofs import Ceilings
from workbench.results.result import duration

MEMORY, LAUNCH, LATENCY, ISSUE = "memory", "launch", "latency", "issue slots"
_LOAD_STORE, _ARITHMETIC, _MATRIX = "load/store pipe", "arithmetic pipe", "matrix pipe"
_SHARED = "shared memory"
_AT_CEILING = 0.8
_NO_CEILING = 1.25
"""A probe that takes so many times as long as the shader shows no limit of the memory."""
_WORTH_MENDING = 0.1
_BUSY_PERCENT = 60
_MAIN_GAIN = 0.3
_BOUND_OF_UNIT = {
    "L2 cache": MEMORY,
    "L1 and shared memory": _LOAD_STORE,
    _SHARED: _LOAD_STORE,
}
_BOUND_OF_FAULT = {
    **dict.fromkeys(("arithmetic", "divergence"), ISSUE),
    **dict.fromkeys(("bank_conflicts", "scratch", "uncoalesced"), _LOAD_STORE),
    "atomics": "atomic pipe",
    "launch": LAUNCH,
}
_WAYS_ON = {
    MEMORY: "Only moving fewer bytes would make it much faster.",
    LAUNCH: "Fuse it with its neighbours, or give each workgroup more to do.",
    ISSUE: "Only fewer instructions would make it much faster.",
    _LOAD_STORE: (
        "Make fewer and wider accesses: keep values in registers, with several outputs for each "
        "invocation."
    ),
}


class ShaderBound(NamedTuple):
    name: str
    reason: str


def is_at_memory_ceiling(examination: Examination) -> bool:
    """Whether moving its bytes better could gain too little to be worth mending."""
    return _share_of_streaming(examination) >= 1 - _WORTH_MENDING


def _share_of_streaming(examination: Examination) -> float:
    """The share of its time that the probe takes for its bytes; 0 if that shows nothing."""
    share = (examination.stream_us or 0) / examination.time_us
    return share if share <= _NO_CEILING else 0.0


def is_at_arithmetic_ceiling(units: Mapping[str, float]) -> bool:
    pipes = (_ARITHMETIC, "FMA pipe", "FP16 pipe")
    return any(units.get(each, 0) >= 100 * _AT_CEILING for each in pipes)


def probed_units(examination: Examination, ceilings: Ceilings) -> dict[str, float]:
    """The traced work in percent of what the probes do in the same time."""
    evidence, time_ns = examination.evidence, 1000 * examination.time_us
    units = {}
    if examination.stream_us and _share_of_streaming(examination):
        moving_us = max(examination.stream_us - ceilings.dispatch_floor_us, 0)
        units[MEMORY] = moving_us / examination.time_us
    has_banks = not evidence.device.is_cpu
    if rounds := sum(e.rounds if has_banks else e.fewest_rounds for e in evidence.counts.traffic):
        nbytes = 4 * min(evidence.counts.subgroup_size, 32) * rounds
        units[_SHARED] = nbytes / time_ns / ceilings.shared_gb_per_s
    if flops := evidence.counts.work.flops:
        if products := examination.shader.interface.cooperation.product_kinds:
            peak = max(ceilings.matrix_ceiling(each) for each in products)
            units |= {_MATRIX: flops / time_ns / peak} if peak else {}
        else:
            half = computes_in_half(evidence.code.module) and ceilings.fp16_gflop_per_s
            units[_ARITHMETIC] = flops / time_ns / (half or ceilings.fp32_gflop_per_s)
    # A compiler may merge or drop work that the trace counts.
    return {name: 100 * min(share, 1) for name, share in units.items()}


def bound_of(
    examination: Examination, units: Mapping[str, float], counters: Counters | None
) -> ShaderBound:
    """The bound, with the measurements that show it."""
    by_units, by_faults = _by_units(units, counters), _by_faults(examination, counters)
    # Without counters the units rest on a model of the work, and experiments are the better guide.
    found = _by_floors(examination) or (
        (by_units or by_faults) if counters else (by_faults or by_units)
    )
    if found is None:
        busiest = max(units, key=units.__getitem__, default=None)
        at = f": the busiest is {busiest}, at {units[busiest]:.0f}%" if busiest else ""
        reason = f"No unit is near its peak{at}. So subgroups mostly wait for results."
        if counters is None:
            reason += " Without counters, a lack of issue slots would look the same."
        elif (achieved := counters.get("achieved_occupancy")) is not None:
            reason += f" Achieved occupancy is {achieved:.0f}%."
        return ShaderBound(LATENCY, reason)
    has_large_gain = any(
        e.outcome == "finding" and e.gain >= _WORTH_MENDING for e in examination.tried
    )
    way_on = "" if has_large_gain else _WAYS_ON.get(found.name, "")
    return found._replace(reason=f"{found.reason} {way_on}".strip())


def _by_floors(examination: Examination) -> ShaderBound | None:
    time_us, empty_us, stream_us = examination.time_us, examination.empty_us, examination.stream_us
    moving_us = (stream_us or 0) - examination.floor_us
    is_near = _share_of_streaming(examination) >= _AT_CEILING
    if is_near and moving_us > examination.floor_us and stream_us:
        nbytes = examination.evidence.counts.work.bytes
        return ShaderBound(
            MEMORY,
            f"A probe that only moves the same {nbytes:,} bytes takes {duration(stream_us)}, "
            f"against its {duration(time_us)}.",
        )
    if empty_us >= _BUSY_PERCENT / 100 * time_us:
        return ShaderBound(
            LAUNCH,
            f"The same launch without any work takes {duration(empty_us)}, which is "
            f"{empty_us / time_us:.0%} of its time.",
        )
    return None


def _by_units(units: Mapping[str, float], counters: Counters | None) -> ShaderBound | None:
    busiest = max(units, key=units.__getitem__, default="")
    # A short dispatch spends much of its time starting and draining, when no unit can be busy.
    active = (counters and counters.get("active_cores")) or 100.0
    active = active if active >= _BUSY_PERCENT else 100.0
    if units.get(busiest, 0) < _BUSY_PERCENT * active / 100:
        return None
    peak = "its peak, by the counters" if counters else "what a probe reaches"
    reason = f"The busiest unit is {busiest}, at {units[busiest]:.0f}% of {peak}."
    if units[busiest] < _BUSY_PERCENT:
        reason += f" The cores have work for only {active:.0f}% of the time."
    return ShaderBound(_BOUND_OF_UNIT.get(busiest, busiest), reason)


def _by_faults(examination: Examination, counters: Counters | None) -> ShaderBound | None:
    """The bound that the largest gain points to. Counters overrule it where they see that unit."""
    gained = [each for each in examination.tried if each.outcome == "finding"]
    by_kind: dict[str, float] = defaultdict(float)
    for each in gained:
        by_kind[each.suspect.kind] += each.gain
    kind = max(by_kind, key=by_kind.__getitem__, default="")
    if by_kind[kind] < _MAIN_GAIN or (counters and kind not in ("launch", "atomics")):
        return None
    best = max((each for each in gained if each.suspect.kind == kind), key=lambda each: each.gain)
    reason = f"With {best.suspect.change}, {best.gain:.0%} of its time goes."
    return ShaderBound(_BOUND_OF_FAULT.get(kind, LATENCY), reason)
