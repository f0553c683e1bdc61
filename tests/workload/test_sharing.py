"""Which arguments are the same data, and that measuring leaves the user's alone."""

import numpy as np
import pytest

import workbench as wb
from tests.support import IN_PLACE, XY, device, glsl, kernel, statuses
from workbench.device.device import Device

X = np.arange(64, dtype=np.float32)
FINE = X / 7 + 1000
HALF = IN_PLACE.replace("float", "float16_t")
HALF_XY = XY.replace("float x", "float16_t x")


@pytest.fixture(scope="module")
def plus_one():
    return kernel(XY, "y[i] = x[i] + 1;")


def steps(*each):
    return wb.Sequence(wb.Step(shader, args, size=64) for shader, args in each)


def counter(name, binding=0):
    return kernel(
        f"layout(binding = {binding}) buffer B {{ uint {name}; }};", f"atomicAdd({name}, 1);"
    )


@pytest.mark.parametrize("zero", [0, np.uint32(0), (0,), bytes(4)])
def test_a_starting_value_is_never_shared(zero):
    hits, misses = counter("hits"), counter("misses")
    sequence = (
        wb.Sequence().add(hits, {"hits": zero}, size=64).add(misses, {"misses": zero}, size=128)
    )
    outputs = sequence.add(hits, {"hits": zero}, size=64).run()
    read = (
        (lambda v: int.from_bytes(v, "little")) if isinstance(zero, bytes) else lambda v: np.sum(v)
    )
    assert [read(outputs[key]) for key in ("hits", "misses")] == [64, 128]


@pytest.mark.parametrize("make", [lambda: [0], lambda: np.zeros((), "u4"), lambda: {"hits": 0}])
def test_what_can_change_is_shared_at_any_binding(make):
    total = make()
    outputs = steps((counter("hits"), {"B": total}), (counter("hits", 3), {"B": total})).run()
    assert np.sum(outputs["B"]["hits"] if isinstance(total, dict) else outputs["B"]) == 128


def test_a_reshaped_view_is_the_same_array(plus_one):
    middle = np.zeros((8, 8), np.float32)
    sequence = steps(
        (plus_one, {"x": X, "y": middle}), (plus_one, {"x": middle.ravel(), "y": X * 0})
    )
    assert list(sequence.run()["y"]) == list(X + 2)


@pytest.mark.parametrize(
    "view", [lambda a: a[64:], lambda a: a[::-1], lambda a: a.reshape(2, 64).T]
)
def test_any_other_view_is_refused_by_name(plus_one, view):
    middle = np.zeros(128, np.float32)
    with pytest.raises(wb.ArgumentError, match=r"written to y \(also given as x\).*wb\.buffer"):
        steps((plus_one, {"x": X, "y": middle}), (plus_one, {"x": view(middle), "y": X * 0})).run()


def test_views_that_do_not_meet_or_are_only_read_are_fine(plus_one):
    both = np.zeros((64, 2), np.float32)
    sequence = steps(
        (plus_one, {"x": X, "y": both[:, 0]}),
        (plus_one, {"x": both[:, 1], "y": X * 0}),
        (plus_one, {"x": X[::-1], "y": X * 0}),
    )
    assert list(sequence.run()["y"]) == list(X[::-1] + 1)


def test_an_array_in_blocks_that_differ_otherwise_is_refused():
    add = kernel("layout(binding = 0) buffer B { float by; float v[]; };", "v[i] += by;")
    v = X * 0
    assert steps((add, {"by": 1.0, "v": v}), (add, {"by": 1.0, "v": v})).run()["v"][0] == 2
    with pytest.raises(wb.ArgumentError, match="later step would not see"):
        steps((add, {"by": 1.0, "v": v}), (add, {"by": 5.0, "v": v})).run()


def test_one_array_twice_in_a_dispatch_means_the_same_in_any_sequence(plus_one):
    flip, a = kernel(XY, "y[i] = x[63 - i];"), X.copy()
    twice = (flip, {"x": a, "y": a})
    assert list(steps(twice).run()["y"]) == list(X[::-1])
    assert list(steps(twice, (counter("hits"), {"hits": 0})).run()["y"]) == list(X[::-1])
    assert list(steps(twice, (plus_one, {"x": a, "y": X * 0})).run()["y"]) == list(X[::-1] + 1)
    later = steps((plus_one, {"x": X, "y": a}), twice, twice, twice)
    assert list(later.run()["y"]) == list(X[::-1] + 1)
    with pytest.raises(wb.ArgumentError, match="Alternate between two arrays"):
        later.profile()


def test_the_copy_of_an_array_that_is_given_twice_is_not_timed(plus_one, monkeypatch):
    flip, a = kernel(XY, "y[i] = x[63 - i];"), X.copy()
    jobs, prepare = [], Device.prepare
    monkeypatch.setattr(Device, "prepare", lambda d, job, s: jobs.append(job) or prepare(d, job, s))
    both = steps((plus_one, {"x": X, "y": a}), (flip, {"x": a, "y": a}))
    assert both.profile(expect={"y": X[::-1] + 1}).checked
    copies = [each.dispatches[1].copies for each in jobs if len(each.dispatches) == 2]
    assert copies[0] and not copies[-1]


def test_one_buffer_twice_is_one_buffer_in_a_sweep_too():
    both = (
        "layout(binding = 0) buffer X { float x[]; }; layout(binding = 1) buffer Y { float y[]; };"
    )
    shader, shared = kernel(both, "y[i] = 5;"), wb.buffer(X)
    swept = wb.sweep(shader, {"local_size_x": [8]}, {"x": shared, "y": shared}, 64, expect={"x": 5})
    assert statuses(swept) == ["ok"]


MEASURES = {
    "profile": lambda shader, args: shader.profile(args, 64),
    "compare": lambda shader, args: wb.compare({"a": shader, "b": shader}, args, 64),
    "sweep": lambda shader, args: wb.sweep(shader, {"local_size_x": [8, 16]}, args, 64),
    "explore": lambda shader, args: wb.explore(shader, args, 64, targets=()).wait(),
}


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("declared", [XY, HALF_XY, XY.replace("float y", "float16_t y")])
def test_measuring_never_changes_a_buffer(measure, declared):
    x, y = wb.buffer(FINE), wb.buffer(FINE)
    kernel(XY, "y[i] = x[i];").run({"x": FINE, "y": y}, 64)
    cast = "float16_t" if "float16_t y" in declared else "float"
    MEASURES[measure](kernel(declared, f"y[i] = {cast}(x[i]) * {cast}(2);"), {"x": x, "y": y})
    assert list(x.numpy()) == list(y.numpy()) == list(FINE)


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize("form", [lambda address: address, int])
def test_nor_one_that_is_reached_by_its_address(measure, form):
    shader = glsl(
        """layout(buffer_reference) buffer Word { uint word; }; layout(push_constant) uniform P { Word target; };
        void main() { atomicAdd(target.word, 1u); }""",
        "EXT_buffer_reference",
    )
    data = wb.buffer(np.uint32([5]))
    address = data.address
    MEASURES[measure](shader, {"target": form(address)})
    assert (data.numpy()[0], data.address) == (5, address)


def test_one_buffer_under_two_layouts_in_a_comparison():
    args, full = {"y": wb.buffer(X + 1)}, kernel(IN_PLACE, "y[i] *= 2;")
    assert (
        wb.compare({"a": full, "b": kernel(HALF, "y[i] *= 2.0hf;")}, args, 64)
        .frame["checked"]
        .all()
    )
    with pytest.raises(wb.WrongAnswerError):
        wb.compare({"a": full, "b": kernel(HALF, "if (i > 999) y[i] *= 2.0hf;")}, args, 64)


def test_one_buffer_under_two_layouts_in_a_run():
    data, half, full = (
        wb.buffer(FINE),
        kernel(HALF_XY, "y[i] = float(x[i]);"),
        kernel(XY, "y[i] = x[i];"),
    )
    outputs = [each.run({"x": data, "y": X * 0}, 64)["y"] for each in (half, full)]
    assert list(map(list, outputs)) == [list(FINE.astype("f2")), list(FINE)]
    assert list(
        steps((half, {"x": data, "y": X * 0}), (full, {"x": data, "y": X * 0})).run()["y"]
    ) == list(FINE)
    with pytest.raises(wb.ArgumentError, match="different layouts"):
        half.run({"x": data, "y": data}, 64)
    assert list(data.numpy()) == list(FINE)


def test_a_rounded_buffer_follows_writes_from_both_sides():
    data, double = wb.buffer(np.full(64, 0.1)), kernel(IN_PLACE, "y[i] *= 2;")
    for start in (0.1, 0.3, 0.7):
        data.write(np.full(64, start))
        for _ in range(3):
            double.run({"y": data}, 64)
        assert data.numpy()[0] == np.float32(start) * 8


def test_a_sampler_reads_what_an_earlier_step_stored():
    store = kernel(
        "layout(binding = 0, r16f) writeonly uniform image1D t;", "imageStore(t, int(i), vec4(i));"
    )
    fetch = kernel(
        "layout(binding = 0) uniform sampler1D t; layout(binding = 1) buffer Y { float y[]; };",
        "y[i] = texelFetch(t, int(i), 0).x;",
    )
    for image in (X * 0, wb.Texture(X * 0)):
        sequence = steps((store, {"t": image}), (fetch, {"t": image, "y": X * 0}))
        assert sequence.profile(expect={"y": X}).checked
        assert list(sequence.run()["y"]) == list(X)


def test_a_result_cannot_be_a_later_step_s_push_constant_or_bytes(plus_one):
    scale = kernel(f"{IN_PLACE} layout(push_constant) uniform P {{ uint by; }};", "y[i] *= by;")
    total, middle = np.full((), 2, "u4"), X * 0
    count, use = (counter("hits"), {"hits": total}), (scale, {"y": X, "by": total})
    assert list(steps(use, count).run()["y"]) == list(2 * X)
    with pytest.raises(wb.ArgumentError, match=r"written to hits.*push constant"):
        steps(count, use).run()
    with pytest.raises(wb.ArgumentError, match="later step would not see"):
        steps((plus_one, {"x": X, "y": middle}), (plus_one, {"x": middle.data, "y": X * 0})).run()


def two_steps(plus_one, between):
    """An operator whose steps share the two arrays that `between` makes of its inputs."""

    @wb.operator("twice", registry=wb.Registry())
    class Twice:
        shader, output = plus_one, "y"

        def sample():
            return {"written": None, "read": None}

        def arguments(written, read):
            return {"written": written, "read": read}

        def launch(shader, args):
            written, read = between(args)
            return [
                wb.Step(shader, {"x": X, "y": written}, size=64),
                wb.Step(shader, {"x": read, "y": X * 0}, size=64),
            ]

        def reference(written, read):
            return X + 2

    return Twice


def test_views_mean_the_same_in_a_sweep(plus_one):
    twice, middle = two_steps(plus_one, lambda args: args.values()), np.zeros(128, "f4")
    swept = twice.sweep({"local_size_x": [8]}, {"written": middle, "read": middle.reshape(2, 64)})
    assert statuses(swept) == ["ok"]
    with pytest.raises(wb.ArgumentError, match="later step would not see"):
        twice.sweep({"local_size_x": [8]}, {"written": middle, "read": middle[::-1]})


def test_a_sweep_does_not_keep_every_candidate_s_scratch(plus_one):
    held, twice = [], two_steps(plus_one, lambda _: [X * 0] * 2)
    sizes = [1, 2, 4, 8, 16, 32, 64]
    twice.sweep(
        {"local_size_x": sizes, "optimize": ["none", "size"]},
        progress=lambda *_: held.append(device().census()["resources"]),
    )
    assert max(held[8:14]) <= max(held[:6])
