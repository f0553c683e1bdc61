"""One dispatch of a captured program."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from workbench.captures.file.reader import CaptureFile, CodeRecord, PipelineRecord
from workbench.captures.pipelines import kernel_from
from workbench.captures.replay import replaying
from workbench.captures.replay.fitting import fitted_to
from workbench.captures.replay.origins import source_of
from workbench.captures.replay.replaying import Relaunch, Remains, Triple
from workbench.captures.tables import device_label, refusal_text
from workbench.data.configs import Config
from workbench.device.devices import DeviceChoice, choose
from workbench.errors import (
    ArgumentError,
    NoReferenceError,
    UnsupportedError,
    WrongAnswerError,
    refuse_unused,
)
from workbench.measure import profiling
from workbench.measure.bench import Bench
from workbench.measure.measurement import Measurement
from workbench.registries.libraries import Library
from workbench.registries.registry import Registry, entry_of, registry
from workbench.results.result import Displayable, duration, make_frame
from workbench.runnables.shader import Shader
from workbench.sanitizer.robustness import Robust
from workbench.sanitizer.soundness import Soundness
from workbench.sanitizer.subgroups.sizes import SubgroupSizes, sanitize_at
from workbench.settings import options
from workbench.shader.specializing import settings_of
from workbench.tracer.regions import Regions, time_regions
from workbench.tracer.trace import Trace
from workbench.tracer.tracing import trace
from workbench.workload.expectations import Recording
from workbench.workload.instrumented.observation import Observation
from workbench.workload.outputs import Outputs
from workbench.workload.replay_devices import noting_in_errors, other_device_note, replay_choice
from workbench.workload.running import run_one
from workbench.workload.steps import Step
from workbench.workload.workload import Problem, Standard, Workload, pose

if TYPE_CHECKING:
    from pandas import DataFrame

AnyObservation = TypeVar("AnyObservation", bound=Observation[Any])


def captured_shader(file: CaptureFile, name: str, key: str, code: CodeRecord) -> Shader:
    return kernel_from(Shader, name, key, code, file.module(code.spirv) if code.spirv else b"")


class Executed:
    """A row of a capture. Its shader and its data are read when they are first needed."""

    def __init__(self, file: CaptureFile, at: int, names: list[str]) -> None:
        self.file = file
        self.row = row = {name: column[at].item() for name, column in file.columns.items()}
        self.pipeline: PipelineRecord = file.header.pipelines[row["pipeline"]]
        self.name = names[row["pipeline"]]
        self.groups: Triple = row["groups_x"], row["groups_y"], row["groups_z"]
        self.base: Triple = row["base_x"], row["base_y"], row["base_z"]
        self.device = file.header.queues[row["queue"]].device
        self.has_data = row["index"] in file.header.kept

    @cached_property
    def shader(self) -> Shader:
        return captured_shader(self.file, self.name, self.pipeline.key, self.pipeline.code)

    @cached_property
    def replaced(self) -> Shader | None:
        """The program's own shader, if a replacement ran in its place."""
        if (code := self.pipeline.replaced) is None:
            return None
        return captured_shader(self.file, self.name, self.pipeline.key, code)

    @cached_property
    def pushed(self) -> bytes:
        return self.file.pushes[int(self.row["push"])]

    @cached_property
    def remains(self) -> Remains:
        if not self.has_data:
            raise UnsupportedError(f"Dispatch {self.row['index']} of {self.name}: {self.lack()}")
        shaders = [self.shader] if self.replaced is None else [self.shader, self.replaced]
        return Remains(self.file, self.row["index"], shaders, self.pushed)

    @cached_property
    def witness(self) -> Step:
        """The dispatch as the program asked for it, with its own shader if the data serves that."""
        shader, groups, remains = self.shader, self.groups, self.remains
        if self.replaced is not None and remains.has_data_for(self.replaced):
            shader, groups = self.replaced, remains.record.asked_groups
        return Step(
            shader,
            remains.args_for(shader),
            groups=replaying.from_base(groups, self.base),
            push=remains.push_for(shader, self.pushed),
        )

    def recording_for(self, shader: Shader) -> Recording:
        recording = self.remains.expect_for(shader)
        recording.witness = self.witness
        recording.was_replaced = self.replaced is not None
        recording.judges_replacement = shader is self.replaced
        recording.captured_on = self.device
        return recording

    def refuse_wrong_recording(self, shader: Shader) -> None:
        """Raise if a wrong replacement gave the recorded outputs, unless they are to be judged."""
        check = self.file.header.checks.get(self.row["pipeline"])
        if check is None or check.verdict != "wrong" or shader is self.replaced:
            return
        index = self.row["index"]
        kind = WrongAnswerError if shader is self.shader else NoReferenceError
        raise kind(
            f"A wrong replacement gave the outputs of dispatch {index}, so they can verify "
            f"nothing. Capture without replace and with data=[{index}], or pass expect for every "
            f"output. {check.message}"
        )

    def lack(self) -> str:
        """Why it has no data."""
        index, header = self.row["index"], self.file.header
        if index in header.refusals:
            return refusal_text(header.refusals[index])
        return f"Its data was not kept. Capture again with data=[{index}]."


@dataclass(frozen=True, repr=False, eq=False)
class Dispatch(Displayable):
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
        return self._executed.remains.args_for(self.shader)

    @property
    def push(self) -> bytes:
        executed = self._executed
        if executed.has_data:
            return executed.remains.push_for(self.shader, executed.pushed)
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
        rows = self._executed.remains.listing() if self.has_data else ()
        return make_frame((dict(zip(columns, row, strict=True)) for row in rows), columns)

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
        entries = {name: entry_of(among, name) for name in among}
        return self.with_shader(source_of(self._executed.shader, entries))

    def run(
        self,
        *,
        subgroup_size: int | None = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
    ) -> Outputs:
        """Replay it, and give the outputs. `profile` is what checks them."""
        device = replay_device(self, device)
        note = self._other_device_note(device)
        if note and device is None and not options.current()["vulkan.device"]:
            warnings.warn(note, stacklevel=2)  # Outputs have no notes of their own.
        with noting_in_errors(note):
            return run_one(
                self.shader,
                self.args,
                None,
                self.groups,
                self.push,
                device,
                timeout_s,
                subgroup_size,
            )

    def profile(
        self,
        *,
        expect: Mapping[Any, Any] | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        flops: float | None = None,
        bytes: float | None = None,
        mode: str | None = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
    ) -> Measurement:
        """Check a replay against the recorded outputs, then time it.

        `expect` takes the place of the recordings of the outputs that it names.
        """
        standard = Standard(expect=expect, rtol=rtol, atol=atol, flops=flops, bytes=bytes)
        problem = problem_of(self, standard, settings_of(self.shader))
        workload = profiling.workload_for(self.shader, problem)
        return profiling.profile(workload, mode, device, timeout_s)

    def sanitize(
        self,
        *,
        robust: Robust = None,
        subgroup_size: SubgroupSizes = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
    ) -> Soundness:
        """As `Shader.sanitize`. What the program ran with robust access may rely on that."""
        observe = partial(sanitize_at, robust=robust, sizes=subgroup_size)
        return self._observed(observe, device, timeout_s)

    def trace(
        self,
        *,
        subgroup_size: int | None = None,
        device: DeviceChoice = None,
        timeout_s: float | None = None,
    ) -> Trace:
        return self._observed(partial(trace, subgroup_size=subgroup_size), device, timeout_s)

    def regions(self, *, device: DeviceChoice = None, timeout_s: float | None = None) -> Regions:
        """The marks are in the source, so use `with_shader` unless the SPIR-V holds that."""
        return self._observed(time_regions, device, timeout_s)

    def _observed(
        self,
        observe: Callable[[Bench, Workload], AnyObservation],
        device: DeviceChoice,
        timeout_s: float | None,
    ) -> AnyObservation:
        device = replay_device(self, device)
        note = self._other_device_note(device)
        problem = _posed(self, {}, settings_of(self.shader))
        workload = profiling.workload_for(self.shader, problem)
        with noting_in_errors(note):
            result = observe(profiling.own_bench(device, timeout_s), workload)
        if note:
            result.record.remarks.append(note)
        return result

    def _other_device_note(self, device: DeviceChoice) -> str:
        return other_device_note(self._executed.device, choose(device, options.current()))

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


def dispatch_among(subject: Any, args: Any, size: Any, groups: Any, push: Any) -> Dispatch | None:
    """The dispatch that a call was given, in place of its shader or of its arguments."""
    if isinstance(subject, Dispatch):
        refuse_unused("a dispatch brings its own.", args=args, push=push)
        is_as_given = size is None and groups is None
        return subject if is_as_given else subject.with_shader(subject.shader, size, groups=groups)
    if isinstance(args, Dispatch):
        refuse_unused("a dispatch brings its own.", push=push)
        return args.with_shader(subject, size, groups=groups)
    return None


def replay_device(dispatch: Dispatch, device: DeviceChoice) -> DeviceChoice:
    """The device that the user chose, by argument or option; or else the capture's own."""
    return replay_choice(dispatch._executed.device, device, options.current())


def edited(dispatch: Dispatch, shader: Shader) -> Dispatch:
    """With another shader, and the launch that it was given."""
    return dispatch.with_shader(shader, dispatch._size, groups=dispatch._groups)


def problem_of(dispatch: Dispatch, standard: Standard, config: Config) -> Problem:
    """Any variation of the dispatch's shader can be tried on it.

    The outputs that `expect` does not name are compared with their recordings.
    """
    executed, problem = dispatch._executed, _posed(dispatch, standard, config)
    expect, recording = problem.expect, executed.recording_for(dispatch.shader)
    if expect is None or recording.keys() - expect.keys():
        executed.refuse_wrong_recording(dispatch.shader)
        expect = recording.overridden_by(expect or {})
    return replace(problem, expect=expect)


def _posed(dispatch: Dispatch, standard: Standard, config: Config) -> Problem:
    """Its arguments and its launch, without the recorded outputs."""
    executed = dispatch._executed
    if executed.has_data and 0 in executed.groups:
        raise UnsupportedError(
            f"Dispatch {dispatch.index} has no workgroups, so it can verify nothing. Capture again."
        )
    problem = pose(dispatch.args, dispatch._launch(), standard, config)
    return replace(problem, captured_on=executed.device)


def python_of(dispatch: Dispatch) -> str:
    """An expression for the dispatch as it was captured."""
    return f"wb.Capture({str(dispatch._executed.file.path)!r})[{dispatch.index}]"


def before_replacing(dispatch: Dispatch) -> Dispatch:
    """The data of a replacement's dispatch, for the program's own shader."""
    executed = dispatch._executed
    assert executed.replaced is not None
    # Not through with_shader, which would hand it the replacement's constants.
    return Dispatch(executed, executed.replaced, None, executed.remains.record.asked_groups)
