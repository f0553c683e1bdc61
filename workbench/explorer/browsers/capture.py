"""A view that leads from a capture's ranking to one dispatch, and on to the explorer."""

from typing import Any

import ipywidgets as widgets

from workbench.captures.capture import Capture
from workbench.captures.dispatch import Dispatch
from workbench.errors import WorkbenchError
from workbench.explorer import subjects
from workbench.explorer.opening import explorer_for
from workbench.explorer.widgets.base import error_html, row, tabs
from workbench.explorer.widgets.host import ExplorerHost
from workbench.explorer.widgets.pane import HtmlPane
from workbench.results.result import Displayable, duration
from workbench.views import figures, markup, plots
from workbench.workload.workload import WorkloadSpec

_RANKED = 200
_OFFERED = 50


def _summary(result: Displayable, table: Any) -> Any:
    body = markup.table(table, _RANKED) if len(table) else ""
    return markup.tag("h4", result.headline) + body + markup.notes(result.notes)


class CaptureView(ExplorerHost):
    """Made by `browse`. `dispatch` is the chosen one, and `explorer` its explorer, once opened."""

    def __init__(self, capture: Capture) -> None:
        super().__init__()
        self._capture, self._frame = capture, capture.frame
        ranking = capture.shaders
        names = [(f"{r.shader} ({r.share_percent:.1f}%)", r.shader) for r in ranking.itertuples()]
        self._shader = widgets.Dropdown(description="Shader", options=names)
        self._index = widgets.Dropdown(description="Dispatch")
        self._explore = self._button("Explore", self.open_explorer)
        self._detail = HtmlPane()
        pages = {
            "By shader": _summary(capture, ranking),
            "By label": markup.table(capture.labels, _RANKED),
            "Timeline": figures.svg(plots.plot_timeline, capture),
        }
        shown = tabs({title: HtmlPane(each) for title, each in pages.items()})
        choosing = row(self._shader, self._index, self._explore)
        self._lay_out(shown, choosing, self._prompt, self._detail)
        self._shader.observe(self._guarded(self._offer), "value")
        self._index.observe(self._guarded(self._describe), "value")
        self._explore.disabled = True
        self._offer()

    @property
    def controls(self) -> dict[str, Any]:
        return {"shader": self._shader, "dispatch": self._index}

    @property
    def dispatch(self) -> Dispatch | None:
        return None if self._index.value is None else self._capture[self._index.value]

    def open_explorer(self) -> None:
        """Show the chosen dispatch in an explorer, below."""
        if (dispatch := self.dispatch) is None:
            return
        try:
            subject = subjects.of_workload(dispatch.workload(WorkloadSpec("explore")))
            self._show_explorer(dispatch.index, lambda: explorer_for(subject))
        except WorkbenchError as fault:
            self._detail.show(error_html(fault))

    def _offer(self) -> None:
        """List the chosen shader's dispatches: those with data first, and then the longest."""
        own = self._frame[self._frame["shader"] == self._shader.value]
        own = own.sort_values(["has_data", "time_us"], ascending=False).head(_OFFERED)
        self._index.options = [
            (
                f"{r.Index}: {duration(r.time_us)}{', with data' if r.has_data else ''}  {r.label}",
                r.Index,
            )
            for r in own.itertuples()
        ]
        self._index.index = 0 if len(own) else None

    def _describe(self) -> None:
        self._put_explorer_away()
        dispatch = self.dispatch
        self._explore.disabled = dispatch is None or not dispatch.has_data
        try:
            shown = "" if dispatch is None else _summary(dispatch, dispatch.frame)
        except WorkbenchError as fault:
            shown = error_html(fault)
        self._detail.show(shown)

    def _static_html(self) -> Any:
        return _summary(self._capture, self._capture.shaders.head(15))
