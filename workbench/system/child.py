"""A worker's main loop. It imports neither NumPy nor pandas, and so starts quickly."""

import contextlib
import os
import resource
import select
import signal
import socket
import threading
import traceback
from collections.abc import Callable
from typing import Any

from workbench.errors import CrashError, OutOfMemoryError, WorkbenchError
from workbench.system.channel import Channel


class Service:
    """What a worker does. It answers calls itself, until one of them sets `call` to another's."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.call: Callable[[str, tuple[Any, ...]], Any] = self._call_own

    def _call_own(self, method: str, arguments: tuple[Any, ...]) -> Any:
        return getattr(self, method)(*arguments)


def _die_with(parent: int) -> None:
    """End this process group when the parent ends. As a thread, it runs while a driver hangs."""
    # Standard input closes with the parent, unless a fork of the parent still holds it.
    while os.getppid() == parent and not select.select([0], [], [], 0.5)[0]:
        pass
    os.killpg(0, signal.SIGKILL)


def serve(
    kind: type[Service], connection: int, parent: int, expected: tuple[type[Exception], ...] = ()
) -> None:
    """Answer the parent's calls until it ends. It gets the `expected` errors as they are."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    channel = Channel(socket.socket(fileno=connection))
    channel.connection.set_inheritable(False)
    service = kind(channel)
    passed_on: tuple[type[Exception], ...] = (WorkbenchError, *expected)
    with contextlib.suppress(EOFError, ConnectionError):
        while channel.wait(None):
            method, arguments = channel.receive()
            try:
                reply = (True, service.call(method, arguments))
            except passed_on as fault:
                reply = (False, fault)
            except MemoryError:
                reply = (False, OutOfMemoryError("The worker process ran out of memory."))
            except Exception:
                reply = (False, CrashError(f"The worker failed:\n{traceback.format_exc()}"))
            channel.send(reply)
    os.killpg(0, signal.SIGKILL)
