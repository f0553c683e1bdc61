"""The plain data that crosses into a compile worker and back."""

from collections.abc import Sequence
from typing import Any, NamedTuple

OPTIMIZE_FLAGS = {"none": (), "size": ("-Os",), "performance": ("-O",)}
# For each narrow type: the type of 32 bits, and how the names of their vectors start.
WIDENINGS = {
    "float16_t": ("float", "f16vec", "vec"),
    "int16_t": ("int", "i16vec", "ivec"),
    "uint16_t": ("uint", "u16vec", "uvec"),
    "int8_t": ("int", "i8vec", "ivec"),
    "uint8_t": ("uint", "u8vec", "uvec"),
}


class BuildCommand(NamedTuple):
    """How a build's command compiles. This stands in for all of the workbench's own choices."""

    program: str
    flags: tuple[str, ...]
    """Those of slangc, or else of glslc, that a `Unit` has no field for."""

    @property
    def is_slang(self) -> bool:
        return self.program == "slangc"


class Unit(NamedTuple):
    """One compilation from source."""

    files: tuple[str, ...]
    defines: tuple[tuple[str, str], ...]
    language: str
    entry: str | None
    target_env: str
    max_include_depth: int
    shift_registers: bool = False
    debug: bool = False
    version: int | None = None
    """The GLSL version, for a source that states none."""
    hlsl_16bit: bool = False
    row_major: bool = False
    """For Slang's compiler, the order of the matrices that state none."""
    by_glslang: bool = False
    """Whether glslang was asked for, to compile HLSL."""
    widened: Sequence[str] = ()
    """The narrow types whose constructors convert to 32 bits first. `conversions.py` says why."""
    like_opengl: bool = False
    """Whether bindings are assigned, and loose uniforms gathered in a block."""
    commanded: BuildCommand | None = None


Amendments = dict[str, Any]
"""The fields of a `Unit` that the front end found it had to change, with their values."""


class Compiled(NamedTuple):
    module: bytes
    warnings: str
    compiler: str
    amended: Amendments


class Action(NamedTuple):
    """One step of a request: "compile", "optimize" (built-in level), "spirv-opt" or "validate"."""

    action: str
    flags: tuple[str, ...] = ()


class Request(NamedTuple):
    source: Unit | bytes
    target_env: str
    steps: tuple[Action, ...]
    captured: bytes = b""
    """The captured module that the source was made from. The rules that it breaks are excused."""


class Reply(NamedTuple):
    compiler: str
    warnings: str
    modules: tuple[bytes, ...]
    """The module after each step; empty where the step left it as it was."""
    seconds: tuple[float, ...]
    amended: Amendments


class LoadedCompilers(NamedTuple):
    """What a compile worker has loaded, and why other candidates were not."""

    compiler: str | None = None
    compiler_path: str | None = None
    in_process: bool = False
    tools_path: str | None = None
    slang: str | None = None
    faults: tuple[str, ...] = ()


class RejectedError(Exception):
    """A tool's own words about its input. The parent adds names and source lines."""

    def __init__(self, message: str, step: int = 0) -> None:
        super().__init__(message, step)
        self.message, self.step = message, step


SLANG_ADVICE = (
    'run: pip install "slangpy>=0.43,<0.44". Where that has no wheel, set WORKBENCH_PREFIX to a '
    "release of Slang 2026.12 or newer"
)
GLSLANG_ADVICE = 'To compile HLSL as glslc does, pass language="hlsl-glslang".'

KNOWN_FAULT = "known compiler fault:"
"""Starts the message about a line that a compiler accepts, but would compile wrongly."""

CYCLE = "include cycle:"
"""Starts the message that lists, by flat name, the files of a cycle found while compiling."""

# HLSL numbers t, u, b and s registers separately; Vulkan has one range of bindings.
REGISTER_SHIFTS = {"image": 100, "sampler": 300, "texture": 0, "ubo": 200, "ssbo": 0, "uav": 100}
REGISTER_CLASSES = {"t": "texture", "u": "uav", "b": "ubo", "s": "sampler"}
