"""A device on another machine. Its worker runs here, and forwards the driver's calls to there."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from workbench.device.addresses import address_in
from workbench.device.device import WORKER_MAIN, Device
from workbench.device.jobs import DeviceInfo, DeviceRequest, Program, RemoteRequest, SensorReading
from workbench.errors import DataLostError, UnreachableError
from workbench.system.worker import START_TIMEOUT_S, Worker

_GRACE_S = 1.0
"""Reconnecting costs more than waiting for a round of samples does."""
_LAST_PASS_S = 5.0
_TRANSFER_S = 3600.0
"""The link notices by itself when no bytes move, however slow it is."""


class RemoteDevice(Device):
    def __init__(self, request: DeviceRequest, lock: "threading.RLock") -> None:
        self._died_while_idle = self._was_lost_unseen = False
        super().__init__(request, lock=lock)
        address = address_in(self.info.address)
        assert address is not None
        self.address = address
        """Its own, however the request spelt it."""
        self.request = replace(request, remote=RemoteRequest(address, self._silence_s))

    def report_lost_addresses(self) -> None:
        """Raise, once, if the link died while idle, and took the user's addresses with it."""
        self.usable()
        is_news, self._was_lost_unseen = self._was_lost_unseen, False
        if is_news and self.has_exposed_addresses:
            raise DataLostError(
                f"{self.lost}. The buffers there are lost, and their addresses mean nothing now. "
                "Give them new content, and take their addresses again. The next call reconnects."
            )

    def _start(self, descriptor: int) -> Worker:
        assert self.request.remote is not None
        address, self._silence_s = self.request.remote
        worker = Worker(
            f"The Vulkan driver on {address}", WORKER_MAIN, share=(descriptor,), grace_s=_GRACE_S
        )
        try:
            deadline_s = START_TIMEOUT_S + 10 * self._silence_s
            worker.call("open_remote_device", (self.request, descriptor), deadline_s)
        except BaseException:
            worker.stop()  # And with it ssh, which may still be trying.
            raise
        return worker

    def neighbours(self) -> list[DeviceInfo]:
        """Every device of its machine, best first."""
        return self._driver(0).neighbours()

    def clock_s(self) -> float:
        return self._driver(0).clock_s()

    def end_timing(self) -> None:
        self._driver(_LAST_PASS_S).stop_repeating()

    def reading(self, fresh: bool = False) -> SensorReading:
        return self._driver(0).reading(fresh)

    def _why_gone(self, worker: Worker) -> str:
        self._died_while_idle = self._was_lost_unseen = True
        return worker.take_output().strip().split(". ")[0] or super()._why_gone(worker)

    def _require_open(self) -> None:
        """Raise if it is closed. A link that died between calls is as one that dies in a call."""
        if self._died_while_idle:
            raise UnreachableError(f"{self.lost}. The next call reconnects.")
        super()._require_open()

    def _rounds(self, programs: Sequence[Program]) -> int:
        """All of them, since the agent makes one call at a time."""
        return max(len(programs), 1)

    def _call(self, deadline_s: float, name: str, arguments: tuple[Any, ...]) -> Any:
        self.usable()
        is_transfer = name in ("write", "read")
        # A dead link is to be named as that, and not as a driver that overran.
        deadline_s = _TRANSFER_S if is_transfer else deadline_s + 2 * self._silence_s
        return super()._call(deadline_s, name, arguments)
