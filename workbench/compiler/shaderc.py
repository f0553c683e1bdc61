"""libshaderc, called through cffi."""

import re
from collections import Counter
from contextlib import ExitStack
from itertools import pairwise
from typing import Any

from cffi import FFI

from workbench.compiler.glslc import Glslc, glslang_macros, switches
from workbench.compiler.requests import CYCLE, REGISTER_SHIFTS, RejectedError, Unit
from workbench.spirv.source_text import flat_name
from workbench.system.libraries import zeroed_memory
from workbench.toolchain.search import conda_version

_ffi: Any = FFI()
_ffi.cdef("""
typedef struct { const char *name; size_t name_length; const char *content; size_t content_length;
                 void *user; } include_result;
typedef include_result *(*resolver)(void *, const char *, int, const char *, size_t);
typedef void (*releaser)(void *, include_result *);
void *shaderc_compiler_initialize(void);
void *shaderc_compile_options_initialize(void);
void shaderc_compile_options_release(void *);
void shaderc_compile_options_add_macro_definition(void *, const char *, size_t, const char *,
                                                  size_t);
void shaderc_compile_options_set_source_language(void *, int);
void shaderc_compile_options_set_generate_debug_info(void *);
void shaderc_compile_options_set_optimization_level(void *, int);
void shaderc_compile_options_set_target_env(void *, int, uint32_t);
void shaderc_compile_options_set_include_callbacks(void *, resolver, releaser, void *);
void shaderc_compile_options_set_auto_bind_uniforms(void *, bool);
void shaderc_compile_options_set_vulkan_rules_relaxed(void *, bool);
void shaderc_compile_options_set_forced_version_profile(void *, int, int);
void shaderc_compile_options_set_hlsl_16bit_types(void *, bool);
void shaderc_compile_options_set_hlsl_io_mapping(void *, bool);
void shaderc_compile_options_set_hlsl_offsets(void *, bool);
void shaderc_compile_options_set_nan_clamp(void *, bool);
void shaderc_compile_options_set_target_spirv(void *, int);
void shaderc_compile_options_set_binding_base(void *, int, uint32_t);
void *shaderc_compile_into_spv(void *, const char *, size_t, int, const char *, const char *,
                               void *);
void *shaderc_compile_into_preprocessed_text(void *, const char *, size_t, int, const char *,
                                             const char *, void *);
void shaderc_result_release(void *);
size_t shaderc_result_get_length(void *);
int shaderc_result_get_compilation_status(void *);
const char *shaderc_result_get_bytes(void *);
const char *shaderc_result_get_error_message(void *);
""")

_COMPUTE, _HLSL, _VULKAN = 2, 1, 0
_PROFILES = {"": 0, "core": 1, "es": 3}
_SWITCHES = {
    "-fnan-clamp": "nan_clamp",
    "-fauto-bind-uniforms": "auto_bind_uniforms",
    "-fhlsl-iomap": "hlsl_io_mapping",
    "-fhlsl-offsets": "hlsl_offsets",
    "-fhlsl-16bit-types": "hlsl_16bit_types",
}
_LEVELS = {(): 0, ("-Os",): 1, ("-O",): 2}


class Shaderc:
    """Compiles with libshaderc. Raises `OSError` if the file cannot be loaded."""

    def __init__(self, path: str) -> None:
        self._lib: Any = _ffi.dlopen(path)
        self._compiler = self._lib.shaderc_compiler_initialize()
        self.path = path
        self.name = f"shaderc {conda_version(path, 'shaderc') or path}"

    def compile(self, unit: Unit, level: tuple[str, ...] = ()) -> tuple[bytes, str]:
        """The module and the warnings."""
        return self._run(self._lib.shaderc_compile_into_spv, unit, level)

    def preprocess(self, unit: Unit) -> str:
        text = self._run(self._lib.shaderc_compile_into_preprocessed_text, unit, ())[0]
        return text.decode(errors="replace")

    def _run(self, function: Any, unit: Unit, level: tuple[str, ...]) -> tuple[bytes, str]:
        lib = self._lib
        with ExitStack() as cleanup:
            options = lib.shaderc_compile_options_initialize()
            cleanup.callback(lib.shaderc_compile_options_release, options)
            self._configure(options, unit, level)
            includer = _Includer(unit)
            user = _ffi.new_handle(includer)
            lib.shaderc_compile_options_set_include_callbacks(options, _RESOLVE, _RELEASE, user)
            text, name = unit.files[0].encode(errors="replace"), flat_name(0).encode()
            # glslang reads half of `float16_t(0)` from memory that it never wrote.
            cleanup.enter_context(zeroed_memory())
            entry = (unit.entry or "main").encode()
            result = function(self._compiler, text, len(text), _COMPUTE, name, entry, options)
            cleanup.callback(lib.shaderc_result_release, result)
            said = lib.shaderc_result_get_error_message(result)
            messages = _ffi.string(said).decode(errors="replace")
            if lib.shaderc_result_get_compilation_status(result):
                if not messages:
                    raise MemoryError  # shaderc swallows std::bad_alloc, and then says nothing.
                raise RejectedError(includer.cycle or messages)
            data = lib.shaderc_result_get_bytes(result)
            return bytes(_ffi.buffer(data, lib.shaderc_result_get_length(result))), messages

    def _configure(self, options: Any, unit: Unit, level: tuple[str, ...]) -> None:
        lib = self._lib
        version = 1 << 22 | int(unit.target_env[-1]) << 12
        lib.shaderc_compile_options_set_target_env(options, _VULKAN, version)
        if unit.debug:
            lib.shaderc_compile_options_set_generate_debug_info(options)
        lib.shaderc_compile_options_set_optimization_level(options, _LEVELS[level])
        for name, value in glslang_macros(unit):
            key, text = name.encode(), value.encode()
            lib.shaderc_compile_options_add_macro_definition(
                options, key, len(key), text, len(text)
            )
        if unit.language == "hlsl":
            lib.shaderc_compile_options_set_source_language(options, _HLSL)
        if unit.like_opengl:
            lib.shaderc_compile_options_set_vulkan_rules_relaxed(options, True)
        for flag, following in pairwise((*switches(unit), "")):
            if flag in _SWITCHES:
                getattr(lib, f"shaderc_compile_options_set_{_SWITCHES[flag]}")(options, True)
            elif std := re.fullmatch(r"-std=(\d+)(\w*)", flag):
                version, profile = int(std[1]), _PROFILES[std[2]]
                lib.shaderc_compile_options_set_forced_version_profile(options, version, profile)
            elif flag.startswith("--target-spv="):
                lib.shaderc_compile_options_set_target_spirv(options, 1 << 16 | int(flag[-1]) << 8)
            elif base := re.fullmatch(r"-f(\w+)-binding-base", flag):
                kind = list(REGISTER_SHIFTS).index(base[1])
                lib.shaderc_compile_options_set_binding_base(options, kind, int(following))


Glslang = Shaderc | Glslc
"""glslang, in either of its two forms."""


class _Includer:
    """Serves one compilation's includes from memory."""

    def __init__(self, unit: Unit) -> None:
        self._files = {flat_name(i): text for i, text in enumerate(unit.files)}
        self._limit = unit.max_include_depth
        self._chain = [flat_name(0)]
        self._alive: list[Any] = []
        self.cycle = ""

    def resolve(self, requested: Any, depth: int) -> Any:
        name = _ffi.string(requested).decode(errors="replace")
        self._chain[depth:] = [name]
        if depth > self._limit and not self.cycle:
            start = self._chain.index(Counter(self._chain).most_common(1)[0][0])
            rest = self._chain[start + 1 :]
            if self._chain[start] in rest:
                end = start + rest.index(self._chain[start]) + 2
                self.cycle = " ".join([CYCLE, *self._chain[start:end]])
        found = name in self._files and not self.cycle
        # An empty name tells shaderc that the content is an error message.
        key = name.encode() if found else b""
        text = self._files[name].encode(errors="replace") if found else b"Cannot find the file."
        held = [_ffi.new("char[]", key), _ffi.new("char[]", text)]
        result = _ffi.new("include_result *", [held[0], len(key), held[1], len(text)])
        self._alive += [*held, result]
        return result


_RESOLVE = _ffi.callback(
    "resolver", lambda user, name, _type, _by, depth: _ffi.from_handle(user).resolve(name, depth)
)
_RELEASE = _ffi.callback("releaser", lambda *_: None)
