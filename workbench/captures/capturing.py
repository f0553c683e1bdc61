"""Checking the arguments of `capture`, and recording the program with them."""

import math
import operator
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cache, partial
from numbers import Real
from pathlib import Path
from typing import Any

from workbench.captures.capture import Capture
from workbench.captures.file.reader import CodeRecord
from workbench.captures.record.pipelines import Namer
from workbench.captures.record.program import Invocation
from workbench.captures.record.recording import record
from workbench.captures.record.spool import Selection
from workbench.captures.record.swapping import Replacement
from workbench.captures.replacing import check_replacements
from workbench.data.values import check_amount
from workbench.errors import ArgumentError, SpirvError, WorkbenchError, refuse_unused
from workbench.registries.registry import registry
from workbench.runnables.shader import Shader
from workbench.spirv.float_controls import code_of, float_controls_in
from workbench.system.files import user_path, working_folder

PathLike = str | os.PathLike[str]

MAX_DISPATCH_MB, MAX_TOTAL_MB = 1024, 4096
_MOST_CHOSEN = 100_000
_MOST_SCALE = 65535


def capture(
    command: Sequence[PathLike],
    path: PathLike,
    *,
    data: str | Iterable[int] = "first",
    env: Mapping[str, Any] | None = None,
    cwd: PathLike | None = None,
    timeout_s: float | None = None,
    replace: Mapping[str, Shader | tuple[Shader, Any]] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    max_dispatch_mb: float = MAX_DISPATCH_MB,
    max_total_mb: float = MAX_TOTAL_MB,
) -> Capture:
    """Run a program, and record its compute dispatches in the file `path`.

    `data` says whose inputs and outputs are kept: "first" (of each pipeline), "none", or a list of
    indices. `env` adds to the environment. `replace` maps shaders' names to what runs instead.
    Each is checked against the program's own shader, within `rtol` and `atol` if they are given.
    A wrong one raises `WrongAnswerError` once the capture is written.

    An interrupt stops the program, and the capture of what had finished is returned with a warning.
    One that comes after the program's end raises `KeyboardInterrupt` once the times are stored.
    """
    invocation = invocation_of(command, env, cwd, timeout_s)
    selection = selection_of(data, max_dispatch_mb, max_total_mb)
    result = captured(invocation, path, selection, replace, rtol, atol)
    if replace or result.ended_by == "interrupt":
        for said in result.warnings:
            warnings.warn(said, stacklevel=2)
    return result


def captured(
    invocation: Invocation,
    path: PathLike,
    selection: Selection,
    replace: Any,
    rtol: float | None,
    atol: float | None,
) -> Capture:
    if not isinstance(replace or {}, Mapping):
        raise ArgumentError('replace maps names to shaders, such as {"softmax": shader}.')
    replacements = {name: _replacement(name, each) for name, each in (replace or {}).items()}
    if not replacements:
        refuse_unused("they are for checking the shaders in replace.", rtol=rtol, atol=atol)
    check_amount("rtol", rtol)
    check_amount("atol", atol)
    check = partial(check_replacements, rtol=rtol, atol=atol)
    absolute = Path(working_folder(), user_path(path))
    record(invocation, absolute, selection, replacements, _registry_namer(), check)
    return Capture(absolute)


def invocation_of(command: Any, env: Any, cwd: PathLike | None, timeout_s: Any) -> Invocation:
    if isinstance(command, os.PathLike):
        command = [command]
    if isinstance(command, str | bytes) or not isinstance(command, Sequence) or not command:
        raise ArgumentError('command is a list of words, such as ["llama-bench", "-m", "a.gguf"].')
    if not isinstance(env or {}, Mapping):
        raise ArgumentError(f'env is a mapping such as {{"NAME": "value"}}, not {env!r}.')
    if timeout_s is not None and not _is_positive(timeout_s):
        raise ArgumentError(f"timeout_s is a number of seconds above 0, not {timeout_s!r}.")
    words = [os.fsdecode(e) if isinstance(e, bytes | os.PathLike) else str(e) for e in command]
    added = {str(name): str(value) for name, value in (env or {}).items()}
    return Invocation(words, added, None if cwd is None else user_path(cwd), timeout_s, {})


def selection_of(data: Any, max_dispatch_mb: Any, max_total_mb: Any) -> Selection:
    limits = []
    for name, given in (("max_dispatch_mb", max_dispatch_mb), ("max_total_mb", max_total_mb)):
        if not _is_positive(given):
            raise ArgumentError(f"{name} is a number of MiB above 0, not {given!r}.")
        limits.append(math.ceil(min(given * 2**20, 2**62)))
    if isinstance(data, str) and data in ("first", "none"):
        return Selection(data == "first", [], *limits)
    return Selection(False, _indices(data), *limits)


def _is_positive(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and float(value) > 0


def _indices(data: Any) -> list[int]:
    refusal = ArgumentError(f'data is "first", "none" or a list of indices, not {data!r:.80}.')
    if isinstance(data, str | bytes) or not isinstance(data, Iterable):
        raise refusal
    indices = set()
    for count, each in enumerate(data):
        if isinstance(each, bool) or not hasattr(each, "__index__") or not 0 <= each < 2**63:
            raise refusal
        if count == _MOST_CHOSEN:
            raise ArgumentError(f"data may list {_MOST_CHOSEN:,} indices at most.")
        indices.add(operator.index(each))
    return sorted(indices)


def _replacement(name: object, given: Any) -> Replacement:
    shader, scale = given if isinstance(given, tuple) and len(given) == 2 else (given, None)
    if not isinstance(name, str) or not isinstance(shader, Shader):
        raise ArgumentError(
            f"replace maps a name to a Shader, or to a Shader and a scale, not {name!r} to a "
            f"{type(given).__name__}."
        )
    if scale is None:
        return Replacement(shader, None)
    factors = list(scale) if isinstance(scale, Sequence) else [scale]
    fits = all(_is_positive(each) and 1 / _MOST_SCALE <= each <= _MOST_SCALE for each in factors)
    if not fits or not 1 <= len(factors) <= 3:
        raise ArgumentError(f"A scale is one to three numbers above 0, not {scale!r}.")
    exact = (Fraction(float(each)).limit_denominator(_MOST_SCALE) for each in (*factors, 1, 1)[:3])
    return Replacement(shader, tuple(exact))


def _registry_namer() -> Namer:
    """Name modules after the registry's shaders, which are compiled when it is first asked."""

    @cache
    def by_code() -> dict[bytes, list[tuple[str, Shader]]]:
        found: dict[bytes, list[tuple[str, Shader]]] = {}
        for library in registry.libraries.values():
            library.compile()
        for name in registry:
            with suppress(WorkbenchError):
                shader = registry[name]
                for module in {shader.spirv, shader.build.compiled}:
                    found.setdefault(code_of(module), []).append((name, shader))
        return found

    def name_of(spirv: bytes, code: CodeRecord) -> str | None:
        with suppress(SpirvError):
            matches = by_code().get(code_of(spirv), [])
            own = float_controls_in(spirv)
            matches = [e for e in matches if float_controls_in(e[1].spirv) == own] or matches
            same = [each for each in matches if each[1].specialization == dict(code.constants)]
            return next((name for name, _ in same or matches), None)
        return None

    return name_of
