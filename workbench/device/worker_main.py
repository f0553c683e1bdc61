"""Where a device worker starts. Vulkan is imported only once the C++ runtime is loaded."""

from typing import Any

from workbench.errors import WorkbenchError
from workbench.system.child import Service, serve
from workbench.system.shared_memory import SharedMemory
from workbench.toolchain.search import load_cxx_runtime


class _DeviceWorker(Service):
    def list_devices(self, driver: Any) -> Any:
        load_cxx_runtime()
        from workbench.device.vulkan.executor import list_devices

        return list_devices(driver)

    def open_device(self, request: Any, descriptor: int, spin_s: float) -> None:
        load_cxx_runtime()
        from workbench.device.vulkan.executor import VulkanExecutor

        self._window = SharedMemory(descriptor)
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
        self.channel.stop_receiving()


def main(connection: int, parent: int) -> None:
    serve(_DeviceWorker, connection, parent)
