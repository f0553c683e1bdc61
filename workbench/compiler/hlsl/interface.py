"""Giving Slang's module for an HLSL source the names and offsets that glslang gives it.

Programs pass arguments by these, and bytes that they have packed themselves.
"""

import re
from collections.abc import Iterator

from workbench.compiler.hlsl.registers import numbered
from workbench.compiler.tokens import Tokens
from workbench.khronos.spirv import Decoration, Op, SourceLanguage, StorageClass
from workbench.spirv.alignments import Alignments
from workbench.spirv.constants import Constants
from workbench.spirv.layouts import Layouts
from workbench.spirv.module import Module, reading
from workbench.spirv.patching import Decorations, with_changes, with_language
from workbench.spirv.types import Array, Matrix, Struct, Type, Vector, round_up

_ROW_BYTES = 16
_PARAMETERS = "entryPointParams"
_TYPE_NAMES = (
    (r"SLANG_ParameterGroup_(\w+)_std\d+", r"\1"),
    (r"GlobalParams_std\d+", "$Global"),
    (r"(?!_Array_|_MatrixStorage_)(.+)_std\d+", r"\1"),
)
_PLACES_ITS_MEMBERS = re.compile(
    r"\b(?:[ct]buffer|struct) (\w+) [^{;]*\{[^}]*(?:packoffset|vk :: offset)"
)
_VARIABLE_NAMES = ((r"(\w+)\.elements", r"\1"), (r"(\w+)\.counter", r"\1@count"))


def as_declared(data: bytes, tokens: Tokens, entry: str, shifts: bool) -> bytes:
    """The module with glslang's names, offsets and bindings. `shifts` is as for `numbered`."""
    with reading():
        module = Module(data)
        if any(module.names.get(each, "").startswith(_PARAMETERS) for each in module.variables):
            raise tokens.places[tokens.calls(entry)[0]].refusal(
                "The entry point has uniform parameters, which Slang binds differently. "
                'Put them in a cbuffer, or pass language="slang".'
            )
        placed = _offsets(module, tokens.text())
        offsets: Decorations = {(at, Decoration.Offset): offset for at, offset in placed}
        data = with_language(with_changes(data, dict(_names(module)), offsets), SourceLanguage.HLSL)
        return numbered(data, tokens, shifts)


def _renamed(name: str, rules: tuple[tuple[str, str], ...]) -> str:
    matches = ((re.fullmatch(pattern, name), new) for pattern, new in rules)
    return next((found.expand(new) for found, new in matches if found), name)


def _names(module: Module) -> Iterator[tuple[int | tuple[int, int], str]]:
    for type_id in module.types.keys() & module.names.keys():
        yield type_id, _renamed(module.names[type_id], _TYPE_NAMES)
        if "Buffer" in module.names[type_id] and module.names.get((type_id, 0)) == "__member0":
            yield (type_id, 0), "@data"
    counters = {v for v in module.variables if module.names.get(v, "").endswith(".counter")}
    others = set(map(module.held_by, module.variables.keys() - counters))
    for type_id in set(map(module.held_by, counters)) - others:
        yield (type_id, 0), "@count"
    for variable in module.variables.keys() & module.names.keys():
        block = module.names.get(module.held_by(variable), "")
        is_anonymous = block.startswith(("SLANG_ParameterGroup_", "GlobalParams_"))
        yield variable, "" if is_anonymous else _renamed(module.names[variable], _VARIABLE_NAMES)


def _offsets(module: Module, tokens: str) -> Iterator[tuple[tuple[int, int], int]]:
    """Members' offsets in HLSL, which only keeps a vector from crossing 16 bytes, unlike Slang."""
    layouts, alignments = Layouts(module, Constants(module, {})), Alignments()
    placed = {"$Global", *_PLACES_ITS_MEMBERS.findall(tokens)}
    for type_id, least in _buffer_structs(module).items():
        if _renamed(module.names.get(type_id, ""), _TYPE_NAMES).rpartition(".")[2] in placed:
            continue
        end = 0
        for index, member in enumerate(layouts.struct(type_id).members):
            kind, alignment = member.type, alignments.alignment(member.type, least)
            if isinstance(kind, Vector) and kind.scalar.nbytes <= 4:
                offset = round_up(end, kind.scalar.nbytes)
                crosses = offset % _ROW_BYTES + kind.nbytes > _ROW_BYTES
                offset = round_up(offset, _ROW_BYTES) if crosses else offset
            else:
                offset = round_up(end, alignment)
            end = offset + _extent(kind, alignment, least == _ROW_BYTES)
            yield (type_id, index), offset


def _extent(kind: Type, alignment: int, is_constant: bool) -> int:
    """The bytes that a member takes. In a cbuffer, another may follow in its last row."""
    if isinstance(kind, Array) and kind.length:
        if is_constant and not isinstance(kind.element, Struct):
            return (kind.length - 1) * kind.stride + _extent(kind.element, alignment, True)
        return kind.length * kind.stride
    if isinstance(kind, Matrix) and is_constant:
        last = kind.scalar.nbytes * (kind.columns if kind.row_major else kind.rows)
        return kind.nbytes - kind.stride + last
    return round_up(kind.nbytes, alignment) if isinstance(kind, Struct) else kind.nbytes


def _buffer_structs(module: Module) -> dict[int, int]:
    """The structs in buffers, each with the least alignment of an array in it."""
    found: dict[int, int] = {}

    def visit(type_id: int, least: int) -> None:
        op, words = module.types[type_id]
        if op == Op.TypeStruct and type_id not in found:
            found[type_id] = least
            for member in words:
                visit(member, least)
        elif op in (Op.TypeArray, Op.TypeRuntimeArray):
            visit(words[0], least)

    for variable, each in module.variables.items():
        if each.storage in (StorageClass.Uniform, StorageClass.StorageBuffer):
            held = module.held_by(variable)
            is_old_storage = module.decoration(held, Decoration.BufferBlock) is not None
            is_constant = each.storage == StorageClass.Uniform and not is_old_storage
            visit(held, _ROW_BYTES if is_constant else 1)
    return found
