"""From the subject of a public function, such as `sweep` or `compare`, to its workload."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from workbench.errors import ArgumentError
from workbench.runnables.runnable import Runnable, ShaderCall
from workbench.runnables.sequence import Sequence
from workbench.runnables.shader import Shader
from workbench.workload.snapshots import Snapshots
from workbench.workload.steps import Step
from workbench.workload.workload import Workload, WorkloadSpec

Launched = Runnable | Step
"""What brings its own launch."""


def workload_of(subject: object, spec: WorkloadSpec) -> Workload:
    """The workload of a shader with its arguments, or of anything else that runs.

    With something that runs in place of the arguments, the shader takes its shader's place.
    """
    if not isinstance(subject, Shader | Launched):
        raise ArgumentError(
            f"A {type(subject).__name__} is not a shader, a step, a sequence, an operator or a "
            "captured dispatch."
        )
    if isinstance(spec.args, Launched):
        if not isinstance(subject, Shader):
            kind, other = (type(each).__name__.lower() for each in (spec.args, subject))
            raise ArgumentError(
                f"Only a shader can run on the data of this {kind}: no {other} can."
            )
        subject, spec = spec.args, replace(spec, args=None, shader=subject)
    if isinstance(subject, Step):
        alone = Sequence([subject], getattr(subject.shader, "name", "step"))
        return replace(alone.workload(spec), source=subject, origin="")
    return (ShaderCall(subject) if isinstance(subject, Shader) else subject).workload(spec)


def with_copied_data(given: Any, snapshots: Snapshots) -> Any:
    """Arguments, a step or a sequence, on copies of its data. Anything else is left as it is."""
    if not isinstance(given, Step | Sequence):
        return snapshots.take(given) if isinstance(given, Mapping) else given
    workload = workload_of(given, WorkloadSpec("run"))
    problem = workload.problem
    steps = problem.launch(workload.shader, snapshots.take(problem.args), workload.config)
    return steps[0] if isinstance(given, Step) else Sequence(steps, given.name)
