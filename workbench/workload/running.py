"""Running steps once. A repeated call on resident data replays its recorded commands."""

import warnings
from collections import OrderedDict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.device.device import Device
from workbench.device.devices import DeviceChoice, HeldDevice, choose
from workbench.device.handles import JobHandle, Resource
from workbench.device.jobs import DeviceInfo
from workbench.errors import ArgumentError
from workbench.settings import options
from workbench.settings.options import Settings
from workbench.shader.kernel import Kernel
from workbench.text import printable_lines
from workbench.workload.instrumented.printouts import prints, run_printing
from workbench.workload.outputs import Outputs, printed_text
from workbench.workload.replay_devices import noting_in_errors, other_device_note, replay_choice
from workbench.workload.residents import Buffer, Resident, Texture
from workbench.workload.steps import BasedGroups, Step, as_dispatched
from workbench.workload.subgroups import at_subgroup_size, checked_size
from workbench.workload.workload import Workload
from workbench.workload.workspace import Workspace

_REPLAYS = 64


class Replay(NamedTuple):
    """A recorded job to run again. It must not hold the user's buffers, or none is freed."""

    job: JobHandle
    temporaries: list[Resource]
    outputs: tuple[Any, ...]


def dispatch_timeout(timeout_s: float | None, settings: Settings) -> float:
    """The deadline for a dispatch: the one given, or the option's."""
    if timeout_s is None:
        return float(settings["vulkan.timeout_s"])
    if not isinstance(timeout_s, int | float) or not timeout_s > 0:
        raise ArgumentError(f"timeout_s must be a positive number of seconds, not {timeout_s!r}.")
    return min(timeout_s, 1e6)


def is_robust(shader: object) -> bool:
    """Whether a shader is, or stands in for, a captured pipeline that had robust access."""
    origin = shader.origin if isinstance(shader, Kernel) else None
    return origin is not None and origin.robustness.guards_anything


def settings_for_robust_shaders(device: DeviceInfo, settings: Settings) -> Settings:
    """The settings, with robust access for all if the device cannot give it to one pipeline."""
    if "pipelineRobustness" in device.features or settings["vulkan.robust_access"]:
        return settings
    return {**settings, "vulkan.robust_access": True}


def signature(args: Mapping[Any, Any], groups: Any) -> list[Hashable] | None:
    """What tells these arguments from any others; None if one is not resident or a number."""
    if isinstance(groups, (Buffer, BasedGroups)):
        return None  # A buffer's counts are checked at each run, and a base is not in the key.
    parts: list[Any] = [groups]
    for key, value in args.items():
        kind = type(value)
        if kind is Buffer or kind is Texture:
            parts += (key, value.storage.token, kind is Texture and value.sampler)
        elif kind is int or kind is float or kind is bool or isinstance(value, np.number):
            parts += (key, kind, value or repr(value))  # 0.0 == -0.0
        elif kind is tuple and all(type(each) in (int, float) for each in value):
            parts += (key, kind, repr(value))
        else:
            return None
    return parts


def _replays(_device: Device) -> OrderedDict[Hashable, Replay]:
    return OrderedDict()


def conditions(
    choice: DeviceChoice, timeout_s: Any, subgroup_size: Any, has_robust_shader: bool
) -> tuple[Settings, float, int | None]:
    """The settings, the deadline and the subgroup size of a run, each checked."""
    settings = options.current()
    if has_robust_shader:
        settings = settings_for_robust_shaders(choose(choice, settings), settings)
    size = None if subgroup_size is None else checked_size(subgroup_size)
    return settings, dispatch_timeout(timeout_s, settings), size


def run(
    workload: Workload, subgroup_size: Any, choice: DeviceChoice, timeout_s: float | None
) -> Outputs:
    """Run the workload's steps once, and give the writable bindings."""
    steps, choice = workload.steps(), replay_choice(workload.captured_on, choice, options.current())
    robust = any(is_robust(step.shader) for step in steps)
    settings, timeout_s, subgroup_size = conditions(choice, timeout_s, subgroup_size, robust)
    note = other_device_note(workload.captured_on, choose(choice, settings))
    if note and choice is None and not settings["vulkan.device"]:
        warnings.warn(note, stacklevel=3)  # Outputs have no notes of their own.
    with noting_in_errors(note), HeldDevice(choice, settings) as device:
        return run_steps(steps, device, settings, timeout_s, subgroup_size)[0]


def run_one(
    kernel: Kernel,
    args: Any,
    size: Any,
    groups: Any,
    push: Any,
    choice: DeviceChoice,
    timeout_s: Any,
    subgroup_size: Any = None,
) -> Outputs:
    """`run` for one shader. It makes no workload, as that would show in a small call's time."""
    robust = is_robust(kernel)
    settings, timeout_s, subgroup_size = conditions(choice, timeout_s, subgroup_size, robust)
    with HeldDevice(choice, settings) as device:
        replays = device.kept(_replays)
        try:
            parts = signature(args, groups)
            key = None if parts is None else (kernel, size, push, subgroup_size, *parts)
            replay = replays.get(key)
        except (TypeError, AttributeError):  # Something unhashable, or args is no mapping.
            key = replay = None
        if replay is not None:
            return run_again(replay, args, device, settings, timeout_s)
        step = Step(kernel, args, size=size, groups=groups, push=push)
        outputs, replay = run_steps([step], device, settings, timeout_s, subgroup_size)
        if key is not None and replay is not None:
            replays[key] = replay
            if len(replays) > _REPLAYS:
                replays.popitem(last=False)
        return outputs


def run_again(
    replay: Replay, args: Any, device: Device, settings: Settings, timeout_s: float
) -> Outputs:
    """Run a recorded job. Its outputs are the resident buffers among `args`."""
    device.run(replay.job, timeout_s)
    outputs = Outputs()
    outputs.options = settings
    for name in replay.outputs:
        outputs[name] = args[name]
    return outputs


def run_steps(
    steps: Sequence[Step],
    device: Device,
    settings: Settings,
    timeout_s: float,
    subgroup_size: int | None = None,
) -> tuple[Outputs, Replay | None]:
    """The outputs and, if they are all resident, what runs the same steps again."""
    steps = at_subgroup_size(as_dispatched(steps), subgroup_size, device.info)
    plan = Workspace(device).bind(steps, settings["compiler.timeout_s"])
    copied = {}
    for demand, held in plan.held.items():
        if held.owner is None:
            copied[demand] = held.resource
        elif demand.writes:
            held.owner.storage.note_written()
    if any(map(prints, {step.shader for step in steps})):
        lines, left_out = run_printing(plan, steps, settings, timeout_s)
        outputs = plan.outputs(settings, plan.read)
        outputs.printed, outputs.unprinted = lines, left_out
        if text := printed_text(outputs):
            print(printable_lines(text))
        return outputs, None
    plan.run(timeout_s)
    outputs = plan.outputs(settings, plan.read)
    if any(each.writable or isinstance(each.value, Resident) for each in copied):
        return outputs, None
    return outputs, Replay(plan.handle, list(copied.values()), tuple(outputs))
