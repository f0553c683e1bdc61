"""What all plots share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NewType

from workbench.results.result import number
from workbench.text import printable_lines
from workbench.views.figures import FIGURE_INCHES

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:  # So that annotations can name it, while matplotlib is imported only when a plot is drawn.
    Axes = NewType("Axes", object)

# Colours that show on light and dark alike. Shapes and labels repeat what they say.
COLOURS = ("#3d94d1", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9")


def prepared(ax: Axes | None) -> Axes:
    """The given axes, or new ones that follow a notebook's theme, without a box around them."""
    if ax is None:
        from matplotlib import pyplot

        from workbench.views.themed import ThemedFigure

        figure = pyplot.figure(
            figsize=FIGURE_INCHES, layout="constrained", FigureClass=ThemedFigure
        )
        ax = figure.subplots()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: Any) -> str:
    """Text that matplotlib draws as it is: no mathematics, and no raw control characters."""
    return printable_lines(str(text)).replace("$", r"\$")


def set_title(ax: Axes, text: str) -> None:
    ax.set_title(literal(text), loc="left", fontsize="medium")


def plain_ticks(*axes: Any) -> None:
    """Ordinary numbers on logarithmic axes, at steps that suit their range."""
    from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

    for axis in axes:
        low, high = sorted(axis.get_view_interval())
        steps = (1,) if high > 300 * low else (1, 2, 5)
        axis.set_major_locator(LogLocator(subs=steps) if high > 8 * low else MaxNLocator(6))
        axis.set_major_formatter(FuncFormatter(lambda value, _: number(float(value))))
        axis.set_minor_formatter(NullFormatter())
