"""Passing words between the lanes of emulated subgroups, through shared memory.

Every invocation of the workgroup must run the code that is written here, active or not.
"""

from collections.abc import Sequence

from workbench.errors import UnsupportedError
from workbench.instrument.pointers import shared_blocks
from workbench.instrument.writer import Bool, Word, Writer
from workbench.khronos.spirv import Decoration, Op, Scope, StorageClass
from workbench.spirv.types import round_up

_ORDERS_SHARED_MEMORY = 0x108
"""The memory semantics AcquireRelease and WorkgroupMemory."""
_RELAXED = 0


class LaneExchange:
    """Adds a shared array with up to `width` words for each invocation, and one for votes.

    The shader itself uses `used_bytes` of the device's `limit_bytes`.
    """

    def __init__(
        self, writer: Writer, invocations: int, width: int, used_bytes: int, limit_bytes: int
    ) -> None:
        self._writer, self._invocations = writer, invocations
        start = round_up(used_bytes, 16)
        self._width = min(width, (limit_bytes - start - 4) // (4 * invocations))
        if self._width < 1:
            raise UnsupportedError(
                f"That takes {4 * invocations + 4:,} bytes of shared memory, and it uses "
                f"{used_bytes:,} of the device's {limit_bytes:,} itself."
            )
        self._vote_at = self._width * invocations
        self._array, self._path = self._declare(self._vote_at + 1, start)
        self._votes = writer.cell()

    def begin(self) -> None:
        """Write what the entry point must start with."""
        self._store(self._vote_at, 0)
        self._barrier()

    def read_from(self, own: Word, source: Word, words: Sequence[Word]) -> list[Word]:
        """What the invocation `source` gives as its `words`. `own` is this one's index."""
        found = []
        for first in range(0, len(words), self._width):
            batch = words[first : first + self._width]
            for row, word in enumerate(batch):
                self._store(own + row * self._invocations, word)
            self._barrier()
            found += [self._load(source + row * self._invocations) for row in range(len(batch))]
            self._barrier()
        return found

    def united(self, own: Word, target: Word, bits: Word, sources: Sequence[Word]) -> list[Word]:
        """For each of the `sources`, the bitwise or of the `bits` of all with that `target`."""
        writer = self._writer
        self._store(own, 0)
        self._barrier()
        with writer.when(bits > 0):
            writer.compute(Op.AtomicOr, *self._atomically(target), bits.id)
        self._barrier()
        found = [self._load(each) for each in sources]
        self._barrier()
        return found

    def holds_anywhere(self, condition: Bool) -> Bool:
        """Whether it holds for any invocation of the workgroup."""
        number = self._votes.get() + 1  # Each vote has its own, so that none needs clearing.
        self._votes.set(number)
        with self._writer.when(condition):
            self._store(self._vote_at, number)
        self._barrier()
        found = self._load(self._vote_at).equals(number)
        self._barrier()
        return found

    def _declare(self, length: int, offset: int) -> tuple[int, list[int]]:
        """The variable, and the indices that lead to the array in it."""
        writer, module = self._writer, self._writer.module
        array = writer.new_type(Op.TypeArray, writer.uint, writer.id_of(length))
        if not (blocks := shared_blocks(module)):
            return writer.variable(array, StorageClass.Workgroup), []
        # Shared blocks overlay each other, and no other kind of variable may stand beside them.
        made = writer.block_variable(array, 4, StorageClass.Workgroup, offset)
        for each in (*blocks, made):
            if module.decoration(each, Decoration.Aliased) is None:
                writer.decorate(each, Decoration.Aliased)
        return made, [writer.id_of(0)]

    def _atomically(self, index: Word | int) -> tuple[int, int, int]:
        """An atomic's first operands. Atomics mean the same under both memory models."""
        writer = self._writer
        kind = writer.type(Op.TypePointer, StorageClass.Workgroup, writer.uint)
        pointer = writer.value(Op.AccessChain, kind, self._array, *self._path, writer.id_of(index))
        return pointer, writer.id_of(Scope.Workgroup), writer.id_of(_RELAXED)

    def _store(self, index: Word | int, value: Word | int) -> None:
        self._writer.emit(Op.AtomicStore, *self._atomically(index), self._writer.id_of(value))

    def _load(self, index: Word | int) -> Word:
        return self._writer.compute(Op.AtomicLoad, *self._atomically(index))

    def _barrier(self) -> None:
        operands = Scope.Workgroup, Scope.Workgroup, _ORDERS_SHARED_MEMORY
        self._writer.emit(Op.ControlBarrier, *map(self._writer.id_of, operands))
