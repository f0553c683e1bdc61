"""Where a device worker starts. Vulkan is imported only once the C++ runtime is loaded."""

import contextlib
import ctypes
import socket
from typing import Any

from workbench.device.window import Window
from workbench.errors import WorkbenchError
from workbench.system.child import Service, serve
from workbench.toolchain.search import newest_cxx_runtime


class _DeviceWorker(Service):
    def list_devices(self, driver: Any) -> Any:
        _load_cxx_runtime()
        from workbench.device.vulkan.executor import list_devices

        return list_devices(driver)

    def open_device(self, request: Any, descriptor: int, spin_s: float) -> None:
        _load_cxx_runtime()
        from workbench.device.vulkan.executor import VulkanExecutor

        self._window = Window(descriptor)
        self.call = VulkanExecutor(request, self._window.address).call
        self.channel.spin_s = spin_s

    def open_remote_device(self, request: Any, descriptor: int) -> None:
        from workbench.device.remote.site import RemoteSite
        from workbench.device.vulkan.site import choose_site

        choose_site(RemoteSite(request.remote, self._retire))
        self.open_device(request, descriptor, 0.0)

    def _retire(self, why: WorkbenchError) -> None:
        """End once the present call is answered, so that the parent sees it even while idle."""
        print(why, flush=True)
        self.channel.connection.shutdown(socket.SHUT_RD)


def _load_cxx_runtime() -> None:
    if path := newest_cxx_runtime():
        with contextlib.suppress(OSError):
            ctypes.CDLL(path)


def main(connection: int, parent: int) -> None:
    serve(_DeviceWorker, connection, parent)
