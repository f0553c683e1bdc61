"""The explorer's controls: a widget for each knob, and those that say where it runs."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import ipywidgets as widgets
from msgspec.structs import replace

from workbench import keys
from workbench.device.devices import known_devices
from workbench.explorer import state as groups
from workbench.explorer.knobs import Knob
from workbench.explorer.session import Session
from workbench.explorer.state import Setting, State
from workbench.explorer.widgets.base import Guard, button, close_all, row
from workbench.explorer.widgets.fields import ValueBox
from workbench.inspection.probing import inspectors
from workbench.views import markup

TYPING_S, _CLICKING_S = 0.15, 0.03
_OF_THE_SHADER = {
    groups.DEFINES: "Defines",
    groups.PARAMETERS: "Template parameters",
    groups.CONSTANTS: "Constants",
    groups.GEOMETRY: "Local size",
    groups.PUSH: "Push constants",
}
_OTHERS = {groups.BUILD: "Build", groups.OPTIONS: "Options"}


@dataclass
class _Control:
    knob: Knob
    """It holds the value that the widget was last known to have."""
    widget: Any
    box: Any


class Controls:
    """The widgets that edit a state's settings: the shader's in `strip`, others in `settings`."""

    def __init__(
        self, session: Session, choices: Mapping[Any, Iterable[Any]], guarded: Guard
    ) -> None:
        self._session, self._guarded = session, guarded
        self._choices = {key: tuple(values) for key, values in choices.items()}
        self._controls: dict[tuple[str, Any], _Control] = {}
        self._own = threading.local()
        self._rows = {group: row() for group in _OF_THE_SHADER | _OTHERS}
        self._boxes = {
            group: _titled(title, self._rows[group])
            for group, title in (_OF_THE_SHADER | _OTHERS).items()
        }
        state = session.state
        self._places = {
            "device": widgets.Dropdown(description="device"),
            "targets": widgets.SelectMultiple(description="statistics from", rows=6),
            "observes": widgets.Checkbox(description="sanitize and trace", indent=False),
        }
        self._devices = [each.choice for each in known_devices()]
        self._targets = [*state.targets, *inspectors()]
        self.follow_places(state)
        for name, widget in self._places.items():
            widget.observe(self._on_place(name), "value")
        self.strip = row(*(self._boxes[group] for group in _OF_THE_SHADER))
        self.strip.layout.align_items = "flex-start"
        places = _titled("Run on", row(*self._places.values()))
        places.children[1].layout.align_items = "flex-start"
        self.settings = widgets.VBox([places, *(self._boxes[group] for group in _OTHERS)])

    @property
    def widgets(self) -> dict[Any, Any]:
        knobs = {key: each.widget for (_, key), each in list(self._controls.items())}
        return knobs | {keys.DEVICE: self._places["device"], "targets": self._places["targets"]}

    def follow(self, knobs: list[Knob], state: State) -> None:
        """Add and remove controls, and set those whose value has changed by another hand."""
        by_hand = {(each.group, each.key) for each in state.settings}
        old, self._controls = self._controls, {}
        with self._muted():
            for knob in map(self._with_choices, knobs):
                name = knob.group, knob.key
                if name in old and _widget_kind(old[name].knob) == _widget_kind(knob):
                    control = self._controls[name] = old.pop(name)
                    _update(control, knob)
                else:
                    control = self._controls[name] = self._new_control(knob)
                (control.box.add_class if name in by_hand else control.box.remove_class)("wb-set")
        for group, members in self._rows.items():
            members.children = [c.box for c in self._controls.values() if c.knob.group == group]
            self._boxes[group].layout.display = None if members.children else "none"
        close_all(*(each.box for each in old.values()))

    def follow_places(self, state: State) -> None:
        """Show the state's device and targets, also those of kept work that are not here."""
        offered = {
            "device": [*self._devices, state.device],
            "targets": [*self._targets, *state.targets],
        }
        with self._muted():
            for name, widget in self._places.items():
                if name in offered:
                    widget.options = list(dict.fromkeys(offered[name]))
                widget.value = getattr(state, name)

    @contextmanager
    def _muted(self) -> Iterator[None]:
        """Ignore the changes that this thread makes to widgets. The user's arrive on another."""
        self._own.is_setting = True
        try:
            yield
        finally:
            self._own.is_setting = False

    def _by_the_user(self, action: Callable[[], Any]) -> Callable[..., None]:
        return self._guarded(lambda: getattr(self._own, "is_setting", False) or action())

    def _on_place(self, name: str) -> Callable[..., None]:
        def edit(state: State) -> State:
            return replace(state, **{name: self._places[name].value})

        return self._by_the_user(lambda: self._session.change(edit, _CLICKING_S))

    def _with_choices(self, knob: Knob) -> Knob:
        choices = self._choices.get(knob.key, knob.choices)
        if choices and knob.value not in choices:
            choices = (*choices, knob.value)
        return knob._replace(choices=choices)

    def _new_control(self, knob: Knob) -> _Control:
        tip = f"{knob.key}: {knob.tip}" if knob.tip else str(knob.key)
        shared = {"description": str(knob.key), "value": knob.value, "tooltip": tip}
        if knob.choices:
            widget = widgets.Dropdown(options=knob.choices, **shared)
        elif _widget_kind(knob) == "bool":
            widget = widgets.Checkbox(indent=False, **shared)
        else:
            widget = ValueBox(knob.kind, **shared)

        def reset() -> None:
            self._session.change(lambda state: state.without(knob.group, knob.key))

        resetter = button("↺", self._guarded(reset)).add_class("wb-reset")
        resetter.tooltip = f"Reset {knob.key}"
        control = _Control(knob, widget, widgets.HBox([widget, resetter]).add_class("wb-knob"))
        widget.observe(self._by_the_user(lambda: self._set(control)), "value")
        return control

    def _set(self, control: _Control) -> None:
        with self._session.lock:
            knob = control.knob = control.knob._replace(value=control.widget.value)
            setting = Setting(knob.group, knob.key, knob.value)
            delay_s = TYPING_S if getattr(control.widget, "is_typed", False) else _CLICKING_S
            self._session.change(lambda state: state.with_setting(setting), delay_s)


def _widget_kind(knob: Knob) -> str:
    if knob.choices:
        return "choice"
    return "bool" if knob.kind == "bool" and isinstance(knob.value, bool) else "text"


def _update(control: _Control, knob: Knob) -> None:
    widget, known = control.widget, control.knob
    if isinstance(widget, ValueBox):
        widget.kind = knob.kind
    if knob.choices != known.choices:
        widget.options = knob.choices
    if repr(knob.value) != repr(known.value) or knob.choices != known.choices:
        widget.value = knob.value
        widget.send_state("value")  # From 1 to 1.0 is no change to traitlets.
    control.knob = knob


def _titled(title: str, body: Any) -> Any:
    heading = widgets.HTML(markup.scoped(markup.tag("h4", title)), layout={"margin": "0"})
    return widgets.VBox([heading, body]).add_class("wb-group")
