"""Reading the widgets from Python."""

from workbench.explorer.widgets.pane import HtmlPane


def html_in(widget):
    if isinstance(widget, HtmlPane):
        return widget.value
    return "".join(map(html_in, getattr(widget, "children", ())))


def page(view, title):
    view._tabs.selected_index = view._tabs.titles.index(title)
    view.wait()
    return html_in(view._tabs.children[view._tabs.selected_index])


def buttons_in(widget):
    children = getattr(widget, "children", ())
    own = {widget.description: widget} if hasattr(widget, "on_click") else {}
    return own | {label: each for child in children for label, each in buttons_in(child).items()}


def click(widget, label):
    buttons_in(widget)[label].click()


def type_in(view, key, text):
    """As the page reports it."""
    view.controls[key].set_state({"value": text})
    view.wait(views=False)
