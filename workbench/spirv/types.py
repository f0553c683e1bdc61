"""The types of a shader's interface, with the offsets and strides that it declares."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

ScalarKind = Literal["f", "i", "u", "b"]
"""A float, a signed or an unsigned integer, or a bool."""

_SCALARS = {"f4": "float", "f8": "double", "i4": "int", "u4": "uint", "b4": "bool"}
_PREFIXES = {"f4": "", "f8": "d", "i4": "i", "u4": "u", "b4": "b"}
_KINDS = {"f": "float", "i": "int", "u": "uint"}


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


@dataclass(frozen=True)
class Scalar:
    kind: ScalarKind
    nbytes: int
    encoding: str = ""
    """For a float that NumPy lacks, its name in ml_dtypes."""

    @property
    def dtype(self) -> str:
        """The name of the stored form's dtype. A bool is stored as a 32-bit word."""
        return self.encoding or f"<{'u' if self.kind == 'b' else self.kind}{self.nbytes}"

    @property
    def prefix(self) -> str:
        if self.encoding:
            return f"{self.encoding} "
        return _PREFIXES.get(f"{self.kind}{self.nbytes}", f"{self.kind}{self.nbytes * 8}")

    def __str__(self) -> str:
        name = self.encoding or _SCALARS.get(f"{self.kind}{self.nbytes}")
        return name or f"{_KINDS[self.kind]}{self.nbytes * 8}_t"


@dataclass(frozen=True)
class Vector:
    scalar: Scalar
    count: int

    @property
    def nbytes(self) -> int:
        return self.scalar.nbytes * self.count

    def __str__(self) -> str:
        return f"{self.scalar.prefix}vec{self.count}"


@dataclass(frozen=True)
class Matrix:
    scalar: Scalar
    rows: int
    columns: int
    stride: int
    row_major: bool

    @property
    def nbytes(self) -> int:
        return self.stride * (self.rows if self.row_major else self.columns)

    def __str__(self) -> str:
        return f"{self.scalar.prefix}mat{self.columns}x{self.rows}"


@dataclass(frozen=True)
class Array:
    element: Type
    length: int | None
    """None for a runtime array."""
    stride: int

    @property
    def nbytes(self) -> int:
        """The bytes up to the end of the last element."""
        return (self.length - 1) * self.stride + self.element.nbytes if self.length else 0

    def __str__(self) -> str:
        base, bracket, inner = str(self.element).partition("[")
        return f"{base}[{'' if self.length is None else self.length}]{bracket}{inner}"


@dataclass(frozen=True)
class Member:
    name: str
    offset: int
    type: Type


@dataclass(frozen=True)
class Struct:
    name: str
    members: tuple[Member, ...]

    @cached_property
    def nbytes(self) -> int:
        """The bytes up to the end of the last member; a runtime array counts as empty."""
        return max((member.offset + member.type.nbytes for member in self.members), default=0)

    def __str__(self) -> str:
        return self.name or "struct"


@dataclass(frozen=True)
class Pointer:
    """A buffer device address. `target` is None where the type refers to itself."""

    target: Type | None
    writable: bool
    stride: int | None = None
    """The bytes from one target to the next, where the shader indexes the pointer."""
    nbytes: int = 8

    def __str__(self) -> str:
        return f"{self.target or 'void'}*"


Type = Scalar | Vector | Matrix | Array | Struct | Pointer


@dataclass(frozen=True)
class Image:
    dimensions: int
    """1, 2 or 3; 0 for a texel buffer."""
    layered: bool
    kind: ScalarKind
    """What the shader reads."""
    format: str | None
    unsupported: str | None = None
    cube: bool = False
    prefers_32_bits: bool = False
    """As HLSL's do, where neither the shader nor the texture states a format."""

    @property
    def view(self) -> str:
        """Its shape, as Vulkan says after VK_IMAGE_VIEW_TYPE_."""
        shape = "CUBE" if self.cube else f"{self.dimensions}D"
        return f"{shape}_ARRAY" if self.layered else shape

    def __str__(self) -> str:
        shape = "Cube" if self.cube else f"{self.dimensions}D" if self.dimensions else "Buffer"
        shape += "Array" if self.layered else ""
        return f"{self.kind.strip('f')}image{shape} {self.format or ''}".strip()
