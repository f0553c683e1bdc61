"""One dispatch of a captured program."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from workbench.captures.executed import Executed
from workbench.captures.replay import replaying
from workbench.captures.replay.fitting import fitted_to
from workbench.captures.replay.origins import source_of
from workbench.captures.replay.replaying import Relaunch, Triple
from workbench.captures.tables import device_label
from workbench.data.configs import Config
from workbench.data.values import AnyArray
from workbench.device.devices import DeviceChoice
from workbench.diagnosis.diagnosing import Progress
from workbench.diagnosis.diagnosis import Diagnosis
from workbench.errors import ArgumentError, UnsupportedError, refuse_unused
from workbench.registries.libraries import Library
from workbench.registries.registry import Registry, registry
from workbench.results.result import DataFrame, Displayable, duration, make_frame
from workbench.runnables.runnable import Runnable
from workbench.runnables.shader import Shader
from workbench.shader.kernel import Kernel
from workbench.shader.specializing import settings_of
from workbench.spirv.float_controls import code_of
from workbench.workload.problems import Problem, pose
from workbench.workload.workload import Workload, WorkloadSpec


@dataclass(frozen=True, repr=False, eq=False)
class Dispatch(Runnable, Displayable):
    """A shader with the arguments that the program gave it, and the outputs that it got."""

    _executed: Executed
    _stand_in: Shader | None = None
    _size: Any = None
    _groups: Any = None

    @property
    def index(self) -> int:
        return int(self._executed.row["index"])

    @property
    def time_us(self) -> float:
        """In the captured run."""
        return float(self._executed.row["time_us"])

    @property
    def run_share_percent(self) -> float | None:
        """Its shader's share of the time of all the run's dispatches; None if it was not timed."""
        own_us, all_us = self._own_times_us(), np.nansum(self._executed.file.columns["time_us"])
        return float(100 * own_us.sum() / all_us) if len(own_us) and all_us else None

    @property
    def label(self) -> str:
        return self._executed.file.header.labels[int(self._executed.row["label"])]

    @property
    def has_data(self) -> bool:
        return self._executed.has_data

    @property
    def shader(self) -> Shader:
        return self._stand_in or self._executed.shader

    @property
    def args(self) -> dict[Any, Any]:
        """Read-only arrays, by set and binding."""
        return self._executed.data.args_for(self.shader)

    @property
    def push(self) -> bytes:
        executed = self._executed
        if executed.has_data:
            return executed.data.push_for(self.shader, executed.pushed)
        return replaying.fitted_push(self.shader, executed.pushed)

    @property
    def groups(self) -> Triple:
        if self._stand_in is None:
            return replaying.from_base(self._executed.groups, self._executed.base)
        return self._launch().groups_for(self.shader, settings_of(self.shader))

    @property
    def expect(self) -> Mapping[Any, Any]:
        """What each output held afterwards, in the program."""
        return self._executed.recording_for(self.shader)

    @property
    def frame(self) -> DataFrame:
        """A row for each descriptor, and for each buffer that an address leads to."""
        columns = ("key", "name", "resource", "access", "dtype", "shape", "size_bytes")
        rows = self._executed.data.listing() if self.has_data else ()
        return make_frame(rows, columns)

    def with_shader(self, shader: Shader, size: Any = None, *, groups: Any = None) -> Dispatch:
        """The same data for another shader, which gets the pipeline's constants too.

        The launch follows its local size, unless `size` or `groups` is given. Either may be a
        function of the configuration.
        """
        if not isinstance(shader, Shader):
            raise ArgumentError(f"with_shader takes a Shader, not {type(shader).__name__}.")
        if size is not None and groups is not None:
            raise ArgumentError("Pass either size= (invocations) or groups= (workgroups).")
        fitted = fitted_to(self._executed.shader, shader, len(self._executed.pushed))
        return Dispatch(self._executed, fitted, size, groups)

    def with_source(self, library: Library | Registry | None = None) -> Dispatch:
        """With the source that compiles to the program's module in that module's place.

        It is sought in `library`, or else in the global registry.
        """
        among = registry if library is None else library
        if not isinstance(among, Library | Registry):
            raise ArgumentError(f"with_source takes a library or a registry, not {among!r:.60}.")
        entries = {name: among.entry(name) for name in among}
        return self.with_shader(source_of(self._executed.shader, entries))

    def diagnose(
        self,
        *inputs: Any,
        shader: str | Kernel | None = None,
        expect: Mapping[Any, Any] | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        mode: str | None = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
        progress: Progress = True,
        **named: Any,
    ) -> Diagnosis:
        """Find its limit and its faults. Each gain is also given as a share of the whole run."""
        found = super().diagnose(
            *inputs,
            shader=shader,
            expect=expect,
            rtol=rtol,
            atol=atol,
            mode=mode,
            device=device,
            timeout_s=timeout_s,
            progress=progress,
            **named,
        )
        return self.with_run_share(found)

    def with_run_share(self, diagnosis: Diagnosis) -> Diagnosis:
        """A diagnosis on this dispatch's data, with its shader's share of the captured run."""
        if (share := self.run_share_percent) is None:
            remark = "The capture has no time for this shader, so its share of the run is unknown."
            return replace(diagnosis, remarks=(*diagnosis.remarks, remark))
        executed, own_us = self._executed, self._own_times_us()
        remark = f"In the captured run, {executed.name} took {share:.3g}% of the dispatches' time."
        if len(own_us) > 1:
            remark += (
                f" A share of the run takes its other dispatches to gain as this one does. Its "
                f"{len(own_us):,} took {duration(float(own_us.mean()))} on average"
            )
            remark += "." if np.isnan(self.time_us) else f", and this one {duration(self.time_us)}."
        ran = diagnosis.measurement.shader
        if code_of(ran.spirv) != code_of(executed.shader.spirv):
            remark += f" {ran.name} ran in its place here, and is taken to have the same share."
        return replace(diagnosis, run_share_percent=share, remarks=(*diagnosis.remarks, remark))

    def before_replacing(self) -> Dispatch:
        """For a dispatch that a replacement ran in: the same data for the program's own shader."""
        executed = self._executed
        assert executed.replaced is not None
        # Not through with_shader, which would hand it the replacement's constants.
        return Dispatch(executed, executed.replaced, None, executed.data.record.asked_groups)

    def as_python(self) -> str:
        """An expression for the dispatch as it was captured."""
        return f"wb.Capture({str(self._executed.file.path)!r})[{self.index}]"

    def workload(self, spec: WorkloadSpec) -> Workload:
        """The replay of this dispatch, checked against the outputs that the program got."""
        refuse_unused("a dispatch brings its own.", args=spec.args, push=spec.push)
        as_given = replace(spec, shader=None, size=None, groups=None)
        if any(each is not None for each in (spec.shader, spec.size, spec.groups)):
            shader = self.shader if spec.shader is None else spec.shader
            return self.with_shader(shader, spec.size, groups=spec.groups).workload(as_given)

        def refit(shader: Any) -> Workload:
            return self.with_shader(shader, self._size, groups=self._groups).workload(spec)

        return Workload(
            self.shader.name,
            self.shader,
            settings_of(self.shader),
            spec.posed(partial(self._problem, spec), self.shader),
            captured_on=self._executed.device,
            refit=refit,
            origin=f"dispatch {self.index}",
            source=self,
            spec=spec,
        )

    def _problem(self, spec: WorkloadSpec, config: Config) -> Problem:
        """Its arguments and its launch. Outputs that `expect` leaves out get their recordings."""
        executed = self._executed
        if spec.purpose != "run" and executed.has_data and 0 in executed.groups:
            raise UnsupportedError(
                f"Dispatch {self.index} has no workgroups, so it can verify nothing. Capture again."
            )
        problem = pose(self.args, self._launch(), spec.standard, config, spec.snapshots)
        expect = problem.expect
        if spec.checks_outputs:
            recording = executed.recording_for(self.shader)
            if expect is None or recording.keys() - expect.keys():
                executed.refuse_wrong_recording(self.shader)
                expect = recording.overridden_by(expect or {})
        return replace(problem, expect=expect, captured_on=executed.device)

    def _own_times_us(self) -> AnyArray:
        """The time of each of its shader's dispatches that was timed."""
        columns = self._executed.file.columns
        times_us: AnyArray = columns["time_us"][
            columns["pipeline"] == self._executed.row["pipeline"]
        ]
        return times_us[~np.isnan(times_us)]

    def _launch(self) -> Relaunch:
        executed = self._executed
        return Relaunch(
            executed.shader, executed.groups, executed.base, self.push, self._size, self._groups
        )

    def _headline(self) -> str:
        executed = self._executed
        device = device_label(executed.file.header.queues[executed.row["queue"]])
        time = "not timed" if np.isnan(self.time_us) else duration(self.time_us)
        what = f"Dispatch {self.index} of {executed.name}"
        return f"{what}: {executed.groups} groups, {time} on {device}"

    def _notes(self) -> list[str]:
        notes = [f"Its label is {self.label}."] if self.label else []
        if self._stand_in is not None:
            notes.append(f"{self.shader.name} runs in its place, with {self.groups} groups.")
        if not self.has_data:
            notes.append(self._executed.lack())
        return notes
