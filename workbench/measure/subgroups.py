"""Giving an entrant another subgroup size, and telling whether that matters to a shader."""

from dataclasses import replace

from workbench.device.jobs import DeviceInfo
from workbench.shader.emulating import uses_subgroups
from workbench.shader.kernel import Kernel
from workbench.workload.subgroups import at_subgroup_size
from workbench.workload.workload import Entrant


def with_subgroups(entrant: Entrant, size: int | None, device: DeviceInfo) -> Entrant:
    """The entrant with its steps at this subgroup size, or at their own. It must not be timed."""
    launch = entrant.problem.launch
    problem = replace(
        entrant.problem, launch=lambda *given: at_subgroup_size(launch(*given), size, device)
    )
    return replace(entrant, problem=problem)


def is_size_sensitive(shader: Kernel) -> bool:
    """Whether it could do anything else with subgroups of another size."""
    constants = tuple(shader.specialization.items())
    return uses_subgroups(shader.spirv, shader.interface.entry, constants)
