"""The layout in which one shader takes each of its tensors."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from workbench.kernel.kernel import Kernel, interface_of, names_of, own_constants
from workbench.kernel.templated import packing_of
from workbench.model.errors import ArgumentError
from workbench.tensors.layouts import BY_DIM, PACKINGS, packing_named
from workbench.tensors.naming import asked_by, role_of
from workbench.tensors.storing import storage_for
from workbench.tensors.tensor import Laid, Tensor, laid_as, own_layout
from workbench.tensors.weights import Prepacked


class Seat(NamedTuple):
    """A tensor at a binding."""

    key: Any
    tensor: Tensor
    role: str
    storage: str
    is_output: bool


def seats_of(kernel: Kernel, args: Mapping[Any, Any]) -> list[Seat]:
    """The outputs first, each in the order of the bindings."""
    found = []
    for key, value in args.items():
        if isinstance(value, Tensor):
            binding, variable, _ = names_of(kernel).place(key)
            if binding is None or binding.count is not None:
                raise ArgumentError(f"{key} is no single buffer or image, so it takes no Tensor.")
            role, storage = role_of(binding.name_of(variable)), storage_for(variable.type, key)
            seat = Seat(key, value, role, storage, binding.writes)
            found.append(((not binding.writes, binding.set, binding.binding), seat))
    return [seat for _, seat in sorted(found, key=lambda each: each[0])]


def placed(kernel: Kernel, seats: list[Seat]) -> dict[Seat, Laid]:
    """A packing that the shader was given goes for all that are packed like its first output."""
    own = _packings_by_constant(kernel, seats)
    packings = {seat: seat.tensor.packed for seat in seats}
    if (chosen := packing_of(kernel)) is not None:
        packings |= dict.fromkeys(
            _alike(seats, packing_named(chosen), kernel), packing_named(chosen)
        )
    elif own:
        seat, packed = next(iter(own.items()))
        if seat is None or seat in _alike(seats, packed, kernel):
            packings |= dict.fromkeys(_alike(seats, packed, kernel), packed)
        packings |= {seat: packed for seat, packed in own.items() if seat is not None}
    return {
        each: laid_as(each.tensor, each.storage, packings[each], str(each.key)) for each in seats
    }


def _alike(seats: list[Seat], packed: str, kernel: Kernel) -> list[Seat]:
    """The first tensor that can take the packing, with those stored and packed as it is."""
    is_int8 = PACKINGS[packed].is_int8
    able = [each for each in seats if _can_repack(each, is_int8)]
    if not able:
        raise ArgumentError(f"None of the tensors of {kernel.name} can be packed as {packed}.")
    first = able[0]
    return [s for s in able if (s.storage, s.tensor.packed) == (first.storage, first.tensor.packed)]


def _can_repack(seat: Seat, as_int8: bool) -> bool:
    is_int8 = PACKINGS[seat.tensor.packed].is_int8
    return not isinstance(seat.tensor, Prepacked) and is_int8 == as_int8


def _packings_by_constant(kernel: Kernel, seats: list[Seat]) -> dict[Seat | None, str]:
    """By the layouts and packed dimensions that were set. Under None, one that names no tensor."""
    found: dict[Seat | None, str] = {}
    values = kernel.constants
    for constant in interface_of(kernel).constants:
        asked = asked_by(constant.name, constant.type)
        if asked is None or constant.id not in own_constants(kernel):
            continue
        (roles, attribute), value = asked, int(values[constant.name])
        seat = next((each for each in seats if each.role in roles), None)
        dim = {"layout": value >> 16 & 0xF, "packed_dim": value}.get(attribute)
        if dim is None or (roles and seat is None):
            continue
        if dim not in range(len(BY_DIM)):
            raise ArgumentError(f"{constant.name} is {value}, which names no packed dimension.")
        subject = seat or seats[0]
        if _can_repack(subject, False) and dim != own_layout(subject.tensor).packing.dim:
            found[seat] = BY_DIM[dim]
    return found
