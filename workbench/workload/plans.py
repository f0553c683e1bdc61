"""A job that is ready on a device, with what it reads, writes and returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from workbench.data.values import AnyArray
from workbench.device.device import Device
from workbench.device.handles import JobHandle, Resource
from workbench.device.jobs import Job
from workbench.settings.options import Settings
from workbench.workload.demands import Demand, Returned
from workbench.workload.outputs import Outputs
from workbench.workload.packing.forms import Form
from workbench.workload.residents import Resident
from workbench.workload.sharing import Placed


class Held(NamedTuple):
    """An argument on the device."""

    resource: Resource
    form: Form
    owner: Resident | None = None
    """The user's buffer or texture, if `run` is to hand that back in place of a download."""
    translate: Callable[[AnyArray], AnyArray] | None = None
    """Turns the addresses in its bytes back into a captured program's."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Plan:
    """Steps that are ready to run: their job, and where each argument is on the device."""

    device: Device
    job: Job
    handle: JobHandle
    held: Mapping[Demand, Held]
    uses: Sequence[Placed]
    """In the order of first execution."""
    follows_addresses: bool
    """Whether a shader may reach memory that is bound nowhere."""
    returns: Mapping[Any, Returned]
    """The outputs, by the keys that they were passed with."""
    shadowed: Sequence[tuple[Any, Returned]]
    """In order, the outputs whose key a later step has too."""

    def run(self, timeout_s: float) -> None:
        self.device.run(self.handle, timeout_s)

    def read(self, resource: Resource, copy: Resource | None = None) -> AnyArray:
        """The bytes of a resource, or those of a copy of it."""
        data = self.device.read(copy or resource)
        held = next((h for h in self.held.values() if h.translate and h.resource is resource), None)
        return held.translate(data) if held and held.translate else data

    def outputs(self, settings: Settings, bytes_of: Callable[[Resource], AnyArray]) -> Outputs:
        """The writable bindings, each in the form that it was given in."""
        values: dict[Demand, Any] = {}

        def value(demand: Demand) -> Any:
            if demand not in values:
                resource, form, owner, _ = self.held[demand]
                values[demand] = form.read(bytes_of(resource)) if owner is None else owner
            return values[demand]

        outputs = Outputs()
        outputs.options = settings
        for key, (demands, member, gather) in self.returns.items():
            parts = [value(each) if member is None else value(each)[member] for each in demands]
            outputs[key] = gather(parts) if gather else parts[0]
        return outputs

    @cached_property
    def touched(self) -> set[Resource]:
        """What a run, or the poisoning before it, may change."""
        return {use.resource for use in self.uses if use.demand.touches}

    @cached_property
    def written(self) -> set[Resource]:
        return {use.resource for use in self.uses if use.demand.writes}

    @cached_property
    def inputs(self) -> set[Resource]:
        """What is read before any earlier dispatch has written it."""
        produced: dict[Resource, int] = {}
        for use in self.uses:
            if use.demand.writes or use.demand.write_only:
                produced.setdefault(use.resource, use.span.first)
        return {
            use.resource
            for use in self.uses
            if use.demand.reads and produced.get(use.resource, use.span.first) >= use.span.first
        }

    @cached_property
    def intermediates(self) -> dict[Resource, Placed]:
        """What one dispatch writes and a later one reads, with its first reader."""
        read = [use for use in self.uses if use.demand.reads and use.resource not in self.inputs]
        return {use.resource: use for use in reversed(read)}

    @cached_property
    def results(self) -> set[Resource]:
        """What is written, and then read by no later dispatch."""
        written: dict[Resource, int] = {}
        for use in (each for each in self.uses if each.demand.touches):
            written[use.resource] = max(use.span.last, written.get(use.resource, 0))
        return written.keys() - {
            use.resource
            for use in self.uses
            if use.demand.reads and use.span.last > written.get(use.resource, 0)
        }

    @cached_property
    def unread(self) -> set[Resource]:
        """The outputs that no dispatch reads."""
        return self.touched - self.inputs - self.intermediates.keys()
