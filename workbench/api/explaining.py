"""`explain`: findings for anything that runs, and for the results that describe a shader."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress

from workbench.api.inspecting import inspect
from workbench.captures.capture import Capture
from workbench.captures.dispatch import Dispatch
from workbench.device.devices import DeviceChoice, choose, known_devices
from workbench.device.jobs import DeviceInfo
from workbench.errors import ArgumentError, SetupError, UnsupportedError, refuse_unused
from workbench.inspection import assembly, findings
from workbench.inspection.explanation import Findings, findings_in, joined
from workbench.inspection.findings import Finding
from workbench.inspection.inspecting import default_inspector, refuse_another_target
from workbench.inspection.inspection import Inspection
from workbench.measure.measurement import Measurement
from workbench.registries.operators import Operator
from workbench.runnables.shader import Shader
from workbench.runnables.subjects import Launched, workload_of
from workbench.settings import options
from workbench.spirv import mix
from workbench.tracer.trace import Trace
from workbench.workload.replay_devices import other_device_note, replay_choice
from workbench.workload.steps import Step, largest_launches
from workbench.workload.workload import Workload, WorkloadSpec


def explain(
    result: Shader | Launched | Measurement | Inspection | Capture | Trace,
    target: DeviceChoice = None,
) -> Findings:
    """Findings from the compiler's statistics, and from the launch and the work count if known.

    Nothing is run, so no gain is known: `.diagnose()` measures those. For something with several
    shaders, each finding names its own.
    """
    if isinstance(result, Launched):
        return _of_runnable(result, target)
    if isinstance(result, Trace):
        refuse_unused("a trace's findings do not come from a compiler.", target=target)
        hints = result.hints
        owners = tuple(str(shader) for shader, _ in hints) if result.record.shaders else None
        return Findings(result.name, tuple(each for _, each in hints), result.basis, owners)
    if isinstance(result, Capture):
        return _of_capture(result, default_inspector() if target is None else target)
    if isinstance(result, Inspection):
        refuse_another_target(result, target)
        return findings_in(result.name, result)
    if isinstance(result, Shader):
        chosen = default_inspector() if target is None else target
        return findings_in(result.name, result.inspect(chosen))
    if not isinstance(result, Measurement) or result.shader is None:
        raise ArgumentError(
            "explain takes anything that runs, an inspection, a capture, a trace, or a measurement "
            "not from a file."
        )
    inspections = {each: _inspected(each, result.device, target) for each in result.launches}
    if len(inspections) == 1:
        return findings_of(result, *inspections.values())
    return _of_several(result.name, result.launches, inspections, _device_of(result))


def _inspected(shader: Shader, device: DeviceChoice, target: DeviceChoice) -> Inspection | None:
    """The shader on the target; or else on the device's inspector, if there is one."""
    try:
        return shader.inspect(default_inspector(device) if target is None else target)
    except UnsupportedError:
        if target is not None:
            raise
        return None


def _of_runnable(subject: Launched, target: DeviceChoice) -> Findings:
    """The findings for each of its shaders, at the largest launch that the shader has."""
    if isinstance(subject, Dispatch) and not subject.has_data:
        subject = Step(subject.shader, {}, groups=subject.groups)
    # An operator has a shader for each vendor, and the target's is the one to explain.
    own = subject.shader_for(None, target) if isinstance(subject, Operator) else None
    workload = workload_of(subject, WorkloadSpec("run", shader=own))
    launches, device = largest_launches(workload.steps()), _own_device(workload)
    choice = device.choice if device else None
    inspections = {each: _inspected(each, choice, target) for each in launches}
    if len(inspections) > 1:
        return _of_several(workload.name, launches, inspections, device)
    ((shader, inspection),) = inspections.items()
    loads = findings.narrow_loads(_load_widths(shader, inspection), *workload.work())
    return findings_in(shader.name, inspection, [*loads, *_idle_cores(launches[shader], device)])


def _of_several(
    name: str,
    launches: Mapping[Shader, int | None],
    inspections: Mapping[Shader, Inspection | None],
    device: DeviceInfo | None,
) -> Findings:
    """Each shader's findings. The work is stated for the whole, so none follow from that."""
    each_own = [
        findings_in(shader.name, inspections[shader], _idle_cores(groups, device))
        for shader, groups in launches.items()
    ]
    return joined(name, each_own)


def _idle_cores(groups: int | None, device: DeviceInfo | None) -> Iterable[Finding]:
    return () if groups is None or device is None else findings.few_workgroups(groups, device)


def _device_of(measurement: Measurement) -> DeviceInfo | None:
    """The device that it ran on. None for a stored result, which must not open any driver."""
    devices = known_devices() if measurement.shader else []
    return next((each for each in devices if each.label == measurement.device), None)


def _own_device(workload: Workload) -> DeviceInfo | None:
    """The device that it would run on. None if there is none, or it was captured on another."""
    settings = options.current()
    with suppress(SetupError):
        device = choose(replay_choice(workload.captured_on, None, settings), settings)
        if not other_device_note(workload.captured_on, device):
            return device
    return None


def _of_capture(capture: Capture, target: DeviceChoice) -> Findings:
    """The findings for each of its shaders, the costliest first."""
    surveyed = inspect(capture, [target])
    each_own = [findings_in(name, each) for (name, _), each in surveyed.inspections.items()]
    refused = [f"{r.shader} was not inspected: {r.message}" for r in surveyed.rows if r.message]
    return joined(capture.name, each_own, refused)


def findings_of(measurement: Measurement | None, inspection: Inspection | None) -> Findings:
    """The inspection's findings, and those from the measurement's launch and work count."""
    if measurement is None:
        return findings_in(inspection.name if inspection else "", inspection)
    found: list[Finding] = []
    if "uncounted" not in measurement.provenance and len(measurement.launches) < 2:
        widths = _load_widths(measurement.shader, inspection)
        found += findings.narrow_loads(widths, measurement.flops, measurement.bytes)
    found += _idle_cores(measurement.launches.get(measurement.shader), _device_of(measurement))
    return findings_in(measurement.name, inspection, found)


def _load_widths(shader: Shader | None, inspection: Inspection | None) -> Counter[int]:
    """Loads by their size in bytes: the machine code's if there is any, or else the SPIR-V's."""
    if inspection is not None and (own := assembly.load_widths(inspection.machine_instructions)):
        return own
    counts = mix.count(shader.spirv, shader.interface.entry) if shader else {}
    sized = ((name, n) for (group, name), n in counts.items() if group == "buffer load bytes")
    return Counter({int(name) if name.isdigit() else 16: n for name, n in sized})
