"""Loads that a shader waits for, and the experiment that serves them from the nearest cache."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from workbench.diagnosis.code import MemoryUse, key_of
from workbench.diagnosis.evidence import Evidence, instructions_in_words, results_of
from workbench.diagnosis.experiments.coalescing import Coalesced, can_coalesce, is_chased
from workbench.diagnosis.experiments.experiment import Experiment, MakeExperiment, Suspect
from workbench.diagnosis.fallout import Alteration
from workbench.instrument import numbers
from workbench.instrument.abi import SECTOR_BYTES
from workbench.instrument.blocks import Statement
from workbench.instrument.pointers import BUFFERS
from workbench.instrument.shapes import Shape
from workbench.khronos.spirv import Op, StorageClass
from workbench.spirv.source_map import SourcePlace

_WINDOW_BYTES = 4096
"""So much of each buffer fits the nearest cache of any GPU."""
_WINDOW_SIDE = 8
_WORTH_TRYING = 0.05
_MOST_SUSPECTS = 3
_REUSED = 4
"""From so many times its bytes on, fetching the same data again is the fault."""
_TEXEL_LOADS = (Op.ImageFetch, Op.ImageRead)


class Cached(Experiment):
    """Loads go to the start of their buffer or image. Their addresses are computed as before."""

    def alteration(self) -> Alteration:
        return Alteration(values=results_of(self.subjects.values()))

    def change(self, statement: Statement) -> None:
        if statement.op in _TEXEL_LOADS:
            self._change_texel(statement)
            return
        use = self.code.uses[key_of(statement)]
        at = _endless_level(use)
        assert at is not None
        level, indices = use.path.levels[at], self.indices_of(use)
        items = min(max(_WINDOW_BYTES // self._stride_of(use), 1), level.length or 1)
        mask = self.zero() | (1 << items.bit_length() - 1) - 1
        indices[at] = (numbers.as_index(self.writer, level.index_id) & mask).id
        self.write_at(statement, self.pointer_to(use, indices))

    def _stride_of(self, use: MemoryUse) -> int:
        endless = self.module.types[self.module.held_by(use.path.root)][1][-1]
        return self.code.shapes.level(Shape(endless))[1]

    def _change_texel(self, statement: Statement) -> None:
        """Clearing bits leaves a coordinate within its image, unless it was outside before."""
        writer, words = self.writer, list(statement.words)
        kind, mask = self.module.type_of[words[3]], self.zero() | _WINDOW_SIDE - 1
        lanes = numbers.lane_count(self.module, kind)
        masks = writer.vector(writer.uint, lanes)
        whole = writer.value(Op.CompositeConstruct, masks, *[mask.id] * lanes) if lanes > 1 else 0
        words[3] = writer.value(Op.BitwiseAnd, kind, words[3], whole or mask.id)
        if key_of(statement) in self.fallout.guarded:
            self.write_within_image(statement._replace(words=words))
        else:
            writer.emit(statement.op, *words)


@dataclass
class _Loads:
    """The loads of one line; or of one binding, where there are no lines."""

    place: SourcePlace | None
    statements: list[Statement] = field(default_factory=list)
    names: dict[str, int] = field(default_factory=dict)
    """For each buffer or image, how many different bytes of it the dispatch reaches."""
    fetched_bytes: float = 0
    used_bytes: float = 0
    """All that their sectors hold, and the part of that which lanes take."""


def latency_suspects(evidence: Evidence) -> Iterator[Suspect]:
    lines = sorted(_loads_by_line(evidence), key=lambda each: each.fetched_bytes, reverse=True)
    total = sum(each.fetched_bytes for each in lines)
    for each in lines[:_MOST_SUSPECTS]:
        if each.fetched_bytes >= _WORTH_TRYING * total:
            yield _suspect(evidence, each, partial(Cached, evidence, each.statements))
    if len(lines) > 1:
        every = _Loads(
            lines[0].place,
            [statement for each in lines for statement in each.statements],
            {name: nbytes for each in lines for name, nbytes in each.names.items()},
            total,
            sum(each.used_bytes for each in lines),
        )
        yield _suspect(evidence, every, partial(Cached, evidence, every.statements), is_joint=True)
    yield from _by_address(evidence)


def _endless_level(use: MemoryUse) -> int | None:
    levels = enumerate(use.path.levels)
    return next((at for at, e in levels if e.container == Op.TypeRuntimeArray and e.length), None)


def _loads_by_line(evidence: Evidence) -> list[_Loads]:
    def can_mask(use: MemoryUse) -> bool:
        is_load = use.statement.op == Op.Load and use.path.storage in BUFFERS
        return is_load and _endless_level(use) is not None

    code, found = evidence.code, dict[SourcePlace | str, _Loads]()
    for group in evidence.access_groups(can_mask):
        extent = code.extent_of(group.uses[0].path.root)
        if extent and (reached := evidence.counts.bytes_reached(extent)) > _WINDOW_BYTES:
            loads = found.setdefault(group.place or group.name, _Loads(group.place))
            loads.statements += group.statements
            loads.names[group.name] = reached
            loads.fetched_bytes += SECTOR_BYTES * group.total("sectors")
            loads.used_bytes += SECTOR_BYTES * group.total("fewest_sectors")
    lanes: dict[int, float] = defaultdict(float)
    lanes |= {label: each.lanes for label, each in evidence.counts.blocks.items()}
    for _, label, statement in evidence.executed():
        if statement.op in _TEXEL_LOADS and (image := _image_of(evidence, statement)):
            name, texel_bytes, nbytes = image
            loads = found.setdefault(statement.place or name, _Loads(statement.place))
            loads.statements.append(statement)
            loads.fetched_bytes += lanes[label] * texel_bytes
            loads.used_bytes += lanes[label] * texel_bytes
            loads.names[name] = nbytes
    return list(found.values())


def _image_of(evidence: Evidence, load: Statement) -> tuple[str, int, int] | None:
    """The name of the image that an instruction reads, the bytes of a texel, and of all."""
    code = evidence.code
    behind = code.made_from([load.words[2]], lambda maker: maker.op in (Op.Load, Op.Image))
    for variable in behind & code.module.variables.keys():
        image = code.launch.images[code.launch.first_images[code.module.place_of(variable)]]
        nbytes = image.texel_bytes * sum(image.levels)
        if nbytes > _WINDOW_BYTES:
            return code.name_of(code.path_of(variable)), image.texel_bytes, nbytes
    return None


def _by_address(evidence: Evidence) -> Iterator[Suspect]:
    """Loads through a device address, which has no index to mask, go through a new binding."""

    def is_addressed(use: MemoryUse) -> bool:
        is_load = use.statement.op == Op.Load
        return is_load and use.path.storage == StorageClass.PhysicalStorageBuffer

    groups = sorted(evidence.access_groups(is_addressed), key=lambda e: -e.total("sectors"))
    for group in groups[:_MOST_SUSPECTS]:
        extent = can_coalesce(evidence, group)
        if extent and (reached := evidence.counts.bytes_reached(extent)) > _WINDOW_BYTES:
            fetched, used = (SECTOR_BYTES * group.total(e) for e in ("sectors", "fewest_sectors"))
            loads = _Loads(group.place, group.statements, {group.name: reached}, fetched, used)
            yield _suspect(
                evidence, loads, partial(Coalesced, evidence, group, extent, _WINDOW_BYTES)
            )


def _suspect(
    evidence: Evidence, loads: _Loads, experiment: MakeExperiment, is_joint: bool = False
) -> Suspect:
    names, uses = " and ".join(loads.names), evidence.code.uses
    own = [uses[key] for key in map(key_of, loads.statements) if key in uses]
    what = f"the loads of {names}{instructions_in_words(loads.statements)}"
    if is_joint and loads.place:
        what += ", here and on other lines"
    reuse = loads.used_bytes / sum(loads.names.values())
    if is_chased(evidence, own):
        finding = f"It waits for {what}, where each address follows from an earlier load."
        advice = (
            "Follow several independent chains in each invocation, compute the addresses without "
            "loading, or keep the table in shared memory."
        )
    elif reuse >= _REUSED:
        finding = f"It waits for {what}, which fetch each byte {reuse:.3g} times."
        advice = (
            "Load each value once for many uses: keep a tile in shared memory, or give each "
            "invocation several outputs that share it."
        )
    else:
        finding = f"It waits for {what}, with too few bytes on their way to keep the memory busy."
        advice = (
            "Start more loads before using the first: load 16 bytes at a time, unroll the loop, "
            "or give each invocation several elements."
        )
    return Suspect(
        kind="latency",
        place=loads.place,
        change=f"{'all loads' if is_joint else f'the loads of {names}'} served from the cache",
        finding=finding,
        advice=advice,
        experiment=experiment,
        variables=frozenset(loads.names),
        is_joint=is_joint,
        has_joint=not is_joint,
        spares_memory=True,
    )
