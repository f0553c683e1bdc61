"""Temperature and clock. The board's sysfs is a folder that the test writes to."""

import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest

import workbench as wb
from tests.support import after_rows, chain, device, write
from workbench.device.remote.sensors import Sensors
from workbench.device.remote_device import RemoteDevice
from workbench.measure.gauges import Gauges
from workbench.measure.throttling import Pacer

TEMPERATURE, CLOCK = "thermal/thermal_zone1/temp", "cpufreq/policy0/scaling_cur_freq"


@pytest.fixture
def sysfs(tmp_path):
    zones = {"thermal/thermal_zone0/type": "battery\n", "thermal/thermal_zone0/temp": "90000\n"}
    zones |= {"thermal/thermal_zone1/type": "cpu-thermal\n", TEMPERATURE: "45000\n"}
    return write(tmp_path, zones | {CLOCK: "1800000\n"})


@pytest.fixture
def where(start, sysfs):
    mounts = {
        "/sys/class/thermal": sysfs / "thermal",
        "/sys/devices/system/cpu/cpufreq": sysfs / "cpufreq",
    }
    return f"{start(mounts=mounts).address}/lavapipe"


@pytest.fixture
def rests(monkeypatch, sysfs):
    """Counts the rests. If the device `recovers`, it does so 0.3 s into each."""
    rest, seen = Pacer.rest, SimpleNamespace(count=0, recovers=True)

    def watched(pacer, device, for_the_clock):
        seen.count += 1
        if seen.recovers:
            threading.Timer(0.3, write, (sysfs, {TEMPERATURE: "46000", CLOCK: "1800000"})).start()
        rest(pacer, device, for_the_clock)

    monkeypatch.setattr(Pacer, "rest", watched)
    return seen


def sweep(where, after_the_first=lambda: None, rounds=(200, 300, 400)):
    shader, args = chain()
    progress = after_rows(1, after_the_first)
    return wb.sweep(shader, {"ROUNDS": rounds}, args, size=4096, device=where, progress=progress)


def test_results_hold_the_conditions_and_keep_them(where, saxpy, args, tmp_path):
    timed = saxpy.profile(args, size=1000, device=where)
    assert timed.frame[["temperature_c", "clock_mhz"]].values.tolist() == [[45, 1800]]
    assert "unnoticed" not in repr(timed)
    history = wb.History(tmp_path / "h.db")
    assert history[history.add(timed)].frame.equals(timed.frame)
    swept = sweep(where)
    assert list(swept.frame["clock_mhz"]) == [1800] * 3
    assert "resting" not in swept.times_s and "rested" not in repr(swept)
    assert "clock_mhz" not in saxpy.profile(args, size=1000).frame


def test_a_hot_device_rests_until_it_has_cooled(where, sysfs, rests):
    swept = sweep(where, lambda: write(sysfs, {TEMPERATURE: "70000"}))
    assert rests.count == 1 and "resting" in swept.times_s
    assert swept.frame["temperature_c"][2] == 46
    assert "grew hot or slow, and rested" in repr(swept)


def test_a_candidate_that_ran_at_a_low_clock_is_timed_again(where, sysfs, rests):
    # The second is no finalist, so its row is not timed a third time.
    swept = sweep(where, lambda: write(sysfs, {CLOCK: "900000"}), (200, 6000, 210, 220, 230, 240))
    assert list(swept.frame["clock_mhz"]) == [1800] * 6 and not swept.frame["finalist"][1]
    assert rests.count == 1


def test_a_device_that_does_not_recover_rests_once_and_the_sweep_says_so(where, sysfs, rests):
    rests.recovers = False
    with wb.option_context("vulkan", "rest_s", 0.5):
        # The first is no finalist, so its row keeps its first conditions.
        swept = sweep(
            where,
            lambda: write(sysfs, {CLOCK: "900000", TEMPERATURE: "80000"}),
            (6000, 200, 210, 220, 230, 240),
        )
    assert rests.count == 1
    assert "900 to 1800 MHz" in repr(swept) and "45 to 80 °C" in repr(swept)


def test_a_clock_that_falls_within_one_candidate_is_told(where, sysfs, monkeypatch):
    reading = RemoteDevice.reading

    def then_throttle(device, fresh=False):
        write(sysfs, {CLOCK: "900000"})
        return reading(device, fresh)

    monkeypatch.setattr(RemoteDevice, "reading", then_throttle)
    assert "The clock moved between 900 and 1800 MHz" in repr(sweep(where, rounds=[200]))


def test_a_gpu_that_stays_far_below_its_own_speed_is_told(monkeypatch, saxpy, args):
    """lavapipe's clock never sleeps, so the gauges are told that it was once far faster."""
    gauges = device().kept(Gauges)
    monkeypatch.setattr(gauges, "sleeps", True)
    monkeypatch.setattr(gauges, "working_ns", None)
    monkeypatch.setattr(gauges, "_fastest_ns", 1.0)
    with wb.option_context("profiler", "wake_s", 0.05):
        assert "far below the speed" in repr(saxpy.profile(args, size=1000))


ZONE = "/sys/class/thermal/thermal_zone{}/{}".format
SNAPDRAGON = {
    ZONE(0, "type"): "cpu-1-0", ZONE(0, "temp"): "80000",
    ZONE(1, "type"): "gpuss-0", ZONE(1, "temp"): "51000",
    ZONE(2, "type"): "gpuss-1", ZONE(2, "temp"): "53500",
    "/sys/class/kgsl/kgsl-3d0/gpuclk": "680000000",
}  # fmt: skip
ROCKCHIP = {
    ZONE(0, "type"): "soc-thermal", ZONE(0, "temp"): "41000",
    ZONE(1, "type"): "cpu-hw-trip-0", ZONE(1, "temp"): "95000",
    "/sys/class/devfreq/fb000000.gpu/cur_freq": "1000000000",
}  # fmt: skip


@pytest.mark.parametrize(
    ("kind", "files", "reading"),
    [
        ("integrated", SNAPDRAGON, (53.5, 680)),
        ("integrated", ROCKCHIP, (41, 1000)),
        ("integrated", {"/sys/class/misc/mali0/device/cur_freq": "848000"}, (None, 848)),
        (
            "integrated",
            dict.fromkeys(SNAPDRAGON, "gpu") | {ZONE(1, "temp"): "-273000"},
            (None, None),
        ),
        ("discrete", SNAPDRAGON, (None, None)),
    ],
)
def test_the_files_that_speak_of_a_gpu(kind, files, reading):
    assert (
        Sensors(replace(device().info, kind=kind, vendor="other"), files).reading(files) == reading
    )
