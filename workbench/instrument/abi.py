"""What a watched shader leaves in its two buffers.

Every invocation hashes its events into its workgroup's row of the *state*. Workgroups whose rows
agree did the same, but for where in each buffer they did it. So only one of them need be examined,
and only the workgroups that the host has given a slot write all their events to the *log*. The
others write those of the *topics* that the host asks for.
"""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from workbench.instrument.launches import BoundImage, Extent, LaunchInfo
from workbench.spirv.types import round_up

CURSOR, CHUNK, TOPICS, CUT_SHORT, ANY_CONTESTED, FLOPS_LOW, FLOPS_HIGH, GAPS = range(8)
"""The state's first words: how many rows of the log were asked for, and how many an invocation
takes at a time; what workgroups without a slot log; whether the driver ended some loop early;
whether the owner map has a contested cell; and for a trace, its FLOPs in `flop_parts`, and a bit
for each gap that was met."""
HEADER_WORDS = 8
IN_SLOT, SYNCHRONIZING, CONTESTED = 1, 2, 4
"""The topics: any event of a workgroup with a slot; barriers, fences and atomics; and accesses to
memory that several workgroups use."""
LEAVE = 8
"""In the place of the topics, this has workgroups without a slot end at once."""
LEVEL_WORDS, SAMPLES = 32, 31
"""An image's row: the number of each level's first texel, and last its count of samples."""
NBYTES, ADDRESS_LOW, ADDRESS_HIGH, FIRST_WORD, WATCHED = range(EXTENT_WORDS := 5)
"""The row of an extent or an image. Its first word is counted over the buffers, end to end."""
SLOT, EVENTS, HASH = range(GROUP_WORDS := 3)
"""A workgroup's row. Its slot counts from 1."""
LOWEST, WEIGHTS, MOMENTS, HAZARDS = range(TRACK_WORDS := 4)
"""The rest of that row, for each track: the lowest address, inverted; the sum of a random weight
for each access; the sum of weight times address; and the hazards of its accesses. A track is a
buffer, with those that it overlaps. Its accesses are not in the workgroup's `HASH`."""
WRITES, NOT_ATOMIC = 1, 2
"""The hazards. A race takes both."""
WHO, WHICH, INDEX, LIMIT, COUNT, FIRST, _, _ = range(FAULT_WORDS := 8)
"""A check's row. `FIRST` is the lowest invocation that failed it, inverted. Each that lowers it
describes its failure in the first four words. `WHICH` is the bound, with an extent above it."""
BOUND_BITS = 8
EVENT_WORDS = 4
"""In the log: site and home; the invocation, counted over all slots; address; value."""
SITE_BITS = 16
SECTOR_BYTES = 32


@dataclass(frozen=True)
class StateLayout:
    """Where each part of the state buffer starts, in words."""

    launch: LaunchInfo
    tracks: int
    traces: bool
    """Whether sectors are marked, and reads alone set a workgroup apart."""

    extents_at = HEADER_WORDS

    @property
    def row_words(self) -> int:
        return GROUP_WORDS + TRACK_WORDS * self.tracks

    @property
    def map_words(self) -> int:
        bits = max((each.stop for each in self.image_bits.values()), default=self.sector_count)
        return -(-bits // 32) if self.traces else 0

    @property
    def flop_parts(self) -> int:
        """Into how many parts an operation is cut, so that each invocation's share is whole."""
        return math.lcm(self.launch.subgroup_size, self.launch.group_size)

    @property
    def sector_count(self) -> int:
        return self._sectors[1]

    @cached_property
    def image_bits(self) -> dict[BoundImage, range]:
        """After the sectors, each image has a bit for each texel."""
        bits, first = {}, self.sector_count
        for each in dict.fromkeys(self.launch.images):
            bits[each] = range(first, first + sum(each.levels))
            first = bits[each].stop
        return bits

    def first_word(self, extent: Extent) -> int:
        return (self._sectors[0].get(extent.buffer, 0) * SECTOR_BYTES + extent.offset) // 4

    @cached_property
    def _sectors(self) -> tuple[dict[int, int], int]:
        """With the buffers one after another: the sector where each starts, and their number.

        A trace takes all buffers. The sanitizer takes those that are written, and such images.
        """
        ends: Counter[int] = Counter()
        written = [each for each in self.launch.homes if each.written]
        for each in self.launch.extents if self.traces else written:
            ends[each.buffer] = max(ends[each.buffer], each.offset + each.nbytes)
        firsts, total = {}, 0
        for buffer, nbytes in ends.items():
            firsts[buffer] = total
            total += round_up(nbytes, SECTOR_BYTES) // SECTOR_BYTES
        return firsts, total

    @cached_property
    def images_at(self) -> int:
        return self.extents_at + EXTENT_WORDS * len(self.launch.homes)

    @cached_property
    def groups_at(self) -> int:
        return self.images_at + LEVEL_WORDS * len(self.launch.images)

    @cached_property
    def maps_at(self) -> int:
        """A bit for each sector and texel that is read, and then the same for writes."""
        return self.groups_at + self.row_words * self.launch.group_count

    @cached_property
    def faults_at(self) -> int:
        return round_up(self.maps_at + 2 * self.map_words, FAULT_WORDS)
