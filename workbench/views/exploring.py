"""`explore`: from its arguments to the explorer's subject."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from workbench.api.captures import Capture
from workbench.api.compiling import load
from workbench.api.dispatches import Dispatch, dispatch_among, edited, problem_of, python_of
from workbench.api.operators import Operator, definition_of, shader_of
from workbench.api.shader import Shader
from workbench.execution.snapshots import Snapshots
from workbench.inspection.inspecting import available_inspector
from workbench.kernel.kernel import interface_of, recipe_of
from workbench.kernel.specializing import role, settings_of, unknown_key
from workbench.measuring.problems import Entrant, Launch, Standard, fixed_expect, one_dispatch, pose
from workbench.model import options
from workbench.model.configs import Config
from workbench.model.errors import ArgumentError, refuse_unused
from workbench.views.attempts import Subject
from workbench.views.explorer import Explorer
from workbench.workers.devices import DeviceChoice, choose


def explore(
    shader: Shader | Operator | Dispatch | str | os.PathLike[str],
    args: Mapping[Any, Any] | Dispatch | None = None,
    size: Any = None,
    *,
    groups: Any = None,
    push: bytes | None = None,
    expect: Any = None,
    rtol: float | None = None,
    atol: float | None = None,
    flops: Any = None,
    bytes: Any = None,
    choices: Mapping[Any, Iterable[Any]] | None = None,
    device: DeviceChoice = None,
    targets: str | Iterable[str] | None = None,
    watch: bool = False,
) -> Explorer:
    """An interactive view of a shader or its file, a dispatch, or an operator and its inputs.

    `size`, `groups`, `expect`, `flops` and `bytes` may be functions of the configuration, which
    includes the push constants. `choices` turns controls into lists. `watch` follows the file.
    """
    snapshots = Snapshots()
    values: Any = args if isinstance(args, Dispatch) else snapshots.take(args)
    fixed = fixed_expect(expect, snapshots)
    standard = Standard(
        expect=expect if callable(expect) else fixed, rtol=rtol, atol=atol, flops=flops, bytes=bytes
    )
    if isinstance(shader, Capture):
        raise ArgumentError(
            "explore takes one dispatch, such as capture[0]. Try wb.browse(capture)."
        )
    chosen = shader if isinstance(shader, Shader | Operator | Dispatch) else load(shader)
    if (dispatch := dispatch_among(chosen, values, size, groups, push)) is not None:
        subject = _of_dispatch(dispatch, standard)
    elif isinstance(chosen, Operator):
        refuse_unused("an operator has its own launch.", size=size, groups=groups, push=push)
        subject = _of_operator(chosen, values, standard, device)
    else:
        assert isinstance(chosen, Shader)
        if values is None:
            refuse_unused(
                "without args, nothing runs.", size=size, groups=groups, push=push, **standard
            )
            subject = Subject(shader=chosen, entrant=None, args={})
        else:
            subject = _of_shader(chosen, values, one_dispatch(size, groups, push), standard)
    path = recipe_of(subject.shader).path
    if watch and (path is None or not subject.shader.source):
        raise ArgumentError("watch=True needs a shader that was loaded from a source file.")
    pushed = {member.name for member in interface_of(subject.shader).push_members}
    for key in (
        (choices or {}).keys() - settings_of(subject.shader).keys() - (pushed & subject.args.keys())
    ):
        if role(subject.shader, key) not in ("define", "parameter"):
            raise ArgumentError(
                f"choices has no control to apply to. {unknown_key(subject.shader, key)}"
            )
    return explorer_for(subject, choices, device, targets, Path(path or "") if watch else None)


def _of_shader(
    shader: Shader, args: Mapping[Any, Any], launch: Launch, standard: Standard
) -> Subject:
    snapshots = Snapshots()

    def entrant(built: Shader, config: Config, changed: Mapping[str, Any]) -> Entrant:
        values = {**args, **changed}
        pushed = {
            m.name: values[m.name] for m in interface_of(built).push_members if m.name in values
        }
        config = Config(pushed | config)
        return Entrant(built.name, built, config, pose(values, launch, standard, config, snapshots))

    return Subject(shader=shader, entrant=entrant, args=args)


def _of_dispatch(dispatch: Dispatch, standard: Standard) -> Subject:
    dispatch.args  # noqa: B018 - raises now if it has no data

    def entrant(built: Shader, config: Config, _changed: Mapping[str, Any]) -> Entrant:
        own = edited(dispatch, built)
        return Entrant(built.name, own.shader, config, problem_of(own, standard, config))

    return Subject(shader=dispatch.shader, entrant=entrant, args={}, dispatch=python_of(dispatch))


def _of_operator(
    op: Operator, args: Mapping[str, Any] | None, standard: Standard, device: DeviceChoice
) -> Subject:
    definition, shader = definition_of(op), shader_of(op, None, device)
    inputs = definition.inputs(**args) if args else op.sample(device)
    first = definition.problem(inputs, standard, settings_of(shader))

    def entrant(built: Shader, config: Config, _changed: Mapping[str, Any]) -> Entrant:
        follows = callable(standard.get("expect"))
        return Entrant(
            built.name,
            built,
            config,
            definition.problem(inputs, standard, config) if follows else first,
        )

    return Subject(shader=shader, entrant=entrant, args={}, operator=op.name)


def explorer_for(
    subject: Subject,
    choices: Mapping[Any, Iterable[Any]] | None = None,
    device: DeviceChoice = None,
    targets: str | Iterable[str] | None = None,
    watched: Path | None = None,
) -> Explorer:
    info = choose(device, options.current()).info
    if targets is None:
        targets = available_inspector(device) or ()
    listed = (targets,) if isinstance(targets, str) else tuple(targets)
    return Explorer(subject, choices or {}, info.name, listed, watched)
