"""`explore`: from its arguments to an explorer."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from workbench.captures.capture import Capture
from workbench.device.devices import DeviceChoice, choose
from workbench.errors import ArgumentError
from workbench.explorer import subjects
from workbench.explorer.kept_work import WorkStore
from workbench.explorer.state import State
from workbench.explorer.subjects import Subject
from workbench.explorer.widgets.cells import in_cell
from workbench.explorer.widgets.explorer import Explorer
from workbench.inspection.inspecting import available_inspector
from workbench.registries.unconfigured import Unconfigured
from workbench.results.records import digest
from workbench.runnables.shader import Shader
from workbench.runnables.subjects import Launched, with_copied_data, workload_of
from workbench.settings import options
from workbench.shader.recipes import file_recipe
from workbench.shader.specializing import role, settings_of, unknown_key
from workbench.system.files import user_path, working_folder
from workbench.system.ipython import cell_id, in_kernel
from workbench.workload.problems import Standard, fixed_expect
from workbench.workload.replay_devices import replay_choice
from workbench.workload.snapshots import Snapshots
from workbench.workload.workload import WorkloadSpec

Keep = bool | str | os.PathLike[str] | None
_KEPT_IN = ".workbench"


def explore(
    shader: Shader | Launched | str | os.PathLike[str],
    args: Mapping[Any, Any] | Launched | None = None,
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
    """An interactive view of a shader or its file, or of anything else that runs.

    `size`, `groups`, `expect`, `flops` and `bytes` may be functions of the configuration, which
    includes the push constants. `choices` turns controls into lists. `watch` follows the file.
    `keep` says whether the work is kept on disk, or in which folder. In a notebook it is.
    """
    snapshots = Snapshots()
    fixed = expect if callable(expect) else fixed_expect(expect, snapshots)
    spec = WorkloadSpec(
        "explore",
        args=with_copied_data(args, snapshots),
        size=size,
        groups=groups,
        push=push,
        standard=Standard(expect=fixed, rtol=rtol, atol=atol, flops=flops, bytes=bytes),
        device=device,
        keys=list(choices or ()),
        # A function gives new arrays each time, which shared snapshots would hold for ever.
        snapshots=None if callable(expect) else snapshots,
    )
    if isinstance(shader, Capture):
        raise ArgumentError(
            "explore takes one dispatch, such as capture[0]. Try wb.browse(capture)."
        )
    if isinstance(shader, str | os.PathLike) and Path(shader).suffix == ".wbc":
        raise ArgumentError(f"{shader} names a capture, not a shader. Try wb.browse.")
    subject = _subject(with_copied_data(shader, snapshots), spec)
    if watch and (subject.recipe.path is None or not isinstance(subject.recipe.content, str)):
        raise ArgumentError("watch=True needs a shader that was loaded from a source file.")
    _check_choices(subject, choices or {})
    device = replay_choice(subject.captured_on, device, options.current())
    return in_cell(lambda: explorer_for(subject, choices, device, targets, watch, keep))


def _subject(given: Any, spec: WorkloadSpec) -> Subject:
    """What is explored. A file opens even if it does not compile, as it is there to be mended."""
    if isinstance(given, Unconfigured):
        source = subjects.of_recipe(given.recipe)
    elif isinstance(given, str | os.PathLike):
        source = subjects.of_recipe(file_recipe(user_path(given), {}))
    else:
        return subjects.of_workload(workload_of(given, spec))
    if source.shader is None:
        return subjects.of_broken_source(source, spec)
    return subjects.of_workload(workload_of(source.shader, spec))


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
    store, keep = None, in_kernel() if keep is None else keep
    if keep:
        root = Path(working_folder(), _KEPT_IN if keep is True else user_path(keep))
        store = WorkStore(root, recipe.name, recipe.path, cell_id(), digest(repr(recipe.content)))
    return Explorer(subject, state, choices or {}, store, watch, saved)
