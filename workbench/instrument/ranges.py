"""Proving that an index is within its array, so that it needs no check.

A check is a branch. With many of them a driver no longer unrolls a loop, and the arrays that the
loop indexes move from registers to memory.
"""

from collections import defaultdict
from collections.abc import Callable

from workbench.instrument.blocks import makers_in
from workbench.instrument.counters import UNSIGNED, counting_loops
from workbench.instrument.graphs import reachable
from workbench.instrument.operands import id_places
from workbench.instrument.rewriting import Rewriter
from workbench.khronos.spirv import BuiltIn, Decoration, Op
from workbench.spirv.module import ACCESS_CHAINS, Words

_UNKNOWN = 1 << 31
"""Values below this are the same whether they are signed or not."""
_MOST_DEPTH = 100
_GROWING: dict[int, Callable[[int, int], int]] = {
    Op.IAdd: lambda a, b: a + b,
    Op.IMul: lambda a, b: a * b,
    Op.ShiftLeftLogical: lambda a, b: a << min(b, 31),
    **dict.fromkeys((Op.BitwiseOr, Op.BitwiseXor), lambda a, b: (1 << (a | b).bit_length()) - 1),
}
"""The operations whose result is greatest for the greatest operands."""
_BELOW = {Op.ULessThan: 1, Op.SLessThan: 1, Op.ULessThanEqual: 0, Op.SLessThanEqual: 0}


class IndexRanges:
    """Follows 32-bit integers back through arithmetic, local variables and counting loops.

    It takes the `variables` that it follows to start at 0, so a pass must make them do that.
    """

    def __init__(self, rewriter: Rewriter) -> None:
        self._module, self._constants = rewriter.module, rewriter.constants
        self._launch, self._routines = rewriter.launch, rewriter.routines
        self._makers = makers_in(self._routines)
        self._stored: dict[int, list[int]] = defaultdict(list)
        self._aliases: dict[int, set[int]] = defaultdict(set)
        """For a variable, the parameters that it is passed as, and the other way round."""
        self._escaped: set[int] = set()
        self.variables: set[int] = set()
        self._counted: dict[int, tuple[int, int]] = {}
        """For a load of a loop's counter in that loop, the comparison and the limit of its test."""
        self._known: dict[int, int] = {}
        self._depth = 0
        for routine in self._routines.values():
            for op, words, _ in routine.statements():
                self._note(op, words)
            for each in counting_loops(routine):
                if each.comparison in _BELOW:
                    self._counted |= dict.fromkeys(each.loads, (each.comparison, each.limit))

    def is_below(self, value: int, limit: int) -> bool:
        """Whether the value is never negative, and always less than the limit."""
        return self._most(value) < min(limit, _UNKNOWN)

    def is_in_matrix(self, value: int, matrix_type: int) -> bool:
        """Whether it counts up to the length of this type of cooperative matrix."""
        if value not in self._counted:
            return False
        comparison, limit = self._counted[value]
        while (made := self._makers.get(limit, (0, ())))[0] == Op.Bitcast:
            limit = made[1][0]
        is_length = made[0] == Op.CooperativeMatrixLengthKHR and made[1][0] == matrix_type
        return is_length and comparison == Op.ULessThan

    def _note(self, op: int, words: Words) -> None:
        if op == Op.Variable and self._is_word(self._module.pointee(words[1])):
            self.variables.add(words[1])
            self._stored[words[1]] += words[3:]
        elif op == Op.Store:
            self._stored[words[0]].append(words[1])
            self._escaped.add(words[1])
        elif op == Op.FunctionCall:
            for given, parameter in self._routines[words[2]].passed(words):
                self._aliases[parameter].add(given)
                self._aliases[given].add(parameter)
        elif op != Op.Load:
            self._escaped.update(words[at] for at in id_places(op, words))

    def _most(self, value: int) -> int:
        """A bound on the value, as an unsigned number."""
        if value not in self._known and self._depth < _MOST_DEPTH:
            self._known[value] = _UNKNOWN  # For what leads back to it.
            self._depth += 1
            if self._is_word(self._module.type_of.get(value, 0)):
                self._known[value] = min(self._derive(value), _UNKNOWN)
            self._depth -= 1
        return self._known.get(value, _UNKNOWN)

    def _derive(self, value: int) -> int:
        if (exact := self._exactly(value)) is not None:
            return exact
        op, operands = self._makers.get(value, (0, ()))
        if op == Op.Load:
            return self._of_load(value, operands[0])
        if op in (Op.Bitcast, Op.CopyObject):
            return self._most(operands[0])
        if op == Op.Select:
            return max(map(self._most, operands[1:]))
        if op == Op.BitwiseAnd:
            return min(map(self._most, operands))
        if op in _GROWING and max(both := list(map(self._most, operands))) < _UNKNOWN:
            return _GROWING[op](*both)
        if op == Op.ISub and (first := self._exactly(operands[0])) is not None:
            return first if self._most(operands[1]) <= first else _UNKNOWN
        if len(operands) == 2 and (second := self._exactly(operands[1])):
            return self._of_division(op, operands[0], second)
        return _UNKNOWN

    def _of_division(self, op: int, dividend: int, divisor: int) -> int:
        if op == Op.UMod:
            return divisor - 1
        if (most := self._most(dividend)) >= _UNKNOWN or divisor >= _UNKNOWN:
            return _UNKNOWN
        if op in (Op.SMod, Op.SRem):
            return divisor - 1
        if op in (Op.ShiftRightLogical, Op.ShiftRightArithmetic) and divisor < 32:
            return most >> divisor
        return most // divisor if op in (Op.UDiv, Op.SDiv) else _UNKNOWN

    def _of_load(self, load: int, pointer: int) -> int:
        if load in self._counted:
            comparison, limit = self._counted[load]
            is_unsigned = comparison in UNSIGNED
            if self._most(limit) < _UNKNOWN // 2 and (is_unsigned or self._only_grows(pointer)):
                return max(self._most(limit) - _BELOW[comparison], 0)
        op, operands = self._makers.get(pointer, (0, (pointer,)))
        root = operands[0] if op in ACCESS_CHAINS else pointer
        built_in = self._module.decoration(root, Decoration.BuiltIn)
        if built_in == BuiltIn.LocalInvocationIndex:
            return self._launch.group_size - 1
        axis = self._exactly(operands[-1]) if built_in == BuiltIn.LocalInvocationId else None
        if axis is not None and axis < 3:
            return self._launch.local_size[axis] - 1
        names = reachable([pointer], self._aliases.__getitem__)
        # What is no variable must be a parameter, which no instruction makes.
        others = names - self.variables
        if names & self._escaped or names == others or others & self._makers.keys():
            return _UNKNOWN
        if others & self._module.variables.keys():
            return _UNKNOWN
        return max((self._most(each) for name in names for each in self._stored[name]), default=0)

    def _only_grows(self, counter: int) -> bool:
        """Whether a signed counter is never negative: each step is small, and follows its test."""
        for stored in self._stored[counter]:
            op, operands = self._makers.get(stored, (0, ()))
            if op == Op.IAdd and operands[0] in self._counted:
                is_own = self._makers[operands[0]][1][0] == counter
                parts = [self._counted[operands[0]][1], operands[1]] if is_own else [stored]
            else:
                parts = [stored]
            if max(map(self._most, parts)) >= _UNKNOWN // 2:
                return False
        return True

    def _exactly(self, value: int) -> int | None:
        """A constant's value, as an unsigned number."""
        word = self._constants.word(value)
        return None if word is None else word % (1 << 32)

    def _is_word(self, type_id: int) -> bool:
        op, words = self._module.types.get(type_id, (0, ()))
        return op == Op.TypeInt and words[0] == 32
