"""Running one dispatch of a plan with instrumented code in place of its own."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from workbench.data.values import AnyArray
from workbench.device import limits
from workbench.device.handles import JobHandle, Resource
from workbench.device.jobs import BufferSpec, Descriptor, DeviceInfo, ImageSpec, Job, JobStep, Trial
from workbench.device.quirks import has_short_subgroup_clock
from workbench.errors import UnsupportedError
from workbench.instrument.launches import BoundImage, Extent, LaunchInfo, Triple
from workbench.khronos.spirv import Scope
from workbench.settings.options import Settings
from workbench.shader.instrumenting import files_of
from workbench.shader.kernel import Kernel
from workbench.shader.program import program_for
from workbench.spirv.formats import FORMATS
from workbench.spirv.interface import STORAGE_BUFFER, UNIFORM_BUFFER
from workbench.spirv.types import round_up
from workbench.workload.bound_steps import follows_addresses
from workbench.workload.plans import Plan
from workbench.workload.steps import Step
from workbench.workload.storage import exposed_storages

_MORE_CODE = 10
"""A driver gets so many times its usual time to compile instrumented code."""


class Runner:
    """Runs one dispatch with any code. Each run starts from the memory that the first found."""

    def __init__(
        self, plan: Plan, dispatch: JobStep, shader: Kernel, settings: Settings, timeout_s: float
    ) -> None:
        self.device, self.dispatch, self.shader = plan.device, dispatch, shader
        self.settings, self._timeout_s = settings, timeout_s
        self.resources = {use.resource.number: use.resource for use in plan.uses}
        self._names = {use.resource: use.demand.name for use in plan.uses}
        self._by_address = list(self._reached_by_address(plan)) if follows_addresses(shader) else []
        held = {each.resource for each in exposed_storages()} & set(self._by_address)
        self._written = {each for each in plan.written | held if each}
        self._saved: list[tuple[Resource, Resource]] | None = None
        self.launch = self._launch()
        self.device_s = 0.0
        """The device's time for all runs so far."""

    def table(self, content: AnyArray | int) -> Resource:
        """A buffer for a pass: these words, or room for so many."""
        words = content if isinstance(content, int) else content.size
        self.check_size(words)
        made = self.device.create(BufferSpec(4 * words))
        if not isinstance(content, int):
            self.device.write(made, content)
        return made

    def check_size(self, words: int) -> None:
        what = f"The buffer that watching so many workgroups of {self.shader.name} needs, in bytes,"
        limits.within(self.device.info, "maxStorageBufferRange", 4 * words, what)

    def words_in(self, table: Resource) -> AnyArray:
        return self.device.read(table).view(np.uint32)

    def prepare(self, kernel: Kernel | None, tables: Sequence[Resource] = ()) -> JobHandle:
        """Build the dispatch with this code and these added buffers. None is its own code."""
        dispatch = self.dispatch
        if kernel is not None:
            program = program_for(kernel, self.device.info, self.launch.descriptors)
            added = (
                Descriptor(0, binding, 0, STORAGE_BUFFER, each.number, None)
                for binding, each in enumerate(tables, self.launch.free_binding)
            )
            dispatch = dispatch._replace(
                program=program._replace(based=dispatch.program.based),
                descriptors=(*dispatch.descriptors, *added),
            )
        timeout_s = _MORE_CODE * self.settings["compiler.timeout_s"]
        return self.device.prepare(Job((dispatch,), (0,)), timeout_s)

    def run(self, job: JobHandle) -> float:
        """Run a job. Gives its time on the device, in seconds; 0 where the device cannot tell."""
        device = self.device
        if self._saved is None:
            self._saved = [(device.duplicate(each), each) for each in self._written]
        else:
            device.copy(self._saved)
        if not device.info.timestamp_bits:
            device.run(job, self._timeout_s)
            return 0.0
        seconds = device.time([Trial(job.number)], self._timeout_s)[0][0] / 1e9
        self.device_s += seconds
        return seconds

    @property
    def originals(self) -> dict[Resource, Resource]:
        """For each resource that may be written, a copy of what the first run found in it."""
        return {each: copy for copy, each in self._saved or ()}

    @contextmanager
    def keeping_results(self) -> Iterator[None]:
        """Put back what the last run left, after runs that do only a part of the work."""
        results = [(self.device.duplicate(each), each) for each in self._written]
        yield
        self.device.copy(results)

    def _reached_by_address(self, plan: Plan) -> Iterator[Resource]:
        exposed = (e.resource for e in exposed_storages() if e.device is plan.device and e.resource)
        yield from (e for e in dict.fromkeys([*self.resources.values(), *exposed]) if e.address)

    def _groups(self) -> Triple:
        if self.dispatch.indirect is None:
            return self.dispatch.groups
        counts = self.device.read(self.resources[self.dispatch.indirect])[:12].view(np.uint32)
        x, y, z = counts.tolist()
        return x, y, z

    def _launch(self) -> LaunchInfo:
        dispatch, shader = self.dispatch, self.shader
        extents, bound = list[Extent](), dict[tuple[int, int], range]()
        images, first_images = list[BoundImage](), dict[tuple[int, int], int]()
        for each in dispatch.descriptors:
            if each.kind in (STORAGE_BUFFER, UNIFORM_BUFFER) and each.resource is not None:
                first = bound[each.set, each.binding].start if each.element else len(extents)
                extents.append(self._extent(each, self.resources[each.resource]))
                bound[each.set, each.binding] = range(first, len(extents))
            elif each.resource is not None:
                first_images.setdefault((each.set, each.binding), len(images))
                resource = self.resources[each.resource]
                images.append(_bound_image(each, resource, resource in self._written))
        extents += [
            Extent(
                each.number,
                0,
                each.spec.nbytes,
                each.address,
                each in self._written,
                self._names.get(each, "a buffer"),
            )
            for each in self._by_address
        ]
        slots = dispatch.program.slots
        launch = LaunchInfo(
            entry=shader.interface.entry,
            constants=shader.specialization,
            files=files_of(shader),
            local_size=shader.local_size,
            groups=self._groups(),
            base=dispatch.base,
            free_binding=max((each.binding + 1 for each in slots if each.set == 0), default=0),
            descriptors={(each.set, each.binding): each.descriptors for each in slots},
            extents=extents,
            bound=bound,
            images=images,
            first_images=first_images,
            subgroup_size=shader.subgroup_size or self.device.info.subgroup_size,
            on_cpu=self.device.info.is_cpu,
            clock_scope=clock_scope_of(self.device.info),
        )
        if (count := launch.group_count * launch.group_size) >> 32:
            raise UnsupportedError(
                f"{shader.name} has {count:,} invocations. Instrumented code can number 2**32."
            )
        return launch

    def _extent(self, descriptor: Descriptor, resource: Resource) -> Extent:
        nbytes = descriptor.nbytes
        nbytes = resource.spec.nbytes - descriptor.offset if nbytes is None else nbytes
        nbytes = round_up(nbytes, 16) if descriptor.kind == UNIFORM_BUFFER else nbytes
        return Extent(resource.number, descriptor.offset, nbytes, 0, resource in self._written)


def _bound_image(descriptor: Descriptor, resource: Resource, written: bool) -> BoundImage:
    spec = resource.spec
    if isinstance(spec, ImageSpec):
        layers = (spec.layers,) if spec.layers else ()
        sides = ((*spec.extent_of(n)[: spec.dimensions], *layers) for n in range(spec.levels))
        texel_bytes = FORMATS[spec.format].texel_bytes
        return BoundImage(resource.number, 0, texel_bytes, tuple(sides), written, False)
    texel_bytes = FORMATS[descriptor.texel_format or spec.texel_format or ""].texel_bytes
    nbytes = descriptor.nbytes or spec.nbytes - descriptor.offset
    texels = ((nbytes // texel_bytes,),)
    return BoundImage(resource.number, descriptor.offset, texel_bytes, texels, written, True)


def clock_scope_of(info: DeviceInfo) -> int | None:
    """The scope of the shader clock that times regions; None if the device has no clock."""
    has_own = "shaderSubgroupClock" in info.features
    if "shaderDeviceClock" in info.features and (has_short_subgroup_clock(info) or not has_own):
        return Scope.Device
    return Scope.Subgroup if has_own else None


def runners_of(
    plan: Plan, steps: Sequence[Step], settings: Settings, timeout_s: float
) -> Iterator[Runner]:
    """A runner for each step. Run each before taking the next, which starts from its results."""
    for step, index in zip(steps, plan.job.order, strict=True):
        yield Runner(plan, plan.job.dispatches[index], step.shader, settings, timeout_s)
