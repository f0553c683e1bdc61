"""A ByteAddressBuffer is an array of words, whatever Slang declares for each way it is accessed."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from workbench.spirv.module import Module, reading
from workbench.spirv.patching import with_changes
from workbench.spirv.types import Array, Member, Scalar, Struct

MARK = "@bytes"
"""Ends the name of each variable that stands for such a buffer."""
WORDS = Struct("", (Member("@data", 0, Array(Scalar("u", 4), None, 4)),))

_OWNER = re.compile(r"^(globalParams|entryPointParams)\.")


def with_raw_buffers_marked(data: bytes, reflection: Mapping[str, Any]) -> bytes:
    """Add `MARK` to the name of each variable that Slang's `reflection` calls such a buffer."""
    owners = [reflection, *reflection.get("entryPoints", ())]
    paths = {path for each in owners for path in _paths(each.get("parameters", ()), "")}
    if not paths:
        return data
    with reading():
        module = Module(data)
        names = {each: module.names.get(each, "") for each in module.variables}
        marked: dict[int | tuple[int, int], str] = {
            each: name + MARK for each, name in names.items() if _OWNER.sub("", name) in paths
        }
        return with_changes(data, marked, {})


def _paths(fields: Sequence[Mapping[str, Any]], prefix: str) -> Iterator[str]:
    for field in fields:
        path, kind = prefix + field.get("name", ""), field["type"]
        while "elementType" in kind:  # An array, or a block of parameters.
            kind = kind["elementType"]
        if kind.get("baseShape") == "byteAddressBuffer":
            yield path
        yield from _paths(kind.get("fields", ()), f"{path}.")
