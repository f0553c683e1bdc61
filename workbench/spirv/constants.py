"""Evaluating a module's constants after specialization, for array lengths and the local size."""

import operator
import struct
from collections.abc import Callable, Collection, Mapping
from typing import Any

from workbench.errors import SpirvError
from workbench.khronos.spirv import Decoration, FPEncoding, Op
from workbench.spirv.module import Module, Words, name_in
from workbench.spirv.types import Scalar

FLOAT_FORMATS = {2: "<e", 4: "<f", 8: "<d"}
"""By its size in bytes, the format of a float for `struct`."""


def truncated_quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


# By opcode: the function, and whether it reads its operands as signed.
OPERATIONS: dict[int, tuple[Callable[..., Any], bool]] = {
    Op.UConvert: (int, False),
    Op.SConvert: (int, True),
    Op.Bitcast: (int, False),
    Op.SNegate: (operator.neg, True),
    Op.IAdd: (operator.add, False),
    Op.ISub: (operator.sub, False),
    Op.IMul: (operator.mul, False),
    Op.UDiv: (operator.floordiv, False),
    Op.SDiv: (truncated_quotient, True),
    Op.UMod: (operator.mod, False),
    Op.SRem: (lambda a, b: a - b * truncated_quotient(a, b), True),
    Op.SMod: (operator.mod, True),
    Op.LogicalEqual: (operator.eq, False),
    Op.LogicalNotEqual: (operator.ne, False),
    Op.LogicalOr: (operator.or_, False),
    Op.LogicalAnd: (operator.and_, False),
    Op.LogicalNot: (operator.not_, False),
    Op.Select: (lambda condition, a, b: a if condition else b, False),
    Op.IEqual: (operator.eq, False),
    Op.INotEqual: (operator.ne, False),
    Op.UGreaterThan: (operator.gt, False),
    Op.SGreaterThan: (operator.gt, True),
    Op.UGreaterThanEqual: (operator.ge, False),
    Op.SGreaterThanEqual: (operator.ge, True),
    Op.ULessThan: (operator.lt, False),
    Op.SLessThan: (operator.lt, True),
    Op.ULessThanEqual: (operator.le, False),
    Op.SLessThanEqual: (operator.le, True),
    Op.ShiftRightLogical: (lambda a, b: a >> (b & 63), False),
    Op.ShiftRightArithmetic: (lambda a, b: a >> (b & 63), True),
    Op.ShiftLeftLogical: (lambda a, b: a << (b & 63), False),
    Op.BitwiseOr: (operator.or_, False),
    Op.BitwiseXor: (operator.xor, False),
    Op.BitwiseAnd: (operator.and_, False),
    Op.Not: (operator.invert, False),
}
_COMPOSITES = (Op.ConstantComposite, Op.SpecConstantComposite)
_REPLICATED = (Op.ConstantCompositeReplicateEXT, Op.SpecConstantCompositeReplicateEXT)
_ENCODINGS = {
    FPEncoding.BFloat16KHR: "bfloat16",
    FPEncoding.Float8E4M3EXT: "float8_e4m3fn",
    FPEncoding.Float8E5M2EXT: "float8_e5m2",
    FPEncoding.Float8UnsignedE8M0EXT: "float8_e8m0fnu",
}
"""Under the names that ml_dtypes has for them."""


def scalar_type(module: Module, type_id: int) -> Scalar:
    """The scalar type, or a vector's component type."""
    op, words = module.types[type_id]
    if op == Op.TypeVector:
        return scalar_type(module, words[0])
    if op == Op.TypeBool:
        return Scalar("b", 4)
    if op == Op.TypeFloat and len(words) > 1 and words[1] in _ENCODINGS:
        return Scalar("f", words[0] // 8, _ENCODINGS[words[1]])
    if op == Op.TypeFloat and len(words) > 1 and words[0] == 8:
        return Scalar("u", 1)  # No dtype has this encoding, so its bits pass.
    if op == Op.TypeFloat and words[0] in (16, 32, 64):
        return Scalar("f", words[0] // 8)
    if op == Op.TypeInt and words[0] in (8, 16, 32, 64):
        return Scalar("i" if words[1] else "u", words[0] // 8)
    what = name_in(FPEncoding, words[-1]) if op == Op.TypeFloat else f"Op{name_in(Op, op)}"
    raise SpirvError(f"The SPIR-V type %{type_id} ({what}) cannot be part of an interface.")


def decode(data: bytes, scalar: Scalar) -> bool | int | float:
    """The number that a constant's bytes stand for."""
    data = data[: scalar.nbytes]
    if scalar.encoding:
        import numpy as np  # Compile workers come here too, and start without it.

        from workbench.data.floats import dtype_named

        return float(np.frombuffer(data, dtype_named(scalar.dtype))[0])
    if scalar.kind == "f":
        return float(struct.unpack(FLOAT_FORMATS[scalar.nbytes], data)[0])
    number = int.from_bytes(data, "little", signed=scalar.kind == "i")
    return bool(number) if scalar.kind == "b" else number


def literal(op: int, words: Words) -> bytes:
    """The bytes of a scalar constant as the module states it."""
    if op in (Op.Constant, Op.SpecConstant):
        return struct.pack(f"<{len(words) - 2}I", *words[2:])
    return bytes([op in (Op.ConstantTrue, Op.SpecConstantTrue)]).ljust(8, b"\0")


class Constants:
    """The values of constants by id. Integers are held as unsigned bit patterns."""

    def __init__(
        self, module: Module, specialized: Mapping[int, bytes], implied: Collection[int] = ()
    ) -> None:
        """Take `specialized` for the constants' values. The user did not set the `implied` ids."""
        self._module = module
        self._specialized = specialized
        self._set = specialized.keys() - implied
        self._known: dict[int, Any] = {}
        self.awaited: dict[int, None] = {}
        """The placeholders that must be set before the shader can run."""

    def __getitem__(self, constant: int) -> Any:
        if constant not in self._known:
            self._known[constant] = self._evaluate(constant)
        return self._known[constant]

    def integer(self, constant: int) -> int:
        """A constant's value, negative if its type is signed and its top bit set."""
        return int(self._read(constant, self[constant], self._scalar(constant).kind == "i"))

    def word(self, value: int) -> int | None:
        """As `integer`, for a constant integer of 32 bits. None for any other id."""
        if value not in self._module.constants:
            return None
        op, words = self._module.types[self._module.constants[value][1][0]]
        try:
            return self.integer(value) if op == Op.TypeInt and words[0] == 32 else None
        except SpirvError:  # It may divide by zero, in code that never runs.
            return None

    def parts(self, composite: int) -> Words:
        """The constants that a vector or an array is made of."""
        op, words = self._module.constants[composite]
        if op not in _REPLICATED:
            return words[2:]
        kind, (_, count, *_) = self._module.types[words[0]]
        return [words[2]] * (count if kind == Op.TypeVector else self.integer(count))

    def refuse(self, constant: int, why: str) -> None:
        """Raise, unless the constant follows a placeholder."""
        if not self.note_placeholders(constant):
            raise SpirvError(why)

    def note_placeholders(self, constant: int) -> bool:
        """Await the defaults that are to blame for this constant's value. False if none is.

        They are those that are 0, or else all that it follows, if the user has set none of them.
        """
        followed = self._followed_by(constant)
        unset = [spec_id for spec_id in followed if spec_id not in self._set]
        placeholders = [spec_id for spec_id in unset if not self[followed[spec_id]]]
        if not placeholders and len(unset) == len(followed):
            placeholders = unset
        self.awaited |= dict.fromkeys(placeholders)
        return bool(placeholders)

    def _followed_by(self, constant: int) -> dict[int, int]:
        """The numeric specialization constants that this one is made from, by their SpecId."""
        pending, seen = [constant], {constant}
        followed = {}
        while pending:
            op, words = self._module.constants[each := pending.pop()]
            spec_id = self._module.decoration(each, Decoration.SpecId)
            if spec_id is None and op in (Op.SpecConstantOp, *_COMPOSITES, *_REPLICATED):
                operands = self._module.constants.keys() & words[2 + (op == Op.SpecConstantOp) :]
                pending += operands - seen
                seen |= operands
            elif op == Op.SpecConstant and spec_id is not None:
                followed[spec_id] = each
        return followed

    def _scalar(self, constant: int) -> Scalar:
        return scalar_type(self._module, self._module.constants[constant][1][0])

    def _read(self, constant: int, value: int, signed: bool) -> int:
        bits = self._scalar(constant).nbytes * 8
        return value - (1 << bits) if signed and value >> (bits - 1) else value

    def _evaluate(self, constant: int) -> Any:
        op, words = self._module.constants[constant]
        if op in _COMPOSITES or op in _REPLICATED:
            return tuple(self[part] for part in self.parts(constant))
        if op == Op.SpecConstantOp:
            return self._operate(constant, words[2], words[3:])
        spec_id = self._module.decoration(constant, Decoration.SpecId)
        data = self._specialized.get(-1 if spec_id is None else spec_id, literal(op, words))
        return int.from_bytes(data[: self._scalar(constant).nbytes], "little")

    def _operate(self, constant: int, op: int, operands: Words) -> Any:
        if op == Op.CompositeExtract:
            value = self[operands[0]]
            for index in operands[1:]:
                value = value[index]
            return value
        if op == Op.VectorShuffle:
            joined = (*self[operands[0]], *self[operands[1]])
            return tuple(joined[index] for index in operands[2:])
        if op not in OPERATIONS:
            raise SpirvError(f"Cannot evaluate Op{name_in(Op, op)} on specialization constants.")
        function, signed = OPERATIONS[op]
        mask = (1 << self._scalar(constant).nbytes * 8) - 1

        def apply(*values: int) -> int:
            read = (self._read(o, v, signed) for o, v in zip(operands, values, strict=True))
            try:
                return int(function(*read)) & mask
            except ZeroDivisionError:
                pass
            self.refuse(constant, "These specialization constants divide by zero.")
            return 0

        values = [self[operand] for operand in operands]
        if isinstance(values[-1], tuple):
            lanes = [v if isinstance(v, tuple) else (v,) * len(values[-1]) for v in values]
            return tuple(apply(*lane) for lane in zip(*lanes, strict=True))
        return apply(*values)
