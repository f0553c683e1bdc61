"""`compare --baseline`: judging timings against those that were saved for the same job."""

from collections.abc import Sequence
from pathlib import Path

from workbench.cli.baselines import HOW_TO_SAVE, check_compilers, same_source
from workbench.errors import ArgumentError, StoreError
from workbench.measure import ratios
from workbench.measure.comparison import Comparison, measurements_in
from workbench.measure.measurement import Measurement
from workbench.results.history import History, Run
from workbench.results.result import DataFrame, make_frame, named
from workbench.views.outcomes import Conclusion

_WRITES_LESS = "writes less"


class TooNoisy(Conclusion):
    """The conclusion of a gate that more samples might settle."""


def judge_timings(
    result: Measurement | Comparison, run: Run, path: Path, margin: float | None, any_compiler: bool
) -> Conclusion:
    """Judge each shader against its newest baseline on the same device.

    One whose median is beyond the margin never passes. If its interval is not, it is too noisy.
    Nor does one pass that leaves more of its output unwritten, however fast it is.
    """
    saved = [
        (each, made)
        for _, stored, made in History(path, create=False).stored()
        if isinstance(stored, Measurement | Comparison)
        for each in measurements_in(stored)
    ]
    rows, origins, notes, fails = [], [], [], []
    for now in measurements_in(result):
        if now.why_unchecked:
            raise ArgumentError(f"{now.name} cannot be judged. {now.why_unchecked}")
        old, note = _baseline_of(now, isinstance(result, Measurement), run, saved, path)
        notes.append(note)
        ratio = ratios.unpaired_ratio(now.samples_us, old.samples_us)
        allowed = ratios.margin_between_runs(now.provenance["device_kind"], margin)
        if now.groups != old.groups:
            notes.append(
                f"{now.name} starts {now.groups} workgroups, and its baseline started {old.groups}."
            )
        origins.append((old.provenance, now.provenance))
        writes_less = (now.unwritten or 0) > (old.unwritten or 0)
        median_is_slower = ratios.verdict(ratios.Ratio.exactly(ratio.value), allowed) == "slower"
        fails.append(writes_less or median_is_slower)
        rows.append(
            {
                "shader": now.name,
                "baseline_us": old.median_us,
                "median_us": now.median_us,
                "ratio": ratio.value,
                "ratio_low": ratio.low,
                "ratio_high": ratio.high,
                "margin_percent": 100 * allowed,
                "verdict": _WRITES_LESS if writes_less else ratios.verdict(ratio, allowed),
            }
        )
    notes.append(check_compilers(origins, path, any_compiler))
    is_checked = all(each.checked for each in measurements_in(result))
    notes = list(dict.fromkeys(filter(None, notes)))
    return _conclusion(make_frame(rows), fails, path, is_checked, notes)


def _conclusion(
    frame: DataFrame, fails: list[bool], path: Path, is_checked: bool, notes: list[str]
) -> Conclusion:
    """The gate's conclusion from its rows, one for each shader, and which of them fail."""
    writes_less = frame["verdict"] == _WRITES_LESS
    causes, others = frame[fails], frame[[not each for each in fails]]
    times = named(
        [f"{each.shader} takes {each.ratio:.2f} times as long" for each in causes.itertuples()]
    )
    if writes_less.any():
        summary = (
            f"Failed: {named(list(frame['shader'][writes_less]))} leaves more elements unwritten "
            f"than in {path}, so the times do not compare. If that is meant, run with --save and "
            "without --baseline."
        )
        return Conclusion(1, summary, causes, others, notes)
    if (frame["verdict"] == "slower").any():
        return Conclusion(1, f"Failed: slower than {path}. {times}.", causes, others, notes)
    if len(causes):
        summary = (
            f"Failed: too noisy to judge against {path}. {times}, but the interval reaches into "
            "the margin. Raise the option profiler.max_time_s for both runs, or --margin."
        )
        return TooNoisy(2, summary, causes, others, notes)
    limit = f"{frame['margin_percent'].max():g}%"
    summary = f"Passed: no median is more than {limit} above that in {path}."
    if not is_checked:
        summary += " The output was not checked."
    return Conclusion(0, summary, causes, others, notes)


def _baseline_of(
    now: Measurement,
    alone: bool,
    run: Run,
    saved: Sequence[tuple[Measurement, Run | None]],
    path: Path,
) -> tuple[Measurement, str]:
    """The timing to judge `now` against, and a note if the choice was not plain."""
    alike = [(old, made) for old, made in saved if (old.device, old.mode) == (now.device, now.mode)]
    found, note = same_source(alike, run)
    if any(made is not None for _, made in found):
        found = [(old, made) for old, made in found if made and made.problem == run.problem]
        if not found:
            raise StoreError(
                f"{path} has timings of {run.source}, but only on other inputs or sizes. "
                f"{HOW_TO_SAVE}"
            )
    olds = [old for old, _ in found]
    # A job may have renamed its only shader, but a namesake elsewhere may be another project.
    is_own = all(made is None or made.absolute == run.absolute for _, made in found)
    lone = alone and is_own and len({old.name for old in olds}) == 1
    olds = olds if lone else [old for old in olds if old.name == now.name]
    if not olds:
        raise StoreError(
            f"{path} has no {now.mode} timing of {now.name} from {run.source} "
            f"on {now.device}. {HOW_TO_SAVE}"
        )
    if found[0][1] is None:
        # Nothing says which job these came from, so only their launch and their work can.
        same = [old for old in olds if _extent(old) == _extent(now)]
        if not same and len(set(map(_extent, olds))) > 1:
            raise StoreError(
                f"{path} has several timings of {now.name}, and none is clearly this job's. "
                f"{HOW_TO_SAVE}"
            )
        olds = same or olds
    return olds[-1], note


def _extent(each: Measurement) -> tuple[object, ...]:
    return each.groups, tuple(each.provenance["local_size"]), each.flops, each.bytes
