"""One configuration's row in a sweep, as it is also stored."""

import math
from typing import Any

from msgspec import field

from workbench.device.jobs import CPU_LABEL, SensorReading
from workbench.errors import WorkbenchError
from workbench.inspection.summary import Summarised
from workbench.measure.check.verdicts import Verdict
from workbench.measure.measurement import Measurement, row_of, sensed
from workbench.measure.ratios import Ratio

TIMINGS = ("median_us", "low_us", "high_us", "noise_percent", "gb_per_s", "gflop_per_s")
SENSED = SensorReading._fields
SETTLED = ("ok", "wrong_answer")
"""The statuses that are reused. The others may be the machine's doing, or cost nothing to find."""
ERRORS = ("max_abs_error", "max_rel_error")
_MEASURED = (*TIMINGS, *SENSED, *ERRORS, "samples", "stopped_by", "checked", "unwritten")
_REMARKS = ("unwritten_in", "unlike", "warnings", "cautions")
_MOST_PADDING = 0.1


class Row(Summarised, kw_only=True):
    values: list[Any]
    problem: str
    """Equal for the rows of one sweep that ran on the same inputs."""
    elements: int = 0
    """How many elements its arguments have in all."""
    device: str | None
    driver: str | None
    status: str = "ok"
    message: str = ""
    finalist: bool = False
    target: str | None = None
    """Where the statistics come from."""
    doubts: tuple[str, ...] = ()
    """Why they are incomplete, or may not be those of the kernel as it really runs."""
    median_us: float | None = None
    low_us: float | None = None
    high_us: float | None = None
    noise_percent: float | None = None
    gb_per_s: float | None = None
    gflop_per_s: float | None = None
    temperature_c: float | None = None
    clock_mhz: float | None = None
    samples: int | None = None
    stopped_by: str | None = None
    checked: bool | None = None
    max_abs_error: float | None = None
    max_rel_error: float | None = None
    unwritten: int | None = None
    unwritten_in: dict[str, int] = field(default_factory=dict)
    """The same for each output in which it could be looked for."""
    unlike: str = ""
    """How it differs from the shader as given, in what the reference leaves out."""
    warnings: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    """What is to be said of its samples, such as that they were noisy."""
    ratio: Ratio | None = None
    """Its time over that of the shader as given, if the two were timed side by side."""
    sound: bool | None = None
    """None unless the sanitizer found something, or checked everything."""
    sanitizer_said: str = ""
    """Its finding, or what it could not check."""
    sanitized_with: str = ""
    """The allowances under which it was sanitized. Empty if it was not."""
    findings: dict[str, str] = field(default_factory=dict)
    """A sentence for each finding, by a key that is the same in every configuration."""
    is_excused: bool = False
    """Whether it has findings, but only such as the shader as given has too."""
    key: str = ""
    """Its place in a stored sweep. The next two are digests, which only stored sweeps have."""
    inputs: str = ""
    identity: str = ""
    """The digest of everything that decided the row."""

    @property
    def time_us(self) -> float:
        return math.inf if self.median_us is None else self.median_us

    @property
    def is_unsound(self) -> bool:
        """Whether the sanitizer's findings rule it out."""
        return self.sound is False and not self.is_excused and self.status != "wrong_answer"

    @property
    def is_sanitized(self) -> bool:
        """Whether the sanitizer came to a verdict that another run can take over."""
        return bool(self.sound or self.findings)

    @property
    def is_on_cpu(self) -> bool:
        """Whether a CPU driver ran it. A cluster's devices share one provenance."""
        return CPU_LABEL in (self.device or "")

    def mends(self, other: "Row") -> bool:
        """Whether the sanitizer has a finding in the other, and none like it in this one."""
        return self.is_sanitized and bool(other.findings.keys() - self.findings.keys())

    def has_data_like(self, other: "Row") -> bool:
        """Whether both ran on as much data, but for padding."""
        return math.isclose(self.elements, other.elements, rel_tol=_MOST_PADDING)

    def writes_less_than(self, other: "Row") -> bool:
        counts = self.unwritten_in.items()
        return any(count > other.unwritten_in.get(output, count) for output, count in counts)

    def record(self, measurement: Measurement, verdict: Verdict) -> None:
        self.unwritten_in, self.unlike = dict(verdict.unwritten), verdict.unlike
        self.warnings = verdict.warnings
        self.cautions = tuple(each for each in measurement.warnings if each not in self.warnings)
        measured = {**row_of(measurement), **sensed(measurement)}
        for name in _MEASURED:
            setattr(self, name, measured.get(name))

    def fail(self, fault: WorkbenchError) -> None:
        self.status, self.message, self.finalist = fault.status, str(fault), False
        self.unwritten_in, self.warnings, self.cautions, self.ratio = {}, (), (), None
        self.unlike = ""
        for name in _MEASURED:
            setattr(self, name, None)

    def repeat(self, earlier: "Row") -> None:
        """Take over what was measured before."""
        for name in (*_MEASURED, *_REMARKS, "status", "message", "finalist", "ratio"):
            setattr(self, name, getattr(earlier, name))


def thorough(rows: list[Row]) -> list[Row]:
    """The rows that write as much as any. Skipping what happens to be right is no way to win."""
    fewest: dict[tuple[str, str], int] = {}
    for row in rows:
        for output, count in row.unwritten_in.items():
            fewest[row.problem, output] = min(fewest.get((row.problem, output), count), count)
    found = [
        row
        for row in rows
        if all(count == fewest[row.problem, output] for output, count in row.unwritten_in.items())
    ]
    return found or rows
