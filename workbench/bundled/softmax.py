"""The operator softmax."""

from typing import Any, ClassVar

import numpy as np

from workbench.bundled.shapes import Args, folded, shape_of, uniform
from workbench.runnables.shader import Shader


class Softmax:
    """The softmax of each row."""

    variants = ("workbench/softmax_naive", "workbench/softmax_registers")
    shader = "workbench/softmax_registers"
    output = "y"
    gpu_sizes: ClassVar = {"rows": 8192, "columns": 4096}

    def space(shader: Shader) -> Args:
        held = {"HELD": [1, 2, 4, 8, 16]} if "HELD" in shader.defines else {}
        return {"local_size_x": [64, 128, 256, 512, 1024], **held}

    def sample(rows: int = 256, columns: int = 1024) -> Args:
        return {"x": 4 * uniform(rows, columns)}

    def arguments(x: Any) -> Args:
        rows, columns = shape_of(x, 2, "x")
        y = np.zeros((rows, columns), np.float32)
        return {"x": x, "y": y, "rows": rows, "columns": columns}

    def launch(shader: Shader, args: Args) -> Args:
        rows = args["rows"] if args["columns"] else 0
        return {"groups": folded(rows)} if "HELD" in shader.defines else {"size": rows}

    def reference(x: Any) -> Any:
        powers = np.exp(x - x.max(axis=1, keepdims=True))
        return (powers / powers.sum(axis=1, keepdims=True, dtype=np.float64)).astype(np.float32)

    def flops(x: Any) -> int:
        return int(5 * x.size)

    def bytes(x: Any) -> int:
        return int(8 * x.size)
