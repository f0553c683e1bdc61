"""Messages between a parent and its own child, over a socket pair that only they hold."""

import pickle
import select
import socket
import time
from typing import Any

_HEADER_BYTES = 8
_FIRST_READ = 1 << 16


class Channel:
    """One message is in flight at a time. `spin_s` is how long to poll before sleeping."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.spin_s = 0.0
        self._poll = select.poll()
        self._poll.register(connection, select.POLLIN)
        self._buffer = memoryview(bytearray(_FIRST_READ))

    def send(self, message: Any) -> None:
        data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        self.connection.sendall(len(data).to_bytes(_HEADER_BYTES, "little") + data)

    def wait(self, timeout_s: float | None) -> bool:
        """Whether a message, or the end of the stream, arrived in time. Nothing is consumed."""
        poll = self._poll.poll
        if self.spin_s:
            # Waking a sleeping process takes longer than a small dispatch does.
            until = time.perf_counter() + self.spin_s
            while time.perf_counter() < until:
                if poll(0):
                    return True
        return bool(poll(None if timeout_s is None else min(timeout_s * 1000, 2**31 - 1)))

    def receive(self) -> Any:
        """The next message. Raises `EOFError` if the other side is gone."""
        buffer = self._buffer
        have = self._fill(buffer, 0, _HEADER_BYTES)
        end = _HEADER_BYTES + int.from_bytes(buffer[:_HEADER_BYTES], "little")
        if end > len(buffer):
            buffer = memoryview(bytearray(end))
            buffer[:have] = self._buffer[:have]
        self._fill(buffer, have, end)
        return pickle.loads(buffer[_HEADER_BYTES:end])

    def _fill(self, buffer: memoryview, have: int, want: int) -> int:
        while have < want:
            count = self.connection.recv_into(buffer[have:])
            if not count:
                raise EOFError
            have += count
        return have
