"""How a module's code shares out its work among invocations and workgroups."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from workbench.khronos.spirv import CLASSES, BuiltIn, Decoration, Op, StorageClass
from workbench.spirv.module import ACCESS_CHAINS, Instruction, Module, reading

_AXES = frozenset(range(3))
_TOGETHER = CLASSES["Non-Uniform"] | CLASSES["Group"] | {Op.ControlBarrier}


@lru_cache(maxsize=64)
def axes_by_workgroup(
    spirv: bytes, entry: str, size: tuple[int, ...], size_ids: tuple[int | None, ...]
) -> frozenset[int]:
    """The axes along which work is shared out by the workgroup's id, and not the invocation's.

    `size` is the local size, and `size_ids` are its specialization constants.
    """
    with reading():
        module = Module(spirv)
        code = list(module.reachable(module.entry(entry)[0]))
        by_group = _axes_read(module, code, BuiltIn.WorkgroupId)
        by_invocation = _axes_read(module, code, BuiltIn.GlobalInvocationId)
        by_invocation |= {
            axis
            for axis in by_group
            if _multiplies_out(module, code, axis, size[axis], size_ids[axis])
        }
    return by_group - by_invocation if by_group else _AXES - by_invocation


def works_alone(spirv: bytes, entry: str) -> bool:
    """Whether an invocation does the same in a workgroup of any size."""
    with reading():
        module = Module(spirv)
        code = module.reachable(module.entry(entry)[0])
        inputs = module.variables_in(StorageClass.Input)
        reads_only_its_id = _built_ins(module, BuiltIn.GlobalInvocationId).issuperset(inputs)
        return reads_only_its_id and not cooperates(module, (op for op, _ in code))


def cooperates(module: Module, opcodes: Iterable[int]) -> bool:
    """Whether a workgroup's invocations share memory or work together in code of these opcodes."""
    return (
        bool(module.variables_in(StorageClass.Workgroup))
        or any("cooperative" in each for each in module.extensions)
        or not _TOGETHER.isdisjoint(opcodes)
    )


def _built_ins(module: Module, built_in: int) -> set[int]:
    keys = (*module.variables, *module.constants)
    return {key for key in keys if module.decoration(key, Decoration.BuiltIn) == built_in}


def _axes_read(module: Module, code: list[Instruction], built_in: int) -> frozenset[int]:
    variables = _built_ins(module, built_in)
    loaded = {words[1] for op, words in code if op == Op.Load and words[2] in variables}
    axes: set[int] = set()
    taken_apart = set()
    for op, words in code:
        if op in ACCESS_CHAINS and words[2] in variables:
            index = module.literal(words[3])
            axes |= _AXES if index is None else {index}
        elif op == Op.CompositeExtract and words[2] in loaded:
            axes.add(words[3])
            taken_apart.add(words[2])
    return frozenset(axes) if loaded == taken_apart else _AXES


def _multiplies_out(
    module: Module, code: list[Instruction], axis: int, size: int, size_id: int | None
) -> bool:
    """Whether it works out a global id by hand: the workgroup's id times the local size."""

    def is_size(key: int) -> bool:
        if size_id is None:
            return size > 1 and module.literal(key) == size
        return module.decoration(key, Decoration.SpecId) == size_id

    factors: dict[int, set[str]] = defaultdict(set)
    factors |= {key: {"group"} for key in _built_ins(module, BuiltIn.WorkgroupId)}
    factors |= {key: {"size"} for key in _built_ins(module, BuiltIn.WorkgroupSize)}
    folded: list[Instruction] = []
    for key, (op, words) in module.constants.items():
        if op == Op.SpecConstantOp:
            folded.append((words[2], [*words[:2], *words[3:]]))
        elif op in (Op.ConstantComposite, Op.SpecConstantComposite) and len(words) > 2 + axis:
            folded.append((Op.CopyObject, [*words[:2], words[2 + axis]]))
        elif is_size(key):
            factors[key] = {"size"}
    for op, words in (*folded, *code):
        if op == Op.Store:
            factors[words[0]] |= factors[words[1]]
        elif op == Op.IMul:
            factors[words[1]] = factors[words[2]] | factors[words[3]]
            if len(factors[words[1]]) == 2:
                return True
        elif (
            op in (Op.Load, Op.Bitcast, Op.CopyObject, Op.VectorShuffle)
            or (op == Op.CompositeExtract and words[3] == axis)
            or (op in ACCESS_CHAINS and len(words) > 3 and module.literal(words[3]) == axis)
        ):
            factors[words[1]] |= factors[words[2]]
    return False
