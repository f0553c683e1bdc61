"""The shadows of instructions that only move parts of values, or that one operand settles."""

from collections.abc import Callable, Sequence

from workbench.instrument.blocks import Statement
from workbench.instrument.numbers import as_index, bits_of
from workbench.instrument.writer import ALL_ONES, Word, Writer
from workbench.khronos.spirv import Op
from workbench.sanitizer.values.shadows import Shadowed, Shadows

_ABSORBING = {
    Op.LogicalAnd: 0,
    Op.LogicalOr: 1,
    Op.BitwiseAnd: 0,
    Op.IMul: 0,
    Op.BitwiseOr: ALL_ONES,
}
"""An operand with this value settles the result, whatever the other is."""


def unless_settled(op: int, operands: Sequence[Shadowed], origin: Word) -> Word:
    """The origin of a scalar result, or 0 where one sound operand gives that result alone."""
    for each in operands if op in _ABSORBING else ():
        settles = Word(origin.writer, each.shadow).equals(0)
        for word in bits_of(origin.writer, each.value):
            settles &= word.equals(_ABSORBING[op])
        origin = settles.pick(0, origin)
    return origin


def moved_shadow(
    writer: Writer, shadows: Shadows, statement: Statement, shadow_of: Callable[[int], int]
) -> int | None:
    """The shadow of an instruction that only moves parts of values; None for any other."""
    module, (op, (kind, _, *operands), _) = writer.module, statement

    def parts_of(value: int) -> list[int]:
        """The shadows of a value's parts, or a scalar's own."""
        whole, shadow = module.type_of[value], shadow_of(value)
        return [shadows.part(whole, shadow, at) for at in range(shadows.count(whole))] or [shadow]

    if op in (Op.CopyObject, Op.CopyLogical):
        return shadow_of(operands[0])
    if op == Op.CompositeExtract:
        whole, shadow = module.type_of[operands[0]], shadow_of(operands[0])
        for at in operands[1:]:
            whole, shadow = shadows.part_type(whole, at), shadows.part(whole, shadow, at)
        return shadow
    if op == Op.CompositeInsert:
        return shadows.with_part(kind, shadow_of(operands[1]), operands[2:], shadow_of(operands[0]))
    if op in (Op.CompositeConstruct, Op.CompositeConstructReplicateEXT):
        if shadows.is_cooperative(kind):
            return shadows.spread(kind, Word(writer, shadow_of(operands[0])))
        if op == Op.CompositeConstructReplicateEXT:
            operands *= shadows.count(kind)
        if module.types[kind][0] in (Op.TypeVector, Op.TypeVectorIdEXT):
            return shadows.joined(kind, [lane for each in operands for lane in parts_of(each)])
        return shadows.joined(kind, map(shadow_of, operands))
    if op == Op.VectorShuffle:
        lanes = [lane for each in operands[:2] for lane in parts_of(each)]
        chosen = (lanes[at] if at < len(lanes) else writer.id_of(0) for at in operands[2:])
        return shadows.joined(kind, chosen)
    if op == Op.VectorExtractDynamic:
        index, found = as_index(writer, operands[1]), writer.word(0)
        for at, lane in enumerate(parts_of(operands[0])):
            found = index.equals(at).pick(Word(writer, lane), found)
        return found.id
    if op == Op.VectorInsertDynamic:
        index, new = as_index(writer, operands[2]), Word(writer, shadow_of(operands[1]))
        old = enumerate(parts_of(operands[0]))
        return shadows.joined(
            kind, [index.equals(at).pick(new, Word(writer, e)).id for at, e in old]
        )
    if op == Op.Select:
        return writer.value(op, shadows.type_for(kind), operands[0], *map(shadow_of, operands[1:]))
    if op == Op.Transpose:
        whole = module.type_of[operands[0]]
        column, row = shadows.part_type(whole, 0), shadows.part_type(kind, 0)
        columns = parts_of(operands[0])
        rows = [[shadows.part(column, e, at) for e in columns] for at in range(shadows.count(kind))]
        return shadows.joined(kind, [shadows.joined(row, each) for each in rows])
    return None
