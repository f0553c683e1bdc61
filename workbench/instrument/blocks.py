"""A module's functions as blocks and loops, with the source line of each instruction."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from workbench.errors import SpirvError
from workbench.instrument.graphs import postorder, reachable
from workbench.khronos.spirv import TYPED, Op
from workbench.spirv.constants import Constants, scalar_type
from workbench.spirv.module import Instruction, Module, Words, text_of
from workbench.spirv.source_map import SourceMap, SourcePlace

_NAMES_AND_LINES = (Op.Name, Op.MemberName, Op.Line, Op.NoLine)
UNROLL, DONT_UNROLL = 1, 2
"""Among a loop's controls."""
_DEBUG_SET = "NonSemantic.Shader.DebugInfo"


class Statement(NamedTuple):
    op: int
    words: Words
    place: SourcePlace | None


_UNFINISHED = Statement(Op.Unreachable, (), None)


@dataclass(eq=False)
class BasicBlock:
    label: int
    phis: list[Statement] = field(default_factory=list)
    body: list[Statement] = field(default_factory=list)
    merge: Statement | None = None
    exit: Statement = _UNFINISHED

    @property
    def heads_loop(self) -> bool:
        return self.merge is not None and self.merge.op == Op.LoopMerge


class Loop(NamedTuple):
    """A structured loop, with its blocks by their labels."""

    header: int
    merge: int
    onward: int
    """Where each turn ends."""
    inside: frozenset[int]
    place: SourcePlace | None


@dataclass(eq=False)
class Routine:
    """A function of the module, as basic blocks."""

    opening: list[Instruction]
    blocks: dict[int, BasicBlock] = field(default_factory=dict)

    @property
    def id(self) -> int:
        return self.opening[0][1][1]

    @property
    def entry(self) -> int:
        return next(iter(self.blocks))

    @property
    def parameters(self) -> list[int]:
        return [words[1] for _, words in self.opening[1:]]

    def passed(self, call: Words) -> list[tuple[int, int]]:
        """The arguments of a call of it, each with its parameter."""
        return list(zip(call[3:], self.parameters, strict=True))

    def statements(self) -> Iterator[Statement]:
        """The instructions of every block, without the merges."""
        for block in self.blocks.values():
            yield from (*block.phis, *block.body, block.exit)

    @cached_property
    def callees(self) -> set[int]:
        return {each.words[2] for each in self.statements() if each.op == Op.FunctionCall}

    @cached_property
    def loops(self) -> list[Loop]:
        """Its loops. An outer one comes before those in it."""
        found = []
        for label, block in self.blocks.items():
            if block.heads_loop and block.merge:
                merge, onward, *_ = block.merge.words
                inside = self.before(label, merge)
                found.append(Loop(label, merge, onward, inside, block.merge.place))
        return found

    def successors(self, block: BasicBlock) -> list[int]:
        op, words, _ = block.exit
        if op == Op.Switch:  # A case's value takes one word, or two for a selector of 64 bits.
            is_narrow = len(words) % 2 == 0 and self.blocks.keys() >= set(words[1::2])
            return list(words[1 :: 2 if is_narrow else 3])
        return list({Op.Branch: words[:1], Op.BranchConditional: words[1:3]}.get(op, ()))

    def before(self, header: int, *ends: int) -> frozenset[int]:
        """The blocks that a header leads to before any of these."""
        return frozenset(
            reachable([header], lambda e: {*self.successors(self.blocks[e])} - {*ends})
        )

    def live_blocks(self, module: Module, constants: Constants) -> list[BasicBlock]:
        """The blocks that can run, where a branch on a constant goes only one way."""
        found = reachable([self.entry], lambda e: self._taken(self.blocks[e], module, constants))
        return [block for label, block in self.blocks.items() if label in found]

    def first_blocks(self, module: Module, constants: Constants) -> list[BasicBlock]:
        """The blocks that run once in each call: those before any loop or any choice."""
        found, following = [], {self.entry}
        while len(following) == 1 and not (block := self.blocks[following.pop()]).heads_loop:
            found.append(block)
            following = self._taken(block, module, constants)
        return found

    def _taken(self, block: BasicBlock, module: Module, constants: Constants) -> set[int]:
        """The successors that the constants leave open."""
        op, words, _ = block.exit
        with suppress(SpirvError, LookupError):  # Not every constant can be evaluated.
            if op == Op.BranchConditional and words[0] in module.constants:
                return {words[1] if constants[words[0]] else words[2]}
            if op == Op.Switch and words[0] in module.constants and _is_narrow(module, words[0]):
                cases = dict(zip(words[2::2], words[3::2], strict=True))
                return {cases.get(constants[words[0]], words[1])}
        return set(self.successors(block))

    def keep_rolled(self, ops: Collection[int]) -> None:
        """Withdraw the request to be unrolled from each loop that holds one of these."""
        for loop in self.loops:
            header = self.blocks[loop.header]
            code = (each for label in loop.inside for each in self.blocks[label].body)
            if header.merge and any(each.op in ops for each in code):
                merge, onward, control, *rest = header.merge.words
                header.merge = header.merge._replace(
                    words=[merge, onward, control & ~UNROLL, *rest]
                )


def _is_narrow(module: Module, constant: int) -> bool:
    """Whether a literal of its type takes one word."""
    return scalar_type(module, module.type_of[constant]).nbytes <= 4


def parsed(lines: SourceMap) -> tuple[list[Instruction], dict[int, Routine]]:
    """What precedes the functions, and the functions. Neither keeps names or debug information."""
    head: list[Instruction] = []
    routines: dict[int, Routine] = {}
    debug_sets, routine, block = set(), None, None
    for op, words, place in lines.placed():
        if op == Op.ExtInstImport and text_of(words[1:]).startswith(_DEBUG_SET):
            debug_sets.add(words[0])
        is_extended = op in (Op.ExtInst, Op.ExtInstWithForwardRefsKHR)
        if op in _NAMES_AND_LINES or (is_extended and words[2] in debug_sets):
            continue
        if op == Op.Function:
            routine = routines[words[1]] = Routine([(op, words)])
        elif routine is None:
            head.append((op, words))
        elif op == Op.FunctionParameter:
            routine.opening.append((op, words))
        elif op in (Op.Label, Op.FunctionEnd):
            if block is not None:
                _close(block)
            block = None
            if op == Op.Label:
                block = routine.blocks[words[0]] = BasicBlock(words[0])
        elif block is not None:
            (block.phis if op == Op.Phi else block.body).append(Statement(op, words, place))
    return head, routines


def _close(block: BasicBlock) -> None:
    block.exit = block.body.pop()
    if block.body and block.body[-1].op in (Op.LoopMerge, Op.SelectionMerge):
        block.merge = block.body.pop()


def called_from(entry: int, routines: dict[int, Routine]) -> list[int]:
    """The entry point and all that it calls. A function comes before its callers."""
    return postorder(entry, lambda function: sorted(routines[function].callees))


def makers_in(routines: Mapping[int, Routine]) -> dict[int, tuple[int, Words]]:
    """For each value that the functions compute, its opcode and its operands."""
    code = (each for routine in routines.values() for each in routine.statements())
    return {words[1]: (op, words[2:]) for op, words, _ in code if op in TYPED}
