"""What `workbench sweep` concludes, and prints."""

from workbench.cli.concluding import INTERRUPTED, not_stored
from workbench.cli.console import say, show
from workbench.errors import ArgumentError, StoreError
from workbench.tuning.summaries import tally
from workbench.tuning.sweep_result import Sweep
from workbench.views.outcomes import Conclusion


def show_sweep(result: Sweep) -> None:
    show(result)
    best = result.best
    if best is not None and best.shader.source and result.verdict != "slower":
        try:
            say(best.glslc_command())
        except ArgumentError as why_none:
            say(str(why_none))


def judge_sweep(result: Sweep) -> Conclusion | None:
    """The failure of a sweep that was cut short, not stored, or has nothing to offer; or None."""
    failure = _failure(result)
    if result.why_not_stored:
        return not_stored(StoreError(result.why_not_stored), failure)
    return failure


def _failure(result: Sweep) -> Conclusion | None:
    best = result.best  # Asked first, since finding it may rule a row out.
    if result.why_interrupted:
        return Conclusion(2, f"Failed: the sweep was cut short. {result.why_interrupted}")
    if result.interrupted:
        return Conclusion(INTERRUPTED, "Failed: the sweep was interrupted.")
    ledger = result.ledger
    rows = ledger.rows
    was_only_compiled = not any(row.device for row in rows)
    if best is not None or (was_only_compiled and any(row.status == "ok" for row in rows)):
        return None
    reasons = dict.fromkeys(row.message or row.sanitizer_said for row in rows)
    return Conclusion(
        2, f"Failed: the sweep has no winner ({tally(ledger)}).", notes=[*filter(None, reasons)][:5]
    )
