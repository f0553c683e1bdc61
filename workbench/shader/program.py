"""Describing a kernel's pipeline for one device."""

from collections.abc import Mapping

from workbench.device import limits, quirks
from workbench.device.jobs import DeviceInfo, Program, Slot
from workbench.device.robust_access import Robustness
from workbench.errors import ArgumentError, UnsupportedError
from workbench.shader.kernel import Kernel, runnable


def lacks_subgroups(kernel: Kernel, device: DeviceInfo) -> bool:
    """Whether the device cannot itself give the kernel the subgroups that it is to have."""
    if quirks.overstates_subgroups(device):
        return True
    size = kernel.subgroup_size
    return size is not None and not limits.offers_subgroups(device, size, kernel.local_size)


def program_for(
    kernel: Kernel, device: DeviceInfo, lengths: Mapping[tuple[int, int], int] | None = None
) -> Program:
    """The pipeline's description, checked against the device.

    `lengths` sizes the arrays of descriptors that the source leaves open, by (set, binding).
    """
    interface, required = runnable(kernel).interface, kernel.subgroup_size
    if interface.awaited:
        awaited = [each for each in interface.constants if each.id in interface.awaited]
        values = " and ".join(f"{each.name or each.id} is {each.default}" for each in awaited)
        first = awaited[0].name or awaited[0].id
        raise ArgumentError(
            f"{kernel.name} cannot run while {values}: an array or the workgroup is empty, or a "
            f"constant divides by zero. Use .specialize({{{first!r}: ...}})."
        )
    slots = tuple(
        Slot(b.set, b.binding, b.kind, (lengths or {}).get((b.set, b.binding), b.count or 1))
        for b in interface.bindings
    )
    origin = kernel.origin
    if origin and origin.unknown:
        raise UnsupportedError(
            f"The program made the pipeline of {kernel.name} with {origin.unknown}, which the "
            "workbench does not support."
        )
    full, varying = subgroup_rules(kernel, device)
    program = Program(
        kernel.spirv,
        interface.entry,
        slots,
        interface.push_bytes,
        tuple(kernel.specialization.items()),
        required,
        full,
        origin.robustness if origin else Robustness(),
        varying_subgroups=varying,
        unoptimized=bool(origin and origin.unoptimized),
        captured=kernel.recipe.captured,
    )
    if kernel.may_emulate and lacks_subgroups(kernel, device):
        from workbench.shader.emulating import emulating

        program, interface = emulating(program, interface, kernel.recipe, device)
    limits.check_program(kernel.name, interface, program, device)
    return program


def subgroup_rules(kernel: Kernel, device: DeviceInfo) -> tuple[bool, bool]:
    """Whether the pipeline requires full subgroups, and whether it lets their size vary.

    A captured pipeline does as the program asked, where its local size and the device allow that.
    """
    origin, required = kernel.origin, kernel.subgroup_size
    may_vary = not required and "subgroupSizeControl" in device.features
    varying = bool(origin and origin.varying_subgroups and may_vary)
    widest = max(device.subgroup_sizes) if varying else required or device.subgroup_size
    is_asked = origin.full_subgroups if origin else bool(required)
    is_wanted = is_asked or bool(kernel.interface.cooperation.matrices)
    is_possible = "computeFullSubgroups" in device.features and kernel.local_size[0] % widest == 0
    return is_wanted and is_possible, varying
