"""Counting the bytes and FLOPs of dispatches. A figure that is not complete is missing."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from workbench.instrument import abi
from workbench.instrument.launches import BoundImage
from workbench.spirv.source_map import where
from workbench.tracer.passes.tracing import Gap, Tracing
from workbench.workload.instrumented.watching import WatchedRuns

_FIGURES = {"bytes": "Bytes", "flops": "FLOPs"}
_TEXELS_IN_SAMPLE = 4
"""What a gather reads, or a bilinear filter."""


class TracedWork:
    """The work of the dispatches that have been added."""

    def __init__(self) -> None:
        self._bytes = 0
        self._flops = 0.0
        self.written_bytes = 0
        self.updated_bytes = 0
        """The part of the bytes that is written, and the part of that which is read too."""
        self._gaps: dict[Gap, None] = {}
        self.sampled_bytes = 0
        """The part of the bytes that is images read through a sampler, which count whole."""

    def add(self, watch: WatchedRuns, made: Tracing) -> None:
        """Count the work of all workgroups of one dispatch, as the first run found it."""
        layout, words, marks = made.layout, watch.first.words, watch.first.marks
        sectors = marks[:, : layout.sector_count]
        nbytes = abi.SECTOR_BYTES * np.count_nonzero(sectors)
        self.written_bytes += abi.SECTOR_BYTES * int(np.count_nonzero(sectors[1]))
        self.updated_bytes += abi.SECTOR_BYTES * int(np.count_nonzero(sectors[0] & sectors[1]))
        samples: Counter[BoundImage] = Counter()
        for image, row in zip(made.launch.images, watch.first.images, strict=True):
            samples[image] += int(row[abi.SAMPLES])
        for image, bits in layout.image_bits.items():
            read, written = np.count_nonzero(marks[:, bits.start : bits.stop], axis=1).tolist()
            if samples[image]:
                read = sum(image.levels)
                self.sampled_bytes += read * image.texel_bytes
            nbytes += (read + written) * image.texel_bytes
            self.written_bytes += written * image.texel_bytes
        self._bytes += int(nbytes)
        parts = int(words[abi.FLOPS_HIGH]) << 32 | int(words[abi.FLOPS_LOW])
        self._flops += parts / layout.flop_parts
        gaps = [gap for number, gap in enumerate(made.gaps) if words[abi.GAPS] >> number & 1]
        gaps += list(_skipped_accesses(watch, made))[:1]
        gaps += list(_sparsely_sampled(samples))[:1]
        self._gaps |= dict.fromkeys(gaps)

    @property
    def bytes(self) -> int | None:
        return None if self._causes("bytes") else self._bytes

    @property
    def flops(self) -> float | None:
        return None if self._causes("flops") else self._flops

    def uncounted(self) -> Iterator[str]:
        """For each figure that is missing, a sentence on why."""
        for figure, title in _FIGURES.items():
            if causes := self._causes(figure):
                yield f"{title} cannot be counted: {'; '.join(causes)}."

    def _causes(self, figure: str) -> list[str]:
        return [gap.cause for gap in self._gaps if gap.figure == figure]


def _sparsely_sampled(samples: Mapping[BoundImage, int]) -> Iterator[Gap]:
    """A gap for each image that is sampled too seldom to count whole."""
    for image, count in samples.items():
        if 0 < count * _TEXELS_IN_SAMPLE < image.levels[0]:
            yield Gap(
                "bytes",
                f"a sampler reads an image of {image.levels[0]:,} texels only {count:,} times, "
                "and does not tell which texels it reads",
            )


def _skipped_accesses(watch: WatchedRuns, made: Tracing) -> Iterator[Gap]:
    """The accesses that were skipped as out of bounds, but would move bytes without the pass.

    Past a binding's end there are none. But a matrix is skipped with its part before the end.
    """
    for check, count in zip(made.checks, watch.faults[:, abi.COUNT], strict=True):
        if count and check.memory == "buffer" and (check.is_matrix or not check.robust_as):
            yield Gap(
                "bytes", f"an access to {check.variable}{where(check.place)} is out of bounds"
            )
