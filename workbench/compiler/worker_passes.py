"""The passes that a compile worker runs, as requests to it."""

from collections.abc import Sequence
from typing import NamedTuple

from workbench.compiler import cache
from workbench.compiler.passes import OPTIMIZE, VALIDATE, Pass
from workbench.compiler.requests import OPTIMIZE_FLAGS, Action, Reply, Request, Unit
from workbench.settings.options import Settings
from workbench.toolchain.search import compiler_parts


class Errand(NamedTuple):
    """Passes that a compile worker runs in one go."""

    passes: Sequence[Pass]
    request: Request
    cache_path: str | None
    cached: Reply | None


def errand_for(
    source: Unit | bytes,
    passes: Sequence[Pass],
    target_env: str,
    optimize: str,
    captured: bytes,
    settings: Settings,
) -> Errand:
    request = Request(source, target_env, tuple(_step(each, optimize) for each in passes), captured)
    compiler = f"{settings['compiler.frontend']} {compiler_parts().fingerprint}"
    cache_path = cache.path_of(request, compiler) if settings["compiler.cache"] else None
    return Errand(passes, request, cache_path, cache.load(cache_path) if cache_path else None)


def stretches_of(passes: Sequence[Pass]) -> list[list[Pass]]:
    """The passes, cut before each that is a function. What a function gives is validated."""
    stretches: list[list[Pass]] = [[]]
    for step in passes:
        if step.rewrite is not None:
            stretches.append([step, VALIDATE])
        elif step != VALIDATE or stretches[-1][-1:] != [VALIDATE]:
            stretches[-1].append(step)
    return stretches


def _step(step: Pass, optimize: str) -> Action:
    if step == OPTIMIZE:
        return Action("optimize", OPTIMIZE_FLAGS[optimize])
    return Action("spirv-opt", step.flags) if step.flags else Action(step.name)
