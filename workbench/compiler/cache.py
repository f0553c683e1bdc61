"""The disk cache of compiled modules. A damaged or unwritable cache only costs time."""

import hashlib
import json
import os
from contextlib import suppress
from functools import lru_cache

from workbench.compiler.requests import Reply, Request, Unit
from workbench.errors import CompileError
from workbench.system.files import read_bytes
from workbench.system.paths import cache_dir
from workbench.system.writing import PRIVATE

_LAYOUT = "12"
"""Raise it when the files change, or what a compile worker makes of a request."""
_SHARD_BYTES = 4 << 20
"""Each of the 256 folders is trimmed to this, so the cache stays near 1 GiB."""
_DIGEST_BYTES = 32


def path_of(request: Request, compiler: str) -> str:
    """Where the reply to a request is kept: a digest of the request and the compiler's files."""
    source = request.source
    if isinstance(source, Unit):
        source = source._replace(files=tuple(map(_digest_of, source.files)))
    else:
        source = hashlib.sha256(source).digest()
    captured = request.captured and hashlib.sha256(request.captured).digest()
    settings = (_LAYOUT, compiler, request._replace(source=source, captured=captured))
    key = hashlib.sha256(repr(settings).encode()).hexdigest()
    return f"{cache_dir()}/spirv/{key[:2]}/{key[2:]}"


@lru_cache(maxsize=256)
def _digest_of(text: str) -> str:
    """A file's digest. It is remembered, since a library's shaders share their headers."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def load(path: str) -> Reply | None:
    """The stored reply, or None if it is missing or damaged."""
    try:
        data = read_bytes(path, CompileError)
    except CompileError:
        return None
    body = data[_DIGEST_BYTES:]
    if hashlib.sha256(body).digest() != data[:_DIGEST_BYTES]:
        return None
    at = body.index(b"\n") + 1
    compiler, warnings, sizes, seconds, amended = json.loads(body[:at])
    modules = []
    for size in sizes:
        modules.append(body[at : at + size])
        at += size
    return Reply(compiler, warnings, tuple(modules), tuple(seconds), amended)


def save(path: str, reply: Reply) -> None:
    """Store a reply. It need not be written atomically, since `load` checks its digest."""
    sizes = [len(each) for each in reply.modules]
    header = [reply.compiler, reply.warnings, sizes, reply.seconds, reply.amended]
    body = b"".join([json.dumps(header).encode(), b"\n", *reply.modules])
    folder, name = os.path.split(path)
    with suppress(OSError):
        os.makedirs(folder, exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, PRIVATE), "wb") as file:
            file.write(hashlib.sha256(body).digest() + body)
        if name[0] == "0":  # One save in sixteen pays for the listing.
            _trim(folder)


def _trim(folder: str) -> None:
    """Delete the oldest entries that take the folder over its size."""
    total = 0
    for entry in sorted(os.scandir(folder), key=lambda each: -each.stat().st_mtime_ns):
        total += entry.stat().st_size
        if total > _SHARD_BYTES:
            os.unlink(entry.path)
