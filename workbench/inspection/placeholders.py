"""Noticing that constants left at their defaults have emptied a kernel."""

import math
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import NamedTuple

from workbench.compiler import pool
from workbench.compiler.requests import Action, RejectedError, Request
from workbench.errors import WorkbenchError
from workbench.settings import options
from workbench.spirv import mix, patching
from workbench.spirv.interface import Interface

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
_IF_SO = "If that is a placeholder, these are not the real kernel's figures. Set the constants."
_IN_MEMORY = ("storage_buffer", "physical_storage_buffer", "image")


class _WorkCount(NamedTuple):
    loops: int
    loads: int


def warnings(
    spirv: bytes, target_env: str, interface: Interface, given: Mapping[int, bytes]
) -> list[str]:
    """Warnings of defaults that empty the kernel. `given` has the constants that were set."""
    unset = {each.id: each for each in interface.constants if each.id not in given}
    found = []
    if math.prod(interface.local_size) == 1 and unset.keys() & set(interface.local_size_ids):
        found.append(
            "The local size is left at its default of 1, so these are not a real dispatch's "
            "figures. Set local_size."
        )
    module = patching.with_defaults(spirv, given) if given else spirv
    others = unset.keys() - set(interface.local_size_ids)

    def work(frozen: Collection[int], of: bytes = module) -> _WorkCount:
        return _work(of, interface.entry, target_env, frozenset({*given, *frozen}))

    def named(ids: Collection[int]) -> str:
        return ", ".join(
            f"{unset[n].name or f'constant {n}'} = {unset[n].default}" for n in sorted(ids)
        )

    def bounds_loops(one: int) -> bool:
        """Whether a constant of 1 bounds half of the loops: with 0 in its place, they go."""
        emptied = patching.with_defaults(module, {one: bytes(unset[one].type.nbytes)})
        loops = work(others).loops
        return loops > 0 and work(others, emptied).loops <= loops / 2

    try:
        if others and (lost := _losses(work(()), work(others))):
            # Each is tried alone. Where none suffices, it is their doing together.
            at_fault = [each for each in others if _losses(work(()), work([each]))] or others
            found.append(
                f"With the default {named(at_fault)}, the compiler removes {lost}. {_IF_SO}"
            )
        elif ones := [n for n in others if _is_one(unset[n].default) and bounds_loops(n)]:
            found.append(f"At least half of the loops hang on the default {named(ones)}. {_IF_SO}")
    except (RejectedError, WorkbenchError):
        found.append("Whether the constants' defaults empty this kernel could not be checked.")
    return found


def _is_one(default: object) -> bool:
    return type(default) is int and default == 1


def _losses(whole: _WorkCount, left: _WorkCount) -> str:
    """In words, what has lost at least half of its number."""
    return " and ".join(
        f"{before - after} of {before} {name}"
        for name, before, after in zip(_WorkCount._fields, whole, left, strict=True)
        if before and after <= before / 2
    )


@lru_cache(maxsize=8192)
def _work(module: bytes, entry: str, target_env: str, frozen: frozenset[int]) -> _WorkCount:
    """The loops and loads that remain once the `frozen` constants are folded."""
    request = Request(
        patching.with_frozen(module, frozen), target_env, (Action("spirv-opt", _FOLD),)
    )
    folded = pool.build(options.current(), request, None).modules[-1]
    counts = mix.count(folded or module, entry)
    return _WorkCount(counts["total", "loops"], sum(counts["loads", each] for each in _IN_MEMORY))
