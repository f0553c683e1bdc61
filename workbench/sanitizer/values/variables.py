"""The shadows of an invocation's own variables, and of what its functions take and return."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext

from workbench.instrument.blocks import Statement
from workbench.instrument.numbers import as_index
from workbench.instrument.writer import Bool, Word, Writer, all_of
from workbench.khronos.spirv import Op, StorageClass
from workbench.sanitizer.values.flow import arguments_of
from workbench.sanitizer.values.roles import ShaderCode
from workbench.sanitizer.values.shadows import Shadows
from workbench.spirv.constants import Constants


class ShadowVariables:
    """Makes a shadow for each of `shadowed` at first use: clean, or as in `unwritten`.

    No function calls itself, so a parameter's shadow and a result's can be private variables, and
    the functions keep their signatures.
    """

    def __init__(
        self,
        writer: Writer,
        code: ShaderCode,
        constants: Constants,
        shadows: Shadows,
        shadowed: Collection[int],
        unwritten: Mapping[int, int],
    ) -> None:
        self._writer, self._code, self._constants, self._shadows = writer, code, constants, shadows
        self._shadowed, self._unwritten = shadowed, unwritten
        self._made: dict[int, int] = {}

    def has(self, pointer: int) -> bool:
        return self._code.is_local(pointer) and self._code.home_of(pointer) in self._shadowed

    def load(self, pointer: int) -> int:
        """The shadow of what a pointer leads to. It is clean outside the variable."""
        writer, shadows, kind = self._writer, self._shadows, self._code.module.pointee(pointer)
        whole, at, element, holds = self._locate(pointer)

        def loaded() -> int:
            shadow = writer.value(Op.Load, shadows.type_for(whole), at)
            return shadows.element(whole, shadow, element).id if element else shadow

        if holds is None:
            return loaded()
        skipped = writer.block
        with writer.when(holds):
            inside, done = loaded(), writer.block
        clean = shadows.clean(kind)
        return writer.value(Op.Phi, shadows.type_for(kind), inside, done, clean, skipped)

    def store(self, pointer: int, shadow: int) -> None:
        writer, shadows = self._writer, self._shadows
        whole, at, element, holds = self._locate(pointer)
        with writer.when(holds) if holds else nullcontext():
            if element:
                before = writer.value(Op.Load, shadows.type_for(whole), at)
                shadow = shadows.with_element(whole, before, element, Word(writer, shadow))
            writer.emit(Op.Store, at, shadow)

    def passed(self, key: int, kind: int) -> int:
        """The shadow that was last passed for a parameter, or returned by a function."""
        return self._writer.value(Op.Load, self._shadows.type_for(kind), self._variable(key, kind))

    def pass_on(self, key: int, kind: int, shadow: int) -> None:
        self._writer.emit(Op.Store, self._variable(key, kind), shadow)

    @contextmanager
    def lending(self, call: Statement) -> Iterator[None]:
        """Around a call: copy the shadows of the variables that it takes in, and then out."""
        code = self._code
        for argument, _ in arguments_of(code, call):
            if argument in self._unwritten and code.is_out_argument(argument):
                origin = self._unwritten[argument]  # What an earlier call left there is void.
                self.store(argument, self._shadows.filled(code.module.pointee(argument), origin))
        lent = [pair for pair in arguments_of(code, call) if self.has(pair[1])]
        for argument, parameter in lent:
            clean = self._shadows.clean(code.module.pointee(parameter))
            self.store(parameter, self.load(argument) if self.has(argument) else clean)
        yield
        for argument, parameter in lent:
            if self.has(argument):
                self.store(argument, self.load(parameter))

    def _variable(self, key: int, kind: int) -> int:
        if key not in self._made:
            writer, shadows, held = self._writer, self._shadows, self._shadows.type_for(kind)
            origin = self._unwritten.get(key)
            first = shadows.clean(kind) if origin is None else shadows.filled(kind, origin)
            if self._storage(key) == StorageClass.Function:
                self._made[key] = writer.local(held, first)
            else:
                self._made[key] = writer.variable(held, StorageClass.Private, first)
        return self._made[key]

    def _storage(self, key: int) -> int:
        return StorageClass.Function if key in self._code.definitions else StorageClass.Private

    def _locate(self, pointer: int) -> tuple[int, int, Word | None, Bool | None]:
        """The type there, and the pointer to its shadow; and what keeps the indices in bounds.

        For an element of a cooperative matrix, they are the matrix's, with the element's index.
        """
        writer, shadows, code = self._writer, self._shadows, self._code
        root, indices = code.path_to(pointer)
        kind = code.module.pointee(root)
        at, steps, conditions, element = self._variable(root, kind), [], [], None
        for index in indices:
            if shadows.is_cooperative(kind):
                element = as_index(writer, index)
                break
            known = self._constants.integer(index) if index in code.module.constants else -1
            if 0 <= known < shadows.count(kind):
                steps.append(writer.word(known))
            else:
                steps.append(as_index(writer, index))
                conditions.append(steps[-1] < shadows.count(kind))
                steps[-1] = conditions[-1].pick(steps[-1], 0)
            kind = shadows.part_type(kind, known)
        if steps:
            inner = writer.type(Op.TypePointer, self._storage(root), shadows.type_for(kind))
            at = writer.value(Op.AccessChain, inner, at, *(each.id for each in steps))
        return kind, at, element, all_of(conditions) if conditions else None
