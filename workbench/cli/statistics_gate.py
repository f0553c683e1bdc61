"""`inspect --baseline`: judging statistics against those that were saved for the same folder."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from workbench.cli.baselines import HOW_TO_SAVE, check_compilers, same_source
from workbench.errors import ArgumentError, StoreError
from workbench.inspection.summary import COLUMNS
from workbench.inspection.survey import Survey, SurveyRow, named_like
from workbench.results.history import History, Run
from workbench.results.result import DataFrame, make_frame, named
from workbench.views.outcomes import Conclusion

_Saved = Sequence[tuple[Survey, Run | None]]


def judge_statistics(
    survey: Survey,
    run: Run,
    path: Path,
    any_compiler: bool,
    gated: Sequence[str],
    all_targets: bool,
) -> Conclusion:
    """Fail if a shader is hurt, or is gone. Only `gated` statistics count, if any are named."""
    if all_targets:
        _check_every_target(survey, run, path)
    notes = _unreported(survey, gated)
    baseline, said = _baseline_of(survey, run, path)
    both = baseline.inspections.keys() & survey.inspections.keys()
    origins = ((baseline.inspections[k].provenance, survey.inspections[k].provenance) for k in both)
    notes += [*said, check_compilers(origins, path, any_compiler)]
    statistics = gated or COLUMNS
    changes = survey.changes(baseline)
    # A shader that was refused before had no figures, so nothing is lost when it goes.
    had_figures = (changes["statistic"] != "status") | (changes["before"] == "ok")
    fails = (changes["change"] == "hurt") | ((changes["change"] == "gone") & had_figures)
    fails &= changes["statistic"].isin([*statistics, "status"])
    causes, others = _with_reasons(changes[fails], survey), changes[~fails]
    compared = _compared(baseline, survey, statistics)
    if unjudged := [row.shader for row in survey.rows if (row.shader, row.target) not in compared]:
        notes.append(f"No figures could be compared, on one target or more, for {named(unjudged)}.")
    notes = list(dict.fromkeys(filter(None, notes)))
    if len(causes):
        return Conclusion(1, f"Failed against {path}. {_in_words(causes)}", causes, others, notes)
    if hidden := _hidden_changes(baseline, survey):
        summary = (
            f"Failed: {named(list(hidden))} changed, but cannot be judged with the default "
            f"constants. {next(iter(hidden.values()))} Pass --constant or --local-size, both here "
            "and when you save the baseline."
        )
        causes = make_frame({"shader": name, "warning": why} for name, why in hidden.items())
        return Conclusion(2, summary, causes, others, notes)
    if not compared:
        raise StoreError(
            f"Nothing was compared: no shader has statistics both here and in {path}. {HOW_TO_SAVE}"
        )
    count, total = (len({name for name, _ in each}) for each in (compared, _by_key(survey)))
    summary = (
        f"Passed: no shader is worse than in {path}, by {', '.join(gated) or 'any statistic'}. "
        f"{count:,} of {total:,} were compared."
    )
    return Conclusion(0, summary, causes, others, notes)


def _check_every_target(survey: Survey, run: Run, path: Path) -> None:
    """Refuse if the newest baseline has a target that "all" no longer finds."""
    for old, _ in same_source(_surveys_in(path), run)[0][-1:]:
        lost = {row.target for row in old.rows} - {row.target for row in survey.rows}
        if lost:
            raise StoreError(
                f"{path} also has {named(sorted(lost))}, which this machine lacks. Run `workbench "
                "setup --targets all`, or name the targets to judge."
            )


def _surveys_in(path: Path) -> _Saved:
    runs = History(path, create=False).stored()
    return [(each, made) for _, each, made in runs if isinstance(each, Survey)]


def _by_key(survey: Survey) -> dict[tuple[str, str], SurveyRow]:
    return {(row.shader, row.target): row for row in survey.rows}


def _compared(baseline: Survey, survey: Survey, statistics: Sequence[str]) -> set[tuple[str, str]]:
    """The shaders and targets that have one of the statistics in both surveys."""
    old, new = _by_key(baseline), _by_key(survey)
    return {
        key
        for key in old.keys() & new.keys()
        if any(None not in (old[key].summary[name], new[key].summary[name]) for name in statistics)
    }


def _hidden_changes(baseline: Survey, survey: Survey) -> dict[str, str]:
    """The shaders whose code changed while placeholders hide their figures, with the warning."""
    old, new = baseline.inspections, survey.inspections
    return {
        row.shader: row.warning
        for key, row in _by_key(survey).items()
        if row.warning
        and key in old
        and old[key].provenance["spirv_sha256"] != new[key].provenance["spirv_sha256"]
    }


def _with_reasons(causes: DataFrame, survey: Survey) -> DataFrame:
    """Add the first line of the error of each shader that is refused."""
    messages = {key: row.message.partition("\n")[0] for key, row in _by_key(survey).items()}
    said = [messages.get(key, "") for key in zip(causes["shader"], causes["target"], strict=True)]
    return causes.assign(message=said) if any(said) else causes


def _in_words(causes: DataFrame) -> str:
    said = []
    for change, rows in causes.groupby("change", sort=False):
        count = rows["shader"].nunique()
        subject = "1 shader is" if count == 1 else f"{count:,} shaders are"
        names = named(list(rows["shader"]))
        what = "hurt" if change == "hurt" else "gone, or lost a statistic"
        said.append(f"{subject} {what}: {names}.")
    return " ".join(said)


def _unreported(survey: Survey, statistics: Sequence[str]) -> list[str]:
    """Say which targets lack a gated statistic. A gate on one that all lack could never fail."""
    rows, notes = [row for row in survey.rows if row.status == "ok"], []
    for name in statistics:
        reporting = {row.target for row in rows if row.summary[name] is not None}
        silent = ", ".join(sorted({row.target for row in rows} - reporting))
        if silent and not reporting:
            raise ArgumentError(f"--gate {name} cannot be judged: {silent} does not report that.")
        if silent:
            notes.append(f"{name} is not judged on {silent}, which does not report that.")
    return notes


def _baseline_of(survey: Survey, run: Run, path: Path) -> tuple[Survey, list[str]]:
    """For each target and shader, the row of the newest run that looked for it; and notes."""
    saved = [(named_like(old, survey), made) for old, made in _surveys_in(path)]
    rows, inspections, notes = [], {}, []
    for target in dict.fromkeys(row.target for row in survey.rows):
        fitting, note = _fitting(survey, target, run, saved, path)
        notes.append(note)
        settled: list[str] = []
        for old, made in reversed(fitting):
            for key, row in _by_key(old).items():
                is_wanted = row.target == target and matches(row.shader, run.only)
                if is_wanted and not matches(row.shader, settled):
                    rows.append(row)
                    if key in old.inspections:
                        inspections[key] = old.inspections[key]
            settled += made.only if made else ["*"]
    return Survey("baseline", tuple(rows), inspections), notes


def matches(shader: str, patterns: Sequence[str]) -> bool:
    """Whether a pattern of --only fits. Each part of a name such as a/b.hlsl:c counts, bare."""
    bare = [PurePosixPath(part).name.partition(".")[0] for part in shader.split(":")]
    return any(fnmatchcase(name, each) for name in (shader, *bare) for each in patterns)


def _fitting(
    survey: Survey, target: str, run: Run, saved: _Saved, path: Path
) -> tuple[_Saved, str]:
    """The saved runs of this folder on the target, oldest first, and a note on the choice."""
    found, note = same_source(
        [(old, made) for old, made in saved if any(r.target == target for r in old.rows)], run
    )
    names = {row.shader for row in survey.rows}
    overlapping = [
        (old, made)
        for old, made in found
        if (made or old.name == survey.name) and not names.isdisjoint(r.shader for r in old.rows)
    ]
    if not overlapping:
        raise StoreError(
            f"{path} has no statistics of any shader in {run.source} for {target}. {HOW_TO_SAVE}"
        )
    alike = [(old, made) for old, made in overlapping if not made or made.problem == run.problem]
    if not alike:
        raise StoreError(
            f"{path} has statistics of {run.source}, but only with another --define, --constant, "
            f"--local-size or --entry. Pass the same ones. {HOW_TO_SAVE}"
        )
    return alike, note
