"""Shadows: beside a value, a word for each of its scalars, which is 0 or names the scalar's origin.

A shadow has the shape of its value. A cooperative matrix is the exception, as only the driver knows
its length. Its shadow is one origin, followed by a bit for each element that has that origin.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from workbench.instrument import numbers
from workbench.instrument.launches import LaunchInfo
from workbench.instrument.writer import ALL_ONES, Word, Writer
from workbench.khronos.spirv import Op, Scope, StorageClass
from workbench.spirv.constants import Constants

_LENGTHS = {
    Op.TypeCooperativeMatrixKHR: Op.CooperativeMatrixLengthKHR,
    Op.TypeCooperativeMatrixNV: Op.CooperativeMatrixLengthNV,
}
_MOST_COPIES = 2
"""Some GPUs keep each element of a matrix in two lanes."""


class Shadowed(NamedTuple):
    """The ids of a value and of its shadow."""

    value: int
    shadow: int


ScalarRule = Callable[[Shadowed, Sequence[Shadowed]], Word]
"""Gives the shadow of one scalar of a result, from that scalar and those of the operands."""


class Shadows:
    """Types and code for shadows. A `kind` is always the type of the value."""

    def __init__(self, writer: Writer, constants: Constants, launch: LaunchInfo) -> None:
        self._writer, self._module = writer, writer.module
        self._constants, self._launch = constants, launch
        self._types: dict[tuple[int, ...], int] = {}
        self._clean: set[int] = set()

    def is_cooperative(self, kind: int) -> bool:
        return self._module.types[kind][0] in _LENGTHS

    def scope_of(self, kind: int) -> int:
        return self._constants.integer(self._module.types[kind][1][1])

    def count(self, kind: int) -> int:
        """How many parts a composite has. 0 for anything else, and for a cooperative matrix."""
        op, words = self._module.types[kind]
        if op in (Op.TypeArray, Op.TypeVectorIdEXT):
            return self._constants.integer(words[1])
        if op in (Op.TypeVector, Op.TypeMatrix):
            return words[1]
        return len(words) if op == Op.TypeStruct else 0

    def part_type(self, kind: int, index: int) -> int:
        op, words = self._module.types[kind]
        return words[index if op == Op.TypeStruct else 0]

    def type_for(self, kind: int) -> int:
        """The type of a value's shadow. Types that differ only in layout have the same one."""
        writer, op, count = self._writer, self._module.types[kind][0], self.count(kind)
        key: tuple[int, ...]
        if op == Op.TypeVector:
            return writer.vector(writer.uint, count)
        if self.is_cooperative(kind):
            key = (Op.TypeArray, writer.uint, writer.id_of(1 + self._mask_words(kind)))
        elif not count:
            return writer.uint
        elif op == Op.TypeStruct:
            key = (op, *map(self.type_for, self._module.types[kind][1]))
        else:
            key = (Op.TypeArray, self.type_for(self.part_type(kind, 0)), writer.id_of(count))
        if key not in self._types:  # The module's own types may state a layout.
            self._types[key] = writer.new_type(*key)
        return self._types[key]

    def clean(self, kind: int) -> int:
        made = self._writer.constant(Op.ConstantNull, self.type_for(kind))
        self._clean.add(made)
        return made

    def is_clean(self, shadow: int) -> bool:
        """Whether a shadow is known to be all zeros, without running the shader."""
        return shadow in self._clean

    def plain(self, value: int) -> Shadowed:
        return Shadowed(value, self.clean(self._module.type_of[value]))

    def goes_with(self, operand: int, result: int) -> bool:
        """Whether `mapped` can take an operand of one type for a result of the other."""
        (op, words), (result_op, result_words) = (self._module.types[e] for e in (operand, result))
        if self.is_cooperative(operand):
            shapes = (
                [self._constants.integer(e) for e in own[1:]] for own in (words, result_words)
            )
            return op == result_op and next(shapes) == next(shapes)
        if op in (Op.TypeVector, Op.TypeVectorIdEXT):
            return op == result_op and self.count(operand) == self.count(result)
        return not self.count(operand)

    def filled(self, kind: int, origin: int) -> int:
        """A constant that gives every scalar this origin."""
        constant = functools.partial(self._writer.constant, Op.ConstantComposite)
        return self._repeated(kind, self._writer.id_of(origin), constant)

    def spread(self, kind: int, origin: Word) -> int:
        return self._repeated(kind, origin.id, self._construct)

    def joined(self, kind: int, parts: Iterable[int]) -> int:
        return self._construct(self.type_for(kind), *parts)

    def greatest(self, origins: Iterable[Word]) -> Word:
        """The greatest of some origins, which is the one that is kept where values meet."""
        known = [each for each in origins if each.id not in self._clean]
        if not known:
            return Word(self._writer, self.clean(self._writer.uint))
        return functools.reduce(lambda one, other: (one > other).pick(one, other), known)

    def greatest_of(self, scalars: Iterable[Shadowed]) -> Word:
        return self.greatest([Word(self._writer, each.shadow) for each in scalars])

    def merged(self, kind: int, shadow: int) -> Word:
        """One origin for all of a value."""
        if shadow in self._clean:
            return self.greatest([])
        if self.is_cooperative(kind):
            origin, *masks = self._words(kind, shadow)
            return numbers.has_no_bits(masks, below=self._length(kind)).pick(0, origin)
        if not (count := self.count(kind)):
            return Word(self._writer, shadow)
        return self.greatest(
            self.merged(self.part_type(kind, index), self.part(kind, shadow, index))
            for index in range(count)
        )

    def part(self, kind: int, shadow: int, index: int) -> int:
        inner = self.part_type(kind, index)
        if shadow in self._clean:
            return self.clean(inner)
        if self.is_cooperative(kind):
            return self.element(kind, shadow, self._writer.word(index)).id
        return self._writer.value(Op.CompositeExtract, self.type_for(inner), shadow, index)

    def with_part(self, kind: int, shadow: int, path: Sequence[int], new: int) -> int:
        if not path:
            return new
        writer, (index, *rest) = self._writer, path
        if self.is_cooperative(kind):
            return self.with_element(kind, shadow, writer.word(index), Word(writer, new))
        if rest:
            new = self.with_part(
                self.part_type(kind, index), self.part(kind, shadow, index), rest, new
            )
        return writer.value(Op.CompositeInsert, self.type_for(kind), new, shadow, index)

    def element(self, kind: int, shadow: int, index: Word) -> Word:
        """The origin of an element of a cooperative matrix."""
        origin, *masks = self._words(kind, shadow)
        held = self._writer.word(0)
        for number, mask in enumerate(masks):
            held |= mask & self._bit(index, number)
        return held.equals(0).pick(0, origin)

    def with_element(self, kind: int, shadow: int, index: Word, new: Word) -> int:
        origin, *masks = self._words(kind, shadow)
        words = [new.equals(0).pick(origin, new)]
        for number, mask in enumerate(masks):
            bit = self._bit(index, number)
            others = origin.equals(0).pick(0, mask & (bit ^ ALL_ONES))
            words.append(others | new.equals(0).pick(0, bit))
        return self.joined(kind, (each.id for each in words))

    def mapped(self, result: Shadowed, operands: Sequence[Shadowed], rule: ScalarRule) -> int:
        """A shadow for `result`, scalar by scalar. Operands have its shape, or are scalars."""
        kind = self._module.type_of[result.value]
        if self.is_cooperative(kind):
            return self._by_elements(kind, [result, *operands], rule)
        if not (count := self.count(kind)):
            return rule(result, operands).id
        wide = [self._widened(each) for each in (result, *operands)]
        parts = []
        for index in range(count):
            own, *others = (self._part_of(each, index) for each in wide)
            parts.append(self.mapped(own, others, rule))
        return self.joined(kind, parts)

    def folded(self, whole: Shadowed, rule: Callable[[Shadowed], Word]) -> Word:
        """The greatest of what `rule` gives for each scalar."""
        kind = self._module.type_of[whole.value]
        if self.is_cooperative(kind):
            most = self._writer.local_cell()
            most.set(0)

            def raised(scalar: Shadowed, _: Sequence[Shadowed]) -> Word:
                most.set(self.greatest([most.get(), rule(scalar)]))
                return self._writer.word(0)

            self.mapped(whole, [], raised)
            return most.get()
        if not self.count(kind):
            return rule(whole)
        return self.greatest([self.folded(each, rule) for each in self.parts_of(whole)])

    def parts_of(self, whole: Shadowed) -> list[Shadowed]:
        """A value's parts with their shadows. Anything but a composite is its own only part."""
        count, wide = self.count(self._module.type_of[whole.value]), self._widened(whole)
        return [self._part_of(wide, index) for index in range(max(count, 1))]

    def temporary(self, held: int, value: int) -> int:
        """A new variable of the function in hand, set to `value`. `held` is its own type."""
        self._writer.emit(Op.Store, variable := self._writer.local(held), value)
        return variable

    def _construct(self, shadow_type: int, *parts: int) -> int:
        return self._writer.value(Op.CompositeConstruct, shadow_type, *parts)

    def _repeated(self, kind: int, origin: int, join: Callable[..., int]) -> int:
        if self.is_cooperative(kind):
            parts = [origin, *[self._writer.id_of(ALL_ONES)] * self._mask_words(kind)]
        elif count := self.count(kind):
            kinds = [self.part_type(kind, index) for index in range(count)]
            made = {each: self._repeated(each, origin, join) for each in dict.fromkeys(kinds)}
            parts = [made[each] for each in kinds]
        else:
            return origin
        return join(self.type_for(kind), *parts)

    def _widened(self, whole: Shadowed) -> Shadowed:
        if numbers.is_for_storage_only(self._module, self._module.type_of[whole.value]):
            return whole._replace(value=numbers.widened(self._writer, whole.value))
        return whole

    def _part_of(self, whole: Shadowed, index: int) -> Shadowed:
        kind = self._module.type_of[whole.value]
        if not self.count(kind):
            return whole
        inner = self.part_type(kind, index)
        value = self._writer.value(Op.CompositeExtract, inner, whole.value, index)
        return Shadowed(value, self.part(kind, whole.shadow, index))

    def _by_elements(self, kind: int, wholes: Sequence[Shadowed], rule: ScalarRule) -> int:
        writer, type_of, own = self._writer, self._module.type_of, self.type_for(kind)
        copies = {
            value: self.temporary(type_of[value], value)
            for value, _ in wholes
            if self.is_cooperative(type_of[value])
        }
        made = self.temporary(own, self.clean(kind))

        def element_of(whole: Shadowed, index: Word) -> Shadowed:
            if whole.value not in copies:
                return whole
            scalar = self.part_type(type_of[whole.value], 0)
            pointer = writer.type(Op.TypePointer, StorageClass.Function, scalar)
            at = writer.value(Op.AccessChain, pointer, copies[whole.value], index.id)
            origin = self.element(type_of[whole.value], whole.shadow, index)
            return Shadowed(writer.value(Op.Load, scalar, at), origin.id)

        with writer.counting(0, self._length(kind)) as index:
            result, *operands = (element_of(each, index) for each in wholes)
            new = rule(result, operands)
            so_far = writer.value(Op.Load, own, made)
            writer.emit(Op.Store, made, self.with_element(kind, so_far, index, new))
        return writer.value(Op.Load, own, made)

    def _mask_words(self, kind: int) -> int:
        rows, columns = map(self._constants.integer, self._module.types[kind][1][2:4])
        by_workgroup = self.scope_of(kind) == Scope.Workgroup
        holders = self._launch.group_size if by_workgroup else self._launch.subgroup_size
        return -(-_MOST_COPIES * rows * columns // (32 * holders))

    def _words(self, kind: int, shadow: int) -> list[Word]:
        places = range(1 + self._mask_words(kind))
        return [self._writer.compute(Op.CompositeExtract, shadow, each) for each in places]

    def _length(self, kind: int) -> Word:
        return self._writer.compute(_LENGTHS[self._module.types[kind][0]], kind)

    def _bit(self, index: Word, number: int) -> Word:
        """An element's bit in the word of a mask that has this number."""
        return (index >> 5).equals(number).pick(self._writer.word(1) << (index & 31), 0)
