"""A sweep's own view: progress, plots, a sortable table, and a way into the explorer."""

import contextvars
import threading
import time
from typing import Any

import ipywidgets as widgets

from workbench.analysis.targets import find_target
from workbench.api.shader import Shader
from workbench.api.sweeping import sweep
from workbench.inspection.inspecting import available_inspector
from workbench.measuring.problems import Entrant
from workbench.model.configs import Config
from workbench.model.errors import ArgumentError, WorkbenchError, refuse_unused
from workbench.model.results import headline_of, notes_of, table_of
from workbench.tuning.sweep_result import Sweep, ledger_of, live_of
from workbench.views import figures, markup, plots
from workbench.views.attempts import Subject
from workbench.views.background import Latest, Stale
from workbench.views.base import View, button, error_html, row
from workbench.views.explorer import Explorer
from workbench.views.exploring import explorer_for

_ROWS_SHOWN = 200
_REDRAW_S = 0.7
_FIRST_RESULT_S = 5.0


def _dropdown(label: str, **settings: Any) -> Any:
    return widgets.Dropdown(description=label, layout=widgets.Layout(width="230px"), **settings)


class SweepView(View):
    """Made by `explore_sweep`. `result` grows while the sweep runs."""

    def __init__(self, result: Sweep | None = None) -> None:
        self.result = result
        self.error: Exception | None = None
        self.explorer: Explorer | None = None
        self._drawing, self._stopping = Latest(), threading.Event()
        self._drawn = 0.0
        self._thread: threading.Thread | None = None
        self._bar = widgets.IntProgress(max=1, layout=widgets.Layout(width="300px"))
        self._count, self._headline = widgets.Label(), widgets.HTML()
        self._progress = row(self._bar, self._count, button("Stop", self.stop))
        self._progress.layout.display = "none"
        self._x, self._y, self._device = _dropdown("Across"), _dropdown("Up"), _dropdown("Device")
        self._sort, self._descending = (
            _dropdown("Sort by"),
            widgets.Checkbox(description="descending", indent=False),
        )
        self._row = widgets.BoundedIntText(
            description="Row", max=10**7, layout=widgets.Layout(width="170px")
        )
        self._pages = [widgets.HTML() for _ in range(3)]
        self._descending.layout.width = "120px"
        pages = [
            widgets.VBox([row(self._x, self._y, self._device), self._pages[0]]),
            self._pages[1],
            widgets.VBox([row(self._sort, self._descending), self._pages[2]]),
        ]
        self._tabs = widgets.Tab(
            pages, titles=("Heat map", "Time and registers", "Table")
        ).add_class("wb-tabs")
        self._below = widgets.VBox()
        opener = row(self._row, button("Open in the explorer", self._open_chosen))
        super().__init__([self._headline, self._progress, self._tabs, opener, self._below])
        for control in (self._x, self._y, self._device, self._sort, self._descending):
            control.observe(self._redraw, "value")
        self._tabs.observe(self._redraw, "selected_index")
        self._redraw()

    def wait(self, timeout_s: float | None = None) -> Sweep | None:
        """Wait for the sweep to end, and give it."""
        if self._thread is not None:
            self._thread.join(timeout_s)
        self._drawing.wait(timeout_s)
        return self.result

    def stop(self) -> None:
        """End the sweep after the row in hand, keeping what is done."""
        self._stopping.set()

    def open_row(self, index: int) -> Explorer:
        """Show a row of `result.frame` in the explorer."""
        result = self.result
        if result is None or index not in range(len(result)):
            raise ArgumentError(f"The sweep has no row {index}.")
        ledger, problem_of = ledger_of(result), live_of(result).problem_of
        config, device = ledger.config(ledger.rows[index]), ledger.rows[index].device
        shader, problem = result.shader_for(config), problem_of and problem_of(config)

        def entrant(built: Shader, changed: Config, _push: object) -> Entrant:
            assert problem is not None
            return Entrant(built.name, built, Config(config | changed), problem)

        if self.explorer is not None:
            self.explorer.close()
        subject = Subject(shader=shader, entrant=entrant if problem else None, args={})
        self.explorer = explorer_for(subject, device=device)
        self._below.children = [self.explorer]
        return self.explorer

    def _open_chosen(self) -> None:
        try:
            self.open_row(self._row.value)
        except WorkbenchError as fault:
            self._below.children = [widgets.HTML(markup.scoped(error_html(fault)))]

    def _start(self, arguments: tuple[Any, ...], named: dict[str, Any]) -> None:
        own = named.get("progress")

        def advanced(result: Sweep, total: int) -> None:
            if callable(own):
                own(result, total)
            self.result, self._bar.max, self._bar.value = result, total, len(result)
            self._count.value = f"{len(result):,} of {total:,}"
            if self._stopping.is_set():
                raise KeyboardInterrupt
            # On this thread, so that drawing never takes a core while a candidate is timed.
            if time.monotonic() - self._drawn > _REDRAW_S:
                self._draw(lambda: False)

        def work() -> None:
            try:
                named["progress"] = advanced
                self.result = sweep(*arguments, **named)
            except Exception as fault:  # The user's own functions run here too.
                self.error = fault
            self._progress.layout.display = "none"
            self._redraw()

        self._progress.layout.display = None
        self._thread = threading.Thread(
            target=contextvars.copy_context().run, args=(work,), daemon=True
        )
        self._thread.start()

    def _redraw(self, _change: Any = None) -> None:
        self._drawing.submit(self._draw)

    def _draw(self, _stale: Stale) -> None:
        result, page = self.result, self._tabs.selected_index or 0
        said = (
            markup.tag("div", headline_of(result), "wb-headline") + markup.notes(notes_of(result))
            if result
            else ""
        )
        self._headline.value = markup.scoped(said, error_html(self.error) if self.error else "")
        if result:
            table = table_of(result)
            self._offer(self._x, ledger_of(result).keys, 0)
            self._offer(
                self._y, ledger_of(result).keys, -1 if len(ledger_of(result).keys) < 2 else 1
            )
            self._offer(self._device, list(result.frame["device"].dropna().unique()), 0)
            self._offer(
                self._sort,
                list(table.columns),
                list(table.columns).index("median_us" if "median_us" in table else "status"),
            )
            self._device.layout.display = None if len(self._device.options) > 1 else "none"
            if not self._row.value and len(table):
                self._row.value = int(table.index[0]) if not self._running() else 0
            self._pages[page].value = markup.scoped(self._page(result, table, page))
        self._drawn = time.monotonic()

    def _running(self) -> bool:
        return bool(self._progress.layout.display != "none")

    def _page(self, result: Sweep, table: Any, page: int) -> Any:
        x, y, device = self._x.value, self._y.value, self._device.value
        if page == 0:
            return figures.svg(plots.plot_heatmap, result, x, None if y == x else y, device=device)
        if page == 1:
            return figures.svg(plots.plot_registers, result, device=device)
        ordered = table.sort_values(
            self._sort.value, ascending=not self._descending.value, kind="stable"
        )
        return markup.table(ordered.reset_index(names="row"), _ROWS_SHOWN)

    @staticmethod
    def _offer(dropdown: Any, choices: list[Any], default: int) -> None:
        if list(dropdown.options) != choices:
            before, dropdown.options = dropdown.value, choices
            dropdown.value = before if before in choices else choices[default] if choices else None

    def _static_html(self) -> Any:
        result = self.wait(_FIRST_RESULT_S)
        if not result:
            return (
                error_html(self.error)
                if self.error
                else markup.notes(["The sweep had no rows yet when this was shown."])
            )
        return markup.tag("div", headline_of(result), "wb-headline") + markup.table(
            table_of(result), 10
        )


def explore_sweep(subject: Any, *arguments: Any, **named: Any) -> SweepView:
    """View a finished sweep; or, given the arguments of `sweep`, run one in the background."""
    if isinstance(subject, Sweep):
        refuse_unused("this sweep has run already.", arguments=arguments or None, **named)
        return SweepView(subject)
    view = SweepView()
    if named.get("target") is None and not find_target(named.get("device")):
        named["target"] = available_inspector(named.get("device"))
    view._start((subject, *arguments), named)
    return view
