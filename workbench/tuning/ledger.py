"""A sweep's rows, and which of them win."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from workbench.data.configs import Config
from workbench.device.devices import DeviceChoice
from workbench.inspection.inspection import Inspection
from workbench.results.records import plain
from workbench.results.tagged import ObjectName
from workbench.sanitizer.robustness import Robust
from workbench.tuning.rows import Row, thorough
from workbench.workload.problems import Problem
from workbench.workload.workload import Workload

Register = Callable[[Any, str, str, str, Any], None]
"""Takes a shader, its new name, an operator's name, a device, and a registry or None."""


@dataclass(frozen=True, kw_only=True)
class Live:
    """What a sweep has only in the process that ran it."""

    workload: Workload
    problem_of: Callable[[Config], Problem] | None
    register: Register
    target: DeviceChoice
    """Where the statistics come from, if there are any."""
    timeout_s: float
    robust: Robust


@dataclass(frozen=True, kw_only=True)
class Ledger:
    """A sweep's rows, and what their values mean."""

    keys: list[Any]
    problem_keys: list[Any]
    """Those of `keys` that change the inputs, not the shader."""
    start: list[Any] | None = None
    """The given shader's values for the other keys."""
    rows: list[Row] = field(default_factory=list)
    baselines: list[Row] = field(default_factory=list)
    """The rows of the shader as given: one for each device and problem size."""
    inspected: dict[str, Inspection | None] = field(default_factory=dict)
    """Winners with their costs by line, by their values in words. None for one that has none."""
    live: Live | None = None

    def config(self, row: Row) -> Config:
        return Config(zip(self.keys, row.values, strict=True))

    def values(self, row: Row, problem: bool) -> dict[Any, Any]:
        """The problem's, or else the shader's, part of a row's configuration."""
        return {k: v for k, v in self.config(row).items() if (k in self.problem_keys) == problem}

    def part(self, row: Row, problem: bool) -> str:
        """What `values` gives, as text to group rows by."""
        return repr(list(self.values(row, problem).values()))

    def has_values(self, row: Row, wanted: dict[Any, Any]) -> bool:
        """Whether the row has these values. A list matches a tuple, and a pass its stored name."""
        config = self.config(row)
        return all(_matches(config[key], value) for key, value in wanted.items())

    def as_given(self, row: Row) -> list[Any]:
        """The values of the shader as given, at this row's problem size."""
        own = (key for key in self.keys if key not in self.problem_keys)
        config = self.config(row) | dict(zip(own, self.start or (), strict=False))
        return list(config.values())

    def is_as_given(self, row: Row) -> bool:
        """Whether the row has the configuration of the shader as given."""
        return self.start is not None and plain(row.values) == plain(self.as_given(row))

    def baseline_of(self, row: Row) -> Row | None:
        """The row of the shader as given, on this row's device and at its problem size."""
        place = self.place(row)
        return next((each for each in list(self.baselines) if self.place(each) == place), None)

    def place(self, row: Row) -> str:
        """The row's device and problem size, as text."""
        return repr([row.device, row.driver, plain(list(self.values(row, True).values()))])

    def rows_like(self, row: Row) -> list[Row]:
        """The rows of this row's configuration on its device, at every problem size."""
        part = self.part(row, False)
        return [
            r for r in list(self.rows) if r.device == row.device and self.part(r, False) == part
        ]

    def eligible(self, rows: list[Row]) -> list[Row]:
        """Those of these rows that were timed, and may win.

        A configuration that is wrong or unsound for one problem is ruled out for all. A row that
        could not be checked is ruled out where another could, and so is one that writes less than
        the shader as given. One that is unlike that shader counts only if it mends a finding of it.
        """
        every, baselines = list(self.rows), list(self.baselines)
        given = {(row.device, row.problem): row for row in baselines}
        failed = (row for row in every if row.status == "wrong_answer" or row.is_unsound)
        out = {(row.device, self.part(row, False)) for row in failed}
        checked = {(row.device, row.problem) for row in every + baselines if row.checked}

        def may_win(row: Row) -> bool:
            place = (row.device, row.problem)
            baseline = given.get(place, row)
            if (row.device, self.part(row, False)) in out or row.writes_less_than(baseline):
                return False
            return row.mends(baseline) if row.unlike else bool(row.checked or place not in checked)

        return [row for row in rows if row.median_us is not None and may_win(row)]

    def winner(self, rows: list[Row]) -> Row:
        """The fastest row; over several sizes, the slowest of the best configuration's."""
        part = self.part
        fastest: dict[str, float] = defaultdict(lambda: math.inf)
        by_config = defaultdict(list)
        for row in rows:
            fastest[part(row, True)] = min(fastest[part(row, True)], row.time_us)
            by_config[part(row, False)].append(row)
        if len(fastest) == 1:
            with_finals = {row.problem for row in rows if row.finalist}
            contenders = (row for row in rows if row.finalist or row.problem not in with_finals)
            return min(contenders, key=lambda row: row.time_us)

        def mean_slowdown(tried: list[Row]) -> tuple[int, float]:
            slowdowns = (max(r.time_us, 1e-9) / max(fastest[part(r, True)], 1e-9) for r in tried)
            return -len(tried), statistics.geometric_mean(slowdowns)

        return max(min(by_config.values(), key=mean_slowdown), key=lambda row: row.time_us)

    def best_among(self, rows: list[Row]) -> Row | None:
        """The winner among one device's rows, if any may win."""
        eligible = self.eligible(rows)
        return self.winner(thorough(eligible)) if eligible else None

    def vet_best(self, rows: list[Row], vet: Callable[[Row], None]) -> None:
        """Have the best of one device's rows vetted at every size, and the next while one fails."""
        while best := self.best_among(rows):
            timed = (row for row in self.rows_like(best) if row.median_us is not None)
            unvetted = next((row for row in timed if not row.sanitized_with), None)
            if unvetted is None:
                return
            vet(unvetted)

    def winners(self) -> list[Row]:
        """The best row of each device that has one."""
        return [row for row in map(self.best_among, self._by_device()) if row is not None]

    def winner_on(self, device: str | None) -> Row | None:
        return self.best_among([row for row in list(self.rows) if row.device == device])

    def contenders(self) -> set[int]:
        """The indices of the rows that were timed, and are not ruled out."""
        kept = {id(row) for rows in self._by_device() for row in thorough(self.eligible(rows))}
        return {index for index, row in enumerate(list(self.rows)) if id(row) in kept}

    def ranking(self) -> list[int]:
        """The rows' indices: the winner's first, then by time, and last those that cannot win."""
        rows, contenders = list(self.rows), self.contenders()
        winning = {(row.device, self.part(row, False)) for row in self.winners()}

        def rank(index: int) -> tuple[bool, bool, float]:
            row = rows[index]
            wins = (row.device, self.part(row, False)) in winning
            return index not in contenders, not wins, row.time_us

        return sorted(range(len(rows)), key=rank)

    def _by_device(self) -> list[list[Row]]:
        groups = defaultdict(list)
        for row in list(self.rows):
            groups[row.device].append(row)
        return list(groups.values())


def _matches(held: Any, wanted: Any) -> bool:
    if isinstance(held, list | tuple) and isinstance(wanted, list | tuple):
        return len(held) == len(wanted) and all(map(_matches, held, wanted))
    return bool(held == (plain(wanted) if isinstance(held, ObjectName) else wanted))
