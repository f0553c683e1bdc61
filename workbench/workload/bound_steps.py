"""A step matched to its shader: what data it needs, before any of that is on a device."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from workbench.data.foreign_tensors import Tensors
from workbench.data.values import as_array
from workbench.device.jobs import Descriptor, DeviceInfo, JobStep, Sampler
from workbench.errors import ArgumentError
from workbench.shader.arguments import Given
from workbench.shader.kernel import Kernel
from workbench.shader.program import program_for
from workbench.shader.templated import sampler_formats
from workbench.spirv import interface as kinds
from workbench.spirv.interface import Binding
from workbench.spirv.types import Array, Image, Scalar, Struct, round_up
from workbench.workload import excerpts
from workbench.workload.demands import Demand, Gather, Returned
from workbench.workload.packing.blocks import Packed
from workbench.workload.packing.texels import with_preferred_format
from workbench.workload.pointers import innermost_first, needs_addresses, returns_of, targets_of
from workbench.workload.residents import Buffer, Resident, Texture
from workbench.workload.steps import BasedGroups, Step, groups_of
from workbench.workload.storage import BYTES, Kind
from workbench.workload.tensors import LaidOutTensor


def follows_addresses(kernel: Kernel) -> bool:
    """Whether the shader may reach memory that is bound nowhere."""
    return any("bufferDeviceAddress" in any_of for any_of in kernel.interface.features)


class BoundStep:
    """A step with its arguments matched to its shader's bindings.

    Raises if the arguments do not fit the shader, or the step does not fit the device.
    """

    def __init__(self, step: Step, device: DeviceInfo, tensors: Tensors) -> None:
        self.demands: list[Demand] = []
        """A block comes after the data that it points to."""
        self.returns: dict[Any, Returned] = {}
        self.step, self.groups = step, groups_of(step)
        self._interface = interface = step.shader.interface
        self.follows_addresses = follows_addresses(step.shader)
        given = step.shader.names.match(step.args, step.push is not None)
        self._args = tensors.arguments(step.args)
        lengths = {
            place: len(self._items(each, given[place]))
            for each in interface.bindings
            if (each.count == 0 or each.open_ended) and (place := (each.set, each.binding)) in given
        }
        self._program = program_for(step.shader, device, lengths)
        self._descriptors: list[tuple[Descriptor, Demand | None]] = []
        for binding in interface.bindings:
            own = given.get((binding.set, binding.binding))
            if binding.kind == kinds.SAMPLER:
                self._add_samplers(binding, own)
            elif own is not None:
                self._add_binding(binding, own)
        self._push, self.pushed = self._push_of(given.get(None))
        self.counts = _counts_demand(step.groups) if isinstance(step.groups, Buffer) else None
        """The buffer that an indirect dispatch takes its group counts from."""
        self.demands += [self.counts] if self.counts else []
        self.base = step.groups.base if isinstance(step.groups, BasedGroups) else (0, 0, 0)
        if any(self.base):
            self._program = self._program._replace(based=True)
        values = [step.push, *(each.value for each in self.demands)]
        for memory in dict.fromkeys(filter(None, map(excerpts.memory_of, values))):
            self._add_reached(memory)

    def dispatch(
        self,
        number_of: Callable[[Demand], int],
        packed: Callable[[Demand], Packed],
        copies: tuple[tuple[int, int], ...],
        relocation_of: Callable[[excerpts.CapturedMemory], excerpts.Relocation],
    ) -> JobStep:
        """The step as a job holds it, once its demands are on the device.

        `packed` gives a block with its real addresses.
        """
        descriptors = tuple(
            each if demand is None else each._replace(resource=number_of(demand))
            for each, demand in self._descriptors
        )
        push = self._push
        if self.pushed is not None and self.pushed.targets:
            push = packed(self.pushed).data.tobytes()
        if isinstance(given := self.step.push, excerpts.Pushed):
            data = np.frombuffer(given, np.uint8)
            push = relocation_of(given.memory).forwards(data, given.pointers).tobytes()
        nbytes = self._program.push_bytes
        push = push[:nbytes].ljust(nbytes, b"\0")
        indirect = number_of(self.counts) if self.counts else None
        return JobStep(self._program, descriptors, push, self.groups, copies, indirect, self.base)

    @cached_property
    def _sampler_formats(self) -> dict[str, str]:
        return sampler_formats(self.step.shader)

    def _add_reached(self, memory: excerpts.CapturedMemory) -> None:
        """Demand the buffers that a captured dispatch reaches by address."""
        for name, cut, _, writes in memory.reached:
            value = excerpts.Excerpt(memory, cut)
            demand = Demand(
                value=value, kind=None, name=name, reads=True, writes=writes, writable=writes
            )
            self.demands.append(demand)
            if writes:
                self.returns[name] = Returned([demand], None, None)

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
                f"{least}{' or more' if is_open else ''} values, one for each."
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
        """Add a demand and a descriptor for each of the binding's values."""
        demands, formatless = [], self._formatless(binding)
        for element, value in enumerate(self._items(binding, given)):
            name = given.label if binding.count is None else f"{given.label}[{element}]"
            kind, targets = _kind_for(binding, given.variable.type, value, name), None
            if isinstance(value, LaidOutTensor) and isinstance(kind, Image) and not kind.format:
                kind = replace(kind, format=self._sampler_formats.get(binding.name))
            if isinstance(kind, Struct) and needs_addresses(kind, value):
                targets = targets_of(kind, value, name)[0]
                self.demands += innermost_first(targets)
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
            if isinstance(value, excerpts.Excerpt) and value.memory is not None:
                descriptor = _for_excerpt(descriptor, binding, value, name)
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
        self.returns |= returns_of(
            [each for block in demands for each in block.targets or ()], given
        )

    def _formatless(self, binding: Binding) -> frozenset[str]:
        """What the shader does to a storage image whose format it does not declare."""
        image = binding.variables[0].type
        if not isinstance(image, Image) or image.format or not binding.kind.startswith("storage"):
            return frozenset()
        accesses = {"read": binding.reads, "write": binding.writes}
        return frozenset(each for each in self._interface.formatless if accesses[each])

    def _push_of(self, given: Given | None) -> tuple[bytes, Demand | None]:
        """The push constants; and their block, if they were given by name."""
        push, nbytes, demand = self.step.push, self._program.push_bytes, None
        block = self._interface.push.type if self._interface.push else None
        if given is not None and isinstance(block, Struct):
            value = given.value(self._args)
            targets, packed = targets_of(block, value, given.label)
            self.demands += innermost_first(targets)
            self.returns |= returns_of(targets, given)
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
        if not least <= len(data) <= round_up(nbytes, 16):
            raise ArgumentError(f"The push constants take {least} bytes, but got {len(data)}.")
        return data, demand


def _kind_for(binding: Binding, declared: Kind, value: Any, name: str) -> Kind:
    """What one value of a binding is laid out as."""
    if excerpts.memory_of(value) is not None:
        return None
    texture = value if isinstance(value, Texture) else None
    if not isinstance(declared, Image):
        if texture is not None:
            raise ArgumentError(f"{name} is a buffer in the shader, but was given a Texture.")
        return declared
    if texture is not None and texture.storage.mipmaps is True and binding.writes:
        raise ArgumentError(
            f"The shader writes to {name}, whose smaller levels would then not be the averages "
            "that mipmaps=True stands for. Give it the levels as a list, or no mipmaps."
        )
    is_stated = (
        declared.format
        or isinstance(value, LaidOutTensor)
        or (texture is not None and texture.format)
    )
    if is_stated or not declared.prefers_32_bits:
        return declared
    like = value if isinstance(value, Resident) else as_array(value, name)
    return with_preferred_format(declared, like.shape, like.dtype, name)


def _for_excerpt(
    descriptor: Descriptor, binding: Binding, value: excerpts.Excerpt, name: str
) -> Descriptor:
    """The descriptor, narrowed to the window that the captured program bound."""
    for fault in excerpts.misfits(binding, value):
        raise ArgumentError(f"In the capture, {name} {fault}.")
    cut = value.cut
    return descriptor._replace(
        offset=cut.offset,
        nbytes=cut.nbytes,
        texel_format=cut.texel_format,
        sampler=descriptor.sampler and (cut.sampler or descriptor.sampler),
    )


def _counts_demand(buffer: Buffer) -> Demand:
    """The group counts of an indirect dispatch."""
    kind = None
    if not buffer.storage.untyped and buffer.dtype.names is None:
        kind = Array(Scalar("i" if buffer.dtype == np.int32 else "u", 4), None, 4)
    return Demand(value=buffer, kind=kind, name="groups", reads=True, writes=False, writable=False)
