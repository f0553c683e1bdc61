"""The way from a driver's timestamps to times, with a clock that ticks once for each workgroup."""

from dataclasses import replace

import pytest

import workbench as wb
from tests.support import device, glsl
from workbench.device.jobs import Trial
from workbench.device.vulkan import prepared, timer
from workbench.workload.workspace import Workspace

BITS, PERIOD_NS = 8, 2.5


class TickingDriver:
    """The real driver, but a timestamp reads how many workgroups were dispatched before it."""

    def __init__(self, lib):
        self._lib, self._ticks, self._stamps = lib, 200, {}

    def __getattr__(self, name):
        return getattr(self._lib, name)

    def vkCmdDispatch(self, commands, x, y, z):
        self._ticks += x * y * z
        self._lib.vkCmdDispatch(commands, x, y, z)

    def vkCmdWriteTimestamp(self, commands, stage, pool, query):
        self._stamps[query] = self._ticks % (1 << BITS)
        self._lib.vkCmdWriteTimestamp(commands, stage, pool, query)

    def vkGetQueryPoolResults(self, handle, pool, first, count, size, ticks, *more):
        result = self._lib.vkGetQueryPoolResults(handle, pool, first, count, size, ticks, *more)
        ticks[0:count] = [self._stamps[each] for each in range(first, first + count)]
        return result


@pytest.fixture
def ticking(lavapipe, real_times, monkeypatch):
    with wb.option_context(vulkan={"isolation": "none", "validation": False}):
        opened = device()
        driver, logical = TickingDriver(timer.lib), opened._executor._device
        clock = {"timestamp_bits": BITS, "timestamp_period_ns": PERIOD_NS}
        monkeypatch.setattr(logical, "info", replace(logical.info, **clock))
        for module in (timer, prepared):
            monkeypatch.setattr(module, "lib", driver)
        yield opened


def steps(*groups):
    shader = glsl("layout(binding = 0) writeonly buffer V { uint v; }; void main() { v = 1u; }")
    return [wb.Step(shader, {"v": 0}, groups=each) for each in groups]


def test_each_trial_gets_its_own_time_though_the_clock_wraps(ticking):
    one, two = (Workspace(ticking).bind(steps(*each), 60) for each in ([100], [3, 40]))
    trials = [
        Trial(one.handle.number),
        Trial(two.handle.number, repeat=2),
        Trial(two.handle.number, split=True),
    ]
    ticks = [[100], [86], [3, 40]]
    assert ticking.time(trials, 60) == [[PERIOD_NS * each for each in row] for row in ticks]


def test_each_candidate_gets_its_own_samples(ticking):
    result = wb.compare(dict(zip(("long", "short"), steps(200, 40), strict=True)))
    assert [set(each.samples_us) for each in result.measurements.values()] == [{0.5}, {0.1}]
    assert list(result.frame["verdict"]) == ["baseline", "faster"]
