"""What an explorer is about: a shader, and the problem that any variation of it is tried on."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from workbench.captures.dispatch import Dispatch, edited, problem_of
from workbench.compiler.build import Recipe, source_files
from workbench.data.configs import Config, in_words
from workbench.device.devices import DeviceChoice
from workbench.errors import WorkbenchError
from workbench.explorer.documents import on_disk
from workbench.explorer.state import GEOMETRY, OPTIONS, Setting
from workbench.registries.operators import Operator, definition_of
from workbench.runnables.shader import Shader
from workbench.sanitizer.robustness import Robust
from workbench.settings import options
from workbench.shader import specializing
from workbench.shader.arguments import triple
from workbench.shader.building import built, rebuilt
from workbench.shader.kernel import runnable
from workbench.tuning.sweep_result import Sweep
from workbench.workload.snapshots import Snapshots
from workbench.workload.tensors import has_tensors
from workbench.workload.workload import Launch, Standard, UsersCall, Workload, pose

Enter = Callable[[Shader, Config, Mapping[str, Any]], Workload]
"""Takes the shader, its configuration and the changed push constants."""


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
    given: UsersCall = field(default_factory=UsersCall)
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
    """A source that does not compile is there to be mended."""
    try:
        return of_shader(runnable(built(Shader, recipe)))
    except WorkbenchError:
        if isinstance(recipe.content, bytes):
            raise
        return Subject(recipe=recipe, compile=partial(built, Shader), shader=None)


def on_arguments(
    subject: Subject, args: Mapping[Any, Any], launch: Launch, standard: Standard
) -> Subject:
    snapshots = Snapshots()

    def enter(shader: Shader, config: Config, changed: Mapping[str, Any]) -> Workload:
        values = {**args, **changed}
        members = shader.interface.push_members
        config = Config({m.name: values[m.name] for m in members if m.name in values} | config)
        # A function gives new arrays each time, which shared snapshots would hold for ever.
        shared = None if callable(standard.get("expect")) else snapshots
        return Workload(shader.name, shader, config, pose(values, launch, standard, config, shared))

    given = UsersCall(args=args, standard=standard)
    return replace(subject, enter=enter, args=args, given=given, has_tensors=has_tensors(args))


def of_dispatch(dispatch: Dispatch, standard: Standard) -> Subject:
    dispatch.args  # noqa: B018 - raises now if it has no data
    return _on_dispatch(of_shader(dispatch.shader), partial(edited, dispatch), dispatch, standard)


def in_place_of(
    subject: Subject, dispatch: Dispatch, size: Any, groups: Any, standard: Standard
) -> Subject:
    """For a source that does not compile yet, and so cannot be fitted to the dispatch yet."""
    fit = partial(dispatch.with_shader, size=size, groups=groups)
    fitting = replace(subject, compile=lambda recipe: fit(subject.compile(recipe)).shader)
    return _on_dispatch(fitting, fit, dispatch, standard)


def _on_dispatch(
    subject: Subject, fit: Callable[[Shader], Dispatch], dispatch: Dispatch, standard: Standard
) -> Subject:
    def enter(shader: Shader, config: Config, _changed: Mapping[str, Any]) -> Workload:
        own = fit(shader)
        return Workload(shader.name, own.shader, config, problem_of(own, standard, config))

    given = UsersCall(dispatch=dispatch, standard=standard)
    return replace(subject, enter=enter, given=given, origin=f"dispatch {dispatch.index}")


def of_operator(
    op: Operator,
    shader: Shader,
    args: Mapping[str, Any] | None,
    standard: Standard,
    device: DeviceChoice,
) -> Subject:
    definition = definition_of(op)
    inputs = definition.inputs(**args) if args else op.sample(device)
    first = definition.problem(inputs, standard, specializing.settings_of(shader))

    def enter(shader: Shader, config: Config, _changed: Mapping[str, Any]) -> Workload:
        follows = callable(standard.get("expect"))
        problem = definition.problem(inputs, standard, config) if follows else first
        return Workload(shader.name, shader, config, problem)

    given = UsersCall(operator=op, args=args, standard=standard, device=device)
    return replace(of_shader(shader), enter=enter, given=given, has_tensors=has_tensors(first.args))


def of_row(sweep: Sweep, index: int) -> Subject:
    """The sweep's own shader and includes, with the row's values and the sweep's options set."""
    ledger, live = sweep.ledger, sweep.live
    shader, row, problem_of = live.shader, ledger.config(ledger.rows[index]), live.problem_of
    assert isinstance(shader, Shader)

    def enter(shader: Shader, config: Config, _changed: Mapping[str, Any]) -> Workload:
        assert problem_of is not None
        point = Config({key: config.get(key, value) for key, value in row.items()})
        problem = problem_of(point)
        if problem.stand_in and any(each.sound is False for each in ledger.baselines):
            problem = replace(problem, stand_in=None)  # An unsound shader is no reference.
        return Workload(shader.name, shader, Config(row | config), problem)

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
        given=live.given,
        settings=tuple(settings),
        edits={path: text for path, text in timed.items() if on_disk(path) != text},
        origin=f"row {index} of the sweep",
        about=f"Row {index} of the sweep: {in_words(row)}.",
        robust=live.robust,
        has_tensors=problem_of is not None and has_tensors(problem_of(row).args),
    )
