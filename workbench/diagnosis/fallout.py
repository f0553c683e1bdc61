"""Following an experiment's altered values to all that they could make unsafe.

Values are followed through instructions, memory and branches, in no order, so nothing is missed.
An access that they reach has its indices clamped, and a loop gets a limit on its turns. Where
neither can be done, or a barrier might be skipped by some invocations, the experiment is refused.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from workbench.diagnosis.code import PURE, FlatCode, Key, PointerPath, key_of, operands_of
from workbench.diagnosis.control_flow import LoopTest
from workbench.errors import UnsupportedError
from workbench.instrument.accesses.callbacks import functions_in
from workbench.instrument.accesses.images import SAMPLINGS, TEXEL_ACCESSES
from workbench.instrument.blocks import Loop, Statement
from workbench.instrument.graphs import reachable
from workbench.instrument.pointers import BUFFERS, POINTERS, UNTYPED_CHAINS
from workbench.khronos.spirv import CLASSES, TYPED, Decoration, Op, StorageClass
from workbench.spirv.module import ACCESS_CHAINS, name_in
from workbench.spirv.source_map import where
from workbench.spirv.usage import READS, WRITES

BRANCHES = (Op.BranchConditional, Op.Switch)
PICKS_LANE = (Op.VectorExtractDynamic, Op.VectorInsertDynamic)
_MAKE_POINTERS = (*ACCESS_CHAINS, *UNTYPED_CHAINS, Op.CopyObject, Op.Variable, Op.ArrayLength)
_MATRICES = (Op.TypeCooperativeMatrixKHR, Op.TypeCooperativeMatrixNV)
_IMAGES, _SHARED_BLOCKS = "images", "shared blocks"

Node = Hashable
"""A value's id; or a piece of memory, whether a block runs, or which way a block was reached."""


@dataclass(frozen=True, kw_only=True)
class Alteration:
    """What an experiment changes directly."""

    values: Collection[int] = ()
    memories: Collection[Node] = ()
    branches: Collection[int] = ()
    """The labels of the blocks that may branch another way."""
    safe: Collection[Key] = ()
    """The accesses that it keeps within bounds itself."""
    finite: Collection[int] = ()
    """The headers of the loops that it keeps finite itself."""


@dataclass
class Fallout:
    """What must be guarded because of an alteration."""

    guarded: set[Key] = field(default_factory=set)
    limited: dict[int, LoopTest] = field(default_factory=dict)
    """By the label of a loop's header, the test that gets the limit."""
    steers: bool = False
    """Whether altered values reach a branch or an index, and so may change other work."""


class InfluenceGraph:
    """What can change what, in one shader's code."""

    def __init__(self, code: FlatCode) -> None:
        self._code = code
        self._onward: dict[Node, set[Node]] = defaultdict(set)
        self._decided: dict[Node, list[int]] = defaultdict(list)
        """For a condition, the blocks that branch on it."""
        self.written: set[Node] = set()
        for label, statement in code.statements():
            self._add(label, statement)

    def memories_of(self, path: PointerPath) -> set[Node]:
        """The pieces of memory that a pointer may lead into. Bindings that overlap share some."""
        module, launch = self._code.module, self._code.launch
        if path.storage == StorageClass.Image:
            return self._with_overlaps(range(len(launch.extents), len(launch.homes))) | {_IMAGES}
        if path.storage == StorageClass.PhysicalStorageBuffer:
            return self._with_overlaps(launch.addressed)
        if path.storage in BUFFERS:
            return self._with_overlaps(launch.bound.get(module.place_of(path.root), ()))
        if path.storage == StorageClass.Workgroup:
            held = module.pointee(path.root)
            if not held or module.decoration(held, Decoration.Block) is not None:
                return {_SHARED_BLOCKS}
        return {("variable", path.root)}

    def written_in(self, *storages: int) -> set[Node]:
        """The pieces of memory in these storage classes that the shader writes."""
        roots = self._code.module.variables_in(*storages)
        paths = [PointerPath(each, self._code.module.variables[each].storage) for each in roots]
        rootless = (StorageClass.PhysicalStorageBuffer, StorageClass.Image)
        paths += [PointerPath(0, each) for each in rootless if each in storages]
        return self.written & {node for each in paths for node in self.memories_of(each)}

    def fallout_of(self, alteration: Alteration, common_loops: Collection[int]) -> Fallout:
        """What to guard. Raises `UnsupportedError` if that would not do.

        A loop that is common and always as long needs no limit: it cannot run much more often.
        """
        decided = (node for label in alteration.branches for node in self._region(label))
        reached = reachable([*alteration.values, *alteration.memories, *decided], self._following)
        fallout = Fallout(steers=any(("runs", label) in reached for label in self._code.blocks))
        for label, statement in self._code.statements():
            if key_of(statement) not in alteration.safe:
                self._judge(statement, ("runs", label) in reached, reached, fallout)
        for routine in self._code.routines.values():
            for loop in routine.loops:
                is_open = loop.header in self._code.blocks and loop.header not in alteration.finite
                if is_open and ("runs", loop.header) in reached:
                    limited = (e for e in routine.loops if e.header in fallout.limited)
                    is_in_limited = any(loop.header in each.inside for each in limited)
                    self._limit(loop, loop.header in common_loops and not is_in_limited, fallout)
        return fallout

    def follows_from(self, values: Iterable[int]) -> set[Node]:
        """All that these values can change, in any number of steps but none."""
        return reachable((n for each in values for n in self._following(each)), self._following)

    def _with_overlaps(self, homes: Iterable[int]) -> set[Node]:
        every = self._code.launch.homes
        return {
            ("extent", at)
            for own in (every[each] for each in homes)
            for at, other in enumerate(every)
            if other.buffer == own.buffer
            and other.offset < own.offset + own.nbytes
            and own.offset < other.offset + other.nbytes
        }

    def _add(self, label: int, statement: Statement) -> None:
        code, (op, words, _) = self._code, statement
        operands = operands_of(statement)
        if op in BRANCHES:
            self._decided[words[0]].append(label)
            return
        sources: set[Node] = {*operands, ("runs", label)}
        targets: set[Node] = {words[1]} if op in TYPED else set()
        if op == Op.Phi:
            sources.add(("way", label))
        elif op == Op.ReturnValue:
            targets.add(code.flow_at[label].routine.id)
        elif op == Op.Variable:
            targets = {("variable", words[1])}
            sources = set(operands)
        memories = {node for each in self._reached_by(statement) for node in self.memories_of(each)}
        if op not in WRITES:
            sources |= memories
        if op not in READS and op not in SAMPLINGS and op != Op.ImageFetch:
            targets |= memories
            self.written |= memories
        for callee in (code.routines[each] for each in functions_in(statement)):
            self._enter(callee.parameters, callee.blocks, statement, label, memories)
        for source in sources:
            self._onward[source] |= targets

    def _enter(
        self,
        parameters: list[int],
        labels: Iterable[int],
        call: Statement,
        label: int,
        memories: set[Node],
    ) -> None:
        """Add what a call passes on. A pointer's memory is one with that of its parameter."""
        self._onward["runs", label] |= {("runs", each) for each in labels}
        inner: set[Node] = {("variable", each) for each in parameters}
        for each in operands_of(call):
            # A decode function gets a pointer and coordinates, whatever the old matrix held.
            is_passed = call.op != Op.CooperativeMatrixLoadTensorNV or not self._is_matrix(each)
            if is_passed and each not in self._code.routines:
                self._onward[each].update(parameters)
        for memory in memories:
            self._onward[memory] |= inner | set(parameters)
        for memory in inner if call.op == Op.FunctionCall else ():
            self._onward[memory] |= memories

    def _reached_by(self, statement: Statement) -> Iterator[PointerPath]:
        """Where an instruction may read or write."""
        op, module = statement.op, self._code.module
        if op in TEXEL_ACCESSES or op in SAMPLINGS:
            yield PointerPath(0, StorageClass.Image)
        elif op not in _MAKE_POINTERS and op != Op.ImageTexelPointer:
            pointers = (each for each in operands_of(statement) if module.storage_of(each))
            yield from map(self._code.path_of, pointers)

    def _region(self, label: int) -> Iterator[Node]:
        flow = self._code.flow_at[label]
        yield from (("runs", each) for each in flow.decided_by(label))
        yield "way", flow.join_of(label)

    def _following(self, node: Node) -> Iterator[Node]:
        yield from self._onward.get(node, ())
        for label in self._decided.get(node, ()):
            yield from self._region(label)

    def _is_matrix(self, value: int) -> bool:
        module = self._code.module
        return module.types.get(module.type_of.get(value, 0), (0,))[0] in _MATRICES

    def _judge(
        self, statement: Statement, is_decided: bool, reached: set[Node], fallout: Fallout
    ) -> None:
        """Note the guard that an instruction needs. `is_decided` is whether it may run anew."""
        (op, words, _), key = statement, key_of(statement)
        if use := self._code.uses.get(key):
            is_moved, path = use.pointer in reached, use.path
            indexed = [each for each in path.levels if each.container != Op.TypeStruct]
            if (is_moved or is_decided) and (indexed or not path.is_plain):
                if not path.is_plain or not all(each.length or each.matrix for each in indexed):
                    raise _refusal("an address that cannot be clamped", statement)
                fallout.guarded.add(key)
                fallout.steers = True
        elif op in TEXEL_ACCESSES:
            at, _ = TEXEL_ACCESSES[op]
            placing = {*operands_of(statement)} - ({words[2]} if op == Op.ImageWrite else set())
            if is_decided or not reached.isdisjoint({*placing, words[at + 1]}):
                fallout.guarded.add(key)
                fallout.steers = True
        elif op in PICKS_LANE:
            if is_decided or words[-1] in reached:
                fallout.guarded.add(key)
        elif op == Op.ArrayLength:
            if (is_decided or words[2] in reached) and not self._code.path_of(words[2]).is_plain:
                raise _refusal("an address that cannot be clamped", statement)
        elif op in SAMPLINGS:
            fallout.steers |= not reached.isdisjoint(operands_of(statement))
        elif is_decided and (op == Op.ControlBarrier or self._is_cooperative(statement)):
            raise _refusal("whether invocations meet", statement)
        elif op != Op.FunctionCall and any(self._reached_by(statement)):
            placing = {e for e in operands_of(statement) if not self._is_matrix(e)}
            if is_decided or not reached.isdisjoint(placing - self._code.routines.keys()):
                raise _refusal("an address that cannot be clamped", statement)

    def _is_cooperative(self, statement: Statement) -> bool:
        if statement.op in CLASSES["Composite"] or statement.op == Op.Phi:
            return False
        return any(map(self._is_matrix, operands_of(statement)))

    def _limit(self, loop: Loop, is_common: bool, fallout: Fallout) -> None:
        test = self._code.flow_at[loop.header].test_of(loop)
        if test is None:
            raise UnsupportedError(f"its values would decide the loop{where(loop.place)}")
        if not (is_common and test.is_only_exit and self._is_alike_for_all(loop, test)):
            fallout.limited[loop.header] = test

    def _is_alike_for_all(self, loop: Loop, test: LoopTest) -> bool:
        """Whether a loop's turns follow from constants and push constants alone."""
        code = self._code

        def is_fixed(maker: Statement) -> bool:
            op, words, _ = maker
            if op == Op.Phi:
                return code.home[words[1]] == loop.header
            if op == Op.Load or code.module.types[words[0]][0] in POINTERS:
                pointer = words[2] if op == Op.Load else words[1]
                return code.module.storage_of(pointer) == StorageClass.PushConstant
            return op in PURE

        parameters = code.flow_at[loop.header].routine.parameters
        inputs = code.made_from([test.condition], is_fixed)
        made = (code.makers[each] for each in inputs if each in code.makers)
        return all(map(is_fixed, made)) and inputs.isdisjoint(parameters)


def _refusal(what: str, statement: Statement) -> UnsupportedError:
    at = where(statement.place) or f" at an Op{name_in(Op, statement.op)}"
    return UnsupportedError(f"its values would decide {what}{at}")
