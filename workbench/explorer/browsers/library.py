"""A view that filters and sorts a registry. Only one page of it is ever in the browser."""

import os
from typing import Any, overload

import ipywidgets as widgets
from markupsafe import Markup

from workbench.captures.capture import Capture
from workbench.compiler.languages import SUFFIXES
from workbench.compiler.pool import pool_size
from workbench.errors import ArgumentError, WorkbenchError, refuse_unused
from workbench.explorer import subjects
from workbench.explorer.background import wait_for_all
from workbench.explorer.browsers.capture import CaptureView
from workbench.explorer.opening import explorer_for
from workbench.explorer.widgets.base import error_html, row
from workbench.explorer.widgets.cells import in_cell
from workbench.explorer.widgets.explorer import Explorer
from workbench.explorer.widgets.host import ExplorerHost
from workbench.explorer.widgets.pane import HtmlPane
from workbench.inspection.inspecting import available_inspector, inspector_label
from workbench.inspection.probing import inspectors
from workbench.inspection.survey import SurveyRow, survey
from workbench.registries.libraries import Library
from workbench.registries.registry import Registry
from workbench.registries.registry import registry as shared_registry
from workbench.results.result import make_frame
from workbench.runnables.shader import Shader
from workbench.settings import options
from workbench.shader.building import built
from workbench.shader.recipes import PathLike
from workbench.system.cancelling import IsCancelled, cancelled_when
from workbench.system.files import user_path
from workbench.system.threads import attempt_all
from workbench.views import markup
from workbench.workload.workload import WorkloadSpec

_PAGE, _BATCH = 15, 32
_SEARCHED = ["library", "operator", "template"]
_FIGURES = ("registers", "spills", "scratch_bytes", "shared_bytes", "instructions")
_NO_TARGET = "none"


class Browser(ExplorerHost):
    """Made by `browse`. `frame` is what passes the filter, in order."""

    def __init__(self, source: Registry | Library, target: str | None = None) -> None:
        if target is not None:
            inspector_label(target)  # Raises for one that there is not.
        super().__init__()
        self._source, self._page = source, 0
        self._chosen: int | None = None
        self._inspecting, self._describing = self._task_queue(), self._task_queue()
        self._list()
        self.search = widgets.Text(description="Filter", placeholder="words to look for")
        self._sort = widgets.Dropdown(
            description="Sort by", options=[*self._all.columns, *_FIGURES]
        )
        self._descending = widgets.Checkbox(description="descending", indent=False)
        names = dict.fromkeys([_NO_TARGET, *filter(None, [target]), *inspectors()])
        self._target = widgets.Dropdown(
            description="Statistics from", options=list(names), value=target or _NO_TARGET
        )
        self._count, self._progress = widgets.Label(), widgets.Label()
        self._table, self._detail = HtmlPane(picked=self._choose), HtmlPane()
        self._stop = self._button("Stop", self.stop)
        self._explore = self._button("Open in the explorer", self._open_chosen)
        self._explore.disabled = True
        turning = [
            self._button("Previous", lambda: self._turn(-1)),
            self._button("Next", lambda: self._turn(1)),
            self._button("Refresh", self.refresh),
        ]
        self._lay_out(
            row(self.search, self._target, self._sort, self._descending),
            self._table,
            row(*turning, self._count, self._explore, self._stop, self._progress),
            self._prompt,
            self._detail,
        )
        for control in self.controls.values():
            control.observe(self._guarded(lambda: self._turn(None)), "value")
        self._turn(None)

    @property
    def controls(self) -> dict[str, Any]:
        sorting = {"sort": self._sort, "descending": self._descending}
        return {"search": self.search, "target": self._target, **sorting}

    @property
    def frame(self) -> Any:
        """The shaders that pass the filter, in order, with any statistics known so far."""
        frame, target = self._filtered(), self._target.value
        if target != _NO_TARGET:
            columns = (*_FIGURES, "message", "warning")
            rows = (self._found.get((target, at)) for at in frame.index)
            found = make_frame(({c: getattr(r, c, None) for c in columns} for r in rows), columns)
            frame = frame.join(
                found.astype(dict.fromkeys(_FIGURES, "Int64")).set_index(frame.index)
            )
        column = self._sort.value if self._sort.value in frame else "name"
        return markup.ordered(frame, column, self._descending.value)

    def wait(self, timeout_s: float | None = None) -> bool:
        """Wait for the statistics. False if the time ran out."""
        return wait_for_all([self._inspecting.wait, self._describing.wait], timeout_s)

    def stop(self) -> None:
        """End the compiling for statistics."""
        self._inspecting.cancel()
        self._show(self._progress.value.replace("Compiling", "Stopped at"), False)
        super().stop()

    def open_explorer(self, name: str) -> Explorer:
        """Show a shader below. One of an operator's runs on that operator's samples."""
        entry, op = self._source.entry(name), self._source.owner(name)
        targets = {self._target.value} - {_NO_TARGET}
        if entry.listed:
            subject = subjects.of_recipe(entry.recipe())
        else:
            subject = subjects.of_shader(entry.get())
        if op is not None and subject.shader is not None:
            spec = WorkloadSpec("explore", shader=subject.shader)
            subject = subjects.of_workload(op.workload(spec))
        opened = self._show_explorer(
            name, lambda: explorer_for(subject, targets=targets or None, saved=self.refresh)
        )
        if self._chosen is not None and self._name(self._chosen) != name:
            self._chosen, self._explore.disabled = None, True
            self._turn(0)
        self._detail.show()
        return opened

    def refresh(self) -> None:
        """List the registry again, and compile its shaders from their files as they are now."""
        self._inspecting.cancel()
        self._list()
        self._chosen, self._explore.disabled = None, True
        self._detail.show()
        self._turn(0)

    def _list(self) -> None:
        self._all = self._source.frame.drop(columns="path")
        self._text = self._all["name"].str.cat(self._all[_SEARCHED], sep=" ").str.lower()
        self._found: dict[tuple[str, int], SurveyRow] = {}

    def _shader(self, name: str) -> Shader:
        """A shader as its file is now. The registry would give the one that it remembers."""
        entry = self._source.entry(name)
        return built(Shader, entry.recipe()) if entry.listed else entry.get()

    def _filtered(self) -> Any:
        frame = self._all
        for word in self.search.value.lower().split():
            frame = frame[self._text[frame.index].str.contains(word, regex=False)]
        return frame

    def _name(self, at: int) -> str:
        name, library = self._all.loc[at, ["name", "library"]]
        return f"{library}/{name}" if library and isinstance(self._source, Registry) else str(name)

    def _turn(self, pages: int | None) -> None:
        """Turn by so many pages, or with None to the first, and find the statistics to show."""
        is_by_figure = self._sort.value in _FIGURES
        if is_by_figure and self._target.value == _NO_TARGET:
            if (usual := available_inspector()) is None:
                raise ArgumentError("No device or target here gives statistics. See wb.targets().")
            self._target.value = usual
        last = max(len(self._filtered()) - 1, 0) // _PAGE
        self._page = 0 if pages is None else max(min(self._page + pages, last), 0)
        self._show("", False)
        wanted = self._filtered() if is_by_figure else self._on_page(self.frame)
        target = self._target.value
        self._inspecting.submit(
            lambda is_cancelled: self._inspect(wanted.index, target, is_cancelled)
        )
        self._describing.submit(self._describe)

    def _on_page(self, frame: Any) -> Any:
        return frame.iloc[self._page * _PAGE :][:_PAGE]

    def _show(self, progress: str, is_busy: bool) -> None:
        frame = self.frame
        page, first = self._on_page(frame), self._page * _PAGE
        self._table.show(_page_html(page, self._chosen))
        self._count.value = (
            f"{min(first + 1, len(frame)):,}–{first + len(page):,} of {len(frame):,}"
        )
        self._progress.value, self._stop.layout.display = progress, None if is_busy else "none"
        self._update_copies()

    def _inspect(self, wanted: Any, target: str, is_cancelled: IsCancelled) -> None:
        known = self._found  # After a refresh, what is still found here must go nowhere.
        missing = [at for at in wanted if target != _NO_TARGET and (target, at) not in known]
        for start in range(0, len(missing), _BATCH):
            done, batch = len(wanted) - len(missing) + start, missing[start : start + _BATCH]
            if is_cancelled():
                return
            self._show(f"Compiling {done:,} of {len(wanted):,}", True)
            with cancelled_when(is_cancelled):
                names = list(map(self._name, batch))
                made = attempt_all(self._shader, names, pool_size(options.current()))
                found = survey("", dict(zip(names, made, strict=True)), [target], False, False)
            known.update(zip(((target, at) for at in batch), found.rows, strict=True))
        if missing and not is_cancelled():
            self._show("", False)

    def _choose(self, at: int) -> None:
        if self._name(at) != self._explored:
            self._put_explorer_away()
        if at != self._chosen:
            self._detail.show()
        self._chosen, self._explore.disabled = at, False
        self._guarded(lambda: self._turn(0))()

    def _open_chosen(self) -> None:
        assert self._chosen is not None
        self.open_explorer(self._name(self._chosen))

    def _describe(self, is_cancelled: IsCancelled) -> None:
        if self._chosen is None:
            return
        try:
            shown = _about(self._shader(self._name(self._chosen)), self._target.value)
        except WorkbenchError as fault:
            shown = error_html(fault)
        if not is_cancelled():
            self._detail.show(shown)

    def _static_html(self) -> Markup:
        return _page_html(self._on_page(self.frame), None)


def _page_html(page: Any, chosen: int | None) -> Markup:
    unused = [name for name in _SEARCHED if not page[name].any()]
    if "warning" in page:
        said = (page["message"].fillna("") + page["warning"].fillna("")).str.partition("\n")
        page = page.assign(message=said[0] if len(page) else "")
        unused += ["warning", "compiled", "template"]
    return markup.table(page.drop(columns=unused), picks=list(page.index), picked=chosen)


def _about(shader: Shader, target: str) -> Markup:
    parts = [markup.tag("h4", shader.headline), markup.table(shader.frame)]
    if target != _NO_TARGET:
        try:
            found = shader.inspect(target)
            summary = found.summary.drop(columns=["shader", "target", "compiler", "executable"])
            parts.append(markup.summary(found, summary))
        except WorkbenchError as fault:
            parts.append(error_html(fault))
    return markup.join([*parts, markup.details("Source", markup.code(shader.source), True)])


def _opened(given: PathLike) -> Library | Capture:
    path = user_path(given)
    if path.is_dir():
        return Registry().load_library(path)
    if path.suffix.lower() in (".glsl", ".spv", *SUFFIXES.values()):
        raise ArgumentError(f"{path} names a shader, not a capture or a folder. Try wb.explore.")
    return Capture(path)


@overload
def browse(source: Capture) -> CaptureView: ...
@overload
def browse(source: Registry | Library | None = None, *, target: str | None = None) -> Browser: ...
@overload
def browse(source: PathLike, *, target: str | None = None) -> Browser | CaptureView: ...
def browse(
    source: Registry | Library | Capture | PathLike | None = None, *, target: str | None = None
) -> Browser | CaptureView:
    """Look through the shaders of the global registry, another one, a library, or a capture.

    A path is that of a capture, or of a folder of shaders, which is not added to the registry.
    """
    if isinstance(source, str | os.PathLike):
        source = _opened(source)
    if not isinstance(source, Registry | Library | Capture | None):
        raise ArgumentError(
            "browse takes a registry, a library, a capture, or the path of a capture or a folder, "
            f"not a {type(source).__name__}. For a shader, try wb.explore."
        )
    if isinstance(source, Capture):
        refuse_unused("a capture is ranked by its times. Try wb.inspect.", target=target)
        return in_cell(lambda: CaptureView(source))
    return in_cell(lambda: Browser(shared_registry if source is None else source, target))
