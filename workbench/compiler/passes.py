"""Named passes in fixed stages, and the check of their order."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from workbench.errors import PassOrderError, suggest

STAGES = ("template", "source", "compile", "spirv", "validate")


@dataclass(frozen=True, kw_only=True)
class Pass:
    """One step of compilation, and the conditions that it needs, establishes and undoes."""

    name: str
    stage: str
    requires: frozenset[str] = frozenset()
    provides: frozenset[str] = frozenset()
    invalidates: frozenset[str] = frozenset()
    function: Callable[[str], str] | None = None
    """What a source pass does."""
    flags: tuple[str, ...] = ()
    """What a SPIR-V pass tells spirv-opt."""
    rewrite: Callable[[bytes], bytes] | None = None
    """What it does in place of that."""


def _conditions(names: str | Iterable[str], *implied: str) -> frozenset[str]:
    return frozenset([names, *implied] if isinstance(names, str) else [*names, *implied])


def source_pass(
    function: Callable[[str], str] | None = None,
    *,
    name: str | None = None,
    requires: str | Iterable[str] = (),
    provides: str | Iterable[str] = (),
    invalidates: str | Iterable[str] = (),
) -> Any:
    """Make a pass of a function from source text to source text. Works as a decorator."""

    def make(function: Callable[[str], str]) -> Pass:
        label = name or str(getattr(function, "__name__", "source_pass"))
        return Pass(
            name=label,
            stage="source",
            requires=_conditions(requires, "text"),
            provides=_conditions(provides, label),
            invalidates=_conditions(invalidates),
            function=function,
        )

    return make if function is None else make(function)


def spirv_pass(
    *flags: str | Callable[[bytes], bytes],
    name: str | None = None,
    requires: str | Iterable[str] = (),
    provides: str | Iterable[str] = (),
    invalidates: str | Iterable[str] = (),
) -> Pass:
    """Make a pass of spirv-opt flags, such as "loop-unroll" or "--scalar-replacement=0".

    In place of the flags, it takes one function from a module's bytes to another's.
    """
    bare = [flag.lstrip("-") for flag in flags if isinstance(flag, str)]
    rewrite = flags[0] if len(flags) == 1 and callable(flags[0]) else None
    if rewrite is None and (not flags or len(bare) < len(flags)):
        raise PassOrderError(
            "spirv_pass needs a spirv-opt flag, such as 'loop-unroll', or else one function."
        )
    label = name or "+".join(bare) or str(getattr(rewrite, "__name__", "spirv_pass"))
    strips = ("names",) if "strip-debug" in bare else ()
    return Pass(
        name=label,
        stage="spirv",
        requires=_conditions(requires, "spirv"),
        provides=_conditions(provides, label),
        invalidates=_conditions(invalidates, "valid", *strips),
        flags=tuple(f"-{each}" if each in ("O", "Os") else f"--{each}" for each in bare),
        rewrite=rewrite,
    )


def _built_in(name: str, stage: str, requires: str, provides: str, invalidates: str = "") -> Pass:
    return Pass(
        name=name,
        stage=stage,
        requires=frozenset(requires.split()),
        provides=frozenset([name, *provides.split()]),
        invalidates=frozenset(invalidates.split()),
    )


EXPAND = _built_in("expand", "template", "", "text")
COMPILE = _built_in("compile", "compile", "text", "spirv names")
OPTIMIZE = _built_in("optimize", "spirv", "spirv", "optimized", "valid names")
VALIDATE = _built_in("validate", "validate", "spirv", "valid")
_BUILT_IN = {each.name: each for each in (EXPAND, COMPILE, OPTIMIZE, VALIDATE)}

PassLike = Pass | str | Callable[[str], str]


def default_passes() -> list[Pass]:
    """The pipeline that a compilation goes through unless told otherwise."""
    return list(_BUILT_IN.values())


def pipeline(passes: Iterable[PassLike] | None, precompiled: bool) -> tuple[Pass, ...]:
    """The checked pipeline: `passes` if it holds "compile", else the default with them added."""
    if isinstance(passes, str | Pass) or callable(passes):
        passes = [passes]
    given = [_as_pass(each) for each in passes or ()]
    if COMPILE not in given:
        _check_stages(given)
        defaults = [VALIDATE] if precompiled else default_passes()
        added = [each for each in defaults if each not in given] + given
        given = sorted(added, key=lambda each: STAGES.index(each.stage))
    _check_stages(given)
    _check_conditions(given, {"spirv", "names"} if precompiled else set())
    if given.count(COMPILE) > (not precompiled):
        raise PassOrderError("Pass 'compile' needs 'text', but by then the shader is SPIR-V.")
    return tuple(given)


def _as_pass(given: PassLike) -> Pass:
    if isinstance(given, str):
        if given in _BUILT_IN:
            return _BUILT_IN[given]
        if near := not given.startswith("-") and "-" not in given and suggest(given, _BUILT_IN):
            raise PassOrderError(f"No pass is called {given!r}.{near}")
        return spirv_pass(given)
    if not isinstance(given, Pass):
        if not callable(given):
            raise PassOrderError(f"A pass is a Pass, a name or a function, not {given!r}.")
        given = source_pass(given)
        assert isinstance(given, Pass)
    does = {"source": given.function, "spirv": given.flags or given.rewrite}.get(given.stage)
    if not does and given not in _BUILT_IN.values():
        raise PassOrderError(
            f"Pass {given.name!r} does nothing in stage {given.stage!r}. "
            "Make passes with source_pass or spirv_pass."
        )
    return given


def _check_stages(passes: Sequence[Pass]) -> None:
    for earlier, later in pairwise(passes):
        if STAGES.index(later.stage) < STAGES.index(earlier.stage):
            raise PassOrderError(
                f"Pass {later.name!r} (stage {later.stage}) cannot follow {earlier.name!r} "
                f"(stage {earlier.stage}). The stages are, in order: {', '.join(STAGES)}."
            )


def _check_conditions(passes: Sequence[Pass], holding: set[str]) -> None:
    undone_by: dict[str, str] = {}
    for step in passes:
        for missing in sorted(step.requires - holding):
            providers = [p.name for p in (*passes, *default_passes()) if missing in p.provides]
            if missing in undone_by:
                why = f"{undone_by[missing]!r} has invalidated it"
            elif providers:
                why = f"nothing before it provides that. Put {providers[0]!r} first"
            else:
                why = "no pass provides that"
            raise PassOrderError(f"Pass {step.name!r} requires {missing!r}, but {why}.")
        undone_by |= dict.fromkeys(step.invalidates & holding, step.name)
        holding = holding - step.invalidates | step.provides
    if "valid" not in holding:
        raise PassOrderError(
            f"The pipeline ends at {passes[-1].name!r} without 'valid', and drivers crash on "
            "invalid SPIR-V. End it with 'validate'."
        )
