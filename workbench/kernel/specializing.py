"""Deriving a shader from another: constants, local size, defines, parameters and options."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from workbench.compiler.passes import pipeline
from workbench.compiler.sources import without_comments
from workbench.kernel.arguments import triple
from workbench.model import backends
from workbench.model.errors import ArgumentError, suggest
from workbench.model.values import convert

if TYPE_CHECKING:
    from workbench.api.shader import Shader

AXES = ("local_size_x", "local_size_y", "local_size_z")
COMPILED = ("define", "parameter", "option")
"""The roles of the keys that take a compilation to change."""
_CHOICES = {"optimize": backends.OPTIMIZE_LEVELS, "target_env": backends.TARGET_ENVS}
_DEFAULT = re.compile(
    r"^[ \t]*#[ \t]*(?:ifndef[ \t]+|if[ \t]*![ \t]*defined[ \t(]+)(\w+)[ \t)]*\n\s*"
    r"#[ \t]*define[ \t]+\1[ \t]+(\S.*?)[ \t]*\n\s*#[ \t]*endif",
    re.MULTILINE,
)
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(?:(?:if|elif)\w*(.*)|define[ \t]+(\w+))", re.MULTILINE)


def choice(name: str, value: Any) -> str:
    if value not in _CHOICES[name]:
        raise ArgumentError(f"{name} is one of {', '.join(_CHOICES[name])}, not {value!r}.")
    return str(value)


def check_defines(defines: Mapping[Any, Any]) -> dict[str, Any]:
    for name, value in defines.items():
        if not re.fullmatch(r"[A-Za-z_]\w*(\([\w, ]*\))?", str(name)) or "\n" in str(value):
            raise ArgumentError(f"The define {name!r} needs a macro's name and a one-line value.")
    return dict(defines)


def parse_value(text: str) -> Any:
    """A number, or a list of them, where `text` is one in decimal; and else the text."""
    try:
        value = (
            ast.literal_eval(text) if re.fullmatch(r"-?[\d.]+|\[[-\d.,e\[\] ]*\]", text) else text
        )
    except (ValueError, SyntaxError):
        return text
    return value if isinstance(value, int | float | list) else text


def parse_assignments(words: Iterable[str]) -> dict[str, Any]:
    """From NAME=VALUE; a NAME alone is 1, as for a C compiler."""
    pairs = (word.partition("=") for word in words)
    return {name: parse_value(text) if equals else 1 for name, equals, text in pairs}


def settings_of(shader: Shader) -> dict[Any, Any]:
    """The shader's own value for each key of a configuration that it has one for."""
    known: dict[Any, Any] = {**shader.defines, **shader.parameters}
    known |= shader.constants
    return (
        known | dict(zip(AXES, shader.local_size, strict=True)) | {"local_size": shader.local_size}
    )


@lru_cache(maxsize=64)
def _scan(texts: tuple[str, ...]) -> tuple[dict[str, Any], frozenset[str]]:
    """The macros with `#ifndef` defaults, and every name that the preprocessor tests or defines."""
    text = without_comments("\n".join(texts))
    named = " ".join(tested or defined for tested, defined in _DIRECTIVE.findall(text))
    defaults = {name: parse_value(value) for name, value in _DEFAULT.findall(text)}
    return defaults, frozenset(re.findall(r"[A-Za-z_]\w*", named)) - {"defined"}


def default_defines(shader: Shader) -> dict[str, Any]:
    sources = shader._build.sources
    return dict(_scan(sources.texts)[0]) if sources else {}


def encode(shader: Shader, constants: Mapping[Any, Any]) -> dict[int, bytes]:
    """Each constant's bytes, by id."""
    if not isinstance(constants, Mapping):
        raise ArgumentError(f"Constants are a mapping by name or id, not {constants!r}.")
    declared = shader._interface.constants
    known = {key: each for each in declared for key in (each.name, each.id) if key != ""}
    values = {}
    for key, value in constants.items():
        if key not in known:
            names = ", ".join(f"{each.name or 'unnamed'} (id {each.id})" for each in declared)
            raise ArgumentError(
                f"{shader.name} has no specialization constant {key!r}.{suggest(key, known)} "
                f"It has: {names or 'none'}."
            )
        array = convert(value, known[key].type.dtype, str(key))
        if array.size != 1 or (known[key].type.kind == "b" and array.item() > 1):
            raise ArgumentError(f"{key} takes one {known[key].type}, not {value!r}.")
        values[known[key].id] = array.tobytes()
    return values


def with_local_size(shader: Shader, size: tuple[int, ...]) -> tuple[Shader, dict[int, bytes]]:
    """The shader, recompiled if an axis that changes is a literal; and constants for the rest."""
    interface, recipe = shader._interface, shader._recipe
    axes = list(zip(interface.local_size_ids, size, interface.local_size, strict=True))
    ids = encode(shader, {spec_id: new for spec_id, new, _ in axes if spec_id is not None})
    literal = [new if spec_id is None and new != old else None for spec_id, new, old in axes]
    if not any(literal):
        return shader, ids
    if isinstance(recipe.content, str):
        merged = tuple(new or old for new, old in zip(literal, recipe.local_size, strict=True))
        changed = shader._rebuilt(local_size=merged)
        if all(new in (None, got) for new, got in zip(literal, changed.local_size, strict=True)):
            return changed, ids
    raise ArgumentError(
        f"The local size of {shader.name} is fixed at {shader.local_size}. "
        "Declare it with local_size_x_id, or compile the shader anew."
    )


def role(shader: Shader, key: Any) -> str | None:
    """What a configuration's key is to this shader; None if it is nothing."""
    recipe, sources = shader._recipe, shader._build.sources
    if key in (*AXES, "local_size", "subgroup_size"):
        return "geometry"
    if str(key).removeprefix("compiler.") in (*_CHOICES, "passes"):
        return "option"
    if recipe.parameters is not None:
        code = " ".join(re.findall(r"\$\{[^}]*\}|^\s*\$.*", str(recipe.content), re.MULTILINE))
        if key in recipe.parameters or key in re.findall(r"\w+", code):
            return "parameter"
    if any(key in (each.name, each.id) for each in shader._interface.constants):
        return "constant"
    if key in recipe.defines or (sources is not None and key in _scan(sources.texts)[1]):
        return "define"
    return None


def unknown_key(shader: Shader, key: Any) -> ArgumentError:
    known = [*shader.defines, *shader.parameters, *shader.constants, *AXES, "subgroup_size"]
    known = list(dict.fromkeys([*known, *_CHOICES, "passes"]))
    return ArgumentError(
        f"{key!r} is no define, template parameter or specialization constant of {shader.name}."
        f"{suggest(key, known)} These can be set: {', '.join(map(str, known))}."
    )


def compile_changes(shader: Shader, config: Mapping[Any, Any]) -> dict[str, Any]:
    """The changes to the recipe that a configuration asks for."""
    recipe = shader._recipe
    changes: dict[str, Any] = {}
    for key, value in config.items():
        kind, name = role(shader, key), str(key).removeprefix("compiler.")
        if kind == "define":
            changes.setdefault("defines", dict(recipe.defines)).update(check_defines({key: value}))
        elif kind == "parameter":
            changes.setdefault("parameters", dict(recipe.parameters or {}))[key] = value
        elif kind == "option" and name == "passes":
            changes[name] = pipeline(value, isinstance(recipe.content, bytes))
        elif kind == "option":
            changes[name] = choice(name, value)
    return changes


def configure(shader: Shader, config: Mapping[Any, Any]) -> Shader:
    changes = compile_changes(shader, config)
    result = shader._rebuilt(**changes) if changes else shader
    constants = {}
    for key, value in config.items():
        # A define may be what brings a constant into being.
        kind = role(shader, key) or role(result, key)
        if kind is None:
            raise unknown_key(shader, key)
        if kind == "constant":
            constants[key] = value
    if constants:
        result = result.specialize(constants)
    size = triple(config.get("local_size", result.local_size), "local_size", 1)
    size = triple([config.get(a, n) for a, n in zip(AXES, size, strict=True)], "local_size", 1)
    if size == result.local_size and config.get("subgroup_size") is None:
        return result._checked()
    return result.specialize(local_size=size, subgroup_size=config.get("subgroup_size"))
