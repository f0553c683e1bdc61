"""Judging a run against the one that was saved for the same job or folder."""

import os
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple, TypeVar

from workbench.analysis.summary import COLUMNS
from workbench.analysis.vendors import without_caveat
from workbench.api.history import History, Run, runs_in
from workbench.cli.console import say, show_frame
from workbench.inspection.survey import Survey, rows_of
from workbench.kernel.provenance import Provenance
from workbench.measuring import ratios
from workbench.measuring.comparison import Comparison, measurements_in
from workbench.measuring.measurement import Measurement
from workbench.model.errors import ArgumentError, StoreError
from workbench.model.files import working_folder
from workbench.model.results import make_frame

Saved = TypeVar("Saved")

_SAVE = "To make a baseline, run with --save and without --baseline."


class Gate(NamedTuple):
    statistics: Sequence[str]
    """Those that count, beside whether a shader compiles. Empty stands for all."""
    patterns: Sequence[str]
    """Of the names of the shaders that were inspected."""

    def covers(self, shader: str) -> bool:
        return any(fnmatchcase(shader, each) for each in self.patterns)


def run_of(source: Path, problem: str) -> Run:
    """`source` is a file or folder, or else the name of something registered."""
    if not source.exists():
        return Run(source=str(source), absolute=str(source), problem=problem)
    absolute = source.resolve()
    return Run(
        source=os.path.relpath(absolute, working_folder() or "/"),
        absolute=str(absolute),
        problem=problem,
    )


def timing_regressed(
    result: Measurement | Comparison, run: Run, path: Path, margin: float | None, any_compiler: bool
) -> bool:
    """Print each shader beside its newest baseline on the same device."""
    saved = [
        (each, made)
        for stored, made in runs_in(History(path, create=False))
        if isinstance(stored, Measurement | Comparison)
        for each in measurements_in(stored)
    ]
    say(f"\nAgainst {path}", "bold")
    rows, origins = [], []
    for now in measurements_in(result):
        old = _timing_baseline(now, isinstance(result, Measurement), run, saved, path)
        ratio = ratios.unpaired_ratio(now.samples_us, old.samples_us)
        allowed = (
            ratios.margin_between_runs(now.provenance["device_kind"]) if margin is None else margin
        )
        if now.groups != old.groups:
            say(
                f"{now.name} starts {now.groups} workgroups, and its baseline started {old.groups}."
            )
        origins.append((old.provenance, now.provenance))
        rows.append(
            {
                "shader": now.name,
                "baseline_us": old.median_us,
                "median_us": now.median_us,
                "ratio": ratio.value,
                "ratio_low": ratio.low,
                "ratio_high": ratio.high,
                "margin_percent": 100 * allowed,
                "verdict": ratios.verdict(ratio, allowed),
            }
        )
    show_frame(make_frame(rows))
    _check_compilers(origins, path, any_compiler)
    return any(row["verdict"] == "slower" for row in rows)


def _timing_baseline(
    now: Measurement,
    alone: bool,
    run: Run,
    saved: Sequence[tuple[Measurement, Run | None]],
    path: Path,
) -> Measurement:
    alike = [(old, made) for old, made in saved if (old.device, old.mode) == (now.device, now.mode)]
    found = _same_source(alike, run)
    if any(made is not None for _, made in found):
        found = [(old, made) for old, made in found if made and made.problem == run.problem]
        if not found:
            raise StoreError(
                f"{path} has timings of {run.source}, but only on other inputs or sizes. {_SAVE}"
            )
    olds = [old for old, _ in found]
    # A job may have renamed its only shader, but a namesake elsewhere may be another project.
    is_own = all(made is None or made.absolute == run.absolute for _, made in found)
    lone = alone and is_own and len({old.name for old in olds}) == 1
    olds = olds if lone else [old for old in olds if old.name == now.name]
    if not olds:
        raise StoreError(
            f"{path} has no {now.mode} timing of {now.name} from {run.source} "
            f"on {now.device}. {_SAVE}"
        )
    if found[0][1] is None:
        # Nothing says which job these came from, so only their launch and their work can.
        same = [old for old in olds if _extent(old) == _extent(now)]
        if not same and len(set(map(_extent, olds))) > 1:
            raise StoreError(
                f"{path} has several timings of {now.name}, and none is clearly this job's. {_SAVE}"
            )
        olds = same or olds
    return olds[-1]


def _extent(each: Measurement) -> tuple[object, ...]:
    return each.groups, tuple(each.provenance["local_size"]), each.flops, each.bytes


def statistics_regressed(
    survey: Survey, run: Run, path: Path, any_compiler: bool, gate: Gate
) -> bool:
    """Print the shaders helped and hurt, for each statistic, since each target's baseline."""
    _check_reported(survey, gate.statistics)
    saved = [
        (each, made)
        for each, made in runs_in(History(path, create=False))
        if isinstance(each, Survey)
    ]
    say(f"\nAgainst {path}", "bold")
    rows, inspections = [], {}
    for target in dict.fromkeys(row.target for row in rows_of(survey)):
        old = _survey_baseline(survey, target, run, saved, path)
        rows += [row for row in rows_of(old) if row.target == target and gate.covers(row.shader)]
        inspections.update({key: each for key, each in old.inspections.items() if key[1] == target})
    changes = survey.changes(Survey("baseline", tuple(rows), inspections))
    if changes.empty:
        say("There are no changes.")
    for statistic, changed in changes.groupby("statistic", sort=False):
        tally = ", ".join(
            f"{count} {word}" for word, count in changed["change"].value_counts().items()
        )
        say(f"\n{statistic}: {tally}")
        show_frame(changed.drop(columns="statistic").sort_values("change", kind="stable"))
    both = inspections.keys() & survey.inspections.keys()
    _check_compilers(
        ((inspections[k].provenance, survey.inspections[k].provenance) for k in both),
        path,
        any_compiler,
    )
    counted = changes[changes["statistic"].isin([*(gate.statistics or COLUMNS), "status"])]
    return bool((counted["change"] == "hurt").any())


def _check_reported(survey: Survey, statistics: Sequence[str]) -> None:
    """A gate on a figure that nothing reports could never fail."""
    rows = [row for row in rows_of(survey) if row.status == "ok"]
    for name in statistics:
        reporting = {row.target for row in rows if row.summary[name] is not None}
        silent = ", ".join(sorted({row.target for row in rows} - reporting))
        if silent and not reporting:
            raise ArgumentError(f"--gate {name} cannot be judged: {silent} does not report that.")
        if silent:
            say(f"{name} is not judged on {silent}, which does not report that.")


def _survey_baseline(
    survey: Survey, target: str, run: Run, saved: Sequence[tuple[Survey, Run | None]], path: Path
) -> Survey:
    found = _same_source(
        [(old, made) for old, made in saved if any(r.target == target for r in rows_of(old))], run
    )
    names = {row.shader for row in rows_of(survey)}
    found = [
        (old, made)
        for old, made in found
        if (made or old.name == survey.name)
        and not names.isdisjoint(r.shader for r in rows_of(old))
    ]
    if not found:
        raise StoreError(
            f"{path} has no statistics of any shader in {run.source} for {target}. {_SAVE}"
        )
    alike = [old for old, made in found if made is None or made.problem == run.problem]
    if not alike:
        say("The baseline was made with another --define, --constant or --local-size.")
    return alike[-1] if alike else found[-1][0]


def _same_source(
    saved: Sequence[tuple[Saved, Run | None]], run: Run
) -> list[tuple[Saved, Run | None]]:
    """What this job or folder saved; or else its one namesake; or else what names no source."""
    passed = [(each, made) for each, made in saved if made is None or not made.failed]
    if same := [(each, made) for each, made in passed if made and made.absolute == run.absolute]:
        return list(same)
    if same := [(each, made) for each, made in passed if made and made.source == run.source]:
        return list(same)
    named = [
        (each, made)
        for each, made in passed
        if made and Path(made.absolute).name == Path(run.absolute).name
    ]
    if len({made.source for _, made in named}) == 1:
        say(f"{run.source} has no baseline of its own, so that of {named[-1][1].source} is used.")
        return list(named)
    if unknown := [(each, None) for each, made in passed if made is None]:
        say("This baseline does not say where it came from, so it is matched by name.")
    return list(unknown)


def _check_compilers(
    pairs: Iterable[tuple[Provenance, Provenance]], path: Path, allowed: bool
) -> None:
    changes = {
        f"{old.get(key)} is now {new.get(key)}"
        for old, new in pairs
        for key in ("compiler", "driver")
        if without_caveat(str(old.get(key))) != without_caveat(str(new.get(key)))
    }
    said = f"{path} was made with another compiler or driver: {'; '.join(sorted(changes))}."
    if changes and not allowed:
        raise StoreError(f"{said} {_SAVE} To judge against it anyway, pass --any-compiler.")
    if changes:
        say(said)
