"""Storing a finished run: its times first, then the verdicts on replacements, then the data."""

import errno
import os
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from workbench.captures.file.replacements import CheckRecord, not_checked
from workbench.captures.file.writer import CaptureWriter, packed_tables
from workbench.captures.pipelines import distinct_names
from workbench.captures.record.gathering import GatheredRun, unwritten_because
from workbench.captures.record.output import MOST_OUTPUT_BYTES, STREAMS, ProgramOutput
from workbench.captures.record.progress import ProgressLine
from workbench.captures.record.spool import Spool
from workbench.errors import StoreError, WorkbenchError
from workbench.system.interrupts import Interrupts
from workbench.system.writing import replacing

Check = Callable[[Path], dict[int, CheckRecord]]
"""Judges the replacements in a capture that has the data of their dispatches."""

_LEAST_OUTPUT_BYTES = 1 << 14
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
_INTERRUPTED = "storing the data was interrupted"
_UNFINISHED = "storing did not get as far as its data: it was killed, or the disk was full"


class RunStorer:
    """Writes a run to `path` in steps. Each leaves a whole capture that says what it lacks."""

    def __init__(
        self,
        run: GatheredRun,
        output: ProgramOutput,
        faults: list[str],
        path: Path,
        spool: Spool,
        interrupts: Interrupts,
        progress: ProgressLine,
    ) -> None:
        self._run, self._output, self._faults = run, output, faults
        self._path, self._spool = path, spool
        self._interrupts, self._progress = interrupts, progress
        self._output_bytes = MOST_OUTPUT_BYTES
        self._tables = self._packed()
        self.checks = self._unchecked("the run or the check was interrupted")
        self.kept: list[int] = []
        """The dispatches whose data is in the capture."""
        self.was_interrupted = False

    def store_times(self) -> None:
        """Write the capture without its data."""
        self._spool.release_reserve()
        try:
            self._with_room(lambda: self._replace_capture(_UNFINISHED))
        except OSError as fault:
            raise self._rescue(fault) from None

    def store(self, check: Check) -> None:
        """Store the times, the verdicts and the data. An interrupt ends only the last two."""
        self.store_times()
        if self.checks and self._run.header.ended_by != "interrupt":
            self.checks = self._checked(check)
            self._store_times_again(_UNFINISHED)
        if not self._run.wanted & self._run.copied.keys():
            return
        try:
            self.kept = self._with_room(lambda: self._replace_capture(None))
        except OSError as fault:
            self._store_times_again(unwritten_because(fault.errno))

    def _replace_capture(self, why_no_data: str | None) -> list[int]:
        with replacing(self._path, self._spool.folder) as partial:
            return self._write(partial, self._run.wanted, why_no_data)

    def _store_times_again(self, why_no_data: str) -> None:
        with suppress(OSError):  # The capture that is there has the times, and claims no more.
            self._with_room(lambda: self._replace_capture(why_no_data))

    def _rescue(self, fault: OSError) -> StoreError:
        """Put the times among the temporary files, since their own place has failed."""
        said = f"Cannot write {self._path}: {fault.strerror}."
        with suppress(OSError):
            descriptor, name = tempfile.mkstemp(".wbc", "rescued-")
            os.close(descriptor)
            try:
                self._write(Path(name), self._run.wanted, unwritten_because(fault.errno))
            except OSError:
                os.unlink(name)
                raise
            said += f" The run's times are in {name} instead."
        return StoreError(said)

    def _checked(self, check: Check) -> dict[int, CheckRecord]:
        # A file of its own, since the user's may hold no data but what was asked for.
        evidence = self._spool.folder / "replaced.wbc"
        checks = self.checks
        doubt = ""
        try:
            self._with_room(
                lambda: self._write(evidence, self._run.replaced, None, self._run.wanted)
            )
            self._progress.show("Checking the replacements", at_once=True)
            with self._interrupts.allowed():
                checks = check(evidence)
        except KeyboardInterrupt:
            pass
        except Exception as fault:
            checks = self._unchecked(f"the check failed ({_described(fault)})")
        evidence.unlink(missing_ok=True)
        if self._run.lacks_dispatches:
            doubt = "not all of the run could be recorded"
        if self._interrupts.is_pending:
            self.was_interrupted = True
            self._interrupts.is_pending = False
            doubt = "the check was interrupted"
        if not doubt:
            return checks
        wrong = {number: each for number, each in checks.items() if each.verdict == "wrong"}
        return self._unchecked(doubt) | wrong

    def _unchecked(self, why: str) -> dict[int, CheckRecord]:
        pipelines = self._run.header.pipelines
        return {
            number: not_checked(name, why)
            for number, name in enumerate(distinct_names(pipelines))
            if pipelines[number].replaced
        }

    def _with_room(self, write: Callable[[], list[int]]) -> list[int]:
        """Try `write` until it fits. Most of the output makes way first, and then data."""
        while True:
            try:
                return write()
            except OSError as fault:
                is_full = fault.errno in _DISK_FULL
                may_trim = min(self._output.longest_bytes, self._output_bytes) > _LEAST_OUTPUT_BYTES
                if may_trim and (is_full or fault.errno == errno.EFBIG):
                    self._output_bytes = _LEAST_OUTPUT_BYTES
                    self._tables = self._packed()
                elif not (is_full and self._spool.delete_largest_data()):
                    raise

    def _packed(self) -> bytes:
        run = self._run
        output = {each: self._output.tail(each, self._output_bytes) for each in STREAMS}
        return packed_tables(run.columns, run.pushes, run.modules, output)

    def _write(
        self,
        file: Path,
        chosen: set[int],
        why_no_data: str | None,
        needed_again: Collection[int] = (),
    ) -> list[int]:
        """Write a capture with the data of `chosen`, unless there is a reason for none.

        Gives those whose data it has. Their copies leave the spool, except for `needed_again`.
        """
        run = self._run
        kept = []
        refusals = {each: why for each, why in run.refusals.items() if each in chosen}
        losses = {each: why for each, why in run.losses.items() if each in chosen}
        copied = sorted(chosen & run.copied.keys())
        header = msgspec.structs.replace(run.header, checks=self.checks)
        with closing(CaptureWriter(file, self._tables, header, len(chosen))) as writer:
            for count, index in enumerate(copied):
                if why_no_data is not None:
                    losses[index] = why_no_data
                    continue
                self._progress.show(f"Storing data: {count:,} of {len(copied):,} dispatches")
                try:
                    self._add_data(writer, index, index in needed_again)
                    kept.append(index)
                except WorkbenchError as fault:
                    refusals[index] = str(fault).removesuffix(".")
                except (KeyboardInterrupt, Exception) as fault:
                    losses[index] = _why_lost(fault)
                    self._interrupts.is_pending |= isinstance(fault, KeyboardInterrupt)
            header.kept, header.refusals = kept, dict(sorted((refusals | losses).items()))
            writer.finish(header, list(dict.fromkeys(self._warnings(losses))))
        return kept

    def _add_data(self, writer: CaptureWriter, index: int, is_needed_again: bool) -> None:
        with self._interrupts.allowed():
            data = self._run.data_of(index)
        if not is_needed_again:  # It has all been read, and the capture may need the room.
            self._spool.data_file(index).unlink(missing_ok=True)
        with writer.all_or_nothing(self._interrupts.raise_if_pending):
            writer.add_kept(index, data.record(writer))

    def _warnings(self, losses: dict[int, str]) -> Iterator[str]:
        yield from self._run.warnings
        if losses:
            yield (
                f"Dispatches that lost their data, but not their time: {len(losses):,}. "
                f"For dispatch {min(losses)}, {losses[min(losses)]}."
            )
        if self._output_bytes < MOST_OUTPUT_BYTES:
            yield "The disk had room only for the end of the program's output."
        yield from self._faults
        yield from (each.message for each in self.checks.values() if each.verdict != "right")


def _why_lost(fault: BaseException) -> str:
    if isinstance(fault, KeyboardInterrupt):
        return _INTERRUPTED
    if isinstance(fault, MemoryError):
        return "there was no memory to store its data"
    if isinstance(fault, FileNotFoundError):  # It was deleted to make room for the times.
        return unwritten_because(errno.ENOSPC)
    if isinstance(fault, OSError):
        return unwritten_because(fault.errno)
    return f"the workbench failed to store its data ({_described(fault)})"


def _described(fault: BaseException) -> str:
    return f"{type(fault).__name__}: {fault}"
