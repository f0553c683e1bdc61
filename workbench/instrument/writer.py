"""Adding declarations and code to a module. Arithmetic on a `Word` writes its instruction."""

from __future__ import annotations

import functools
import operator
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from workbench.khronos.spirv import CLASSES, Decoration, Op, Scope, StorageClass
from workbench.spirv.module import Instruction, Module, words_of
from workbench.spirv.patching import assembled, words_of_text

ALL_ONES = 0xFFFFFFFF
_VULKAN_MEMORY_MODEL = 3
_OLDEST_VERSION = 0x10300
"""SPIR-V 1.3 has the storage class and the subgroup operations that added code uses."""
_REDUCE = _RELAXED = 0


@dataclass(frozen=True)
class Bool:
    """A bool in the shader."""

    writer: Writer
    id: int

    def __and__(self, other: Bool) -> Bool:
        return self.writer.truth(Op.LogicalAnd, self.id, other.id)

    def __or__(self, other: Bool) -> Bool:
        return self.writer.truth(Op.LogicalOr, self.id, other.id)

    def __invert__(self) -> Bool:
        return self.writer.truth(Op.LogicalNot, self.id)

    def pick(self, if_so: Word | int, if_not: Word | int) -> Word:
        writer = self.writer
        return writer.compute(Op.Select, self.id, writer.id_of(if_so), writer.id_of(if_not))


def all_of(conditions: Iterable[Bool]) -> Bool:
    return functools.reduce(operator.and_, conditions)


def _arithmetic(op: int) -> Callable[[Word, Word | int], Word]:
    return lambda word, other: word.writer.compute(op, word.id, word.writer.id_of(other))


def _comparison(op: int) -> Callable[[Word, Word | int], Bool]:
    return lambda word, other: word.writer.truth(op, word.id, word.writer.id_of(other))


@dataclass(frozen=True)
class Word:
    """A uint in the shader."""

    writer: Writer
    id: int

    __add__ = _arithmetic(Op.IAdd)
    __sub__ = _arithmetic(Op.ISub)
    __mul__ = _arithmetic(Op.IMul)
    __floordiv__ = _arithmetic(Op.UDiv)
    __mod__ = _arithmetic(Op.UMod)
    __and__ = _arithmetic(Op.BitwiseAnd)
    __or__ = _arithmetic(Op.BitwiseOr)
    __xor__ = _arithmetic(Op.BitwiseXor)
    __lshift__ = _arithmetic(Op.ShiftLeftLogical)
    __rshift__ = _arithmetic(Op.ShiftRightLogical)
    __lt__ = _comparison(Op.ULessThan)
    __le__ = _comparison(Op.ULessThanEqual)
    __gt__ = _comparison(Op.UGreaterThan)
    equals = _comparison(Op.IEqual)

    def mixed_with(self, other: Word | int) -> Word:
        """One step of a hash."""
        product = (self ^ other) * 0x9E3779B1
        return product ^ (product >> 15)

    def across_subgroup(self, op: int) -> Word:
        """The sum, the least or the greatest among the lanes that are here."""
        return self.writer.compute(op, self.writer.id_of(Scope.Subgroup), _REDUCE, self.id)


@dataclass(frozen=True)
class Cell:
    """A uint variable of one invocation. It starts at 0."""

    writer: Writer
    id: int

    def get(self) -> Word:
        return self.writer.compute(Op.Load, self.id)

    def set(self, value: Word | int) -> None:
        self.writer.emit(Op.Store, self.id, self.writer.id_of(value))


class AddedBuffer:
    """A storage buffer of uints, or of vectors of them, that a pass adds to set 0."""

    def __init__(self, writer: Writer, binding: int, lanes: int = 1) -> None:
        self._writer = writer
        self._item = writer.vector(writer.uint, lanes)
        array = writer.new_type(Op.TypeRuntimeArray, self._item)
        self._variable = writer.block_variable(array, 4 * lanes, StorageClass.StorageBuffer)
        writer.decorate(self._variable, Decoration.DescriptorSet, 0)
        writer.decorate(self._variable, Decoration.Binding, binding)

    def __getitem__(self, index: Word | int) -> Word:
        return self._writer.compute(Op.Load, self._pointer(index))

    def __setitem__(self, index: Word | int, value: Word | int | list[Word]) -> None:
        writer = self._writer
        if isinstance(value, list):
            stored = writer.value(Op.CompositeConstruct, self._item, *(each.id for each in value))
        else:
            stored = writer.id_of(value)
        writer.emit(Op.Store, self._pointer(index), stored)

    def length(self) -> Word:
        return self._writer.compute(Op.ArrayLength, self._variable, 0)

    def atomic(self, op: int, index: Word | int, *values: Word | int) -> Word:
        """An atomic operation on a word. Gives what was there before."""
        return self._writer.compute(op, *self._atomically(index), *map(self._writer.id_of, values))

    def claim(self, index: Word, value: Word) -> Word:
        """Write the value if the word is 0. Gives what was there before."""
        return self.atomic(Op.AtomicCompareExchange, index, _RELAXED, value, 0)

    def atomic_load(self, index: Word | int) -> Word:
        return self.atomic(Op.AtomicLoad, index)

    def atomic_store(self, index: Word | int, value: Word | int) -> None:
        self._writer.emit(Op.AtomicStore, *self._atomically(index), self._writer.id_of(value))

    def _atomically(self, index: Word | int) -> tuple[int, int, int]:
        writer = self._writer
        return self._pointer(index), writer.id_of(writer.widest_scope), writer.id_of(_RELAXED)

    def _pointer(self, index: Word | int) -> int:
        writer = self._writer
        pointer = writer.type(Op.TypePointer, StorageClass.StorageBuffer, self._item)
        indices = writer.id_of(0), writer.id_of(index)
        return writer.value(Op.AccessChain, pointer, self._variable, *indices)


class Writer:
    """Adds to a module. `head` is all before its functions; code goes to the function in hand."""

    def __init__(self, data: bytes, module: Module, head: list[Instruction]) -> None:
        self.module, self.head = module, head
        self._header = words_of(data)[:5].tolist()
        self._header[1] = max(self._header[1], _OLDEST_VERSION)
        self._known = {(op, *words): key for key, (op, words) in module.types.items()}
        self.annotations: list[Instruction] = []
        self.functions: list[Instruction] = []
        self.variables: dict[int, int] = {}
        """The storage class of each global variable that was added."""
        self._built_ins: dict[int, int] = {}
        self._declarations: list[Instruction] = []
        self._code: list[Instruction] = []
        self._locals: list[Instruction] = []
        self.block = 0
        """The label of the block in hand."""
        self.uint, self.void = self.type(Op.TypeInt, 32, 0), self.type(Op.TypeVoid)
        model = next(words[1] for op, words in head if op == Op.MemoryModel)
        self.widest_scope = Scope.QueueFamily if model == _VULKAN_MEMORY_MODEL else Scope.Device

    def new_id(self) -> int:
        self._header[3] += 1
        return self._header[3] - 1

    def require(self, *capabilities: int, extension: str | None = None) -> None:
        for each in set(capabilities) - self.module.capabilities:
            self.module.capabilities.add(each)
            self.head.insert(0, (Op.Capability, [each]))
        if extension and extension not in self.module.extensions:
            self.module.extensions.add(extension)
            at = sum(op == Op.Capability for op, _ in self.head)
            self.head.insert(at, (Op.Extension, words_of_text(extension)))

    def decorate(self, target: int, *decoration: int) -> None:
        self.annotations.append((Op.Decorate, [target, *decoration]))

    def new_type(self, op: int, *words: int) -> int:
        self._declarations.append((op, [made := self.new_id(), *words]))
        self.module.types[made] = (op, words)
        return made

    def type(self, op: int, *words: int) -> int:
        if (op, *words) not in self._known:
            self._known[op, *words] = self.new_type(op, *words)
        return self._known[op, *words]

    def vector(self, scalar: int, lanes: int) -> int:
        return scalar if lanes == 1 else self.type(Op.TypeVector, scalar, lanes)

    def constant(self, op: int, type_id: int, *words: int) -> int:
        if (key := (op, type_id, *words)) not in self._known:
            self._known[key] = self.new_id()
            self._declarations.append((op, [type_id, self._known[key], *words]))
            self.module.type_of[self._known[key]] = type_id
        return self._known[key]

    def id_of(self, value: Word | int) -> int:
        if isinstance(value, Word):
            return value.id
        return self.constant(Op.Constant, self.uint, value & ALL_ONES)

    def word(self, value: Word | int) -> Word:
        return Word(self, self.id_of(value))

    def variable(self, held: int, storage: int, *initializer: int) -> int:
        pointer, made = self.type(Op.TypePointer, storage, held), self.new_id()
        self._declarations.append((Op.Variable, [pointer, made, storage, *initializer]))
        self.variables[made] = storage
        return made

    def retype(self, variable: int, held: int) -> None:
        """Give one of the module's own global variables another type, and no initializer."""
        storage = self.module.variables[variable].storage
        self.head = [(op, w) for op, w in self.head if op != Op.Variable or w[1] != variable]
        pointer = self.type(Op.TypePointer, storage, held)
        self._declarations.append((Op.Variable, [pointer, variable, storage]))

    def block_variable(self, array: int, stride: int, storage: int, offset: int = 0) -> int:
        """A new global variable whose block holds one array. The array's type gets its layout."""
        block = self.new_type(Op.TypeStruct, array)
        self.decorate(array, Decoration.ArrayStride, stride)
        self.decorate(block, Decoration.Block)
        self.annotations.append((Op.MemberDecorate, [block, 0, Decoration.Offset, offset]))
        return self.variable(block, storage)

    def built_in(self, which: int, lanes: int = 1) -> tuple[int, int]:
        """The module's variable for a built-in input, or else a new one; and its data's type."""
        for variable in self.module.variables:
            if self.module.decoration(variable, Decoration.BuiltIn) == which:
                return variable, self.module.held_by(variable)
        held = self.vector(self.uint, lanes)
        if which not in self._built_ins:
            self._built_ins[which] = self.variable(held, StorageClass.Input)
            self.decorate(self._built_ins[which], Decoration.BuiltIn, which)
        return self._built_ins[which], held

    def local(self, held: int, *initializer: int) -> int:
        """A new variable of the function in hand."""
        pointer = self.type(Op.TypePointer, StorageClass.Function, held)
        return self.value(Op.Variable, pointer, StorageClass.Function, *initializer)

    def cell(self) -> Cell:
        return Cell(self, self.variable(self.uint, StorageClass.Private, self.id_of(0)))

    def local_cell(self) -> Cell:
        """A cell that starts anew at each call of the function in hand."""
        return Cell(self, self.local(self.uint, self.id_of(0)))

    def emit(self, op: int, *words: int) -> None:
        (self._locals if op == Op.Variable else self._code).append((op, words))
        if op == Op.Label:
            self.block = words[0]

    def value(self, op: int, type_id: int, *operands: int) -> int:
        self.emit(op, type_id, made := self.new_id(), *operands)
        self.module.type_of[made] = type_id
        return made

    def compute(self, op: int, *operands: int) -> Word:
        return Word(self, self.value(op, self.uint, *operands))

    def truth(self, op: int, *operands: int) -> Bool:
        return Bool(self, self.value(op, self.type(Op.TypeBool), *operands))

    @contextmanager
    def when(self, condition: Bool) -> Iterator[None]:
        inside, after = self.new_id(), self.new_id()
        self.emit(Op.SelectionMerge, after, 0)
        self.emit(Op.BranchConditional, condition.id, inside, after)
        self.emit(Op.Label, inside)
        yield
        self.go_on_at(after)

    @contextmanager
    def counting(self, first: Word | int, end: Word | int) -> Iterator[Word]:
        """A loop from `first` up to, but without, `end`."""
        header, inside, onward, after = (self.new_id() for _ in range(4))
        counter = self.local_cell()
        counter.set(first)
        self.go_on_at(header)
        number = counter.get()
        goes_on = number < end
        self.emit(Op.LoopMerge, after, onward, 0)
        self.emit(Op.BranchConditional, goes_on.id, inside, after)
        self.emit(Op.Label, inside)
        yield number
        self.go_on_at(onward)
        counter.set(number + 1)
        self.emit(Op.Branch, header)
        self.emit(Op.Label, after)

    @contextmanager
    def sharing_out(self, count: Word | int, own: Word, sharers: Word) -> Iterator[Word]:
        """A loop over this invocation's share of the numbers below `count`, from `own` on."""
        with self.counting(0, (sharers + count - 1 - own) // sharers) as turn:
            yield turn * sharers + own

    @contextmanager
    def recording(self) -> Iterator[list[Instruction]]:
        """Hold back the code that is written, to be put in the function in hand later."""
        outer, self._code = self._code, []
        yield self._code
        self._code = outer

    def go_on_at(self, label: int) -> None:
        self.emit(Op.Branch, label)
        self.emit(Op.Label, label)

    @contextmanager
    def function(self, opening: list[Instruction]) -> Iterator[list[Instruction]]:
        """Write a function whose OpFunction and parameters are `opening`. Gives its code."""
        outer = self._code, self._locals, self.block
        self._code, self._locals = [], []
        yield self._code
        label, *rest = self._code
        self.functions += [*opening, label, *self._locals, *rest, (Op.FunctionEnd, [])]
        self._code, self._locals, self.block = outer

    def define(self, write: Callable[..., None], arity: int = 0) -> int:
        """Write a function of `arity` words, with no result. Gives its id."""
        made, parameters = self.new_id(), [self.new_id() for _ in range(arity)]
        signature = self.type(Op.TypeFunction, self.void, *[self.uint] * arity)
        opening: list[Instruction] = [(Op.Function, [self.void, made, 0, signature])]
        opening += [(Op.FunctionParameter, [self.uint, each]) for each in parameters]
        with self.function(opening):
            self.emit(Op.Label, self.new_id())
            write(*(Word(self, each) for each in parameters))
            self.emit(Op.Return)
        return made

    def call(self, function: int, *arguments: Word | int) -> None:
        self.value(Op.FunctionCall, self.void, function, *map(self.id_of, arguments))

    def finished(self) -> bytes:
        types = CLASSES["Type-Declaration"]
        at = next(index for index, (op, _) in enumerate(self.head) if op in types)
        head = [*self.head[:at], *self.annotations, *self.head[at:], *self._declarations]
        return assembled(struct.pack("=5I", *self._header), [*head, *self.functions])
