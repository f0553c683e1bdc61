"""Opening compile-only targets, and finding out which really work."""

import hashlib
import json
import os
import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypedDict

from workbench.model.copying import cores
from workbench.model.errors import SetupError, WorkbenchError
from workbench.model.files import write_atomically
from workbench.model.jobs import DeviceRequest, Driver, Target
from workbench.model.options import Settings
from workbench.toolchain import search
from workbench.toolchain.paths import cache_dir
from workbench.workers.device import Device

_MOST_IDLE = 6


class WorkingTarget(TypedDict):
    name: str
    vendor: str
    gpus: str
    compiler: str


_lock = threading.Lock()
_idle: OrderedDict[tuple[Target, bool], Device] = OrderedDict()
os.register_at_fork(after_in_child=_idle.clear)


@contextmanager
def target_device(target: Target, settings: Settings) -> Iterator[Device]:
    """A device that no other thread has, kept for later unless many others are."""
    key = (target, settings["vulkan.validation"])
    with _lock:
        device = _idle.pop(key, None)
    if device is None or not device.usable():
        device = _open(*key)
    try:
        yield device
    finally:
        with _lock:
            _idle[key] = device
            while len(_idle) > _MOST_IDLE:
                _idle.popitem(last=False)[1].close("It was idle")


def _open(target: Target, validation: bool) -> Device:
    why = ""
    for driver, word in target.ways:
        for path in (driver.manifest or "", *driver.preload):
            if not os.path.isfile(path):
                raise SetupError(f"The target {target.name} needs {path}, which does not exist.")
        try:
            device = Device(DeviceRequest(driver=driver, validation=validation))
        except WorkbenchError as fault:
            why = str(fault)
            continue
        # A driver that ignores the variable would offer the machine's own GPU instead.
        if word in device.info.name.lower() and device.info.inspects:
            return device
        lacks = "is another GPU" if device.info.inspects else "reports no compiler statistics"
        why = f"{device.info.name} {lacks}."
        device.close("It is not the target")
    raise SetupError(f"The installed driver does not accept the target {target.name}: {why}")


def probe_targets(candidates: Iterable[Target]) -> list[WorkingTarget]:
    """Those that open. The answers are kept until a driver's files change."""
    path = cache_dir() / "targets.json"
    known: dict[str, WorkingTarget | None] = {}
    with suppress(OSError, ValueError):
        known = json.loads(path.read_bytes())
    targets = {_key(each): each for each in candidates}
    if new := [key for key in targets if key not in known]:
        with ThreadPoolExecutor(cores()) as threads:
            known |= zip(new, threads.map(_describe, [targets[key] for key in new]), strict=True)
        # A failure may be the machine's, so it is only remembered where the driver works at all.
        working = {targets[key].ways[0][0].manifest for key in targets if known[key]}
        kept = {k: known[k] for k, each in targets.items() if each.ways[0][0].manifest in working}
        with suppress(OSError):
            write_atomically(path, json.dumps(kept).encode())
    return [row for key in targets if (row := known[key])]


def _describe(target: Target) -> WorkingTarget | None:
    try:
        device = _open(target, False)
    except SetupError:
        return None
    info = device.info
    device.close("It was only probed")
    compiler = info.driver_label
    return {
        "name": target.name,
        "vendor": info.vendor,
        "gpus": target.description,
        "compiler": compiler,
    }


def _key(target: Target) -> str:
    files = [path for driver, _ in target.ways for path in _files(driver)]
    return hashlib.sha256(f"{target!r} {search.fingerprint(*files)}".encode()).hexdigest()


def _files(driver: Driver) -> list[str]:
    manifest = Path(driver.manifest or "")
    files = [str(manifest), *driver.preload]
    with suppress(OSError, ValueError, LookupError, TypeError):
        files.append(
            str(manifest.parent / json.loads(manifest.read_bytes())["ICD"]["library_path"])
        )
    return files
