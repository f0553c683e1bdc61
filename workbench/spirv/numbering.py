"""Changing the binding numbers of a finished module."""

import itertools

from workbench.khronos.spirv import Decoration
from workbench.spirv.constants import Constants
from workbench.spirv.interface import Binding
from workbench.spirv.layouts import Layouts
from workbench.spirv.module import Module, reading
from workbench.spirv.patching import with_changes
from workbench.spirv.reflection import binding_of, bound_variables
from workbench.spirv.usage import find_usage


def bindings_in(data: bytes) -> dict[int, Binding]:
    """The binding of each of a module's resource variables, by id."""
    module = Module(data)
    layouts = Layouts(module, Constants(module, {}))
    usage = find_usage(module, module.entry(None)[0])
    return {each: binding_of(module, layouts, usage, each) for each in bound_variables(module)}


def renumbered(data: bytes, numbers: dict[int, int]) -> bytes:
    return with_changes(data, {}, {(key, Decoration.Binding): n for key, n in numbers.items()})


def take_free(taken: set[tuple[int, int]], descriptor_set: int, least: int) -> int:
    number = next(each for each in itertools.count(least) if (descriptor_set, each) not in taken)
    taken.add((descriptor_set, number))
    return number


def with_own_bindings(data: bytes) -> bytes:
    """Give each resource its own number. glslang gives unused ones 0; OpenGL counts by kind."""
    with reading():
        bindings = bindings_in(data)
        taken = {(each.set, each.binding) for each in bindings.values()}
        kind_at: dict[tuple[int, int], str] = {}
        numbers = {}
        for variable, each in sorted(bindings.items(), key=lambda item: not item[1].used):
            place = (each.set, each.binding)
            is_unnumbered = not (each.used or each.binding)
            if place in kind_at and (kind_at[place] != each.kind or is_unnumbered):
                numbers[variable] = take_free(taken, each.set, 0)
            kind_at.setdefault(place, each.kind)
        return renumbered(data, numbers)
