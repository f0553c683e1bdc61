"""Putting arguments on a device, and turning steps into a job that is ready to run."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.execution.memory import Memory
from workbench.execution.plans import Held, Plan, Use
from workbench.execution.residents import (
    BYTES,
    Address,
    Resident,
    device_address,
    pack_bytes,
    pack_for,
)
from workbench.kernel.arguments import Given, group_counts
from workbench.model import interface as kinds
from workbench.model import limits
from workbench.model.errors import ArgumentError
from workbench.model.interface import Binding
from workbench.model.jobs import Descriptor, Dispatch, Job, Sampler
from workbench.model.packing import Packed, pack
from workbench.model.types import Array, Image, Pointer, Scalar, Struct, Type, Vector
from workbench.workers.session import Session

if TYPE_CHECKING:
    from workbench.api.shader import Shader

_ADDRESS_TYPES = (Scalar("u", 8), Scalar("i", 8), Vector(Scalar("u", 4), 2))


@dataclass(frozen=True, eq=False)
class Step:
    """One dispatch: a shader, its arguments, and `size` or `groups` as for `Shader.run`."""

    shader: Shader
    args: Mapping[Any, Any]
    size: Any = field(default=None, kw_only=True)
    groups: Any = field(default=None, kw_only=True)
    push: bytes | None = field(default=None, kw_only=True)


class Workspace:
    """Arguments on one device. Plans bound here share what was uploaded.

    With `private`, the user's own buffers and textures are copied, not used.
    """

    def __init__(self, session: Session, private: bool = False) -> None:
        self.session, self._private = session, private
        self._held: dict[Hashable, Held] = {}
        self._alive: list[Any] = []  # Values are known by id(), which must not be reused.
        self.originals: dict[Memory, Memory] = {}
        """Copies of what the plans write, as it was before they ran."""

    def bind(self, steps: Sequence[Step], compile_timeout_s: float) -> Plan:
        """Check the steps against the device, upload what is new, and build the pipelines."""
        plan, dispatches = Plan(self.session, self.originals), {}
        for step in dict.fromkeys(steps):
            dispatches[step] = _Binder(self, plan, step, len(steps) > 1).dispatch()
        index = {step: at for at, step in enumerate(dispatches)}
        plan.prepare(
            Job(tuple(dispatches.values()), tuple(map(index.__getitem__, steps))), compile_timeout_s
        )
        return plan

    def hold(self, value: Any, kind: Type | Image, name: str, use: str, tag: Hashable) -> Held:
        """`value` on the device in the layout of `kind`. `tag` tells equal values' copies apart."""
        if isinstance(value, Resident) and not self._private:
            memory = value._bind(kind, name, self.session)
            self._check(memory.spec, kind, name, use)
            return Held(memory, None, value._float_bytes, value)
        parts = tuple(value.values()) if isinstance(value, dict) else (value,)
        identity = (tag, *map(id, parts))
        if (identity, kind) not in self._held:
            self._alive.append(parts)
            image_format = None
            if isinstance(value, Resident):
                if value._waiting is None:
                    value._memory.evacuate()  # So that a crashing candidate cannot lose it.
                untyped, image_format = getattr(value, "_untyped", False), value.format
                value = value.numpy().tobytes() if untyped else value.numpy()
            packed = pack_for(kind, value, name, image_format)
            if (identity, packed.layout) not in self._held:
                self._held[identity, packed.layout] = self.upload(packed, kind, name, use)
            memory = self._held[identity, packed.layout].memory
            self._held[identity, kind] = Held(memory, packed.read, packed.float_bytes, parts[0])
        return self._held[identity, kind]

    def upload(self, packed: Packed, kind: Type | Image, name: str, use: str) -> Held:
        self._check(packed.spec, kind, name, use)
        memory = Memory(packed.spec).upload(self.session, packed.data)
        return Held(memory, packed.read, packed.float_bytes, None)

    def _check(self, spec: Any, kind: Type | Image, name: str, use: str) -> None:
        limits.check_resource(name, use, spec, self.session.info)
        if not isinstance(kind, Image) and spec.nbytes < kind.nbytes:
            raise ArgumentError(f"{name} has {spec.nbytes} bytes, but {kind} needs {kind.nbytes}.")


class _Binder:
    """Binds one step, and notes in the plan what it reads, writes and returns."""

    def __init__(self, workspace: Workspace, plan: Plan, step: Step, shares: bool) -> None:
        self._workspace, self._plan, self._step, self._shares = workspace, plan, step, shares
        self._keys: Mapping[str | None, Any] = {}

    def dispatch(self) -> Dispatch:
        step, device = self._step, self._workspace.session.info
        shader, interface = step.shader, step.shader._interface
        groups = group_counts(step.size, step.groups, shader._per_group)
        given = shader._names.match(step.args, step.push is not None)
        lengths = {
            place: len(self._items(each, given[place]))
            for each in interface.bindings
            if each.count == 0 and (place := (each.set, each.binding)) in given
        }
        program = shader._program(device, lengths)
        limits.check_groups(groups, device)
        descriptors: list[Descriptor] = []
        for binding in interface.bindings:
            descriptors += self._descriptors(binding, given.get((binding.set, binding.binding)))
        push = self._push(given.get(None), program.push_bytes)
        return Dispatch(program, tuple(descriptors), push, groups)

    def _items(self, binding: Binding, given: Given) -> Sequence[Any]:
        """One value for each descriptor."""
        value = given.value(self._step.args)
        if binding.count is None:
            return [value]
        listed = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim)
        if not listed or not len(value) or len(value) != (binding.count or len(value)):
            raise ArgumentError(
                f"{binding.name} is an array of descriptors. Pass a list of "
                f"{binding.count or 'one or more'} values, one for each."
            )
        return list(value)

    def _descriptors(self, binding: Binding, given: Given | None) -> list[Descriptor]:
        place = (binding.set, binding.binding)
        if binding.kind == kinds.SAMPLER:
            samplers = self._items(binding, given) if given else [Sampler()] * (binding.count or 1)
            if not all(isinstance(each, Sampler) for each in samplers):
                raise ArgumentError(f"{binding.name} is a sampler. Pass a wb.Sampler(...).")
            return [Descriptor(*place, i, binding.kind, None, s) for i, s in enumerate(samplers)]
        if given is None:
            return []
        kind, descriptors, holds = given.variable.type, [], []
        assert kind is not None
        for element, value in enumerate(self._items(binding, given)):
            name = given.label + f"[{element}]" * (binding.count is not None)
            if isinstance(kind, Struct) and _needs_addresses(kind, value):
                held = self._workspace.upload(
                    self._pack(given, value, name), kind, name, binding.kind
                )
            else:
                # Steps share an array by identity; the two arguments of one dispatch do not.
                tag = None if self._shares and isinstance(value, np.ndarray) else (place, element)
                held = self._workspace.hold(value, kind, name, binding.kind, tag)
            holds.append(held)
            self._plan.uses.append(
                Use(held, binding.reads, binding.writes, name, binding.write_only)
            )
            sampler = None
            if binding.kind == kinds.COMBINED_SAMPLER:
                sampler = getattr(value, "sampler", None) or Sampler()
            descriptors.append(
                Descriptor(*place, element, binding.kind, held.memory.number, sampler)
            )
        if binding.writable:
            stacked = isinstance(given.value(self._step.args), np.ndarray)
            gather: Callable[[list[Any]], Any] = np.stack if stacked else list
            for member, key in given.keys.items():
                self._plan.returns(key, holds, member, None if binding.count is None else gather)
        return descriptors

    def _push(self, given: Given | None, nbytes: int) -> bytes:
        push = self._step.push
        if given is not None:
            data = self._pack(given, given.value(self._step.args), given.label).data.tobytes()
        elif push is None or isinstance(push, BYTES):
            data = bytes(nbytes) if push is None else bytes(push)
        else:
            raise ArgumentError("push= takes bytes. Pass push constants by name in args instead.")
        block = self._step.shader._interface.push
        least = block.type.nbytes if block and isinstance(block.type, Struct) else 0
        if not least <= len(data) <= -(-nbytes // 16) * 16:
            raise ArgumentError(f"The push constants take {least} bytes, but got {len(data)}.")
        return data[:nbytes].ljust(nbytes, b"\0")

    def _pack(self, given: Given, value: Any, name: str) -> Packed:
        block = given.variable.type
        assert isinstance(block, Struct)
        if isinstance(value, BYTES):
            return pack_bytes(value)
        self._keys = given.keys
        return pack(block, value, name, self._addresses)

    def _addresses(self, value: Any, kind: Type, name: str) -> Any:
        """`value` with each buffer, and each array behind a typed pointer, as its address."""
        if (
            isinstance(kind, Array)
            and isinstance(value, list | tuple)
            and _needs_addresses(kind, value)
        ):
            return [self._addresses(v, kind.element, f"{name}[{i}]") for i, v in enumerate(value)]
        workspace, pointer = self._workspace, kind if isinstance(kind, Pointer) else None
        value = value.buffer if isinstance(value, Address) else value
        is_data = isinstance(value, Resident | Mapping | list | bytes) or np.ndim(value) > 0
        if pointer and pointer.target and is_data:
            tag = None if self._shares else name
            held = workspace.hold(value, pointer.target, name, "", tag)
        elif isinstance(value, Resident) and (pointer or kind in _ADDRESS_TYPES):
            value._memory.move_to(workspace.session)
            held = Held(value._memory, None, value._float_bytes, value)
        elif isinstance(value, Resident):
            raise ArgumentError(
                f"{name} is one member of a block, and a buffer can only stand for a whole block. "
                "Pass an array here, or one buffer under the block's name."
            )
        else:
            return value
        writable = pointer is None or pointer.writable
        self._plan.uses.append(Use(held, True, writable, name))
        if writable and name in self._keys:
            self._plan.returns(self._keys[name], [held], None, None)
        address = device_address(held.memory, workspace.session)
        return [address & 0xFFFFFFFF, address >> 32] if isinstance(kind, Vector) else address


def _needs_addresses(kind: Type, value: Any) -> bool:
    """Whether packing `value` as a block involves the address of some other buffer."""
    if isinstance(value, Resident | np.ndarray | bytes):
        return False
    return _has_pointer(kind) or _mentions_buffer(value)


def _has_pointer(kind: Type) -> bool:
    if isinstance(kind, Struct):
        return any(_has_pointer(member.type) for member in kind.members)
    return _has_pointer(kind.element) if isinstance(kind, Array) else isinstance(kind, Pointer)


def _mentions_buffer(value: Any) -> bool:
    if isinstance(value, Mapping):
        return any(map(_mentions_buffer, value.values()))
    if isinstance(value, list | tuple):
        return bool(value) and _mentions_buffer(value[0])
    return isinstance(value, Resident | Address)
