"""A compiled shader as plain data, with its interface. `Shader` adds the verbs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from workbench.compiler.build import Build, Recipe
from workbench.data.configs import is_undefined
from workbench.device.robust_access import Robustness
from workbench.errors import ArgumentError, suggest
from workbench.shader.macros import macros_in
from workbench.spirv.constants import decode
from workbench.spirv.interface import Interface, SpecConstant

# Compiling a library needs neither reflection nor NumPy, so those are imported where they are used.
if TYPE_CHECKING:
    from workbench.shader.arguments import ArgumentNames

_TILE = re.compile(r"^ \* TILE_SIZE = \((\d+), *(\d+), *(\d+)\)", re.MULTILINE)
_SUBGROUP_SIZE = re.compile(r"^// REQUIRED_SUBGROUP_SIZE = (\d+)", re.MULTILINE)

UsersShader = Any
"""The `Shader` that a result hands back. The layers below `api` cannot name its class."""


class Origin(NamedTuple):
    """How a program made the captured pipeline that a kernel is, or stands in for."""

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
    def names(self) -> "ArgumentNames":
        from workbench.shader.arguments import ArgumentNames

        return ArgumentNames(self.name, self.interface)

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
    """The kernel with these constants from a dispatch's tensors, in place of any before."""
    is_same = constants == kernel.derived_constants
    return kernel if is_same else replace(kernel, derived_constants=constants)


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


def constants_by_key(kernel: Kernel) -> dict[str | int, SpecConstant]:
    """The specialization constants, under each name and number that a user may give."""
    declared = kernel.interface.constants
    known = {key: each for each in declared for key in each.keys}
    return known | {each.name: each for each in declared if each.name}


def encoded(kernel: Kernel, constants: Mapping[Any, Any]) -> dict[int, bytes]:
    """Check the values of constants, given by name or id, and give their bytes by id."""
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
