"""The operators matmul and matmul_half."""

from typing import Any, ClassVar

import numpy as np

from workbench.bundled.shapes import Args, ceil_div, check_workgroup, has_defines, shape_of, uniform
from workbench.data.configs import Config
from workbench.data.values import check_array_size
from workbench.errors import ArgumentError
from workbench.runnables.shader import Shader
from workbench.workload.steps import Step


def _is_pipelined(shader: Shader) -> bool:
    return shader.name == "matmul_pipelined" and "UNROLL_STEPS" in shader.source


def _takes_aligned(shader: Shader) -> bool:
    """Whether it is `matmul_half_pipelined`, or made like it."""
    tiled = has_defines(shader, "BM", "BN", "WM", "WN", "LANES", "SHAPE")
    return tiled and "ALIGNED" in shader.constants


def _invocations(c: Config) -> int:
    """The size of a workgroup whose subgroups, or else invocations, each have a block."""
    if "WM" in c:
        return int(c.BM // c.WM * (c.BN // c.WN) * c.LANES)
    return int(c.BM // c.TM * (c.BN // c.TN))


class _Product:
    dtype: Any
    output = "c"
    set_by_launch = ("ALIGNED",)
    gpu_sizes: ClassVar = {"m": 2048}

    @classmethod
    def sample(cls, m: int = 256, n: int = 0, k: int = 0) -> Args:
        """Two random matrices. `n` and `k` default to `m`."""
        check_array_size([m, n or m], 8, "The product")
        a, b = uniform(m, k or m), uniform(k or m, n or m, seed=1)
        return {"a": a.astype(cls.dtype), "b": b.astype(cls.dtype)}

    @classmethod
    def arguments(cls, a: Any, b: Any) -> Args:
        (m, k), (rows, n) = shape_of(a, 2, "a"), shape_of(b, 2, "b")
        if rows != k:
            raise ArgumentError(f"a has {k} columns, but b has {rows} rows.")
        return {"a": a, "b": b, "c": np.zeros((m, n), cls.dtype), "m": m, "n": n, "k": k}

    def launch(shader: Shader, args: Args) -> list[Step]:
        c = Config(shader.defines)
        if _takes_aligned(shader) or _is_pipelined(shader):
            check_workgroup(shader, _invocations(c))
        if _takes_aligned(shader):
            whole = args["k"] > 0 and args["k"] % (2 * c.SHAPE) == 0
            shader = shader.specialize({"ALIGNED": whole and args["n"] % 8 == 0})
        columns = shader.defines.get("BN", shader.local_size[0])
        rows = shader.defines.get("BM", shader.local_size[1])
        groups = ceil_div(args["n"], columns), ceil_div(args["m"], rows)
        return [Step(shader, args, groups=groups)]

    def reference(a: Any, b: Any) -> Any:
        return a.astype(np.float64) @ b.astype(np.float64)

    def flops(a: Any, b: Any) -> int:
        return int(2 * a.size * b.shape[1])

    @classmethod
    def bytes(cls, a: Any, b: Any) -> int:
        return int(np.dtype(cls.dtype).itemsize * (a.size + b.size + a.shape[0] * b.shape[1]))

    def space(shader: Shader) -> Args:
        blocks = {"BM": [32, 64, 128, 256], "BN": [32, 64, 128, 256]}
        if "WM" in shader.defines:
            tiles = {"BM": [64, 128, 256], "BN": [64, 128, 256], "BK": [16, 32, 64]}
            tiles |= {"WM": [32, 64], "WN": [32, 64], "SIDES": [1, 2]}
            return {key: values for key, values in tiles.items() if key in shader.defines}
        if _is_pipelined(shader):
            sides = [64, 128, 256]
            return {"BM": sides, "BN": sides, "BK": [8, 16], "TM": [8, 16], "TN": [8, 16]}
        if "TM" in shader.defines:
            return blocks | {"BK": [4, 8, 16, 32], "TM": [4, 8, 16], "TN": [4, 8, 16]}
        if "TILE" in shader.defines:
            return {"TILE": [4, 8, 16, 32]}
        return {"local_size_x": [8, 16, 32, 64], "local_size_y": [1, 4, 8, 16]}

    def where(shader: Shader, config: Config) -> bool:
        """Whether invocations share a tile's loads evenly, and their results fit in registers."""
        c = Config(shader.defines | config)
        if "WM" in c:
            threads, width = _invocations(c), 8
        elif "TM" in c:
            threads, width = _invocations(c) * (c.TM * c.TN <= 128), 4
        else:
            return True
        if _is_pipelined(shader) and (
            c.BN // c.TN % 8 or c.BM // c.TM % 4 or threads % (c.BN // 4)
        ):
            return False
        depth = c.BK if "BK" in c else 2 * c.SHAPE
        even = all(side * depth // width % max(threads, 1) == 0 for side in (c.BM, c.BN))
        return bool(32 <= threads <= 1024 and even)


class Matmul(_Product):
    """a @ b in single precision."""

    dtype = np.float32
    variants = ("workbench/matmul_naive", "workbench/matmul_tiled", "workbench/matmul_blocked")
    shader: ClassVar = {
        "catchall": variants[1],
        "amd": variants[2],
        "nvidia": "workbench/matmul_pipelined",
    }


class MatmulHalf(_Product):
    """a @ b on half-precision matrices, summed in single precision."""

    dtype = np.float16
    variants = (
        "workbench/matmul_half_naive",
        "workbench/matmul_half_cooperative",
        "workbench/matmul_half_pipelined",
    )
    shader: ClassVar = {"catchall": variants[0], "nvidia": variants[2]}
    falls_back = True
