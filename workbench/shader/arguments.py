"""Matching the keys of `args` to a shader's bindings and push constants."""

import itertools
import operator
import reprlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from workbench.data.values import whole
from workbench.errors import ArgumentError, suggest
from workbench.spirv.interface import SAMPLER, Binding, Interface, Variable
from workbench.spirv.types import Struct


class KeyTarget(NamedTuple):
    """What a key stands for. `binding` is None for push constants, `member` None for the whole."""

    binding: Binding | None
    variable: Variable
    member: str | None


@dataclass
class Given:
    """Which keys of `args` supply one binding, or the push constants."""

    variable: Variable
    keys: dict[str | None, Any] = field(default_factory=dict)
    """By member, the key that supplies it; under None, the key that supplies the whole."""

    def value(self, args: Mapping[Any, Any]) -> Any:
        if None in self.keys:
            return args[self.keys[None]]
        return {member: args[key] for member, key in self.keys.items()}

    @property
    def label(self) -> str:
        return str(self.keys.get(None, ""))


class ArgumentNames:
    """Every key that one shader accepts."""

    def __init__(self, shader: str, interface: Interface) -> None:
        self._shader, self._interface = shader, interface
        self._places: dict[Any, list[KeyTarget]] = defaultdict(list)
        only_set = len({each.set for each in interface.bindings}) == 1
        for binding in interface.bindings:
            whole = KeyTarget(binding, binding.variables[0], None)
            self._places[binding.set, binding.binding].append(whole)
            if binding.set == 0 or only_set:
                self._places[binding.binding].append(whole)
            for variable in binding.variables:
                self._add(binding, variable)
        if interface.push is not None:
            self._add(None, interface.push)
        # Slang calls a resource in a parameter block or an entry point's parameters "owner.name".
        taken = set(self._places)
        for binding in interface.bindings:
            variable = binding.variables[0]
            if (bare := variable.name.rpartition(".")[2]) and bare not in taken:
                self._places[bare].append(KeyTarget(binding, variable, None))

    def _add(self, binding: Binding | None, variable: Variable) -> None:
        block = variable.type if isinstance(variable.type, Struct) else Struct("", ())
        owners = list(dict.fromkeys(name for name in (variable.name, block.name) if name))
        for owner in owners:
            self._places[owner].append(KeyTarget(binding, variable, None))
        for member in block.members:
            alone = len(block.members) == 1 and binding is not None
            place = KeyTarget(binding, variable, None if alone else member.name)
            for key in (member.name, *(f"{owner}.{member.name}" for owner in owners)):
                if place not in self._places[key]:
                    self._places[key].append(place)

    def match(self, args: Mapping[Any, Any], has_push: bool) -> dict[tuple[int, int] | None, Given]:
        """The arguments by (set, binding); the push constants are under None."""
        if not isinstance(args, Mapping):
            raise ArgumentError(f"args must map names to values. {self._expected()}")
        found: dict[tuple[int, int] | None, Given] = {}
        for key in args:
            binding, variable, member = self.place(key)
            where = None if binding is None else (binding.set, binding.binding)
            given = found.setdefault(where, Given(variable))
            clash = member is None or member in given.keys or None in given.keys
            if given.keys and (clash or given.variable is not variable):
                other = next(iter(given.keys.values()))
                raise ArgumentError(f"{key!r} and {other!r} name the same data. Pass only one.")
            given.keys[member] = key
        if has_push and None in found:
            raise ArgumentError("The push constants were passed both in args and as push=.")
        missing = [
            name
            for each in self._interface.bindings
            if each.used and each.kind != SAMPLER and (each.set, each.binding) not in found
            for name in _wanted(each.variables[0], each)
        ]
        push = self._interface.push
        if push and push.used and not has_push and None not in found:
            missing += _wanted(push, None)
        if missing:
            raise ArgumentError(f"args lacks {', '.join(missing)}. {self._expected()}")
        return found

    def place(self, key: Any) -> KeyTarget:
        places = self._places.get(key)
        if not places:
            if isinstance(key, str) and any(key in each.keys for each in self._interface.constants):
                advice = f" It is a specialization constant: use .specialize({{{key!r}: ...}})."
            else:
                advice = suggest(key, (each for each in self._places if isinstance(each, str)))
            raise ArgumentError(f"{key!r} is not an argument.{advice} {self._expected()}")
        # In a module of several entry points, the others' variables may have the same names.
        places = [each for each in places if not each.binding or each.binding.used] or places
        places = list(
            {(each.binding, each.member, each.variable.name): each for each in places}.values()
        )
        # A variable's own name is unique in the source, so it wins over members and block names.
        own = [each for each in places if each.variable.name == key]
        own = own or [each for each in places if not each.variable.name]
        if len(places) > 1 and len(own) != 1:
            owners = (p.variable.name or str(p.variable.type) for p in places)
            raise ArgumentError(
                f"{key!r} is ambiguous in {self._shader}: it is in {' and '.join(owners)}. "
                f"Use the block's name, or 'block.{key}'."
            )
        return own[0] if len(places) > 1 else places[0]

    def _expected(self) -> str:
        interface = self._interface
        names = [name for each in interface.bindings for name in _wanted(each.variables[0], each)]
        names += _wanted(interface.push, None) if interface.push else []
        return f"{self._shader} takes: {', '.join(names) or 'nothing'}."


def _wanted(variable: Variable, binding: Binding | None) -> list[str]:
    """The plainest keys that supply a variable."""
    if binding is not None and (variable.name or binding.name.startswith("(")):
        return [binding.name]
    block = variable.type
    return [member.name for member in block.members] if isinstance(block, Struct) else []


def triple(value: Any, what: str, least: int = 0) -> tuple[int, int, int]:
    """One to three whole numbers, filled up with ones."""
    given = value if hasattr(value, "__len__") and getattr(value, "ndim", 1) != 0 else [value]
    try:
        numbers = [operator.index(whole(n)) for n in itertools.islice(given, 4)]
    except TypeError:
        numbers = []
    if not 1 <= len(numbers) <= 3 or min(numbers) < least:
        raise ArgumentError(
            f"{what} takes one to three integers of {least} or more, not {reprlib.repr(value)}."
        )
    x, y, z = (*numbers, 1, 1)[:3]
    return x, y, z
