"""The operator attention."""

from typing import Any, ClassVar

import numpy as np

from workbench.bundled.shapes import Args, ceil_div, check_workgroup, has_defines, shape_of, uniform
from workbench.data.configs import Config
from workbench.errors import ArgumentError
from workbench.runnables.shader import Shader
from workbench.workload.steps import Step


class Attention:
    """softmax(q @ k.T / sqrt(dim)) @ v for each head, in one dispatch.

    q is (heads, queries, dim), and k and v are (heads, keys, dim), all in half precision. With
    `causal`, the last query sees all keys, and each one before it sees one fewer.
    """

    variants = ("workbench/attention_naive", "workbench/attention_cooperative")
    shader: ClassVar = {"catchall": variants[0], "nvidia": variants[1]}
    falls_back = True
    output = "o"
    set_by_launch = ("DIM",)
    gpu_sizes: ClassVar = {"heads": 32, "queries": 2048, "dim": 128}

    def space(shader: Shader) -> Args:
        if "BQ" in shader.defines:
            return {"BQ": [64, 128, 256], "WQ": [16, 32], "BK": [32, 64], "WK": [16, 32, 64]}
        return {"local_size_x": [32, 64, 128, 256]}

    def where(shader: Shader, config: Config) -> bool:
        c = Config(shader.defines | config)
        return "BK" not in config or bool(c.WK <= c.BK)

    def sample(
        heads: int = 2, queries: int = 128, keys: int = 0, dim: int = 64, causal: int = 0
    ) -> Args:
        """Inputs whose scores spread as a trained model's do. `keys` defaults to `queries`."""
        q = 6 * uniform(heads, queries, dim)
        k, v = (uniform(heads, keys or queries, dim, seed=seed) for seed in (1, 2))
        inputs: Args = {
            "q": q.astype(np.float16),
            "k": k.astype(np.float16),
            "v": v.astype(np.float16),
        }
        return inputs | {"causal": True} if causal else inputs

    def arguments(q: Any, k: Any, v: Any, causal: bool = False) -> Args:
        (heads, queries, dim), keys = shape_of(q, 3, "q"), shape_of(k, 3, "k")[1]
        if not np.shape(k) == np.shape(v) == (heads, keys, dim):
            raise ArgumentError(
                f"For q of shape {np.shape(q)}, k and v must both be ({heads}, keys, {dim}), "
                f"not {np.shape(k)} and {np.shape(v)}."
            )
        if not dim or keys < max(queries if causal else 0, 1):
            raise ArgumentError(
                f"Each query must see a key with values in it, but k has shape {np.shape(k)}"
                f"{f' and {queries} queries are causal' if causal else ''}."
            )
        sizes = {"queries": queries, "keys": keys, "causal": causal}
        return {"q": q, "k": k, "v": v, "o": np.zeros((heads, queries, dim), np.float16), **sizes}

    def launch(shader: Shader, args: Args) -> list[Step]:
        heads, queries, dim = args["o"].shape
        if dim != shader.defines["DIM"]:
            shader = shader.configure({"DIM": dim})
        if has_defines(shader, "BQ", "WQ", "LANES"):
            d = Config(shader.defines)
            check_workgroup(shader, d.BQ // d.WQ * d.LANES)
        each = shader.defines.get("BQ", shader.local_size[0])
        return [Step(shader, args, groups=(ceil_div(queries, each), heads))]

    def reference(q: Any, k: Any, v: Any, causal: bool = False) -> Any:
        (_, queries, dim), keys = q.shape, k.shape[1]
        q, k, v = (each.astype(np.float16).astype(np.float32) for each in (q, k, v))
        o = np.zeros(q.shape, np.float32)
        for head in range(len(o)):
            scores = q[head] @ k[head].T
            if causal:
                scores[~np.tri(queries, keys, keys - queries, bool)] = -np.inf
            scores -= scores.max(axis=1, keepdims=True)
            np.exp(scores * np.float32(dim**-0.5), out=scores)
            o[head] = scores @ v[head] / scores.sum(axis=1, keepdims=True)
        return o

    def flops(q: Any, k: Any, causal: bool = False, **_: Any) -> int:
        """The FLOPs of the two products, without the scores that are masked."""
        (heads, queries, dim), keys = q.shape, k.shape[1]
        hidden = queries * (queries - 1) // 2 if causal else 0
        return int(4 * heads * dim * (queries * keys - hidden))

    def bytes(q: Any, k: Any, **_: Any) -> int:
        return int(4 * (q.size + k.size))
