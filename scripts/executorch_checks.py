"""ExecuTorch's operators against NumPy, and our tensors against its own packing shaders."""

import inspect
from itertools import product

import executorch_operators as ops
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import workbench as wb
from workbench.executorch import Tensor, weights

MOST_LINES = 6
SHAPES = [(5,), (3, 7), (6, 3, 5), (2, 5, 3, 7)]
DTYPES = {"float": "f4", "half": "f2", "int32": "i4", "int8": "i1", "uint8": "u1"}
generator = np.random.default_rng(0)


def normal(*shape):
    return generator.standard_normal(shape).astype(np.float32)


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def windows(x):
    """Of 3 by 5, around each element."""
    return sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (2, 2)]), (3, 5), (2, 3))


def convolved(subscripts, prepare=windows):
    return lambda x, w, bias: np.einsum(subscripts, prepare(x), w) + bias[:, None, None]


def normalised(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


def cases():
    """Each operator with its inputs and its reference.

    The sizes are odd, except where a shader reads a buffer's rows as whole vectors.
    """
    x, image = normal(3, 5, 7), normal(1, 6, 7, 9)
    codes = generator.integers(-8, 8, (12, 48))
    yield ops.sigmoid, [normal(2, 3, 5, 7)], lambda x: 1 / (1 + np.exp(-x))
    yield ops.linear, [normal(7, 13), normal(11, 13), normal(11)], lambda x, w, b: x @ w.T + b
    yield (
        ops.linear_4_bit,
        [normal(7, 48), codes, normal(3, 12), normal(12)],
        lambda x, w, scales, bias: x @ (w.T * scales.repeat(16, 0)) + bias,
    )
    yield ops.matmul, [x, normal(3, 7, 9)], np.matmul
    yield ops.conv2d, [image, normal(5, 6, 3, 5), normal(5)], convolved("nchwij,ocij->nohw")
    yield (
        ops.conv2d_depthwise,
        [image, normal(6, 1, 3, 5), normal(6)],
        convolved("nchwij,ckij->nchw", lambda x: sliding_window_view(x, (3, 5), (2, 3))),
    )
    yield (
        ops.conv2d_pointwise,
        [image, normal(5, 6, 1, 1), normal(5)],
        convolved("nchw,ocij->nohw", np.asarray),
    )
    yield ops.softmax, [x], softmax
    yield ops.layer_norm, [x, normal(7), normal(7)], lambda x, w, b: normalised(x) * w + b
    yield (
        ops.rms_norm,
        [x, normal(7)],
        lambda x, w: x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * w,
    )
    yield ops.row_sum, [x], lambda x: x.sum(-1, keepdims=True)
    yield ops.broadcast_add, [normal(2, 3, 5, 7), normal(3, 1, 7)], np.add
    yield ops.permute, [normal(2, 3, 5, 7)], lambda x: x.transpose(2, 0, 3, 1)
    yield (
        ops.attention,
        [normal(3, 7, 20), normal(3, 12, 20), normal(3, 12, 20)],
        lambda q, k, v: softmax(q @ k.swapaxes(1, 2)) @ v,
    )


def operators(library):
    results, longest = {}, 0
    for run, inputs, reference in cases():
        longest = max(longest, len(inspect.getsourcelines(run)[0]) - 1)
        for storage in ["texture3d"] + ["buffer"] * ("conv2d" not in run.__name__):
            got, wanted = run(library, storage, *inputs), reference(*inputs)
            is_right = got.shape == wanted.shape and np.allclose(got, wanted, 1e-4, 1e-4)
            results[f"{run.__name__} on a {storage} matches NumPy"] = is_right
    return results | {f"the longest takes {longest} lines": longest <= MOST_LINES}


def repacking(library):
    """One set of tensors through each storage, dtype and packing, broadcast along each axis."""
    x, rows = normal(2, 3, 5, 7), []
    space = {"DTYPE": ["float", "half"], "PACKING": ["width", "height", "channels"]}
    for storage, shape in product(("texture3d", "buffer"), [(3, 5, 1), (3, 1, 7), (2, 1, 5, 7)]):
        out, other = Tensor(0 * x), normal(*shape)
        args = {"t_out": out, "t_in": Tensor(x), "t_other": Tensor(other), "alpha": 1}
        how = {"expect": {"t_out": x + other}, "atol": 0.01, "sanitize": False, "progress": False}
        with wb.option_context("profiler", "max_time_s", 0.01):
            swept = wb.sweep(library[f"binary_add_{storage}_float"], space, args, out.limits, **how)
        rows += list(swept.frame["status"])
    return {f"{rows.count('ok')} of {len(rows)} repacked additions are right": set(rows) == {"ok"}}


def packing(library):
    """The runtime's shader lays a plain array out, and the workbench reads that back."""
    agreed = []
    storages = ("buffer", "texture3d", "texture2d")
    for (name, dtype), storage, packed, shape in product(
        DTYPES.items(), storages, ("width", "height", "channels"), SHAPES
    ):
        if storage == "texture2d" and len(shape) > 2:
            continue
        x = generator.integers(1, 100, shape).astype(dtype)
        out = Tensor(np.zeros_like(x), storage, packed)
        family = "buffer" if storage == "buffer" else f"image_{storage}"
        got = library[f"nchw_to_{family}_{name}_{name}"].run({0: out, 1: x.ravel()}, out.limits)
        agreed.append(np.array_equal(got[0], x))
    for packed, shape in product(("4w", "4c", "4c1w", "4w4c", "4h4w"), SHAPES[2:]):
        x = generator.integers(-128, 128, shape, np.int8)
        words = np.pad(x.ravel(), (0, -x.size % 4)).view(np.int32)
        out = Tensor(np.zeros_like(x), "buffer", packed)
        got = library["nchw_to_int8x4_buffer"].run({0: out, 1: words}, out.meta["ndim_numel"][1])
        agreed.append(np.array_equal(got[0], x))
        args = {0: np.zeros_like(words), 1: Tensor(x, "buffer", packed)}
        agreed.append(np.array_equal(library["int8x4_buffer_to_nchw"].run(args, x.size)[0], words))
    return {f"{sum(agreed)} of {len(agreed)} tensors are laid out as the runtime's": all(agreed)}


def prepacking(library):
    """The runtime's shaders for weights, against `weights`."""

    def agrees(shader, ours, source, size, **others):
        out = Tensor(np.zeros_like(ours.array), "texture2d")
        if "original_sizes" in others:  # These two make a texture that is packed by channels.
            height, width = ours.shape[0], ours.shape[1] // 4
            out = Tensor(np.zeros((4, height, width), np.float32), "texture2d", "channels")
        got = library[shader].run({0: out, 1: source.ravel(), **others}, size)[0]
        got = got.transpose(1, 2, 0).reshape(ours.shape) if got.ndim == 3 else got
        return np.array_equal(got, ours.array)

    w, codes = normal(11, 13), generator.integers(-8, 8, (13, 24))
    pairs = ((codes[:, ::2] + 8) | (codes[:, 1::2] + 8) << 4).astype(np.uint8).view(np.uint32)
    kernel, depthwise, size = normal(5, 6, 3, 2), normal(6, 1, 3, 2), (16, 16)
    linear = {"N": 11, "K": 13, "B": 1, "is_transposed": 1}
    int4 = {"qmat2_sizes": (0, 0, 0, 0), "orig_sizes": (24, 13)}
    found = {
        "linear": ("pack_fp_linear_weight_texture2d_float_float", w, w, linear),
        "linear_int4": ("pack_q4_linear_weight_texture2d", codes, pairs, int4),
    }
    for kind, name, each in (("conv2d", "", kernel), ("conv2d_depthwise", "dw_", depthwise)):
        sizes = {"original_sizes": each.shape[::-1]}
        found[kind] = (f"conv2d_{name}prepack_weights_float_float", each, each, sizes)
    return {
        f"{kind} weights are as the runtime packs them": agrees(
            shader, weights(array, kind), source, size, **others
        )
        for kind, (shader, array, source, others) in found.items()
    }
