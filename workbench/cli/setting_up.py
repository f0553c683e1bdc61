"""`workbench setup`: fetching and building the native parts that do not work."""

from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from workbench.analysis.targets import OFFERED
from workbench.cli.parts import NativePart, own_parts, target_part
from workbench.model.errors import ArgumentError, SetupError
from workbench.toolchain import conda, mesa, mesa_builds, search, system
from workbench.toolchain.installing import Say, setup_lock


def vendors_named(words: Iterable[str]) -> list[str]:
    """The vendors that `--targets` names."""
    names = [name.strip().lower() for word in words for name in word.split(",")]
    for name in names:
        if name != "all" and name not in OFFERED:
            raise ArgumentError(f"--targets takes all, or some of {', '.join(OFFERED)}: {name!r}.")
    return [each for each in OFFERED if each in names or "all" in names]


def set_up_own_parts(say: Say, validation: bool) -> list[NativePart]:
    """Provide what compiling and running need, and give those parts as they are afterwards."""
    with setup_lock("setup", say):
        parts = own_parts(validation)
        packages = [part.package for part in parts if part.package and not part.works]
        if not packages:
            return parts
        say(f"Fetching {', '.join(packages)} from conda-forge ...")
        _attempt(say, lambda: conda.fetch(_with_loader(packages)))
        return own_parts(validation)


def set_up_targets(
    say: Say, vendors: Collection[str], mirror: str | None, source: Path | None
) -> None:
    """Fetch Mesa, and build what these `vendors` need beyond it."""
    if mesa.can_run():
        with setup_lock("mesa", say):
            if not mesa.folder().exists():
                _attempt(say, lambda: mesa.fetch(mirror, say))
    if system.can_install() and not search.manifests("radeon"):
        say("Installing the system's RADV (mesa-vulkan-drivers), for four older AMD targets ...")
        _attempt(say, lambda: system.apt_install("mesa-vulkan-drivers"))
    for vendor in vendors:
        _build_for(vendor, say, mirror, source)


def _build_for(vendor: str, say: Say, mirror: str | None, source: Path | None) -> None:
    wanted = OFFERED[vendor].build
    if wanted is None or target_part(vendor).works:
        return
    with setup_lock(wanted.name, say):
        if not target_part(vendor).works:  # Another set-up may have built it meanwhile.
            _attempt(say, lambda: mesa_builds.build(wanted, source, mirror, say))


def _with_loader(packages: Iterable[str]) -> list[str]:
    # The embedded driver and the layer may be too new for the system's loader.
    needs_loader = {"mesa-lavapipe", "vulkan-validation-layers"}.intersection(packages)
    return [*packages, *["libvulkan-loader"] * bool(needs_loader)]


def _attempt(say: Say, install: Callable[[], object]) -> None:
    """A failure is told, not raised: what is already there may be enough."""
    try:
        install()
    except SetupError as fault:
        say(str(fault))
