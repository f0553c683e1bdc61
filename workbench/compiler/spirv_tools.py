"""SPIRV-Tools, as a library or else as programs: optimise, validate, and to and from text."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from cffi import FFI

from workbench.compiler.glslc import run_tool
from workbench.compiler.requests import RejectedError

_ffi: Any = FFI()
_ffi.cdef("""
typedef struct { const uint32_t *code; size_t count; } binary;
typedef struct { const char *text; size_t length; } text;
typedef struct { size_t line, column, index; char *error; bool is_text; } diagnostic;
typedef void (*consumer)(int, const char *, void *, const char *);
void *spvContextCreate(int);
void spvContextDestroy(void *);
void *spvValidatorOptionsCreate(void);
void spvValidatorOptionsSetScalarBlockLayout(void *, bool);
void spvValidatorOptionsSetWorkgroupScalarBlockLayout(void *, bool);
void spvValidatorOptionsSetAllowLocalSizeId(void *, bool);
void spvValidatorOptionsSetFriendlyNames(void *, bool);
int spvValidateWithOptions(void *, void *, binary *, diagnostic **);
int spvBinaryToText(void *, const uint32_t *, size_t, uint32_t, text **, diagnostic **);
int spvTextToBinary(void *, const char *, size_t, binary **, diagnostic **);
bool spvParseTargetEnv(const char *, int *);
void spvTextDestroy(text *);
void spvBinaryDestroy(binary *);
void spvDiagnosticDestroy(diagnostic *);
void *spvOptimizerOptionsCreate(void);
void spvOptimizerOptionsSetRunValidator(void *, bool);
void *spvOptimizerCreate(int);
void spvOptimizerDestroy(void *);
void spvOptimizerSetMessageConsumer(void *, consumer);
bool spvOptimizerRegisterPassFromFlag(void *, const char *);
int spvOptimizerRun(void *, const uint32_t *, size_t, binary **, void *);
""")

_INDENT, _NO_HEADER, _FRIENDLY_NAMES = 1 << 3, 1 << 5, 1 << 6
# Whether a device allows these layouts is checked against its features, by name.
_RELAXATIONS = ["--scalar-block-layout", "--workgroup-scalar-block-layout", "--allow-localsizeid"]


class ToolsLibrary:
    """SPIRV-Tools through cffi. Raises `OSError` or `AttributeError` if the file will not do."""

    def __init__(self, path: str) -> None:
        lib = self._lib = _ffi.dlopen(path)
        self.path = path
        self._validator_options = lib.spvValidatorOptionsCreate()
        lib.spvValidatorOptionsSetScalarBlockLayout(self._validator_options, True)
        lib.spvValidatorOptionsSetWorkgroupScalarBlockLayout(self._validator_options, True)
        lib.spvValidatorOptionsSetAllowLocalSizeId(self._validator_options, True)
        self._messages: list[str] = []
        self._consumer = _ffi.callback(
            "consumer", lambda *said: self._messages.append(_text(said[3]))
        )
        self._optimizer_options = lib.spvOptimizerOptionsCreate()
        lib.spvOptimizerOptionsSetRunValidator(self._optimizer_options, False)
        lib.spvOptimizerDestroy(lib.spvOptimizerCreate(self._environment("vulkan1.1")))

    def _environment(self, name: str) -> int:
        number = _ffi.new("int *")
        if not self._lib.spvParseTargetEnv(name.encode(), number):
            raise RejectedError(f"{self.path} is too old for {name}. Run `workbench setup`.")
        return int(number[0])

    def optimize(self, module: bytes, flags: tuple[str, ...], target_env: str) -> bytes:
        lib, messages = self._lib, self._messages
        messages.clear()
        with ExitStack() as cleanup:
            optimizer = lib.spvOptimizerCreate(self._environment(target_env))
            cleanup.callback(lib.spvOptimizerDestroy, optimizer)
            lib.spvOptimizerSetMessageConsumer(optimizer, self._consumer)
            for flag in flags:
                if not lib.spvOptimizerRegisterPassFromFlag(optimizer, flag.encode()):
                    raise RejectedError(" ".join(messages) or f"Unknown flag {flag}.")
            result, words = _ffi.new("binary **"), _ffi.from_buffer("uint32_t[]", module)
            if lib.spvOptimizerRun(optimizer, words, len(words), result, self._optimizer_options):
                raise RejectedError(" ".join(messages) or "The optimiser failed.")
            cleanup.callback(lib.spvBinaryDestroy, result[0])
            return bytes(_ffi.buffer(result[0].code, result[0].count * 4))

    def validate(self, module: bytes, target_env: str) -> None:
        words = _ffi.from_buffer("uint32_t[]", module)
        binary = _ffi.new("binary *", [words, len(words)])
        lib, options = self._lib, self._validator_options
        # Naming every id is much of the validator's work, and only a message needs the names.
        lib.spvValidatorOptionsSetFriendlyNames(options, False)
        try:
            self._call(lib.spvValidateWithOptions, target_env, options, binary)
        except RejectedError:
            lib.spvValidatorOptionsSetFriendlyNames(options, True)
            self._call(lib.spvValidateWithOptions, target_env, options, binary)
            raise

    def disassemble(self, module: bytes) -> str:
        words, result = _ffi.from_buffer("uint32_t[]", module), _ffi.new("text **")
        style = _INDENT | _NO_HEADER | _FRIENDLY_NAMES
        self._call(self._lib.spvBinaryToText, "vulkan1.3", words, len(words), style, result)
        text = _text(result[0].text)
        self._lib.spvTextDestroy(result[0])
        return text

    def assemble(self, text: str, target_env: str) -> bytes:
        data, result = text.encode(errors="replace"), _ffi.new("binary **")
        self._call(self._lib.spvTextToBinary, target_env, data, len(data), result)
        module = bytes(_ffi.buffer(result[0].code, result[0].count * 4))
        self._lib.spvBinaryDestroy(result[0])
        return module

    def _call(self, function: Any, target_env: str, *arguments: Any) -> None:
        with ExitStack() as cleanup:
            context = self._lib.spvContextCreate(self._environment(target_env))
            cleanup.callback(self._lib.spvContextDestroy, context)
            diagnostic = _ffi.new("diagnostic **")
            failed = function(context, *arguments, diagnostic)
            cleanup.callback(self._lib.spvDiagnosticDestroy, diagnostic[0])
            if failed and not diagnostic[0]:
                raise RejectedError(str(failed))
            if failed:
                found = diagnostic[0]
                line = f"error: {found.line + 1}: 0: " if found.is_text else ""  # As spirv-as.
                raise RejectedError(line + _text(found.error))


def _text(pointer: Any) -> str:
    return str(_ffi.string(pointer).decode(errors="replace"))


class ToolsPrograms:
    """`spirv-opt` and the programs beside it."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._validator = str(Path(path).with_name("spirv-val"))
        self._disassembler = str(Path(path).with_name("spirv-dis"))
        if not (os.access(self._validator, os.X_OK) and os.access(self._disassembler, os.X_OK)):
            raise OSError(f"spirv-val or spirv-dis is missing beside {path}")

    def optimize(self, module: bytes, flags: tuple[str, ...], target_env: str) -> bytes:
        command = [self.path, f"--target-env={target_env}", "--skip-validation", *flags]
        return run_tool([*command, "-", "-o", "-"], module)[0]

    def validate(self, module: bytes, target_env: str) -> None:
        run_tool([self._validator, "--target-env", target_env, *_RELAXATIONS, "-"], module)

    def disassemble(self, module: bytes) -> str:
        command = [self._disassembler, "--no-header", "--no-color", "-"]
        return run_tool(command, module)[0].decode(errors="replace")

    def assemble(self, text: str, target_env: str) -> bytes:
        command = [str(Path(self.path).with_name("spirv-as")), "--target-env", target_env]
        return run_tool([*command, "-", "-o", "-"], text.encode(errors="replace"))[0]


Tools = ToolsLibrary | ToolsPrograms
