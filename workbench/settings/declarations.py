"""What an option and a backend are."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Literal

from workbench.errors import OptionRangeError, OptionTypeError

_TRUTH = {"1": True, "true": True, "yes": True, "on": True}
_TRUTH |= {"0": False, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Option:
    """One typed setting. `when` is "load" if it applies as the device opens, else "run"."""

    key: str
    type: type
    default: Any
    description: str
    when: Literal["load", "run"] = field(default="run", kw_only=True)
    minimum: float | None = field(default=None, kw_only=True)
    maximum: float | None = field(default=None, kw_only=True)
    choices: tuple[Any, ...] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        if self.type not in (bool, int, float, str):
            raise OptionTypeError(f"Option {self.key!r} must be a bool, int, float or str.")
        checked(self, self.default, self.key)


def checked(option: Option, value: Any, label: str) -> Any:
    """`value` as the option's type, or the error that says why it does not fit."""
    accepted = {int: Integral, float: Real}.get(option.type, option.type)
    if not isinstance(value, accepted) or isinstance(value, bool) != (option.type is bool):
        raise OptionTypeError(
            f"{label} takes {option.type.__name__}, not {type(value).__name__} ({value!r})."
        )
    value = option.type(value)
    if option.choices and value not in option.choices:
        choices = ", ".join(map(repr, option.choices))
        raise OptionRangeError(f"{label} is one of {choices}, not {value!r}.")
    if option.type in (int, float):
        low = -math.inf if option.minimum is None else option.minimum
        high = math.inf if option.maximum is None else option.maximum
        if not low <= value <= high:
            raise OptionRangeError(f"{label} must lie between {low} and {high}, not {value!r}.")
    return value


def parsed(option: Option, text: str, label: str) -> Any:
    """The value that `text`, from the environment or a command line, stands for."""
    try:
        return _TRUTH[text.strip().lower()] if option.type is bool else option.type(text)
    except (KeyError, ValueError):
        raise OptionTypeError(f"{label} takes {option.type.__name__}, not {text!r}.") from None


@dataclass(frozen=True, kw_only=True)
class OptionContext:
    """The circumstances of a get or a set. It may gain fields."""

    source: str = "code"
    """One of "file", "environment", "command line", "code" and "with"."""
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """This backend's values from the calling thread's `with` blocks."""


class Backend:
    """A named set of options. Subclass it to act on changes, or to keep values elsewhere."""

    def __init__(self, name: str, options: Iterable[Option]) -> None:
        self.name = name
        self.options = {option.key: option for option in options}
        self._values = {key: option.default for key, option in self.options.items()}

    def get_option(self, context: OptionContext, key: str) -> Any:
        """The value in force."""
        return context.overrides.get(key, self._values[key])

    def set_option(self, context: OptionContext, values: Mapping[str, Any]) -> None:
        """Take a checked batch; raising refuses it. Also called on both ends of a `with`."""
        if context.source != "with":
            self._values.update(values)
