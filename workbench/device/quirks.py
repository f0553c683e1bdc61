"""Where drivers depart from Vulkan, or from each other.

Code that runs shaders asks here, and tests for no driver by name. What a driver says of the code
that it compiles is read in `inspection/vendors`.
"""

import struct
from array import array

from workbench.device.jobs import DeviceInfo
from workbench.khronos.spirv import Op, Scope

MARK_OF_BASE = (0x7FFFFFFF, bytes([1] * 4))
"""A constant that no shader has, which sets a pipeline with a base workgroup apart. NVIDIA's shader
cache overlooks the flag for a base, and hands back code that ignores the base."""
_MOST_LAVAPIPE_LANES = 16
_HEADER_WORDS = 5
_CONSTANT = 4 << 16 | Op.Constant
_CONTROL_BARRIER = 4 << 16 | Op.ControlBarrier
_MEMORY_BARRIER = 3 << 16 | Op.MemoryBarrier
"""These three are first words of instructions, which hold the length and the opcode."""
_ORDERINGS = 0x2 | 0x4 | 0x8 | 0x10
"""Among semantics: Acquire, Release, AcquireRelease and SequentiallyConsistent."""


def as_reported(name: str) -> str:
    """A lower-case name that a user gave for a device, in the words of the device's driver."""
    return name.replace("lavapipe", "llvmpipe")


def has_slow_fences(device: DeviceInfo) -> bool:
    """Whether a fence raises an interrupt, whose handler may take the polling core for 30 µs."""
    return device.driver == "NVIDIA"


def has_code_only_in_cache(device: DeviceInfo) -> bool:
    """Whether the machine code must be taken from a pipeline cache, for want of any listing."""
    return device.driver == "NVIDIA"


def counts_through_cupti(device: DeviceInfo) -> bool:
    """Whether its hardware counters are read through CUDA's profiling library, and not Vulkan."""
    return device.driver == "NVIDIA"


def has_disturbing_copies(device: DeviceInfo) -> bool:
    """Whether a small copy command slows the dispatch after it by microseconds."""
    return device.driver == "NVIDIA"


def has_short_subgroup_clock(device: DeviceInfo) -> bool:
    """Whether that clock may wrap within a millisecond. On AMD's RDNA it has only 20 bits."""
    return device.vendor == "amd"


def overstates_subgroups(device: DeviceInfo) -> str:
    """For lavapipe with vectors over 512 bits, which runs fewer lanes than it reports, the advice.

    It is empty for any other device.
    """
    if not _is_lavapipe(device) or device.subgroup_size <= _MOST_LAVAPIPE_LANES:
        return ""
    return (
        f"{device.name} reports {device.subgroup_size} lanes, but runs {_MOST_LAVAPIPE_LANES}. "
        "Set LP_NATIVE_VECTOR_WIDTH to 512 or less."
    )


def _is_lavapipe(device: DeviceInfo) -> bool:
    return device.driver == "llvmpipe"


def without_subgroup_waits(spirv: bytes, device: DeviceInfo) -> bytes:
    """For lavapipe, the module with each subgroup's control barrier reduced to its memory barrier.

    lavapipe suspends a subgroup at any control barrier, and stops resuming a workgroup's subgroups
    once one of them has ended. So one that meets more barriers than the others never finishes.
    Its lanes run in lockstep, so a subgroup's barrier needs no waiting.
    """
    if not _is_lavapipe(device) or struct.pack("=I", _CONTROL_BARRIER) not in spirv:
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
