"""For the shaders of ExecuTorch's Vulkan backend: its tensors, its weights, and its YAML."""

from workbench.api.exporting import variant
from workbench.tensors.tensor import Tensor
from workbench.tensors.weights import weights

__all__ = ["Tensor", "variant", "weights"]
