"""Finding out which targets really compile."""

import hashlib
import json
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from workbench.device.devices import known_devices
from workbench.device.jobs import DeviceInfo, Program, Target
from workbench.device.targets import open_target
from workbench.errors import WorkbenchError
from workbench.inspection.targets import candidates
from workbench.inspection.vendors import compiler_of, vendor_of
from workbench.khronos.spirv import MAGIC, Capability, ExecutionMode, ExecutionModel, Op
from workbench.system.host import cores
from workbench.system.paths import cache_dir
from workbench.system.writing import write_atomically
from workbench.toolchain import search
from workbench.toolchain.driver import Driver

_PATIENCE_S = 60.0


class WorkingTarget(TypedDict):
    name: str
    vendor: str
    gpus: str
    compiler: str


def working_targets() -> list[WorkingTarget]:
    """The targets that can compile a shader. That is cached until a driver's files change."""
    path = cache_dir() / "working-targets.json"
    known: dict[str, WorkingTarget | None] = {}
    with suppress(OSError, ValueError):
        known = json.loads(path.read_bytes())
    targets = {_key(each): each for each in candidates().values()}
    if new := [key for key in targets if key not in known]:
        with ThreadPoolExecutor(cores()) as threads:
            known |= zip(new, threads.map(_describe, [targets[key] for key in new]), strict=True)
        # A failure may be the machine's, so it is only remembered where the driver works at all.
        working = {targets[key].ways[0][0].manifest for key in targets if known[key]}
        kept = {k: known[k] for k, each in targets.items() if each.ways[0][0].manifest in working}
        with suppress(OSError):
            write_atomically(path, json.dumps(kept).encode())
    return [row for key in targets if (row := known[key])]


def inspectors() -> list[str]:
    """The names of all that give statistics: devices first, and then targets."""
    devices = [each.choice for each in known_devices() if each.inspects]
    return list(dict.fromkeys([*devices, *(row["name"] for row in working_targets())]))


def probe(target: Target) -> DeviceInfo:
    """The target's device, once it has compiled a shader. Raises why it did not."""
    device = open_target(target, False)
    try:
        (found,) = device.inspect([_empty_program()], False, _PATIENCE_S)
    finally:
        device.close("It was only probed")
    if isinstance(found, WorkbenchError):
        raise found
    return device.info


def _describe(target: Target) -> WorkingTarget | None:
    try:
        info = probe(target)
    except WorkbenchError:
        return None
    vendor = vendor_of(info)
    return {
        "name": target.name,
        "vendor": vendor.targets.name if vendor and vendor.targets else info.vendor,
        "gpus": target.description,
        "compiler": compiler_of(info),
    }


def _empty_program() -> Program:
    """A shader that does nothing, assembled here so that listing targets needs no compiler."""
    main, void, signature, label, bound = range(1, 6)
    instructions = [
        (Op.Capability, Capability.Shader),
        (Op.MemoryModel, 0, 1),  # Logical, GLSL450.
        (Op.EntryPoint, ExecutionModel.GLCompute, main, *struct.unpack("<2I", b"main\0\0\0\0")),
        (Op.ExecutionMode, main, ExecutionMode.LocalSize, 64, 1, 1),
        (Op.TypeVoid, void),
        (Op.TypeFunction, signature, void),
        (Op.Function, void, main, 0, signature),
        (Op.Label, label),
        (Op.Return,),
        (Op.FunctionEnd,),
    ]
    words = [MAGIC, 1 << 16, 0, bound, 0]
    for op, *operands in instructions:
        words += [(len(operands) + 1) << 16 | op, *operands]
    return Program(struct.pack(f"={len(words)}I", *words), "main", (), 0, (), None, False)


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
