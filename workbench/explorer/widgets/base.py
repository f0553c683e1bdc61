"""What the interactive views share."""

import itertools
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import ipywidgets as widgets
import traitlets
from IPython.display import DisplayHandle, display
from markupsafe import Markup

from workbench.errors import WorkbenchError
from workbench.explorer.background import LatestTaskQueue, Wait, wait_for_all
from workbench.explorer.widgets.pane import HtmlPane
from workbench.explorer.widgets.scripts import PageScript, static_file
from workbench.system.ipython import cell_id
from workbench.views import markup

Guard = Callable[[Callable[[], Any]], Callable[..., None]]
"""Turns an action into a widget's callback that shows its faults, as `guarded` does."""

FIRST_RESULT_S = 5.0
_GONE = "This view has lost its kernel. Run its cell again."
# A notebook that is opened without its kernel has a complaint in the widget's place.
_HIDE_DEAD_WIDGET = (
    ".jp-OutputArea-child:has(+ .jp-OutputArea-child .wb-copy):not(:has(.wb-view))"
    " { display: none; }"
)


class Prompt(widgets.VBox):
    """Something to read or to answer. It takes no room while it has nothing to say."""

    def __init__(self, guarded: Guard) -> None:
        self._guarded, self.text, self._buttons = guarded, HtmlPane(), row()
        super().__init__([self.text, self._buttons])
        self.add_class("wb-prompt")
        self.dismiss()

    def say(
        self,
        said: Any,
        answers: Mapping[str, Callable[[], Any]] | None = None,
        field: Any = None,
        refusal: str = "Close",
    ) -> None:
        """Show `said` over `field` and a button for each answer, which dismisses it and acts."""

        def answering(action: Callable[[], Any]) -> Callable[..., None]:
            def answer() -> None:
                self.dismiss()
                action()

            return self._guarded(answer)

        actions = {**(answers or {}), refusal: lambda: None}
        old = self._buttons.children
        buttons = [button(label, answering(action)) for label, action in actions.items()]
        self._buttons.children = [field, *buttons] if field else buttons
        close_all(*old)
        self.text.show(said)
        self.layout.display = None

    def dismiss(self) -> None:
        self.layout.display = "none"
        self.text.show()


class _ViewScript(PageScript):
    _esm = static_file("sheet.js") + static_file("view.js")


class View(widgets.VBox):
    """A widget that keeps a static copy of its newest result beside it, for the saved notebook.

    A subclass makes its parts, among them `_prompt`, and then calls `_lay_out`.
    """

    static_copy = traitlets.Unicode().tag(sync=True)
    """That copy's HTML, which static/view.js stores in a notebook that has been reopened."""

    def __init__(self) -> None:
        self._queues: list[LatestTaskQueue] = []
        self._copies: list[DisplayHandle] = []
        self._copy_numbers, self._copy_sent = itertools.count(1), 0
        self._copy_lock = threading.Lock()
        self._parent: View | None = None
        super().__init__()
        self._copy_class = f"wb-copy-{self.model_id}"
        self._prompt = Prompt(self._guarded)
        self.add_class("wb-view")
        self.on_msg(lambda _view, _message, _buffers: self._catch_up())

    def stop(self) -> None:
        """End the work that is running."""

    def close(self) -> None:
        """End the view's work, and take it off the page."""
        for queue in self._queues:
            queue.close()
        close_all(*self.children, self.layout)
        super().close()

    def _lay_out(self, *children: Any) -> None:
        copy = f".{self._copy_class}"
        hide_copy = f"{copy}, .jp-OutputArea-child:has({copy}) {{ display: none; }}"
        rules = markup.stylesheet() + Markup(static_file("views.css") + hide_copy)
        style = widgets.HTML(str(markup.tag("style", rules)), layout={"display": "none"})
        gone = widgets.HTML(markup.scoped(markup.tag("div", _GONE, "wb-bad"))).add_class("wb-gone")
        self.children = [style, gone, *children, _ViewScript(self)]

    def _catch_up(self) -> None:
        """Send every part again to a reloaded page, which misses what changes while it loads."""
        parts = (part for child in self.children for part in _within(child))
        for part in (self, *parts):
            if not isinstance(part, PageScript):
                _send_again(part)

    def _adopt(self, child: "View") -> None:
        """Update this view's static copy whenever `child` updates its own."""
        child._parent = self

    def _task_queue(self) -> LatestTaskQueue:
        """A new queue for work in the background, which is closed with the view."""
        self._queues.append(LatestTaskQueue(self._failed))
        return self._queues[-1]

    def _guarded(self, action: Callable[[], Any]) -> Callable[..., None]:
        return guarded(action, self._failed)

    def _button(self, label: str, action: Callable[[], Any]) -> Any:
        return button(label, self._guarded(action))

    def _failed(self, fault: Exception) -> None:
        self._prompt.say(error_html(fault))

    def _static_html(self) -> Markup:
        raise NotImplementedError

    def _await_first_result(self) -> None:
        """Wait up to `FIRST_RESULT_S` for something to put in the static copy."""
        self._wait(FIRST_RESULT_S)

    def _wait(self, timeout_s: float | None, waits: list[Wait] | None = None) -> bool:
        """Wait for the view's queues, or for `waits`. An interrupt stops the view."""
        try:
            return wait_for_all(waits or [each.wait for each in self._queues], timeout_s)
        except KeyboardInterrupt:
            self.stop()
            raise

    def _copy_body(self) -> Markup:
        """What the static copy shows."""
        return self._static_html()

    def _copy(self) -> dict[str, str]:
        style = markup.tag("style", markup.stylesheet() + Markup(_HIDE_DEAD_WIDGET))
        body = markup.tag("div", self._copy_body(), f"wb-copy {self._copy_class}")
        return {"text/html": markup.scoped(style, body), "text/plain": ""}

    def _update_copies(self) -> None:
        if self._copies:
            number, copy = next(self._copy_numbers), self._copy()
            with self._copy_lock:
                if number > self._copy_sent:  # Another thread may have overtaken this one.
                    self._copy_sent = number
                    for handle in self._copies:
                        handle.update(copy, raw=True)
                    self.static_copy = copy["text/html"]
        if self._parent is not None:
            self._parent._update_copies()

    def _ipython_display_(self) -> None:
        if self.comm is not None:
            display(super()._repr_mimebundle_(), raw=True)
        if cell_id() is None:  # A notebook that runs without a page takes no later updates.
            self._await_first_result()
        if handle := display(self._copy(), raw=True, display_id=True):
            self._copies.append(handle)
            self._update_copies()

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        self._await_first_result()
        static = markup.standalone(self._static_html())
        return super()._repr_mimebundle_(**kwargs) | {"text/html": static}

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: an interactive view, for a running notebook>"


def guarded(action: Callable[[], Any], failed: Callable[[Exception], None]) -> Callable[..., None]:
    """`action` as a callback. Jupyter would show what it raises in a log that nobody has open."""

    def callback(*_: Any) -> None:
        try:
            action()
        except Exception as fault:
            failed(fault)

    return callback


def row(*children: Any) -> Any:
    """A box of widgets side by side, which wraps in a narrow window."""
    return widgets.HBox(children, layout={"flex_flow": "row wrap", "align_items": "center"})


def button(label: str, callback: Callable[..., None]) -> Any:
    made = widgets.Button(description=label, layout={"width": "auto"})
    made.on_click(callback)
    return made


def tabs(pages: Mapping[str, Any]) -> Any:
    return widgets.Tab(list(pages.values()), titles=list(pages)).add_class("wb-tabs")


def offer(dropdown: Any, choices: list[Any], default: Any) -> None:
    """Set a dropdown's choices. What was chosen stays so, if it is still among them."""
    if list(dropdown.options) != choices:
        before = dropdown.value
        with dropdown.hold_sync():
            dropdown.options = choices
            dropdown.value = before if before in choices else default


def close_all(*parts: Any) -> None:
    """Close widgets and all their parts. One that is not closed lives as long as the kernel."""
    for each in parts:
        for part in _within(each):
            part.close()


def _within(widget: Any) -> Iterator[Any]:
    for child in () if isinstance(widget, View) else getattr(widget, "children", ()):
        yield from _within(child)
    yield widget
    yield from (getattr(widget, name) for name in ("layout", "style") if widget.has_trait(name))


def _send_again(widget: Any) -> None:
    """Send a widget's state to the page, and again if another thread changed it meanwhile."""
    sent = None
    while (state := widget.get_state()) != sent:
        widget.send_state()
        sent = state


def error_html(fault: BaseException) -> Markup:
    if isinstance(fault, WorkbenchError):
        return markup.tag("pre", f"✗ {fault}", "wb-error")
    said = markup.tag("pre", f"✗ {type(fault).__name__}: {fault}", "wb-error")
    where = markup.tag("pre", "".join(traceback.format_exception(fault)), "wb-code")
    return said + markup.details("Traceback", where)
