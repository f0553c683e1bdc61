"""A compiled shader as plain data, with its interface and its program. `Shader` adds the verbs."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from workbench.compiler import pool
from workbench.compiler.build import Build, Recipe, begin
from workbench.data.configs import is_undefined
from workbench.device import limits
from workbench.device.jobs import DeviceInfo, Program, Slot
from workbench.device.robust_access import Robustness
from workbench.errors import ArgumentError, UnsupportedError, suggest
from workbench.settings import options
from workbench.shader.macros import macros_in
from workbench.spirv.constants import decode
from workbench.spirv.interface import Interface, SpecConstant

# Compiling a library needs neither reflection nor NumPy, so those are imported where they are used.
if TYPE_CHECKING:
    from workbench.shader.arguments import Names

_TILE = re.compile(r"^ \* TILE_SIZE = \((\d+), *(\d+), *(\d+)\)", re.MULTILINE)
_SUBGROUP_SIZE = re.compile(r"^// REQUIRED_SUBGROUP_SIZE = (\d+)", re.MULTILINE)

UsersShader = Any
"""The `Shader` that a result hands back. The layers below `api` cannot name its class."""


class Origin(NamedTuple):
    """Of a kernel that is, or stands in for, a captured pipeline: how the program made that."""

    key: str
    robustness: Robustness
    is_robustness_whole: bool
    """False for an older capture, which has one level for all buffers and nothing of the rest."""
    full_subgroups: bool
    varying_subgroups: bool
    unoptimized: bool
    unknown: str
    """A flag or a struct of its create-info that the workbench does not support, if any."""


@dataclass(frozen=True, eq=False, repr=False)
class Kernel:
    """A built module, and the values that its pipeline is created with."""

    recipe: Recipe
    build: Build
    own_constants: Mapping[int, bytes] = field(default_factory=dict)
    """The specialization constants that were set, by id."""
    asked_subgroup_size: int | None = None
    origin: Origin | None = None
    derived_constants: Mapping[int, bytes] = field(default_factory=dict)
    """The constants that one dispatch's tensors gave it. They last until it is changed."""
    may_emulate: bool = False
    """Whether its subgroup size is emulated on a device that lacks it, and not refused."""

    @property
    def name(self) -> str:
        return self.recipe.name

    @property
    def source(self) -> str:
        """The source after templates and source passes, with includes not inlined."""
        return self.build.source

    @property
    def spirv(self) -> bytes:
        return self.build.spirv

    @property
    def defines(self) -> dict[str, Any]:
        """Every macro that can be set from outside: those given, and `#ifndef` defaults."""
        sources = self.build.sources
        defaults = macros_in(sources.flat).defaults if sources else {}
        given = self.recipe.defines.items()
        return {**defaults, **{k: v for k, v in given if not (is_undefined(v) and k in defaults)}}

    @property
    def parameters(self) -> dict[str, Any]:
        """The template's parameters."""
        return dict(self.recipe.parameters or {})

    @property
    def constants(self) -> dict[str | int, Any]:
        """The value of each specialization constant, by name or else by id."""
        given = self.specialization
        return {
            each.name or each.id: decode(given[each.id], each.type)
            if each.id in given
            else each.default
            for each in self.interface.constants
        }

    @property
    def local_size(self) -> tuple[int, int, int]:
        return self.interface.local_size

    @property
    def subgroup_size(self) -> int | None:
        """The subgroup size that the pipeline requires, if any."""
        stated = _SUBGROUP_SIZE.findall(self.source)
        return self.asked_subgroup_size or (int(stated[-1]) if stated else None)

    @property
    def warnings(self) -> str:
        """What the compiler, or reading its module, warned of."""
        return self.build.warnings + "".join(f"{each}\n" for each in self.interface.warnings)

    @property
    def specialization(self) -> dict[int, bytes]:
        """The constants that are set when the pipeline is created, by id."""
        given = {**dict(self.interface.implied), **self.own_constants, **self.derived_constants}
        return {each.id: given[each.id] for each in self.interface.constants if each.id in given}

    @property
    def identity(self) -> tuple[object, ...]:
        """A key that is equal for kernels that give the same pipeline on any device."""
        constants = tuple(self.specialization.items())
        identity = self.spirv, self.interface.entry, constants, self.subgroup_size
        return (*identity, *self.origin[1:]) if self.origin else identity

    @cached_property
    def interface(self) -> Interface:
        from workbench.spirv.reflection import reflect

        recipe, sources = self.recipe, self.build.sources
        return reflect(
            self.build.compiled,
            self.spirv,
            recipe.entry,
            {**self.own_constants, **self.derived_constants},
            transposed=recipe.language in ("hlsl", "slang"),
            texts=sources.texts if sources else (),
        )

    @cached_property
    def names(self) -> "Names":
        from workbench.shader.arguments import Names

        return Names(self.name, self.interface)

    @cached_property
    def by_subgroup_size(self) -> dict[int | None, Any]:
        """What `with_any_subgroups` has made of it, so that none is reflected twice."""
        return {}

    @cached_property
    def tile(self) -> tuple[int, int, int]:
        """How much of `size` one invocation covers."""
        stated = self.recipe.preset.tile or (_TILE.findall(self.source) or [(1, 1, 1)])[-1]
        x, y, z = (max(int(each), 1) for each in stated)
        return x, y, z


AnyKernel = TypeVar("AnyKernel", bound=Kernel)


def building(kind: type[AnyKernel], recipe: Recipe) -> AnyKernel | Callable[[], AnyKernel]:
    """The kernel from the cache, or a function that finishes it. Reflection waits for a use."""
    settings = options.current()
    begun = begin(recipe, settings, partial(pool.build, settings))

    def finished(result: Build) -> AnyKernel:
        # Whatever is derived from this kernel sees the includes as they are now.
        pinned = result.sources.included if result.sources else {}
        kernel = kind(replace(recipe, pinned=pinned), result, {}, recipe.preset.subgroup_size)
        if saved := recipe.preset.constants:
            ids = [each.id for each in kernel.interface.constants if str(each.id) in saved]
            return specialized(kernel, encoded(kernel, {each: saved[str(each)] for each in ids}))
        return kernel

    return finished(begun) if isinstance(begun, Build) else lambda: finished(begun())


def built(kind: type[AnyKernel], recipe: Recipe) -> AnyKernel:
    begun = building(kind, recipe)
    return begun() if callable(begun) else begun


def rebuilt(kernel: AnyKernel, recipe: Recipe) -> AnyKernel:
    """The kernel compiled another way, with its specialization kept."""
    made = built(type(kernel), recipe)
    made = replace(made, origin=kernel.origin, may_emulate=kernel.may_emulate)
    made = specialized(made, kernel.own_constants, kernel.asked_subgroup_size)
    return with_derived(made, kernel.derived_constants)


def standing_in(kernel: AnyKernel, captured: Kernel) -> AnyKernel:
    """The kernel, with the captured one's constants and subgroup size where it sets none."""
    return replace(
        kernel,
        own_constants={**captured.own_constants, **kernel.own_constants},
        asked_subgroup_size=kernel.subgroup_size or captured.subgroup_size,
        origin=captured.origin,
    )


def without_origin(kernel: AnyKernel) -> AnyKernel:
    return replace(kernel, origin=None)


def with_derived(kernel: AnyKernel, constants: Mapping[int, bytes]) -> AnyKernel:
    return (
        kernel
        if constants == kernel.derived_constants
        else replace(kernel, derived_constants=constants)
    )


def specialized(
    kernel: AnyKernel, constants: Mapping[int, bytes], subgroup_size: int | None = None
) -> AnyKernel:
    merged = {**kernel.own_constants, **constants}
    required = subgroup_size or kernel.asked_subgroup_size
    return replace(kernel, own_constants=merged, asked_subgroup_size=required, derived_constants={})


def with_any_subgroups(kernel: AnyKernel, size: int | None) -> AnyKernel:
    """The kernel with subgroups of `size`, unless it requires others, on any device."""
    size, known = kernel.subgroup_size or size, kernel.by_subgroup_size
    if size not in known:
        known[size] = replace(kernel, asked_subgroup_size=size, may_emulate=True)
    made: AnyKernel = known[size]
    return made


def lacks_subgroups(kernel: Kernel, device: DeviceInfo) -> bool:
    """Whether the device cannot itself give the kernel the subgroups that it is to have."""
    if limits.overstates_subgroups(device):
        return True
    size = kernel.subgroup_size
    return size is not None and not limits.offers_subgroups(device, size, kernel.local_size)


def constants_by_key(kernel: Kernel) -> dict[str | int, SpecConstant]:
    """Under each name and number that a user may give for one."""
    declared = kernel.interface.constants
    known = {key: each for each in declared for key in each.keys}
    return known | {each.name: each for each in declared if each.name}


def encoded(kernel: Kernel, constants: Mapping[Any, Any]) -> dict[int, bytes]:
    """Each constant's bytes, by id."""
    from workbench.data.values import convert

    if not isinstance(constants, Mapping):
        raise ArgumentError(f"Constants are a mapping by name or id, not {constants!r}.")
    declared, known = kernel.interface.constants, constants_by_key(kernel)
    values: dict[int, bytes] = {}
    for key, value in constants.items():
        if key not in known:
            names = ", ".join(f"{each.name or 'unnamed'} (id {each.id})" for each in declared)
            raise ArgumentError(
                f"{kernel.name} has no specialization constant {key!r}.{suggest(key, known)} "
                f"It has: {names or 'none'}."
            )
        constant = known[key]
        array = convert(value, constant.type.dtype, str(key))
        if array.size != 1 or (constant.type.kind == "b" and array.item() > 1):
            raise ArgumentError(f"{key} takes one {constant.type}, not {value!r}.")
        if values.setdefault(constant.id, array.tobytes()) != array.tobytes():
            raise ArgumentError(f"{constant.name} is constant_id {constant.id}. Give it one value.")
    return values


def runnable(kernel: AnyKernel) -> AnyKernel:
    """The kernel, unless no device could run it."""
    if min(kernel.local_size) < 1 and not kernel.interface.awaited:
        raise ArgumentError(
            f"The local size of {kernel.name} is {kernel.local_size}: none may be 0."
        )
    return kernel


def program_for(
    kernel: Kernel, device: DeviceInfo, lengths: Mapping[tuple[int, int], int] | None = None
) -> Program:
    """The pipeline's description, checked against the device.

    `lengths` sizes the arrays of descriptors that the source leaves open, by (set, binding).
    """
    interface, required = runnable(kernel).interface, kernel.subgroup_size
    if interface.awaited:
        awaited = [each for each in interface.constants if each.id in interface.awaited]
        values = " and ".join(f"{each.name or each.id} is {each.default}" for each in awaited)
        first = awaited[0].name or awaited[0].id
        raise ArgumentError(
            f"{kernel.name} cannot run while {values}: an array or the workgroup is empty, or a "
            f"constant divides by zero. Use .specialize({{{first!r}: ...}})."
        )
    slots = tuple(
        Slot(b.set, b.binding, b.kind, (lengths or {}).get((b.set, b.binding), b.count or 1))
        for b in interface.bindings
    )
    origin = kernel.origin
    if origin and origin.unknown:
        raise UnsupportedError(
            f"The program made the pipeline of {kernel.name} with {origin.unknown}, which the "
            "workbench does not support."
        )
    full, varying = subgroup_rules(kernel, device)
    program = Program(
        kernel.spirv,
        interface.entry,
        slots,
        interface.push_bytes,
        tuple(kernel.specialization.items()),
        required,
        full,
        origin.robustness if origin else Robustness(),
        varying_subgroups=varying,
        unoptimized=bool(origin and origin.unoptimized),
        captured=kernel.recipe.captured,
    )
    if kernel.may_emulate and lacks_subgroups(kernel, device):
        from workbench.shader.emulating import emulating

        program, interface = emulating(program, interface, kernel.recipe, device)
    limits.check_program(kernel.name, interface, program, device)
    return program


def subgroup_rules(kernel: Kernel, device: DeviceInfo) -> tuple[bool, bool]:
    """Whether the pipeline requires full subgroups, and whether it lets their size vary.

    A captured pipeline does as the program asked, where its local size and the device allow that.
    """
    origin, required = kernel.origin, kernel.subgroup_size
    may_vary = not required and "subgroupSizeControl" in device.features
    varying = bool(origin and origin.varying_subgroups and may_vary)
    widest = max(device.subgroup_sizes) if varying else required or device.subgroup_size
    is_asked = origin.full_subgroups if origin else bool(required)
    is_wanted = is_asked or bool(kernel.interface.cooperation.matrices)
    is_possible = "computeFullSubgroups" in device.features and kernel.local_size[0] % widest == 0
    return is_wanted and is_possible, varying
