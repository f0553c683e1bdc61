"""A view that filters and sorts a registry. Only one page of it is ever in the browser."""

from typing import Any, overload

import ipywidgets as widgets

from workbench.api.captures import Capture
from workbench.api.registry import Library, Registry
from workbench.api.registry import registry as shared_registry
from workbench.model.errors import WorkbenchError
from workbench.model.results import headline_of
from workbench.views import markup
from workbench.views.background import Latest, Stale
from workbench.views.base import View, button, error_html, row
from workbench.views.capture_view import CaptureView

_PAGE = 15
_SEARCHED = ["library", "operator", "template"]


class Browser(View):
    """Made by `browse`. `frame` is what passes the filter, in order."""

    def __init__(self, source: Registry | Library) -> None:
        self._source, self._page, self._work = source, 0, Latest()
        self._all = source.frame.drop(columns="path")
        self._text = self._all["name"].str.cat(self._all[_SEARCHED], sep=" ").str.lower()
        self.search = widgets.Text(description="Filter", placeholder="words that must all appear")
        self._sort = widgets.Dropdown(description="Sort by", options=list(self._all.columns))
        self._descending = widgets.Checkbox(description="descending", indent=False)
        self._shown = widgets.Dropdown(description="Show")
        self._count, self._table, self._detail = widgets.Label(), widgets.HTML(), widgets.HTML()
        turning = [
            button("Previous", lambda: self._refresh(-1)),
            button("Next", lambda: self._refresh(1)),
        ]
        top = row(self.search, self._sort, self._descending)
        super().__init__([top, self._table, row(*turning, self._count, self._shown), self._detail])
        for control in (self.search, self._sort, self._descending):
            control.observe(lambda _: self._refresh(None), "value")
        self._shown.observe(lambda _: self._work.submit(self._describe), "value")
        self._refresh(None)

    @property
    def frame(self) -> Any:
        frame = self._all
        for word in self.search.value.lower().split():
            frame = frame[self._text[frame.index].str.contains(word, regex=False)]
        return frame.sort_values(
            self._sort.value, ascending=not self._descending.value, kind="stable"
        )

    def _refresh(self, turn: int | None) -> None:
        frame = self.frame
        self._page = (
            0 if turn is None else max(min(self._page + turn, (len(frame) - 1) // _PAGE), 0)
        )
        first = self._page * _PAGE
        page = frame.iloc[first : first + _PAGE]
        self._table.value = markup.scoped(markup.table(page))
        self._count.value = (
            f"{min(first + 1, len(frame)):,}–{first + len(page):,} of {len(frame):,}"
        )
        whole = isinstance(self._source, Registry)
        names = (
            f"{r.library}/{r.name}" if whole and r.library else r.name for r in page.itertuples()
        )
        self._shown.options = [("", None), *zip(page["name"], names, strict=True)]

    def _describe(self, stale: Stale) -> None:
        shown: Any = ""
        try:
            if self._shown.value is not None:
                shader = self._source[self._shown.value]
                shown = (
                    markup.tag("h4", headline_of(shader))
                    + markup.table(shader.frame)
                    + markup.code(shader.source)
                )
        except WorkbenchError as fault:
            shown = error_html(fault)
        if not stale():
            self._detail.value = markup.scoped(shown)

    def _static_html(self) -> Any:
        return markup.table(self.frame, _PAGE)


@overload
def browse(source: Capture) -> CaptureView: ...
@overload
def browse(source: Registry | Library | None = None) -> Browser: ...
def browse(source: Registry | Library | Capture | None = None) -> Browser | CaptureView:
    """Look through the shaders of the global registry, another one, a library, or a capture."""
    if isinstance(source, Capture):
        return CaptureView(source)
    return Browser(shared_registry if source is None else source)
