"""ggml's own shaders, from a checkout, with the defines and constants that it gives them on NVIDIA.

Where it chooses among several by the size, all are timed. The push constants are those of commit
d99724f2.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import workbench as wb
from benchmarks.figures import check_near

_SHADERS = "src/ggml-vulkan/vulkan-shaders"
_HALVES = {"FLOAT16": 1, "FLOAT_TYPE": "float16_t", "FLOAT_TYPEV2": "f16vec2"}
_HALVES |= {"FLOAT_TYPEV4": "f16vec4", "D_TYPE": "float", "D_TYPEV4": "vec4"}
_SINGLE_SUMS = {"ACC_TYPE": "float", "ACC_TYPEV2": "vec2", "ACC_TYPEV4": "vec4"}
_UNBATCHED = dict.fromkeys(["ne02", "ne12", "broadcast2", "broadcast3"], 1)
_UNUSED = np.zeros(4, np.float32)


class Rival(NamedTuple):
    label: str
    step: wb.Step
    result: Callable[[Any], Any]
    """From the outputs, the array in our operator's layout."""
    error: float
    """What its arithmetic may be off by, as a share of the result's norm."""


def times_us(checkout: Path, name: str, inputs: dict[str, Any], expected: Any) -> dict[str, float]:
    """Of each of ggml's shaders for this operator. Empty unless the device can run them all."""
    times = {}
    for label, step, result, error in rivals(checkout, name, inputs):
        try:
            outputs = step.shader.run(step.args, groups=step.groups)
        except wb.UnsupportedError:
            return {}
        check_near(result(outputs), expected, error, label)
        times[label] = step.shader.profile(step.args, groups=step.groups).median_us
    return times


def rivals(checkout: Path, name: str, inputs: dict[str, Any]) -> list[Rival]:
    makers: dict[str, Callable[..., Iterator[Rival]]] = {
        "matmul_half": _matmul_half,
        "matvec_q4": _matvec_q4,
        "attention": _attention,
    }
    return list(makers[name](checkout / _SHADERS, **inputs)) if name in makers else []


def _matmul_half(folder: Path, a: Any, b: Any) -> Iterator[Rival]:
    """It takes both factors with k along their rows, which suits the matrix units best."""
    (m, k), n = a.shape, b.shape[1]
    defines = _HALVES | _SINGLE_SUMS | {"DATA_A_F16": 1, "B_TYPE": "float16_t"}
    shader = wb.load(folder / "mul_mm_cm2.comp", defines=defines, target_env="vulkan1.3")
    args = {"data_a": wb.buffer(b.T.copy()), "data_b": wb.buffer(a)}
    args |= {"data_d": np.zeros((m, n), np.float32), "M": n, "N": m, "K": k, "padded_N": m}
    args |= {"stride_a": k, "stride_b": k, "stride_d": n, "k_split": k, **_UNBATCHED}
    args |= {"batch_stride_a": n * k, "batch_stride_b": m * k, "batch_stride_d": m * n}
    args |= {"base_work_group_z": 0, "num_batches": 1}
    for columns, rows, smaller in ((128, 256, True), (128, 128, False)):
        tiles = {"BLOCK_SIZE": 256, "BM": columns, "BN": rows, "BK": 64, "ALIGNED": 1}
        tuned = shader.specialize(tiles | {"enable_smaller_matrices": smaller})
        step = wb.Step(tuned, args, groups=(n // columns, m // rows))
        yield Rival(f"ggml mul_mm_cm2, {columns} × {rows}", step, lambda got: got["data_d"], 1e-3)


def _matvec_q4(folder: Path, weights: Any, scales: Any, x: Any) -> Iterator[Rival]:
    """mul_mat_vecq takes x in 8 bits. The dispatch that makes those is not counted against it."""
    rows, columns = len(weights), len(x)
    blocks = np.concatenate([scales[..., None].view(np.uint8), weights], axis=2)
    args = {0: wb.buffer(blocks, raw=True), 2: np.zeros(rows, np.float32), 3: _UNUSED, 4: _UNUSED}
    args |= {"ncols": columns, "stride_a": columns, "stride_b": columns, "stride_d": rows}
    args |= {"batch_stride_a": rows * columns, "batch_stride_b": columns, "batch_stride_d": rows}
    args |= {"fusion_flags": 0, "base_work_group_y": 0, **_UNBATCHED}
    common = {"DATA_A_Q4_0": 1, "D_TYPE": "float", "FLOAT_TYPE": "float", "FLOAT_TYPEV2": "vec2"}
    floats = {"B_TYPE": "float", "B_TYPEV2": "vec2", "B_TYPEV4": "vec4"}
    kinds = (
        ("mul_mat_vec", floats, x, 2, 1e-5),
        ("mul_mat_vecq", {"ACC_TYPE": "float"}, _as_q8_1(x), 1, 1e-2),
    )
    for name, defines, vector, each, error in kinds:
        for lanes, adding in ((32, "USE_SUBGROUP_ADD_NO_SHMEM"), (128, "USE_SUBGROUP_ADD")):
            shader = wb.load(folder / f"{name}.comp", defines=common | defines | {adding: 1})
            tuned = shader.specialize({"BLOCK_SIZE": lanes, "NUM_ROWS": each, "NUM_COLS": 1})
            step = wb.Step(tuned, args | {1: vector}, groups=rows // each)
            yield Rival(f"ggml {name}, {lanes} lanes", step, lambda got: got[2], error)


def _as_q8_1(x: Any) -> bytes:
    """Four blocks at a time: the scale and the sum of each, and then their 128 values."""
    blocks = x.reshape(-1, 4, 32)
    steps = np.abs(blocks).max(axis=2, keepdims=True) / 127
    values = np.round(blocks / steps)
    heads = np.concatenate([steps, steps * values.sum(axis=2, keepdims=True)], axis=2)
    parts = (heads.astype(np.float16).view(np.int8), values.astype(np.int8))
    return bytes(np.hstack([each.reshape(len(blocks), -1) for each in parts]).tobytes())


def _attention(folder: Path, q: Any, k: Any, v: Any) -> Iterator[Rival]:
    """With scores in single precision, as llama.cpp asks for. It sums the values in half."""
    (heads, queries, dim), keys = q.shape, k.shape[1]
    defines = _HALVES | _SINGLE_SUMS | {"DATA_A_IQ4_NL": 1, "Q_TYPE": "float"}
    shader = wb.compile(
        # The compiler knows an extension that few drivers have, and half precision does not use.
        (folder / "flash_attn_cm2.comp")
        .read_text()
        .replace("#ifdef GL_NV_cooperative_matrix_decode_vector", "#if 0"),
        name="flash_attn_cm2",
        include_dirs=folder,
        defines=defines,
        target_env="vulkan1.3",
    )
    half = 1  # The number of ggml's type.
    constants = {"WorkGroupSize": 128, "Br": 64, "Bc": 64, "HSK": dim, "HSV": dim}
    tuned = shader.specialize(constants | {"FaTypeK": half, "FaTypeV": half})
    tensors = (q.astype(np.float32), k, v, _UNUSED, _UNUSED)
    args: dict[Any, Any] = {at: wb.buffer(each, raw=True) for at, each in enumerate(tensors)}
    args |= {5: np.zeros((queries, heads, dim), np.float32), 6: np.zeros(4, np.uint32)}
    args |= {"N": queries, "KV": keys, "ne1": heads, "ne2": queries, "nem1": queries}
    args |= dict.fromkeys(["neq2", "nek2", "nev2"], heads)
    args |= dict.fromkeys(["ne3", "neq3", "nek3", "nev3", "nem2", "nem3", "gqa_ratio", "k_num"], 1)
    for at, each in enumerate(tensors[:3]):
        args |= {f"nb{at}1": dim, f"nb{at}2": each[0].nbytes, f"nb{at}3": each.nbytes}
    args |= dict.fromkeys(["max_bias", "logit_softcap", "m0", "m1", "mask_n_head_log2"], 0)
    args |= {"scale": dim**-0.5, "split_kv": keys}
    step = wb.Step(tuned, args, groups=(queries // 64, heads))
    yield Rival("ggml flash_attn_cm2", step, lambda got: got[5].swapaxes(0, 1), 1e-2)
