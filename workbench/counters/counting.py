"""The verb `counters`: choosing how a device counts, and making the result."""

from collections.abc import Iterable

from workbench.counters.counters import Counters, CountersRecord
from workbench.counters.nvidia.collecting import CuptiCounting
from workbench.counters.queries import QueryCounting
from workbench.counters.runs import Runs
from workbench.device import quirks
from workbench.device.device import Device
from workbench.errors import ArgumentError, UnsupportedError
from workbench.measure.bench import Bench
from workbench.workload.workload import Workload

CounterNames = str | Iterable[str] | None
"""Common names, or a vendor's own. None is the common set."""

_RESTORED = (
    "Its inputs were restored before each run, outside the count. Writes to memory can still "
    "include restored lines that the run pushed out of the cache. mode='cold' leaves none."
)


def count(bench: Bench, workload: Workload, names: CounterNames = None) -> Counters:
    """Read the hardware's counters for one run of the workload.

    Raises `UnsupportedError` if the device has none, before any data is uploaded.
    """
    wanted = _listed(names)
    with bench.device_for(workload) as device:
        _counting_on(device).plan(wanted)
    with bench.holding(workload) as held:
        runs = Runs(bench, held.plan)
        counted = _counting_on(held.plan.device).count(runs, wanted)
    remarks = list(counted.remarks)
    if runs.is_restored and any(each.name == "dram_write_bytes" for each in counted.values):
        remarks.append(_RESTORED)
    record = CountersRecord(
        name=workload.name,
        provenance=bench.provenance_of(held),
        values=counted.values,
        time_us=counted.time_us,
        remarks=remarks,
    )
    return Counters(record)


def _counting_on(device: Device) -> CuptiCounting | QueryCounting:
    info = device.info
    if info.is_cpu:
        raise UnsupportedError(
            f"{info.name} is a CPU driver, and has no hardware counters. .trace() counts "
            "accesses and bank conflicts on any device."
        )
    if not quirks.counts_through_cupti(info):
        return device.kept(QueryCounting)
    if info.address:
        raise UnsupportedError(
            f"The counters of {info.title} cannot be read over ssh or adb, since NVIDIA gives "
            "them only to a library on that machine. Run the workbench there."
        )
    return device.kept(CuptiCounting)


def _listed(names: CounterNames) -> tuple[str, ...]:
    """The names once each. None at all stands for the common set."""
    if names is None:
        return ()
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not listed or not all(isinstance(each, str) and each for each in listed):
        raise ArgumentError(f"names is a counter's name or a list of them, not {names!r}.")
    return tuple(dict.fromkeys(listed))
