"""The explorer: controls on one side, and what they lead to on the other."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ipywidgets as widgets

from workbench.api.shader import Shader
from workbench.inspection.inspection import Inspection, summary_of
from workbench.kernel.kernel import build_of
from workbench.measuring.measurement import Measurement, row_of
from workbench.model.errors import ArgumentError, WorkbenchError
from workbench.model.results import make_frame
from workbench.views import attempts, markup, panels
from workbench.views.attempts import Attempt, Subject
from workbench.views.background import Latest, Stale
from workbench.views.base import View, button, error_html, row
from workbench.views.controls import Controls
from workbench.views.reports import report
from workbench.views.watching import watch

if TYPE_CHECKING:
    from pandas import DataFrame

_TABS = (*panels.PANELS, "History", "Source")
_FIRST_RESULT_S = 5.0
_HISTORY = ("attempt", "changes", "status", "median_us", "registers", "spills", "device")


class Explorer(View):
    """Made by `explore`. Its attributes give the last good result as ordinary objects."""

    def __init__(
        self,
        subject: Subject,
        choices: Mapping[Any, Iterable[Any]],
        device: str,
        targets: tuple[str, ...],
        watched: Path | None,
    ) -> None:
        self._subject = subject
        self._attempts: list[Attempt] = []
        self._good: Attempt | None = None
        self._baseline: Attempt | None = None
        self._work, self._drawing = Latest(), Latest()
        self._closed = threading.Event()
        self._controls = Controls(subject, choices, device, targets, self._changed)
        self._headline, self._status, self._exported = (
            widgets.HTML(),
            widgets.HTML(),
            widgets.HTML(),
        )
        self._panels = {title: widgets.HTML() for title in (*panels.PANELS, "History")}
        self._chosen = widgets.Dropdown(description="Attempt", layout=widgets.Layout(width="200px"))
        restore = button("Restore", lambda: self.restore(self._chosen.value))
        history = widgets.VBox([row(self._chosen, restore), self._panels["History"]])
        pages = [*(self._panels[title] for title in panels.PANELS), history, self._controls.editor]
        self._tabs = widgets.Tab(pages, titles=_TABS).add_class("wb-tabs")
        self._tabs.observe(lambda _: self._drawing.submit(self._draw), "selected_index")
        self._path = widgets.Text(
            f"{subject.shader.name}-report.html", layout=widgets.Layout(width="220px")
        )
        actions = row(
            button("Pin as baseline", self.pin),
            button("Show Python", self._show_python),
            button("Export report", self._export),
            self._path,
        )
        results = widgets.VBox([self._headline, self._status, actions, self._exported, self._tabs])
        results.layout = widgets.Layout(flex="1 1 520px", min_width="0")
        body = row(self._controls.widget, results)
        body.layout.align_items = "flex-start"
        super().__init__([body])
        if watched is not None:
            self._controls.editor.disabled = True
            watch(watched, self._file_changed, self._watched_files, self._closed)
        self._changed(0.0)

    @property
    def controls(self) -> dict[Any, Any]:
        """The widget of each setting, by name; the editor is under "source"."""
        return self._controls.widgets | {"source": self._controls.editor}

    @property
    def shader(self) -> Shader | None:
        return self._good.shader if self._good else None

    @property
    def measurement(self) -> Measurement | None:
        return self._good.measurement if self._good else None

    @property
    def inspections(self) -> list[Inspection]:
        return list(self._good.inspections) if self._good else []

    @property
    def error(self) -> Exception | None:
        """Why the newest attempt failed, if it did."""
        return self._attempts[-1].error if self._attempts else None

    @property
    def frame(self) -> DataFrame:
        """The current timing."""
        return self.measurement.frame if self.measurement else make_frame([])

    @property
    def statistics(self) -> DataFrame:
        """The current summary, with a row for each target."""
        return make_frame(
            row for each in self.inspections for row in each.summary.to_dict("records")
        )

    @property
    def history(self) -> DataFrame:
        rows = []
        for each in list(self._attempts):
            status = "ok" if each.error is None else getattr(each.error, "status", "error")
            found = summary_of(each.inspections[0]) if each.inspections else {}
            timing: Mapping[str, object] = row_of(each.measurement) if each.measurement else {}
            rows.append(
                {
                    "attempt": each.number,
                    "changes": each.state.summary(),
                    "status": status,
                    **found,
                    **timing,
                }
            )
        return make_frame(rows, _HISTORY).astype({"registers": "Int64", "spills": "Int64"})

    def wait(self, timeout_s: float | None = None, *, views: bool = True) -> bool:
        """Wait until the newest change has its result. False if the time ran out."""
        return self._work.wait(timeout_s) and (not views or self._drawing.wait(timeout_s))

    def pin(self) -> None:
        """Make the current result the baseline. At first, the first result is."""
        self._baseline = self._good
        self._show()

    def restore(self, attempt: int) -> None:
        """Set the controls as they were for an attempt in `history`."""
        if attempt not in range(1, len(self._attempts) + 1):
            raise ArgumentError(f"The attempts are 1 to {len(self._attempts)}, not {attempt!r}.")
        self._controls.restore(self._attempts[attempt - 1].state)

    def python(self) -> str:
        """Code that reproduces the current result, given the same `args` and `expect`."""
        return attempts.python_for(self._subject, self._current())

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write the current result, after the baseline if that is another."""
        shown = dict.fromkeys([self._baseline or self._current(), self._current()])
        return report([each for attempt in shown for each in attempts.results_of(attempt)], path)

    def close(self) -> None:
        self._closed.set()
        super().close()

    def _current(self) -> Attempt:
        if self._good is None:
            raise ArgumentError(f"There is no good result yet. {self.error or ''}")
        return self._good

    def _watched_files(self) -> list[str]:
        sources = build_of(self.shader or self._subject.shader).sources
        return list(sources.names[1:]) if sources else []

    def _file_changed(self, text: str) -> None:
        self._controls.editor.value = text
        self._changed(0.0)

    def _changed(self, delay_s: float) -> None:
        self._status.value = markup.scoped(markup.notes(["Working …"]))
        self._work.submit(self._try, delay_s)

    def _try(self, stale: Stale) -> None:
        attempt = attempts.run(self._subject, self._controls.state(), stale)
        if attempt is None:
            return
        attempt.number = len(self._attempts) + 1
        for old in self._attempts:
            if old is not self._good or attempt.error is None:
                old.outputs, old.wrong = None, {}  # They can be as large as the device's memory.
        self._attempts.append(attempt)
        if attempt.shader is not None:
            self._controls.follow(attempt.shader)
        if attempt.error is None:
            self._good, self._baseline = attempt, self._baseline or attempt
        self._chosen.options = range(attempt.number, 0, -1)
        self._chosen.value = attempt.number
        self._show()

    def _show(self) -> None:
        said = markup.notes(["Up to date."])
        if self.error is not None:
            kept = ["The numbers shown are from the last attempt that worked."] * bool(self._good)
            said = error_html(self.error) + markup.notes(kept)
        if self._good is not None:
            self._headline.value = markup.scoped(panels.headline(self._good, self._baseline))
        self._status.value = markup.scoped(said)
        self._drawing.submit(self._draw)

    def _draw(self, _stale: Stale) -> None:
        """Only the open tab is drawn."""
        title, attempt = _TABS[self._tabs.selected_index or 0], self._good
        if title == "Outputs" and self._attempts and self._attempts[-1].outputs is not None:
            attempt = self._attempts[-1]  # Wrong outputs are the ones worth seeing.
        try:
            if title == "History":
                self._panels[title].value = markup.scoped(markup.table(self.history[::-1]))
            elif title in panels.PANELS and attempt is not None:
                self._panels[title].value = markup.scoped(
                    panels.PANELS[title](attempt, self._baseline)
                )
        except WorkbenchError as fault:
            self._panels[title].value = markup.scoped(error_html(fault))

    def _show_python(self) -> None:
        self._offer(lambda: markup.code(self.python(), "python"))

    def _export(self) -> None:
        self._offer(lambda: markup.notes([f"Wrote {self.report(self._path.value).absolute()}"]))

    def _offer(self, make: Any) -> None:
        try:
            self._exported.value = markup.scoped(make())
        except WorkbenchError as fault:
            self._exported.value = markup.scoped(error_html(fault))

    def _static_html(self) -> Any:
        self.wait(_FIRST_RESULT_S, views=False)
        if self._good is None:
            return error_html(self.error) if self.error else markup.notes(["No result yet."])
        return panels.headline(self._good, None) + panels.statistics(self._good, None)
