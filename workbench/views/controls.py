"""The explorer's controls, generated from the shader and from the option declarations."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import ipywidgets as widgets
import numpy as np

from workbench import keys
from workbench.api.shader import Shader
from workbench.inspection.probing import working_targets
from workbench.kernel import specializing
from workbench.kernel.kernel import interface_of, recipe_of
from workbench.kernel.macros import parse_value
from workbench.model import backends, options
from workbench.model.declarations import Option
from workbench.views import markup
from workbench.views.attempts import State, Subject
from workbench.workers.devices import found_devices

_FROM_SHADER = ("Defines", "Template parameters", "Constants", "Local size", "Push constants")
_GROUPS = (*_FROM_SHADER, "Build", "Run on")
_OPTIONS = "Options"
_TYPING_S, _CLICKING_S = 0.4, 0.03
_NOT_OFFERED = ("vulkan.device", "compiler.optimize", "compiler.target_env")
_TEMPLATE_NAMES = ("NAME", "VARIANT_NAME", "YAML_SRC_FULLPATH")


@dataclass
class _Control:
    group: str
    widget: Any
    start: Any


def labelled(kind: Any, label: str, **settings: Any) -> Any:
    """A widget of the one width that all controls have."""
    layout = widgets.Layout(width="262px")
    return kind(description=label, layout=layout, style={"description_width": "112px"}, **settings)


def _widget_for(label: str, value: Any, choices: Iterable[Any] = (), tip: str = "") -> Any:
    shared = {"value": value, "tooltip": tip or label}
    if choices:
        return labelled(widgets.Dropdown, label, options=list(choices), **shared)
    kind = {bool: widgets.Checkbox, int: widgets.IntText, float: widgets.FloatText}.get(type(value))
    return (
        labelled(kind, label, **shared)
        if kind
        else labelled(widgets.Text, label, **shared | {"value": str(value)})
    )


class Controls:
    """`changed` is called with the time to wait for further changes."""

    def __init__(
        self,
        subject: Subject,
        choices: Mapping[Any, Iterable[Any]],
        device: Any,
        targets: tuple[str, ...],
        changed: Callable[[float], None],
    ) -> None:
        self._subject, self._choices, self._changed = subject, choices, changed
        self._controls: dict[Any, _Control] = {}
        self._muted = False
        self._boxes = {group: widgets.VBox() for group in (*_GROUPS, _OPTIONS)}
        self._titles = {g: widgets.HTML(markup.scoped(markup.tag("h4", g))) for g in _GROUPS}
        recipe = recipe_of(subject.shader)
        self._source = recipe.content if isinstance(recipe.content, str) else ""
        self.editor = widgets.Textarea(self._source, disabled=not self._source, rows=36)
        self.editor.layout.width = "99%"
        self.editor.add_class("wb-editor").observe(self._on_change, "value")
        self.follow(subject.shader)
        self._add_fixed(subject.shader, device, targets)
        folded = widgets.Accordion([self._boxes[_OPTIONS]], titles=[_OPTIONS])
        layout = widgets.Layout(flex="0 0 300px", margin="0 8px 0 0")
        self.widget = widgets.VBox(
            [*(self._boxes[group] for group in _GROUPS), folded], layout=layout
        )

    @property
    def widgets(self) -> dict[Any, Any]:
        return {key: control.widget for key, control in self._controls.items()}

    def _add(self, group: str, key: Any, widget: Any) -> None:
        self._controls[key] = _Control(group, widget, widget.value)
        widget.observe(self._on_change, "value")
        self._arrange(group)

    def _arrange(self, group: str) -> None:
        members = [each.widget for each in self._controls.values() if each.group == group]
        titled = members and group in self._titles
        self._boxes[group].children = [self._titles[group], *members] if titled else members

    def _add_fixed(self, shader: Shader, device: Any, targets: tuple[str, ...]) -> None:
        recipe, settings = recipe_of(shader), options.current()
        if isinstance(recipe.content, str):
            self._add(
                "Build",
                "optimize",
                _widget_for("optimize", recipe.optimize, backends.OPTIMIZE_LEVELS),
            )
        tip = "Pass names and spirv-opt flags, in order"
        self._add(
            "Build",
            "passes",
            labelled(
                widgets.Textarea,
                "passes",
                value=" ".join(p.name for p in recipe.passes),
                tooltip=tip,
                rows=3,
            ),
        )
        names = [each.info.name for each in found_devices()]
        if names:
            self._add("Run on", keys.DEVICE, _widget_for("device", device, dict.fromkeys(names)))
        offered = [each.info.name for each in found_devices() if each.info.inspects]
        offered = list(
            dict.fromkeys([*targets, *offered, *(row["name"] for row in working_targets())])
        )
        self._add(
            "Run on",
            "targets",
            labelled(
                widgets.SelectMultiple, "statistics from", options=offered, value=targets, rows=4
            ),
        )
        for name, backend in options.backends().items():
            for option in backend.options.values():
                if (key := f"{name}.{option.key}") not in _NOT_OFFERED:
                    self._add(_OPTIONS, key, _option_widget(key, option, settings[key]))

    def follow(self, shader: Shader) -> None:
        """Match the controls to a shader: add and remove some, and update the untouched ones."""
        wanted: dict[Any, tuple[str, Any]] = {}
        by_id = interface_of(shader).local_size_ids
        constants = zip(interface_of(shader).constants, shader.constants.items(), strict=True)
        parameters = {k: v for k, v in shader.parameters.items() if k not in _TEMPLATE_NAMES}
        args = self._subject.args
        pushed = {m.name: args[m.name] for m in interface_of(shader).push_members if m.name in args}
        for group, values in (
            ("Defines", shader.defines),
            ("Template parameters", parameters),
            ("Constants", {key: value for each, (key, value) in constants if each.id not in by_id}),
            ("Local size", dict(zip(specializing.AXES, shader.local_size, strict=True))),
            (
                "Push constants",
                {k: np.asarray(v).tolist() for k, v in pushed.items() if np.size(v) <= 16},
            ),
        ):
            wanted |= {key: (group, value) for key, value in values.items()}
        self._muted = True
        try:
            for key, control in list(self._controls.items()):
                if control.group in _FROM_SHADER and key not in wanted:
                    del self._controls[key]
                    self._arrange(control.group)
            for key, (group, value) in wanted.items():
                self._follow_one(group, key, value)
        finally:
            self._muted = False

    def _follow_one(self, group: str, key: Any, value: Any) -> None:
        control, value = self._controls.get(key), "" if value is None else value
        if control is not None and control.widget.value != control.start:
            return  # The user has set it.
        if control is not None and type(control.start) is type(value) and key not in self._choices:
            control.start = control.widget.value = value
        elif control is None or str(control.start) != str(value):
            choices = list(self._choices.get(key, ()))
            choices += [value] * bool(choices and value not in choices)
            self._add(group, key, _widget_for(str(key), value, choices))

    def _on_change(self, change: Any) -> None:
        # Only this thread's own assignments are muted; the user's come with the widget's state.
        own = next((c for c in self._controls.values() if c.widget is change.owner), None)
        if not (self._muted and (own is None or own.start == change.new)):
            typed = isinstance(change.owner, widgets.Text | widgets.Textarea)
            self._changed(_TYPING_S if typed else _CLICKING_S)

    def state(self) -> State:
        parts: dict[str, dict[Any, Any]] = {"config": {}, "push": {}, "options": {}}
        for key, control in list(self._controls.items()):
            value = control.widget.value
            if value != control.start and control.group != "Run on":
                part = {"Push constants": "push", _OPTIONS: "options"}.get(control.group, "config")
                typed = isinstance(value, str) and control.group in _FROM_SHADER
                parts[part][key] = parse_value(value) if typed else value
        device = self._controls.get(keys.DEVICE)
        return State(
            source=None if self.editor.value == self._source else self.editor.value,
            device=device.widget.value if device else None,
            targets=tuple(self._controls["targets"].widget.value),
            config=parts["config"],
            push=parts["push"],
            options=parts["options"],
        )

    def restore(self, state: State) -> None:
        values = {**state.config, **state.push, **state.options, "targets": state.targets}
        values[keys.DEVICE] = state.device
        self.editor.value = self._source if state.source is None else state.source
        for key, control in list(self._controls.items()):
            value = values.get(key, control.start)
            control.widget.value = str(value) if isinstance(control.start, str) else value


def _option_widget(key: str, option: Option, value: Any) -> Any:
    widget = _widget_for(key, value, option.choices, f"{key}: {option.description}")
    widget.style.description_width = "168px"
    return widget
