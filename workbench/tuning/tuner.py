"""The loop of a sweep: choose, build, prune, check, time, store, and rematch the finalists."""

import itertools
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from workbench.kernel.kernel import Kernel
from workbench.measuring.problems import Entrant
from workbench.model.addresses import is_remote
from workbench.model.configs import Config
from workbench.model.errors import (
    ArgumentError,
    CrashError,
    UnreachableError,
    UnsoundError,
    WorkbenchError,
    WrongAnswerError,
)
from workbench.tuning.building import Builder, Built
from workbench.tuning.journal import Journal
from workbench.tuning.posing import Problems
from workbench.tuning.pruning import Inspector
from workbench.tuning.rows import Row, thorough
from workbench.tuning.spaces import Budget, Point, Space
from workbench.tuning.stations import Station
from workbench.tuning.strategies import Grid
from workbench.tuning.sweep_result import Sweep, ledger_of
from workbench.tuning.vetting import Vetting

_FINALISTS = 5
_FINAL_ROUNDS = 3
_TIMED_BATCH = 8
_RANDOM_REHEARSALS = 24
_SETTLED = ("ok", "wrong_answer")
"""The statuses that are reused. The others may be the machine's doing, or cost nothing to find."""


@dataclass(eq=False)
class _Contender:
    point: Point
    row: Row
    shader: Kernel | None = None
    entrant: Entrant | None = None
    earlier: Row | None = None
    """A stored row that was decided by just the same things."""
    reused: bool = False


@dataclass(kw_only=True)
class Tuner:
    """Fills `result` for one model of device, or with statistics alone if `station` is None."""

    result: Sweep
    space: Space
    search: Grid
    budget: Budget
    builder: Builder
    station: Station | None
    problems: Problems | None
    inspector: Inspector | None
    journal: Journal | None
    vetting: Vetting
    announce: Callable[[], None]
    _trials: list[_Contender] = field(default_factory=list)
    _best_us: dict[str, float] = field(default_factory=lambda: defaultdict(lambda: math.inf))
    _call_is_sound: bool = False

    def run(self) -> None:
        first_us: dict[str, float] = {}
        deadline = time.monotonic() + self.budget.seconds
        batch = self.search.batch if deadline == math.inf else min(self.search.batch, _TIMED_BATCH)
        while points := self.search.ask(int(min(batch, self.budget.trials - len(self._trials)))):
            for trial in self._try(points):
                row, cost = trial.row, trial.row.median_us
                self._trials.append(trial)
                ledger_of(self.result).rows.append(row)
                self.result.reused += trial.reused
                self._publish([row])
                if cost is not None:
                    self._note_time(row)
                    # Relative, so that a search does not simply favour small problems.
                    cost /= first_us.setdefault(row.problem, cost)
                self.search.tell(trial.point, cost)
                if time.monotonic() > deadline:
                    break
            if time.monotonic() > deadline:
                break
        for problem in list(self._best_us):
            timed = [t for t in self._trials if t.row.problem == problem and t.row.median_us]
            if not (all(t.reused for t in timed) and any(t.row.finalist for t in timed)):
                self._final(timed)
        if self.vetting.whom == "finalists":
            self._vet_finalists()

    def _publish(self, rows: Sequence[Row]) -> None:
        if self.journal is not None:
            self.journal.write(rows)
        self.announce()

    def _note_time(self, row: Row) -> None:
        self._best_us[row.problem] = min(self._best_us[row.problem], row.time_us)

    def _try(self, points: list[Point]) -> Iterator[_Contender]:
        started, configs = time.perf_counter(), [self.space.config(point) for point in points]
        trials = list(map(self._begin, points, configs, self.builder.build(configs)))
        self._add_statistics([each for each in trials if each.shader])
        if self.vetting.whom == "all":
            self._rule_out_unsound([each for each in trials if each.row.status == "ok"])
        self._reuse([each for each in trials if each.entrant and each.row.status == "ok"])
        waiting = {
            t.entrant: t for t in trials if t.entrant and t.row.status == "ok" and not t.reused
        }
        building_s = time.perf_counter() - started
        yield from (each for each in trials if each.entrant not in waiting)
        if self.station is None or not waiting:
            return
        started = time.perf_counter()
        self.station.build_ahead(list(waiting))
        self.result.times_s["building"] += building_s + time.perf_counter() - started
        for entrant, outcome in self.station.each(
            list(waiting), lambda e: self._best_us[waiting[e].row.problem]
        ):
            trial = waiting[entrant]
            if outcome.measurement and outcome.verdict:
                self._call_is_sound = True
                trial.row.record(outcome.measurement, outcome.verdict)
            elif outcome.fault is not None:
                self._fail(trial, outcome.fault)
            yield trial

    def _begin(self, point: Point, config: Config, built: Built) -> _Contender:
        origin = self.station.origin if self.station else {}
        label = self.problems.of(config).label if self.problems else ""
        row = Row(
            values=list(config.values()),
            problem=label,
            device=origin.get("device"),
            driver=origin.get("driver"),
        )
        trial = _Contender(point, row)
        if isinstance(built, WorkbenchError):
            self._fail(trial, built)
        else:
            trial.entrant = self._entrant(built, config)
            trial.shader = trial.entrant.dispatched_shader() if trial.entrant else built
        if self.journal is not None:
            trial.earlier = self.journal.enter(row, config, trial.shader, trial.entrant)
        return trial

    def _entrant(self, shader: Kernel, config: Config) -> Entrant | None:
        if self.problems is None:
            return None
        return Entrant(shader.name, shader, config, self.problems.of(config).problem)

    def _add_statistics(self, trials: list[_Contender]) -> None:
        inspector = self.inspector
        for trial in trials:
            old = trial.earlier
            if old and old.target and (inspector is None or old.target == inspector.label):
                trial.row.summarise(old.summary)
                trial.row.target, trial.row.doubts = old.target, old.doubts
        if inspector is None:
            return
        lacking = [(each, each.shader) for each in trials if each.shader and not each.row.target]
        found = inspector.add_statistics(
            [t.row for t, _ in lacking], [shader for _, shader in lacking]
        )
        faults = dict(zip((trial for trial, _ in lacking), found, strict=True))
        for trial in trials:
            if fault := faults.get(trial):
                # A row can do without statistics only if it is timed, and nothing depends on them.
                if self.station is None or inspector.prune:
                    trial.row.fail(fault)
                continue
            if reason := inspector.reason_to_prune(trial.row):
                trial.row.status, trial.row.message = "pruned", reason
            was_stored, is_done = trial not in faults, self.station is None or bool(reason)
            trial.reused = was_stored and is_done

    def _vet(self, trial: _Contender) -> None:
        if self.station is not None and trial.entrant is not None:
            self.vetting.vet(self.station, trial.entrant, trial.row, trial.earlier)

    def _rule_out_unsound(self, trials: list[_Contender]) -> None:
        """Before they are timed, so that none runs with its overruns uncontained."""
        for trial in trials:
            self._vet(trial)
            if trial.row.sound is False:
                trial.row.fail(UnsoundError(trial.row.sanitizer_said))

    def _vet_finalists(self) -> None:
        """And the best, which is none if it had no rival, or is the best only over all sizes."""
        timed = [each for each in self._trials if each.row.median_us is not None]
        ledger = ledger_of(self.result)
        best = ledger.best_among([each.row for each in self._trials])
        for trial in timed:
            row = trial.row
            if row.finalist or (best and ledger.part(row, False) == ledger.part(best, False)):
                self._vet(trial)
                self._publish([row])

    def _reuse(self, trials: list[_Contender]) -> None:
        """An abandoned row's rough time stands only as long as some other row is faster."""
        stored = [(t, t.earlier) for t in trials if t.earlier and t.earlier.status in _SETTLED]
        for trial, earlier in sorted(stored, key=lambda pair: pair[1].time_us):
            if (
                earlier.stopped_by != "abandoned"
                or self._best_us[trial.row.problem] < earlier.time_us
            ):
                trial.row.repeat(earlier)
                trial.reused = self._call_is_sound = True
                self._note_time(trial.row)

    def _fail(self, trial: _Contender, fault: WorkbenchError) -> None:
        """Arguments that fit no configuration are a mistake in the call, which raises once."""
        if isinstance(fault, ArgumentError) and not self._call_is_sound:
            if not any(map(self._can_start, self._others(trial.point))):
                raise fault
            self._call_is_sound = True
        trial.row.fail(fault)

    def _others(self, point: Point) -> Iterator[Point]:
        """Points that differ from this one in each axis in turn, and then some from anywhere."""
        for axis, values in enumerate(self.space.axes.values()):
            for index in sorted({0, len(values) // 2, len(values) - 1} - {point[axis]}):
                if self.space.allows(other := (*point[:axis], index, *point[axis + 1 :])):
                    yield other
        yield from itertools.islice(self.space.shuffled(0), _RANDOM_REHEARSALS)

    def _can_start(self, point: Point) -> bool:
        config = self.space.config(point)
        (built,) = self.builder.build([config])
        if isinstance(built, WorkbenchError):
            return False
        entrant = self._entrant(built, config)
        return self.station is None or entrant is None or self.station.rehearse(entrant) is None

    def _final(self, trials: list[_Contender]) -> None:
        """The fastest of many is also the luckiest, so the leaders are timed again, together."""
        finalists: list[_Contender] = []
        for _ in range(_FINAL_ROUNDS):
            timed = {id(each.row): each for each in trials if each.row.median_us}
            eligible = thorough([each.row for each in timed.values()])
            ranked = [timed[id(row)] for row in sorted(eligible, key=lambda row: row.time_us)]
            if self.station is None or len(ranked) < 2 or ranked[0] in finalists:
                return
            finalists = ranked[:_FINALISTS]
            outcomes = self.station.measure([each.entrant for each in finalists if each.entrant])
            faults = {t: o.fault for t, o in zip(finalists, outcomes, strict=True) if o.fault}
            if other := [f for f in faults.values() if not isinstance(f, WrongAnswerError)]:
                # Their first measurements stand, unless a new connection lets them run.
                said = f"It could not be timed again beside the other leaders: {other[0]}"
                for each in finalists:
                    each.row.warnings = tuple(dict.fromkeys([*each.row.warnings, said]))
                self._publish([each.row for each in finalists])
                is_elsewhere = is_remote(finalists[0].row.device or "")
                if not (is_elsewhere and isinstance(other[0], UnreachableError | CrashError)):
                    return
                finalists = []
                continue
            changed = [each.row for each in trials if each.row.finalist or each in finalists]
            for row in changed:
                row.finalist = False
            for trial, outcome in zip(finalists, outcomes, strict=True):
                if outcome.measurement and outcome.verdict:
                    trial.row.record(outcome.measurement, outcome.verdict)
                    trial.row.finalist = True
                elif outcome.fault is not None:
                    trial.row.fail(outcome.fault)  # It was right once, and is not now: a race.
            finalists = [] if faults else finalists
            self._publish(changed)
