"""Noticing that constants left at their defaults have emptied a kernel."""

import math
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import NamedTuple

from workbench.analysis import spirv_mix
from workbench.compiler import patching
from workbench.compiler.requests import Action, RejectedError, Request
from workbench.model import options
from workbench.model.errors import WorkbenchError
from workbench.model.interface import Interface
from workbench.workers import compilers

_FOLD = (
    "--strip-debug",
    "--fold-spec-const-op-composite",
    "--eliminate-dead-branches",
    "--merge-return",
    "--inline-entry-points-exhaustive",
    "--eliminate-dead-functions",
    "--private-to-local",
    "--ssa-rewrite",
    *("--ccp", "--eliminate-dead-branches", "--eliminate-dead-code-aggressive") * 2,
)
_IN_MEMORY = ("storage_buffer", "physical_storage_buffer", "image")


class _Work(NamedTuple):
    loops: int
    loads: int


def warnings(
    spirv: bytes, target_env: str, interface: Interface, given: Mapping[int, bytes]
) -> list[str]:
    """`given` are the specialization constants that were set, by id."""
    unset = {each.id: each for each in interface.constants if each.id not in given}
    found = []
    if math.prod(interface.local_size) == 1 and unset.keys() & set(interface.local_size_ids):
        found.append(
            "The local size is left at its default of 1, so these are not a real dispatch's "
            "figures. Set local_size."
        )
    module = patching.with_defaults(spirv, given) if given else spirv
    others = unset.keys() - set(interface.local_size_ids)

    def work(frozen: Collection[int]) -> _Work:
        return _work(module, interface.entry, target_env, frozenset({*given, *frozen}))

    try:
        if others and (lost := _losses(work(()), work(others))):
            # Each is tried alone. Where none suffices, it is their doing together.
            at_fault = [each for each in others if _losses(work(()), work([each]))] or others
            values = (f"{unset[n].name or n} = {unset[n].default}" for n in sorted(at_fault))
            found.append(
                f"With the default {', '.join(values)}, the compiler removes {lost}. If that is "
                "a placeholder, these are not the real kernel's figures. Set the constants."
            )
    except (RejectedError, WorkbenchError):
        found.append("Whether the constants' defaults empty this kernel could not be checked.")
    return found


def _losses(whole: _Work, left: _Work) -> str:
    """In words, what has lost at least half of its number."""
    return " and ".join(
        f"{before - after} of {before} {name}"
        for name, before, after in zip(_Work._fields, whole, left, strict=True)
        if before and after <= before / 2
    )


@lru_cache(maxsize=8192)
def _work(module: bytes, entry: str, target_env: str, frozen: frozenset[int]) -> _Work:
    """What remains once these constants are known."""
    request = Request(
        patching.with_frozen(module, frozen), target_env, (Action("spirv-opt", _FOLD),)
    )
    folded = compilers.build(options.current(), request, None).modules[-1]
    counts = spirv_mix.count(folded or module, entry)
    return _Work(counts["total", "loops"], sum(counts["loads", each] for each in _IN_MEMORY))
