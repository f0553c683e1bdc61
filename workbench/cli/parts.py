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
    package: str | None = None
    """The conda-forge package that provides it."""
    mend: str = _SETUP
    required: bool = False


def _found_at(
    place: object, name: str, package: str | None, mend: str = _SETUP, lack: str = "not found"
) -> NativePart:
    """A part that works if it has a place. `lack` is what is said if it has none."""
    return NativePart(name, bool(place), str(place or lack), package, mend)


def own_parts(validation: bool = True, arm64: bool = False) -> list[NativePart]:
    """Try, in child processes, all that compiling, running and capturing need."""
    search.compiler_parts.cache_clear()
    devices = found_devices(refresh=True)
    parts = [*compiler_parts(), *_vulkan_parts(devices)]
    if validation:
        parts.append(_validation(devices))
    if IS_LINUX:  # What the capture layer is built with.
        lack = "not found; capturing needs it"
        headers = search.vulkan_headers()
        parts.append(_found_at(headers, "Vulkan headers", "libvulkan-headers", lack=lack))
        parts.append(_found_at(search.cxx_compiler(), "C++ compiler", conda.CXX, lack=lack))
    if arm64:
        compiler = search.c_compiler_for("aarch64")
        parts.append(_found_at(compiler, "arm64 compiler", conda.ARM64_CC, f"{_SETUP} --arm64"))
    return parts


def compiler_parts() -> list[NativePart]:
    try:
        found = describe()
    except WorkbenchError as fault:
        found = LoadedCompilers(faults=(str(fault),))
    compiler = f"{found.compiler}: {found.compiler_path}" if found.compiler else ""
    detail = "; ".join(found.faults)[:200] or "not found"
    if found.in_process:
        detail = compiler
    elif compiler:
        detail = f"falling back on {compiler} ({detail})"
    return [
        NativePart("shaderc", found.in_process, detail, "shaderc", required=not compiler),
        _found_at(found.tools_path, "SPIRV-Tools", "spirv-tools"),
        _found_at(found.slang, "Slang", None, SLANG_ADVICE, "not found; HLSL and Slang need it"),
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
    gpu = "; ".join(f"{each.name}, {each.driver} {each.driver_version}" for each in gpus)
    no_gpu = "none; timings will be a CPU's"
    loader = (*loaders, "found" if devices else "not found")[0]
    has_loader = bool(loaders or devices)
    return [
        NativePart("Vulkan loader", has_loader, loader, "libvulkan-loader", required=True),
        _found_at(gpu, "GPU", None, "install your GPU's Vulkan driver", no_gpu),
        NativePart("lavapipe", bool(recent), cpu, "mesa-lavapipe", required=not devices),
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
        "validation layer", works, detail, "vulkan-validation-layers", f"{_SETUP} --validation"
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
    return NativePart(offered.driver, works, detail, mend=advice_for(vendor))


def target_parts() -> dict[str, NativePart]:
    """Each vendor's compile-only driver, and whether it works."""
    return {vendor: target_part(vendor) for vendor in OFFERED}
