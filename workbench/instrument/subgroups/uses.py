"""Finding what in a module depends on the subgroups, and what of that cannot be emulated."""

from workbench.errors import UnsupportedError
from workbench.instrument.operands import memory_operands
from workbench.instrument.subgroups.operations import ACROSS_LANES, BUILT_INS, ON_MASKS
from workbench.khronos.spirv import CLASSES, Decoration, ExecutionMode, Op, Scope
from workbench.spirv.constants import Constants
from workbench.spirv.module import Module, Words, name_in

_GROUP_OPERATIONS = CLASSES["Non-Uniform"] | CLASSES["Group"]
_SPLIT_BARRIERS = (Op.ControlBarrierArriveEXT, Op.ControlBarrierWaitEXT)
_AMD_BALLOT = "SPV_AMD_shader_ballot"


def scope_places(op: int, words: Words) -> list[int]:
    """Where a barrier or an access to memory has its scopes."""
    if op == Op.ControlBarrier:
        return [0, 1]
    if op == Op.MemoryBarrier:
        return [0]
    if op in CLASSES["Atomic"]:
        return [1 if op == Op.AtomicStore else 3]
    places = (at for e in memory_operands(op, words) for at in (e.available_at, e.visible_at))
    return sorted(set(filter(None, places)))


def depends_on_subgroups(module: Module, entry: int, constants: Constants) -> bool:
    """Whether the entry point could do anything else with subgroups of another size."""
    built_ins = {
        each
        for each in module.variables
        if module.decoration(each, Decoration.BuiltIn) in BUILT_INS
    }
    if _AMD_BALLOT in module.extensions or _has_subgroup_matrices(module, constants):
        return True
    return any(
        op in _GROUP_OPERATIONS
        or not built_ins.isdisjoint(words)
        or any(constants.integer(words[at]) == Scope.Subgroup for at in scope_places(op, words))
        for op, words in module.reachable(entry)
    )


def refuse_what_cannot_be_emulated(module: Module, entry: int, constants: Constants) -> None:
    if _has_subgroup_matrices(module, constants):
        raise UnsupportedError("It uses cooperative matrices of subgroup scope.")
    if _AMD_BALLOT in module.extensions:
        raise UnsupportedError(f"It uses {_AMD_BALLOT}.")
    if any(mode == ExecutionMode.DerivativeGroupQuadsKHR for mode, _ in module.modes_of(entry)):
        raise UnsupportedError("It arranges its invocations in quads, for derivatives.")
    for op, _ in module.reachable(entry):
        is_unknown = op in _GROUP_OPERATIONS and op not in ACROSS_LANES and op not in ON_MASKS
        if is_unknown or op in _SPLIT_BARRIERS:
            raise UnsupportedError(f"It uses Op{name_in(Op, op)}.")


def _has_subgroup_matrices(module: Module, constants: Constants) -> bool:
    return any(
        op in (Op.TypeCooperativeMatrixKHR, Op.TypeCooperativeMatrixNV)
        and constants.integer(words[1]) == Scope.Subgroup
        for op, words in module.types.values()
    )
