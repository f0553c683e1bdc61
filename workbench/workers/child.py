"""A worker's main loop. It imports neither NumPy nor pandas, and so starts quickly."""

import contextlib
import ctypes
import os
import resource
import select
import signal
import socket
import threading
import traceback
from typing import Any

from workbench.compiler.requests import RejectedError
from workbench.model.errors import CrashError, OutOfMemoryError, WorkbenchError
from workbench.workers.channel import Channel


class _Host:
    """Answers calls by itself until one of them opens a service."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.call = self._call_own

    def _call_own(self, method: str, arguments: tuple[Any, ...]) -> Any:
        return getattr(self, method)(*arguments)

    def open_compiler(self, *arguments: Any) -> None:
        from workbench.compiler.service import CompileService

        service = CompileService(*arguments)
        self.call = lambda method, arguments: getattr(service, method)(*arguments)

    def list_devices(self, driver: Any) -> Any:
        _load_cxx_runtime()
        from workbench.runtime.executor import list_devices

        return list_devices(driver)

    def open_device(self, request: Any, descriptor: int, spin_s: float) -> None:
        _load_cxx_runtime()
        from workbench.runtime.executor import VulkanExecutor
        from workbench.workers.window import Window

        self._window = Window(descriptor)
        self.call = VulkanExecutor(request, self._window.address).call
        self._channel.spin_s = spin_s

    def open_remote_device(self, request: Any, descriptor: int) -> None:
        from workbench.remote.site import RemoteSite
        from workbench.runtime.site import choose_site

        choose_site(RemoteSite(request.remote, self._retire))
        self.open_device(request, descriptor, 0.0)

    def _retire(self, why: WorkbenchError) -> None:
        """End once the present call is answered, so that the parent sees it even while idle."""
        print(why, flush=True)
        self._channel.connection.shutdown(socket.SHUT_RD)


def _load_cxx_runtime() -> None:
    from workbench.toolchain.search import newest_cxx_runtime

    if path := newest_cxx_runtime():
        with contextlib.suppress(OSError):
            ctypes.CDLL(path)


def _die_with(parent: int) -> None:
    """Native calls release the interpreter's lock, so this runs even while one hangs."""
    # Standard input closes with the parent, unless a fork of the parent still holds it.
    while os.getppid() == parent and not select.select([0], [], [], 0.5)[0]:
        pass
    os.killpg(0, signal.SIGKILL)


def main(connection: int, parent: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    channel = Channel(socket.socket(fileno=connection))
    channel.connection.set_inheritable(False)
    host = _Host(channel)
    with contextlib.suppress(EOFError, ConnectionError):
        while channel.wait(None):
            method, arguments = channel.receive()
            try:
                reply = (True, host.call(method, arguments))
            except (WorkbenchError, RejectedError) as fault:
                reply = (False, fault)
            except MemoryError:
                reply = (False, OutOfMemoryError("The worker process ran out of memory."))
            except Exception:
                reply = (False, CrashError(f"The worker failed:\n{traceback.format_exc()}"))
            channel.send(reply)
    os.killpg(0, signal.SIGKILL)
