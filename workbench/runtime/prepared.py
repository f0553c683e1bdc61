"""A job with its pipelines and descriptor sets made, ready to be recorded."""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from typing import Any

from workbench.model.jobs import Dispatch, Job
from workbench.runtime import vk
from workbench.runtime.device import Commands, Device, dispatch_barrier, host_barrier
from workbench.runtime.pipelines import STAGE, Pipeline, Pipelines, descriptor_type
from workbench.runtime.resources import Resources
from workbench.runtime.vk import NULL, Handle, c, ffi, lib

_BIND_POINT = c.VK_PIPELINE_BIND_POINT_COMPUTE


class Prepared:
    """Holds its handles until `cleanup` closes."""

    def __init__(
        self, job: Job, device: Device, pipelines: Pipelines, resources: Resources
    ) -> None:
        self.job, self._device = job, device
        self.resources = {d.resource for each in job.dispatches for d in each.descriptors}
        self._bound: list[tuple[Pipeline, Any]] = []
        with ExitStack() as cleanup:
            made: dict[Any, Any] = {}
            for dispatch in job.dispatches:
                pipeline = pipelines.get(dispatch.program)
                pipeline.users += 1
                cleanup.callback(_unuse, pipeline)
                key = (pipeline, dispatch.descriptors)
                if key not in made:
                    made[key] = self._sets(dispatch, pipeline, resources, cleanup)
                self._bound.append((pipeline, made[key]))
            self.cleanup = cleanup.pop_all()

    def _sets(
        self, dispatch: Dispatch, pipeline: Pipeline, resources: Resources, cleanup: ExitStack
    ) -> Any:
        device, count = self._device.handle, len(pipeline.set_layouts)
        if not count:
            return None
        needed: Counter[int] = Counter()
        for slot in dispatch.program.slots:
            needed[descriptor_type(slot.kind)] += slot.descriptors
        sizes = ffi.new("VkDescriptorPoolSize[]", list(needed.items()))
        pool = vk.create(
            device,
            "DescriptorPool",
            cleanup,
            maxSets=count,
            poolSizeCount=len(sizes),
            pPoolSizes=sizes,
        )
        info = vk.struct(
            "VkDescriptorSetAllocateInfo",
            descriptorPool=pool,
            descriptorSetCount=count,
            pSetLayouts=ffi.new("VkDescriptorSetLayout[]", pipeline.set_layouts),
        )
        sets = ffi.new("VkDescriptorSet[]", count)
        vk.check(lib.vkAllocateDescriptorSets(device, info, sets), "allocating descriptors")
        writes = [
            {
                "dstSet": sets[each.set],
                "dstBinding": each.binding,
                "dstArrayElement": each.element,
                "descriptorCount": 1,
                "descriptorType": descriptor_type(each.kind),
                **resources.describe(each, cleanup),
            }
            for each in dispatch.descriptors
        ]
        array = vk.structs("VkWriteDescriptorSet", writes)
        lib.vkUpdateDescriptorSets(device, len(writes), array, 0, NULL)
        return sets

    def record(
        self, commands: Handle, repeat: int = 1, after: Callable[[], None] | None = None
    ) -> None:
        """Record the dispatches `repeat` times over, calling `after` behind each."""
        previous = None
        for index in self.job.order * repeat:
            dispatch = self.job.dispatches[index]
            if previous is not None:
                dispatch_barrier(commands)
            if index != previous:
                self._bind(commands, index)
                previous = index
            lib.vkCmdDispatch(commands, *dispatch.groups)
            if after is not None:
                after()

    def _bind(self, commands: Handle, index: int) -> None:
        (pipeline, sets), push = self._bound[index], self.job.dispatches[index].push
        lib.vkCmdBindPipeline(commands, _BIND_POINT, pipeline.handle)
        if sets is not None:
            layout = pipeline.layout
            lib.vkCmdBindDescriptorSets(commands, _BIND_POINT, layout, 0, len(sets), sets, 0, NULL)
        if push:
            lib.vkCmdPushConstants(commands, pipeline.layout, STAGE, 0, len(push), push)

    @cached_property
    def commands(self) -> Commands:
        """The job recorded once, to be submitted any number of times."""
        commands = Commands(self._device, self.cleanup)
        with commands.recording() as handle:
            self.record(handle)
            if self._device.info.kind != "discrete":
                host_barrier(handle)  # Elsewhere the host reads only through a later copy.
        return commands


def _unuse(pipeline: Pipeline) -> None:
    pipeline.users -= 1
