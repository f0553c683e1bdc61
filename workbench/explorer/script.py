"""The Python that does what an attempt did."""

import inspect
from collections.abc import Mapping
from typing import Any

from workbench.captures.dispatch import Dispatch
from workbench.compiler import presets
from workbench.compiler.passes import default_passes
from workbench.compiler.presets import Preset
from workbench.data.configs import Config, arguments_for, is_undefined
from workbench.errors import ArgumentError
from workbench.explorer.attempts import Attempt
from workbench.explorer.documents import on_disk
from workbench.explorer.state import OPTIONS, PUSH
from workbench.registries.operators import Operator
from workbench.registries.registry import registry
from workbench.results.records import plain
from workbench.runnables.sequence import Sequence
from workbench.runnables.shader import Shader
from workbench.settings.backends import built_in
from workbench.shader.saving import beyond_arguments
from workbench.spirv.source_text import inlined
from workbench.workload.residents import Buffer
from workbench.workload.steps import Step, groups_of
from workbench.workload.workload import Workload, WorkloadSpec

_CONFIG = ["class Config(dict):", "    __getattr__ = dict.__getitem__", "", ""]


def python_for(attempt: Attempt) -> str:
    """A script that builds this shader and times it. Its first line says what it takes."""
    assert attempt.shader is not None
    script = _Script(attempt)
    source, body = script.building(attempt.shader)
    if attempt.workload is not None:
        body += script.timing(attempt.workload)
    targets = [each.target for each in attempt.inspections]
    body.append(f"inspections = [shader.inspect(target) for target in {targets!r}]")
    if chosen := _options_of(attempt):
        body = [f"with wb.option_context({_literal(chosen)}):", *(f"    {each}" for each in body)]
    names = ", ".join(dict.fromkeys(script.needs))
    head = [f"# It takes what your own call took: {names}."] if names else []
    head += ["import workbench as wb", "", *(_CONFIG if script.needs_config else ())]
    return "\n".join([*head, source, *script.calls, *body, ""])


def _options_of(attempt: Attempt) -> dict[str, Any]:
    """The options that were set in the explorer, and those in force that are no default."""
    used = attempt.result.options if attempt.result else {}
    defaults = {f"{b.name}.{k}": o.default for b in built_in() for k, o in b.options.items()}
    unusual = {key: used[key] for key in defaults if used.get(key, defaults[key]) != defaults[key]}
    return unusual | attempt.state.values(OPTIONS)


class _Script:
    """Writes the parts of a script, and notes which of the user's variables they take."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self.needs: list[str] = []
        self.needs_config = False
        self.calls: list[str] = []

    def building(self, shader: Shader) -> tuple[str, list[str]]:
        """The line that holds the source, and the lines that compile and specialize it."""
        recipe = shader.recipe
        text, folders = self._source(shader)
        optimizes = any(each.name == "optimize" for each in recipe.passes)
        how = _keywords(
            name=recipe.name,
            defines=recipe.defines or None,
            hlsl_16bit=recipe.hlsl_16bit or None,
            optimize=recipe.optimize if optimizes else None,
            target_env=recipe.target_env,
            entry=recipe.entry,
            language=recipe.language if recipe.language not in ("glsl", "spvasm") else None,
            include_dirs=folders,
        )
        # What the tensors decide, they decide again.
        interface, derived = shader.interface, shader.derived_constants
        named = zip(interface.constants, shader.constants.items(), strict=True)
        constants = {key: value for each, (key, value) in named if each.id not in derived}
        local_size = (
            shader.local_size if derived.keys().isdisjoint(interface.local_size_ids) else None
        )
        sizes = _keywords(local_size=local_size, subgroup_size=shader.subgroup_size)
        return f"source = {text}", [
            f"shader = wb.compile(source, {how}{self._passes(shader)})",
            f"shader = shader.specialize({_literal(constants)}, {sizes})",
        ]

    def timing(self, workload: Workload) -> list[str]:
        """The lines that check and time `shader` on the workload's data."""
        source, spec, config = workload.source, workload.spec, workload.config
        assert spec is not None
        work, tolerance = workload.work(), workload.problem.tolerance
        how = _keywords(
            rtol=tolerance.rtol,
            atol=tolerance.atol,
            flops=work.flops,
            bytes=work.bytes,
            device=self._attempt.state.device,
        )
        if (expect := spec.standard.get("expect")) is not None:
            how = f"expect={self._taken('expect', expect, config)}, {how}"
        step = workload.steps()[0]
        if isinstance(source, Operator):
            return self._timing_operator(source, workload, spec, how)
        if isinstance(source, Dispatch):
            replay = f"{source.as_python()}.with_shader(shader, groups={groups_of(step)})"
            return [f"measurement = {replay}.profile({how})"]
        if not isinstance(source, Shader):
            self.needs.append(name := type(source).__name__.lower())
            if isinstance(source, Step):
                name = "wb.Sequence([step])"
            elif isinstance(source, Sequence) and len({each.shader for each in source.steps}) > 1:
                at = workload.own_step(workload.steps())  # Its name may not tell it from another.
                name = f"sequence.with_shader(shader, step={at})"
            return [f"measurement = {name}.profile(shader=shader, {how})"]
        args = self._taken("args", spec.args, config)
        if pushed := self._attempt.state.values(PUSH):
            args += f" | {_literal(pushed)}"
        groups = groups_of(step) if isinstance(step.groups, Buffer) else step.groups
        launch = _keywords(size=step.size, groups=groups, push=step.push)
        return [f"measurement = shader.profile({args}, {launch}, {how})"]

    def _timing_operator(
        self, operator: Operator, workload: Workload, spec: WorkloadSpec, how: str
    ) -> list[str]:
        config, device, lines = workload.config, self._attempt.state.device, []
        if registry.operators.get(operator.name) is operator:
            lines.append(f"operator = wb.registry.operator({operator.name!r})")
        else:
            self.needs.append("operator")
        if spec.args:
            lines.append(f"inputs = {self._taken('args', spec.args, config)}")
        else:
            sizes = {key: config[key] for key in workload.size_keys or () if key in config}
            lines.append(f"inputs = operator.sample({_keywords(device=spec.device, **sizes)})")
        if all(value is None for value in spec.standard.values()):
            how = f"device={device!r}"
        return [*lines, f"measurement = operator.profile(**inputs, shader=shader, {how})"]

    def _taken(self, name: str, value: Any, config: Config) -> str:
        """An expression for the user's variable, which may be a function of the configuration."""
        self.needs.append(name)
        if not callable(value):
            return name
        positional, named = arguments_for(inspect.signature(value), config)
        self.needs_config |= bool(positional)
        words = [f"Config({_literal(each)})" for each in positional]
        words += [f"{key}={_literal(each)}" for key, each in named.items()]
        call = f"{name}({', '.join(words)})"
        self.calls.append(f"own_{name} = {call} if callable({name}) else {name}")
        return f"own_{name}"

    def _source(self, shader: Shader) -> tuple[str, list[str] | None]:
        """An expression for the source, and the folders in which it finds its includes."""
        recipe, sources = shader.recipe, shader.build.sources
        if sources is None:
            return f"bytes.fromhex({bytes(shader.build.compiled).hex()!r})", None
        text, folders = shader.source, [recipe.folder, *recipe.include_dirs]
        included = zip(sources.names[1:], sources.texts[1:], strict=True)
        if differing := [name for name, own in included if on_disk(name) != own]:
            if sources.choices or sources.apart:
                raise ArgumentError(f"No script can hold {differing[0]} as it is here. Save it.")
            text, folders = inlined(sources.flat), []
        if (note := beyond_arguments(shader)) != Preset():
            text = f"{presets.LINE.sub('', text)}\n// {presets.PREFIX}{note.text()}\n"
        text = text.replace("\\", "\\\\").replace('"', '\\"')
        return f'"""{text}"""', folders if folders and len(sources.names) > 1 else None

    def _passes(self, shader: Shader) -> str:
        """The argument `passes=`, if needed. Source passes have had their effect already."""
        recipe = shader.recipe
        passes = [each for each in recipe.passes if each.stage != "source"]
        if passes == default_passes() and not recipe.preset.passes:
            return ""
        words: list[str] = []
        for each in passes:
            if each.rewrite is None:
                words += map(repr, each.flags or [each.name])
            else:
                name = getattr(each.rewrite, "__name__", "")
                self.needs.append(name if name.isidentifier() else f"pass_{len(words)}")
                words.append(f"wb.spirv_pass({self.needs[-1]})")
        return f", passes=[{', '.join(words)}]"


def _keywords(**values: Any) -> str:
    return ", ".join(f"{key}={_literal(each)}" for key, each in values.items() if each is not None)


def _literal(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_literal(each)}" for key, each in value.items()) + "}"
    if isinstance(value, tuple):
        return f"({', '.join(map(_literal, value))}{',' * (len(value) == 1)})"
    if is_undefined(value):
        return "wb.UNDEFINED"
    said = repr(value if isinstance(value, bytes) else plain(value))
    return f"float({said!r})" if said in ("inf", "-inf", "nan") else said
