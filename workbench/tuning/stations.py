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
from workbench.workload.workload import Entrant

_HOPELESS = 2.0

BestOf = Callable[[Entrant], float]
"""The best time so far on an entrant's problem, in microseconds."""


@dataclass(frozen=True)
class Sanitized(Outcome):
    """What the sanitizer made of a candidate. It has a fault if the sanitizer could not run."""

    findings: Mapping[str, str] = field(default_factory=dict)
    """As in a row."""
    gaps: tuple[str, ...] = ()


class Station(Protocol):
    """One model of device."""

    origin: Provenance

    @property
    def device_s(self) -> float: ...

    @property
    def rested_s(self) -> float: ...

    def build_ahead(self, entrants: Sequence[Entrant]) -> None: ...

    def rehearse(self, entrant: Entrant) -> WorkbenchError | None: ...

    def measure(self, entrants: Sequence[Entrant]) -> list[Outcome]:
        """Candidates of one problem, side by side."""

    def sanitize(self, entrant: Entrant, robust: Robust) -> Sanitized: ...

    def each(
        self, entrants: Sequence[Entrant], best_us: BestOf
    ) -> Iterator[tuple[Entrant, Outcome]]:
        """Each candidate alone, in any order."""


class LocalStation(Bench):
    def __init__(self, device: DeviceChoice, settings: Settings, timeout_s: float) -> None:
        super().__init__(device, settings, timeout_s, series=True)

    def each(
        self, entrants: Sequence[Entrant], best_us: BestOf
    ) -> Iterator[tuple[Entrant, Outcome]]:
        # By problem, starting with the one whose inputs are on the device.
        order = list(dict.fromkeys([self.problem, *(each.problem for each in entrants)]))
        for each in sorted(entrants, key=lambda each: order.index(each.problem)):
            yield each, self.alone(each, best_us(each))

    def sanitize(self, entrant: Entrant, robust: Robust) -> Sanitized:
        try:
            record = sanitize(self, entrant, robust, shows=False).record
        except WorkbenchError as fault:
            return Sanitized(fault=fault)
        findings = {key: f"{f.kind}: {f.message}" for f in record.flaws for key in f.keys}
        return Sanitized(findings=findings, gaps=tuple(record.gaps))

    def alone(self, entrant: Entrant, best_us: float) -> Outcome:
        return self.measure([entrant], lambda samples: is_hopeless(samples, best_us, _HOPELESS))[0]
