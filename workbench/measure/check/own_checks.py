"""Checks of the user's own: the functions in `expect`."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from workbench.errors import NoReferenceError
from workbench.measure.check.expected import OwnCheck, Where, name_of
from workbench.measure.check.judging import WAY_OUT, Discrepancy, Readings
from workbench.measure.check.poisoned_runs import PoisonedRun
from workbench.measure.check.tolerances import differing

OwnChecks = Mapping[Where, OwnCheck]


def is_covered(where: Where, checks: OwnChecks) -> bool:
    """Whether a function gets this output, or one that it is a member of."""
    return any(where[: len(start)] == start for start in checks)


def own_faults(checks: OwnChecks, run: PoisonedRun) -> Iterator[Discrepancy]:
    """Call each function on a copy of its output, as `run` would give it, and give its faults."""
    data = run.without_poison() if checks else {}
    for where, (function, read) in checks.items():
        name, output = name_of(where), read(lambda resource: data[resource].copy())
        try:
            answer = function(output)
        except Exception as fault:  # A wrong output may well break a function that checks it.
            said = f"{type(fault).__name__}: {str(fault).strip()}".removesuffix(": ")
            yield Discrepancy(where, None, f"{name}: its function in expect raised {said}")
            continue
        right = _as_booleans(answer, name)
        if not right.all():
            count = f" for {int((~right).sum()):,} of {right.size:,} elements" if right.ndim else ""
            wrong = ~right if right.ndim and right.shape == getattr(output, "shape", ()) else None
            yield Discrepancy(
                where, wrong, f"{name}: its function in expect returned False{count}."
            )


def shows_work(checks: OwnChecks, got: Readings, run: PoisonedRun) -> bool:
    """Whether any output that a function passed is known to be the shader's doing."""
    poisoned = run.poisoned_outputs()
    return any(
        (where in poisoned and each.values.size > each.unwritten)
        or differing(each.values, run.passed_in(where)).any()
        for where, each in got.items()
        if is_covered(where, checks)
    )


def own_doubts(checks: OwnChecks, got: Readings, run: PoisonedRun) -> Iterator[str]:
    """Doubts where the answer was passed in, since a function cannot see a skipped store."""
    for start, check in checks.items():
        own = {where: each for where, each in got.items() if is_covered(where, {start: check})}
        skips = any(each.left and each.values[each.left.never].any() for each in own.values())
        if skips and not any(differing(e.values, run.passed_in(w)).any() for w, e in own.items()):
            yield (
                f"{name_of(start)} is just as it was passed in, and some of it was never written, "
                f"so a shader that does nothing would pass its function too. {WAY_OUT}"
            )


def _as_booleans(answer: Any, name: str) -> Any:
    right = np.asarray(answer) if hasattr(answer, "__array__") or isinstance(answer, bool) else None
    if right is None or right.dtype != bool or not right.size:
        raise NoReferenceError(
            f"The function in expect for {name} returned {answer!r:.60}, but must return whether "
            "the output is right: True or False. After assertions, end it with `return True`."
        )
    return right
