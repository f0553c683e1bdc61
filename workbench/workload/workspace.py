"""Putting arguments on a device, and turning steps into a job that is ready to run."""

import operator
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from workbench.data.foreign_tensors import Tensors
from workbench.device import limits
from workbench.device.device import Device
from workbench.device.handles import Resource
from workbench.device.jobs import BufferSpec, ImageSpec, Job, JobStep
from workbench.device.robust_access import PER_PIPELINE
from workbench.errors import ArgumentError, UnsupportedError
from workbench.spirv.formats import FORMATS
from workbench.spirv.types import Image
from workbench.workload import sharing
from workbench.workload.bound_steps import BoundStep
from workbench.workload.captured_memory import UploadedMemory
from workbench.workload.demands import Demand
from workbench.workload.excerpts import CapturedMemory, memory_of
from workbench.workload.packing.blocks import Packed
from workbench.workload.plans import Held, Plan
from workbench.workload.pointers import packed_with
from workbench.workload.residents import Resident, address_of
from workbench.workload.sharing import Claim, Placed, Span
from workbench.workload.steps import Step
from workbench.workload.storage import Kind, Layout, exposed_storages, pack_for


class Workspace:
    """Arguments on one device. Plans that are bound here share what was uploaded.

    With `protects`, shaders write to copies of the user's buffers, and `restore` undoes all writes.
    """

    def __init__(self, device: Device, protects: bool = False) -> None:
        self.device, self._protects = device, protects
        self.originals: dict[Resource, Resource] = {}
        """For all that a plan may change, what it held before any ran."""
        self._exposed: dict[Resource, Resource] = {}
        """The same for the buffers that `keeping_exposed` guards."""
        self._resources: dict[tuple[Hashable, Hashable], Resource] = {}
        """By claim and layout."""
        self._layouts: dict[tuple[Hashable, Kind], tuple[Layout, Demand]] = {}
        """By the objects given. The demand keeps those alive, so that no id is used again."""
        self._memories: dict[CapturedMemory, UploadedMemory] = {}
        self._tensors = Tensors()
        self._used: set[Hashable] = set()
        self._used_before: set[Hashable] = set()
        """The keys of both that were used since `forget_unused`, and in the turn before."""

    def bind(self, steps: Sequence[Step], compile_timeout_s: float) -> Plan:
        """Check the steps against the device, upload what is new, and build the pipelines."""
        order = self._bound_steps(steps)
        spans = _spans(order)
        placement = _Placement(self, sharing.claims(spans))
        dispatches = tuple(placement.dispatch(bound, span) for bound, span in spans.items())
        if len(placement.uses) > 1:
            sharing.refuse_unshared(placement.uses)
        sharing.refuse_fixed(placement.uses, spans)
        for bound, span in spans.items():
            if not placement.decides_counts(bound, span):
                x, y, z = map(operator.add, bound.base, bound.groups)
                limits.check_groups((x, y, z), self.device.info)
        if any(each.program.robustness.guards_anything for each in dispatches):
            self._require_robustness()
        index = {bound: at for at, bound in enumerate(spans)}
        job = Job(dispatches, tuple(map(index.__getitem__, order)))
        latest = sorted(spans, key=lambda bound: spans[bound].last)
        returned = [each for bound in latest for each in bound.returns.items()]
        returns = dict(returned)
        plan = Plan(
            device=self.device,
            job=job,
            handle=self.device.prepare(job, compile_timeout_s),
            held=placement.held,
            uses=placement.uses,
            follows_addresses=any(bound.follows_addresses for bound in spans),
            returns=returns,
            shadowed=[(key, each) for key, each in returned if returns[key] is not each],
        )
        for resource in plan.touched - self.originals.keys() if self._protects else ():
            self.originals[resource] = self.device.duplicate(resource)
        return plan

    def restore(self, resources: Iterable[Resource]) -> None:
        """Give the resources the content that they had before any plan ran."""
        saved = {each: self.originals[each] for each in resources if each in self.originals}
        self.device.copy((copy, each) for each, copy in (saved | self._exposed).items())

    @contextmanager
    def keeping_exposed(self, plans: Sequence[Plan]) -> Iterator[None]:
        """Guard the buffers whose addresses the user holds, which plans use in place.

        Each `restore` in the block puts them back, and so does its end.
        """
        device, anywhere = self.device, any(plan.follows_addresses for plan in plans)
        exposed = [each.resource for each in exposed_storages() if each.device is device]
        self._exposed = {
            each: device.duplicate(each)
            for each in exposed
            if each and (anywhere or any(each in plan.touched for plan in plans))
        }
        try:
            yield
        finally:
            if device.usable():
                self.restore(())
            self._exposed = {}

    def written_by_address(self, plans: Sequence[Plan], timeout_s: float) -> set[Resource]:
        """The guarded buffers that a run changes, although its arguments do not say so."""
        changed, read = set(), self.device.read
        for plan in plans:
            if unbound := self._exposed.keys() - plan.touched:
                self.restore(plan.touched)
                plan.run(timeout_s)
                changed |= {e for e in unbound if (read(e) != read(self._exposed[e])).any()}
        self.originals |= {each: self._exposed[each] for each in changed}
        return changed

    def forget_unused(self) -> None:
        """Begin a turn, and drop what the last two did not use, such as a candidate's scratch."""
        recent = self._used | self._used_before
        self._used, self._used_before = set(), self._used
        self._layouts = {key: each for key, each in self._layouts.items() if key in recent}
        self._resources = {key: each for key, each in self._resources.items() if key in recent}
        self._memories = {
            memory: each for memory, each in self._memories.items() if memory in recent
        }
        kept = set(self._resources.values()).union(*(e.resources for e in self._memories.values()))
        self.originals = {each: was for each, was in self.originals.items() if each in kept}

    def hold(self, demand: Demand, kind: Kind, key: Hashable, touched: bool, first: bool) -> Held:
        """The demand's value on the device. `first` is false for a plan's later uses of `key`."""
        value, device = demand.value, self.device
        storage = value.storage if isinstance(value, Resident) else None
        if storage is not None:
            layout = storage.layout(kind, demand.name)
            own = storage.found_on(device, layout)
            if not self._protects and (own or first):
                resource = own or storage.settle(device, kind, demand.name)
                return Held(self.checked(resource, demand, kind), layout.form, value)
            # An address that the user holds must go on meaning this very memory.
            if own and (storage.exposed or not touched):
                return Held(self.checked(own, demand, kind), layout.form)
            if own and (key, layout.key) not in self._resources:
                copy = self._resources[key, layout.key] = device.duplicate(own)
                self.originals[copy] = own
                self._layouts[sharing.ids_of(demand), kind] = layout, demand
        known = self._layouts.get((sharing.ids_of(demand), kind))
        if known is None or (key, known[0].key) not in self._resources:
            packed = (
                storage.packed(kind, demand.name) if storage else pack_for(kind, value, demand.name)
            )
            known = self._layouts[sharing.ids_of(demand), kind] = (
                Layout(packed.layout, packed.form),
                demand,
            )
            if (key, packed.layout) not in self._resources:
                self._resources[key, packed.layout] = self.upload(packed, demand, kind)
        self._used |= {(key, known[0].key), (sharing.ids_of(demand), kind)}
        return Held(self.checked(self._resources[key, known[0].key], demand, kind), known[0].form)

    def uploaded(self, memory: CapturedMemory) -> UploadedMemory:
        """A captured dispatch's memory on the device. It is uploaded once."""
        if memory not in self._memories:
            self._memories[memory] = UploadedMemory(memory, self.device)
        self._used.add(memory)
        return self._memories[memory]

    def upload(self, packed: Packed, demand: Demand, kind: Kind) -> Resource:
        self._check(packed.spec, demand, kind)
        return self.device.upload(packed.spec, packed.data)

    def checked(self, resource: Resource, demand: Demand, kind: Kind) -> Resource:
        """The resource, unless it does not fit the device or the declared type."""
        self._check(resource.spec, demand, kind)
        return resource

    def _check(self, spec: BufferSpec | ImageSpec, demand: Demand, kind: Kind) -> None:
        name = demand.name
        limits.check_resource(name, demand.descriptor, spec, self.device.info)
        if kind is not None and not isinstance(kind, Image) and spec.nbytes < kind.nbytes:
            raise ArgumentError(f"{name} has {spec.nbytes} bytes, but {kind} needs {kind.nbytes}.")

    def _require_robustness(self) -> None:
        info = self.device.info
        if PER_PIPELINE not in info.features and not self.device.request.robust_access:
            raise UnsupportedError(
                f"The program ran this shader with robust access, which {info.name} cannot "
                "give to one pipeline. Set the option vulkan.robust_access to True."
            )

    def _bound_steps(self, steps: Sequence[Step]) -> list[BoundStep]:
        """Bind each step. One that recurs is bound only once, where that changes nothing."""
        info = self.device.info
        by_step = {step: BoundStep(step, info, self._tensors) for step in dict.fromkeys(steps)}
        if len(by_step) == len(steps):
            return list(by_step.values())
        reused = {step: bound for step, bound in by_step.items() if sharing.repeatable(bound)}
        if len(reused) == len(by_step):
            return list(map(by_step.__getitem__, steps))
        return [reused.get(step) or BoundStep(step, info, self._tensors) for step in steps]


def _spans(order: list[BoundStep]) -> dict[BoundStep, Span]:
    """When each step first and last runs, in the order of first execution."""
    spans, first = {}, 0
    for bound, last in dict(zip(order, range(len(order)), strict=True)).items():
        first = order.index(bound, first)
        spans[bound] = Span(first, last)
    return spans


class _Placement:
    """Meets the demands of one plan."""

    def __init__(self, workspace: Workspace, claims: Mapping[Demand, Claim]) -> None:
        self._workspace, self._claims = workspace, claims
        self.held: dict[Demand, Held] = {}
        self.uses: list[Placed] = []
        self._met: set[Hashable] = set()
        self._touched = {claim.key for each, claim in claims.items() if each.touches}
        self._declared: dict[Hashable, Kind] = {}
        """By claim, the type that a use without one takes on: its writer's, if it has one."""
        for each in sorted(claims, key=lambda each: not each.writes):
            typed = each.kind is not None and not (
                isinstance(each.kind, Image) and not each.kind.format
            )
            if typed and (each.writes or isinstance(each.value, Resident)):
                self._declared.setdefault(claims[each].key, each.kind)

    def dispatch(self, bound: BoundStep, span: Span) -> JobStep:
        """Put a step's arguments on the device, and give the step as a job holds it."""
        copies = []
        for demand in bound.demands:
            key, copy_of, refreshed = self._claims[demand]
            kind = self._kind(demand, copy_of if refreshed else key)
            held = self.held[demand] = self._hold(demand, kind, key)
            self.uses.append(Placed(demand, held.resource, span, copy_of is not None))
            if refreshed:
                source = self._hold(demand, kind, copy_of).resource
                reading = replace(
                    demand, reads=True, writes=False, writable=False, write_only=False
                )
                self.uses.append(Placed(reading, source, span, False))
                copies.append((source.number, held.resource.number))
        return bound.dispatch(
            lambda each: self.held[each].resource.number,
            self._packed,
            tuple(copies),
            lambda memory: self._workspace.uploaded(memory).relocation,
        )

    def decides_counts(self, bound: BoundStep, span: Span) -> bool:
        """Whether an earlier dispatch writes the step's group counts, so that none can be known."""
        return bound.counts is not None and any(
            use.demand.writes and use.span.first < span.first
            for use in self.uses
            if use.resource is self.held[bound.counts].resource
        )

    def _hold(self, demand: Demand, kind: Kind, key: Hashable) -> Held:
        if demand.targets is not None:
            packed = self._packed(demand)
            return Held(self._workspace.upload(packed, demand, kind), packed.form)
        if (memory := memory_of(demand.value)) is not None:
            return self._workspace.uploaded(memory).held(demand)
        first = key not in self._met
        self._met.add(key)
        return self._workspace.hold(demand, kind, key, key in self._touched, first)

    def _packed(self, block: Demand) -> Packed:
        info = self._workspace.device.info
        return packed_with(
            block, [address_of(self.held[each].resource, info) for each in block.targets or ()]
        )

    def _kind(self, demand: Demand, key: Hashable) -> Kind:
        """The type that a demand's data is laid out as.

        A bare address, and a sampler, which declares no format, take the data as stored.
        """
        kind, value = demand.kind, demand.value
        stored = self._declared.get(key) or (
            value.storage.kind if isinstance(value, Resident) else None
        )
        if kind is None:
            return stored
        if isinstance(kind, Image) and isinstance(stored, Image) and not kind.format:
            known = FORMATS.get(stored.format or "")
            return replace(kind, format=known.name) if known and known.kind == kind.kind else kind
        return kind
