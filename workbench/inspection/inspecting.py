"""Asking a target's or a device's compiler about shaders."""

import math
from collections.abc import Sequence
from functools import partial

from workbench.device.devices import DeviceChoice, choose
from workbench.device.jobs import DeviceInfo, Target
from workbench.errors import ArgumentError, WorkbenchError
from workbench.inspection import asking, occupancy, placeholders
from workbench.inspection.asking import DEFAULT_TARGET
from workbench.inspection.inspection import Inspection
from workbench.inspection.later import Later
from workbench.inspection.lines.compiling import trace_lines
from workbench.inspection.lines.costs import SourceCosts
from workbench.inspection.records import Report
from workbench.inspection.targets import candidates, find_target
from workbench.inspection.vendors import compiler_of, vendor_of
from workbench.settings import options
from workbench.settings.options import Settings
from workbench.shader import provenance
from workbench.shader.kernel import Kernel
from workbench.shader.program import program_for
from workbench.system.worker import FATAL


def available_inspector(device: DeviceChoice = None) -> str | None:
    """The device's own name if it has statistics, and else a target's, if there is one."""
    info = choose(device, options.current())
    if info.inspects:
        return info.choice
    return DEFAULT_TARGET if DEFAULT_TARGET in candidates() else None


def default_inspector(device: DeviceChoice = None) -> DeviceChoice:
    """The available inspector, or else the device, whose error then says what is missing."""
    return available_inspector(device) or device


def refuse_another_target(inspection: Inspection, choice: DeviceChoice) -> None:
    """Raise if `choice` is given, and is not the target that the inspection was made on."""
    if choice is None:
        return
    target = find_target(choice)
    if (target.name if target else choose(choice, options.current()).title) != inspection.target:
        raise ArgumentError(
            f"This inspection is from {inspection.target}. For {choice}, pass the shader."
        )


def inspector_label(choice: DeviceChoice) -> str:
    """The target or device, and the compiler behind it."""
    with asking.opened(choice, options.current()) as (device, target):
        return f"{target.name if target else device.info.title}, {compiler_of(device.info)}"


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
    """Inspect each shader. A refusal or a crash is its result; a target that fails raises."""
    settings = options.current()
    results: dict[int, Inspection | WorkbenchError] = {}
    with asking.opened(target, settings, with_code) as (device, opened):
        programs = {}
        for index, shader in enumerate(shaders):
            try:
                programs[index] = program_for(shader, device.info)
            except WorkbenchError as fault:
                results[index] = fault
        distinct = list(dict.fromkeys(programs.values()))
        try:
            found = asking.reports(device, distinct, with_code, settings["compiler.timeout_s"])
        except WorkbenchError as fault:
            found = [fault] * len(distinct)
    by_program = dict(zip(distinct, found, strict=True))
    for index, program in programs.items():
        outcome, shader = by_program[program], shaders[index]
        if not isinstance(outcome, WorkbenchError):
            results[index] = _inspection(shader, outcome, device.info, opened, settings)
        elif outcome.status in FATAL and len(distinct) > 1:
            # One of the batch took the worker down. Alone, each shows whether it was that one.
            (results[index],) = inspect_many([shader], target, with_code)
        else:
            results[index] = outcome
    return [results[index] for index in range(len(shaders))]


def _inspection(
    shader: Kernel, report: Report, device: DeviceInfo, target: Target | None, settings: Settings
) -> Inspection:
    interface, costs = shader.interface, Later[SourceCosts]()
    if report.executables:
        first, invocations = report.executables[0], math.prod(interface.local_size)
        limits = occupancy.estimate(first, device, invocations, interface.shared_bytes)
        report = report._replace(limits=limits)
        if vendor_of(device) and not limits:
            has_model = occupancy.estimate(first, device, invocations, 0)
            when = " for a shader with shared memory" if has_model else ""
            note = f"The occupancy of {device.name} is not known{when}."
            report = report._replace(notes=(*report.notes, note))
        costs = Later(partial(trace_lines, shader, target, device, first))
    origin = provenance.of_shader(shader) | provenance.of_device(device, settings)
    origin["driver"] = compiler_of(device)
    label, warnings = target.name if target else device.title, Later(partial(_warnings, shader))
    return Inspection(shader.name, label, origin, report, costs, warnings, shader)


def _warnings(shader: Kernel) -> tuple[str, ...]:
    if shader.origin:  # A captured pipeline has the constants that it really ran with.
        return ()
    target_env, given = shader.recipe.target_env, shader.specialization
    return tuple(placeholders.warnings(shader.spirv, target_env, shader.interface, given))
