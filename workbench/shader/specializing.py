"""Deriving a kernel from another: constants, local size, defines, parameters and options."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from workbench.compiler.build import Recipe
from workbench.compiler.passes import pipeline
from workbench.data.configs import Config, is_undefined
from workbench.errors import ArgumentError, suggest
from workbench.shader.arguments import triple
from workbench.shader.building import rebuilt
from workbench.shader.kernel import AnyKernel, Kernel, encoded, runnable, specialized, with_derived
from workbench.shader.macros import check_defines, check_mapping, macros_in, template_names
from workbench.shader.recipes import CHOICES, at_level, choice
from workbench.shader.templated import IN_YAML, PACKING, is_packing, packing_named, reads_packing
from workbench.spirv.invocations import works_alone
from workbench.spirv.patching import with_local_size

AXES = ("local_size_x", "local_size_y", "local_size_z")
COMPILED = ("define", "parameter", "option")
"""The roles of the keys that take a compilation to change."""


def settings_of(kernel: Kernel) -> Config:
    """The kernel's own value for each key of a configuration that it has one for."""
    known = Config({**kernel.defines, **kernel.parameters})
    known.update(kernel.constants)
    known.update(zip(AXES, kernel.local_size, strict=True), local_size=kernel.local_size)
    return known


def fixed_role(key: Any) -> str | None:
    """What a configuration's key is to every kernel."""
    if key in (*AXES, "local_size", "subgroup_size"):
        return "geometry"
    return "option" if str(key).removeprefix("compiler.") in (*CHOICES, "passes") else None


def role(kernel: Kernel, key: Any) -> str | None:
    """What a configuration's key is to this kernel; None if it is nothing."""
    recipe, sources = kernel.recipe, kernel.build.sources
    if fixed := fixed_role(key):
        return fixed
    if key in (recipe.parameters or {}):
        return "parameter"
    # A template names the constants that its helpers declare, so those come first.
    if any(key in each.keys for each in kernel.interface.constants):
        return "constant"
    if recipe.parameters is not None and key in template_names(str(recipe.content)):
        return "parameter"
    if key in recipe.defines or (sources is not None and key in macros_in(sources.flat).named):
        return "define"
    return "parameter" if key == PACKING and recipe.parameters is not None else None


def unknown_key(kernel: Kernel, key: Any) -> ArgumentError:
    known = [*kernel.defines, *kernel.parameters, *kernel.constants, *AXES, "subgroup_size"]
    known = list(dict.fromkeys([*known, *CHOICES, "passes"]))
    return ArgumentError(
        f"{key!r} is no define, template parameter or specialization constant of {kernel.name}."
        f"{suggest(key, known)} These can be set: {', '.join(map(str, known))}."
    )


def with_parameters(recipe: Recipe, changed: Mapping[str, Any]) -> Recipe:
    if recipe.parameters is None:
        return recipe
    parameters, packing = {**recipe.parameters, **changed}, recipe.packing
    if changed.get(PACKING, "") != "" and (
        is_packing(changed[PACKING]) or not reads_packing(recipe.content)
    ):
        packing = packing_named(changed[PACKING])
        if recipe.parameters.get(PACKING) in IN_YAML.values():  # The spelling that it tests for.
            parameters[PACKING] = IN_YAML.get(packing, packing)
    return replace(recipe, parameters=parameters, packing=packing)


def recipe_for(kernel: Kernel, config: Mapping[Any, Any]) -> Recipe:
    """The kernel's recipe, with the changes that a configuration asks for."""
    recipe, asked = kernel.recipe, set()
    precompiled = isinstance(recipe.content, bytes)
    for key, value in config.items():
        kind, name = role(kernel, key), str(key).removeprefix("compiler.")
        asked.add(name)
        if kind == "define":
            recipe = replace(recipe, defines={**recipe.defines, **check_defines({key: value})})
        elif is_undefined(value) and kind is not None:
            raise ArgumentError(f"{key} is no macro of {kernel.name}, so it cannot be undefined.")
        elif kind == "parameter":
            recipe = with_parameters(recipe, {key: value})
        elif name == "passes":
            recipe = replace(recipe, passes=pipeline(value, precompiled))
        elif name == "optimize":
            recipe = replace(recipe, optimize=choice(name, value))
        elif name == "target_env" and recipe.commanded and recipe.commanded.is_slang:
            raise ArgumentError(f"The -profile in the command of {kernel.name} sets its target.")
        elif name == "target_env":
            recipe = replace(recipe, target_env=choice(name, value))
    if "optimize" in asked and (precompiled or "passes" not in asked):
        recipe = replace(recipe, passes=at_level(recipe.passes, recipe.optimize, precompiled))
    return recipe


def configure(kernel: AnyKernel, config: Mapping[Any, Any]) -> AnyKernel:
    check_mapping("A configuration", config)
    recipe = recipe_for(kernel, config)
    result = kernel if recipe is kernel.recipe else with_derived(rebuilt(kernel, recipe), {})
    constants = {}
    for key, value in config.items():
        # A define may be what brings a constant into being.
        kind = role(kernel, key) or role(result, key)
        if kind is None:
            raise unknown_key(kernel, key)
        if kind == "constant":
            constants[key] = value
    size: list[int | None] = [None, None, None]
    if "local_size" in config:
        size = list(triple(config["local_size"], "local_size", 1))
    for index, axis in enumerate(AXES):
        if axis in config:
            size[index] = triple([config[axis]], axis, 1)[0]
    if not (constants or any(size)) and config.get("subgroup_size") is None:
        return runnable(result)
    return _specialize(result, constants, size, config.get("subgroup_size"))


def specialize(
    kernel: AnyKernel, constants: Mapping[Any, Any] | None, local_size: Any, subgroup_size: Any
) -> AnyKernel:
    size = (None, None, None) if local_size is None else triple(local_size, "local_size", 1)
    return _specialize(kernel, constants or {}, size, subgroup_size)


def _specialize(
    kernel: AnyKernel, constants: Mapping[Any, Any], size: Sequence[int | None], subgroup_size: Any
) -> AnyKernel:
    """Set constants, the local size and the subgroup size. An axis that is None stays."""
    values, ids = encoded(kernel, constants), kernel.interface.local_size_ids
    for axis, spec_id, length in zip(AXES, ids, size, strict=True):
        if spec_id is not None and length is not None:
            value = encoded(kernel, {spec_id: length})[spec_id]
            if values.setdefault(spec_id, value) != value:
                raise ArgumentError(
                    f"{axis} of {kernel.name} is constant_id {spec_id}, which was given another "
                    "value too. Set it once."
                )
    literal = [
        new if spec_id is None and new != old else None
        for spec_id, new, old in zip(ids, size, kernel.local_size, strict=True)
    ]
    if any(literal):
        kernel = _with_literal_size(kernel, literal)
    if subgroup_size is not None:
        subgroup_size = triple([subgroup_size], "subgroup_size", 1)[0]
    return runnable(specialized(kernel, values, subgroup_size))


def _with_literal_size(kernel: AnyKernel, size: list[int | None]) -> AnyKernel:
    recipe, interface = kernel.recipe, kernel.interface
    is_literal = all(each is None for each in interface.local_size_ids)
    if isinstance(recipe.content, str):
        merged = tuple(new or old for new, old in zip(size, recipe.local_size, strict=True))
        changed = rebuilt(kernel, replace(recipe, local_size=merged))
        if all(new in (None, got) for new, got in zip(size, changed.local_size, strict=True)):
            return changed
    elif kernel.origin and is_literal and works_alone(kernel.spirv, interface.entry):
        whole = [new or old for new, old in zip(size, kernel.local_size, strict=True)]
        return rebuilt(kernel, replace(recipe, content=with_local_size(recipe.content, whole)))
    raise ArgumentError(
        f"The local size of {kernel.name} is fixed at {kernel.local_size}. "
        "Declare it with local_size_x_id, or compile the shader anew."
    )
