"""The capture file: a zip archive of JSON and raw numbers. docs/capture.md describes it."""

import hashlib
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np

from workbench.captures.file.archives import Archive, PastLimitError
from workbench.captures.file.replacements import CheckRecord, check_in_version_1, launches_left_out
from workbench.data.values import AnyArray
from workbench.errors import StoreError
from workbench.text import printable_name
from workbench.workload.replay_devices import DeviceRecord

FORMAT_VERSION = 2
COLUMNS = {
    "index": "<i8",
    **dict.fromkeys(("pipeline", "label", "queue", "push"), "<u4"),
    **dict.fromkeys(("groups_x", "groups_y", "groups_z", "base_x", "base_y", "base_z"), "<u4"),
    "start_us": "<f8",
    "time_us": "<f8",
    "arrangement": "<u8",
}
"""Of the dispatches, in the order of their indices. The second to fifth count into tables.

The last is a hash of the sizes and overlaps of a replacement's bindings. It is 0 for other
dispatches, and in a file that lacks the column.
"""

HEADER = "capture.json"
_MOST_OUTPUT_BYTES = 65 << 20
_MOST_DISPATCHES_PER_BYTE = 2
"""Of the stored column of indices. They all differ, so deflate needs over a byte for each."""

Columns = Mapping[str, AnyArray]
Ending = Literal["exit", "timeout", "interrupt"]
Uint32 = Annotated[int, msgspec.Meta(ge=0, lt=2**32)]
DispatchIndex = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class RobustnessRecord(msgspec.Struct, frozen=True, kw_only=True):
    """A pipeline's robust access. A level is 0 for none, 1 for the plain feature, or 2."""

    storage_buffers: Literal[0, 1, 2]
    uniform_buffers: Literal[0, 1, 2]
    images: Literal[0, 1, 2]
    matrices: bool
    """Whether the device had cooperativeMatrixRobustBufferAccess."""


class CodeRecord(msgspec.Struct, frozen=True, kw_only=True):
    """All that decides a pipeline."""

    spirv: str | None
    """A blob; None if the program gave the driver no SPIR-V."""
    entry: str
    constants: tuple[tuple[Uint32, bytes], ...]
    subgroup_size: Uint32 | None
    full_subgroups: bool
    robustness: Uint32
    """The higher level of the two kinds of buffer. It is part of the pipeline's key."""
    robust_access: RobustnessRecord | None = None
    """None in a capture from a release that did not record it."""
    varying_subgroups: bool = False
    unoptimized: bool = False
    unknown: str = ""
    """A flag or a struct of its create-info that the workbench does not support, if any."""


class PipelineRecord(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    """Several pipelines may have the same."""
    key: str
    """The same in every run of the program, whether or not the shader was replaced."""
    code: CodeRecord
    replaced: CodeRecord | None = None
    """The program's own, if `code` ran in its place."""

    def __post_init__(self) -> None:
        msgspec.structs.force_setattr(self, "name", printable_name(self.name))


class QueueRecord(msgspec.Struct, frozen=True):
    device: DeviceRecord
    number: int


class ImageRecord(msgspec.Struct, kw_only=True):
    """Its levels follow each other, each from a multiple of 4 bytes."""

    format: str
    """As GLSL names it."""
    dimensions: int
    extent: tuple[int, int, int]
    layers: int | None
    view: str
    """As Vulkan names it after VK_IMAGE_VIEW_TYPE_."""
    levels: int
    tiling: Literal["optimal", "linear"] = "optimal"


class RegionRecord(msgspec.Struct):
    """A stretch of memory or an image. `before` and `after` are blobs."""

    before: str
    after: str
    image: ImageRecord | None = None
    pointers: list[int] = []
    later_pointers: list[int] = []


class BoundRecord(msgspec.Struct, kw_only=True):
    """One descriptor. A sampler alone has no region."""

    set: int
    binding: int
    name: str = ""
    region: int | None = None
    offset: int = 0
    nbytes: int = 0
    texel_format: str | None = None
    sampler: dict[str, int | float] | None = None
    """The members of its VkSamplerCreateInfo."""


class ReachedRecord(msgspec.Struct, kw_only=True):
    """A buffer that an address leads to."""

    name: str
    region: int
    offset: int
    nbytes: int
    address: int
    dtype: str


class KeptRecord(msgspec.Struct, kw_only=True):
    """The inputs and outputs of one dispatch."""

    regions: list[RegionRecord]
    bindings: list[BoundRecord]
    """The elements of an array follow each other."""
    reached: list[ReachedRecord]
    push_pointers: list[int]
    asked_groups: tuple[Uint32, Uint32, Uint32]
    """As the program gave them, before a replaced shader changed them."""


class _Versioned(msgspec.Struct):
    capture_format: Annotated[int, msgspec.Meta(ge=1)]


class HeaderRecord(_Versioned, kw_only=True):
    command: list[str]
    created: str
    returncode: int
    ended_by: Ending
    wall_s: float
    pipelines: list[PipelineRecord]
    labels: list[str]
    queues: list[QueueRecord]
    kept: list[DispatchIndex]
    refusals: dict[DispatchIndex, str]
    """By index, why the data of a chosen dispatch is missing."""
    checks: dict[int, CheckRecord] = {}
    """By its number, what became of each replaced pipeline's check."""

    def __post_init__(self) -> None:
        self.labels = [printable_name(each) for each in self.labels]


def blob_name(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()


class CaptureFile:
    """A capture's file, which stays open. So a later capture to its path changes nothing here.

    If that capture has to overwrite the file in place, as for hard links, further reading raises.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.is_file():
            what = "is not a file" if path.exists() else "does not exist"
            raise StoreError(f"{path} {what}, so it is no capture.")
        with self.reading():
            self._archive = Archive(path)
            text = self._archive.json_text(HEADER)
            version = msgspec.json.decode(text, type=_Versioned).capture_format
            if version > FORMAT_VERSION:
                raise self._refusal(
                    f"has format version {version}, newer than this release's {FORMAT_VERSION}; "
                    "upgrade shader-workbench to open it"
                )
            self.header = msgspec.json.decode(text, type=HeaderRecord)
            index = self._indices()
            self.columns = {"index": index}
            self.columns |= {e: self._column(e, len(index)) for e in COLUMNS if e != "index"}
            self._check_columns()
            if version == 1:
                self.header.checks = self._checks_of_version_1()

    def _indices(self) -> AnyArray:
        """Read the column of indices. It bounds the others, which may inflate a thousandfold."""
        count = self._archive.size_of("columns/index") // np.dtype(COLUMNS["index"]).itemsize
        most = _MOST_DISPATCHES_PER_BYTE * self._archive.stored_size_of("columns/index")
        if count > most:
            raise ValueError(f"columns/index has {count:,} dispatches, over its limit of {most:,}")
        index = self._column("index", count)
        if (index[:1] < 0).any() or (index[1:] <= index[:-1]).any():
            raise ValueError("its indices are out of order")
        return index

    def _column(self, name: str, count: int) -> AnyArray:
        entry, dtype = f"columns/{name}", np.dtype(COLUMNS[name])
        if name == "arrangement" and entry not in self._archive:
            return np.zeros(count, dtype)
        if (size := self._archive.size_of(entry)) != count * dtype.itemsize:
            raise ValueError(f"{entry} has {size:,} bytes for {count:,} dispatches")
        return np.frombuffer(self._archive.read(entry), dtype)

    def _checks_of_version_1(self) -> dict[int, CheckRecord]:
        return {
            number: check_in_version_1(
                (pipeline.name, f"{pipeline.name}#{pipeline.key}"),
                self.warnings(),
                launches_left_out(self.columns, number, self.header.kept),
            )
            for number, pipeline in enumerate(self.header.pipelines)
            if pipeline.replaced
        }

    def _check_columns(self) -> None:
        header, columns = self.header, self.columns
        counts = len(header.pipelines), len(header.labels), len(header.queues)
        for name, count in zip(("pipeline", "label", "queue"), counts, strict=True):
            if (columns[name] >= count).any():
                raise ValueError(f"a dispatch has an unknown {name}")
        if not all(0 <= each < len(header.pipelines) for each in header.checks):
            raise ValueError("a check has an unknown pipeline")
        if header.refusals and not np.isin(list(header.refusals), columns["index"]).all():
            raise ValueError("a refusal has an unknown dispatch")
        for name in ("start_us", "time_us"):
            if (columns[name] < 0).any() or np.isinf(columns[name]).any():
                raise ValueError(f"a dispatch has a {name} that is negative or infinite")

    def module(self, name: str) -> bytes:
        """A blob of SPIR-V."""
        with self.reading():
            size = self._archive.size_of(f"blobs/{name}")
            self._archive.check_size(f"the module blobs/{name}", size, "store.max_table_mb")
            return bytes(self.blob(name))

    def region_sizes(self, index: int, kept: KeptRecord) -> list[int]:
        """The bytes of each of a dispatch's regions. Raises if they are too many to read."""
        with self.reading():
            before, after = (
                [self._archive.size_of(f"blobs/{getattr(each, when)}") for each in kept.regions]
                for when in ("before", "after")
            )
            what = f"the blobs of dispatch {index}"
            self._archive.check_size(what, max(sum(before), sum(after)), "store.max_data_mb")
            if before != after:
                raise ValueError(f"a region of dispatch {index} changes its size")
            return before

    def blob(self, name: str) -> memoryview:
        with self.reading():
            data = self._archive.read(f"blobs/{name}")
            if blob_name(data) != name:
                raise ValueError(f"blobs/{name} has another SHA-256")
            return data

    def kept(self, index: int) -> KeptRecord:
        with self.reading():
            kept = self._archive.decoded(f"dispatches/{index}.json", KeptRecord)
            if self.header.capture_format == 1 and not any(kept.asked_groups):
                # It has none for an indirect dispatch, whose counts no replacement changes.
                at = np.searchsorted(self.columns["index"], index)
                x, y, z = (int(self.columns[f"groups_{axis}"][at]) for axis in "xyz")
                kept.asked_groups = x, y, z
            return kept

    def warnings(self) -> list[str]:
        with self.reading():
            return self._archive.decoded("warnings.json", list[str])

    @cached_property
    def pushes(self) -> list[bytes]:
        with self.reading():
            pushes = self._archive.decoded("pushes.json", list[bytes])
            if (self.columns["push"] >= len(pushes)).any():
                raise ValueError("a dispatch has unknown push constants")
            return pushes

    def output(self, stream: str) -> str:
        with self.reading():
            if self._archive.size_of(stream) > _MOST_OUTPUT_BYTES:
                raise ValueError(f"{stream} is over the limit of {_MOST_OUTPUT_BYTES >> 20} MiB")
            return str(self._archive.read(stream), errors="replace")

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn whatever a damaged file trips over into `StoreError`."""
        broken = (zipfile.BadZipFile, zlib.error, msgspec.DecodeError, EOFError, RuntimeError)
        try:
            yield
        except PastLimitError as fault:
            raise self._refusal(str(fault)) from None
        except MemoryError:
            raise self._refusal("needs more memory than this process can get") from None
        except (*broken, LookupError, ValueError, TypeError, ArithmeticError) as fault:
            if hasattr(self, "_archive") and self._archive.was_overwritten:
                said = f"{self.path} has been overwritten since it was opened. Open it again."
                raise StoreError(said) from None
            raise self._refusal(f"is damaged, or not a capture ({fault})") from None
        except OSError as fault:
            raise self._refusal(f"cannot be read ({fault})") from None

    def _refusal(self, why: str) -> StoreError:
        return StoreError(f"{self.path} {why}. It was left untouched.")
