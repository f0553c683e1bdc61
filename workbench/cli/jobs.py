"""Job files: a shader or an operator, its inputs and what to expect, in TOML."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from workbench.api.comparing import Comparison, compare
from workbench.api.compiling import How, load
from workbench.api.operators import Operator
from workbench.api.registry import registry
from workbench.api.shader import Shader
from workbench.api.sweeping import sweep
from workbench.execution.workspace import Step
from workbench.kernel import specializing
from workbench.measuring.measurement import Measurement
from workbench.model.errors import ArgumentError, suggest
from workbench.model.expressions import Config, evaluate
from workbench.model.files import read_toml
from workbench.tuning.sweep_result import Sweep

_SHADER_KEYS = {"shader": str, "constants": dict, "local_size": object, "subgroup_size": int}
_SHADER_KEYS |= {"size": object, "groups": object} | dict.fromkeys(How.__annotations__, object)
_JOB_KEYS = (
    _SHADER_KEYS | {"operator": str} | dict.fromkeys(("rtol", "atol", "flops", "bytes"), object)
)
_JOB_KEYS |= dict.fromkeys(
    ("sizes", "args", "expect", "options", "space", "sweep", "compare"), dict
)
_SWEEP_KEYS = dict.fromkeys(("where", "strategy", "budget", "seed", "prune", "target"), object)
_ARRAY_KEYS = {"file": str, "shape": object, "dtype": str, "fill": object, "seed": int}
_FUNCTIONS = {
    name: getattr(np, name) for name in ("sum", "cumsum", "exp", "sqrt", "transpose", "maximum")
}


def _checked(table: Any, allowed: Mapping[str, type], where: str) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise ArgumentError(f"{where} must be a table.")
    for key, value in table.items():
        if key not in allowed:
            raise ArgumentError(f"{where} has the unknown key {key!r}.{suggest(key, allowed)}")
        if not isinstance(value, allowed[key]):
            kind = "table" if allowed[key] is dict else allowed[key].__name__
            raise ArgumentError(f"{where}: {key} must be a {kind}, not {value!r}.")
    return table


@dataclass(frozen=True)
class Job:
    """Paths in the file are relative to it."""

    path: Path
    table: Mapping[str, Any]

    @classmethod
    def read(cls, path: Path) -> "Job":
        """A TOML file, or the bare name of an operator."""
        if not path.suffix and not path.exists():
            return cls(path, {"operator": registry.operator(str(path)).name})
        table = _checked(read_toml(path, ArgumentError), _JOB_KEYS, str(path))
        if not table.keys() & {"shader", "operator", "compare"}:
            raise ArgumentError(f'{path} needs shader = "FILE" or operator = "NAME".')
        sizes = table.get("sizes", {})
        for name, given in sizes.items():
            sizes[name] = evaluate(given, sizes) if isinstance(given, str) else given
        return cls(path, table)

    def profile(self) -> Measurement:
        if "operator" in self.table:
            return self._operator.profile(shader=self._own_shader(), **self._inputs())
        shader, args = self._shader(self.table), self._args()
        return shader.profile(args, **self._geometry(self.table, shader), **self._checking(args))

    def compare(self) -> Comparison:
        tables = {
            label: _checked(own, _SHADER_KEYS, f"{self.path}: [compare.{label}]")
            for label, own in self.table.get("compare", {}).items()
        }
        for label, own in tables.items():
            replaced = ("size", "groups") if own.keys() & {"size", "groups"} else ()
            tables[label] = {k: v for k, v in self.table.items() if k not in replaced} | own
        shaders = {label: self._shader(table) for label, table in tables.items()}
        if "operator" in self.table:
            return self._operator.compare(shaders=shaders or None, **self._inputs())
        if len(shaders) < 2:
            raise ArgumentError(
                f"{self.path} needs two [compare.LABEL] tables, or pass --baseline."
            )
        args = self._args()
        steps = {
            label: Step(shader, args, **self._geometry(tables[label], shader))
            for label, shader in shaders.items()
        }
        return compare(steps, **self._checking(args))

    def sweep(self, store: Path | None) -> Sweep:
        how: Any = _checked(self.table.get("sweep", {}), _SWEEP_KEYS, f"{self.path}: [sweep]") | {
            "store": store
        }
        space = self.table.get("space")
        if "operator" in self.table:
            inputs = self._inputs() or None
            return self._operator.sweep(space, inputs, shader=self._own_shader(), **how)
        shader, args = self._shader(self.table), self._args()
        known = specializing.settings_of(shader)
        geometry: dict[str, Any] = {
            key: lambda config, given=self.table[key]: self._number(given, known | config)
            for key in ("size", "groups")
            if key in self.table
        }
        return sweep(shader, space, args or None, **geometry, **self._checking(args), **how)

    @property
    def _operator(self) -> Operator:
        return registry.operator(self.table["operator"])

    def _inputs(self) -> dict[str, Any]:
        sizes = self.table.get("sizes")
        return self._args() or (self._operator.sample(**sizes) if sizes else {})

    def _own_shader(self) -> Shader | None:
        return self._shader(self.table) if "shader" in self.table else None

    def _shader(self, table: Mapping[str, Any]) -> Shader:
        if "shader" not in table:
            raise ArgumentError(f'{self.path} needs shader = "FILE".')
        how: Any = {key: table[key] for key in How.__annotations__ if key in table}
        folders = how.get("include_dirs", [])
        how["include_dirs"] = [
            self._beside(each) for each in ([folders] if isinstance(folders, str) else folders)
        ]
        name = table["shader"]
        if not self._beside(name).exists() and name in registry:
            changes = {key: how[key] for key in ("optimize", "target_env", "passes") if key in how}
            shader = registry[name].configure(
                how.get("defines", {}) | how.get("parameters", {}) | changes
            )
        else:
            shader = load(self._beside(name), **how)
        constants = {_key(key): value for key, value in table.get("constants", {}).items()}
        return shader.specialize(
            constants, local_size=table.get("local_size"), subgroup_size=table.get("subgroup_size")
        )

    def _beside(self, name: str) -> Path:
        return self.path.parent / Path(name.replace("\\", "/")).expanduser()

    def _number(self, given: Any, names: Mapping[str, Any] | None = None) -> Any:
        """A number, a list of them, or arithmetic over [sizes] and `names`."""
        if isinstance(given, list):
            return [self._number(each, names) for each in given]
        known = Config({**self.table.get("sizes", {}), **(names or {})})
        return evaluate(given, known, _FUNCTIONS) if isinstance(given, str) else given

    def _geometry(self, table: Mapping[str, Any], shader: Shader) -> dict[str, Any]:
        known = specializing.settings_of(shader)
        return {key: self._number(table[key], known) for key in ("size", "groups") if key in table}

    def _args(self) -> dict[Any, Any]:
        items = enumerate(self.table.get("args", {}).items())
        return {
            _key(name): self._value(given, f"args.{name}", seed, {})
            for seed, (name, given) in items
        }

    def _checking(self, args: Mapping[Any, Any]) -> dict[str, Any]:
        numbers = {
            key: self._number(self.table.get(key)) for key in ("rtol", "atol", "flops", "bytes")
        }
        expected = self.table.get("expect", {}).items()
        expect = {
            _key(name): self._value(given, f"expect.{name}", 0, args) for name, given in expected
        }
        return numbers | {"expect": expect or None}

    def _value(self, given: Any, name: str, seed: int, names: Mapping[Any, Any]) -> Any:
        if not isinstance(given, dict):
            return self._number(given, names)
        where = f"{self.path}: {name}"
        spec = _checked(given, _ARRAY_KEYS, where)
        try:
            if "file" in spec:
                return np.load(self._beside(spec["file"]), allow_pickle=False)
            shape, dtype = self._number(spec["shape"]), np.dtype(spec.get("dtype", "float32"))
            fill, generator = spec.get("fill", 0), np.random.default_rng(spec.get("seed", seed))
            if fill == "random":
                draw = (
                    generator.random(shape)
                    if dtype.kind == "f"
                    else generator.integers(0, 100, shape)
                )
                return draw.astype(dtype)
            if fill == "range":
                return np.arange(np.prod(shape), dtype=dtype).reshape(shape)
            return np.full(shape, self._number(fill), dtype)
        except KeyError:
            raise ArgumentError(f"{where} needs a shape or a file.") from None
        except (OSError, EOFError, TypeError, ValueError, OverflowError, MemoryError) as fault:
            raise ArgumentError(f"{where}: {fault}") from None


def _key(name: str) -> str | int:
    """TOML's keys are strings, but bindings and constants also go by number."""
    return int(name) if name.isdigit() else name
