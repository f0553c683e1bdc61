"""What a device worker does. With isolation off, the same class runs in the user's process."""

import itertools
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from workbench.device.choosing import index_of, rank
from workbench.device.jobs import (
    BufferSpec,
    DeviceInfo,
    DeviceRequest,
    ImageSpec,
    Inspected,
    Job,
    OfferedCounter,
    Program,
    SensorReading,
    Trial,
)
from workbench.device.vulkan import executables
from workbench.device.vulkan.device import LogicalDevice
from workbench.device.vulkan.instance import Instance
from workbench.device.vulkan.memory import Allocator
from workbench.device.vulkan.performance_queries import PerformanceQueries
from workbench.device.vulkan.physical import Physical
from workbench.device.vulkan.pipelines import Pipelines, create_module
from workbench.device.vulkan.prepared import Prepared
from workbench.device.vulkan.resources import Resources
from workbench.device.vulkan.timer import Timer
from workbench.device.vulkan.transfers import Transfers
from workbench.device.vulkan.vk import site
from workbench.errors import SetupError, UnsupportedError, WorkbenchError
from workbench.system.host import cores
from workbench.toolchain.driver import Driver


def list_devices(driver: Driver) -> list[DeviceInfo]:
    with ExitStack() as cleanup:
        instance = Instance(driver, False, cleanup)
        return [Physical(instance, handle).info for handle in instance.devices]


class VulkanExecutor:
    """One open device, and everything on it by number. Arguments and results are plain data.

    `window` is the address of the memory that it shares with the `Device` that calls it.
    """

    def __init__(self, request: DeviceRequest, window: int) -> None:
        with ExitStack() as cleanup:
            self._instance = Instance(request.driver, request.validation, cleanup)
            self._neighbours: list[DeviceInfo] = []
            physical = self._chosen(request)
            if physical.minor < 1:
                raise UnsupportedError(f"{physical.info.name} lacks Vulkan 1.1.")
            self._device = device = LogicalDevice(physical, request.robust_access, cleanup)
            self._cleanup = device.cleanup = cleanup.pop_all()
        self._allocator = Allocator(device, request.always_stage)
        self._resources = Resources(device, self._allocator)
        self._transfers = Transfers(device, self._allocator, window)
        self._pipelines = Pipelines(device)
        self._timer = Timer(device, self._resources)
        self._jobs: dict[int, Prepared] = {}
        self._numbers = itertools.count(1)

    def _chosen(self, request: DeviceRequest) -> Physical:
        instance = self._instance
        if request.remote is None:
            if request.index >= len(instance.devices):
                raise SetupError("The driver offers no such device. Run `workbench doctor`.")
            return Physical(instance, instance.devices[request.index])
        if not instance.devices:
            raise SetupError(
                f"{site.address} has no Vulkan device. It needs its GPU's driver, and a user who "
                "may use the GPU: on Linux, one in the group render or video."
            )
        offered = [Physical(instance, each) for each in instance.devices]
        offered.sort(key=lambda each: rank(each.info))
        self._neighbours = [each.info for each in offered]
        address = request.remote.address
        index = index_of(address.which, self._neighbours, f" at {address.of_device(0)}")
        physical = offered[index]
        physical.info = replace(physical.info, address=str(address.of_device(index)))
        site.watch(physical.info)
        return physical

    def call(self, method: str, arguments: tuple[Any, ...]) -> Any:
        """Run a method, then raise anything that the validation layer said about it."""
        if method != "run":
            self._device.settle()
        result = getattr(self, method)(*arguments)
        site.finish()
        if self._instance.messages:
            self._instance.raise_messages()
        return result

    def info(self) -> DeviceInfo:
        return self._device.info

    def uuid(self) -> bytes:
        return self._device.physical.uuid()

    def neighbours(self) -> list[DeviceInfo]:
        return self._neighbours

    def clock_s(self) -> float:
        return site.clock_s()

    def stop_repeating(self) -> None:
        site.stop_repeating()

    def reading(self, fresh: bool) -> SensorReading:
        return site.reading(fresh)

    def create(self, spec: BufferSpec | ImageSpec) -> tuple[int, int]:
        return self._resources.create(spec)

    def release(self, resources: Sequence[int], jobs: Sequence[int]) -> None:
        """Destroy these, and every job that refers to one of the resources."""
        dependent = [n for n, job in self._jobs.items() if not job.resources.isdisjoint(resources)]
        for number in {*jobs, *dependent} & self._jobs.keys():
            self._jobs.pop(number).cleanup.close()
        for number in resources:
            self._resources.release(number)

    def write(self, buffer: int, offset: int, nbytes: int) -> None:
        self._transfers.write(self._resources.block(buffer), offset, nbytes)

    def read(self, buffer: int, offset: int, nbytes: int) -> None:
        self._transfers.read(self._resources.block(buffer), offset, nbytes)

    def copy(self, pairs: Sequence[tuple[int, int]]) -> None:
        with self._device.immediately() as commands:
            for source, target in pairs:
                self._resources.record_copy(commands, source, target)

    def fill(self, buffers: Sequence[int], word: int) -> None:
        with self._device.immediately() as commands:
            for buffer in buffers:
                self._resources.record_fill(commands, buffer, word)

    def build_ahead(self, programs: Sequence[Program]) -> None:
        self._excuse_captured(programs)
        self._pipelines.build_ahead(programs)

    def _excuse_captured(self, programs: Iterable[Program]) -> None:
        """Have the validation layer judge the captured modules, so as not to raise their faults."""
        if self._instance.validates:
            for spirv in {each.captured for each in programs if each.captured}:
                with self._instance.excusing(), ExitStack() as briefly:
                    create_module(self._device, spirv, briefly)

    def prepare(self, job: Job, timeout_s: float) -> int:
        self._excuse_captured(each.program for each in job.dispatches)
        number = next(self._numbers)
        self._jobs[number] = Prepared(job, self._device, self._pipelines, self._resources)
        if self._device.info.kind != "discrete":  # Those have compiled it all by now.
            self._jobs[number].prime(timeout_s)
        return number

    def run(self, job: int, timeout_s: float) -> None:
        self._jobs[job].run(timeout_s)

    def time(
        self, trials: Sequence[Trial], timeout_s: float, keeps_busy: bool
    ) -> list[list[float]]:
        return self._timer.time(trials, self._jobs, timeout_s, keeps_busy)

    def offered_counters(self) -> list[OfferedCounter]:
        return self._queries.offered

    def read_counters(
        self, job: int, numbers: Sequence[int], before: Sequence[Trial], timeout_s: float
    ) -> list[float]:
        def set_up() -> None:
            if before:
                self.time(before, 2 * timeout_s, False)

        return self._queries.read(self._jobs[job], numbers, set_up, timeout_s)

    @cached_property
    def _queries(self) -> PerformanceQueries:
        return PerformanceQueries(self._device)

    def inspect(self, programs: Sequence[Program], with_code: bool) -> list[Inspected]:
        def attempt(program: Program) -> Inspected:
            try:
                return executables.inspect(self._device, program, with_code)
            except WorkbenchError as fault:
                return fault

        self._excuse_captured(programs)
        if len(programs) == 1:
            return [attempt(programs[0])]
        with ThreadPoolExecutor(cores()) as threads:
            return list(threads.map(attempt, programs))

    def census(self) -> dict[str, int]:
        return {
            "resources": len(self._resources.items),
            "linear_images": self._resources.count_linear_images(),
            "allocations": self._allocator.allocations,
            "pipelines": len(self._pipelines.kept),
            "jobs": len(self._jobs),
        }

    def close(self) -> None:
        """Destroy everything, unless work is still running: then the handles are abandoned."""
        if not self._device.busy:
            with suppress(WorkbenchError):
                self._device.settle()
        if not self._device.busy:
            self.release((), list(self._jobs))
            self._pipelines.close()
            self._resources.close()
            self._cleanup.close()
