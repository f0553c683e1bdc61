"""What a result records so that it can be reproduced. All of it is plain JSON."""

import hashlib
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, TypedDict

from workbench.device.hardware import DeviceKind
from workbench.device.jobs import DeviceInfo
from workbench.instrument.flops import computes_in_half
from workbench.results.records import plain
from workbench.settings.options import Settings
from workbench.shader.kernel import Kernel
from workbench.shader.macros import macros_in
from workbench.spirv.module import Module


class Provenance(TypedDict, total=False):
    """How a shader was built and, from `device` on, where and how it ran."""

    shader: str
    path: str | None
    language: str
    entry: str
    hlsl_16bit: bool
    source: str
    includes: dict[str, str]
    defines: dict[str, Any]
    parameters: dict[str, Any]
    constants: dict[str, Any]
    local_size: list[int]
    subgroup_size: int | None
    optimize: str
    target_env: str
    passes: list[str]
    compiler: str
    spirv_sha256: str
    matrix_products: list[str]
    """Their kinds, which decide its ceiling."""
    half_precision: bool
    """Whether all its floating-point arithmetic is in 16 bits."""
    other_shaders: list["Provenance"]
    """In a sequence, those after the first."""
    shapes: dict[str, str]
    values: dict[str, str]
    launch: list[str]
    """These three are of what ran: its arrays, its other arguments, and its dispatches."""
    uncounted: str
    """For a trace's measurement, why its bytes or its FLOPs are missing."""
    device: str
    device_kind: DeviceKind
    driver: str
    options: dict[str, Any]
    created: str


_BUILD = (
    "defines",
    "parameters",
    "constants",
    "local_size",
    "subgroup_size",
    "optimize",
    "target_env",
    "passes",
    "spirv_sha256",
)


def how_built(origin: Provenance) -> dict[str, object]:
    return {key: origin.get(key) for key in _BUILD}


def build_key(origin: Provenance) -> str:
    """A text that is the same for two results only if they are of the same shader, built alike."""
    return repr((origin["shader"], origin.get("path"), how_built(origin)))


def values_in(origin: Provenance) -> dict[str, Any]:
    """The shader's parameters, defines and constants, with the source's defaults."""
    defaults = macros_in((origin["source"], *origin["includes"].values())).defaults
    return {**defaults, **origin["parameters"], **origin["defines"], **origin["constants"]}


def of_shader(kernel: Kernel) -> Provenance:
    recipe, sources = kernel.recipe, kernel.build.sources
    return {
        "shader": kernel.name,
        "path": recipe.path,
        "language": recipe.language,
        "entry": kernel.interface.entry,
        "hlsl_16bit": recipe.hlsl_16bit,
        "source": kernel.source,
        "includes": dict(zip(sources.names[1:], sources.texts[1:], strict=True)) if sources else {},
        "defines": plain(recipe.defines),
        "parameters": plain(recipe.parameters or {}),
        "constants": plain(kernel.constants),
        "local_size": list(kernel.local_size),
        "subgroup_size": kernel.subgroup_size,
        "optimize": recipe.optimize,
        "target_env": recipe.target_env,
        "passes": [each.name for each in recipe.passes],
        "compiler": kernel.build.compiler,
        "spirv_sha256": hashlib.sha256(kernel.spirv).hexdigest(),
        "matrix_products": kernel.interface.cooperation.product_kinds,
        "half_precision": _is_half(kernel.spirv),
    }


@lru_cache(maxsize=16)
def _is_half(spirv: bytes) -> bool:
    return computes_in_half(Module(spirv))


def of_device(device: DeviceInfo, settings: Settings) -> Provenance:
    return {
        "device": device.label,
        "device_kind": device.kind,
        "driver": device.driver_label,
        "options": dict(settings),
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
    }
