"""What the sanitizer costs, regions' shares, and the trace's model against Nsight Compute."""

import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import workbench as wb
from benchmarks import twins
from benchmarks.figures import Figure, median_seconds
from benchmarks.kernels import SIZES

_SIDES = (512, 501)
"""The second leaves rows out of line with sectors, and subgroups partly idle."""
_COUNTERS = {
    ("buffer", "read", "requests"): "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
    ("buffer", "write", "requests"): "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum",
    ("buffer", "read", "sectors"): "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    ("buffer", "write", "sectors"): "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
    ("shared", "read", "rounds"): "smsp__sass_l1tex_data_pipe_lsu_wavefronts_mem_shared_op_ld.sum",
    ("shared", "write", "rounds"): "smsp__sass_l1tex_data_pipe_lsu_wavefronts_mem_shared_op_st.sum",
}
_QUARTERS = """#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Y { float y[]; };
float work(float a, uint rounds) { for (uint k = 0; k < rounds; k++) a = sin(a) + 1; return a; }
void main() {
    float a = y[gl_GlobalInvocationID.x];
    // wb:region quarter
    a = work(a, 500);
    // wb:end
    y[gl_GlobalInvocationID.x] = work(a, 1500);
}
"""


def sanitizing(_arguments: Namespace) -> Iterator[Figure]:
    for name, sizes in SIZES.items():
        operator = wb.registry.operator(name)
        inputs = operator.sample(**sizes)
        for variant in operator.frame["shader"]:
            steps = wb.Sequence(operator.steps(shader=variant, **inputs))
            plain_us, call_s = steps.profile().median_us, median_seconds(steps.run, 1)
            started = time.perf_counter()
            steps.sanitize()
            first_s = time.perf_counter() - started
            steps.profile()  # The device has had time to lower its clock.
            started = time.perf_counter()
            result = steps.sanitize()
            again_s = time.perf_counter() - started
            assert result.sound, result
            note = (
                f"plain {plain_us:,.0f} µs; the call {again_s:.2f} s, {first_s:.2f} s at first, "
                f"against run's {call_s:.2f} s. {' '.join(result.unchecked)}"
            )
            label = f"Sanitizing {variant.rpartition('/')[2]}"
            yield Figure(label, result.device_us / plain_us, "x", at_most=30, note=note)


def region_shares(_arguments: Namespace) -> Iterator[Figure]:
    regions = wb.compile(_QUARTERS).regions({"y": np.zeros(1 << 16, np.float32)}, size=1 << 16)
    share = regions.frame.set_index("region")["share_percent"]["quarter"]
    name = "a region with 25% of the work: its share's error"
    yield Figure(name, abs(share - 25), "points", at_most=5, note=f"{share:.1f}%")


def _modelled(trace: wb.Trace, memory: str, access: str, what: str) -> float:
    rows = trace.accesses.query("memory == @memory and access == @access")
    each = {"sectors": rows["sectors_per_request"], "rounds": rows["bank_conflict_ways"]}
    return float((rows["requests"] * each.get(what, 1)).sum())


def against_nsight(_arguments: Namespace) -> Iterator[Figure]:
    if not twins.can_count():
        yield Figure("The model against Nsight Compute", None, note="needs ncu and nvcc")
        return
    with tempfile.TemporaryDirectory() as folder:
        program = twins.build(Path(folder, "twins"))
        for n in _SIDES:
            counted = twins.counted(program, n, _COUNTERS.values())
            for (name, shader), row in zip(twins.shaders(n).items(), counted, strict=True):
                trace = shader.trace()
                pairs = {key: (_modelled(trace, *key), row[m]) for key, m in _COUNTERS.items()}
                gap = max(abs(ours - theirs) / max(theirs, 1) for ours, theirs in pairs.values())
                note = "; ".join(
                    f"{' '.join(key)} {ours:,.0f} against {theirs:,.0f}"
                    for key, (ours, theirs) in pairs.items()
                    if ours or theirs
                )
                yield Figure(f"{name} at {n}: the widest gap", 100 * gap, "%", at_most=2, note=note)
