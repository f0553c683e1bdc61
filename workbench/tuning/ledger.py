"""A sweep's rows, and which of them win."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from workbench.kernel.kernel import Kernel
from workbench.measuring.problems import Problem, UsersCall
from workbench.model.configs import Config
from workbench.observing.sanitizer import Robust
from workbench.tuning.rows import Row, thorough
from workbench.workers.devices import DeviceChoice

Register = Callable[[Any, str, str, str, Any], None]
"""Takes a shader, its new name, an operator's name, a device, and a registry or None."""


@dataclass(frozen=True, kw_only=True)
class Live:
    """What a sweep has only in the process that ran it."""

    shader: Kernel
    problem_of: Callable[[Config], Problem] | None
    register: Register
    given: UsersCall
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
    live: Live | None = None

    def config(self, row: Row) -> Config:
        return Config(zip(self.keys, row.values, strict=True))

    def values(self, row: Row, problem: bool) -> dict[Any, Any]:
        """The problem's, or else the shader's, part of a row's configuration."""
        return {k: v for k, v in self.config(row).items() if (k in self.problem_keys) == problem}

    def part(self, row: Row, problem: bool) -> str:
        """The same as text, to group rows by."""
        return repr(list(self.values(row, problem).values()))

    def eligible(self, rows: list[Row]) -> list[Row]:
        """A configuration that is wrong or unsound for one problem is ruled out for all."""
        part = self.part
        wrong = {part(row, False) for row in rows if row.status in ("wrong_answer", "unsound")}
        return [r for r in rows if r.median_us is not None and part(r, False) not in wrong]

    def winner(self, rows: list[Row]) -> Row:
        part = self.part
        fastest: dict[str, float] = defaultdict(lambda: math.inf)
        by_config = defaultdict(list)
        for row in rows:
            fastest[part(row, True)] = min(fastest[part(row, True)], row.time_us)
            by_config[part(row, False)].append(row)
        if len(fastest) == 1:
            rematched = {row.problem for row in rows if row.finalist}
            contenders = (row for row in rows if row.finalist or row.problem not in rematched)
            return min(contenders, key=lambda row: row.time_us)

        def standing(tried: list[Row]) -> tuple[int, float]:
            slowdowns = (max(r.time_us, 1e-9) / max(fastest[part(r, True)], 1e-9) for r in tried)
            return -len(tried), statistics.geometric_mean(slowdowns)

        return max(min(by_config.values(), key=standing), key=lambda row: row.time_us)

    def best_among(self, rows: list[Row]) -> Row | None:
        """Of one device's rows."""
        eligible = self.eligible(rows)
        return self.winner(thorough(eligible)) if eligible else None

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
