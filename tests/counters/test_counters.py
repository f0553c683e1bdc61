"""The verb and its result. The counts themselves are tested only where NVIDIA's GPU is."""

import json
import math

import numpy as np
import pytest

import workbench as wb
from tests.support import glsl, kernel_text
from workbench.counters.counters import CountersRecord, CounterValue
from workbench.counters.runs import Runs
from workbench.device import quirks
from workbench.measure.bench import Bench
from workbench.measure.sampling import with_mode
from workbench.settings import options
from workbench.workload.workload import WorkloadSpec

XY = "layout(binding = 0) buffer X { float x[]; }; layout(binding = 1) buffer Y { float y[]; };"


def test_a_cpu_driver_has_none(lavapipe, saxpy, args):
    with pytest.raises(wb.UnsupportedError, match=r"no hardware counters.*\.trace\(\)"):
        saxpy.counters(args, size=1000)
    with pytest.raises(wb.UnsupportedError, match="no hardware counters"):
        wb.registry.operator("saxpy").counters()


@pytest.mark.parametrize("names", [[], "", 3, ["instructions", None]])
def test_names_must_be_names(saxpy, args, names):
    with pytest.raises(wb.ArgumentError, match="names is a counter's name"):
        saxpy.counters(args, size=1000, names=names)


@pytest.mark.parametrize(("mode", "by_shader"), [("warm", False), ("warm", True), ("cold", True)])
def test_a_counted_run_in_place_starts_from_the_inputs(monkeypatch, mode, by_shader):
    monkeypatch.setattr(quirks, "has_disturbing_copies", lambda _: by_shader)
    y = wb.buffer(np.ones(320, np.float32))
    step = wb.Step(wb.compile(kernel_text(XY, "y[i] += x[i];")), {"x": y.numpy(), "y": y}, size=320)
    bench = Bench(None, with_mode({**options.current(), "profiler.flush_mb": 1}, mode))
    with bench.holding(wb.Sequence([step]).workload(WorkloadSpec("observe"))) as held:
        runs, (written,) = Runs(bench, held.plan), held.plan.written
        assert not runs.can_repeat
        runs.set_up()
        assert set(held.plan.read(written).view(np.float32)) == {1}
        runs.run(2)  # Nothing is restored in here, where it would be counted.
        assert set(held.plan.read(written).view(np.float32)) == {3}
    assert set(y.numpy()) == {1}


@pytest.fixture
def counters(saxpy, args):
    values = [
        CounterValue("dram_read_bytes", 8000.0, "bytes", 55.0),
        CounterValue("dram_throughput", 82.0, "%", 82.0),
        CounterValue("l1_hit_rate", None, "%"),
        CounterValue("pipe_fma", 4.0, "%", 4.0),
    ]
    origin = saxpy.profile(args, size=1000).provenance
    return wb.Counters(CountersRecord(name="axpy", provenance=origin, values=values, time_us=12.5))


def test_the_result_gives_values_and_units(counters):
    assert list(counters.frame) == ["name", "value", "unit", "percent_of_peak"]
    assert list(counters.frame["percent_of_peak"].isna()) == [False, False, True, False]
    assert counters["dram_read_bytes"] == 8000 and math.isnan(counters["l1_hit_rate"])
    assert counters.units == {"memory": 82, "FMA pipe": 4}
    assert "pipe_fma" in counters and counters.get("pipe_alu") is None
    assert list(counters) == list(counters.frame["name"])
    assert "Busiest: memory, at 82%" in repr(counters)
    with pytest.raises(KeyError, match="Did you mean 'dram_read_bytes'"):
        counters["dram_bytes"]


def test_the_result_goes_into_a_history_and_reports(counters, tmp_path):
    history = wb.History(tmp_path / "history.sqlite")
    assert history[history.add(counters)].frame.equals(counters.frame)
    assert "dram_read_bytes" in wb.report(counters, tmp_path / "r.html").read_text()
    (entry,) = json.loads(wb.report(counters, tmp_path / "r.json").read_text())["results"]
    assert entry["rows"][2] == {
        "name": "l1_hit_rate",
        "value": None,
        "unit": "%",
        "percent_of_peak": None,
    }


@pytest.fixture
def nvidia():
    if not wb.devices().iloc[0]["driver"].startswith("NVIDIA"):
        pytest.skip("It needs an NVIDIA GPU, and the right to read its counters.")


def test_restores_are_not_counted(nvidia, real_times):
    size = 1 << 26
    args = {key: wb.buffer(np.zeros(size, np.float32)) for key in "xy"}
    shader = wb.compile(kernel_text(XY, "y[i] += x[i];"))
    counted = shader.counters(args, size=size, names=["dram_read_bytes", "subgroups"])
    assert counted["dram_read_bytes"] == pytest.approx(8 * size, rel=0.03)
    assert counted["subgroups"] == pytest.approx(size / 32, rel=0.01)


def test_the_conflicts_of_a_short_dispatch_are_counted(nvidia, real_times):
    shader = glsl("""
        layout(local_size_x = 32) in;
        layout(binding = 0) buffer Y { uint y[]; };
        shared uint tile[1024];
        void main() {
            uint lane = gl_LocalInvocationID.x;
            tile[lane * 32] = y[gl_GlobalInvocationID.x];
            barrier();
            y[gl_GlobalInvocationID.x] = tile[(lane ^ 1) * 32];
        }""")
    counted = shader.counters({"y": np.zeros(4096, np.uint32)}, groups=128, names="bank_conflicts")
    assert counted["bank_conflicts"] == pytest.approx(128 * 2 * 31, rel=0.05)
