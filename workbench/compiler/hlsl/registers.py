"""Binding numbers for HLSL's registers."""

import re
from collections import defaultdict

from workbench.compiler.requests import REGISTER_CLASSES, REGISTER_SHIFTS
from workbench.compiler.tokens import Tokens
from workbench.spirv import interface as kinds
from workbench.spirv.interface import Binding
from workbench.spirv.numbering import bindings_in, renumbered, take_free
from workbench.spirv.types import Struct

_REGISTER = re.compile(r"register\s*\(\s*([tubs])(\d+)\s*(,[^)]*)?")
# These two read Slang's preprocessed tokens, which have a space after each.
_HAS_REGISTER = re.compile(
    r"(\w+) (?:\[ [^]]*\] )*: register \( ([tubsTUBS])(\d+) (?:, space(\d+))?"
)
_HAS_BINDING = re.compile(r"vk :: binding \( (.*?) \).*?(\w+) (?:\[ [^]]*\] )*[;:{] ")


def registers_collide(text: str) -> bool:
    """Whether two of HLSL's classes t, u, b and s have one number. Vulkan has a single range."""
    if re.search(r"vk ?:: ?binding", text):
        return False
    classes = defaultdict(set)
    for letter, number, space in _REGISTER.findall(text):
        classes[int(number), int(re.sub(r"\D", "", space) or 0)].add(letter)
    return any(len(each) > 1 for each in classes.values())


def numbered(data: bytes, tokens: Tokens, shifts: bool) -> bytes:
    """Slang's module for HLSL, with the bindings that glslang gives.

    A register's number is its binding. If `shifts`, or registers collide, each class starts at its
    own number. Other resources get the lowest that are free: first the used ones, in source order.
    """
    bindings = bindings_in(data)
    stated = {name: numbers for numbers, name in _HAS_BINDING.findall(tokens.text())}
    registers = _HAS_REGISTER.findall(tokens.text())
    registered = {name: register for name, *register in registers if name not in stated}
    names = {variable: _declared_name(each) for variable, each in bindings.items()}
    classes = defaultdict(set)
    for variable, each in bindings.items():
        if each.used and names[variable] in registered:
            classes[each.set, each.binding].add(_register_class(each))
    shifts = shifts or any(len(each) > 1 for each in classes.values())

    def base(binding: Binding) -> int:
        return REGISTER_SHIFTS[_register_class(binding)] if shifts else 0

    numbers = {v: each.binding for v, each in bindings.items() if names[v] in stated}
    numbers |= {v: b.binding + base(b) for v, b in bindings.items() if names[v] in registered}
    taken = {(bindings[variable].set, number) for variable, number in numbers.items()}
    # Slang drops an unused ByteAddressBuffer, whose number is not free for that.
    for name in registered.keys() - names.values():
        letter, number, space = registered[name]
        shift = REGISTER_SHIFTS[REGISTER_CLASSES[letter.lower()]] if shifts else 0
        taken.add((int(space or 0), int(number) + shift))
    for name in stated.keys() - names.values():
        if place := re.fullmatch(r"(\d+)(?: , (\d+))?", stated[name]):
            taken.add((int(place[2] or 0), int(place[1])))
    outline = tokens.outline(range(len(tokens.words)))

    def turn(variable: int) -> tuple[bool, int, int]:
        name = names[variable].partition("@")[0]
        position = outline.index(name) if name in outline else len(outline)
        return not bindings[variable].used, position, bindings[variable].binding

    given: dict[tuple[int, int], int] = {}  # Slang may declare one resource with several types.
    for variable in sorted(bindings.keys() - numbers.keys(), key=turn):
        each = bindings[variable]
        if (each.set, each.binding) not in given:
            given[each.set, each.binding] = take_free(taken, each.set, base(each))
        numbers[variable] = given[each.set, each.binding]
    return renumbered(data, numbers)


def _declared_name(binding: Binding) -> str:
    """The name that stands outside any braces. For loose uniforms, that of the first."""
    variable = binding.variables[0]
    if variable.name or not isinstance(variable.type, Struct):
        return variable.name
    block = variable.type
    return block.members[0].name if block.name == "$Global" else block.name


def _register_class(binding: Binding) -> str:
    """A key of `REGISTER_SHIFTS`."""
    by_kind = {kinds.SAMPLER: "sampler", kinds.UNIFORM_BUFFER: "ubo"}
    return by_kind.get(binding.kind, "uav" if binding.writable else "texture")
