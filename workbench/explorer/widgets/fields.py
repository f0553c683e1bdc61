"""A box for a value. A browser's own box for numbers drops what it does not expect, unseen."""

from typing import Any

import ipywidgets as widgets
import traitlets

from workbench.explorer.knobs import typed


def _from_page(text: str, box: "ValueBox") -> Any:
    box.text = text
    return typed(text, box.kind)


def _to_page(value: Any, box: "ValueBox") -> str:
    """The text of a value. What was typed stays: "0." must not become "0.0" in mid-typing."""
    return box.text if repr(typed(box.text, box.kind)) == repr(value) else str(value)


class ValueBox(widgets.Text):
    """A text box whose `value` is its text read as a knob's `kind`, or else the text itself."""

    value = traitlets.Any("").tag(sync=True, from_json=_from_page, to_json=_to_page)

    def __init__(self, kind: str, **settings: Any) -> None:
        self.kind, self.text = kind, ""
        self.is_typed = False
        """Whether the value came from the page, where more keys may follow."""
        super().__init__(**settings)

    @traitlets.validate("value")
    def _as_its_kind(self, proposal: Any) -> Any:
        return (
            typed(proposal.value, self.kind) if isinstance(proposal.value, str) else proposal.value
        )

    def set_state(self, sync_data: dict[str, Any]) -> None:
        """Take the page's text. Also 1 to 1.0 is notified, which to traitlets is no change."""
        old, self.is_typed = self.value, True
        super().set_state(sync_data)
        if old == self.value and repr(old) != repr(self.value):
            change = {"name": "value", "old": old, "new": self.value, "type": "change"}
            with self._lock_property(**sync_data):
                self.notify_change(traitlets.Bunch(change, owner=self))
        self.is_typed = False
