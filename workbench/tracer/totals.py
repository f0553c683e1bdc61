"""Adding up the traced dispatches of one shader, and making its rows from the sums."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from workbench.device.jobs import DeviceInfo
from workbench.instrument import abi
from workbench.instrument.sites import ATOMIC, WRITING, Site
from workbench.shader.kernel import Kernel
from workbench.spirv.source_map import NO_LINES, SourcePlace
from workbench.tracer.hints import AccessRow, LineRow, ShaderRow
from workbench.tracer.inlined import copied_lines
from workbench.tracer.lockstep import Traffic
from workbench.tracer.padding import try_padding
from workbench.tracer.passes.rows import SharedArray
from workbench.tracer.passes.tracing import Tracing
from workbench.tracer.work import TracedWork
from workbench.workload.instrumented.watching import WatchedRuns

PACKED = 0.9
"""Of the subgroups that run a line, the share that no regrouping would spare."""
_COPIED = (
    "A function was inlined at several calls. Its lines have no executions, since the module does "
    "not tell the copies apart."
)


class Coverage(NamedTuple):
    """How many workgroups there are, were traced, and have no traced one that is like them."""

    workgroups: int = 0
    traced: int = 0
    missed: int = 0

    def in_words(self) -> str:
        count, traced, missed = self
        if missed:
            return (
                f"A random sample of {traced:,} of the {count:,} workgroups was traced. It does "
                f"not show what {missed:,} others do, so the lines' figures are estimates, and a "
                "line that the sample does not reach has none. Bytes and FLOPs are counted in all "
                "workgroups."
            )
        if traced == count:
            return "Every workgroup was traced."
        return (
            f"The trace sampled {traced:,} of {count:,} workgroups. The others repeat what is in "
            "the sample, so the counts hold for all."
        )


class ShaderTotals:
    """What one shader did in all its dispatches. `name` is None in a workload of one dispatch.

    `code` is the pass of its first dispatch. The others have the same blocks and lines.
    """

    def __init__(self, name: str | None, shader: Kernel, code: Tracing, subgroup_size: int) -> None:
        self.name, self.shader, self.code = name, shader, code
        self.subgroup_size = subgroup_size
        self.work = TracedWork()
        self.blocks = {label: Traffic() for label in code.blocks}
        """How often each block ran, by its label."""
        self._dispatches = 0
        self._coverage = Coverage()
        self._sites: list[tuple[Site, Traffic]] = []
        """Those of all dispatches, end to end. What is bound decides which a dispatch has."""
        self._arrays: dict[int, SharedArray | None] = {}
        self._unmodelled: dict[str, None] = {}
        self._skips_accesses = False
        self._copied = copied_lines(code)

    def add(
        self, watch: WatchedRuns, made: Tracing, traffic: Sequence[Traffic], coverage: Coverage
    ) -> None:
        """Count one more dispatch. `traffic` has an entry for each site of `made`."""
        self._dispatches += 1
        self._coverage = Coverage(*map(sum, zip(self._coverage, coverage, strict=True)))
        self.work.add(watch, made)
        for label, block in made.blocks.items():
            total, own = self.blocks[label], traffic[block.site]
            total.lanes += own.lanes
            total.subgroups += own.subgroups
            total.fewest_subgroups += own.fewest_subgroups
        self._arrays |= {len(self._sites) + site: each for site, each in made.arrays.items()}
        self._sites += zip(made.sites, traffic, strict=True)
        self._unmodelled |= made.unmodelled
        self._skips_accesses |= bool(watch.faults[:, abi.COUNT].any())

    def summary(self) -> ShaderRow:
        return ShaderRow(
            shader=self.name or self.shader.name,
            dispatches=self._dispatches,
            group_size=self.code.launch.group_size,
            subgroup_size=self.subgroup_size,
            bytes=self.work.bytes,
            flops=self.work.flops,
        )

    def lines(self) -> Iterator[LineRow]:
        """A row for each line that has code, in the order of the files."""
        blocks: dict[SourcePlace | None, list[tuple[int, Traffic]]] = defaultdict(list)
        for label, block in self.code.blocks.items():
            for place, instructions in block.lines.items():
                blocks[place].append((instructions, self.blocks[label]))
        memory: dict[tuple[SourcePlace | None, bool], list[Traffic]] = defaultdict(list)
        for site, total in self._sites:
            memory[site.place, site.shared].append(total)
        texts = self.code.lines.texts
        files = {name: index for index, name in enumerate(texts)}
        places = sorted(filter(None, blocks), key=lambda each: (files.get(each.file, 0), each))
        for place in places or blocks:
            own, text = blocks[place], texts.get(place.file, "") if place else ""
            of_buffers, of_shared = memory[place, False], memory[place, True]
            lanes, subgroups = max(t.lanes for _, t in own), max(t.subgroups for _, t in own)
            requests = sum(n * total.subgroups for n, total in own)
            is_counted = place not in self._copied if lanes else not self._coverage.missed
            yield LineRow(
                shader=self.name,
                file=place.file if place else None,
                line=place.line if place else None,
                source="".join(text.split("\n")[place.line - 1 : place.line]) if place else "",
                executions=round(lanes) if is_counted else None,
                active_lanes_percent=_ratio(
                    100 * sum(n * total.lanes for n, total in own), self.subgroup_size * requests
                ),
                sectors_per_request=_ratio(
                    sum(e.sectors for e in of_buffers), sum(e.requests for e in of_buffers)
                ),
                bank_conflict_ways=_ratio(
                    sum(e.rounds for e in of_shared), sum(e.fewest_rounds for e in of_shared)
                ),
                subgroup_executions=round(subgroups) if is_counted else None,
                is_packed=bool(sum(n * t.fewest_subgroups for n, t in own) >= PACKED * requests),
            )

    def accesses(self, device: DeviceInfo) -> Iterator[AccessRow]:
        """A row for the accesses of one kind to one variable on one line."""
        room = device.limits["maxComputeSharedMemorySize"] - self.shader.interface.shared_bytes
        paddings = try_padding(self._sites, self._arrays, self._unmodelled, room)
        rows: dict[tuple[Any, ...], list[int]] = defaultdict(list)
        for number, (site, total) in enumerate(self._sites):
            if total.requests:
                rows[site.place, site.variable, _kind_of(site), site.shared].append(number)
        for (place, variable, access, shared), sites in rows.items():
            own = [self._sites[number][1] for number in sites]
            requests, rounds = sum(each.requests for each in own), sum(each.rounds for each in own)
            sectors, fewest = sum(e.sectors for e in own), sum(e.fewest_sectors for e in own)
            padding, helps = (
                paddings[sites[0]].advice_for(sites) if sites[0] in paddings else ("", False)
            )
            yield AccessRow(
                shader=self.name,
                file=place.file if place else None,
                line=place.line if place else None,
                variable=variable,
                memory="shared" if shared else "buffer",
                access=access,
                requests=round(requests),
                sectors_per_request=None if shared else float(sectors / requests),
                ideal_sectors=None if shared else float(fewest / requests),
                bank_conflict_ways=_ratio(rounds, sum(each.fewest_rounds for each in own)),
                is_misaligned=2 * sum(each.misaligned_sectors for each in own) > sectors - fewest,
                padding=padding,
                padding_helps=helps,
            )

    def remarks(self) -> Iterator[str]:
        """How the figures were found, and what they leave out."""
        yield self._coverage.in_words()
        if self.work.sampled_bytes and self.work.bytes is not None:
            yield (
                "Images that are read through a sampler count whole, as "
                f"{self.work.sampled_bytes:,} bytes."
            )
        if not self.code.lines.has_lines:
            yield NO_LINES
        if self._skips_accesses:
            yield "Some accesses are out of bounds, and were skipped. .sanitize() names them."
        if self._unmodelled:
            yield (
                f"Cooperative matrices or vectors reach {', '.join(self._unmodelled)}. The driver "
                "shares those accesses among the lanes, so they have no sectors or bank conflicts."
            )
        if self._copied:
            yield _COPIED


def _kind_of(site: Site) -> str:
    if site.act in ATOMIC:
        return "atomic"
    return "write" if site.act in WRITING else "read"


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
