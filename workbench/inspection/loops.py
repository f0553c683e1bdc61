"""The loops of a control-flow graph."""

from collections import defaultdict
from collections.abc import Collection, Sequence


def natural_loops(successors: Sequence[Collection[int]]) -> dict[int, set[int]]:
    """The blocks of each loop, by its header. Block 0 is the entry.

    Compilers lay a loop's blocks out in any order, so their places in a listing say little.
    """
    predecessors = defaultdict(list)
    for block, following in enumerate(successors):
        for each in following:
            predecessors[each].append(block)
    back_edges, reachable = _back_edges(successors)
    bodies: dict[int, set[int]] = {}
    for latch, header in back_edges:
        body, pending = bodies.setdefault(header, {header}), [latch]
        while pending:
            block = pending.pop()
            if block in reachable and block not in body:
                body.add(block)
                pending += predecessors[block]
    return bodies


def _back_edges(successors: Sequence[Collection[int]]) -> tuple[list[tuple[int, int]], set[int]]:
    """The edges to a block on the way from the entry, and all blocks that the entry reaches."""
    found, seen = [], {0}
    path = {0: iter(successors[0])} if successors else {}
    while path:
        block = next(reversed(path))
        following = next(path[block], None)
        if following is None:
            del path[block]
        elif following in path:
            found.append((block, following))
        elif following not in seen:
            seen.add(following)
            path[following] = iter(successors[following])
    return found, seen
