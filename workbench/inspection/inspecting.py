"""Asking a target's or a device's compiler about shaders."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from workbench.analysis import occupancy
from workbench.analysis.probing import working_targets
from workbench.analysis.targets import OFFERED, candidates, find_target
from workbench.analysis.vendors import compiler_of, vendor_of
from workbench.inspection.inspection import Inspection, Report, inspection_from
from workbench.kernel import provenance
from workbench.kernel.kernel import Kernel, interface_of, program_for
from workbench.model import options
from workbench.model.errors import ArgumentError, UnsupportedError, WorkbenchError
from workbench.model.jobs import DeviceInfo, Executable
from workbench.model.options import Settings
from workbench.workers.device import Device
from workbench.workers.devices import DeviceChoice, HeldDevice, choose
from workbench.workers.process import FATAL
from workbench.workers.targets import target_device

DEFAULT_TARGET = "amd-navi21"


def available_inspector(device: DeviceChoice = None) -> str | None:
    """The device's own name if it has statistics, and else a target's, if there is one."""
    info = choose(device, options.current()).info
    return (
        info.name if info.inspects else DEFAULT_TARGET if DEFAULT_TARGET in candidates() else None
    )


def default_inspector(device: DeviceChoice = None) -> DeviceChoice:
    """Where there is none to be had, the device, which then says what is missing."""
    return available_inspector(device) or device


@contextmanager
def _opened(choice: DeviceChoice, settings: Settings) -> Iterator[tuple[Device, str]]:
    if target := find_target(choice):
        with target_device(target, settings) as device:
            yield device, target.name
        return
    info = choose(choice, settings).info
    if not info.inspects:
        names = ", ".join(row["name"] for row in working_targets())
        install = OFFERED["amd"].install
        instead = f"These targets have it: {names}. Pass one, as in .inspect('{DEFAULT_TARGET}')."
        raise UnsupportedError(
            f"{info.name} lacks VK_KHR_pipeline_executable_properties, so it has no compiler "
            f"statistics. {instead if names else f'For targets, run: {install}'}"
        )
    with HeldDevice(choice, settings) as device:
        yield device, info.name


def inspector_label(choice: DeviceChoice) -> str:
    """The target or device, and the compiler behind it."""
    with _opened(choice, options.current()) as (device, label):
        return f"{label}, {compiler_of(device.info)}"


def inspect_one(shader: Kernel, target: DeviceChoice) -> Inspection:
    if isinstance(target, list | tuple):
        raise ArgumentError("For several targets at once, use wb.inspect(shader, targets).")
    (result,) = inspect_many([shader], target, with_code=True)
    if isinstance(result, WorkbenchError):
        raise result
    return result


def inspect_many(
    shaders: Sequence[Kernel], target: DeviceChoice, with_code: bool
) -> list[Inspection | WorkbenchError]:
    """A refusal or a crash is that shader's result. A target that cannot open raises."""
    settings = options.current()
    results: dict[int, Inspection | WorkbenchError] = {}
    with _opened(target, settings) as (device, label):
        programs = {}
        for index, shader in enumerate(shaders):
            try:
                programs[index] = program_for(shader, device.info)
            except WorkbenchError as fault:
                results[index] = fault
        distinct = list(dict.fromkeys(programs.values()))
        try:
            found = device.inspect(distinct, with_code, settings["compiler.timeout_s"])
        except WorkbenchError as fault:
            found = [fault] * len(distinct)
    by_program = dict(zip(distinct, found, strict=True))
    for index, program in programs.items():
        outcome, shader = by_program[program], shaders[index]
        if not isinstance(outcome, WorkbenchError):
            results[index] = _inspection(shader, outcome, device.info, label, settings)
        elif outcome.status in FATAL and len(distinct) > 1:
            # One of the batch took the worker down. Alone, each shows whether it was that one.
            (results[index],) = inspect_many([shader], target, with_code)
        else:
            results[index] = outcome
    return [results[index] for index in range(len(shaders))]


def _inspection(
    shader: Kernel,
    executables: tuple[Executable, ...],
    device: DeviceInfo,
    label: str,
    settings: Settings,
) -> Inspection:
    interface, vendor, limits = interface_of(shader), vendor_of(device), {}
    if executables:
        invocations = math.prod(interface.local_size)
        limits = occupancy.estimate(executables[0], device, invocations, interface.shared_bytes)
    origin = provenance.of_shader(shader) | provenance.of_device(device, settings)
    origin["driver"] = compiler_of(device)
    report = Report(executables, vendor.family if vendor else None, limits)
    return inspection_from(shader.name, label, origin, report, shader)
