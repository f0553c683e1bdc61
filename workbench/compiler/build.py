"""Taking a recipe through its passes."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from os.path import realpath
from typing import Any, AnyStr, NamedTuple

from workbench.compiler import dialects, local_size
from workbench.compiler.diagnostics import explain, with_names
from workbench.compiler.passes import COMPILE, EXPAND, OPTIMIZE, VALIDATE, Pass
from workbench.compiler.presets import Preset
from workbench.compiler.requests import (
    GLSLANG_ADVICE,
    KNOWN_FAULT,
    Commanded,
    RejectedError,
    Reply,
    Request,
    Unit,
)
from workbench.compiler.sources import (
    Headers,
    Included,
    Overlay,
    Search,
    Sources,
    check_size,
    gather,
)
from workbench.compiler.templates.expanding import expand
from workbench.compiler.worker_passes import Errand, errand_for, stretches_of
from workbench.data.configs import is_undefined
from workbench.errors import CompileError, CrashError, SpirvError, WorkbenchError
from workbench.settings.backends import BY_GLSLANG
from workbench.settings.options import Settings
from workbench.spirv.float_controls import FloatControl, with_controls
from workbench.spirv.module import words_of
from workbench.spirv.source_text import SourceFile
from workbench.system.files import clean, decode, read_bytes


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """All that decides what a shader compiles to."""

    name: str
    content: str | bytes
    """Source text, a template, or a SPIR-V module."""
    path: str | None
    folder: str
    language: str
    entry: str | None
    hlsl_16bit: bool = False
    defines: Mapping[str, Any]
    include_dirs: tuple[str, ...]
    optimize: str
    target_env: str
    passes: tuple[Pass, ...]
    parameters: Mapping[str, Any] | None = None
    """None unless the content is a template."""
    packing: str | None = None
    """The one that was chosen for its tensors."""
    headers: Headers = field(default_factory=dict)
    pinned: Included = field(default_factory=dict)
    overlay: Overlay | None = None
    local_size: tuple[int | None, ...] = (None, None, None)
    debug: bool = False
    commanded: Commanded | None = None
    float_controls: tuple[FloatControl, ...] = ()
    """Those that a program adds to the finished module."""
    preset: Preset = field(default_factory=Preset)
    captured: bytes = b""
    """The module as a captured program ran it. Validation excuses the rules that this breaks."""


class Stage(NamedTuple):
    """What one pass left behind."""

    step: Pass
    seconds: float
    output: str | bytes


@dataclass(frozen=True, kw_only=True)
class Build:
    start: str | bytes
    """What the first pass was given."""
    source: str
    origins: Sequence[int] = ()
    """For each line of `source`, the template's line that made it, where that is known."""
    sources: Sources | None
    unit: Unit | None
    compiled: bytes
    """The module before any SPIR-V pass."""
    spirv: bytes
    trace: tuple[Stage, ...]
    compiler: str
    warnings: str
    cached: bool


def define_text(value: Any) -> str:
    """A define's value as the preprocessor gets it. Bools become 1 and 0, for `#if`."""
    if type(value).__name__ in ("bool", "bool_"):
        return str(int(value))
    return "" if value is None else str(value)


def defines_of(recipe: Recipe) -> dict[str, str]:
    """The macros that the preprocessor starts with."""
    given = recipe.defines.items()
    return {name: define_text(value) for name, value in given if not is_undefined(value)}


def begin(
    recipe: Recipe, settings: Settings, run: Callable[[Request, str | None], Reply]
) -> Build | Callable[[], Build]:
    """Run the Python passes, and give the build from the cache or a function that finishes it.

    That function mostly waits for `run`, so it is the part that gains from threads. `run` is also
    told where in the cache to save its reply.
    """
    trace: list[Stage] = []
    native = [each for each in recipe.passes if each.stage not in ("template", "source")]
    sources = unit = None
    origins: list[int] = []
    if isinstance(recipe.content, bytes):
        check_size(recipe.name, len(recipe.content), settings["compiler.max_source_bytes"])
        if native[0] != VALIDATE:
            native.insert(0, VALIDATE)  # The optimiser trusts its input.
        text = ""
    else:
        text, origins = _run_python_passes(recipe, recipe.content, trace)
        sources, unit = _unit(recipe, text, settings)
        if any(recipe.local_size):
            text = local_size.rewrite(sources.texts, recipe.local_size, recipe.language)[0]
    module = recipe.content if isinstance(recipe.content, bytes) else b""
    first, *later = stretches_of(native)
    how = recipe.target_env, recipe.optimize, recipe.captured, settings
    errand = errand_for(unit or module, first, *how)

    def carry_out(errand: Errand, latest: bytes) -> Reply:
        try:
            reply = errand.cached or run(errand.request, errand.cache_path)
        except RejectedError as fault:
            raise _error(fault, errand.passes[fault.step], recipe, sources, origins) from None
        except CrashError as fault:
            if (
                recipe.language != "hlsl"
                or recipe.commanded
                or not isinstance(errand.request.source, Unit)
            ):
                raise
            raise CrashError(f"{recipe.path or recipe.name}: {fault} {GLSLANG_ADVICE}") from None
        for step, seconds, output in zip(errand.passes, reply.seconds, reply.modules, strict=True):
            latest = output or latest
            trace.append(Stage(step, seconds, latest))
        return reply

    def finish() -> Build:
        reply = carry_out(errand, module)
        for step, *rest in later:
            started = time.perf_counter()
            rewritten = _rewritten(step, _last_module(trace))
            trace.append(Stage(step, time.perf_counter() - started, rewritten))
            carry_out(errand_for(rewritten, rest, *how), rewritten)
        return Build(
            start=recipe.content,
            source=text,
            origins=origins,
            sources=sources,
            unit=unit and unit._replace(**reply.amended),
            compiled=module or reply.modules[0],
            spirv=with_controls(_last_module(trace), recipe.float_controls),
            trace=tuple(trace),
            compiler=reply.compiler,
            warnings=with_names(reply.warnings, sources) if sources else "",
            cached=errand.cached is not None,
        )

    return finish if errand.cached is None or later else finish()


def _last_module(trace: Sequence[Stage]) -> bytes:
    module = trace[-1].output
    assert isinstance(module, bytes)
    return module


def _rewritten(step: Pass, module: bytes) -> bytes:
    assert step.rewrite is not None
    return words_of(_call(step, step.rewrite, module)).tobytes()


def _run_python_passes(recipe: Recipe, text: str, trace: list[Stage]) -> tuple[str, list[int]]:
    """The text to compile, and the template's line for each of its lines where that is known."""
    origins: list[int] = []
    for step in recipe.passes:
        started = time.perf_counter()
        if step == EXPAND:
            if recipe.parameters is not None and not trace:
                text, origins = expand(text, recipe.parameters, recipe.path or recipe.name)
        elif step.function is not None:
            lines, text = text.count("\n"), clean(_call(step, step.function, text))
            origins = origins if text.count("\n") == lines else []
        else:
            break
        trace.append(Stage(step, time.perf_counter() - started, text))
    return text, origins


def _call(step: Pass, function: Callable[[AnyStr], AnyStr], given: AnyStr) -> AnyStr:
    try:
        result = function(given)
    except Exception as fault:
        if isinstance(fault, WorkbenchError) and step.rewrite is not None:
            raise
        raise CompileError(f"Pass {step.name!r} raised {type(fault).__name__}: {fault}") from fault
    if not isinstance(result, type(given)):
        wanted = "text" if isinstance(given, str) else "bytes"
        raise CompileError(f"Pass {step.name!r} must return {wanted}, not {type(result).__name__}.")
    return result


@lru_cache(maxsize=256)
def _expand_header(text: str, path: str) -> str:
    return expand(text, {}, path)[0]


def source_files(recipe: Recipe, build: Build) -> list[SourceFile]:
    """The main source and its includes, with templates as they were before expanding."""
    if build.sources is None:
        return []
    named = zip(build.sources.names, build.sources.texts, strict=True)
    files = [SourceFile(name, text, range(1, text.count("\n") + 2)) for name, text in named]
    if build.origins:
        files[0] = SourceFile(files[0].name, str(recipe.content), build.origins)
    templates = {path for paths in recipe.headers.values() for path in paths}
    for index, (name, text, _) in enumerate(files):
        if index and name in templates:
            with suppress(WorkbenchError):  # It may have changed since. Then the expansion stands.
                edited = recipe.overlay and recipe.overlay.sought.get(realpath(name))
                written = edited or decode(read_bytes(name, CompileError))
                expanded, origins = expand(written, {}, name)
                if expanded == text:
                    files[index] = SourceFile(name, written, origins)
    return files


def search_for(folder: str, recipe: Recipe, settings: Settings) -> Search:
    """How the recipe's source would find its includes from `folder` alone."""
    return Search(
        folder=folder,
        expand=_expand_header,
        defines=defines_of(recipe),
        has_modules=recipe.language == "slang",
        max_bytes=settings["compiler.max_source_bytes"],
        max_depth=settings["compiler.max_include_depth"],
    )


def seeks_by_includers(recipe: Recipe) -> bool:
    return recipe.commanded is not None and recipe.commanded.program == "glslangValidator"


def texts_of(recipe: Recipe, settings: Settings) -> tuple[str, ...]:
    """A source and its includes as the compiler would get them, whether or not they compile."""
    text, _ = _run_python_passes(recipe, str(recipe.content), [])
    return _unit(recipe, text, settings)[0].texts


def _unit(recipe: Recipe, text: str, settings: Settings) -> tuple[Sources, Unit]:
    search = replace(
        search_for(recipe.folder, recipe, settings),
        include_dirs=recipe.include_dirs,
        headers=recipe.headers,
        pinned=recipe.pinned,
        overlay=recipe.overlay,
        by_includers=seeks_by_includers(recipe),
    )
    sources = gather(recipe.path or recipe.name, text, search)
    if any(recipe.local_size):
        flat = local_size.rewrite(sources.flat, recipe.local_size, recipe.language)
        sources = replace(sources, flat=flat)
    undefined = [name for name, value in recipe.defines.items() if is_undefined(value)]
    files, defines = dialects.adapted(sources, search.defines, undefined)
    asked = recipe.commanded
    language = "hlsl" if recipe.language == BY_GLSLANG else recipe.language
    return sources, Unit(
        files=files,
        defines=tuple(defines.items()),
        language=language,
        by_glslang=recipe.language == BY_GLSLANG,
        entry=recipe.entry,
        target_env=recipe.target_env,
        max_include_depth=search.max_depth,
        shift_registers=language == "hlsl" and not asked and _registers_collide(sources),
        debug=recipe.debug or bool(asked and not asked.is_slang and "-g" in asked.flags),
        hlsl_16bit=recipe.hlsl_16bit,
        commanded=recipe.commanded,
    )


def _registers_collide(sources: Sources) -> bool:
    """The front end sees more, once macros are expanded. Released binding numbers rest on this."""
    from workbench.compiler.hlsl.registers import registers_collide  # It loads all of reflection.

    return registers_collide("\n".join(sources.texts))


def _error(
    fault: RejectedError, step: Pass, recipe: Recipe, sources: Sources | None, origins: list[int]
) -> WorkbenchError:
    if (step == COMPILE or KNOWN_FAULT in fault.message) and sources is not None:
        template = str(recipe.content) if origins else None
        is_by_glslc = recipe.commanded is not None and not recipe.commanded.is_slang
        language = BY_GLSLANG if recipe.language == "hlsl" and is_by_glslc else recipe.language
        return explain(fault.message, sources, language, template, origins)
    said = fault.message.strip()
    if step == VALIDATE:
        return SpirvError(f"{recipe.name} is not valid SPIR-V for {recipe.target_env}: {said}")
    way_out = " Try optimize='none'." if step == OPTIMIZE else ""
    return CompileError(f"Pass {step.name!r} failed on {recipe.name}: {said}{way_out}")
