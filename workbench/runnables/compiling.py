"""`compile` and `load`."""

from typing import Unpack

from workbench.errors import ArgumentError
from workbench.runnables.shader import Shader
from workbench.shader.building import built
from workbench.shader.kernel import runnable
from workbench.shader.recipes import How, PathLike, file_recipe, make_recipe
from workbench.system.files import user_path


def compile(text: str | bytes, **how: Unpack[How]) -> Shader:
    """Compile GLSL, HLSL, Slang or SPIR-V assembly text, or take a SPIR-V module as bytes.

    With `parameters`, the text is a template. Templates are Python: expand only those you trust.
    """
    if not isinstance(text, str | bytes | bytearray):
        raise ArgumentError(f"compile takes text or bytes, not {type(text).__name__}. Try load.")
    return runnable(built(Shader, make_recipe(text, None, how)))


def load(path: PathLike, **how: Unpack[How]) -> Shader:
    """Compile a GLSL, `.hlsl`, `.slang` or `.spvasm` file, or take a `.spv` file. See `compile`."""
    return runnable(built(Shader, file_recipe(user_path(path), how)))
