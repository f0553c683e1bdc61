"""A job with its pipelines and descriptor sets made, ready to be recorded."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from workbench.device.jobs import Job, JobStep
from workbench.device.vulkan import vk
from workbench.device.vulkan.device import (
    Commands,
    LogicalDevice,
    dispatch_barrier,
    full_barrier,
    host_barrier,
    indirect_barrier,
)
from workbench.device.vulkan.pipelines import STAGE, Pipeline, Pipelines, descriptor_type
from workbench.device.vulkan.resources import Resources
from workbench.device.vulkan.vk import NULL, Handle, c, ffi, lib
from workbench.errors import TimedOutError
from workbench.spirv.interface import STORAGE_BUFFER, UNIFORM_BUFFER

_BIND_POINT = c.VK_PIPELINE_BIND_POINT_COMPUTE
_PIECE = 60
"""Dispatches per command buffer. Loops of up to six steps give pieces that repeat."""


class Prepared:
    """A job with its pipelines and descriptor sets, which it holds until `cleanup` closes."""

    def __init__(
        self, job: Job, device: LogicalDevice, pipelines: Pipelines, resources: Resources
    ) -> None:
        self.job, self._device, self._resources = job, device, resources
        bound = {(d.kind, d.resource) for each in job.dispatches for d in each.descriptors}
        self.resources = {resource for _, resource in bound}
        self.resources.update(*(pair for each in job.dispatches for pair in each.copies))
        self._indirect = {each.indirect for each in job.dispatches} - {None}
        self.resources |= self._indirect
        self._feeds_uniforms = any(
            (STORAGE_BUFFER, r) in bound for k, r in bound if k == UNIFORM_BUFFER
        )
        self._pieces = [job.order[at : at + _PIECE] for at in range(0, len(job.order), _PIECE)]
        self._recorded: dict[tuple[tuple[int, ...], bool], Commands] = {}
        self._has_run = False
        self._bound: list[tuple[Pipeline, Any]] = []
        with ExitStack() as cleanup:
            made: dict[Any, Any] = {}
            for dispatch in job.dispatches:
                pipeline = pipelines.get(dispatch.program)
                pipeline.users += 1
                cleanup.callback(_unuse, pipeline)
                key = (pipeline, dispatch.descriptors)
                if key not in made:
                    made[key] = self._sets(dispatch, pipeline, cleanup)
                self._bound.append((pipeline, made[key]))
            self.cleanup = cleanup.pop_all()

    def _sets(self, dispatch: JobStep, pipeline: Pipeline, cleanup: ExitStack) -> Any:
        device, count = self._device.handle, len(pipeline.set_layouts)
        if not count:
            return None
        needed: Counter[int] = Counter()
        for slot in dispatch.program.slots:
            needed[descriptor_type(slot.kind)] += slot.descriptors
        pool = self._device.descriptor_pool(count, tuple(needed.items()), cleanup)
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
                **self._resources.describe(each, cleanup),
            }
            for each in dispatch.descriptors
        ]
        array = vk.structs("VkWriteDescriptorSet", writes)
        lib.vkUpdateDescriptorSets(device, len(writes), array, 0, NULL)
        return sets

    def record_start(self, commands: Handle) -> None:
        """What must precede `record`, and is no part of the job's time."""
        if self._indirect:
            indirect_barrier(commands)

    def record(
        self, commands: Handle, order: Sequence[int], after: Callable[[], None] | None = None
    ) -> None:
        """Record the dispatches with these indices, calling `after` behind each."""
        previous, indirect = None, self._indirect
        for index in order:
            if previous is not None:
                dispatch_barrier(commands, self._feeds_uniforms)
                if indirect and self.job.dispatches[index].indirect is not None:
                    indirect_barrier(commands)
            if index != previous:
                self._bind(commands, index)
                previous, dispatch = index, self.job.dispatches[index]
                (x, y, z), copies = dispatch.groups, dispatch.copies
                is_plain = dispatch.indirect is None and not dispatch.program.based
            if copies:
                full_barrier(commands)
                for source, target in copies:
                    self._resources.record_copy(commands, source, target)
                full_barrier(commands)
            if is_plain:
                lib.vkCmdDispatch(commands, x, y, z)
            elif dispatch.indirect is None:
                lib.vkCmdDispatchBase(commands, *dispatch.base, x, y, z)
            else:
                counts = self._resources.block(dispatch.indirect).handle
                lib.vkCmdDispatchIndirect(commands, counts, 0)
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

    def prime(self, timeout_s: float) -> None:
        """Dispatch no workgroups with each new pipeline.

        Some drivers, lavapipe among them, compile inside a pipeline's first dispatch. That time
        would otherwise count against the shader's own deadline.
        """
        new = {each: index for index, (each, _) in enumerate(self._bound) if not each.primed}
        if not new:
            return
        try:
            with self._device.immediately(timeout_s, lazily=False) as commands:
                for index in new.values():
                    self._bind(commands, index)
                    lib.vkCmdDispatch(commands, 0, 0, 0)
                    full_barrier(commands)
        except TimedOutError:
            raise TimedOutError(
                f"The driver was still compiling after {timeout_s:g} s and was stopped. "
                "Raise the option compiler.timeout_s if it needs longer."
            ) from None
        for pipeline in new:
            pipeline.primed = True

    def run(self, timeout_s: float) -> None:
        """Run the job and wait. It is recorded in pieces, so that the device can start early."""
        device = self._device
        for piece in self._pieces[:-1]:
            device.enqueue(self._commands(piece))
        if self._has_run and device.prefers_events:
            device.submit_by_event(self._commands(self._pieces[-1], with_event=True), timeout_s)
        else:
            device.submit(self._commands(self._pieces[-1]), timeout_s)
            self._has_run = True

    def _commands(self, piece: tuple[int, ...], with_event: bool = False) -> Commands:
        if (commands := self._recorded.get((piece, with_event))) is None:
            commands = Commands(self._device, self.cleanup)
            with commands.recording(repeated=with_event or len(self._pieces) > 1) as handle:
                self.record_start(handle)
                self.record(handle, piece)
                if self._device.info.kind != "discrete":
                    host_barrier(handle)  # Elsewhere the host reads only through a later copy.
                if with_event:
                    self._device.record_event(handle)
            self._recorded[piece, with_event] = commands
        return commands


def _unuse(pipeline: Pipeline) -> None:
    pipeline.users -= 1
