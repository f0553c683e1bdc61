"""A shader's code as experiments see it: inlined, with its variables turned into values."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from workbench.diagnosis.control_flow import ControlFlow
from workbench.instrument.accesses.callbacks import called_back
from workbench.instrument.blocks import BasicBlock, Routine, Statement, called_from, parsed
from workbench.instrument.graphs import reachable
from workbench.instrument.launches import Extent, LaunchInfo
from workbench.instrument.operands import id_places
from workbench.instrument.pointers import ARRAYS, BUFFERS, UNTYPED_CHAINS
from workbench.instrument.shapes import Shape, Shapes
from workbench.khronos.spirv import CLASSES, TYPED, Decoration, Op, StorageClass
from workbench.spirv.constants import Constants
from workbench.spirv.module import ACCESS_CHAINS, Module
from workbench.spirv.raw_buffers import MARK
from workbench.spirv.source_map import SourceMap, SourcePlace
from workbench.spirv.source_text import without_comments

FLATTEN = (
    *("private-to-local", "eliminate-local-single-block", "eliminate-local-single-store"),
    *("scalar-replacement=100", "convert-local-access-chains", "ssa-rewrite"),
    "eliminate-dead-code-aggressive",
)
"""The optimiser's passes that give this form. They keep the lines, and move no work."""
PURE = frozenset[int]().union(
    *(CLASSES[each] for each in ("Arithmetic", "Bit", "Conversion", "Composite")),
    CLASSES["Relational_and_Logical"],
    {Op.ExtInst},
)
"""The instructions whose result follows from their operands alone."""

Key = tuple[int, tuple[int, ...], SourcePlace | None]
"""Names an instruction in every reading of one module."""


def key_of(statement: Statement) -> Key:
    return statement.op, tuple(statement.words), statement.place


def operands_of(statement: Statement) -> list[int]:
    return [statement.words[at] for at in id_places(statement.op, statement.words)]


def pointer_place(op: int) -> int | None:
    """Where a plain load, store or atomic has its pointer. None for any other instruction."""
    if op in (Op.Store, Op.AtomicStore):
        return 0
    return 2 if op == Op.Load or op in CLASSES["Atomic"] else None


class Level(NamedTuple):
    """One index on the way from a variable to a part of it."""

    index_id: int
    container: int
    """The opcode of the type that it chooses in."""
    length: int | None
    """None for a struct, and where it is not known."""
    matrix: int | None = None
    """The type of the cooperative matrix that it chooses in, whose length the driver decides."""


class PointerPath(NamedTuple):
    """Where a pointer leads. Only one that `is_plain` has levels, and can be made anew."""

    root: int
    storage: int
    levels: tuple[Level, ...] = ()
    is_plain: bool = False


class MemoryUse(NamedTuple):
    """A plain load, store or atomic."""

    statement: Statement
    block: int
    pointer: int
    path: PointerPath


class FlatCode:
    """A flattened module for one launch, indexed for questions about its values and memory."""

    def __init__(self, data: bytes, launch: LaunchInfo) -> None:
        self.data, self.launch, self.module = data, launch, Module(data)
        self.lines = SourceMap(data, launch.files)
        self.constants = Constants(self.module, launch.constants)
        self.shapes = Shapes(self.module, self.constants)
        routines = parsed(self.lines)[1]
        called = called_from(self.module.entry(launch.entry)[0], routines)
        self.callbacks = called_back(called, routines)
        """The functions that only the driver calls, such as those that decode a matrix."""
        self.routines: dict[int, Routine] = {e: routines[e] for e in (*called, *self.callbacks)}
        self.blocks: dict[int, BasicBlock] = {}
        """Those that the constants leave open, by label."""
        self.flow_at: dict[int, ControlFlow] = {}
        for routine in self.routines.values():
            _drop_unread_variables(routine)
            live = {each.label: each for each in routine.live_blocks(self.module, self.constants)}
            self.blocks |= live
            self.flow_at |= dict.fromkeys(live, ControlFlow(routine))
        self.makers: dict[int, Statement] = {}
        self.home: dict[int, int] = {}
        """For each value, the instruction that makes it and the label of its block."""
        self.users: dict[int, list[tuple[int, Statement]]] = defaultdict(list)
        for label, each in self.statements():
            if each.op in TYPED:
                self.makers[each.words[1]], self.home[each.words[1]] = each, label
            for operand in operands_of(each):
                self.users[operand].append((label, each))

    def statements(self) -> Iterator[tuple[int, Statement]]:
        """Every instruction that can run, after its block's label."""
        for label, block in self.blocks.items():
            yield from ((label, each) for each in (*block.phis, *block.body, block.exit))

    @cached_property
    def uses(self) -> dict[Key, MemoryUse]:
        found = {}
        for label, each in self.statements():
            if (at := pointer_place(each.op)) is not None:
                pointer = each.words[at]
                found[key_of(each)] = MemoryUse(each, label, pointer, self.path_of(pointer))
        return found

    def made_from(self, values: Iterable[int], through: Callable[[Statement], bool]) -> set[int]:
        """These values, and those that they are computed from by the instructions that pass."""

        def inputs(value: int) -> list[int]:
            maker = self.makers.get(value)
            return operands_of(maker) if maker and through(maker) else []

        return reachable(values, inputs)

    def path_of(self, pointer: int) -> PointerPath:
        module, indices, is_typed = self.module, list[int](), True
        storage = module.storage_of(pointer) or 0
        while maker := self.makers.get(pointer):
            if maker.op in (*ACCESS_CHAINS, Op.CopyObject):
                pointer, indices = maker.words[2], [*maker.words[3:], *indices]
            elif maker.op in UNTYPED_CHAINS:
                pointer, is_typed = maker.words[3], False
            else:
                break
        is_variable = pointer in module.variables or (maker and maker.op == Op.Variable)
        if not (is_typed and is_variable and (held := module.pointee(pointer))):
            return PointerPath(pointer, storage)
        is_bound = storage in (*BUFFERS, StorageClass.UniformConstant)
        if is_bound and module.types[held][0] in ARRAYS:  # It is an array of descriptors.
            return PointerPath(pointer, storage)
        return PointerPath(pointer, storage, tuple(self._levels(pointer, held, indices)), True)

    def extent_of(self, variable: int) -> Extent | None:
        """The stretch of a buffer that is bound to a variable, if there is just one."""
        if self.module.decoration(variable, Decoration.Binding) is None:
            return None
        bound = self.launch.bound.get(self.module.place_of(variable), ())
        return self.launch.extents[bound[0]] if len(bound) == 1 else None

    def name_of(self, path: PointerPath) -> str:
        """The name that a user knows the memory by; or its binding, in a module without names."""
        module, root = self.module, path.root
        name = module.names.get(root, "").removesuffix(MARK)
        if path.storage in BUFFERS and path.levels:
            member = module.held_by(root), self.constants.integer(path.levels[0].index_id)
            if (field := module.names.get(member, ""))[:1].isalpha():
                name = f"{name}.{field}" if name else field
        if name:
            return name
        if module.decoration(root, Decoration.Binding) is not None:
            in_set, binding = module.place_of(root)
            return f"binding {binding} of set {in_set}" if in_set else f"binding {binding}"
        kinds = {
            StorageClass.Workgroup: f"shared array %{root}",
            StorageClass.PhysicalStorageBuffer: "memory reached by address",
        }
        return kinds.get(path.storage, f"%{root}")

    def place_matching(self, pattern: str) -> SourcePlace | None:
        """The line of a declaration, which the module does not tell, by a pattern in its code.

        None if several lines have it, as in the branches of an #if.
        """
        found = [
            SourcePlace(file, number)
            for file, text in self.lines.texts.items()
            for number, line in enumerate(without_comments(text).split("\n"), 1)
            if re.search(pattern, line)
        ]
        return found[0] if len(found) == 1 else None

    def _levels(self, variable: int, held: int, indices: list[int]) -> Iterator[Level]:
        offset = 0
        for index in indices:
            op, words = self.module.types[held]
            if op == Op.TypeStruct:
                member = self.constants.integer(index)
                offset += self.module.decoration((held, member), Decoration.Offset) or 0
                yield Level(index, op, None)
                held = words[member]
                continue
            length = self.shapes.length(held)
            if op == Op.TypeRuntimeArray and (extent := self.extent_of(variable)):
                length = max(extent.nbytes - offset, 0) // self.shapes.level(Shape(held))[1]
            yield Level(
                index, op, length or None, held if op == Op.TypeCooperativeMatrixKHR else None
            )
            held = words[0]


def _drop_unread_variables(routine: Routine) -> None:
    """Remove the stores that nothing reads, which stay in modules with the newer extensions."""
    unread = {words[1] for op, words, _ in routine.statements() if op == Op.Variable}
    for each in routine.statements():
        unread.difference_update(operands_of(each)[each.op == Op.Store :])
    for block in routine.blocks.values():
        block.body = [e for e in block.body if e.op != Op.Store or e.words[0] not in unread]
