"""Configurations, and the arguments that may be functions of one."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from workbench.data.expressions import evaluate
from workbench.errors import ArgumentError


class _Undefined(str):
    """It is its own name as text, so that files, commands and stored results can hold it."""

    def __repr__(self) -> str:
        return str(self)

    def __bool__(self) -> bool:
        return False

    def __reduce__(self) -> str:
        return "UNDEFINED"


UNDEFINED: Any = _Undefined("wb.UNDEFINED")
"""As a define's value: the macro is not defined."""


def is_undefined(value: object) -> bool:
    return isinstance(value, str) and value == UNDEFINED


class Config(dict[Any, Any]):
    """One point of a space. Its keys are attributes too."""

    def __getattr__(self, name: str) -> Any:
        if name in self:
            return self[name]
        raise AttributeError(name)


class WatchedConfig(Config):
    """Notes which keys are read, and so what a function of it depends on."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._read: set[Any] = set()

    def __getitem__(self, key: Any) -> Any:
        self._read.add(key)
        return super().__getitem__(key)

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401 - must pass __getitem__

    def __iter__(self) -> Iterator[Any]:
        return super().__iter__()  # Overridden so that `**config` goes through __getitem__.

    def items(self) -> Any:
        return {key: self[key] for key in self}.items()

    def values(self) -> Any:
        return [self[key] for key in self]

    def keys_read(self) -> set[Any]:
        return set(self._read)


def in_words(config: Mapping[Any, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in config.items())


def of_config(given: Any) -> Callable[[Config], Any]:
    """Make a function of the configuration from a function, an expression or a constant.

    A parameter that is named after a key gets that key's value, whether or not it has a default.
    """
    if isinstance(given, str):
        return lambda config: evaluate(given, config)
    if not callable(given):
        return lambda _: given
    signature = inspect.signature(given)

    def call(config: Config) -> Any:
        positional, named = arguments_for(signature, config)
        return given(*positional, **named)

    return call


def arguments_for(
    signature: inspect.Signature, config: Config
) -> tuple[tuple[Config, ...], Mapping[Any, Any]]:
    """What a function of the configuration is called with, by position and by name."""
    parameters = signature.parameters.values()
    named = [p for p in parameters if p.kind is not p.VAR_KEYWORD]
    required = [p.name for p in named if p.default is p.empty]
    by_name = {p.name: config[p.name] for p in named if p.name in config}
    if len(required) == 1 and required[0] not in config:
        return (config,), by_name
    for name in (each for each in required if each not in config):
        raise ArgumentError(f"A function takes {name!r}, which is none of {list(config)}.")
    return (), config if len(named) < len(parameters) else by_name
