"""Which compiler takes a source, and how."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING

from workbench.compiler import conditions, conversions
from workbench.compiler.requests import Amendments, BuildCommand, Compiled, RejectedError, Unit
from workbench.compiler.shaderc import Glslang
from workbench.spirv.source_text import without_comments

# Workers start often, so what plain GLSL does not need is imported where it is used.
if TYPE_CHECKING:
    from workbench.compiler.slang import Slang

_DEFAULT_VERSION = 460
_NO_VERSION = "compute shaders require es profile with version 310 or above"
_OPENGL_STYLE = re.compile(r"require layout\(binding=X\)|non-opaque uniforms outside a block")


def compile_unit(
    unit: Unit, load_glslang: Callable[[], Glslang], load_slang: Callable[[], Slang]
) -> Compiled:
    """Compile a unit with the compiler for its language. Only that one is loaded."""
    if unit.commanded and unit.commanded.is_slang:
        return _by_slangc(load_slang(), unit, unit.commanded)
    if unit.language == "glsl":
        return _glsl(load_glslang(), unit)
    if unit.language != "hlsl":
        return _slang(load_slang(), unit)
    if unit.by_glslang or unit.commanded:
        from workbench.compiler.hlsl.glslang import compile_with_glslang

        glslang = load_glslang()
        return Compiled(*compile_with_glslang(unit, glslang), glslang.name, {})
    from workbench.compiler.hlsl.compiling import compile_with_slang

    slang = load_slang()
    return Compiled(*compile_with_slang(unit, slang), slang.name, {})


def _slang(slang: Slang, unit: Unit) -> Compiled:
    from workbench.compiler.hlsl.registers import registers_collide
    from workbench.compiler.slang import entry_in

    tokens = slang.preprocess(unit)
    amended: Amendments = {"shift_registers": registers_collide(tokens)}
    module, warnings = slang.compile(unit._replace(**amended), entry_in(tokens, unit), [])
    return Compiled(module, warnings, slang.name, amended)


def _by_slangc(slang: Slang, unit: Unit, command: BuildCommand) -> Compiled:
    """The module of a build's command, unless that has one of Slang's known faults in HLSL."""
    module, warnings = slang.compile(unit, "", [])
    if unit.language == "hlsl":
        from workbench.compiler.hlsl.slangc import refuse_known_faults

        refuse_known_faults(module, unit, command, slang)
    return Compiled(module, warnings, slang.name, {})


def _glsl(glslang: Glslang, unit: Unit) -> Compiled:
    """Compile GLSL with glslang. A known fault is corrected with a warning, or refused.

    A build's command is never corrected, since the build would still ship the fault.
    """
    compiled = _leniently(glslang, unit, {})
    if conditions.may_overflow(unit):
        from workbench.compiler.preprocessing import tokens_of

        tokens_of(unit._replace(**compiled.amended), glslang.preprocess)
    if not conversions.is_at_risk(compiled.module):
        return compiled
    if not (doubtful := conversions.doubtful_conversions(compiled.module)):
        return compiled
    widened = sorted({each.type for each in doubtful})
    corrected = _leniently(glslang, unit, compiled.amended | {"widened": widened})
    # Where glslang was right, as for float16_t(0), its very module is kept.
    if conversions.doubtful_conversions(corrected.module) == doubtful:
        return compiled
    sound = Counter(located_conversions(glslang, unit._replace(**corrected.amended)))
    found = Counter(located_conversions(glslang, unit._replace(**compiled.amended)))
    if (wrong := next(iter(found - sound), None)) is None:
        return compiled
    if unit.commanded:
        raise wrong.place.refusal(conversions.advice(wrong.type))
    said = f"{conversions.advice(wrong.type)} The workbench did so, but your build will not."
    warning = wrong.place.message("warning", said)
    return corrected._replace(warnings=corrected.warnings + warning)


def located_conversions(glslang: Glslang, unit: Unit) -> list[conversions.Conversion]:
    """The unit's doubtful conversions, each with its line."""
    with_lines, _ = glslang.compile(unit._replace(debug=True))
    return conversions.doubtful_conversions(with_lines)


def _leniently(glslang: Glslang, unit: Unit, amended: Amendments) -> Compiled:
    """Compile GLSL; unless for a build, again with each leniency that its errors call for."""
    try:
        module, warnings = glslang.compile(unit._replace(**amended))
    except RejectedError as fault:
        if unit.commanded:
            raise
        if _NO_VERSION in fault.message and "version" not in amended and _lacks_version(unit):
            return _leniently(glslang, unit, amended | {"version": _DEFAULT_VERSION})
        if _OPENGL_STYLE.search(fault.message) and "like_opengl" not in amended:
            return _leniently(glslang, unit, amended | {"like_opengl": True})
        raise
    if "like_opengl" in amended:
        from workbench.spirv.numbering import with_own_bindings

        module = with_own_bindings(module)
    return Compiled(module, warnings, glslang.name, amended)


def _lacks_version(unit: Unit) -> bool:
    return not re.search(r"#[ \t]*version\b", without_comments(unit.files[0]))
