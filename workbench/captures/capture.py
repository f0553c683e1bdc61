"""A captured run of a program."""

from __future__ import annotations

import operator
import os
import shlex
from collections.abc import Iterator, Sequence
from functools import cached_property
from numbers import Integral
from pathlib import Path

import numpy as np

from workbench.captures import tables
from workbench.captures.changes import CaptureDiff, CapturedRun, capture_diff
from workbench.captures.diagnoses import CaptureDiagnosis, diagnose_each
from workbench.captures.dispatch import Dispatch
from workbench.captures.executed import Executed, captured_shader
from workbench.captures.file.reader import CaptureFile
from workbench.captures.pipelines import distinct_names
from workbench.captures.record.program import how_it_ended
from workbench.captures.runtimes import WHY_NO_DISPATCH
from workbench.captures.traces import perfetto_trace
from workbench.data.values import check_amount
from workbench.device.devices import DeviceChoice, choose
from workbench.diagnosis.diagnosing import Progress
from workbench.errors import ArgumentError, StoreError, WorkbenchError, suggest
from workbench.measure.sampling import with_mode
from workbench.registries.libraries import Library
from workbench.registries.registry import Registry
from workbench.results.result import DataFrame, Result, duration
from workbench.results.sections import Details, Part, Plot, Section
from workbench.runnables.shader import Shader
from workbench.settings import options
from workbench.system.files import user_path, working_folder
from workbench.system.writing import replacing, reporting_failure

COSTLIEST = 5
"""How many of its shaders are looked into, unless the user says which."""


class Capture(Result):
    """Every dispatch of one run. It opens without Vulkan, and reads data when that is used."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.file = CaptureFile(Path(working_folder(), user_path(path)))
        self._header = self.file.header
        self._names = distinct_names(self._header.pipelines)

    @property
    def path(self) -> Path:
        return self.file.path

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def command(self) -> list[str]:
        return list(self._header.command)

    @property
    def returncode(self) -> int:
        """The program's exit status; or minus the number of the signal that ended it."""
        return self._header.returncode

    @property
    def ended_by(self) -> str:
        """ "exit", "timeout" or "interrupt"."""
        return self._header.ended_by

    @property
    def wall_s(self) -> float:
        """How long the program ran, with the copying of any data."""
        return self._header.wall_s

    @property
    def stdout(self) -> str:
        return self.file.output("stdout")

    @property
    def stderr(self) -> str:
        return self.file.output("stderr")

    @property
    def warnings(self) -> list[str]:
        """In what way the capture may not be the whole of a good run."""
        found = []
        if self.returncode != 0 or self.ended_by != "exit":
            found.append(f"The program {how_it_ended(self.returncode, self._header.ended_by)}.")
        if not len(self):
            found.append(
                f"The program used Vulkan, but finished no compute dispatch. {WHY_NO_DISPATCH}"
            )
        return found + self.file.warnings()

    @property
    def frame(self) -> DataFrame:
        """A row for each dispatch, in the order of submission."""
        with self.file.reading():
            return tables.dispatch_frame(self.file)

    @property
    def shaders(self) -> DataFrame:
        """A row for each pipeline, costliest first."""
        return self._ranking.copy()

    @property
    def labels(self) -> DataFrame:
        """A row for each of the program's labels, costliest first."""
        with self.file.reading():
            return tables.ranking(self.file, "label", "label", self._header.labels)

    def export_perfetto(self, path: str | os.PathLike[str]) -> Path:
        """Write the timeline as a trace that Perfetto opens."""
        path = user_path(path)
        if path.exists() and path.samefile(self.path):
            raise ArgumentError(f"{path} is the capture itself. Choose a name such as run.pftrace.")
        with (
            reporting_failure(path, StoreError),
            replacing(path) as partial,
            partial.open("wb") as trace,
        ):
            trace.writelines(self._trace_pieces())
        return path

    def changes_to(self, after: Capture, margin: float | None = None) -> CaptureDiff:
        """How each shader's time differs in another capture. `diff` gives this for captures."""
        if not isinstance(after, Capture):
            raise ArgumentError(f"diff takes two captures, not one and a {type(after).__name__}.")
        check_amount("margin", margin)
        runs = (CapturedRun(each.file, each.warnings) for each in (self, after))
        return capture_diff(*runs, margin=margin)

    def costliest(self, shaders: int | str | Sequence[str] = COSTLIEST) -> dict[str, Dispatch]:
        """`capture[name]` for so many of the costliest shaders, or for those with these names."""
        ranked = list(self._ranking["shader"])
        if isinstance(shaders, Integral) and not isinstance(shaders, bool) and int(shaders) > 0:
            return {name: self[name] for name in ranked[: int(shaders)]}
        names = [shaders] if isinstance(shaders, str) else shaders
        if not (
            isinstance(names, list | tuple) and names and all(isinstance(e, str) for e in names)
        ):
            raise ArgumentError(
                f"shaders is a count of 1 or more, or a list of names, not {shaders!r:.60}."
            )
        found = {name: self[name] for name in names}
        return {name: found[name] for name in ranked if name in found}

    def diagnose(
        self,
        shaders: int | str | Sequence[str] = COSTLIEST,
        *,
        library: Library | Registry | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        mode: str | None = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
        progress: Progress = True,
    ) -> CaptureDiagnosis:
        """Diagnose the costliest shaders, and rank their faults by the gain to the whole run.

        `shaders` is how many, or their names. Those whose source is in `library` get lines. One
        that cannot be diagnosed is listed with the reason.
        """
        # A mistake in the call must not pass for a reason why each shader cannot be diagnosed.
        if not isinstance(library, Library | Registry | None):
            raise ArgumentError(f"library is a library or a registry, not {library!r:.60}.")
        amounts = {"rtol": rtol, "atol": atol, "timeout_s": timeout_s}
        for name, amount in amounts.items():
            check_amount(name, amount)
        choose(device, with_mode(options.current(), mode))
        if not (dispatches := self.costliest(shaders)):
            raise ArgumentError(f"{self.name} has no dispatch to diagnose.")
        how = {**amounts, "mode": mode, "device": device}
        return diagnose_each(self.name, dispatches, library, progress, how)

    def load_shaders(self) -> dict[str, Shader | WorkbenchError]:
        """Each shader by name, costliest first. One that cannot be read has its error instead."""
        pipelines = dict(zip(self._names, self._header.pipelines, strict=True))
        found: dict[str, Shader | WorkbenchError] = {}
        for name in self.shaders["shader"]:
            pipeline = pipelines[name]
            try:
                found[name] = captured_shader(self.file, name, pipeline.key, pipeline.code)
            except StoreError:
                raise
            except WorkbenchError as fault:
                found[name] = fault
        return found

    def __len__(self) -> int:
        return len(self.file.columns["index"])

    def __iter__(self) -> Iterator[Dispatch]:
        return map(self._dispatch, range(len(self)))

    def __getitem__(self, which: int | str) -> Dispatch:
        """By index; or for a shader's name, its costliest dispatch among those that have data."""
        if isinstance(which, str):
            return self._dispatch(self._costliest(which))
        if not hasattr(which, "__index__"):
            raise ArgumentError(f"A capture takes an index or a shader's name, not {which!r}.")
        indices, index = self.file.columns["index"], operator.index(which)
        if -len(self) <= index < 0:
            return self._dispatch(len(self) + index)
        if not len(found := np.flatnonzero(indices == index)):
            known = f"run from {indices[0]} to {indices[-1]}" if len(self) else "are none"
            raise ArgumentError(f"{self.name} has no dispatch {index}. Its indices {known}.")
        return self._dispatch(int(found[0]))

    @cached_property
    def _ranking(self) -> DataFrame:
        with self.file.reading():
            return tables.ranking(self.file, "pipeline", "shader", self._names)

    def _trace_pieces(self) -> Iterator[bytes]:
        with self.file.reading():
            yield from perfetto_trace(self.file)

    def _dispatch(self, at: int) -> Dispatch:
        return Dispatch(Executed(self.file, at, self._names))

    def _costliest(self, name: str) -> int:
        if name not in self._names:
            variants = [each for each in self._names if each.startswith(f"{name}#")]
            near = f" It has {', '.join(variants)}." if variants else suggest(name, self._names)
            raise ArgumentError(f"{self.name} has no shader {name!r}.{near}")
        columns = self.file.columns
        own = np.flatnonzero(columns["pipeline"] == self._names.index(name))
        if not len(own):
            raise StoreError(f"{self.path} is damaged: its shader {name!r} has no dispatch.")
        chosen = (
            np.isin(columns["index"][own], list(each))
            for each in (self._header.refusals, self._header.kept)
        )
        return int(own[np.lexsort((np.nan_to_num(columns["time_us"][own]), *chosen))[-1]])

    def _headline(self) -> str:
        devices = ", ".join(dict.fromkeys(map(tables.device_label, self._header.queues)))
        total = duration(float(np.nansum(self.file.columns["time_us"])))
        dispatches = "1 dispatch" if len(self) == 1 else f"{len(self):,} dispatches"
        shaders = "1 shader" if len(self._names) == 1 else f"{len(self._names):,} shaders"
        counts = f"{self.name}: {dispatches} of {shaders}"
        return f"{counts}, {total} on {devices}" if len(self) else counts

    @property
    def table(self) -> DataFrame:
        return self.shaders

    def _more_rows(self) -> str:
        return ".shaders"

    def _notes(self) -> list[str]:
        header = self._header
        notes = [f"Dispatches with data to replay: {len(header.kept):,}."] if len(self) else []
        if header.refusals:
            index, why = next(iter(header.refusals.items()))
            notes.append(
                f"Chosen, but without data: {len(header.refusals):,}. The column message of .frame "
                f"says why. For dispatch {index}, {why}."
            )
        said = [each.message for each in header.checks.values()]
        return list(dict.fromkeys([*notes, *said, *self.warnings]))

    def sections(self, details: Details) -> Iterator[Section]:
        parts = [Part(table=self.shaders, notes=self.notes), Part(plot=Plot("plot_timeline", self))]
        if (labels := self.labels)["label"].ne("").any():
            parts.append(Part("By label", labels, folded=True))
        parts.append(Part("Command", code=shlex.join(self.command), language="shell", folded=True))
        yield Section(f"Capture: {self.name}", parts)

    def paths(self) -> list[str]:
        return self.command

    def exported_frame(self) -> DataFrame:
        return self.shaders
