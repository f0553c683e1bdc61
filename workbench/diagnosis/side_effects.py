"""Finding out whether an experiment changed more than it set out to."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from workbench.device.device import Device
from workbench.device.jobs import Program
from workbench.diagnosis.counts import DispatchCounts
from workbench.diagnosis.evidence import CompilerFigures
from workbench.diagnosis.experiments.experiment import Experiment
from workbench.errors import WorkbenchError
from workbench.inspection import asking, occupancy
from workbench.inspection.summary import summarise
from workbench.shader.kernel import Kernel
from workbench.workload.instrumented.runners import Runner

_SAME_WORK = 0.15
_FEWEST_BYTES_OF_LANES = 0.4
"""Where lanes took turns between two buffers, keeping them together leaves half of the sectors."""
_SAME_REGISTERS = 0.1
_OTHER_CODE, _BYTES = "how often other code runs", "the bytes that are moved"


def resources_of(
    device: Device, shaders: Sequence[tuple[Kernel, Program]], timeout_s: float
) -> list[CompilerFigures]:
    """What the driver says of each shader's pipeline."""
    if not (device.info.inspects and shaders):
        return [CompilerFigures() for _ in shaders]
    reports = asking.reports(device, [program for _, program in shaders], False, timeout_s)
    found = []
    for (shader, _), report in zip(shaders, reports, strict=True):
        if isinstance(report, WorkbenchError) or not report.executables:
            found.append(CompilerFigures())
            continue
        first, (x, y, z) = report.executables[0], shader.local_size
        summary = summarise(first, report.family)
        limits = occupancy.estimate(first, device.info, x * y * z, shader.interface.shared_bytes)
        own = CompilerFigures(summary["registers"], summary["scratch_bytes"])
        if limits:
            own = own._replace(occupancy=occupancy.share(limits), limiter=occupancy.limiter(limits))
        found.append(own)
    return found


def moved_resources(before: CompilerFigures, after: CompilerFigures) -> str:
    """A sentence on the registers and the occupancy that an experiment moved. Empty if neither."""
    moves = []
    has_occupancy_moved = before.occupancy and after.occupancy not in (None, before.occupancy)
    if before.registers and after.registers:
        change = abs(after.registers / before.registers - 1)
        if change > _SAME_REGISTERS or (change and has_occupancy_moved):
            moves.append(f"registers went from {before.registers} to {after.registers}")
    if has_occupancy_moved:
        moves.append(f"occupancy went from {before.occupancy:.0%} to {after.occupancy:.0%}")
    return f"In that experiment, {' and '.join(moves)}." if moves else ""


def other_change(experiment: Experiment, runner: Runner) -> str | None:
    """What else changed, for an experiment whose values reach branches or addresses."""
    before = experiment.evidence.counts
    after = DispatchCounts(runner, like=before)
    if experiment.retries:
        return _OTHER_CODE if _differs(_work(experiment, before, after)) else None
    if abs(after.events - before.events) > _SAME_WORK * before.events:
        return _OTHER_CODE
    if not experiment.regroups_lanes:
        return next(_changes(experiment, before, after), None)
    is_lighter = (after.work.bytes or 0) < _FEWEST_BYTES_OF_LANES * (before.work.bytes or 0)
    return _BYTES if is_lighter else None


def _changes(
    experiment: Experiment, before: DispatchCounts, after: DispatchCounts
) -> Iterator[str]:
    if _differs(_work(experiment, before, after)):
        yield _OTHER_CODE
    own = {(op, words[1]) for op, words, _ in experiment.subjects.values()}
    for figure, what in (("sectors", "other accesses"), ("rounds", "bank conflicts")):
        traffic = [_traffic(each, figure) for each in (before, after)]
        total = traffic[0].total()
        for each in traffic:
            for key in own & each.keys():
                del each[key]
        if _differs(traffic, total):
            yield what
    code = experiment.code
    moved = {code.extent_of(code.uses[e].path.root) for e in experiment.subjects if e in code.uses}
    others = set(code.launch.extents) - moved if None not in moved else set()
    nbytes = [Counter({e: each.bytes_reached(e) for e in others}) for each in (before, after)]
    if _differs(nbytes, before.work.bytes):
        yield _BYTES


def _work(experiment: Experiment, *both: DispatchCounts) -> list[Counter[int]]:
    """The instructions that subgroups ran in each block, but for those of retries."""
    costs = experiment.evidence.block_costs
    labels = costs.keys() & both[0].blocks.keys() - experiment.retries
    return [Counter({at: costs[at] * each.blocks[at].subgroups for at in labels}) for each in both]


def _traffic(counts: DispatchCounts, figure: str) -> Counter[tuple[int, int]]:
    """One field of `Traffic` by opcode and the value that is moved, which experiments keep."""
    found: Counter[tuple[int, int]] = Counter()
    for site, (op, words, _) in counts.made.statements.items():
        found[op, words[1]] += getattr(counts.traffic[site], figure)
    return found


def _differs(both: Sequence[Counter[Any]], total: float | None = None) -> bool:
    """Whether the counts before and after differ by more than a small share of their total."""
    before, after = both
    distance = (before - after).total() + (after - before).total()
    return distance > _SAME_WORK * (before.total() if total is None else total)
