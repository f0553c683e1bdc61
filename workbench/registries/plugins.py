"""The libraries that fill the global registry: the bundled one, then installed packages'."""

import warnings
from pathlib import Path
from types import ModuleType
from typing import Any

GROUP = "shader_workbench.libraries"
_BUNDLED = "workbench"


def load_into(registry: Any) -> None:
    """Load every entry point's library: a function of the registry, a package, or a folder."""
    from importlib.metadata import entry_points

    points = sorted(entry_points(group=GROUP), key=lambda point: point.name != _BUNDLED)
    if not points or points[0].name != _BUNDLED:
        warnings.warn(
            "The bundled operators are missing. Install the workbench again with pip.", stacklevel=1
        )
    for point in points:
        try:
            found = point.load()
            if callable(found):
                found(registry)
            else:
                folder = Path(found.__path__[0]) if isinstance(found, ModuleType) else found
                registry.load_library(folder, point.name)
        except Exception as fault:  # Another's package must not take the registry down.
            warnings.warn(f"The shader library {point.name!r} did not load: {fault}", stacklevel=1)
