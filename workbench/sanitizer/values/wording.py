"""What an instruction does, in the words of the source, with `{}` for each operand."""

from workbench.instrument.blocks import Statement
from workbench.khronos.spirv import Op
from workbench.sanitizer.values.roles import ARGUMENT, GLSL, ShaderCode
from workbench.spirv.constants import Constants
from workbench.spirv.module import name_in

_SIGNS = ("+", "-", "*", "/", "%", "<<", ">>")
_NAMES = {
    Op.FAdd: "+",
    Op.FSub: "-",
    Op.FMul: "*",
    Op.FDiv: "/",
    Op.VectorTimesScalar: "*",
    Op.FMod: "mod",
    Op.FRem: "fmod",
    Op.Dot: "dot",
    Op.FmaKHR: "fma",
    **dict.fromkeys(range(Op.MatrixTimesScalar, Op.MatrixTimesMatrix + 1), "a matrix product"),
    **dict.fromkeys((Op.CooperativeMatrixMulAddKHR, Op.CooperativeMatrixMulAddNV), "coopMatMulAdd"),
    Op.GroupNonUniformFAdd: "subgroupAdd",
    Op.GroupNonUniformFMul: "subgroupMul",
    **dict(enumerate(["fract", "radians", "degrees", "sin", "cos", "tan", "asin"], GLSL + 10)),
    **dict(enumerate(["acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh"], GLSL + 17)),
    **dict(enumerate(["atanh", "atan", "pow", "exp", "log", "exp2", "log2", "sqrt"], GLSL + 24)),
    **dict(enumerate(["inversesqrt", "determinant", "inverse"], GLSL + 32)),
    GLSL + 46: "mix",
    GLSL + 49: "smoothstep",
    GLSL + 50: "fma",
    GLSL + 53: "ldexp",
    **dict(enumerate(["length", "distance", "cross", "normalize"], GLSL + 66)),
    GLSL + 71: "reflect",
    GLSL + 72: "refract",
}


def operation_name(op: int) -> str:
    if op in _NAMES:
        return _NAMES[op]
    return f"function {op - GLSL} of GLSL.std.450" if op >= GLSL else f"Op{name_in(Op, op)}"


def applied(name: str, operands: int) -> str:
    """Such as "{} * {}" and "pow({}, {})"."""
    if name in _SIGNS:
        return f"{{}} {name} {{}}"
    return f"{name}({', '.join(['{}'] * operands)})" if operands else name


def without_operands(name: str) -> str:
    return f"the operator {name}" if name in _SIGNS else name


def variable_read(code: ShaderCode, load: Statement) -> str:
    """The name of the variable that a load reads.

    glslang gives an `out` argument a variable called "param". That goes by the one it is copied to.
    """
    root, names = code.path_to(load.words[2])[0], code.module.names
    if names.get(root) == ARGUMENT:
        for _, (op, words, _) in code.statements():
            if op == Op.Store and words[1] == load.words[1] and code.is_local(words[0]):
                root = code.path_to(words[0])[0]
    return names.get(root) or f"%{root}"


def part_read(code: ShaderCode, constants: Constants, load: Statement) -> tuple[str, list[int]]:
    """What follows the variable's name, such as "[{}].x", with the indices that fill it in."""
    module, (root, indices) = code.module, code.path_to(load.words[2])
    kind, text, operands = code.module.pointee(root), "", []
    for index in indices:
        op, words = module.types[kind]
        known = constants.integer(index) if index in module.constants else None
        if op == Op.TypeStruct and known is not None:
            text += f".{module.names.get((kind, known)) or known}"
            kind = words[known]
            continue
        if op == Op.TypeVector and known in range(4):
            text += f".{'xyzw'[known or 0]}"
        else:
            text += "[{}]"
            operands.append(index)
        kind = words[0]
    return text, operands
