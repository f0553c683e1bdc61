"""The operator convolve."""

from typing import Any, ClassVar

import numpy as np

from workbench.bundled.shapes import Args, ceil_div, check_workgroup, has_defines, shape_of, uniform
from workbench.errors import ArgumentError
from workbench.runnables.shader import Shader
from workbench.workload.steps import Step

_SHUFFLING = ("COLUMNS", "SUBGROUPS", "LANES")


class Convolve:
    """An RGBA image filtered with an odd square of weights, which are not flipped."""

    variants = (
        "workbench/convolve_naive",
        "workbench/convolve_rows",
        "workbench/convolve_shuffled",
    )
    shader: ClassVar = {"catchall": variants[1], "nvidia": variants[2]}
    output = "filtered"
    set_by_launch = ("RADIUS",)
    gpu_sizes: ClassVar = {"height": 4096}

    def space(shader: Shader) -> Args:
        if has_defines(shader, *_SHUFFLING):
            return {"COLUMNS": [2, 4, 6, 8, 12, 16], "SUBGROUPS": [1, 2, 4, 8]}
        rows = {"ROWS": [2, 4, 8, 16]} if "ROWS" in shader.defines else {}
        return {"local_size_x": [8, 16, 32, 64], "local_size_y": [1, 2, 4, 8], **rows}

    def sample(height: int = 256, width: int = 0) -> Args:
        return {
            "image": uniform(height, width or height, 4, low=0),
            "weights": uniform(5, 5, low=0),
        }

    def arguments(image: Any, weights: Any) -> Args:
        shape, (rows, columns) = shape_of(image, 3, "image"), shape_of(weights, 2, "weights")
        if rows != columns or rows % 2 == 0:
            raise ArgumentError(f"weights must be an odd square, not {rows} by {columns}.")
        return {"image": image, "weights": weights, "filtered": np.zeros(shape, np.float32)}

    def launch(shader: Shader, args: Args) -> list[Step]:
        (height, width, _), radius = args["filtered"].shape, np.shape(args["weights"])[0] // 2
        if radius != shader.defines["RADIUS"]:
            shader = shader.configure({"RADIUS": radius})
        if has_defines(shader, *_SHUFFLING):
            defines = shader.defines
            check_workgroup(shader, defines["LANES"] * defines["SUBGROUPS"])
            across = ceil_div(width, defines["COLUMNS"] * defines["SUBGROUPS"])
            down = ceil_div(height, defines["LANES"] - 2 * radius)
            return [Step(shader, args, groups=(across, down))]
        return [Step(shader, args, size=(width, ceil_div(height, shader.defines.get("ROWS", 1))))]

    def reference(image: Any, weights: Any) -> Any:
        (height, width, _), radius = image.shape, len(weights) // 2
        padded = np.pad(image, ((radius, radius), (radius, radius), (0, 0)), "edge")
        total = np.zeros(image.shape, np.float32)
        for (y, x), weight in np.ndenumerate(weights):
            total += weight * padded[y : y + height, x : x + width]
        return total

    def flops(image: Any, weights: Any) -> int:
        return int(2 * image.size * weights.size)

    def bytes(image: Any, **_: Any) -> int:
        return int(8 * image.size)
