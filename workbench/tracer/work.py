"""The bytes and the FLOPs of a traced dispatch. A figure that is not complete is missing."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from workbench.instrument import journal
from workbench.instrument.launches import BoundImage
from workbench.spirv.source_map import where
from workbench.tracer.passes.tracing import Gap, Tracing
from workbench.workload.instrumented.watching import Watch

_FIGURES = {"bytes": "Bytes", "flops": "FLOPs"}
_TEXELS_IN_SAMPLE = 4
"""What a gather reads, or a bilinear filter."""


class TracedWork(NamedTuple):
    bytes: int | None
    flops: float | None
    uncounted: str
    """Why a figure is missing."""
    remarks: list[str]


def count_work(watch: Watch, made: Tracing) -> TracedWork:
    """The work of all workgroups, as the first run counted it."""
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
    causes = {name: [gap.cause for gap in gaps if gap.figure == name] for name in _FIGURES}
    remarks = []
    if sampled_bytes and not causes["bytes"]:
        remarks.append(
            f"Images that are read through a sampler count whole, as {sampled_bytes:,} bytes."
        )
    return TracedWork(
        bytes=None if causes["bytes"] else int(nbytes),
        flops=None if causes["flops"] else parts / layout.flop_parts,
        uncounted=" ".join(
            f"{_FIGURES[name]} cannot be counted: {'; '.join(own)}."
            for name, own in causes.items()
            if own
        ),
        remarks=remarks,
    )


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
    """Those that the shader as it is would make. Past a binding's end there are no bytes.

    But a matrix is skipped as a whole, with its part before the end.
    """
    for check, count in zip(made.checks, watch.faults[:, journal.COUNT], strict=True):
        if count and check.memory == "buffer" and (check.is_matrix or not check.robust_as):
            yield Gap(
                "bytes", f"an access to {check.variable}{where(check.place)} is out of bounds"
            )
