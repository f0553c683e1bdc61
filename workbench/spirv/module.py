"""Reading a SPIR-V module into instructions, with its names and decorations indexed."""

import array
import itertools
import struct
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

from workbench.errors import SpirvError
from workbench.khronos.spirv import (
    CLASSES,
    MAGIC,
    TYPED,
    Decoration,
    ExecutionModel,
    Op,
    SourceLanguage,
)

_HEADER_WORDS = 5
HEADER_BYTES = 4 * _HEADER_WORDS
BOUND_WORD = 3
"""Where the header holds the bound of the ids."""

TRANSPOSING = (SourceLanguage.HLSL, SourceLanguage.Slang)
"""The languages whose rows are a module's columns."""

ACCESS_CHAINS = (Op.AccessChain, Op.InBoundsAccessChain)
POINTER_TYPES = (Op.TypePointer, Op.TypeUntypedPointerKHR)

Words = Sequence[int]
Instruction = tuple[int, Words]


def name_in(enumeration: type, value: int) -> str:
    """The grammar's name for a value; the number itself if it has none."""
    return next((key for key, each in vars(enumeration).items() if each == value), str(value))


@contextmanager
def reading() -> Iterator[None]:
    """Turn whatever a malformed module trips over into `SpirvError`."""
    try:
        yield
    except (LookupError, ValueError, TypeError, ArithmeticError, RecursionError, struct.error) as e:
        raise SpirvError(f"The SPIR-V module is malformed ({type(e).__name__}: {e}).") from e


def looks_like_spirv(data: bytes) -> bool:
    return data[:4] in (MAGIC.to_bytes(4, "little"), MAGIC.to_bytes(4, "big"))


def words_of(data: bytes) -> "array.array[int]":
    """The module's words in this machine's byte order."""
    if not looks_like_spirv(data):
        raise SpirvError("This is not SPIR-V: it does not start with the magic number.")
    if len(data) % 4 or len(data) < HEADER_BYTES:
        raise SpirvError(f"The SPIR-V module is cut short at {len(data)} bytes.")
    words = array.array("I", data)
    if data[:4] != MAGIC.to_bytes(4, sys.byteorder):
        words.byteswap()
    return words


def id_bound(data: bytes) -> int:
    """The first id that the module does not use."""
    return words_of(data[:HEADER_BYTES])[BOUND_WORD]


def instructions(data: bytes) -> Iterator[Instruction]:
    """Each instruction's opcode and operands."""
    words = words_of(data).tolist()
    at, end = _HEADER_WORDS, len(words)
    while at < end:
        word = words[at]
        following = at + (word >> 16)
        if not at < following <= end:
            raise SpirvError(f"The SPIR-V module is cut short or damaged at word {at}.")
        yield word & 0xFFFF, words[at + 1 : following]
        at = following


def language_in(data: bytes) -> int:
    """The language that a module says it comes from, without reading all of it."""
    for op, words in instructions(data):
        if op == Op.Source:
            return words[0]
        if op in _TYPES:
            break
    return SourceLanguage.Unknown


def text_of(words: Words) -> str:
    data = struct.pack(f"<{len(words)}I", *words)
    return data.partition(b"\0")[0].decode(errors="replace")


_TYPES = CLASSES["Type-Declaration"] - {Op.TypeForwardPointer}
_VALUES = CLASSES["Constant-Creation"]
# These name a function that the driver calls, among operands whose places vary.
_CALLS_BACK = {
    Op.CooperativeMatrixLoadTensorNV,
    Op.CooperativeMatrixPerElementOpEXT,
    Op.CooperativeMatrixReduceEXT,
}


class Global(NamedTuple):
    """A variable outside any function."""

    pointer: int
    storage: int
    held: int | None
    """The type of its data. A variable with an untyped pointer need not state one."""
    initialized: bool


class Module:
    """A module's declarations by id, and its functions' bodies."""

    def __init__(self, data: bytes) -> None:
        _, version, generator, *_ = words_of(data[:HEADER_BYTES])
        self.version = (version >> 16 & 0xFF, version >> 8 & 0xFF)
        self.generator = generator >> 16
        self.language: int | None = None
        self.source_extensions: set[str] = set()
        self.capabilities: set[int] = set()
        self.extensions: set[str] = set()
        self.entries: list[tuple[int, int, str]] = []
        self.modes: list[Instruction] = []
        self.names: dict[int | tuple[int, int], str] = {}
        self.other_names: dict[int, list[str]] = defaultdict(list)
        """glslang names a constant again for each one that is set equal to it."""
        self.decorations: dict[int | tuple[int, int], dict[int, Words]] = defaultdict(dict)
        self.types: dict[int, Instruction] = {}
        self.constants: dict[int, Instruction] = {}
        self.variables: dict[int, Global] = {}
        self.functions: dict[int, list[Instruction]] = {}
        self._undefined: dict[int, int] = {}
        body = None
        for instruction in instructions(data):
            if instruction[0] == Op.Function:
                body = self.functions[instruction[1][1]] = []
            elif body is not None:
                body.append(instruction)
            else:
                self._declare(*instruction)

    def _declare(self, op: int, words: Words) -> None:
        if op in _TYPES:
            self.types[words[0]] = (op, words[1:])
        elif op in _VALUES:
            self.constants[words[1]] = (op, words)
        elif op == Op.Decorate:
            self.decorations[words[0]][words[1]] = words[2:]
        elif op == Op.MemberDecorate:
            self.decorations[words[0], words[1]][words[2]] = words[3:]
        elif op == Op.Name and words[0] in self.names:
            self.other_names[words[0]].append(text_of(words[1:]))
        elif op == Op.Name:
            self.names[words[0]] = text_of(words[1:])
        elif op == Op.MemberName:
            self.names[words[0], words[1]] = text_of(words[2:])
        elif op == Op.Variable:
            held = self.types[words[0]][1][1]
            self.variables[words[1]] = Global(words[0], words[2], held, len(words) > 3)
        elif op == Op.UntypedVariableKHR:
            stated = words[3] if len(words) > 3 else None
            self.variables[words[1]] = Global(words[0], words[2], stated, len(words) > 4)
        elif op == Op.Capability:
            self.capabilities.add(words[0])
        elif op == Op.Extension:
            self.extensions.add(text_of(words))
        elif op == Op.EntryPoint:
            self.entries.append((words[0], words[1], text_of(words[2:])))
        elif op in (Op.ExecutionMode, Op.ExecutionModeId):
            self.modes.append((op, words))
        elif op == Op.Undef:
            self._undefined[words[1]] = words[0]
        elif op == Op.Source:
            self.language = words[0]
        elif op == Op.SourceExtension:
            self.source_extensions.add(text_of(words))

    def decoration(self, target: int | tuple[int, int], which: int) -> int | None:
        """The decoration's first operand; 0 if it has none; None if it is absent."""
        operands = self.decorations.get(target, {}).get(which)
        return None if operands is None else operands[0] if operands else 0

    def literal(self, value: int) -> int | None:
        """The low word of a scalar constant that cannot be specialized; None for any other id."""
        op, words = self.constants.get(value, (None, ()))
        return words[2] if op == Op.Constant else None

    def place_of(self, variable: int) -> tuple[int, int]:
        """A resource's set and binding."""
        in_set = self.decoration(variable, Decoration.DescriptorSet)
        return in_set or 0, self.decoration(variable, Decoration.Binding) or 0

    def held_by(self, variable: int) -> int:
        """The type of a global variable's data."""
        held = self.variables[variable].held
        if held is None:
            raise SpirvError(f"The variable {self.names.get(variable, variable)} states no type.")
        return held

    def storage_of(self, value: int | None) -> int | None:
        """The storage class that a pointer leads into; None if the value is no pointer."""
        op, words = self.types.get(self.type_of.get(value or 0, 0), (0, ()))
        return words[0] if op in POINTER_TYPES else None

    def scalar_of(self, type_id: int) -> Instruction:
        """The declaration of a vector's component type. For any other type, its own."""
        op, words = self.types[type_id]
        return self.scalar_of(words[0]) if op == Op.TypeVector else (op, words)

    def pointee(self, pointer: int) -> int:
        """The type that a pointer leads to. An untyped one has that of its variable, or else 0."""
        op, words = self.types[self.type_of[pointer]]
        if op == Op.TypePointer:
            return words[1]
        return (self.variables[pointer].held or 0) if pointer in self.variables else 0

    def modes_of(self, function: int) -> list[tuple[int, Words]]:
        """An entry point's execution modes, each with its operands."""
        return [(words[1], words[2:]) for _, words in self.modes if words[0] == function]

    @cached_property
    def type_of(self) -> dict[int, int]:
        """The type of every value."""
        declared = [*self.constants.values(), *self.code()]
        found = {words[1]: words[0] for op, words in declared if op in TYPED}
        found |= self._undefined
        return found | {key: each.pointer for key, each in self.variables.items()}

    def code(self) -> list[Instruction]:
        """The instructions of all its functions."""
        return list(itertools.chain(*self.functions.values()))

    def variables_in(self, *storages: int) -> list[int]:
        """The global variables of these storage classes."""
        return [key for key, each in self.variables.items() if each.storage in storages]

    def entry(self, name: str | None) -> tuple[int, str]:
        """The function and name of the chosen compute entry point."""
        compute = {
            each: function
            for model, function, each in self.entries
            if model == ExecutionModel.GLCompute
        }
        if name is None and (len(compute) == 1 or "main" in compute):
            name = "main" if "main" in compute else next(iter(compute))
        if name in compute:
            return compute[name], name
        for model, _, each in self.entries:
            if each == name or not compute:
                stages = {ExecutionModel.Vertex: "a vertex", ExecutionModel.Fragment: "a fragment"}
                stage = stages.get(model, "not a compute")
                raise SpirvError(f"{each!r} is {stage} shader. Only compute shaders are supported.")
        wanted = "Choose an entry point with entry=" if name is None else f"No entry point {name!r}"
        raise SpirvError(f"{wanted}. The module has: {', '.join(compute) or 'none'}.")

    def reachable(self, function: int) -> Iterator[Instruction]:
        """The instructions of `function` and of all that it calls."""
        pending, seen = [function], {function}
        while pending:
            for instruction in self.functions[pending.pop()]:
                op, words = instruction
                if op == Op.FunctionCall or op in _CALLS_BACK:
                    called = {words[2]} if op == Op.FunctionCall else self.functions.keys() & words
                    pending += called - seen
                    seen |= called
                yield instruction


def instruction_count(data: bytes) -> int:
    """The instructions inside functions, without labels and line information."""
    unseen = (Op.Label, Op.Line, Op.NoLine)
    return sum(op not in unseen for op, _ in Module(data).code())
