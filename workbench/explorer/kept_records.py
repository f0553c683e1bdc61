"""The format of an explorer's kept work: its records, their checks and their limits.

gzip detects damage to an attempt's file, and a checksum detects damage to `work.json`.
"""

import gzip
import json
import zlib
from collections.abc import Callable
from io import BufferedIOBase
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec.structs import replace

from workbench.errors import WorkbenchError
from workbench.explorer.attempts import Attempt, PairedTiming
from workbench.explorer.documents import Texts
from workbench.explorer.state import State
from workbench.inspection.inspection import Inspection, with_assembly_alone
from workbench.measure.measurement import Measurement
from workbench.measure.ratios import Ratio
from workbench.results.history_format import FORMAT_VERSION as HISTORY_VERSION
from workbench.results.records import plain
from workbench.sanitizer.soundness import Soundness

FORMAT_VERSION = 1
DAMAGE = (OSError, ValueError, EOFError, zlib.error)
"""What reading a damaged file raises."""
_CHECKSUM = "crc32"
_MOST_ATTEMPTS = 100_000
_MOST_BYTES = 128 << 20
_MOST_VALUES = 4_000_000

Convert = Callable[[str], str]
"""Turns a path into the one that is stored, or back."""


class ShaderIdentity(msgspec.Struct, frozen=True):
    """What tells that two explorers are of one shader: its file, or else its source or cell."""

    path: str | None
    cell: str | None
    digest: str

    def match(self, other: "ShaderIdentity") -> bool:
        if self.path or other.path:
            return self.path == other.path
        return self.digest == other.digest or bool(self.cell and self.cell == other.cell)


class WorkRecord(msgspec.Struct, kw_only=True):
    """The content of `work.json`: all of an explorer's work but its attempts."""

    format_version: int = FORMAT_VERSION
    marks: ShaderIdentity
    updated: str
    state: State
    source: str
    includes: Texts
    """`source` and `includes` are the files' texts that the edits in `state` were made on."""
    attempts: Annotated[int, msgspec.Meta(le=_MOST_ATTEMPTS)]
    baseline: int | None
    is_pinned: bool = False
    """Whether the user chose that baseline."""


class _PairedTimingRecord(msgspec.Struct):
    rival: int
    ratio: float
    low: float
    high: float
    margin: float


class _AttemptRecord(msgspec.Struct, kw_only=True):
    history_version: int = HISTORY_VERSION
    """The results are records of a history file of this format."""
    sitting: str
    """The attempt's `session_id`."""
    number: int
    created: str
    changes: str
    state: State
    includes: Texts
    status: str
    message: str
    refusals: list[str]
    measurement: dict[str, Any] | None
    inspections: list[dict[str, Any]]
    soundness: dict[str, Any] | None
    rematch: _PairedTimingRecord | None
    differs_from: int | None = None


WithIncludes = TypeVar("WithIncludes", WorkRecord, _AttemptRecord)


def work_bytes(work: WorkRecord, relative: Convert) -> bytes:
    """Encode a `work.json`, with its checksum."""
    content = plain(with_paths(work, relative))
    content[_CHECKSUM] = _checksum(content)
    return json.dumps(content).encode()


def read_work(path: Path) -> WorkRecord:
    """What a `work.json` holds, with its paths as they are stored."""
    with open(path, "rb") as file:
        content = _bounded_json(file)
    version = content.get("format_version") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(f"It has format version {version}, and needs a newer shader-workbench.")
    stated = content.pop(_CHECKSUM, None) if isinstance(content, dict) else None
    if stated is not None and stated != _checksum(content):
        raise ValueError(f"{path.name} is damaged: its checksum does not match.")
    return msgspec.convert(content, WorkRecord)


def attempt_bytes(attempt: Attempt, relative: Convert) -> bytes:
    """The content of an attempt's file."""
    return gzip.compress(json.dumps(plain(with_paths(_record_of(attempt), relative))).encode(), 1)


def read_attempt(path: Path, absolute: Convert, earlier: dict[int, Attempt]) -> Attempt:
    """The attempt in a file. It may refer to the `earlier` ones."""
    with gzip.open(path) as file:
        record = msgspec.convert(_bounded_json(file), _AttemptRecord)
    return _attempt_from(with_paths(record, absolute), earlier)


def with_paths(record: WithIncludes, convert: Convert) -> WithIncludes:
    """The record with each path of an include converted."""
    edits = {convert(path): text for path, text in record.state.edits.items()}
    includes = {convert(path): text for path, text in record.includes.items()}
    return replace(record, state=replace(record.state, edits=edits), includes=includes)


def _bounded_json(file: BufferedIOBase) -> Any:
    """A file's JSON. Raises `ValueError` before it takes much memory."""
    text = file.read(_MOST_BYTES + 1)
    # Python needs far more for a value than its text takes.
    if len(text) > _MOST_BYTES or sum(map(text.count, b",[{")) > _MOST_VALUES:
        raise ValueError(
            f"It is over the limit of {_MOST_BYTES >> 20} MiB and {_MOST_VALUES:,} values."
        )
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError("It is nested too deeply.") from None


def _checksum(content: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(content).encode())


def _record_of(attempt: Attempt) -> _AttemptRecord:
    pair = attempt.paired
    return _AttemptRecord(
        sitting=attempt.session_id,
        number=attempt.number,
        created=attempt.created,
        changes=attempt.changes,
        state=attempt.state,
        includes=dict(attempt.includes),
        status=attempt.status,
        message=str(attempt.error or ""),
        refusals=attempt.refusals,
        measurement=attempt.measurement.to_record() if attempt.measurement else None,
        inspections=[with_assembly_alone(each).to_record() for each in attempt.inspections],
        soundness=attempt.soundness.to_record() if attempt.soundness else None,
        rematch=pair and _PairedTimingRecord(pair.rival.number, *pair.ratio, pair.margin),
        differs_from=attempt.differs_from.number if attempt.differs_from else None,
    )


def _attempt_from(record: _AttemptRecord, earlier: dict[int, Attempt]) -> Attempt:
    error = None
    if record.status != "ok":
        error = WorkbenchError(record.message)
        error.status = record.status
    paired = None
    if (pair := record.rematch) and pair.rival in earlier:
        ratio = Ratio(pair.ratio, pair.low, pair.high)
        paired = PairedTiming(earlier[pair.rival], ratio, pair.margin)
    return Attempt(
        paired=paired,
        differs_from=earlier.get(record.differs_from or 0),
        session_id=record.sitting,
        number=record.number,
        created=record.created,
        changes=record.changes,
        state=record.state,
        sought=record.includes,
        error=error,
        refusals=record.refusals,
        measurement=Measurement.from_record(record.measurement) if record.measurement else None,
        inspections=list(map(Inspection.from_record, record.inspections)),
        soundness=Soundness.from_record(record.soundness) if record.soundness else None,
    )
