"""Running an instruction only under a condition. Where it is skipped, its result is zero."""

from collections.abc import Callable

from workbench.instrument import numbers
from workbench.instrument.blocks import Statement
from workbench.instrument.pointers import POINTERS
from workbench.instrument.writer import Bool
from workbench.khronos.spirv import TYPED, Op
from workbench.spirv.module import Module, Words


def only_if(holds: Bool, statement: Statement, write: Callable[[Words], None]) -> None:
    """`write` takes the instruction's words, in which the result may have another id."""
    writer, module, (op, words, _) = holds.writer, holds.writer.module, statement
    if op not in TYPED or words[0] == writer.void:
        with writer.when(holds):
            write(words)
        return
    (kind, result), inner, skipped = words[:2], writer.new_id(), writer.block
    module.type_of[inner] = kind
    is_narrow = numbers.is_for_storage_only(module, kind)
    with writer.when(holds):
        write([kind, inner, *words[2:]])
        inner, done = numbers.widened(writer, inner) if is_narrow else inner, writer.block
    merged = module.type_of[inner]
    zero = writer.constant(Op.Undef if _has_pointer(module, kind) else Op.ConstantNull, merged)
    if is_narrow:
        chosen = writer.value(Op.Phi, merged, inner, done, zero, skipped)
        writer.emit(numbers.conversion_of(module, kind), kind, result, chosen)
    else:
        writer.emit(Op.Phi, kind, result, inner, done, zero, skipped)


def _has_pointer(module: Module, type_id: int) -> bool:
    op, words = module.types[type_id]
    parts = {Op.TypeStruct: words, Op.TypeArray: words[:1]}.get(op, ())
    return op in POINTERS or any(_has_pointer(module, each) for each in parts)
