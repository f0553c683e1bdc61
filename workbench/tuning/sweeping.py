"""Setting a sweep up: its space, its stations, its statistics and its place in a history."""

import time
import warnings
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypedDict

from workbench import errors
from workbench.compiler.pool import pool_size
from workbench.data.configs import UNDEFINED
from workbench.device.devices import DeviceChoice
from workbench.inspection.inspecting import default_inspector
from workbench.inspection.targets import find_target
from workbench.measure import describing
from workbench.measure.sampling import with_mode
from workbench.results.history import database_at
from workbench.sanitizer.robustness import Robust, robust_names
from workbench.settings import options
from workbench.settings.options import Settings
from workbench.shader import provenance
from workbench.shader.kernel import Kernel
from workbench.shader.recipes import CHOICES, choice
from workbench.shader.specializing import role, settings_of, unknown_key
from workbench.system.threads import progress_bar
from workbench.tuning.baselines import Baselines
from workbench.tuning.building import Builder
from workbench.tuning.cluster import cluster_stations
from workbench.tuning.contenders import Contender
from workbench.tuning.journal import Journal
from workbench.tuning.ledger import Ledger, Live, Register
from workbench.tuning.posing import Problems
from workbench.tuning.pruning import Inspector, Prune
from workbench.tuning.rows import SETTLED, Row
from workbench.tuning.spaces import Space, as_budget, rules_in
from workbench.tuning.stations import LocalStation, Station
from workbench.tuning.strategies import strategy_for
from workbench.tuning.sweep_result import Sweep
from workbench.tuning.tuner import Tuner
from workbench.tuning.vetting import Vetting, vetting_for
from workbench.workload.replay_devices import replay_choice
from workbench.workload.running import dispatch_timeout
from workbench.workload.steps import groups_of
from workbench.workload.workload import Workload


class SweepOptions(TypedDict, total=False):
    """The keyword arguments that say how a sweep proceeds."""

    where: Any
    strategy: str
    budget: Any
    seed: int
    prune: Prune
    target: DeviceChoice
    store: Any
    """A `History`, or the path of one."""
    fresh: bool
    sanitize: bool | None
    robust: Robust
    client: Any
    progress: bool | Callable[[Sweep, int], None]
    mode: str | None
    device: DeviceChoice
    timeout_s: float | None


def run_sweep(workload: Workload, axes: Any, how: SweepOptions, register: Register) -> Sweep:
    """Check and time the workload at each point of a space. Without data, only compile it."""
    errors.refuse_unknown(how, SweepOptions.__annotations__)
    name, shader = workload.name, workload.shader
    pose = None if workload.posed is None else workload.problem_at
    rules = rules_in(how.get("where"))
    if axes is None and workload.default_space is not None:
        axes, own_rules = workload.default_space()
        rules = [*own_rules, *rules]
    if how.get("client") is None:
        device = replay_choice(workload.captured_on, how.get("device"), options.current())
        how = how | {"device": device}
    space, budget = Space(axes, rules), as_budget(how.get("budget"))
    problem_keys = _problem_keys(shader, space, workload.size_keys)
    settings = with_mode(options.current(), how.get("mode"))
    timeout_s = dispatch_timeout(how.get("timeout_s"), settings)
    vetting = vetting_for(how.get("sanitize"), how.get("robust"), settings)
    if robust_names(vetting.robust):  # An overrun that is allowed must also be contained.
        settings = {**settings, "vulkan.robust_access": True}
    inspector = _inspector(how, timed=pose is not None)
    stations = (
        _stations(how, settings, timeout_s) if pose and not find_target(how.get("device")) else []
    )
    problems = Problems(shader, space, problem_keys, pose) if pose and stations else None
    searches = [
        strategy_for(how.get("strategy", "grid"), space, how.get("seed", 0))
        for _ in range(len(stations) or 1)
    ]
    live = Live(
        workload=workload,
        problem_of=(lambda config: problems.of(config).problem) if problems else None,
        register=register,
        target=inspector.target if inspector else None,
        timeout_s=timeout_s,
        robust=vetting.robust,
    )
    origin: provenance.Provenance = stations[0].origin if stations else {"options": dict(settings)}
    own_keys = [key for key in space.axes if key not in problem_keys]
    start = [_value_in(shader, key) for key in own_keys]
    result = Sweep(
        ledger=Ledger(keys=list(space.axes), problem_keys=problem_keys, start=start, live=live),
        name=name,
        provenance=provenance.of_shader(shader) | origin,
        times_s={"building": 0.0},
    )
    journal = None
    if how.get("store") is not None:
        journal = Journal(
            database_at(how["store"]),
            result,
            problems,
            timeout_s=timeout_s,
            prune=how.get("prune"),
            fresh=how.get("fresh", False),
        )
    builder = Builder(shader, own_keys, pool_size(settings))
    total = int(min(space.most_points, budget.trials)) * len(searches)
    progress, started = how.get("progress", True), time.perf_counter()
    with progress_bar(total, name, progress is True) as bar:

        def announce() -> None:
            bar.update(len(result) - bar.n)
            if callable(progress):
                progress(result, total)

        try:
            for index, search in enumerate(searches):
                baselines = None
                if problems is not None:
                    baselines = Baselines(
                        result.ledger, problems, stations[index], vetting, journal
                    )
                Tuner(
                    result=result,
                    space=space,
                    search=search,
                    budget=budget,
                    builder=builder,
                    baselines=baselines,
                    inspector=inspector,
                    journal=journal,
                    announce=announce,
                    say=bar.set_postfix_str,
                ).run()
        except KeyboardInterrupt:
            result.interrupted = True
        except errors.UnreachableError as fault:
            if not len(result):
                raise
            result.interrupted, result.why_interrupted = True, str(fault)
    result.times_s["total"] = time.perf_counter() - started
    result.times_s["measuring"] = sum(each.device_s for each in stations)
    if rested_s := sum(each.rested_s for each in stations):
        result.times_s["resting"] = rested_s
    if problems is not None:
        result.provenance |= _winning_problem(result, problems)
    if journal is not None:
        with suppress(KeyboardInterrupt):
            result.inspect_winners()
        journal.close()
    if result.why_not_stored:
        warnings.warn(
            f"The sweep of {name} is not wholly stored. {result.why_not_stored} The result has all "
            "its rows: keep it with History(path).add(result).",
            stacklevel=3,
        )
    if result.why_interrupted:
        warnings.warn(f"The sweep of {name} ended early. {result.why_interrupted}", stacklevel=3)
    elif problems is not None and vetting.whom == "finalists" and how.get("client") is None:
        reopen = partial(LocalStation, how.get("device"), settings, timeout_s)
        result.vet = partial(_vet_afterwards, result, problems, vetting, reopen, journal)
    return result


def _vet_afterwards(
    sweep: Sweep,
    problems: Problems,
    vetting: Vetting,
    reopen: Callable[[], Station],
    journal: Journal | None,
    row: Row,
) -> None:
    """Sanitize a row of a sweep that has ended, and so has let go of its device."""
    ledger, station = sweep.ledger, reopen()
    config, given = ledger.config(row), ledger.baseline_of(row)
    if given is not None and given.status in SETTLED:
        vetting.sanitize(station, Contender(given, workload=problems.as_given(config)))
    workload = problems.workload(sweep.shader_for(config), config)
    vetting.vet(station, Contender(row, workload=workload), given)
    if journal is not None:
        sweep.inspect_winners()
        journal.amend(row)


def _value_in(shader: Kernel, key: Any) -> Any:
    """The given shader's own value for a key of the space."""
    recipe = shader.recipe
    known = settings_of(shader) | {"subgroup_size": shader.subgroup_size}
    built = {"optimize": recipe.optimize, "target_env": recipe.target_env}
    unset = UNDEFINED if role(shader, key) == "define" else None
    return known.get(key, built.get(str(key).removeprefix("compiler."), unset))


def _winning_problem(sweep: Sweep, problems: Problems) -> provenance.Provenance:
    """The winner's arguments and launch. Empty if there is none, or it cannot be built now."""
    with suppress(errors.WorkbenchError, KeyboardInterrupt):
        for row in sweep.ledger.winners()[:1]:
            config = sweep.ledger.config(row)
            steps = problems.workload(sweep.shader_for(config), config).steps()
            return describing.of_steps(steps, [groups_of(each) for each in steps])
    return {}


def _problem_keys(shader: Kernel, space: Space, sizes: Collection[Any] | None) -> list[Any]:
    """The keys that are nothing to the shader. Raises for one that is nothing at all."""
    for key, values in space.axes.items():
        if (option := str(key).removeprefix("compiler.")) in CHOICES:
            for value in values:
                choice(option, value)
    keys = [key for key in space.axes if role(shader, key) is None]
    for key in keys:
        if sizes is not None and key not in sizes:
            raise unknown_key(shader, key)
    return keys


def _inspector(how: SweepOptions, timed: bool) -> Inspector | None:
    """Where statistics come from, if they are wanted."""
    device, target, prune = how.get("device"), how.get("target"), how.get("prune")
    if only := find_target(device):
        other = None if find_target(target) == only else target
        errors.refuse_unused(
            f"device={device!r} is a target, which gives statistics and runs nothing.",
            target=other,
            client=how.get("client"),
            sanitize=how.get("sanitize") or None,
        )
        return Inspector(device, prune)
    if not timed:
        if target is None:
            raise errors.ArgumentError(
                "A sweep needs args to time the shader, or target= for statistics alone."
            )
        errors.refuse_unused(
            "without args, nothing runs.",
            client=how.get("client"),
            mode=how.get("mode"),
            sanitize=how.get("sanitize") or None,
            timeout_s=how.get("timeout_s"),
        )
    if target is None and prune is None:
        return None
    return Inspector(default_inspector(device) if target is None else target, prune)


def _stations(how: SweepOptions, settings: Settings, timeout_s: float) -> Sequence[Station]:
    if how.get("client") is not None:
        return cluster_stations(how["client"], how.get("device"), settings, timeout_s)
    return [LocalStation(how.get("device"), settings, timeout_s)]
