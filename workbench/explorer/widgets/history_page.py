"""The explorer's page of attempts, on which any two are compared."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

import ipywidgets as widgets
from markupsafe import Markup

from workbench.errors import WorkbenchError
from workbench.explorer.attempts import Attempt
from workbench.explorer.differences import AttemptDiff
from workbench.explorer.relative_times import relative_time
from workbench.explorer.session import Session
from workbench.explorer.widgets.base import Guard, button, offer, row
from workbench.explorer.widgets.pane import HtmlPane
from workbench.inspection.lines.tables import without_folders
from workbench.results.result import make_frame
from workbench.views import markup

_COLUMNS = ("attempt", "changes", "status", "median_us", "registers", "spills", "device")
_NEWEST, _BASELINE = "newest", "baseline"
_ROWS_SHOWN = 300


def history_frame(attempts: Iterable[Attempt]) -> Any:
    rows = (
        {
            "attempt": each.number,
            "changes": each.changes,
            "status": each.status,
            **(each.inspections[0].figures if each.inspections else {}),
            "median_us": each.measurement and each.measurement.median_us,
            "device": each.measurement and each.measurement.device,
            "sound": each.soundness and each.soundness.sound,
        }
        for each in attempts
    )
    types = {"median_us": "float64", "registers": "Int64", "spills": "Int64", "sound": "boolean"}
    return make_frame(rows, (*_COLUMNS, "sound")).astype(types)


def history_html(session: Session, most: int, picked: int | None = None) -> Markup:
    """A table of the `most` newest attempts. With `picked`, its rows can be clicked."""
    attempts, baseline = list(session.log.attempts.values())[::-1], session.log.baseline
    shown = attempts[:most]
    frame = history_frame(shown).drop(columns=["device", "sound"])
    frame["status"] = [
        f"{each.status}, unsound" if each.is_unsound else each.status for each in shown
    ]
    is_earlier = [each.session_id != session.runner.session_id for each in shown]
    frame.loc[is_earlier, "changes"] += " (earlier run)"
    verdicts = ["baseline" if e is baseline else relative_time(e, baseline).brief for e in shown]
    frame.insert(4, "verdict", verdicts)
    frame["when"] = [local_time(each.created) for each in shown]
    picks = None if picked is None else [each.number for each in shown]
    more = f"{len(attempts) - most:,} older attempts are not shown." if attempts[most:] else ""
    return markup.table(frame, picks=picks, picked=picked) + markup.notes([more])


def local_time(stamp: str) -> str:
    return f"{datetime.fromisoformat(stamp).astimezone():%b %d %H:%M}"


class HistoryPage(widgets.VBox):
    def __init__(self, session: Session, guarded: Guard, redraw: Callable[..., None]) -> None:
        self._session = session
        self._chosen = widgets.Dropdown(description="Attempt", options=[_NEWEST])
        self._against = widgets.Dropdown(description="Diff from", options=[_BASELINE])
        self._table = HtmlPane(
            picked=lambda n: guarded(lambda: setattr(self._chosen, "value", n))()
        )
        self._diff = HtmlPane()
        restore = button("Restore", guarded(lambda: session.restore(self._attempt())))
        pin = button("Make it the baseline", guarded(lambda: session.pin(self._attempt())))
        super().__init__([row(self._chosen, restore, pin, self._against), self._table, self._diff])
        for each in (self._chosen, self._against):
            each.observe(redraw, "value")

    def draw(self) -> None:
        session = self._session
        if not (numbers := list(session.log.attempts)[::-1]):
            return
        offer(self._chosen, [_NEWEST, *numbers], _NEWEST)
        offer(self._against, [_BASELINE, *numbers], _BASELINE)
        chosen, against = self._attempt(), session.log.attempts.get(self._against.value)
        self._table.show(history_html(session, _ROWS_SHOWN, chosen.number))
        against = against or session.log.baseline
        if against is None or against is chosen:
            self._diff.show(markup.notes(["For a diff, choose two different attempts."]))
        else:
            self._diff.show(_diff_html(AttemptDiff(against, chosen)))

    def _attempt(self) -> Attempt:
        number = self._chosen.value
        return self._session.log.numbered(
            max(self._session.log.attempts, default=1) if number == _NEWEST else number
        )


def _diff_html(diff: AttemptDiff) -> Markup:
    parts = [markup.summary(diff, diff.frame)]
    if source := diff.source:
        parts.append(markup.details("Source", markup.code(source, "diff"), opened=True))
    for target, each in diff.targets.items():
        if assembly := each.assembly:
            parts.append(markup.details(f"Assembly on {target}", markup.code(assembly, "diff")))
            try:
                lines = markup.table(without_folders(each.lines))
            except WorkbenchError as fault:
                lines = markup.notes([str(fault)])
            parts.append(markup.details(f"Cost by line on {target}", lines))
    return markup.join(parts)
