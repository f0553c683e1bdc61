"""`explore`: from its arguments to the explorer's subject."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from workbench.api.compiling import load
from workbench.api.operators import Operator
from workbench.api.shader import Shader
from workbench.execution.workspace import Step
from workbench.inspection.inspecting import available_inspector
from workbench.measuring.checks import Tolerance
from workbench.measuring.profiling import Task
from workbench.model import options
from workbench.model.errors import ArgumentError
from workbench.model.expressions import Config, of_config
from workbench.views.attempts import Subject
from workbench.views.explorer import Explorer
from workbench.workers.devices import DeviceChoice, choose


def explore(
    shader: Shader | Operator | str | os.PathLike[str],
    args: Mapping[Any, Any] | None = None,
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
    """An interactive view of a shader, a shader's file, or an operator with its inputs as `args`.

    `size`, `groups`, `expect`, `flops` and `bytes` may be functions of the configuration, which
    includes the push constants. `choices` turns controls into lists. `watch` follows the file.
    """
    if isinstance(shader, Operator):
        problem = shader._problem(shader._inputs((), args) if args else shader.sample(device))
        op, chosen = shader, shader._shader(None, device)
        subject = Subject(
            shader=chosen,
            task=lambda s, *_: op._task(problem, s),
            args={},
            operator=op.name,
        )
    else:
        given = args or {}

        def task(built: Shader, config: Config, changed: Mapping[str, Any]) -> Task:
            values = {**given, **changed}
            pushed = {
                m.name: values[m.name] for m in built._interface.push_members if m.name in values
            }
            config = Config(pushed | config)
            step = Step(
                built,
                values,
                size=of_config(size)(config),
                groups=of_config(groups)(config),
                push=push,
            )
            return Task(
                name=built.name,
                steps=[step],
                expect=of_config(expect)(config),
                tolerance=Tolerance(rtol, atol),
                flops=of_config(flops)(config),
                bytes=of_config(bytes)(config),
            )

        chosen = shader if isinstance(shader, Shader) else load(shader)
        subject = Subject(shader=chosen, task=None if args is None else task, args=given)
    if watch and (chosen._recipe.path is None or not chosen.source):
        raise ArgumentError("watch=True needs a shader that was loaded from a source file.")
    watched = Path(chosen._recipe.path or "") if watch else None
    return explorer_for(subject, choices, device, targets, watched)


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
