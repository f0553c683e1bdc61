"""What can be asked of an open device. `runtime` implements it, and `workers.Device` calls it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from workbench.device.jobs import (
    BufferSpec,
    DeviceInfo,
    Executable,
    ImageSpec,
    Job,
    Program,
    SensorReading,
    Trial,
)
from workbench.errors import WorkbenchError

Inspected = tuple[Executable, ...] | WorkbenchError
"""A program's executables, or why the driver refused it."""


class Executor(ABC):
    """Resources and jobs go by number. Arguments and results are plain data."""

    @abstractmethod
    def info(self) -> DeviceInfo: ...

    @abstractmethod
    def neighbours(self) -> list[DeviceInfo]:
        """Every device of a machine that is not this one, best first."""

    @abstractmethod
    def travel_s(self) -> float:
        """All the time that calls have spent on the way to another machine and back."""

    @abstractmethod
    def stop_repeating(self) -> None:
        """End what `keeps_busy` began."""

    @abstractmethod
    def reading(self, fresh: bool) -> SensorReading:
        """What the sensors say now; or else what they said at the end of the last timing."""

    @abstractmethod
    def create(self, spec: BufferSpec | ImageSpec) -> tuple[int, int]:
        """The new resource's number and, for a buffer, its device address."""

    @abstractmethod
    def release(self, resources: Sequence[int], jobs: Sequence[int]) -> None:
        """Destroy these, and every job that refers to one of the resources."""

    @abstractmethod
    def write(self, buffer: int, offset: int, nbytes: int) -> None:
        """From the start of the window to `offset` in a buffer."""

    @abstractmethod
    def read(self, buffer: int, offset: int, nbytes: int) -> None:
        """From `offset` in a buffer to the start of the window."""

    @abstractmethod
    def copy(self, pairs: Sequence[tuple[int, int]]) -> None:
        """Copy whole resources, from and to."""

    @abstractmethod
    def fill(self, buffers: Sequence[int], word: int) -> None: ...

    @abstractmethod
    def build_ahead(self, programs: Sequence[Program]) -> None:
        """Create pipelines on every core. A failure waits for the job that needs the pipeline."""

    @abstractmethod
    def prepare(self, job: Job, timeout_s: float) -> int:
        """The job's number, once the driver has nothing left to compile for it."""

    @abstractmethod
    def run(self, job: int, timeout_s: float) -> None: ...

    @abstractmethod
    def time(
        self, trials: Sequence[Trial], timeout_s: float, keeps_busy: bool
    ) -> list[list[float]]:
        """For each trial, its time in nanoseconds; or that of each dispatch, if it is split.

        With `keeps_busy`, another machine runs the trials again, any number of times, until the
        next call. So nothing that they write may be wanted.
        """

    @abstractmethod
    def inspect(self, programs: Sequence[Program], with_code: bool) -> list[Inspected]: ...

    @abstractmethod
    def census(self) -> dict[str, int]:
        """How many of each thing are alive."""
