"""A stored dispatch as the arguments, the launch and the expected outputs of a step."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import asdict

from workbench.captures.file.reader import BoundRecord, CaptureFile, RegionRecord
from workbench.captures.replay import dtypes
from workbench.captures.replay.consistency import check_addresses, check_layout
from workbench.captures.replay.fitting import Scale, scale_for
from workbench.data.configs import Config, of_config
from workbench.data.floats import dtype_named
from workbench.device.jobs import BufferSpec, ExactSampler, ImageSpec
from workbench.errors import ArgumentError
from workbench.shader.kernel import Kernel
from workbench.spirv.formats import FORMATS
from workbench.spirv.interface import Binding
from workbench.workload.excerpts import CapturedMemory, Cut, Excerpt, Pushed, Reached, Region
from workbench.workload.expectations import Recording
from workbench.workload.steps import BasedGroups, Step, groups_of

Triple = tuple[int, int, int]


class DispatchData:
    """The data of one dispatch, in memory.

    `kernels` are the one that ran and then, if that was a replacement, the program's own.
    """

    def __init__(
        self, file: CaptureFile, index: int, kernels: Sequence[Kernel], pushed: bytes
    ) -> None:
        self.record = kept = file.kept(index)
        self._kernels = kernels
        self._bindings = {
            (each.set, each.binding): each for k in kernels for each in k.interface.bindings
        }
        with file.reading():
            check_layout(kept, file.region_sizes(index, kept))
            blobs = {name for each in kept.regions for name in (each.before, each.after)}
            data = {name: np.frombuffer(file.blob(name), np.uint8) for name in blobs}
            check_addresses(kept, [data[each.before] for each in kept.regions], pushed)
            reached = tuple(
                Reached(e.name, _flat_cut(e.region, e.offset, e.nbytes, e.dtype), e.address, True)
                for e in kept.reached
            )
            self._before, self._after = (
                CapturedMemory(
                    tuple(_region(e, data[getattr(e, when)]) for e in kept.regions), reached
                )
                for when in ("before", "after")
            )
            self._args = self._values(self._before)
            self._results = self._values(self._after)
            if not self.has_data_for(kernels[0]):
                raise ValueError(f"dispatch {index} lacks a binding that its shader uses")

    def args_for(self, kernel: Kernel) -> dict[Any, Any]:
        places = {(each.set, each.binding) for each in kernel.interface.bindings}
        return {
            place: list(value) if isinstance(value, list) else value
            for place, value in self._args.items()
            if place in places
        }

    def has_data_for(self, kernel: Kernel) -> bool:
        used = (each for each in kernel.interface.bindings if each.used)
        return all((each.set, each.binding) in self._args for each in used)

    def push_for(self, kernel: Kernel, pushed: bytes) -> bytes:
        push = Pushed(fitted_push(kernel, pushed))
        push.memory = self._before
        push.pointers = [at for at in self.record.push_pointers if at + 8 <= len(push)]
        return push if self._before.reached else bytes(push)

    def expect_for(self, kernel: Kernel) -> Recording:
        """The recorded outputs. Whatever else `kernel` may write is expected unchanged."""
        own = self._kernels[-1]
        bindings = (*own.interface.bindings, *kernel.interface.bindings)
        keys = sorted({(e.set, e.binding) for e in bindings if e.writes} & self._args.keys())
        expect = Recording({key: _plain(self._results[key]) for key in keys})
        before: dict[Any, Any] = {key: _plain(self._args[key]) for key in keys}
        for each in self._before.reached:
            expect[each.name] = _plain(Excerpt(self._after, each.cut))
            before[each.name] = _plain(Excerpt(self._before, each.cut))
        expect.before = before
        return expect

    def listing(self) -> Iterator[tuple[object, ...]]:
        """Each array's key, its names in the shader and the program, and what it is."""
        for binding in self._kernels[0].interface.bindings:
            place = binding.set, binding.binding
            names = (
                each.name for each in self.record.bindings if (each.set, each.binding) == place
            )
            given = self._args.get(place, [])
            for each in given if isinstance(given, list) else [given]:
                access = "read, write" if binding.reads else "write"
                yield (
                    place,
                    binding.name,
                    next(names),
                    access if binding.writes else "read",
                    *_form(each),
                )
        for name, cut, *_ in self._before.reached:
            yield name, "", name, "by address", *_form(Excerpt(self._before, cut))

    def _values(self, memory: CapturedMemory) -> dict[tuple[int, int], Any]:
        records = defaultdict(list)
        for each in self.record.bindings:
            records[each.set, each.binding].append(each)
        if unknown := records.keys() - self._bindings.keys():
            raise ValueError(
                f"a dispatch has the set and binding {min(unknown)}, but not its shader"
            )
        values = {}
        for place, binding in self._bindings.items():
            if place in records:
                count = len(records[place])
                if count > 1 if binding.count is None else count < binding.count:
                    raise ValueError(f"set {place[0]}, binding {place[1]} has {count} descriptors")
                items = [_value(memory, binding, each) for each in records[place]]
                values[place] = items[0] if binding.count is None else items
        return values


@dataclass(frozen=True)
class Relaunch:
    """The launch of a captured dispatch, for any variation of its shader."""

    captured: Kernel
    captured_groups: Triple
    base: Triple
    push: bytes
    size: Any
    groups: Any
    """These two are the user's, and may be functions of the configuration."""

    def groups_for(self, kernel: Kernel, config: Config) -> Triple:
        scale = scale_for(self.captured, kernel)
        if self.size is None and self.groups is None:
            groups = _scaled(self.captured_groups, scale)
        else:
            size, given = of_config(self.size)(config), of_config(self.groups)(config)
            groups = groups_of(Step(kernel, {}, size=size, groups=given))
        if any((each * by).denominator != 1 for each, by in zip(self.base, scale, strict=True)):
            raise ArgumentError(
                f"The dispatch begins at workgroup {self.base}, where none of the local size "
                f"{kernel.local_size} begins."
            )
        return from_base(groups, _scaled(self.base, scale))

    def __call__(self, kernel: Kernel, args: Mapping[Any, Any], config: Config) -> list[Step]:
        return [Step(kernel, args, groups=self.groups_for(kernel, config), push=self.push)]


def fitted_push(kernel: Kernel, pushed: bytes) -> bytes:
    """The pushed bytes, cut or padded to the size that the shader declares.

    A program may push more than a shader declares, or leave out what it does not read.
    """
    nbytes = kernel.interface.push_bytes
    return pushed[:nbytes].ljust(nbytes, b"\0")


def _scaled(counts: Triple, scale: Scale) -> Triple:
    x, y, z = (math.ceil(count * factor) for count, factor in zip(counts, scale, strict=True))
    return x, y, z


def from_base(groups: Triple, base: Triple) -> Triple:
    if not any(base):
        return groups
    based = BasedGroups(groups)
    based.base = base
    return based


def _form(value: Any) -> tuple[object, ...]:
    if not isinstance(value, Excerpt):
        return "sampler", None, 0
    return "struct" if value.dtype.names else value.dtype.name, value.shape, value.cut.nbytes


def _plain(value: Any) -> Any:
    return [np.asarray(each) for each in value] if isinstance(value, list) else np.asarray(value)


def _region(record: RegionRecord, data: Any) -> Region:
    spec = ImageSpec(**asdict(record.image)) if record.image else BufferSpec(data.size)
    return Region(data, spec, record.pointers, record.later_pointers)


def _flat_cut(region: int, offset: int, nbytes: int, name: str) -> Cut:
    dtype = dtype_named(name)
    return Cut(region, offset, (nbytes // dtype.itemsize,), dtype, nbytes)


def _value(memory: CapturedMemory, binding: Binding, record: BoundRecord) -> Any:
    sampler = ExactSampler(members=tuple(record.sampler.items())) if record.sampler else None
    if record.region is None:
        return sampler
    spec = memory.regions[record.region].spec
    if isinstance(spec, ImageSpec):
        layers = () if spec.layers is None else (spec.layers,)
        shape, dtype = _texels((*layers, *spec.extent[: spec.dimensions][::-1]), spec.format)
    elif record.texel_format:
        count = record.nbytes // FORMATS[record.texel_format].texel_bytes
        shape, dtype = _texels((count,), record.texel_format)
    else:
        shape, dtype = dtypes.view_of(binding, record.nbytes)
    cut = Cut(
        record.region, record.offset, shape, dtype, record.nbytes, record.texel_format, sampler
    )
    return Excerpt(memory, cut)


def _texels(shape: tuple[int, ...], name: str) -> tuple[tuple[int, ...], dtypes.Dtype]:
    """The shape and dtype of stored texels: normalised ones are integers, packed ones words."""
    form = FORMATS[name]
    if form.bits:
        return shape, np.dtype(np.uint32)
    return (*shape, form.channels) if form.channels > 1 else shape, np.dtype(form.dtype)
