"""Buffers that stay on the device, transfers, sequences and threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import workbench as wb
from tests.support import device, glsl, python, source
from workbench.device.jobs import BufferSpec, Descriptor, Job, JobStep
from workbench.shader.program import program_for

STEP = """
layout(binding = 0) buffer V { float v[]; };
layout(push_constant) uniform P { float by; };
void main() { v[0] += by; v[1] = by; }
"""


def test_a_run_imports_nothing_that_slows_its_start_or_the_rest_of_the_process():
    code = f"""
    import sys, numpy, workbench as wb
    shader = wb.compile({source(STEP)!r})
    wb.Sequence().add(shader, dict(v=numpy.ones(2, "f4"), by=2.0), groups=1).run()
    print(*sys.modules)
    """
    heavy = {"filelock", "pandas", "matplotlib", "IPython", "requests", "vulkan"}
    assert not heavy & set(python(code).split())


def test_a_buffer_stays_on_the_device_and_repeats_see_new_arguments():
    shader, values = glsl(STEP), wb.buffer(np.zeros(2, np.float32))
    for by in (1.0, 1.0, 2, 0.0, -0.0, np.float32(3), 1.0):
        assert shader.run({"v": values, "by": by}, groups=1)["v"] is values
        assert np.signbit(values.numpy()[1]) == np.signbit(by)
    assert values.numpy()[0] == 8
    values.write([5.0, 0.0])
    assert shader.run({"v": values, "by": 1.0}, groups=1)["v"].numpy()[0] == 6
    with pytest.raises(wb.ArgumentError, match="shape"):
        values.write([1.0])


@pytest.mark.parametrize("staging", ["auto", "always"])
@pytest.mark.parametrize("nbytes", [0, 3, 1 << 20, (130 << 20) + 5])
def test_transfers(staging, nbytes):
    data = np.frombuffer(np.random.default_rng(0).bytes(nbytes), np.uint8)
    with wb.option_context("vulkan", "staging", staging):
        assert np.array_equal(wb.buffer(data).numpy(), data)


@pytest.mark.parametrize(
    "change",
    [{"robust_access": True}, {"staging": "always"}, {"isolation": "none", "validation": False}],
)
def test_a_load_time_option_reopens_the_device_and_keeps_the_data(change):
    shader, args = glsl(STEP), {"v": wb.buffer(np.zeros(2, np.float32)), "by": 1.0}
    shader.run(args, groups=1)
    before = device()
    with wb.option_context(vulkan=change):
        outputs = shader.run(args, groups=1)
        assert before.lost
        assert (device().worker is None) == ("isolation" in change)
    assert all(outputs.options[f"vulkan.{key}"] == value for key, value in change.items())
    assert shader.run(args, groups=1)["v"].numpy()[0] == 3


def test_devices_by_index_or_name(saxpy, args, expect):
    name = wb.devices()["name"][0]
    for choice in (0, name, name[:6].upper()):
        assert saxpy.profile(args, size=1000, expect=expect, device=choice).device.startswith(name)
    with pytest.raises(wb.ArgumentError, match="The devices are 0: "):
        saxpy.run(args, size=1000, device="abacus")


def test_a_two_pass_reduction_is_timed_per_dispatch_and_in_total():
    reduce = wb.registry["reduce_tree"]
    x, partials = np.ones(100_000, np.float32), np.zeros(64, np.float32)
    sequence = wb.Sequence(name="sum")
    sequence.add(reduce, {"x": x, "sums": partials, "n": x.size}, groups=64)
    sequence.add(reduce, {"x": partials, "sums": np.zeros(1), "n": 64}, groups=1)
    assert sequence.run()["sums"][0] == 100_000
    assert not partials.any()
    timed = sequence.profile(expect={"sums": [100_000]})
    assert list(timed.steps["shader"]) == ["reduce_tree"] * 2
    assert (timed.steps["median_us"] > 0).all()
    assert timed.median_us > timed.steps["median_us"].min()


def test_a_long_sequence_runs_in_order_again_and_again():
    count = glsl("layout(binding = 0) buffer V { uint v; }; void main() { v += 1u; }")
    mix = glsl(
        "layout(binding = 0) uniform U { uint u; }; layout(binding = 1) buffer W { uint w; }; void main() { w = w * 3u + u; }"
    )
    v, w, sequence = wb.buffer(np.uint32([0])), wb.buffer(np.uint32([0])), wb.Sequence()
    for _ in range(250):
        sequence.add(count, {"v": v}, groups=1).add(mix, {"u": v, "w": w}, groups=1)
    sequence.run()
    sequence.run()
    right = 0
    for step in range(1, 501):
        right = (right * 3 + step) % 2**32
    assert w.numpy()[0] == right


def test_steps_that_disagree_on_a_shared_layout_are_refused():
    writer = "layout(binding = 0) buffer V {{ {} v[]; }}; void main() {{ v[0] += v[1]; }}"
    shared = np.ones(12, np.float32)
    steps = [
        wb.Step(glsl(writer.format(kind)), {"v": shared}, groups=1) for kind in ("float", "vec3")
    ]
    with pytest.raises(wb.ArgumentError, match="different layouts"):
        wb.Sequence(steps).run()


def test_calls_from_several_threads():
    def work(number):
        shader = glsl(STEP.replace("+= by", f"+= by * {number}.0"))
        values = wb.buffer(np.zeros(300_000, np.float32))
        for _ in range(20):
            shader.run({"v": values, "by": 1.0}, groups=1)
        return values.numpy()[0]

    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(work, range(12))) == [20 * number for number in range(12)]


def test_a_descriptor_may_be_a_window_of_its_buffer():
    shader = glsl("layout(binding = 0) buffer V { uint v[]; }; void main() { v[0] = v.length(); }")
    opened = device()
    data = opened.upload(BufferSpec(1024), np.zeros(1024, np.uint8))
    window = Descriptor(0, 0, 0, "storage_buffer", data.number, None, offset=512, nbytes=40)
    dispatch = JobStep(program_for(shader, opened.info), (window,), b"", (1, 1, 1))
    opened.run(opened.prepare(Job((dispatch,), (0,)), 60), 10)
    words = opened.read(data).view(np.uint32)
    assert (np.flatnonzero(words).tolist(), words[128]) == ([128], 10)


def replay_in_every_way():
    """Short and long, alone and in pieces, with reads, writes and releases in between."""
    count = glsl("layout(binding = 0) buffer V { uint v; }; void main() { atomicAdd(v, 1u); }")
    for groups, steps, runs in ((1, 1, 600), ((2000, 200), 1, 3), (1, 120, 5)):
        total = wb.buffer(np.uint32([0]))
        sequence = wb.Sequence([wb.Step(count, {"v": total}, groups=groups)] * steps)
        for start in (7, 0):
            total.write([start])
            for _ in range(runs):
                sequence.run()
            assert total.numpy()[0] == start + np.prod(groups) * steps * runs
        sequence.run()


def test_replays_have_finished_before_anything_else_happens():
    replay_in_every_way()


def test_waiting_by_event_suits_the_validation_layer_and_keeps_its_deadline(lavapipe):
    """Only NVIDIA's driver is waited for in this way unasked, and it must not be made to hang."""
    code = f"""
    import os, workbench as wb
    from workbench.toolchain.search import load_cxx_runtime
    load_cxx_runtime()
    import numpy as np
    from tests.support import ENDLESS, device, glsl
    from tests.workload.test_running import replay_in_every_way
    validation = {wb.get_option("vulkan", "validation")}
    wb.set_options({{"vulkan": {{"isolation": "none", "device": "lavapipe", "validation": validation}}}})
    device()._executor._device.prefers_events = True
    replay_in_every_way()
    looping = glsl(ENDLESS.replace("v[]", "v[1]; uint on").replace("i < 60000", "i < 60000 * on"))
    args = {{"V": wb.buffer(np.uint32([0, 0]), raw=True)}}
    looping.run(args, groups=(2000, 2000))
    args["V"].write([0, 1])
    try:
        looping.run(args, groups=(2000, 2000), timeout_s=0.3)
    except wb.TimedOutError as fault:
        print(fault, flush=True)
    os._exit(0)
    """
    assert "after 0.3 s" in python(code)
