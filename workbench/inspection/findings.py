"""A few likely reasons why a shader is slow, each with its number and something to try."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from workbench.device.jobs import DeviceInfo
from workbench.inspection import occupancy
from workbench.inspection.assembly import MachineInstruction
from workbench.inspection.lines import places
from workbench.inspection.lines.costs import SourceCosts
from workbench.inspection.lines.places import Clause
from workbench.inspection.summary import Summary
from workbench.inspection.vendors import VENDORS
from workbench.inspection.vendors.limits import HARDWARE, REGISTERS, SHARED, WORKGROUP
from workbench.results.quotes import source_line, with_quotes
from workbench.system.host import cores

FindingKind = Literal[
    "placeholder_constants",
    "spills",
    "low_occupancy",
    "partial_subgroup",
    "narrow_loads",
    "few_workgroups",
    "uncoalesced",
    "bank_conflicts",
    "divergence",
]

_LOW_OCCUPANCY = 0.34
_BANDWIDTH_BOUND = 2.0
"""FLOPs per byte. Every GPU can do more arithmetic than this while memory is at its limit."""
_WIDE_BYTES = 16
_FEWEST_WORKGROUPS = 16
_ROOMY_WORKGROUP = 256
"""Up to this size, a workgroup leaves each invocation all the registers that it can name."""
_REMEDIES = {
    REGISTERS: "Keep fewer values live: smaller tiles per invocation, or less unrolling.",
    SHARED: "Use less shared memory, or more invocations per workgroup.",
}


class Finding(NamedTuple):
    kind: FindingKind
    value: int | float
    finding: str
    advice: str
    file: str | None = None
    line: int | None = None
    source: str | None = None
    """The text of that line."""

    def note(self, before: str = "") -> str:
        """The finding and its advice, after `before`, with the line that it speaks of."""
        sentences = f"{before}{self.finding} {self.advice}"
        return with_quotes(sentences, [(self.file, self.line, self.source)])


Costs = Callable[[], SourceCosts | None]
"""Gives the costs by line. They take two more compilations, so are asked for only if of use."""


def placeholders(warnings: Sequence[str]) -> Iterator[Finding]:
    for each in warnings:
        yield Finding("placeholder_constants", 1, each, "Use .specialize() for that.")


def spills(
    summary: Summary, code: Sequence[MachineInstruction], invocations: int, costs: Costs
) -> Iterator[Finding]:
    """A finding if the shader spills or uses scratch memory. `code` may be empty."""
    advice = "Keep fewer values live, or index local arrays by constants."
    if invocations > _ROOMY_WORKGROUP:
        advice += f" A local size of {_ROOMY_WORKGROUP} may leave each invocation more registers."
    accesses = sum(each.kind == "spill" for each in code)
    count, nbytes = summary["spills"], summary["scratch_bytes"]
    counted = f"{count} spill{'' if count == 1 else 's'}"
    if count and code and not accesses and nbytes == 0:
        said = f"The compiler spills scalar registers into vector registers: {counted}"
        advice = "Keep fewer values live that are the same for a whole subgroup."
        yield _placed(Finding("spills", count, said, advice), costs(), places.spills)
    elif count:
        said = f"The compiler spills to memory: {counted}"
        yield _placed(Finding("spills", count, said, advice), costs(), places.spills, places.peak)
    elif nbytes:
        said = f"Each invocation keeps {nbytes} bytes in scratch memory, not in registers"
        yield _placed(Finding("spills", nbytes, said, advice), costs(), places.scratch)
    elif accesses:
        said = f"{accesses} instructions use scratch memory, not registers."
        yield Finding("spills", accesses, said, advice)


def low_occupancy(limits: Mapping[str, int], invocations: int, costs: Costs) -> Iterator[Finding]:
    """A finding that names every resource that is too scarce: mending one would not help."""
    if not limits or (share := occupancy.share(limits)) >= _LOW_OCCUPANCY:
        return
    causes = [name for name in limits if limits[name] < _LOW_OCCUPANCY * limits[HARDWARE]]
    causes.sort(key=limits.__getitem__)
    sizes = "64" if 128 <= invocations <= 256 else "128 or 256"
    remedies = _REMEDIES | {WORKGROUP: f"Try a local size of {sizes}."}
    said = f"Estimated occupancy is {share:.0%}, limited by {' and '.join(causes)}"
    finding = Finding("low_occupancy", 100 * share, said, " ".join(remedies[e] for e in causes))
    yield _placed(finding, costs() if REGISTERS in causes else None, places.peak)


def _placed(
    finding: Finding, costs: SourceCosts | None, *sought: Callable[[SourceCosts], Clause | None]
) -> Finding:
    """The finding with its sentence finished, and with the first place that it names."""
    clauses = [clause for each in sought if costs and (clause := each(costs))]
    said = "".join([finding.finding, *(each.text for each in clauses), "."])
    file, line = clauses[0][1:] if clauses else (None, None)
    source = source_line(costs.texts, file, line) if costs else None
    return finding._replace(finding=said, file=file, line=line, source=source)


def partial_subgroup(invocations: int, subgroup_size: int) -> Iterator[Finding]:
    if idle := -invocations % max(subgroup_size, 1):
        yield Finding(
            "partial_subgroup",
            invocations,
            f"The local size, {invocations}, is no multiple of the subgroup size, "
            f"{subgroup_size}: {idle} lanes of each workgroup idle.",
            f"Try a local size of {invocations + idle}.",
        )


def narrow_loads(
    widths: Counter[int], flops: float | None, nbytes: float | None
) -> Iterator[Finding]:
    """A finding if a kernel bound by memory loads little at a time. `widths` is in bytes."""
    bound = nbytes and (flops or 0) / nbytes <= _BANDWIDTH_BOUND
    if bound and widths and (widest := max(widths)) < _WIDE_BYTES // 2:
        work = "is measured by its bytes alone" if flops is None else "mostly moves data"
        yield Finding(
            "narrow_loads",
            widest,
            f"The kernel {work}, but its widest load is {widest} bytes.",
            f"Load {_WIDE_BYTES} bytes at a time, for example as vec4.",
        )


def cores_of(device: DeviceInfo) -> int:
    """How many cores run its workgroups; 0 if it does not tell."""
    told = (each.cores(device) for each in VENDORS.values() if each.cores)
    return max(told) or (cores() if device.is_cpu and not device.address else 0)


def few_workgroups(groups: int, device: DeviceInfo) -> Iterator[Finding]:
    known = cores_of(device)
    if groups < (known or _FEWEST_WORKGROUPS):
        cause = f"{device.name} has {known} cores: some stay idle"
        if not known:
            cause = f"most GPUs need {_FEWEST_WORKGROUPS} or more to be busy"
        yield Finding(
            "few_workgroups",
            groups,
            f"The dispatch has {groups} workgroups, and {cause}.",
            "Give each workgroup less to do, or run a larger problem.",
        )
