"""Job files: a shader or an operator, its inputs and what to expect, in TOML."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from msgspec import structs

from workbench.cli.job_tables import ArrayTable, JobTable, ShaderTable, SweepTable
from workbench.cli.job_values import Sizes, array, number
from workbench.data.configs import Config
from workbench.errors import ArgumentError, refuse_unused
from workbench.measure import profiling
from workbench.measure.comparison import Comparison
from workbench.measure.fingerprints import Fingerprints
from workbench.registries.registry import register_tuned, registry
from workbench.results.records import validated
from workbench.runnables.compiling import load
from workbench.runnables.runnable import Runnable
from workbench.runnables.shader import Shader
from workbench.sanitizer.robustness import Robust
from workbench.shader.building import rebuilt
from workbench.shader.kernel import Kernel
from workbench.shader.recipes import How
from workbench.shader.specializing import settings_of
from workbench.system.files import read_toml, user_path
from workbench.tuning.sweep_result import Sweep
from workbench.tuning.sweeping import SweepOptions, run_sweep
from workbench.workload.problems import Launch, Problem, Standard, pose
from workbench.workload.steps import Step
from workbench.workload.workload import Workload, WorkloadSpec


class JobFile(Runnable):
    """A TOML file, or the bare name of an operator. Paths in the file are relative to it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        is_file = bool(path.suffix) or path.exists()
        given = read_toml(path, ArgumentError) if is_file else {"operator": str(path)}
        self.table = table = validated(given, JobTable, str(path), ArgumentError)
        self._sweep = validated(table.sweep, SweepTable, f"{path}: [sweep]", ArgumentError)
        self.candidates = {
            label: table.under(
                validated(own, ShaderTable, f"{path}: [compare.{label}]", ArgumentError)
            )
            for label, own in (table.compare or {}).items()
        }
        if not (table.shader or table.operator or self.candidates):
            raise ArgumentError(f'{path} needs shader = "FILE" or operator = "NAME".')
        self._operator = registry.operator(table.operator) if table.operator else None
        for each in (table, *self.candidates.values()) if self._operator else ():
            refuse_unused(
                f"the operator in {path} has its own launch.", size=each.size, groups=each.groups
            )
        self._sizes = dict(Sizes(table.sizes, {}))

    def workload(self, spec: WorkloadSpec) -> Workload:
        """The job's shader on the job's data. The spec's shader may be a candidate's label."""
        spec.refuse_launch(f"{self.path} has its own launch.")
        refuse_unused(f"{self.path} has its own.", args=spec.args)
        asked: Any = {key: value for key, value in spec.standard.items() if value is not None}
        is_candidate = isinstance(spec.shader, str)
        table = self.candidates[spec.shader] if is_candidate else self.table
        shader = self._shader(table) if is_candidate or spec.shader is None else spec.shader
        made = Workload("", shader, Config(), None, size_keys=self._sizes, source=self, spec=spec)
        if spec.purpose == "sweep":
            return self._swept(replace(made, name=shader.name), asked)
        problem = self._pose(Config(), {}, asked) if asked else self._problem
        if is_candidate and self._operator is None:
            problem = replace(problem, launch=self._launch(table))
        made = replace(made, posed=problem).with_shader(shader)
        return replace(made, name=spec.shader) if is_candidate else made

    def _swept(self, made: Workload, asked: Standard) -> Workload:
        """The workload with a problem for each configuration, or with none if it has no data."""
        posed = partial(self._pose, known=settings_of(made.shader), asked=asked)
        if self._operator is not None:
            own = self._operator.workload(WorkloadSpec("sweep", shader=made.shader))
            return replace(own, posed=posed, size_keys=None if self.table.args else own.size_keys)
        if self.table.args:
            return replace(made, posed=posed)
        unused = self.table.given("size", "groups", "rtol", "atol", "flops", "bytes")
        why = f"{self.path} has no [args], so nothing runs."
        refuse_unused(why, expect=self.table.expect or None, **unused)
        return replace(made, size_keys=())

    def compare(self) -> Comparison:
        """Time the job's candidates, or else its operator's own shaders, against the first."""
        if self._operator and not self.candidates:
            why = f"{self.path} has no [compare.LABEL], so the operator's own shaders are compared."
            refuse_unused(why, **self.table.given())
            shaders: Mapping[str, Any] = self._operator.ladder(None, None)
        elif len(shaders := {label: label for label in self.candidates}) < 2:
            raise ArgumentError(
                f"{self.path} needs two [compare.LABEL] tables, or pass --baseline."
            )
        specs = {label: WorkloadSpec("measure", shader=each) for label, each in shaders.items()}
        return profiling.compare({label: self.workload(each) for label, each in specs.items()})

    def sweep(
        self, store: Path | None, fresh: bool, sanitize: bool | None, robust: Robust
    ) -> Sweep:
        table, own, workload = self.table, self._sweep, self.workload(WorkloadSpec("sweep"))
        space = {_key(key): values for key, values in (table.space or {}).items()} or None
        known = settings_of(workload.shader)
        texts = [own.where] if isinstance(own.where, str) else own.where
        where = [
            lambda config, text=text: number(text, config, known, self._sizes_in(config))
            for text in texts
        ]
        search: Any = structs.asdict(own) | {"where": where}
        how = SweepOptions(store=store, fresh=fresh, sanitize=sanitize, robust=robust) | search
        return run_sweep(workload, space, how, register_tuned)

    def fingerprint(self) -> str:
        """A digest of the work done. Two runs can be compared only if it is the same.

        A launch may change with its shader, as long as a check shows that the work is still done.
        """
        problem = self._problem
        work = list(problem.expect) if problem.expect else self.table.given("size", "groups")
        return Fingerprints().of_data([problem.args, self._sizes, work])

    @cached_property
    def _problem(self) -> Problem:
        """The problem at the file's own sizes, which all its candidates share."""
        return self._pose(Config(), {}, {})

    def _pose(self, config: Config, known: Mapping[Any, Any], asked: Standard) -> Problem:
        """The problem in one configuration. `known` are the shader's own settings."""
        args = self._args(config)
        if self._operator is None:
            return pose(args, self._launch(self.table), self._standard(known, args) | asked, config)
        definition = self._operator.definition
        if args:
            inputs = definition.inputs(**args)
        else:
            swept = {key: config[key] for key in definition.sizes if key in config}
            inputs = definition.sample(None, {**self._sizes_in(config), **swept})
        spec = WorkloadSpec("measure", standard=self._standard(known, inputs) | asked)
        return definition.problem(inputs, spec, config)

    def _standard(self, known: Mapping[Any, Any], args: Mapping[Any, Any]) -> Standard:
        """The file's expected values, tolerances and work. [expect] may name `args`."""
        table = self.table

        def expect(config: Config) -> dict[Any, Any] | None:
            return {
                _key(n): self._value(v, f"expect.{n}", 0, config, args)
                for n, v in table.expect.items()
            }

        def work(given: Any) -> Any:
            if given is None:
                return None
            return lambda config: number(given, self._sizes_in(config), config, known)

        return Standard(
            expect=expect if table.expect else None,
            rtol=number(table.rtol, self._sizes),
            atol=number(table.atol, self._sizes),
            flops=work(table.flops),
            bytes=work(table.bytes),
        )

    def _launch(self, table: ShaderTable) -> Launch:
        def launch(shader: Kernel, args: Mapping[Any, Any], config: Config) -> list[Step]:
            names = (settings_of(shader), config, self._sizes_in(config))
            size, groups = number(table.size, *names), number(table.groups, *names)
            return [Step(shader, args, size=size, groups=groups)]

        return launch

    def _sizes_in(self, config: Config) -> Sizes:
        return Sizes(self.table.sizes, config)

    def _shader(self, table: ShaderTable) -> Shader:
        name = table.shader
        if name is not None and self._beside(name).exists():
            shader = self._loaded(name, table)
        elif self._operator is not None:
            shader = _reconfigured(self._operator.shader_for(name, None), table)
        elif name is None:
            raise ArgumentError(f'{self.path} needs shader = "FILE".')
        elif name in registry:
            shader = _reconfigured(registry[name], table)
        else:
            shader = self._loaded(name, table)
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
        folders = [folders] if isinstance(folders, str) else folders
        how["include_dirs"] = list(map(self._beside, folders))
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
        if isinstance(given, dict):
            given = validated(given, ArrayTable, where, ArgumentError)
        try:
            if isinstance(given, ArrayTable):
                return array(given, seed, sizes, self._beside)
            return number(given, args, sizes)
        except ArgumentError as fault:
            raise ArgumentError(f"{where}: {fault}") from None


def _reconfigured(shader: Shader, table: ShaderTable) -> Shader:
    """A registered shader, with the job's changes."""
    refuse_unused(
        f"{shader.name} is a registered shader.",
        **table.given("include_dirs", "language", "hlsl_16bit", "entry"),
    )
    how = table.given("optimize", "target_env", "passes")
    shader = shader.configure((table.defines or {}) | (table.parameters or {}) | how)
    return rebuilt(shader, replace(shader.recipe, name=table.name)) if table.name else shader


def _key(name: str) -> str | int:
    """TOML's keys are strings, but bindings and constants also go by number."""
    return int(name) if name.isdecimal() else name
