"""What reflection finds in a shader."""

from dataclasses import dataclass

from workbench.model.types import Image, Member, Scalar, Struct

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


@dataclass(frozen=True, kw_only=True)
class Binding:
    set: int
    binding: int
    kind: str
    variables: tuple[Variable, ...]
    count: int | None
    """None for a single descriptor, 0 for a runtime array of them."""
    writable: bool
    write_only: bool
    """These two are as declared. The next three say what the code does."""
    used: bool
    reads: bool
    writes: bool

    @property
    def name(self) -> str:
        """The name by which a user most likely knows this binding."""
        first = self.variables[0]
        if first.name or not isinstance(first.type, Struct):
            return first.name or f"({self.set}, {self.binding})"
        members = first.type.members
        if len(members) == 1 and not members[0].name.startswith("_"):
            return members[0].name
        return first.type.name or f"({self.set}, {self.binding})"


@dataclass(frozen=True)
class SpecConstant:
    id: int
    name: str
    type: Scalar
    default: bool | int | float


@dataclass(frozen=True)
class MatrixShape:
    """A cooperative matrix type. `use` is 0 for A, 1 for B and 2 for an accumulator."""

    use: int
    rows: int
    columns: int
    scalar: Scalar


@dataclass(frozen=True, kw_only=True)
class Interface:
    """A shader's interface after specialization."""

    entry: str
    version: tuple[int, int]
    bindings: tuple[Binding, ...]
    push: Variable | None
    push_used: bool
    constants: tuple[SpecConstant, ...]
    local_size: tuple[int, int, int]
    local_size_ids: tuple[int | None, ...]
    shared_bytes: int
    features: tuple[tuple[str, ...], ...]
    """The device needs one feature out of each inner tuple."""
    matrices: tuple[MatrixShape, ...]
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
        return -(-self.push.type.nbytes // 4) * 4
