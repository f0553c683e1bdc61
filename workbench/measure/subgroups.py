"""Giving a workload another subgroup size, and telling whether that matters to a shader."""

from dataclasses import replace

from workbench.device.jobs import DeviceInfo
from workbench.shader.emulating import uses_subgroups
from workbench.shader.kernel import Kernel
from workbench.workload.subgroups import at_subgroup_size
from workbench.workload.workload import Workload


def with_subgroups(workload: Workload, size: int | None, device: DeviceInfo) -> Workload:
    """The workload with its steps at this subgroup size, or at their own. It must not be timed."""
    launch = workload.problem.launch
    problem = replace(
        workload.problem, launch=lambda *given: at_subgroup_size(launch(*given), size, device)
    )
    return replace(workload, posed=problem)


def is_size_sensitive(shader: Kernel) -> bool:
    """Whether it could do anything else with subgroups of another size."""
    constants = tuple(shader.specialization.items())
    return uses_subgroups(shader.spirv, shader.interface.entry, constants)
