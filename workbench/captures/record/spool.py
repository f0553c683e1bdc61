"""The folder that the layer writes into while a program runs, and the way to it."""

import os
import shutil
import struct
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from workbench.captures.layer import building
from workbench.system.leftovers import private_folder
from workbench.system.paths import with_data_dir
from workbench.system.writing import claim_room, make_private, path_of

MOST_LAUNCHES = 64
"""How many distinct launches, with push constants and bindings, are checked of a replacement."""
# As `Control` in layer/source/journal.h. The layer counts in the first five.
_CONTROL = struct.Struct("=11Q")
_TAPES = ("rows", "pushes")
_MOST_RESERVE_BYTES = 32 << 20
_TAKING_PERIOD_S = 0.05


class Selection(NamedTuple):
    """The dispatches whose data the layer is to copy, and how much of it."""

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
    write_error: int
    """The errno of a write that lost more than a dispatch's data, or 0."""


class Spool:
    """A private folder in `parent`, until `cleanup` closes.

    The times move from it into memory while the program runs, so they need little of the disk.
    A reserve holds room for them, and for storing them, against whatever else fills it.
    """

    def __init__(self, parent: Path, selection: Selection, swaps: bool, cleanup: ExitStack) -> None:
        self.folder = private_folder(parent, cleanup)
        self._pages: dict[tuple[int, str], list[bytes]] = defaultdict(list)
        self._next_taking = 0.0
        (self.folder / "data").mkdir()
        limits = selection.max_dispatch_bytes, selection.max_total_bytes
        chosen = sorted(selection.chosen)
        choices = selection.keeps_first, swaps, MOST_LAUNCHES, len(chosen)
        control = _CONTROL.pack(*Counts(0, 0, 0, 0, 0), *limits, *choices)
        (self.folder / "control").write_bytes(control + struct.pack(f"={len(chosen)}Q", *chosen))
        for name in ("data", "control"):  # The layer writes to both, whatever the umask.
            make_private(self.folder / name)
        self._control = cleanup.enter_context((self.folder / "control").open("rb", buffering=0))
        reserve_bytes = min(_MOST_RESERVE_BYTES, shutil.disk_usage(self.folder).free // 4)
        with suppress(OSError), open(self.folder / "reserve", "wb") as reserve:
            claim_room(reserve.fileno(), 0, reserve_bytes)

    def counts(self) -> Counts:
        self._control.seek(0)
        numbers = _CONTROL.unpack(self._control.read(_CONTROL.size))
        return Counts(*numbers[: len(Counts._fields)])

    def follow(self, cleanup: ExitStack) -> bool:
        """Find the folder again, as one above it may have been renamed. False if it is gone."""
        control = path_of(self._control.fileno())
        if not control.exists():
            return False
        self.folder = control.parent
        cleanup.callback(shutil.rmtree, self.folder, ignore_errors=True)
        return True

    def tend(self) -> None:
        """Take the full pages now and then. Each look takes time from a CPU driver's cores."""
        if time.monotonic() >= self._next_taking:
            self.take_full_pages()
            self._next_taking = time.monotonic() + _TAKING_PERIOD_S

    def take_full_pages(self) -> None:
        """Move into memory each page of a tape that the layer has left behind."""
        for journal in range(self.counts().devices):
            for kind in _TAPES:
                pages = self._pages[journal, kind]
                while self._page_file(journal, kind, len(pages) + 1).exists():
                    full = self._page_file(journal, kind, len(pages))
                    pages.append(full.read_bytes())
                    full.unlink()

    def tape(self, journal: int, kind: str) -> bytes:
        """A journal's rows or pushes, up to the page after those that were taken."""
        pages = self._pages[journal, kind]
        last = self._page_file(journal, kind, len(pages))
        return b"".join([*pages, last.read_bytes() if last.exists() else b""])

    def data_file(self, index: int) -> Path:
        """The layer's copies of a dispatch's inputs and outputs."""
        return self.folder / "data" / str(index)

    def release_reserve(self) -> None:
        (self.folder / "reserve").unlink(missing_ok=True)

    def delete_largest_data(self) -> bool:
        """Make room at the cost of one dispatch's data. False if none is left."""
        files = list((self.folder / "data").iterdir())
        if files:
            max(files, key=os.path.getsize).unlink()
        return bool(files)

    def _page_file(self, journal: int, kind: str, number: int) -> Path:
        return self.folder / f"{journal}.{kind}.{number}"


def with_layer(given: Mapping[str, str]) -> dict[str, str]:
    """The environment in which every loader finds the layer, and puts it nearest the program."""
    data = building.built_layer()
    environment = with_data_dir(data, given)
    layers = [building.NAME, *filter(None, given.get("VK_INSTANCE_LAYERS", "").split(os.pathsep))]
    environment["VK_INSTANCE_LAYERS"] = os.pathsep.join(dict.fromkeys(layers))
    if "VK_LAYER_PATH" in given:  # The loader then looks nowhere else.
        environment["VK_LAYER_PATH"] += f"{os.pathsep}{data / building.MANIFESTS}"
    return environment
