"""Reading a SPIR-V module into instructions, with its names and decorations indexed."""

import array
import struct
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum

from workbench.model.errors import SpirvError

MAGIC = 0x07230203
_HEADER_WORDS = 5
HEADER_BYTES = 4 * _HEADER_WORDS

Words = Sequence[int]
Instruction = tuple[int, Words]


class Op(IntEnum):
    NAME = 5
    MEMBER_NAME = 6
    STRING = 7
    LINE = 8
    EXT_INST_IMPORT = 11
    EXT_INST = 12
    ENTRY_POINT = 15
    EXECUTION_MODE = 16
    CAPABILITY = 17
    TYPE_BOOL = 20
    TYPE_INT = 21
    TYPE_FLOAT = 22
    TYPE_VECTOR = 23
    TYPE_MATRIX = 24
    TYPE_IMAGE = 25
    TYPE_SAMPLER = 26
    TYPE_SAMPLED_IMAGE = 27
    TYPE_ARRAY = 28
    TYPE_RUNTIME_ARRAY = 29
    TYPE_STRUCT = 30
    TYPE_POINTER = 32
    CONSTANT_TRUE = 41
    CONSTANT_FALSE = 42
    CONSTANT = 43
    CONSTANT_COMPOSITE = 44
    CONSTANT_NULL = 46
    SPEC_CONSTANT_TRUE = 48
    SPEC_CONSTANT_FALSE = 49
    SPEC_CONSTANT = 50
    SPEC_CONSTANT_COMPOSITE = 51
    SPEC_CONSTANT_OP = 52
    FUNCTION = 54
    FUNCTION_CALL = 57
    VARIABLE = 59
    LOAD = 61
    STORE = 62
    DECORATE = 71
    MEMBER_DECORATE = 72
    LABEL = 248
    NO_LINE = 317
    EXECUTION_MODE_ID = 331
    TYPE_COOPERATIVE_MATRIX = 4456


class Decoration(IntEnum):
    SPEC_ID = 1
    BLOCK = 2
    BUFFER_BLOCK = 3
    ROW_MAJOR = 4
    ARRAY_STRIDE = 6
    MATRIX_STRIDE = 7
    BUILT_IN = 11
    NON_WRITABLE = 24
    NON_READABLE = 25
    BINDING = 33
    DESCRIPTOR_SET = 34
    OFFSET = 35


class StorageClass(IntEnum):
    UNIFORM_CONSTANT = 0
    INPUT = 1
    UNIFORM = 2
    WORKGROUP = 4
    PRIVATE = 6
    FUNCTION = 7
    PUSH_CONSTANT = 9
    IMAGE = 11
    STORAGE_BUFFER = 12
    PHYSICAL_STORAGE_BUFFER = 5349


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


def text_of(words: Words) -> str:
    data = struct.pack(f"<{len(words)}I", *words)
    return data.partition(b"\0")[0].decode(errors="replace")


_TYPES = {*range(19, 39), 4456, 4472, 5341, 5358}
_VALUES = {*range(41, 53)}


class Module:
    """A module's declarations by id, and its functions' bodies."""

    def __init__(self, data: bytes) -> None:
        version = words_of(data[:HEADER_BYTES])[1]
        self.version = (version >> 16 & 0xFF, version >> 8 & 0xFF)
        self.capabilities: set[int] = set()
        self.entries: list[tuple[int, int, str]] = []
        self.modes: list[Instruction] = []
        self.names: dict[int | tuple[int, int], str] = {}
        self.decorations: dict[int | tuple[int, int], dict[int, Words]] = defaultdict(dict)
        self.types: dict[int, Instruction] = {}
        self.constants: dict[int, Instruction] = {}
        self.variables: dict[int, tuple[int, int]] = {}
        """The pointer type and storage class of each global variable."""
        self.functions: dict[int, list[Instruction]] = {}
        body = None
        starts_function = int(Op.FUNCTION)
        for instruction in instructions(data):
            if instruction[0] == starts_function:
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
        elif op == Op.DECORATE:
            self.decorations[words[0]][words[1]] = words[2:]
        elif op == Op.MEMBER_DECORATE:
            self.decorations[words[0], words[1]][words[2]] = words[3:]
        elif op == Op.NAME:
            self.names[words[0]] = text_of(words[1:])
        elif op == Op.MEMBER_NAME:
            self.names[words[0], words[1]] = text_of(words[2:])
        elif op == Op.VARIABLE:
            self.variables[words[1]] = (words[0], words[2])
        elif op == Op.CAPABILITY:
            self.capabilities.add(words[0])
        elif op == Op.ENTRY_POINT:
            self.entries.append((words[0], words[1], text_of(words[2:])))
        elif op in (Op.EXECUTION_MODE, Op.EXECUTION_MODE_ID):
            self.modes.append((op, words))

    def decoration(self, target: int | tuple[int, int], which: Decoration) -> int | None:
        """The decoration's first operand; 0 if it has none; None if it is absent."""
        operands = self.decorations.get(target, {}).get(which)
        return None if operands is None else operands[0] if operands else 0

    def entry(self, name: str | None) -> tuple[int, str]:
        """The function and name of the chosen compute entry point."""
        compute = {each: function for model, function, each in self.entries if model == 5}
        if name is None and (len(compute) == 1 or "main" in compute):
            name = "main" if "main" in compute else next(iter(compute))
        if name in compute:
            return compute[name], name
        for model, _, each in self.entries:
            if each == name or not compute:
                stage = {0: "a vertex", 4: "a fragment"}.get(model, "not a compute")
                raise SpirvError(f"{each!r} is {stage} shader. Only compute shaders are supported.")
        wanted = "Choose an entry point with entry=" if name is None else f"No entry point {name!r}"
        raise SpirvError(f"{wanted}. The module has: {', '.join(compute) or 'none'}.")

    def reachable(self, function: int) -> Iterator[Instruction]:
        """The instructions of `function` and of all that it calls."""
        pending, seen, calls = [function], {function}, int(Op.FUNCTION_CALL)
        while pending:
            for instruction in self.functions[pending.pop()]:
                if instruction[0] == calls and instruction[1][2] not in seen:
                    seen.add(instruction[1][2])
                    pending.append(instruction[1][2])
                yield instruction


def instruction_count(data: bytes) -> int:
    """The instructions inside functions, without labels and line information."""
    unseen = (Op.LABEL, Op.LINE, Op.NO_LINE)
    return sum(op not in unseen for body in Module(data).functions.values() for op, _ in body)
