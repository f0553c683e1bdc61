"""Evaluating a module's constants after specialization, for array lengths and the local size."""

import operator
import struct
from collections.abc import Callable, Mapping
from typing import Any

from workbench.compiler.spirv import Decoration, Module, Op, Words
from workbench.model.errors import SpirvError
from workbench.model.types import Scalar

_FLOATS = {2: "<e", 4: "<f", 8: "<d"}


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


# By opcode: the function, and whether it reads its operands as signed.
_OPERATIONS: dict[int, tuple[Callable[..., Any], bool]] = {
    113: (int, False),
    114: (int, True),
    124: (int, False),
    126: (operator.neg, True),
    128: (operator.add, False),
    130: (operator.sub, False),
    132: (operator.mul, False),
    134: (operator.floordiv, False),
    135: (_quotient, True),
    137: (operator.mod, False),
    138: (lambda a, b: a - b * _quotient(a, b), True),
    139: (operator.mod, True),
    164: (operator.eq, False),
    165: (operator.ne, False),
    166: (operator.or_, False),
    167: (operator.and_, False),
    168: (operator.not_, False),
    169: (lambda condition, a, b: a if condition else b, False),
    170: (operator.eq, False),
    171: (operator.ne, False),
    172: (operator.gt, False),
    173: (operator.gt, True),
    174: (operator.ge, False),
    175: (operator.ge, True),
    176: (operator.lt, False),
    177: (operator.lt, True),
    178: (operator.le, False),
    179: (operator.le, True),
    194: (lambda a, b: a >> (b & 63), False),
    195: (lambda a, b: a >> (b & 63), True),
    196: (lambda a, b: a << (b & 63), False),
    197: (operator.or_, False),
    198: (operator.xor, False),
    199: (operator.and_, False),
    200: (operator.invert, False),
}
_VECTOR_SHUFFLE, _COMPOSITE_EXTRACT = 79, 81


def scalar_type(module: Module, type_id: int) -> Scalar:
    """The scalar type, or a vector's component type."""
    op, words = module.types[type_id]
    if op == Op.TYPE_VECTOR:
        return scalar_type(module, words[0])
    if op == Op.TYPE_BOOL:
        return Scalar("b", 4)
    if op == Op.TYPE_FLOAT and len(words) > 1:
        # NumPy has no bfloat16 or float8, so their bits pass as unsigned integers.
        return Scalar("u", words[0] // 8)
    if op == Op.TYPE_FLOAT and words[0] in (16, 32, 64):
        return Scalar("f", words[0] // 8)
    if op == Op.TYPE_INT and words[0] in (8, 16, 32, 64):
        return Scalar("i" if words[1] else "u", words[0] // 8)
    raise SpirvError(f"SPIR-V type %{type_id} (opcode {op}) cannot be part of an interface.")


def decode(data: bytes, scalar: Scalar) -> bool | int | float:
    """The number that a constant's bytes stand for."""
    data = data[: scalar.nbytes]
    if scalar.kind == "f":
        return float(struct.unpack(_FLOATS[scalar.nbytes], data)[0])
    number = int.from_bytes(data, "little", signed=scalar.kind == "i")
    return bool(number) if scalar.kind == "b" else number


def literal(op: int, words: Words) -> bytes:
    """The bytes of a scalar constant as the module states it."""
    if op in (Op.CONSTANT, Op.SPEC_CONSTANT):
        return struct.pack(f"<{len(words) - 2}I", *words[2:])
    return bytes([op in (Op.CONSTANT_TRUE, Op.SPEC_CONSTANT_TRUE)]).ljust(8, b"\0")


class Constants:
    """The values of constants by id. Integers are held as unsigned bit patterns."""

    def __init__(self, module: Module, specialized: Mapping[int, bytes]) -> None:
        self._module = module
        self._specialized = specialized
        self._known: dict[int, Any] = {}

    def __getitem__(self, constant: int) -> Any:
        if constant not in self._known:
            self._known[constant] = self._evaluate(constant)
        return self._known[constant]

    def integer(self, constant: int) -> int:
        """A constant's value, negative if its type is signed and its top bit set."""
        return int(self._read(constant, self[constant], self._scalar(constant).kind == "i"))

    def _scalar(self, constant: int) -> Scalar:
        return scalar_type(self._module, self._module.constants[constant][1][0])

    def _read(self, constant: int, value: int, signed: bool) -> int:
        bits = self._scalar(constant).nbytes * 8
        return value - (1 << bits) if signed and value >> (bits - 1) else value

    def _evaluate(self, constant: int) -> Any:
        op, words = self._module.constants[constant]
        if op in (Op.CONSTANT_COMPOSITE, Op.SPEC_CONSTANT_COMPOSITE):
            return tuple(self[part] for part in words[2:])
        if op == Op.SPEC_CONSTANT_OP:
            return self._operate(constant, words[2], words[3:])
        spec_id = self._module.decoration(constant, Decoration.SPEC_ID)
        data = self._specialized.get(-1 if spec_id is None else spec_id, literal(op, words))
        return int.from_bytes(data[: self._scalar(constant).nbytes], "little")

    def _operate(self, constant: int, op: int, operands: Words) -> Any:
        if op == _COMPOSITE_EXTRACT:
            value = self[operands[0]]
            for index in operands[1:]:
                value = value[index]
            return value
        if op == _VECTOR_SHUFFLE:
            joined = (*self[operands[0]], *self[operands[1]])
            return tuple(joined[index] for index in operands[2:])
        if op not in _OPERATIONS:
            raise SpirvError(f"Cannot evaluate a specialization-constant operation of opcode {op}.")
        function, signed = _OPERATIONS[op]
        mask = (1 << self._scalar(constant).nbytes * 8) - 1

        def apply(*values: int) -> int:
            read = (self._read(o, v, signed) for o, v in zip(operands, values, strict=True))
            try:
                return int(function(*read)) & mask
            except ZeroDivisionError:
                raise SpirvError("These specialization constants divide by zero.") from None

        values = [self[operand] for operand in operands]
        if isinstance(values[-1], tuple):
            lanes = [v if isinstance(v, tuple) else (v,) * len(values[-1]) for v in values]
            return tuple(apply(*lane) for lane in zip(*lanes, strict=True))
        return apply(*values)
