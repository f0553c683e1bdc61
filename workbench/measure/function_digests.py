"""What decides a function's answer, as data that is the same in every process."""

import functools
import sys
import sysconfig
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from enum import Enum
from numbers import Number
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

_INSTALLED = tuple(sysconfig.get_path(each) for each in ("stdlib", "purelib", "platlib"))
_LITERALS = (type(None), type(...), Number, str, range, slice, PurePath, Enum, np.dtype, np.generic)


class FunctionContent:
    """Follows a function into its defaults, its closure and the globals that it names.

    What cannot be looked into equals nothing else, so that no verdict is reused for it.
    """

    def __init__(self, of_array: Callable[[Any], object]) -> None:
        self._of_array = of_array
        self._entered: set[int] = set()

    def of(self, value: Any, names: Collection[str] = ()) -> object:
        """A value as plain data. Of a user's module, only the attributes in `names` count."""
        if isinstance(value, _LITERALS):
            return repr(value)
        if id(value) in self._entered:
            return "a circle"
        self._entered.add(id(value))
        try:
            return self._inside(value, names)
        finally:
            self._entered.remove(id(value))

    def _inside(self, value: Any, names: Collection[str]) -> object:
        if type(value) is np.ndarray and not value.dtype.hasobject:
            return self._of_array(value)
        if isinstance(value, bytes | bytearray):
            return self._of_array(value)
        if isinstance(value, Mapping):
            return [[self.of(key), self.of(each, names)] for key, each in value.items()]
        if isinstance(value, list | tuple):
            return [self.of(each, names) for each in value]
        if isinstance(value, set | frozenset):
            return sorted(repr(self.of(each)) for each in value)
        if isinstance(value, CodeType):
            return [value.co_code.hex(), value.co_names, self.of(value.co_consts)]
        if isinstance(value, functools.partial):
            return self.of([value.func, value.args, value.keywords])
        if isinstance(value, MethodType):
            return self.of([value.__func__, value.__self__])
        if name := _installed_name(value):
            return name
        if isinstance(value, ModuleType):
            return self.of({key: each for key, each in vars(value).items() if key in names}, names)
        if isinstance(value, FunctionType):
            return self._function(value)
        return uuid.uuid4().hex

    def _function(self, function: FunctionType) -> object:
        names = sorted(set(_names_in(function.__code__)))
        try:
            closure = [cell.cell_contents for cell in function.__closure__ or ()]
        except ValueError:  # One of its variables has no value yet.
            return uuid.uuid4().hex
        used = {name: function.__globals__[name] for name in names if name in function.__globals__}
        defaults = [function.__defaults__, function.__kwdefaults__]
        return self.of([function.__code__, defaults, closure, used], names)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from _names_in(each)


def _installed_name(value: Any) -> str | None:
    """The name of an installed module, or of a function or class at the top of one."""
    if isinstance(value, ModuleType):
        return value.__name__ if _is_installed(value) else None
    module = sys.modules.get(getattr(value, "__module__", None) or "numpy")  # A ufunc names none.
    name = getattr(value, "__name__", None)
    if module and isinstance(name, str) and vars(module).get(name) is value:
        return f"{module.__name__}.{name}" if _is_installed(module) else None
    return None


def _is_installed(module: ModuleType) -> bool:
    file = vars(module).get("__file__") or ""
    return module.__name__ in sys.builtin_module_names or file.startswith(_INSTALLED)
