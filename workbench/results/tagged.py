"""Users' own values as JSON that keeps their types: a space's values, and labels."""

from typing import Any, Self

from workbench.data.configs import UNDEFINED, is_undefined
from workbench.results.records import plain


class ObjectName(str):
    """Stands for an object that no file can hold, such as a pass, and prints as that did."""

    printed: tuple[str, str]

    @classmethod
    def of(cls, name: str, as_str: str, as_repr: str) -> Self:
        made = cls(name)
        made.printed = (as_str, as_repr)
        return made

    def __str__(self) -> str:
        return self.printed[0]

    def __repr__(self) -> str:
        return self.printed[1]


def tagged(value: Any) -> Any:
    """`value` as JSON. Anything but a plain scalar is a list that starts with its type's name."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) in (list, tuple):
        return [type(value).__name__, *map(tagged, value)]
    if type(value) is dict:
        return ["dict", *map(tagged, value.items())]
    if isinstance(name := plain(value), str) and not is_undefined(value):
        return ["object", name, str(value), repr(value)]
    return ["plain", name]


def untagged(stored: Any) -> Any:
    """The value that `tagged` was given. Raises `ValueError` for what it cannot have made."""
    match stored:
        case ["list", *items]:
            return list(map(untagged, items))
        case ["tuple", *items]:
            return tuple(map(untagged, items))
        case ["dict", *pairs]:
            return dict(map(untagged, pairs))
        case ["object", name, as_str, as_repr]:
            return ObjectName.of(name, as_str, as_repr)
        case ["plain", value]:
            return from_plain(value)
        case list() | dict():
            raise ValueError(f"{stored!r} is no value")
    return stored


def from_plain(stored: Any) -> Any:
    """The likeliest value for JSON without tags: an array was a tuple, such as a local size."""
    if isinstance(stored, list):
        return tuple(map(from_plain, stored))
    return UNDEFINED if is_undefined(stored) else stored
