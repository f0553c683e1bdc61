"""Which compiler takes a source, and how."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING

from workbench.compiler import conditions, conversions
from workbench.compiler.requests import Amendments, BuildCommand, Compiled, RejectedError, Unit
from workbench.compiler.shaderc import Shaderc
from workbench.spirv.source_text import without_comments

# Workers start often, so what plain GLSL does not need is imported where it is used.
if TYPE_CHECKING:
    from workbench.compiler.glslc import Glslc
    from workbench.compiler.slang import Slang

_DEFAULT_VERSION = 460
_NO_VERSION = "compute shaders require es profile with version 310 or above"
_OPENGL_STYLE = re.compile(r"require layout\(binding=X\)|non-opaque uniforms outside a block")


class FrontEnds:
    """Compiles each language with its compiler. The two functions load one, or raise."""

    def __init__(self, glslang: Callable[[], Shaderc | Glslc], slang: Callable[[], Slang]) -> None:
        self._glslang, self._slang = glslang, slang

    def compile(self, unit: Unit) -> Compiled:
        if unit.commanded and unit.commanded.is_slang:
            return self._by_slangc(unit, unit.commanded)
        if unit.language == "glsl":
            return self._glsl(unit)
        if unit.language == "hlsl":
            return self._hlsl(unit)
        from workbench.compiler.hlsl.registers import registers_collide
        from workbench.compiler.slang import entry_in

        slang = self._slang()
        tokens = slang.preprocess(unit)
        amended: Amendments = {"shift_registers": registers_collide(tokens)}
        module, warnings = slang.compile(unit._replace(**amended), entry_in(tokens, unit), [])
        return Compiled(module, warnings, slang.name, amended)

    def _by_slangc(self, unit: Unit, command: BuildCommand) -> Compiled:
        """The module of a build's command, unless that has one of Slang's known faults in HLSL."""
        slang = self._slang()
        module, warnings = slang.compile(unit, "", [])
        if unit.language == "hlsl":
            from workbench.compiler.hlsl.slangc import refuse_known_faults

            refuse_known_faults(module, unit, command, slang)
        return Compiled(module, warnings, slang.name, {})

    def _glsl(self, unit: Unit) -> Compiled:
        """Compile GLSL with glslang. A known fault is corrected with a warning, or refused.

        A build's command is never corrected, since the build would still ship the fault.
        """
        compiled = self._leniently(unit, {})
        if conditions.may_overflow(unit):
            from workbench.compiler.preprocessing import tokens_of

            tokens_of(unit._replace(**compiled.amended), self._glslang().preprocess)
        if not conversions.is_at_risk(compiled.module):
            return compiled
        if not (doubtful := conversions.doubtful_conversions(compiled.module)):
            return compiled
        widened = sorted({each.type for each in doubtful})
        corrected = self._leniently(unit, compiled.amended | {"widened": widened})
        # Where glslang was right, as for float16_t(0), its very module is kept.
        if conversions.doubtful_conversions(corrected.module) == doubtful:
            return compiled
        sound = Counter(self._located(unit._replace(**corrected.amended)))
        found = Counter(self._located(unit._replace(**compiled.amended)))
        if (wrong := next(iter(found - sound), None)) is None:
            return compiled
        if unit.commanded:
            raise wrong.place.refusal(conversions.advice(wrong.type))
        said = f"{conversions.advice(wrong.type)} The workbench did so, but your build will not."
        warning = wrong.place.message("warning", said)
        return corrected._replace(warnings=corrected.warnings + warning)

    def narrow_constant_refusal(self, unit: Unit) -> RejectedError:
        """The error for a command whose optimiser made an invalid module of `int16_t(3)`."""
        return conversions.constant_refusal(self._located(unit))

    def _located(self, unit: Unit) -> list[conversions.Conversion]:
        """The unit's doubtful conversions, each with its line."""
        with_lines, _ = self._glslang().compile(unit._replace(debug=True))
        return conversions.doubtful_conversions(with_lines)

    def _leniently(self, unit: Unit, amended: Amendments) -> Compiled:
        """Compile GLSL; unless for a build, again with each leniency that its errors call for."""
        glslang = self._glslang()
        try:
            module, warnings = glslang.compile(unit._replace(**amended))
        except RejectedError as fault:
            if unit.commanded:
                raise
            if _NO_VERSION in fault.message and "version" not in amended and _lacks_version(unit):
                return self._leniently(unit, amended | {"version": _DEFAULT_VERSION})
            if _OPENGL_STYLE.search(fault.message) and "like_opengl" not in amended:
                return self._leniently(unit, amended | {"like_opengl": True})
            raise
        if "like_opengl" in amended:
            from workbench.spirv.numbering import with_own_bindings

            module = with_own_bindings(module)
        return Compiled(module, warnings, glslang.name, amended)

    def _hlsl(self, unit: Unit) -> Compiled:
        if unit.by_glslang or unit.commanded:
            from workbench.compiler.hlsl.glslang import compile_with_glslang

            glslang = self._glslang()
            return Compiled(*compile_with_glslang(unit, glslang), glslang.name, {})
        from workbench.compiler.hlsl.compiling import compile_with_slang

        slang = self._slang()
        return Compiled(*compile_with_slang(unit, slang), slang.name, {})


def _lacks_version(unit: Unit) -> bool:
    return not re.search(r"#[ \t]*version\b", without_comments(unit.files[0]))
