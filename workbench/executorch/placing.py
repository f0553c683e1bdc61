"""The layout in which one shader takes each of its tensors."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from workbench.errors import ArgumentError
from workbench.executorch.layouts import BUFFER, PACKINGS
from workbench.executorch.naming import asked_by, role_of
from workbench.executorch.storing import StoredTensor, storage_for
from workbench.executorch.values import TensorValues, attribute_of
from workbench.shader.kernel import Kernel
from workbench.shader.templated import BY_DIM, packing_of
from workbench.spirv.types import Type


class BoundTensor(NamedTuple):
    """A tensor at a binding."""

    key: Any
    tensor: TensorValues
    role: str
    storage: str

    def is_among(self, roles: Sequence[str]) -> bool:
        """A shader that copies between a buffer and an image calls the first "buf"."""
        return self.role in roles or ("buf" in roles and self.storage == BUFFER)


Placement = Mapping[BoundTensor, StoredTensor]


def bound_tensors(kernel: Kernel, args: Mapping[Any, Any]) -> list[BoundTensor]:
    """The tensors among the arguments: outputs first, and otherwise by binding."""
    found = []
    for key, value in args.items():
        if isinstance(value, TensorValues):
            binding, variable, _ = kernel.names.place(key)
            if binding is None or binding.count is not None:
                raise ArgumentError(f"{key} is no single buffer or image, so it takes no Tensor.")
            role, storage = role_of(binding.name_of(variable)), storage_for(variable.type, key)
            bound = BoundTensor(key, value, role, storage)
            found.append(((not binding.writes, binding.set, binding.binding), bound))
    return [bound for _, bound in sorted(found, key=lambda each: each[0])]


def placed(kernel: Kernel, tensors: list[BoundTensor]) -> dict[BoundTensor, StoredTensor]:
    """Lay out each tensor. A shader's packing goes for all that are packed like its output."""
    own, chosen = _packings_by_constant(kernel, tensors), packing_of(kernel)
    packings = {bound: bound.tensor.packed for bound in tensors}
    if chosen is not None:
        packings |= dict.fromkeys(_alike(tensors, chosen, kernel), chosen)
    elif own:
        bound, packed = next(iter(own.items()))
        if bound is None or bound in _alike(tensors, packed, kernel):
            packings |= dict.fromkeys(_alike(tensors, packed, kernel), packed)
        packings |= {bound: packed for bound, packed in own.items() if bound is not None}
    return {
        each: each.tensor.laid_as(each.storage, packings[each], str(each.key)) for each in tensors
    }


def in_roles(laid: Placement, roles: Sequence[str]) -> list[BoundTensor]:
    """The tensors in these roles, or all if none is given."""
    return [bound for bound in laid if not roles or bound.is_among(roles)]


def agreed(
    laid: Placement, roles: Sequence[str], attribute: str, declared: Type | None = None
) -> Any:
    """The attribute of the tensor in that role; or without one, what all have. Else None."""
    layouts = [laid[bound].layout for bound in in_roles(laid, roles)]
    values = [attribute_of(each, attribute, declared) for each in layouts]
    return values[0] if values and all(each == values[0] for each in values) else None


def _alike(tensors: list[BoundTensor], packed: str, kernel: Kernel) -> list[BoundTensor]:
    """The first tensor that can take the packing, with those stored and packed as it is."""
    is_int8 = PACKINGS[packed].is_int8
    able = [each for each in tensors if _can_repack(each, is_int8)]
    if not able:
        raise ArgumentError(f"None of the tensors of {kernel.name} can be packed as {packed}.")
    first = able[0]
    return [s for s in able if (s.storage, s.tensor.packed) == (first.storage, first.tensor.packed)]


def _can_repack(bound: BoundTensor, as_int8: bool) -> bool:
    is_int8 = PACKINGS[bound.tensor.packed].is_int8
    return bound.tensor.can_be_repacked and is_int8 == as_int8


def packed_dims_set(kernel: Kernel) -> dict[str, tuple[list[str], int]]:
    """The roles and the packed dimension that each constant was set to, by its name."""
    found, values = {}, kernel.constants
    for constant in kernel.interface.constants:
        roles, attribute = asked_by(constant.name, constant.type) or ([], "")
        if attribute in ("layout", "packed_dim") and constant.id in kernel.own_constants:
            value = int(values[constant.name])
            dim = value >> 16 & 0xF if attribute == "layout" else value
            if dim in range(len(BY_DIM)):
                found[constant.name] = roles, dim
    return found


def _packings_by_constant(
    kernel: Kernel, tensors: list[BoundTensor]
) -> dict[BoundTensor | None, str]:
    """The packing that a constant asks of each tensor. Under None, one that names no tensor."""
    found: dict[BoundTensor | None, str] = {}
    for roles, dim in packed_dims_set(kernel).values():
        bound = next((each for each in tensors if each.is_among(roles)), None)
        if roles and bound is None:
            continue
        subject = bound or tensors[0]
        if _can_repack(subject, False) and dim != subject.tensor.made_in.packing.dim:
            found[bound] = BY_DIM[dim]
    return found
