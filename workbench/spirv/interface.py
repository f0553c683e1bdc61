"""What reflection finds in a shader."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from workbench.spirv.types import Image, Member, Scalar, Struct, round_up

STORAGE_BUFFER = "storage_buffer"
UNIFORM_BUFFER = "uniform_buffer"
STORAGE_IMAGE = "storage_image"
SAMPLED_IMAGE = "sampled_image"
COMBINED_SAMPLER = "combined_image_sampler"
SAMPLER = "sampler"
STORAGE_TEXELS = "storage_texel_buffer"
UNIFORM_TEXELS = "uniform_texel_buffer"


@dataclass(frozen=True)
class Variable:
    """One declaration. Several may share a binding."""

    name: str
    type: Struct | Image | None
    used: bool = True
    reads: bool = True
    writes: bool = False
    """These three say what the code does."""


@dataclass(frozen=True, kw_only=True)
class Binding:
    set: int
    binding: int
    kind: str
    variables: tuple[Variable, ...]
    count: int | None
    """None for a single descriptor, 0 for a runtime array of them."""
    open_ended: bool = False
    """Whether the source gives the array no size. Then `count` is only the least that will do."""
    writable: bool
    write_only: bool
    """These two are as declared."""

    @cached_property
    def used(self) -> bool:
        return any(each.used for each in self.variables)

    @cached_property
    def reads(self) -> bool:
        return any(each.reads for each in self.variables)

    @cached_property
    def writes(self) -> bool:
        return any(each.writes for each in self.variables)

    @property
    def name(self) -> str:
        """The name by which a user most likely knows this binding."""
        return self.name_of(self.variables[0])

    def name_of(self, variable: Variable) -> str:
        if variable.name or not isinstance(variable.type, Struct):
            return variable.name or f"({self.set}, {self.binding})"
        members = variable.type.members
        if len(members) == 1 and not members[0].name.startswith("_"):
            return members[0].name
        return variable.type.name or f"({self.set}, {self.binding})"


@dataclass(frozen=True)
class SpecConstant:
    id: int
    name: str
    type: Scalar
    default: bool | int | float
    other_names: tuple[str, ...] = ()
    """Those of the constants that are set equal to it."""

    @property
    def keys(self) -> tuple[str | int, ...]:
        return (self.id, *filter(None, (self.name, *self.other_names)))


@dataclass(frozen=True)
class MatrixShape:
    """A cooperative matrix type. `use` is 0 for A, 1 for B and 2 for an accumulator."""

    use: int
    rows: int
    columns: int
    component: str
    """Vulkan's name for the type, such as "float16"."""
    by_workgroup: bool


class VectorProduct(NamedTuple):
    """The types in a matrix times a cooperative vector, under Vulkan's names."""

    input: str
    input_as: str
    matrix: str
    bias: str | None
    result: str
    transposes: bool


@dataclass(frozen=True, kw_only=True)
class Cooperation:
    matrices: tuple[MatrixShape, ...]
    products: tuple[tuple[MatrixShape, ...], ...]
    """A, B, C and the result of each multiplication."""
    longest_vector: int
    vector_products: tuple[VectorProduct, ...]

    @property
    def product_kinds(self) -> list[str]:
        """What it asks of the matrix units."""
        kinds = [product_kind(a.component, c.component) for a, _, c, _ in self.products]
        kinds += [product_kind(each.matrix, each.result) for each in self.vector_products]
        return sorted(set(kinds))


def product_kind(factors: str, sums: str) -> str:
    """The name of a matrix product's types, such as "float16_float32"."""
    return f"{factors}_{sums}"


@dataclass(frozen=True, kw_only=True)
class Interface:
    """A shader's interface after specialization."""

    entry: str
    version: tuple[int, int]
    bindings: tuple[Binding, ...]
    push: Variable | None
    constants: tuple[SpecConstant, ...]
    local_size: tuple[int, int, int]
    local_size_ids: tuple[int | None, ...]
    shared_bytes: int
    features: tuple[tuple[str, ...], ...]
    """The device needs one feature out of each inner tuple."""
    unknown: tuple[str, ...]
    """The capabilities and extensions of which the workbench cannot tell what they need."""
    cooperation: Cooperation
    formatless: frozenset[str]
    """Holds "read" and "write" if the code does that to an image that declares no format."""
    awaited: tuple[int, ...]
    """The ids of the placeholders: constants whose defaults it cannot run with."""
    implied: tuple[tuple[int, bytes], ...]
    """Constants, by id, that must be set even if the user sets none."""
    warnings: tuple[str, ...]

    @property
    def push_members(self) -> tuple[Member, ...]:
        return self.push.type.members if self.push and isinstance(self.push.type, Struct) else ()

    @property
    def push_bytes(self) -> int:
        if self.push is None or not isinstance(self.push.type, Struct):
            return 0
        return round_up(self.push.type.nbytes, 4)
