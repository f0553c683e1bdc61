"""The operators in PyTorch on CUDA: as they are, and through `torch.compile`."""

import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.figures import check_near

_BY_LIBRARY = ("matmul", "matmul_half", "attention")
"""`torch.compile` would call the same kernels for these."""


def times_us(name: str, inputs: dict[str, Any], expected: Any) -> dict[str, float]:
    """Empty without PyTorch, without CUDA, or for an operator that it lacks."""
    try:
        import torch
    except ImportError:
        return {}
    function = _functions(torch).get(name)
    if function is None or not torch.cuda.is_available():
        return {}
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    forms = {"torch.cumsum" if name == "scan" else "PyTorch": function}
    if name not in _BY_LIBRARY:
        forms["torch.compile"] = torch.compile(function, dynamic=False)
    if name == "convolve":
        forms["PyTorch"] = partial(_by_conv2d, torch.nn.functional)
    times = {}
    for label, form in forms.items():
        tensors = {key: _on_gpu(torch, value) for key, value in inputs.items()}
        got = form(**tensors).cpu().numpy()
        check_near(got.view(np.uint32) if name == "scan" else got, expected, 1e-3, label)
        times[label] = _median_us(torch, form, tensors)
    return times


def _functions(torch: Any) -> dict[str, Callable[..., Any]]:
    functional = torch.nn.functional

    def convolve(image: Any, weights: Any) -> Any:
        radius, (height, width, _) = len(weights) // 2, image.shape
        rows, columns = (
            torch.arange(-radius, side + radius, device="cuda").clamp(0, side - 1)
            for side in (height, width)
        )
        padded, taps = image[rows][:, columns], range(len(weights))
        return sum(
            weights[y, x] * padded[y : y + height, x : x + width] for y in taps for x in taps
        )

    return {
        "saxpy": lambda x, y, a: y.add_(x, alpha=a),
        "sum": lambda x: x.sum(),
        "transpose": lambda x: x.T.contiguous(),
        "softmax": lambda x: torch.softmax(x, dim=1),
        "matmul": lambda a, b: a @ b,
        "matmul_half": lambda a, b: a @ b,
        "scan": lambda x: torch.cumsum(x, 0, dtype=torch.int32),
        "convolve": convolve,
        "attention": lambda q, k, v: functional.scaled_dot_product_attention(
            q[None], k[None], v[None]
        ),
    }


def _by_conv2d(functional: Any, image: Any, weights: Any) -> Any:
    """The library's own convolution. `torch.compile` does better with a sum that it can fuse."""
    padded = functional.pad(image.permute(2, 0, 1)[None], [len(weights) // 2] * 4, "replicate")
    filters = weights.expand(4, 1, *weights.shape)
    return functional.conv2d(padded, filters, groups=4)[0].permute(1, 2, 0)


def _on_gpu(torch: Any, value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    return torch.from_numpy(value.view(np.int32) if value.dtype == np.uint32 else value).cuda()


def _median_us(torch: Any, form: Callable[..., Any], tensors: dict[str, Any]) -> float:
    """Between two events. The GPU first spins, so that all are queued and no launch is timed."""
    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(80)]
    torch.cuda._sleep(1_000_000_000)
    for start, end in events:
        start.record()
        form(**tensors)
        end.record()
    torch.cuda.synchronize()
    return float(statistics.median(a.elapsed_time(b) for a, b in events[30:]) * 1000)
