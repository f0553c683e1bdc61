"""The pass that makes debugPrintfEXT write its arguments to a buffer."""

from typing import NamedTuple

from workbench.errors import UnsupportedError
from workbench.instrument import numbers
from workbench.instrument.blocks import Statement
from workbench.instrument.launches import LaunchInfo
from workbench.instrument.rewriting import Rewriter
from workbench.instrument.writer import AddedBuffer, Word
from workbench.khronos.spirv import Op
from workbench.spirv.module import text_of

PRINTF_SET = "NonSemantic.DebugPrintf"
CALLS, KEPT, ROOM, LAST_WHO, LAST_TURN = range(HEADER_WORDS := 5)
"""The state: how many calls there were, how many asked for a row and how many rows there are;
and the last invocation that may have rows, with its last call that may."""
FORMAT, WHO, TURN = range(ROW_HEAD := 3)
"""A row starts with these, and the arguments follow."""


class Message(NamedTuple):
    format: str
    arguments: tuple[numbers.WordFormat, ...]


class Printing(Rewriter):
    name = "printf"

    def __init__(self, data: bytes, launch: LaunchInfo) -> None:
        super().__init__(data, launch)
        writer, head = self.writer, self.writer.head
        self._texts = {
            words[0]: text_of(words[1:])
            for op, words in head
            if op in (Op.String, Op.ExtInstImport)
        }
        self._state = AddedBuffer(writer, launch.free_binding)
        self._rows = AddedBuffer(writer, launch.free_binding + 1)
        self._turn = writer.cell()
        self.messages: list[Message] = []
        code = (e for r in self.routines.values() for b in r.blocks.values() for e in b.body)
        calls = [self._message(each) for each in code if self._prints(each)]
        sizes = (sum(int(a.dtype[1:]) // 4 * a.lanes for a in each.arguments) for each in calls)
        self.row_words = ROW_HEAD + max(sizes, default=0)

    def take(self, statement: Statement) -> None:
        if not self._prints(statement):
            super().take(statement)
            return
        writer, state = self.writer, self._state
        who, turn = self.number_in_dispatch(), self._turn.get()
        self._turn.set(turn + 1)
        state.atomic(Op.AtomicIAdd, CALLS, 1)
        is_too_late = who.equals(state[LAST_WHO]) & (turn > state[LAST_TURN])
        with writer.when((who <= state[LAST_WHO]) & ~is_too_late):
            row = state.atomic(Op.AtomicIAdd, KEPT, 1)
            with writer.when(row < state[ROOM]):
                bits = [w for each in statement.words[5:] for w in self._bits(each)]
                for column, word in enumerate([writer.word(len(self.messages)), who, turn, *bits]):
                    self._rows[row * self.row_words + column] = word
        self.messages.append(self._message(statement))

    def _prints(self, statement: Statement) -> bool:
        return statement.op == Op.ExtInst and self._texts[statement.words[2]] == PRINTF_SET

    def _message(self, statement: Statement) -> Message:
        kinds = (self.module.type_of[each] for each in statement.words[5:])
        return Message(self._texts[statement.words[4]], tuple(map(self._argument, kinds)))

    def _argument(self, type_id: int) -> numbers.WordFormat:
        if self.module.types[type_id][0] == Op.TypePointer:
            return numbers.WordFormat("u8", 1)
        if not numbers.is_number(self.module, type_id):
            raise UnsupportedError("debugPrintfEXT takes scalars and vectors, and nothing larger.")
        return numbers.word_format(self.module, type_id)

    def _bits(self, value: int) -> list[Word]:
        if numbers.is_number(self.module, self.module.type_of[value]):
            return numbers.bits_of(self.writer, value)
        return numbers.halves_of(self.writer, value)
