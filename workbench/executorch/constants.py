"""The specialization constants that the runtime derives from a dispatch's tensors."""

import math
from dataclasses import replace

from workbench.errors import ArgumentError
from workbench.executorch.layouts import BUFFER, STORAGES
from workbench.executorch.naming import BROADCAST, asked_by, role_of
from workbench.executorch.placing import Placement, agreed, in_roles
from workbench.shader.arguments import triple
from workbench.shader.kernel import Kernel
from workbench.spirv.interface import SpecConstant

_ORDER_AND_DIM = 0xFFFFF
"""The bits of a hashed layout that older shaders have too."""


def layout_constants(kernel: Kernel, laid: Placement) -> dict[int, int]:
    """The values of the constants that describe the tensors' layouts, by id."""
    words = (c for c in kernel.interface.constants if c.type.kind in "iu" and c.type.nbytes == 4)
    found = {each.id: _value_for(kernel, each, laid) for each in words}
    return {key: value for key, value in found.items() if value is not None}


def _value_for(kernel: Kernel, constant: SpecConstant, laid: Placement) -> int | None:
    own = kernel.own_constants.get(constant.id)
    given = None if own is None else int.from_bytes(own, "little")
    if broadcast := BROADCAST.fullmatch(constant.name):
        return _is_broadcast(role_of(broadcast[1]), laid) if given is None else None
    if constant.name == "apply_bias" and given is None:
        return 1 if any(bound.role == "bias" for bound in laid) else None
    if constant.name.endswith("block_config") and given is None:
        raise ArgumentError(
            f"{kernel.name} needs {constant.name}, which each operator works out in its own way. "
            f"Use .specialize({{{constant.name!r}: ...}})."
        )
    roles, attribute = asked_by(constant.name, constant.type) or ([], "")
    if attribute not in ("layout", "packed_dim"):
        return None if given is None else _followed(constant, given, laid)
    if (value := agreed(laid, roles, attribute)) is not None:
        if given is not None and given not in _meanings(laid, roles, attribute, given):
            raise ArgumentError(
                f"{constant.name} is set to {given:#x}, but its tensor has {value:#x}. Leave it "
                "unset, and choose the layout with PACKING or with the Tensor's own arguments."
            )
        return int(value)
    if given is not None:
        return _followed(constant, given, laid)
    roles_bound = {"buf", *(role_of(each.name) for each in kernel.interface.bindings)}
    if roles_bound.intersection(roles) or (roles and attribute != "layout"):
        return None  # It is about an argument that is no tensor, or about something else.
    if (value := agreed(laid, [], attribute)) is None:
        raise ArgumentError(
            f"The tensors of {kernel.name} differ, and {constant.name} does not say whose it is. "
            f"Use .specialize({{{constant.name!r}: ...}})."
        )
    return int(value)


def _meanings(laid: Placement, roles: list[str], attribute: str, given: int) -> set[int]:
    """The values that stand for the tensor: as it was made, or as it is packed, in any storage."""
    bound = in_roles(laid, roles)[0]
    layout = laid[bound].layout
    if attribute == "packed_dim":
        return {layout.packing.dim}
    stored = (replace(layout, storage=each) for each in STORAGES)
    hashes = {each.hashed for each in (bound.tensor.made_in, *stored)}
    return hashes if given > _ORDER_AND_DIM else {each & _ORDER_AND_DIM for each in hashes}


def _followed(constant: SpecConstant, given: int, laid: Placement) -> int | None:
    """For a constant that was set to some tensor's `.layout`, that tensor's layout here."""
    now = {each.layout.hashed for bound, each in laid.items() if bound.tensor.layout == given}
    if len(now) > 1:
        raise ArgumentError(
            f"{constant.name or constant.id} is the layout of several tensors, which the shader "
            "takes in different ways. Make each with its own storage=."
        )
    return next(iter(now), None)


def _is_broadcast(role: str, laid: Placement) -> int | None:
    """Whether an input of a texture's shader is repeated along the output's packed dimension."""
    output = next(iter(laid.values())).layout
    for bound, each in laid.items():
        if bound.role == role:
            dim = output.packing.dim
            return int(output.storage != BUFFER and output.sizes[dim] > each.layout.sizes[dim])
    return None


def local_size_constants(kernel: Kernel, size: object) -> dict[int, int]:
    """The runtime's own choice for a local size that is left open, by constant id."""
    interface = kernel.interface
    ids = [each for each in interface.local_size_ids if each is not None]
    if not ids or kernel.own_constants.keys() & ids or math.prod(kernel.local_size) > 1:
        return {}
    if interface.shared_bytes:
        raise ArgumentError(
            f"{kernel.name} uses shared memory, so it is written for one local size, and has "
            "none. Give it its operator's with .specialize(local_size=...)."
        )
    if size is None:
        return {}
    sides = _default_local_size(triple(size, "size")) if len(ids) == 3 else [64]
    return dict(zip(ids, sides, strict=False))


def _default_local_size(launch: tuple[int, int, int]) -> list[int]:
    """The runtime's `create_local_wg_size`.

    It puts the most invocations along the longest axis, unless its sorting moves all three axes.
    Then it applies the inverse of the order that it needs, and so does this.
    """
    axes = sorted(range(3), key=lambda axis: -launch[axis])
    _, middle, shortest = (launch[axis] for axis in axes)
    if shortest > 1:
        sides = (8, min(middle, 4), 2)
    elif middle > 1:
        sides = (16, 4, 1) if middle % 4 == 0 else (32, 2, 1)
    else:
        sides = (64, 1, 1)
    return [sides[axis] for axis in axes]
