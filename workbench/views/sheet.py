"""The widget that shows our HTML."""

from collections.abc import Callable
from typing import Any

import anywidget
import traitlets

from workbench.views import markup


class Sheet(anywidget.AnyWidget):
    """Its folds stay as the user left them. `picked` is given the number of what is clicked."""

    _esm = markup.static("sheet.js")
    value = traitlets.Unicode().tag(sync=True)

    def __init__(self, *parts: Any, picked: Callable[[int], None] | None = None) -> None:
        super().__init__(value=markup.scoped(*parts))
        if picked is not None:
            self.on_msg(lambda _sheet, message, _buffers: picked(message["pick"]))

    def show(self, *parts: Any) -> None:
        self.value = markup.scoped(*parts)
