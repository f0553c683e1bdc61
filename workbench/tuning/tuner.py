"""The loop of a sweep: choose, build, prune, check, time, store, and rematch the finalists."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from workbench.api.shader import Shader
from workbench.inspection.inspecting import inspect_many
from workbench.kernel import specializing
from workbench.measuring.bench import Bench, Entrant, Outcome, Problem
from workbench.model.errors import WorkbenchError
from workbench.model.expressions import Config
from workbench.model.options import Settings
from workbench.model.records import digest
from workbench.model.threads import attempt_all
from workbench.tuning.cluster import RemoteBench
from workbench.tuning.spaces import Budget, Point, Space
from workbench.tuning.strategies import Grid
from workbench.tuning.sweep_result import TIMINGS, Row, Sweep
from workbench.workers.compilers import pool_size
from workbench.workers.devices import DeviceChoice

_FINALISTS = 5
_FINAL_ROUNDS = 3
_TIMED_BATCH = 8


@dataclass(frozen=True, kw_only=True)
class Tuner:
    """Fills `result` for one model of device, or for statistics alone if `bench` is None."""

    result: Sweep
    shader: Shader
    space: Space
    search: Grid
    budget: Budget
    bench: Bench | RemoteBench | None
    problem_of: Callable[[Config], Problem]
    inspector: tuple[DeviceChoice] | None
    prune: Callable[[Mapping[str, Any]], str | None]
    settings: Settings
    stored: Mapping[str, Row]
    """Rows of an earlier run, by key."""
    announce: Callable[[list[Row], bool], None]
    """Takes rows that are done, and whether they are new or changed."""

    def run(self) -> None:
        rows: list[Row] = []
        best: dict[str, float] = defaultdict(lambda: math.inf)
        first: dict[str, float] = {}
        built: dict[str, Any] = {}
        deadline, fresh = time.monotonic() + self.budget.seconds, False
        batch = self.search.batch if deadline == math.inf else min(self.search.batch, _TIMED_BATCH)
        while points := self.search.ask(int(min(batch, self.budget.trials - len(rows)))):
            for point, row in self._try(points, best, built):
                new = row["key"] not in self.stored
                fresh |= new
                rows.append(row)
                self.result._rows.append(row)
                self.announce([row], new)
                cost = row.get("median_us")
                if cost is not None:
                    best[row["problem"]] = min(best[row["problem"]], cost)
                    # Relative, so that a search does not simply favour small problems.
                    cost /= first.setdefault(row["problem"], max(cost, 1e-9))
                self.search.tell(point, cost)
                if time.monotonic() > deadline:
                    break
            if time.monotonic() > deadline:
                break
        for problem in best if fresh or not any(row["finalist"] for row in rows) else ():
            self._final(
                [r for r in rows if r["problem"] == problem and r.get("median_us") is not None],
                built,
            )

    def _try(
        self, points: list[Point], best: Mapping[str, float], built: dict[str, Any]
    ) -> Iterator[tuple[Point, Row]]:
        pending = {}
        for point in points:
            row = self._blank(self.space.config(point))
            if row["key"] in self.stored:
                yield point, self.stored[row["key"]] | {"values": row["values"]}
            else:
                pending[point] = row
        started = time.perf_counter()
        configs = [self.space.config(point) for point in pending]
        shaders = dict(zip(pending, self._build(configs, built), strict=True))
        self._add_statistics(shaders, pending)
        entrants = {}
        for (point, row), config in zip(pending.items(), configs, strict=True):
            shader = shaders[point]
            if isinstance(shader, WorkbenchError):
                row |= _outcome(shader)
            elif reason := self.inspector and self.prune(row):
                row |= {"status": "pruned", "message": reason}
            elif self.bench is not None:
                entrants[Entrant(shader, config, self.problem_of(config))] = point
                continue
            yield point, row
        if self.bench is not None and entrants:
            self.bench.build_ahead(list(entrants))
            self.result.times_s["building"] += time.perf_counter() - started
            for entrant, outcome in self.bench.evaluate_all(list(entrants), lambda p: best[p.key]):
                yield entrants[entrant], pending[entrants[entrant]] | _outcome(outcome)

    def _blank(self, config: Config) -> Row:
        origin = self.bench.origin if self.bench else {}
        problem = self.problem_of(config).key if self.bench else ""
        device, driver = origin.get("device"), origin.get("driver")
        return {
            "key": digest([config, problem, device, driver]),
            "values": list(config.values()),
            "problem": problem,
            "status": "ok",
            "message": "",
            "finalist": False,
            "device": device,
            "driver": driver,
        }

    def _build(self, configs: list[Config], built: dict[str, Any]) -> list[Shader | WorkbenchError]:
        """Compile in parallel. Configurations that differ only in specialization share a module."""
        base, problem_keys = self.shader, self.result._problem_keys
        compiled = [
            k for k in self.space.axes if specializing.role(base, k) in specializing.COMPILED
        ]
        sources = [{key: config[key] for key in compiled} for config in configs]
        new = {repr(each): each for each in sources if repr(each) not in built}
        threads = pool_size(self.settings)
        built.update(zip(new, attempt_all(base.configure, new.values(), threads), strict=True))

        def specialize(index: int) -> Shader:
            module = built[repr(sources[index])]
            if isinstance(module, WorkbenchError):
                raise module
            rest = {k: v for k, v in configs[index].items() if k not in (*compiled, *problem_keys)}
            shader: Shader = module.configure(rest)
            return shader

        return list(attempt_all(specialize, range(len(configs)), threads))

    def _add_statistics(self, shaders: dict[Point, Any], rows: dict[Point, Row]) -> None:
        """Where statistics are all that is asked for, a refusal replaces the shader."""
        points = [point for point, each in shaders.items() if isinstance(each, Shader)]
        if self.inspector is None or not points:
            return
        found = inspect_many([shaders[point] for point in points], self.inspector[0], False)
        for point, inspection in zip(points, found, strict=True):
            if not isinstance(inspection, WorkbenchError):
                rows[point] |= inspection._summary
                rows[point]["target"] = f"{inspection.target}, {inspection.compiler}"
            elif self.bench is None:
                shaders[point] = inspection

    def _final(self, rows: list[Row], built: dict[str, Any]) -> None:
        """The fastest of many is also the luckiest, so the leaders are timed again, together."""
        if self.bench is None or len(rows) < 2:
            return
        finalists: list[Row] = []
        for _ in range(_FINAL_ROUNDS):
            ranked = sorted(rows, key=lambda row: row["median_us"])
            if any(ranked[0] is each for each in finalists):
                break
            finalists = ranked[:_FINALISTS]
            configs = [Config(self.result._config(row)) for row in finalists]
            shaders = self._build(configs, built)
            entrants = [
                Entrant(shader, config, self.problem_of(config))
                for shader, config in zip(shaders, configs, strict=True)
                if isinstance(shader, Shader)
            ]
            try:
                outcomes = self.bench.rematch(entrants) if len(entrants) == len(finalists) else []
            except WorkbenchError:
                return  # Their first measurements stand.
            former = [row for row in rows if row["finalist"]]
            for row in former:
                row["finalist"] = False
            for row, outcome in zip(finalists, outcomes, strict=False):
                row |= _outcome(outcome) | {"finalist": True}
            self.announce(former + finalists, True)


def _outcome(outcome: Outcome) -> Row:
    if isinstance(outcome, WorkbenchError):
        return {"status": outcome.status, "message": str(outcome)}
    row = outcome._row()
    return {key: row[key] for key in (*TIMINGS, "samples", "stopped_by")}
