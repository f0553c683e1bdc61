"""Which arguments are the same data.

A buffer or texture is one piece of data wherever it appears. An array, a list or anything else
that Python lets change is one piece from step to step, but within a dispatch each argument gets
its own copy, as in a NumPy expression. A number, a tuple or bytes is only a starting value.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from workbench.device.handles import Resource
from workbench.errors import ArgumentError
from workbench.workload.bound_steps import BoundStep
from workbench.workload.demands import Demand
from workbench.workload.excerpts import memory_of
from workbench.workload.residents import Resident
from workbench.workload.storage import BYTES

_VALUES = int | float | complex | str | bytes | range | np.generic | None
_MOST_WORK = 100_000


class Span(NamedTuple):
    """The positions of a step's first and last execution."""

    first: int
    last: int


class Claim(NamedTuple):
    """Which piece of data a demand is for."""

    key: Hashable
    """Demands with one key are one piece of data."""
    copy_of: Hashable | None = None
    """For a dispatch's second use of an array, the key of the array itself."""
    refreshed: bool = False
    """Whether an earlier dispatch changes that array, so that it must be copied on the device."""


class Placed(NamedTuple):
    """A demand with its resource, and with when in the plan it is used."""

    demand: Demand
    resource: Resource
    span: Span
    is_copy: bool


def identity(value: Any) -> Hashable | None:
    """A key that is equal for values that are the same data. None for a starting value."""
    if isinstance(value, Resident):
        return id(value.storage)
    if memory_of(value) is not None:
        return None  # The captured memory says what it shares.
    if isinstance(value, np.ndarray):
        start = value.__array_interface__["data"][0]
        # A reshaped view of the same memory is the same data.
        extent = value.nbytes if value.flags.c_contiguous else (value.shape, value.strides)
        return (start, extent, value.dtype) if value.size else None
    if isinstance(value, Mapping | tuple):
        parts = dict(value) if isinstance(value, Mapping) else dict(enumerate(value))
        inner = {key: identity(part) for key, part in parts.items()}
        if any(inner.values()):
            return frozenset((key, inner[key] or repr(part)) for key, part in parts.items())
        return id(value) if isinstance(value, Mapping) else None
    return None if isinstance(value, _VALUES) else id(value)


def _identity_of(demand: Demand) -> Hashable | None:
    if demand.targets is not None:
        return None  # Its addresses differ from call to call.
    if demand.assembled and not any(map(identity, demand.value.values())):
        return None
    return identity(demand.value)


def repeatable(bound: BoundStep) -> bool:
    """Whether a step can run again on the same memory: none of it holds a starting value."""
    return all(_identity_of(each) for each in bound.demands if each.writes)


def claims(spans: Mapping[BoundStep, Span]) -> dict[Demand, Claim]:
    """Decide which demands share data. `spans` is in the order of first execution."""
    identities = {each: _identity_of(each) for bound in spans for each in bound.demands}
    first_write: dict[Hashable, int] = {}
    found = {}
    for bound, span in spans.items():
        owners: dict[Hashable, Demand] = {}
        # An array's writer gets the array itself, so that later steps see what it wrote.
        ranked = sorted(enumerate(bound.demands), key=lambda n: (not n[1].writes, not n[1].touches))
        for index, demand in ranked:
            key, place = identities[demand], (span.first, index)
            if key is None:
                private = demand.touches or demand.targets is not None
                found[demand] = Claim(("value", ids_of(demand), place if private else None))
                continue
            if demand.writes:
                first_write.setdefault(key, span.first)
            owner = owners.setdefault(key, demand)
            if owner is demand or not owner.touches or isinstance(demand.value, Resident):
                found[demand] = Claim(key)
            else:
                changed = first_write.get(key, span.last) < span.last
                found[demand] = Claim(("copy", key, place), key, changed)
    return found


def ids_of(demand: Demand) -> Hashable:
    """A key for the very objects that were given, so that they are packed only once."""
    if demand.assembled:
        return tuple((member, id(part)) for member, part in demand.value.items())
    return id(demand.value)


def refuse_unshared(placed: Sequence[Placed]) -> None:
    """Raise where one argument would miss what another writes to the same data."""
    for writer, other in _overlaps(placed):
        one, two = _label(writer.demand), _label(other.demand)
        names = one if one == two else f"{one} (also given as {two})"
        resident = isinstance(writer.demand.value, Resident)
        if not resident and writer.span.first >= other.span.last:
            continue
        key = _identity_of(writer.demand)
        if key is not None and key == _identity_of(other.demand) and not writer.is_copy:
            raise ArgumentError(
                f"{names} is written, and shared by declarations with different layouts. "
                "Declare it alike in both, or share a wb.buffer made from bytes."
            )
        raise ArgumentError(
            f"A later step would not see what is written to {names}: the two overlap, but are not "
            "the same array in the same role. Give both the same array, or one wb.buffer."
        )


def refuse_fixed(placed: Sequence[Placed], spans: Mapping[BoundStep, Span]) -> None:
    """Raise where a push constant or a launch would miss what an earlier step writes."""
    fixed = {
        (id(part), role): (part, span.last, role)
        for bound, span in sorted(spans.items(), key=lambda each: each[1].last)
        for part, role in _fixed_in(bound)
    }
    for writer in (each for each in placed if fixed and each.demand.writes):
        for written, (part, last, role) in product(_changeable(writer.demand), fixed.values()):
            if writer.span.first < last and _share_memory(written, part):
                raise ArgumentError(
                    f"A later step would not see what is written to {_label(writer.demand)}, since "
                    f"it takes that as {role}"
                )


def _fixed_in(bound: BoundStep) -> Iterator[tuple[Any, str]]:
    """A step's values that are read before anything runs, each with advice."""
    for part in _changeable(bound.pushed) if bound.pushed is not None else ():
        yield part, "a push constant. Declare it in a uniform or buffer block."
    for launch in (bound.step.size, bound.step.groups):
        if isinstance(launch, np.ndarray | list):
            yield launch, "its launch. Pass one wb.buffer to both steps, as groups= to the later."


def _label(demand: Demand) -> str:
    return demand.name or ", ".join(map(str, demand.value))


def _overlaps(placed: Sequence[Placed]) -> Iterator[tuple[Placed, Placed]]:
    """Each writer, with each user of the same memory in another resource."""
    pieces = sorted(
        ((*_bounds(part), part, each) for each in placed for part in _changeable(each.demand)),
        key=lambda piece: piece[0],
    )
    writers: dict[Resource, list[tuple[int, Any, Placed]]] = {}
    users: dict[Resource, list[tuple[int, Any, Placed]]] = {}
    for start, end, part, each in pieces:
        writes = each.demand.writes
        uses = (writes or each.demand.reads) and not each.is_copy
        for other_part, other in _open_at(users, start, each.resource) if writes else ():
            if _share_memory(part, other_part):
                yield each, other
        for other_part, other in _open_at(writers, start, each.resource) if uses else ():
            if _share_memory(part, other_part):
                yield other, each
        for table, belongs in ((writers, writes), (users, uses)):
            if belongs:
                table.setdefault(each.resource, []).append((end, part, each))


def _open_at(
    table: dict[Resource, list[tuple[int, Any, Placed]]], start: int, own: Resource
) -> Iterator[tuple[Any, Placed]]:
    """The other resources' pieces that reach past `start`. Those that never will again go."""
    for resource in [each for each in table if each is not own]:
        table[resource] = [piece for piece in table[resource] if piece[0] > start]
        yield from (piece[1:] for piece in table[resource])
        if not table[resource]:
            del table[resource]


def _changeable(demand: Demand) -> Iterator[Any]:
    """The parts of a value that are data, and not starting values."""
    pointed_to = {id(each.value) for each in demand.targets or ()}

    def parts(value: Any, own: bool) -> Iterator[Any]:
        if isinstance(value, Mapping | tuple):
            children = value.values() if isinstance(value, Mapping) else value
            inner = [part for child in children for part in parts(child, True)]
            yield from [value] if own and isinstance(value, Mapping) and not inner else inner
        elif identity(value) is not None and id(value) not in pointed_to:
            yield np.asarray(memoryview(value)) if isinstance(value, BYTES) else value

    return parts(demand.value, not demand.assembled and demand.targets is None)


def _bounds(part: Any) -> tuple[int, int]:
    """The range of addresses that an array spans; for any other object, its own address."""
    if not isinstance(part, np.ndarray):
        return id(part), id(part) + 1
    start = part.__array_interface__["data"][0]
    reaches = [
        (length - 1) * stride for length, stride in zip(part.shape, part.strides, strict=True)
    ]
    return start + sum(n for n in reaches if n < 0), start + sum(
        n for n in reaches if n > 0
    ) + part.itemsize


def _share_memory(a: Any, b: Any) -> bool:
    if not (isinstance(a, np.ndarray) and isinstance(b, np.ndarray)):
        return a is b
    try:
        return np.shares_memory(a, b, max_work=_MOST_WORK)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True
