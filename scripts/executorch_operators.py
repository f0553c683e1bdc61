"""ExecuTorch's operators as a user runs them. Each takes the library, a storage and its inputs.

The launches are those of the operators' C++. A convolution has shaders for textures only, and
is given a kernel of 3 by 5 here.
"""

import numpy as np

import workbench as wb
from workbench.executorch import Tensor, weights

LIMITLESS = {"out_min": 0.0, "out_max": 0.0}
"""What the variants without a clamp are given."""
ATTENTION = (
    "fused_sdpa_qk_tiled_{0}_{0}_float",
    "fused_sdpa_softmax_{0}_float",
    "fused_sdpa_av_tiled_{0}_{0}_float",
)


def zeros(*shape, packed="width"):
    return Tensor(np.zeros(shape, np.float32), packed=packed)


def tiles(*lengths):
    """One invocation for every four of each."""
    return [-(-each // 4) for each in lengths]


def tiles_of(tensor):
    """One invocation for every four by four of each matrix."""
    return *tiles(*tensor.sizes[:2]), tensor.sizes[2]


def sigmoid(library, storage, x):
    out = zeros(*x.shape)
    args = {"t_out": out, "t_in": Tensor(x), "minimum": 0, "maximum": 0}
    return library[f"sigmoid_float_{storage}"].run(args, out.limits)["t_out"]


def linear(library, storage, x, w, bias):
    name = "linear_bias" if storage == "buffer" else "linear_vec_bias"
    args = {"t_output": zeros(len(x), len(w)), "t_mat1": Tensor(x), "t_bias": Tensor(bias)}
    args |= {"t_weight_packed": weights(w, "linear"), "weight_B": 1, "alpha": 1, "beta": 1}
    shader = library[f"{name}_{storage}_texture2d_float"]
    return shader.run(args, tiles(len(w), len(x)))["t_output"]


def linear_4_bit(library, storage, x, w, scales, bias):
    args = {"t_output": zeros(len(x), len(w)), "t_input": Tensor(x), "t_bias": Tensor(bias)}
    args |= {"t_packed_int4_weight": weights(w, "linear_int4"), "t_weight_scales": Tensor(scales)}
    shader = library[f"linear_q4gsw_tiled_{storage}_texture2d_float"]
    shader = shader.specialize({"K4_per_group": x.shape[1] // len(scales) // 4})
    return shader.run(args, tiles(-(-len(w) // 2), len(x)))["t_output"]


def matmul(library, storage, a, b):
    args = {"t_output": zeros(*a.shape[:2], b.shape[2]), "t_mat1": Tensor(a), "t_mat2": Tensor(b)}
    shader = library[f"matmul{'_vec' * (storage != 'buffer')}_{storage}_float"]
    return shader.run(args, (*tiles(b.shape[2], a.shape[1]), len(a)))["t_output"]


def conv2d(library, _storage, x, w, bias):
    out, window = zeros(1, len(w), *x.shape[2:], packed="channels"), (5, 3)
    args = {"t_out": out, "t_in": Tensor(x, packed="channels"), "t_kernel": weights(w, "conv2d")}
    args |= {"t_bias": Tensor(bias), "kernel_size": window, "overlay_region": window, **LIMITLESS}
    args |= {"stride": (1, 1), "padding": (2, 1), "dilation": (1, 1)}
    args |= {"in_group_size": 4 * tiles(w.shape[1])[0]}
    return library["conv2d_float"].run(args, out.limits)["t_out"]


# Without padding: with it, this shader takes the wrong weights at the right edge.
def conv2d_depthwise(library, _storage, x, w, bias):
    out = zeros(*x.shape[:2], x.shape[2] - 2, x.shape[3] - 4, packed="channels")
    args = {"t_out": out, "t_in": Tensor(x, packed="channels"), "t_bias": Tensor(bias)}
    args |= {"t_kernel": weights(w, "conv2d_depthwise"), "in_group_size": 4, **LIMITLESS}
    args |= {"kernel_size": (5, 3), "overlay_region": (5, 3)}
    args |= {"stride": (1, 1), "padding": (0, 0), "dilation": (1, 1)}
    return library["conv2d_dw_float"].run(args, np.prod(out.limits))["t_out"]


def conv2d_pointwise(library, _storage, x, w, bias):
    out = zeros(1, len(w), *x.shape[2:], packed="channels")
    args = {"t_out": out, "t_in": Tensor(x, packed="channels"), "t_bias": Tensor(bias)}
    args |= {"t_weight_packed": weights(w, "conv2d_pointwise"), **LIMITLESS}
    args |= {"stride_h": 1, "stride_w": 1, "padding_h": 0, "padding_w": 0}
    return library["conv2d_pw_tiled_float"].run(args, tiles(len(w), x[0, 0].size))["t_out"]


# With the runtime's four rows to a workgroup, the last invocations return before a barrier.
def softmax(library, storage, x):
    out, source = ("out_buf", "in_buf") if storage == "buffer" else ("tout", "tin")
    shader = library[f"softmax_{storage}_float"].specialize(local_size=4)
    return shader.run({out: zeros(*x.shape), source: Tensor(x)}, (1, x.shape[1], len(x)))[out]


def layer_norm(library, storage, x, w, bias):
    out, rows = zeros(*x.shape), x.shape[:-1]
    args = {"t_out": out, "t_mean": zeros(*rows, 1), "t_rstd": zeros(*rows, 1), "epsilon": 1e-5}
    args |= {"t_in": Tensor(x), "t_weight": Tensor(w), "t_bias": Tensor(bias)}
    shader = library[f"native_layer_norm_{storage}_float"].specialize(local_size=64)
    return shader.run(args, (1, np.prod(rows)) if storage == "buffer" else out.limits)["t_out"]


def rms_norm(library, storage, x, w):
    args = {"t_out": zeros(*x.shape), "t_in": Tensor(x), "t_weight": Tensor(w), "epsilon": 1e-5}
    shader = library[f"rms_norm_{storage}_float"].specialize(local_size=64)
    return shader.run(args, (1, np.prod(x.shape[:-1])))["t_out"]


def row_sum(library, storage, x):
    out, source = zeros(*x.shape[:-1], 1), Tensor(x)
    if storage == "buffer":
        shader = library["sum_per_row_buffer_float"].specialize(local_size=64)
        return shader.run({"t_out": out, "t_in": source}, (1, out.array.size))["t_out"]
    shader = library["sum_float"].specialize(local_size=(4, 4))
    return shader.run({"tout": out, "tin": source}, out.limits)["tout"]


def broadcast_add(library, storage, x, other):
    out = zeros(*x.shape)
    args = {"t_out": out, "t_in": Tensor(x), "t_other": Tensor(other), "alpha": 1}
    return library[f"binary_add_{storage}_float"].run(args, out.limits)["t_out"]


def permute(library, storage, x):
    out, shader = zeros(*x.transpose(2, 0, 3, 1).shape), library[f"permute_{storage}_float"]
    if storage == "buffer":
        shader = shader.specialize({"permute_order": 0x76541302})
        return shader.run({"t_outp": out, "t_inp": Tensor(x)}, out.limits)["t_outp"]
    args = {"t_out": out, "t_in": Tensor(x), "permute_dims": (2, 0, 3, 1)}
    return shader.run(args, out.limits)["t_out"]


def attention(library, storage, q, k, v):
    qk, softmax, av = (library[each.format(storage)] for each in ATTENTION)
    a, p, out = (zeros(*q.shape[:2], width) for width in (k.shape[1], k.shape[1], v.shape[2]))
    q, k, rows = Tensor(q), Tensor(k), (1, *a.sizes[1:3])
    steps = wb.Sequence().add(qk, {0: a, 1: q, 2: k}, size=tiles_of(a))
    steps.add(softmax.specialize(local_size=64), {0: p, 1: a, 2: q.sizes, 3: k.sizes}, size=rows)
    return steps.add(av, {0: out, 1: p, 2: Tensor(v), 3: q.sizes}, size=tiles_of(out)).run()[0]
