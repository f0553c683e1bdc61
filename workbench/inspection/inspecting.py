"""Asking a target's or a device's compiler about shaders."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from workbench.analysis import occupancy
from workbench.analysis.targets import candidates, find_target, working_targets
from workbench.analysis.vendors import vendor_of
from workbench.inspection.inspection import Inspection
from workbench.kernel import provenance
from workbench.model import options
from workbench.model.errors import ArgumentError, UnsupportedError, WorkbenchError
from workbench.model.options import Settings
from workbench.toolchain import system
from workbench.workers.devices import DEVICE_LOCK, DeviceChoice, choose, device_session
from workbench.workers.process import FATAL
from workbench.workers.session import Session
from workbench.workers.targets import target_session

if TYPE_CHECKING:
    from workbench.api.shader import Shader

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
def _session(choice: DeviceChoice, settings: Settings) -> Iterator[tuple[Session, str]]:
    if target := find_target(choice):
        with target_session(target, settings) as session:
            yield session, target.name
        return
    info = choose(choice, settings).info
    if not info.inspects:
        names = ", ".join(row["name"] for row in working_targets())
        instead = f"These targets have it: {names}. Pass one, as in .inspect('{DEFAULT_TARGET}')."
        raise UnsupportedError(
            f"{info.name} lacks VK_KHR_pipeline_executable_properties, so it has no compiler "
            f"statistics. {instead if names else f'For AMD targets, run: {system.radv_advice()}'}"
        )
    with DEVICE_LOCK:
        yield device_session(choice, settings), info.name


def inspect_one(shader: Shader, target: DeviceChoice) -> Inspection:
    if isinstance(target, list | tuple):
        raise ArgumentError("For several targets at once, use wb.inspect(shader, targets).")
    (result,) = inspect_many([shader], target, with_code=True)
    if isinstance(result, WorkbenchError):
        raise result
    return result


def inspect_many(
    shaders: Sequence[Shader], target: DeviceChoice, with_code: bool
) -> list[Inspection | WorkbenchError]:
    """A refusal or a crash is that shader's result. A target that cannot open raises."""
    settings = options.current()
    results: dict[int, Any] = {}
    with _session(target, settings) as (session, label):
        programs = {}
        for index, shader in enumerate(shaders):
            try:
                programs[index] = shader._program(session.info)
            except WorkbenchError as fault:
                results[index] = fault
        distinct = list(dict.fromkeys(programs.values()))
        try:
            found = session.call_on_all(
                "inspect", distinct, with_code, each_s=settings["compiler.timeout_s"]
            )
        except WorkbenchError as fault:
            found = [fault] * len(distinct)
    by_program = dict(zip(distinct, found, strict=True))
    for index, program in programs.items():
        outcome, shader = by_program[program], shaders[index]
        if not isinstance(outcome, WorkbenchError):
            outcome = _inspection(shader, outcome, session, label, settings)
        elif outcome.status in FATAL and len(distinct) > 1:
            # One of the batch took the worker down. Alone, each shows whether it was that one.
            (outcome,) = inspect_many([shader], target, with_code)
        results[index] = outcome
    return [results[index] for index in range(len(shaders))]


def _inspection(
    shader: Shader, executables: Any, session: Session, label: str, settings: Settings
) -> Inspection:
    device, interface = session.info, shader._interface
    limits = {}
    if executables:
        invocations = math.prod(interface.local_size)
        limits = occupancy.estimate(executables[0], device, invocations, interface.shared_bytes)
    origin = provenance.of_shader(shader) | provenance.of_device(device, settings)
    vendor = vendor_of(device)
    origin["driver"] += vendor.caveat if vendor else ""
    return Inspection(
        name=shader.name,
        target=label,
        provenance=origin,
        shader=shader,
        _executables=executables,
        _family=vendor.family if vendor else None,
        _limits=limits,
    )
