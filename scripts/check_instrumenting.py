"""Check that ExecuTorch's and ggml's shaders can be instrumented, and run unchanged when they are.

It takes a build of ggml that was made with workbench-glslc.
"""

import argparse
import random
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import check_executorch
import check_ggml
import numpy as np

import workbench as wb
from workbench.instrument.launches import Extent, LaunchInfo
from workbench.sanitizer.passes.sanitizing import Sanitizing
from workbench.shader.instrumenting import files_of, instrumented
from workbench.tracer.passes.tracing import Tracing

Call = tuple[wb.Shader, dict[Any, Any], dict[str, Any]]
UNSET = "cannot run until its constants are set"


def outcome(shader: wb.Shader) -> str:
    """Both passes on an imagined dispatch. The pipeline ends in the validator."""
    interface = shader.interface
    if interface.awaited:
        return UNSET
    places = [(each.set, each.binding) for each in interface.bindings]
    launch = LaunchInfo(
        entry=interface.entry,
        constants=shader.specialization,
        files=files_of(shader),
        local_size=shader.local_size,
        groups=(4, 2, 1),
        base=(0, 0, 0),
        free_binding=max((binding for _, binding in places), default=0) + 1,
        descriptors=dict.fromkeys(places, 1),
        extents=[Extent(number, 0, 4096, 0, True) for number in range(len(places))],
        bound={place: range(number, number + 1) for number, place in enumerate(places)},
        images=[],
        first_images={},
        subgroup_size=32,
        on_cpu=False,
    )
    try:
        unseen = instrumented(shader, Sanitizing, launch)[1].unseen
        instrumented(shader, Tracing, launch)
    except wb.WorkbenchError as fault:
        print(f"{shader.name}: {fault}"[:400])
        return re.sub(r"\d+", "N", str(fault).replace(shader.name, "it").splitlines()[0])[:160]
    return f"leaves {', '.join(sorted({*unseen.values()}))} unchecked" if unseen else "valid"


def executorch_calls(library: wb.Library) -> Iterator[Call]:
    x = np.random.default_rng(0).standard_normal((3, 5, 7, 4)).astype(np.float32)
    shared = {"t_in": x, "t_out": np.zeros_like(x), "minimum": -1, "maximum": 1}
    for name in ("sigmoid", "clamp"):
        on_buffers = library[f"{name}_float_buffer"].specialize(local_size=8)
        yield on_buffers, shared | {"numel": x.size}, {"size": x.size}
        on_textures = library[f"{name}_float_texture3d"].specialize(local_size=8)
        yield on_textures, shared | {"out_limits": (7, 5, 3, 0)}, {"size": (7, 5, 3)}


def ggml_calls(variants: wb.Library) -> Iterator[Call]:
    rows, columns = 6, 1000
    x = np.random.default_rng(0).standard_normal(rows * columns).astype(np.float32)
    for name, constants, own in (
        ("l2_norm_f32", {}, {}),
        ("norm_f32", {}, {}),
        ("group_norm_f32", {}, {}),
        ("argmax_f32", {0: 64}, {"data_d": np.zeros(rows, np.int32)}),
        ("sum_rows_f32", {0: 64}, {"data_d": np.zeros(rows, np.float32), "weight": 1}),
        ("soft_max_f32", {0: 64}, {"data_b": x, "data_c": x, "scale": 1}),
        ("cumsum_f32", {0: 64, 1: wb.devices()["subgroup_size"].iloc[0]}, {}),
    ):
        shader = variants[name].specialize(constants)
        sizes = {"KX": columns, "KY": rows, "n_cols": columns, "nrows_x": rows, "param1": 1e-5}
        sizes |= {"ne": x.size, "ne00": columns, "ne01": rows, "ne10": columns, "ne11": rows}
        sizes |= dict.fromkeys(["ne02", "ne03", "ne12", "ne13", "nb00", "nb10"], 1)
        sizes |= dict.fromkeys(["nb01", "nb11"], columns)
        # With these, ggml's fast divisions all give 0, and an element's index is its offset.
        sizes |= dict.fromkeys(["ne0_Ls", "ne1_Ls"], 0x1F1F1F) | {"ne0_12L": 31, "ne0_1L": 31}
        sizes |= {"nb11": 1} if name == "sum_rows_f32" else {}
        args = {key: sizes.get(key, 0) for key in shader.push_constants["name"]}
        yield shader, args | {"data_a": x, "data_d": np.zeros_like(x)} | own, {"groups": rows}


def is_unchanged_and_sound(shader: wb.Shader, args: dict[Any, Any], launch: Any) -> bool:
    plain, result = shader.run(args, **launch), shader.sanitize(args, **launch)
    print(result)
    wrote = any(np.any(each) for each in plain.values())
    same = all(np.allclose(result.outputs[k], v, rtol=1e-5, atol=1e-6) for k, v in plain.items())
    return wrote and same and result.sound and not result.unchecked


def main(executorch: str, ggml: str, build: str, sample: int) -> int:
    library = wb.Registry().load_library(Path(executorch, check_executorch.SHADERS))
    variants = check_ggml.library_of(ggml, build)
    chosen, results = random.Random(0), {}
    for project, own in (("ExecuTorch", library), ("ggml", variants)):
        names = chosen.sample(sorted(own), min(sample, len(own)))
        counts = Counter(outcome(own[name]) for name in names)
        for reason, count in counts.most_common():
            print(f"{count:6,} {reason}")
        claim = f"{counts['valid']:,} variants of {project} are valid, and none is not"
        results[claim] = counts["valid"] > 0 and counts.keys() <= {"valid", UNSET}
    for call in (*executorch_calls(library), *ggml_calls(variants)):
        results[f"{call[0].name} is unchanged and sound"] = is_unchanged_and_sound(*call)
    for claim, holds in results.items():
        print("ok    " if holds else "FAILED", claim)
    return int(not all(results.values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("executorch", help="ExecuTorch at commit cff6f4dd")
    parser.add_argument("ggml", help="ggml at commit d99724f2")
    parser.add_argument("build", help="its build folder")
    parser.add_argument("--sample", type=int, default=200, help="variants of each to instrument")
    try:
        sys.exit(main(**vars(parser.parse_args())))
    except wb.WorkbenchError as fault:
        sys.exit(str(fault))
