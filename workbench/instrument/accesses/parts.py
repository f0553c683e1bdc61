"""Which parts of a loaded value the shader goes on to use.

`v.xy` compiles to a load of all of `v`, though it is no read of `v.z`. Slang does the same with a
member of a struct, and may pass the struct through a variable or a function first.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from workbench.instrument.numbers import lane_count
from workbench.instrument.rewriting import Rewriter
from workbench.instrument.shapes import Path
from workbench.khronos.spirv import TYPED, Op, StorageClass
from workbench.spirv.module import ACCESS_CHAINS, Words

_WHOLE = frozenset[Path]([()])
_MOST_DEPTH = 100
_AGGREGATES = (Op.TypeStruct, Op.TypeArray, Op.TypeMatrix)
_OPERANDS = {
    **dict.fromkeys((Op.Load, Op.CompositeExtract), slice(2, 3)),
    **dict.fromkeys((Op.VectorShuffle, Op.CompositeInsert), slice(2, 4)),
    Op.Store: slice(2),
    Op.Switch: slice(1),
    Op.ExtInst: slice(4, None),
    Op.Variable: slice(3, None),
}
"""Where literals stand among the operands, which could be taken for ids."""


class UsedParts:
    """Finds the used parts. A variable or parameter for a scalar or vector uses all it is given."""

    def __init__(self, rewriter: Rewriter) -> None:
        self._module, self._constants = rewriter.module, rewriter.constants
        self._routines = rewriter.routines
        self._users: dict[int, list[tuple[int, Words, int]]] = defaultdict(list)
        """The instructions that take an id, each with the function that it is in."""
        self._locals: dict[int, tuple[int, Path]] = {}
        """For a pointer into a function's own aggregate, that variable and the way from it."""
        self._known: dict[int, frozenset[Path]] = {}
        self._depth = 0
        for routine in self._routines.values():
            for op, words, _ in routine.statements():
                self._note(op, words, routine.id)

    def of(self, value: int) -> frozenset[Path]:
        """The ways to the parts that are used, of a value or of what a pointer leads to."""
        if value not in self._known and self._depth < _MOST_DEPTH and not self._is_address(value):
            self._known[value] = _WHOLE  # For uses that lead back to it.
            self._depth += 1
            found = (path for each in self._users[value] for path in self._taken(value, *each))
            self._known[value] = frozenset(found)
            self._depth -= 1
        return self._known.get(value, _WHOLE)

    def _note(self, op: int, words: Words, function: int) -> None:
        for operand in set(words[_OPERANDS.get(op, slice(2 if op in TYPED else 0, None))]):
            self._users[operand].append((op, words, function))
        if op == Op.Variable and self._is_aggregate(words[0]):
            self._locals[words[1]] = words[1], ()
        elif op in ACCESS_CHAINS and words[2] in self._locals:
            variable, path = self._locals[words[2]]
            self._locals[words[1]] = variable, path + self._path(words[3:])

    def _taken(self, value: int, op: int, words: Words, function: int) -> Iterator[Path]:
        """What one instruction uses of it."""
        if op in (Op.Load, Op.CopyObject, Op.CopyLogical):
            yield from self.of(words[1])
        elif op == Op.CompositeExtract:
            yield from ((*words[3:], *path) for path in self.of(words[1]))
        elif op in ACCESS_CHAINS and value == words[2]:
            yield from (self._path(words[3:]) + path for path in self.of(words[1]))
        elif op == Op.VectorShuffle:
            yield from self._shuffled(value, words)
        elif op == Op.CompositeConstruct and self._is_aggregate(words[0]):
            for index in (at for at, each in enumerate(words[2:]) if each == value):
                yield from _within(self.of(words[1]), (index,))
        elif op == Op.Store and value == words[0]:
            return
        elif op == Op.Store and words[0] in self._locals:
            variable, path = self._locals[words[0]]
            yield from _within(self.of(variable), path)
        elif op == Op.FunctionCall and self._is_aggregate(self._module.type_of[value]):
            for given, parameter in self._routines[words[2]].passed(words):
                yield from self.of(parameter) if given == value else ()
        elif op == Op.ReturnValue and self._is_aggregate(self._module.type_of[value]):
            for kind, call, _ in self._users[function]:
                yield from self.of(call[1]) if kind == Op.FunctionCall else _WHOLE
        else:
            yield ()

    def _shuffled(self, value: int, words: Words) -> Iterator[Path]:
        first = lane_count(self._module, self._module.type_of[words[2]])
        for at, lane in enumerate(words[4:]):
            vector, own = (words[2], lane) if lane < first else (words[3], lane - first)
            if vector == value and any(True for _ in _within(self.of(words[1]), (at,))):
                yield (own,)

    def _path(self, indices: Sequence[int]) -> Path:
        constants = self._module.constants
        return tuple(self._constants.integer(e) if e in constants else None for e in indices)

    def _is_address(self, value: int) -> bool:
        """Whether it is a pointer that is data itself, and so is used by any access through it."""
        return self._module.storage_of(value) not in (None, StorageClass.Function)

    def _is_aggregate(self, type_id: int) -> bool:
        """Whether it is one, or is a pointer to one."""
        op, words = self._module.types[type_id]
        return (self._module.types[words[1]][0] if op == Op.TypePointer else op) in _AGGREGATES


def _within(paths: Collection[Path], part: Path) -> Iterator[Path]:
    """The paths that reach into a part, each from there on."""
    for path in paths:
        if all(a == b or None in (a, b) for a, b in zip(path, part, strict=False)):
            yield path[len(part) :]
