"""Compile-only targets by name: the vendors' own, and those in the user's TOML files."""

import os
from pathlib import Path

from msgspec import field

from workbench.device.devices import found_devices
from workbench.device.jobs import Target
from workbench.errors import SetupError, suggest
from workbench.inspection.vendors import VENDORS
from workbench.results.records import Table, validated
from workbench.settings import options
from workbench.system.files import read_toml, user_path
from workbench.system.paths import config_dir
from workbench.toolchain import mesa
from workbench.toolchain.driver import Driver

OFFERED = {each.targets.name: each.targets for each in VENDORS.values() if each.targets}
_loaded: dict[str, Target] = {}


class _TargetTable(Table):
    manifest: str
    environment: dict[str, str | bool | int | float] = field(default_factory=dict)
    preload: str | list[str] = field(default_factory=list)
    description: str = ""


def candidates() -> dict[str, Target]:
    """Every target whose files are there. The user's own come last, and so win."""
    return {name: each for vendor in OFFERED for name, each in _installed(vendor).items()} | _own()


def find_target(name: object) -> Target | None:
    """The target called `name`. None if the name is not of a target's form."""
    if not isinstance(name, str):
        return None
    if name in (own := _own()):
        return own[name]
    vendor, dash, _ = name.partition("-")
    if not dash or vendor not in OFFERED:
        return None
    if OFFERED[vendor].like_real_names and any(
        name.lower() in each.info.name.lower() for each in found_devices()
    ):
        return None
    offered, known = OFFERED[vendor], _installed(vendor) | own
    if name in known:
        return known[name]
    if name in offered.special_needs:
        raise SetupError(f"The target {name} needs {offered.special_needs[name]}")
    if not _installed(vendor):
        raise SetupError(
            f"The target {name} needs Mesa's {offered.driver}. To get it: {advice_for(vendor)}"
        )
    raise SetupError(f"No target is called {name!r}.{suggest(name, known)} See wb.targets().")


def advice_for(vendor: str) -> str:
    """How to get a vendor's targets: a command, wherever one can help."""
    if not _uses_cache():
        return "export WORKBENCH_VULKAN_TARGET_DRIVERS=auto"
    if mesa.can_run() or OFFERED[vendor].build:
        return f"workbench setup --targets {vendor}"
    return OFFERED[vendor].without_fetching


def _uses_cache() -> bool:
    return bool(options.current()["vulkan.target_drivers"] == "auto")


def _installed(vendor: str) -> dict[str, Target]:
    return {each.name: each for each in OFFERED[vendor].installed(_uses_cache())}


def _own() -> dict[str, Target]:
    named = os.environ.get("WORKBENCH_TARGETS")
    path = Path(named) if named else config_dir() / "targets.toml"
    return (_read(path) if named or path.is_file() else {}) | _loaded


def load_targets(path: str | os.PathLike[str]) -> list[str]:
    """Add the targets in a TOML file, and give their names."""
    targets = _read(Path(path))
    _loaded.update(targets)
    return list(targets)


def _read(path: Path) -> dict[str, Target]:
    tables = read_toml(path, SetupError).get("targets")
    if not isinstance(tables, dict):
        raise SetupError(f"{path} has no [targets.NAME] table.")
    targets = {}
    for name, given in tables.items():
        table = validated(given, _TargetTable, f"{path}: [targets.{name}]", SetupError)
        preloaded = [table.preload] if isinstance(table.preload, str) else table.preload
        files = (path.absolute().parent / user_path(f) for f in (table.manifest, *preloaded))
        manifest, *preload = map(str, files)
        variables = tuple((key, str(value)) for key, value in table.environment.items())
        driver = Driver(manifest=manifest, environment=variables, preload=tuple(preload))
        targets[name] = Target(name, table.description, ((driver, ""),))
    return targets
