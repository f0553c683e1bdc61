"""How each common counter, or a metric that a user names, is worked out from a chip's metrics."""

import re
from typing import NamedTuple

from workbench.counters.names import COMMON
from workbench.counters.nvidia.chip import Chip
from workbench.errors import ArgumentError, UnsupportedError, suggest

OF_PEAK = ".avg.pct_of_peak_sustained_elapsed"
_LANES = 32
_SUFFIXES = re.compile(r"\.(sum|avg|min|max|ratio|pct|max_rate)(\.\w+)?$")
_UNITS = {"per_second": "{}/s", "per_cycle": "{}/cycle", "pct": "%", "ratio": "ratio"}


class Formula(NamedTuple):
    """A counter's value is `scale` times the largest of `metrics`, divided by `divisor` if any."""

    unit: str
    metrics: tuple[str, ...]
    divisor: str = ""
    scale: float = 1.0
    peak: str | float | None = None
    """The metric that is its percentage of the peak, or else the value that it has at the peak."""

    @property
    def needs(self) -> list[str]:
        others = (self.divisor, self.peak)
        return [*self.metrics, *(each for each in others if isinstance(each, str) and each)]


# Chips differ in their metrics. Of the names between bars, the first that a chip has is taken.
_TOTALS = {
    "dram_read_bytes": "dram__bytes_read | dram__bytes_op_read",
    "dram_write_bytes": "dram__bytes_write | dram__bytes_op_write",
    "l2_bytes": "lts__t_bytes",
    "bank_conflicts": "l1tex__data_bank_conflicts_pipe_lsu_mem_shared",
    "instructions": "sm__inst_executed",
}
_BUSIEST = {
    "dram_throughput": ["dram__bytes"],
    "l2_throughput": ["lts__t_sectors", "lts__t_requests", "lts__throughput"],
    "l1_throughput": [
        "l1tex__data_pipe_lsu_wavefronts",
        "l1tex__data_pipe_tex_wavefronts",
        "l1tex__lsu_writeback_active",
        "l1tex__m_l1tex2xbar_req_cycles_active",
        "l1tex__f_wavefronts",
    ],
    "issue_slots": ["sm__inst_executed"],
    # Integer multiplications have only the "heavy" half of this pipe.
    "pipe_fma": ["sm__inst_executed_pipe_fma", "sm__inst_executed_pipe_fmaheavy"],
    "pipe_alu": ["sm__inst_executed_pipe_alu"],
    "pipe_fp16": ["sm__inst_executed_pipe_fp16 | sm__inst_executed_pipe_fma_type_fp16"],
    "pipe_fp64": ["sm__pipe_fp64_cycles_active | sm__inst_executed_pipe_fp64"],
    "pipe_special": ["sm__inst_executed_pipe_xu"],
    "pipe_load_store": ["sm__inst_executed_pipe_lsu"],
    "pipe_matrix": ["sm__pipe_tensor_cycles_active"],
    "active_cores": ["sm__cycles_active"],
}
"""A unit is as busy as the busiest of its parts. The first part must be there."""
_L2_HIT_SCALES = {"GH100": 2.0}
"""The only L2 hit rate that fits one pass reads half of Nsight Compute's on this chip, and 50% for
data that is all in the cache. So it is not used on a chip where it has not been compared."""
_STALLS = {
    "stall_memory": "long_scoreboard | long_scoreboard_pipe_l1tex",
    "stall_shared_memory": "short_scoreboard",
    "stall_barrier": "barrier",
    "stall_pipe": "math_pipe_throttle",
    "stall_load_store_queue": "mio_throttle | mio_throttle_pipe_mio",
    "stall_dependency": "wait",
}


def _coarse_first(choices: str) -> str:
    """Put each choice's "realtime" twin before it. Those count coarsely, and many fit one pass."""
    return re.sub(r"\w+", r"\g<0>_realtime | \g<0>", choices)


class Formulas:
    """The formulas for one chip. They use only metrics that it can sample in a single pass."""

    def __init__(self, chip: Chip) -> None:
        self._chip = chip

    def named(self, name: str) -> Formula:
        """The formula for a common name or for one of NVIDIA's. Raises if the chip has none."""
        if name not in COMMON:
            return self._of_metric(name)
        if (formula := self.common(name)) is None:
            raise UnsupportedError(f"CUPTI cannot sample {name} on the chip {self._chip.name}.")
        return formula

    def common(self, name: str) -> Formula | None:
        """The formula for a common name, or None if the chip lacks what it needs."""
        formula = self._attempt(name, COMMON[name].unit)
        return formula if all(formula.metrics) else None

    def _attempt(self, name: str, unit: str) -> Formula:
        """The formula, with an empty name among its metrics if something is missing."""
        find = self.find

        def quotient(over: str, under: str, scale: float, peak: float | None) -> Formula:
            return Formula(unit, (over if under else "",), under, scale, peak)

        if name in _TOTALS:
            total, peak = (find(_TOTALS[name], suffix) for suffix in (".sum", OF_PEAK))
            return Formula(unit, (total,), peak=peak or None)
        if name in _BUSIEST:
            first, *others = (find(_coarse_first(each), OF_PEAK) for each in _BUSIEST[name])
            return Formula(unit, (first, *filter(None, others)), peak=100.0)
        if name in _STALLS:
            stalled = re.sub(r"\w+", r"smsp__warps_issue_stalled_\g<0>", _STALLS[name])
            return quotient(find(stalled, ".sum"), find("sm__warps_active", ".sum"), 100, None)
        if name == "l1_hit_rate":
            hits = find("l1tex__t_sectors_lookup_hit", ".sum")
            return quotient(hits, find("l1tex__t_sectors", ".sum"), 100, None)
        if name == "l2_hit_rate" and (scale := _L2_HIT_SCALES.get(self._chip.name)):
            rate = find("lts__average_t_sector_hit_rate_realtime", ".pct")
            return Formula(unit, (rate,), scale=scale)
        if name == "l2_hit_rate":
            hits = find("lts__t_sectors_lookup_hit_realtime", ".sum")
            return quotient(hits, find("lts__t_sectors_realtime", ".sum"), 100, None)
        if name == "achieved_occupancy":
            room = find("sm__warps_active", ".sum.peak_sustained_active")
            return quotient(find("sm__warps_active", ".sum"), room, 100, 100.0)
        if name == "active_lanes":
            lanes = find("sm__thread_inst_executed_pred_on_realtime", ".sum")
            return quotient(lanes, find("sm__inst_executed", ".sum"), 1, _LANES)
        if name == "subgroups":
            return Formula(unit, (find("sm__warps_launched", ".sum"),))
        assert name == "clock"
        return Formula(unit, (find("sm__cycles_elapsed", ".avg.per_second"),), scale=1e-6)

    def find(self, choices: str, suffix: str) -> str:
        """The first of the choices that fits one pass, with the suffix. Empty if none does.

        Some are offered only under a group's name, as in `LTS.TriageCompute.lts__throughput`.
        """
        for base in choices.split(" | "):
            grouped = (each for each in self._chip.metrics if each.endswith(f".{base}"))
            for name in (base, *grouped):
                if name in self._chip.metrics and self._chip.passes([name + suffix]) == 1:
                    return name + suffix
        return ""

    def _of_metric(self, name: str) -> Formula:
        chip, base = self._chip, _SUFFIXES.sub("", name)
        if base not in chip.metrics:
            near = suggest(base, [*COMMON, *chip.metrics])
            raise ArgumentError(f"The chip {chip.name} has no counter {name!r}.{near}")
        usual = {"counter": ".sum", "ratio": ".ratio", "throughput": OF_PEAK}[chip.metrics[base]]
        suffix = name.removeprefix(base) or usual
        if re.match(r"\.(min|max)|.*\.peak_\w+$", suffix):
            raise ArgumentError(
                f"{name} cannot be put together from samples. Ask for {base}{usual}."
            )
        if chip.passes([base + suffix]) is None:
            raise ArgumentError(f"{base} has no {suffix}. Ask for {base}{usual}.")
        if not (metric := self.find(base, suffix)):
            raise UnsupportedError(
                f"{name} takes several passes on the chip {chip.name}, and CUPTI samples only "
                "what fits into one."
            )
        last = suffix.rpartition(".")[2]
        form = next((form for start, form in _UNITS.items() if last.startswith(start)), "{}")
        unit = form.format(chip.unit_of(base))
        if last.startswith("pct_of_peak"):
            return Formula(unit, (metric,), peak=100.0)
        has_peak = suffix in (".sum", ".avg")
        return Formula(unit, (metric,), peak=(has_peak and self.find(base, OF_PEAK)) or None)
