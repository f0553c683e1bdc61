"""What the passes for values have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from workbench.instrument.abi import StateLayout
from workbench.instrument.accesses.guarding import Guard
from workbench.instrument.blocks import Statement
from workbench.instrument.launches import LaunchInfo
from workbench.instrument.pointers import Bound, MemoryRef
from workbench.instrument.sites import Check
from workbench.instrument.writer import Bool
from workbench.khronos.spirv import Decoration, ExecutionMode, Op, StorageClass
from workbench.sanitizer.values import floats
from workbench.sanitizer.values.domains import Domains
from workbench.sanitizer.values.lanes import SubgroupLanes
from workbench.sanitizer.values.roles import ShaderCode
from workbench.sanitizer.values.shadows import Shadows
from workbench.sanitizer.values.simplifying import simplify
from workbench.sanitizer.values.specialized import compute_undefined_constants
from workbench.spirv.constants import scalar_type
from workbench.spirv.formats import Format
from workbench.spirv.module import Words

_TO_NEAREST = 0


@dataclass(frozen=True)
class ValueQuery:
    """What the host tells a pass. An id means the same in every pass over one shader."""

    formats: Mapping[tuple[int, int], Format]
    """Those of the images, by set and binding."""
    suspects: frozenset[int] = frozenset()
    """The ids of the results that may be undefined, and are to be followed."""
    recorded: Mapping[int, int] = field(default_factory=dict)
    """The origins whose operands are wanted, each with the workgroup to take them from."""


class ValuePass(Guard):
    """Skips accesses out of bounds, and leaves it to the pass for accesses to report them."""

    follows = (*Guard.follows, StorageClass.UniformConstant)  # So that an image's format is known.

    def __init__(self, data: bytes, launch: LaunchInfo, query: ValueQuery) -> None:
        super().__init__(data, launch, StateLayout(launch, 0, traces=False))
        self.query = query
        as_given = ShaderCode(self.writer, self.routines, self.entry)
        compute_undefined_constants(self.writer, as_given, self.constants)
        simplify(self.writer, as_given)
        self.code = ShaderCode(self.writer, self.routines, self.entry)
        self.shadows = Shadows(self.writer, self.constants, launch)
        self.domains = Domains(self.writer, self.code, self.constants)
        self.lanes = SubgroupLanes(self)
        self.gaps: list[str] = []
        """What this pass cannot follow."""

    def begin(self) -> None:
        self.lanes.begin()

    def end(self) -> None:
        if self.launch.on_cpu:  # There are no events to sum up, but loops may have been cut.
            super().end()

    def take(self, statement: Statement) -> None:
        """Write an instruction. A conversion to 16 bits overflows, even if a driver drops it."""
        op, words, _ = statement
        if op == Op.FConvert and self._may_round_up(words):
            overflowed = floats.overflowed(self.writer, words[2])
            statement = statement._replace(words=[*words[:2], overflowed])
        super().take(statement)

    def report(self, check: Check, bounds: Sequence[Bound], fails: Bool) -> None:
        pass

    def wants(self, ref: MemoryRef) -> bool:
        return False

    def format_of(self, image: int) -> Format | None:
        """The format of the image that is bound, which the shader need not declare."""
        while (made := self.code.definitions.get(image)) and made.op != Op.Variable:
            image = made.words[2]
        if image not in self.module.variables:
            return None
        return self.query.formats.get(self.module.place_of(image))

    def _may_round_up(self, conversion: Words) -> bool:
        """Whether it is from 32 bits to 16, and the module does not ask to round towards zero."""
        module, (kind, result, value) = self.module, conversion
        if not floats.is_half(module, kind):
            return False
        is_towards_zero = (ExecutionMode.RoundingModeRTZ, [16]) in module.modes_of(self.entry)
        own_mode = module.decoration(result, Decoration.FPRoundingMode)
        rounds_to_nearest = not is_towards_zero if own_mode is None else own_mode == _TO_NEAREST
        return rounds_to_nearest and scalar_type(module, module.type_of[value]).nbytes == 4
