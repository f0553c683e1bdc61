"""Check every variant of ggml's Vulkan shaders against glslc, and on this machine's GPU.

It takes a build that was made with workbench-glslc, as docs/builds.md describes.
"""

import argparse
import os
import re
import shlex
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np

import workbench as wb
from workbench.compiler.glslc import run_tool
from workbench.toolchain.search import programs

SHADERS = "src/ggml-vulkan/vulkan-shaders"
MODULES = "src/ggml-vulkan/vulkan-shaders.spv"
MATMULS = {"matmul_f16_cm2": np.float16, "matmul_bf16_cm2": ml_dtypes.bfloat16}


def library_of(checkout: str, build: str) -> wb.Library:
    folder, commands = Path(checkout, SHADERS), Path(build, MODULES, "workbench-commands.txt")
    return wb.Registry().load_library(folder, commands=commands.resolve())


def differing(library: wb.Library, build: str) -> list[str]:
    """The variants that are not, byte for byte, what the real glslc makes of their commands."""
    glslc = programs("glslc")[0]

    def differs(line: str) -> str:
        words = shlex.split(line)[4:]  # After "cd FOLDER && glslc".
        name = Path(words[words.index("-o") + 1]).stem
        words[words.index("-o") + 1] = "-"
        if "-MD" in words:
            del words[words.index("-MD") : words.index("-MD") + 3]
        real = run_tool([glslc, *words])[0]
        return name * (real != library[name].spirv)

    lines = Path(build, MODULES, "workbench-commands.txt").read_text().splitlines()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(filter(None, pool.map(differs, lines)))


def reasons(library: wb.Library) -> Counter[str]:
    """On the default device. Without names and numbers, so that equal ones can be counted."""
    rows = wb.inspect(library, progress=True).frame.itertuples()
    said = (f"{row.status} {row.message.replace(row.shader, 'It')}" for row in rows)
    return Counter(re.sub(r"\b\d+(x\d+)*\b", "N", each).splitlines()[0][:130] for each in said)


def matmul_error(shader: wb.Shader, dtype: type, n: int = 2048) -> float:
    """The largest error, as a share of the largest value."""
    a, b = np.random.default_rng(0).standard_normal((2, n, n)).astype(dtype)
    # The shader declares A's bfloat16 values as integers.
    args = {"data_a": a.tobytes(), "data_b": b, "data_d": np.zeros((n, n), np.float32)}
    args |= dict.fromkeys(["M", "N", "K", "stride_a", "stride_b", "stride_d"], n)
    args |= dict.fromkeys(["batch_stride_a", "batch_stride_b", "batch_stride_d"], n * n)
    args |= dict.fromkeys(["num_batches", "ne02", "ne12", "broadcast2", "broadcast3"], 1)
    args |= {"base_work_group_z": 0, "k_split": n, "padded_N": n}
    tiles = {"BLOCK_SIZE": 256, "BM": 128, "BN": 256, "BK": 64}
    got = shader.specialize(tiles).run(args, groups=(n // 128, n // 256))["data_d"]
    wanted = b.astype(np.float64) @ a.astype(np.float64).T
    return float(np.abs(got - wanted).max() / np.abs(wanted).max())


def main(checkout: str, build: str, no_gpu: bool) -> int:
    library = library_of(checkout, build)
    compiled = library.compile(progress=True)
    built = {each.stem for each in Path(build, MODULES).glob("*.spv")}
    loaded = {name for name, each in compiled.items() if isinstance(each, wb.Shader)}
    results = {f"{len(loaded):,} of the build's {len(built):,} variants load": loaded == built}
    others = differing(library, build)
    results[f"{len(others)} differ from glslc's own {' '.join(others[:5])}"] = not others
    if not no_gpu:
        counts = reasons(library)
        for reason, count in counts.most_common():
            print(f"{count:6,} {reason}")
        faults = ("crashed", "compile_error", "device_lost", "timed_out")
        results["none crashes"] = not any(each.startswith(faults) for each in counts)
        for name, dtype in MATMULS.items():
            # Few drivers have the extension behind this define, and these two do not use it.
            shader = library[name].configure({"GGML_VULKAN_COOPMAT2_DECODE_VECTOR": wb.UNDEFINED})
            error = matmul_error(shader, dtype)
            results[f"{name} matches NumPy to {error:.1e} of the largest value"] = error < 1e-4
    for claim, holds in results.items():
        print("ok    " if holds else "FAILED", claim)
    return int(not all(results.values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", help="ggml at commit d99724f2")
    parser.add_argument("build", help="its build folder")
    parser.add_argument("--no-gpu", action="store_true", help="only load and compare them")
    try:
        sys.exit(main(**vars(parser.parse_args())))
    except wb.WorkbenchError as fault:
        sys.exit(str(fault))
