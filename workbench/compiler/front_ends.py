"""Which compiler takes a source, and how."""

import re
from collections.abc import Callable

from workbench.compiler import hlsl
from workbench.compiler.glslc import Glslc
from workbench.compiler.registers import registers_collide, with_own_bindings
from workbench.compiler.requests import SLANG_ADVICE, Compiled, RejectedError, Unit
from workbench.compiler.shaderc import Shaderc
from workbench.compiler.slang import Slang
from workbench.compiler.sources import without_comments
from workbench.model.errors import SetupError

_OPENGL_STYLE = re.compile(r"require layout\(binding=X\)|non-opaque uniforms outside a block")
_ATTRIBUTES = r"(?:\[ (?:[^][]|\[[^][]*\])* \] )"
_ENTRY = re.compile(rf"({_ATTRIBUTES}+)(?:\w+ )+?(\w+) \(")


class FrontEnds:
    """The two functions load a compiler. The second gives None if there is no Slang."""

    def __init__(
        self, glslang: Callable[[], Shaderc | Glslc], slang: Callable[[], Slang | None]
    ) -> None:
        self._glslang, self._slang = glslang, slang

    def compile(self, unit: Unit) -> Compiled:
        if unit.language == "glsl":
            return self._glsl(unit)
        if unit.language == "hlsl":
            return self._hlsl(unit)
        if (slang := self._slang()) is None:
            raise SetupError(f"Slang's compiler was not found. To get it, {SLANG_ADVICE}")
        tokens = slang.preprocess(unit)
        collide = "vk :: binding" not in tokens and registers_collide(tokens)
        unit = unit._replace(shift_registers=unit.shift_registers or collide)
        return Compiled(*slang.compile(unit, _entry_in(tokens, unit), []), slang.name)

    def _glsl(self, unit: Unit) -> Compiled:
        glslang = self._glslang()
        try:
            return Compiled(*glslang.compile(unit), glslang.name)
        except RejectedError as fault:
            if not _OPENGL_STYLE.search(fault.message):
                raise
        module, warnings = glslang.compile(unit._replace(like_opengl=True))
        return Compiled(with_own_bindings(module), warnings, glslang.name, like_opengl=True)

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
            tokens = slang.preprocess(unit)
            module, warnings = slang.compile(unit, _entry_in(tokens, unit), hlsl.flags_for(tokens))
            return Compiled(hlsl.as_declared(module, tokens, unit), warnings, slang.name)
        except RejectedError as fault:
            if is_wrong_in_glslang:
                raise
            errors = (each for each in fault.message.splitlines() if "warning:" not in each)
            try:
                return self._by_glslang(unit, f"Slang says: {next(errors, '')}")
            except (RejectedError, SetupError):
                raise fault from None

    def _by_glslang(self, unit: Unit, why: str) -> Compiled:
        glslang = self._glslang()
        module, warnings = glslang.compile(unit)
        if not hlsl.has_entry(module, unit):
            raise RejectedError(
                f"There is no function {unit.entry or 'main'}. Name one with entry=."
            )
        note = f"This HLSL was compiled by glslang's deprecated front end. {why}\n"
        return Compiled(module, warnings + note, glslang.name)


def _entry_in(tokens: str, unit: Unit) -> str:
    """The entry point that was asked for; or else main; or else the only one."""
    if unit.entry or re.search(r"\bmain \(", tokens):
        return unit.entry or "main"
    is_entry = re.compile(r'\bnumthreads\b|"compute"', re.IGNORECASE)
    found = [name for attributes, name in _ENTRY.findall(tokens) if is_entry.search(attributes)]
    if len(found) > 1:
        raise RejectedError(f"Choose an entry point with entry=. There are: {', '.join(found)}.")
    return found[0] if found else "main"
