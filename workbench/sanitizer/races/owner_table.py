"""Running a sanitized shader with its owner map, and logging the cells that are contested."""

from collections.abc import Iterator

import numpy as np

from workbench.data.values import AnyArray
from workbench.instrument import abi
from workbench.sanitizer.passes import owners
from workbench.sanitizer.passes.owners import BLOCK_WORDS, OwnerMap
from workbench.spirv.types import round_up
from workbench.workload.instrumented.runners import Runner
from workbench.workload.instrumented.watching import Logged, WatchedRuns

_MOST_BYTES = 1 << 30
_MOST_RUNS = 4


class OwnerTable:
    """The map's buffer. It starts ready for a run on the first window."""

    def __init__(self, runner: Runner, made: OwnerMap) -> None:
        self._runner = runner
        self._cell_count = made.cell_count if made.fits else 0
        most = min(runner.device.info.limits["maxStorageBufferRange"], _MOST_BYTES) // 4
        most -= most % BLOCK_WORDS + BLOCK_WORDS
        self._window_cells = min(round_up(max(self._cell_count, 1), BLOCK_WORDS), most)
        self.table = runner.table(BLOCK_WORDS + self._window_cells)
        self.gaps: list[str] = []
        self.is_contested = not made.fits
        """Whether several workgroups may use a cell that is written, as far as is known so far."""
        if not made.fits:
            self.gaps.append(
                "It has too many workgroups, or writes too much memory, to look for races between "
                "workgroups. Try a smaller problem."
            )
        self._clear(0)

    def logs(self, watch: WatchedRuns, topics: int) -> Iterator[Logged]:
        """A log for each window that has contested cells. The watch has made its first run.

        Runs after these leave the map alone.
        """
        for first in range(0, self._cell_count, self._window_cells):
            state = watch.first
            if first:
                self._clear(first)
                state = watch.run()
            if state.words[abi.ANY_CONTESTED]:
                self.is_contested = True
                yield self._logged(watch, topics, first)
        self._runner.device.write(self.table, _header(0, 0))

    def _logged(self, watch: WatchedRuns, topics: int, first: int) -> Logged:
        """Log a window's contested cells. With tickets they vary, so a few runs gather them."""
        is_logged = self._contested()
        for _ in range(_MOST_RUNS):
            words = np.zeros(BLOCK_WORDS + self._window_cells, np.uint32)
            words[:BLOCK_WORDS] = _header(first, self._window_cells)
            words[BLOCK_WORDS:][is_logged] = owners.LOGGED
            self._runner.device.write(self.table, words)
            logged = watch.log_topics(topics)
            if not logged.log.is_whole:
                self.gaps.append(
                    f"Only the first {len(logged.log):,} events on memory that several workgroups "
                    "use were examined. Try a smaller problem."
                )
                return logged
            if not (missed := self._contested() & ~is_logged).any():
                return logged
            is_logged |= missed
        self.gaps.append(
            "Which memory several workgroups use changes from run to run, so not all of it was "
            "examined for races."
        )
        return logged

    def _clear(self, first: int) -> None:
        self._runner.device.fill([self.table], 0)
        self._runner.device.write(
            self.table, _header(first, min(self._window_cells, self._cell_count))
        )

    def _contested(self) -> AnyArray:
        uses = self._runner.words_in(self.table)[BLOCK_WORDS:].astype(np.uint8)
        return owners.contested(uses).astype(bool)


def _header(first: int, cells: int) -> AnyArray:
    words = np.zeros(BLOCK_WORDS, np.uint32)
    words[owners.FIRST_CELL], words[owners.CELLS] = first, cells
    return words
