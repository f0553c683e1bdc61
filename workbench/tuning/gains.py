"""What a sweep's winner gains over the configuration that the sweep started from."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from workbench.measuring.ratios import Ratio, margin_between_runs, margin_side_by_side, verdict
from workbench.model.configs import in_words
from workbench.model.results import duration
from workbench.tuning.rows import Row
from workbench.tuning.sweep_result import Sweep, ledger_of


class Gain(NamedTuple):
    winner: Mapping[Any, Any]
    """The configuration, without the problem's keys."""
    sentences: list[str]


def gains_of(sweep: Sweep) -> list[Gain]:
    """One for each device that has a winner."""
    return [_gain(sweep, best) for best in ledger_of(sweep).winners()]


def _gain(sweep: Sweep, best: Row) -> Gain:
    ledger = ledger_of(sweep)
    own = [row for row in ledger.rows if row.device == best.device]
    start = [r for r in own if ledger.start and [*ledger.values(r, False).values()] == ledger.start]
    said, rival = [], "the start"
    contenders = [ledger.rows[index] for index in sorted(ledger.contenders())]
    valid = [row for row in contenders if row.device == best.device]
    if not any(row is each for row in start for each in valid):
        failed = next((row.status for row in start if row.status != "ok"), "ruled out")
        why = f"cannot win ({failed})" if start else "is not among the rows"
        said.append(f"The shader as it was given {why}.")
        start = [row for row in valid if ledger.part(row, False) == ledger.part(valid[0], False)]
        rival = "the first configuration that worked"
    rival += f" ({in_words(ledger.values(start[0], False))})"
    if ledger.part(start[0], False) == ledger.part(best, False):
        return Gain(ledger.values(best, False), [*said, f"The winner is {rival}."])
    before = {ledger.part(row, True): row for row in start if row.median_us}
    for row in own:
        old = before.get(ledger.part(row, True))
        if old and row.median_us and ledger.part(row, False) == ledger.part(best, False):
            size = f"At {in_words(ledger.values(row, True))}, the" if ledger.problem_keys else "The"
            said.append(
                f"{size} winner is {old.time_us / row.time_us:.3g}× as fast as {rival}: "
                f"{duration(row.time_us)} against {duration(old.time_us)}. {_basis(old, row)}"
            )
            if _is_noise(sweep, old, row):
                said.append("That difference may be noise.")
    return Gain(ledger.values(best, False), said)


def _basis(old: Row, new: Row) -> str:
    if old.finalist and new.finalist:
        return "The two were timed side by side."
    if "abandoned" in (old.stopped_by, new.stopped_by):
        return "That is rough: the slower one was timed apart, and abandoned after a few samples."
    return "The two were timed in separate runs."


def _is_noise(sweep: Sweep, old: Row, new: Row) -> bool:
    kind = sweep.provenance.get("device_kind", "")
    if old.finalist and new.finalist:
        margin = margin_side_by_side(kind, sweep.options["profiler.tie_margin"])
    else:
        margin = margin_between_runs(kind)
    low = (old.low_us or old.time_us) / (new.high_us or new.time_us)
    high = (old.high_us or old.time_us) / (new.low_us or new.time_us)
    return verdict(Ratio(old.time_us / new.time_us, low, high), margin) in ("tie", "unclear")
