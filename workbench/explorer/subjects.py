"""What an explorer is about: a shader, and the problem that any variation of it is tried on."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from workbench.compiler.build import Recipe
from workbench.compiler.units import source_files
from workbench.data.configs import Config, in_words
from workbench.errors import WorkbenchError
from workbench.explorer.documents import on_disk
from workbench.explorer.state import GEOMETRY, OPTIONS, Setting
from workbench.runnables.shader import Shader
from workbench.runnables.subjects import workload_of
from workbench.sanitizer.robustness import Robust
from workbench.settings import options
from workbench.shader import specializing
from workbench.shader.arguments import triple
from workbench.shader.building import built, rebuilt
from workbench.shader.kernel import runnable
from workbench.tuning.sweep_result import Sweep
from workbench.workload.replay_devices import DeviceRecord
from workbench.workload.tensors import has_tensors
from workbench.workload.workload import Workload, WorkloadSpec

Enter = Callable[[Shader, Config, Mapping[str, Any]], Workload]
"""Makes an attempt's workload from its shader, its configuration and the changed push constants."""


@dataclass(frozen=True, kw_only=True)
class Subject:
    recipe: Recipe
    compile: Callable[[Recipe], Shader]
    """It also applies what the call has set beyond the recipe, such as constants."""
    shader: Shader | None
    """As it was given. None if that does not compile."""
    enter: Enter | None = None
    args: Mapping[Any, Any] = field(default_factory=dict)
    """Those among which push constants can be changed."""
    captured_on: DeviceRecord | None = None
    settings: tuple[Setting, ...] = ()
    edits: Mapping[str, str] = field(default_factory=dict)
    """These two are what a state starts with."""
    origin: str = ""
    """What the shader is explored as, such as "dispatch 3"."""
    about: str = ""
    robust: Robust = None
    has_tensors: bool = False
    """Whether its arguments complete the shader, which its statistics must then be of."""

    @property
    def title(self) -> str:
        """The shader's name, with its file or what it is explored as."""
        origin = self.origin or os.path.basename(self.recipe.path or "")
        return f"{self.recipe.name} ({origin})" if origin else self.recipe.name


def of_shader(shader: Shader) -> Subject:
    return Subject(recipe=shader.recipe, compile=partial(rebuilt, shader), shader=shader)


def of_recipe(recipe: Recipe) -> Subject:
    """The recipe's shader, even if its source does not compile: it is there to be mended."""
    try:
        return of_shader(runnable(built(Shader, recipe)))
    except WorkbenchError:
        if isinstance(recipe.content, bytes):
            raise
        return Subject(recipe=recipe, compile=partial(built, Shader), shader=None)


def of_workload(workload: Workload) -> Subject:
    """The workload's shader, each edit of which is tried on the workload's data."""
    shader, spec = workload.shader, workload.spec
    assert isinstance(shader, Shader) and spec is not None
    if workload.posed is None:
        return of_shader(shader)
    if callable(spec.standard.get("expect")):  # It may take what only an attempt knows.
        data = workload_of(workload.source, replace(spec, purpose="run", standard={})).problem.args
    else:
        workload = replace(workload, posed=workload.problem)
        data = workload.problem.args
    pushed = data if workload.source is shader else {}
    return replace(
        of_shader(shader),
        enter=partial(_enter, workload, pushed),
        args=pushed,
        origin=workload.origin,
        has_tensors=has_tensors(data),
        captured_on=workload.captured_on,
    )


def of_broken_source(subject: Subject, spec: WorkloadSpec) -> Subject:
    """A source that does not compile yet, so that each attempt must make its own workload."""
    if spec.args is None:
        spec.refuse_no_args()
        return subject
    pushed = spec.args if isinstance(spec.args, Mapping) else {}
    subject = replace(
        subject,
        enter=lambda shader, *rest: _enter(workload_of(shader, spec), pushed, shader, *rest),
        args=pushed,
        has_tensors=has_tensors(pushed),
    )
    if isinstance(spec.args, Mapping):
        return subject
    host = workload_of(spec.args, replace(spec, args=None))
    return replace(
        subject,
        compile=lambda recipe: workload_of(subject.compile(recipe), spec).shader,
        origin=host.origin,
        captured_on=host.captured_on,
    )


def _enter(
    workload: Workload,
    args: Mapping[Any, Any],
    shader: Shader,
    config: Config,
    changed: Mapping[str, Any],
) -> Workload:
    """One attempt's workload. Its configuration includes the push constants among `args`."""
    values = {**args, **changed}
    members = [each.name for each in shader.interface.push_members]
    config = Config({name: values[name] for name in members if name in values} | config)
    own = workload.with_shader(shader, config)
    if not changed:
        return own
    return replace(own, posed=replace(own.problem, args={**own.problem.args, **changed}))


def of_row(sweep: Sweep, index: int) -> Subject:
    """The sweep's own shader and includes, with the row's values and the sweep's options set."""
    ledger, live = sweep.ledger, sweep.live
    shader, problem_of = live.workload.shader, live.problem_of
    row = ledger.config(ledger.rows[index])
    assert isinstance(shader, Shader)

    def enter(shader: Shader, config: Config, _changed: Mapping[str, Any]) -> Workload:
        assert problem_of is not None
        point = Config({key: config.get(key, value) for key, value in row.items()})
        problem = problem_of(point)
        if problem.stand_in and any(each.sound is False for each in ledger.baselines):
            problem = replace(problem, stand_in=None)  # An unsound shader is no reference.
        own = replace(live.workload, name=shader.name, shader=shader)
        return replace(own, config=Config(row | config), posed=problem)

    roles = {key: specializing.role(shader, key) for key in row if key not in ledger.problem_keys}
    how_built = {key: row[key] for key, role in roles.items() if role == "option"}
    own = {key: row[key] for key in roles if key not in how_built and row[key] is not None}
    if "local_size" in own:
        sides = triple(own.pop("local_size"), "local_size", 1)
        own = dict(zip(specializing.AXES, sides, strict=True)) | own
    settings = [Setting(roles.get(key) or GEOMETRY, key, value) for key, value in own.items()]
    now, then = options.current(), {**sweep.options, "vulkan.timeout_s": live.timeout_s}
    changed = (key for key in now if then.get(key, now[key]) != now[key])
    settings += [Setting(OPTIONS, key, then[key]) for key in changed if key != "vulkan.device"]
    files = source_files(shader.recipe, shader.build)
    timed = {os.path.realpath(each.name): each.text for each in files[1:]}
    return replace(
        of_shader(shader),
        recipe=specializing.recipe_for(shader, how_built),
        enter=enter if problem_of else None,
        settings=tuple(settings),
        edits={path: text for path, text in timed.items() if on_disk(path) != text},
        origin=f"row {index} of the sweep",
        about=f"Row {index} of the sweep: {in_words(row)}.",
        robust=live.robust,
        has_tensors=problem_of is not None and has_tensors(problem_of(row).args),
    )
