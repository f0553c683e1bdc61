"""What CUPTI does without a GPU, which is planning passes; and the arithmetic on its samples."""

import math

import pytest

import workbench as wb
from tests.support import need
from workbench.counters.names import COMMON_SET
from workbench.counters.nvidia.collecting import WORKER_MAIN, cupti_library
from workbench.counters.nvidia.cupti import refusal
from workbench.counters.nvidia.formulas import OF_PEAK, Formula
from workbench.counters.nvidia.passes import Guards
from workbench.counters.nvidia.sampler import CounterSample
from workbench.counters.nvidia.windows import Window, disturbance, evaluated, per_run
from workbench.system.worker import Worker

pytestmark = pytest.mark.quick

STALLS = {"stall_memory", "stall_barrier"}


@pytest.fixture(scope="module")
def cupti():
    """Calls a method of a worker that has the library."""
    try:
        library = cupti_library()
    except wb.UnsupportedError:
        need(False, "CUPTI (the extra `counters`)")
    worker = Worker("CUPTI", WORKER_MAIN)
    yield lambda method, *more: worker.call(
        method, (library, *more) if method.startswith("open") else more, 60
    )
    worker.stop()


@pytest.mark.parametrize(
    ("chip", "lacks"), [("GH100", STALLS), ("AD102", {"l2_hit_rate"}), ("GB202", set())]
)
def test_the_common_set_is_planned_with_guards_in_every_pass(cupti, chip, lacks):
    cupti("open_chip", chip)
    plan = cupti("plan", ())
    assert set(COMMON_SET) - plan.formulas.keys() == lacks
    counted = {metric for metrics in plan.passes for metric in metrics}
    assert all(counted.issuperset(each.needs) for each in plan.formulas.values())
    assert all(set(metrics) >= set(plan.guards) for metrics in plan.passes)


def test_nvidia_s_own_names_are_planned(cupti):
    cupti("open_chip", "GH100")
    names = ("lts__t_sectors", "dram__bytes.sum.per_second", "lts__throughput", "instructions")
    sectors, rate, busy, _ = cupti("plan", names).formulas.values()
    assert sectors == Formula("l2_sector", ("lts__t_sectors.sum",), peak=f"lts__t_sectors{OF_PEAK}")
    assert (rate.unit, rate.peak) == ("byte/s", None)
    assert (busy.unit, busy.metrics) == ("%", (f"LTS.TriageCompute.lts__throughput{OF_PEAK}",))


@pytest.mark.parametrize(
    ("name", "error", "said"),
    [
        ("dram__byte_read.sum", wb.ArgumentError, "Did you mean 'dram__bytes_read'"),
        ("dram__bytes.ratio", wb.ArgumentError, r"Ask for dram__bytes\.sum"),
        ("sm__cycles_active.max", wb.ArgumentError, "cannot be put together from samples"),
        ("smsp__warps_issue_stalled_barrier.sum", wb.UnsupportedError, "takes several passes"),
        ("stall_barrier", wb.UnsupportedError, "cannot sample stall_barrier on the chip GH100"),
    ],
)
def test_what_cannot_be_counted_is_refused(cupti, name, error, said):
    cupti("open_chip", "GH100")
    with pytest.raises(error, match=said):
        cupti("plan", (name,))


def test_a_gpu_that_cuda_lacks_is_refused(cupti):
    with pytest.raises(wb.UnsupportedError, match="CUDA"):
        cupti("open_gpu", bytes(16))


def test_a_missing_privilege_says_how_to_get_it():
    assert "NVreg_RestrictProfilingToAdminUsers=0" in str(refusal(35, ""))


GUARDS = Guards("busy.sum", "dispatches.sum", "switches.sum", f"memory{OF_PEAK}")
RATE, CLOCK = "hits.pct", "sm__cycles_elapsed.avg.per_second"


def sample(busy=0, dispatches=0, switches=0, memory=0, nbytes=0, rate=math.nan):
    """100 µs of counts."""
    values = dict(zip(GUARDS, (busy, dispatches, switches, memory), strict=True))
    return CounterSample(1e5, values | {"bytes.sum": nbytes, RATE: rate, CLOCK: 2e9})


IDLE = sample(350, memory=0.1, nbytes=7)
WORK = [
    sample(30_000, 1, memory=30, nbytes=600, rate=80),
    sample(10_000, 1, memory=10, nbytes=200, rate=40),
]


def test_figures_are_for_one_run_and_over_its_own_time():
    window = Window([IDLE, *WORK, IDLE], [25.0, 25.0])
    assert disturbance(window, GUARDS, 1) == ""
    found = per_run(window, GUARDS)
    assert [found[each] for each in ("bytes.sum", GUARDS.memory, RATE, CLOCK)] == [400, 80, 70, 2e9]


@pytest.mark.parametrize(
    ("samples", "said"),
    [
        ([*WORK, sample(5, dispatches=1)], "another program ran"),
        ([*WORK, sample(5, switches=40)], "another program ran"),
        ([*WORK, sample(memory=9)], "another program moved data"),
        (WORK[:1], "saw 1 of 2 dispatches"),
        ([], "saw 0 of 2 dispatches"),
    ],
)
def test_a_window_with_more_or_less_than_the_runs_is_noticed(samples, said):
    assert said in disturbance(Window(samples, [25.0, 25.0]), GUARDS, 1)


def test_a_quotient_has_a_peak_and_is_missing_without_a_divisor():
    lanes = Formula("lanes", ("threads",), "instructions", peak=32)
    found = evaluated("active_lanes", lanes, {"threads": 80, "instructions": 10})
    assert (found.value, found.percent_of_peak) == (8, 25)
    assert evaluated("active_lanes", lanes, {"threads": 0, "instructions": 0}).value is None
