"""What may change each result of a plan with the order of its work: atomics, and rounding."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from workbench.data.floats import dtype_named
from workbench.data.values import AnyArray
from workbench.device.jobs import JobStep
from workbench.khronos.spirv import Decoration
from workbench.measure.check.expected import Column, Where, columns_of
from workbench.measure.check.ready import Ready
from workbench.measure.check.tolerances import Precision, precision_for
from workbench.sanitizer.subgroups.data_flow import ADDRESSED, END, DataFlow, MemoryPart
from workbench.shader.kernel import Kernel
from workbench.spirv.constants import Constants
from workbench.spirv.module import Module, reading
from workbench.spirv.types import Scalar
from workbench.workload.plans import Plan


class InputScale(NamedTuple):
    """An input of floats."""

    typical: float
    """The median size of its values, without zeros."""
    elements: int


@dataclass
class Influences:
    """What flows into one result."""

    may_follow_atomics: bool
    """Whether any step uses the result of an atomic."""
    follows_atomics: bool = False
    """Whether such a result was followed to its values or their places."""
    computed_in: set[Precision] = field(default_factory=set)
    rounded_to: set[Precision] = field(default_factory=set)
    inputs: list[InputScale] = field(default_factory=list)


class _ByteRange(NamedTuple):
    resource: int
    start: int
    stop: int

    def meets(self, others: Iterable["_ByteRange"]) -> bool:
        return any(
            each.resource == self.resource and each.start < self.stop and self.start < each.stop
            for each in others
        )


class _StepFlow:
    """A dispatch's flow of values, between the resources that it is given."""

    def __init__(self, shader: Kernel, dispatch: JobStep, addressed: Sequence[int]) -> None:
        self._dispatch, self._addressed = dispatch, addressed
        with reading():
            self._module = module = Module(shader.spirv)
            entry = module.entry(shader.interface.entry)[0]
            self.flow = DataFlow(module, entry, Constants(module, shader.specialization))

    def ranges_of(self, part: MemoryPart) -> Iterator[_ByteRange]:
        """The bytes of resources that a part stands for; none for the shader's own memory."""
        if part == ADDRESSED:
            yield from (_ByteRange(each, 0, END) for each in self._addressed)
        elif self._module.decoration(part.variable, Decoration.Binding) is not None:
            place = self._module.place_of(part.variable)
            for each in self._dispatch.descriptors:
                if (each.set, each.binding) == place and each.resource is not None:
                    stop = min(part.stop, each.nbytes or END)
                    yield _ByteRange(each.resource, each.offset + part.start, each.offset + stop)


def influences_in(held: Ready, results: Iterable[Where]) -> dict[Where, Influences]:
    """What flows into each of these results, of a workload that has not yet run."""
    plan = held.plan
    addressed = [use.resource.number for use in plan.uses if not use.demand.descriptor]
    shaders = dict(zip(plan.job.order, (step.shader for step in held.steps), strict=True))
    flows = {
        at: _StepFlow(each, plan.job.dispatches[at], addressed) for at, each in shaders.items()
    }
    steps, columns = [flows[each] for each in plan.job.order], columns_of(plan)
    return {where: _influences(plan, steps, columns[where]) for where in results}


def _influences(plan: Plan, steps: Sequence[_StepFlow], result: Column) -> Influences:
    """Follows the result back, from the last step to the first."""
    found = Influences(any(step.flow.uses_atomic_results for step in steps))
    own, read = _range_of(result), set[_ByteRange]()
    for step in reversed(steps):
        wanted = {own, *read}
        for part in step.flow.written:
            if any(each.meets(wanted) for each in step.ranges_of(part)):
                ancestry = step.flow.ancestry_of(part)
                # Which buffer an address leads to is not known, so that shows nothing.
                found.follows_atomics |= ancestry.has_atomic_result and part != ADDRESSED
                found.computed_in |= _precisions(ancestry.computed_in)
                found.rounded_to |= _precisions(ancestry.rounded_to)
                read.update(each for source in ancestry.parts for each in step.ranges_of(source))
    for resource, form in {each.resource: each.form for each in plan.held.values()}.items():
        fields = [each for each in form.fields() if _range_of(Column(resource, each)).meets(read)]
        if fields and resource in plan.inputs:
            raw = plan.read(resource)
            found.inputs += filter(None, (_scale_of(each.values(raw)) for each in fields))
    return found


def _range_of(column: Column) -> _ByteRange:
    resource, own = column
    last = sum((count - 1) * stride for count, stride in zip(own.extent, own.strides, strict=True))
    return _ByteRange(resource.number, own.offset, own.offset + last + own.stored.itemsize)


def _precisions(floats: Iterable[Scalar]) -> set[Precision]:
    return set(filter(None, (precision_for(dtype_named(each.dtype)) for each in floats)))


def _scale_of(values: AnyArray) -> InputScale | None:
    if values.dtype.kind != "f":
        return None
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    if not sizes.size:
        return None
    return InputScale(float(np.partition(sizes, sizes.size // 2)[sizes.size // 2]), values.size)
