"""A compiled shader."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.api import listings
from workbench.compiler.build import Build, Recipe, begin
from workbench.compiler.constants import decode
from workbench.compiler.reflection import reflect
from workbench.execution.running import run_one
from workbench.execution.workspace import Step
from workbench.inspection import inspecting
from workbench.kernel import specializing
from workbench.kernel.arguments import Names, triple
from workbench.measuring import profiling
from workbench.measuring.checks import Tolerance
from workbench.model import limits, options
from workbench.model.errors import ArgumentError
from workbench.model.interface import Interface
from workbench.model.jobs import DeviceInfo, Program, Slot
from workbench.model.results import Outputs, Result
from workbench.workers.compilers import call_compiler
from workbench.workers.devices import DeviceChoice

if TYPE_CHECKING:
    import os

    from pandas import DataFrame

    from workbench.inspection.inspection import Inspection
    from workbench.measuring.measurement import Measurement

_TILE = re.compile(r"^ \* TILE_SIZE = \((\d+), *(\d+), *(\d+)\)", re.MULTILINE)
_SUBGROUP_SIZE = re.compile(r"^// REQUIRED_SUBGROUP_SIZE = (\d+)", re.MULTILINE)


def building(recipe: Recipe) -> Shader | Callable[[], Shader]:
    """The shader from the cache, or a function that finishes it. Reflection waits for a use."""
    settings = options.current()
    begun = begin(recipe, settings, lambda *arguments: call_compiler("build", arguments, settings))

    def shader(result: Build) -> Shader:
        # Whatever is derived from this shader sees the includes as they are now.
        pinned = result.sources.included if result.sources else {}
        return Shader(replace(recipe, pinned=pinned), result)

    return shader(begun) if isinstance(begun, Build) else lambda: shader(begun())


def built(recipe: Recipe) -> Shader:
    begun = building(recipe)
    return begun if isinstance(begun, Shader) else begun()


@dataclass(frozen=True, eq=False, repr=False)
class Shader(Result):
    """A compiled compute shader. It never changes; `compile` and `load` make one."""

    _recipe: Recipe
    _build: Build
    _constants: Mapping[int, bytes] = field(default_factory=dict)
    _subgroup_size: int | None = None

    @property
    def name(self) -> str:
        return self._recipe.name

    @property
    def source(self) -> str:
        """The source after templates and source passes, with includes not inlined."""
        return self._build.source

    @property
    def spirv(self) -> bytes:
        return self._build.spirv

    @property
    def defines(self) -> dict[str, Any]:
        """Every macro that can be set from outside: those given, and `#ifndef` defaults."""
        return specializing.default_defines(self) | dict(self._recipe.defines)

    @property
    def parameters(self) -> dict[str, Any]:
        """The template's parameters."""
        return dict(self._recipe.parameters or {})

    @property
    def constants(self) -> dict[str | int, Any]:
        """The value of each specialization constant, by name or else by id."""
        return {
            each.name or each.id: decode(data, each.type) if data else each.default
            for each in self._interface.constants
            for data in [self._constants.get(each.id)]
        }

    @property
    def local_size(self) -> tuple[int, int, int]:
        return self._interface.local_size

    @property
    def subgroup_size(self) -> int | None:
        """The subgroup size that the pipeline requires, if any."""
        stated = _SUBGROUP_SIZE.findall(self.source)
        return self._subgroup_size or (int(stated[-1]) if stated else None)

    @property
    def warnings(self) -> str:
        """What the compiler warned of."""
        return self._build.warnings

    @property
    def bindings(self) -> DataFrame:
        return listings.bindings(self._interface)

    @property
    def push_constants(self) -> DataFrame:
        return listings.push_constants(self._interface)

    @property
    def spec_constants(self) -> DataFrame:
        return listings.spec_constants(self)

    @property
    def pass_trace(self) -> DataFrame:
        """Each pass's time, the instructions after it, and a diff of what it changed."""
        return listings.pass_trace(self._build)

    @property
    def spirv_statistics(self) -> DataFrame:
        """Instruction mix, loops, barriers and memory accesses. No driver is needed."""
        return listings.spirv_statistics(self)

    @property
    def disassembly(self) -> str:
        return listings.disassemble(self.spirv)

    @property
    def spirv_lines(self) -> DataFrame:
        """The instructions of a build with line information, each beside its source line."""
        return listings.spirv_lines(self._rebuilt(debug=True))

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
        shader = self
        values = specializing.encode(self, constants or {})
        if local_size is not None:
            shader, ids = specializing.with_local_size(self, triple(local_size, "local_size", 1))
            values |= ids
        if subgroup_size is not None:
            subgroup_size = triple([subgroup_size], "subgroup_size", 1)[0]
        return replace(
            shader,
            _constants={**shader._constants, **values},
            _subgroup_size=subgroup_size or shader._subgroup_size,
        )._checked()

    def configure(self, config: Mapping[Any, Any]) -> Shader:
        """A shader with one configuration, whose keys are those of a sweep's space."""
        return specializing.configure(self, config)

    def run(
        self,
        args: Mapping[Any, Any],
        size: Any = None,
        *,
        groups: Any = None,
        push: bytes | None = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
    ) -> Outputs:
        """Dispatch `size` invocations or `groups` workgroups, and give the writable bindings."""
        return run_one(self, args, size, groups, push, device, timeout_s)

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
        task = profiling.Task(
            name=self.name,
            steps=[Step(self, args, size=size, groups=groups, push=push)],
            expect=expect,
            tolerance=Tolerance(rtol, atol),
            flops=flops,
            bytes=bytes,
        )
        return profiling.profile(task, device, timeout_s, mode)

    def inspect(self, target: DeviceChoice = None) -> Inspection:
        """The driver's statistics and code, from a compile-only target or a device."""
        return inspecting.inspect_one(self, target)

    def glslc_command(self) -> str:
        """The command line that compiles this shader, with what it cannot express as a comment."""
        return listings.glslc_command(self)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the source with its defines set or, for a `.spv` path, the SPIR-V."""
        return listings.save(self, Path(path))

    @cached_property
    def _interface(self) -> Interface:
        return reflect(self._build.compiled, self.spirv, self._recipe.entry, self._constants)

    @cached_property
    def _names(self) -> Names:
        return Names(self.name, self._interface)

    @cached_property
    def _per_group(self) -> tuple[int, ...]:
        """How much of `size` one workgroup covers."""
        tile = (_TILE.findall(self.source) or [(1, 1, 1)])[-1]
        return tuple(n * max(int(t), 1) for n, t in zip(self.local_size, tile, strict=True))

    def _checked(self) -> Shader:
        if min(self.local_size) < 1:
            raise ArgumentError(
                f"The local size of {self.name} is {self.local_size}: none may be 0."
            )
        return self

    def _rebuilt(self, **changes: Any) -> Shader:
        """This shader compiled another way, with its specialization kept."""
        shader = built(replace(self._recipe, **changes))
        return replace(shader, _constants=self._constants, _subgroup_size=self._subgroup_size)

    def _program(self, device: DeviceInfo, lengths: Mapping[Any, int] | None = None) -> Program:
        """The pipeline's description, checked against the device.

        `lengths` sizes the runtime arrays of descriptors, by (set, binding).
        """
        interface, required = self._checked()._interface, self.subgroup_size
        slots = tuple(
            Slot(b.set, b.binding, b.kind, b.count or (lengths or {}).get((b.set, b.binding), 1))
            for b in interface.bindings
        )
        whole = interface.local_size[0] % (required or device.subgroup_size) == 0
        full = bool(required or interface.matrices) and "computeFullSubgroups" in device.features
        declared = {each.id for each in interface.constants}
        program = Program(
            self.spirv,
            interface.entry,
            slots,
            interface.push_bytes,
            tuple(sorted(item for item in self._constants.items() if item[0] in declared)),
            required,
            full and whole,
        )
        limits.check_program(self.name, interface, program, device)
        return program

    def _headline(self) -> str:
        shared = self._interface.shared_bytes
        memory = f", {shared:,} bytes of shared memory" if shared else ""
        return f"Shader {self.name}: local size {self.local_size}{memory}"

    def _notes(self) -> list[str]:
        return self.warnings.splitlines()
