"""Flattening a function's control flow, so that a whole workgroup passes through all of it.

Each invocation holds the label of the block that it is to run next. The blocks follow each other
in structured order, and each is run by those that hold its label. So invocations meet again at
every merge block, as under maximal reconvergence.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from workbench.instrument.blocks import BasicBlock, Routine
from workbench.instrument.graphs import postorder
from workbench.instrument.operands import label_places
from workbench.instrument.subgroups.spilling import Spills
from workbench.instrument.writer import Bool, Cell, Writer
from workbench.khronos.spirv import Op
from workbench.spirv.constants import Constants
from workbench.spirv.module import Instruction, Words

RETURNED = 0
"""In place of a label, for an invocation that has nothing more to run."""
_RETURNS = (Op.Return, Op.ReturnValue)


class Guarded(NamedTuple):
    """Code that only the invocations at this label run."""

    label: int
    code: list[Instruction]


class Collective(NamedTuple):
    """An instruction that all run. It is meant for the invocations at this label."""

    label: int
    instruction: Instruction


class Repeated(NamedTuple):
    """A loop, which goes round while an invocation is back at this label."""

    label: int
    segments: "list[Segment]"


Segment = Guarded | Collective | Repeated


def leaves_of(segments: list[Segment]) -> Iterator[Guarded | Collective]:
    for each in segments:
        if isinstance(each, Repeated):
            yield from leaves_of(each.segments)
        else:
            yield each


class Linearized:
    """A function as `segments`. A construct with one exit and nothing collective stays whole.

    Phis become loads and stores of variables, and branches become stores to `next_block`.
    """

    def __init__(
        self,
        writer: Writer,
        routine: Routine,
        constants: Constants,
        spills: Spills,
        is_collective: Callable[[int, Words], bool],
    ) -> None:
        self._writer, self._routine = writer, routine
        self._spills, self._is_collective = spills, is_collective
        self.next_block: Cell = writer.local_cell()
        self._order = self._structured_order()
        self._place = {block.label: at for at, block in enumerate(self._order)}
        self._parents: dict[int, set[int]] = defaultdict(set)
        for block in self._order:
            for target in self._targets(block):
                self._parents[target].add(block.label)
        self._reached = {each.label for each in routine.live_blocks(writer.module, constants)}
        self.segments = self._segments(0, len(self._order))

    def _segments(self, at: int, end: int, is_loop: bool = False) -> list[Segment]:
        """Flatten the blocks from `at` up to `end`. With `is_loop`, the first is its header."""
        found: list[Segment] = []
        first, label = at, None
        while at < end:
            block = self._order[at]
            after = self._end_of_construct(at)
            is_kept = after is not None and self._may_stay(at, after)
            if block.label not in self._reached:
                at += 1
            elif after and block.heads_loop and not is_kept and not (is_loop and at == first):
                found.append(Repeated(block.label, self._segments(at, after, is_loop=True)))
                at = after
            else:
                label = label or block.label
                blocks = self._order[at : after if is_kept else at + 1]
                at += len(blocks)
                if is_kept:
                    code, targets = self._construct(blocks), [self._order[at].label]
                else:
                    code, targets = self._body(block), self._targets(block)
                runs_on = at < end and self._runs_on(blocks, targets, self._order[at])
                if not runs_on:
                    code += self._jump((Op.Branch, targets) if is_kept else block.exit[:2])
                self._add(found, label, code)
                label = label if runs_on else None
        return found

    def _add(self, found: list[Segment], label: int, code: list[Instruction]) -> None:
        for each in code:
            if self._is_collective(*each):
                found.append(Collective(label, each))
            elif found and isinstance(last := found[-1], Guarded) and last.label == label:
                last.code.append(each)
            else:
                found.append(Guarded(label, [each]))

    def _runs_on(self, blocks: list[BasicBlock], targets: list[int], then: BasicBlock) -> bool:
        """Whether the very invocations that run these blocks run the next, under one guard."""
        if targets != [then.label] or then.label not in self._reached:
            return False
        at = self._place[then.label]
        own = {each.label for each in blocks}
        if then.heads_loop:
            after = self._end_of_construct(at)
            if after is None or not self._may_stay(at, after):
                return False
            own |= {each.label for each in self._order[at:after]}
        return self._parents[then.label] <= own

    def _end_of_construct(self, at: int) -> int | None:
        merge = self._order[at].merge
        return self._place[merge.words[0]] if merge else None

    def _may_stay(self, at: int, after: int) -> bool:
        """Whether the construct holds nothing collective, and is left only by its merge block."""
        blocks = self._order[at:after]
        labels = {each.label for each in self._order[at : after + 1]}
        # A selection begins only at the end of its header.
        inside = blocks if blocks[0].heads_loop else blocks[1:]
        return not any(
            block.exit.op in _RETURNS or not labels.issuperset(self._targets(block))
            for block in blocks
        ) and not any(self._is_collective(e.op, e.words) for block in inside for e in block.body)

    def _body(self, block: BasicBlock) -> list[Instruction]:
        """A block without its branch. It takes its phis' values, and gives its successors'."""
        code: list[Instruction] = []
        for _, (kind, result, *_), _ in block.phis:
            code += self._spills.taking(("phi", result), kind, result)
        code += [(each.op, each.words) for each in block.body]
        for target in self._targets(block):
            for _, (kind, result, *pairs), _ in self._routine.blocks[target].phis:
                value = dict(zip(pairs[1::2], pairs[::2], strict=True))[block.label]
                code += self._spills.giving(("phi", result), kind, value)
        return code

    def _construct(self, blocks: list[BasicBlock]) -> list[Instruction]:
        """A construct as it was, with a new merge block, which is left open."""
        header = blocks[0]
        assert header.merge is not None
        old, new = header.merge.words[0], self._writer.new_id()
        code: list[Instruction] = [(Op.Branch, [header.label])]
        for block in blocks:
            code += [(Op.Label, [block.label]), *self._body(block)]
            if block.merge:
                merge, *rest = block.merge.words
                code.append((block.merge.op, [new if merge == old else merge, *rest]))
            words = list(block.exit.words)
            for at in label_places(block.exit.op, words, self._writer.module):
                words[at] = new if words[at] == old else words[at]
            code.append((block.exit.op, words))
        return [*code, (Op.Label, [new])]

    def _jump(self, branch: Instruction) -> list[Instruction]:
        """What stands for a block's last instruction."""
        writer, (op, words) = self._writer, branch
        with writer.recording() as code:
            target = writer.word(words[0] if op == Op.Branch else RETURNED)
            if op == Op.BranchConditional:
                target = Bool(writer, words[0]).pick(words[1], words[2])
            elif op == Op.Switch:
                kind, target, start = writer.module.type_of[words[0]], writer.word(words[1]), 2
                for at in label_places(op, words, self._writer.module)[1:]:
                    case = writer.constant(Op.Constant, kind, *words[start:at])
                    target = writer.truth(Op.IEqual, words[0], case).pick(words[at], target)
                    start = at + 1
            self.next_block.set(target)
        if op == Op.ReturnValue:
            code += self._spills.giving("result", self._routine.opening[0][1][0], words[0])
        return code

    def _targets(self, block: BasicBlock) -> list[int]:
        return list(dict.fromkeys(self._routine.successors(block)))

    def _structured_order(self) -> list[BasicBlock]:
        """Reverse postorder, with each construct's blocks between its header and its merge."""
        blocks = self._routine.blocks

        def following(label: int) -> Iterator[int]:
            block = blocks[label]
            if block.merge:
                yield from block.merge.words[: 2 if block.heads_loop else 1]
            yield from reversed(self._targets(block))

        return [blocks[each] for each in reversed(postorder(self._routine.entry, following))]
