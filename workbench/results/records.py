"""Typed records, out of users' TOML and into and out of JSON."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec

from workbench.errors import WorkbenchError, suggest


class Table(msgspec.Struct, forbid_unknown_fields=True):
    """A table of a TOML file. Its fields are the only keys that it may have."""


AnyTable = TypeVar("AnyTable", bound=Table)


def validated(
    given: object, kind: type[AnyTable], where: str, error: type[WorkbenchError]
) -> AnyTable:
    """`given` as a `kind`; `error` names the key that is unknown, missing or of the wrong type."""
    try:
        return msgspec.convert(given, kind)
    except msgspec.ValidationError as fault:
        if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", str(fault), re.DOTALL):
            near = suggest(unknown[1], kind.__struct_fields__)
            raise error(f"{where} has the unknown key {unknown[1]!r}.{near}") from None
        # msgspec speaks JSON: it says "object" for a table, and TOML has no null.
        said = str(fault).replace("`$.", "`").replace(" | null", "")
        raise error(f"{where}: {re.sub(r'[Oo]bject', 'table', said)}.") from None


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
