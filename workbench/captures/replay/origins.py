"""Finding the source that a captured program's module was compiled from."""

from collections.abc import Mapping
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import pairwise

from workbench.errors import RegistryError
from workbench.registries.entries import Registered, compile_all
from workbench.runnables.shader import Shader
from workbench.shader.building import rebuilt
from workbench.spirv.float_controls import FloatControl, code_of, float_controls_in

_BATCH_ENDS = (1, 8, 32, 128)


def source_of(captured: Shader, entries: Mapping[str, Registered]) -> Shader:
    """The shader with the same code, and the float controls that the program added to that.

    Programs name their pipelines much as they do their variants, so the nearest are tried first.
    """
    wanted, own = code_of(captured.spirv), captured.name.partition("#")[0]
    controls = float_controls_in(captured.spirv)
    names = sorted(entries, key=lambda name: -SequenceMatcher(None, name, own).ratio())
    for start, end in pairwise((0, *_BATCH_ENDS, None)):
        compiled = compile_all({name: entries[name] for name in names[start:end]}, end is None)
        shaders = [each for each in compiled.values() if isinstance(each, Shader)]
        if matches := [each for each in shaders if _is_source(each, wanted, controls)]:
            nearest = max(matches, key=lambda each: len(float_controls_in(each.spirv)))
            return rebuilt(nearest, replace(nearest.recipe, float_controls=tuple(controls)))
    raise RegistryError(
        f"None of {len(entries):,} shaders compiles to the code of {captured.name}. The program "
        "may come from other sources, flags or another compiler, or change its modules as it runs. "
        f"The nearest names are {', '.join(names[:3]) or 'none'}. To try one on this dispatch's "
        "data anyway, use .with_shader(library[name])."
    )


def _is_source(shader: Shader, code: bytes, controls: list[FloatControl]) -> bool:
    has_source = shader.build.sources is not None
    is_same = has_source and code_of(shader.spirv) == code
    return is_same and set(float_controls_in(shader.spirv)) <= set(controls)
