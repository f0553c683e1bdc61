"""What the explorer does for one state of its controls, and the Python that does the same."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from workbench.api.shader import Shader
from workbench.compiler.passes import Pass
from workbench.execution.residents import Buffer
from workbench.execution.steps import groups_of
from workbench.inspection.inspecting import default_inspector
from workbench.inspection.inspection import Inspection
from workbench.kernel import specializing
from workbench.kernel.kernel import rebuilt, recipe_of
from workbench.measuring.bench import Bench, measurements
from workbench.measuring.measurement import Measurement
from workbench.measuring.problems import Entrant
from workbench.model import options
from workbench.model.configs import Config
from workbench.model.errors import WorkbenchError
from workbench.model.files import clean
from workbench.model.records import plain
from workbench.model.values import AnyArray
from workbench.views.background import Stale


@dataclass(frozen=True, kw_only=True)
class State:
    """The controls that differ from how they started."""

    source: str | None = None
    config: Mapping[Any, Any] = field(default_factory=dict)
    """Defines, parameters, constants, local size, optimisation level and passes."""
    push: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    device: str | None = None
    targets: tuple[str, ...] = ()

    def summary(self) -> str:
        values = {**self.config, **self.push, **self.options}
        said = ["edited source"] * (self.source is not None) + [
            f"{k}={v}" for k, v in values.items()
        ]
        return ", ".join(said) or "as given"


@dataclass(frozen=True, kw_only=True)
class Subject:
    """The shader, and the problem that any variation of it is tried on."""

    shader: Shader
    entrant: Callable[[Shader, Config, Mapping[str, Any]], Entrant] | None
    """Takes the shader, its configuration and the changed push constants."""
    args: Mapping[Any, Any]
    operator: str | None = None
    dispatch: str | None = None
    """An expression for the captured dispatch whose data it runs on."""


@dataclass(kw_only=True, eq=False)
class Attempt:
    state: State
    number: int = 0
    shader: Shader | None = None
    entrant: Entrant | None = None
    measurement: Measurement | None = None
    inspections: list[Inspection] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    outputs: Mapping[Any, Any] | None = None
    wrong: Mapping[Any, AnyArray] = field(default_factory=dict)
    """By output, a mask of the elements at fault."""
    error: Exception | None = None


def _passes(shader: Shader, typed: str) -> list[Any]:
    """Names of the shader's own passes stand for those; any other word is a built-in or a flag."""
    own: dict[str, Pass] = {each.name: each for each in recipe_of(shader).passes}
    return [own.get(word, word) for word in shlex.split(typed.replace(",", " "))]


def build(subject: Subject, state: State) -> Shader:
    shader, config = subject.shader, dict(state.config)
    if "passes" in config:
        config["passes"] = _passes(shader, config["passes"])
    content = recipe_of(shader).content if state.source is None else clean(state.source)
    if isinstance(content, str):
        # Unpinned, so that an edit to an included file counts too.
        shader = rebuilt(
            shader, replace(specializing.recipe_for(shader, config), content=content, pinned={})
        )
        config = {
            k: v
            for k, v in config.items()
            if specializing.role(subject.shader, k) not in specializing.COMPILED
        }
    return shader.configure(config)


def run(subject: Subject, state: State, stale: Stale) -> Attempt | None:
    """Compile, check, time and inspect. None if a newer state arrived meanwhile."""
    attempt = Attempt(state=state)
    try:
        with options.option_context(state.options):
            shader = attempt.shader = build(subject, state)
            if subject.entrant is not None and not stale():
                config = Config(specializing.settings_of(shader) | dict(state.config))
                attempt.entrant = subject.entrant(shader, config, state.push)
                bench = Bench(state.device, options.current(), shows=True)
                (outcome,) = bench.measure([attempt.entrant], lambda _: stale())
                if outcome.verdict is not None:
                    attempt.outputs, attempt.wrong = outcome.verdict.outputs, outcome.verdict.wrong
                attempt.measurement = measurements([outcome])[0]
            for target in state.targets or [default_inspector(state.device)]:
                try:
                    attempt.inspections += [] if stale() else [shader.inspect(target)]
                except WorkbenchError as fault:
                    attempt.refusals.append(str(fault))
    except Exception as fault:  # The user's own functions run here too.
        attempt.error = fault
    return None if stale() else attempt


def python_for(subject: Subject, attempt: Attempt) -> str:
    """A script that builds this shader and, given the same `args` and `expect`, times it."""
    shader, state = attempt.shader or subject.shader, attempt.state
    recipe = recipe_of(shader)
    how: dict[str, Any] = {
        "name": recipe.name,
        "defines": plain(recipe.defines),
        "hlsl_16bit": recipe.hlsl_16bit or None,
        "optimize": recipe.optimize,
    }
    how |= {"target_env": recipe.target_env, "entry": recipe.entry}
    how |= {"language": recipe.language if recipe.language != "glsl" else None}
    if all(each.name != "optimize" for each in recipe.passes):
        del how["optimize"]
    how["include_dirs"] = [recipe.folder, *recipe.include_dirs] if recipe.pinned else None
    # Templates and source passes have had their effect on the source already.
    flags = [word for p in recipe.passes if p.stage != "source" for word in p.flags or [p.name]]
    is_default = flags == ["expand", "compile", "optimize", "validate"] and not recipe.preset.passes
    how["passes"] = None if is_default else flags
    lines = ["import workbench as wb", ""]
    if isinstance(recipe.content, str):
        text = shader.source.replace("\\", "\\\\").replace('"', '\\"')
        lines.append(f'source = """{text}"""')
    else:
        lines.append(f"source = bytes.fromhex({recipe.content.hex()!r})")
    lines.append(f"shader = wb.compile(source, {_keywords(how)})")
    sizes = _keywords({"local_size": shader.local_size, "subgroup_size": shader.subgroup_size})
    lines.append(f"shader = shader.specialize({shader.constants!r}, {sizes})")
    body = []
    if (entrant := attempt.entrant) is not None:
        step, problem, work = entrant.steps()[0], entrant.problem, entrant.work()
        call = {
            "size": step.size,
            "groups": groups_of(step) if isinstance(step.groups, Buffer) else step.groups,
            "push": step.push,
            **vars(problem.tolerance),
        }
        call |= {"flops": work.flops, "bytes": work.bytes, "device": state.device}
        args = f"args | {plain(state.push)!r}" if state.push else "args"
        checked = ", expect=expect" * (problem.expect is not None)
        timing = f"shader.profile({args}{checked}, {_keywords(call)})"
        if subject.operator is not None:
            operator = f"wb.registry.operator({subject.operator!r})"
            timing = f"{operator}.profile(shader=shader, device={state.device!r})"
        if subject.dispatch is not None:
            standard = {k: v for k, v in call.items() if k not in ("size", "groups", "push")}
            replay = f"{subject.dispatch}.with_shader(shader, groups={groups_of(step)})"
            timing = f"{replay}.profile({_keywords(standard)})"
        body.append(f"measurement = {timing}")
    targets = [each.target for each in attempt.inspections]
    body += [f"inspections = [shader.inspect(target) for target in {targets!r}]"]
    if state.options:
        body = [
            f"with wb.option_context({dict(state.options)!r}):",
            *(f"    {line}" for line in body),
        ]
    return "\n".join([*lines, *body, ""])


def _keywords(values: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{key}={plain(value) if not isinstance(value, bytes) else value!r}"
        for key, value in values.items()
        if value is not None and value != {}
    )


def results_of(attempt: Attempt) -> list[Measurement | Inspection]:
    """The attempt's results, named so that a report can tell attempts apart."""
    found: list[Any] = [attempt.measurement, *attempt.inspections]
    return [
        replace(r, name=f"{r.name} ({attempt.state.summary()})") for r in found if r is not None
    ]
