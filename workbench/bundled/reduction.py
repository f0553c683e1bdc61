"""The operator sum."""

from typing import Any, ClassVar

import numpy as np

from workbench.bundled.shapes import Args, ceil_div, uniform
from workbench.runnables.shader import Shader
from workbench.workload.steps import Step

_MOST_PARTIALS = 4096
_ROUNDS = 4
"""How often a workgroup should go round its loop, to outweigh its final reduction."""


class Sum:
    """The sum of all elements, in two passes."""

    variants = ("workbench/reduce_tree", "workbench/reduce_subgroup")
    shader = "workbench/reduce_subgroup"
    output = "sums"
    gpu_sizes: ClassVar = {"n": 1 << 26}

    def space(shader: Shader) -> Args:
        loads = {"LOADS": [1, 2, 4, 8]} if "LOADS" in shader.defines else {}
        return {"local_size_x": [64, 128, 256, 512, 1024], **loads}

    def sample(n: int = 1 << 20) -> Args:
        return {"x": uniform(n, low=0)}

    def arguments(x: Any) -> Args:
        partials, total = np.zeros(_MOST_PARTIALS, np.float32), np.zeros(1, np.float32)
        return {"x": x, "n": np.size(x), "partials": partials, "total": total}

    def launch(shader: Shader, args: Args) -> list[Step]:
        each = shader.local_size[0] * 4 * shader.defines.get("LOADS", 1) * _ROUNDS
        groups = min(max(ceil_div(args["n"], each), 1), _MOST_PARTIALS)
        return [
            Step(shader, {"x": args["x"], "sums": args["partials"], "n": args["n"]}, groups=groups),
            Step(shader, {"x": args["partials"], "sums": args["total"], "n": groups}, groups=1),
        ]

    def reference(x: Any) -> Any:
        return np.array([x.sum(dtype=np.float64)])

    def flops(x: Any) -> int:
        return int(x.size)

    def bytes(x: Any) -> int:
        return int(4 * x.size)
