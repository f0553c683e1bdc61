"""Reading the machine code in a pipeline cache of NVIDIA's driver. The layout is undocumented."""

import struct
import subprocess
import tempfile
from importlib.util import find_spec

from workbench.errors import UnsupportedError
from workbench.system.processes import run_captured
from workbench.toolchain import search

_ZSTD_FRAME, _CONTAINER = b"\x28\xb5\x2f\xfd", b"NVuc"
_ENTRY_BYTES, _COUNT_AT = 32, 8
"""A container begins with a header, which counts the sections, and then has an entry for each."""
_NEEDED = {"code": 0x1, "registers": 0x3, "strings": 0x21, "symbols": 0x39, "scratch": 0x3C}
_EMPTY_ENTRY = struct.pack("<I", 0x45).ljust(_ENTRY_BYTES, b"\0")
_PATIENCE_S = 120
_MISSING = (
    "NVIDIA's machine code and spill count need its disassembler. In the workbench's folder, "
    'run: pip install ".[nvidia]"'
)
_UNKNOWN = (
    "This NVIDIA driver keeps its machine code in a form that the workbench does not know, "
    "so there is no assembly and no spill count."
)


def disassemble_cache(cache: bytes) -> str:
    """All that nvdisasm says of a cache that holds one pipeline."""
    program = search.nvidia_disassembler()
    if program is None or find_spec("zstandard") is None:
        raise UnsupportedError(_MISSING)
    with tempfile.NamedTemporaryFile() as file:
        file.write(_with_needed_sections(_container(cache)))
        file.flush()
        try:
            done = run_captured([program, file.name], timeout=_PATIENCE_S)
        except (OSError, subprocess.TimeoutExpired) as fault:
            raise UnsupportedError(f"NVIDIA's disassembler did not finish: {fault}") from None
    if done.returncode or "/*0000*/" not in done.stdout:
        said = f" nvdisasm said: {done.stderr.strip()[:200]}" if done.stderr.strip() else ""
        raise UnsupportedError(_UNKNOWN + said)
    return done.stdout


def _container(cache: bytes) -> bytes:
    import zstandard

    _, magic, frame = cache.partition(_ZSTD_FRAME)
    try:
        unpacked = zstandard.ZstdDecompressor().decompressobj().decompress(magic + frame)
    except zstandard.ZstdError:
        raise UnsupportedError(_UNKNOWN) from None
    if _CONTAINER not in unpacked:
        raise UnsupportedError(_UNKNOWN)
    return unpacked[unpacked.index(_CONTAINER) :]


def _with_needed_sections(container: bytes) -> bytes:
    """The container with all other sections blanked, since nvdisasm rejects or crashes on some."""
    kept = bytearray(container)
    count = int.from_bytes(container[_COUNT_AT : _COUNT_AT + 2], "little")
    for start in range(_ENTRY_BYTES, _ENTRY_BYTES * (count + 1), _ENTRY_BYTES):
        if int.from_bytes(container[start : start + 4], "little") not in _NEEDED.values():
            kept[start : start + _ENTRY_BYTES] = _EMPTY_ENTRY
    return bytes(kept)
