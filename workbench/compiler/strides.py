"""How far apart the targets of a pointer are, where a shader indexes it as in C."""

from workbench.compiler.spirv import Instruction, Module
from workbench.khronos.spirv import Decoration, Op

_ARITHMETIC = (Op.IAdd, Op.ISub, Op.IMul)


def stride_of(module: Module, pointer_type: int, target_bytes: int) -> int | None:
    """None unless the module shows it. Slang states it; for GLSL it is folded into the code."""
    stated = module.decoration(pointer_type, Decoration.ArrayStride)
    if stated is not None:
        return stated if stated >= target_bytes else None
    code = [each for body in module.functions.values() for each in body]
    results = {words[1]: (op, words) for op, words in code if op in _ARITHMETIC}
    steps = [
        sum_[1][3]
        for op, words in code
        if op == Op.ConvertUToPtr and words[0] == pointer_type
        if (sum_ := results.get(words[2])) and sum_[0] in (Op.IAdd, Op.ISub)
    ]
    factors = {
        _number(module, product[1][3])
        for step in steps
        if (product := results.get(step)) and product[0] == Op.IMul
    }
    # Without that extension the sums are the user's own, who may skip items.
    if "GL_EXT_buffer_reference2" not in module.source_extensions:
        return target_bytes if factors == {target_bytes} else None
    if len(factors) == 1:
        return factor if (factor := factors.pop() or 0) >= target_bytes else None
    alignment = _alignment(module, pointer_type, code) if steps else None
    return alignment and -(-target_bytes // alignment) * alignment


def _number(module: Module, value: int) -> int | None:
    op, words = module.constants.get(value, (None, ()))
    return words[2] if op == Op.Constant else None


def _alignment(module: Module, pointer_type: int, code: list[Instruction]) -> int | None:
    """The block's buffer_reference_align, which an access to its very start states."""
    starts = {
        words[1]
        for op, words in code
        if op == Op.AccessChain and module.type_of.get(words[2]) == pointer_type
        if all(_number(module, index) == 0 for index in words[3:])
    }
    for op, words in code:
        # After the operands come a mask and, first of what that announces, the alignment.
        if op == Op.Load and words[2] in starts and len(words) > 4:
            return words[4]
        if op == Op.Store and words[0] in starts and len(words) > 3:
            return words[3]
    return None
