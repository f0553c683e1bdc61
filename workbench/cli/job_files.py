"""Job files: a shader or an operator, its inputs and what to expect, in TOML."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from workbench.api.sweeping import sweep_shader
from workbench.cli.job_tables import ArrayTable, JobTable, ShaderTable, SweepTable
from workbench.cli.job_values import Sizes, array, number
from workbench.data.configs import Config
from workbench.errors import ArgumentError, refuse_unused
from workbench.measure import profiling
from workbench.measure.comparison import Comparison
from workbench.measure.fingerprints import Fingerprints
from workbench.measure.measurement import Measurement
from workbench.registries.operators import definition_of, ladder_of, shader_of, sweep_operator
from workbench.registries.registry import registry
from workbench.results.records import validated
from workbench.runnables.compiling import load
from workbench.runnables.shader import Shader
from workbench.sanitizer.robustness import Robust
from workbench.sanitizer.soundness import Soundness
from workbench.sanitizer.subgroups.sizes import SubgroupSizes, sanitize_at
from workbench.shader.building import rebuilt
from workbench.shader.kernel import Kernel
from workbench.shader.recipes import How
from workbench.shader.specializing import settings_of
from workbench.system.files import read_toml, user_path
from workbench.tuning.sweep_result import Sweep
from workbench.tuning.sweeping import Tuning
from workbench.workload.steps import Step
from workbench.workload.workload import Launch, Problem, Standard, Workload, pose


class JobFile:
    """A TOML file, or the bare name of an operator. Paths in the file are relative to it."""

    def __init__(self, path: Path) -> None:
        self.path, self.is_file = path, bool(path.suffix) or path.exists()
        given = read_toml(path, ArgumentError) if self.is_file else {"operator": str(path)}
        self.table = table = validated(given, JobTable, str(path), ArgumentError)
        self._sweep = validated(table.sweep, SweepTable, f"{path}: [sweep]", ArgumentError)
        self._candidates = {
            label: table.under(
                validated(own, ShaderTable, f"{path}: [compare.{label}]", ArgumentError)
            )
            for label, own in (table.compare or {}).items()
        }
        if not (table.shader or table.operator or self._candidates):
            raise ArgumentError(f'{path} needs shader = "FILE" or operator = "NAME".')
        self._operator = registry.operator(table.operator) if table.operator else None
        for each in (table, *self._candidates.values()) if self._operator else ():
            refuse_unused(
                f"the operator in {path} has its own launch.", size=each.size, groups=each.groups
            )
        self._sizes = dict(Sizes(table.sizes, {}))

    def profile(self) -> Measurement:
        return profiling.profile(self._own_workload())

    def sanitize(self, robust: Robust, sizes: SubgroupSizes = None) -> list[Soundness]:
        """The job's shader, or else each of its candidates."""
        workloads = self._workloads().values() if self._candidates else [self._own_workload()]
        return [
            sanitize_at(profiling.own_bench(None, None), each, robust, sizes) for each in workloads
        ]

    def compare(self) -> Comparison:
        if self._operator and not self._candidates:
            why = f"{self.path} has no [compare.LABEL], so the operator's own shaders are compared."
            refuse_unused(why, **self.table.given())
            pairs = ladder_of(self._operator, None, None).items()
            return profiling.compare({n: self._workload(s, self._problem, n) for n, s in pairs})
        if len(self._candidates) < 2:
            raise ArgumentError(
                f"{self.path} needs two [compare.LABEL] tables, or pass --baseline."
            )
        return profiling.compare(self._workloads())

    def _own_workload(self) -> Workload:
        return self._workload(self._shader(self.table), self._problem)

    def _workloads(self) -> dict[str, Workload]:
        workloads = {}
        for label, table in self._candidates.items():
            problem = (
                self._problem
                if self._operator
                else replace(self._problem, launch=self._launch(table))
            )
            workloads[label] = self._workload(self._shader(table), problem, label)
        return workloads

    def sweep(
        self, store: Path | None, fresh: bool, sanitize: bool | None, robust: Robust
    ) -> Sweep:
        table, own, shader = self.table, self._sweep, self._shader(self.table)
        space = {_key(key): values for key, values in (table.space or {}).items()} or None
        known = settings_of(shader)
        texts = [own.where] if isinstance(own.where, str) else own.where
        where = [
            lambda config, text=text: number(text, config, known, self._sizes_in(config))
            for text in texts
        ]
        how = Tuning(
            where=where,
            strategy=own.strategy,
            budget=own.budget,
            seed=own.seed,
            prune=own.prune,
            target=own.target,
            store=store,
            fresh=fresh,
            sanitize=sanitize,
            robust=robust,
        )
        if self._operator:
            inputs, standard = self._args if table.args else None, self._standard(known)
            sizes = None if table.args else lambda config: dict(self._sizes_in(config))
            return sweep_operator(self._operator, space, inputs, shader, standard, how, sizes)
        if not table.args:
            unused = table.given("size", "groups", "rtol", "atol", "flops", "bytes")
            refuse_unused(
                f"{self.path} has no [args], so nothing runs.",
                expect=table.expect or None,
                **unused,
            )
            return sweep_shader(shader, space, None, (), how)
        return sweep_shader(
            shader, space, lambda config: self._pose(config, known), table.sizes, how
        )

    def fingerprint(self) -> str:
        """Of the work done: two runs can be compared only if it is the same.

        A launch may change with its shader, as long as a check shows that the work is still done.
        """
        problem = self._problem
        work = list(problem.expect) if problem.expect else self.table.given("size", "groups")
        return Fingerprints().of_data([problem.args, self._sizes, work])

    @cached_property
    def _problem(self) -> Problem:
        if self._operator is None:
            return self._pose(Config(), {})
        definition = definition_of(self._operator)
        args = self._args(Config())
        inputs = definition.inputs(**args) if args else definition.sample(None, self._sizes)
        return definition.problem(inputs, self._standard({}, inputs), Config())

    def _workload(self, shader: Shader, problem: Problem, label: str | None = None) -> Workload:
        """Only a sweep changes a size, even if the shader has a setting of the same name."""
        own = {key: value for key, value in settings_of(shader).items() if key not in self._sizes}
        return Workload(label or shader.name, shader, Config(own), problem)

    def _pose(self, config: Config, known: Mapping[Any, Any]) -> Problem:
        args = self._args(config)
        return pose(args, self._launch(self.table), self._standard(known, args), config)

    def _standard(
        self, known: Mapping[Any, Any], args: Mapping[Any, Any] | None = None
    ) -> Standard:
        """`known` are the shader's own settings, and `args` what [expect] may name."""
        table = self.table

        def expect(config: Config) -> dict[Any, Any] | None:
            given = self._operator_inputs(config) if args is None else args
            return {
                _key(n): self._value(v, f"expect.{n}", 0, config, given)
                for n, v in table.expect.items()
            }

        def work(given: Any) -> Any:
            return (
                None
                if given is None
                else lambda config: number(given, self._sizes_in(config), config, known)
            )

        return Standard(
            expect=expect if table.expect else None,
            rtol=number(table.rtol, self._sizes),
            atol=number(table.atol, self._sizes),
            flops=work(table.flops),
            bytes=work(table.bytes),
        )

    def _operator_inputs(self, config: Config) -> Mapping[Any, Any]:
        assert self._operator is not None
        definition = definition_of(self._operator)
        swept = {key: config[key] for key in definition.sizes if key in config}
        return self._args(config) or definition.sample(None, {**self._sizes_in(config), **swept})

    def _launch(self, table: ShaderTable) -> Launch:
        def launch(shader: Kernel, args: Mapping[Any, Any], config: Config) -> list[Step]:
            names = (settings_of(shader), config, self._sizes_in(config))
            return [
                Step(
                    shader,
                    args,
                    size=number(table.size, *names),
                    groups=number(table.groups, *names),
                )
            ]

        return launch

    def _sizes_in(self, config: Config) -> Sizes:
        return Sizes(self.table.sizes, config)

    def _shader(self, table: ShaderTable) -> Shader:
        name = table.shader
        if name is not None and self._beside(name).exists():
            shader = self._loaded(name, table)
        elif self._operator is not None:
            shader = _reconfigured(shader_of(self._operator, name, None), table)
        elif name is None:
            raise ArgumentError(f'{self.path} needs shader = "FILE".')
        else:
            shader = (
                _reconfigured(registry[name], table)
                if name in registry
                else self._loaded(name, table)
            )
        constants = {_key(key): value for key, value in (table.constants or {}).items()}
        if not table.given("constants", "local_size", "subgroup_size"):
            return shader
        return shader.specialize(
            constants,
            local_size=number(table.local_size, self._sizes),
            subgroup_size=table.subgroup_size,
        )

    def _loaded(self, name: str, table: ShaderTable) -> Shader:
        how, folders = table.given(*How.__annotations__), table.include_dirs or []
        how["include_dirs"] = list(
            map(self._beside, [folders] if isinstance(folders, str) else folders)
        )
        return load(self._beside(name), **how)

    def _beside(self, name: str) -> Path:
        return self.path.parent / user_path(name.replace("\\", "/"))

    def _args(self, config: Config) -> dict[Any, Any]:
        items = enumerate(self.table.args.items())
        return {
            _key(name): self._value(given, f"args.{name}", seed, config, {})
            for seed, (name, given) in items
        }

    def _value(
        self, given: Any, name: str, seed: int, config: Config, args: Mapping[Any, Any]
    ) -> Any:
        where, sizes = f"{self.path}: {name}", self._sizes_in(config)
        table = (
            validated(given, ArrayTable, where, ArgumentError) if isinstance(given, dict) else None
        )
        try:
            return (
                number(given, args, sizes)
                if table is None
                else array(table, seed, sizes, self._beside)
            )
        except ArgumentError as fault:
            raise ArgumentError(f"{where}: {fault}") from None


def _reconfigured(shader: Shader, table: ShaderTable) -> Shader:
    """A registered shader, with the job's changes."""
    refuse_unused(
        f"{shader.name} is a registered shader.",
        **table.given("include_dirs", "language", "hlsl_16bit", "entry"),
    )
    changes = (
        (table.defines or {})
        | (table.parameters or {})
        | table.given("optimize", "target_env", "passes")
    )
    shader = shader.configure(changes)
    return rebuilt(shader, replace(shader.recipe, name=table.name)) if table.name else shader


def _key(name: str) -> str | int:
    """TOML's keys are strings, but bindings and constants also go by number."""
    return int(name) if name.isdecimal() else name
