"""Sanitizing a workload at one subgroup size, or at several with their findings merged."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from msgspec import structs

from workbench.device.devices import choose
from workbench.device.jobs import DeviceInfo
from workbench.errors import ArgumentError, WorkbenchError
from workbench.measure.bench import Bench
from workbench.measure.check.expected import Where
from workbench.measure.subgroups import is_size_sensitive, with_subgroups
from workbench.sanitizer.flaws import Flaw, in_order, sizes_in_words
from workbench.sanitizer.robustness import Robust
from workbench.sanitizer.sanitizing import sanitize
from workbench.sanitizer.soundness import Soundness, SoundnessRecord
from workbench.sanitizer.subgroups import differences
from workbench.sanitizer.subgroups.influences import Influences, influences_in
from workbench.shader.emulating import EmulationError
from workbench.shader.kernel import Kernel
from workbench.shader.specializing import settings_of
from workbench.workload.instrumented.observation import attributed
from workbench.workload.subgroups import checked_size
from workbench.workload.workload import Workload

SubgroupSizes = int | Iterable[int] | Literal["all"] | None

_ALL_SIZES = (4, 8, 16, 32, 64)
_COMMONEST_SIZE = 32
_NAMES_A_SIZE = re.compile(r"(sub_?group|warp|wave|simd)_?(size|width)|^(warp|lanes)$", re.I)


def sanitize_at(
    bench: Bench, workload: Workload, robust: Robust, sizes: SubgroupSizes
) -> Soundness:
    """Sanitize it at a subgroup size, at each of several, or with None at its own."""
    device = choose(bench.choice, bench.settings)
    if sizes is None:
        return sanitize(bench, with_subgroups(workload, None, device), robust)
    wanted, steps = _listed(sizes, device), workload.steps()
    sensitive = [each for each in dict.fromkeys(s.shader for s in steps) if is_size_sensitive(each)]
    free = [each for each in sensitive if each.subgroup_size is None]
    reader = differences.ReadingBench(bench.choice, bench.settings, bench.timeout_s)

    def run(size: int | None) -> differences.SizedRun:
        found = sanitize(reader, with_subgroups(workload, size, device), robust)
        return differences.SizedRun(found, reader.readings)

    def influences(size: int, results: Sequence[Where]) -> Mapping[Where, Influences]:
        with bench.holding(with_subgroups(workload, size, device)) as held:
            return influences_in(held, results)

    if free:
        result = _compared(run, wanted, influences)
    elif sensitive:
        own = sorted({each.subgroup_size for each in sensitive if each.subgroup_size})
        result = _merged(dict.fromkeys(own, run(None)), own[0])
        if sizes != "all" and (others := [each for each in wanted if each not in own]):
            result.record.gaps.append(
                f"Subgroups of {sizes_in_words(others)} were not tried, since it requires "
                f"{sizes_in_words(own)}."
            )
    else:
        result = _merged(dict.fromkeys(wanted, run(None)), wanted[0])
        result.record.remarks.append("It uses no subgroups, so one run stands for all sizes.")
    result.record.remarks += _remarks(sensitive, result)
    return result


def _listed(sizes: Any, device: DeviceInfo) -> list[int]:
    if isinstance(sizes, str):
        if sizes != "all":
            raise ArgumentError(f'subgroup_size is a size, a list of them or "all", not {sizes!r}.')
        return sorted({*_ALL_SIZES, device.subgroup_size})
    listed = sorted(set(map(checked_size, sizes if isinstance(sizes, Iterable) else [sizes])))
    if not listed:
        raise ArgumentError('subgroup_size lists no size. Pass at least one, or "all".')
    return listed


def _compared(
    run: Callable[[int], differences.SizedRun],
    sizes: list[int],
    influences: differences.InfluencesAt,
) -> Soundness:
    """Run each size, and hold its outputs to those of the size that is likeliest to be right."""
    runs: dict[int, differences.SizedRun] = {}
    faults: dict[int, WorkbenchError] = {}
    for size in sizes:
        try:
            runs[size] = run(size)
        except ArgumentError:
            raise
        except WorkbenchError as fault:
            faults[size] = fault
    if not runs:
        raise faults[sizes[0]]
    reference = min(runs, key=lambda size: (len(runs[size].flaws), size != _COMMONEST_SIZE, -size))
    result = _merged(runs, reference)
    record = result.record
    record.gaps += _left_out(faults)
    differences.OutputComparison(runs, reference, run, influences).add_to(record)
    return result


def _left_out(faults: Mapping[int, WorkbenchError]) -> Iterator[str]:
    """A sentence for each reason why sizes could not be run."""
    by_reason: dict[str, list[int]] = defaultdict(list)
    for size, fault in faults.items():
        if isinstance(fault, EmulationError):
            by_reason[f"They cannot be emulated for this shader. {fault.__cause__}"].append(size)
        else:
            by_reason[str(fault)].append(size)
    for reason, sizes in by_reason.items():
        yield f"Subgroups of {sizes_in_words(sizes)} were not checked. {reason}"


def _merged(runs: Mapping[int, differences.SizedRun], reference: int) -> Soundness:
    """One result, with the reference's outputs. A finding's example is from its first size."""
    records = {size: each.soundness.record for size, each in runs.items()}
    flaws: dict[object, Flaw] = {}
    for size, record in records.items():
        for each in record.flaws:
            known = flaws.setdefault(each.identity, structs.replace(each))
            known.subgroup_sizes += (size,)
            known.writes_outside |= each.writes_outside
    merged: SoundnessRecord = structs.replace(
        records[reference],
        flaws=in_order(flaws.values()),
        gaps=attributed({size: each.gaps for size, each in records.items()}, _with_subgroups_of),
        remarks=attributed(
            {size: each.remarks for size, each in records.items()}, _with_subgroups_of
        ),
        device_us=sum(each.device_us for each in {id(e): e for e in records.values()}.values()),
        subgroup_sizes=tuple(runs),
    )
    return Soundness(merged, runs[reference].soundness.outputs)


def _with_subgroups_of(sizes: list[int]) -> str:
    return f"With subgroups of {sizes_in_words(sizes)}"


def _remarks(shaders: Sequence[Kernel], result: Soundness) -> Iterator[str]:
    """Remarks on the shaders that fix their subgroup size, or may be told it by their program."""
    for shader in shaders:
        if shader.subgroup_size:
            yield f"{shader.name} requires subgroups of {shader.subgroup_size}, and ran with those."
        elif not result.sound:
            settings = settings_of(shader)
            names = [key for key in settings if _NAMES_A_SIZE.search(str(key))]
            if names:
                yield (
                    f"{names[0]} of {shader.name} was {settings[names[0]]} throughout. If your "
                    "program sets it to the subgroup size, set it so and sanitize each size alone."
                )
            elif shader.origin:
                yield (
                    f"The program chose {shader.name} and its constants for the device that it ran "
                    "on, and may choose others for another subgroup size."
                )
