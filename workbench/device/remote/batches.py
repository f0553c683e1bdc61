"""Calls for the agent, held back until an answer is needed. agent.c describes their format."""

import itertools
import struct
import threading
import time
from collections.abc import Callable
from enum import IntEnum

from workbench.device.remote.link import Link
from workbench.errors import DeviceLostError, TimedOutError, WorkbenchError

WORD = struct.Struct("<Q")
_CALL = struct.Struct("<7I2H")
_REPLY = struct.Struct("<QIi")
_MOST_NOTE_BYTES = 1 << 16
_VK_TIMEOUT, _VK_ERROR_DEVICE_LOST = 2, -4
_VK_OUT_OF_MEMORY = (-1, -2)


class AgentFunction(IntEnum):
    """The slots of the agent's own functions."""

    LOAD = 1
    FIND = 2
    MEMORY_BYTES = 3
    READ_FILES = 4
    NOTE = 5
    MEMCPY = 6
    RESERVE = 7
    FREE = 8
    SETENV = 9
    REPEAT = 10


class AgentSlot(int):
    """Stands for a handle, a function or an address that the agent keeps under this number."""


class AgentCall:
    """A function, and the image of the memory that it is called on."""

    def __init__(self, name: str, function: int, arguments: int) -> None:
        self.name, self._function, self._arguments = name, function, arguments
        self.image = bytearray(WORD.size * (1 + arguments))
        self._blank = 0
        self._pointers: list[int] = []
        self._handles: list[int] = []
        self._made: list[int] = []

    @staticmethod
    def argument(index: int) -> int:
        """The offset of an argument's word."""
        return WORD.size * (1 + index)

    @property
    def size(self) -> int:
        return len(self.image) + self._blank

    def number(self, offset: int, value: int) -> None:
        WORD.pack_into(self.image, offset, value & 0xFFFF_FFFF_FFFF_FFFF)

    def handle(self, offset: int, slot: int) -> None:
        self.number(offset, slot)
        self._handles.append(offset)

    def point(self, offset: int, data: bytes | memoryview) -> int:
        """Add `data`, and have the word at `offset` point to it. Gives where it starts."""
        assert not self._blank
        start = len(self.image)
        self.image += data
        self.image += bytes(-len(self.image) % WORD.size)
        self.number(offset, start)
        self._pointers.append(offset)
        return start

    def point_at_room(self, offset: int, nbytes: int) -> int:
        """As `point`, for zeros that need not travel. Nothing can be added afterwards."""
        start = self.point(offset, b"")
        self._blank = nbytes
        return start

    def keep(self, offset: int, slot: int) -> None:
        """After the call, the word at `offset` goes into a slot. Offset 0 is the result."""
        self._made += (offset, slot)

    def encoded(self, returned: int, must_succeed: bool) -> bytes:
        offsets = [*self._pointers, *self._handles, *self._made]
        offsets += [0] * (len(offsets) % 2)
        counts = len(self._pointers), len(self._handles), len(self._made) // 2
        header = _CALL.pack(
            self._function,
            self.size,
            len(self.image),
            returned,
            *counts,
            self._arguments,
            must_succeed,
        )
        return b"".join([header, struct.pack(f"<{len(offsets)}I", *offsets), self.image])


def plain_call(
    function: AgentFunction | AgentSlot, *arguments: int | bytes | memoryview
) -> AgentCall:
    """A call whose arguments hold no further pointers. Bytes are passed by pointer."""
    call = AgentCall(getattr(function, "name", "a look-up").lower(), function, len(arguments))
    for index, each in enumerate(arguments):
        if isinstance(each, AgentSlot):
            call.handle(call.argument(index), each)
        elif isinstance(each, int):
            call.number(call.argument(index), each)
        else:
            call.point(call.argument(index), each)
    return call


def terminated(text: str) -> bytes:
    return text.encode() + b"\0"


def text_in(memory: memoryview) -> str:
    return bytes(memory).partition(b"\0")[0].decode(errors="replace")


class Batch:
    """The calls that have not been sent yet. Any thread may add to them."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.hear: Callable[[str, str], None] = lambda _name, _text: None
        """Takes the id and the text of each validation message."""
        self.travel_s = 0.0
        """The time that was spent waiting while the agent had nothing to do."""
        self.round_trip_s = float("inf")
        self._slots = itertools.count(len(AgentFunction) + 1)
        self._lock = threading.Lock()
        self._request = bytearray()
        self._names: list[str] = []

    def new_slot(self) -> AgentSlot:
        return AgentSlot(next(self._slots))

    def slot_for(self, call: AgentCall) -> AgentSlot:
        """Defer the call, and give the slot that will hold its result."""
        call.keep(0, slot := self.new_slot())
        self.defer(call)
        return slot

    def defer(self, call: AgentCall) -> None:
        self.defer_encoded(call.name, call.encoded(0, must_succeed=False))

    def defer_encoded(self, name: str, encoded: bytes) -> None:
        with self._lock:
            self._request += encoded
            self._names.append(name)

    def captured(self, deferring: Callable[[], None]) -> bytes:
        """The calls that the function defers, taken out again. No other thread may add any."""
        nbytes, count = len(self._request), len(self._names)
        deferring()
        calls = bytes(self._request[nbytes:])
        del self._request[nbytes:], self._names[count:]
        return calls

    @property
    def waiting_bytes(self) -> int:
        return len(self._request)

    def ask(self, *calls: tuple[AgentCall, int]) -> list[memoryview]:
        """Send all that waits, and these. Gives as many bytes of each one's image as it names."""
        with self._lock:
            request, names = self._request, self._names
            self._request, self._names = bytearray(), []
            for call, returned in calls:
                request += call.encoded(returned, False)
                names.append(call.name)
            if not names:
                return []
            ends = list(itertools.accumulate((each[1] for each in calls), initial=_REPLY.size))
            reply = self._exchange(request, names, ends[-1])
        return [reply[start:end] for start, end in itertools.pairwise(ends)]

    def result_of(self, call: AgentCall) -> int:
        return int(WORD.unpack(self.ask((call, WORD.size))[0])[0])

    def _exchange(self, request: bytearray, names: list[str], expected: int) -> memoryview:
        link = self.link
        started = time.perf_counter()
        reply = memoryview(link.exchange(request, expected + _MOST_NOTE_BYTES))
        elapsed_s = time.perf_counter() - started
        if len(reply) < _REPLY.size:
            raise link.refuse("a reply that is cut short")
        busy_ns, completed, failure = _REPLY.unpack_from(reply)
        if failure and completed < len(names):
            raise link.end(_fault_of(failure, names[completed], str(link.address)))
        if failure or completed != len(names) or len(reply) < expected:
            raise link.refuse("a reply that does not fit the request")
        travel_s = max(elapsed_s - busy_ns / 1e9, 0.0)
        self.travel_s += travel_s
        self.round_trip_s = min(self.round_trip_s, travel_s)
        notes = bytes(reply[expected:]).decode(errors="replace").split("\0")
        for name, text in zip(notes[::2], notes[1::2], strict=False):
            self.hear(name, text)
        return reply


def _fault_of(result: int, name: str, address: str) -> WorkbenchError:
    if result == _VK_TIMEOUT:
        return TimedOutError(
            f"{address} did not finish its work in time and was stopped. Look for an endless "
            "loop, or raise timeout_s (the option vulkan.timeout_s)."
        )
    if result == _VK_ERROR_DEVICE_LOST:
        return DeviceLostError(
            f"The device at {address} was lost: the shader probably accessed memory out of "
            "bounds, or ran too long for the system. The next call reconnects."
        )
    how = "ran out of memory" if result in _VK_OUT_OF_MEMORY else f"failed (VkResult {result})"
    return DeviceLostError(f"The driver on {address} {how} in {name}. The next call reconnects.")
