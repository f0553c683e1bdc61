"""The operator matvec_q4."""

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
from workbench.data.foreign_tensors import Tensors
from workbench.data.values import check_array_size
from workbench.errors import ArgumentError
from workbench.runnables.shader import Shader
from workbench.workload.residents import Buffer

_BLOCK = 32
_BLOCKING = ("ROWS", "DOWN", "ACROSS")
_ROWS_AT_ONCE = 256
"""The reference unpacks this many, so that it never holds the whole matrix as floats."""


class MatvecQ4:
    """W @ x, where W has 4 bits for each weight and a scale for each block of 32.

    `weights` is uint8, of shape (rows, blocks, 16), and `scales` is float16, of shape
    (rows, blocks). These are the two parts of ggml's Q4_0 blocks: byte j holds weight j in its low
    half and weight j + 16 in its high half, and a weight is (its 4 bits - 8) * the scale.
    """

    variants = ("workbench/matvec_q4_naive", "workbench/matvec_q4_blocked")
    shader = "workbench/matvec_q4_blocked"
    output = "y"
    gpu_sizes: ClassVar = {"rows": 32768, "columns": 8192}

    def space(shader: Shader) -> Args:
        if has_defines(shader, *_BLOCKING):
            return {"ROWS": [2, 4, 8, 16], "DOWN": [1, 2, 4, 8], "ACROSS": [32, 64]}
        return {"local_size_x": [32, 64, 128, 256]}

    def sample(rows: int = 512, columns: int = 1024) -> Args:
        blocks, rest = divmod(columns, _BLOCK)
        if rest:
            raise ValueError(f"columns must be a multiple of {_BLOCK}.")
        check_array_size([rows, blocks, 16], 1, "The sample")
        return {
            "weights": np.random.default_rng(0).integers(0, 256, (rows, blocks, 16), np.uint8),
            "scales": (uniform(rows, blocks, seed=1) / 8).astype(np.float16),
            "x": uniform(columns, seed=2),
        }

    def arguments(weights: Any, scales: Any, x: Any) -> Args:
        (rows, blocks), (columns,) = shape_of(scales, 2, "scales"), shape_of(x, 1, "x")
        weights = Tensors().arguments({"weights": weights})["weights"]
        dtype = getattr(weights, "dtype", type(weights).__name__)
        if np.shape(weights) != (rows, blocks, 16) or dtype != np.uint8:
            raise ArgumentError(
                f"For scales of shape {(rows, blocks)}, weights must be uint8 of shape "
                f"{(rows, blocks, 16)}, not {dtype} of shape {np.shape(weights)}."
            )
        if columns != blocks * _BLOCK:
            raise ArgumentError(f"A row has {blocks * _BLOCK} weights, but x has {columns} values.")
        if not isinstance(weights, Buffer):
            weights = np.ascontiguousarray(weights).view(np.uint32)
        elif not weights.storage.untyped:
            raise ArgumentError(
                "The shaders read weights as words, so their buffer must hold its very bytes: "
                "make it with wb.buffer(weights, raw=True)."
            )
        arrays = {"weights": weights, "scales": scales, "x": x, "y": np.zeros(rows, np.float32)}
        return arrays | {"rows": rows, "blocks": blocks}

    def launch(shader: Shader, args: Args) -> Args:
        if not has_defines(shader, *_BLOCKING):
            return {"size": args["rows"]}
        check_workgroup(shader, shader.defines["ACROSS"] * shader.defines["DOWN"])
        each = shader.defines["ROWS"] * shader.defines["DOWN"]
        return {"groups": folded(ceil_div(args["rows"], each))}

    def reference(weights: Any, scales: Any, x: Any) -> Any:
        y, halves = np.zeros(len(weights)), x.astype(np.float64).reshape(-1, 2, 16)
        for start in range(0, len(y), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            low, high = weights[part] & 15, weights[part] >> 4
            sums = np.einsum("rbj,bj->rb", low, halves[:, 0]) - 8 * halves.sum(axis=(1, 2))
            sums += np.einsum("rbj,bj->rb", high, halves[:, 1])
            y[part] = (sums * scales[part].astype(np.float16)).sum(axis=1)
        return y

    def flops(weights: Any, **_: Any) -> int:
        return int(4 * weights.size)

    def bytes(weights: Any, scales: Any, x: Any) -> int:
        return int(weights.size + 2 * scales.size + 4 * (x.size + len(weights)))
