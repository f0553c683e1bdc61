"""The common names of counters, which mean the same on every GPU that has the figure."""

from typing import NamedTuple


class CommonCounter(NamedTuple):
    unit: str
    hardware: str = ""
    """The part of the GPU whose use it gives, as `Counters.units` labels it."""


STALLS = ("memory", "shared_memory", "barrier", "pipe", "load_store_queue", "dependency")
"""What a subgroup can wait for. Each has the counter `stall_<reason>`."""

COMMON = {
    "dram_read_bytes": CommonCounter("bytes"),
    "dram_write_bytes": CommonCounter("bytes"),
    "dram_throughput": CommonCounter("%", "memory"),
    "l2_bytes": CommonCounter("bytes"),
    "l2_hit_rate": CommonCounter("%"),
    "l2_throughput": CommonCounter("%", "L2 cache"),
    "l1_hit_rate": CommonCounter("%"),
    "l1_throughput": CommonCounter("%", "L1 and shared memory"),
    "bank_conflicts": CommonCounter("conflicts"),
    "instructions": CommonCounter("instructions"),
    "issue_slots": CommonCounter("%", "issue slots"),
    "pipe_fma": CommonCounter("%", "FMA pipe"),
    "pipe_alu": CommonCounter("%", "ALU pipe"),
    "pipe_fp16": CommonCounter("%", "FP16 pipe"),
    "pipe_fp64": CommonCounter("%", "FP64 pipe"),
    "pipe_special": CommonCounter("%", "special function pipe"),
    "pipe_load_store": CommonCounter("%", "load/store pipe"),
    "pipe_matrix": CommonCounter("%", "matrix pipe"),
    "active_cores": CommonCounter("%"),
    "achieved_occupancy": CommonCounter("%"),
    "active_lanes": CommonCounter("lanes"),
    "subgroups": CommonCounter("subgroups"),
    "clock": CommonCounter("MHz"),
} | {f"stall_{reason}": CommonCounter("%") for reason in STALLS}
"""In the order in which a result lists them. docs/counters.md says what each means."""
