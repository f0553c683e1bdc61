"""A view that shows an explorer below itself, of whatever is chosen in it."""

from collections.abc import Callable, Hashable
from typing import Any

import ipywidgets as widgets
from markupsafe import Markup

from workbench.explorer.widgets.base import View
from workbench.explorer.widgets.explorer import Explorer


class ExplorerHost(View):
    """`explorer` is the one that is shown, if any. It goes when something else is chosen."""

    def __init__(self) -> None:
        super().__init__()
        self.explorer: Explorer | None = None
        self._explored: Hashable = None
        self._below = widgets.VBox()
        self._hidden: dict[Hashable, Explorer] = {}
        """By what they explore, those that would lose work if they were closed."""

    def stop(self) -> None:
        if self.explorer is not None:
            self.explorer.stop()

    def close(self) -> None:
        while self._hidden:
            self._hidden.popitem()[1].close()
        super().close()

    def _lay_out(self, *children: Any) -> None:
        super()._lay_out(*children, self._below)

    def _copy_body(self) -> Markup:
        explorer = self.explorer
        return self._static_html() + (explorer._copy_body() if explorer else "")

    def _show_explorer(self, chosen: Hashable, make: Callable[[], Explorer]) -> Explorer:
        """Show the hidden explorer of `chosen` again, or else a new one."""
        self._put_explorer_away()
        opened = self._hidden.pop(chosen, None) or make()
        self.explorer, self._explored = opened, chosen
        self._adopt(opened)
        self._below.children = [opened]
        self._update_copies()
        return opened

    def _put_explorer_away(self) -> None:
        """Close the explorer, so that the next is offered its work. Hide one with unkept work."""
        self._prompt.dismiss()
        if (explorer := self.explorer) is None:
            return
        self.explorer, self._below.children = None, []
        if explorer.comm is not None and explorer.has_unkept_work:
            explorer.stop()
            self._hidden[self._explored] = explorer
        else:
            explorer.close()
        self._update_copies()
