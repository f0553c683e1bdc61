"""Where a sweep's candidates are measured: here, or on a cluster."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from workbench.device.devices import DeviceChoice
from workbench.errors import WorkbenchError
from workbench.measure.bench import Bench, Outcome
from workbench.measure.samples import is_hopeless
from workbench.sanitizer.robustness import Robust
from workbench.sanitizer.sanitizing import sanitize
from workbench.settings.options import Settings
from workbench.shader.provenance import Provenance
from workbench.workload.workload import Workload

_HOPELESS = 2.0

BestOf = Callable[[Workload], float]
"""The best time so far on a workload's problem, in microseconds."""


@dataclass(frozen=True)
class Sanitized(Outcome):
    """What the sanitizer made of a candidate. It has a fault if the sanitizer could not run."""

    findings: Mapping[str, str] = field(default_factory=dict)
    """A sentence for each finding, by a key that is the same in every configuration."""
    gaps: tuple[str, ...] = ()


class Station(Protocol):
    """Measures and sanitizes candidates on one model of device."""

    origin: Provenance
    device_s: float

    @property
    def rested_s(self) -> float: ...

    def build_ahead(self, workloads: Sequence[Workload]) -> None: ...

    def rehearse(self, workload: Workload) -> WorkbenchError | None: ...

    def measure(self, workloads: Sequence[Workload]) -> list[Outcome]:
        """Time candidates of one problem side by side."""

    def sanitize(self, workload: Workload, robust: Robust) -> Sanitized: ...

    def each(
        self, workloads: Sequence[Workload], best_us: BestOf
    ) -> Iterator[tuple[Workload, Outcome]]:
        """Time each candidate alone, in any order."""


class LocalStation(Bench):
    def __init__(self, device: DeviceChoice, settings: Settings, timeout_s: float) -> None:
        super().__init__(device, settings, timeout_s, series=True)

    def each(
        self, workloads: Sequence[Workload], best_us: BestOf
    ) -> Iterator[tuple[Workload, Outcome]]:
        # By problem, starting with the one whose inputs are on the device.
        order = list(dict.fromkeys([self.problem, *(each.problem for each in workloads)]))
        for each in sorted(workloads, key=lambda each: order.index(each.problem)):
            yield each, self.alone(each, best_us(each))

    def sanitize(self, workload: Workload, robust: Robust) -> Sanitized:
        try:
            record = sanitize(self, workload, robust, shows=False).record
        except WorkbenchError as fault:
            return Sanitized(fault=fault)
        findings = {key: f"{f.kind}: {f.message}" for f in record.flaws for key in f.keys}
        return Sanitized(findings=findings, gaps=tuple(record.gaps))

    def alone(self, workload: Workload, best_us: float) -> Outcome:
        return self.measure([workload], lambda samples: is_hopeless(samples, best_us, _HOPELESS))[0]
