"""Whether a program's device may run a replacement. Drivers do not refuse one that it may not."""

import re
from collections.abc import Iterator

from workbench.captures.record.journals import DeviceNote, PipelineNote
from workbench.device.devices import found_devices
from workbench.device.jobs import FULL_SUBGROUPS, VARYING_SUBGROUPS
from workbench.errors import UnsupportedError
from workbench.khronos import vulkan
from workbench.settings.backends import NEWEST_SPIRV
from workbench.shader.kernel import Kernel, without_origin
from workbench.shader.program import program_for, subgroup_rules

_FLOAT_CONTROL = re.compile(r"shader(Denorm|RoundingMode|SignedZeroInfNan)\w+")


def admit(own: Kernel, shader: Kernel, note: PipelineNote, device: DeviceNote) -> int:
    """The flags of the stage in which `shader` takes the place of `own`. Raises if it cannot."""
    if note.is_shader_object:
        raise UnsupportedError("A shader object cannot be replaced, only a pipeline.")
    if lacking := list(_not_enabled(own, shader, device)):
        raise UnsupportedError(
            f"{shader.name} cannot replace {own.name}: it needs {'; '.join(lacking)}, which the "
            "program did not enable."
        )
    flags, width = note.stage_flags, shader.local_size[0]
    if shader.subgroup_size:
        flags &= ~VARYING_SUBGROUPS
    # The program's own width holds whole subgroups, whatever their size is.
    has_whole_subgroups = width % (shader.subgroup_size or own.local_size[0]) == 0
    for each in found_devices():
        if each.info.name == device.name:
            program_for(without_origin(shader), each.info)  # It checks the device's limits.
            has_whole_subgroups |= subgroup_rules(shader, each.info)[0]
    return flags if has_whole_subgroups else flags & ~FULL_SUBGROUPS


def _not_enabled(own: Kernel, shader: Kernel, device: DeviceNote) -> Iterator[str]:
    """What `shader` needs and the program did not enable, unless its own shader needs it too."""
    old, new = own.interface, shader.interface
    enabled = device.enabled | {f"VK_VERSION_1_{each}" for each in range(device.api_minor + 1)}
    for any_of in new.features:
        if any_of in old.features or any(map(_is_property, any_of)):
            continue
        if enabled.isdisjoint(any_of):
            yield " or ".join(any_of)
    if shader.subgroup_size and not own.subgroup_size and "subgroupSizeControl" not in enabled:
        yield "subgroupSizeControl, for its subgroup size"
    target = f"vulkan1.{device.api_minor}"
    versions = [old.version, NEWEST_SPIRV.get(target, new.version)]
    if "VK_KHR_spirv_1_4" in enabled:
        versions.append((1, 4))
    if new.version > max(versions):
        yield "SPIR-V {}.{} (compile it with target_env={!r})".format(*new.version, target)


def _is_property(name: str) -> bool:
    """Whether a need is a property, which a device has or not, and no program switches on."""
    return name in vulkan.SUBGROUP_OPERATIONS or bool(_FLOAT_CONTROL.fullmatch(name))
