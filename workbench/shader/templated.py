"""What a template says of its tensors that the compiled module cannot."""

from workbench.compiler.templates.samplers import formats_of_samplers
from workbench.errors import ArgumentError, suggest
from workbench.shader.kernel import Kernel
from workbench.shader.macros import template_names

PACKING = "PACKING"
BY_DIM = ("width", "height", "channels")
PACKING_NAMES = (*BY_DIM, "4w", "4c", "4c1w", "4w4c", "4h4w")
IN_YAML = dict(zip(BY_DIM, ("W_packed", "H_packed", "C_packed"), strict=True))
_SPELLINGS = {name: name for name in PACKING_NAMES} | {v.lower(): k for k, v in IN_YAML.items()}


def packing_named(given: object) -> str:
    if (name := _SPELLINGS.get(str(given).lower())) is None:
        raise ArgumentError(
            f"A packing is one of {', '.join(PACKING_NAMES)}, not {given!r}."
            f"{suggest(given, PACKING_NAMES)}"
        )
    return name


def is_packing(value: object) -> bool:
    """Whether a value names a packing. A template's `PACKING` may mean something else."""
    return str(value).lower() in _SPELLINGS


def reads_packing(template: str | bytes) -> bool:
    return PACKING in template_names(str(template))


def packing_of(kernel: Kernel) -> str | None:
    """The packing of its tensors: the template's parameter if it reads it, else the chosen one."""
    recipe = kernel.recipe
    own = (recipe.parameters or {}).get(PACKING)
    chosen = own if is_packing(own) and reads_packing(recipe.content) else recipe.packing
    return None if chosen is None else packing_named(chosen)


def sampler_formats(kernel: Kernel) -> dict[str, str]:
    """Each sampler's format by name. GLSL states none, but the template gave it a dtype."""
    recipe = kernel.recipe
    if recipe.parameters is None:
        return dict(recipe.preset.formats or {})
    return formats_of_samplers(str(recipe.content), recipe.parameters, recipe.name)
