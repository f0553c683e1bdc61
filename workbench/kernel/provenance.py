"""What a result records so that it can be reproduced. All of it is plain JSON."""

from __future__ import annotations

import hashlib
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from workbench.model.jobs import DeviceInfo
from workbench.model.options import Settings
from workbench.model.records import plain

if TYPE_CHECKING:
    from workbench.api.shader import Shader

BUILD = (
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
"""The keys that say how a shader was built."""


def of_shader(shader: Shader) -> dict[str, Any]:
    recipe, sources = shader._recipe, shader._build.sources
    return {
        "shader": shader.name,
        "path": recipe.path,
        "source": shader.source,
        "includes": dict(zip(sources.names[1:], sources.texts[1:], strict=True)) if sources else {},
        "defines": plain(recipe.defines),
        "parameters": plain(recipe.parameters or {}),
        "constants": plain(shader.constants),
        "local_size": list(shader.local_size),
        "subgroup_size": shader.subgroup_size,
        "optimize": recipe.optimize,
        "target_env": recipe.target_env,
        "passes": [each.name for each in recipe.passes],
        "compiler": shader._build.compiler,
        "spirv_sha256": hashlib.sha256(shader.spirv).hexdigest(),
    }


def of_device(device: DeviceInfo, settings: Settings) -> dict[str, Any]:
    return {
        "device": device.label,
        "device_kind": device.kind,
        "driver": f"{device.driver} {device.driver_version}".strip(),
        "options": dict(settings),
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
    }
