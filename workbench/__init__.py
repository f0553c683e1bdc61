"""Shader Workbench: compile, run, time and inspect Vulkan compute shaders.

`__init__.pyi` lists the public names. Each is imported on first use, so that importing this
package loads neither Vulkan nor Jupyter nor matplotlib, and workers start without NumPy.
"""

import importlib
import sys
from typing import Any

__version__ = "0.1.0"

# The stub's lines of the form "from MODULE import NAME as NAME" are the one list of public names.
with open(f"{__file__}i", encoding="utf-8") as _stub:
    _IMPORTS = [line.split() for line in _stub if line.startswith("from workbench")]
_MODULES = {name: module for _, module, _, name, _, _ in _IMPORTS}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'workbench' has no attribute {name!r}")
    if _MODULES[name] == "workbench":
        return importlib.import_module(f"workbench.{name}")
    value = globals()[name] = getattr(importlib.import_module(_MODULES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)


def load_ipython_extension(shell: Any) -> None:
    """Add the `%%shader` magic. Importing the package in a notebook does so too."""
    from workbench.magics import register

    register(shell)


if (_shell := getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()) is not None:
    load_ipython_extension(_shell)
