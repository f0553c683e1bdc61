"""Judging a run against one that was saved."""

from pathlib import Path
from typing import Any

from workbench.api.ceilings import measurements_in
from workbench.api.comparing import Comparison
from workbench.api.history import History
from workbench.cli.console import say, show_frame
from workbench.inspection.survey import Survey
from workbench.measuring import verdicts
from workbench.measuring.measurement import Measurement
from workbench.model.errors import StoreError
from workbench.model.results import make_frame


def timing_regressed(result: Measurement | Comparison, path: Path, margin: float | None) -> bool:
    """Print each shader beside its newest namesake in the file, on the same device."""
    saved = measurements_in(
        [r for r in History(path, create=False) if isinstance(r, Measurement | Comparison)]
    )
    rows: list[dict[str, Any]] = []
    for now in measurements_in(result):
        alike = [old for old in saved if (old.device, old.mode) == (now.device, now.mode)]
        named = [old for old in alike if old.name == now.name]
        # A lone shader may have been renamed, or swapped for another.
        lone = isinstance(result, Measurement) and len({old.name for old in alike}) == 1
        if not (named or lone):
            raise StoreError(f"{path} has no {now.mode} timing of {now.name} on {now.device}.")
        old = (named or alike)[-1]
        ratio = verdicts.unpaired_ratio(now.samples_us, old.samples_us)
        allowed = (
            verdicts.margin_between_runs(now.provenance["device_kind"])
            if margin is None
            else margin
        )
        rows.append(
            {
                "shader": now.name,
                "baseline_us": old.median_us,
                "median_us": now.median_us,
                "ratio": ratio.value,
                "ratio_low": ratio.low,
                "ratio_high": ratio.high,
                "margin_percent": 100 * allowed,
                "verdict": verdicts.verdict(ratio, allowed),
            }
        )
    say(f"\nAgainst {path}", "bold")
    show_frame(make_frame(rows))
    return any(row["verdict"] == "slower" for row in rows)


def statistics_regressed(survey: Survey, path: Path) -> bool:
    """Print the shaders helped and hurt, for each statistic, since the file's newest survey."""
    saved = [each for each in History(path, create=False) if isinstance(each, Survey)]
    if not saved:
        raise StoreError(f"{path} has no saved inspection. Make one with --store.")
    changes = survey.changes(saved[-1])
    if not set(survey.frame["target"]) & set(saved[-1].frame["target"]):
        raise StoreError(f"{path} has no statistics for these targets.")
    say(f"\nAgainst {path}: {'no changes' if changes.empty else ''}", "bold")
    for statistic, rows in changes.groupby("statistic", sort=False):
        tally = ", ".join(
            f"{count} {word}" for word, count in rows["change"].value_counts().items()
        )
        say(f"\n{statistic}: {tally}")
        show_frame(rows.drop(columns="statistic").sort_values("change", kind="stable"))
    return bool((changes["change"] == "hurt").any())
