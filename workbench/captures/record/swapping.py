"""Telling the layer what to run in a pipeline's place. It asks in layer/source/swaps.cpp."""

import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import NamedTuple

from workbench.captures.file.reader import PipelineRecord
from workbench.captures.pipelines import full_name, kernel_from
from workbench.captures.record.admitting import admit
from workbench.captures.record.journals import DeviceJournal, PipelineNote, pipeline_in, spirv_in
from workbench.captures.record.pipelines import Namer, pipeline_record
from workbench.captures.record.spool import Spool
from workbench.captures.replay.fitting import Scale, fitted_to, scale_for
from workbench.errors import StoreError, WorkbenchError, suggest
from workbench.shader.kernel import Kernel
from workbench.spirv.types import round_up
from workbench.system.leftovers import private_listener

_LINE_TIMEOUT_S = 10.0


class Replacement(NamedTuple):
    shader: Kernel
    scale: Scale | None
    """None leaves it to the local sizes."""


class Swapper:
    """Answers the layer's questions with the `wanted` replacements, until `cleanup` closes."""

    def __init__(
        self, wanted: Mapping[str, Replacement], spool: Spool, namer: Namer, cleanup: ExitStack
    ) -> None:
        self._wanted, self._spool, self._namer = wanted, spool, namer
        self._seen: set[str] = set()
        self._matched: set[str] = set()
        self._passed_over: set[str] = set()
        self._first_names: dict[tuple[int, int], str] = {}
        """By journal and id, what each pipeline was called when the layer asked."""
        self._faults: list[str] = []
        self._listener = private_listener(cleanup)
        self.address: str = self._listener.getsockname()
        self._listener.setblocking(False)

    def serve(self) -> None:
        """Answer the questions that are waiting."""
        while True:
            try:
                line, _ = self._listener.accept()
            except BlockingIOError:
                return
            line.settimeout(_LINE_TIMEOUT_S)
            with line, line.makefile("rb") as questions, suppress(OSError):
                if (question := questions.readline()).endswith(b"\n"):
                    line.sendall(self._answer(question))

    def faults(self, journals: Sequence[DeviceJournal]) -> list[str]:
        """Once the program has ended: what was not replaced, and why."""
        faults = [*self._faults, *self._unswapped(journals), *self._unmatched(journals)]
        return list(dict.fromkeys(faults))

    def _unswapped(self, journals: Iterable[DeviceJournal]) -> Iterator[str]:
        for journal in journals:
            for key, why in journal.unswapped.items():
                note = journal.pipelines.get(key)  # A full disk may have lost it.
                name = self._record(note)[0].name if note else "A shader"
                yield f"{name} was not replaced: {why}."

    def _unmatched(self, journals: Iterable[DeviceJournal]) -> Iterator[str]:
        renamed = {
            note.name: first
            for journal in journals
            for note in journal.pipelines.values()
            if (first := self._first_names.get((note.journal, note.id), note.name)) != note.name
        }
        for name, (shader, _) in self._wanted.items():
            if name in self._passed_over and (origin := shader.origin):
                one = f'Write "{name}#{origin.key}" for that one. ' if name in self._matched else ""
                yield (
                    f"The shader for {name} comes from one captured pipeline, and this run has "
                    f"a {name} with other code or constants. {one}A shader from wb.load or "
                    "wb.compile replaces any."
                )
            elif name in self._matched:
                continue
            elif name in renamed:
                yield (
                    f"The program names {name} only after it has recorded a dispatch of it. "
                    f"Ask for it as {renamed[name]!r}."
                )
            else:
                yield f"The program ran no shader called {name!r}.{suggest(name, self._seen)}"

    def _record(self, note: PipelineNote) -> tuple[PipelineRecord, bytes]:
        spirv = spirv_in(self._spool, note)
        return pipeline_record(note, spirv, self._namer), spirv

    def _answer(self, question: bytes) -> bytes:
        note = pipeline_in(question)
        record, spirv = self._record(note)
        names = (full_name(record), record.name)
        self._seen.update(names)
        self._first_names[note.journal, note.id] = record.name
        for name in (each for each in names if each in self._wanted):
            shader, scale = self._wanted[name]
            # One that was tuned from a capture has the constants of that very pipeline.
            if (origin := shader.origin) and origin.key != record.key:
                self._passed_over.add(name)
                continue
            self._matched.add(name)
            try:
                own = kernel_from(Kernel, name, record.key, record.code, spirv)
                stand_in = fitted_to(own, shader, note.push_bytes)
                device = DeviceJournal(self._spool, note.journal).device
                if device is None:
                    raise StoreError(f"{name} was not replaced, since the disk was full.")
                stage_flags = admit(own, stand_in, note, device)
                return _encoded(stand_in, scale or scale_for(own, stand_in), stage_flags)
            except WorkbenchError as fault:
                self._faults.append(str(fault))
                break
        return b""


def _encoded(shader: Kernel, scale: Scale, stage_flags: int) -> bytes:
    def words(*numbers: int) -> bytes:
        return struct.pack(f"={len(numbers)}I", *numbers)

    def sized(data: bytes) -> bytes:
        return words(len(data)) + data.ljust(round_up(len(data), 4), b"\0")

    constants = shader.specialization
    body = b"".join(
        [
            words(*(each.numerator for each in scale), *(each.denominator for each in scale)),
            words(shader.subgroup_size or 0, stage_flags, len(constants)),
            *(words(key) + sized(value) for key, value in constants.items()),
            sized(shader.interface.entry.encode()),
            shader.spirv,
        ]
    )
    return words(1 + len(body) // 4) + body
