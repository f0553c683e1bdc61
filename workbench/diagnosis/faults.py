"""The rows of a diagnosis: what was tried, and the faults that this showed."""

from dataclasses import dataclass
from typing import Literal

FaultKind = Literal[
    "uncoalesced",
    "latency",
    "bank_conflicts",
    "atomics",
    "arithmetic",
    "scratch",
    "divergence",
    "barriers",
    "occupancy",
    "launch",
]

ExperimentOutcome = Literal["finding", "no gain", "too noisy", "not run", "not counted", "covered"]


@dataclass(frozen=True, kw_only=True)
class Fault:
    """A cost whose removal made the shader faster. A gain is the share of the time that goes."""

    kind: FaultKind
    shader: str
    file: str | None
    line: int | None
    source: str | None
    """The text of that line. All three are None in a module without lines."""
    gain_percent: float
    gain_low_percent: float
    gain_high_percent: float
    finding: str
    """What is wrong, and the evidence."""
    advice: str


@dataclass(frozen=True, kw_only=True)
class ExperimentRow:
    """One suspect, and what came of its experiment."""

    kind: FaultKind
    shader: str
    file: str | None
    line: int | None
    change: str
    """What the experiment does to the shader."""
    gain_percent: float | None
    """As measured, of its own dispatch's time. None if it did not run."""
    outcome: ExperimentOutcome
    why: str = ""
    """Why it was not run, does not count, or which other finding covers it."""
