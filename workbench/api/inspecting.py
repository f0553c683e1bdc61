"""`inspect`: compiling many shaders for many targets."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from workbench.captures.capture import Capture
from workbench.device.devices import DeviceChoice
from workbench.errors import ArgumentError, WorkbenchError, suggest
from workbench.inspection.inspecting import default_inspector
from workbench.inspection.probing import working_targets
from workbench.inspection.survey import Survey, survey, with_origins
from workbench.registries.libraries import Library
from workbench.runnables.shader import Shader
from workbench.shader.arguments import triple
from workbench.shader.kernel import constants_by_key


def inspect(
    shaders: Shader | Library | Capture | Mapping[str, Shader] | Iterable[Shader],
    targets: DeviceChoice | Iterable[DeviceChoice] = None,
    *,
    local_size: Any = None,
    constants: Mapping[str | int, Any] | None = None,
    code: bool | None = None,
    progress: bool = False,
) -> Survey:
    """Inspect shaders on several targets or devices in parallel; "all" means every target.

    `local_size` is given to the shaders that leave theirs to specialization constants, or if none
    does, to all. Each of `constants` is given to the shaders that have it.
    `code` keeps the drivers' code too, which is the default except for a library.
    """
    if isinstance(targets, str) and targets == "all":
        targets = [row["name"] for row in working_targets()]
    if targets is None or isinstance(targets, str | int):
        targets = [default_inspector() if targets is None else targets]
    named = _named(shaders, progress)
    if constants is not None:
        named |= _with_constants(named, constants)
    if local_size is not None:
        named |= _sized(named, triple(local_size, "local_size", 1))
    with_code = not isinstance(shaders, Library) if code is None else code
    title = getattr(shaders, "name", None) or ", ".join(itertools.islice(named, 3))
    result = survey(title, named, list(dict.fromkeys(targets)), with_code, progress)
    if isinstance(shaders, Library):
        return replace(with_origins(result, shaders.origins), skipped=shaders.skipped)
    return result


def _with_constants(
    named: Mapping[str, Shader | WorkbenchError], constants: Mapping[str | int, Any]
) -> dict[str, Shader | WorkbenchError]:
    """The shaders that have any of the constants, specialized with those."""
    if not isinstance(constants, Mapping):
        raise ArgumentError(f"Constants are a mapping by name or id, not {constants!r}.")
    shaders = _compiled(named)
    keys = {name: constants_by_key(shader) for name, shader in shaders.items()}
    known = {key for own in keys.values() for key in own}
    for key in constants:
        if shaders and key not in known:
            raise ArgumentError(
                f"None of the shaders has a specialization constant {key!r}.{suggest(key, known)}"
            )
    found = {}
    for name, shader in shaders.items():
        if given := {key: value for key, value in constants.items() if key in keys[name]}:
            found[name] = _specialized(shader, constants=given)
    return found


def _sized(
    named: Mapping[str, Shader | WorkbenchError], size: tuple[int, ...]
) -> dict[str, Shader | WorkbenchError]:
    """The shaders that leave their local size open, or else all, with this local size."""
    shaders = _compiled(named)
    left_open = {n: s for n, s in shaders.items() if s.interface.local_size_ids[0] is not None}
    return {n: _specialized(s, local_size=size) for n, s in (left_open or shaders).items()}


def _compiled(named: Mapping[str, Shader | WorkbenchError]) -> dict[str, Shader]:
    return {name: each for name, each in named.items() if isinstance(each, Shader)}


def _specialized(shader: Shader, **how: Any) -> Shader | WorkbenchError:
    """The specialized shader, or the refusal that becomes its row."""
    try:
        return shader.specialize(**how)
    except WorkbenchError as fault:
        return fault


def _named(shaders: Any, progress: bool) -> dict[str, Shader | WorkbenchError]:
    """Each shader under its name, or the error that compiling it gave."""
    if isinstance(shaders, Library):
        return shaders.compile(progress=progress)
    if isinstance(shaders, Capture):
        return shaders.load_shaders()
    if isinstance(shaders, Mapping) and all(
        isinstance(each, Shader | WorkbenchError) for each in shaders.values()
    ):
        return dict(shaders)
    listed = [shaders] if isinstance(shaders, Shader) else list(shaders)
    if not all(isinstance(each, Shader) for each in listed):
        raise ArgumentError(
            "inspect takes a shader, a library, a capture, or a list or mapping of shaders."
        )
    repeated = len({each.name for each in listed}) < len(listed)
    return {f"{each.name} #{i}" if repeated else each.name: each for i, each in enumerate(listed)}
