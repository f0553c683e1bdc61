"""A sweep's plots. Each cell and point names its row, which a view makes clickable."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.errors import ArgumentError
from workbench.results.result import number
from workbench.tuning.rows import Row
from workbench.tuning.sweep_result import Sweep
from workbench.views.axes import COLOURS, Axes, literal, plain_ticks, prepared, set_title
from workbench.views.figures import PICK
from workbench.views.markup import sort_key

_MOST_LABELLED, _MOST_TICKS = 120, 16
_WORDS = {"ok": "ruled out", "wrong_answer": "wrong", "compile_error": "no compile"}


class _Plotted:
    """One device's rows on one problem: the winner's, but for the keys that are on an axis."""

    def __init__(self, sweep: Sweep, device: str | None, axes: tuple[Any, ...] = ()) -> None:
        ledger = self._ledger = sweep.ledger
        rows = {i: r for i, r in enumerate(list(ledger.rows)) if (device or "") in (r.device or "")}
        timed = [row for row in rows.values() if row.median_us is not None]
        if len(devices := {row.device for row in timed}) != 1:
            raise ArgumentError(
                "Choose one with device=." if timed else "The sweep has no timings."
            )
        self.device = devices.pop()
        best = ledger.winner_on(self.device)
        self._best_part = best and ledger.part(best, False)
        self._contenders = ledger.contenders()
        config = ledger.config(best or timed[0])
        fixed = {key: config[key] for key in ledger.problem_keys if key not in axes}
        self.title = ", ".join([str(self.device), *(f"{k}={v}" for k, v in fixed.items())])
        self.rows = {
            index: row
            for index, row in rows.items()
            if row.device == self.device and all(self.value(row, k) == fixed[k] for k in fixed)
        }

    def value(self, row: Row, key: Any) -> Any:
        return "" if key is None else self._ledger.config(row)[key]

    def can_win(self, index: int) -> bool:
        return index in self._contenders

    def wins(self, index: int) -> bool:
        return self.can_win(index) and self._ledger.part(self.rows[index], False) == self._best_part

    def rank(self, index: int) -> tuple[bool, bool, float]:
        return not self.can_win(index), not self.wins(index), self.rows[index].time_us


def plot_heatmap(
    sweep: Sweep, x: Any = None, y: Any = None, ax: Axes | None = None, *, device: str | None = None
) -> Axes:
    """The best time for each pair of values of two keys, by default the first two.

    The star is `.best`. A cell in which nothing can win says why.
    """
    from matplotlib.colors import LogNorm

    keys = sweep.ledger.keys
    x = keys[0] if x is None else x
    y = next((key for key in keys if key != x), None) if y is None else y
    for key in {x, y} - {None, *keys}:
        raise ArgumentError(f"{key!r} is not a key of this sweep: {keys}.")
    plotted = _Plotted(sweep, device, (x, y))
    (columns, column_of), (lines, line_of) = _axis(plotted, x), _axis(plotted, y)
    members = defaultdict(list)
    for index, row in plotted.rows.items():
        members[column_of(row), line_of(row)].append(index)
    cells = {place: min(indices, key=plotted.rank) for place, indices in members.items()}
    values = np.full((len(lines), len(columns)), np.nan)
    for (column, line), index in cells.items():
        values[line, column] = plotted.rows[index].time_us if plotted.can_win(index) else np.nan
    ax, known = prepared(ax), values[~np.isnan(values)]
    norm = LogNorm(known.min(), known.max() * 1.001) if known.size else None
    image = ax.imshow(values, aspect="auto", origin="lower", cmap="viridis_r", norm=norm)
    _outline(ax, cells, plotted)
    for (column, line), index in cells.items():
        text = _label(plotted, index, values.size <= _MOST_LABELLED)
        is_dark = norm is not None and plotted.can_win(index) and norm(values[line, column]) > 0.45
        ink = "white" if is_dark else "#111111" if plotted.can_win(index) else COLOURS[4]
        if text:
            ax.text(column, line, text, ha="center", va="center", color=ink, size="small")
    for set_ticks, names in ((ax.set_xticks, columns), (ax.set_yticks, lines)):
        step = -(-len(names) // _MOST_TICKS)
        set_ticks(range(0, len(names), step), [literal(name) for name in names[::step]])
    ax.set(xlabel=literal(x), ylabel=literal("" if y is None else y))
    if known.size:
        plain_ticks(ax.figure.colorbar(image, ax=ax, label="Best time (µs)").ax.yaxis)
    set_title(ax, plotted.title)
    return ax


def _axis(plotted: _Plotted, key: Any) -> tuple[list[Any], Callable[[Row], int]]:
    """The key's values in order, and the place of a row among them."""
    found = {repr(v): v for v in (plotted.value(row, key) for row in plotted.rows.values())}
    values = sorted(found.values(), key=sort_key)
    places = {repr(value): at for at, value in enumerate(values)}
    return values, lambda row: places[repr(plotted.value(row, key))]


def _label(plotted: _Plotted, index: int, has_room: bool) -> str:
    row = plotted.rows[index]
    star = "★" if plotted.wins(index) else ""
    if not plotted.can_win(index):
        return _WORDS.get(row.status, row.status.replace("_", " ")) if has_room else "×"
    return f"{number(row.time_us)} {star}".strip() if has_room else star


def _outline(ax: Axes, cells: dict[tuple[int, int], int], plotted: _Plotted) -> None:
    """A square on each cell: grey where nothing can win, and else unseen."""
    from matplotlib.collections import PolyCollection

    corners = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])
    fills = ["#00000000" if plotted.can_win(index) else "#88888833" for index in cells.values()]
    squares = PolyCollection([corners + place for place in cells], facecolors=fills, linewidths=0)
    squares.set_urls([f"{PICK}{index}" for index in cells.values()])
    ax.add_collection(squares, autolim=False)


def plot_registers(sweep: Sweep, ax: Axes | None = None, *, device: str | None = None) -> Axes:
    """Time against registers, with `.best` and the configurations that spill marked."""
    plotted = _Plotted(sweep, device)
    rows = {i: r for i, r in plotted.rows.items() if r.median_us and r.registers is not None}
    if not any(row.target for row in plotted.rows.values()):
        raise ArgumentError(
            "This sweep has no statistics. Run it with target=, such as 'amd-navi21'."
        )

    def points(indices: list[int]) -> tuple[list[Any], list[float]]:
        return [rows[i].registers for i in indices], [rows[i].time_us for i in indices]

    ax, kinds = prepared(ax), defaultdict(list)
    for index, row in rows.items():
        kind = "spills" if row.spills or row.scratch_bytes else "no spills"
        kinds[kind if plotted.can_win(index) else "ruled out"].append(index)
    styles = {
        "no spills": ("o", COLOURS[0]),
        "spills": ("x", COLOURS[1]),
        "ruled out": ("+", "grey"),
    }
    for kind, (marker, colour) in styles.items():
        if kinds[kind]:
            ax.plot(*points(kinds[kind]), marker, color=colour, label=kind)
    if winners := list(filter(plotted.wins, rows)):
        ax.scatter(*points(winners), s=170, marker="*", color=COLOURS[2], label="best", zorder=3)
    # The fastest are drawn last, and so take the click where points overlap.
    order = sorted(rows, key=plotted.rank, reverse=True)
    targets = ax.scatter(*points(order), s=90, color="#00000000", zorder=4)
    targets.set_urls([f"{PICK}{index}" for index in order])
    compiler = literal(next(row.target for row in plotted.rows.values() if row.target))
    ax.set(yscale="log", xlabel=f"Registers per invocation ({compiler})", ylabel="Time (µs)")
    plain_ticks(ax.yaxis)
    ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    set_title(ax, plotted.title)
    return ax
