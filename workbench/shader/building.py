"""Making a kernel from a recipe."""

from collections.abc import Callable
from dataclasses import replace

from workbench.compiler.build import Build, Recipe
from workbench.compiler.compiling import begin
from workbench.shader.kernel import AnyKernel, encoded, specialized, with_derived


def building(kind: type[AnyKernel], recipe: Recipe) -> AnyKernel | Callable[[], AnyKernel]:
    """The kernel from the cache, or a function that finishes it. Reflection waits for a use."""
    begun = begin(recipe)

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
