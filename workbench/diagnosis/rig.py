"""Running experiments in place of one dispatch, and timing them beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from workbench.device.handles import Resource
from workbench.device.jobs import BufferSpec, Descriptor, Job, JobStep, Program
from workbench.diagnosis.experiments.experiment import Experiment
from workbench.instrument.launches import Extent
from workbench.measure.sampling import Sampled, Stopwatch
from workbench.measure.throttling import Pacer
from workbench.settings.options import Settings
from workbench.shader.instrumenting import with_module
from workbench.shader.kernel import Kernel
from workbench.shader.program import program_for
from workbench.spirv.interface import STORAGE_BUFFER
from workbench.spirv.module import reading
from workbench.workload.demands import Demand
from workbench.workload.instrumented.runners import Runner
from workbench.workload.plans import Plan
from workbench.workload.sharing import Placed, Span

_ONLY = Span(0, 0)
_BRIEFLY, _AT_LENGTH = 0.3, 2
"""Times the option profiler.max_time_s."""


@dataclass(frozen=True)
class BuiltExperiment:
    """An experiment with its module, and the shader that the optimiser made of that."""

    experiment: Experiment
    module: bytes
    shader: Kernel

    @classmethod
    def of(cls, experiment: Experiment, original: Kernel) -> "BuiltExperiment":
        with reading():
            module = experiment.rewritten()
        return cls(experiment, module, with_module(original, module))


class DispatchRig:
    """One dispatch of a plan, on the data that it finds there, with any code in its place."""

    def __init__(
        self, plan: Plan, position: int, shader: Kernel, settings: Settings, timeout_s: float
    ) -> None:
        index = plan.job.order[position]
        first = plan.job.order.index(index)
        uses = [each._replace(span=_ONLY) for each in plan.uses if each.span.first == first]
        self._plan = replace(plan, uses=plan.uses if plan.follows_addresses else uses)
        self.device, self._timeout_s = plan.device, timeout_s
        self.runner = Runner(self._plan, plan.job.dispatches[index], shader, settings, timeout_s)
        self._settings = settings

    def plan_of(self, built: BuiltExperiment | None) -> Plan:
        """A plan of just this dispatch, with an experiment's code; or with its own, for None."""
        dispatch, uses = self._dispatch_of(built) if built else (self.runner.dispatch, [])
        return self.prepared(dispatch, [*self._plan.uses, *uses])

    def program_of(self, built: BuiltExperiment) -> Program:
        program = program_for(built.shader, self.device.info, self.runner.launch.descriptors)
        return program._replace(based=self.runner.dispatch.program.based)

    def _dispatch_of(self, built: BuiltExperiment) -> tuple[JobStep, list[Placed]]:
        """The dispatch with an experiment's code and launch, and the buffer that it adds."""
        own, launch, added = self.runner.dispatch, built.experiment.launch, built.experiment.added
        program = self.program_of(built)
        descriptors, uses = list(own.descriptors), []
        binding = Descriptor(0, launch.free_binding, 0, STORAGE_BUFFER, None, None)
        if isinstance(added, Extent):
            window = binding._replace(offset=added.offset, nbytes=added.nbytes)
            descriptors.append(window._replace(resource=added.buffer))
        elif added:
            uses.append(self.new_buffer(added, 0))
            descriptors.append(binding._replace(resource=uses[0].resource.number))
        slots = {(each.set, each.binding) for each in program.slots}
        dispatch = own._replace(
            program=program,
            descriptors=tuple(each for each in descriptors if (each.set, each.binding) in slots),
            push=own.push[: program.push_bytes],
            groups=launch.groups,
            indirect=None,
            base=launch.base,
        )
        return dispatch, uses

    def runner_of(self, built: BuiltExperiment) -> Runner:
        """A runner for an experiment's own module, which starts from the dispatch's data."""
        shader = with_module(self.runner.shader, built.module, optimized=False)
        dispatch, uses = self._dispatch_of(replace(built, shader=shader))
        self.restore()
        plan = replace(self._plan, uses=[*self._plan.uses, *uses])
        return Runner(plan, dispatch, shader, self.runner.settings, self._timeout_s)

    def restore(self) -> None:
        """Undo what any run has written."""
        self.device.copy((copy, each) for each, copy in self.runner.originals.items())

    def once_us(self, plan: Plan) -> float:
        return 1e6 * self.runner.run(plan.handle)

    def sample(self, plans: Sequence[Plan], *, is_brief: bool = True) -> Sampled:
        """Time the plans side by side. Each sample starts from the dispatch's own data."""
        originals = self.runner.originals
        self.restore()
        by_address: set[Resource] = set(originals) if self._plan.follows_addresses else set()
        limit_s = self._settings["profiler.max_time_s"] * (_BRIEFLY if is_brief else _AT_LENGTH)
        settings = {**self._settings, "profiler.max_time_s": limit_s}
        stopwatch = Stopwatch(plans, originals, by_address, settings, self._timeout_s)
        stopwatch.runs_in_sample = min(len(plans), 2)
        stopwatch.warm_up()
        sampled = stopwatch.sample(Pacer(self._settings["vulkan.rest_s"]), None)
        self.device.end_timing()
        return sampled

    def new_buffer(self, nbytes: int, word: int) -> Placed:
        """A buffer full of one word. Nothing restores it."""
        resource = self.device.create(BufferSpec(nbytes))
        self.device.fill([resource], word)
        demand = Demand(value=None, kind=None, name="", reads=False, writes=False, writable=False)
        return Placed(demand, resource, _ONLY, False)

    def prepared(self, dispatch: JobStep, uses: Sequence[Placed]) -> Plan:
        """A plan of one dispatch, which uses this memory."""
        job = Job((dispatch,), (0,))
        handle = self.device.prepare(job, self._settings["compiler.timeout_s"])
        return replace(self._plan, job=job, handle=handle, uses=uses)
