"""A pass that hands out a dispatch's ids anew, so that its work is done in another order.

Vulkan promises no order among invocations, so the reordered run is one that a device may make too.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from workbench.instrument.pointers import UNTYPED_CHAINS
from workbench.khronos.spirv import CLASSES, BuiltIn, Capability, Decoration, Op
from workbench.spirv.module import (
    ACCESS_CHAINS,
    Instruction,
    Module,
    id_bound,
    instructions,
    name_in,
)
from workbench.spirv.patching import assembled, with_id_bound

_LARGEST = 2**31 - 1
_READS_WITH_ZERO = (Op.AtomicIAdd, Op.AtomicISub, Op.AtomicOr, Op.AtomicXor, Op.AtomicUMax)
_SEES_OTHERS = 0x1 | 0x10
"""The memory operands Volatile and MakePointerVisible."""
_PASS_POINTERS_ON = (
    Op.CopyObject,
    Op.CopyMemory,
    Op.FunctionCall,
    Op.PtrAccessChain,
    *UNTYPED_CHAINS,
)


class _Axis(NamedTuple):
    """An id becomes `offset + outer * (id // length * stride % groups) + inner * (id % length)`."""

    length: int
    offset: int
    outer: int
    inner: int
    stride: int = 1
    groups: int = _LARGEST


def has_atomics(spirv: bytes) -> bool:
    return any(op in CLASSES["Atomic"] for op, _ in instructions(spirv))


def reordered(
    spirv: bytes, local_size: Sequence[int], groups: Sequence[int] | None, base: Sequence[int]
) -> bytes:
    """The module with its workgroups shuffled and each one's invocations reversed, where safe.

    `groups` is None if only the device knows the counts.
    """
    module = Module(spirv)
    shuffled = None if _may_wait(module) else groups
    by_built_in = _axes(local_size, shuffled, base, lanes=not has_subgroup_code(module))
    axes = {
        variable: by_built_in[built_in]
        for variable in module.variables
        if (built_in := module.decoration(variable, Decoration.BuiltIn)) in by_built_in
    }
    body = list(itertools.chain(*module.functions.values()))
    chains = {words[1]: words[2:] for op, words in body if op in ACCESS_CHAINS and words[2] in axes}
    pointers = axes.keys() | chains.keys()
    if any(op in _PASS_POINTERS_ON and not pointers.isdisjoint(words) for op, words in body):
        return spirv  # Some load of an id would be missed.

    writer = _IdArithmetic(module, id_bound(spirv))
    code: list[Instruction] = []
    for op, words in instructions(spirv):
        if op == Op.Load and words[2] in pointers:
            variable, *index = chains.get(words[2], words[2:3])
            code += writer.load(words[0], words[1], variable, index, axes[variable])
        else:
            code.append((op, words))
    at = next(place for place, (op, _) in enumerate(code) if op == Op.Function)
    result = assembled(spirv, [*code[:at], *writer.constants, *code[at:]])
    return with_id_bound(result, next(writer.ids))


def _axes(
    local_size: Sequence[int], groups: Sequence[int] | None, base: Sequence[int], lanes: bool
) -> dict[int, list[_Axis]]:
    def within_group(length: int) -> _Axis:
        return _Axis(length, length - 1, length, -1) if lanes else _Axis(length, 0, length, 1)

    def across_groups(axis: _Axis, count: int, first: int) -> _Axis:
        # Not a plain reversal, which a driver's threads can undo by starting in another order.
        widest = min(count * 5 // 8, _LARGEST // (first + count + 1))
        stride = next((each for each in range(widest, 0, -1) if math.gcd(each, count) == 1), 1)
        offset = axis.offset + (first + count - 1) * axis.length
        return _Axis(axis.length, offset, -axis.length, axis.inner, stride, max(count, 1))

    local = [within_group(side) for side in local_size]
    found = {
        BuiltIn.LocalInvocationId: local,
        BuiltIn.GlobalInvocationId: local,
        BuiltIn.LocalInvocationIndex: [within_group(math.prod(local_size))],
    }
    if groups is not None:
        found[BuiltIn.WorkgroupId] = list(map(across_groups, [within_group(1)] * 3, groups, base))
        found[BuiltIn.GlobalInvocationId] = list(map(across_groups, local, groups, base))
    return found


def has_subgroup_code(module: Module) -> bool:
    """Whether it uses subgroups, and so may rely on which lane has which id."""
    names = [name_in(Capability, each) for each in module.capabilities]
    return any(word in name for name in names for word in ("Group", "Subgroup", "Cooperative"))


def _may_wait(module: Module) -> bool:
    """Whether it may poll memory. A workgroup that waits for another could hang out of order."""
    decorations = module.decorations.values()
    if any(Decoration.Volatile in each or Decoration.Coherent in each for each in decorations):
        return True
    constants = module.constants.items()
    zeros = {key for key, (op, words) in constants if op == Op.Constant and not any(words[2:])}
    return any(
        op == Op.AtomicLoad
        or (op == Op.Load and len(words) > 3 and words[3] & _SEES_OTHERS)
        or (op in _READS_WITH_ZERO and words[-1] in zeros)
        or (op == Op.AtomicCompareExchange and words[-1] == words[-2])
        for op, words in itertools.chain(*module.functions.values())
    )


class _IdArithmetic:
    """Writes the arithmetic, and collects the constants that it needs."""

    def __init__(self, module: Module, bound: int) -> None:
        self._module = module
        self.ids = itertools.count(bound)
        self.constants: list[Instruction] = []

    def load(
        self, kind: int, result: int, variable: int, index: Sequence[int], axes: Sequence[_Axis]
    ) -> Iterator[Instruction]:
        """What replaces a load of the variable, or of its component at `index`."""
        held = self._module.held_by(variable)
        constants = (self._constant(held, each) for each in zip(*axes, strict=True))
        length, offset, outer, inner, stride, count = constants
        given, quotient, rest, spread, group, far, near, both, new = itertools.islice(self.ids, 9)
        yield Op.Load, [held, given, variable]
        yield Op.SDiv, [held, quotient, given, length]
        yield Op.SRem, [held, rest, given, length]
        yield Op.IMul, [held, spread, quotient, stride]
        yield Op.SRem, [held, group, spread, count]
        yield Op.IMul, [held, far, group, outer]
        yield Op.IMul, [held, near, rest, inner]
        yield Op.IAdd, [held, both, far, near]
        yield Op.IAdd, [held, new, both, offset]
        yield Op.VectorExtractDynamic if index else Op.CopyObject, [kind, result, new, *index]

    def _constant(self, kind: int, values: Sequence[int]) -> int:
        op, operands = self._module.types[kind]
        result = next(self.ids)
        if op == Op.TypeVector:
            parts = [self._constant(operands[0], [each]) for each in values]
            self.constants.append((Op.ConstantComposite, [kind, result, *parts]))
        else:
            self.constants.append((Op.Constant, [kind, result, values[0] & 0xFFFFFFFF]))
        return result
