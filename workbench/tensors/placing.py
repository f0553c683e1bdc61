"""The layout in which one shader takes each of its tensors."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from workbench.kernel.kernel import Kernel, interface_of, names_of, own_constants
from workbench.kernel.templated import BY_DIM, packing_of
from workbench.model.errors import ArgumentError
from workbench.model.types import Type
from workbench.tensors.layouts import BUFFER, PACKINGS
from workbench.tensors.naming import asked_by, role_of
from workbench.tensors.storing import storage_for
from workbench.tensors.tensor import Laid, Tensor, attribute_of, laid_as, own_layout
from workbench.tensors.weights import Prepacked


class Seat(NamedTuple):
    """A tensor at a binding."""

    key: Any
    tensor: Tensor
    role: str
    storage: str

    def is_among(self, roles: Sequence[str]) -> bool:
        """A shader that copies between a buffer and an image calls the first "buf"."""
        return self.role in roles or ("buf" in roles and self.storage == BUFFER)


Seating = Mapping[Seat, Laid]


def seats_of(kernel: Kernel, args: Mapping[Any, Any]) -> list[Seat]:
    """The outputs first, each in the order of the bindings."""
    found = []
    for key, value in args.items():
        if isinstance(value, Tensor):
            binding, variable, _ = names_of(kernel).place(key)
            if binding is None or binding.count is not None:
                raise ArgumentError(f"{key} is no single buffer or image, so it takes no Tensor.")
            role, storage = role_of(binding.name_of(variable)), storage_for(variable.type, key)
            seat = Seat(key, value, role, storage)
            found.append(((not binding.writes, binding.set, binding.binding), seat))
    return [seat for _, seat in sorted(found, key=lambda each: each[0])]


def placed(kernel: Kernel, seats: list[Seat]) -> dict[Seat, Laid]:
    """A packing that the shader was given goes for all that are packed like its first output."""
    own, chosen = _packings_by_constant(kernel, seats), packing_of(kernel)
    packings = {seat: seat.tensor.packed for seat in seats}
    if chosen is not None:
        packings |= dict.fromkeys(_alike(seats, chosen, kernel), chosen)
    elif own:
        seat, packed = next(iter(own.items()))
        if seat is None or seat in _alike(seats, packed, kernel):
            packings |= dict.fromkeys(_alike(seats, packed, kernel), packed)
        packings |= {seat: packed for seat, packed in own.items() if seat is not None}
    return {
        each: laid_as(each.tensor, each.storage, packings[each], str(each.key)) for each in seats
    }


def in_roles(laid: Seating, roles: Sequence[str]) -> list[Seat]:
    """Without a role, all of them."""
    return [seat for seat in laid if not roles or seat.is_among(roles)]


def agreed(
    laid: Seating, roles: Sequence[str], attribute: str, declared: Type | None = None
) -> Any:
    """The attribute of the tensor in that role; or without one, what all have. Else None."""
    layouts = [laid[seat].layout for seat in in_roles(laid, roles)]
    values = [attribute_of(each, attribute, declared) for each in layouts]
    return values[0] if values and all(each == values[0] for each in values) else None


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


def packed_dims_set(kernel: Kernel) -> dict[str, tuple[list[str], int]]:
    """By the name of each constant that was set and names one: whose it is, and that dimension."""
    found, values = {}, kernel.constants
    for constant in interface_of(kernel).constants:
        roles, attribute = asked_by(constant.name, constant.type) or ([], "")
        if attribute in ("layout", "packed_dim") and constant.id in own_constants(kernel):
            value = int(values[constant.name])
            dim = value >> 16 & 0xF if attribute == "layout" else value
            if dim in range(len(BY_DIM)):
                found[constant.name] = roles, dim
    return found


def _packings_by_constant(kernel: Kernel, seats: list[Seat]) -> dict[Seat | None, str]:
    """By the layouts and packed dimensions that were set. Under None, one that names no tensor."""
    found: dict[Seat | None, str] = {}
    for roles, dim in packed_dims_set(kernel).values():
        seat = next((each for each in seats if each.is_among(roles)), None)
        if roles and seat is None:
            continue
        subject = seat or seats[0]
        if _can_repack(subject, False) and dim != own_layout(subject.tensor).packing.dim:
            found[seat] = BY_DIM[dim]
    return found
