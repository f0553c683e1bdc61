"""Tracing a workload: each dispatch in turn, on the data that the earlier ones left."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.data.values import AnyArray
from workbench.device.devices import choose
from workbench.device.jobs import DeviceInfo
from workbench.errors import UnsupportedError
from workbench.measure.bench import Bench
from workbench.measure.subgroups import is_size_sensitive, with_subgroups
from workbench.shader.instrumenting import instrumented
from workbench.shader.specializing import specialize
from workbench.tracer.lockstep import Traffic, add_traffic
from workbench.tracer.naming import shader_names
from workbench.tracer.passes.tracing import Tracing
from workbench.tracer.totals import Coverage, ShaderTotals
from workbench.tracer.trace import Rerun, Trace, TraceRecord
from workbench.workload.instrumented.observation import attributed
from workbench.workload.instrumented.runners import Runner, runners_of
from workbench.workload.instrumented.watching import Logged, WatchedRuns
from workbench.workload.snapshots import Snapshots
from workbench.workload.steps import Step
from workbench.workload.subgroups import checked_size
from workbench.workload.workload import Workload

_USUAL_SIZE = 32


def trace(bench: Bench, workload: Workload, subgroup_size: Any) -> Trace:
    """Count what each line does. The dispatches of one shader add up."""
    if subgroup_size is not None:
        subgroup_size = checked_size(subgroup_size)
    # Without subgroup code the size only enters the model, and the run need not have it.
    is_sensitive = any(is_size_sensitive(step.shader) for step in workload.steps())
    run_size = subgroup_size if is_sensitive else None
    info = choose(bench.choice, bench.settings)
    shaders: dict[str, ShaderTotals] = {}
    with bench.holding(with_subgroups(workload, run_size, info)) as held:
        names = shader_names(held.steps)
        has_several = len(held.steps) > 1
        for runner in runners_of(held.plan, held.steps, bench.settings, bench.timeout_s):
            kernel, made = instrumented(runner.shader, Tracing, runner.launch)
            name, size = names[runner.shader], _modelled_size(runner, subgroup_size)
            if name not in shaders:
                shaders[name] = ShaderTotals(
                    name if has_several else None, runner.shader, made, size
                )
            watch = WatchedRuns(runner, kernel, made)
            shaders[name].add(watch, made, *_traffic(watch, made, size))
    totals = list(shaders.values())
    nbytes, flops = [each.work.bytes for each in totals], [each.work.flops for each in totals]
    record = TraceRecord(
        name=workload.name,
        provenance=bench.provenance_of(held),
        subgroup_size=totals[0].subgroup_size,
        lines=[row for each in totals for row in each.lines()],
        accesses=[row for each in totals for row in each.accesses(info)],
        bytes=None if None in nbytes else sum(filter(None, nbytes)),
        flops=None if None in flops else sum(filter(None, flops), 0.0),
        uncounted=" ".join(attributed({n: [*e.work.uncounted()] for n, e in shaders.items()})),
        remarks=attributed({name: [*each.remarks()] for name, each in shaders.items()}),
        shaders=[each.summary() for each in totals] if has_several else [],
    )
    # Its `measurement` is taken later, and must be of the data that was counted.
    problem = replace(workload.problem, args=Snapshots().take(workload.problem.args))
    workload = replace(workload, posed=problem)
    return Trace(record, Rerun(_requiring(workload, run_size, info), bench.choice, totals))


def _modelled_size(runner: Runner, asked: int | None) -> int:
    """The subgroup size that a dispatch is modelled at. Subgroup code has the one it runs with."""
    if is_size_sensitive(runner.shader):
        return runner.launch.subgroup_size
    takes_usual = runner.launch.on_cpu and not runner.shader.subgroup_size
    return asked or (_USUAL_SIZE if takes_usual else runner.launch.subgroup_size)


def _requiring(workload: Workload, size: int | None, device: DeviceInfo) -> Workload:
    """The workload, to be timed at the subgroup size that it was traced at, or else refused."""
    if size in (None, device.subgroup_size):
        return workload

    def launch(*given: Any) -> Sequence[Step]:
        steps = workload.problem.launch(*given)
        changed = {
            step: replace(step, shader=specialize(step.shader, None, None, size))
            for step in dict.fromkeys(steps)
            if is_size_sensitive(step.shader) and step.shader.subgroup_size is None
        }
        return [changed.get(step, step) for step in steps]

    return replace(workload, posed=replace(workload.problem, launch=launch))


def _traffic(watch: WatchedRuns, made: Tracing, size: int) -> tuple[list[Traffic], Coverage]:
    """Each site's traffic in one dispatch, and how many workgroups it was found from."""
    count = len(watch.pattern_of)
    totals = [Traffic() for _ in made.sites]

    def add(logged: Logged | None, weights: AnyArray) -> None:
        if logged is None or not logged.log.is_whole:
            raise UnsupportedError(
                f"One workgroup has {watch.first.events.max():,} blocks and accesses to trace, "
                "which is too many. Trace a smaller problem."
            )
        add_traffic(totals, logged.log, weights, size, made.launch.extents)

    if len(watch.affordable(watch.leaders)) == len(watch.leaders):
        for logged in watch.log(watch.leaders):
            add(logged, watch.sizes[watch.pattern_of[logged.groups]].astype(float))
        if watch.is_steady:
            return totals, Coverage(count, len(watch.leaders))
        totals = [Traffic() for _ in made.sites]
    sample = watch.one_sample()
    weights, missed = sample.weights() if sample else (np.zeros(0), count)
    if missed:
        weights = np.full(len(weights), count / max(len(weights), 1))
    add(sample, weights)
    return totals, Coverage(count, len(weights), missed)
