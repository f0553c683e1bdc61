"""ExecuTorch's tensors: how its Vulkan runtime lays them out, and describes them to a shader."""
