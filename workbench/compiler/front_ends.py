"""Which compiler takes a source, and how."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from workbench.compiler.requests import (
    SLANG_ADVICE,
    Amendments,
    Commanded,
    Compiled,
    RejectedError,
    Unit,
)
from workbench.compiler.shaderc import Shaderc
from workbench.compiler.spirv_tools import ToolsLibrary, ToolsPrograms
from workbench.compiler.texts import without_comments
from workbench.model.errors import SetupError

# Workers start often, so what plain GLSL does not need is imported where it is used.
if TYPE_CHECKING:
    from workbench.compiler.glslc import Glslc
    from workbench.compiler.slang import Slang

_DEFAULT_VERSION = 460
_NO_VERSION = "compute shaders require es profile with version 310 or above"
_OPENGL_STYLE = re.compile(r"require layout\(binding=X\)|non-opaque uniforms outside a block")
_ATTRIBUTES = r"(?:\[ (?:[^][]|\[[^][]*\])* \] )"
_ENTRY = re.compile(rf"({_ATTRIBUTES}+)(?:\w+ )+?(\w+) \(")


class FrontEnds:
    """The two functions load a compiler. The second gives None if there is no Slang."""

    def __init__(
        self,
        glslang: Callable[[], Shaderc | Glslc],
        slang: Callable[[], Slang | None],
        tools: ToolsLibrary | ToolsPrograms | None,
    ) -> None:
        self._glslang, self._slang, self._tools = glslang, slang, tools

    def compile(self, unit: Unit) -> Compiled:
        if unit.commanded:
            return self._as_commanded(unit, unit.commanded)
        if unit.language == "glsl":
            return self._glsl(unit, {})
        if unit.language == "hlsl":
            return self._hlsl(unit)
        from workbench.compiler.registers import registers_collide

        slang = self._needed_slang()
        tokens = slang.preprocess(unit)
        amended: Amendments = {"shift_registers": registers_collide(tokens)}
        module, warnings = slang.compile(unit._replace(**amended), _entry_in(tokens, unit), [])
        return Compiled(module, warnings, slang.name, amended)

    def _needed_slang(self) -> Slang:
        if (slang := self._slang()) is None:
            raise SetupError(f"Slang's compiler was not found. To get it, {SLANG_ADVICE}")
        return slang

    def _as_commanded(self, unit: Unit, commanded: Commanded) -> Compiled:
        """By the compiler that a build uses, with its flags and no others."""
        if commanded.is_slang:
            slang = self._needed_slang()
            return Compiled(*slang.compile(unit, "", []), slang.name, {})
        glslang = self._glslang()
        return Compiled(*glslang.compile(unit), glslang.name, {})

    def _glsl(self, unit: Unit, amended: Amendments) -> Compiled:
        """As it is; or with each leniency that glslang's complaints call for."""
        glslang = self._glslang()
        try:
            module, warnings = glslang.compile(unit._replace(**amended))
        except RejectedError as fault:
            if _NO_VERSION in fault.message and "version" not in amended and _lacks_version(unit):
                return self._glsl(unit, amended | {"version": _DEFAULT_VERSION})
            if _OPENGL_STYLE.search(fault.message) and "like_opengl" not in amended:
                return self._glsl(unit, amended | {"like_opengl": True})
            raise
        if "like_opengl" in amended:
            from workbench.compiler.numbering import with_own_bindings

            module = with_own_bindings(module)
        return Compiled(module, warnings, glslang.name, amended)

    def _hlsl(self, unit: Unit) -> Compiled:
        """By Slang. What only glslang takes still compiles, unless it would come out wrong."""
        is_wrong_in_glslang = any("WavePrefix" in without_comments(each) for each in unit.files)
        slang = self._slang()
        if slang is None and is_wrong_in_glslang:
            raise SetupError(
                "glslang compiles HLSL's WavePrefix functions wrongly, and Slang was not found. "
                f"To get it, {SLANG_ADVICE}"
            )
        if slang is None:
            return self._by_glslang(unit, f"Slang was not found; to get it, {SLANG_ADVICE}")
        try:
            if unit.crashes_slang:
                raise RejectedError("Slang crashed on this source.")
            return self._by_slang(unit, slang)
        except RejectedError as fault:
            if is_wrong_in_glslang:
                raise
            errors = (each for each in fault.message.splitlines() if "warning:" not in each)
            try:
                return self._by_glslang(unit, f"With Slang: {next(errors, '')}")
            except (RejectedError, SetupError):
                raise fault from None

    def _by_slang(self, given: Unit, slang: Slang) -> Compiled:
        from workbench.compiler import hlsl
        from workbench.compiler.hlsl_interface import as_declared

        unit, tokens = hlsl.for_slang(given, slang)
        module, warnings = slang.compile(unit, _entry_in(tokens, unit), hlsl.flags_for(tokens))
        module = as_declared(module, tokens, unit)
        hlsl.refuse_untyped_stores(module, tokens)
        if self._tools is not None:
            self._tools.validate(module, unit.target_env)
        return Compiled(module, warnings, slang.name, {})

    def _by_glslang(self, unit: Unit, why: str) -> Compiled:
        from workbench.compiler import hlsl

        glslang = self._glslang()
        module, warnings = glslang.compile(unit)
        if not hlsl.has_entry(module, unit):
            raise RejectedError(
                f"There is no function {unit.entry or 'main'}. Name one with entry=."
            )
        note = f"This HLSL was compiled by glslang's deprecated front end. {why}\n"
        return Compiled(module, warnings + note, glslang.name, {})


def _lacks_version(unit: Unit) -> bool:
    return not re.search(r"#[ \t]*version\b", without_comments(unit.files[0]))


def _entry_in(tokens: str, unit: Unit) -> str:
    """The entry point that was asked for; or else main; or else the only one."""
    if unit.entry or re.search(r"\bmain \(", tokens):
        return unit.entry or "main"
    is_entry = re.compile(r'\bnumthreads\b|"compute"', re.IGNORECASE)
    found = [name for attributes, name in _ENTRY.findall(tokens) if is_entry.search(attributes)]
    if len(found) > 1:
        raise RejectedError(f"Choose an entry point with entry=. There are: {', '.join(found)}.")
    return found[0] if found else "main"
