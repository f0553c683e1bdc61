"""Findings in words."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

from workbench.api.inspecting import inspect
from workbench.captures.capture import Capture
from workbench.device.devices import DeviceChoice, known_devices
from workbench.errors import ArgumentError, UnsupportedError, refuse_unused
from workbench.inspection import assembly, findings
from workbench.inspection.findings import Finding
from workbench.inspection.inspecting import default_inspector, refuse_another_target
from workbench.inspection.inspection import Inspection
from workbench.inspection.vendors import BY_LINE
from workbench.measure.measurement import Measurement
from workbench.results.result import Result, make_frame
from workbench.runnables.shader import Shader
from workbench.spirv import mix
from workbench.tracer.trace import Trace

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, repr=False, eq=False)
class Findings(Result):
    """Likely reasons why a shader is slow. They are hints to measure, not verdicts."""

    name: str
    _found: tuple[Finding, ...]
    _basis: str
    _owners: tuple[str, ...] | None = None
    """For a capture, or a trace of several dispatches, each finding's shader."""

    @property
    def frame(self) -> DataFrame:
        frame = make_frame((each._asdict() for each in self._found), Finding._fields)
        frame = frame.astype({"line": "Int64"})
        if self._owners is not None:
            frame.insert(0, "shader", self._owners)
        return frame

    def _headline(self) -> str:
        return f"{self.name}: {len(self._found) or 'no'} finding{'s' * (len(self._found) != 1)}"

    @property
    def table(self) -> DataFrame:
        return self.frame.head(0)

    def _notes(self) -> list[str]:
        owners = [f"{each}: " for each in self._owners] if self._owners else itertools.repeat("")
        pairs = zip(owners, self._found, strict=False)
        return [*(each.note(f"• {owner}") for owner, each in pairs), self._basis]


def explain(
    result: Measurement | Inspection | Shader | Capture | Trace, target: DeviceChoice = None
) -> Findings:
    """Findings from the compiler's statistics and, for a measurement, from its work count too."""
    if isinstance(result, Trace):
        refuse_unused("a trace's findings do not come from a compiler.", target=target)
        hints = result.hints
        owners = tuple(str(shader) for shader, _ in hints) if result.record.shaders else None
        return Findings(result.name, tuple(each for _, each in hints), result.basis, owners)
    if isinstance(result, Capture):
        return _of_capture(result, default_inspector() if target is None else target)
    if isinstance(result, Inspection):
        refuse_another_target(result, target)
        return findings_of(None, result)
    measurement = result if isinstance(result, Measurement) else None
    shader = result.shader if isinstance(result, Measurement) else result
    if not isinstance(shader, Shader):
        raise ArgumentError(
            "explain takes a shader, an inspection, a capture, a trace, or a measurement not from "
            "a file."
        )
    device = measurement.device if measurement else None
    chosen = default_inspector(device) if target is None else target
    try:
        inspection = shader.inspect(chosen)
    except UnsupportedError:
        if target is not None or measurement is None:
            raise
        inspection = None
    return findings_of(measurement, inspection)


def _of_capture(capture: Capture, target: DeviceChoice) -> Findings:
    """The costliest shader's come first."""
    surveyed = inspect(capture, [target])
    each_own = {name: findings_of(None, each) for (name, _), each in surveyed.inspections.items()}
    owned = [(name, finding) for name, own in each_own.items() for finding in own._found]
    bases = dict.fromkeys(own._basis for own in each_own.values())
    refused = [f"{r.shader} was not inspected: {r.message}" for r in surveyed.rows if r.message]
    return Findings(
        capture.name,
        tuple(finding for _, finding in owned),
        " ".join([*bases, *refused]),
        tuple(name for name, _ in owned),
    )


def findings_of(measurement: Measurement | None, inspection: Inspection | None) -> Findings:
    found: list[Finding] = []
    widths: Counter[int] = Counter()
    basis = "No compiler statistics were available."
    if inspection is not None and (report := inspection.report).executables:
        found += inspection.findings()
        widths = assembly.load_widths(inspection.machine_instructions)
        basis = f"Statistics are from {inspection.target}, {inspection.compiler}."
        if report.family in BY_LINE and (fault := inspection.costs.fault):
            basis += f" No line is named: {fault}"
    if measurement is not None:
        if not widths and (shader := measurement.shader):
            counts = mix.count(shader.spirv, shader.interface.entry)
            sized = (
                (name, n) for (group, name), n in counts.items() if group == "buffer load bytes"
            )
            widths = Counter({int(name) if name.isdigit() else 16: n for name, n in sized})
        if "uncounted" not in measurement.provenance:
            found += findings.narrow_loads(widths, measurement.flops, measurement.bytes)
        # A stored result is explained without opening any driver.
        devices = known_devices() if measurement.shader else []
        for info in [each for each in devices if each.label == measurement.device][:1]:
            found += findings.few_workgroups(math.prod(measurement.groups), info)
    subject = measurement or inspection
    return Findings(subject.name if subject else "", tuple(found), basis)
