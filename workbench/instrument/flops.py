"""How many floating-point operations an instruction stands for."""

from workbench.instrument.blocks import Statement
from workbench.instrument.launches import LaunchInfo
from workbench.instrument.numbers import component_of
from workbench.khronos.spirv import Op, Scope
from workbench.spirv.constants import Constants
from workbench.spirv.module import Module, Words

_ONE_EACH = (
    *(Op.FAdd, Op.FSub, Op.FMul, Op.FDiv, Op.FRem, Op.FMod),
    *(Op.VectorTimesScalar, Op.MatrixTimesScalar, Op.OuterProduct, Op.ExtInst),
    *(Op.GroupNonUniformFAdd, Op.GroupNonUniformFMul),
    *(Op.GroupNonUniformFMin, Op.GroupNonUniformFMax),
    *(Op.GroupFAdd, Op.GroupFAddNonUniformAMD, Op.GroupFMulKHR),
    *(Op.AtomicFAddEXT, Op.AtomicFMinEXT, Op.AtomicFMaxEXT),
)
_PRODUCTS = (Op.Dot, Op.VectorTimesMatrix, Op.MatrixTimesVector, Op.MatrixTimesMatrix)
_MIXED_DOTS = {Op.FDot2MixAcc32VALVE: 4, Op.FDot2MixAcc16VALVE: 4, Op.FDot4MixAcc32VALVE: 8}
# The functions of GLSL.std.450 that have a formula: the operations for each component of the first
# operand, and those besides. A dot product of n components is 2n, as everywhere here.
_FORMULAS = {
    36: (1, 0),  # ModfStruct
    43: (2, 0),  # FClamp: min(max(x, a), b)
    46: (3, 0),  # FMix: x + a * (y - x)
    49: (9, 0),  # SmoothStep: t = clamp((x - a) / (b - a), 0, 1); t * t * (3 - 2 * t)
    50: (2, 0),  # Fma
    52: (1, 0),  # FrexpStruct
    **dict.fromkeys((54, 55, 56, 57), (4, 0)),  # PackSnorm, PackUnorm: round(clamp(x, a, 1) * b)
    66: (2, 0),  # Length
    67: (3, 0),  # Distance
    68: (3, 0),  # Cross
    69: (3, 0),  # Normalize
    70: (2, 0),  # FaceForward: dot(r, i) < 0 ? n : -n
    71: (4, 1),  # Reflect: i - 2 * dot(n, i) * n
    72: (5, 8),  # Refract: k = 1 - e * e * (1 - d * d); e * i - (e * d + sqrt(k)) * n
    81: (2, 0),  # NClamp
}
_UNPACKINGS = {59: 0, 60: 3, 62: 0, 63: 3}
"""For each component of the result. PackDouble2x32 and UnpackHalf2x16 only convert, and
UnpackSnorm is clamp(x / b, -1, 1)."""
_OF_MATRICES = {33: {2: 3, 3: 14, 4: 45}, 34: {2: 7, 3: 41, 4: 139}}
"""Determinant and MatrixInverse by the matrix's side: by cofactors, with each minor made once."""
_VECTOR_PRODUCTS = {Op.CooperativeVectorMatrixMulNV: 7, Op.CooperativeVectorMatrixMulAddNV: 10}
"""The operand that is the matrix's height, which its width follows."""


class Flops:
    """Counts one invocation's operations. Those who hold a cooperative matrix share its count."""

    def __init__(self, module: Module, constants: Constants, launch: LaunchInfo) -> None:
        self._module, self._constants, self._launch = module, constants, launch

    def of(self, statement: Statement) -> float:
        """An instruction's floating-point operations: one for exp, and two for a multiply-add.

        A cooperative product counts even if it is of integers, since it has a ceiling of its own.
        """
        op, words, _ = statement
        type_of, integer = self._module.type_of, self._constants.integer
        if op == Op.FmaKHR:
            return 2 * self._floats_in(words[0])
        if op == Op.ExtInst and len(words) > 4 and words[4] in type_of:
            return self._of_function(words)
        if op in _ONE_EACH:
            return self._floats_in(words[0])
        if op in _PRODUCTS:
            return 2 * self._floats_in(words[0]) * self._side(words[2], 1)
        if op in (Op.CooperativeMatrixMulAddKHR, Op.CooperativeMatrixMulAddNV):
            return 2 * self.scalars_in(words[0]) * integer(self._side(words[2], 3))
        if op in _VECTOR_PRODUCTS:
            at = _VECTOR_PRODUCTS[op]
            return 2 * integer(words[at]) * integer(words[at + 1])
        if op == Op.CooperativeVectorOuterProductAccumulateNV:
            return 2 * self.scalars_in(type_of[words[2]]) * self.scalars_in(type_of[words[3]])
        if op == Op.CooperativeVectorReduceSumAccumulateNV:
            return self.scalars_in(type_of[words[2]])
        return _MIXED_DOTS.get(op, 0)

    def scalars_in(self, type_id: int) -> float:
        """An invocation's share of the scalars of a vector or a matrix; 1 for any other type."""
        op, words = self._module.types[type_id]
        if op in (Op.TypeVector, Op.TypeMatrix):
            return self.scalars_in(words[0]) * words[1]
        if op == Op.TypeVectorIdEXT:
            return self._constants.integer(words[1])
        if op in (Op.TypeCooperativeMatrixKHR, Op.TypeCooperativeMatrixNV):
            scope, rows, columns = map(self._constants.integer, words[1:4])
            if scope == Scope.Workgroup:
                return rows * columns / self._launch.group_size
            return rows * columns / self._launch.subgroup_size
        return 1

    def _of_function(self, words: Words) -> float:
        result, _, _, number, first, *_ = words
        if number in _OF_MATRICES:
            return _OF_MATRICES[number][self._side(first, 1)]
        if number in _FORMULAS:
            for_each, besides = _FORMULAS[number]
            return for_each * self._floats_in(self._module.type_of[first]) + besides
        return _UNPACKINGS.get(number, 1) * self._floats_in(result)

    def _floats_in(self, type_id: int) -> float:
        return self.scalars_in(type_id) if _float_bits(self._module, type_id) else 0

    def _side(self, value: int, which: int) -> int:
        return self._module.types[self._module.type_of[value]][1][which]


def computes_in_half(module: Module) -> bool:
    """Whether it has floating-point arithmetic, and all of that is in 16 bits."""
    code = (each for body in module.functions.values() for each in body)
    results = (words[0] for op, words in code if op in (*_ONE_EACH, *_PRODUCTS, Op.FmaKHR))
    return {_float_bits(module, each) for each in results} - {0} == {16}


def _float_bits(module: Module, type_id: int) -> int:
    """The width of a type's scalars if they are floats, and otherwise 0."""
    op, words = module.types[component_of(module, type_id)]
    return words[0] if op == Op.TypeFloat else 0
