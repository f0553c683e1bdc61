"""Times that follow from a count of the work, so that no test depends on how busy its machine is.

The driver still runs and times every trial. Only the figure that it gives is exchanged.
test_timer.py tests the way from timestamps to that figure.
"""

import functools
import math
import random

import pytest

import workbench as wb
from workbench.device.device import Device
from workbench.khronos.spirv import Decoration, Op
from workbench.measure import ceilings, roofs
from workbench.spirv.module import instructions

FLOOR_NS, TURN_NS = 10_000, 50
"""What a submission takes, and what each turn of a workgroup's loops adds."""
_JITTER = 0.001
"""So that a result that was measured again differs from one that was reused."""
_real_time = Device.time


@functools.cache
def turns_of(program):
    """The sum of the bounds of its loops that count up to a constant."""
    values, bounds, ids, given = {}, {}, {}, dict(program.constants)
    turns, in_header = 0, False
    for op, words in instructions(program.spirv):
        if op == Op.Decorate and words[1] == Decoration.SpecId:
            ids[words[0]] = words[2]
        elif op in (Op.Constant, Op.SpecConstant):
            chosen = given.get(ids.get(words[1]))
            values[words[1]] = words[2] if chosen is None else int.from_bytes(chosen, "little")
        elif op in (Op.SLessThan, Op.ULessThan):
            bounds[words[1]] = values.get(words[3], 0)
        elif op == Op.LoopMerge:
            in_header = True
        elif op == Op.BranchConditional and in_header:
            turns, in_header = turns + bounds.get(words[0], 0), False
    return turns


def count_times(patch):
    """Exchange the driver's times for counted ones, for as long as the patch lasts."""
    prepare, jitter = Device.prepare, random.Random(0)

    def noting(device, job, each_s):
        handle = prepare(device, job, each_s)
        steps = (job.dispatches[each] for each in job.order)
        work = [TURN_NS * math.prod(each.groups) * (1 + turns_of(each.program)) for each in steps]
        vars(device).setdefault("work_ns", {})[handle.number] = work
        return handle

    def counted(device, trials, *more, **named):
        real = _real_time(device, trials, *more, **named)
        times = []
        for trial in trials:
            work = device.work_ns[trial.job] * trial.repeat
            parts = work if trial.split else [sum(work)]
            times.append([(FLOOR_NS + each) * jitter.gauss(1, _JITTER) for each in parts])
        assert list(map(len, real)) == list(map(len, times))
        return times

    patch.setattr(Device, "prepare", noting)
    patch.setattr(Device, "time", counted)


@pytest.fixture(autouse=True, scope="session")
def _counted_times(tmp_path_factory):
    def really_measured(*given, measure=ceilings._measure):
        """The probes lengthen their loops until they take long enough, which needs real times."""
        briefly = {"max_time_s": 0.01, "min_samples": 5, "max_samples": 5}
        with pytest.MonkeyPatch.context() as patch, wb.option_context(profiler=briefly):
            patch.setattr(Device, "time", _real_time)
            return measure(*given)

    cache = tmp_path_factory.mktemp("ceilings")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ceilings, "_measure", really_measured)
        patch.setattr(
            roofs, "cache_dir", lambda: cache
        )  # The user's own ceilings stay as they are.
        count_times(patch)
        yield


@pytest.fixture
def real_times(monkeypatch):
    """The driver's own times, for tests that do not say how long anything takes."""
    monkeypatch.setattr(Device, "time", _real_time)
    with wb.option_context("profiler", "max_time_s", 0.03):
        yield
