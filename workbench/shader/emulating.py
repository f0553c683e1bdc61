"""Making a pipeline for a subgroup size that the device cannot be asked for."""

import math
from dataclasses import replace
from functools import lru_cache

from workbench.compiler.build import Recipe
from workbench.compiler.compiling import begin
from workbench.compiler.passes import VALIDATE
from workbench.device import limits, quirks
from workbench.device.jobs import DeviceInfo, Program
from workbench.errors import SpirvError, UnsupportedError
from workbench.instrument.subgroups.emulation import EmulationRequest, with_emulated_subgroups
from workbench.instrument.subgroups.uses import depends_on_subgroups
from workbench.spirv.constants import Constants
from workbench.spirv.interface import Interface
from workbench.spirv.module import Module, reading
from workbench.spirv.reflection import reflect

ConstantValues = tuple[tuple[int, bytes], ...]


class EmulationError(UnsupportedError):
    """A subgroup size cannot be emulated. The cause says why, in words that hold for any size."""


@lru_cache(maxsize=64)
def uses_subgroups(spirv: bytes, entry: str, constants: ConstantValues) -> bool:
    """Whether a module could do anything else with subgroups of another size."""
    with reading():
        module = Module(spirv)
        function = module.entry(entry)[0]
        return depends_on_subgroups(module, function, Constants(module, dict(constants)))


def emulating(
    program: Program, interface: Interface, recipe: Recipe, device: DeviceInfo
) -> tuple[Program, Interface]:
    """A program that requires no subgroup size, and does what this one would with its own."""
    size = program.subgroup_size or device.subgroup_size
    if size not in limits.SUBGROUP_SIZES:
        return program, interface  # The check against the device refuses it.
    if device.subgroup_sizes == (size,) and not quirks.overstates_subgroups(device):
        return program._replace(subgroup_size=None), interface
    fills_subgroups = interface.local_size[0] % device.subgroup_size == 0
    program = program._replace(
        subgroup_size=None,
        full_subgroups=program.full_subgroups and fills_subgroups,
        varying_subgroups=False,
    )
    if not uses_subgroups(program.spirv, program.entry, program.constants):
        return program, interface
    request = EmulationRequest(
        entry=program.entry,
        constants=program.constants,
        invocations=math.prod(interface.local_size),
        subgroup_size=size,
        shared_bytes=interface.shared_bytes,
        max_shared_bytes=device.limits["maxComputeSharedMemorySize"],
        on_cpu=device.is_cpu,
    )
    try:
        spirv, own = _emulated(program.spirv, request)
        _validate(spirv, recipe)
    except (SpirvError, UnsupportedError) as fault:
        raise EmulationError(
            f"{device.name} has no subgroups of {size}, and they cannot be emulated for "
            f"{recipe.name}. {fault}"
        ) from fault
    needs = replace(
        interface, version=own.version, features=own.features, shared_bytes=own.shared_bytes
    )
    return program._replace(spirv=spirv), needs


@lru_cache(maxsize=64)
def _emulated(spirv: bytes, request: EmulationRequest) -> tuple[bytes, Interface]:
    with reading():
        made = with_emulated_subgroups(spirv, request)
    return made, reflect(spirv, made, request.entry, dict(request.constants))


def _validate(spirv: bytes, recipe: Recipe) -> None:
    """Raise `SpirvError` for a broken rule, unless the recipe's captured module breaks it too."""
    target_env = max(recipe.target_env, "vulkan1.1")
    begun = begin(replace(recipe, content=spirv, passes=(VALIDATE,), target_env=target_env))
    if callable(begun):
        begun()
