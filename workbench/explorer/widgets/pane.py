"""The widget that shows our HTML."""

from collections.abc import Callable
from typing import Any

import ipywidgets as widgets

from workbench.views import markup


class HtmlPane(widgets.HTML):
    """Shows HTML, and gives `picked` the number of what is clicked in it.

    It needs no script to fill. The script of its view, static/sheet.js, reports the clicks, and
    keeps the folds as the user left them.
    """

    def __init__(self, *parts: Any, picked: Callable[[int], None] | None = None) -> None:
        super().__init__(value=markup.scoped(*parts), _dom_classes=["wb-sheet"])
        if picked is not None:
            self.add_class(f"wb-model-{self.model_id}")
            self.on_msg(lambda _sheet, message, _buffers: picked(message["pick"]))

    def show(self, *parts: Any) -> None:
        self.value = markup.scoped(*parts)
