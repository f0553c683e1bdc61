import ctypes
from dataclasses import replace

import numpy as np
import pytest

import workbench as wb
from tests.support import chain, device, kernel, python
from workbench.measure import ratios, samples
from workbench.measure.gauges import Gauges
from workbench.measure.sampling import Stopwatch
from workbench.settings import options

RULE = samples.Rule(min_samples=30, max_samples=500, max_time_s=1.0, noise_target=0.01)


def drawn(count, spread, seed=0, centre=100.0):
    return centre * np.random.default_rng(seed).lognormal(0, spread, count)


def test_a_measurement(real_times, saxpy, args, expect):
    timed = saxpy.profile(args, size=1000, expect=expect, flops=2000, bytes=12_000)
    low, high = timed.interval_us
    assert 0 < low <= timed.median_us == np.median(timed.samples_us) <= high
    assert timed.gb_per_s == pytest.approx(12 / timed.median_us)
    assert timed.frame["gflop_per_s"][0] == pytest.approx(2 / timed.median_us)
    assert timed.options["profiler.min_samples"] == 8
    for shown in (repr(timed), timed._repr_html_(), timed.frame["device"][0]):
        assert ("CPU driver" in shown) == device().info.is_cpu


def test_only_a_time_near_the_timer_s_floor_is_warned_of():
    shader, args = chain()
    brief, long = (
        shader.configure({"ROUNDS": 20}).profile(args, groups=1),
        shader.configure({"ROUNDS": 2000}).profile(args, size=4096),
    )
    assert [any("floor" in each for each in timed.warnings) for timed in (brief, long)] == [
        True,
        False,
    ]


def test_a_failed_check_says_how_many_where_and_by_how_much(saxpy, args, expect):
    expect["y"][[7, 500]] += [0.01, 3]
    with pytest.raises(
        wb.WrongAnswerError, match=r"2 of 1,000 .* First: \[7\] .* Worst: \[500\] .* off by 3"
    ):
        saxpy.profile(args, size=1000, expect=expect)
    expect["y"][500] -= 3
    assert saxpy.profile(args, size=1000, expect=expect, atol=0.02).checked


@pytest.mark.parametrize("wrong", [{"x": 0}, {"y": np.zeros(3)}, {}])
def test_an_expectation_that_checks_nothing_is_refused(saxpy, args, wrong):
    with pytest.raises(wb.ArgumentError):
        saxpy.profile(args, size=1000, expect=wrong)


def test_tolerance_follows_the_dtype_and_the_size_of_the_values(saxpy, args):
    tiny = args | {"x": args["x"] * 1e-9, "y": args["y"] * 1e-9}
    with pytest.raises(wb.WrongAnswerError):
        saxpy.profile(tiny, size=1000, expect={"y": 2.1 * tiny["x"] + tiny["y"]})
    wide = args | {"x": np.linspace(0, 1, 1000), "y": np.linspace(1, 2, 1000)}
    assert saxpy.profile(wide, size=1000, expect={"y": 2 * wide["x"] + wide["y"]}).checked


def test_every_sample_does_the_same_work(monkeypatch):
    """The shader uses its input up, so an unrestored repeat would copy zeros."""
    shader = kernel(
        "layout(binding = 0) buffer V { uint v[]; }; layout(binding = 1) writeonly buffer W { uint w[]; };",
        "w[i] = v[i]; v[i] = 0;",
    )
    timed, copied, start = [], [], Stopwatch.__init__

    def noting(stopwatch, plans, *more):
        timed.extend(plans)
        start(stopwatch, plans, *more)

    def then_read(stopwatch, trials, submit=Stopwatch._submit):
        times = submit(stopwatch, trials)
        copied.append(set(timed[0].outputs(options.current(), timed[0].read)["w"]))
        return times

    monkeypatch.setattr(Stopwatch, "__init__", noting)
    monkeypatch.setattr(Stopwatch, "_submit", then_read)
    shader.profile({"v": np.full(64, 7, np.uint32), "w": np.zeros(64, np.uint32)}, size=64)
    assert len(copied) > 1 and all(each == {7} for each in copied)


def test_modes(saxpy, args):
    with wb.option_context(profiler={"flush_mb": 4}):
        cold, batched = (saxpy.profile(args, size=1000, mode=mode) for mode in ("cold", "batched"))
    assert (cold.mode, cold.batch) == ("cold", 1)
    assert batched.batch > 1
    assert any("restored for each batch" in each for each in batched.warnings)
    with wb.option_context(profiler={"batch": 500}):
        long = saxpy.profile(args, size=1000, mode="batched")
    assert long.median_us < cold.median_us, "A sample is one dispatch and a share of the floor."
    assert not any("floor" in each for each in long.warnings)


@pytest.fixture
def in_this_process(lavapipe):
    with wb.option_context(vulkan={"isolation": "none", "validation": False}):
        yield device()


def test_cold_mode_overwrites_its_whole_buffer_before_each_sample(in_this_process, saxpy, args):
    executor = in_this_process._executor
    with wb.option_context(profiler={"flush_mb": 64, "max_samples": 5}):
        saxpy.profile(args, size=1000, mode="cold")
        number, nbytes = executor._timer._flush
        address = executor._resources.block(number).mapped
        flushed = np.ctypeslib.as_array((ctypes.c_uint8 * nbytes).from_address(address))
        flushed[:] = 1
        saxpy.profile(args, size=1000, mode="cold")
    assert nbytes == 64 << 20
    assert not flushed.any()
    saxpy.profile(args, size=1000, mode="warm")
    assert executor._timer._flush is None


@pytest.fixture
def gauges(lavapipe):
    """Those of the shared device, which forget afterwards what they have learnt."""
    kept = device().kept(Gauges)
    before = dict(vars(kept))
    yield kept
    vars(kept).update(before)


def test_a_sleeping_clock_is_woken_before_sampling(gauges, saxpy, args, monkeypatch):
    """lavapipe's clock never sleeps, so the gauges are told what its working speed would be."""
    spells, work = [], gauges.work
    monkeypatch.setattr(gauges, "work", lambda: spells.append(work()))

    def is_woken(working_ns):
        gauges.sleeps, gauges.working_ns, spells[:] = True, working_ns, []
        with wb.option_context(profiler={"wake_s": 0.5}):
            saxpy.profile(args, size=1000)
        return bool(spells)

    assert is_woken(working_ns=None), "The first measurement knows no working speed."
    assert gauges.working_ns > 1
    assert is_woken(working_ns=1.0)
    monkeypatch.setattr(gauges, "_clock_ns", lambda: gauges._last_ns)
    assert not is_woken(working_ns=1e12)


def test_a_clock_that_has_only_sagged_is_raised_too(gauges, saxpy, args, monkeypatch):
    """The gauges are told of a working speed, and of a clock that real work brings back to it."""
    spells, work = [], gauges.work

    def clock_ns():
        gauges._last_ns = 1000.0 if len(spells) >= 3 else 1100.0
        return gauges._last_ns

    for name, value in {"sleeps": True, "working_ns": 1000.0, "_clock_ns": clock_ns}.items():
        monkeypatch.setattr(gauges, name, value)
    monkeypatch.setattr(gauges, "work", lambda: spells.append(work()))
    with wb.option_context(profiler={"wake_s": 30.0}):
        saxpy.profile(args, size=1000)
    assert (len(spells), gauges.working_ns) == (3, 1000.0)


def test_a_step_of_the_clock_that_work_cannot_mend_is_waited_for_once(lavapipe, monkeypatch):
    gauges, readings = Gauges(device()), iter([1050.0, 1050.0, 1000.0, 1050.0, 1200.0])
    gauges.sleeps, gauges.working_ns = True, 1000.0

    def clock_ns():
        gauges._last_ns = next(readings)
        return gauges._last_ns

    monkeypatch.setattr(gauges, "_clock_ns", clock_ns)
    assert not gauges.asleep() and gauges.has_sagged
    gauges.note_awake()
    assert [gauges.asleep() or gauges.has_sagged for _ in range(3)] == [False, False, True]


def test_a_timer_that_does_not_advance_is_an_error(
    in_this_process, real_times, saxpy, args, monkeypatch
):
    """With one valid bit, half of the real timestamps' intervals are zero ticks."""
    driver = in_this_process._executor._device
    monkeypatch.setattr(driver, "info", replace(driver.info, timestamp_bits=1))
    many = {"min_samples": 200, "max_time_s": 60.0}
    with (
        wb.option_context(profiler=many),
        pytest.raises(wb.UnsupportedError, match="did not advance"),
    ):
        saxpy.profile(args, size=1000)


def test_no_query_pool_is_larger_than_moltenvk_allows(lavapipe):
    code = """
    import workbench as wb, numpy as np
    from tests.support import glsl
    from workbench.device.vulkan import vk
    wb.set_options({"vulkan": {"isolation": "none", "device": "lavapipe"}, "profiler": {"max_samples": 3}})
    create, pools = vk.create, []
    vk.create = lambda *a, **k: pools.append(k.get("queryCount", 0)) or create(*a, **k)
    count, sequence = glsl("layout(binding = 0) buffer V { uint v; }; void main() { v += 1u; }"), wb.Sequence()
    args = {"v": np.zeros(1, np.uint32)}
    for _ in range(5000):
        sequence.add(count, args, groups=1)
    steps = sequence.profile(expect={"v": 5000}).steps
    print(max(pools), len(steps), (steps["median_us"] > 0).all())
    """
    assert python(code) == "4096 5000 True"


def test_compare_names_a_real_winner_and_no_false_one():
    shader, args = chain()
    slow = shader.configure({"ROUNDS": 8000})
    result = wb.compare({"slow": slow, "quick": shader}, args, size=4096)
    row = result.frame.iloc[1]
    assert row["verdict"] == "faster"
    assert row["ratio_low"] <= row["ratio"] <= row["ratio_high"] < 0.6
    assert wb.compare({"a": shader, "b": shader}, args, size=4096).frame["verdict"][1] == "tie"


def test_compare_refuses_candidates_that_disagree():
    shader, args = chain()
    with pytest.raises(wb.WrongAnswerError, match="disagree with a's"):
        wb.compare({"a": shader, "b": shader.configure({"ROUNDS": 2})}, args, size=4096)
    args["result"][:] = 2
    with pytest.raises(wb.WrongAnswerError, match="never written"):
        wb.compare(
            {"a": shader, "b": shader}, args, size={"a": 4096, "b": 2048}, expect={"result": 2}
        )


@pytest.mark.quick
@pytest.mark.parametrize(
    ("given", "elapsed_s", "reason"),
    [
        (drawn(29, 0.001), 0.1, None),
        (drawn(30, 0.001), 0.1, "noise"),
        (drawn(100, 0.5), 0.1, None),
        (drawn(100, 0.5), 1.0, "time_limit"),
        (drawn(2, 0.5), 9.0, None),
        (drawn(500, 0.5), 0.1, "max_samples"),
        (np.r_[drawn(30, 0.001, centre=110), drawn(70, 0.001)], 0.1, None),
    ],
)
def test_the_stopping_rule(given, elapsed_s, reason):
    assert samples.stop_reason(given, elapsed_s, RULE) == reason


@pytest.mark.quick
def test_the_interval_covers_the_true_median():
    intervals = [samples.median_interval(drawn(40, 0.3, seed)) for seed in range(500)]
    assert 0.93 <= np.mean([low <= 100 <= high for low, high in intervals]) <= 0.99


@pytest.mark.quick
def test_batches_are_not_advised_for_data_that_changes_in_place():
    assert "batched" in samples.cautions([1.0] * 9, 1, 1)[0]
    assert "batched" not in samples.cautions([1.0] * 9, 1, 1, in_place=True)[0]


@pytest.mark.quick
def test_cautions():
    def said(given, floor_us=1):
        return [each.split()[0] for each in samples.cautions(given, floor_us, 1)]

    assert said(drawn(90, 0.001)) == []
    assert said(drawn(90, 0.001), floor_us=50) == ["Close"]
    assert said(drawn(90, 0.2)) == ["Noisy:"]
    assert said(np.linspace(100, 106, 90)) == ["Drifting:"]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("factor", "spread", "verdict"),
    [(1.0, 0.002, "tie"), (1.03, 0.01, "slower"), (0.97, 0.01, "faster"), (1.02, 0.3, "unclear")],
)
def test_verdicts_cancel_a_drift_that_both_share(factor, spread, verdict):
    drift = np.linspace(1, 2, 60)
    ratio = ratios.paired_ratio(factor * drift * drawn(60, spread, 1), drift * drawn(60, spread, 2))
    assert ratios.verdict(ratio, 0.01) == verdict


@pytest.mark.quick
def test_a_comparison_goes_on_until_it_can_tell_a_difference_of_twice_its_margin():
    rule, generator = replace(RULE, max_samples=5000), np.random.default_rng(0)

    def verdict_of(ratio):
        series, count = generator.normal([[1.0], [ratio]], 0.01, (2, 5000)), 30
        while not ratios.comparison_stop(series[:, :count], 0.0, rule, 0.005):
            count += count // 2
        return ratios.verdict(ratios.paired_ratio(*series[::-1, :count]), 0.005)

    assert [verdict_of(1.01) for _ in range(100)].count("slower") >= 90
    assert not {verdict_of(1.0) for _ in range(100)} & {"faster", "slower"}
