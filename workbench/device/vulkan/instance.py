"""The Vulkan instance, and the validation layer's messages."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from workbench.device.vulkan import vk
from workbench.device.vulkan.vk import NULL, c, ffi, lib
from workbench.errors import SetupError, ValidationError
from workbench.khronos.vulkan import VERSION
from workbench.spirv.validity import broken_rule
from workbench.system.libraries import library_file, preload
from workbench.text import printable_lines
from workbench.toolchain.driver import Driver
from workbench.toolchain.search import validation_layer_dirs

API_VERSION = VERSION[0] << 22 | VERSION[1] << 12
_LAYER = "VK_LAYER_KHRONOS_validation"
_PORTABILITY = "VK_KHR_portability_enumeration"
# Only extensions that the driver offers are switched on, but the layer may be older than they are.
_NEWER_THAN_THE_LAYER = re.compile(
    r"vkCreateDevice\(\).*(unknown VkStructureType|is not a known extension string)"
)
# By their ids, warnings of how the layer has set itself up, and of its own printf.
_ABOUT_THE_LAYER = re.compile("WARNING-Setting|VALIDATION-SETTINGS|DEBUG-PRINTF|WARNING-cache")
_OF_SPIRV = "spirv-val"


class Instance:
    """An instance that sees the devices of one `Driver`, and lives until `cleanup` closes."""

    def __init__(self, driver: Driver, validation: bool, cleanup: ExitStack) -> None:
        self.validates = validation
        self.messages: list[str] = []
        self._excused: set[str] = set()
        with vk.site.environment(_variables(driver, validation)):
            self.handle = self._create(validation)
            self.devices: list[Any] = []
            if not self.handle:
                return
            cleanup.callback(lib.vkDestroyInstance, self.handle, NULL)
            if validation:
                self._listen(cleanup)
            count = ffi.new("uint32_t *")
            # The loader reports an error, not zero, when no driver finds its hardware.
            if lib.vkEnumeratePhysicalDevices(self.handle, count, NULL) == c.VK_SUCCESS:
                function = lib.vkEnumeratePhysicalDevices
                self.devices = vk.listed(function, "VkPhysicalDevice", self.handle)

    def _create(self, validation: bool) -> Any:
        listed = vk.listed(
            lib.vkEnumerateInstanceExtensionProperties, "VkExtensionProperties", NULL
        )
        portable = any(vk.text(each.extensionName) == _PORTABILITY for each in listed)
        extensions = [_PORTABILITY] if portable else []
        if validation:
            extensions.append("VK_EXT_debug_utils")
        info = vk.struct(
            "VkInstanceCreateInfo",
            flags=c.VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR if portable else 0,
            pApplicationInfo=vk.struct("VkApplicationInfo", apiVersion=API_VERSION),
            enabledLayerCount=int(validation),
            ppEnabledLayerNames=vk.strings([_LAYER]),
            enabledExtensionCount=len(extensions),
            ppEnabledExtensionNames=vk.strings(extensions),
        )
        handle = ffi.new("VkInstance *")
        result = lib.vkCreateInstance(info, NULL, handle)
        if result == c.VK_ERROR_LAYER_NOT_PRESENT and not vk.site.is_here:
            raise SetupError(
                f"{vk.site.address} lacks the validation layer. Install it there, or switch the "
                "option vulkan.validation off."
            )
        if result == c.VK_ERROR_LAYER_NOT_PRESENT:
            raise SetupError(
                "The validation layer is missing or cannot be loaded. Run `workbench setup "
                "--validation`. With isolation 'none' it must also suit this process's libstdc++."
            )
        if result == c.VK_ERROR_INCOMPATIBLE_DRIVER:
            return NULL
        vk.check(result, "creating the instance")
        return handle[0]

    def _listen(self, cleanup: ExitStack) -> None:
        def hear(name: str, said: str) -> None:
            if not (_ABOUT_THE_LAYER.search(name) or _NEWER_THAN_THE_LAYER.search(said)):
                self.messages.append(printable_lines(said))

        self._callback = vk.site.listener(hear)
        info = vk.struct(
            "VkDebugUtilsMessengerCreateInfoEXT",
            messageSeverity=c.VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT
            | c.VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT,
            messageType=c.VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
            pfnUserCallback=self._callback,
        )
        messenger = ffi.new("VkDebugUtilsMessengerEXT *")
        create = vk.function(self.handle, "vkCreateDebugUtilsMessengerEXT")
        vk.check(create(self.handle, info, NULL, messenger), "starting validation")
        destroy = vk.function(self.handle, "vkDestroyDebugUtilsMessengerEXT")
        cleanup.callback(destroy, self.handle, messenger[0], NULL)

    @contextmanager
    def excusing(self) -> Iterator[None]:
        """Excuse the rules of SPIR-V that are broken in this block, until `raise_messages`."""
        vk.site.finish()
        earlier = len(self.messages)
        yield
        vk.site.finish()
        self._excused |= {broken_rule(e) for e in self.messages[earlier:] if _OF_SPIRV in e}

    def raise_messages(self) -> None:
        """Raise what the validation layer has said since the last call."""
        own = [
            e for e in self.messages if _OF_SPIRV not in e or broken_rule(e) not in self._excused
        ]
        self.messages.clear()
        self._excused.clear()
        if own:
            said = "\n".join(list(dict.fromkeys(own))[:5])
            raise ValidationError(f"The validation layer reports:\n{said}")


def _variables(driver: Driver, validation: bool) -> dict[str, str]:
    """The environment that steers the loader. Another machine finds its own drivers and layers."""
    values = dict(driver.environment)
    if driver.manifest:
        values |= {"VK_DRIVER_FILES": driver.manifest, "VK_ICD_FILENAMES": driver.manifest}
    if validation:
        values["VK_KHRONOS_VALIDATION_VALIDATE_SYNC"] = "true"
        # The layer would fall silent about a rule after ten messages, excused ones included.
        values["VK_KHRONOS_VALIDATION_ENABLE_MESSAGE_LIMIT"] = "false"
        folders = validation_layer_dirs() if vk.site.is_here else []
        if folders and "VK_LAYER_PATH" not in os.environ:
            values["VK_LAYER_PATH"] = str(folders[0])
            # The manifest names the library without a folder.
            preload(folders[0].parents[2] / "lib" / library_file("VkLayer_khronos_validation"))
    return values
