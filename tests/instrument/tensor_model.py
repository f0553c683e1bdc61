"""Tensor addressing in NumPy, and a way to run its checks on a driver that lacks it."""

import itertools
from dataclasses import dataclass

import numpy as np

import workbench as wb
from tests.support import glsl
from workbench.instrument.accesses.guarding import Guard
from workbench.instrument.operands import tensor_operands
from workbench.khronos.spirv import Capability, Op
from workbench.spirv.module import Module, id_bound, instructions, text_of
from workbench.spirv.patching import assembled, with_id_bound

UNDEFINED, CONSTANT, TO_EDGE, REPEAT, MIRRORED = range(5)
EXTENSIONS = (
    *("KHR_cooperative_matrix", "KHR_memory_scope_semantics", "NV_cooperative_matrix2"),
    *("EXT_buffer_reference", "EXT_shader_explicit_arithmetic_types", "NV_cooperative_vector"),
)


@dataclass(frozen=True)
class Slice:
    """A layout and a view, with the item of the array that the pointer leads to."""

    dimensions: tuple
    strides: tuple
    offsets: tuple
    spans: tuple
    clamp: int = UNDEFINED
    start: int = 0
    order: tuple = ()
    """The view's permutation; empty if there is no view."""
    view_dimensions: tuple = ()
    view_strides: tuple = ()
    clip: tuple = (0, 1 << 20, 0, 1 << 20)

    def elements(self, rows, columns, is_store=False):
        """Which elements of the matrix are accessed, and the coordinates and the item of each."""
        row, column = np.indices((rows, columns))
        number, used = row * columns + column, np.ones((rows, columns), bool)
        if self.order:
            top, height, left, width = self.clip
            used = (row >= top) & (row < top + height) & (column >= left) & (column < left + width)
            number = (row - top) * min(width, columns) + column - left
            sides = self.view_dimensions or self.spans
            places = np.arange(np.prod(sides)).reshape(sides)
            if self.view_dimensions:
                places = np.tensordot(self.view_strides, np.indices(sides), 1)
            number = places.transpose(self.order).ravel().take(number, mode="wrap")
        indices = np.unravel_index(number % np.prod(self.spans), self.spans)
        found = np.stack(indices, -1) + self.offsets
        sides = np.array(self.dimensions)
        if self.clamp == CONSTANT or (is_store and self.clamp != UNDEFINED):
            used &= ((found >= 0) & (found < sides)).all(-1)
        elif self.clamp != UNDEFINED:
            mode = {TO_EDGE: "edge", REPEAT: "wrap", MIRRORED: "reflect"}[self.clamp]
            for at, side in enumerate(sides):
                found[..., at] = np.pad(np.arange(side), 1000, mode)[found[..., at] + 1000]
        return used, found[used], self.start + found[used] @ np.array(self.strides)

    def state(self):
        """The numbers that `code` reads from `p`, so that the compiler cannot know them."""
        pairs = np.transpose([self.offsets, self.spans]).ravel()
        parts = self.dimensions, self.strides, pairs, self.view_dimensions, self.view_strides
        words = np.concatenate([[self.start], *parts, self.clip]).astype(np.int64)
        return np.resize(words, 40).astype(np.uint32)

    def code(self):
        """GLSL that declares the layout `t` and perhaps the view `v`."""
        rank, at = len(self.spans), iter(range(1, 40))

        def words(count):
            return ", ".join(f"p[{next(at)}]" for _ in range(count))

        text = f"""tensorLayoutNV<{rank}, {self.clamp}> t = createTensorLayoutNV({rank}, {self.clamp});
        t = setTensorLayoutDimensionNV(t, {words(rank)}); t = setTensorLayoutStrideNV(t, {words(rank)});
        t = sliceTensorLayoutNV(t, {words(2 * rank)});"""
        if self.order:
            sides = len(self.view_dimensions)
            kind = f"{len(self.order)}, {str(sides > 0).lower()}, {', '.join(map(str, self.order))}"
            text += f"tensorViewNV<{kind}> v = createTensorViewNV({kind});"
            if sides:
                text += f"v = setTensorViewDimensionsNV(v, {words(sides)});"
                text += f"v = setTensorViewStrideNV(v, {words(sides)});"
            text += f"v = setTensorViewClipNV(v, {words(4)});"
        return text


def compiled(text, **how):
    return glsl(text, *EXTENSIONS, target_env="vulkan1.3", **how)


class Stripping:
    """Compiles shaders whose tensor and vector instructions are taken out after instrumenting.

    The pass still sees them, so all of the code that it adds runs on the driver.
    """

    def __init__(self, monkeypatch):
        self._whole = whole = {}
        start, finish = Guard.__init__, Guard.rewritten
        monkeypatch.setattr(
            Guard, "__init__", lambda g, data, *a: start(g, whole.get(data, data), *a)
        )
        monkeypatch.setattr(Guard, "rewritten", lambda guard: stripped(finish(guard)))

    def __call__(self, text):
        def strip(data):
            self._whole[bare := stripped(data)] = data
            return bare

        return compiled(text, passes=[wb.spirv_pass(strip)])


_OPAQUE = (Op.TypeTensorLayoutNV, Op.TypeTensorViewNV)
_MAKERS = {*range(Op.CreateTensorLayoutNV, Op.TensorViewSetStrideNV + 1)}
_MAKERS |= {Op.TensorViewSetClipNV, Op.TensorLayoutSetBlockSizeNV}
_PRODUCTS = (Op.CooperativeVectorMatrixMulNV, Op.CooperativeVectorMatrixMulAddNV)
_VECTOR_WRITES = (
    *(Op.CooperativeVectorStoreNV, Op.CooperativeVectorOuterProductAccumulateNV),
    Op.CooperativeVectorReduceSumAccumulateNV,
)
_CAPABILITIES = (
    *(Capability.TensorAddressingNV, Capability.CooperativeMatrixTensorAddressingNV),
    *(Capability.CooperativeMatrixBlockLoadsNV, Capability.CooperativeMatrixKHR),
    *(Capability.CooperativeVectorNV, Capability.CooperativeVectorTrainingNV),
)


def stripped(data):
    """The module with one number in place of each matrix, vector, layout and view.

    A load leaves its matrix as it was, and a store does nothing. A decode function that ignores
    its block is called once.
    """
    module, ids = Module(data), itertools.count(id_bound(data))

    def call(decoder):
        body = module.functions[decoder]
        parameters = [words for op, words in body if op == Op.FunctionParameter]
        uses = (
            words for op, words in body if op not in (Op.FunctionParameter, Op.ExtInst, Op.Line)
        )
        if all(parameters[0][1] not in words for words in uses):
            given = {next(ids): kind for kind, _ in parameters}
            yield from ((Op.Undef, [kind, each]) for each, kind in given.items())
            (returned,) = (module.type_of[w[0]] for op, w in body if op == Op.ReturnValue)
            yield Op.FunctionCall, [returned, next(ids), decoder, *given]

    def code():
        for op, words in instructions(data):
            if op in _OPAQUE:
                yield Op.TypeStruct, [words[0], module.type_of[words[1]]]
            elif op in (Op.TypeCooperativeMatrixKHR, Op.TypeVectorIdEXT):
                yield Op.Constant, [module.type_of[words[2]], one := next(ids), 1]
                yield Op.TypeArray, [*words[:2], one]
            elif op in (*_MAKERS, *_PRODUCTS, Op.CooperativeVectorLoadNV):
                yield Op.Undef, words[:2]
            elif op == Op.CooperativeMatrixLoadTensorNV:
                yield Op.CopyObject, [*words[:2], words[3]]
                for at in tensor_operands(op, words).decoders:
                    yield from call(words[at])
            elif op == Op.CooperativeMatrixLengthKHR:
                ones = (k for k, (_, own) in module.constants.items() if own == [words[0], k, 1])
                yield Op.CopyObject, [*words[:2], next(ones)]
            elif (op == Op.Capability and words[0] in _CAPABILITIES) or (
                op == Op.Extension and text_of(words).startswith(("SPV_NV", "SPV_KHR_coop"))
            ):
                continue
            elif op not in (Op.CooperativeMatrixStoreTensorNV, *_VECTOR_WRITES):
                yield op, words

    return with_id_bound(assembled(data, code()), next(ids))
