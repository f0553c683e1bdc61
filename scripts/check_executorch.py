"""Check that ExecuTorch's operator shaders load unchanged, expand as upstream's do, and run.

Operators are held to NumPy, and tensors to what the runtime's own packing shaders make.
Then all are compiled for one target of each vendor.
"""

import argparse
import csv
import hashlib
import re
import sys
import time
from collections import Counter
from pathlib import Path

import executorch_checks

import workbench as wb

SHADERS = "backends/vulkan/runtime/graph/ops/glsl"
COUNT = 1153
# Of the sorted lines "variant hash", as ExecuTorch's own expander gives them.
DIGEST = "89f6632dd2d8ae507d4c9802a8a2316d046b58cfa6162102a4bc4639a745a6a6"
TARGETS = ("amd-navi21", "nvidia-ampere", "intel-bmg", "adreno-750", "mali-g610", "apple-m1")


def text_hash(source: str) -> str:
    """Of the text without comments and white space."""
    bare = re.sub(r"\s", "", re.sub(r"//[^\n]*|/\*.*?\*/", "", source, flags=re.DOTALL))
    return hashlib.sha256(bare.encode()).hexdigest()[:16]


def surveys(library: wb.Library) -> dict[str, bool]:
    """Print each target's time and outcomes."""
    results, working = {}, set(wb.targets()["name"])
    for target in TARGETS:
        if target not in working:
            print(f"{target} is left out. To get it: workbench setup --targets all")
            continue
        started = time.perf_counter()
        rows = wb.inspect(library, target, local_size=64).frame
        warned = (rows["warning"] != "").sum()
        print(f"{target}: {time.perf_counter() - started:.0f} s, {warned} with a warning")
        reasons = [
            f"{row.status} {row.message.replace(row.shader, 'It')}".splitlines()[0][:130]
            for row in rows.itertuples()
        ]
        for reason, count in Counter(reasons).most_common():
            print(f"{count:6,} {reason}")
        results[f"{target} has a row for each variant"] = set(rows["shader"]) == set(library.names)
    return results


def main(checkout: str, table: str | None, no_targets: bool) -> int:
    library = wb.Registry().load_library(Path(checkout, SHADERS))
    shaders = library.compile(progress=True)
    hashes = {}
    for name, shader in shaders.items():
        if isinstance(shader, wb.Shader):
            hashes[name] = text_hash(shader.source)
        else:
            print(f"{name}: {shader}")
    if table is not None:
        with open(table, newline="") as file:
            rows = csv.DictReader(file, delimiter="\t")
            expected = {row["variant"]: row["sha256_16"] for row in rows}
        for name in sorted({name for name, _ in expected.items() ^ hashes.items()}):
            print(f"{name}: {hashes.get(name)}, expected {expected.get(name)}")
    lines = "".join(f"{name} {value}\n" for name, value in sorted(hashes.items()))
    results = {
        f"{len(hashes):,} of {COUNT:,} variants compile": len(hashes) == len(shaders) == COUNT,
        "names and hashes match": hashlib.sha256(lines.encode()).hexdigest() == DIGEST,
        **executorch_checks.operators(library),
        **executorch_checks.repacking(library),
        **executorch_checks.packing(library),
        **executorch_checks.prepacking(library),
        **({} if no_targets else surveys(library)),
    }
    for claim, holds in results.items():
        print("ok    " if holds else "FAILED", claim)
    return int(not all(results.values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", help="ExecuTorch at commit cff6f4dd")
    parser.add_argument(
        "table",
        nargs="?",
        help="a TSV with the columns variant and sha256_16, to name the variants that differ; "
        "without one they are checked together, against one digest",
    )
    parser.add_argument("--no-targets", action="store_true", help="leave the vendors out")
    try:
        sys.exit(main(**vars(parser.parse_args())))
    except wb.WorkbenchError as fault:
        sys.exit(str(fault))
