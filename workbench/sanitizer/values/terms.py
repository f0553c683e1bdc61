"""Conditions on scalars. They become code, unless constants rule them out."""

from __future__ import annotations

import operator
import struct
from collections.abc import Callable
from dataclasses import dataclass

from workbench.instrument import numbers
from workbench.instrument.writer import ALL_ONES, Bool, Writer
from workbench.khronos.spirv import Op
from workbench.sanitizer.values import floats
from workbench.spirv.constants import scalar_type
from workbench.spirv.types import Scalar

_Relation = Callable[[float, float], bool]
_OPCODES: dict[_Relation, dict[str, int]] = {
    operator.lt: {"f": Op.FOrdLessThan, "i": Op.SLessThan, "u": Op.ULessThan},
    operator.le: {"f": Op.FOrdLessThanEqual, "i": Op.SLessThanEqual, "u": Op.ULessThanEqual},
    operator.gt: {"f": Op.FOrdGreaterThan, "i": Op.SGreaterThan, "u": Op.UGreaterThan},
    operator.ge: {
        "f": Op.FOrdGreaterThanEqual,
        "i": Op.SGreaterThanEqual,
        "u": Op.UGreaterThanEqual,
    },
    operator.eq: {"f": Op.FOrdEqual, "i": Op.IEqual, "u": Op.IEqual},
}


@dataclass(frozen=True)
class Predicate:
    """A condition whose code `write` gives. That is None for one that never holds."""

    write: Callable[[Writer], Bool] | None

    def __or__(self, other: Predicate) -> Predicate:
        one, two = self.write, other.write
        if one is None or two is None:
            return Predicate(one or two)
        return Predicate(lambda writer: one(writer) | two(writer))

    def __and__(self, other: Predicate) -> Predicate:
        one, two = self.write, other.write
        if one is None or two is None:
            return Predicate(None)
        return Predicate(lambda writer: one(writer) & two(writer))


def _comparison(relation: _Relation) -> Callable[[ScalarTerm, ScalarTerm | float], Predicate]:
    return lambda term, other: term.compared(relation, other)


@dataclass(frozen=True)
class ScalarTerm:
    """An operand, read as `scalar` whatever sign its own type has."""

    scalar: Scalar
    known: float | None
    write: Callable[[Writer], int]

    @property
    def bits(self) -> int:
        return 8 * self.scalar.nbytes

    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)
    equals = _comparison(operator.eq)

    def is_not_finite(self) -> Predicate:
        return Predicate(lambda writer: floats.is_not_finite(writer, self.write(writer)))

    def __add__(self, other: ScalarTerm) -> ScalarTerm:
        """The sum of two integers, in 32 bits."""

        def write(writer: Writer) -> int:
            one, two = (numbers.as_index(writer, each.write(writer)) for each in (self, other))
            return (one + two).id

        known = None if self.known is None or other.known is None else self.known + other.known
        return ScalarTerm(Scalar("u", 4), known, write)

    def compared(self, relation: _Relation, other: ScalarTerm | float) -> Predicate:
        limit = other.known if isinstance(other, ScalarTerm) else other
        if self.known is not None and limit is not None and not relation(self.known, limit):
            return Predicate(None)

        def write(writer: Writer) -> Bool:
            left = self._comparable(writer)
            if isinstance(other, ScalarTerm):
                right = ScalarTerm._comparable(other, writer)
            else:
                right = _constant_like(writer, left, other)
            return writer.truth(_OPCODES[relation][self.scalar.kind], left, right)

        return Predicate(write)

    def _comparable(self, writer: Writer) -> int:
        """Its value, widened if it is a narrow float, since the limits need not fit that."""
        value = self.write(writer)
        return numbers.widened(writer, value) if self.scalar.kind == "f" else value


def _constant_like(writer: Writer, value: int, number: float) -> int:
    kind = writer.module.type_of[value]
    scalar = scalar_type(writer.module, kind)
    if scalar.kind == "f":
        bits = int.from_bytes(struct.pack("<d" if scalar.nbytes == 8 else "<f", number), "little")
    else:  # In a word, a narrow constant is extended by its sign if its type has one.
        bits = int(number) if scalar.kind == "i" else int(number) % (1 << 8 * scalar.nbytes)
    words = [bits & ALL_ONES, bits >> 32 & ALL_ONES]
    return writer.constant(Op.Constant, kind, *words[: max(scalar.nbytes // 4, 1)])
