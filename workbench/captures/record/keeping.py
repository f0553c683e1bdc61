"""The record of one dispatch's inputs and outputs, or the reason why there can be none."""

from collections.abc import Iterator

import numpy as np

from workbench.captures.file.reader import BoundRecord, KeptRecord, ReachedRecord, RegionRecord
from workbench.captures.file.writer import CaptureWriter
from workbench.captures.record.addresses import AddressScan, BoundBlock
from workbench.captures.record.journals import DataNote, DescriptorNote, float_of
from workbench.captures.record.memory import Copies, RegionCopy, glsl_format
from workbench.captures.replay import dtypes
from workbench.errors import UnsupportedError
from workbench.shader.kernel import Kernel
from workbench.spirv.addressing import addressing_of
from workbench.spirv.interface import Binding
from workbench.spirv.types import Image, Struct

_FLOAT_MEMBERS = ("mipLodBias", "maxAnisotropy", "minLod", "maxLod")


class RecordedData:
    """One dispatch's inputs and outputs, as the layer copied them, for a capture's file.

    Its `UnsupportedError` has the rest of a sentence that begins "cannot be replayed:".
    """

    def __init__(self, kernel: Kernel, push: bytes, note: DataNote, copies: Copies) -> None:
        self._kernel, self._push, self._note, self._copies = kernel, push, note, copies
        used = [each for each in kernel.interface.bindings if each.used]
        self._bound = {binding: _elements(binding, note) for binding in used}
        descriptors = [each for listed in self._bound.values() for each in listed if each]
        self._scan = self._follow_addresses() if note.follows_addresses else None
        windows = [each.window for each in descriptors]
        windows += [each.window for each in self._scan.reached] if self._scan else []
        self._places = copies.placed(filter(None, windows))
        self._images = copies.images({each.image for each in descriptors if each.image})
        self._numbers: dict[RegionCopy, int] = {}

    def record(self, writer: CaptureWriter) -> KeptRecord:
        bindings = [each for binding in self._bound for each in self._records_of(binding)]
        reached = list(self._reached())
        for window, (region, offset) in self._places.items():
            self._note_pointers(window, region, offset)
        regions = [
            RegionRecord(
                writer.add_blob(each.before.data),
                writer.add_blob(each.after.data),
                each.image,
                sorted(each.pointers),
                sorted(each.later_pointers),
            )
            for each in self._numbers
        ]
        return KeptRecord(
            regions=regions,
            bindings=bindings,
            reached=reached,
            push_pointers=sorted(self._scan.pointers.get(None, ())) if self._scan else [],
            asked_groups=self._note.asked_groups,
        )

    def _follow_addresses(self) -> AddressScan:
        self._addressing = addressing_of(self._kernel.spirv, self._kernel.interface.entry)
        scan = AddressScan(
            list(self._blocks()), self._note.addressable, self._addressing, self._copies
        )
        for value in self._kernel.specialization.values():
            if len(value) == 8 and scan.leads_somewhere(int.from_bytes(value, "little")):
                raise UnsupportedError("one of its specialization constants is an address")
        return scan

    def _blocks(self) -> Iterator[BoundBlock]:
        pushed = self._kernel.interface.push
        if pushed and isinstance(pushed.type, Struct):
            data = np.frombuffer(self._push, np.uint8)
            yield BoundBlock(None, pushed.type, data, data)
        for binding, elements in self._bound.items():
            blocks = [v.type for v in binding.variables if v.used and isinstance(v.type, Struct)]
            for each in filter(None, elements if blocks else ()):
                if each.window is None:
                    before = after = np.array(each.inline, np.uint8)
                else:
                    before, after = (self._copies.read(each.window, late) for late in (False, True))
                place = each.window or (binding.set, binding.binding)
                yield from (BoundBlock(place, block, before, after) for block in blocks)

    def _note_pointers(self, place: object, region: RegionCopy, offset: int) -> None:
        if self._scan is not None:
            region.pointers |= {offset + at for at in self._scan.pointers.get(place, ())}
            later = self._scan.later_pointers.get(place, ())
            region.later_pointers |= {offset + at for at in later}

    def _number(self, region: RegionCopy) -> int:
        return self._numbers.setdefault(region, len(self._numbers))

    def _records_of(self, binding: Binding) -> list[BoundRecord]:
        """A record for each element. Where a partially bound array has none, it has zeros."""
        records = [each and self._record_of(each) for each in self._bound[binding]]
        present = [each for each in records if each]
        if len(present) == len(records):
            return present
        like = min(present, key=lambda each: each.nbytes)
        zeros = np.zeros(like.nbytes, np.uint8)
        filler = BoundRecord(
            set=like.set,
            binding=like.binding,
            region=None if like.region is None else self._number(RegionCopy(zeros, zeros)),
            nbytes=like.nbytes,
            texel_format=like.texel_format,
            sampler=like.sampler,
        )
        return [each or filler for each in records]

    def _record_of(self, note: DescriptorNote) -> BoundRecord:
        record = BoundRecord(set=note.set, binding=note.binding)
        if note.sampler is not None:
            members = note.sampler.items()
            record.sampler = {k: float_of(v) if k in _FLOAT_MEMBERS else v for k, v in members}
        if note.texel_format is not None:
            record.texel_format = glsl_format(note.texel_format)
        if note.window is not None:
            region, record.offset = self._places[note.window]
            record.name, record.nbytes = note.window.name, note.window.size
        elif note.image is not None:
            region = self._images[note.image]
            record.name, record.nbytes = note.image.name, region.before.size
        elif note.inline is not None:
            data = np.array(note.inline, np.uint8)
            region, record.nbytes = RegionCopy(data, data), data.size
            self._note_pointers((note.set, note.binding), region, 0)
        else:
            return record
        record.region = self._number(region)
        return record

    def _reached(self) -> Iterator[ReachedRecord]:
        names = set()
        for count, (buffer, declared) in enumerate(
            self._scan.reached.items() if self._scan else ()
        ):
            assert buffer.window is not None
            region, offset = self._places[buffer.window]
            name = buffer.window.name
            name = name if name and name not in names else f"{name or 'addressed'}#{count}"
            names.add(name)
            scalars = declared if len(declared) == 1 else self._addressing.stored
            yield ReachedRecord(
                name=name,
                region=self._number(region),
                offset=offset,
                nbytes=buffer.size,
                address=buffer.address,
                dtype=dtypes.flat(scalars, buffer.size).name,
            )


def _elements(binding: Binding, note: DataNote) -> list[DescriptorNote | None]:
    """A binding's descriptors in order, with None for those that the program need not bind."""
    for image in (each.type for each in binding.variables):
        if isinstance(image, Image) and image.unsupported:
            raise UnsupportedError(f"{image.unsupported} are not supported")
    place = binding.set, binding.binding
    held = {each.element: each for each in note.bindings if (each.set, each.binding) == place}
    is_open = binding.count == 0 or binding.open_ended
    count = max(binding.count or 1, max(held, default=0) + 1 if is_open else 0)
    may_have_gaps = any(each.partial for each in held.values())
    if not held.keys() & set(range(count)) or (
        held.keys() < set(range(count)) and not may_have_gaps
    ):
        raise UnsupportedError(f"set {place[0]}, binding {place[1]} has a null descriptor, or none")
    return [held.get(each) for each in range(count)]
