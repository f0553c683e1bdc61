"""Small changes to a finished module."""

import struct
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from workbench.khronos.spirv import CLASSES, BuiltIn, Decoration, ExecutionMode, Op
from workbench.spirv.constants import decode, scalar_type
from workbench.spirv.module import (
    BOUND_WORD,
    HEADER_BYTES,
    Instruction,
    Module,
    Words,
    instructions,
    text_of,
)

Decorations = Mapping[tuple[int | tuple[int, int], int], int]
"""By an id or a struct's member, and a decoration: its value."""

_PREAMBLE = CLASSES["Mode-Setting"] | {Op.Extension, Op.ExtInstImport}
"""What precedes a module's debug instructions."""


def with_defaults(data: bytes, constants: Mapping[int, bytes]) -> bytes:
    """The module with these values, by id, as its specialization constants' defaults."""
    module = Module(data)

    def patched() -> Iterator[Instruction]:
        for op, words in instructions(data):
            special = op in (Op.SpecConstant, Op.SpecConstantTrue, Op.SpecConstantFalse)
            spec_id = module.decoration(words[1], Decoration.SpecId) if special else None
            if spec_id is None or spec_id not in constants:
                yield op, words
                continue
            scalar, value = scalar_type(module, words[0]), constants[spec_id]
            if scalar.kind == "b":
                yield Op.SpecConstantTrue if any(value) else Op.SpecConstantFalse, words
            else:
                # A narrow signed number fills its word with its sign.
                negative = scalar.kind == "i" and decode(value, scalar) < 0
                value = value.ljust(4, b"\xff" if negative else b"\0")
                yield op, [*words[:2], *struct.unpack(f"<{len(value) // 4}I", value)]

    return assembled(data, patched())


def with_frozen(data: bytes, ids: Collection[int]) -> bytes:
    """The module with these specialization constants as ordinary ones, at their defaults."""
    ordinary = {
        Op.SpecConstant: Op.Constant,
        Op.SpecConstantTrue: Op.ConstantTrue,
        Op.SpecConstantFalse: Op.ConstantFalse,
    }

    def patched() -> Iterator[Instruction]:
        frozen = set()
        for op, words in instructions(data):
            if op == Op.Decorate and words[1] == Decoration.SpecId and words[2] in ids:
                frozen.add(words[0])
            else:
                yield ordinary[op] if op in ordinary and words[1] in frozen else op, words

    return assembled(data, patched())


def with_local_size(data: bytes, size: Sequence[int]) -> bytes:
    """The module with another local size. Code that reads the size still sees the old one."""
    modes = (ExecutionMode.LocalSize, ExecutionMode.LocalSizeId)

    def patched() -> Iterator[Instruction]:
        for op, words in instructions(data):
            if op in (Op.ExecutionMode, Op.ExecutionModeId) and words[1] in modes:
                yield Op.ExecutionMode, [words[0], ExecutionMode.LocalSize, *size]
            elif op != Op.Decorate or words[1:] != [Decoration.BuiltIn, BuiltIn.WorkgroupSize]:
                yield op, words

    return assembled(data, patched())


def with_note(data: bytes, prefix: str, text: str) -> bytes:
    """The module with a note that drivers ignore, in place of any other with this prefix."""
    kept = [
        (op, words)
        for op, words in instructions(data)
        if op != Op.SourceExtension or not text_of(words).startswith(prefix)
    ]
    return assembled(data, _with_debug(kept, (Op.SourceExtension, words_of_text(prefix + text))))


def without_debug(data: bytes) -> bytes:
    """The instructions that decide what it does, without the header, names and source lines."""
    kept = (each for each in instructions(data) if each[0] not in CLASSES["Debug"])
    return assembled(b"", kept)


def with_language(data: bytes, language: int) -> bytes:
    """The module, saying that it comes from this language."""
    body = [
        (op, [language, *words[1:]] if op == Op.Source else words)
        for op, words in instructions(data)
    ]
    if all(op != Op.Source for op, _ in body):
        body = _with_debug(body, (Op.Source, [language, 0]))
    return assembled(data, body)


def _with_debug(body: list[Instruction], added: Instruction) -> list[Instruction]:
    at = next(index for index, (op, _) in enumerate(body) if op not in _PREAMBLE)
    return [*body[:at], added, *body[at:]]


def with_changes(
    data: bytes, names: Mapping[int | tuple[int, int], str], decorations: Decorations
) -> bytes:
    """The module with other values for some of the names and decorations that it has."""

    def patched() -> Iterator[Instruction]:
        for op, words in instructions(data):
            if op == Op.Name and words[0] in names:
                yield op, [words[0], *words_of_text(names[words[0]])]
            elif op == Op.MemberName and (words[0], words[1]) in names:
                yield op, [*words[:2], *words_of_text(names[words[0], words[1]])]
            elif op == Op.Decorate and (words[0], words[1]) in decorations:
                yield op, [*words[:2], decorations[words[0], words[1]]]
            elif op == Op.MemberDecorate and ((words[0], words[1]), words[2]) in decorations:
                yield op, [*words[:3], decorations[(words[0], words[1]), words[2]]]
            else:
                yield op, words

    return assembled(data, patched())


def words_of_text(text: str) -> Words:
    data = text.encode()
    count = len(data) // 4 + 1
    return struct.unpack(f"<{count}I", data.ljust(4 * count, b"\0"))


def assembled(original: bytes, body: Iterable[Instruction]) -> bytes:
    words = [word for op, rest in body for word in ((len(rest) + 1) << 16 | op, *rest)]
    return original[:HEADER_BYTES] + struct.pack(f"={len(words)}I", *words)


def with_id_bound(data: bytes, bound: int) -> bytes:
    """The module with another bound in its header, for code that was given new ids."""
    changed = bytearray(data)
    struct.pack_into("=I", changed, 4 * BOUND_WORD, bound)
    return bytes(changed)
