"""Asking a target's or a device's compiler about shaders."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from workbench.analysis import occupancy, placeholders
from workbench.analysis.lines.costs import SourceCosts
from workbench.analysis.probing import working_targets
from workbench.analysis.targets import OFFERED, candidates, find_target
from workbench.analysis.vendor import Supplement, Vendor
from workbench.analysis.vendors import VENDORS, compiler_of, vendor_of
from workbench.inspection.inspection import Inspection, Report, inspection_from
from workbench.inspection.later import Later
from workbench.inspection.tracing import trace_lines
from workbench.kernel import provenance
from workbench.kernel.kernel import (
    Kernel,
    interface_of,
    origin_of,
    program_for,
    recipe_of,
    specialization_of,
)
from workbench.model import options
from workbench.model.copying import cores
from workbench.model.errors import ArgumentError, SetupError, UnsupportedError, WorkbenchError
from workbench.model.executor import Inspected
from workbench.model.jobs import DeviceInfo, Program, Target
from workbench.model.options import Settings
from workbench.model.threads import attempt_all
from workbench.workers.device import Device
from workbench.workers.devices import DeviceChoice, HeldDevice, choose, found_devices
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


def _target_named(choice: DeviceChoice) -> Target | None:
    try:
        return find_target(choice)
    except SetupError:
        # A real GPU's name can have a target's form, as Mali-G610 has.
        if any(str(choice).lower() in each.info.name.lower() for each in found_devices()):
            return None
        raise


@contextmanager
def _opened(
    choice: DeviceChoice, settings: Settings, with_code: bool = False
) -> Iterator[tuple[Device, Target | None]]:
    if target := _target_named(choice):
        offering = (
            v for v in VENDORS.values() if v.targets and target.name.startswith(v.targets.name)
        )
        supplement = _supplement(next(offering, None), with_code)
        with target_device(
            target.given(**supplement.variables) if supplement else target, settings
        ) as device:
            yield device, target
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
        yield device, None


def _supplement(vendor: Vendor | None, with_code: bool) -> Supplement | None:
    supplement = vendor.supplement if vendor else None
    return supplement if supplement and (with_code or supplement.has_figures) else None


def inspector_label(choice: DeviceChoice) -> str:
    """The target or device, and the compiler behind it."""
    with _opened(choice, options.current()) as (device, target):
        return f"{target.name if target else device.info.name}, {compiler_of(device.info)}"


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
    with _opened(target, settings, with_code) as (device, opened):
        programs = {}
        for index, shader in enumerate(shaders):
            try:
                programs[index] = program_for(shader, device.info)
            except WorkbenchError as fault:
                results[index] = fault
        distinct = list(dict.fromkeys(programs.values()))
        try:
            found = _reports(device, distinct, with_code, settings["compiler.timeout_s"])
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


def _reports(
    device: Device, programs: Sequence[Program], with_code: bool, each_s: float
) -> list[Report | WorkbenchError]:
    """All that the driver gives, by its executable properties or otherwise."""
    vendor = vendor_of(device.info)
    supplement = _supplement(vendor, with_code)
    environment = dict(device.request.driver.environment)
    if supplement and not supplement.variables.items() <= environment.items():
        supplement = None  # A real device was opened without them.
    if supplement and supplement.variables:
        heard = [device.inspect_aloud(each, each_s) for each in programs]
    else:
        heard = [
            (each, "") for each in device.inspect(programs, with_code or bool(supplement), each_s)
        ]

    def report(answer: tuple[Inspected, str]) -> Report:
        executables, printed = answer
        if isinstance(executables, WorkbenchError):
            raise executables
        notes: tuple[str, ...] = ()
        if supplement and executables:
            try:
                executables = (supplement.read(executables[0], printed), *executables[1:])
            except UnsupportedError as fault:
                notes = (str(fault),)
        if not with_code:
            executables = tuple(each._replace(representations=()) for each in executables)
        return Report(executables, vendor.family if vendor else None, {}, notes)

    return list(attempt_all(report, heard, cores()))


def _inspection(
    shader: Kernel, report: Report, device: DeviceInfo, target: Target | None, settings: Settings
) -> Inspection:
    interface, costs = interface_of(shader), Later[SourceCosts]()
    for first in report.executables[:1]:
        invocations = math.prod(interface.local_size)
        limits = occupancy.estimate(first, device, invocations, interface.shared_bytes)
        report = report._replace(limits=limits)
        costs = Later(partial(trace_lines, shader, target, device, first))
    origin = provenance.of_shader(shader) | provenance.of_device(device, settings)
    origin["driver"] = compiler_of(device)
    label, warnings = target.name if target else device.name, Later(partial(_warnings, shader))
    return inspection_from(shader.name, label, origin, report, costs, warnings, shader)


def _warnings(shader: Kernel) -> tuple[str, ...]:
    if origin_of(shader):  # A captured pipeline has the constants that it really ran with.
        return ()
    target_env, given = recipe_of(shader).target_env, specialization_of(shader)
    return tuple(placeholders.warnings(shader.spirv, target_env, interface_of(shader), given))
