"""A ByteAddressBuffer is an array of words, whatever Slang declares for each way it is accessed."""

import re

from workbench.compiler.patching import with_changes
from workbench.compiler.spirv import Module, reading
from workbench.model.types import Array, Member, Scalar, Struct

MARK = "@bytes"
"""Ends the name of each variable that stands for such a buffer."""
WORDS = Struct("", (Member("@data", 0, Array(Scalar("u", 4), None, 4)),))

_DECLARATION = re.compile(r"\b\w*ByteAddressBuffer ([^;{]*);")


def with_raw_buffers_marked(data: bytes, tokens: str) -> bytes:
    """`tokens` is the preprocessed source."""
    # Of `a : register(t0), b[2]` only the names stay. A function's parameter has a stray bracket.
    lists = (re.sub(r"\([^()]*\)|\[[^]]*\]", "", each) for each in _DECLARATION.findall(tokens))
    declared = {
        item.split()[0]
        for each in lists
        if ")" not in each
        for item in each.split(",")
        if item.strip()
    }
    if not declared:
        return data
    with reading():
        module = Module(data)
        names = {each: module.names.get(each, "") for each in module.variables}
        marked: dict[int | tuple[int, int], str] = {
            each: name + MARK for each, name in names.items() if name in declared
        }
        return with_changes(data, marked, {})
