"""Running a sweep's candidates on the GPUs of a Dask cluster, one worker for each GPU."""

import io
import pickle
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from workbench.data.values import owner_of
from workbench.device.devices import DeviceChoice
from workbench.errors import CrashError, DeviceLostError, SetupError, WorkbenchError
from workbench.measure.bench import Outcome
from workbench.sanitizer.robustness import Robust
from workbench.settings import options
from workbench.settings.options import Settings
from workbench.shader.provenance import Provenance
from workbench.tuning.stations import BestOf, LocalStation, Sanitized
from workbench.workload.problems import Problem
from workbench.workload.workload import Workload

_PATIENCE_S = 30.0
"""How long a model of GPU may be without any worker before its candidates count as lost."""
_POLL_S = 0.02

StationCall = Callable[[LocalStation, list[Workload]], list[Outcome]]
"""What a worker does with some workloads, on its own station."""


class _Setup(NamedTuple):
    sweep: int
    device: DeviceChoice
    settings: Settings
    timeout_s: float

    def station(self) -> LocalStation:
        """A worker's station: under the sweep's options, but on the worker's own device."""
        settings = {**self.settings, "vulkan.device": options.current()["vulkan.device"]}
        return LocalStation(self.device, settings, self.timeout_s)


_stations: dict[int, LocalStation] = {}
_problems: dict[tuple[int, int], Problem] = {}
"""On a worker, these two hold the sweep and the problem in hand."""
_working = threading.Lock()
"""A worker may have several threads, but it has one GPU."""


def _alone(best_us: float, station: LocalStation, workloads: list[Workload]) -> list[Outcome]:
    return [station.alone(workloads[0], best_us)]


def _work(problem: bytes, payload: bytes) -> bytes:
    call, setup, number, candidates = pickle.loads(payload)
    with _working:
        if setup.sweep not in _stations:
            _stations.clear()
            _stations[setup.sweep] = setup.station()
        if (key := (setup.sweep, number)) not in _problems:
            _problems.clear()
            _problems[key] = pickle.loads(problem)
        workloads = [
            Workload(name, shader, config, _problems[key]) for name, shader, config in candidates
        ]
        outcomes = call(_stations[setup.sweep], workloads)
    return pickle.dumps([_bare(each) for each in outcomes])


def _bare(outcome: Outcome) -> Outcome:
    """The outcome without the shader and the outputs, which a row does not need."""
    measurement, fault = outcome.measurement, outcome.fault
    return replace(
        outcome,
        measurement=measurement and replace(measurement, shader=None),
        fault=fault and type(fault)(str(fault)),
        verdict=outcome.verdict and replace(outcome.verdict, outputs=None, wrong={}),
    )


def _origin(setup: _Setup) -> Provenance:
    return setup.station().origin


def _addresses(dask_scheduler: Any) -> list[str]:
    return list(dask_scheduler.workers)


def _dumps(value: Any) -> bytes:
    """Pickle a value, functions too. Views of one array stay so: steps share data by them."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, item: Any) -> Any:
            if (owner := owner_of(item)) is not None and owner is not item:
                offset = item.ctypes.data - owner.ctypes.data
                return np.ndarray, (item.shape, item.dtype, owner, offset, item.strides)
            return super().reducer_override(item)

    file = io.BytesIO()
    Pickler(file).dump(value)
    return file.getvalue()


def _model(origin: Provenance) -> tuple[str, str]:
    return origin["device"], origin["driver"]


class _Cluster:
    """Knows each worker's GPU. A worker that restarts may have a new name and a new address."""

    def __init__(self, client: Any, setup: _Setup) -> None:
        self.client, self.setup = client, setup
        self.origins: dict[str, Provenance | None] = client.run(_origin, setup)

    def workers_with(self, origin: Provenance) -> set[str]:
        alive = self.client.run_on_scheduler(_addresses)
        for address in (each for each in alive if each not in self.origins):
            with suppress(OSError):  # It has died again, or is still starting.
                found = self.client.run(_origin, self.setup, workers=[address], on_error="return")
                for answer in found.values():
                    if not isinstance(answer, OSError):
                        self.origins[address] = None if isinstance(answer, Exception) else answer
        known = ((each, self.origins.get(each)) for each in alive)
        return {address for address, theirs in known if theirs and _model(theirs) == _model(origin)}


@dataclass(eq=False)
class _Task:
    """One call for some worker, and what came of it."""

    workloads: Sequence[Workload]
    problem: Any
    payload: bytes
    future: Any = None
    workers: set[str] = field(default_factory=set)
    outcomes: list[Outcome] = field(default_factory=list)

    def collect(self) -> bool:
        from distributed import KilledWorker

        try:
            if self.future is None or not self.future.done():
                return False
            self.outcomes = pickle.loads(self.future.result(timeout=5))
        except TimeoutError:
            return False  # Its worker died with the result, which Dask now computes again.
        except KilledWorker:
            self.fail(CrashError("Every Dask worker that was given this candidate died."))
        return True

    def fail(self, fault: WorkbenchError) -> None:
        self.outcomes = [Outcome(fault=fault) for _ in self.workloads]


class ClusterStation:
    """The workers that have one model of GPU. Dask gives a dead worker's task to another."""

    def __init__(self, cluster: _Cluster, origin: Provenance) -> None:
        self._cluster, self._patience_s = cluster, _PATIENCE_S
        self._problems: dict[Problem, Any] = {}
        self.origin, self.device_s, self.rested_s = origin, 0.0, 0.0

    def build_ahead(self, workloads: Sequence[Workload]) -> None:
        """Do nothing: which worker gets a candidate is not known, so each builds its own."""

    def rehearse(self, workload: Workload) -> WorkbenchError | None:
        (found,) = self._call(lambda on, own: [Outcome(fault=on.rehearse(own[0]))], [workload])
        return found.fault

    def sanitize(self, workload: Workload, robust: Robust) -> Sanitized:
        (found,) = self._call(lambda on, own: [on.sanitize(own[0], robust)], [workload])
        return found if isinstance(found, Sanitized) else Sanitized(fault=found.fault)

    def measure(self, workloads: Sequence[Workload]) -> list[Outcome]:
        return self._call(LocalStation.measure, workloads)

    def each(
        self, workloads: Sequence[Workload], best_us: BestOf
    ) -> Iterator[tuple[Workload, Outcome]]:
        waiting, running = list(workloads), list[_Task]()
        room = 2 * max(len(self._cluster.workers_with(self.origin)), 1)
        try:
            while waiting or running:
                while waiting and len(running) < room:
                    each = waiting.pop(0)
                    running.append(self._task(partial(_alone, best_us(each)), [each]))
                done = self._first_done(running)
                running.remove(done)
                yield done.workloads[0], done.outcomes[0]
        finally:
            self._cluster.client.cancel([each.future for each in running if each.future])

    def _call(self, call: StationCall, workloads: Sequence[Workload]) -> list[Outcome]:
        return self._first_done([self._task(call, workloads)]).outcomes

    def _task(self, call: StationCall, workloads: Sequence[Workload]) -> _Task:
        problem, cluster = workloads[0].problem, self._cluster
        if problem not in self._problems:
            # A task, not scattered data: the scheduler can make it again when a worker dies.
            self._problems[problem] = cluster.client.submit(bytes, _dumps(problem), pure=False)
        candidates = [(each.name, each.shader, each.config) for each in workloads]
        payload = _dumps((call, cluster.setup, id(problem), candidates))
        return _Task(workloads, self._problems[problem], payload)

    def _place(self, tasks: list[_Task]) -> bool:
        """Submit the tasks that no living worker may take. False if there is no worker."""
        alive = self._cluster.workers_with(self.origin)
        for each in tasks:
            if alive and alive.isdisjoint(each.workers):
                each.workers = alive
                each.future = self._cluster.client.submit(
                    _work, each.problem, each.payload, workers=list(alive), pure=False
                )
        return bool(alive)

    def _first_done(self, tasks: list[_Task]) -> _Task:
        """A task with its outcomes. If no worker returns for a long while, they say so."""
        last_seen = time.monotonic()
        while (
            has_workers := self._place(tasks)
        ) or time.monotonic() - last_seen < self._patience_s:
            if has_workers:
                last_seen, self._patience_s = time.monotonic(), _PATIENCE_S
            until = time.monotonic() + 1
            while time.monotonic() < until:
                if done := next((each for each in tasks if each.collect()), None):
                    return done
                time.sleep(_POLL_S)
        self._patience_s = 0
        tasks[0].fail(DeviceLostError(f"No Dask worker with {self.origin['device']} is left."))
        return tasks[0]


def cluster_stations(
    client: Any, device: DeviceChoice, settings: Settings, timeout_s: float
) -> list[ClusterStation]:
    """One for each model of GPU and driver in the cluster."""
    cluster = _Cluster(client, _Setup(time.time_ns(), device, dict(settings), timeout_s))
    models = {_model(each): each for each in cluster.origins.values() if each}
    if not models:
        raise SetupError("The Dask cluster has no workers. Start one for each GPU.")
    return [ClusterStation(cluster, origin) for origin in models.values()]
