"""The cooperative matrices and vectors that a module uses."""

from workbench.khronos.spirv import Op, Scope
from workbench.khronos.vulkan import COMPONENT_TYPES
from workbench.spirv.constants import Constants, scalar_type
from workbench.spirv.interface import Cooperation, MatrixShape, VectorProduct
from workbench.spirv.module import Module
from workbench.spirv.types import Scalar


def cooperation_in(module: Module, function: int, constants: Constants) -> Cooperation:
    matrices = {
        type_id: MatrixShape(
            use=constants.integer(words[4]),
            rows=constants.integer(words[2]),
            columns=constants.integer(words[3]),
            component=_component(scalar_type(module, words[0])),
            by_workgroup=constants.integer(words[1]) == Scope.Workgroup,
        )
        for type_id, (op, words) in module.types.items()
        if op == Op.TypeCooperativeMatrixKHR
    }
    vectors = {key: words for key, (op, words) in module.types.items() if op == Op.TypeVectorIdEXT}
    products: dict[tuple[MatrixShape, ...], None] = {}
    vector_products: dict[VectorProduct, None] = {}

    def component(vector_type: int) -> str:
        return _component(scalar_type(module, vectors[vector_type][0]))

    def interpretation(constant: int) -> str:
        number = constants.integer(constant)
        return COMPONENT_TYPES.get(number, str(number))

    for op, words in module.reachable(function) if matrices or vectors else ():
        if op == Op.CooperativeMatrixMulAddKHR:
            a, b, c = (matrices[module.type_of[each]] for each in words[2:5])
            products[a, b, c, matrices[words[0]]] = None
        elif op in (Op.CooperativeVectorMatrixMulNV, Op.CooperativeVectorMatrixMulAddNV):
            adds = op == Op.CooperativeVectorMatrixMulAddNV
            product = VectorProduct(
                input=component(module.type_of[words[2]]),
                input_as=interpretation(words[3]),
                matrix=interpretation(words[6]),
                bias=interpretation(words[9]) if adds else None,
                result=component(words[0]),
                transposes=bool(constants[words[13 if adds else 10]]),
            )
            vector_products[product] = None
    return Cooperation(
        matrices=tuple(matrices.values()),
        products=tuple(products),
        longest_vector=max((constants.integer(each[1]) for each in vectors.values()), default=0),
        vector_products=tuple(vector_products),
    )


def _component(scalar: Scalar) -> str:
    """Vulkan's name for a type."""
    if scalar.encoding:
        return scalar.encoding.removesuffix("fn")
    return {"f": "float", "i": "sint", "u": "uint"}[scalar.kind] + str(scalar.nbytes * 8)
