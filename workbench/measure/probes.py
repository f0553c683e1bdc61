"""The workbench's own small shaders."""

from functools import cache
from pathlib import Path

from workbench.shader.building import built
from workbench.shader.kernel import Kernel
from workbench.shader.recipes import make_recipe

PROBES = Path(__file__).with_name("probe_shaders")


@cache
def probe(name: str) -> Kernel:
    path = PROBES / f"{name}.glsl"
    how = make_recipe(
        path.read_text(), path, {"target_env": "vulkan1.1", "optimize": "performance"}
    )
    return built(Kernel, how)
