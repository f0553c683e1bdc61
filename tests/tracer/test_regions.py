"""Regions. Their shares are tested by a clock that counts rounds of work, and not time."""

from dataclasses import replace

import numpy as np
import pytest

import workbench as wb
from tests.support import glsl, source
from workbench.device.targets import target_device
from workbench.inspection.targets import find_target
from workbench.instrument.writer import AddedBuffer
from workbench.khronos.spirv import Op, Scope
from workbench.measure.sampling import Stopwatch
from workbench.settings import options
from workbench.tracer.passes.clocking import Clocking
from workbench.workload.instrumented.runners import clock_scope_of

REGIONS = """
#extension GL_KHR_shader_subgroup_basic : require
layout(local_size_x = 64) in; layout(binding = 0) buffer Y { float y[]; };
layout(binding = 1) buffer Clock { uint ticks[]; };
float work(float a, uint rounds) {
    if (subgroupElect()) atomicAdd(ticks[gl_WorkGroupID.x], rounds);
    for (uint k = 0; k < rounds; k++) a = sin(a) + 1;
    return a;
}
void main() { uint i = gl_GlobalInvocationID.x; float a = y[i];
    for (uint turn = 0; turn < 2; turn++) {
        // wb:region short
        a = work(a, 500);
        // wb:end
        if (i % 2 == 1) {
            // wb:region long one
            a = work(a, 1500);
            // wb:end
        }
    }
    // wb:region empty
    // wb:end
    y[i] = a;
}"""


ARGS = {"y": np.zeros(64, np.float32), "ticks": np.zeros(1, np.uint32)}


@pytest.fixture
def shares_of(lavapipe, monkeypatch):
    """Each region's share by `ticks`. On lavapipe, subgroups run in turn, so one count serves."""

    def read_ticks(clocking):
        if not hasattr(clocking, "ticks"):
            clocking.ticks = AddedBuffer(clocking.writer, binding=1)
        return clocking.ticks.atomic(Op.AtomicIAdd, 0, 0)

    monkeypatch.setattr(Clocking, "_clock", read_ticks)
    return lambda text: glsl(text).regions(ARGS, 64).frame.set_index("region")["share_percent"]


def test_regions_share_the_time_as_their_work_does(shares_of):
    assert shares_of(REGIONS).to_dict() == {"short": 25, "long one": 75, "empty": 0, "(outside)": 0}


def test_regions_by_the_device_s_own_clock_add_up_and_are_stored(tmp_path):
    regions = glsl(REGIONS, name="own").regions(ARGS, 64)
    shares = regions.frame.set_index("region")["share_percent"]
    assert list(shares.index) == ["short", "long one", "empty", "(outside)"]
    assert shares["short"] > 0 and shares["long one"] > 0 and shares.sum() == pytest.approx(100)
    assert "overhead" in str(regions) and "empty holds no code" in str(regions)
    history = wb.History(tmp_path / "h")
    assert history[history.add(regions)].overhead_percent == regions.overhead_percent


def test_regions_on_amd_use_the_clock_that_does_not_wrap(radv):
    with target_device(find_target(radv), options.current()) as opened:
        info = opened.info
    assert {"shaderSubgroupClock", "shaderDeviceClock"} <= info.features
    assert clock_scope_of(info) == Scope.Device
    assert clock_scope_of(replace(info, vendor="nvidia")) == Scope.Subgroup


@pytest.mark.parametrize(
    "marks, said",
    [("", "no code in a region"), ("// wb:end", ":3: this wb:end"), ("// wb:region a", "has no wb:end"), ("// wb:region", "needs a name")],
)  # fmt: skip
def test_marks_that_do_not_fit_are_refused(marks, said):
    with pytest.raises(wb.ArgumentError, match=said):
        wb.compile(source(f"void main() {{\n{marks}\n}}")).regions({}, size=1)


@pytest.mark.parametrize(
    "rounds, shares", [((0, 1500), [0, 75, 25]), ((750, 750), [37.5, 37.5, 25])]
)
def test_the_branches_of_a_subgroup_are_timed_one_after_the_other(shares_of, rounds, shares):
    head = REGIONS[: REGIONS.index("    for (uint turn")]
    found = shares_of(f"""{head}
    // wb:region around
    a = work(a, 1000);
    for (uint turn = 0; turn < 2; turn++) if (i % 2 == turn) {{
        // wb:region then
        a = work(a, {rounds[0]});
        // wb:end
    }} else {{
        // wb:region else
        a = work(a, {rounds[1]});
        // wb:end
    }}
    // wb:end
    y[i] = a; }}""")
    assert list(found[["then", "else", "around"]]) == shares


@pytest.mark.parametrize("jump", ["continue", "break", "return"])
@pytest.mark.parametrize("rest, aside", [("(outside)", 0), ("second", 0), ("second", 2000)])
def test_lanes_that_jump_out_of_a_region_do_not_wait_in_it(shares_of, jump, rest, aside):
    head = REGIONS[: REGIONS.index("        // wb:region short")]
    found = shares_of(f"""{head}
        // wb:region first
        a = work(a, 500);
        if (i % 4 == turn) {{
            {"// wb:region aside" if aside else ""}
            y[i] = a = work(a, {aside});
            {"// wb:end" if aside else ""}
            {jump};
        }}
        // wb:end
        {"// wb:region second" if rest == "second" else ""}
        a = work(a, 1500);
        {"// wb:end" if rest == "second" else ""}
    }}
    y[i] = a; }}""")
    assert found[rest] / found["first"] == pytest.approx(3)


def test_each_dispatch_is_divided_by_its_own_ticks_and_weighed_by_its_time(shares_of, monkeypatch):
    head = REGIONS[: REGIONS.index("    for (uint turn")]
    marked = glsl(f"""{head}
    // wb:region given
    a = work(a, uint(a));
    // wb:end
    a = work(a, 100); }}""", name="marked")  # fmt: skip
    adding = glsl(f"{head} y[i] = a + 300; }}", name="adding")
    sequence = wb.Sequence([wb.Step(each, ARGS, size=64) for each in (marked, adding, marked)])
    monkeypatch.setattr(Stopwatch, "split", lambda *_: [1.0, 3.0, 4.0])
    frame = sequence.regions().frame
    # The first dispatch has nothing in its region, and the last 300 of its 400 rounds.
    assert frame.values.tolist() == [
        ["marked", "given", 37.5],
        ["marked", "(outside)", 12.5 + 12.5],
        ["adding", "(outside)", 37.5],
    ]
