"""Plots as inline SVG whose ink follows the page, so that one picture suits light and dark."""

from __future__ import annotations

import io
import re
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from workbench.errors import WorkbenchError
from workbench.views.markup import notes, tag

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURE_INCHES = (7.2, 3.2)
PICK = "#pick-"
"""With a number, as a part's URL: an `HtmlPane` reports that number when the part is clicked."""

_lock = threading.Lock()  # matplotlib's settings are global.


def svg(plot: Callable[..., Any], *arguments: Any, rows: int | None = None, **named: Any) -> Markup:
    """Draw a plot as SVG, or say why there is none. `rows` sets the height of one that has rows."""
    import matplotlib
    from matplotlib.figure import Figure

    height = FIGURE_INCHES[1] if rows is None else 1.1 + 0.55 * rows
    settings: Any = {**matplotlib.rcParamsDefault, "svg.fonttype": "none", "font.size": 9}
    settings["svg.hashsalt"] = "workbench"  # Ids are random otherwise, and no two reports equal.
    del settings["backend"]
    with _lock, matplotlib.rc_context(settings):
        figure = Figure((FIGURE_INCHES[0], height), layout="constrained")
        try:
            plot(*arguments, ax=figure.add_subplot(), **named)
        except WorkbenchError as fault:
            return notes([str(fault)])
        return tag("div", Markup(svg_of(figure)))


def svg_of(figure: Figure) -> str:
    """A figure as SVG with no background, and with the surrounding text's colour for black."""
    file, blank = io.StringIO(), dict.fromkeys(("Date", "Creator", "Format", "Type"))
    figure.savefig(file, format="svg", transparent=True, metadata=blank)
    text = file.getvalue()
    text = text[text.index("<svg") :].replace("<svg ", '<svg role="img" fill="currentColor" ', 1)
    # matplotlib's own style rule would reach the whole page.
    text = re.sub(r"<style.*?</style>", "", text, flags=re.DOTALL)
    text = re.sub(rf'<a xlink:href="{PICK}(\d+)"[^>]*>', r'<a data-pick="\1">', text)
    text = text.replace("<text ", '<text pointer-events="none" ') if "data-pick" in text else text
    return re.sub(r"(stroke|fill): #000000", r"\1: currentColor", text)
