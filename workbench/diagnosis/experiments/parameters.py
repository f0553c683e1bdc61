"""The values of integers that follow from a dispatch's push constants and uniform blocks."""

from workbench.diagnosis.evidence import Evidence
from workbench.instrument.shapes import Shape
from workbench.instrument.writer import ALL_ONES
from workbench.khronos.spirv import Op, StorageClass
from workbench.spirv.constants import OPERATIONS

_FOLLOWED = (Op.IAdd, Op.ISub, Op.IMul, Op.Bitcast, Op.ShiftLeftLogical, Op.ShiftRightLogical)
_MOST_DEPTH = 16


def parameter_value(evidence: Evidence, value: int, depth: int = 0) -> int | None:
    """The bits of a 32-bit integer that is the same for the whole dispatch. None if not known."""
    code, module = evidence.code, evidence.code.module
    kind, declared = module.types[module.type_of[value]]
    if kind != Op.TypeInt or declared[0] != 32 or depth > _MOST_DEPTH:
        return None
    if (known := code.constants.word(value)) is not None:
        return known & ALL_ONES
    if (maker := code.makers.get(value)) is None:
        return None
    op, words, _ = maker
    if op == Op.Load:
        return _word_at(evidence, words[2], 0)
    if op == Op.CompositeExtract:
        whole = code.makers.get(words[2])
        is_loaded = (
            whole and whole.op == Op.Load and module.types[whole.words[0]][0] == Op.TypeVector
        )
        return _word_at(evidence, whole.words[2], 4 * words[3]) if whole and is_loaded else None
    if op not in _FOLLOWED:
        return None
    operands = [parameter_value(evidence, each, depth + 1) for each in words[2:]]
    return None if None in operands else int(OPERATIONS[op][0](*operands)) & ALL_ONES


def _word_at(evidence: Evidence, pointer: int, offset: int) -> int | None:
    """The word so many bytes after a pointer into push constants, or into a uniform block."""
    code, path = evidence.code, evidence.code.path_of(pointer)
    indices = [code.constants.word(each.index_id) for each in path.levels]
    if not path.is_plain or None in indices:
        return None
    is_pushed = path.storage == StorageClass.PushConstant
    if not (data := evidence.push if is_pushed else evidence.uniforms.get(path.root)):
        return None
    shape = Shape(code.module.held_by(path.root))
    for level, index in zip(path.levels, indices, strict=True):
        assert index is not None
        if level.container == Op.TypeStruct:
            shape, step = code.shapes.member(shape, index)
        else:
            shape, stride = code.shapes.level(shape)
            step = index * stride
        offset += step
    return int.from_bytes(data[offset : offset + 4], "little") if offset + 4 <= len(data) else None
