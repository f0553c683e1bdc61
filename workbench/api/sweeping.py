"""`sweep`: turning its arguments into problems, benches and a place to store rows."""

import hashlib
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack

import numpy as np

from workbench.analysis.summary import COLUMNS
from workbench.analysis.targets import find_target
from workbench.api.history import History
from workbench.api.shader import Shader
from workbench.execution.running import dispatch_timeout
from workbench.execution.workspace import Step
from workbench.inspection.inspecting import default_inspector
from workbench.kernel import provenance, specializing
from workbench.measuring.bench import Bench, Problem
from workbench.measuring.checks import Tolerance
from workbench.measuring.sampling import with_mode
from workbench.model import options
from workbench.model.errors import ArgumentError, WorkbenchError, suggest
from workbench.model.expressions import Config, WatchedConfig, of_config
from workbench.model.records import digest, plain
from workbench.model.threads import progress_bar
from workbench.model.values import raw_bytes
from workbench.tuning.cluster import remote_benches
from workbench.tuning.spaces import Space, as_budget
from workbench.tuning.strategies import strategy_for
from workbench.tuning.sweep_result import Row, Sweep
from workbench.tuning.tuner import Tuner
from workbench.workers.devices import DeviceChoice


class Tuning(TypedDict, total=False):
    """The keyword arguments that say how a sweep proceeds."""

    where: Any
    strategy: str
    budget: Any
    seed: int
    prune: Mapping[str, int] | Callable[[Mapping[str, Any]], Any] | None
    target: DeviceChoice
    store: History | str | os.PathLike[str] | None
    client: Any
    progress: bool | Callable[[Sweep, int], None]
    mode: str | None
    device: DeviceChoice
    timeout_s: float | None


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """What a configuration's problem consists of."""

    data: Any
    """All that tells it from another problem."""
    steps: Callable[[Shader, Config], Sequence[Step]]
    expect: Mapping[Any, Any] | None
    tolerance: Tolerance
    flops: Any
    bytes: Any


def sweep(
    shader: Any,
    space: Mapping[Any, Iterable[Any]] | None = None,
    args: Any = None,
    size: Any = None,
    *,
    groups: Any = None,
    push: bytes | None = None,
    expect: Any = None,
    rtol: float | None = None,
    atol: float | None = None,
    flops: Any = None,
    bytes: Any = None,
    **how: Unpack[Tuning],
) -> Sweep:
    """Check and time a shader, or an operator, over a space of configurations.

    `size`, `groups`, `args`, `expect`, `flops` and `bytes` may be functions of the configuration.
    """
    if not isinstance(shader, Shader):
        if not hasattr(shader, "sweep"):
            raise ArgumentError(
                f"sweep takes a shader or an operator, not {type(shader).__name__}."
            )
        result: Sweep = shader.sweep(space, args, **how)
        return result
    size_of, groups_of = of_config(size), of_config(groups)

    def inputs(config: Config) -> Inputs:
        given, expected = of_config(args)(config), of_config(expect)(config)

        def steps(built: Shader, config: Config) -> list[Step]:
            return [Step(built, given, size=size_of(config), groups=groups_of(config), push=push)]

        return Inputs(
            data=[given, expected, push, rtol, atol],
            steps=steps,
            expect=expected,
            tolerance=Tolerance(rtol, atol),
            flops=flops,
            bytes=bytes,
        )

    sized = (lambda _: True) if callable(args) else (lambda _: False)
    return run_sweep(shader.name, shader, space, None if args is None else inputs, sized, how)


def run_sweep(
    name: str,
    shader: Shader,
    axes: Any,
    inputs: Callable[[Config], Inputs] | None,
    is_problem_key: Callable[[Any], bool],
    how: Tuning,
) -> Sweep:
    for key in how.keys() - Tuning.__annotations__.keys():
        raise ArgumentError(f"There is no argument {key!r}.{suggest(key, Tuning.__annotations__)}")
    space, budget = Space(axes, how.get("where")), as_budget(how.get("budget"))
    problem_keys = [key for key in space.axes if specializing.role(shader, key) is None]
    for key in problem_keys:
        if not is_problem_key(key):
            raise specializing.unknown_key(shader, key)
    settings = with_mode(options.current(), how.get("mode"))
    benches, inspector = _places(how, settings, timed=inputs is not None)
    searches = [
        strategy_for(how.get("strategy", "grid"), space, how.get("seed", 0)) for _ in benches
    ]
    origin = provenance.of_shader(shader) | (
        benches[0].origin if benches[0] else {"options": dict(settings)}
    )
    result = Sweep(
        name=name,
        provenance=origin,
        times_s={"building": 0.0},
        _keys=list(space.axes),
        _problem_keys=problem_keys,
        _shader=shader,
        _problem_of=_problems(shader, space, problem_keys, inputs),
    )
    prune = _pruner(how.get("prune"))
    journal = _Journal(result, how, inspector)
    total = int(min(len(space.points), budget.trials)) * len(benches)
    progress, started = how.get("progress", True), time.perf_counter()
    with progress_bar(total, name, progress is True) as bar:

        def announce(rows: list[Row], new: bool) -> None:
            if new:
                journal.write(rows)
            bar.update(len(result._rows) - bar.n)
            if callable(progress):
                progress(result, total)

        try:
            for bench, search in zip(benches, searches, strict=True):
                Tuner(
                    result=result,
                    shader=shader,
                    space=space,
                    search=search,
                    budget=budget,
                    bench=bench,
                    problem_of=result._problem_of,
                    inspector=inspector,
                    prune=prune,
                    settings=settings,
                    stored=journal.stored,
                    announce=announce,
                ).run()
        except KeyboardInterrupt:
            result.interrupted = True
    result.times_s["total"] = time.perf_counter() - started
    result.times_s["measuring"] = sum(bench.device_s for bench in benches if bench)
    journal.close()
    return result


def _places(
    how: Tuning, settings: Any, timed: bool
) -> tuple[list[Any], tuple[DeviceChoice] | None]:
    """The benches that time, or [None]; and where statistics come from, if they are wanted."""
    device, target = how.get("device"), how.get("target")
    if find_target(device):
        return [None], (device,)
    if not timed and target is None:
        raise ArgumentError(
            "A sweep needs args to time the shader, or target= for statistics alone."
        )
    inspector: tuple[DeviceChoice] | None = None
    if target is not None or how.get("prune") is not None:
        inspector = (default_inspector(device) if target is None else target,)
    if not timed:
        return [None], inspector
    timeout_s = dispatch_timeout(how.get("timeout_s"), settings)
    if how.get("client") is not None:
        return remote_benches(how["client"], device, settings, timeout_s), inspector
    return [Bench(device, settings, timeout_s)], inspector


def _problems(
    shader: Shader, space: Space, keys: list[Any], inputs: Callable[[Config], Inputs] | None
) -> Callable[[Config], Problem]:
    """Makes each problem once. Configurations share one unless its inputs tell them apart."""
    known = specializing.settings_of(shader)
    defaults = {key: known.get(key, values[0]) for key, values in space.axes.items()}
    made: dict[tuple[Any, ...], dict[str, Problem]] = {}

    def problem_of(config: Config) -> Problem:
        for deciding, problems in made.items():
            if found := problems.get(repr([config[key] for key in deciding])):
                return found
        assert inputs is not None
        watched = WatchedConfig(config)
        parts = vars(inputs(watched)).copy()
        own = {key: value for key, value in config.items() if key in keys or key in watched.read}
        followed = {key: value for key, value in own.items() if key not in keys}
        if followed and parts["expect"] is None:
            raise ArgumentError(
                f"args depends on {', '.join(map(str, followed))}, which changes the shader, so "
                "the shader as it was given cannot be the reference. Pass expect= too."
            )
        # Inputs that follow a define or a constant suit only a shader that has the same one.
        reference = shader
        with suppress(WorkbenchError):  # The rows of these configurations will say why.
            reference = shader.configure(followed)
        default = Config(defaults | own)
        geometry = [(step.size, step.groups) for step in parts["steps"](reference, default)]
        work = [of_config(parts[name])(default) for name in ("flops", "bytes")]
        key = digest([own, geometry, work, _fingerprint(parts.pop("data"))])
        problem = Problem(key=key, default=(reference, default), **parts)
        made.setdefault(tuple(own), {})[repr(list(own.values()))] = problem
        return problem

    return problem_of


def _fingerprint(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {repr(key): _fingerprint(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_fingerprint(each) for each in value]
    if isinstance(value, bytes | bytearray | memoryview) or hasattr(value, "__array__"):
        array = np.ascontiguousarray(value)
        return [str(array.dtype), array.shape, hashlib.sha256(raw_bytes(array).data).hexdigest()]
    return repr(value)


def _pruner(prune: Any) -> Callable[[Mapping[str, Any]], str | None]:
    """Gives the reason to drop a row, judged by its statistics."""
    if callable(prune):
        return lambda row: (
            "Pruned on its statistics."
            if "target" in row and prune(Config({name: row[name] for name in COLUMNS}))
            else None
        )
    if not isinstance(prune or {}, Mapping):
        raise ArgumentError('prune is a function, or limits such as {"spills": 0}.')
    limits = dict(prune or {})
    for name in limits.keys() - set(COLUMNS):
        raise ArgumentError(f"prune names {name!r}, which is none of {', '.join(COLUMNS)}.")

    def reason(row: Mapping[str, Any]) -> str | None:
        # NVIDIA counts no spills, but they show as scratch memory.
        known = {**row, "spills": row.get("scratch_bytes")} if row.get("spills") is None else row
        over = (name for name, most in limits.items() if (known.get(name) or 0) > most)
        return next((f"{name} is over {limits[name]}: {known[name]}." for name in over), None)

    return reason


class _Journal:
    """Writes each row as it is done. The same sweep on the same file finds its rows again."""

    def __init__(self, result: Sweep, how: Tuning, inspector: Any) -> None:
        store, origin = how.get("store"), result.provenance
        self._result = result
        self._database = None
        self.stored: dict[str, Row] = {}
        if store is not None:
            self._database = (store if isinstance(store, History) else History(store))._database
            timing = {
                k: v
                for k, v in origin["options"].items()
                if k.startswith(("profiler.", "vulkan.robust"))
            }
            prune = how.get("prune")
            self._key = digest(
                [
                    [origin[key] for key in (*provenance.BUILD, "source", "compiler")],
                    list(origin["includes"].values()),
                    [result.name, result._keys, timing, inspector, how.get("timeout_s")],
                    prune if isinstance(prune, Mapping) else bool(prune),
                ]
            )
            self._number = self._save(interrupted=True)
            rows = self._database.trials(self._number).items()
            # A lost device says nothing about a candidate, and a function may now prune otherwise.
            again = ("device_lost", "pruned") if callable(prune) else ("device_lost",)
            self.stored = {key: row for key, row in rows if row["status"] not in again}

    def _save(self, interrupted: bool) -> int:
        assert self._database is not None
        record = plain(self._result._record() | {"interrupted": interrupted})
        return self._database.add("sweep", self._result.name, record, self._key)

    def write(self, rows: list[Row]) -> None:
        if self._database is not None:
            self._database.put_trials(self._number, {row["key"]: plain(row) for row in rows})

    def close(self) -> None:
        if self._database is not None:
            self._save(self._result.interrupted)
