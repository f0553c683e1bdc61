"""The result of sanitizing."""

from dataclasses import dataclass

import msgspec

from workbench.results.quotes import with_quotes
from workbench.results.result import DataFrame, exact_column, make_frame
from workbench.sanitizer.flaws import Flaw, sizes_in_words
from workbench.workload.instrumented.observation import Observation, ObservationRecord
from workbench.workload.outputs import Outputs

RULES = 2
"""Raise it when the sanitizer looks for more, so that stored results say what they lack."""
_BY_OLDER_RULES = "An older release made this result, and looked for fewer faults. Sanitize again."
_MOST_SAID = 20


class SoundnessRecord(ObservationRecord, kw_only=True):
    flaws: list[Flaw] = msgspec.field(default_factory=list)
    gaps: list[str] = msgspec.field(default_factory=list)
    """What was not checked."""
    workgroups: int = 0
    device_us: float = 0.0
    subgroup_sizes: tuple[int, ...] = ()
    rules: int = 1

    @property
    def is_outdated(self) -> bool:
        return self.rules < RULES


@dataclass(frozen=True, repr=False, eq=False)
class Soundness(Observation[SoundnessRecord]):
    """What the sanitizer found. The frame is empty for a sound shader."""

    outputs: Outputs | None = None
    """What the instrumented run gave. None once the result has been stored."""

    @property
    def sound(self) -> bool:
        """Whether nothing was found."""
        return not self.record.flaws

    @property
    def unchecked(self) -> tuple[str, ...]:
        """A sentence for each thing that could not be checked."""
        record = self.record
        return (*record.gaps, _BY_OLDER_RULES) if record.is_outdated else tuple(record.gaps)

    @property
    def device_us(self) -> float:
        """The device's time for all the instrumented runs."""
        return self.record.device_us

    @property
    def subgroup_sizes(self) -> tuple[int, ...]:
        """The subgroup sizes that were checked. Empty if none was asked for."""
        return self.record.subgroup_sizes

    @property
    def frame(self) -> DataFrame:
        flaws = self.record.flaws
        frame = make_frame(map(msgspec.structs.asdict, flaws), Flaw.__struct_fields__)
        frame = frame.drop(columns="writes_outside")
        if not self.subgroup_sizes:
            frame = frame.drop(columns="subgroup_sizes")
        frame = frame.astype({"line": "Int64", "other_line": "Int64", "count": "int64"})
        return exact_column(frame, "index", [each.index for each in flaws])

    def _headline(self) -> str:
        count, groups = len(self.record.flaws), self.record.workgroups
        found = f"{count or 'no'} finding{'s' * (count != 1)}"
        but = ", but not all was checked" if self.unchecked else ""
        sizes = _with_subgroups(self.subgroup_sizes)
        return f"{self.name}: {found} in {groups:,} workgroup{'s' * (groups != 1)}{sizes}{but}"

    @property
    def table(self) -> DataFrame:
        return make_frame([])

    def _notes(self) -> list[str]:
        record = self.record
        said = [_note(each) for each in record.flaws[:_MOST_SAID]]
        if (hidden := len(record.flaws) - _MOST_SAID) > 0:
            said.append(f"{hidden:,} more are in .frame.")
        return [*said, *self.unchecked, *record.remarks]

    def exported_frame(self) -> DataFrame:
        return self.frame.assign(shader=self.name)


def _note(flaw: Flaw) -> str:
    times = "1 time" if flaw.count == 1 else f"{flaw.count:,} times"
    sizes = _with_subgroups(flaw.subgroup_sizes)
    return with_quotes(f"• {flaw.kind}, {times}{sizes}: {flaw.message}", flaw.quotes)


def _with_subgroups(sizes: tuple[int, ...]) -> str:
    return f", with subgroups of {sizes_in_words(sizes)}" if sizes else ""
