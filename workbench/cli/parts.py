"""Finding out which native parts work."""

from dataclasses import dataclass

from workbench.compiler.pool import describe
from workbench.compiler.requests import SLANG_ADVICE, LoadedCompilers
from workbench.device.device import Device
from workbench.device.devices import LocalDevice, found_devices
from workbench.device.jobs import DeviceRequest
from workbench.errors import WorkbenchError
from workbench.inspection.probing import probe
from workbench.inspection.targets import OFFERED, advice_for, candidates
from workbench.system.host import IS_LINUX
from workbench.toolchain import conda, search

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


def own_parts(validation: bool = True, arm64: bool = False) -> list[NativePart]:
    """Try, in child processes, all that compiling, running and capturing need."""
    search.compiler_parts.cache_clear()
    devices = found_devices(refresh=True)
    return [
        *compiler_parts(),
        *_vulkan_parts(devices),
        *([_validation(devices)] if validation else []),
        *(_capture_parts() if IS_LINUX else []),
        *([_arm64_compiler()] if arm64 else []),
    ]


def _arm64_compiler() -> NativePart:
    found = search.c_compiler_for("aarch64")
    return NativePart(
        "arm64 compiler", bool(found), found or "not found", f"{_SETUP} --arm64", conda.ARM64_CC
    )


def compiler_parts() -> list[NativePart]:
    try:
        found = describe()
    except WorkbenchError as fault:
        found = LoadedCompilers(faults=(str(fault),))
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
            found.slang or "not found; HLSL and Slang need it",
            SLANG_ADVICE,
        ),
    ]


def _vulkan_parts(devices: list[LocalDevice]) -> list[NativePart]:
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


def _validation(devices: list[LocalDevice]) -> NativePart:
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


def target_part(vendor: str) -> NativePart:
    """Whether one of the vendor's targets compiles."""
    offered = OFFERED[vendor]
    target = candidates().get(offered.example)
    works, detail = False, f"not found, so there is no target {offered.example}"
    if target is not None:
        try:
            works, detail = True, f"{probe(target).driver_version}, for {vendor}-* targets"
        except WorkbenchError as fault:
            detail = str(fault)[:200]
    return NativePart(offered.driver, works, detail, advice_for(vendor))


def target_parts() -> dict[str, NativePart]:
    """Each vendor's compile-only driver, and whether it works."""
    return {vendor: target_part(vendor) for vendor in OFFERED}
