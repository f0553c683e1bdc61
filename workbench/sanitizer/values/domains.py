"""The operands for which SPIR-V and GLSL.std.450 leave a result undefined."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

from workbench.errors import SpirvError
from workbench.instrument.blocks import Statement
from workbench.instrument.writer import Bool, Writer
from workbench.khronos.spirv import Op
from workbench.sanitizer.values.roles import GLSL, ShaderCode
from workbench.sanitizer.values.terms import Predicate, ScalarTerm
from workbench.spirv.constants import Constants, decode, scalar_type
from workbench.spirv.types import Scalar, ScalarKind

_DETERMINANT, _INVERSE = 33, GLSL + 34
_COMPOSITES = (Op.ConstantComposite, Op.SpecConstantComposite)
_SCALARS = (Op.Constant, Op.SpecConstant, Op.SpecConstantOp)


class Domain(NamedTuple):
    name: str
    """As in GLSL: a function's, or an operator."""
    kinds: str
    """How each operand is read: "f", "i" or "u". The last letter stands for any further ones."""
    excluded: str
    """Ends the sentence "It is undefined"."""
    is_outside: Callable[..., Predicate]
    """Takes the result's width in bits, and one scalar of each operand."""


def _outside_integer(low: int, high: int, x: ScalarTerm) -> Predicate:
    """Whether a float does not fit an integer. The fraction goes, so all above `low - 1` fits."""
    is_exact = -low < 1 << (53 if x.bits == 64 else 24)
    return (x <= low - 1 if is_exact else x < low) | (x >= high) | x.is_not_finite()


def _outside_field(bits: int, *operands: ScalarTerm) -> Predicate:
    offset, count = operands[-2:]
    return (offset > bits) | (count > bits) | (offset + count > bits)


_BY_ZERO = "for a divisor of 0"
_SHIFT = "for a shift that is negative, or not less than the width"
_FIELD = "unless the offset and the count lie within the width"
_CLAMP = "if the minimum is above the maximum"
_RANGE = "outside the integer's range"
_REMAINDER = Domain(
    "%",
    "i",
    f"{_BY_ZERO}, and without the feature maintenance8 for a negative operand",
    lambda _, a, b: (a < 0) | (b <= 0),
)
_DOMAINS: dict[int, Domain] = {
    Op.UDiv: Domain("/", "u", _BY_ZERO, lambda _, a, b: b.equals(0)),
    Op.UMod: Domain("%", "u", _BY_ZERO, lambda _, a, b: b.equals(0)),
    Op.SDiv: Domain(
        "/",
        "i",
        f"{_BY_ZERO}, and for the least integer over -1",
        lambda bits, a, b: b.equals(0) | (a.equals(-(1 << bits - 1)) & b.equals(-1)),
    ),
    Op.SRem: _REMAINDER,
    Op.SMod: _REMAINDER,
    Op.FRem: Domain("fmod", "f", _BY_ZERO, lambda _, a, b: b.equals(0)),
    Op.FMod: Domain("mod", "f", _BY_ZERO, lambda _, a, b: b.equals(0)),
    Op.ShiftLeftLogical: Domain("<<", "u", _SHIFT, lambda bits, a, b: b >= bits),
    Op.ShiftRightLogical: Domain(">>", "u", _SHIFT, lambda bits, a, b: b >= bits),
    Op.ShiftRightArithmetic: Domain(">>", "iu", _SHIFT, lambda bits, a, b: b >= bits),
    Op.BitFieldInsert: Domain("bitfieldInsert", "u", _FIELD, _outside_field),
    Op.BitFieldUExtract: Domain("bitfieldExtract", "u", _FIELD, _outside_field),
    Op.BitFieldSExtract: Domain("bitfieldExtract", "iu", _FIELD, _outside_field),
    Op.ConvertFToU: Domain("uint", "f", _RANGE, lambda n, x: _outside_integer(0, 1 << n, x)),
    Op.ConvertFToS: Domain(
        "int", "f", _RANGE, lambda n, x: _outside_integer(-(1 << n - 1), 1 << n - 1, x)
    ),
    GLSL + 16: Domain("asin", "f", "outside -1 to 1", lambda _, x: (x < -1) | (x > 1)),
    GLSL + 17: Domain("acos", "f", "outside -1 to 1", lambda _, x: (x < -1) | (x > 1)),
    GLSL + 23: Domain("acosh", "f", "below 1", lambda _, x: x < 1),
    GLSL + 24: Domain("atanh", "f", "unless between -1 and 1", lambda _, x: (x <= -1) | (x >= 1)),
    GLSL + 25: Domain("atan", "f", "if both are 0", lambda _, y, x: y.equals(0) & x.equals(0)),
    GLSL + 26: Domain(
        "pow",
        "f",
        "for a negative base, and for 0 to a power that is not positive",
        lambda _, x, y: (x < 0) | (x.equals(0) & (y <= 0)),
    ),
    # The logarithm of 0 is undefined too, but shaders rely on it to be minus infinity.
    GLSL + 28: Domain("log", "f", "below 0", lambda _, x: x < 0),
    GLSL + 30: Domain("log2", "f", "below 0", lambda _, x: x < 0),
    GLSL + 31: Domain("sqrt", "f", "below 0", lambda _, x: x < 0),
    GLSL + 32: Domain("inversesqrt", "f", "for 0 and below", lambda _, x: x <= 0),
    _INVERSE: Domain("inverse", "f", "for a singular matrix", lambda _, x: x.equals(0)),
    GLSL + 43: Domain("clamp", "f", _CLAMP, lambda _, x, low, high: low > high),
    GLSL + 44: Domain("clamp", "u", _CLAMP, lambda _, x, low, high: low > high),
    GLSL + 45: Domain("clamp", "i", _CLAMP, lambda _, x, low, high: low > high),
    GLSL + 81: Domain("clamp", "f", _CLAMP, lambda _, x, low, high: low > high),
    GLSL + 49: Domain(
        "smoothstep", "f", "unless the first edge is below the second", lambda _, a, b, x: a >= b
    ),
    GLSL + 52: Domain("frexp", "f", "for NaN and infinity", lambda _, x: x.is_not_finite()),
    GLSL + 53: Domain(
        "ldexp",
        "fi",
        "for an exponent above that of the type's largest number",
        lambda _, x, power: power > {16: 16, 32: 128, 64: 1024}[x.bits],
    ),
}


class Domains:
    """Finds the instructions that can be undefined, and writes code that tells when they are."""

    def __init__(self, writer: Writer, code: ShaderCode, constants: Constants) -> None:
        self._writer, self._module = writer, writer.module
        self._code, self._constants = code, constants

    def of(self, statement: Statement) -> Domain | None:
        """An instruction's domain; None if it has none, or constants keep it in, as in `i / 4`."""
        if (domain := _DOMAINS.get(self._code.operation(statement))) is None:
            return None
        operands = [self._lanes(each) for each in self._code.roles(statement).inputs]
        for lane in range(max(map(len, operands))):
            scalars = [each[min(lane, len(each) - 1)] for each in operands]
            if self._condition(statement, scalars).write:
                return domain
        return None

    def is_outside(self, statement: Statement, scalars: Sequence[int]) -> Bool:
        """Whether it is undefined for these scalars of its operands, or the matrix to invert."""
        writer = self._writer
        if self.takes_whole(statement):
            kind, imported = self._scalar_of(scalars[0]), statement.words[2]
            scalars = [writer.value(Op.ExtInst, kind, imported, _DETERMINANT, scalars[0])]
        write = self._condition(statement, scalars).write
        return write(writer) if write else writer.word(0) > 0

    def takes_whole(self, statement: Statement) -> bool:
        return self._code.operation(statement) == _INVERSE

    def _condition(self, statement: Statement, scalars: Sequence[int]) -> Predicate:
        domain = _DOMAINS[self._code.operation(statement)]
        kinds = cast(Sequence[ScalarKind], domain.kinds.ljust(len(scalars), domain.kinds[-1]))
        bits = 8 * self._read_as(statement.words[1], "u").nbytes
        return domain.is_outside(bits, *map(self._term, scalars, kinds))

    def _term(self, value: int, kind: ScalarKind) -> ScalarTerm:
        scalar = self._read_as(value, kind)
        return ScalarTerm(scalar, self._known(value, scalar), lambda _: value)

    def _known(self, value: int, scalar: Scalar) -> float | None:
        """The value of a scalar constant; None for anything that cannot be evaluated here."""
        if self._module.constants.get(value, (0,))[0] not in _SCALARS or scalar.encoding:
            return None
        try:
            bits = self._constants[value]
        except SpirvError:  # Such as the conversion of a float.
            return None
        return decode(bits.to_bytes(8, "little"), scalar) if isinstance(bits, int) else None

    def _lanes(self, value: int) -> Sequence[int]:
        is_composite = self._module.constants.get(value, (0,))[0] in _COMPOSITES
        return self._constants.parts(value) if is_composite else [value]

    def _read_as(self, value: int, kind: ScalarKind) -> Scalar:
        return replace(scalar_type(self._module, self._scalar_of(value)), kind=kind)

    def _scalar_of(self, value: int) -> int:
        kind = self._module.type_of[value]
        while self._module.types[kind][0] not in (Op.TypeInt, Op.TypeFloat):
            kind = self._module.types[kind][1][0]
        return kind
