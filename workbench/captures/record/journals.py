"""Reading what the layer wrote for one device. layer/source/journal.h is the other side."""

import struct
from contextlib import suppress
from functools import cached_property

import msgspec
import numpy as np

from workbench.captures.file.reader import RobustnessRecord
from workbench.captures.record.spool import Spool
from workbench.data.values import AnyArray

_ROW = np.dtype(
    [
        *((name, "u8") for name in ("index", "submitted_ns", "start_ticks", "ticks", "push_at")),
        ("arrangement", "u8"),
        *((name, "u4") for name in ("push_bytes", "pipeline", "label", "queue")),
        ("groups", "u4", 3),
        ("base", "u4", 3),
        ("indirect", "u4"),
        ("complete", "u4"),
    ]
)
_NO_TIME = 2**64 - 1


class _Note(msgspec.Struct, tag_field="note"):
    """One line. The layer writes a float as the integer that has its bits."""


class DeviceNote(_Note, tag="device"):
    name: str
    is_cpu: bool
    vendor_id: int
    device_id: int
    driver_version: int
    period_ns: int
    timestamp_bits: int
    process: int
    api_minor: int
    enabled: frozenset[str]
    """The extensions and features that the program switched on."""


class _ConstantNote(msgspec.Struct):
    id: int
    bytes: list[int]


class PipelineNote(_Note, tag="pipeline"):
    id: int
    name: str
    entry: str
    constants: list[_ConstantNote]
    subgroup_size: int
    robust_access: RobustnessRecord
    push_bytes: int
    stage_flags: int
    is_unoptimized: bool
    unknown: str
    replaces: int
    ordinal: int
    journal: int
    is_shader_object: bool
    code_at: int = 0
    code_bytes: int = 0
    module_name: str = ""


class _LabelNote(_Note, tag="label"):
    id: int
    text: str


class _WarningNote(_Note, tag="warning"):
    text: str


class _UnswappedNote(_Note, tag="unswapped"):
    id: int
    why: str


class _RefusalNote(_Note, tag="refusal"):
    index: int
    why: str


class _UnwrittenNote(_Note, tag="unwritten"):
    index: int
    error: int


class _ClosedNote(_Note, tag="closed"):
    pass


class WindowNote(msgspec.Struct, frozen=True):
    """A range of one allocation."""

    memory: int
    start: int
    size: int
    name: str

    @property
    def end(self) -> int:
        return self.start + self.size


class ImageNote(msgspec.Struct, frozen=True):
    """What a view shows of an image."""

    id: int
    name: str
    view: int
    format: str
    extent: tuple[int, int, int]
    first_level: int
    levels: int
    first_layer: int
    layers: int
    is_linear: bool


class DescriptorNote(msgspec.Struct):
    set: int
    binding: int
    element: int
    partial: bool = False
    inline: list[int] | None = None
    sampler: dict[str, int] | None = None
    window: WindowNote | None = None
    texel_format: str | None = None
    image: ImageNote | None = None


class PieceNote(msgspec.Struct):
    """One copy. `before` and `after` are offsets in the dispatch's file of data."""

    size: int
    before: int
    after: int | None = None
    window: WindowNote | None = None
    image: ImageNote | None = None


class AddressableNote(msgspec.Struct, frozen=True):
    """A buffer that has an address; with its window, if it was copied."""

    address: int
    size: int
    window: WindowNote | None = None


class DataNote(_Note, tag="data"):
    index: int
    asked_groups: tuple[int, int, int]
    follows_addresses: bool
    bindings: list[DescriptorNote]
    pieces: list[PieceNote]
    addressable: list[AddressableNote]


_DECODER = msgspec.json.Decoder(
    DeviceNote
    | PipelineNote
    | _LabelNote
    | _WarningNote
    | _UnswappedNote
    | _RefusalNote
    | _UnwrittenNote
    | _ClosedNote
    | DataNote
)


def pipeline_in(line: bytes) -> PipelineNote:
    return msgspec.json.decode(line.decode(errors="replace"), type=PipelineNote)


def float_of(bits: int) -> float:
    return float(struct.unpack("=f", struct.pack("=I", bits))[0])


def spirv_in(spool: Spool, note: PipelineNote) -> bytes:
    """A pipeline's module. It is empty if the program gave none, or the disk had no room."""
    if not note.code_bytes:
        return b""
    file = spool.folder / f"{note.journal}.code"
    return np.fromfile(file, np.uint8, note.code_bytes, offset=note.code_at).tobytes()


class DeviceJournal:
    """One device's notes and dispatches. A row or a line that was cut short is left out."""

    def __init__(self, spool: Spool, number: int) -> None:
        self._spool, self.number = spool, number
        notes = []
        file = spool.folder / f"{number}.notes"
        text = file.read_bytes().decode(errors="replace") if file.exists() else ""
        for line in text.split("\n"):
            with suppress(msgspec.DecodeError):
                notes.append(_DECODER.decode(line))
        self.device = next((each for each in notes if isinstance(each, DeviceNote)), None)
        self.pipelines = {each.id: each for each in notes if isinstance(each, PipelineNote)}
        self.labels = {each.id: each.text for each in notes if isinstance(each, _LabelNote)}
        self.warnings = [each.text for each in notes if isinstance(each, _WarningNote)]
        self.unswapped = {each.id: each.why for each in notes if isinstance(each, _UnswappedNote)}
        self.refusals = {each.index: each.why for each in notes if isinstance(each, _RefusalNote)}
        self.unwritten = {e.index: e.error for e in notes if isinstance(e, _UnwrittenNote)}
        """By index, the errno with which a dispatch's data could not be written."""
        self.data = {each.index: each for each in notes if isinstance(each, DataNote)}
        self.is_closed = any(isinstance(each, _ClosedNote) for each in notes)

    @cached_property
    def rows(self) -> AnyArray:
        data = self._spool.tape(self.number, "rows")
        rows = np.frombuffer(data, _ROW, len(data) // _ROW.itemsize)
        whole = (rows["complete"] == 1) & np.isin(rows["pipeline"], list(self.pipelines))
        return np.asarray(rows[whole])

    def pushes(self) -> list[bytes]:
        """The push constants of each row."""
        tape, rows = self._spool.tape(self.number, "pushes"), self.rows
        spans = zip(rows["push_at"].tolist(), rows["push_bytes"].tolist(), strict=True)
        return [tape[at : at + nbytes] for at, nbytes in spans]

    def times_us(self) -> tuple[AnyArray, AnyArray]:
        """When each dispatch began, by the host's clock, and how long it took; or NaN."""
        assert self.device is not None
        timed = self.rows["ticks"] != _NO_TIME
        rows, tick_us = self.rows[timed], float_of(self.device.period_ns) / 1000
        start, time = np.full((2, len(timed)), np.nan)
        if len(rows):
            submitted = rows["submitted_ns"] / 1000
            since = (rows["start_ticks"] - rows["start_ticks"][0]).astype(np.int64) * tick_us
            # A short counter wraps, and the host's clock says how often.
            turn = 2.0**self.device.timestamp_bits * tick_us
            since += turn * np.round((submitted - submitted[0] - since) / turn)
            # The clocks are set against each other so that nothing begins before it is submitted.
            start[timed], time[timed] = since + (submitted - since).max(), rows["ticks"] * tick_us
        return start, time
