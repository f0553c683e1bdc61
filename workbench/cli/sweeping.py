"""What `workbench sweep` concludes."""

from workbench.cli.concluding import INTERRUPTED
from workbench.tuning.summaries import tally
from workbench.tuning.sweep_result import Sweep, ledger_of
from workbench.views.outcomes import Conclusion


def judge_sweep(result: Sweep) -> Conclusion | None:
    """The failure of a sweep that was cut short, or has nothing to offer. None for any other."""
    if result.why_interrupted:
        return Conclusion(2, f"Failed: the sweep was cut short. {result.why_interrupted}")
    if result.interrupted:
        return Conclusion(INTERRUPTED, "Failed: the sweep was interrupted.")
    ledger = ledger_of(result)
    rows = ledger.rows
    was_only_compiled = not any(row.device for row in rows)
    if result.best is not None or (was_only_compiled and any(row.status == "ok" for row in rows)):
        return None
    reasons = dict.fromkeys(row.message or row.sanitizer_said for row in rows)
    return Conclusion(
        2, f"Failed: the sweep has no winner ({tally(ledger)}).", notes=[*filter(None, reasons)][:5]
    )
