"""Counting the bytes and FLOPs of dispatches. A figure that is not complete is missing."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from workbench.instrument import journal
from workbench.instrument.launches import BoundImage
from workbench.spirv.source_map import where
from workbench.tracer.passes.tracing import Gap, Tracing
from workbench.workload.instrumented.watching import Watch

_FIGURES = {"bytes": "Bytes", "flops": "FLOPs"}
_TEXELS_IN_SAMPLE = 4
"""What a gather reads, or a bilinear filter."""


@dataclass(frozen=True)
class TracedWork:
    """The work of some dispatches. The sum of two is the work of both."""

    seen_bytes: int = 0
    seen_flops: float = 0.0
    sampled_bytes: int = 0
    """The part of the bytes that is images read through a sampler, which count whole."""
    gaps: tuple[Gap, ...] = ()

    def __add__(self, other: "TracedWork") -> "TracedWork":
        return TracedWork(
            self.seen_bytes + other.seen_bytes,
            self.seen_flops + other.seen_flops,
            self.sampled_bytes + other.sampled_bytes,
            tuple(dict.fromkeys(self.gaps + other.gaps)),
        )

    @property
    def bytes(self) -> int | None:
        return None if self._causes("bytes") else self.seen_bytes

    @property
    def flops(self) -> float | None:
        return None if self._causes("flops") else self.seen_flops

    def uncounted(self) -> Iterator[str]:
        """For each figure that is missing, a sentence on why."""
        for figure, title in _FIGURES.items():
            if causes := self._causes(figure):
                yield f"{title} cannot be counted: {'; '.join(causes)}."

    def _causes(self, figure: str) -> list[str]:
        return [gap.cause for gap in self.gaps if gap.figure == figure]


def count_work(watch: Watch, made: Tracing) -> TracedWork:
    """The work of all workgroups of one dispatch, as the first run counted it."""
    layout, words, marks = made.layout, watch.first.words, watch.first.marks
    nbytes = journal.SECTOR_BYTES * np.count_nonzero(marks[:, : layout.sector_count])
    samples: Counter[BoundImage] = Counter()
    for image, row in zip(made.occasion.images, watch.first.images, strict=True):
        samples[image] += int(row[journal.SAMPLES])
    sampled_bytes = 0
    for image, bits in layout.image_bits.items():
        read, written = np.count_nonzero(marks[:, bits.start : bits.stop], axis=1).tolist()
        if samples[image]:
            read = sum(image.levels)
            sampled_bytes += read * image.texel_bytes
        nbytes += (read + written) * image.texel_bytes
    parts = int(words[journal.FLOPS_HIGH]) << 32 | int(words[journal.FLOPS_LOW])

    gaps = [gap for number, gap in enumerate(made.gaps) if words[journal.GAPS] >> number & 1]
    gaps += list(_skipped_accesses(watch, made))[:1]
    gaps += list(_sparsely_sampled(samples))[:1]
    return TracedWork(int(nbytes), parts / layout.flop_parts, sampled_bytes, tuple(gaps))


def _sparsely_sampled(samples: Mapping[BoundImage, int]) -> Iterator[Gap]:
    """The images that cannot count whole. Which of their texels a sampler reads is not seen."""
    for image, count in samples.items():
        if 0 < count * _TEXELS_IN_SAMPLE < image.levels[0]:
            yield Gap(
                "bytes",
                f"a sampler reads an image of {image.levels[0]:,} texels only {count:,} times, "
                "and does not tell which texels it reads",
            )


def _skipped_accesses(watch: Watch, made: Tracing) -> Iterator[Gap]:
    """The accesses that were skipped as out of bounds, but would move bytes without the pass.

    Past a binding's end there are none. But a matrix is skipped with its part before the end.
    """
    for check, count in zip(made.checks, watch.faults[:, journal.COUNT], strict=True):
        if count and check.memory == "buffer" and (check.is_matrix or not check.robust_as):
            yield Gap(
                "bytes", f"an access to {check.variable}{where(check.place)} is out of bounds"
            )
