"""A sweep's problems: each is made once, for all the configurations that share it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from workbench.data.configs import UNDEFINED, Config, WatchedConfig, is_undefined
from workbench.errors import ArgumentError
from workbench.measure.describing import elements_in
from workbench.results.records import digest
from workbench.shader.kernel import Kernel
from workbench.shader.specializing import role, settings_of, unknown_key
from workbench.shader.templated import PACKING, reads_packing
from workbench.tuning.spaces import Space
from workbench.workload.problems import Pose, Problem
from workbench.workload.tensors import has_tensors
from workbench.workload.workload import Workload


class Posed(NamedTuple):
    """One of a sweep's problems, with the label that its rows carry."""

    problem: Problem
    label: str
    read: set[Any]
    """The keys that making it read."""
    elements: int


def _least(values: Sequence[Any]) -> Any:
    if any(map(is_undefined, values)):
        return UNDEFINED
    try:
        return min(values)
    except (TypeError, ValueError):  # They have no order of their own.
        return min(values, key=repr)


class Problems:
    """Makes a sweep's problems. Configurations share one unless a key that it reads differs."""

    def __init__(self, shader: Kernel, space: Space, problem_keys: list[Any], pose: Pose) -> None:
        self._shader, self._problem_keys, self._pose = shader, problem_keys, pose
        known, self._first = settings_of(shader), space.config(space.first)
        self._defaults = {
            key: known[key] if key in known else _least(values)
            for key, values in space.axes.items()
            if key not in problem_keys
        }
        """What the given shader is launched with, whatever order the space's values are in."""
        self._guessed = {
            key
            for key, value in self._defaults.items()
            if key not in known and not is_undefined(value)
        }
        self._made: dict[tuple[Any, ...], dict[str, Posed]] = {}
        self._refuse_unread(space)

    @property
    def first(self) -> Problem:
        return self.of(self._first).problem

    def fixed_launch(self) -> list[tuple[Any, Any]] | None:
        """Each step's size and groups on the first problem, if no key of the shader sets them."""
        watched = WatchedConfig(self._first)
        try:
            steps = Workload("", self._shader, watched, self.first).steps()
        except ArgumentError:
            return None
        is_fixed = watched.keys_read().issubset(self._problem_keys)
        return [(step.size, step.groups) for step in steps] if is_fixed else None

    def workload(self, shader: Kernel, config: Config) -> Workload:
        """A candidate on the problem of its configuration."""
        return Workload(shader.name, shader, config, self.of(config).problem)

    def as_given(self, config: Config) -> Workload:
        """The shader as it was given, at the problem size of this configuration."""
        own = Config({**config, **self._defaults})
        return Workload("the shader as given", self._shader, own, self.of(own).problem)

    def guessed_keys(self, given: Workload) -> list[Any]:
        """The keys that its inputs or its launch read, though the given shader has no value."""
        watched = WatchedConfig(given.config)
        Workload("", self._shader, watched, given.problem).steps()
        read = watched.keys_read() | self.of(given.config).read
        return [key for key in self._defaults if key in read and key in self._guessed]

    def of(self, config: Config) -> Posed:
        """The problem of one configuration."""
        for deciding, problems in self._made.items():
            if found := problems.get(repr([config[key] for key in deciding])):
                return found
        watched = WatchedConfig(config)
        problem, read = self._pose(watched), watched.keys_read()
        own = {k: v for k, v in config.items() if k in self._problem_keys or k in read}
        followed = [str(key) for key in own if key not in self._problem_keys]
        if not followed:
            problem = replace(
                problem, stand_in=(self._shader, Config({**config, **self._defaults, **own}))
            )
        elif problem.expect is None:
            raise ArgumentError(
                f"args depends on {', '.join(followed)}, which changes the shader, so the "
                "shader as it was given cannot be the reference. Pass expect= too."
            )
        posed = Posed(problem, digest(repr(own)), read, elements_in(problem.args))
        self._made.setdefault(tuple(own), {})[repr(list(own.values()))] = posed
        return posed

    def _refuse_unread(self, space: Space) -> None:
        """Raise for a key that is nothing to the shader, and that no function reads."""
        unread, recipe = set(self._problem_keys), self._shader.recipe
        is_for_tensors = PACKING in space.axes and role(self._shader, PACKING) == "parameter"
        is_own = PACKING in self._shader.parameters or reads_packing(recipe.content)
        if is_for_tensors and not is_own and not has_tensors(self.first.args):
            unread.add(PACKING)
        for point in (space.first, next(space.shuffled(0))):
            if not unread:
                return
            posed, watched = self.of(space.config(point)), WatchedConfig(space.config(point))
            workload = Workload("", self._shader, watched, posed.problem)
            for reader in (workload.steps, workload.work):
                with suppress(ArgumentError):
                    reader()
            unread -= posed.read | watched.keys_read()
        for key in unread:
            raise unknown_key(self._shader, key)
