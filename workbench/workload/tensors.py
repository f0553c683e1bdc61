"""Arrays that an inference runtime lays out in its own way.

This is all that the rest of the library knows of them. `workbench.executorch` implements it, and
another runtime's tensors would too.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from workbench.data.values import AnyArray
    from workbench.shader.kernel import Kernel
    from workbench.spirv.types import Image, Type
    from workbench.workload.packing.blocks import Packed


class RuntimeTensor(ABC):
    """An argument whose layout is settled only once the shader that takes it is known."""

    @property
    @abstractmethod
    def array(self) -> AnyArray:
        """Its values, which never change."""

    @property
    @abstractmethod
    def made_in(self) -> Hashable:
        """The layout that it was made in. Its `repr` is part of a workload's fingerprint."""

    @staticmethod
    @abstractmethod
    def complete(
        shader: Kernel, args: Mapping[Any, Any], size: Any, groups: Any, has_push: bool
    ) -> tuple[Kernel, dict[Any, Any], Any, Any]:
        """Fill in what the runtime would for a dispatch. Returns its shader, args, size and groups.

        In the arguments that come back, each tensor is a `LaidOutTensor`.
        """


class LaidOutTensor(ABC):
    """A tensor in the layout that one shader takes it in."""

    array: AnyArray
    layout: Hashable
    """Its `repr` is part of a workload's fingerprint."""

    @abstractmethod
    def pack(self, declared: Type | Image | None, name: str) -> Packed:
        """Its bytes, for the buffer or image that the shader declares."""

    @abstractmethod
    def describe_layout(self) -> str:
        """A few words for a report, such as "buffer packed by width"."""


class TensorAttribute:
    """A read-only value that describes a tensor, such as its sizes, and follows its layout."""


def first_tensor(args: object) -> RuntimeTensor | None:
    values = args.values() if isinstance(args, Mapping) else ()
    return next((each for each in values if isinstance(each, RuntimeTensor)), None)


def has_tensors(args: object) -> bool:
    return first_tensor(args) is not None


def own_values(value: Any) -> Any:
    """A tensor's array; anything else as it is."""
    return value.array if isinstance(value, RuntimeTensor) else value
