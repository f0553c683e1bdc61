"""`workbench setup` and `doctor`: listing, fetching and building the native parts."""

import tarfile
import time
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Annotated

import typer

from workbench.cli.console import say
from workbench.cli.parts import NativePart, own_parts, target_part, target_parts
from workbench.errors import ArgumentError, SetupError
from workbench.inspection.targets import OFFERED
from workbench.system import apt
from workbench.system.paths import cache_dir
from workbench.toolchain import conda, mesa, mesa_builds
from workbench.toolchain.installing import setup_lock

_FAILURE, _RETRY_S = "mesa.failed", 3600


def setup(
    validation: Annotated[
        bool, typer.Option("--validation", help="Get the validation layer.")
    ] = False,
    targets: Annotated[
        list[str] | None,
        typer.Option(help="all, or vendors such as intel,mali: build what their targets need."),
    ] = None,
    adreno: Annotated[bool, typer.Option("--adreno", help="The same as --targets adreno.")] = False,
    mirror: Annotated[
        str | None,
        typer.Option(envvar="WORKBENCH_DEBIAN_MIRROR", help="The Debian mirror to get Mesa from."),
    ] = None,
    mesa_source: Annotated[Path | None, typer.Option(help="Mesa's tarball, for builds.")] = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="List only what is missing.")] = False,
    arm64: Annotated[
        bool, typer.Option("--arm64", help="Get a compiler for the agent on arm64 Linux boards.")
    ] = False,
    system_packages: Annotated[
        bool,
        typer.Option(
            "--system-packages", help="As root, install with apt the tools that --targets lacks."
        ),
    ] = False,
) -> None:
    """Fetch the native parts that this machine lacks into the cache."""
    if adreno or (mesa_source is not None and not targets):
        targets = [*(targets or ()), "adreno"]
    vendors = _vendors_named(targets or ())
    parts = _set_up_own_parts(validation, arm64)
    if vendors or mirror or not (quiet and _failed_lately()):
        set_up_targets(vendors, mirror, mesa_source, system_packages)
    asked = [target_part(each) for each in vendors]
    if quiet:
        _print_parts([each for each in parts + asked if not each.works and each.name != "GPU"])
    else:
        _print_parts([*parts, *target_parts().values()])
    asked += [each for each in parts if each.name in ("validation layer", "arm64 compiler")]
    raise typer.Exit(int(not all(each.works for each in asked)))


def doctor() -> None:
    """Say what was found, what is missing, and how to get it."""
    _print_parts([*own_parts(), *target_parts().values()])


def _print_parts(parts: list[NativePart]) -> None:
    for part in parts:
        say(f"{'ok     ' if part.works else 'missing'} {part.name + ':':18} {part.detail}")
        if not part.works:
            say(f"{'':26} To get it: {part.mend}", "bold")
    if any(part.required and not part.works for part in parts):
        raise typer.Exit(1)


def _vendors_named(words: Iterable[str]) -> list[str]:
    """The vendors that `--targets` names."""
    names = [name.strip().lower() for word in words for name in word.split(",")]
    for name in names:
        if name != "all" and name not in OFFERED:
            raise ArgumentError(f"--targets takes all, or some of {', '.join(OFFERED)}: {name!r}.")
    return [each for each in OFFERED if each in names or "all" in names]


def _set_up_own_parts(validation: bool, arm64: bool) -> list[NativePart]:
    """Provide what compiling and running need, and give those parts as they are afterwards."""
    with setup_lock("setup", say):
        parts = own_parts(validation, arm64)
        packages = [part.package for part in parts if part.package and not part.works]
        if not packages:
            return parts
        say(f"Fetching {', '.join(packages)} from conda-forge ...")
        # The embedded driver and the layer may be too new for the system's loader.
        if {"mesa-lavapipe", "vulkan-validation-layers"}.intersection(packages):
            packages.append("libvulkan-loader")
        _attempt(lambda: conda.fetch(packages))
        return own_parts(validation, arm64)


def set_up_targets(
    vendors: Collection[str], mirror: str | None, source: Path | None, system_packages: bool = False
) -> None:
    """Fetch Mesa, and build what these `vendors` need beyond it."""
    if mesa.can_run():
        _fetch_mesa(mirror)
    for vendor in vendors:
        _build_for(vendor, mirror, source, system_packages)


def _fetch_mesa(mirror: str | None) -> None:
    last_failure = cache_dir() / _FAILURE
    with setup_lock("mesa", say):
        if mesa.is_fetched() or _attempt(lambda: mesa.fetch(mirror, say)):
            last_failure.unlink(missing_ok=True)
        else:
            last_failure.touch()


def _failed_lately() -> bool:
    """Whether fetching Mesa has just failed. `./run` must not wait for a dead network again."""
    last_failure = cache_dir() / _FAILURE
    return last_failure.exists() and time.time() - last_failure.stat().st_mtime < _RETRY_S


def _build_for(vendor: str, mirror: str | None, source: Path | None, system_packages: bool) -> None:
    wanted = OFFERED[vendor].build
    if wanted is None or target_part(vendor).works:
        return
    if system_packages and apt.can_install() and (missing := mesa_builds.missing_tools(wanted)):
        say(f"Installing the build tools {', '.join(missing)} ...")
        _attempt(lambda: apt.apt_install(*missing))
    with setup_lock(wanted.name, say):
        if not target_part(vendor).works:  # Another set-up may have built it meanwhile.
            _attempt(lambda: mesa_builds.build(wanted, source, mirror, say))


def _attempt(install: Callable[[], object]) -> bool:
    """Install, and say whether it worked. A failure is only told: what is there may be enough."""
    try:
        install()
    except (SetupError, OSError, tarfile.TarError) as fault:
        say(str(fault))
        return False
    return True
