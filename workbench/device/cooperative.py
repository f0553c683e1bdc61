"""Checking a shader's cooperative matrices and vectors against those that a device offers."""

import math
from collections.abc import Sequence

from workbench.device.jobs import DeviceInfo, MatrixOffer
from workbench.errors import UnsupportedError
from workbench.khronos.spirv import CooperativeMatrixUse as Use
from workbench.spirv.interface import Interface, MatrixShape, VectorProduct

_ROLES = {Use.MatrixAKHR: "A", Use.MatrixBKHR: "B", Use.MatrixAccumulatorKHR: "C"}


def check_matrices(name: str, shader: Interface, subgroup: int, device: DeviceInfo) -> None:
    used, invocations = shader.cooperation, math.prod(shader.local_size)
    offers = [each for each in device.matrices if each.invocations in (0, invocations)]
    for each in used.matrices:
        if not any(_fits(offer, each) and _takes(offer, each) for offer in offers):
            what = f"a {_size(each)} cooperativeMatrix as {_ROLES[each.use]}"
            raise _refusal(name, what, [each], invocations, device)
    for product in used.products:
        if not any(_multiplies(offer, product) for offer in offers):
            what = "the cooperativeMatrix product {} × {} + {} = {}".format(*map(_size, product))
            raise _refusal(name, what, product, invocations, device)
    if any(not each.by_workgroup for each in used.matrices) and shader.local_size[0] % subgroup:
        raise UnsupportedError(
            f"{name} uses cooperative matrices, so its local_size_x ({shader.local_size[0]}) "
            f"must be a multiple of the subgroup size, {subgroup} on {device.name}."
        )


def check_vectors(name: str, shader: Interface, device: DeviceInfo) -> None:
    for each in shader.cooperation.vector_products:
        fitting = (
            each._replace(bias=each.bias or offer.bias, transposes=offer.transposes) == offer
            for offer in device.vector_products
            if offer.transposes or not each.transposes
        )
        if not any(fitting):
            offered = "; ".join(dict.fromkeys(map(_vector_text, device.vector_products)))
            raise UnsupportedError(
                f"{name} uses the cooperativeVector product {_vector_text(each)}, which "
                f"{device.name} lacks. It has: {offered or 'none'}."
            )


def _vector_text(product: VectorProduct) -> str:
    matrix = f"transposed {product.matrix}" if product.transposes else product.matrix
    bias = f" + {product.bias}" if product.bias else ""
    return f"{matrix} × {product.input} as {product.input_as}{bias} = {product.result}"


def _size(matrix: MatrixShape) -> str:
    return f"{matrix.rows}x{matrix.columns} {matrix.component}"


def _shape(offer: MatrixOffer) -> str:
    size = f"{'multiples of ' if offer.flexible else ''}{offer.m}x{offer.n}x{offer.k}"
    return f"{size} with {offer.invocations} invocations" if offer.invocations else size


def _alike(one: str, other: str) -> bool:
    """Whether two types of component match. Signs may differ: the multiplication states them."""
    return one.replace("uint", "sint") == other.replace("uint", "sint")


def _fits(offer: MatrixOffer, matrix: MatrixShape) -> bool:
    """Whether the offer has the matrix's scope and size."""
    sides = {Use.MatrixAKHR: (offer.m, offer.k), Use.MatrixBKHR: (offer.k, offer.n)}
    rows, columns = sides.get(matrix.use, (offer.m, offer.n))
    if offer.by_workgroup != matrix.by_workgroup or min(matrix.rows, matrix.columns) < 1:
        return False
    if offer.flexible:
        return matrix.rows % rows == 0 and matrix.columns % columns == 0
    return (matrix.rows, matrix.columns) == (rows, columns)


def _takes(offer: MatrixOffer, matrix: MatrixShape) -> bool:
    """Whether the offer has the matrix's type of component, in the matrix's role."""
    a, b, *accumulators = offer.components
    types = {Use.MatrixAKHR: [a], Use.MatrixBKHR: [b]}.get(matrix.use, accumulators)
    return any(_alike(each, matrix.component) for each in types)


def _multiplies(offer: MatrixOffer, product: Sequence[MatrixShape]) -> bool:
    pairs = zip(product, offer.components, strict=True)
    return all(_fits(offer, each) and _alike(each.component, kind) for each, kind in pairs)


def _refusal(
    name: str, what: str, matrices: Sequence[MatrixShape], invocations: int, device: DeviceInfo
) -> UnsupportedError:
    by_workgroup = matrices[0].by_workgroup
    shapes = {
        _shape(offer)
        for offer in device.matrices
        if offer.by_workgroup == by_workgroup and all(_takes(offer, each) for each in matrices)
    }
    scope = f", shared by a workgroup of {invocations}" if by_workgroup else ""
    return UnsupportedError(
        f"{name} uses {what}{scope}, which {device.name} lacks. "
        f"Its shapes (MxNxK) for these types are: {', '.join(sorted(shapes)) or 'none'}."
    )
