"""Adding ACO's instructions up by line and by loop."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from workbench.errors import UnsupportedError
from workbench.inspection.assembly import MachineInstruction
from workbench.inspection.lines import aco, carrying
from workbench.inspection.lines.aco import AcoInstruction, AcoListing
from workbench.inspection.lines.costs import LineCost, LoopCost, SourceCosts, Tally
from workbench.inspection.lines.liveness import live_registers
from workbench.inspection.loops import natural_loops
from workbench.inspection.vendors.amd import AMD
from workbench.spirv.source_map import LineSpan, ModuleLoop, SourceMap, SourcePlace

_SCRATCH = re.compile(r"storage:\S*scratch")


class _Charge(NamedTuple):
    place: SourcePlace | None
    block: int
    cost: Tally


def source_costs(
    printed: str,
    debug_ir: str,
    lines: SourceMap,
    spans: Mapping[SourcePlace, LineSpan],
    steps: list[tuple[int, int]],
) -> SourceCosts:
    """Costs from the ordinary build's listings, placed by `debug_ir`'s offsets into `lines`."""
    stages, debug = aco.stages(printed), aco.stages(debug_ir)
    try:
        spilled, allocated, lowered = (stages[n] for n in (aco.SPILLED, aco.ALLOCATED, aco.LOWERED))
        carrying.from_debug_build(debug[aco.SPILLED], spilled)
    except KeyError:
        raise UnsupportedError("This release of RADV prints listings that are not known.") from None
    bodies = _loop_bodies(spilled)
    made_from = _module_loops(spilled, bodies, lines)
    starts = {header: loop and loop.place for header, loop in made_from.items()}
    for each in aco.flat(spilled):
        if _place(each, lines) is None:
            each.offset = None
    carrying.along_values(spilled)
    carrying.to_spill_code(spilled, {h: loop.offset for h, loop in made_from.items() if loop})
    carrying.through_allocation(spilled, allocated)
    carrying.through_lowering(allocated, lowered)

    live = live_registers(allocated, lowered)
    executed = [_charge_for(each, lines, live[each]) for each in aco.flat(lowered)]
    charges = [*executed, *_spill_charges(spilled, starts, lines)]

    by_place = {place: _line(place) for place in [*(each.place for each in charges), None]}
    for charge in charges:
        by_place[charge.place].add([charge.cost])
    numbers = {place: index for index, place in enumerate(by_place)}
    used = {place.file for place in by_place if place} | {*list(lines.texts)[:1]}
    names = [name for name in [*lines.texts, *sorted(used)] if name in used]
    return SourceCosts(
        texts={name: lines.texts.get(name, "") for name in names},
        lines=list(by_place.values()),
        loops=_loop_costs(charges, bodies, starts, spans),
        listing=[numbers[each.place] for each in executed if _is_listed(*each.cost.classes)],
        steps=steps,
    )


def lines_of_assembly(costs: SourceCosts, assembly: Sequence[MachineInstruction]) -> dict[int, int]:
    """For the index of each instruction but nops and branches, its index in `costs.lines`.

    The assembler adds those two, and moves whole blocks. If it has done more, this is empty.
    """
    counted = [at for at, each in enumerate(assembly) if _is_listed(each.kind)]
    counted.sort(key=lambda at: [*map(int, re.findall(r"\d+", assembly[at].block))][:1])
    numbers = dict(zip(counted, costs.listing, strict=False))
    kinds = Counter((n, assembly[at].kind.replace("spill", "scratch")) for at, n in numbers.items())
    expected = {
        (number, kind): count
        for number, line in enumerate(costs.lines)
        for kind, count in line.classes.items()
        if _is_listed(kind)
    }
    return numbers if len(counted) == len(costs.listing) and kinds == expected else {}


def _is_listed(kind: str) -> bool:
    return kind not in ("nop", "branch")


def _line(place: SourcePlace | None) -> LineCost:
    return LineCost(file=place.file, line=place.line) if place else LineCost(file=None, line=None)


def _place(instruction: AcoInstruction, lines: SourceMap) -> SourcePlace | None:
    return None if instruction.offset is None else lines.place_at(instruction.offset)


def _charge_for(instruction: AcoInstruction, lines: SourceMap, live: int) -> _Charge:
    is_scratch = instruction.moves_spilled_vectors or _SCRATCH.search(instruction.operands)
    kind = "scratch" if is_scratch else AMD.dialects[0].kind(instruction.opcode)
    cost = Tally(instructions=1, live_registers=live, clocks=instruction.clocks, classes={kind: 1})
    return _Charge(_place(instruction, lines), instruction.block, cost)


def _spill_charges(
    spilled: AcoListing, starts: Mapping[int, SourcePlace | None], lines: SourceMap
) -> Iterator[_Charge]:
    """Charge each spill and reload to the instruction that needs the room.

    At the end of the block before a loop, that is the loop.
    """
    sizes = {
        number: int(size)
        for each in aco.flat(spilled)
        for size, number in re.findall(r"\bs(\d+): [^%]*%(\d+)", each.results)
    }
    for number, block in spilled.items():
        enters_loop = number + 1 in starts
        place, owner = (starts[number + 1], number + 1) if enters_loop else (None, number)
        for each in reversed(block.instructions):
            spills, reloads = _spills_and_reloads(each, sizes)
            if (own := _place(each, lines)) and not each.is_spill_code:
                place, owner = own, number
            yield _Charge(place or own, owner, Tally(spills=spills, reloads=reloads))


def _spills_and_reloads(each: AcoInstruction, sizes: Mapping[str, int]) -> tuple[int, int]:
    """How many registers an instruction spills and reloads, as the driver counts them."""
    if each.moves_spilled_vectors:
        count = int(wide[1]) if (wide := re.search(r"dwordx(\d)", each.opcode)) else 1
        return (count, 0) if re.search("store|write", each.opcode) else (0, count)
    if each.opcode == "p_spill":
        return sizes.get(re.findall(r"%(\d+)", each.operands)[-1], 1), 0
    return 0, sizes[each.defined[0]] if each.opcode == "p_reload" else 0


def _loop_bodies(listing: AcoListing) -> dict[int, set[int]]:
    """The blocks of each loop by its header, an outer loop before those in it."""
    successors: list[list[int]] = [[] for _ in range(max(listing) + 1)]
    for number, block in listing.items():
        for each in block.predecessors:
            successors[each].append(number)
    return dict(sorted(natural_loops(successors).items()))


def _module_loops(
    listing: AcoListing, bodies: Mapping[int, set[int]], lines: SourceMap
) -> dict[int, ModuleLoop | None]:
    """For each loop of the machine code, the module's loop that it was made from, if any."""
    found: dict[int, ModuleLoop | None] = {}
    for header, body in bodies.items():
        inner = [bodies[each] for each in bodies if each in body and each != header]
        own = (each for number in body.difference(*inner) for each in listing[number].instructions)
        offsets = {each.offset for each in own if each.offset is not None and not each.is_pseudo}
        outer = [loop for each, loop in found.items() if header in bodies[each]]
        free = [loop for loop in lines.loops if loop not in outer]
        controlled = (
            loop for loop in free if any(at in part for part in loop.control for at in offsets)
        )
        found[header] = next(controlled, None)
    return found


def _loop_costs(
    charges: list[_Charge],
    bodies: Mapping[int, set[int]],
    starts: Mapping[int, SourcePlace | None],
    spans: Mapping[SourcePlace, LineSpan],
) -> list[LoopCost]:
    """Each loop's cost. The copies that unrolling or inlining makes of one count together."""
    copies: dict[LineSpan | int, list[int]] = defaultdict(list)
    for header, start in starts.items():
        copies[spans.get(start, LineSpan(*start, start.line)) if start else header].append(header)
    loops = []
    for span, headers in copies.items():
        blocks = set[int]().union(*(bodies[each] for each in headers))
        loops.append(_loop(span if isinstance(span, LineSpan) else None, unrolled=False))
        loops[-1].add(each.cost for each in charges if each.block in blocks)
    for span in (each for each in spans.values() if each not in copies):
        lines = {SourcePlace(span.file, n) for n in range(span.first_line, span.last_line + 1)}
        unrolled = _loop(span, unrolled=True)
        unrolled.add(each.cost for each in charges if each.place in lines)
        if unrolled.instructions:
            loops.append(unrolled)
    return sorted(loops, key=lambda each: (each.file or "", each.first_line or 0))


def _loop(span: LineSpan | None, unrolled: bool) -> LoopCost:
    file, first, last = span or (None, None, None)
    return LoopCost(file=file, first_line=first, last_line=last, unrolled=unrolled)
