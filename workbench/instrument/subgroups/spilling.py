"""Carrying values through variables, to code that their definitions no longer dominate."""

from collections.abc import Hashable

from workbench.errors import UnsupportedError
from workbench.instrument import numbers
from workbench.instrument.operands import id_places, with_ids
from workbench.instrument.pointers import POINTERS, UNTYPED_CHAINS
from workbench.instrument.writer import Writer
from workbench.khronos.spirv import TYPED, Decoration, Op, StorageClass
from workbench.spirv.constants import Constants
from workbench.spirv.module import ACCESS_CHAINS, Instruction, name_in

_HANDLES = (Op.TypeImage, Op.TypeSampler, Op.TypeSampledImage, Op.TypeAccelerationStructureKHR)
_REPEATABLE = (
    *ACCESS_CHAINS,
    Op.PtrAccessChain,
    *UNTYPED_CHAINS,
    Op.UntypedPtrAccessChainKHR,
    Op.ImageTexelPointer,
    Op.CopyObject,
    Op.SampledImage,
    Op.Image,
    Op.Select,
    Op.Undef,
)
"""These give the same pointer or image whenever they are run."""


class Spills:
    """Keeps values in variables of the function in hand, each under a key."""

    def __init__(self, writer: Writer, constants: Constants) -> None:
        self._writer, self._module, self._constants = writer, writer.module, constants
        self._variables: dict[Hashable, int] = {}

    def can_hold(self, kind: int) -> bool:
        """Whether a variable can hold this type. None can hold an image or a logical pointer."""
        op, words = self._module.types[kind]
        if op in POINTERS:
            return words[0] == StorageClass.PhysicalStorageBuffer
        if op == Op.TypeArray:
            return self.can_hold(words[0])
        return op not in _HANDLES

    def giving(self, key: Hashable, kind: int, value: int) -> list[Instruction]:
        """The code that stores a value."""
        with self._writer.recording() as code:
            self.store(key, kind, value)
        return code

    def taking(self, key: Hashable, kind: int, result: int) -> list[Instruction]:
        """The code that loads a value, and gives it the id `result`."""
        with self._writer.recording() as code:
            self._writer.emit(Op.CopyObject, kind, result, self.load(key, kind))
        return code

    def store(self, key: Hashable, kind: int, value: int) -> None:
        writer = self._writer
        if parts := self._parts(kind):
            for at, part in enumerate(parts):
                self.store((key, at), part, writer.value(Op.CompositeExtract, part, value, at))
            return
        if (held := self._held_as(kind)) != kind:
            value = writer.value(numbers.conversion_of(self._module, kind), held, value)
        writer.emit(Op.Store, self._variable(key, held), value)

    def load(self, key: Hashable, kind: int) -> int:
        writer = self._writer
        if parts := self._parts(kind):
            loaded = [self.load((key, at), part) for at, part in enumerate(parts)]
            return writer.value(Op.CompositeConstruct, kind, *loaded)
        held = self._held_as(kind)
        value = writer.value(Op.Load, held, self._variable(key, held))
        if held != kind:
            return writer.value(numbers.conversion_of(self._module, kind), kind, value)
        return value

    def _parts(self, kind: int) -> list[int]:
        """The types of the parts of a value with a buffer's layout, which no local may have."""
        module = self._module
        op, words = module.types[kind]
        if op == Op.TypeStruct and module.decoration((kind, 0), Decoration.Offset) is not None:
            return list(words)
        if op == Op.TypeArray and module.decoration(kind, Decoration.ArrayStride) is not None:
            return [words[0]] * self._constants.integer(words[1])
        return []

    def _held_as(self, kind: int) -> int:
        """The type itself, or a wider one if the module may have it only in buffers."""
        is_narrow = numbers.is_for_storage_only(self._module, kind)
        return numbers.wide_type(self._writer, kind) if is_narrow else kind

    def _variable(self, key: Hashable, kind: int) -> int:
        if key not in self._variables:
            if not self.can_hold(kind):
                raise UnsupportedError("It chooses among pointers or images as it runs.")
            writer = self._writer
            # An invocation that skipped the store may still load, and use it as an index.
            is_number = numbers.is_number(self._module, kind)
            zero = [writer.constant(Op.ConstantNull, kind)] if is_number else []
            made = self._variables[key] = writer.local(kind, *zero)
            if self._module.types[kind][0] in POINTERS:
                writer.decorate(made, Decoration.AliasedPointer)
        return self._variables[key]


class Crossings:
    """The values that one piece of a function's code defines and another uses."""

    def __init__(self, writer: Writer, spills: Spills, pieces: list[list[Instruction]]) -> None:
        self._writer, self._spills = writer, spills
        self._definitions: dict[int, Instruction] = {
            words[1]: (op, words)
            for code in pieces
            for op, words in code
            if op in TYPED and op != Op.Variable
        }
        self._spilled: set[int] = set()
        for code in pieces:
            for value in self._needed_by(code):
                self._note(value)

    def fetched(self, code: list[Instruction]) -> list[Instruction]:
        """Load what a piece needs of the others, and give the piece with those values in it."""
        at_hand: dict[int, int] = {}
        for value in self._needed_by(code):
            self._fetch(value, at_hand)
        return [(op, with_ids(op, words, at_hand)) for op, words in code]

    def is_needed(self, instruction: Instruction) -> bool:
        """Whether another piece loads its result."""
        op, words = instruction
        return op in TYPED and words[1] in self._spilled

    def keep(self, instruction: Instruction) -> None:
        """Store the result of an instruction that was just written, if another piece needs it."""
        if self.is_needed(instruction):
            kind, result, *_ = instruction[1]
            self._spills.store(result, kind, result)

    def _needed_by(self, code: list[Instruction]) -> list[int]:
        own = {words[1] for op, words in code if op in TYPED}
        used = dict.fromkeys(words[at] for op, words in code for at in id_places(op, words))
        return [each for each in used if each in self._definitions and each not in own]

    def _note(self, value: int) -> None:
        op, words = self._definitions[value]
        if self._spills.can_hold(words[0]):
            self._spilled.add(value)
            return
        storage = self._writer.module.storage_of(words[2]) if op == Op.Load else None
        is_descriptor = storage == StorageClass.UniformConstant
        if op not in _REPEATABLE and not is_descriptor:
            raise UnsupportedError(f"It keeps a pointer or an image from Op{name_in(Op, op)}.")
        for operand in self._needed_by([(op, words)]):
            self._note(operand)

    def _fetch(self, value: int, at_hand: dict[int, int]) -> None:
        if value in at_hand:
            return
        writer, (op, words) = self._writer, self._definitions[value]
        if value in self._spilled:
            at_hand[value] = self._spills.load(value, words[0])
        else:
            for operand in self._needed_by([(op, words)]):
                self._fetch(operand, at_hand)
            at_hand[value] = writer.value(op, words[0], *with_ids(op, words, at_hand)[2:])
        if writer.module.decoration(value, Decoration.NonUniform) is not None:
            writer.decorate(at_hand[value], Decoration.NonUniform)
