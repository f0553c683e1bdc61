"""Typed records: read from users' TOML, and written to and read from JSON."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import MISSING, Field, fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, TypeVar, get_args, get_type_hints, overload

import msgspec

from workbench.errors import WorkbenchError, suggest

Record = dict[str, Any]
"""A JSON object."""
NOT_STORED = {"stored": False}
"""The `metadata` of a result's field that only the process that made it has."""
TRIALS = "$trials"
"""The key of a record's list of rows, which a history file holds apart so that each can change."""


class Table(msgspec.Struct, forbid_unknown_fields=True):
    """A table of a TOML file. Its fields are the only keys that it may have."""


AnyTable = TypeVar("AnyTable", bound=Table)


def validated(
    given: object, kind: type[AnyTable], where: str, error: type[WorkbenchError]
) -> AnyTable:
    """Convert a TOML table to a `kind`. `error` names an unknown, missing or mistyped key."""
    try:
        return msgspec.convert(given, kind)
    except msgspec.ValidationError as fault:
        if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", str(fault), re.DOTALL):
            near = suggest(unknown[1], kind.__struct_fields__)
            raise error(f"{where} has the unknown key {unknown[1]!r}.{near}") from None
        # msgspec speaks JSON: it says "object" for a table, and TOML has no null.
        said = str(fault).replace("`$.", "`").replace(" | null", "")
        raise error(f"{where}: {re.sub(r'[Oo]bject', 'table', said)}.") from None


@overload
def plain(value: msgspec.Struct) -> Record: ...
@overload
def plain(value: Any) -> Any: ...
def plain(value: Any) -> Any:
    """`value` as JSON can hold it."""
    if isinstance(value, msgspec.Struct):
        value = msgspec.structs.asdict(value)
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, str):
        return str.__str__(value)
    if value is None or isinstance(value, bool | int | float):
        return value
    return str(getattr(value, "name", None) or getattr(value, "__name__", value))


def digest(value: object) -> str:
    """A name for a value, the same in every process."""
    return hashlib.sha256(json.dumps(plain(value), sort_keys=True).encode()).hexdigest()


def fields_record(instance: Any) -> Record:
    """A dataclass's stored fields as JSON. A field that is a result gives its own record."""
    return {each.name: _stored(getattr(instance, each.name)) for each in _stored_fields(instance)}


def fields_from(record: Record, cls: type) -> dict[str, Any]:
    """The arguments that make a dataclass again from `fields_record`, each of its declared type.

    Raises `ValueError` if one is missing or of another type.
    """
    found = {}
    for each in _stored_fields(cls):
        if each.name in record:
            found[each.name] = _restored(record[each.name], _annotations(cls)[each.name])
        elif each.default is MISSING and each.default_factory is MISSING:
            raise ValueError(f"it has no `{each.name}`")
    return found


_annotations = cache(get_type_hints)


def _stored_fields(dataclass: Any) -> list[Field[Any]]:
    return [each for each in fields(dataclass) if each.metadata != NOT_STORED]


def _stored(value: Any) -> Any:
    if hasattr(value, "to_record"):
        return value.to_record()
    if is_dataclass(value):
        return fields_record(value)
    if isinstance(value, Mapping):
        return {str(key): _stored(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_stored, value))
    return plain(value)


def _restored(stored: Any, annotation: Any) -> Any:
    cls = get_args(annotation)[0] if isinstance(annotation, UnionType) else annotation
    if hasattr(cls, "from_record") and isinstance(stored, dict):
        return cls.from_record(stored)
    return msgspec.convert(stored, annotation, dec_hook=_array)


def _array(annotation: Any, stored: Any) -> Any:
    """Restore what msgspec has no type for, which in a result is an array of floats."""
    import numpy  # Workers import this file, and start without NumPy.

    return numpy.array(msgspec.convert(stored, list[float]), float)
