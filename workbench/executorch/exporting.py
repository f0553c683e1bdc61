"""A tuned template as an entry of its YAML."""

import re
from pathlib import Path
from typing import Any

import yaml

from workbench.compiler.build import defines_of
from workbench.compiler.passes import default_passes
from workbench.compiler.templates.expanding import expand
from workbench.compiler.templates.variants import ADDED_PARAMETERS, declared_in, target_env_of
from workbench.errors import ArgumentError
from workbench.executorch.placing import packed_dims_set
from workbench.results.records import plain
from workbench.runnables.shader import Shader
from workbench.shader.templated import BY_DIM, PACKING, packing_of, reads_packing
from workbench.tuning.sweep_result import Candidate


def variant(tuned: Candidate | Shader, name: str | None = None) -> str:
    """An entry for `shader_variants`, with the local size and constants as comments.

    It is named after the shader that was tuned, with "_tuned", unless `name` is given.
    """
    shader = tuned.shader if isinstance(tuned, Candidate) else tuned
    if not isinstance(shader, Shader) or "YAML_SRC_FULLPATH" not in shader.parameters:
        raise ArgumentError(
            "variant takes a sweep's best, or a shader, from a template with a YAML."
        )
    recipe, name = shader.recipe, name or f"{shader.name}_tuned"
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise ArgumentError(f"A variant's name becomes one in C++, which {name!r} cannot.")
    unfit = list(defines_of(recipe))
    if any(recipe.local_size):
        unfit.append("the local size")
    if unfit:
        raise ArgumentError(
            f"A YAML variant sets only parameters. Make {', '.join(unfit)} one in the template."
        )
    path, stem = Path(shader.parameters["YAML_SRC_FULLPATH"]), Path(recipe.path or "").name
    defaults, taken = declared_in(path, stem.partition(".")[0])
    if name in taken:
        raise ArgumentError(f"{path} has a variant {name!r} already. Pass another name.")
    values = {
        key: plain(value) for key, value in shader.parameters.items() if key not in ADDED_PARAMETERS
    }
    if not reads_packing(recipe.content):
        values.pop(PACKING, None)
    if shader.subgroup_size:
        values["SUBGROUP_SIZE"] = shader.subgroup_size
    if recipe.target_env != target_env_of(values):
        values["VK_VERSION"] = recipe.target_env.removeprefix("vulkan")
    _check_name(shader, name)
    text = yaml.safe_dump([_entry(name, values, defaults)], sort_keys=False, width=1000)
    return "".join(f"# {each}\n" for each in _advice(shader)) + text


def _entry(name: str, values: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """A variant's YAML. It may set only what has a default, so the rest is an axis of one."""
    changed = {k: v for k, v in values.items() if k in defaults and repr(v) != repr(defaults[k])}
    others = {key: value for key, value in values.items() if key not in defaults}
    only = {"parameter_values": list(others.values()), "suffix": ""}
    axes = {"combination": {"parameter_names": list(others), "combos": [only]}} if others else {}
    return {"NAME": name, **changed, "generate_variant_forall": axes}


def _check_name(shader: Shader, name: str) -> None:
    recipe = shader.recipe
    renamed = shader.parameters | {"NAME": name, "VARIANT_NAME": name}
    before, after = (
        re.sub(
            r"//.*|#define\s+(VARIANT_)?NAME\b.*", "", expand(str(recipe.content), each, name)[0]
        )
        for each in (shader.parameters, renamed)
    )
    if before != after:
        own = shader.parameters.get("VARIANT_NAME", shader.name)
        raise ArgumentError(
            f"The template gives other code under the name {name!r}, since it reads its variant's "
            f"name. Choose one that it treats like {own!r}."
        )


def _advice(shader: Shader) -> list[str]:
    """What the operator's C++, or the build, must do."""
    interface, recipe, given = shader.interface, shader.recipe, shader.own_constants
    is_open = any(each is not None for each in interface.local_size_ids)
    if is_open and given.keys().isdisjoint(interface.local_size_ids):
        said = ["Local size: not tuned; it ran with the runtime's default for the launch"]
    else:
        said = ["Local size: {{{}, {}, {}}}".format(*shader.local_size)]
    dims = packed_dims_set(shader)
    for each, value in zip(interface.constants, shader.constants.values(), strict=True):
        if each.name in dims:
            said.append(f"Packing, by {each.name}: {BY_DIM[dims[each.name][1]]}")
        elif each.id in given and each.id not in interface.local_size_ids:
            said.append(f"Specialization constant {each.id}: {each.name} = {value}")
    if packing := packing_of(shader):
        said.append(f"Packing: {packing}")
    if recipe.optimize != "performance" or list(recipe.passes) != default_passes():
        passes = ", ".join(each.name for each in recipe.passes)
        said.append(f"No YAML can say how it was compiled: optimize={recipe.optimize}; {passes}")
    return said
