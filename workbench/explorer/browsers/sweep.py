"""A sweep's own view: progress, plots, a sortable table, and a way into the explorer."""

import inspect
import time
from collections.abc import Mapping
from typing import Any

import ipywidgets as widgets
from markupsafe import Markup

from workbench.api.sweeping import sweep
from workbench.errors import ArgumentError, refuse_unused
from workbench.explorer import subjects
from workbench.explorer.opening import explorer_for
from workbench.explorer.widgets.base import error_html, offer, row, tabs
from workbench.explorer.widgets.cells import in_cell
from workbench.explorer.widgets.explorer import Explorer
from workbench.explorer.widgets.host import ExplorerHost
from workbench.explorer.widgets.pane import HtmlPane
from workbench.inspection.inspecting import available_inspector
from workbench.inspection.targets import find_target
from workbench.runnables.subjects import with_copied_data
from workbench.system.cancelling import IsCancelled, cancelled_when
from workbench.tuning.sweep_result import Sweep
from workbench.views import figures, markup, sweep_plots
from workbench.workload.problems import fixed_expect
from workbench.workload.snapshots import Snapshots

_ROWS_SHOWN, _STATIC_ROWS = 200, 10
_REDRAW_S = 0.7
_RANKED = "best first"
_ALWAYS = ("status", "median_us", "registers", "spills", "device", "message")
_WHERE_THERE_IS_ROOM, _FEW_KEYS = ("noise_percent", "shared_bytes", "instructions"), 3


class SweepView(ExplorerHost):
    """Made by `explore_sweep`. `result` grows while the sweep runs."""

    def __init__(self, result: Sweep | None = None) -> None:
        super().__init__()
        self.result = result
        self.error: Exception | None = None
        self._sweeping, self._drawing = self._task_queue(), self._task_queue()
        self.running = self._is_stopped = self._has_own_row = False
        self._drawn = 0.0
        self._bar = widgets.IntProgress(max=1, layout={"width": "300px"})
        self._count, self._headline = widgets.Label(), HtmlPane()
        self._progress = row(self._bar, self._count, self._button("Stop", self.stop))
        self._progress.layout.display = "none"
        self._x, self._y, self._device, self._sort = (
            widgets.Dropdown(description=each) for each in ("Across", "Up", "Device", "Sort by")
        )
        self._descending = widgets.Checkbox(description="descending", indent=False)
        self._row = widgets.BoundedIntText(description="Row", max=10**7, layout={"width": "130px"})
        self._pages = [HtmlPane(picked=self._picked) for _ in range(3)]
        self._tabs = tabs(
            {
                "Heat map": widgets.VBox([row(self._x, self._y, self._device), self._pages[0]]),
                "Time and registers": self._pages[1],
                "Table": widgets.VBox([row(self._sort, self._descending), self._pages[2]]),
            }
        )
        opener = self._button("Open in the explorer", lambda: self.open_row(self._row.value))
        hint = HtmlPane(markup.notes(["Or click a cell, a point or a row."]))
        opening = row(self._row, opener, hint)
        self._lay_out(self._headline, self._progress, self._tabs, opening, self._prompt)
        for control in (self._x, self._y, self._device, self._sort, self._descending):
            control.observe(self._redraw, "value")
        self._tabs.observe(self._redraw, "selected_index")
        self._row.observe(self._guarded(self._put_explorer_away), "value")
        self._preset = 0
        self._redraw()

    def wait(self, timeout_s: float | None = None) -> Sweep | None:
        """Wait for the sweep to end, and give it. If the time runs out first, it is `running`.

        An interrupt stops the sweep, which is then marked as `interrupted`.
        """
        self._wait(timeout_s)
        return self.result

    def stop(self) -> None:
        """End the sweep, keeping the rows that are done."""
        self._is_stopped = True
        super().stop()

    def open_row(self, index: int) -> Explorer:
        """Show a row of `result.frame` in the explorer."""
        result = self.result
        if result is None or index not in range(len(result)):
            raise ArgumentError(f"The sweep has no row {index}.")
        subject, device = subjects.of_row(result, index), result.ledger.rows[index].device
        self._row.value, self._has_own_row = index, True
        return self._show_explorer(
            index, lambda: explorer_for(subject, device=device, targets=result.live.target)
        )

    def _picked(self, index: int) -> None:
        self._guarded(lambda: self.open_row(index))()

    def _start(self, arguments: tuple[Any, ...], named: dict[str, Any]) -> None:
        own, call = named.get("progress"), inspect.signature(sweep).bind(*arguments, **named)
        # The caller goes on at once, and may change its arrays. An address needs its buffer alive.
        given, snapshots = dict(call.arguments), Snapshots()
        for name in given.keys() & {"shader", "args"}:
            call.arguments[name] = with_copied_data(given[name], snapshots)
        if isinstance(given.get("expect"), Mapping):
            call.arguments["expect"] = fixed_expect(given["expect"], snapshots)
        self._given = given

        def advanced(result: Sweep, total: int) -> None:
            if callable(own):
                own(result, total)
            self.result, self._bar.max, self._bar.value = result, total, len(result)
            self._count.value = f"{len(result):,} of {total:,}"
            if self._is_stopped:
                raise KeyboardInterrupt
            # The sweep waits, so that drawing never takes a core while a candidate is timed.
            if time.monotonic() - self._drawn > _REDRAW_S:
                self._redraw()
                self._drawing.wait()

        def work(_superseded: IsCancelled) -> None:
            has_ended, how = False, call.kwargs
            how["progress"] = advanced
            try:
                with cancelled_when(lambda: self._is_stopped):
                    self.result, has_ended = sweep(*call.args, **how), True
            except Exception as fault:  # The user's own functions run here too.
                self.error = fault
            finally:
                if self.result is not None and not has_ended:
                    self.result.interrupted = True
                self.running, self._progress.layout.display = False, "none"
                self._redraw()

        self.running, self._progress.layout.display = True, None
        self._sweeping.submit(work)

    def close(self) -> None:
        self._is_stopped, self.running = True, False
        super().close()

    def _redraw(self, _change: Any = None) -> None:
        self._drawing.submit(self._draw)

    def _draw(self, _superseded: IsCancelled) -> None:
        result, page = self.result, self._tabs.selected_index or 0
        self._headline.show(self._summary())
        if result:
            table, keys = result.table, result.ledger.keys
            devices = list(result.frame["device"].dropna().unique())
            offer(self._x, keys, keys[0])
            offer(self._y, keys, keys[:2][-1])
            offer(self._device, devices, next(iter(devices), None))
            offer(self._sort, [_RANKED, *table.columns], _RANKED)
            self._device.layout.display = None if len(devices) > 1 else "none"
            self._preset_row(result)
            self._pages[page].show(self._page(result, table, page))
        self._update_copies()
        self._drawn = time.monotonic()

    def _preset_row(self, result: Sweep) -> None:
        """Put the best row in the box, until the user names another."""
        self._has_own_row |= self._row.value != self._preset
        best = result.ledger.winner_on(self._device.value)
        if best is not None and not self._has_own_row:
            index = next(i for i, row in enumerate(result.ledger.rows) if row is best)
            self._row.value = self._preset = index

    def _page(self, result: Sweep, table: Any, page: int) -> Markup:
        x, y, device = self._x.value, self._y.value, self._device.value
        if page == 0:
            return figures.svg(
                sweep_plots.plot_heatmap, result, x, None if y == x else y, device=device
            )
        if page == 1:
            return figures.svg(sweep_plots.plot_registers, result, device=device)
        if self._sort.value != _RANKED:
            table = markup.ordered(table, self._sort.value, self._descending.value)
        elif self._descending.value:
            table = table[::-1]
        shown = _narrow(table, result, self._sort.value)
        return markup.table(shown, _ROWS_SHOWN, picks=list(table.index))

    def _summary(self) -> Markup:
        result, failure = self.result, error_html(self.error) if self.error else Markup("")
        if not result:
            said = "was stopped, with no rows" if self._is_stopped else "has no rows yet"
            return failure or markup.notes([f"The sweep {said}."])
        if self.running:
            return markup.tag("div", f"So far. {result.headline}", "wb-heading wb-note")
        headline = markup.tag("div", result.headline, "wb-headline")
        return headline + markup.notes(result.notes) + failure

    def _static_html(self) -> Markup:
        result = self.result
        if not result:
            return self._summary()
        plot = "" if self.running else figures.svg(sweep_plots.plot_heatmap, result)
        return self._summary() + plot + markup.table(_narrow(result.table, result), _STATIC_ROWS)


def _narrow(table: Any, result: Sweep, sorted_by: Any = None) -> Any:
    """The table with few enough columns for a laptop, and the one that it is sorted by."""
    keys = result.ledger.keys
    wanted = {*keys, *_ALWAYS, sorted_by}
    if len(keys) <= _FEW_KEYS:
        wanted.update(_WHERE_THERE_IS_ROOM)
    table = table[[name for name in table.columns if name in wanted]]
    if "message" in table and "message" not in keys:
        table = table.assign(message=table["message"].str.partition("\n")[0])
    return table.rename_axis("#" if "row" in table else "row").reset_index()


def explore_sweep(subject: Any, *arguments: Any, **named: Any) -> SweepView:
    """View a finished sweep; or, given the arguments of `sweep`, run one in the background."""
    if isinstance(subject, Sweep):
        refuse_unused("this sweep has run already.", arguments=arguments or None, **named)
        return in_cell(lambda: SweepView(subject))
    if named.get("target") is None and not find_target(named.get("device")):
        named["target"] = available_inspector(named.get("device"))
    view = in_cell(SweepView)
    view._start((subject, *arguments), named)
    return view
