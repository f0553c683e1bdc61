"""Finding a Mesa driver together with the shim that stands in for its hardware."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from workbench.system.libraries import library_file
from workbench.toolchain import mesa, search
from workbench.toolchain.driver import Driver
from workbench.toolchain.mesa_builds import MesaBuild

_NO_CACHE = {"MESA_SHADER_CACHE_DISABLE": "true"}


def own_driver(stem: str) -> Driver | None:
    """The machine's libvulkan_`stem`."""
    manifest = next(iter(search.manifests(stem)), None)
    return Driver(manifest=str(manifest)).given(**_NO_CACHE) if manifest else None


def shimmed_drivers(stem: str, kernel: str, built: MesaBuild | None, cached: bool) -> list[Driver]:
    """Each libvulkan_`stem` that has a shim for the `kernel`'s driver, the newest first.

    Those that set-up fetched or `built` count only if `cached`.
    """
    name = library_file(f"{kernel}_noop_drm_shim")
    folder = built.folder.resolve() if built and cached else None
    found = []
    for driver in _drivers(stem, folder, cached):
        places = [Path(each, name) for each in (driver.libraries, folder) if each]
        shims = [*(str(each) for each in places if each.is_file()), *search.libraries(name)]
        if shims:
            found.append(replace(driver, preload=(shims[0],)).given(**_NO_CACHE))
    return found


def _drivers(stem: str, built: Path | None, cached: bool) -> Iterator[Driver]:
    if cached and (fetched := mesa.fetched(stem)):
        yield fetched
    if built and (manifest := built / f"{stem}_icd.json").is_file():
        yield Driver(manifest=str(manifest))
    if own := own_driver(stem):
        yield own
