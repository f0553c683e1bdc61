"""A sweep's rows as frames."""

from msgspec.structs import asdict

from workbench.inspection.summary import COLUMNS
from workbench.results.result import DataFrame, make_frame
from workbench.tuning.ledger import Ledger
from workbench.tuning.rows import ERRORS, SENSED, TIMINGS

_RULED_OUT = (
    "Ruled out: it is wrong or unsound for another problem, leaves writes out, or is unchecked."
)


def sweep_frame(ledger: Ledger) -> DataFrame:
    """Every row in the order tried, with the space's keys first."""
    rows = list(ledger.rows)
    reported = list(COLUMNS) if any(row.target for row in rows) else []
    columns = ["status", *TIMINGS, *reported, "samples", "stopped_by", "finalist", "device"]
    if reported:
        columns.append("target")
    columns += ["message", "checked", "unwritten", *ERRORS]
    columns += [name for name in SENSED if any(getattr(row, name) for row in rows)]
    if any(row.sanitized_with for row in rows):
        columns.append("sound")
    cells = ({**asdict(row), **ledger.config(row)} for row in rows)
    types = dict.fromkeys((*TIMINGS, *SENSED, *ERRORS), "float64")
    types |= {"checked": "boolean", "sound": "boolean"}
    types |= dict.fromkeys([*reported, "samples", "unwritten"], "Int64")
    own = [name for name in columns if name not in ledger.keys]
    return make_frame(cells, [*ledger.keys, *own]).astype({n: types[n] for n in own if n in types})


def ranked_table(ledger: Ledger) -> DataFrame:
    """The rows to show, best first, without the columns that say nothing."""
    order = ledger.ranking()  # First, as a sweep that is running gains rows.
    frame = sweep_frame(ledger).loc[order]
    if "message" not in ledger.keys:
        can_win = frame.index.isin(ledger.contenders())
        for index in frame.index[frame["median_us"].notna() & ~can_win]:
            frame.loc[index, "message"] = ledger.rows[index].unlike or _RULED_OUT
    hidden = ["low_us", "high_us", "stopped_by", "target", "max_rel_error"]
    if frame["device"].nunique() <= 1:
        hidden.append("device")
    hidden += [name for name in ("message", "unwritten") if not frame[name].any()]
    if frame["checked"].all():
        hidden.append("checked")
    return frame.drop(columns=hidden, errors="ignore").dropna(axis="columns", how="all")
