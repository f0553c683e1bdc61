"""Running a sweep's candidates on the GPUs of a Dask cluster, one worker for each GPU."""

import io
import pickle
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from workbench.execution.residents import Buffer, Texture
from workbench.measuring.bench import Bench, Entrant, Outcome, Problem
from workbench.measuring.measurement import Measurement
from workbench.model import options
from workbench.model.errors import CrashError, DeviceLostError, SetupError, WorkbenchError
from workbench.model.options import Settings
from workbench.workers.devices import DeviceChoice

_PATIENCE_S = 30.0
"""How long a model of GPU may be without any worker before its candidates count as lost."""
_POLL_S = 0.02

_kept: dict[str, Any] = {}
"""On a worker: the bench and the problem of the sweep in hand."""


def _settings(shipped: Mapping[str, Any]) -> Settings:
    """The sweep's options, but the worker's own choice of device."""
    return {**shipped, "vulkan.device": options.current()["vulkan.device"]}


def _describe(device: DeviceChoice, shipped: Mapping[str, Any], dask_worker: Any) -> Any:
    return dask_worker.name, Bench(device, _settings(shipped), 1.0).origin


def _work(method: str, setup: bytes, problem: bytes, payload: bytes) -> bytes:
    if _kept.get("setup") != setup:
        _, device, shipped, timeout_s = pickle.loads(setup)
        _kept.clear()
        _kept.update(setup=setup, bench=Bench(device, _settings(shipped), timeout_s))
    key, pairs, best_us = pickle.loads(payload)
    if _kept.get("key") != key:
        _kept.update(key=key, problem=pickle.loads(problem))
    entrants = [Entrant(shader, config, _kept["problem"]) for shader, config in pairs]
    bench: Bench = _kept["bench"]
    found = (
        bench.rematch(entrants) if method == "rematch" else [bench.evaluate(entrants[0], best_us)]
    )
    return pickle.dumps(
        [replace(m, shader=None) if isinstance(m, Measurement) else _bare(m) for m in found]
    )


def _bare(fault: WorkbenchError) -> WorkbenchError:
    return type(fault)(str(fault))


def _dumps(value: Any) -> bytes:
    """Pickles functions too, and device data as its content."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, item: Any) -> Any:
            if isinstance(item, Buffer):
                content = item.numpy()
                return (bytes, (content.tobytes(),)) if item._untyped else content.__reduce__()
            if isinstance(item, Texture):
                return _texture, (item.numpy(), item.format, vars(item.sampler))
            return super().reducer_override(item)

    file = io.BytesIO()
    Pickler(file).dump(value)
    return file.getvalue()


def _texture(array: Any, form: str | None, sampler: dict[str, str]) -> Texture:
    return Texture(array, format=form, **sampler)


def _addresses(dask_scheduler: Any) -> dict[Any, str]:
    return {worker.name: address for address, worker in dask_scheduler.workers.items()}


@dataclass(eq=False)
class _Ticket:
    """One call for some worker, and what came of it."""

    entrants: Sequence[Entrant]
    call: tuple[Any, ...]
    future: Any = None
    workers: set[str] = field(default_factory=set)
    results: list[Any] = field(default_factory=list)

    def collect(self) -> bool:
        from distributed import KilledWorker

        try:
            if self.future is None or not self.future.done():
                return False
            found = pickle.loads(self.future.result(timeout=5))
        except TimeoutError:
            return False  # Its worker died with the result, which Dask now computes again.
        except KilledWorker:
            self.results = [CrashError("Every Dask worker that was given this candidate died.")]
            return True
        self.results = [
            replace(each, shader=entrant.shader) if isinstance(each, Measurement) else each
            for each, entrant in zip(found, self.entrants, strict=True)
        ]
        return True


class RemoteBench:
    """The workers that have one model of GPU. Dask gives a dead worker's task to another."""

    def __init__(self, client: Any, names: list[Any], origin: dict[str, Any], setup: bytes) -> None:
        self._client, self._names, self._setup = client, names, setup
        self._problems: dict[str, Any] = {}
        self._patience_s = _PATIENCE_S
        self.origin, self.device_s = origin, 0.0

    def build_ahead(self, entrants: Sequence[Entrant]) -> None:
        """Which worker gets a candidate is not known ahead, so each builds before it times."""

    def evaluate_all(
        self, entrants: Sequence[Entrant], best_us: Callable[[Problem], float]
    ) -> Iterator[tuple[Entrant, Outcome]]:
        waiting, running = list(entrants), list[_Ticket]()
        try:
            while waiting or running:
                while waiting and len(running) < 2 * len(self._names):
                    each = waiting.pop(0)
                    running.append(self._ticket("evaluate", [each], best_us(each.problem)))
                done = self._first_done(running)
                running.remove(done)
                yield done.entrants[0], done.results[0]
        finally:
            self._client.cancel([each.future for each in running if each.future])

    def rematch(self, entrants: Sequence[Entrant]) -> list[Measurement]:
        found = self._first_done([self._ticket("rematch", entrants, 0.0)]).results
        if isinstance(found[0], WorkbenchError):
            raise found[0]
        return found

    def _ticket(self, method: str, entrants: Sequence[Entrant], best_us: float) -> _Ticket:
        problem = entrants[0].problem
        if problem.key not in self._problems:
            # A task, not scattered data: the scheduler can make it again when a worker dies.
            self._problems[problem.key] = self._client.submit(bytes, _dumps(problem), pure=False)
        payload = _dumps((problem.key, [(each.shader, each.config) for each in entrants], best_us))
        return _Ticket(entrants, (method, self._setup, self._problems[problem.key], payload))

    def _place(self, tickets: list[_Ticket]) -> bool:
        """Submit the tickets that no living worker may take. False if there is no worker."""
        # A worker that is restarted keeps its name, but not its address.
        known = self._client.run_on_scheduler(_addresses)
        alive = {known[name] for name in self._names if name in known}
        for each in tickets:
            if alive and alive.isdisjoint(each.workers):
                each.workers = alive
                each.future = self._client.submit(
                    _work, *each.call, workers=list(alive), pure=False
                )
        return bool(alive)

    def _first_done(self, tickets: list[_Ticket]) -> _Ticket:
        """A ticket with its results. If no worker returns for a long while, they say so."""
        last_seen = time.monotonic()
        while (manned := self._place(tickets)) or time.monotonic() - last_seen < self._patience_s:
            last_seen = time.monotonic() if manned else last_seen
            until = time.monotonic() + 1
            while time.monotonic() < until:
                if done := next((each for each in tickets if each.collect()), None):
                    return done
                time.sleep(_POLL_S)
        self._patience_s = 0
        tickets[0].results = [
            DeviceLostError(f"No Dask worker with {self.origin['device']} is left.")
        ]
        return tickets[0]


def remote_benches(
    client: Any, device: DeviceChoice, settings: Settings, timeout_s: float
) -> list[RemoteBench]:
    """One bench for each model of GPU and driver in the cluster."""
    models: dict[tuple[str, str], list[Any]] = defaultdict(list)
    origins = {}
    for name, origin in client.run(_describe, device, dict(settings)).values():
        models[origin["device"], origin["driver"]].append(name)
        origins[origin["device"], origin["driver"]] = origin
    if not models:
        raise SetupError("The Dask cluster has no workers. Start one for each GPU.")
    setup = pickle.dumps((time.time_ns(), device, dict(settings), timeout_s))
    return [RemoteBench(client, names, origins[model], setup) for model, names in models.items()]
