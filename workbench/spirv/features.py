"""The device features that a module needs, under their Vulkan names."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from workbench.khronos import vulkan
from workbench.khronos.spirv import (
    CAPABILITY_EXTENSIONS,
    CLASSES,
    Capability,
    ExecutionMode,
    Op,
    Scope,
    StorageClass,
)
from workbench.spirv.constants import scalar_type
from workbench.spirv.float_controls import FLOAT_MODES
from workbench.spirv.module import Module, Words, name_in

AnyOf = tuple[str, ...]

_ATOMIC_PLACES = {StorageClass.Workgroup: "Shared", StorageClass.Image: "Image"}
_FLOAT_ATOMICS = {
    Op.AtomicFAddEXT: ("AtomicAdd",),
    Op.AtomicFMaxEXT: ("AtomicMinMax",),
    Op.AtomicFMinEXT: ("AtomicMinMax",),
}
_BY_MODE = {
    ExecutionMode.LocalSizeId: "maintenance4",
    ExecutionMode.MaximallyReconvergesKHR: "shaderMaximalReconvergence",
    ExecutionMode.SubgroupUniformControlFlowKHR: "shaderSubgroupUniformControlFlow",
}
_SUBGROUP_OPERATIONS = CLASSES["Non-Uniform"] | {Op.GroupNonUniformRotateKHR}
_TELLING = CLASSES["Atomic"] | _SUBGROUP_OPERATIONS | {Op.ReadClockKHR, Op.FmaKHR}


def _by_capability() -> dict[int, AnyOf]:
    found: dict[int, AnyOf] = defaultdict(tuple)
    for name, any_of in vulkan.CAPABILITIES.items():
        if hasattr(Capability, name):
            found[getattr(Capability, name)] += any_of
    # The registry leaves out the few that come with a SPIR-V extension and need nothing more.
    for capability, extensions in CAPABILITY_EXTENSIONS.items():
        allowing = [way for each in extensions for way in vulkan.SPIRV_EXTENSIONS.get(each, ())]
        if allowing and capability not in found:
            found[capability] = tuple(allowing)
    return {capability: tuple(dict.fromkeys(any_of)) for capability, any_of in found.items()}


_CAPABILITIES = _by_capability()


def unknown_in(module: Module) -> tuple[str, ...]:
    """What the module declares that the tables do not allow for Vulkan."""
    capabilities = sorted(module.capabilities - _CAPABILITIES.keys())
    extensions = sorted(module.extensions - vulkan.SPIRV_EXTENSIONS.keys())
    return (
        *(f"the SPIR-V capability {name_in(Capability, each)}" for each in capabilities),
        *(f"the SPIR-V extension {each}" for each in extensions),
    )


def features_of(module: Module, function: int, more: Iterable[AnyOf]) -> tuple[AnyOf, ...]:
    """The features that an entry point needs, as tuples of which the device must have one."""
    needs = {*more, *_for_declarations(module, function)}
    for op, words in module.reachable(function):
        if op in _TELLING:
            needs.update(_for_instruction(module, op, words))
    needs |= {_CAPABILITIES[each] for each in module.capabilities & _CAPABILITIES.keys()}
    known = vulkan.SPIRV_EXTENSIONS
    needs |= {known[each] for each in module.extensions & known.keys()}
    exact = {any_of[0] for any_of in needs if len(any_of) == 1}
    return tuple(sorted(each for each in needs if len(each) == 1 or exact.isdisjoint(each)))


def _for_declarations(module: Module, function: int) -> Iterator[AnyOf]:
    for mode, operands in module.modes_of(function):
        if mode in _BY_MODE:
            yield (_BY_MODE[mode],)
        elif mode in FLOAT_MODES:
            yield (f"shader{name_in(ExecutionMode, mode)}Float{operands[0]}",)
    for each in module.variables.values():
        if each.storage == StorageClass.Workgroup and each.initialized:
            yield ("shaderZeroInitializeWorkgroupMemory",)


def _for_instruction(module: Module, op: int, words: Words) -> Iterator[AnyOf]:
    if op == Op.ReadClockKHR:
        by_device = module.constants[words[2]][1][2] == Scope.Device
        yield ("shaderDeviceClock" if by_device else "shaderSubgroupClock",)
    elif op == Op.FmaKHR:
        yield (f"shaderFmaFloat{scalar_type(module, words[0]).nbytes * 8}",)
    elif op in _SUBGROUP_OPERATIONS:
        scalar = scalar_type(module, words[0])
        if scalar.nbytes != 4 and (scalar.kind, scalar.nbytes) != ("f", 8):
            yield ("shaderSubgroupExtendedTypes",)
        if op == Op.GroupNonUniformRotateKHR and len(words) > 5:
            yield ("shaderSubgroupRotateClustered",)
    elif op == Op.AtomicStore:
        yield from _for_atomic(module, op, words[0], module.type_of[words[3]])
    else:
        yield from _for_atomic(module, op, words[2], words[0])


def _for_atomic(module: Module, op: int, pointer: int, value_type: int) -> Iterator[AnyOf]:
    scalar = scalar_type(module, value_type)
    is_vector = module.types[value_type][0] == Op.TypeVector  # Its capability says all.
    if is_vector or (scalar.kind != "f" and scalar.nbytes != 8):
        return
    storage = module.types[module.type_of[pointer]][1][0]
    place = _ATOMIC_PLACES.get(storage, "Buffer")
    if scalar.kind != "f":
        yield (f"shader{place}Int64Atomics",)
    else:
        kinds = _FLOAT_ATOMICS.get(op, ("Atomics", "AtomicAdd", "AtomicMinMax"))
        yield tuple(f"shader{place}Float{scalar.nbytes * 8}{each}" for each in kinds)
