"""Doing for a dispatch what ExecuTorch's runtime would: describing its tensors to the shader."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from workbench.kernel.arguments import triple
from workbench.kernel.kernel import (
    AnyKernel,
    Kernel,
    encoded,
    interface_of,
    names_of,
    own_constants,
    specialized,
)
from workbench.kernel.specializing import specialize
from workbench.model.errors import ArgumentError
from workbench.model.interface import UNIFORM_BUFFER, SpecConstant, Variable
from workbench.model.types import Member, Struct, Type, Vector
from workbench.tensors.layouts import TensorLayout
from workbench.tensors.naming import asked_by, role_of
from workbench.tensors.placing import placed, seats_of
from workbench.tensors.tensor import ATTRIBUTES, Described, Tensor, own_layout


def has_tensors(args: object) -> bool:
    return isinstance(args, Mapping) and any(isinstance(each, Tensor) for each in args.values())


class Fit:
    """One shader, and arguments among which there are tensors."""

    def __init__(self, kernel: Kernel, args: Mapping[Any, Any]) -> None:
        self._kernel, self._args = kernel, args
        self._laid = placed(kernel, seats_of(kernel, args))

    def size(self, given: Any) -> Any:
        return self._now(given, None)

    def arguments(self, has_push: bool) -> dict[Any, Any]:
        """With each tensor laid out, and the metadata that was left out filled in."""
        places = {key: names_of(self._kernel).place(key) for key in self._args}
        args = {seat.key: laid for seat, laid in self._laid.items()}
        for key, (_, variable, member) in places.items():
            if key not in args:
                args[key] = self._now(self._args[key], _type_at(variable, member))
        given = {(each.variable, each.member) for each in places.values()}
        for block, each in self._uniforms(has_push):
            asked = asked_by(each.name, each.type)
            is_open = not given & {(block, None), (block, each.name)}
            if asked and is_open and (value := self._agreed(*asked, each.type)) is not None:
                args[each.name] = value
        return args

    def shader(self, kernel: AnyKernel, size: Any) -> AnyKernel:
        """With its tensors' layouts as constants, and with a local size."""
        found = {each.id: self._constant(each) for each in interface_of(kernel).constants}
        values = {key: value for key, value in found.items() if value is not None}
        return _with_local_size(specialized(kernel, encoded(kernel, values)), size)

    def _uniforms(self, has_push: bool) -> Iterator[tuple[Variable, Member]]:
        interface = interface_of(self._kernel)
        blocks = [b.variables[0] for b in interface.bindings if b.kind == UNIFORM_BUFFER and b.used]
        if interface.push and interface.push_used and not has_push:
            blocks.append(interface.push)
        for block in blocks:
            for member in block.type.members if isinstance(block.type, Struct) else ():
                yield block, member

    def _now(self, value: Any, declared: Type | None) -> Any:
        """A value in which each attribute of a tensor is that of the layout which it has here."""
        if isinstance(value, Described):
            own = (laid.layout for seat, laid in self._laid.items() if seat.tensor is value.tensor)
            return _value_of(next(own, own_layout(value.tensor)), value.attribute, declared)
        if isinstance(value, Mapping) and isinstance(declared, Struct):
            members = {each.name: each.type for each in declared.members}
            now = {key: self._now(each, members.get(key)) for key, each in value.items()}
            return value if all(now[key] is each for key, each in value.items()) else now
        return value

    def _agreed(self, roles: Sequence[str], attribute: str, declared: Type | None) -> Any:
        """The attribute of the tensor in that role; or without one, what all tensors have."""
        layouts = [
            laid.layout for seat, laid in self._laid.items() if not roles or seat.role in roles
        ]
        values = [_value_of(each, attribute, declared) for each in layouts]
        return values[0] if values and all(each == values[0] for each in values) else None

    def _constant(self, constant: SpecConstant) -> int | None:
        if constant.type.kind not in "iu" or constant.type.nbytes != 4:
            return None
        asked = asked_by(constant.name, constant.type)
        if asked and asked[1] not in ("layout", "packed_dim"):
            asked = None
        if asked and (value := self._agreed(*asked, None)) is not None:
            return int(value)
        if constant.id in own_constants(self._kernel):
            return self._followed(constant)
        bound = {role_of(each.name) for each in interface_of(self._kernel).bindings}
        if asked is None or bound.intersection(asked[0]):
            return None  # If it is about an argument, that is no tensor.
        if (value := self._agreed([], asked[1], None)) is None:
            raise ArgumentError(
                f"The tensors of {self._kernel.name} differ, and {constant.name} does not say "
                f"whose it is. Use .specialize({{{constant.name!r}: ...}})."
            )
        return int(value)

    def _followed(self, constant: SpecConstant) -> int | None:
        """For a constant that was set to some tensor's `.layout`, that tensor's layout here."""
        given = int.from_bytes(own_constants(self._kernel)[constant.id], "little")
        now = {
            laid.layout.hashed for seat, laid in self._laid.items() if seat.tensor.layout == given
        }
        if len(now) > 1:
            raise ArgumentError(
                f"{constant.name or constant.id} is the layout of several tensors, which "
                f"{self._kernel.name} takes in different ways. Make each with its own storage=."
            )
        return next(iter(now), None)


def _type_at(variable: Variable, member: str | None) -> Type | None:
    """What a key stands for. A block of one member takes that member's value."""
    block = variable.type
    if not isinstance(block, Struct):
        return None
    if member is None and len(block.members) > 1:
        return block
    return next((each.type for each in block.members if member in (None, each.name)), None)


def _value_of(layout: TensorLayout, attribute: str, declared: Type | None) -> Any:
    value = ATTRIBUTES[attribute](layout)
    if attribute == "limits" and isinstance(declared, Vector):
        return (*layout.limits, 0)[: declared.count]
    return value


def _with_local_size(kernel: AnyKernel, size: Any) -> AnyKernel:
    """Where it is left open, the runtime's own choice."""
    interface = interface_of(kernel)
    ids = set(interface.local_size_ids) - {None}
    if not ids or ids & own_constants(kernel).keys() or math.prod(kernel.local_size) > 1:
        return kernel
    if interface.shared_bytes:
        raise ArgumentError(
            f"{kernel.name} uses shared memory, so it is written for one local size, and has "
            "none. Give it its operator's with .specialize(local_size=...)."
        )
    if size is None:
        return kernel
    launch = triple(size, "size")
    sides = _default_local_size(launch) if len(ids) == 3 else (64, 1, 1)
    return kernel if interface.local_size_ids[0] is None else specialize(kernel, None, sides, None)


def _default_local_size(launch: tuple[int, int, int]) -> list[int]:
    """At most 64 invocations, with the most along the longest axis."""
    axes = sorted(range(3), key=lambda axis: -launch[axis])
    _, middle, shortest = (launch[axis] for axis in axes)
    if shortest > 1:
        sides = (8, min(middle, 4), 2)
    elif middle > 1:
        sides = (16, 4, 1) if middle % 4 == 0 else (32, 2, 1)
    else:
        sides = (64, 1, 1)
    return [sides[axes.index(axis)] for axis in range(3)]
