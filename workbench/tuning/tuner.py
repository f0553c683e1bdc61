"""The loop of a sweep: choose, build, prune, check, time and store, and then hold the finals."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from time import monotonic

from workbench.data.configs import Config
from workbench.errors import ArgumentError, WorkbenchError
from workbench.tuning.baselines import Baselines
from workbench.tuning.batches import Batches
from workbench.tuning.building import Builder, Built
from workbench.tuning.contenders import Contender
from workbench.tuning.finals import Finals
from workbench.tuning.journal import Journal
from workbench.tuning.pruning import Inspector
from workbench.tuning.rows import SETTLED, Row
from workbench.tuning.spaces import Budget, Point, Space
from workbench.tuning.strategies import Grid
from workbench.tuning.sweep_result import Sweep
from workbench.workload.workload import Workload

_RANDOM_REHEARSALS = 24
_MOST_SIZES = 32
"""Beyond the budget, the best is tried at more problem sizes only until it has this many."""
_SOME_SIZES = "The budget ended before it had run at every problem size, so it may fail at others."


@dataclass(kw_only=True)
class Tuner:
    """Fills `result` for one model of device, or with statistics alone if `baselines` is None.

    `announce` is called whenever rows have changed, and `say` with what is being done.
    """

    result: Sweep
    space: Space
    search: Grid
    budget: Budget
    builder: Builder
    baselines: Baselines | None
    """The shader as given, with the station and the problems that candidates share with it."""
    inspector: Inspector | None
    journal: Journal | None
    announce: Callable[[], None]
    say: Callable[[str], None]
    _points: dict[Contender, Point] = field(default_factory=dict)
    _trials: list[Contender] = field(default_factory=list)
    _best_us: dict[str, float] = field(default_factory=lambda: defaultdict(lambda: math.inf))
    _first_us: dict[str, float] = field(default_factory=dict)
    _call_is_sound: bool = False

    def run(self) -> None:
        """Search, and hold the finals. A budget may have kept the best from a size it fails at."""
        self._search()
        while self.baselines is not None:
            while points := self._sizes_left():
                self.say("trying the best at the other sizes")
                for trial in self._measure(self._build(points)):
                    self._add(trial)
            self.say("deciding among the finalists")
            Finals(baselines=self.baselines, candidates=self._trials, publish=self._publish).run()
            if not self._sizes_left():  # The finals can make another configuration the best.
                return

    def _sizes_left(self) -> list[Point]:
        """The points of the best configuration that have not been tried."""
        ledger = self.result.ledger
        best = ledger.best_among([each.row for each in self._trials])
        if best is None:
            return []
        tried = {self._points[each]: each.row for each in self._trials}
        point = next(point for point, row in tried.items() if row is best)
        left = (each for each in self.space.varied(point, ledger.problem_keys) if each not in tried)
        room = max(_MOST_SIZES - len(ledger.rows_like(best)), 0)
        points = list(itertools.islice(left, room))
        if not points and next(left, None):
            best.warnings = tuple(dict.fromkeys([*best.warnings, _SOME_SIZES]))
        return points

    def _search(self) -> None:
        """Try batch after batch, until the space or the budget is used up."""
        batches = Batches(self.budget.seconds, self.builder.threads, self.search.batch)
        while points := self.search.ask(
            int(min(batches.size, self.budget.trials - len(self._trials)))
        ):
            started = monotonic()
            self.say(f"building {len(points)}")
            trials = self._build(points)
            building_s = monotonic() - started
            self.result.times_s["building"] += building_s
            self.say("measuring")
            for trial in self._measure(trials):
                self._add(trial)
                # What is built is worth measuring, for as long again as building it took.
                if batches.overrun_s > building_s:
                    return
            if batches.overrun_s > 0:
                return
            batches.note(len(points), monotonic() - started)

    def _add(self, trial: Contender) -> None:
        """Put a finished row into the result, and tell the search of it."""
        row, cost = trial.row, trial.row.median_us
        self._trials.append(trial)
        self.result.ledger.rows.append(row)
        self.result.reused += trial.reused
        self._publish([row])
        if cost is not None:
            self._note_time(row)
            # Relative, so that a search does not simply favour small problems.
            cost /= self._first_us.setdefault(row.problem, cost)
        self.search.tell(self._points[trial], cost)

    def _publish(self, rows: Sequence[Row]) -> None:
        if self.journal is not None:
            self.journal.write(rows)
        self.announce()

    def _note_time(self, row: Row) -> None:
        self._best_us[row.problem] = min(self._best_us[row.problem], row.time_us)

    def _build(self, points: list[Point]) -> list[Contender]:
        """Compile, prune and reuse, and have the driver build those that are left to measure."""
        configs = [self.space.config(point) for point in points]
        trials = list(map(self._begin, points, configs, self.builder.build(configs)))
        self._add_statistics([each for each in trials if each.shader])
        if (baselines := self.baselines) is None:
            return trials
        for each in trials:
            if each.row.status == "ok" and baselines.vetting.is_due_first(each):
                baselines.vet(each)
                each.reused = each.row.is_unsound and bool(each.earlier and each.earlier.findings)
        self._reuse([each for each in trials if each.row.status == "ok"])
        if waiting := _waiting(trials):
            given = baselines.to_build([each.row for each in waiting.values()])
            baselines.station.build_ahead([*waiting, *given])
        return trials

    def _measure(self, trials: list[Contender]) -> Iterator[Contender]:
        """Each trial once its row is done. The shader as given follows the first of a size."""
        baselines, waiting = self.baselines, _waiting(trials)
        for trial in (each for each in trials if each.workload not in waiting):
            # A run that is stopped keeps the baselines that came with its reused rows.
            if baselines and trial.row.median_us and baselines.beside(trial.row).reused:
                baselines.measure(trial.row)
            yield trial
        if baselines is None or not waiting:
            return
        for workload, outcome in baselines.station.each(
            list(waiting), lambda e: self._best_us[waiting[e].row.problem]
        ):
            trial = waiting[workload]
            if outcome.fault is not None:
                self._fail(trial, outcome.fault)
            else:
                self._call_is_sound = True
                trial.record(outcome)
            baselines.refuse_racy_reference(trial)
            baselines.vet_if_unlike(trial)
            yield trial
            baselines.measure(trial.row)

    def _begin(self, point: Point, config: Config, built: Built) -> Contender:
        row = Row(values=list(config.values()), problem="", device=None, driver=None)
        if baselines := self.baselines:
            posed, origin = baselines.problems.of(config), baselines.station.origin
            row.problem, row.elements = posed.label, posed.elements
            row.device, row.driver = origin["device"], origin["driver"]
        trial = Contender(row)
        self._points[trial] = point
        if isinstance(built, WorkbenchError):
            self._fail(trial, built)
        elif baselines:
            trial.workload = baselines.problems.workload(built, config)
            trial.shader = trial.workload.dispatched_shader()
        else:
            trial.shader = built
        if self.journal is not None:
            trial.earlier = self.journal.enter(trial, config)
        return trial

    def _add_statistics(self, trials: list[Contender]) -> None:
        inspector = self.inspector
        for trial in trials:
            old = trial.earlier
            if old and old.target and (inspector is None or old.target == inspector.label):
                trial.row.summarise(old.summary)
                trial.row.target, trial.row.doubts = old.target, old.doubts
        if inspector is None:
            return
        faults = inspector.add_statistics([each for each in trials if not each.row.target])
        for trial in trials:
            if fault := faults.get(trial):
                # A row can do without statistics only if it is timed, and nothing depends on them.
                if self.baselines is None or inspector.prune:
                    trial.row.fail(fault)
                continue
            if reason := inspector.reason_to_prune(trial.row):
                trial.row.status, trial.row.message = "pruned", reason
            was_stored, is_done = trial not in faults, self.baselines is None or bool(reason)
            trial.reused = was_stored and is_done

    def _reuse(self, trials: list[Contender]) -> None:
        """Take over the rows that an earlier run has settled.

        An abandoned row's rough time stands only as long as some other row is faster.
        """
        stored = [(t, t.earlier) for t in trials if t.earlier and t.earlier.status in SETTLED]
        for trial, earlier in sorted(stored, key=lambda pair: pair[1].time_us):
            is_beaten = self._best_us[trial.row.problem] < earlier.time_us
            if earlier.stopped_by != "abandoned" or is_beaten:
                trial.row.repeat(earlier)
                trial.reused = self._call_is_sound = True
                self._note_time(trial.row)

    def _fail(self, trial: Contender, fault: WorkbenchError) -> None:
        """Record a fault in its row; or raise it, if the arguments fit no configuration."""
        if isinstance(fault, ArgumentError) and not self._call_is_sound:
            if not any(map(self._can_start, self._others(self._points[trial]))):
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
        if (baselines := self.baselines) is None:
            return True
        return baselines.station.rehearse(baselines.problems.workload(built, config)) is None


def _waiting(trials: list[Contender]) -> dict[Workload, Contender]:
    """The trials that are still to be measured, by workload."""
    return {t.workload: t for t in trials if t.workload and t.row.status == "ok" and not t.reused}
