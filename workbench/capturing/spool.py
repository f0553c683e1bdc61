"""The folder that the layer writes into while a program runs, and the way to it."""

import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from workbench.layer import building

MOST_LAUNCHES = 64
"""How many distinct launches, with push constants and bindings, are checked of a replacement."""
# As `Control` in layer/source/journal.h. The layer counts in the first five.
_CONTROL = struct.Struct("=11Q")


class Wishes(NamedTuple):
    """What the layer is to do beside timing."""

    keeps_first: bool
    chosen: Sequence[int]
    max_dispatch_bytes: int
    max_total_bytes: int


class Counts(NamedTuple):
    instances: int
    devices: int
    dispatches: int
    """Those that were submitted, finished or not."""
    data_bytes: int
    failed_writes: int


def prepare(spool: Path, wishes: Wishes, swaps: bool) -> None:
    limits = wishes.max_dispatch_bytes, wishes.max_total_bytes
    chosen = sorted(wishes.chosen)
    choices = wishes.keeps_first, swaps, MOST_LAUNCHES, len(chosen)
    control = _CONTROL.pack(*Counts(0, 0, 0, 0, 0), *limits, *choices)
    (spool / "control").write_bytes(control + struct.pack(f"={len(chosen)}Q", *chosen))


def counts_in(spool: Path) -> Counts:
    return Counts(*_CONTROL.unpack_from((spool / "control").read_bytes())[: len(Counts._fields)])


def with_layer(given: Mapping[str, str], spool: Path) -> dict[str, str]:
    """The environment in which every loader finds the layer, and puts it nearest the program."""
    data = building.built_layer()
    others = [each for each in given.get("VK_INSTANCE_LAYERS", "").split(":") if each]
    added = {
        "WORKBENCH_CAPTURE_SPOOL": str(spool),
        "VK_INSTANCE_LAYERS": ":".join(dict.fromkeys([building.NAME, *others])),
        "XDG_DATA_DIRS": f"{data}:{given.get('XDG_DATA_DIRS') or '/usr/local/share:/usr/share'}",
    }
    if "VK_LAYER_PATH" in given:  # The loader then looks nowhere else.
        added["VK_LAYER_PATH"] = f"{given['VK_LAYER_PATH']}:{data / building.MANIFESTS}"
    return {**given, **added}
