"""Making the state of tensor layouts and views readable.

Their types are opaque. Each becomes a struct of its state, which variables, phis, selects and calls
then carry as any other value. The opaque object is made from that struct where it is used.
"""

import itertools
from collections.abc import Mapping

from workbench.instrument.numbers import as_index
from workbench.instrument.operands import TENSOR_ACCESSES, tensor_operands
from workbench.instrument.saturating import greatest
from workbench.instrument.writer import ALL_ONES, Word, Writer
from workbench.khronos.spirv import Capability, Op
from workbench.spirv.constants import Constants
from workbench.spirv.module import Instruction, Module, Words, instructions

State = dict[str, list[int]]
"""The ids of a layout's or a view's words, by the name of their field."""

_SETS = {
    Op.TensorLayoutSetBlockSizeNV: "blocks",
    Op.TensorLayoutSetDimensionNV: "dimensions",
    Op.TensorLayoutSetStrideNV: "strides",
    Op.TensorLayoutSliceNV: "spans",
    Op.TensorLayoutSetClampValueNV: "clamp_value",
    Op.TensorViewSetDimensionNV: "dimensions",
    Op.TensorViewSetStrideNV: "strides",
    Op.TensorViewSetClipNV: "clip",
}
"""The field that each instruction sets, in an order in which none undoes an earlier one."""
_OF_VIEWS = (Op.TensorViewSetDimensionNV, Op.TensorViewSetStrideNV, Op.TensorViewSetClipNV)
_CREATE = {
    Op.TypeTensorLayoutNV: Op.CreateTensorLayoutNV,
    Op.TypeTensorViewNV: Op.CreateTensorViewNV,
}


def exposed_layouts(data: bytes, constants: Mapping[int, bytes]) -> tuple[bytes, dict[int, State]]:
    """A module that does the same, and the state of each layout and view that an access takes."""
    declared = itertools.takewhile(lambda each: each[0] == Op.Capability, instructions(data))
    if all(words[0] != Capability.TensorAddressingNV for _, words in declared):
        return data, {}
    return _Exposer(data, constants).exposed()


class _Exposer:
    def __init__(self, data: bytes, constants: Mapping[int, bytes]) -> None:
        self._module = module = Module(data)
        self._constants = Constants(module, constants)
        code = list(instructions(data))
        first = next(at for at, (op, _) in enumerate(code) if op == Op.Function)
        self._code = code[first:]
        self._used = {op for op, _ in self._code}
        self._writer = Writer(data, module, [self._as_struct(*each) for each in code[:first]])
        self._opaque = {
            kind: self._writer.new_type(op, *words)
            for kind, (op, words) in list(module.types.items())
            if op in _CREATE
        }
        self._states: dict[int, State] = {}

    def exposed(self) -> tuple[bytes, dict[int, State]]:
        code = iter(self._code)
        opening: list[Instruction] = []
        for op, words in code:
            if op != Op.Label:
                opening.append((op, words))
                continue
            with self._writer.function(opening):
                self._writer.emit(op, *words)
                for each in itertools.takewhile(lambda each: each[0] != Op.FunctionEnd, code):
                    self._take(*each)
            opening = []
        return self._writer.finished(), self._states

    def _as_struct(self, op: int, words: Words) -> Instruction:
        if op not in _CREATE:
            return op, words
        count = sum(map(len, self._defaults(words[0]).values()))
        return Op.TypeStruct, [words[0], *[self._member(words[0])] * count]

    def _member(self, kind: int) -> int:
        """The type of the struct's members: that of its rank, which is declared before it."""
        return self._module.type_of[self._module.types[kind][1][0]]

    def _defaults(self, kind: int) -> dict[str, list[int]]:
        """The values that a new layout or view has."""
        op, words = self._module.types[kind]
        rank = self._constants.integer(words[0])
        shared = {"dimensions": [0] * rank, "strides": [0] * rank}
        if op == Op.TypeTensorViewNV:
            return shared | {"clip": [0, ALL_ONES, 0, ALL_ONES]}
        own = {"blocks": [1] * rank, "offsets": [0] * rank, "spans": [0] * rank}
        return shared | own | {"clamp_value": [0]}

    def _take(self, op: int, words: Words) -> None:
        writer = self._writer
        if op in _CREATE.values():
            defaults = self._defaults(words[0]).items()
            self._pack(words, {name: list(map(writer.word, own)) for name, own in defaults})
        elif op in _SETS:
            given = [as_index(writer, each) for each in words[3:]]
            self._pack(words, _changed(self._unpack(words[2]), op, given))
        elif op in TENSOR_ACCESSES:
            places, changed = tensor_operands(op, words), list(words)
            for at in filter(None, (places.layout, places.view)):
                changed[at] = self._made_opaque(words[at])
            writer.emit(op, *changed)
        else:
            writer.emit(op, *words)

    def _pack(self, words: Words, fields: dict[str, list[Word]]) -> None:
        writer, member = self._writer, self._member(words[0])
        parts = [word.id for own in fields.values() for word in own]
        if member != writer.uint:
            parts = [writer.value(Op.Bitcast, member, each) for each in parts]
        writer.emit(Op.CompositeConstruct, *words[:2], *parts)

    def _unpack(self, value: int) -> dict[str, list[Word]]:
        writer, kind, at = self._writer, self._module.type_of[value], itertools.count()

        def following() -> Word:
            part = writer.value(Op.CompositeExtract, self._member(kind), value, next(at))
            return as_index(writer, part)

        return {name: [following() for _ in own] for name, own in self._defaults(kind).items()}

    def _made_opaque(self, value: int) -> int:
        writer, kind = self._writer, self._module.type_of[value]
        state = {name: [word.id for word in own] for name, own in self._unpack(value).items()}
        type_op, opaque = self._module.types[kind][0], self._opaque[kind]
        made = writer.value(_CREATE[type_op], opaque)
        for op in self._setters(kind):
            operands = state[_SETS[op]]
            if op == Op.TensorLayoutSliceNV:
                operands = list(itertools.chain(*zip(state["offsets"], operands, strict=True)))
            made = writer.value(op, opaque, made, *operands)
        self._states[made] = state
        return made

    def _setters(self, kind: int) -> list[int]:
        """The instructions that make a type's state. One that the module lacks is not needed."""
        op, words = self._module.types[kind]
        if op == Op.TypeTensorLayoutNV:
            own = [each for each in _SETS if each not in _OF_VIEWS]
        elif self._constants[words[1]]:
            own = list(_OF_VIEWS)
        else:  # The view has no dimensions of its own.
            own = [Op.TensorViewSetClipNV]
        return [each for each in own if each in self._used]


def _changed(fields: dict[str, list[Word]], op: int, given: list[Word]) -> dict[str, list[Word]]:
    """The state after an instruction that sets some of it."""
    writer = given[0].writer
    if op == Op.TensorLayoutSliceNV:
        offsets = [a + b for a, b in zip(fields["offsets"], given[::2], strict=True)]
        return fields | {"offsets": offsets, "spans": given[1::2]}
    if op == Op.TensorLayoutSetDimensionNV:
        blocks = [greatest(each, 1) for each in fields["blocks"]]
        counts = [(side + block - 1) // block for side, block in zip(given, blocks, strict=True)]
        whole = {"offsets": [writer.word(0)] * len(given), "spans": given}
        return fields | whole | {"dimensions": given, "strides": dense_strides(counts)}
    if op == Op.TensorViewSetDimensionNV:
        return fields | {"dimensions": given, "strides": dense_strides(given)}
    return fields | {_SETS[op]: given}


def dense_strides(sides: list[Word]) -> list[Word]:
    """The strides of an array with these sides, whose last index runs fastest."""
    strides = [sides[0].writer.word(1)]
    for side in reversed(sides[1:]):
        strides.insert(0, strides[0] * side)
    return strides
