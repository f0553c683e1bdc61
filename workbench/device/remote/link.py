"""Frames to and from the agent, with heartbeats that tell a dead link from a busy driver."""

import queue
import threading
from collections.abc import Callable

from workbench.device.remote.connection import Connection, SilenceError
from workbench.errors import CrashError, DeviceLostError, UnreachableError, WorkbenchError

_LENGTH_BYTES = 4
_BEAT_S = 0.25
_RECONNECTS = "The next call reconnects."


class Link:
    """Requests and replies, one at a time. `on_end` hears of the fault that ends the link."""

    def __init__(
        self, connection: Connection, silence_s: float, on_end: Callable[[WorkbenchError], None]
    ) -> None:
        self.address = connection.address
        self.fault: WorkbenchError | None = None
        self._connection, self._silence_s, self._on_end = connection, silence_s, on_end
        self._requests = queue.SimpleQueue[bytes]()
        self._replies = queue.SimpleQueue[bytearray | None]()
        self._most_bytes = 0
        """The longest reply that could be an honest one. 0 while none is due."""
        for work in (self._send, self._receive):
            threading.Thread(target=work, daemon=True).start()

    def exchange(self, request: bytes | bytearray, most_bytes: int) -> bytearray:
        if self.fault is None:
            self._most_bytes = most_bytes
            self._requests.put(len(request).to_bytes(_LENGTH_BYTES, "little") + request)
            if (reply := self._replies.get()) is not None:
                return reply
        assert self.fault is not None
        raise self.fault

    def end(self, fault: WorkbenchError) -> WorkbenchError:
        """Give the link up. The first fault is the one that counts."""
        if self.fault is None:
            self.fault = fault
            self._connection.kill()
            self._replies.put(None)
            self._on_end(fault)
        return self.fault

    def refuse(self, what: str) -> WorkbenchError:
        """End the link over something that no sound agent or driver would send."""
        return self.end(
            DeviceLostError(f"{self.address} sent {what}, and is not believed. {_RECONNECTS}")
        )

    def _send(self) -> None:
        while self.fault is None:
            try:
                frame = self._requests.get(timeout=_BEAT_S)
            except queue.Empty:
                frame = bytes(_LENGTH_BYTES)
            self._connection.write(frame)

    def _receive(self) -> None:
        read, silence_s = self._connection.read, self._silence_s
        try:
            while True:
                length = int.from_bytes(read(_LENGTH_BYTES, silence_s), "little")
                if length > self._most_bytes:
                    break
                if length:
                    self._most_bytes = 0
                    self._replies.put(read(length, silence_s))
            self.refuse(f"{length:,} bytes that were not asked for")
        except SilenceError:
            self.end(
                UnreachableError(
                    f"{self.address} has been silent for {silence_s:g} s. Check its cable or "
                    f"network, or raise the option vulkan.link_timeout_s. {_RECONNECTS}"
                )
            )
        except EOFError:
            self.end(self._why_it_ended())

    def _why_it_ended(self) -> WorkbenchError:
        ending, said = self._connection.last_words()
        if ending in (None, "SIGALRM", "exit status 0"):
            return UnreachableError(
                f"The connection to {self.address} was lost. {_RECONNECTS}{said}"
            )
        return CrashError(
            f"The agent and its Vulkan driver on {self.address} crashed ({ending}). "
            f"{_RECONNECTS}{said}"
        )
