"""A relay on loopback that can be slow, pulled out, or cut."""

import queue
import socket
import threading
import time
from contextlib import suppress


class Cable:
    """`port` leads to `target`. `sent` and `received` count the bytes towards it and back."""

    def __init__(self, target):
        self.round_trip_s, self.sent, self.received = 0.0, 0, 0
        self._target, self._is_pulled = target, False
        self._sockets, self._dead = [], set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def pull(self):
        """Nothing arrives any more, and neither end is told."""
        self._is_pulled = True
        self._dead.update(self._sockets)

    def plug_in(self):
        """For new connections."""
        self._is_pulled = False

    def cut(self):
        """Both ends see their connection close."""
        while self._sockets:
            with suppress(OSError), self._sockets.pop() as each:
                each.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                if self._is_pulled:
                    near.close()
                    continue
                far = socket.create_connection(("127.0.0.1", self._target))
                self._sockets += [near, far]
                for source, sink, counter in ((near, far, "sent"), (far, near, "received")):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    line = queue.SimpleQueue()
                    threading.Thread(
                        target=self._take, args=(source, line, counter), daemon=True
                    ).start()
                    threading.Thread(target=self._give, args=(line, sink), daemon=True).start()

    def _take(self, source, line, counter):
        with suppress(OSError):
            while data := source.recv(1 << 20):
                setattr(self, counter, getattr(self, counter) + len(data))
                line.put((time.monotonic() + self.round_trip_s / 2, data))
        line.put((0, b""))

    def _give(self, line, sink):
        with suppress(OSError):
            while (piece := line.get())[1]:
                time.sleep(max(piece[0] - time.monotonic(), 0))
                if sink not in self._dead:
                    sink.sendall(piece[1])
            if sink not in self._dead:
                sink.shutdown(socket.SHUT_WR)
