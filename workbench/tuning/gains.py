"""What a sweep's winner gains over the configuration that the sweep started from."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from workbench.measuring.ratios import CPU_MARGIN, Ratio, margin_between_runs, verdict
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

    def keys_of(row: Row, problem: bool) -> dict[Any, Any]:
        return {
            k: v for k, v in ledger.config(row).items() if (k in ledger.problem_keys) == problem
        }

    own = [row for row in ledger.rows if row.device == best.device]
    start = [r for r in own if ledger.start and list(keys_of(r, False).values()) == ledger.start]
    said, rival = [], "the start"
    contenders = [ledger.rows[index] for index in sorted(ledger.contenders())]
    valid = [row for row in contenders if row.device == best.device]
    if not any(row is each for row in start for each in valid):
        failed = next((row.status for row in start if row.status != "ok"), "ruled out")
        why = f"cannot win ({failed})" if start else "is not among the rows"
        said.append(f"The shader as it was given {why}.")
        start = [row for row in valid if ledger.part(row, False) == ledger.part(valid[0], False)]
        rival = "the first configuration that worked"
    rival += f" ({_listed(keys_of(start[0], False))})"
    if ledger.part(start[0], False) == ledger.part(best, False):
        return Gain(keys_of(best, False), [*said, f"The winner is {rival}."])
    before = {ledger.part(row, True): row for row in start if row.median_us}
    for row in own:
        old = before.get(ledger.part(row, True))
        if old and row.median_us and ledger.part(row, False) == ledger.part(best, False):
            size = f"At {_listed(keys_of(row, True))}, the" if ledger.problem_keys else "The"
            said.append(
                f"{size} winner is {old.time_us / row.time_us:.3g}× as fast as {rival}: "
                f"{duration(row.time_us)} against {duration(old.time_us)}. {_basis(old, row)}"
            )
            if _is_noise(sweep, old, row):
                said.append("That difference may be noise.")
    return Gain(keys_of(best, False), said)


def _basis(old: Row, new: Row) -> str:
    if old.finalist and new.finalist:
        return "The two were timed side by side."
    if "abandoned" in (old.stopped_by, new.stopped_by):
        return "That is rough: the slower one was timed apart, and abandoned after a few samples."
    return "The two were timed in separate runs."


def _is_noise(sweep: Sweep, old: Row, new: Row) -> bool:
    kind, margin = sweep.provenance.get("device_kind", ""), sweep.options["profiler.tie_margin"]
    margin = max(margin, CPU_MARGIN * (kind == "cpu"))
    margin = margin if old.finalist and new.finalist else margin_between_runs(kind)
    low = (old.low_us or old.time_us) / (new.high_us or new.time_us)
    high = (old.high_us or old.time_us) / (new.low_us or new.time_us)
    return verdict(Ratio(old.time_us / new.time_us, low, high), margin) in ("tie", "unclear")


def _listed(config: Mapping[Any, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in config.items())
