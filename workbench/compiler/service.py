"""What a compile worker does: run a request's steps with the native tools."""

import time
from collections.abc import Callable, Iterable
from functools import cache as once
from typing import Any

from workbench.compiler import cache, conversions
from workbench.compiler.front_ends import compile_unit, located_conversions
from workbench.compiler.glslc import Glslc
from workbench.compiler.requests import (
    GLSLANG_ADVICE,
    SLANG_ADVICE,
    Action,
    Compiled,
    LoadedCompilers,
    RejectedError,
    Reply,
    Request,
    Unit,
)
from workbench.compiler.shaderc import Glslang, Shaderc
from workbench.compiler.spirv_tools import Tools, ToolsLibrary, ToolsPrograms
from workbench.compiler.validating import validate
from workbench.errors import SetupError
from workbench.spirv.module import TRANSPOSING, language_in
from workbench.system.child import Service, serve
from workbench.system.processes import limit_memory
from workbench.toolchain.search import CompilerParts

_WITHOUT_SLANG = f"It compiles HLSL and Slang. To get it, {SLANG_ADVICE}. {GLSLANG_ADVICE}"


class CompileService:
    """Answers the parent's calls, with the first compiler and SPIRV-Tools that load."""

    def __init__(self, parts: CompilerParts, frontend: str, max_memory_mb: int) -> None:
        limit_memory(max_memory_mb << 20)
        self._faults: list[str] = []
        compilers: list[tuple[Callable[[str], Any], str]] = []
        if frontend != "glslc":
            compilers += [(Shaderc, path) for path in parts.shaderc]
        if frontend != "shaderc":
            compilers += [(Glslc, path) for path in parts.glslc]
        self._compiler: Glslang | None = self._first(compilers)
        self._tools: Tools | None = self._first(
            [(ToolsLibrary, path) for path in parts.tools_library]
            + [(ToolsPrograms, path) for path in parts.tools_programs]
        )
        # Slang takes half a second to start, so it waits for a source that needs it.
        self._slang = once(lambda: self._first((_load_slang, path) for path in parts.slang))

    def _first(self, candidates: Iterable[tuple[Callable[[str], Any], str]]) -> Any:
        for load, path in candidates:
            try:
                return load(path)
            except (OSError, AttributeError) as fault:
                self._faults.append(str(fault))
        return None

    def describe(self) -> LoadedCompilers:
        compiler, tools, slang = self._compiler, self._tools, self._slang()
        return LoadedCompilers(
            compiler=compiler.name if compiler else None,
            compiler_path=compiler.path if compiler else None,
            in_process=isinstance(compiler, Shaderc),
            tools_path=tools.path if tools else None,
            slang=f"{slang.name}: {slang.path}" if slang else None,
            faults=tuple(self._faults),
        )

    def build(self, request: Request, cache_path: str | None) -> Reply:
        """Run the steps in order. Saving here spares the parent, which all workers wait on."""
        source = request.source
        compiled = Compiled(source if isinstance(source, bytes) else b"", "", "precompiled", {})
        module = compiled.module
        modules, seconds = [], []
        for index, step in enumerate(request.steps):
            started, before = time.perf_counter(), module
            try:
                if step.action == "compile" and isinstance(source, Unit):
                    compiled = self._compile(source)
                    module = compiled.module
                else:
                    module = self._transform(module, step, request, compiled)
                    if module is not before and not (isinstance(source, Unit) and source.commanded):
                        module = _keeping_language(module, before)
            except RejectedError as fault:
                raise RejectedError(fault.message, index) from None
            modules.append(b"" if module is before else module)
            seconds.append(time.perf_counter() - started)
        reply = Reply(
            compiled.compiler, compiled.warnings, tuple(modules), tuple(seconds), compiled.amended
        )
        if cache_path:
            cache.save(cache_path, reply)
        return reply

    def _compile(self, unit: Unit) -> Compiled:
        return compile_unit(
            unit,
            lambda: self._need(self._compiler, "compiler"),
            lambda: self._need(self._slang(), "Slang", _WITHOUT_SLANG),
        )

    def _transform(
        self, module: bytes, step: Action, request: Request, compiled: Compiled
    ) -> bytes:
        unit = request.source if isinstance(request.source, Unit) else None
        if step.action == "optimize" and not step.flags:
            return module
        glslang = self._compiler
        is_own = glslang and glslang.name == compiled.compiler
        if unit and glslang and is_own and self._tools is None and step.action != "spirv-opt":
            # shaderc optimises, and validates as it does so.
            unit = unit._replace(**compiled.amended)
            return glslang.compile(unit, step.flags)[0] if step.flags else module
        tools = self._need(self._tools, "SPIRV-Tools")
        if step.action == "validate":
            validate(tools, module, request.target_env, request.captured)
            return module
        # `glslc -O` strips names first, and so gives this very module.
        strip = ("--strip-debug",) if step.action == "optimize" and unit and not unit.debug else ()
        optimized = bytes(tools.optimize(module, strip + step.flags, request.target_env))
        if not conversions.is_at_risk(compiled.module):
            return optimized
        allowed = conversions.with_narrow_constants_allowed(optimized)
        if unit and unit.commanded and allowed != optimized:
            located = located_conversions(self._need(glslang, "compiler"), unit)
            raise conversions.constant_refusal(located)
        return allowed

    def disassemble(self, module: bytes) -> str:
        return str(self._need(self._tools, "SPIRV-Tools").disassemble(module))

    def assemble(self, text: str, target_env: str) -> bytes:
        return bytes(self._need(self._tools, "SPIRV-Tools").assemble(text, target_env))

    def _need(self, part: Any, name: str, advice: str = "Run `workbench setup`.") -> Any:
        if part is None:
            tried = "".join(f"\n  {fault}" for fault in self._faults)
            raise SetupError(f"No working {name} was found. {advice}{tried}")
        return part


def _load_slang(path: str) -> Any:
    from workbench.compiler.slang import Slang

    return Slang(path)


def _keeping_language(module: bytes, before: bytes) -> bytes:
    """State the source language again, since stripping drops it and matrices depend on it."""
    language = language_in(before)
    if language not in TRANSPOSING:
        return module
    from workbench.spirv.patching import with_language

    return with_language(module, language)


class _CompileWorker(Service):
    def open_compiler(self, *arguments: Any) -> None:
        service = CompileService(*arguments)
        self.call = lambda method, arguments: getattr(service, method)(*arguments)


def main(connection: int, parent: int) -> None:
    serve(_CompileWorker, connection, parent, (RejectedError,))
