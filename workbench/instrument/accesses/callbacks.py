"""The functions that a driver calls for each element of a cooperative matrix.

Their accesses are checked as any others. But the driver chooses how often it calls them, and in
which invocations, so their arithmetic is counted from the outside, where that can be done.
"""

from collections.abc import Collection
from typing import NamedTuple

from workbench.instrument.blocks import Routine, Statement, called_from
from workbench.instrument.operands import tensor_operands
from workbench.khronos.spirv import Op


class Callback(NamedTuple):
    function: int
    matrix: int
    """The matrix for each of whose elements it is called."""


def callback_of(statement: Statement) -> Callback | None:
    op, words, _ = statement
    if op == Op.CooperativeMatrixPerElementOpEXT:
        return Callback(words[3], words[2])
    if op == Op.CooperativeMatrixReduceEXT:
        return Callback(words[4], words[2])
    if decoders := decoders_of(statement):
        return Callback(decoders[0], words[1])
    return None


def decoders_of(statement: Statement) -> list[int]:
    """The decode functions of a load by a tensor layout. The one for a single element is first."""
    op, words, _ = statement
    if op != Op.CooperativeMatrixLoadTensorNV:
        return []
    return [words[at] for at in tensor_operands(op, words).decoders]


def functions_in(statement: Statement) -> list[int]:
    """The functions that an instruction calls, or has the driver call."""
    if statement.op == Op.FunctionCall:
        return [statement.words[2]]
    callback = callback_of(statement)
    return decoders_of(statement) or ([callback.function] if callback else [])


def called_back(called: Collection[int], routines: dict[int, Routine]) -> list[int]:
    """The functions that these reach only through the driver. Each comes before its callers."""
    code = (each for function in called for each in routines[function].statements())
    firsts = dict.fromkeys(f for each in code for f in functions_in(each) if f not in called)
    reached = dict.fromkeys(f for first in firsts for f in called_from(first, routines))
    return [each for each in reached if each not in called]
