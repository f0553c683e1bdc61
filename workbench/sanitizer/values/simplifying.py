"""Rewriting a shader's code into fewer forms, before its values are followed."""

from collections.abc import Iterator

from workbench.instrument.blocks import Statement
from workbench.instrument.operands import id_places, memory_operands
from workbench.instrument.writer import Writer
from workbench.khronos.spirv import Op
from workbench.sanitizer.values.roles import GLSL, UNDEFINED, ShaderCode

_RETURNING_BOTH = {GLSL + 35: 36, GLSL + 51: 52}
"""Modf and Frexp write through a pointer. ModfStruct and FrexpStruct return both parts."""


def simplify(writer: Writer, code: ShaderCode) -> None:
    """Make stores the only writes to variables, and give each instruction its own OpUndef."""
    undefined = {words[1]: words[0] for op, words in writer.head if op in UNDEFINED}
    undefined |= {r: each.words[0] for r, each in code.definitions.items() if each.op in UNDEFINED}
    writer.module.type_of.update(undefined)
    for routine in code.routines.values():
        for block in routine.blocks.values():
            body = [new for old in block.body for new in _with_plain_stores(writer, code, old)]
            block.body = [_with_own_undefined(writer, undefined, each) for each in body]
            block.phis = [_with_own_undefined(writer, undefined, each) for each in block.phis]
            block.exit = _with_own_undefined(writer, undefined, block.exit)


def _with_own_undefined(
    writer: Writer, undefined: dict[int, int], statement: Statement
) -> Statement:
    """Give an instruction its own OpUndefs. A shared one could not tell a finding's line."""
    if undefined.keys().isdisjoint(statement.words) or statement.op == Op.Variable:
        return statement
    words = list(statement.words)
    for at in id_places(statement.op, words):
        if kind := undefined.get(words[at]):
            words[at] = writer.new_id()
            writer.head.append((Op.Undef, [kind, words[at]]))
            writer.module.type_of[words[at]] = kind
    return statement._replace(words=words)


def _with_plain_stores(
    writer: Writer, code: ShaderCode, statement: Statement
) -> Iterator[Statement]:
    (op, words, place), module = statement, writer.module

    def made(op: int, kind: int, *operands: int) -> Statement:
        module.type_of[result := writer.new_id()] = kind
        return Statement(op, [kind, result, *operands], place)

    if op == Op.CopyMemory and module.types[module.type_of[words[1]]][0] == Op.TypePointer:
        of_target, of_source = memory_operands(op, words)
        yield (load := made(Op.Load, module.pointee(words[1]), words[1], *of_source.alignment))
        yield Statement(Op.Store, [words[0], load.words[1], *of_target.alignment], place)
    elif number := _RETURNING_BOTH.get(code.operation(statement)):
        kind, result, imported, _, value, pointer = words
        pair = writer.new_type(Op.TypeStruct, kind, module.pointee(pointer))
        yield (both := made(Op.ExtInst, pair, imported, number, value))
        yield Statement(Op.CompositeExtract, [kind, result, both.words[1], 0], place)
        yield (second := made(Op.CompositeExtract, module.pointee(pointer), both.words[1], 1))
        yield Statement(Op.Store, [pointer, second.words[1]], place)
    else:
        yield statement
