"""A plan's outputs as one array for each member, and `expect` taken apart to match."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from workbench.data.floats import is_narrow, widened
from workbench.data.values import AnyArray, as_array
from workbench.device.handles import Resource
from workbench.errors import ArgumentError, suggest
from workbench.workload.demands import Gather, Returned
from workbench.workload.packing.forms import Field, Form, Group
from workbench.workload.plans import Plan
from workbench.workload.storage import BYTES
from workbench.workload.tensors import own_values

Where = tuple[Any, ...]
"""An output's key, then an index for an array of descriptors, then the names of members."""


class Column(NamedTuple):
    resource: Resource
    field: Field


BytesOf = Callable[[Resource], AnyArray]


class OwnCheck(NamedTuple):
    """A function in `expect`, and what reads the output that it takes."""

    function: Callable[[Any], Any]
    read: Callable[[BytesOf], Any]


class Expected(NamedTuple):
    values: dict[Where, AnyArray]
    """The expected arrays, each in the shape of its output."""
    checks: dict[Where, OwnCheck]


def name_of(where: Where) -> str:
    key, *rest = where
    return str(key) + "".join(f"[{each}]" if isinstance(each, int) else f".{each}" for each in rest)


def columns_of(plan: Plan) -> dict[Where, Column]:
    def leaves(where: Where, form: Form) -> Iterator[tuple[Where, Field]]:
        if isinstance(form, Field):
            yield where, form
        else:
            for name, member in form.members.items():
                yield from leaves((*where, name), member)

    return {
        where: Column(resource, field)
        for key, returned in {**plan.returns, **_hidden_results(plan)}.items()
        for start, resource, form in _parts(plan, key, returned)
        for where, field in leaves(start, form)
    }


def _hidden_results(plan: Plan) -> dict[str, Returned]:
    """A sequence's results that no key leads to, since a later step has theirs for other data."""

    def resources(returned: Returned) -> set[Resource]:
        return {plan.held[demand].resource for demand in returned.demands}

    seen = {resource for each in plan.returns.values() for resource in resources(each)}
    found, counts = {}, Counter[Any]()
    for key, returned in plan.shadowed:
        if own := resources(returned) & plan.results - seen:
            seen |= own
            counts[key] += 1
            found[f"earlier {key} #{counts[key]}"] = returned
    return found


def expected_of(plan: Plan, expect: Mapping[Any, Any]) -> Expected:
    """`expect` as values and functions by output. Raises if it does not fit the plan."""
    found = Expected({}, {})
    for key, value in expect.items():
        if key not in plan.returns:
            raise ArgumentError(
                f"expect names {key!r}, which is not an output.{suggest(key, plan.returns)} "
                f"The outputs are: {', '.join(map(repr, plan.returns))}."
            )
        parts = _parts(plan, key, plan.returns[key])
        gather = plan.returns[key].gather
        if gather is not None and callable(value):
            found.checks[key,] = _own_check((key,), value, partial(_read_all, gather, parts))
            continue
        values = [value] if gather is None else _items(value, len(parts), key)
        for (start, resource, whole), item in zip(parts, values, strict=True):
            for where, form, each in _taken_apart(start, whole, item):
                if callable(each):
                    found.checks[where] = _own_check(where, each, partial(_read, resource, form))
                else:
                    found.values[where] = each
    return found


def _own_check(where: Where, function: Any, read: Callable[[BytesOf], Any]) -> OwnCheck:
    try:
        inspect.signature(function).bind(None)
    except TypeError:
        raise ArgumentError(
            f"The function in expect for {name_of(where)} must take one argument, the output."
        ) from None
    except ValueError:
        pass  # Some built-in functions state no signature.
    return OwnCheck(function, read)


def _read(resource: Resource, form: Form, bytes_of: BytesOf) -> Any:
    return form.read(bytes_of(resource))


def _read_all(gather: Gather, parts: list[tuple[Where, Resource, Form]], bytes_of: BytesOf) -> Any:
    return gather([_read(resource, form, bytes_of) for _, resource, form in parts])


def fitted(expected: AnyArray, shape: tuple[int, ...], name: str) -> AnyArray:
    """`expected` in this shape. One number stands for all, and a flat array for any shape."""
    if expected.ndim == 0:
        return np.broadcast_to(expected, shape)
    sides, wanted = ([n for n in each if n != 1] for each in (shape, expected.shape))
    flat = min(len(sides), len(wanted)) <= 1 and expected.size == np.prod(shape)
    if not flat and sides != wanted:
        raise ArgumentError(f"{name} has shape {shape}, but expect has {expected.shape}.")
    return expected.reshape(shape)


def _parts(plan: Plan, key: Any, returned: Returned) -> list[tuple[Where, Resource, Form]]:
    """The place, resource and form of each descriptor of an output."""
    demands, member, gather = returned
    parts = []
    for index, demand in enumerate(demands):
        resource, form, *_ = plan.held[demand]
        if member is not None and isinstance(form, Group):
            form = form.members[member]
        parts.append(((key,) if gather is None else (key, index), resource, form))
    return parts


def _items(value: Any, count: int, key: Any) -> list[Any]:
    if isinstance(value, int | float | np.generic):
        return [value] * count
    if isinstance(value, np.ndarray) and value.ndim <= 1 and value.size != count:
        if value.ndim == 0:
            return [value] * count
        if value.size % count == 0:
            return list(value.reshape(count, -1))
    if isinstance(value, Mapping) or not hasattr(value, "__len__") or len(value) != count:
        raise ArgumentError(f"{key} has {count} items, and expect must have as many.")
    return list(value)


def _taken_apart(where: Where, form: Form, value: Any) -> Iterator[tuple[Where, Form, Any]]:
    """An expected value as an array for each member of its output. A function stays whole."""
    name = name_of(where)
    if callable(value):
        yield where, form, value
        return
    if isinstance(form, Group):
        for member, column in _members(form, value, name).items():
            yield from _taken_apart((*where, member), form.members[member], column)
        return
    if isinstance(value, BYTES) and form.stored == np.uint8:
        value = np.frombuffer(bytes(value), np.uint8)
    array = as_array(own_values(value), f"expect[{name!r}]")
    if is_narrow(array.dtype) and form.stored == f"u{array.itemsize}":
        raise ArgumentError(f"{name} was passed as {form.stored}, so expect it as that.")
    array = widened(array)
    if form.as_bytes and array.dtype != np.uint8:
        raise ArgumentError(f"{name} was passed as bytes, so expect it as bytes.")
    if array.dtype.names:
        raise ArgumentError(f"{name} has no members, but expect is a structured array.")
    yield where, form, fitted(array, form.shape, name)


def _members(group: Group, value: Any, name: str) -> Mapping[str, Any]:
    """The members that a value names, each as a column if there are many structs."""
    names = list(group.members)
    given: Mapping[str, Any] = {}
    if isinstance(value, Mapping):
        given = value
    elif fields := getattr(getattr(value, "dtype", None), "names", None):
        given = {key: value[key] for key in fields}
    elif isinstance(value, list | tuple) and group.many:
        one = Group(group.members, False, group.rebuild)
        rows = [_members(one, row, name) for row in _flattened(value)]
        if rows and any(row.keys() != rows[0].keys() for row in rows):
            raise ArgumentError(f"Every item in expect for {name} must name the same members.")
        given = {key: [row[key] for row in rows] for key in (rows[0] if rows else names)}
    elif isinstance(value, list | tuple) and len(value) == len(names):
        given = dict(zip(names, value, strict=True))
    if not given or given.keys() - set(names):
        raise ArgumentError(f"expect for {name} must name some of: {', '.join(names)}.")
    return given


def _flattened(rows: Any) -> Iterator[Any]:
    """An inner list is a further dimension; anything else is one struct."""
    for row in rows:
        yield from _flattened(row) if isinstance(row, list) else [row]
