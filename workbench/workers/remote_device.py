"""A device on another machine. Its worker runs here, and forwards the driver's calls to there."""

import time
from collections.abc import Callable, Sequence
from typing import Concatenate

from workbench.model.executor import Executor
from workbench.model.jobs import DeviceInfo, Program, SensorReading
from workbench.workers.device import Arguments, Device, Given
from workbench.workers.process import START_TIMEOUT_S, Worker

_GRACE_S = 1.0
"""Reconnecting costs more than waiting for a round of samples does."""
_TRANSFER_S = 3600.0
"""The link notices by itself when no bytes move, however slow it is."""


class RemoteDevice(Device):
    def _start(self, descriptor: int) -> Worker:
        assert self.request.remote is not None
        address, self._silence_s = self.request.remote
        worker = Worker(f"The Vulkan driver on {address}", share=(descriptor,), grace_s=_GRACE_S)
        try:
            deadline_s = START_TIMEOUT_S + 10 * self._silence_s
            worker.call("open_remote_device", (self.request, descriptor), deadline_s)
        except BaseException:
            worker.stop()  # And with it ssh, which may still be trying.
            raise
        return worker

    def neighbours(self) -> list[DeviceInfo]:
        """Every device of its machine, best first."""
        return self._call(0, Executor.neighbours)

    def clock_s(self) -> float:
        return time.perf_counter() - self._call(0, Executor.link_state).travel_s

    def round_trip_s(self) -> float:
        return self._call(0, Executor.link_state).round_trip_s

    def reading(self, fresh: bool = False) -> SensorReading:
        return self._call(0, Executor.reading, fresh)

    def _why_gone(self, worker: Worker) -> str:
        return worker.take_output().strip().split(". ")[0] or super()._why_gone(worker)

    def _rounds(self, programs: Sequence[Program]) -> int:
        """The agent makes one call at a time."""
        return max(len(programs), 1)

    def _call(
        self,
        deadline_s: float,
        method: Callable[Concatenate[Executor, Arguments], Given],
        *arguments: Arguments.args,
        **none: Arguments.kwargs,
    ) -> Given:
        self.usable()
        is_transfer = method in (Executor.write, Executor.read)
        # A dead link is to be named as that, and not as a driver that overran.
        deadline_s = _TRANSFER_S if is_transfer else deadline_s + 2 * self._silence_s
        return super()._call(deadline_s, method, *arguments, **none)
