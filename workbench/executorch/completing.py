"""Doing for a dispatch what ExecuTorch's runtime would: describing its tensors to the shader."""

from collections.abc import Iterator, Mapping
from typing import Any

from workbench.errors import ArgumentError
from workbench.executorch.constants import layout_constants, local_size_constants
from workbench.executorch.naming import asked_by, misleading_among
from workbench.executorch.placing import BoundTensor, agreed, bound_tensors, placed
from workbench.executorch.values import Metadata, TensorValues, attribute_of
from workbench.shader.kernel import Kernel, encoded, with_derived
from workbench.spirv.interface import UNIFORM_BUFFER, Variable
from workbench.spirv.types import Member, Struct, Type


class TensorDispatch:
    """Completes the launch, arguments and constants of a dispatch that has tensors."""

    def __init__(self, kernel: Kernel, args: Mapping[Any, Any]) -> None:
        self._kernel, self._args = with_derived(kernel, {}), args
        self._laid = placed(self._kernel, bound_tensors(self._kernel, args))

    def size(self, given: Any) -> Any:
        is_moved = any(each.layout != bound.tensor.made_in for bound, each in self._laid.items())
        if isinstance(given, Metadata) and is_moved and not self._twins(given.tensor):
            raise ArgumentError(
                f"{self._kernel.name} takes its tensors in another layout than they were made in, "
                "and the launch is that of none of them. Pass its output's .limits."
            )
        return self._now(given, None)

    def arguments(self, has_push: bool) -> dict[Any, Any]:
        """The arguments, with each tensor laid out and the missing metadata filled in."""
        places = {key: self._kernel.names.place(key) for key in self._args}
        args = {bound.key: laid for bound, laid in self._laid.items()}
        for key, (_, variable, member) in places.items():
            if key not in args:
                args[key] = self._now(self._args[key], _type_at(variable, member))
        given = {(each.variable, each.member) for each in places.values()}
        uniforms = list(self._uniforms(has_push))
        misleading = misleading_among([each.name for _, each in uniforms])
        for block, each in uniforms:
            asked = None if each.name in misleading else asked_by(each.name, each.type)
            is_open = not given & {(block, None), (block, each.name)}
            if asked and is_open and (value := agreed(self._laid, *asked, each.type)) is not None:
                args[each.name] = value
        return args

    def shader(self, size: Any) -> Kernel:
        """The shader with the constants that its tensors stand for, and with a local size."""
        kernel = self._kernel
        values = layout_constants(kernel, self._laid) | local_size_constants(kernel, size)
        return with_derived(kernel, encoded(kernel, values))

    def _uniforms(self, has_push: bool) -> Iterator[tuple[Variable, Member]]:
        interface = self._kernel.interface
        blocks = [b.variables[0] for b in interface.bindings if b.kind == UNIFORM_BUFFER and b.used]
        if interface.push and interface.push.used and not has_push:
            blocks.append(interface.push)
        for block in blocks:
            for member in block.type.members if isinstance(block.type, Struct) else ():
                yield block, member

    def _twins(self, tensor: TensorValues) -> list[BoundTensor]:
        """The bindings of this tensor; or else those of the tensors that were made just like it."""
        alike = [bound for bound in self._laid if bound.tensor.made_in == tensor.made_in]
        return [bound for bound in alike if bound.tensor is tensor] or alike

    def _now(self, value: Any, declared: Type | None) -> Any:
        """A value in which each attribute of a tensor is that of the layout which it has here."""
        if isinstance(value, Metadata):
            twins = self._twins(value.tensor)
            layout = self._laid[twins[0]].layout if twins else value.tensor.made_in
            return attribute_of(layout, value.attribute, declared)
        if isinstance(value, Mapping) and isinstance(declared, Struct):
            members = {each.name: each.type for each in declared.members}
            now = {key: self._now(each, members.get(key)) for key, each in value.items()}
            return value if all(now[key] is each for key, each in value.items()) else now
        return value


def _type_at(variable: Variable, member: str | None) -> Type | None:
    """What a key stands for. A block of one member takes that member's value."""
    block = variable.type
    if not isinstance(block, Struct):
        return None
    if member is None and len(block.members) > 1:
        return block
    return next((each.type for each in block.members if member in (None, each.name)), None)
