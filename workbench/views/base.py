"""What the interactive views share."""

from typing import Any

import ipywidgets as widgets

from workbench.model.errors import WorkbenchError
from workbench.views import markup


class View(widgets.VBox):
    """A widget that leaves a static picture of itself in a saved notebook."""

    def __init__(self, children: list[Any]) -> None:
        style = widgets.HTML(str(markup.tag("style", markup.stylesheet())))
        style.layout.display = "none"
        super().__init__([style, *children])

    def _static_html(self) -> Any:
        raise NotImplementedError

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        bundle = super()._repr_mimebundle_(**kwargs)
        bundle["text/html"] = markup.scoped(
            markup.tag("style", markup.stylesheet()), self._static_html()
        )
        return bundle

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: an interactive view, for a running notebook>"


def row(*children: Any) -> Any:
    """Side by side, wrapping in a narrow window."""
    return widgets.HBox(children, layout=widgets.Layout(flex_flow="row wrap", align_items="center"))


def button(label: str, action: Any) -> Any:
    made = widgets.Button(description=label, layout=widgets.Layout(width="auto"))
    made.on_click(lambda _: action())
    return made


def error_html(fault: BaseException) -> Any:
    kind = "" if isinstance(fault, WorkbenchError) else f"{type(fault).__name__}: "
    return markup.tag("pre", f"✗ {kind}{fault}", "wb-error")
