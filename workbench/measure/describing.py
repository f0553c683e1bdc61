"""A problem in words, for reports, and to tell whether two times are of the same one."""

import math
from collections.abc import Iterator, Mapping, Sequence
from numbers import Number
from typing import Any

from workbench.shader.provenance import Provenance
from workbench.workload.residents import Address, Resident
from workbench.workload.steps import Step
from workbench.workload.storage import BYTES
from workbench.workload.tensors import LaidOutTensor

_MOST_VALUES, _MOST_STEPS = 16, 8


def of_steps(steps: Sequence[Step], groups: Sequence[tuple[int, ...]]) -> Provenance:
    """The steps' shapes, values and launches, in words. Of a shared key, the first counts."""
    shapes: dict[str, str] = {}
    values: dict[str, str] = {}
    launch = []
    for step, counts in zip(steps[:_MOST_STEPS], groups, strict=False):
        for name, value in _flattened(step.args, ""):
            if _is_small(value):
                values.setdefault(name, str(value))
            else:
                shapes.setdefault(name, _shape(value))
        if step.push:
            values.setdefault("push", bytes(step.push).hex(" ", -4))
        launch.append(f"{_times(counts)} workgroups of {_times(step.shader.local_size)}")
    if len(steps) > _MOST_STEPS:
        launch.append(f"{len(steps) - _MOST_STEPS:,} more dispatches")
    return {"shapes": shapes, "values": values, "launch": launch}


def elements_in(args: Mapping[Any, Any]) -> int:
    """How many elements the arguments have in all. A byte counts as one."""
    return sum(map(_elements, args.values()))


def _elements(value: Any) -> int:
    if isinstance(value, Mapping):
        return elements_in(value)
    if isinstance(value, list | tuple):
        return sum(map(_elements, value))
    return len(value) if isinstance(value, BYTES) else int(math.prod(getattr(value, "shape", ())))


def _flattened(args: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in args.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _is_small(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return len(value) <= _MOST_VALUES and all(map(_is_small, value))
    if isinstance(value, Address | Resident):
        return False
    return isinstance(value, Number) or getattr(value, "shape", None) == ()


def _shape(value: Any) -> str:
    if isinstance(value, Address):
        return f"the address of {_shape(value.buffer)}"
    if isinstance(value, LaidOutTensor):
        return f"{_shape(value.array)}, {value.describe_layout()}"
    if isinstance(value, BYTES):
        return f"{memoryview(value).nbytes:,} bytes"
    if hasattr(value, "shape") and hasattr(value, "dtype"):
        return f"{value.dtype}, {_times(value.shape)}"
    if isinstance(value, list | tuple):
        return f"a list of {len(value):,}"
    return type(value).__name__


def _times(sides: Sequence[int]) -> str:
    return " × ".join(map(str, sides))
