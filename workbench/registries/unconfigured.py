"""A library's shader that compiles only once it has been given its macros."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from workbench.compiler.build import Build, Recipe
from workbench.compiler.compiling import texts_of
from workbench.errors import ArgumentError, CompileError, TemplateError, complaints_of, suggest
from workbench.results.result import DataFrame, make_frame
from workbench.runnables.shader import Shader
from workbench.settings import options
from workbench.shader.building import built
from workbench.shader.macros import check_defines, check_mapping, macros_in, template_names
from workbench.shader.specializing import configure, fixed_role, with_parameters
from workbench.spirv.source_text import without_comments

_MACRO = re.compile(r"\b[A-Z][A-Z\d_]*\b")
_CONSTANT = re.compile(r"\bconstant_id\s*=[^)]*\)\s*(?:const\s+)?\w+\s+(\w+)")
_ADVICE = "If it lacks macros, give them with .configure({...}), or with load_library(defines=)."


def may_be_configured(recipe: Recipe, fault: CompileError) -> bool:
    """Whether a line at fault is an `#error`, or has a name in capitals that may have no value.

    A variant from a YAML or a command has been configured, so its error is a plain one.
    """
    if not isinstance(recipe.content, str) or recipe.parameters or recipe.commanded:
        return False
    if isinstance(fault, TemplateError):
        return "NameError" in str(fault)
    if not (lines := [without_comments(each.source or "") for each in complaints_of(fault)]):
        return False
    code = without_comments("\n".join(texts_of(recipe, options.current())))
    names = {name for line in lines for name in _MACRO.findall(line)} - _settled_in(code)
    return bool(names) or any(re.match(r"\s*#\s*error", line) for line in lines)


def _settled_in(code: str) -> set[str]:
    """The names that it declares, or gives a value that no other macro decides."""
    settled = set(re.findall(r"\w\s+(\w+)\s*=", code)) | set(macros_in((code,)).defaults)
    depth = 0
    for directive, name, value in re.findall(r"#\s*(if|endif|define)\w*[ \t]*(\w*)(.*)", code):
        depth += {"if": 1, "endif": -1}.get(directive, 0)
        if directive == "define" and not depth and settled.issuperset(_MACRO.findall(value)):
            settled.add(name)
    return settled


class Unconfigured(Shader):
    """A shader with a recipe but no module. Whatever needs its code raises the compiler's error."""

    _fault: CompileError

    def __init__(self, recipe: Recipe, fault: CompileError) -> None:
        vars(self).update(recipe=recipe, own_constants={}, derived_constants={}, _fault=fault)

    @property
    def build(self) -> Build:
        raise CompileError(f"{self._fault}\n{_ADVICE}", self._fault.file, self._fault.line)

    def configure(self, config: Mapping[Any, Any]) -> Shader:
        """Compile it with these values. A key is a macro unless the source declares a constant."""
        check_mapping("A configuration", config)
        recipe = self.recipe
        of_template = template_names(str(recipe.content)) if recipe.parameters is not None else ()
        given = {key: value for key, value in config.items() if key in of_template}
        recipe = with_parameters(recipe, given)
        code = without_comments("\n".join(texts_of(recipe, options.current())))
        words = set(re.findall(r"\w+", " ".join([code, *map(str, config.values())])))
        constants, defines, later = _CONSTANT.findall(code), {}, {}
        for key in (each for each in config if each not in of_template or each in constants):
            if not isinstance(key, str) or fixed_role(key) or key in constants:
                later[key] = config[key]
            elif key.partition("(")[0] in words:
                defines[key] = config[key]
            else:
                raise ArgumentError(f"{self.name} has no use for {key!r}.{suggest(key, words)}")
        recipe = replace(
            with_parameters(self.recipe, {k: v for k, v in given.items() if k not in later}),
            defines={**recipe.defines, **check_defines(defines)},
            target_env=later.get("target_env", recipe.target_env),
        )
        return configure(built(Shader, recipe), later)

    def _headline(self) -> str:
        return f"Shader {self.name}: it does not compile as it stands"

    @property
    def table(self) -> DataFrame:
        return make_frame([])

    def _notes(self) -> list[str]:
        return [str(self._fault).split("\n")[0], _ADVICE]
