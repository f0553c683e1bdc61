"""Checking and timing a sweep's candidates on one device. A Dask worker runs this same class."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from workbench.api.comparing import interleave
from workbench.api.shader import Shader
from workbench.execution.plans import Plan
from workbench.execution.workspace import Step, Workspace
from workbench.kernel import provenance
from workbench.measuring.checks import Tolerance
from workbench.measuring.measurement import Measurement
from workbench.measuring.profiling import Task, checked_outputs, leaves_elements, measured
from workbench.measuring.samples import FEWEST_SAMPLES, is_hopeless, stop_reason
from workbench.measuring.sampling import Sampler, rule_from
from workbench.measuring.verified import Verified
from workbench.model.errors import ArgumentError, OutOfMemoryError, WorkbenchError, WrongAnswerError
from workbench.model.expressions import Config, of_config
from workbench.model.options import Settings
from workbench.workers.devices import DEVICE_LOCK, DeviceChoice, choose, device_session

_HOPELESS = 2.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Problem:
    """One set of inputs. Without `expect`, the default configuration's output is the reference."""

    key: str
    steps: Callable[[Shader, Config], Sequence[Step]]
    default: tuple[Shader, Config]
    expect: Mapping[Any, Any] | None
    tolerance: Tolerance
    flops: Any
    bytes: Any
    """Numbers, or functions of the configuration."""

    def task(self, shader: Shader, config: Config) -> Task:
        return Task(
            name=shader.name,
            steps=self.steps(shader, config),
            tolerance=self.tolerance,
            flops=of_config(self.flops)(config),
            bytes=of_config(self.bytes)(config),
        )


@dataclass(frozen=True, eq=False)
class Entrant:
    shader: Shader
    config: Config
    problem: Problem


Outcome = Measurement | WorkbenchError


class NoReferenceError(ArgumentError):
    """The sweep cannot go on, since there is nothing to check its candidates against."""


class Bench:
    """Keeps one problem's inputs on the device, and uploads them again after a crash."""

    def __init__(self, device: DeviceChoice, settings: Settings, timeout_s: float) -> None:
        self._device, self._settings, self._timeout_s = device, settings, timeout_s
        self.origin = provenance.of_device(choose(device, settings).info, settings)
        self.device_s = 0.0
        """The time that the device has spent being measured."""
        self._problem: Problem | None = None
        self._workspace: Workspace | None = None
        self._expect: Mapping[Any, Any] | None = None
        self._timed: dict[Any, Measurement] = {}
        self._verified: Verified | None = None
        self._cold, self._poison, self._asked = True, False, False

    def build_ahead(self, entrants: Sequence[Entrant]) -> None:
        """Have the driver compile on every core now, so that nothing compiles while timing."""
        with DEVICE_LOCK:
            session, programs = device_session(self._device, self._settings), []
            for each in entrants:
                with suppress(WorkbenchError):
                    programs.append(each.shader._program(session.info))
            # If one of them kills the driver, it does so again alone, and gets its row then.
            with suppress(WorkbenchError):
                session.call_on_all(
                    "build_ahead", programs, each_s=self._settings["compiler.timeout_s"]
                )
        self._cold = True

    def evaluate_all(
        self, entrants: Sequence[Entrant], best_us: Callable[[Problem], float]
    ) -> Iterator[tuple[Entrant, Outcome]]:
        order = list(dict.fromkeys([self._problem, *(each.problem for each in entrants)]))
        for each in sorted(entrants, key=lambda each: order.index(each.problem)):
            yield each, self.evaluate(each, best_us(each.problem))

    def evaluate(self, entrant: Entrant, best_us: float) -> Outcome:
        settings, rule = self._settings, rule_from(self._settings)

        def stop(series: list[list[float]], elapsed_s: float) -> str | None:
            hopeless = is_hopeless(series[0], best_us, _HOPELESS)
            return "abandoned" if hopeless else stop_reason(series[0], elapsed_s, rule)

        with DEVICE_LOCK:
            try:
                task, plan = self._bind(entrant)
                if plan.identity not in self._timed:
                    self._check(plan, task)
                    sampler = Sampler([plan], settings, self._timeout_s)
                    if self._cold:
                        sampler.warm_up(settings["profiler.warmup_s"])
                        self._cold = False
                    sampled = sampler.sample(stop, FEWEST_SAMPLES)
                    self.device_s += sampled.device_s
                    self._timed[plan.identity] = measured(task, plan, sampled, 0, settings, True)
                return self._timed[plan.identity]
            except NoReferenceError:
                raise
            except WorkbenchError as fault:
                return fault

    def rematch(self, entrants: Sequence[Entrant]) -> list[Measurement]:
        """Time candidates of one problem again, interleaved."""
        with DEVICE_LOCK:
            tasks, plans = map(list, zip(*map(self._bind, entrants), strict=True))
            return interleave(plans, tasks, self._settings, self._timeout_s)

    def _run(self, plan: Plan) -> None:
        plan.reset(self._poison)
        plan.job.run(self._timeout_s)

    def _check(self, plan: Plan, task: Task) -> None:
        self._run(plan)
        outputs = plan.memories(self._expect or ())
        if self._verified is not None and self._verified.matches(outputs, self._timeout_s):
            return
        try:
            checked_outputs(plan, task, self._expect, self._settings, self._poison)
        except WrongAnswerError:
            if not self._gives_up_poison():
                raise
            self._check(plan, task)
        else:
            if Verified.suits(outputs, plan.session):
                self._verified = None
                with suppress(OutOfMemoryError):
                    self._verified = Verified(outputs, plan.session)

    def _gives_up_poison(self) -> bool:
        """At a problem's first wrong answer, ask whether the shader as given needs it off."""
        problem, asked, self._asked = self._problem, self._asked, True
        if asked or not self._poison or problem is None or problem.expect is None:
            return False
        with suppress(WorkbenchError):
            task, plan = self._plan(problem.task(*problem.default))
            self._poison = not leaves_elements(
                plan, task, problem.expect, self._settings, self._timeout_s
            )
        return not self._poison

    def _reference(self, problem: Problem) -> Mapping[Any, Any] | None:
        """Turn to `problem`, and give what its candidates are checked against."""
        with DEVICE_LOCK:
            session, workspace = device_session(self._device, self._settings), self._workspace
            if problem is not self._problem or not workspace or workspace.session is not session:
                self._workspace, self._timed = Workspace(session, private=True), {}
                self._verified, self._cold = None, True
            if problem is not self._problem:
                self._problem = None
                self._poison, self._asked = self._settings["profiler.poison"], False
                self._expect = (
                    self._default_outputs(problem) if problem.expect is None else problem.expect
                )
                self._problem = problem
        return self._expect

    def checks(self, problem: Problem) -> dict[str, Any]:
        """The `expect` and `poison` of a task that is checked as `problem`'s candidates are."""
        with DEVICE_LOCK:
            expect = self._reference(problem)
            self._gives_up_poison()
        return {"expect": expect, "poison": self._poison}

    def _default_outputs(self, problem: Problem) -> Mapping[Any, Any] | None:
        try:
            _, plan = self._plan(problem.task(*problem.default))
            self._run(plan)
            return dict(plan.outputs(self._settings)) or None
        except WorkbenchError as fault:
            raise NoReferenceError(
                "Without expect=, candidates are checked against the shader as it was given, "
                f"but that failed: {fault}"
            ) from None

    def _bind(self, entrant: Entrant) -> tuple[Task, Plan]:
        self._reference(entrant.problem)
        return self._plan(entrant.problem.task(entrant.shader, entrant.config))

    def _plan(self, task: Task) -> tuple[Task, Plan]:
        assert self._workspace is not None
        plan = self._workspace.bind(task.steps, self._settings["compiler.timeout_s"])
        plan.remember()
        return task, plan
