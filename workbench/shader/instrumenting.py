"""Building a kernel again, with an instrumenting pass in its pipeline."""

from collections.abc import Callable
from dataclasses import replace
from typing import Concatenate, ParamSpec, TypeVar, cast

from workbench.compiler.build import Recipe
from workbench.compiler.dialects import keeps_line_directives
from workbench.compiler.passes import COMPILE, VALIDATE, spirv_pass
from workbench.compiler.units import source_files
from workbench.errors import SpirvError, UnsupportedError
from workbench.instrument.launches import LaunchInfo
from workbench.instrument.pointers import passes_pointers
from workbench.instrument.rewriting import Rewriter
from workbench.shader.building import rebuilt
from workbench.shader.kernel import Kernel
from workbench.spirv.module import Module, reading
from workbench.spirv.source_text import SourceFile

AnyRewriter = TypeVar("AnyRewriter", bound=Rewriter)
OwnArguments = ParamSpec("OwnArguments")

_INLINE = spirv_pass(
    "eliminate-dead-branches",
    "merge-return",
    "inline-entry-points-exhaustive",
    "eliminate-dead-functions",
    name="inline",
)


def files_of(kernel: Kernel) -> list[SourceFile]:
    return source_files(kernel.recipe, kernel.build)


def instrumented(
    kernel: Kernel,
    kind: Callable[Concatenate[bytes, LaunchInfo, OwnArguments], AnyRewriter],
    launch: LaunchInfo,
    *args: OwnArguments.args,
    **kwargs: OwnArguments.kwargs,
) -> tuple[Kernel, AnyRewriter]:
    """The kernel after the pass, and the pass's own account of what it did.

    The pass sees the code as it was compiled, with its lines, or as the user's last function left
    it. `kind` is a subclass of `Rewriter`, and the further arguments go to it.
    """
    recipe, build = kernel.recipe, kernel.build
    rewriter = cast(type[Rewriter], kind)
    made: list[AnyRewriter] = []

    def rewrite(module: bytes) -> bytes:
        with reading():
            made.append(kind(module, launch, *args, **kwargs))
            return made[-1].rewritten()

    with reading():
        inlines = rewriter.prepared_by or passes_pointers(Module(build.compiled), rewriter.follows)
    added = [_INLINE] if inlines else []
    if rewriter.prepared_by:
        added.append(spirv_pass(*rewriter.prepared_by, name="prepare"))
    added.append(spirv_pass(rewrite, name=rewriter.name))
    at = _place_of_pass(recipe)
    before = [each for each in recipe.passes[:at] if "names" not in each.invalidates]
    after = [each for each in recipe.passes[at:] if rewriter.is_optimized or each.stage != "spirv"]
    changed = replace(
        recipe,
        passes=(*before, *added, *after),
        debug=not (build.sources and keeps_line_directives(build.sources)),
        target_env=max(recipe.target_env, "vulkan1.1"),
    )
    try:
        return rebuilt(kernel, changed), made[-1]
    except (SpirvError, UnsupportedError) as fault:
        raise UnsupportedError(
            f"The pass {rewriter.name!r} cannot instrument {kernel.name}. {fault}"
        ) from fault


def with_module(kernel: Kernel, module: bytes, *, optimized: bool = True) -> Kernel:
    """The kernel with a module that a pass wrote, after the passes that would follow that one."""
    recipe = kernel.recipe
    after = recipe.passes[_place_of_pass(recipe) :] if optimized else ()
    changed = replace(
        recipe,
        content=module,
        passes=(*(each for each in after if each.stage == "spirv"), VALIDATE),
        target_env=max(recipe.target_env, "vulkan1.1"),
    )
    return replace(rebuilt(kernel, changed), asked_subgroup_size=kernel.subgroup_size)


def _place_of_pass(recipe: Recipe) -> int:
    """Where an instrumenting pass goes: after compiling, and after the user's own functions."""
    return max((i + 1 for i, p in enumerate(recipe.passes) if p == COMPILE or p.rewrite), default=0)
