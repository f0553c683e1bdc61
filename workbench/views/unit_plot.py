"""The plot of how busy each unit of a device is."""

from workbench.counters.counters import Counters
from workbench.diagnosis.diagnosis import Diagnosis
from workbench.errors import ArgumentError
from workbench.views.axes import COLOURS, Axes, literal, prepared


def plot_units(result: Diagnosis | Counters, ax: Axes | None = None) -> Axes:
    """A bar for each unit, such as memory or a pipe, against its peak. The busiest is on top."""
    if not isinstance(result, Diagnosis | Counters):
        raise ArgumentError(
            f"plot_units takes a diagnosis or counters, not a {type(result).__name__}."
        )
    if not result.units:
        raise ArgumentError(f"{result.name} has no figure of a unit against its peak.")
    units, percents = zip(*sorted(result.units.items(), key=lambda each: -each[1]), strict=True)
    ax, rows = prepared(ax), range(len(units))
    ax.barh(rows, 100, 0.7, color="#88888826")
    bars = ax.barh(rows, percents, 0.7, color=COLOURS[0])
    ax.bar_label(bars, [f"{each:.0f}%" for each in percents], padding=4, size="small")
    ax.set_yticks(rows, list(map(literal, units)))
    ax.set(xlim=(0, 1.07 * max(100, *percents)), ylim=(len(units) - 0.5, -0.5))
    ax.set_xlabel("Percent of the unit's peak")
    return ax
