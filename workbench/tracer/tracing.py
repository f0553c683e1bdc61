"""Tracing a workload's one dispatch."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.data.values import AnyArray
from workbench.device.devices import choose
from workbench.errors import UnsupportedError
from workbench.instrument import journal
from workbench.instrument.sites import ATOMIC, WRITING
from workbench.measure.bench import Bench
from workbench.measure.subgroups import is_size_sensitive, with_subgroups
from workbench.shader.instrumenting import instrumented
from workbench.shader.specializing import specialize
from workbench.spirv.source_map import NO_LINES, SourcePlace
from workbench.tracer.executed import Profile
from workbench.tracer.hints import AccessRow, LineRow
from workbench.tracer.inlined import copied_lines
from workbench.tracer.lockstep import Traffic, add_traffic
from workbench.tracer.padding import PaddingTrial, try_padding
from workbench.tracer.passes.tracing import Tracing
from workbench.tracer.trace import Rerun, Trace, TraceRecord
from workbench.tracer.work import count_work
from workbench.workload.instrumented.rigs import rigs_of
from workbench.workload.instrumented.watching import Logged, Watch
from workbench.workload.subgroups import checked_size
from workbench.workload.workload import Workload

_USUAL_SIZE = 32
_PACKED = 0.9
"""Of the subgroups that run a line, the share that no regrouping would spare."""
_COPIED = (
    "A function was inlined at several calls. Its lines have no executions, since the module does "
    "not tell the copies apart."
)


def trace(bench: Bench, workload: Workload, subgroup_size: Any) -> Trace:
    if subgroup_size is not None:
        subgroup_size = checked_size(subgroup_size)
    # Without subgroup code the size only enters the model, and the run need not have it.
    run_size = subgroup_size if is_size_sensitive(workload.shader) else None
    info = choose(bench.choice, bench.settings)
    with bench.holding(with_subgroups(workload, run_size, info)) as held:
        (rig,) = rigs_of(held.plan, held.steps, bench.settings, bench.timeout_s)
        kernel, made = instrumented(rig.shader, Tracing, rig.occasion)
        takes_usual = info.is_cpu and not (
            rig.shader.subgroup_size or is_size_sensitive(rig.shader)
        )
        size = int(subgroup_size or (_USUAL_SIZE if takes_usual else rig.occasion.subgroup_size))
        watch = Watch(rig, kernel, made)
        totals, basis, is_whole = _traffic(watch, made, size)
    work = count_work(watch, made)
    room = info.limits["maxComputeSharedMemorySize"] - rig.shader.interface.shared_bytes
    copied = _copied(made)
    record = TraceRecord(
        name=workload.name,
        provenance=bench.provenance_of(held),
        subgroup_size=size,
        lines=list(_lines(made, totals, size, is_whole, copied)),
        accesses=list(_accesses(made, totals, try_padding(made, totals, room))),
        bytes=work.bytes,
        flops=work.flops,
        uncounted=work.uncounted,
        remarks=[basis, *work.remarks, *_remarks(watch, made)],
    )
    if copied:
        record.remarks.append(_COPIED)
    if run_size not in (None, workload.shader.subgroup_size or info.subgroup_size):
        # The trace's own profile then has that size too, or is refused.
        workload = replace(workload, shader=specialize(workload.shader, None, None, run_size))
    return Trace(record, Rerun(workload, bench.choice, Profile(made, totals)))


def _copied(made: Tracing) -> set[SourcePlace]:
    """The lines with code that the module holds several copies of."""
    routines = [
        (
            made.module.names.get(routine.id, ""),
            {e.place for block in routine.blocks.values() for e in (*block.body, block.exit)},
        )
        for routine in (made.routines[each] for each in made.called)
    ]
    with_code = {place for block in made.blocks.values() for place in block.lines}
    return copied_lines(made.lines.texts, routines) & with_code


def _traffic(watch: Watch, made: Tracing, size: int) -> tuple[list[Traffic], str, bool]:
    """Each site's traffic, a sentence on how it was found, and whether it holds for all."""
    count, totals = len(watch.pattern_of), [Traffic() for _ in made.sites]

    def add(logged: Logged | None, weights: AnyArray) -> None:
        if logged is None or not logged.log.is_whole:
            raise UnsupportedError(
                f"One workgroup has {watch.first.events.max():,} blocks and accesses to trace, "
                "which is too many. Trace a smaller problem."
            )
        add_traffic(totals, logged.log, weights, size, made.occasion.extents)

    if len(watch.affordable(watch.leaders)) == len(watch.leaders):
        for logged in watch.log(watch.leaders):
            add(logged, watch.sizes[watch.pattern_of[logged.groups]].astype(float))
        if watch.is_steady:
            return totals, _repeating(len(watch.leaders), count), True
        totals = [Traffic() for _ in made.sites]
    sample = watch.one_sample()
    weights, missed = sample.weights() if sample else (np.zeros(0), count)
    if not missed:
        add(sample, weights)
        return totals, _repeating(len(weights), count), True
    add(sample, np.full(len(weights), count / max(len(weights), 1)))
    basis = (
        f"A random sample of {len(weights):,} of the {count:,} workgroups was traced. It does not "
        f"show what {missed:,} others do, so the lines' figures are estimates, and a line that "
        "the sample does not reach has none. Bytes and FLOPs are counted in all workgroups."
    )
    return totals, basis, False


def _repeating(traced: int, count: int) -> str:
    if traced == count:
        return "Every workgroup was traced."
    return (
        f"The trace sampled {traced:,} of {count:,} workgroups. The others repeat what is in the "
        "sample, so the counts hold for all."
    )


def _lines(
    made: Tracing,
    totals: Sequence[Traffic],
    size: int,
    is_whole: bool,
    copied: Collection[SourcePlace],
) -> Iterator[LineRow]:
    blocks: dict[SourcePlace | None, list[tuple[int, Traffic]]] = defaultdict(list)
    for block in made.blocks.values():
        for place, instructions in block.lines.items():
            blocks[place].append((instructions, totals[block.site]))
    memory: dict[SourcePlace | None, list[tuple[bool, Traffic]]] = defaultdict(list)
    for site, total in zip(made.sites, totals, strict=True):
        memory[site.place].append((site.shared, total))
    files = {name: index for index, name in enumerate(made.lines.texts)}
    places = sorted(filter(None, blocks), key=lambda each: (files.get(each.file, 0), each))
    for place in places or blocks:
        own, text = blocks[place], made.lines.texts.get(place.file, "") if place else ""
        of_buffers = [total for shared, total in memory[place] if not shared]
        of_shared = [total for shared, total in memory[place] if shared]
        lanes, subgroups = max(t.lanes for _, t in own), max(t.subgroups for _, t in own)
        requests = sum(n * total.subgroups for n, total in own)
        is_counted = (is_whole or lanes > 0) and not (lanes and place in copied)
        yield LineRow(
            file=place.file if place else None,
            line=place.line if place else None,
            source="".join(text.split("\n")[place.line - 1 : place.line]) if place else "",
            executions=round(lanes) if is_counted else None,
            active_lanes_percent=_ratio(
                100 * sum(n * total.lanes for n, total in own), size * requests
            ),
            sectors_per_request=_ratio(
                sum(each.sectors for each in of_buffers), sum(each.requests for each in of_buffers)
            ),
            bank_conflict_ways=_ratio(
                sum(each.rounds for each in of_shared),
                sum(each.fewest_rounds for each in of_shared),
            ),
            subgroup_executions=round(subgroups) if is_counted else None,
            is_packed=bool(sum(n * t.fewest_subgroups for n, t in own) >= _PACKED * requests),
        )


def _accesses(
    made: Tracing, totals: Sequence[Traffic], paddings: Mapping[int, PaddingTrial]
) -> Iterator[AccessRow]:
    """Those of one kind to one variable on one line are one row."""
    rows: dict[tuple[Any, ...], list[int]] = defaultdict(list)
    for number, site in enumerate(made.sites):
        if totals[number].requests:
            kind = "atomic" if site.act in ATOMIC else "write" if site.act in WRITING else "read"
            rows[site.place, site.variable, kind, site.shared].append(number)
    for (place, variable, access, shared), sites in rows.items():
        own = [totals[number] for number in sites]
        requests, rounds = sum(each.requests for each in own), sum(each.rounds for each in own)
        sectors, fewest = sum(e.sectors for e in own), sum(e.fewest_sectors for e in own)
        padding, helps = (
            paddings[sites[0]].advice_for(sites) if sites[0] in paddings else ("", False)
        )
        yield AccessRow(
            file=place.file if place else None,
            line=place.line if place else None,
            variable=variable,
            memory="shared" if shared else "buffer",
            access=access,
            requests=round(requests),
            sectors_per_request=None if shared else float(sectors / requests),
            ideal_sectors=None if shared else float(fewest / requests),
            bank_conflict_ways=_ratio(rounds, sum(each.fewest_rounds for each in own)),
            is_misaligned=2 * sum(each.misaligned_sectors for each in own) > sectors - fewest,
            padding=padding,
            padding_helps=helps,
        )


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _remarks(watch: Watch, made: Tracing) -> Iterator[str]:
    if not made.lines.has_lines:
        yield NO_LINES
    if watch.faults[:, journal.COUNT].any():
        yield "Some accesses are out of bounds, and were skipped. .sanitize() names them."
    if made.unmodelled:
        yield (
            f"Cooperative matrices or vectors reach {', '.join(made.unmodelled)}. The driver "
            "shares those accesses among the lanes, so they have no sectors or bank conflicts."
        )
