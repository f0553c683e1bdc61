"""The operator scan."""

from typing import Any, ClassVar

import numpy as np

from workbench.bundled.shapes import Args, ceil_div, check_workgroup, folded, has_defines, shape_of
from workbench.data.values import check_array_size
from workbench.runnables.shader import Shader
from workbench.workload.steps import Step

_MOST_CHUNKS = 4096
_CHUNK_STEP = 4096
_LOOKING_BACK = ("PATIENCE", "LOADS")


class Scan:
    """The inclusive prefix sum of 32-bit unsigned integers, which wraps on overflow."""

    variants = ("workbench/scan_shared", "workbench/scan_subgroup", "workbench/scan_lookback")
    shader: ClassVar = {"catchall": variants[1], "nvidia": variants[2]}
    output = "y"
    gpu_sizes: ClassVar = {"n": 1 << 26}

    def space(shader: Shader) -> Args:
        counts = [1, 2, 4, 8, 16] if has_defines(shader, *_LOOKING_BACK) else [1, 2, 4, 8]
        loads = {"LOADS": counts} if "LOADS" in shader.defines else {}
        return {"local_size_x": [64, 128, 256, 512, 1024], **loads}

    def sample(n: int = 1 << 18) -> Args:
        check_array_size([n], 4, "The sample")
        return {"x": np.random.default_rng(0).integers(0, 50, n, np.uint32)}

    def arguments(x: Any) -> Args:
        (n,) = shape_of(x, 1, "x")
        chunk = max(ceil_div(n, _MOST_CHUNKS * _CHUNK_STEP), 1) * _CHUNK_STEP
        totals = np.zeros(_MOST_CHUNKS, np.uint32)
        return {"x": x, "y": np.zeros(n, np.uint32), "totals": totals, "n": n, "chunk": chunk}

    def launch(shader: Shader, args: Args) -> list[Step]:
        if has_defines(shader, *_LOOKING_BACK):
            return _in_one_pass(shader, args)
        groups = ceil_div(args["n"], args["chunk"])
        return [Step(shader, args | {"phase": phase}, groups=groups) for phase in (0, 1)]

    def reference(x: Any) -> Any:
        return np.cumsum(x, dtype=np.uint32)

    def bytes(x: Any) -> int:
        """The least that any scan moves. All but `scan_lookback` read the input twice."""
        return int(8 * x.size)


def _in_one_pass(shader: Shader, args: Args) -> list[Step]:
    check_workgroup(shader, shader.local_size[0])
    tiles = ceil_div(args["n"], 4 * shader.defines["LOADS"] * shader.local_size[0])
    own = {key: args[key] for key in ("x", "y", "n")}
    own |= {"states": np.zeros(2 * max(tiles, 1), np.uint32), "tiles": tiles}
    return [
        Step(shader, own | {"phase": 0}, size=tiles),
        Step(shader, own | {"phase": 1}, groups=folded(tiles)),
    ]
