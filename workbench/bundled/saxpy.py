"""The operator saxpy."""

from typing import Any, ClassVar

import numpy as np

from workbench.bundled.shapes import Args, ceil_div, folded, uniform
from workbench.errors import ArgumentError
from workbench.runnables.shader import Shader


class Saxpy:
    """a * x + y."""

    variants = ("workbench/saxpy", "workbench/saxpy_vec4")
    shader = "workbench/saxpy_vec4"
    output = "y"
    gpu_sizes: ClassVar = {"n": 1 << 25}
    space: ClassVar = {"local_size_x": [32, 64, 128, 256, 512, 1024]}

    def sample(n: int = 1 << 20) -> Args:
        return {"x": uniform(n), "y": uniform(n, seed=1), "a": 2.0}

    def arguments(x: Any, y: Any, a: float) -> Args:
        if np.shape(x) != np.shape(y):
            raise ArgumentError(f"x has shape {np.shape(x)}, but y has {np.shape(y)}.")
        return {"x": x, "y": y, "a": a, "n": np.size(x)}

    def launch(shader: Shader, args: Args) -> Args:
        each = shader.defines.get("VEC", 4)
        return {"groups": folded(ceil_div(args["n"], each * shader.local_size[0]))}

    def reference(x: Any, y: Any, a: float) -> Any:
        return a * x + y

    def flops(x: Any, **_: Any) -> int:
        return int(2 * x.size)

    def bytes(x: Any, **_: Any) -> int:
        return int(12 * x.size)
