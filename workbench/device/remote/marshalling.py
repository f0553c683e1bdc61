"""Vulkan calls as calls for the agent. The binding's C declarations say where the pointers are.

A handle here is the number of a slot in the agent. No pointer that comes back is ever followed.
"""

import re
import weakref
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from workbench.device.remote.batches import WORD, AgentCall, Batch

# Nothing that these give is needed at once, and they fail only where all is lost anyway.
_DEFERRED = re.compile(
    r"vk(Cmd|Destroy|Free|Update|Reset|Begin|End[A-Z]|Bind|QueueSubmit|GetDeviceQueue"
    r"|Allocate(CommandBuffers|DescriptorSets)"
    r"|Create(\w+Layout|\w+Pool|\w+View|Fence|Sampler|PipelineCache))"
)
_MAKES_HANDLES = re.compile(r"vk(Create|Allocate|EnumeratePhysicalDevices|GetDeviceQueue)")
_FILLS_MEMORY = re.compile(r"vk(Get|Enumerate|MapMemory)")


class TrackingFfi:
    """The binding's `ffi`, which also notes each allocation, so that a pointer tells its size."""

    def __init__(self, ffi: Any) -> None:
        self._ffi = ffi
        self.allocations = weakref.WeakValueDictionary[int, Any]()

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._ffi, name)
        setattr(self, name, found)
        return found

    def new(self, kind: str, content: Any = None) -> Any:
        made = self._ffi.new(kind, content)
        self.allocations[int(self._ffi.cast("uintptr_t", made))] = made
        return made

    def from_buffer(self, kind: str, data: bytes) -> Any:
        """A tracked copy of `data`. Two views of the same bytes would have one address."""
        made = self.new(kind, len(data) // self._ffi.sizeof(self._ffi.typeof(kind).item))
        self._ffi.memmove(made, data, len(data))
        return made


class _Reference(NamedTuple):
    """A word that holds a handle or a pointer."""

    offset: int
    is_handle: bool
    is_chain: bool = False


class _Copied(NamedTuple):
    """An allocation, where it starts in an image, and the words in it that are not plain data."""

    memory: Any
    start: int
    references: list[_Reference]


def _is_handle(kind: Any) -> bool:
    return bool(kind.kind == "function" or re.fullmatch(r"struct Vk\w+_T \*", kind.cname))


@cache
def _references_in(kind: Any) -> tuple[_Reference, ...]:
    if kind.kind in ("pointer", "function"):
        return (_Reference(0, _is_handle(kind)),)
    if kind.kind == "array":
        assert not _references_in(kind.item), f"{kind} cannot be forwarded."
    if kind.kind not in ("struct", "union"):
        return ()
    return tuple(
        _Reference(field.offset + each.offset, each.is_handle, each.is_chain or name == "pNext")
        for name, field in kind.fields
        for each in _references_in(field.type)
    )


class Forwarded:
    """Stands in for one Vulkan function, which the agent has in `slot`."""

    def __init__(self, name: str, kind: Any, slot: int, ffi: TrackingFfi, batch: Batch) -> None:
        self._name, self._slot, self._ffi, self._batch = name, slot, ffi, batch
        self._parameters = [
            "handle" if _is_handle(each) else "pointer" if each.kind == "pointer" else "number"
            for each in kind.args
        ]
        if _MAKES_HANDLES.match(name):
            self._parameters[-1] = "made"
        self._result = kind.result
        self._has_status = kind.result.kind == "enum"
        self._is_deferred = bool(_DEFERRED.match(name))
        self._fills_memory = bool(_FILLS_MEMORY.match(name))

    def __call__(self, *arguments: Any) -> int | None:
        return self.later(*arguments) if self._is_deferred else self.now(*arguments)[0]

    def later(self, *arguments: Any) -> int | None:
        """Defer the call, and report success. If it then fails, that ends the link."""
        self._batch.defer_encoded(self._name, self.encoded(*arguments))
        return 0 if self._has_status else None

    def encoded(self, *arguments: Any) -> bytes:
        return self._call_for(arguments)[0].encoded(0, self._has_status)

    def now(
        self, *arguments: Any, then: Sequence[AgentCall] = ()
    ) -> tuple[int | None, list[memoryview]]:
        """Call at once. Gives the result, and the images of `then`, which make the same trip."""
        call, copied = self._call_for(arguments)
        own = (call, call.size if self._fills_memory else WORD.size)
        image, *others = self._batch.ask(own, *((each, each.size) for each in then))
        for each in copied if self._fills_memory else ():
            self._take_back(each, image)
        if self._result.kind == "void":
            return None, others
        width = self._ffi.sizeof(self._result)
        return int.from_bytes(image[:width], "little", signed=self._has_status), others

    def _call_for(self, arguments: tuple[Any, ...]) -> tuple[AgentCall, list[_Copied]]:
        call, copied = AgentCall(self._name, self._slot, len(arguments)), list[_Copied]()
        for index, (role, value) in enumerate(zip(self._parameters, arguments, strict=True)):
            offset = call.argument(index)
            if role == "number":
                call.number(offset, value)
            elif isinstance(value, bytes):
                call.point(offset, value)
            elif not value:
                continue
            elif role == "handle":
                call.handle(offset, self._number_of(value))
            elif role == "made":
                self._make(call, offset, value)
            else:
                copied += self._copy(call, offset, self._number_of(value), False)
        return call, copied

    def _number_of(self, pointer: Any) -> int:
        return int(self._ffi.cast("uintptr_t", pointer))

    def _make(self, call: AgentCall, offset: int, handles: Any) -> None:
        """Fill `handles` with new slots, so the caller has them before the driver made them."""
        memory = self._ffi.buffer(handles)
        start = call.point(offset, bytes(len(memory)))
        for at in range(0, len(memory), WORD.size):
            slot = self._batch.new_slot()
            WORD.pack_into(memory, at, slot)
            call.keep(start + at, slot)

    def _copy(
        self, call: AgentCall, offset: int, address: int, is_chain: bool
    ) -> Iterator[_Copied]:
        """Put an allocation into the image, and all that it points to."""
        allocation = self._ffi.allocations[address]
        memory = self._ffi.buffer(allocation)
        references = self._references_of(allocation, len(memory), is_chain)
        start = call.point(offset, memory)
        yield _Copied(memory, start, references)
        for each in references:
            (value,) = WORD.unpack_from(memory, each.offset)
            if value and each.is_handle:
                call.handle(start + each.offset, value)
            elif value:
                yield from self._copy(call, start + each.offset, value, each.is_chain)

    def _references_of(self, allocation: Any, nbytes: int, is_chain: bool) -> list[_Reference]:
        item = self._ffi.typeof(allocation).item
        if item.cname == "void *":
            return []  # It gets an address in the agent, which is only a number here.
        if is_chain and item.kind != "struct":
            # A struct that the binding does not declare. Only its header has a pointer.
            return list(_references_in(self._ffi.typeof("VkBaseOutStructure")))
        own = _references_in(item)
        starts = range(0, nbytes, self._ffi.sizeof(item)) if own else ()
        return [each._replace(offset=start + each.offset) for start in starts for each in own]

    def _take_back(self, copied: _Copied, image: memoryview) -> None:
        """Copy what the driver wrote into the caller's memory, but for handles and pointers."""
        memory = copied.memory
        data = bytearray(image[copied.start : copied.start + len(memory)])
        for each in copied.references:
            word = slice(each.offset, each.offset + WORD.size)
            data[word] = memory[word]
        memory[:] = data


class CommandRecorder:
    """Encodes a command once for each recording, in which a timing repeats it thousands of times.

    So what a command points to must not change until its command buffer is ended.
    """

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._encoded: dict[tuple[Forwarded, tuple[Any, ...]], bytes] = {}

    def record(self, command: Forwarded, *arguments: Any) -> None:
        if (encoded := self._encoded.get((command, arguments))) is None:
            encoded = self._encoded[command, arguments] = command.encoded(*arguments)
        self._batch.defer_encoded("a command", encoded)

    def end(self, end: Forwarded, commands: Any) -> int | None:
        self._encoded.clear()
        return end(commands)
