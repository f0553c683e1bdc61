"""What `workbench sweep` concludes."""

from collections import Counter

from workbench.cli.concluding import INTERRUPTED
from workbench.tuning.sweep_result import Sweep, ledger_of
from workbench.views.outcomes import Conclusion


def judge_sweep(result: Sweep) -> Conclusion | None:
    """The failure of a sweep that was cut short, or has nothing to offer. None for any other."""
    if result.why_interrupted:
        return Conclusion(2, f"Failed: the sweep was cut short. {result.why_interrupted}")
    if result.interrupted:
        return Conclusion(INTERRUPTED, "Failed: the sweep was interrupted.")
    rows = ledger_of(result).rows
    statuses = Counter(row.status for row in rows)
    was_only_compiled = not any(row.device for row in rows)
    if result.best is not None or (was_only_compiled and statuses["ok"]):
        return None
    tally = ", ".join(f"{count:,} {status}" for status, count in statuses.items()) or "no rows"
    reasons = dict.fromkeys(row.message or row.sanitizer_said for row in rows)
    return Conclusion(
        2, f"Failed: the sweep has no winner ({tally}).", notes=[*filter(None, reasons)][:5]
    )
