"""A module's modes for rounding and subnormals. A program may add them on the device it finds."""

from collections.abc import Sequence
from typing import NamedTuple

from workbench.khronos.spirv import Capability, ExecutionMode, Op
from workbench.spirv.module import Instruction, instructions, text_of
from workbench.spirv.patching import assembled, without_debug, words_of_text

_EXTENSION = "SPV_KHR_float_controls"
FLOAT_MODES = {
    ExecutionMode.DenormPreserve: Capability.DenormPreserve,
    ExecutionMode.DenormFlushToZero: Capability.DenormFlushToZero,
    ExecutionMode.SignedZeroInfNanPreserve: Capability.SignedZeroInfNanPreserve,
    ExecutionMode.RoundingModeRTE: Capability.RoundingModeRTE,
    ExecutionMode.RoundingModeRTZ: Capability.RoundingModeRTZ,
}
"""Each of these execution modes, with the capability that it needs."""


class FloatControl(NamedTuple):
    mode: int
    bits: int

    @property
    def is_known(self) -> bool:
        return self.mode in FLOAT_MODES and self.bits in (16, 32, 64)


def _is_control(instruction: Instruction) -> bool:
    op, words = instruction
    return (
        (op == Op.ExecutionMode and words[1] in FLOAT_MODES)
        or (op == Op.Capability and words[0] in FLOAT_MODES.values())
        or (op == Op.Extension and text_of(words) == _EXTENSION)
    )


def float_controls_in(module: bytes) -> list[FloatControl]:
    modes = (w for op, w in filter(_is_control, instructions(module)) if op == Op.ExecutionMode)
    return [FloatControl(words[1], words[2]) for words in modes]


def code_of(module: bytes) -> bytes:
    """The module without float controls and debug data, which a program may change."""
    return without_debug(assembled(module, (i for i in instructions(module) if not _is_control(i))))


def with_controls(module: bytes, controls: Sequence[FloatControl]) -> bytes:
    """The module with those of these modes that it lacks, and what they need declared."""
    stated = float_controls_in(module) if controls else []
    if not (added := [each for each in controls if each not in stated]):
        return module
    capabilities = [(Op.Capability, [FLOAT_MODES[each.mode]]) for each in added]
    body: list[Instruction] = list(instructions(module))
    entries = [words[1] for op, words in body if op == Op.EntryPoint]
    modes = [(Op.ExecutionMode, [entry, *each]) for entry in entries for each in added]

    def after_last(op: int) -> int:
        return 1 + max(index for index, each in enumerate(body) if each[0] == op)

    at = after_last(Op.EntryPoint)
    body[at:at] = modes
    at = after_last(Op.Capability)
    body[at:at] = [*capabilities, (Op.Extension, words_of_text(_EXTENSION))]
    return assembled(module, body)
