"""Whether another shader can take a captured one's place, and with how many workgroups."""

from collections.abc import Iterator
from fractions import Fraction

from workbench.captures.replay.dtypes import scalars_in
from workbench.errors import ArgumentError
from workbench.shader.kernel import AnyKernel, Kernel, standing_in
from workbench.spirv.interface import Binding, Interface
from workbench.spirv.invocations import axes_by_workgroup
from workbench.spirv.types import Image, Member

Scale = tuple[Fraction, ...]
"""For each axis, what the program's group count is multiplied by."""


def fitted_to(captured: Kernel, shader: AnyKernel, push_bytes: int) -> AnyKernel:
    """The shader with the pipeline's constants. `push_bytes` is what the program pushes."""
    own = captured.interface
    faults = list(_constant_faults(captured, shader))
    stand_in = shader if faults else standing_in(shader, captured)
    other = stand_in.interface
    faults += [*_binding_faults(own, other), *_push_faults(own, other, push_bytes)]
    if faults:
        listed = "".join(f"\n- {each}." for each in faults)
        raise ArgumentError(f"{shader.name} does not fit in the place of {captured.name}:{listed}")
    return stand_in


def scale_for(captured: Kernel, shader: Kernel) -> Scale:
    """How the group counts change for another local size.

    The invocations are kept; or the groups, along an axis where only a group's id counts.
    """
    if shader.local_size == captured.local_size:
        return (Fraction(1),) * 3
    own = shader.interface
    by_workgroup = axes_by_workgroup(shader.spirv, own.entry, own.local_size, own.local_size_ids)
    sides = enumerate(zip(captured.local_size, shader.local_size, strict=True))
    return tuple(Fraction(1) if axis in by_workgroup else Fraction(*pair) for axis, pair in sides)


def _used_bindings(interface: Interface) -> dict[tuple[int, int], Binding]:
    return {(each.set, each.binding): each for each in interface.bindings if each.used}


def _constant_faults(captured: Kernel, shader: Kernel) -> Iterator[str]:
    inherited = captured.own_constants.keys() - shader.own_constants.keys()
    declared = {each.id: each.type for each in captured.interface.constants}
    for each in shader.interface.constants:
        if each.id not in inherited:
            continue
        nbytes, was = len(captured.own_constants[each.id]), declared.get(each.id, each.type)
        if nbytes != each.type.nbytes or (was.kind == "f") != (each.type.kind == "f"):
            yield f"constant_id {each.id} is a {each.type}, but the program sets another type"


def _binding_faults(own: Interface, other: Interface) -> Iterator[str]:
    olds, news = _used_bindings(own), _used_bindings(other)
    for place, new in news.items():
        old, where = olds.get(place), f"{new.name} (set {new.set}, binding {new.binding})"
        if old is None:
            yield f"{where} is used, but the program's shader uses nothing there"
        elif _sort(old) != _sort(new):
            yield f"{where} is {_sort(new)}, but the program binds {_sort(old)}"
    for place, old in olds.items():
        if old.writes and not (place in news and news[place].writes):
            yield f"set {old.set}, binding {old.binding} is never written, but is an output"


def _sort(binding: Binding) -> str:
    declared, kind = binding.variables[0].type, binding.kind.replace("_", " ")
    if isinstance(declared, Image):
        kind += f" ({declared.view if declared.dimensions else 'texels'}, {declared.kind})"
    return f"a {kind}" if binding.count is None else f"an array [{binding.count or ''}] of {kind}s"


def _push_faults(own: Interface, other: Interface, push_bytes: int) -> Iterator[str]:
    if not (other.push and other.push.used):
        return
    if other.push_bytes > (most := max(push_bytes, own.push_bytes)):
        yield f"its push constants take {other.push_bytes} bytes, but the program pushes {most}"
    named = {each.name: each for each in own.push_members if not each.name.startswith("_")}
    placed = {each.offset: each for each in own.push_members}
    for new in other.push_members:
        if new.name in named and (offset := named[new.name].offset) != new.offset:
            yield f"the push constant {new.name} is at offset {new.offset}, not at {offset}"
        elif (old := placed.get(new.offset)) and _floats(old) != _floats(new):
            yield f"the push constant {new.name} is a {new.type}, but the program's is a {old.type}"


def _floats(member: Member) -> set[object]:
    return {each for each in scalars_in(member.type) if each.kind == "f"}
