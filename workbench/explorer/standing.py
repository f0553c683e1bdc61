"""How an attempt's time stands against another's."""

from typing import NamedTuple

from workbench.explorer.attempts import Attempt
from workbench.measure import ratios
from workbench.measure.measurement import Measurement


class Standing(NamedTuple):
    verdict: str
    """As a comparison's. Empty where the two cannot be compared."""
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


def standing(attempt: Attempt, other: Attempt | None, called: str = "the baseline") -> Standing:
    new, old = attempt.measurement, other.measurement if other else None
    if attempt is other:
        return Standing("", f"This is {called}.")
    if other is None or new is None or old is None:
        return Standing("", "")
    if why := obstacle(new, old):
        return Standing("", f"Not compared with {called}, which {why}.")
    rematch = attempt.rematch if attempt.rematch and attempt.rematch.rival is other else None
    if rematch is not None:
        _, ratio, margin = rematch
    elif attempt.sitting == other.sitting:
        ratio = ratios.unpaired_ratio(new.samples_us, old.samples_us)
        margin = ratios.margin_between_runs(new.provenance["device_kind"])
    else:  # That call may have had another launch, which no attempt could tell from an edit.
        return Standing("", f"Not compared with {called}, from another run of the cell.")
    buts = caveats(new, old)
    if attempt.is_unsound:
        buts.append("it is unsound")
    if other.is_unsound:
        buts.append(f"{called} is unsound")
    if attempt.differs_from is other or other.differs_from is attempt:
        buts.append("its output differs")
    said = ", but ".join([f"{ratio.value:.3g}× the time of {called}", *buts])
    return Standing(ratios.verdict(ratio, margin), said, rematch is not None, bool(buts))


def obstacle(new: Measurement, old: Measurement) -> str:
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
    said = [f"with another {' and '.join(changed)}"] * bool(changed)
    said += [f"in mode {new.mode} against {old.mode}"] * (new.mode != old.mode)
    return said + ["it writes fewer elements"] * ((new.unwritten or 0) > (old.unwritten or 0))
