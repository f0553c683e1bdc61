"""A sweep in a history file: each row is written as it is done, and found again by a later run."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from workbench.kernel.kernel import Kernel, recipe_of
from workbench.kernel.provenance import Provenance, how_built
from workbench.measuring.fingerprints import Fingerprints, of_kernel
from workbench.measuring.problems import Entrant
from workbench.model.configs import Config
from workbench.model.errors import ArgumentError, StoreError
from workbench.model.records import digest, plain
from workbench.store.database import Database
from workbench.tuning.ledger import Ledger
from workbench.tuning.posing import Problems
from workbench.tuning.pruning import Prune
from workbench.tuning.rows import Row
from workbench.tuning.sweep_result import Sweep, ledger_of, live_of

_DECISIVE = ("profiler.", "vulkan.robust_access", "vulkan.validation")
_RULES = 3
"""Raise it when a check can give another verdict than before, so that no entry is resumed."""


class SweepRecord(msgspec.Struct):
    """What is stored of a sweep, beside its rows."""

    name: str
    provenance: Provenance
    interrupted: bool
    times_s: dict[str, float]
    keys: list[Any]
    problem_keys: list[Any]
    reused: int = 0
    start: list[Any] | None = None
    why_interrupted: str = ""
    baselines: list[Row] | None = None
    """None in a record from before the shader as given was timed."""


def record_of(sweep: Sweep) -> SweepRecord:
    ledger = ledger_of(sweep)
    return SweepRecord(
        sweep.name,
        sweep.provenance,
        sweep.interrupted,
        sweep.times_s,
        ledger.keys,
        ledger.problem_keys,
        sweep.reused,
        ledger.start,
        sweep.why_interrupted,
        list(ledger.baselines),
    )


def sweep_from(record: SweepRecord, rows: Iterable[object]) -> Sweep:
    stored = msgspec.convert(list(rows), list[Row])
    ledger = Ledger(
        keys=record.keys, problem_keys=record.problem_keys, start=record.start, rows=stored
    )
    if record.baselines is None:
        _take_baselines_from_rows(ledger)
    else:
        ledger.baselines.extend(record.baselines)
    return Sweep(
        _ledger=ledger,
        name=record.name,
        provenance=record.provenance,
        interrupted=record.interrupted,
        times_s=record.times_s,
        reused=record.reused,
        why_interrupted=record.why_interrupted,
    )


def _take_baselines_from_rows(ledger: Ledger) -> None:
    """Migrate a record without baselines: its rows of the shader as given stand for them."""
    ledger.baselines.extend(filter(ledger.is_as_given, ledger.rows))
    for row in ledger.rows:
        given = ledger.baseline_of(row)
        row.is_excused = row.status == "ok" and given is not None and given.sound is False
        if row.is_unsound and not row.message:
            row.message = f"Unsound. {row.sanitizer_said}"


def _is_another_run(held: Row | None, row: Row) -> bool:
    """Whether the row needs an entry of its own. Only a failure on the same inputs is replaced."""
    if held is None:
        return False
    if held.inputs and row.inputs and held.inputs != row.inputs:
        return True
    return held.status == "ok" and row.identity not in ("", held.identity)


class Journal:
    """An entry holds the runs of one shader on one problem, under one set of limits.

    The entry only groups rows. Whether one may be reused is decided by its own `identity`.
    """

    def __init__(
        self,
        database: Database,
        sweep: Sweep,
        problems: Problems | None,
        *,
        timeout_s: float,
        prune: Prune,
        fresh: bool,
    ) -> None:
        self._database, self._sweep, self._fresh = database, sweep, fresh
        self._prints, self._slots = Fingerprints(), Counter[str]()
        origin, shader = sweep.provenance, live_of(sweep).shader
        self._limits = [
            timeout_s,
            {k: v for k, v in origin["options"].items() if k.startswith(_DECISIVE)},
        ]
        self._earlier: dict[str, Row] = {}
        self._earlier_baselines: dict[str, Row] = {}
        self._open(
            digest(
                [
                    [sweep.name, ledger_of(sweep).keys, how_built(origin), origin["compiler"]],
                    [repr(recipe_of(shader).content), list(origin["includes"].values())],
                    [self._limits, prune if isinstance(prune, Mapping) else bool(prune)],
                    problems and [_RULES, self._prints.of_inputs(problems.first)],
                    problems and repr(problems.fixed_launch()),
                ]
            )
        )

    def enter(
        self, row: Row, config: Config, shader: Kernel | None, entrant: Entrant | None
    ) -> Row | None:
        """Give the row its place and its identity. Gives the earlier row with that identity."""
        slot = digest([config, row.device, row.driver])
        self._slots[slot] += 1  # Two passes may have one name.
        row.key = f"{slot} {self._slots[slot]}"
        if shader is None:
            return None
        with suppress(ArgumentError):  # The bench will say what is wrong.
            if entrant is not None:
                row.inputs = self._prints.of_inputs(entrant.problem)
            own = of_kernel(shader) if entrant is None else self._prints.of_entrant(entrant)
            row.identity = digest([own, row.device, row.driver, self._limits])
        while _is_another_run(self._held.get(row.key), row):
            self._open(digest([self._key, row.key, row.inputs, row.identity]))
            self.write(ledger_of(self._sweep).rows)
        return self._earlier.get(f"{row.key} {row.identity}") if row.identity else None

    def enter_baseline(self, row: Row, entrant: Entrant) -> Row | None:
        """Give a row of the shader as given its identity. Gives the earlier one with that."""
        with suppress(ArgumentError):
            own = self._prints.of_entrant(entrant)
            row.identity = digest([own, row.device, row.driver, self._limits])
        return self._earlier_baselines.get(row.identity) if row.identity else None

    def write(self, rows: Sequence[Row]) -> None:
        """Rows that the entry has already are passed over."""
        if changed := {row.key: plain(row) for row in rows if row != self._held.get(row.key)}:
            self._database.put_trials(self._number or self._save(interrupted=True), changed)
            self._held.update({key: msgspec.convert(each, Row) for key, each in changed.items()})

    def close(self) -> None:
        self._save(self._sweep.interrupted)

    def _open(self, key: str) -> None:
        self._key, self._number = key, 0
        record, stored = ({}, {}) if self._fresh else self._database.under(key)
        try:
            self._held = msgspec.convert(stored, dict[str, Row])
            self._held_baselines = msgspec.convert(record.get("baselines") or [], list[Row])
        except msgspec.ValidationError as fault:
            raise StoreError(
                f"This sweep in {self._database.path} is damaged ({fault}). Pass fresh=True."
            ) from None
        self._earlier.update({f"{slot} {row.identity}": row for slot, row in self._held.items()})
        self._earlier_baselines.update({row.identity: row for row in self._held_baselines})

    def _save(self, interrupted: bool) -> int:
        if self._fresh and not self._number:
            self._database.retire(self._key)
        ledger = ledger_of(self._sweep)
        # The entry keeps the rows of sizes and devices that this run leaves out, and so these too.
        baselines = {ledger.place(row): row for row in (*self._held_baselines, *ledger.baselines)}
        record = msgspec.structs.replace(
            record_of(self._sweep), interrupted=interrupted, baselines=list(baselines.values())
        )
        self._number = self._database.add("sweep", self._sweep.name, plain(record), self._key)
        return self._number
