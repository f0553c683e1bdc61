"""Keeping lavapipe from waiting at a barrier that only a subgroup takes.

lavapipe suspends a subgroup at any control barrier, and stops resuming a workgroup's subgroups once
one of them has ended. So one that meets more barriers than the others never finishes. Its lanes run
in lockstep, so a subgroup's barrier needs no waiting.
"""

import struct
from array import array

from workbench.device.jobs import DeviceInfo
from workbench.device.limits import is_lavapipe
from workbench.khronos.spirv import Op, Scope

_HEADER_WORDS = 5
_CONSTANT = 4 << 16 | Op.Constant
_CONTROL_BARRIER = 4 << 16 | Op.ControlBarrier
_MEMORY_BARRIER = 3 << 16 | Op.MemoryBarrier
"""These three are first words of instructions, which hold the length and the opcode."""
_ORDERINGS = 0x2 | 0x4 | 0x8 | 0x10
"""Among semantics: Acquire, Release, AcquireRelease and SequentiallyConsistent."""


def without_subgroup_waits(spirv: bytes, device: DeviceInfo) -> bytes:
    """The module with each control barrier of subgroup scope reduced to its memory barrier.

    Any other driver than lavapipe gets the module as it is.
    """
    if not is_lavapipe(device) or struct.pack("=I", _CONTROL_BARRIER) not in spirv:
        return spirv
    words, made = array("I", spirv), array("I")
    constants: dict[int, int] = {}
    at, copied = _HEADER_WORDS, 0
    while at < len(words):
        first = words[at]
        if first == _CONSTANT:
            constants[words[at + 2]] = words[at + 3]
        elif first == _CONTROL_BARRIER and constants.get(words[at + 1]) == Scope.Subgroup:
            subgroup, scope, semantics = words[at + 1 : at + 4]
            made += words[copied:at]
            copied = at + 4
            # lavapipe 22 waits at any wider memory barrier too.
            if device.driver_version.startswith("Mesa 22."):
                scope = subgroup
            # A memory barrier that orders nothing is not valid.
            if constants.get(semantics, _ORDERINGS) & _ORDERINGS:
                made.extend((_MEMORY_BARRIER, scope, semantics))
        at += first >> 16 or 1
    return (made + words[copied:]).tobytes() if copied else spirv
