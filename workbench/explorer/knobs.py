"""What can be set on a shader, and what each value is without the user's hand."""

import ast
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from workbench.compiler.templates.variants import ADDED_PARAMETERS
from workbench.explorer.state import (
    BUILD,
    CONSTANTS,
    DEFINES,
    GEOMETRY,
    OPTIONS,
    PARAMETERS,
    PUSH,
    State,
)
from workbench.explorer.subjects import Subject
from workbench.runnables.shader import Shader
from workbench.settings import backends, options
from workbench.shader.macros import exact_value, macros_in, parse_value
from workbench.shader.specializing import AXES
from workbench.shader.templated import PACKING, packing_of, reads_packing
from workbench.spirv.types import Array, Matrix, Scalar, Type, Vector

_NOT_OFFERED = (
    *("vulkan.device", "compiler.optimize", "compiler.target_env"),
    *("store.max_table_mb", "store.max_data_mb"),
)
_MOST_PUSHED = 16
_KINDS = {"f": "float", "i": "int", "u": "int", "b": "bool"}
_LITERAL = "literal"


class Knob(NamedTuple):
    """One value that the user can set, and what its control needs to show it."""

    group: str
    key: str | int
    value: Any
    kind: str = _LITERAL
    """"bool", "int", "float", "str", or "literal" for any text, which may be a number."""
    tip: str = ""
    choices: tuple[Any, ...] = ()
    overridden: str = ""
    """What the source says, where that is not what counts."""


def typed(text: str, kind: str) -> Any:
    """What was typed, as that kind. Text that is none stays text, for the attempt to refuse."""
    if kind == "str":
        return text
    if kind == _LITERAL:
        value = parse_value(text)
        return value if isinstance(value, list) else exact_value(text)
    try:
        value = ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return float(text) if text.strip() in ("inf", "-inf", "nan") else text
    if type(value) is int and kind == "float" and value.bit_length() < 1000:
        return float(value)
    return value if isinstance(value, int | float | list | tuple) else text


def knobs_of(subject: Subject, shader: Shader | None, state: State) -> list[Knob]:
    """All that can be set, with its value. A setting keeps its knob if the source loses it."""
    found = [*(_of_shader(subject, shader) if shader else ()), *_fixed(subject)]
    knobs = {(each.group, each.key): each for each in found}
    for each in state.settings:
        kind = _LITERAL if each.group in (DEFINES, PARAMETERS) else type(each.value).__name__
        knob = knobs.get((each.group, each.key), Knob(each.group, each.key, None, kind))
        knobs[each.group, each.key] = knob._replace(value=each.value)
    return list(knobs.values())


def _of_shader(subject: Subject, shader: Shader) -> Iterator[Knob]:
    interface, sources = shader.interface, shader.build.sources
    defaults = macros_in(sources.flat).defaults if sources else {}
    for name, value in shader.defines.items():
        overridden = _unless_same(defaults.get(name, value), value)
        yield Knob(DEFINES, name, "" if value is None else value, overridden=overridden)
    parameters, recipe = shader.parameters, shader.recipe
    if subject.has_tensors and recipe.parameters is not None and not reads_packing(recipe.content):
        parameters[PACKING] = packing_of(shader) or ""  # The YAML's own may be a leftover.
    for name, value in parameters.items():
        if name not in ADDED_PARAMETERS:
            yield Knob(PARAMETERS, name, value, "bool" if isinstance(value, bool) else _LITERAL)
    for each, (key, value) in zip(interface.constants, shader.constants.items(), strict=True):
        if each.id not in interface.local_size_ids:
            kind, overridden = _KINDS[each.type.kind], _unless_same(each.default, value)
            overridden = "" if each.id in shader.derived_constants else overridden
            yield Knob(CONSTANTS, key, value, kind, str(each.type), overridden=overridden)
    for axis, value, forced in zip(AXES, shader.local_size, shader.recipe.local_size, strict=True):
        yield Knob(GEOMETRY, axis, value, "int", overridden="own size" if forced else "")
    for member in interface.push_members:
        scalar, given = _scalar_of(member.type), subject.args.get(member.name)
        if scalar and given is not None and np.size(given) <= _MOST_PUSHED:
            values, kind = np.asarray(given), _KINDS[scalar.kind]
            if values.dtype.kind in "biuf":
                kind = "int" if kind == "bool" and values.ndim else kind
                shown = {"float": float, "bool": bool}.get(kind, values.dtype)
                yield Knob(PUSH, member.name, values.astype(shown).tolist(), kind, str(member.type))


def _fixed(subject: Subject) -> Iterator[Knob]:
    recipe, settings = subject.recipe, options.current()
    if isinstance(recipe.content, str):
        yield Knob(BUILD, "optimize", recipe.optimize, "str", choices=backends.OPTIMIZE_LEVELS)
    passes = " ".join(each.name for each in recipe.passes)
    yield Knob(BUILD, "passes", passes, "str", "Pass names and spirv-opt flags, in order")
    for name, backend in options.backends().items():
        for option in backend.options.values():
            if (key := f"{name}.{option.key}") not in _NOT_OFFERED:
                kind = option.type.__name__
                yield Knob(OPTIONS, key, settings[key], kind, option.description, option.choices)


def _scalar_of(declared: Type) -> Scalar | None:
    if isinstance(declared, Array):
        return _scalar_of(declared.element)
    if isinstance(declared, Vector | Matrix):
        return declared.scalar
    return declared if isinstance(declared, Scalar) else None


def _unless_same(written: Any, value: Any) -> str:
    return "" if str(written) == str(value) else str(written)
