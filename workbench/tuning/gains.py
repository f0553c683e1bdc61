"""How a configuration stands against the shader as it was given: a verdict, and its words."""

import statistics
from dataclasses import dataclass

from workbench.data.configs import in_words
from workbench.device.hardware import DeviceKind
from workbench.measure import ratios
from workbench.measure.ratios import Ratio
from workbench.measure.samples import NOISY
from workbench.results.result import duration
from workbench.shader.provenance import Provenance
from workbench.tuning.ledger import Ledger
from workbench.tuning.rows import Row

_GIVEN = "the shader as given"


@dataclass(frozen=True)
class Gain:
    """One configuration's time over that of the shader as given, at one problem size."""

    row: Row
    given: Row
    ratio: Ratio
    margin: float

    @property
    def times(self) -> str:
        return f"{duration(self.row.time_us)} against a baseline of {duration(self.given.time_us)}"


def gains_of(rows: list[Row], ledger: Ledger, origin: Provenance) -> list[Gain]:
    """A gain for each of one configuration's rows at whose size both shaders were timed.

    There is none if a key of the shader changes the amount of data.
    """
    gains = []
    for row in rows:
        given = ledger.baseline_of(row)
        if row.median_us is None or given is None or given.median_us is None:
            continue
        if not row.has_data_like(given):
            return []
        kind: DeviceKind | None = "cpu" if row.is_on_cpu else None
        margin = ratios.margin_side_by_side(kind, origin["options"]["profiler.tie_margin"])
        if ledger.is_as_given(row):
            ratio = Ratio.exactly(1.0)
        elif row.ratio is not None:
            ratio = row.ratio
        else:
            ratio = _between_runs(row, given)
            margin = max(margin, ratios.margin_between_runs(kind))
        gains.append(Gain(row, given, ratio, margin))
    return gains


def _between_runs(row: Row, given: Row) -> Ratio:
    """The extremes that the two medians' intervals allow."""
    low = (row.low_us or row.time_us) / (given.high_us or given.time_us)
    high = (row.high_us or row.time_us) / (given.low_us or given.time_us)
    return Ratio(row.time_us / given.time_us, low, high)


def verdict_of(gains: list[Gain]) -> str | None:
    """ "faster", "tie", "unclear" or "slower", by the geometric mean over the sizes."""
    return ratios.verdict(_mean(gains), _margin(gains)) if gains else None


def _mean(gains: list[Gain]) -> Ratio:
    columns = zip(*(each.ratio for each in gains), strict=True)
    return Ratio(*(statistics.geometric_mean(max(v, 1e-9) for v in each) for each in columns))


def _margin(gains: list[Gain]) -> float:
    return max(each.margin for each in gains)


def in_a_sentence(subject: str, gains: list[Gain], ledger: Ledger) -> str:
    """The verdict on `subject`, such as "the best", with its figures. `gains` is not empty."""
    if ledger.is_as_given(gains[0].row):
        return f"It is a tie: {subject} is {_GIVEN}, which is the baseline."
    ratio, verdict = _mean(gains).value, verdict_of(gains)
    opening = subject[0].upper() + subject[1:]
    if verdict == "faster":
        said = f"{opening} is faster than {_GIVEN}: {1 / ratio:.3g}× as fast"
    elif verdict == "slower":
        said = f"{opening} is slower than {_GIVEN}: {ratio:.3g}× the time"
    elif verdict == "tie":
        said = f"It is a tie: {subject} is within {100 * _margin(gains):g}% of {_GIVEN}"
    else:
        said = f"It is unclear whether {subject} or {_GIVEN} is faster"
    figures = gains[0].times if len(gains) == 1 else f"the mean over {len(gains)} problem sizes"
    noise = max(row.noise_percent or 0 for each in gains for row in (each.row, each.given))
    if noise > 100 * NOISY:
        return f"{said} ({figures}). The samples were noisy: they spread by {noise:.0f}%."
    return f"{said} ({figures})."


def details(gains: list[Gain], ledger: Ledger) -> list[str]:
    """The figures at each problem size, how they were taken, and any doubts of the samples."""
    said = []
    for each in gains if len(gains) > 1 else ():
        size, verdict = in_words(ledger.values(each.row, True)), verdict_of([each])
        said.append(f"At {size}: {verdict}, {each.times}.")
    if any(each.row.ratio is None and not ledger.is_as_given(each.row) for each in gains):
        said.append(
            f"It was not timed side by side with {_GIVEN}, so the verdict's margin is "
            f"{100 * _margin(gains):g}%."
        )
    return [*said, *dict.fromkeys(text for each in gains for text in each.row.cautions)]
