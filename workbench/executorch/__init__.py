"""For the shaders of ExecuTorch's Vulkan backend: its tensors, its weights, and its YAML."""

from workbench.executorch.exporting import variant
from workbench.executorch.tensor import Tensor
from workbench.executorch.weights import weights

__all__ = ["Tensor", "variant", "weights"]
