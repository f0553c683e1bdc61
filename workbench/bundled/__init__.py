"""The operators of the bundled shaders, one to a file. Internal: reach them by the registry."""

import importlib

from workbench.api.registry import Registry
from workbench.toolchain.paths import bundled

_MODULES = ("saxpy", "reduction", "matmul", "transpose", "softmax", "scan", "convolution")


def register(registry: Registry) -> None:
    registry.load_library(bundled("shaders"), "workbench")
    for module in _MODULES:
        importlib.import_module(f"{__name__}.{module}")
