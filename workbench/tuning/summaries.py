"""What a sweep says of itself: its headline, and the notes under its table."""

from collections import Counter

from workbench.data.configs import in_words
from workbench.device.addresses import is_remote
from workbench.device.jobs import CPU_NOTE, SensorReading
from workbench.measure import throttling
from workbench.measure.measurement import UNWATCHED_NOTE
from workbench.results.result import duration
from workbench.shader.provenance import Provenance
from workbench.tuning import gains
from workbench.tuning.ledger import Ledger
from workbench.tuning.rows import Row, thorough

_MOST_WARNINGS = 5


def headline(title: str, ledger: Ledger, origin: Provenance, interrupted: bool) -> str:
    """The verdict on each device, the tally of the rows, and each device's best.

    A leader that is still to be sanitized is called neither the best nor faster.
    """
    winners, baselines = ledger.winners(), list(ledger.baselines)
    may_be_vetted = interrupted or any(row.sanitized_with for row in baselines)
    verdicts, leaders = [], []
    for best in winners:
        figures = f"{in_words(ledger.config(best))}, {duration(best.time_us)} on {best.device}."
        if may_be_vetted and not best.sanitized_with:
            leaders.append(f"Fastest so far, and not sanitized: {figures}")
            continue
        subject = "the best" if len(winners) == 1 else f"the best on {best.device}"
        verdicts.append(verdict_on(subject, ledger.rows_like(best), ledger, origin))
        leaders.append(f"Best: {figures}")
        if not best.checked:
            leaders.append("Its output was not checked.")
        if best.sanitized_with and best.sound is None:
            leaders.append("It could not be sanitized wholly.")
    if any(row.sound is False for row in baselines):
        verdicts.append("The shader as given is unsound.")
    return " ".join(filter(None, [*verdicts, f"{title}: {tally(ledger)}.", *leaders]))


def tally(ledger: Ledger) -> str:
    """How many rows have each status, as in "4 ok, 1 unsound"."""
    counts = Counter(row.status for row in list(ledger.rows))
    return ", ".join(f"{count:,} {status}" for status, count in counts.items()) or "no rows"


def verdict_on(subject: str, rows: list[Row], ledger: Ledger, origin: Provenance) -> str:
    """A sentence on one configuration's rows. Empty if the shader as given was never tried."""
    if found := gains.gains_of(rows, ledger, origin):
        return gains.in_a_sentence(subject, found, ledger)
    pairs = [(row, given) for row in rows if (given := ledger.baseline_of(row))]
    for row, given in pairs:
        if given.median_us is not None and not row.has_data_like(given):
            return (
                f"No verdict, since {subject} ran on {row.elements:,} elements, and the shader as "
                f"given on {given.elements:,}."
            )
    return "No verdict, since the shader as given has no time." if pairs else ""


def notes_on_verdict(ledger: Ledger, origin: Provenance) -> list[str]:
    """What backs the verdict, and what is amiss with the shader as given."""
    said = []
    for best in ledger.winners():
        said += gains.details(gains.gains_of(ledger.rows_like(best), ledger, origin), ledger)
    baselines = list(ledger.baselines)
    if failed := next((row for row in baselines if row.status != "ok"), None):
        said.append(f"The shader as given: {failed.status}. {failed.message.splitlines()[0]}")
    if flawed := next((r for r in baselines if r.sound is False and r.status != "unsound"), None):
        said.append(
            "No candidate is ruled out for a finding that the shader as given has too. "
            f"{flawed.sanitizer_said}"
        )
    timed = [row for row in (*ledger.rows, *baselines) if row.median_us is not None]
    whole = set(map(id, thorough(timed)))
    if lazy := sum(row.median_us is not None and id(row) not in whole for row in ledger.rows):
        said.append(f"{lazy:,} rows cannot win: they leave elements unwritten that others write.")
    if unsound := [row for row in list(ledger.rows) if row.is_unsound]:
        said.append(
            f"The sanitizer rules out {len(unsound):,} of the rows. "
            f"{unsound[0].message or unsound[0].sanitizer_said}"
        )
    return said


def notes_on_rows(rows: list[Row], rested_s: float) -> list[str]:
    """What was said of single rows, and of the devices that they ran on."""
    timed = [row for row in rows if row.median_us is not None]
    warned = Counter(each for row in rows for each in (*row.warnings, *row.doubts))
    warned.update(r.sanitizer_said for r in rows if r.sanitizer_said and r.sound is not False)
    said = [
        f"In {count:,} of {len(rows):,} rows: {warning}"
        for warning, count in warned.most_common(_MOST_WARNINGS)
    ]
    readings = [SensorReading(row.temperature_c, row.clock_mhz) for row in timed]
    said += throttling.notes_on(readings, rested_s)
    if any(is_remote(row.device or "") for row in timed) and not any(map(any, readings)):
        said.append(UNWATCHED_NOTE)
    if rows and not any(row.device for row in rows):
        said.append("The shaders were only compiled, so nothing was checked or timed.")
    targets = dict.fromkeys(row.target for row in rows if row.target)
    said += [f"Statistics are from {each}." for each in targets]
    if any(row.is_on_cpu for row in rows):
        said.append(CPU_NOTE)
    return said
