"""Moving bytes between the shared window and buffers on the device."""

from functools import cached_property

from workbench.device.jobs import WINDOW_BYTES
from workbench.device.vulkan.device import LogicalDevice
from workbench.device.vulkan.memory import Allocator, Block
from workbench.device.vulkan.vk import ffi, lib, site
from workbench.errors import OutOfMemoryError, UnsupportedError

_SMALL_BYTES = 1 << 20


class Transfers:
    """Copies directly where memory is shared with the device, and else through a staging buffer."""

    def __init__(self, device: LogicalDevice, allocator: Allocator, window: int) -> None:
        self._device, self._allocator, self._window = device, allocator, window

    def write(self, block: Block, offset: int, nbytes: int) -> None:
        """Copy from the start of the window to `offset` in `block`."""
        if block.mapped:
            site.store(block.mapped + offset, self._window, nbytes)
            return
        staging = self._small if nbytes <= _SMALL_BYTES else self._large
        if not self._is_window(staging):
            site.store(staging.mapped, self._window, nbytes)
        self._copy(staging, 0, block, offset, nbytes)

    def read(self, block: Block, offset: int, nbytes: int) -> None:
        """Copy from `offset` in `block` to the start of the window."""
        if block.mapped:
            site.load(self._window, block.mapped + offset, nbytes)
            return
        staging = self._small if nbytes <= _SMALL_BYTES else self._large
        self._copy(block, offset, staging, 0, nbytes)
        if not self._is_window(staging):
            site.load(self._window, staging.mapped, nbytes)

    def _is_window(self, staging: Block) -> bool:
        return site.is_here and staging.mapped == self._window

    def _copy(self, source: Block, start: int, target: Block, offset: int, nbytes: int) -> None:
        with self._device.immediately() as commands:
            region = ffi.new("VkBufferCopy *", [start, offset, nbytes])
            lib.vkCmdCopyBuffer(commands, source.handle, target.handle, 1, region)

    @cached_property
    def _small(self) -> Block:
        return self._kept(self._allocator.staging_block(_SMALL_BYTES))

    @cached_property
    def _large(self) -> Block:
        """The large staging buffer. It is the window itself where the driver can import that."""
        alignment = self._device.info.limits.get("minImportedHostPointerAlignment")
        if site.is_here and alignment and self._window % alignment == 0:
            try:
                return self._kept(self._allocator.imported_block(self._window, WINDOW_BYTES))
            except (UnsupportedError, OutOfMemoryError):
                pass  # Some drivers import only private memory.
        return self._kept(self._allocator.staging_block(WINDOW_BYTES))

    def _kept(self, block: Block) -> Block:
        self._device.cleanup.push(block.cleanup)
        return block
