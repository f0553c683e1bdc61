"""Messages between a parent and its own child, over a socket pair that only they hold."""

import pickle
import select
import socket
import struct
import time
from typing import Any

_HEADER = struct.Struct("<Q")
_HEADER_BYTES = _HEADER.size
_FIRST_READ = 1 << 16


class Channel:
    """Pickled messages, one in flight at a time. `spin_s` is how long to poll before sleeping."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.spin_s = 0.0
        self._poll = select.poll()
        self._poll.register(connection, select.POLLIN)
        self._buffer = memoryview(bytearray(_FIRST_READ))

    def send(self, message: Any) -> None:
        data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        self.connection.sendall(_HEADER.pack(len(data)) + data)

    def wait(self, timeout_s: float | None) -> bool:
        """Whether a message, or the end of the stream, arrived in time. Nothing is consumed."""
        poll, now = self._poll.poll, time.perf_counter
        if self.spin_s:
            # Waking a sleeping process takes longer than a small dispatch does.
            until = now() + self.spin_s
            while now() < until:
                if poll(0):
                    return True
        return bool(poll(None if timeout_s is None else min(timeout_s * 1000, 2**31 - 1)))

    def receive(self) -> Any:
        """The next message. Raises `EOFError` if the other side is gone."""
        buffer = self._buffer
        if (have := self.connection.recv_into(buffer)) < _HEADER_BYTES:
            have = self._fill(buffer, have, _HEADER_BYTES)
        end = _HEADER_BYTES + _HEADER.unpack_from(buffer)[0]
        if have < end:
            if end > len(buffer):
                buffer = memoryview(bytearray(end))
                buffer[:have] = self._buffer[:have]
            self._fill(buffer, have, end)
        return pickle.loads(buffer[_HEADER_BYTES:end])

    def stop_receiving(self) -> None:
        """Make the next `receive` find the end of the stream. Sending still works."""
        self.connection.shutdown(socket.SHUT_RD)

    def _fill(self, buffer: memoryview, have: int, want: int) -> int:
        while have < want:
            count = self.connection.recv_into(buffer[have:])
            if not count:
                raise EOFError
            have += count
        return have
