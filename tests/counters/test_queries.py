"""VK_KHR_performance_query on Mesa's drivers over their shims, under the validation layer.

A shim accepts every command and runs none. So these show the names and the calls, not the counts.
"""

import math

import pytest

import workbench as wb
from tests.elsewhere import machines
from tests.support import need
from workbench.counters.mesa_names import DERIVATIONS
from workbench.counters.names import COMMON
from workbench.counters.queries import QueryCounting, derived
from workbench.device import devices
from workbench.device.targets import open_target
from workbench.inspection.targets import find_target
from workbench.settings import options
from workbench.toolchain import search
from workbench.workload.workspace import Workspace


def shimmed(name):
    need(name in set(wb.targets()["name"]), f"{name} (setup --targets all)")
    target = find_target(name)
    need(target.ways[0][0].preload, "Mesa's shims (setup --targets all)")
    return target


@pytest.fixture(scope="module")
def rdna2():
    """The name of RADV's RDNA 2 GPU, which for these tests is one of the machine's devices."""
    (found,) = devices.probe(shimmed("amd-navi21").ways[0][0])
    with (
        pytest.MonkeyPatch.context() as patch,
        wb.option_context(profiler={"wake_s": 0.0, "warmup_s": 0.0}),
    ):
        patch.setattr(devices, "_found", [*devices.found_devices(), found])
        yield found.info.name
    if opened := devices._open.pop(found, None):
        opened.close("Its tests have ended")


@pytest.mark.parametrize("mode", ["warm", "cold"])
def test_amd_is_asked_by_common_names_and_by_its_own(rdna2, saxpy, args, mode):
    names = ["dram_read_bytes", "L2 cache hit ratio", "GPU active cycles", "pipe_fma"]
    with wb.option_context("profiler", "flush_mb", 1):
        counted = saxpy.counters(args, size=1000, names=names, mode=mode, device=rdna2)
    assert list(counted.frame["name"]) == names
    assert list(counted.frame["unit"]) == ["bytes", "%", "cycles", "%"]
    assert counted["dram_read_bytes"] == 0 and math.isnan(counted["L2 cache hit ratio"])
    assert "has not yet met on hardware" in repr(counted)


def test_a_common_set_of_zeros_is_refused(rdna2, saxpy, args):
    with pytest.raises(wb.UnsupportedError, match="all its counters read 0"):
        saxpy.counters(args, size=1000, device=rdna2)


def test_a_name_that_the_driver_lacks_is_refused(rdna2, saxpy, args):
    with pytest.raises(wb.ArgumentError, match="Did you mean 'Waves'"):
        saxpy.counters(args, size=1000, names="Wave", device=rdna2)
    with pytest.raises(wb.UnsupportedError, match="no counter for pipe_matrix"):
        saxpy.counters(args, size=1000, names="pipe_matrix", device=rdna2)


def test_amd_has_these_common_counters(rdna2):
    with devices.HeldDevice(rdna2, options.current()) as device:
        assert set(QueryCounting(device).plan(())) == {
            *("dram_read_bytes", "dram_write_bytes", "l1_hit_rate", "l2_hit_rate"),
            *("instructions", "pipe_fma", "pipe_alu"),
        }


@pytest.mark.parametrize(
    ("name", "flag", "own"),
    [
        ("adreno-660", "perfcraw", {"instructions", "bank_conflicts"}),
        ("adreno-750", "perfc", {"active_cores"}),
    ],
)
def test_adreno_takes_the_query_and_missing_counts_are_noticed(saxpy, args, name, flag, own):
    device = open_target(shimmed(name).given(TU_DEBUG=flag), options.current()["vulkan.validation"])
    try:
        counting = QueryCounting(device)
        planned = counting.plan(())
        assert set(planned) == {"dram_read_bytes", "pipe_fma", "pipe_special", *own}
        numbers = [counting.offered[each.derivation.terms[0]].number for each in planned.values()]
        plan = Workspace(device).bind([wb.Step(saxpy, args, size=1000)], 60)
        with pytest.raises(wb.UnsupportedError, match="gave no counts"):
            device.read_counters(plan.handle.number, numbers, [], 10)
    finally:
        device.close("Its test has ended")


def test_a_driver_without_the_extension_says_how_to_get_it():
    device = open_target(shimmed("adreno-750"), False)
    with pytest.raises(wb.UnsupportedError, match=r"offers no hardware counters.*TU_DEBUG"):
        QueryCounting(device)
    device.close("Its test has ended")


def test_the_counters_of_another_machine_are_listed(start, saxpy, args):
    need(search.manifests("radeon"), "the system's RADV")
    radv = {"RADV_FORCE_FAMILY": "navi21", "VK_DRIVER_FILES": str(search.manifests("radeon")[-1])}
    board = start(variables=machines.own_vulkan() | radv)
    with pytest.raises(wb.ArgumentError, match=r"at ssh://.*Did you mean 'Waves'"):
        saxpy.counters(args, size=1000, names="Wave", device=board.address)


@pytest.mark.quick
def test_a_hit_rate_is_derived_from_hits_and_misses():
    assert DERIVATIONS.keys() <= COMMON.keys()
    rate = DERIVATIONS["l2_hit_rate"][-1]
    assert derived(rate, {"L3 Hit": 30, "L3 Miss": 10}) == 75
    assert math.isnan(derived(rate, {"L3 Hit": 0, "L3 Miss": 0}))
