"""Whether one attempt is faster than another, and what else may explain a difference."""

from typing import NamedTuple

from workbench.explorer.attempts import Attempt
from workbench.measure import ratios
from workbench.measure.measurement import Measurement


class RelativeTime(NamedTuple):
    verdict: str
    """One of a comparison's verdicts. Empty where the two cannot be compared."""
    said: str
    is_paired: bool = False
    has_caveats: bool = False

    @property
    def brief(self) -> str:
        """The verdict, unless something else than a better or worse shader may explain it."""
        return "not alike" if self.has_caveats else self.verdict

    @property
    def sentences(self) -> str:
        if not self.verdict:
            return self.said
        basis = "not paired: the two were timed in separate runs"
        if self.is_paired:
            basis = "paired: the two were timed again, side by side"
        return f"{self.brief.capitalize()}: {self.said}. The ratio is {basis}."


def relative_time(
    attempt: Attempt, other: Attempt | None, called: str = "the baseline"
) -> RelativeTime:
    new, old = attempt.measurement, other.measurement if other else None
    if attempt is other:
        return RelativeTime("", f"This is {called}.")
    if other is None or new is None or old is None:
        return RelativeTime("", "")
    if why := why_incomparable(new, old):
        return RelativeTime("", f"Not compared with {called}, which {why}.")
    paired = attempt.paired if attempt.paired and attempt.paired.rival is other else None
    if paired is not None:
        _, ratio, margin = paired
    elif attempt.session_id == other.session_id:
        ratio = ratios.unpaired_ratio(new.samples_us, old.samples_us)
        margin = ratios.margin_between_runs(new.provenance["device_kind"])
    else:  # That call may have had another launch, which no attempt could tell from an edit.
        return RelativeTime("", f"Not compared with {called}, from another run of the cell.")
    buts = caveats(new, old)
    if attempt.is_unsound:
        buts.append("it is unsound")
    if other.is_unsound:
        buts.append(f"{called} is unsound")
    if attempt.differs_from is other or other.differs_from is attempt:
        buts.append("its output differs")
    said = ", but ".join([f"{ratio.value:.3g}× the time of {called}", *buts])
    return RelativeTime(ratios.verdict(ratio, margin), said, paired is not None, bool(buts))


def why_incomparable(new: Measurement, old: Measurement) -> str:
    """Why the old one's time says nothing about the new one."""
    if new.device != old.device:
        return f"ran on {old.device}"
    if new.provenance["driver"] != old.provenance["driver"]:
        return f"ran on the driver {old.provenance['driver']}"
    if new.provenance.get("shapes") != old.provenance.get("shapes"):
        return "ran on arrays of other shapes"
    return ""


def caveats(new: Measurement, old: Measurement) -> list[str]:
    """What else than the shader may explain a change of time."""
    before, after = old.provenance.get("values", {}), new.provenance.get("values", {})
    changed = [key for key in before | after if before.get(key) != after.get(key)]
    said = [f"with another {' and '.join(changed)}"] if changed else []
    if new.mode != old.mode:
        said.append(f"in mode {new.mode} against {old.mode}")
    if (new.unwritten or 0) > (old.unwritten or 0):
        said.append("it writes fewer elements")
    return said
