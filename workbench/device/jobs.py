"""The plain data that crosses into a device worker and back."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from workbench.device.addresses import RemoteAddress
from workbench.device.hardware import DeviceKind, VendorName
from workbench.device.robust_access import Robustness
from workbench.errors import ArgumentError, WorkbenchError
from workbench.khronos import vulkan
from workbench.spirv.formats import FORMATS
from workbench.spirv.interface import VectorProduct
from workbench.spirv.types import round_up
from workbench.toolchain.driver import Driver

WINDOW_BYTES = 64 << 20
"""The size of the shared memory through which arrays pass, piece by piece."""
FULL_SUBGROUPS = vulkan.VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT
VARYING_SUBGROUPS = vulkan.VK_PIPELINE_SHADER_STAGE_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT
PIPELINE_CACHE = "Pipeline cache"
"""The name under which a pipeline cache's bytes stand among an executable's representations."""


@dataclass(frozen=True)
class Target:
    """A driver, and the environment in which it takes itself for some GPU. It only compiles."""

    name: str
    description: str
    ways: tuple[tuple[Driver, str], ...]
    """Drivers to try in order, each with a word that its device's name must hold."""

    def given(self, **variables: str) -> "Target":
        return replace(self, ways=tuple((way.given(**variables), word) for way, word in self.ways))


class RemoteRequest(NamedTuple):
    address: RemoteAddress
    silence_s: float
    """After this long without a word, the link counts as dead."""


class SensorReading(NamedTuple):
    """A device's temperature and clock. Either is None where the device does not show it."""

    temperature_c: float | None = None
    clock_mhz: float | None = None


@dataclass(frozen=True, kw_only=True)
class DeviceRequest:
    driver: Driver
    index: int = 0
    remote: RemoteRequest | None = None
    """Its address chooses the device, in place of `index`."""
    validation: bool = False
    robust_access: bool = False
    always_stage: bool = False


class MatrixOffer(NamedTuple):
    """A cooperative matrix multiplication that a device has."""

    m: int
    n: int
    k: int
    components: tuple[str, ...]
    """Vulkan's names for the types of A, B, C and the result."""
    by_workgroup: bool
    flexible: bool
    """Whether multiples of the sizes will do."""
    invocations: int
    """The size that the workgroup must have; 0 for any."""


CPU_LABEL = "[CPU driver]"
"""It follows the name of such a device in every result."""
CPU_NOTE = "Timed on a CPU driver: this says little about a GPU."


@dataclass(frozen=True, kw_only=True)
class DeviceInfo:
    name: str
    kind: DeviceKind
    vendor: VendorName
    driver: str
    driver_version: str
    api_version: tuple[int, int, int]
    memory_bytes: int
    subgroup_size: int
    subgroup_sizes: tuple[int, ...]
    """The sizes that a pipeline can require."""
    features: frozenset[str]
    """The features, extensions and versions of Vulkan that a shader may use."""
    withheld: frozenset[str]
    """Those that the device has too, but the workbench does not switch on."""
    limits: Mapping[str, int] = field(hash=False)
    cores: Mapping[str, int] = field(hash=False)
    """What vendor extensions say about the shader cores."""
    matrices: tuple[MatrixOffer, ...]
    vector_products: tuple[VectorProduct, ...]
    timestamp_bits: int
    timestamp_period_ns: float
    address: str = ""
    """Empty for a device of this machine."""
    driver_number: int = 0
    """Vulkan's driverVersion, which a capture records too."""

    @property
    def is_cpu(self) -> bool:
        return self.kind == "cpu"

    @property
    def label(self) -> str:
        """The name that is shown beside every timing."""
        return self._placed(f"{self.name} {CPU_LABEL}" if self.is_cpu else self.name)

    @property
    def title(self) -> str:
        """The name that is shown beside its statistics."""
        return self._placed(self.name)

    @property
    def choice(self) -> str:
        """What to pass as `device` to get this one."""
        return self.address or self.name

    def _placed(self, name: str) -> str:
        return f"{name} at {self.address}" if self.address else name

    @property
    def driver_label(self) -> str:
        return f"{self.driver} {self.driver_version}".strip()

    @property
    def inspects(self) -> bool:
        return "pipelineExecutableInfo" in self.features


class Slot(NamedTuple):
    set: int
    binding: int
    kind: str
    descriptors: int


class Program(NamedTuple):
    """All that decides a pipeline. Equal programs share one."""

    spirv: bytes
    entry: str
    slots: tuple[Slot, ...]
    push_bytes: int
    constants: tuple[tuple[int, bytes], ...]
    subgroup_size: int | None
    full_subgroups: bool
    robustness: Robustness = Robustness()
    """What it must have, as far as the device can give that."""
    based: bool = False
    """Whether its first workgroup may be another than (0, 0, 0)."""
    varying_subgroups: bool = False
    """Whether the driver may choose the subgroup size."""
    unoptimized: bool = False
    captured: bytes = b""
    """The captured module that it was made from. The rules that this breaks are excused."""


class BufferSpec(NamedTuple):
    nbytes: int
    texel_format: str | None = None


Tiling = Literal["optimal", "linear", "prefer_linear"]
"""An image that a device cannot make linear is optimal there. "prefer_linear" is ExecuTorch's
choice: linear only on a device that has linear 3D images."""


class ImageSpec(NamedTuple):
    format: str
    dimensions: int
    extent: tuple[int, int, int]
    layers: int | None
    view: str
    """How the shader sees it, as Vulkan says after VK_IMAGE_VIEW_TYPE_."""
    levels: int = 1
    tiling: Tiling = "optimal"

    def extent_of(self, level: int) -> tuple[int, ...]:
        return tuple(max(side >> level, 1) for side in self.extent)

    def offset_of(self, level: int) -> int:
        """As bytes, the levels follow each other, each from a multiple of 4."""
        texel_bytes = FORMATS[self.format].texel_bytes * (self.layers or 1)
        sizes = (math.prod(self.extent_of(each)) * texel_bytes for each in range(level))
        return sum(round_up(size, 4) for size in sizes)

    @property
    def nbytes(self) -> int:
        last = self.levels - 1
        texels = math.prod(self.extent_of(last)) * (self.layers or 1)
        return self.offset_of(last) + texels * FORMATS[self.format].texel_bytes


@dataclass(frozen=True, kw_only=True)
class Sampler:
    """How a texture is sampled.

    `filter` is "nearest" or "linear". `address` is "repeat", "mirrored_repeat", "clamp_to_edge"
    or "clamp_to_border" (transparent black).
    """

    filter: str = "nearest"
    address: str = "repeat"

    def __post_init__(self) -> None:
        addresses = ("repeat", "mirrored_repeat", "clamp_to_edge", "clamp_to_border")
        for name, choices in (("filter", ("nearest", "linear")), ("address", addresses)):
            if (given := getattr(self, name)) not in choices:
                raise ArgumentError(f"{name} is one of {', '.join(choices)}, not {given!r}.")


@dataclass(frozen=True, kw_only=True)
class ExactSampler(Sampler):
    """A captured program's sampler, with the members of its VkSamplerCreateInfo."""

    members: tuple[tuple[str, float], ...] = field(repr=False)


class Descriptor(NamedTuple):
    set: int
    binding: int
    element: int
    kind: str
    resource: int | None
    sampler: Sampler | None
    offset: int = 0
    nbytes: int | None = None
    """The part of a buffer that the shader sees; by default all from `offset` on."""
    formatless: frozenset[str] = frozenset()
    """Holds "read" and "write" if the shader does that without declaring the format."""
    texel_format: str | None = None
    """In place of the buffer's own."""


class JobStep(NamedTuple):
    program: Program
    descriptors: tuple[Descriptor, ...]
    push: bytes
    groups: tuple[int, int, int]
    copies: tuple[tuple[int, int], ...] = ()
    """Made just before the dispatch, from and to."""
    indirect: int | None = None
    """The buffer that the device takes the group counts from, in place of `groups`."""
    base: tuple[int, int, int] = (0, 0, 0)
    """The id of the first workgroup."""


class Job(NamedTuple):
    dispatches: tuple[JobStep, ...]
    order: tuple[int, ...]
    """Indices into `dispatches`, which run in this order with a barrier between each two."""


class Trial(NamedTuple):
    """One timed execution of a prepared job."""

    job: int
    restores: tuple[tuple[int, int], ...] = ()
    """Copies, from and to, made before the clock starts."""
    repeat: int = 1
    split: bool = False
    """Time each dispatch, not the whole."""
    flush_bytes: int = 0
    restoring_job: int | None = None
    """A job that runs after those copies, also before the clock starts."""

    @property
    def restores_any(self) -> bool:
        return bool(self.restores) or self.restoring_job is not None


class OfferedCounter(NamedTuple):
    """A hardware counter that a driver lists under VK_KHR_performance_query."""

    number: int
    name: str
    unit: str
    """Empty for a plain count."""


class Statistic(NamedTuple):
    name: str
    value: bool | int | float
    description: str


class Executable(NamedTuple):
    name: str
    description: str
    subgroup_size: int
    statistics: tuple[Statistic, ...]
    representations: tuple[tuple[str, str | bytes], ...]


Inspected = tuple[Executable, ...] | WorkbenchError
"""A program's executables, or why the driver refused it."""
