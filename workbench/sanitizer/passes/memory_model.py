"""What a module's barriers, atomics and accesses state in the terms of Vulkan's memory model."""

from collections.abc import Iterable

from workbench.instrument.blocks import Statement
from workbench.instrument.operands import memory_operands
from workbench.instrument.pointers import POINTERS, Chain
from workbench.instrument.sites import ORDERS_ALL, WRITING, Reach, Semantics, Site
from workbench.khronos.spirv import CLASSES, Capability, Decoration, Op, Scope, StorageClass
from workbench.spirv.constants import Constants
from workbench.spirv.module import Module, Words

_REACHES = {
    Scope.Invocation: Reach.INVOCATION,
    Scope.Subgroup: Reach.SUBGROUP,
    Scope.Workgroup: Reach.WORKGROUP,
}
_ACQUIRES, _RELEASES = 0x2 | 0x8 | 0x10, 0x4 | 0x8 | 0x10
"""Among semantics: Acquire or Release, AcquireRelease, and SequentiallyConsistent."""
_MAKES_AVAILABLE, _MAKES_VISIBLE = 0x2000, 0x4000


class MemoryModel:
    """Reads the scopes and semantics of the given code."""

    def __init__(self, module: Module, constants: Constants, code: Iterable[Statement]) -> None:
        self._module, self._constants = module, constants
        self.is_vulkan = Capability.VulkanMemoryModel in module.capabilities
        """If not, it has the older model of GLSL 450, which asks less of a shader."""
        self._ordering = [each for each in code if _scope_and_semantics(each)]
        self._atomics = [each for each in self._ordering if each.op in CLASSES["Atomic"]]

    @property
    def has_atomics(self) -> bool:
        """Whether the code has atomics on buffers or images."""
        pointers = (words[0 if op == Op.AtomicStore else 2] for op, words, _ in self._atomics)
        return any(self._module.storage_of(each) != StorageClass.Workgroup for each in pointers)

    def semantics_of(self, statement: Statement) -> Semantics:
        """The semantics of a barrier, a fence or an atomic. Other instructions order nothing."""
        if not (operands := _scope_and_semantics(statement)):
            return Semantics()
        scope, mask = map(self._constants.integer, operands)
        return Semantics(
            _REACHES.get(scope, Reach.DEVICE),
            mask & ORDERS_ALL if mask & _RELEASES else 0,
            mask & ORDERS_ALL if mask & _ACQUIRES else 0,
        )

    def may_have_flags(self, classes: int = ORDERS_ALL) -> bool:
        """Whether atomics may order any of these storage classes beyond what barriers do."""
        if not self._atomics:
            return False
        for each in self._ordering:
            scope, released, acquired = self.semantics_of(each)
            is_plain_barrier = (
                each.op == Op.ControlBarrier
                and self._constants.integer(each.words[0]) == Scope.Workgroup
                and scope <= Reach.WORKGROUP
            )
            if (released | acquired) & classes and not is_plain_barrier:
                return True
        return False

    def coherence_of(self, statement: Statement, site: Site, chain: Chain) -> Reach:
        """Among which invocations a release and an acquire can carry the data of an access."""
        if site.shared or statement.op in CLASSES["Atomic"]:
            return Reach.DEVICE
        if not self.is_vulkan:
            return Reach.DEVICE if self._is_declared_coherent(chain) else Reach.WORKGROUP
        of_write, of_read = memory_operands(statement.op, statement.words)
        writes = site.act in WRITING
        if (of_write if writes else of_read).is_private:
            return Reach.INVOCATION
        scopes = [Reach.SUBGROUP]
        if at := of_write.available_at if writes else of_read.visible_at:
            scopes.append(_REACHES.get(self._constants.integer(statement.words[at]), Reach.DEVICE))
        needed = site.storage_class | (_MAKES_AVAILABLE if writes else _MAKES_VISIBLE)
        for each in self._ordering:
            if self._constants.integer(_scope_and_semantics(each)[1]) & needed == needed:
                scopes.append(self.semantics_of(each).scope)
        return max(scopes)

    def _is_declared_coherent(self, chain: Chain) -> bool:
        """Whether a pointer's variable is declared coherent, or a member on the way to it is."""
        module = self._module
        declared: list[int | tuple[int, int]] = [chain.root]
        op, words = module.types[module.type_of[chain.root]]
        held = words[-1] if op in POINTERS else 0
        for stated, indices in chain.links:
            held = stated or held
            for index in indices:
                op, words = module.types[held]
                member = self._constants.integer(index) if op == Op.TypeStruct else 0
                declared.append((held, member))
                held = words[member]
        return any(
            module.decoration(each, decoration) is not None
            for each in declared
            for decoration in (Decoration.Coherent, Decoration.Volatile)
        )


def _scope_and_semantics(statement: Statement) -> Words:
    """The ids of an instruction's scope and semantics; nothing if it has none."""
    op, words, _ = statement
    if op in (Op.ControlBarrier, Op.MemoryBarrier):
        return words[-2:]
    if op == Op.AtomicStore:
        return words[1:3]
    return words[3:5] if op in CLASSES["Atomic"] else ()
