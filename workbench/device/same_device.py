"""One device for a series of calls, however often it must be opened again on the way."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from workbench.device.device import Device
from workbench.device.devices import DeviceChoice, HeldDevice, choose
from workbench.errors import DataLostError, UnreachableError, WorkbenchError
from workbench.settings.options import Settings
from workbench.system.worker import FATAL


class SameDevice:
    """Holds a device. Raises `UnreachableError` if its address comes to mean another, or none."""

    def __init__(self, choice: DeviceChoice, settings: Settings) -> None:
        self.info = choose(choice, settings)
        self.choice = self.info.address or choice
        self.reopen_with(settings)
        self._last: Device | None = None
        self._was_excused = self._lost_addresses = False

    def reopen_with(self, settings: Settings) -> None:
        """Use these options from the next time that the device is held."""
        self.settings = settings
        self._holder = HeldDevice(self.choice, settings)

    @contextmanager
    def held(self) -> Iterator[Device]:
        with ExitStack() as holding:
            yield (
                self._reached(holding) if self.info.address else holding.enter_context(self._holder)
            )

    def refuse_lost_addresses(self) -> None:
        """Raise if the user's addresses were lost. Call it before a shader follows any."""
        if self._lost_addresses:
            raise DataLostError(
                "The device was lost on the way, and with it the buffers whose addresses you took. "
                "Give them new content, and take their addresses again."
            )

    def may_be_chance(self, fault: WorkbenchError) -> bool:
        """Whether the link may be to blame. A dead agent is put down to chance only once."""
        if isinstance(fault, UnreachableError):
            return True
        if not self.info.address or fault.status not in FATAL or self._was_excused:
            return False
        self._was_excused = True
        return True

    def _reached(self, holding: ExitStack) -> Device:
        if self._last is None:
            device = holding.enter_context(self._holder)
        else:
            device = self._reached_again(holding)
            self._lost_addresses |= device is not self._last and self._last.has_exposed_addresses
        before = self.info
        now = device.info
        self._last = device
        if (now.label, now.driver_label) != (before.label, before.driver_label):
            raise UnreachableError(
                f"{now.address} was {before.name} with {before.driver_label}, and is now "
                f"{now.name} with {now.driver_label}. Their times cannot be compared."
            )
        return device

    def _reached_again(self, holding: ExitStack) -> Device:
        try:
            # That is raised once for lost addresses, which here only some shaders mind.
            with suppress(DataLostError):
                return holding.enter_context(self._holder)
            return holding.enter_context(self._holder)
        except UnreachableError:
            raise
        except WorkbenchError as fault:
            raise UnreachableError(f"{self.choice} could not be opened again. {fault}") from None
