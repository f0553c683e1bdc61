"""Taking a recipe through its passes."""

import time
from collections.abc import Callable, Sequence
from typing import AnyStr

from workbench.compiler import cache, local_size, pool
from workbench.compiler.build import Build, Recipe, Stage
from workbench.compiler.diagnostics import explain, with_names
from workbench.compiler.passes import COMPILE, EXPAND, OPTIMIZE, VALIDATE, Pass
from workbench.compiler.requests import (
    GLSLANG_ADVICE,
    KNOWN_FAULT,
    OPTIMIZE_FLAGS,
    Action,
    RejectedError,
    Reply,
    Request,
    Unit,
)
from workbench.compiler.sources import Sources, check_size
from workbench.compiler.templates.expanding import expand
from workbench.compiler.units import unit_of
from workbench.errors import CompileError, CrashError, SpirvError, WorkbenchError
from workbench.settings import options
from workbench.settings.backends import BY_GLSLANG
from workbench.settings.options import Settings
from workbench.spirv.float_controls import with_controls
from workbench.spirv.module import words_of
from workbench.system.files import clean
from workbench.toolchain.search import compiler_parts


class _WorkerCall:
    """Passes that a compile worker runs in one go, and their reply if the cache has it."""

    def __init__(
        self, source: Unit | bytes, passes: Sequence[Pass], recipe: Recipe, settings: Settings
    ) -> None:
        actions = tuple(_action(each, recipe.optimize) for each in passes)
        self.passes = passes
        self.request = Request(source, recipe.target_env, actions, recipe.captured)
        compiler = f"{settings['compiler.frontend']} {compiler_parts().fingerprint}"
        self.path = cache.path_of(self.request, compiler) if settings["compiler.cache"] else None
        self.cached = cache.load(self.path) if self.path else None


def begin(recipe: Recipe) -> Build | Callable[[], Build]:
    """Run the Python passes, and give the build from the cache or a function that finishes it.

    That function mostly waits for a worker, so it is the part that gains from threads.
    """
    settings = options.current()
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
        sources, unit = unit_of(recipe, text, settings)
        if any(recipe.local_size):
            text = local_size.rewrite(sources.texts, recipe.local_size, recipe.language)[0]
    given = recipe.content if isinstance(recipe.content, bytes) else b""
    first, *later = _split_at_functions(native)
    first_call = _WorkerCall(unit or given, first, recipe, settings)

    def run(call: _WorkerCall, module: bytes) -> tuple[Reply, bytes]:
        try:
            reply = call.cached or pool.build(settings, call.request, call.path)
        except RejectedError as fault:
            raise _error(fault, call.passes[fault.step], recipe, sources, origins) from None
        except CrashError as fault:
            if call.request.source is unit and recipe.language == "hlsl" and not recipe.commanded:
                said = f"{recipe.path or recipe.name}: {fault} {GLSLANG_ADVICE}"
                raise CrashError(said) from None
            raise
        for step, seconds, output in zip(call.passes, reply.seconds, reply.modules, strict=True):
            module = output or module
            trace.append(Stage(step, seconds, module))
        return reply, module

    def finish() -> Build:
        reply, module = run(first_call, given)
        for step, *rest in later:
            assert step.rewrite is not None
            started = time.perf_counter()
            module = words_of(_call(step, step.rewrite, module)).tobytes()
            trace.append(Stage(step, time.perf_counter() - started, module))
            _, module = run(_WorkerCall(module, rest, recipe, settings), module)
        return Build(
            start=recipe.content,
            source=text,
            origins=origins,
            sources=sources,
            unit=unit and unit._replace(**reply.amended),
            compiled=given or reply.modules[0],
            spirv=with_controls(module, recipe.float_controls),
            trace=tuple(trace),
            compiler=reply.compiler,
            warnings=with_names(reply.warnings, sources) if sources else "",
            cached=first_call.cached is not None,
        )

    return finish if first_call.cached is None or later else finish()


def _split_at_functions(passes: Sequence[Pass]) -> list[list[Pass]]:
    """Cut the passes before each that is a Python function. What a function gives is validated."""
    groups: list[list[Pass]] = [[]]
    for step in passes:
        if step.rewrite is not None:
            groups.append([step, VALIDATE])
        elif step != VALIDATE or groups[-1][-1:] != [VALIDATE]:
            groups[-1].append(step)
    return groups


def _action(step: Pass, optimize: str) -> Action:
    if step == OPTIMIZE:
        return Action("optimize", OPTIMIZE_FLAGS[optimize])
    return Action("spirv-opt", step.flags) if step.flags else Action(step.name)


def texts_of(recipe: Recipe, settings: Settings) -> tuple[str, ...]:
    """A source and its includes as the compiler would get them, whether or not they compile."""
    text, _ = _run_python_passes(recipe, str(recipe.content), [])
    return unit_of(recipe, text, settings)[0].texts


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


def _error(
    fault: RejectedError, step: Pass, recipe: Recipe, sources: Sources | None, origins: list[int]
) -> WorkbenchError:
    """The user's error for a pass that a tool rejected."""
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
