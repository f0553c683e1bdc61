"""One attempt: a state compiled, inspected, checked and timed."""

import shlex
import statistics
import traceback
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NamedTuple

from workbench.compiler.build import Recipe
from workbench.compiler.passes import pipeline
from workbench.compiler.presets import PREFIX, preset_in
from workbench.compiler.sources import Overlay
from workbench.data.configs import Config
from workbench.data.values import AnyArray
from workbench.diagnosis.diagnosis import Diagnosis
from workbench.errors import CompileError, WorkbenchError, WrongAnswerError
from workbench.explorer.state import (
    BUILD,
    CONSTANTS,
    DEFINES,
    GEOMETRY,
    OPTIONS,
    PARAMETERS,
    PUSH,
    State,
)
from workbench.explorer.subjects import Subject
from workbench.inspection.inspecting import default_inspector
from workbench.inspection.inspection import Inspection, with_assembly_alone
from workbench.measure.bench import Bench, measurements
from workbench.measure.measurement import Measurement
from workbench.measure.ratios import Ratio
from workbench.runnables.shader import Shader
from workbench.sanitizer.soundness import Soundness
from workbench.settings import options
from workbench.shader.macros import check_defines
from workbench.shader.recipes import at_level, choice
from workbench.shader.specializing import settings_of, with_parameters
from workbench.system.files import clean
from workbench.tracer.trace import Trace
from workbench.workload.workload import Workload


class PairedTiming(NamedTuple):
    """An attempt's time over another's, from samples taken side by side."""

    rival: "Attempt"
    ratio: Ratio
    margin: float


@dataclass(kw_only=True, eq=False)
class Attempt:
    """What came of trying one state. It is filled in while it runs, and by its follow-ups."""

    state: State
    session_id: str
    """Equal for the attempts of one call of `explore`, and so of one launch and one `expect`."""
    number: int = 0
    """0 while it runs."""
    created: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    changes: str = ""
    """How it differs from the shader as it was given."""
    sought: dict[str, str | None] = field(default_factory=dict)
    """By real path, each include that the compiler looked for, with its text if it was there."""
    shader: Shader | None = None
    workload: Workload | None = None
    early_us: float | None = None
    """The median of the first samples, once the output has passed."""
    measurement: Measurement | None = None
    inspections: list[Inspection] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    """The errors of the targets that gave no inspection."""
    outputs: Mapping[Any, Any] | None = None
    wrong: Mapping[Any, AnyArray] = field(default_factory=dict)
    """By output, a mask of the elements at fault."""
    error: Exception | None = None
    paired: PairedTiming | None = None
    differs_from: "Attempt | None" = None
    """The baseline, if the two gave other outputs side by side and it is not known as unsound."""
    soundness: Soundness | None = None
    trace: Trace | None = None
    diagnosis: Diagnosis | None = None
    why_undiagnosed: str = ""
    """These two are set only once the user asks for a diagnosis."""
    gaps: list[str] = field(default_factory=list)
    """Why a paired timing, a soundness or a trace could not be had."""

    @property
    def status(self) -> str:
        return "ok" if self.error is None else str(getattr(self.error, "status", "error"))

    @property
    def includes(self) -> dict[str, str]:
        return {path: text for path, text in self.sought.items() if text is not None}

    @property
    def result(self) -> Measurement | Inspection | None:
        """Its measurement, or else an inspection: either tells how the shader was built."""
        return self.measurement or next(iter(self.inspections), None)

    @property
    def is_unsound(self) -> bool:
        return self.soundness is not None and not self.soundness.sound

    @property
    def is_sound(self) -> bool:
        """Whether it was sanitized, and nothing was found."""
        return self.soundness is not None and self.soundness.sound

    @cached_property
    def spirv_lines(self) -> list[Any]:
        """The rows of `Shader.spirv_lines`, cached since each follow-up has them drawn again."""
        return list(self.shader.spirv_lines.itertuples()) if self.shader else []

    def holds(self, state: State) -> bool:
        """Whether restoring it would bring back the texts of `state`."""
        texts = self.state.edits | self.includes
        return self.state.source == state.source and state.edits.items() <= texts.items()

    def fail(self, fault: BaseException) -> None:
        """Record the error, without its frames, which would hold device memory for ever."""
        self.error = fault if isinstance(fault, Exception) else RuntimeError(repr(fault))
        cause: BaseException | None = fault
        while cause is not None:
            traceback.clear_frames(cause.__traceback__)
            if isinstance(cause, WorkbenchError):
                cause.__traceback__ = None
            cause = cause.__context__

    def release(self) -> None:
        """Drop what is large, and of use only while the attempt is on screen."""
        self.workload, self.outputs, self.wrong, self.trace = None, None, {}, None
        vars(self).pop("spirv_lines", None)
        if isinstance(self.error, WrongAnswerError):
            self.error.outputs = None
        self.inspections = [with_assembly_alone(each) for each in self.inspections]


def _recipe_for(subject: Subject, state: State, overlay: Overlay) -> Recipe:
    recipe, how = subject.recipe, state.values(BUILD)
    precompiled = isinstance(recipe.content, bytes)
    if "passes" in how:
        # Names of the shader's own passes stand for those; any other word is a built-in or a flag.
        own = {each.name: each for each in recipe.passes}
        words = shlex.split(how["passes"].replace(",", " "))
        recipe = replace(recipe, passes=pipeline([own.get(w, w) for w in words], precompiled))
    if "optimize" in how:
        recipe = replace(recipe, optimize=choice("optimize", how["optimize"]))
        if "passes" not in how:
            recipe = replace(recipe, passes=at_level(recipe.passes, recipe.optimize, precompiled))
    if precompiled:
        return recipe
    source = clean(state.source)
    if preset_in(source, recipe.name) != recipe.preset:
        raise CompileError(
            f"The comment '// {PREFIX}...' has changed, and is read only when a shader is loaded. "
            "Save the file, and run the cell again."
        )
    return replace(
        with_parameters(recipe, state.values(PARAMETERS)),
        content=source,
        defines={**recipe.defines, **check_defines(state.values(DEFINES))},
        pinned={},  # So that a change to an included file counts too.
        overlay=overlay,
    )


def shader_for(subject: Subject, state: State, overlay: Overlay) -> Shader:
    shader = subject.compile(_recipe_for(subject, state, overlay))
    return shader.configure(state.values(CONSTANTS, GEOMETRY))


def workload_of(subject: Subject, state: State, shader: Shader) -> Workload:
    assert subject.enter is not None
    config = Config(settings_of(shader) | state.values(BUILD, GEOMETRY))
    return subject.enter(shader, config, state.values(PUSH))


def compile_shader(subject: Subject, attempt: Attempt) -> Shader:
    """Give the attempt the shader of its state, as its arguments complete it."""
    state = attempt.state
    edits = {path: clean(text) for path, text in state.edits.items()}
    attempt.shader = shader_for(subject, state, Overlay(edits, attempt.sought))
    if subject.has_tensors:
        attempt.shader = workload_of(subject, state, attempt.shader).dispatched_shader()
    return attempt.shader


def build(subject: Subject, attempt: Attempt) -> None:
    """Compile the attempt's shader, and inspect it on each target."""
    shader, state = compile_shader(subject, attempt), attempt.state
    for target in state.targets or [default_inspector(state.device)]:
        try:
            attempt.inspections = [*attempt.inspections, shader.inspect(target)]
        except WorkbenchError as fault:
            attempt.refusals.append(str(fault))


def measure(subject: Subject, attempt: Attempt, sampled: Callable[[], None]) -> None:
    """Check the attempt's outputs, and time it. `sampled` is called once `early_us` is known."""
    shader, state = attempt.shader, attempt.state
    assert shader is not None

    def listen(samples_us: list[float]) -> bool:
        if attempt.early_us is None:
            attempt.early_us = statistics.median(samples_us)
            sampled()
        return False

    attempt.workload = workload_of(subject, state, shader)
    bench = Bench(state.device, options.current(), shows=True)
    (outcome,) = bench.measure([attempt.workload], listen)
    if outcome.verdict is not None:
        attempt.outputs, attempt.wrong = outcome.verdict.outputs, outcome.verdict.wrong
    attempt.measurement = measurements([outcome])[0]


def options_of(state: State) -> AbstractContextManager[None]:
    return options.option_context(state.values(OPTIONS))
