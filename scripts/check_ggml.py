"""Check every variant of ggml's Vulkan shaders on this machine's GPU, and run its matmul.

Needs a C++ compiler, for ggml's own shader generator.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import ml_dtypes
import numpy as np

import workbench as wb

SHADERS = "src/ggml-vulkan/vulkan-shaders"
# Stands in for glslc. The generator's fifth argument is the output.
RECORDER = '#!/bin/sh\nprintf "%s\\n" "$@" > "$5.args"\n: > "$5"\n: > "${5%/*}/out.cpp.d"\n'
MATMULS = {"matmul_f16_cm2": np.float16, "matmul_bf16_cm2": ml_dtypes.bfloat16}


def commands(folder: Path) -> dict[str, list[str]]:
    """By variant, the arguments that the generator gives glslc when that supports everything."""
    source = folder / "vulkan-shaders-gen.cpp"
    switches = [f"-D{each}" for each in set(re.findall(r"\w+_GLSLC_SUPPORT", source.read_text()))]
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        generator, recorder = work / "generator", work / "glslc"
        subprocess.run(
            ["c++", "-std=c++17", "-pthread", *switches, source, "-o", generator], check=True
        )
        recorder.write_text(RECORDER)
        recorder.chmod(0o755)
        places = [
            "--output-dir",
            name,
            "--target-cpp",
            f"{name}/out.cpp",
            "--target-hpp",
            "out.hpp",
        ]
        for shader in folder.glob("*.comp"):
            subprocess.run(
                [generator, "--glslc", recorder, "--source", shader, *places], check=True
            )
        return {
            each.name.removesuffix(".spv.args"): each.read_text().splitlines()
            for each in sorted(work.glob("*.args"))
        }


def load(words: list[str]) -> wb.Shader:
    return wb.load(
        words[2],
        target_env=words[1].removeprefix("--target-env="),
        optimize="performance" if "-O" in words else "none",
        defines=dict(each[2:].split("=", 1) for each in words if each.startswith("-D")),
    )


def outcome(words: list[str]) -> str:
    """Without the shader's name or any number, so that equal reasons can be counted."""
    try:
        load(words).inspect()
    except wb.WorkbenchError as fault:
        reason = str(fault).splitlines()[0].replace(Path(words[2]).stem, "It")
        return f"{type(fault).__name__}: " + re.sub(r"\b\d+(x\d+)*\b", "N", reason)[:120]
    return "statistics"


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


def main(checkout: str) -> int:
    variants = commands(Path(checkout, SHADERS).resolve())
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        counts = Counter(pool.map(outcome, variants.values()))
    for reason, count in counts.most_common():
        print(f"{count:6,} {reason}")
    faults = ("CrashError", "CompileError", "SpirvError", "DeviceLostError", "TimedOutError")
    is_sound = counts["statistics"] > 0 and not any(each.startswith(faults) for each in counts)
    results = {f"none of {len(variants):,} variants crashes or fails to compile": is_sound}
    for name, dtype in MATMULS.items():
        # Few drivers have the extension behind this define, and these two do not use it.
        words = [each for each in variants[name] if "DECODE_VECTOR" not in each]
        error = matmul_error(load(words), dtype)
        results[f"{name} matches NumPy to {error:.1e} of the largest value"] = error < 1e-4
    for claim, holds in results.items():
        print("ok    " if holds else "FAILED", claim)
    return int(not all(results.values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", help="ggml at commit d99724f2")
    try:
        sys.exit(main(**vars(parser.parse_args())))
    except wb.WorkbenchError as fault:
        sys.exit(str(fault))
