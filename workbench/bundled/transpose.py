"""The operator transpose."""

from typing import Any, ClassVar

import numpy as np

from workbench.bundled.shapes import (
    Args,
    ceil_div,
    check_workgroup,
    folded,
    has_defines,
    shape_of,
    uniform,
)
from workbench.runnables.shader import Shader

_ORDERING = ("HIGH", "WIDE", "THREADS")


class Transpose:
    """x.T, in row-major order."""

    variants = (
        "workbench/transpose_naive",
        "workbench/transpose_tiled",
        "workbench/transpose_ordered",
    )
    shader: ClassVar = {"catchall": variants[1], "nvidia": variants[2]}
    output = "y"
    rtol = atol = 0.0
    gpu_sizes: ClassVar = {"rows": 8192}

    def space(shader: Shader) -> Args:
        if has_defines(shader, *_ORDERING):
            return {"HIGH": [16, 32, 64], "WIDE": [32, 64, 128], "THREADS": [128, 256, 512]}
        if "TILE" in shader.defines:
            return {"TILE": [16, 32, 64], "STEP": [1, 2, 4, 8, 16]}
        return {"local_size_x": [4, 8, 16, 32], "local_size_y": [4, 8, 16, 32]}

    def sample(rows: int = 1024, columns: int = 0) -> Args:
        return {"x": uniform(rows, columns or rows)}

    def arguments(x: Any) -> Args:
        rows, columns = shape_of(x, 2, "x")
        y = np.zeros((columns, rows), np.float32)
        return {"x": x, "y": y, "rows": rows, "columns": columns}

    def launch(shader: Shader, args: Args) -> Args:
        if has_defines(shader, *_ORDERING):
            check_workgroup(shader, shader.defines["THREADS"])
            down = ceil_div(args["rows"], shader.defines["HIGH"])
            return {"groups": (down, *folded(ceil_div(args["columns"], shader.defines["WIDE"])))}
        width, height = (shader.defines.get("TILE", side) for side in shader.local_size[:2])
        return {"groups": (ceil_div(args["columns"], width), ceil_div(args["rows"], height))}

    def reference(x: Any) -> Any:
        return np.ascontiguousarray(x.T, np.float32)

    def bytes(x: Any) -> int:
        return int(8 * x.size)
