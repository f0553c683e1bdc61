"""A sweep in a history file: each row is written as it is done, and found again by a later run."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec

from workbench.data.configs import Config
from workbench.errors import ArgumentError, StoreError
from workbench.measure.fingerprints import Fingerprints, of_kernel
from workbench.results.database import Database, Revision
from workbench.results.records import Record, digest, plain
from workbench.shader.provenance import how_built
from workbench.tuning.contenders import Contender
from workbench.tuning.posing import Problems
from workbench.tuning.pruning import Prune
from workbench.tuning.rows import Row
from workbench.tuning.sweep_records import SweepRecord, row_from, row_record
from workbench.tuning.sweep_result import Sweep
from workbench.workload.workload import Workload

_DECISIVE = ("profiler.", "vulkan.robust_access", "vulkan.validation")
_RULES = 4
"""Raise it when a check can give another verdict than before, so that no entry is resumed."""


class Journal:
    """Writes one run of a sweep as an entry of its own, and offers it the rows of earlier runs.

    Runs of one shader on one problem, under one set of limits, share a key. That only groups them:
    whether a row may be reused is decided by its own `identity`. No run writes to another's entry,
    unless that was stopped and this run has every row of it.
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
        database.refuse_read_only()
        self._database, self._sweep, self._fresh = database, sweep, fresh
        self._prints, self._slots = Fingerprints(), Counter[str]()
        origin, shader = sweep.provenance, sweep.live.workload.shader
        self._limits = [
            timeout_s,
            {k: v for k, v in origin["options"].items() if k.startswith(_DECISIVE)},
        ]
        self._key = digest(
            [
                [sweep.name, sweep.ledger.keys, how_built(origin), origin["compiler"]],
                [repr(shader.recipe.content), list(origin["includes"].values())],
                [self._limits, prune if isinstance(prune, Mapping) else bool(prune)],
                problems and [_RULES, self._prints.of_inputs(problems.first)],
                problems and repr(problems.fixed_launch()),
            ]
        )
        self._earlier: dict[tuple[str, str], Row] = {}
        self._earlier_baselines: dict[str, Row] = {}
        self._stopped: _StoppedRun | None = None
        self._revision: Revision | None = None
        self._unwritten: dict[str, Row] = {}
        if not fresh:
            self._read_earlier_runs()

    def enter(self, trial: Contender, config: Config) -> Row | None:
        """Give its row a place and an identity. Gives the earlier row with that identity."""
        row, shader, workload = trial.row, trial.shader, trial.workload
        slot = digest([config, row.device, row.driver])
        self._slots[slot] += 1  # Two passes may have one name.
        row.key = f"{slot} {self._slots[slot]}"
        if shader is None:
            return None
        with suppress(ArgumentError):  # The bench will say what is wrong.
            if workload is not None:
                row.inputs = self._prints.of_inputs(workload.problem)
            own = of_kernel(shader) if workload is None else self._prints.of_workload(workload)
            row.identity = digest([own, row.device, row.driver, self._limits])
        return self._earlier.get((row.key, row.identity)) if row.identity else None

    def enter_baseline(self, row: Row, workload: Workload) -> Row | None:
        """Give a row of the shader as given its identity. Gives the earlier one with that."""
        with suppress(ArgumentError):
            own = self._prints.of_workload(workload)
            row.identity = digest([own, row.device, row.driver, self._limits])
        return self._earlier_baselines.get(row.identity) if row.identity else None

    def write(self, rows: Sequence[Row]) -> None:
        """Store rows that have changed. One that an earlier run has too waits for a new one.

        After a failure, such as a full disk, all wait for `close`.
        """
        self._unwritten.update({row.key: row for row in rows})
        if not self._sweep.why_not_stored and not all(map(self._is_known, rows)):
            self._save(interrupted=True)

    def close(self) -> None:
        """Store the sweep as it has ended. If that fails, its `why_not_stored` says so."""
        self._sweep.why_not_stored = ""
        self._save(self._sweep.interrupted, whole=True)

    def amend(self, row: Row) -> None:
        """Store what was learnt of a row after `close`, unless another run has the entry now."""
        if self._revision is not None and not self._sweep.why_not_stored:
            self._unwritten[row.key] = row
            self._save(self._sweep.interrupted, may_add=False)

    def _is_known(self, row: Row) -> bool:
        old = self._earlier.get((row.key, row.identity))
        return old is not None and (old.status, old.median_us) == (row.status, row.median_us)

    def _read_earlier_runs(self) -> None:
        """Gather their rows, back to the last run that was fresh. The newest of each counts."""
        try:
            for age, entry in enumerate(self._database.under(self._key)):
                record = msgspec.convert(entry.record, SweepRecord)
                rows = list(map(row_from, entry.trials.values()))
                for row in rows:
                    self._earlier.setdefault((row.key, row.identity), row)
                for row in map(row_from, record.baselines or ()):
                    self._earlier_baselines.setdefault(row.identity, row)
                if age == 0 and record.interrupted:
                    self._stopped = _StoppedRun(entry.revision, rows, record.fresh)
                if record.fresh:
                    return
        except (StoreError, ValueError, msgspec.ValidationError) as fault:
            raise StoreError(
                f"An earlier run of this sweep in {self._database.path} is damaged, or cannot be "
                f"read. To do without it, pass fresh=True (--fresh in a terminal). {fault}"
            ) from None

    def _save(self, interrupted: bool, whole: bool = False, may_add: bool = True) -> None:
        """Write the record, and the rows that have changed or with `whole` every row."""
        rows, stopped = self._sweep.ledger.rows, self._stopped
        if self._revision is None and stopped is not None and stopped.is_within(rows):
            self._revision, self._fresh, whole = stopped.revision, stopped.fresh, True
        record = plain(self._sweep.record_without_rows()) | {
            "interrupted": interrupted,
            "fresh": self._fresh,
        }
        try:
            written = None
            if self._revision is not None:
                trials = _trials(rows if whole else self._unwritten.values())
                written = self._database.update(self._revision, record, trials, whole)
            # It has no entry yet, or a run in another process took this one for stopped.
            if written is None and may_add:
                name = self._sweep.name
                written = self._database.add("sweep", name, record, _trials(rows), self._key)
        except StoreError as fault:
            self._sweep.why_not_stored = str(fault)
            return
        self._revision = written
        self._unwritten.clear()


class _StoppedRun(NamedTuple):
    """The newest earlier run, if it did not finish."""

    revision: Revision
    rows: list[Row]
    fresh: bool

    def is_within(self, rows: list[Row]) -> bool:
        """Whether these rows include its own, so that they can take its entry with no loss."""
        targets = {(row.key, row.identity): (None, row.target) for row in rows}
        return all(old.target in targets.get((old.key, old.identity), ()) for old in self.rows)


def _trials(rows: Iterable[Row]) -> dict[str, Record]:
    return {row.key: row_record(row) for row in rows}
