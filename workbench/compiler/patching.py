"""Small changes to a finished module."""

import struct
from collections.abc import Iterable, Iterator, Mapping

from workbench.compiler.constants import decode, scalar_type
from workbench.compiler.spirv import (
    HEADER_BYTES,
    Decoration,
    Instruction,
    Module,
    Op,
    instructions,
    text_of,
)

_SOURCE_EXTENSION = 4
_PREAMBLE = {
    10,
    Op.EXT_INST_IMPORT,
    14,
    Op.ENTRY_POINT,
    Op.EXECUTION_MODE,
    Op.CAPABILITY,
    Op.EXECUTION_MODE_ID,
}
"""What precedes a module's debug instructions. 10 is OpExtension, and 14 OpMemoryModel."""


def with_defaults(data: bytes, constants: Mapping[int, bytes]) -> bytes:
    """The module with these values, by id, as its specialization constants' defaults."""
    module = Module(data)

    def patched() -> Iterator[Instruction]:
        for op, words in instructions(data):
            special = op in (Op.SPEC_CONSTANT, Op.SPEC_CONSTANT_TRUE, Op.SPEC_CONSTANT_FALSE)
            spec_id = module.decoration(words[1], Decoration.SPEC_ID) if special else None
            if spec_id is None or spec_id not in constants:
                yield op, words
                continue
            scalar, value = scalar_type(module, words[0]), constants[spec_id]
            if scalar.kind == "b":
                yield Op.SPEC_CONSTANT_TRUE if any(value) else Op.SPEC_CONSTANT_FALSE, words
            else:
                # A narrow signed number fills its word with its sign.
                negative = scalar.kind == "i" and decode(value, scalar) < 0
                value = value.ljust(4, b"\xff" if negative else b"\0")
                yield op, [*words[:2], *struct.unpack(f"<{len(value) // 4}I", value)]

    return _assembled(data, patched())


def with_note(data: bytes, prefix: str, text: str) -> bytes:
    """The module with a note that drivers ignore, in place of any other with this prefix."""
    kept = [
        (op, words)
        for op, words in instructions(data)
        if op != _SOURCE_EXTENSION or not text_of(words).startswith(prefix)
    ]
    note = (prefix + text).encode()
    count = len(note) // 4 + 1
    at = next(index for index, (op, _) in enumerate(kept) if op not in _PREAMBLE)
    kept.insert(at, (_SOURCE_EXTENSION, struct.unpack(f"<{count}I", note.ljust(4 * count, b"\0"))))
    return _assembled(data, kept)


def _assembled(original: bytes, body: Iterable[Instruction]) -> bytes:
    words = [word for op, rest in body for word in ((len(rest) + 1) << 16 | op, *rest)]
    return original[:HEADER_BYTES] + struct.pack(f"={len(words)}I", *words)
