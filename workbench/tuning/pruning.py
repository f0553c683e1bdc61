"""A sweep's compiler statistics, and dropping candidates on them."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import Any

from workbench.data.configs import Config, WatchedConfig
from workbench.device.devices import DeviceChoice
from workbench.errors import ArgumentError, WorkbenchError
from workbench.inspection.inspecting import inspect_many, inspector_label
from workbench.inspection.summary import COLUMNS
from workbench.tuning.contenders import Contender
from workbench.tuning.rows import Row

Prune = Mapping[str, float] | Callable[[Mapping[str, Any]], Any] | None
_READS = "prune reads"


class Inspector:
    """A target or a device that is asked for statistics."""

    def __init__(self, choice: DeviceChoice, prune: Prune) -> None:
        if not (prune is None or callable(prune) or isinstance(prune, Mapping)):
            raise ArgumentError('prune is a function, or limits such as {"spills": 0}.')
        for name, most in prune.items() if isinstance(prune, Mapping) else ():
            if name not in COLUMNS:
                raise ArgumentError(f"prune names {name!r}, which is none of {', '.join(COLUMNS)}.")
            if not isinstance(most, Real):
                raise ArgumentError(f"prune takes a number for {name}, not {most!r}.")
        self.target, self.prune = choice, prune

    @cached_property
    def label(self) -> str:
        return inspector_label(self.target)

    def add_statistics(self, trials: Sequence[Contender]) -> dict[Contender, WorkbenchError | None]:
        """Write each shader's statistics into its row. Gives each one's error, or None."""
        shaders = {each: each.shader for each in trials if each.shader}
        inspected = inspect_many(list(shaders.values()), self.target, False)
        faults: dict[Contender, WorkbenchError | None] = dict.fromkeys(shaders)
        for trial, found in zip(shaders, inspected, strict=True):
            if isinstance(found, WorkbenchError):
                faults[trial] = found
                continue
            trial.row.summarise(found.figures)
            trial.row.target, trial.row.doubts = self.label, (*found.warnings, *found.report.notes)
        return faults

    def reason_to_prune(self, row: Row) -> str | None:
        known = row.summary
        # A stored row may have been judged by another function.
        row.doubts = tuple(each for each in row.doubts if not each.startswith(_READS))
        if callable(self.prune):
            return "Pruned on its statistics." if self._rejects(self.prune, row) else None
        for name, most in (self.prune or {}).items():
            if name == "spills" and most == 0 and known[name] is None:
                name = "scratch_bytes"  # Spills that a driver does not count still show there.
            if (value := known[name]) is None:
                raise ArgumentError(
                    f"prune sets a limit on {name}, which {self.label} does not report. "
                    + " ".join(row.doubts)
                )
            if value > most:
                return f"{name} is over {most}: {value}."
        return None

    def _rejects(self, prune: Callable[[Config], Any], row: Row) -> bool:
        """Ask a prune function. It may read a missing figure, unless that makes it raise."""
        watched = WatchedConfig(Config(row.summary))

        def doubts() -> list[str]:
            missing = (n for n in COLUMNS if n in watched.keys_read() and row.summary[n] is None)
            return [f"{_READS} {name}, which {self.label} does not report." for name in missing]

        try:
            answer = prune(watched)
        except TypeError:
            if doubts():
                raise ArgumentError(doubts()[0]) from None
            raise
        row.doubts = (*row.doubts, *doubts())
        return bool(answer)
