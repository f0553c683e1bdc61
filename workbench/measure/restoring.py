"""Restoring inputs between samples with a shader, where a copy would slow the next dispatch."""

from collections.abc import Sequence
from typing import NamedTuple

from workbench.device import quirks
from workbench.device.device import Device
from workbench.device.handles import JobHandle, Resource
from workbench.device.jobs import BufferSpec, Descriptor, Job, JobStep
from workbench.measure.probes import probe
from workbench.shader.program import program_for
from workbench.spirv.interface import STORAGE_BUFFER

_GROUP_BYTES = 256 * 4
_MOST_BYTES = 16 << 20


class Restores(NamedTuple):
    """How some resources get their content back: by copy commands, and by a job."""

    copies: tuple[tuple[int, int], ...]
    job: JobHandle | None


def plan_restores(
    device: Device, pairs: Sequence[tuple[Resource, Resource]], compile_timeout_s: float
) -> Restores:
    """Share out the copies, from and to. The job takes those of small buffers, where that helps."""
    by_shader = []
    if quirks.has_disturbing_copies(device.info):
        by_shader = [pair for pair in pairs if _is_small_buffer(pair[1])]
    copies = tuple((pair[0].number, pair[1].number) for pair in pairs if pair not in by_shader)
    if not by_shader:
        return Restores(copies, None)
    program = program_for(probe("copy"), device.info)
    steps = []
    for pair in by_shader:
        descriptors = tuple(
            Descriptor(0, binding, 0, STORAGE_BUFFER, each.number, None)
            for binding, each in enumerate(pair)
        )
        groups = -(-pair[1].spec.nbytes // _GROUP_BYTES)
        steps.append(JobStep(program, descriptors, b"", (groups, 1, 1)))
    job = Job(tuple(steps), tuple(range(len(steps))))
    return Restores(copies, device.prepare(job, compile_timeout_s))


def _is_small_buffer(resource: Resource) -> bool:
    spec = resource.spec
    return isinstance(spec, BufferSpec) and 0 < spec.nbytes <= _MOST_BYTES and not spec.nbytes % 4
