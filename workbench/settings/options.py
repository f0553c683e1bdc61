"""Getting and setting options: each batch is checked, and each backend is sent its part."""

import os
import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from workbench.errors import (
    OptionError,
    OptionTypeError,
    UnknownBackendError,
    UnknownOptionError,
    suggest,
)
from workbench.settings.backends import built_in
from workbench.settings.declarations import Backend, Option, OptionContext, checked, parsed
from workbench.system.files import read_toml

Batch = dict[str, dict[str, Any]]
Settings = Mapping[str, Any]
"""Every option in force, by "backend.key". The same object is returned until one changes."""

_lock = threading.RLock()
_backends: dict[str, Backend] = {}
_file_tables: Batch = {}
_NO_OVERRIDES: Batch = {}
_overrides: ContextVar[Batch] = ContextVar("workbench_options", default=_NO_OVERRIDES)
_snapshot: tuple[Batch, Settings] | None = None


def backends() -> Mapping[str, Backend]:
    """The registered backends. The first call reads the options file and the environment."""
    with _lock:
        if not _backends:
            _backends.update({each.name: _configured(each) for each in built_in()})
        return _backends


def register_backend(backend: Backend, replace: bool = False) -> Backend:
    """Add a backend, whose options then work like the built-in ones."""
    global _snapshot
    with _lock:
        if backend.name in backends():
            if any(each.name == backend.name for each in built_in()):
                raise OptionError(f"The built-in backend {backend.name!r} cannot be replaced.")
            if not replace:
                raise OptionError(f"Backend {backend.name!r} exists. Pass replace=True.")
        _backends[backend.name] = _configured(backend)
        _snapshot = None
    return backend


def get_option(backend: str, key: str) -> Any:
    """The value in force for one option."""
    owner = _backend(backend)
    _declared(owner, key)
    return owner.get_option(_context(backend, "code"), key)


def set_option(backend: str, key: str, value: Any) -> None:
    """Set one option for this process."""
    set_options({backend: {key: value}})


def set_options(batch: Mapping[Any, Any]) -> None:
    """Set `{backend: {key: value}}` wholly or not at all."""
    values = _checked_batch(batch)
    active = _overrides.get()
    # A key that a `with` block holds changes for the rest of that block only.
    held = {b: {k: v for k, v in vs.items() if k in active.get(b, ())} for b, vs in values.items()}
    free = {b: {k: v for k, v in vs.items() if k not in held[b]} for b, vs in values.items()}
    _send([(free, "code"), (held, "with")])
    if any(held.values()):
        _overrides.set(_merged(active, held))


def load_options(path: str | os.PathLike[str]) -> None:
    """Set the options in a TOML file that has one table per backend."""
    _send([(_checked_batch(read_toml(Path(path), OptionError)), "file")])


def set_from_command_line(assignments: Iterable[str]) -> None:
    """Set options written as `backend.key=value`."""
    batch: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        backend, dot, key = name.partition(".")
        if not (equals and dot):
            raise OptionError(f"Write an option as backend.key=value, not {assignment!r}.")
        batch[name] = parsed(_declared(_backend(backend), key), text, name)
    _send([(_checked_batch(batch), "command line")])


@contextmanager
def option_context(*batch: Any, **by_backend: Mapping[str, Any]) -> Iterator[None]:
    """Set options for this thread until the block ends.

    Takes `(backend, key, value)`, a batch as for `set_options`, or `backend={key: value}`.
    """
    if len(batch) == 1:
        given = batch[0]
    elif len(batch) % 3 == 0:
        given = {(b, k): v for b, k, v in zip(batch[::3], batch[1::3], batch[2::3], strict=True)}
    else:
        raise OptionError("option_context takes backend, key, value, or {backend: {key: value}}.")
    values = _merged(_checked_batch(given), _checked_batch(by_backend))
    _send([(values, "with")])
    token = _overrides.set(_merged(_overrides.get(), values))
    try:
        yield
    finally:
        _overrides.reset(token)
        _send([({b: {k: get_option(b, k) for k in vs} for b, vs in values.items()}, "with")])


def current() -> Settings:
    """The options in force in this thread."""
    global _snapshot
    active, snapshot = _overrides.get(), _snapshot
    if snapshot is not None and snapshot[0] is active:
        return snapshot[1]
    with _lock:
        _report_unclaimed_tables()
        settings = {}
        for name, backend in backends().items():
            context = _context(name, "code")
            for key in backend.options:
                settings[f"{name}.{key}"] = backend.get_option(context, key)
        _snapshot = (active, settings)
    return settings


def _context(backend: str, source: str) -> OptionContext:
    return OptionContext(source=source, overrides=_overrides.get().get(backend, {}))


def _merged(first: Batch, second: Batch) -> Batch:
    return {name: first.get(name, {}) | second.get(name, {}) for name in first | second}


def _backend(name: str) -> Backend:
    known = backends()
    if name not in known:
        raise UnknownBackendError(
            f"No backend is called {name!r}.{suggest(name, known)} There are: {', '.join(known)}."
        )
    return known[name]


def _declared(backend: Backend, key: str, where: str = "") -> Option:
    if key not in backend.options:
        raise UnknownOptionError(
            f"Backend {backend.name!r} has no option {key!r}{where}."
            f"{suggest(key, backend.options)} It has: {', '.join(backend.options)}."
        )
    return backend.options[key]


def _checked_batch(batch: Mapping[Any, Any]) -> Batch:
    """Accept keys "backend", "backend.key" and (backend, key), and check every value."""
    if not isinstance(batch, Mapping):
        raise OptionTypeError("A batch of options is a mapping: {backend: {key: value}}.")
    result: Batch = {}
    for name, given in batch.items():
        backend, *key = name if isinstance(name, tuple) else str(name).split(".", 1)
        owner = _backend(backend)
        values = {key[0]: given} if key else given
        if not isinstance(values, Mapping):
            raise OptionTypeError(f"The options of {backend!r} must be a mapping, not {given!r}.")
        for each, value in values.items():
            value = checked(_declared(owner, each), value, f"{backend}.{each}")
            result.setdefault(backend, {})[each] = value
    return result


def _send(batches: list[tuple[Batch, str]]) -> None:
    """Deliver to each backend; if one refuses, take back what the others were given."""
    global _snapshot
    with _lock:
        undo = []
        try:
            for batch, source in batches:
                for name, values in batch.items():
                    if not values:
                        continue
                    backend, context = _backends[name], _context(name, source)
                    before = {key: backend.get_option(context, key) for key in values}
                    backend.set_option(context, values)
                    undo.append((backend, context, before))
        except BaseException:
            for backend, context, before in reversed(undo):
                backend.set_option(context, before)
            raise
        finally:
            _snapshot = None


def _options_file() -> tuple[Path, dict[str, Any]]:
    named = os.environ.get("WORKBENCH_CONFIG")
    path = Path(named or "workbench.toml")
    tables = read_toml(path, OptionError) if named or path.is_file() else {}
    for key, value in tables.items():
        if not isinstance(value, dict):
            raise OptionTypeError(
                f"{path}: {key} is outside any table. "
                "Put each option under its backend, as in [profiler]."
            )
    return path, tables


def unclaimed_tables() -> dict[str, Any]:
    """The tables of the options file that no backend has taken."""
    known = backends()
    return {name: values for name, values in _file_tables.items() if name not in known}


def refuse_unclaimed_tables() -> None:
    for name in unclaimed_tables():
        raise UnknownBackendError(
            f"The options file has a table [{name}], but the backends are {', '.join(_backends)}."
        )


def _report_unclaimed_tables() -> None:
    """Warn of tables that a later backend may claim. Refuse one of only built-in options."""
    own = {key for each in built_in() for key in each.options}
    for name, values in unclaimed_tables().items():
        if values and values.keys() <= own:
            refuse_unclaimed_tables()
        warnings.warn(
            f"The options file's table [{name}] has no effect "
            "until a backend of that name is registered.",
            stacklevel=1,
        )


def _configured(backend: Backend) -> Backend:
    """Give a new backend its values from the options file, then from the environment."""
    path, tables = _options_file()
    _file_tables.update(tables)
    # Other tables may belong to backends that register later, but a near miss is a typo.
    for table in tables.keys() - {backend.name, *_backends}:
        if get_close_matches(table.lower(), [backend.name], cutoff=0.8):
            raise UnknownBackendError(
                f"No backend is called {table!r} ({path}). Did you mean {backend.name!r}?"
            )
    values = tables.get(backend.name, {})
    for key, value in values.items():
        option = _declared(backend, key, f" ({path})")
        values[key] = checked(option, value, f"{backend.name}.{key} in {path}")
    if values:
        backend.set_option(OptionContext(source="file"), values)
    prefix = f"WORKBENCH_{backend.name.upper()}_"
    values = {}
    for variable, text in os.environ.items():
        if variable.startswith(prefix):
            option = _declared(backend, variable.removeprefix(prefix).lower(), f" ({variable})")
            values[option.key] = checked(option, parsed(option, text, variable), variable)
    if values:
        backend.set_option(OptionContext(source="environment"), values)
    return backend
