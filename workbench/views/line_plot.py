"""The plot of live registers along the source."""

from pathlib import PurePath

from workbench.errors import ArgumentError
from workbench.inspection.inspection import Inspection
from workbench.views.axes import COLOURS, Axes, literal, prepared, set_title

_MOST_TICKS, _MOST_FILES, _MOST_STEPS = 12, 5, 14


def plot_live_registers(inspection: Inspection, ax: Axes | None = None) -> Axes:
    """A bar for each line, against the counts above which a core holds fewer subgroups."""
    if not isinstance(inspection, Inspection):
        raise ArgumentError("plot_live_registers takes an inspection on an AMD target.")
    costs, ax = inspection.costs.get(), prepared(ax)
    files = list(costs.texts)
    lines = sorted(
        (files.index(each.file), each.line, each.live_registers, each.spills)
        for each in costs.lines
        if each.file and each.live_registers is not None
    )
    for order, number in enumerate(dict.fromkeys(each[0] for each in lines)):
        at, live = zip(
            *((x, each[2]) for x, each in enumerate(lines) if each[0] == number), strict=True
        )
        label = literal(PurePath(files[number]).name) if order < _MOST_FILES else None
        ax.bar(at, live, width=0.85, color=COLOURS[min(order, _MOST_FILES)], label=label)
    if spilling := [(x, each[2]) for x, each in enumerate(lines) if each[3]]:
        ax.plot(*zip(*spilling, strict=True), "v", color="#e5484d", label="spills")
    registers = inspection.figures["registers"] or 0
    top = next((most for most, _ in costs.steps if most >= registers), registers)
    steps = [step for step in costs.steps if step[0] <= top]
    for most, _ in steps:
        ax.axhline(most, color="grey", linewidth=0.6, linestyle="--")
    right = ax.secondary_yaxis("right")
    named = _apart(steps, top / _MOST_STEPS)
    right.set_ticks([most for most, _ in named], [str(held) for _, held in named])
    right.set_ylabel("subgroups per core, up to here")
    ticks = range(0, len(lines), len(lines) // _MOST_TICKS + 1)
    ax.set_xticks(ticks, [str(lines[x][1]) for x in ticks])
    ax.set(xlabel="line", ylabel="live registers", ylim=(0, 1.06 * max(top, 1)))
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=3, frameon=False)
    set_title(ax, f"{inspection.name} on {inspection.target}: {registers} registers allocated")
    return ax


def _apart(steps: list[tuple[int, int]], gap: float) -> list[tuple[int, int]]:
    """The steps whose labels have room, chosen from the highest down."""
    kept = steps[-1:]
    for step in reversed(steps):
        if kept[-1][0] - step[0] >= gap:
            kept.append(step)
    return kept
