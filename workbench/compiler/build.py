"""What goes into a compilation, and what comes out of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from workbench.compiler.passes import Pass
from workbench.compiler.presets import Preset
from workbench.compiler.requests import BuildCommand, Unit
from workbench.compiler.sources import Headers, Included, Overlay, Sources
from workbench.data.configs import is_undefined
from workbench.spirv.float_controls import FloatControl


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
    commanded: BuildCommand | None = None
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
    """A recipe's finished module, with its sources and what each pass left."""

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
