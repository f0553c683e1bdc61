"""A compiled shader. Each method imports what it needs, which takes longer than compiling does."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

from workbench.compiler.pool import disassemble
from workbench.results.result import DataFrame, Displayable
from workbench.runnables import listings
from workbench.shader.building import rebuilt
from workbench.shader.kernel import Kernel

if TYPE_CHECKING:
    import os
    from pathlib import Path

    from workbench.counters.counters import Counters
    from workbench.counters.counting import CounterNames
    from workbench.device.devices import DeviceChoice
    from workbench.diagnosis.diagnosing import Progress
    from workbench.diagnosis.diagnosis import Diagnosis
    from workbench.inspection.inspection import Inspection
    from workbench.measure.measurement import Measurement
    from workbench.runnables.runnable import Runnable
    from workbench.sanitizer.robustness import Robust
    from workbench.sanitizer.soundness import Soundness
    from workbench.sanitizer.subgroups.sizes import SubgroupSizes
    from workbench.tracer.regions import Regions
    from workbench.tracer.trace import Trace
    from workbench.workload.outputs import Outputs


@cache
def _run_one() -> Callable[..., Outputs]:
    """An import statement at each call would show in the time of a small dispatch."""
    from workbench.workload.running import run_one

    return run_one


class Shader(Kernel, Displayable):
    """A compiled compute shader. It never changes; `compile` and `load` make one."""

    @property
    def bindings(self) -> DataFrame:
        return listings.bindings(self.interface)

    @property
    def push_constants(self) -> DataFrame:
        return listings.push_constants(self.interface)

    @property
    def spec_constants(self) -> DataFrame:
        return listings.spec_constants(self)

    @property
    def pass_trace(self) -> DataFrame:
        """Each pass's time, the instructions after it, and a diff of what it changed."""
        return listings.pass_trace(self.build)

    @property
    def spirv_statistics(self) -> DataFrame:
        """Instruction mix, loops, barriers and memory accesses. No driver is needed."""
        return listings.spirv_statistics(self)

    @property
    def disassembly(self) -> str:
        return disassemble(self.spirv)

    @property
    def spirv_lines(self) -> DataFrame:
        """The instructions of a build with line information, each beside its source line."""
        return listings.spirv_lines(rebuilt(self, replace(self.recipe, debug=True)))

    @property
    def frame(self) -> DataFrame:
        """Everything that can be passed to the shader, or specialized."""
        return listings.interface(self)

    def specialize(
        self,
        constants: Mapping[str | int, Any] | None = None,
        *,
        local_size: Any = None,
        subgroup_size: int | None = None,
    ) -> Shader:
        """A shader with these specialization constants, local size or required subgroup size."""
        from workbench.shader import specializing

        return specializing.specialize(self, constants, local_size, subgroup_size)

    def configure(self, config: Mapping[Any, Any]) -> Shader:
        """A shader with one configuration, whose keys are those of a sweep's space."""
        from workbench.shader import specializing

        return specializing.configure(self, config)

    def run(
        self,
        args: Mapping[Any, Any],
        size: Any = None,
        *,
        groups: Any = None,
        push: bytes | None = None,
        subgroup_size: int | None = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
    ) -> Outputs:
        """Dispatch `size` invocations or `groups` workgroups, and give the writable bindings.

        A `subgroup_size` that the device lacks is emulated.
        """
        return _run_one()(self, args, size, groups, push, device, timeout_s, subgroup_size)

    def profile(
        self,
        args: Mapping[Any, Any],
        size: Any = None,
        *,
        groups: Any = None,
        push: bytes | None = None,
        expect: Mapping[Any, Any] | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        flops: float | None = None,
        bytes: float | None = None,
        mode: str | None = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
    ) -> Measurement:
        """Check the outputs against `expect`, then time the dispatch on the device."""
        check: Any = {"expect": expect, "rtol": rtol, "atol": atol, "flops": flops, "bytes": bytes}
        call = self._call(args, size, groups, push)
        return call.profile(**check, mode=mode, device=device, timeout_s=timeout_s)

    def sanitize(
        self,
        args: Mapping[Any, Any],
        size: Any = None,
        *,
        groups: Any = None,
        push: bytes | None = None,
        robust: Robust = None,
        subgroup_size: SubgroupSizes = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
    ) -> Soundness:
        """Look for overruns, races, divergent barriers, and undefined or non-finite values.

        `robust` names the buffers and images that may be accessed out of bounds; True is all.
        `subgroup_size` is a size, or a list of sizes or "all", whose outputs are then compared.
        """
        return self._call(args, size, groups, push).sanitize(
            robust=robust, subgroup_size=subgroup_size, device=device, timeout_s=timeout_s
        )

    def trace(
        self,
        args: Mapping[Any, Any],
        size: Any = None,
        *,
        groups: Any = None,
        push: bytes | None = None,
        subgroup_size: int | None = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
    ) -> Trace:
        """Count each line's executions, and model its lanes, sectors and bank conflicts."""
        call = self._call(args, size, groups, push)
        return call.trace(subgroup_size=subgroup_size, device=device, timeout_s=timeout_s)

    def regions(
        self,
        args: Mapping[Any, Any],
        size: Any = None,
        *,
        groups: Any = None,
        push: bytes | None = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
    ) -> Regions:
        """The share of the time of the code between `// wb:region NAME` and `// wb:end`."""
        return self._call(args, size, groups, push).regions(device=device, timeout_s=timeout_s)

    def counters(
        self,
        args: Mapping[Any, Any],
        size: Any = None,
        *,
        groups: Any = None,
        push: bytes | None = None,
        names: CounterNames = None,
        mode: str | None = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
    ) -> Counters:
        """What the GPU's hardware counts in one dispatch: traffic, instructions, each unit's use.

        `names` are common names or the vendor's own; by default, the common set.
        With `mode="cold"` the dispatch finds the caches empty.
        """
        call = self._call(args, size, groups, push)
        return call.counters(names=names, mode=mode, device=device, timeout_s=timeout_s)

    def diagnose(
        self,
        args: Mapping[Any, Any],
        size: Any = None,
        *,
        groups: Any = None,
        push: bytes | None = None,
        expect: Mapping[Any, Any] | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        mode: str | None = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
        progress: Progress = True,
    ) -> Diagnosis:
        """Find what limits the dispatch, its faults by line, and what mending each would gain.

        It is checked and timed as by `profile`. Then each suspected cost is taken out of a copy
        of the shader, which is timed beside it.
        """
        check: Any = {"expect": expect, "rtol": rtol, "atol": atol}
        call = self._call(args, size, groups, push)
        return call.diagnose(
            **check, mode=mode, device=device, timeout_s=timeout_s, progress=progress
        )

    def inspect(self, target: DeviceChoice = None) -> Inspection:
        """The driver's statistics and code, from a compile-only target or a device."""
        from workbench.inspection.inspecting import inspect_one

        return inspect_one(self, target)

    def glslc_command(self) -> str:
        """The command line that compiles this shader, with what it cannot express as a comment."""
        from workbench.shader import saving

        return saving.glslc_command(self)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a file that loads as this shader: the source or, for a `.spv` path, the SPIR-V."""
        from workbench.shader import saving

        return saving.save(self, path)

    def _call(self, args: Any, size: Any, groups: Any, push: Any) -> Runnable:
        from workbench.runnables.runnable import ShaderCall

        return ShaderCall(self, args=args, size=size, groups=groups, push=push)

    def _headline(self) -> str:
        shared = self.interface.shared_bytes
        memory = f", {shared:,} bytes of shared memory" if shared else ""
        return f"Shader {self.name}: local size {self.local_size}{memory}"

    def _notes(self) -> list[str]:
        return self.warnings.splitlines()
