"""Finding out which native parts work, and fetching those that do not."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.analysis.targets import candidates
from workbench.compiler.requests import SLANG_ADVICE, Loaded
from workbench.model.errors import SetupError, WorkbenchError
from workbench.model.jobs import DeviceRequest
from workbench.toolchain import conda, search, system, turnip
from workbench.toolchain.installing import Say, setup_lock
from workbench.workers.compilers import describe
from workbench.workers.device import Device
from workbench.workers.devices import Found, found_devices
from workbench.workers.targets import target_device

_SETUP = "workbench setup"


@dataclass(frozen=True)
class NativePart:
    """One line of `workbench doctor`."""

    name: str
    works: bool
    detail: str
    mend: str
    package: str | None = None
    """The conda-forge package that provides it."""
    required: bool = False


def survey_parts(validation: bool = True) -> list[NativePart]:
    """Try every part in a child process."""
    search.compiler_parts.cache_clear()
    devices = found_devices(refresh=True)
    return [
        *_compiler_parts(),
        *_vulkan_parts(devices),
        *([_validation(devices)] if validation else []),
        *(_capture_parts() if sys.platform == "linux" else []),
        _target("RADV", "amd-navi21", system.radv_advice()),
        _target("Turnip", "adreno-750", f"{_SETUP} --adreno"),
    ]


def _compiler_parts() -> list[NativePart]:
    try:
        found = describe()
    except WorkbenchError as fault:
        found = Loaded(faults=(str(fault),))
    compiler = f"{found.compiler}: {found.compiler_path}" if found.compiler else ""
    why = "; ".join(found.faults)[:200] or "not found"
    if compiler and not found.in_process:
        why = f"falling back on {compiler} ({why})"
    tools = found.tools_path
    return [
        NativePart(
            "shaderc",
            found.in_process,
            compiler if found.in_process else why,
            _SETUP,
            "shaderc",
            not compiler,
        ),
        NativePart("SPIRV-Tools", bool(tools), tools or "not found", _SETUP, "spirv-tools"),
        NativePart(
            "Slang",
            bool(found.slang),
            found.slang or "not found; HLSL falls back on glslang",
            SLANG_ADVICE,
        ),
    ]


def _vulkan_parts(devices: list[Found]) -> list[NativePart]:
    loaders = search.loaders()
    gpus = [each.info for each in devices if not each.info.is_cpu]
    cpus = [each.info for each in devices if each.info.is_cpu]
    # Older lavapipes cannot run cooperative matrices, so they are kept only as a last resort.
    recent = [each for each in cpus if "cooperativeMatrix" in each.features]
    cpu = "not found"
    if cpus:
        shown = (recent or cpus)[0]
        cpu = f"{shown.name}, {shown.driver_version}{'' if recent else ' (too old)'}"
    has_loader = bool(loaders or devices)
    gpu = "; ".join(f"{each.name}, {each.driver} {each.driver_version}" for each in gpus)
    return [
        NativePart(
            "Vulkan loader",
            has_loader,
            (*loaders, "found" if devices else "not found")[0],
            _SETUP,
            "libvulkan-loader",
            True,
        ),
        NativePart(
            "GPU",
            bool(gpus),
            gpu or "none; timings will be a CPU's",
            "install your GPU's Vulkan driver",
        ),
        NativePart("lavapipe", bool(recent), cpu, _SETUP, "mesa-lavapipe", not devices),
    ]


def _capture_parts() -> list[NativePart]:
    """What the capture layer is built with."""
    found = (
        ("Vulkan headers", search.vulkan_headers(), "libvulkan-headers"),
        ("C++ compiler", search.cxx_compiler(), conda.CXX),
    )
    return [
        NativePart(
            name, bool(place), str(place or "not found; capturing needs it"), _SETUP, package
        )
        for name, place, package in found
    ]


def _validation(devices: list[Found]) -> NativePart:
    folders = search.validation_layer_dirs()
    works, detail = bool(folders and devices), str(folders[0]) if folders else "not found"
    if works:
        request = DeviceRequest(driver=devices[0].driver, index=devices[0].index, validation=True)
        try:
            Device(request).close("It was only probed")
        except WorkbenchError as fault:
            works, detail = False, str(fault)[:200]
    return NativePart(
        "validation layer", works, detail, f"{_SETUP} --validation", "vulkan-validation-layers"
    )


def _target(name: str, target: str, mend: str) -> NativePart:
    found = candidates().get(target)
    if found is None:
        return NativePart(name, False, f"not found, so there is no target {target}", mend)
    try:
        with target_device(found, {"vulkan.validation": False}) as device:
            return NativePart(
                name, True, f"{device.info.driver_version}, for {target} and others", mend
            )
    except WorkbenchError as fault:
        shim = " and mesa-drm-shim" * (name == "RADV")
        return NativePart(name, False, str(fault)[:200], f"{mend}{shim}")


def set_up(
    say: Say, validation: bool = False, adreno: bool = False, mesa_source: Path | None = None
) -> list[NativePart]:
    """Provide what is missing, and give the parts as they are afterwards."""
    with setup_lock(say):
        parts = survey_parts(validation)
        missing = {part.name for part in parts if not part.works}
        changed = False
        if packages := [part.package for part in parts if part.package and not part.works]:
            say(f"Fetching {', '.join(packages)} from conda-forge ...")
            changed |= _attempt(say, conda.fetch, _with_loader(packages))
        if "RADV" in missing and system.can_install() and not search.manifests("radeon"):
            say("Installing Mesa's RADV (mesa-vulkan-drivers) ...")
            changed |= _attempt(say, system.apt_install, "mesa-vulkan-drivers")
        if "Turnip" in missing and adreno:
            turnip.build(mesa_source, say)
            changed = True
        return survey_parts(validation) if changed else parts


def _with_loader(packages: Iterable[str]) -> list[str]:
    # The embedded driver and the layer may be too new for the system's loader.
    needs_loader = {"mesa-lavapipe", "vulkan-validation-layers"}.intersection(packages)
    return [*packages, *["libvulkan-loader"] * bool(needs_loader)]


def _attempt(say: Say, install: Any, argument: object) -> bool:
    """A failure is told, not raised: what is already there may be enough."""
    try:
        install(argument)
    except SetupError as fault:
        say(str(fault))
        return False
    return True
