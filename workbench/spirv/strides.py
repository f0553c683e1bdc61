"""How far apart the targets of a pointer are, where a shader indexes it as in C."""

import re
from collections.abc import Sequence

from workbench.khronos.spirv import Decoration, Op
from workbench.spirv.module import Instruction, Module
from workbench.spirv.source_text import without_comments
from workbench.spirv.types import round_up

_INDEXING = "GL_EXT_buffer_reference2"
_INT64 = {
    "GL_ARB_gpu_shader_int64",
    "GL_EXT_shader_explicit_arithmetic_types",
    "GL_EXT_shader_explicit_arithmetic_types_int64",
    "GL_NV_gpu_shader5",
}


def stride_of(
    module: Module, pointer_type: int, target_bytes: int, texts: Sequence[str]
) -> int | None:
    """A pointer's stride, if the module shows it. Slang states it; GLSL folds it into the code.

    `texts` is the source, if there is one.
    """
    stated = module.decoration(pointer_type, Decoration.ArrayStride)
    if stated is not None:
        return stated if stated >= target_bytes else None
    code = module.code()
    factors = _factors(module, pointer_type, code)
    if factors == {target_bytes}:
        return target_bytes
    if not factors or _INDEXING not in module.source_extensions:
        return None
    alignment = _alignment(module, pointer_type, code)
    padded = round_up(target_bytes, alignment) if alignment else None
    if not _makes_its_own_sums(module, pointer_type, texts):
        return next(filter(None, factors), padded)
    # Those may skip items or ignore padding, so the data is not spread out for them.
    return padded if padded == target_bytes else None


def _makes_its_own_sums(module: Module, pointer_type: int, texts: Sequence[str]) -> bool:
    """Whether the source may compute such addresses itself, with 64-bit integers and a cast."""
    if module.source_extensions.isdisjoint(_INT64):
        return False
    name = re.escape(module.names.get(module.types[pointer_type][1][1], ""))
    conversion = re.compile(rf"\b{name}\s*\(|#[ \t]*define\b.*\b{name}\b")
    return not (texts and name) or any(conversion.search(without_comments(t)) for t in texts)


def _factors(module: Module, pointer_type: int, code: list[Instruction]) -> set[int | None]:
    """For each sum that becomes such a pointer: the c of `address + i * c`, or None."""
    sums = {words[1]: words[3] for op, words in code if op in (Op.IAdd, Op.ISub)}
    products = {words[1]: module.literal(words[3]) for op, words in code if op == Op.IMul}
    addresses = [w[2] for op, w in code if op == Op.ConvertUToPtr and w[0] == pointer_type]
    return {products.get(sums[each]) for each in addresses if each in sums}


def _alignment(module: Module, pointer_type: int, code: list[Instruction]) -> int | None:
    """The block's buffer_reference_align, which an access to all of its first member states."""
    starts = {
        words[1]
        for op, words in code
        if op == Op.AccessChain and module.type_of.get(words[2]) == pointer_type
        if [module.literal(index) for index in words[3:]] == [0]
    }
    for op, words in code:
        # After the operands come a mask and, first of what that announces, the alignment.
        if op == Op.Load and words[2] in starts and len(words) > 4:
            return words[4]
        if op == Op.Store and words[0] in starts and len(words) > 3:
            return words[3]
    return None
