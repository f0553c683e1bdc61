"""What all plots share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Colours that show on light and dark alike. Shapes and labels repeat what they say.
COLOURS = ("#3d94d1", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9")
FIGURE_INCHES = (7.2, 3.2)


def prepared(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=FIGURE_INCHES, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: Any) -> str:
    """Keeps matplotlib from reading a name as mathematics."""
    return str(text).replace("$", r"\$")


def set_title(ax: Axes, text: str) -> None:
    ax.set_title(literal(text), loc="left", fontsize="medium")
