"""The workbench's own small shaders."""

from functools import cache

from workbench.kernel.kernel import Kernel, built
from workbench.kernel.recipes import make_recipe
from workbench.toolchain.paths import PACKAGE

PROBES = PACKAGE / "analysis" / "probes"


@cache
def probe(name: str) -> Kernel:
    path = PROBES / f"{name}.glsl"
    how = make_recipe(
        path.read_text(), path, {"target_env": "vulkan1.1", "optimize": "performance"}
    )
    return built(Kernel, how)
