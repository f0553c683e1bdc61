"""Structs that hold only 32-bit members, built from the registry's tables.

The `vulkan` package's declarations end at Vulkan 1.3, and these need none.
"""

from typing import Any

from workbench.device.vulkan import vk
from workbench.device.vulkan.vk import NULL, ffi
from workbench.khronos.vulkan import STRUCTS
from workbench.spirv.types import round_up

_HEADER_BYTES = ffi.sizeof("VkBaseOutStructure")
_ALIGNMENT = ffi.alignof("VkBaseOutStructure")


class FlatStructs:
    """An array of structs of one type. `pointer` is valid while this lives."""

    def __init__(self, name: str, count: int = 1) -> None:
        kind, self._members = STRUCTS[name]
        self._stride = round_up(_HEADER_BYTES + 4 * len(self._members), _ALIGNMENT)
        self._memory = ffi.new("char[]", self._stride * max(count, 1))
        self.pointer = ffi.cast("VkBaseOutStructure *", self._memory)
        for index in range(count):
            ffi.cast("VkBaseOutStructure *", self._memory + index * self._stride).sType = kind

    def read(self, index: int = 0) -> dict[str, int]:
        return dict(zip(self._members, self._words(index)[0 : len(self._members)], strict=True))

    def clear(self, member: str) -> None:
        self._words(0)[self._members.index(member)] = 0

    def _words(self, index: int) -> Any:
        return ffi.cast("uint32_t *", self._memory + index * self._stride + _HEADER_BYTES)


def listed(instance: vk.Handle, physical: vk.Handle, name: str) -> list[dict[str, int]]:
    """A physical device's list of `name`, from the function that is named after that struct."""
    getter = f"vkGetPhysicalDevice{name.removeprefix('Vk')}"
    function = vk.function(instance, getter, "VkResult(*)(VkPhysicalDevice, uint32_t *, void *)")
    count = ffi.new("uint32_t *")
    vk.check(function(physical, count, NULL), f"listing {name}")
    room = vk.bounded(count[0], name)
    structs = FlatStructs(name, room)
    vk.check(function(physical, count, structs.pointer), f"listing {name}")
    return [structs.read(index) for index in range(vk.bounded(count[0], name, room))]
