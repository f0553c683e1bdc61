"""An array that a shader gets in ExecuTorch's layout."""

from collections.abc import Mapping
from typing import Any

from workbench.executorch.completing import TensorDispatch
from workbench.executorch.values import TensorValues
from workbench.shader.kernel import Kernel


class Tensor(TensorValues):
    """A copy of an array or a PyTorch tensor, which a shader gets as ExecuTorch would lay it out.

    The shader's declaration has the last word on `storage` and on the dtype. `dim_order` is for a
    buffer, and `axis_map` for a texture.
    """

    @staticmethod
    def complete(
        shader: Kernel, args: Mapping[Any, Any], size: Any, groups: Any, has_push: bool
    ) -> tuple[Kernel, dict[Any, Any], Any, Any]:
        fit = TensorDispatch(shader, args)
        size = fit.size(size)
        return fit.shader(size), fit.arguments(has_push), size, fit.size(groups)
