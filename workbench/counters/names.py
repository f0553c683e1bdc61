"""The common names of counters, which mean the same on every GPU that has the figure."""

from typing import NamedTuple


class CommonCounter(NamedTuple):
    unit: str
    hardware: str = ""
    """The part of the GPU whose use it gives, as `Counters.units` labels it."""
    by_default: bool = True
    """Whether it is counted without being asked for. The others would take a pass each."""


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
    "subgroups": CommonCounter("subgroups", by_default=False),
    "clock": CommonCounter("MHz"),
    "stall_memory": CommonCounter("%"),
    "stall_barrier": CommonCounter("%"),
    "stall_shared_memory": CommonCounter("%", by_default=False),
    "stall_pipe": CommonCounter("%", by_default=False),
    "stall_load_store_queue": CommonCounter("%", by_default=False),
    "stall_dependency": CommonCounter("%", by_default=False),
}
"""In the order in which a result lists them. docs/counters.md says what each means."""
COMMON_SET = tuple(name for name, each in COMMON.items() if each.by_default)
