"""Building a kernel again, with an instrumenting pass in its pipeline."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from workbench.compiler.build import SourceFile, source_files
from workbench.compiler.dialects import keeps_line_directives
from workbench.compiler.passes import COMPILE, Pass, spirv_pass
from workbench.compiler.spirv import Module, reading
from workbench.instrument.pointers import passes_pointers
from workbench.instrument.rewriting import Rewriter
from workbench.kernel.kernel import Kernel, build_of, rebuilt, recipe_of
from workbench.model.errors import SpirvError, UnsupportedError

AnyRewriter = TypeVar("AnyRewriter", bound=Rewriter)

_INLINE = spirv_pass(
    "eliminate-dead-branches",
    "merge-return",
    "inline-entry-points-exhaustive",
    "eliminate-dead-functions",
    name="inline",
)


def files_of(kernel: Kernel) -> list[SourceFile]:
    return source_files(recipe_of(kernel), build_of(kernel))


def instrumented(
    kernel: Kernel, name: str, rewriter: Callable[[bytes], AnyRewriter], *, optimized: bool
) -> tuple[Kernel, AnyRewriter]:
    """The kernel after a pass of this name, and the pass's own account of what it did.

    The pass sees the code as it was compiled, with its lines, or as the user's last function left
    it. Unless `optimized`, the optimiser is left out: it would take longer than the run.
    """
    recipe, build = recipe_of(kernel), build_of(kernel)
    made: list[AnyRewriter] = []

    def rewrite(module: bytes) -> bytes:
        with reading():
            made.append(rewriter(module))
            return made[-1].rewritten()

    with reading():
        added = [_INLINE] * passes_pointers(Module(build.compiled))
    added.append(spirv_pass(rewrite, name=name))
    at = max((i + 1 for i, p in enumerate(recipe.passes) if p == COMPILE or p.rewrite), default=0)
    before = [each for each in recipe.passes[:at] if not _strips(each)]
    after = [each for each in recipe.passes[at:] if optimized or each.stage != "spirv"]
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
            f"The pass {name!r} cannot instrument {kernel.name}. {fault}"
        ) from fault


def _strips(step: Pass) -> bool:
    return "names" in step.invalidates
