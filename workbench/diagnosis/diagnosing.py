"""Diagnosing a workload: measuring it, and examining its costliest dispatches."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from workbench.counters.counters import Counters
from workbench.counters.counting import count
from workbench.device.devices import DeviceChoice
from workbench.diagnosis import bounds, ranking
from workbench.diagnosis.diagnosis import Diagnosis
from workbench.diagnosis.examining import Examination
from workbench.diagnosis.rig import DispatchRig
from workbench.diagnosis.suspects import suspects_in
from workbench.errors import ArgumentError, UnsupportedError
from workbench.measure.bench import Bench, measurements
from workbench.measure.ceilings import ceilings
from workbench.measure.check.ready import Ready
from workbench.measure.measurement import Measurement
from workbench.measure.roofs import Ceilings
from workbench.measure.sampling import with_mode
from workbench.settings import options
from workbench.spirv.module import reading
from workbench.spirv.source_map import NO_LINES
from workbench.system.threads import progress_bar
from workbench.text import printable_name
from workbench.tracer.naming import shader_names
from workbench.workload.replay_devices import replay_choice
from workbench.workload.workload import Workload

Progress = bool | Callable[[str], None]
"""Whether to show the stages as they begin; or a function that is told of each."""

_MOST_DISPATCHES = 4
_WORTH_EXAMINING = 0.05
_MOST_OF_THE_TIME = 0.8
_ALIKE = 0.75


class _Costly(NamedTuple):
    """A dispatch that stands for all of a workload that have its pipeline and its launch."""

    position: int
    time_us: float
    share: float


class _Examined(NamedTuple):
    name: str
    share: float
    examination: Examination
    units: dict[str, float]


def diagnose(
    workload: Workload,
    mode: str | None = None,
    device: DeviceChoice = None,
    timeout_s: float | None = None,
    progress: Progress = True,
) -> Diagnosis:
    """Check and time the workload, and find by experiment what would make it faster."""
    settings = with_mode(options.current(), mode)
    bench = Bench(
        replay_choice(workload.problem.captured_on, device, settings), settings, timeout_s
    )
    with _announcing(workload.name, progress) as announce:
        announce("Checking and timing")
        (measurement,) = measurements(bench.measure([workload]))
        announce("Reading the counters")
        counters, remarks = _counters(bench, workload)
        roofs = None
        if not (counters and counters.units) or measurement.steps_us:
            announce("Measuring the device's ceilings")
            roofs = ceilings(bench.choice)
        with bench.holding(workload) as held:
            examined = list(_examine(bench, held, measurement, counters, roofs, announce))
    if not examined:
        raise ArgumentError(
            f"{workload.name} starts no workgroups, so there is nothing to diagnose."
        )
    _, share, first, units = main = max(examined, key=lambda each: each.share)
    bound = bounds.bound_of(first, units, counters if share >= _MOST_OF_THE_TIME else None)
    faults = ranking.merged(
        [list(ranking.faults_of(e.examination, e.name, e.share)) for e in examined]
    )
    texts = {k: v for e in examined for k, v in e.examination.evidence.code.lines.texts.items()}
    return Diagnosis(
        name=workload.name,
        bound=bound.name,
        reason=bound.reason,
        units=units,
        faults=tuple(faults),
        tried=tuple(row for e in examined for row in ranking.rows_of(e.examination, e.name)),
        measurement=measurement,
        counters=counters,
        texts={each.file: texts[each.file] for each in faults if each.file in texts and each.file},
        remarks=tuple(dict.fromkeys([*_remarks(examined, main, measurement), *remarks])),
    )


@contextmanager
def _announcing(name: str, progress: Progress) -> Iterator[Callable[[str], None]]:
    if callable(progress):
        yield progress
        return
    with progress_bar(None, f"Diagnosing {name}", bool(progress), "{desc} [{elapsed}]") as bar:
        yield lambda stage: bar.set_description_str(printable_name(f"Diagnosing {name}: {stage}"))


def _counters(bench: Bench, workload: Workload) -> tuple[Counters | None, list[str]]:
    try:
        return count(bench, workload), []
    except UnsupportedError as fault:
        is_expected = bench.origin["device_kind"] == "cpu"
        return None, [] if is_expected else [f"Probes stand in for the counters. {fault}"]


def _examine(
    bench: Bench,
    held: Ready,
    measurement: Measurement,
    counters: Counters | None,
    roofs: Ceilings | None,
    announce: Callable[[str], None],
) -> Iterator[_Examined]:
    """Examine each costly dispatch on the data that the earlier ones leave."""
    plan, names, done = held.plan, shader_names(held.steps), 0
    for position, time_us, share in sorted(_costliest(held, measurement)):
        if earlier := plan.job.order[done:position]:
            job = plan.job._replace(order=earlier)
            plan.device.run(
                plan.device.prepare(job, bench.settings["compiler.timeout_s"]), bench.timeout_s
            )
        shader, done = held.steps[position].shader, position
        announce(f"Tracing {names[shader]}" if measurement.steps_us else "Tracing")
        rig = DispatchRig(plan, position, shader, bench.settings, bench.timeout_s)
        if not rig.runner.launch.group_count:
            continue
        examination = Examination(rig, time_us)
        if counters and counters.units and share >= _MOST_OF_THE_TIME:
            units = counters.units
        else:
            assert roofs is not None
            units = bounds.probed_units(examination, roofs)
        suspects = suspects_in(
            examination.evidence,
            is_at_memory_ceiling=bounds.is_at_memory_ceiling(examination),
            is_at_arithmetic_ceiling=bounds.is_at_arithmetic_ceiling(units),
        )
        with reading():
            chosen = list(suspects)
        examination.experiment(chosen, announce)
        ranking.drop_symptoms(examination.tried)
        rig.restore()
        yield _Examined(names[shader], share, examination, units)


def _costliest(held: Ready, measurement: Measurement) -> list[_Costly]:
    """The dispatches to examine. Those of one shader and launch are alike if their times are."""
    job = held.plan.job
    times = [time_us for _, time_us in measurement.steps_us] or [measurement.median_us]
    groups: dict[object, list[list[int]]] = defaultdict(list)
    for position in sorted(range(len(times)), key=times.__getitem__, reverse=True):
        dispatch = job.dispatches[job.order[position]]
        own = groups[held.steps[position].shader.source, dispatch.program, dispatch.groups]
        if not own or times[position] < _ALIKE * times[own[-1][0]]:
            own.append([])
        own[-1].append(position)
    found = [
        _Costly(alike[0], times[alike[0]], sum(times[each] for each in alike) / sum(times))
        for own in groups.values()
        for alike in own
    ]
    first, *others = sorted(found, key=lambda each: -each.share)[:_MOST_DISPATCHES]
    return [first, *(each for each in others if each.share >= _WORTH_EXAMINING)]


def _remarks(
    examined: Sequence[_Examined], main: _Examined, measurement: Measurement
) -> Iterator[str]:
    if measurement.steps_us:
        yield (
            f"The bound is that of {main.name}, which takes {main.share:.0%} of the time. Gains "
            "are shares of the whole, and take dispatches with one shader, launch and time to gain "
            f"alike. Those that were examined take {sum(each.share for each in examined):.0%}."
        )
    for _, _, examination, _ in examined:
        evidence = examination.evidence
        if not evidence.code.lines.has_lines:
            yield NO_LINES
        if not evidence.counts.is_whole:
            yield "A workgroup does too much to be traced whole, so suspects are from its start."
        if evidence.counts.made.unmodelled:
            yield "No experiment changes the loads and stores of cooperative matrices or vectors."
    tried = [each for own in examined for each in own.examination.tried]
    if unclear := sum(each.outcome == "too noisy" for each in tried):
        yield f"{unclear} of {len(tried)} experiments were too noisy to tell. Is the device busy?"
    if untried := sum(each.outcome in ("not run", "not counted") for each in tried):
        yield f"{untried} of {len(tried)} suspects remain open. .experiments says why."
