"""Temperature and clock. The board's sysfs is a folder that the test writes to."""

import threading
from dataclasses import replace

import pytest

import workbench as wb
from tests.support import chain, device, write
from workbench.remote.sensors import Sensors

TEMPERATURE, CLOCK = "thermal/thermal_zone1/temp", "cpufreq/policy0/scaling_cur_freq"
SPACE = {"ROUNDS": [200, 300, 400]}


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


def sweep(where, after_the_first=lambda: None, **how):
    shader, args = chain()
    seen = set()

    def progress(result, _total):
        if len(result) == 1 and not seen:
            seen.add(True)
            after_the_first()

    return wb.sweep(shader, SPACE, args, size=4096, device=where, progress=progress, **how)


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


def test_a_hot_device_rests_until_it_has_cooled(where, sysfs):
    def heat():
        write(sysfs, {TEMPERATURE: "70000"})
        threading.Timer(1.5, write, (sysfs, {TEMPERATURE: "46000"})).start()

    swept = sweep(where, heat)
    assert 0.3 < swept.times_s["resting"] < 2
    assert swept.frame["temperature_c"][2] == 46
    assert "grew hot or slow, and rested" in repr(swept)


def test_a_candidate_that_ran_at_a_low_clock_is_timed_again(where, sysfs):
    def throttle():
        write(sysfs, {CLOCK: "900000"})
        threading.Timer(1.5, write, (sysfs, {CLOCK: "1800000"})).start()

    swept = sweep(where, throttle)
    assert list(swept.frame["clock_mhz"]) == [1800] * 3
    assert 2 <= swept.times_s["resting"] < 3


def test_a_device_that_does_not_recover_rests_once_and_the_sweep_says_so(where, sysfs):
    shader, args = chain()
    space = {"ROUNDS": [200, 250, 300, 350, 400, 450, 5000, 6000]}

    def progress(result, _total):
        write(sysfs, {CLOCK: "900000", TEMPERATURE: "80000"})

    # The slow one comes first, and is no finalist. So its row keeps its first conditions.
    with wb.option_context("vulkan", "rest_s", 0.5):
        swept = wb.sweep(
            shader,
            {"ROUNDS": space["ROUNDS"][::-1]},
            args,
            size=4096,
            device=where,
            progress=progress,
        )
    assert 0.5 <= swept.times_s["resting"] < 0.9
    assert "900 to 1800 MHz" in repr(swept) and "45 to 80 °C" in repr(swept)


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
