"""Slang's compiler, called through cffi."""

import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path
from typing import Any

from cffi import FFI

from workbench.compiler.requests import REGISTER_CLASSES, REGISTER_SHIFTS, RejectedError, Unit
from workbench.settings.backends import NEWEST_SPIRV
from workbench.spirv.raw_buffers import with_raw_buffers_marked
from workbench.spirv.source_text import flat_name
from workbench.system.files import working_folder
from workbench.system.libraries import flush_c_streams

_ffi: Any = FFI()
_ffi.cdef("""
const char *spGetBuildTagString(void);
void *spCreateSession(const char *);
void *spCreateCompileRequest(void *);
void spDestroyCompileRequest(void *);
int spProcessCommandLineArguments(void *, const char **, int);
int spCompile(void *);
const char *spGetDiagnosticOutput(void *);
const void *spGetCompileRequestCode(void *, size_t *);
void *spGetReflection(void *);
typedef struct blob { struct { void *query, *retain; uint32_t (*release)(struct blob *);
                               const char *(*start)(struct blob *); size_t (*size)(struct blob *);
                             } *methods; } blob;
int spReflection_ToJson(void *, void *, blob **);
""")

# Registers without a Vulkan binding, ones that overlap, globals that are uniform unsaid, and
# capabilities beyond the profile. The workbench sees to each of these itself.
_HARMLESS = ("E39029", "E39001", "E39019", "E41012")
_OLDEST = (2026, 12)
"""The corrections of HLSL are made for this version."""
_ATTRIBUTES = r"(?:\[ (?:[^][]|\[[^][]*\])* \] )"
_ENTRY = re.compile(rf"({_ATTRIBUTES}+)(?:\w+ )+?(\w+) \(")


def entry_in(tokens: str, unit: Unit) -> str:
    """The entry point that was asked for; or else main; or else the only one."""
    if unit.entry or re.search(r"\bmain \(", tokens):
        return unit.entry or "main"
    is_entry = re.compile(r'\bnumthreads\b|"compute"', re.IGNORECASE)
    found = [name for attributes, name in _ENTRY.findall(tokens) if is_entry.search(attributes)]
    if len(found) > 1:
        raise RejectedError(f"Choose an entry point with entry=. There are: {', '.join(found)}.")
    return found[0] if found else "main"


def arguments(unit: Unit, entry: str) -> list[str]:
    """The flags that make `slangc` compile as `unit` says. spirv-opt does the optimising."""
    debug = ["-g1"] if unit.debug else []
    if unit.commanded:
        # That order is the program's default, but not the library's.
        words = ["-target", "spirv", "-matrix-layout-column-major", *unit.commanded.flags]
        return [*words, *_defines(unit), *debug]
    words = ["-target", "spirv", "-profile", "spirv_{}_{}".format(*NEWEST_SPIRV[unit.target_env])]
    words += ["-entry", entry, "-stage", "compute", "-fvk-use-entrypoint-name", "-O0"]
    words += _defines(unit)
    words.append(f"-matrix-layout-{'row' if unit.row_major else 'column'}-major")
    if unit.language == "slang" and unit.shift_registers:
        for letter, kind in REGISTER_CLASSES.items():
            words += [f"-fvk-{letter}-shift", str(REGISTER_SHIFTS[kind]), "all"]
    return words + debug


def _defines(unit: Unit) -> list[str]:
    return [f"-D{name}={value}" for name, value in unit.defines]


class Slang:
    """Compiles with Slang's library. Raises `OSError` or `AttributeError` if it will not do."""

    def __init__(self, path: str) -> None:
        self._lib: Any = _ffi.dlopen(path)
        version = _ffi.string(self._lib.spGetBuildTagString()).decode()
        if tuple(map(int, re.findall(r"\d+", version))) < _OLDEST:
            raise OSError(f"{path} is Slang {version}, older than {_OLDEST[0]}.{_OLDEST[1]}.")
        self._session = self._lib.spCreateSession(_ffi.NULL)
        self.path = path
        self.name = f"Slang {version}"

    def preprocess(self, unit: Unit) -> str:
        """The main source's tokens, with a space after each."""
        with (
            _folder_with(unit) as main,
            tempfile.TemporaryFile() as printed,
            ExitStack() as cleanup,
        ):
            # The library prints them, whatever it is told.
            original = os.dup(1)
            cleanup.callback(os.close, original)
            cleanup.callback(os.dup2, original, 1)
            cleanup.callback(flush_c_streams)
            os.dup2(printed.fileno(), 1)
            self._request([main, "-E", *_defines(unit)], cleanup)
            cleanup.close()
            printed.seek(0)
            return printed.read().decode(errors="replace")

    def compile(self, unit: Unit, entry: str, flags: list[str]) -> tuple[bytes, str]:
        """The module and the warnings."""
        if unit.commanded:
            return self._compile(unit, entry, flags)
        try:
            return self._compile(unit, entry, [*flags, "-preserve-params"])
        except RejectedError as fault:
            # Slang cannot keep an unused ByteAddressBuffer, nor an array of them.
            if "Unhandled global inst" not in fault.message:
                raise
        return self._compile(unit, entry, flags)

    def _compile(self, unit: Unit, entry: str, flags: list[str]) -> tuple[bytes, str]:
        with _folder_with(unit) as main, ExitStack() as cleanup:
            language = ["-lang", unit.language] if unit.commanded else []
            words = [*language, main, *arguments(unit, entry), *flags]
            request, messages = self._request(words, cleanup)
            size = _ffi.new("size_t *")
            code = self._lib.spGetCompileRequestCode(request, size)
            if not code:
                raise RejectedError(messages or "Slang gave no code.")
            module = bytes(_ffi.buffer(code, size[0]))
            if any("ByteAddressBuffer" in each for each in (*unit.files, *_defines(unit))):
                module = with_raw_buffers_marked(module, self._reflection(request))
            return module, messages

    def _reflection(self, request: Any) -> Any:
        result = _ffi.new("blob **")
        if self._lib.spReflection_ToJson(self._lib.spGetReflection(request), request, result):
            raise RejectedError("Slang could not describe the shader's parameters.")
        blob, methods = result[0], result[0].methods
        text = bytes(_ffi.buffer(methods.start(blob), methods.size(blob)))
        methods.release(blob)
        return json.loads(text)

    def built_in(self, names: list[str]) -> list[str]:
        """Those of the names that are Slang's own functions."""
        said = self.check("void wb_probe() {" + "".join(f"{each}();\n" for each in names) + "}")
        return [each for each in names if f"undefined identifier '{each}'" not in said]

    def check(self, text: str) -> str:
        """The errors and warnings about a text, for which no code is made."""
        with _folder_with(Unit((text,), (), "slang", None, "", 0)) as main, ExitStack() as cleanup:
            try:
                return self._request([main, "-no-codegen"], cleanup)[1]
            except RejectedError as fault:
                return fault.message

    def _request(self, words: list[str], cleanup: ExitStack) -> tuple[Any, str]:
        lib = self._lib
        request = lib.spCreateCompileRequest(self._session)
        cleanup.callback(lib.spDestroyCompileRequest, request)
        words = [*words, "-enable-machine-readable-diagnostics"]
        held = [_ffi.new("char[]", each.encode(errors="replace")) for each in words]
        failed = lib.spProcessCommandLineArguments(request, held, len(held))
        failed = failed or lib.spCompile(request)
        said = _ffi.string(lib.spGetDiagnosticOutput(request)).decode(errors="replace")
        if failed:
            raise RejectedError(_like_glslang(said) or said)
        return request, _like_glslang(said)


@contextmanager
def _folder_with(unit: Unit) -> Iterator[str]:
    """Work in a folder that holds the unit's files and no others. Gives the main one's name."""
    # The suffix decides how Slang reads a file. Only a build's HLSL is read as HLSL, in which a
    # loop's variable hides its namesake in all the enclosing block.
    language = "hlsl" if unit.commanded and unit.language == "hlsl" else "slang"
    os.chdir(working_folder() or "/")  # There is no way back to one that has been deleted.
    with tempfile.TemporaryDirectory(prefix="workbench-") as folder, chdir(folder):
        for index, text in enumerate(unit.files):
            # One name is for #include, and the other for import or the command line.
            for suffix in ("", f".{language}"):
                Path(flat_name(index) + suffix).write_bytes(text.encode(errors="replace"))
        yield f"{flat_name(0)}.{language}"


def _like_glslang(said: str) -> str:
    """Slang's table of messages, which has a row for each detail, as "file:line: error: what"."""
    messages: list[list[str]] = []
    for row in said.splitlines():
        fields = row.split("\t", 7)
        if len(fields) < 8 or fields[0] in _HARMLESS:
            continue
        _, severity, file, line, *_, text = fields
        if severity in ("span", "note", "note-span"):
            if messages:
                messages[-1].append(text)
        else:
            place = f"{Path(file).name}:{line}: " if file else ""
            messages.append([place + ("warning" if severity == "warning" else "error"), text])
    lines = (": ".join(filter(None, each)) + "\n" for each in messages)
    return "".join(dict.fromkeys(lines))
