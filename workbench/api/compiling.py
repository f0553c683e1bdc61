"""`compile` and `load`. The first call starts a worker, and imports the rest while that starts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from workbench.model.errors import ArgumentError
from workbench.model.files import user_path
from workbench.workers import compilers

if TYPE_CHECKING:
    from workbench.api.shader import Shader
    from workbench.compiler.build import Recipe
    from workbench.kernel.recipes import How, PathLike


def compile(text: str | bytes, **how: Unpack[How]) -> Shader:
    """Compile GLSL, HLSL, Slang or SPIR-V assembly text, or take a SPIR-V module as bytes.

    With `parameters`, the text is a template. Templates are Python: expand only those you trust.
    """
    if not isinstance(text, str | bytes | bytearray):
        raise ArgumentError(f"compile takes text or bytes, not {type(text).__name__}. Try load.")
    compilers.start_first()
    from workbench.kernel.recipes import make_recipe

    return _shader_of(make_recipe(text, None, how))


def load(path: PathLike, **how: Unpack[How]) -> Shader:
    """Compile a GLSL, `.hlsl`, `.slang` or `.spvasm` file, or take a `.spv` file. See `compile`."""
    compilers.start_first()
    from workbench.kernel.recipes import file_recipe

    return _shader_of(file_recipe(user_path(path), how))


def _shader_of(recipe: Recipe) -> Shader:
    from workbench.api.shader import Shader
    from workbench.kernel.kernel import built, runnable

    return runnable(built(Shader, recipe))
