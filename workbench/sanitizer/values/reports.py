"""What a followed shader leaves in its table, and the code that puts it there.

A shadow's word is an origin's number, from 1, above that of the record of its operands, if any.
The two bits above both are left to the pass.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from workbench.errors import UnsupportedError
from workbench.instrument import numbers
from workbench.instrument.rewriting import Rewriter
from workbench.instrument.writer import ALL_ONES, AddedBuffer, Bool, Word
from workbench.khronos.spirv import Op
from workbench.spirv.source_map import SourcePlace

SLOT, WANTS_SLOT, POOL = range(GROUP_WORDS := 3)
"""A workgroup's row: its slot among the shadows of shared memory, from 1; whether it lost an origin
for want of one; and a word through which its subgroups exchange origins."""
COUNT, FIRST, USE, SHADOW, RECORDS = range(ORIGIN_WORDS := 5)
"""An origin's row: how often it was used; the lowest invocation that used it, inverted; that use
and its shadow; and how many records were asked for."""
RECORD_BITS, ORIGIN_BITS = 14, 16
FIRST_FLAG = 1 << RECORD_BITS + ORIGIN_BITS
RECORD_WORDS = 17
"""A record: the invocation, and the words of its operands."""


class ValueOrigin(NamedTuple):
    """An instruction or a variable that a faulty value can come from."""

    kind: str
    place: SourcePlace | None
    variable: str
    action: str
    """What an invocation does there, with `{}` for each operand."""
    brief: str
    """The same, for when the operands are not known."""
    verdict: str
    """Goes on from the action and its place."""
    value: int
    """The id of what is made or read there."""


class ValueUse(NamedTuple):
    place: SourcePlace | None
    action: str
    """What an invocation does with the value, which is called "it"."""
    output: str = ""


class Reports:
    """Writes the table's code. `recorded` has the workgroup of each origin that gets records."""

    def __init__(self, rewriter: Rewriter, recorded: Mapping[int, int]) -> None:
        self._rewriter, self._writer, self._recorded = rewriter, rewriter.writer, recorded
        self._table = AddedBuffer(self._writer, rewriter.launch.free_binding + 2)
        self.origins: dict[int, ValueOrigin] = {}
        self.uses: list[ValueUse] = []
        self.operands: dict[int, list[numbers.WordFormat]] = {}
        """For each origin that is recorded, what its records hold."""
        self._records_at = GROUP_WORDS * rewriter.launch.group_count
        self.origins_at = self._records_at + (RECORD_WORDS << RECORD_BITS) * len(recorded)
        """Where the row of number 0 would be."""
        self._reporting = self._writer.define(self._write_use, 2)

    @property
    def words(self) -> int:
        return self.origins_at + ORIGIN_WORDS * (len(self.origins) + 1)

    def records_at(self, number: int) -> int:
        return self._records_at + (RECORD_WORDS << RECORD_BITS) * list(self._recorded).index(number)

    def add(self, origin: ValueOrigin) -> int:
        """Register an origin, and give its number. Where values meet, the higher is kept."""
        number = len(self.origins) + 1
        if number >> ORIGIN_BITS:
            raise UnsupportedError(f"It has more than {number - 1:,} operations to follow.")
        self.origins[number] = origin
        return number

    def made(self, number: int, happens: Bool, operands: Sequence[int], otherwise: Word) -> Word:
        """The shadow of a scalar that has this origin, if that `happens`."""
        writer = self._writer
        if number not in self._recorded:
            return happens.pick(number << RECORD_BITS, otherwise)
        record = writer.local_cell()
        record.set(0)
        with writer.when(happens & self._rewriter.group.get().equals(self._recorded[number])):
            row = self.origins_at + ORIGIN_WORDS * number
            drawn = self._table.atomic(Op.AtomicIAdd, row + RECORDS, 1) + 1
            with writer.when(drawn < 1 << RECORD_BITS):
                record.set(drawn)
                self._write_record(number, drawn, operands)
        return happens.pick(record.get() | number << RECORD_BITS, otherwise)

    def use(self, shadow: Word, use: ValueUse) -> None:
        self._writer.call(self._reporting, shadow, len(self.uses))
        self.uses.append(use)

    def slot(self) -> Word:
        return self._table[self._group_row() + SLOT]

    def want_slot(self) -> None:
        self._table.atomic_store(self._group_row() + WANTS_SLOT, 1)

    def pool(self, op: int, word: Word | int) -> Word:
        """An atomic on the workgroup's `POOL`."""
        return self._table.atomic(op, self._group_row() + POOL, word)

    def _group_row(self) -> Word:
        return self._rewriter.group.get() * GROUP_WORDS

    def _write_record(self, number: int, drawn: Word, operands: Sequence[int]) -> None:
        module, words = self._writer.module, [self._rewriter.number_in_dispatch()]
        self.operands[number] = []
        for each in operands:
            kind = module.type_of[each]
            if not numbers.is_number(module, kind):
                continue
            bits = numbers.bits_of(self._writer, each)
            if len(words) + len(bits) <= RECORD_WORDS:
                words += bits
                self.operands[number].append(numbers.word_format(module, kind))
        first = drawn * RECORD_WORDS + self.records_at(number)
        for at, word in enumerate(words):
            self._table[first + at] = word

    def _write_use(self, shadow: Word, use: Word) -> None:
        writer, table = self._writer, self._table
        row = ((shadow & FIRST_FLAG - 1) >> RECORD_BITS) * ORIGIN_WORDS + self.origins_at
        with writer.when((shadow > 0) & (row < table.length())):
            table.atomic(Op.AtomicIAdd, row + COUNT, 1)
            inverted = self._rewriter.number_in_dispatch() ^ ALL_ONES
            with writer.when(inverted > table.atomic(Op.AtomicUMax, row + FIRST, inverted)):
                table[row + USE] = use
                table[row + SHADOW] = shadow
