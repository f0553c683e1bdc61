"""Putting a captured dispatch's memory on a device."""

from functools import partial

import numpy as np

from workbench.device import limits
from workbench.device.device import Device
from workbench.device.jobs import BufferSpec
from workbench.errors import UnsupportedError
from workbench.spirv import interface as kinds
from workbench.workload.demands import Demand
from workbench.workload.excerpts import CapturedMemory, Excerpt, Relocation
from workbench.workload.packing.forms import form_of
from workbench.workload.plans import Held
from workbench.workload.residents import address_of

_ALIGNMENTS = {
    kinds.STORAGE_BUFFER: "minStorageBufferOffsetAlignment",
    kinds.UNIFORM_BUFFER: "minUniformBufferOffsetAlignment",
    kinds.STORAGE_TEXELS: "minTexelBufferOffsetAlignment",
    kinds.UNIFORM_TEXELS: "minTexelBufferOffsetAlignment",
}


class UploadedMemory:
    """A resource for each captured region, with the addresses in it set right."""

    def __init__(self, memory: CapturedMemory, device: Device) -> None:
        self._memory, self._info = memory, device.info
        for region in memory.regions:
            limits.check_resource("a captured image", "", region.spec, device.info)
        self.resources = [device.create(region.spec) for region in memory.regions]
        for each in memory.reached:
            address_of(self.resources[each.cut.region], device.info)
        self.relocation = Relocation(memory, [each.address for each in self.resources])
        for region, resource in zip(memory.regions, self.resources, strict=True):
            device.write(resource, self.relocation.forwards(region.data, region.pointers))

    def held(self, demand: Demand) -> Held:
        """The resource and the form of one argument. Raises if the device cannot bind it."""
        excerpt: Excerpt = demand.value
        cut, info = excerpt.cut, self._info
        region, resource = self._memory.regions[cut.region], self.resources[cut.region]
        if (limit := _ALIGNMENTS.get(demand.descriptor)) is not None:
            window = BufferSpec(cut.nbytes, cut.texel_format)
            limits.check_resource(demand.name, demand.descriptor, window, info)
            if cut.offset % info.limits[limit]:
                raise UnsupportedError(
                    f"{demand.name} overlaps another window at an offset of {cut.offset:,} bytes, "
                    f"but {info.name} needs a multiple of {info.limits[limit]} ({limit})."
                )
        pointers = sorted({*region.pointers, *region.later_pointers})
        translate = partial(self.relocation.backwards, pointers=pointers) if pointers else None
        return Held(
            resource, form_of(np.asarray(excerpt), demand.name, cut.offset), None, translate
        )
