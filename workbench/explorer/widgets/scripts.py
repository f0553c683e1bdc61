"""Bringing a view's JavaScript into the page."""

from pathlib import Path

import anywidget
import ipywidgets as widgets
import traitlets


class PageScript(anywidget.AnyWidget):
    """Runs a subclass's `_esm` in the page, on behalf of an ordinary widget that has it as a child.

    It must never change once it is made. If a browser takes over 2 s to load the code, anywidget
    still runs it, but drops every later update of this model. So all state and all messages belong
    to the owner, whose model has no deadline.
    """

    owner = traitlets.Unicode().tag(sync=True)
    """The id of the owner's model."""
    is_restored = traitlets.Bool().tag(sync=True, to_json=lambda _, self: self.comm is not None)
    """Reads as true in a page that has asked for this widget later, as after a reload."""

    def __init__(self, owner: widgets.Widget) -> None:
        super().__init__(owner=owner.model_id)


def static_file(name: str) -> str:
    """The text of a script or a stylesheet in `static/`."""
    return (Path(__file__).with_name("static") / name).read_text("utf-8")
