"""How the common counters are made from those that Mesa's drivers list by name."""

from typing import NamedTuple


class Derivation(NamedTuple):
    """`scale` times the sum of the counters `terms`, divided by the sum of `divisors` if any."""

    terms: tuple[str, ...]
    scale: float = 1.0
    divisors: tuple[str, ...] = ()


def _sum(*terms: str, scale: float = 1.0, over: tuple[str, ...] = ()) -> Derivation:
    return Derivation(terms, scale, over)


# The scales are those of Mesa's own formulas for Perfetto, in src/freedreno/ds.
_BEAT_BYTES = 32
_SHADERS_BUSY = ("PERF_SP_BUSY_CYCLES",)

DERIVATIONS: dict[str, list[Derivation]] = {
    "dram_read_bytes": [
        _sum("VRAM read size"),
        _sum("GPU Memory Byte Read"),
        _sum("GTI Read Throughput"),
        _sum("SP Memory Read (Bytes)", "Texture Memory Read BW (Bytes)"),
        _sum("PERF_UCHE_VBIF_READ_BEATS_SP", "PERF_UCHE_VBIF_READ_BEATS_TP", scale=_BEAT_BYTES),
    ],
    "dram_write_bytes": [
        _sum("VRAM write size"),
        _sum("GPU Memory Byte Write"),
        _sum("GTI Write Throughput"),
    ],
    # Intel calls the cache in front of memory L3, and AMD the one in each core L0.
    "l2_bytes": [_sum("L3 Shader Throughput"), _sum("L3 Read", "L3 Write", scale=64)],
    "l2_hit_rate": [
        _sum("L2 cache hit ratio"),
        _sum("L3 Hit", scale=100, over=("L3 Hit", "L3 Miss")),
    ],
    "l1_hit_rate": [_sum("L0 cache hit ratio")],
    "bank_conflicts": [_sum("SLM Bank Conflict Count"), _sum("PERF_SP_LM_BANK_CONFLICTS")],
    "instructions": [
        _sum("Instructions"),
        _sum("XVE Inst Issued All"),
        _sum("PERF_SP_CS_INSTRUCTIONS"),
    ],
    # One vector pipe does both float and integer arithmetic, but on Intel's newer GPUs.
    "pipe_fma": [
        _sum("VALU Busy"),
        _sum("XVE Inst Executed ALU0 All Utilization"),
        _sum("% Time ALUs Working"),
        _sum("PERF_SP_ALU_WORKING_CYCLES", scale=50, over=_SHADERS_BUSY),
    ],
    "pipe_alu": [_sum("SALU Busy"), _sum("XVE Inst Executed ALU1 All Utilization")],
    "pipe_special": [
        _sum("% Time EFUs Working"),
        _sum("PERF_SP_EFU_WORKING_CYCLES", scale=50, over=_SHADERS_BUSY),
    ],
    "pipe_matrix": [_sum("XVE Inst Executed ALU2 All Utilization")],
    "active_cores": [_sum("% Shaders Busy")],
    "achieved_occupancy": [
        _sum("XVE Threads Occupancy All"),
        _sum("XVE Thread Occupancy"),
        _sum("EU Thread Occupancy"),
    ],
    "subgroups": [_sum("Waves"), _sum("CS Threads Dispatched")],
    "clock": [_sum("AVG GPU Core Frequency", scale=1e-6)],
}
"""By common name. The first derivation whose counters a driver lists is taken."""

TRUE_UNITS = {f"L{level} cache hit ratio": "%" for level in range(3)}
"""RADV lists these percentages as bytes."""
