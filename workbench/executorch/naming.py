"""ExecuTorch's habits of naming, which tell whose metadata a shader asks for."""

import re
from collections.abc import Collection

from workbench.executorch.values import ATTRIBUTES
from workbench.spirv.types import Struct, Type

_SHORT = {"inp": "in", "input": "in", "outp": "out", "output": "out", "condition": "cond"}
BROADCAST = re.compile(r"(\w+)_broadcast_packed_dim")
"""A flag, and no dimension."""
_BLOCKS = ("BufferMetadata", "TextureMetadata")
_ASKING = re.compile(rf"(?:(\w+?)_)?({'|'.join(ATTRIBUTES)})")


def role_of(name: str) -> str:
    """A tensor's role by its variable's name: "in" for `t_in`, `tin`, `in_buf` and `t_input`."""
    bare = re.sub(r"^t_|^t(?=(in|out)$)|_buf$", "", name)
    return _SHORT.get(bare, bare)


def asked_by(name: str, declared: Type) -> tuple[list[str], str] | None:
    """The roles that a member or a constant may be about, and the attribute that it holds.

    `in_sizes` is about "in", a block `otherp` about "other", and a bare `numel` names no role.
    """
    if isinstance(declared, Struct):
        role = role_of(name.removesuffix("_meta"))
        roles = [] if name == "meta" else [role, role.removesuffix("p")]
        return (roles, "meta") if declared.name in _BLOCKS else None
    found = _ASKING.fullmatch(name)
    if found is None or found[2] == "meta" or BROADCAST.fullmatch(name):
        return None
    return [role_of(found[1])] if found[1] and found[1] != "t" else [], found[2]


def misleading_among(members: Collection[str]) -> tuple[str, ...]:
    """The members that describe no bound tensor: an im2col convolution's image sizes."""
    return ("input_sizes", "output_sizes") if "conv2d_params" in members else ()
