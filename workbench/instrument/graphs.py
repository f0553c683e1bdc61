"""Walking a graph that is given as a function from a node to its successors."""

from collections.abc import Callable, Iterable
from typing import TypeVar

Node = TypeVar("Node")


def reachable(starts: Iterable[Node], successors: Callable[[Node], Iterable[Node]]) -> set[Node]:
    """The starts, and every node that they lead to."""
    found = set(starts)
    pending = list(found)
    while pending:
        new = set(successors(pending.pop())) - found
        found |= new
        pending += new
    return found


def postorder(start: Node, successors: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """The nodes that `start` leads to, each after its successors, but for those in a cycle."""
    done, seen, path = [], {start}, [(start, iter(successors(start)))]
    while path:
        node = next((each for each in path[-1][1] if each not in seen), None)
        if node is None:
            done.append(path.pop()[0])
        else:
            seen.add(node)
            path.append((node, iter(successors(node))))
    return done
