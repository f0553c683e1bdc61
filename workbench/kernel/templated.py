"""What a template says of its tensors that the compiled module cannot."""

import re

from workbench.compiler.template_helpers import default_environment
from workbench.kernel.kernel import Kernel, recipe_of
from workbench.kernel.macros import template_names

PACKING = "PACKING"
_DECLARED = re.compile(
    r"""layout_declare_(?:tensor|sampler)\([^,]+,\s*["']r["'],\s*["'](\w+)["'],\s*(["']?)(\w+)\2\s*[,)]"""
)
_SPELLED_OUT = re.compile(r"""SAMPLER_T\[\w+\]\[(["']?)(\w+)\1\]\}\s+(\w+)""")


def packing_of(kernel: Kernel) -> str | None:
    """One that was chosen; or the template's own, unless its YAML has that only as a leftover."""
    recipe = recipe_of(kernel)
    parameters = recipe.parameters or {}
    if recipe.packing is None and PACKING in parameters.keys() & template_names(
        str(recipe.content)
    ):
        return str(parameters[PACKING])
    return recipe.packing


def sampler_formats(kernel: Kernel) -> dict[str, str]:
    """By name. GLSL gives a sampler no format, but the template declared it with a dtype."""
    recipe = recipe_of(kernel)
    if recipe.parameters is None:
        return dict(recipe.preset.formats or {})
    template, formats = str(recipe.content), default_environment()["IMAGE_FORMAT"]
    declared = _DECLARED.findall(template)
    declared += [(name, quote, word) for quote, word, name in _SPELLED_OUT.findall(template)]
    dtypes: dict[str, set[str]] = {}
    for name, quote, word in declared:
        dtypes.setdefault(name, set()).add(word if quote else str(recipe.parameters.get(word)))
    return {
        name: formats[dtype]
        for name, (dtype, *others) in dtypes.items()
        if not others and dtype in formats
    }
