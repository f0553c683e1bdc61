"""Other libraries' tensors as NumPy arrays."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.data.floats import dtype_named
from workbench.errors import ArgumentError

UNREADABLE = (TypeError, ValueError, RuntimeError, BufferError)
_DLPACK_CPU = 1


def is_tensor(value: object) -> bool:
    return hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray)


class Tensors:
    """Turns tensors into arrays, each once, so that what was the same data stays so.

    An array is a view of its tensor if that is on the CPU, and else of a copy that is made now.
    """

    def __init__(self) -> None:
        self._made: dict[int, tuple[Any, Any]] = {}
        """By id: the value, which is kept so that its id is too, and what it became."""
        self._memory: dict[tuple[str, int], NDArray[np.uint8]] = {}

    def arguments(self, args: Mapping[Any, Any]) -> Mapping[Any, Any]:
        """The arguments with arrays for their tensors. An unreadable one is refused by its key."""
        found = {}
        for key, value in args.items():
            try:
                found[key] = self.replaced(value)
            except UNREADABLE as fault:
                raise ArgumentError(f"{key} cannot be read as an array: {fault}") from None
        return found

    def replaced(self, value: Any) -> Any:
        """`value` with arrays for the tensors anywhere in it; the same object if there are none."""
        if type(value) in (int, float, np.ndarray):
            return value
        if id(value) in self._made:
            return self._made[id(value)][1]
        made: Any
        if is_tensor(value):
            made = self._array(value)
        elif isinstance(value, Mapping):
            made = {key: self.replaced(each) for key, each in value.items()}
            if all(made[key] is each for key, each in value.items()):
                return value
        elif isinstance(value, tuple) or (
            isinstance(value, list) and value and not isinstance(value[0], int | float)
        ):
            made = [self.replaced(each) for each in value]
            if all(new is old for new, old in zip(made, value, strict=True)):
                return value
            made = tuple(made) if isinstance(value, tuple) else made
        else:
            return value
        self._made[id(value)] = value, made
        return made

    def _array(self, tensor: Any) -> NDArray[Any]:
        torch = sys.modules.get("torch")
        if torch is not None and isinstance(tensor, torch.Tensor):
            return self._of_torch(torch, tensor)
        if tensor.__dlpack_device__()[0] != _DLPACK_CPU:
            return np.from_dlpack(tensor, device="cpu")
        # NumPy's DLPack has no bfloat16, which JAX can hand over the older way.
        return np.asarray(tensor) if hasattr(tensor, "__array__") else np.from_dlpack(tensor)

    def _of_torch(self, torch: Any, tensor: Any) -> NDArray[Any]:
        """Convert by its bytes, since DLPack refuses gradients and NumPy's refuses bfloat16."""
        tensor = tensor.detach().resolve_conj().resolve_neg()
        dtype = dtype_named(str(tensor.dtype).removeprefix("torch."))
        if not tensor.numel():
            return np.empty(tensor.shape, dtype)
        storage = tensor.untyped_storage()
        key = (str(tensor.device), storage.data_ptr())
        if key not in self._memory:
            as_bytes = torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage.cpu())
            self._memory[key] = as_bytes.numpy()
        offset = tensor.storage_offset() * dtype.itemsize
        strides = [step * dtype.itemsize for step in tensor.stride()]
        return np.ndarray(tensor.shape, dtype, self._memory[key], offset, strides)
