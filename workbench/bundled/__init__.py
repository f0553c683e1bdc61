"""The operators of the bundled shaders, one to a file. Internal: reach them by the registry."""

from workbench.bundled.attention import Attention
from workbench.bundled.convolution import Convolve
from workbench.bundled.matmul import Matmul, MatmulHalf
from workbench.bundled.matvec import MatvecQ4
from workbench.bundled.reduction import Sum
from workbench.bundled.saxpy import Saxpy
from workbench.bundled.scan import Scan
from workbench.bundled.softmax import Softmax
from workbench.bundled.transpose import Transpose
from workbench.registries.registry import Registry, operator
from workbench.system.paths import bundled

_OPERATORS = {
    "saxpy": Saxpy,
    "sum": Sum,
    "matmul": Matmul,
    "matmul_half": MatmulHalf,
    "transpose": Transpose,
    "softmax": Softmax,
    "scan": Scan,
    "convolve": Convolve,
    "matvec_q4": MatvecQ4,
    "attention": Attention,
}


def register(registry: Registry) -> None:
    """Add the bundled shaders and operators. It is an entry point, like any other library's."""
    registry.load_library(bundled("shaders"), "workbench")
    for name, written in _OPERATORS.items():
        operator(name, registry=registry)(written)
