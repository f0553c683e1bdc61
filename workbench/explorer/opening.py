"""`explore`: from its arguments to an explorer."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from workbench.captures.capture import Capture
from workbench.captures.dispatch import Dispatch, dispatch_among, replay_device
from workbench.device.devices import DeviceChoice, choose
from workbench.errors import ArgumentError, refuse_unused
from workbench.explorer import subjects
from workbench.explorer.keeping import Shelf
from workbench.explorer.state import State
from workbench.explorer.subjects import Subject
from workbench.explorer.widgets.cells import in_cell
from workbench.explorer.widgets.explorer import Explorer
from workbench.inspection.inspecting import available_inspector
from workbench.registries.entries import cell_id
from workbench.registries.operators import Operator, shader_of
from workbench.registries.unconfigured import Unconfigured
from workbench.results.records import digest
from workbench.runnables.shader import Shader
from workbench.settings import options
from workbench.shader.recipes import file_recipe
from workbench.shader.specializing import role, settings_of, unknown_key
from workbench.system.files import user_path, working_folder
from workbench.system.ipython import in_kernel
from workbench.workload.snapshots import Snapshots
from workbench.workload.workload import Standard, fixed_expect, one_dispatch

Keep = bool | str | os.PathLike[str] | None
_KEPT_IN = ".workbench"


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
    keep: Keep = None,
) -> Explorer:
    """An interactive view of a shader or its file, a dispatch, or an operator and its inputs.

    `size`, `groups`, `expect`, `flops` and `bytes` may be functions of the configuration, which
    includes the push constants. `choices` turns controls into lists. `watch` follows the file.
    `keep` says whether the work is kept on disk, or in which folder. In a notebook it is.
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
    if isinstance(shader, str | os.PathLike) and Path(shader).suffix == ".wbc":
        raise ArgumentError(f"{shader} names a capture, not a shader. Try wb.browse.")
    if isinstance(shader, Operator):
        refuse_unused("an operator has its own launch.", size=size, groups=groups, push=push)
        if isinstance(values, Dispatch):
            raise ArgumentError("A dispatch takes a shader in its place, not an operator.")
        own = shader_of(shader, None, device)
        subject = subjects.of_operator(shader, own, values, standard, device)
    else:
        subject = _subject(shader, values, size, groups, push, standard)
    if watch and (subject.recipe.path is None or not isinstance(subject.recipe.content, str)):
        raise ArgumentError("watch=True needs a shader that was loaded from a source file.")
    _check_choices(subject, choices or {})
    if subject.given.dispatch is not None:
        device = replay_device(subject.given.dispatch, device)
    return in_cell(lambda: explorer_for(subject, choices, device, targets, watch, keep))


def _subject(
    given: Any, args: Any, size: Any, groups: Any, push: Any, standard: Standard
) -> Subject:
    if isinstance(given, Unconfigured):
        subject, given = subjects.of_recipe(given.recipe), None
    elif isinstance(given, Shader | Dispatch):
        subject = subjects.of_shader(given.shader if isinstance(given, Dispatch) else given)
    elif not isinstance(given, str | os.PathLike):
        raise ArgumentError(
            "explore takes one shader or its file, an operator or a dispatch, "
            f"not a {type(given).__name__}."
        )
    else:
        subject = subjects.of_recipe(file_recipe(user_path(given), {}))
        given = subject.shader
    if given is None and isinstance(args, Dispatch):
        refuse_unused("a dispatch brings its own.", push=push)
        return subjects.in_place_of(subject, args, size, groups, standard)
    if (dispatch := dispatch_among(given, args, size, groups, push)) is not None:
        return subjects.of_dispatch(dispatch, standard)
    if args is None:
        refuse_unused(
            "without args, nothing runs.", size=size, groups=groups, push=push, **standard
        )
        return subject
    return subjects.on_arguments(subject, args, one_dispatch(size, groups, push), standard)


def _check_choices(subject: Subject, choices: Mapping[Any, Any]) -> None:
    if (shader := subject.shader) is None:
        return
    pushed = {member.name for member in shader.interface.push_members} & subject.args.keys()
    for key in choices.keys() - settings_of(shader).keys() - pushed:
        if role(shader, key) not in ("define", "parameter"):
            raise ArgumentError(f"choices has no control to apply to. {unknown_key(shader, key)}")


def explorer_for(
    subject: Subject,
    choices: Mapping[Any, Iterable[Any]] | None = None,
    device: DeviceChoice = None,
    targets: DeviceChoice | Iterable[str] = None,
    watch: bool = False,
    keep: Keep = None,
    saved: Callable[[], None] | None = None,
) -> Explorer:
    if targets is None:
        targets = available_inspector(device) or ()
    if isinstance(targets, int):
        targets = choose(targets, options.current()).choice
    recipe = subject.recipe
    state = State(
        source=recipe.content if isinstance(recipe.content, str) else "",
        edits=dict(subject.edits),
        settings=subject.settings,
        device=choose(device, options.current()).choice,
        targets=(targets,) if isinstance(targets, str) else tuple(targets),
    )
    shelf, keep = None, in_kernel() if keep is None else keep
    if keep:
        root = Path(working_folder(), _KEPT_IN if keep is True else user_path(keep))
        shelf = Shelf(root, recipe.name, recipe.path, cell_id(), digest(repr(recipe.content)))
    return Explorer(subject, state, choices or {}, shelf, watch, saved)
