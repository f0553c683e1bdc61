"""The sanitizer's findings, in a form by which those of two different shaders can be matched."""

from msgspec.structs import replace

from workbench.sanitizer.soundness import Soundness
from workbench.shader.kernel import Kernel
from workbench.spirv.types import Struct


def findings_by_binding(shader: Kernel, soundness: Soundness) -> dict[str, str]:
    """Each finding in words, under the keys by which a sweep excuses it.

    Two sources share no lines and no names. So a key has the binding in the place of those, and
    all memory that is not bound counts as one.
    """
    places = _places_by_name(shader)
    found: dict[str, str] = {}
    for flaw in soundness.record.flaws:
        place = places.get((flaw.variable or "").partition(".")[0])
        if flaw.kind == "undefined":
            place = flaw.variable  # That is the operation.
        bare = replace(flaw, variable=place, file=None, line=None, other_file=None, other_line=None)
        found |= dict.fromkeys(bare.keys, f"{flaw.kind}: {flaw.message}")
    return found


def _places_by_name(shader: Kernel) -> dict[str, str]:
    """The set and binding for each name that a finding's variable may begin with."""
    places: dict[str, str] = {}
    for binding in shader.interface.bindings:
        names = [place := str((binding.set, binding.binding))]
        for each in binding.variables:
            if each.name:
                names.append(each.name)
            elif isinstance(each.type, Struct):
                names += [member.name for member in each.type.members]
        places |= dict.fromkeys(names, place)
    return places
