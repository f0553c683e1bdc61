"""Compile-only targets: a driver, and the environment in which it takes itself for some GPU."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.model.errors import SetupError, suggest
from workbench.model.files import read_toml
from workbench.model.jobs import Driver
from workbench.toolchain import turnip
from workbench.toolchain.paths import config_dir
from workbench.toolchain.search import libraries, manifests

# Which of these a Mesa release accepts is found out by asking it.
_AMD = {
    "tahiti": "Radeon HD 7970",
    "hawaii": "Radeon R9 290X",
    "fiji": "Radeon R9 Fury",
    "polaris10": "Radeon RX 480, RX 580",
    "polaris12": "Radeon RX 550",
    "vega10": "Radeon RX Vega 56, Vega 64",
    "vega20": "Radeon VII",
    "raven": "Ryzen 2000G graphics",
    "renoir": "Ryzen 4000 graphics",
    "navi10": "Radeon RX 5700 XT",
    "navi14": "Radeon RX 5500 XT",
    "navi21": "Radeon RX 6800, RX 6900 XT",
    "navi22": "Radeon RX 6700 XT",
    "navi23": "Radeon RX 6600",
    "navi24": "Radeon RX 6500 XT",
    "vangogh": "Steam Deck",
    "rembrandt": "Radeon 680M",
    "navi31": "Radeon RX 7900 XTX",
    "navi32": "Radeon RX 7800 XT",
    "navi33": "Radeon RX 7600",
    "phoenix": "Radeon 780M",
    "gfx1150": "Radeon 890M",
    "gfx1200": "Radeon RX 9060 XT",
    "gfx1201": "Radeon RX 9070 XT",
}
_OLDER_NAMES = {"navi31": "gfx1100", "navi32": "gfx1101", "navi33": "gfx1102", "phoenix": "gfx1103"}
ALIASES = {f"amd-{old}": f"amd-{new}" for new, old in _OLDER_NAMES.items()}
_ADRENO = {
    618: "Snapdragon 730, 7c",
    630: "Snapdragon 845",
    660: "Snapdragon 888",
    730: "Snapdragon 8 Gen 1",
    740: "Snapdragon 8 Gen 2",
    750: "Snapdragon 8 Gen 3",
}
_NO_CACHE = ("MESA_SHADER_CACHE_DISABLE", "true")
_KEYS = {"manifest": str, "environment": dict, "preload": list, "description": str}

_loaded: dict[str, "Target"] = {}


@dataclass(frozen=True)
class Target:
    name: str
    description: str
    ways: tuple[tuple[Driver, str], ...]
    """Drivers to try in order, each with a word that its device's name must hold."""


def candidates() -> dict[str, Target]:
    """Every target whose files are there. The user's own come last, and so win."""
    found = {each.name: each for each in (*_amd(), *_adreno())}
    named = os.environ.get("WORKBENCH_TARGETS")
    path = Path(named) if named else config_dir() / "targets.toml"
    return found | (_read(path) if named or path.is_file() else {}) | _loaded


def load_targets(path: str | os.PathLike[str]) -> list[str]:
    """Add the targets in a TOML file, and give their names."""
    targets = _read(Path(path))
    _loaded.update(targets)
    return list(targets)


def _amd() -> Iterator[Target]:
    manifest = next(map(str, manifests("radeon")), None)
    shim = libraries("libamdgpu_noop_drm_shim.so")[:1]
    for family, cards in _AMD.items() if manifest else ():
        ways = []
        for word in filter(None, (family, _OLDER_NAMES.get(family))):
            variables = (("RADV_FORCE_FAMILY", word), _NO_CACHE)
            ways.append((Driver(manifest=manifest, environment=variables), word))
        if shim:
            variables = (("AMDGPU_GPU_ID", family), _NO_CACHE)
            ways.append((Driver(manifest=manifest, environment=variables, preload=shim), family))
        yield Target(f"amd-{family}", cards, tuple(ways))


def _adreno() -> Iterator[Target]:
    built = turnip.installed()
    for chip, phones in _ADRENO.items() if built else ():
        assert built is not None
        variables = (("FD_GPU_ID", str(chip)), _NO_CACHE)
        driver = Driver(manifest=built[0], environment=variables, preload=(built[1],))
        yield Target(f"adreno-{chip}", f"Adreno {chip} ({phones})", ((driver, ""),))


def _read(path: Path) -> dict[str, Target]:
    tables = read_toml(path, SetupError).get("targets")
    if not isinstance(tables, dict):
        raise SetupError(f"{path} has no [targets.NAME] table.")
    return {name: _target(name, table, path) for name, table in tables.items()}


def _target(name: str, table: Any, path: Path) -> Target:
    where = f"{path}: [targets.{name}]"
    if not isinstance(table, dict):
        raise SetupError(f"{where} must be a table.")
    if isinstance(table.get("preload"), str):
        table["preload"] = [table["preload"]]
    for key, value in table.items():
        if key not in _KEYS:
            raise SetupError(f"{where} has the unknown key {key!r}.{suggest(key, _KEYS)}")
        if not isinstance(value, _KEYS[key]):
            raise SetupError(f"{where} {key} must be a {_KEYS[key].__name__}, not {value!r}.")
    if "manifest" not in table:
        raise SetupError(f"{where} needs manifest, the path of the driver's JSON file.")
    files = [table["manifest"], *table.get("preload", ())]
    manifest, *preload = (str(path.absolute().parent / Path(str(f)).expanduser()) for f in files)
    variables = tuple((key, str(value)) for key, value in table.get("environment", {}).items())
    driver = Driver(manifest=manifest, environment=variables, preload=tuple(preload))
    return Target(name, table.get("description", ""), ((driver, ""),))
