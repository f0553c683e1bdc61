"""A step matched to its shader: what data it needs, before any of that is on a device."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from workbench.execution.pointers import needs_addresses, pack_with_addresses, target_kind
from workbench.execution.residents import Buffer, Texture, storage_of
from workbench.execution.steps import Step, groups_of
from workbench.execution.storage import BYTES, Kind
from workbench.kernel.arguments import Given
from workbench.kernel.kernel import Kernel, interface_of, names_of, program_for
from workbench.model import interface as kinds
from workbench.model import limits
from workbench.model.errors import ArgumentError
from workbench.model.interface import Binding
from workbench.model.jobs import Descriptor, DeviceInfo, Dispatch, Sampler
from workbench.model.packing import Packed
from workbench.model.tensors import Tensors
from workbench.model.types import Array, Image, Pointer, Scalar, Struct, Type

Gather = Callable[[list[Any]], Any]


@dataclass(frozen=True, kw_only=True, eq=False)
class Demand:
    """One value that a dispatch needs on the device."""

    value: Any
    kind: Kind
    name: str
    descriptor: str = ""
    """Its kind of descriptor; empty behind a pointer."""
    reads: bool
    writes: bool
    """These two say what the code does, and the next two what the source declares."""
    writable: bool
    write_only: bool = False
    assembled: bool = False
    """Whether `value` is a mapping made here, out of several keys of `args`."""
    targets: tuple["Demand", ...] | None = None
    """For a block that holds addresses, what they point to."""

    @property
    def touches(self) -> bool:
        """Whether it is written, or is an output that a check poisons."""
        return self.writes or (self.writable and not self.reads)

    def packed_with(self, addresses: Sequence[int]) -> Packed:
        """A block that holds addresses, given those of its targets."""
        assert self.kind is not None and not isinstance(self.kind, Image)
        each = iter(addresses)
        return pack_with_addresses(self.kind, self.value, self.name, lambda *_: next(each))


class Returned(NamedTuple):
    """An output: one member of these, or all. `gather` joins an array of descriptors."""

    demands: list[Demand]
    member: str | None
    gather: Gather | None


def follows_addresses(kernel: Kernel) -> bool:
    """Whether it may reach memory that is bound nowhere."""
    return any("bufferDeviceAddress" in any_of for any_of in interface_of(kernel).features)


class Call:
    """Raises if the arguments do not fit the shader, or the step does not fit the device."""

    def __init__(self, step: Step, device: DeviceInfo, tensors: Tensors) -> None:
        self.demands: list[Demand] = []
        """A block comes after the data that it points to."""
        self.returns: dict[Any, Returned] = {}
        self._step, self._groups = step, groups_of(step)
        self._interface = interface = interface_of(step.shader)
        self.follows_addresses = follows_addresses(step.shader)
        given = names_of(step.shader).match(step.args, step.push is not None)
        self._args = tensors.arguments(step.args)
        lengths = {
            place: len(self._items(each, given[place]))
            for each in interface.bindings
            if (each.count == 0 or each.open_ended) and (place := (each.set, each.binding)) in given
        }
        self._program = program_for(step.shader, device, lengths)
        limits.check_groups(self._groups, device)
        self._descriptors: list[tuple[Descriptor, Demand | None]] = []
        for binding in interface.bindings:
            own = given.get((binding.set, binding.binding))
            if binding.kind == kinds.SAMPLER:
                self._add_samplers(binding, own)
            elif own is not None:
                self._add_binding(binding, own)
        self._push, self.pushed = self._push_of(given.get(None))
        self._counts = _counts_demand(step.groups) if isinstance(step.groups, Buffer) else None
        self.demands += [self._counts] if self._counts else []

    def dispatch(
        self,
        number_of: Callable[[Demand], int],
        packed: Callable[[Demand], Packed],
        copies: tuple[tuple[int, int], ...],
    ) -> Dispatch:
        """Once the demands are met: `packed` gives a block with its real addresses."""
        descriptors = tuple(
            each if demand is None else each._replace(resource=number_of(demand))
            for each, demand in self._descriptors
        )
        push = self._push
        if self.pushed is not None and self.pushed.targets:
            push = packed(self.pushed).data.tobytes()
        nbytes = self._program.push_bytes
        push = push[:nbytes].ljust(nbytes, b"\0")
        indirect = number_of(self._counts) if self._counts else None
        return Dispatch(self._program, descriptors, push, self._groups, copies, indirect)

    def _items(self, binding: Binding, given: Given) -> Sequence[Any]:
        """One value for each descriptor."""
        value = given.value(self._args)
        if binding.count is None:
            return [value]
        listed = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim)
        least, is_open = binding.count or 1, binding.open_ended or not binding.count
        if not listed or len(value) < least or (len(value) > least and not is_open):
            raise ArgumentError(
                f"{binding.name} is an array of descriptors. Pass a list of "
                f"{least}{' or more' * is_open} values, one for each."
            )
        return list(value)

    def _add_samplers(self, binding: Binding, given: Given | None) -> None:
        samplers = self._items(binding, given) if given else [Sampler()] * (binding.count or 1)
        for element, each in enumerate(samplers):
            if not isinstance(each, Sampler):
                raise ArgumentError(f"{binding.name} is a sampler. Pass a wb.Sampler(...).")
            descriptor = Descriptor(binding.set, binding.binding, element, binding.kind, None, each)
            self._descriptors.append((descriptor, None))

    def _add_binding(self, binding: Binding, given: Given) -> None:
        kind, demands, formatless = given.variable.type, [], self._formatless(binding)
        for element, value in enumerate(self._items(binding, given)):
            name = given.label + f"[{element}]" * (binding.count is not None)
            if isinstance(value, Texture) and not isinstance(kind, Image):
                raise ArgumentError(f"{name} is a buffer in the shader, but was given a Texture.")
            targets = None
            if isinstance(kind, Struct) and needs_addresses(kind, value):
                targets = self._add_targets(kind, value, name)[0]
            demand = Demand(
                value=value,
                kind=kind,
                name=name,
                descriptor=binding.kind,
                reads=binding.reads,
                writes=binding.writes,
                writable=binding.writable,
                write_only=binding.write_only,
                assembled=None not in given.keys,
                targets=targets,
            )
            sampler = None
            if binding.kind == kinds.COMBINED_SAMPLER:
                sampler = getattr(value, "sampler", None) or Sampler()
            descriptor = Descriptor(
                binding.set,
                binding.binding,
                element,
                binding.kind,
                None,
                sampler,
                formatless=formatless,
            )
            self._descriptors.append((descriptor, demand))
            self.demands.append(demand)
            demands.append(demand)
        if binding.writable:
            stacked = isinstance(given.value(self._args), np.ndarray)
            gather: Gather = np.stack if stacked else list
            for member, key in given.keys.items():
                self.returns[key] = Returned(
                    demands, member, None if binding.count is None else gather
                )
        self._return_targets([each for block in demands for each in block.targets or ()], given)

    def _formatless(self, binding: Binding) -> frozenset[str]:
        """What the shader does to a storage image whose format it does not declare."""
        image = binding.variables[0].type
        if not isinstance(image, Image) or image.format or not binding.kind.startswith("storage"):
            return frozenset()
        accesses = {"read": binding.reads, "write": binding.writes}
        return frozenset(each for each in self._interface.formatless if accesses[each])

    def _add_targets(self, block: Type, value: Any, name: str) -> tuple[tuple[Demand, ...], Packed]:
        """What a block points to, and the block with 0 for each address."""
        targets: list[Demand] = []

        def note(target: Any, pointer: Pointer | None, name: str) -> int:
            writable = pointer is None or pointer.writable
            kind, own = target_kind(pointer, target), None
            if kind is not None and needs_addresses(kind, target):
                own = self._add_targets(kind, target, name)[0] or None
            targets.append(
                Demand(
                    value=target,
                    kind=kind,
                    name=name,
                    reads=True,
                    writes=writable,
                    writable=writable,
                    targets=own,
                )
            )
            return 0

        packed = pack_with_addresses(block, value, name, note)
        self.demands += targets
        return tuple(targets), packed

    def _return_targets(self, targets: Sequence[Demand], given: Given) -> None:
        """Each goes by its pointer's name. Those of a table are one output, a list."""
        tables: dict[str, list[Demand]] = {}
        for each in _reached(targets):
            if each.writable:
                name = re.sub(r"\[\d+\]", "", each.name)
                # A target that is only a table has the same name as what it points to.
                tables[name] = [t for t in tables.get(name, ()) if not t.targets or each.targets]
                tables[name].append(each)
        keys = {member or given.label: key for member, key in given.keys.items()}
        for name, demands in tables.items():
            gather = None if demands[0].name == name else list
            self.returns[keys.get(name, name)] = Returned(demands, None, gather)

    def _push_of(self, given: Given | None) -> tuple[bytes, Demand | None]:
        """The push constants; and their block, if they were given by name."""
        push, nbytes, demand = self._step.push, self._program.push_bytes, None
        block = self._interface.push.type if self._interface.push else None
        if given is not None and isinstance(block, Struct):
            value = given.value(self._args)
            targets, packed = self._add_targets(block, value, given.label)
            self._return_targets(targets, given)
            data = packed.data.tobytes()
            demand = Demand(
                value=value,
                kind=block,
                name=given.label,
                reads=True,
                writes=False,
                writable=False,
                assembled=None not in given.keys,
                targets=targets or None,
            )
        elif push is None or isinstance(push, BYTES):
            data = bytes(nbytes) if push is None else bytes(push)
        else:
            raise ArgumentError("push= takes bytes. Pass push constants by name in args instead.")
        least = block.nbytes if isinstance(block, Struct) else 0
        if not least <= len(data) <= -(-nbytes // 16) * 16:
            raise ArgumentError(f"The push constants take {least} bytes, but got {len(data)}.")
        return data, demand


def _reached(targets: Sequence[Demand]) -> Iterator[Demand]:
    """Each target, and then those that it points to in turn."""
    for each in targets:
        yield each
        yield from _reached(each.targets or ())


def _counts_demand(buffer: Buffer) -> Demand:
    """The group counts of an indirect dispatch."""
    kind = None
    if not storage_of(buffer).untyped and buffer.dtype.names is None:
        kind = Array(Scalar("i" if buffer.dtype == np.int32 else "u", 4), None, 4)
    return Demand(value=buffer, kind=kind, name="groups", reads=True, writes=False, writable=False)
