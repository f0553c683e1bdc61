"""The folders that a command may have run in, where a log leaves that open.

A long log may leave thousands open. So only the latest are tried one by one, and the others are
found through an index of the files that a command could mean.
"""

import os
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

_MOST_TRIED = 8


def whole_path(folder: str, path: str) -> str:
    return os.path.normpath(os.path.join(folder, path))


class PathIndex:
    """An index of whole paths, by each of their tails."""

    def __init__(self) -> None:
        self._unsplit: dict[str, list[str]] = defaultdict(list)
        self._heads: dict[str, dict[str, None]] = defaultdict(dict)

    def add(self, path: str) -> None:
        self._unsplit[os.path.basename(path)].append(path)

    def heads_of(self, tail: str) -> dict[str, None]:
        """The folders from which `tail` leads to one of the paths."""
        for path in self._unsplit.pop(os.path.basename(tail), ()):
            for head in _ancestors(os.path.dirname(path)):
                self._heads[path[len(head) :].lstrip("/")][head] = None
        return self._heads[tail]


def files_under(root: str) -> PathIndex:
    index = PathIndex()
    for folder, _, names in os.walk(root):
        for name in names:
            index.add(os.path.join(folder, name))
    return index


@dataclass
class _PathSearch:
    """What is known of one relative path, so that the same path is never sought twice over."""

    folders_seen: int = 0
    heads_seen: int = 0
    found: OrderedDict[str, None] = field(default_factory=OrderedDict)
    """The index's heads that an open folder led to."""


class OpenFolders:
    """A multiset of folders by whole path, in the order in which each was last added."""

    def __init__(self) -> None:
        self._order: OrderedDict[str, None] = OrderedDict()
        self._counts: Counter[str] = Counter()
        self._below: dict[tuple[int, str], dict[str, None]] = defaultdict(dict)
        """The folders that lie so many levels below another."""
        self._added: list[str] = []
        self._searches: dict[tuple[PathIndex, str], _PathSearch] = defaultdict(_PathSearch)

    def __len__(self) -> int:
        return len(self._order)

    def add(self, folder: str) -> None:
        self._added.append(folder)
        self._counts[folder] += 1
        self._order[folder] = None
        self._order.move_to_end(folder)
        for place in enumerate(_ancestors(folder)):
            self._below[place][folder] = None

    def remove(self, folder: str) -> None:
        self._counts[folder] -= 1
        if not self._counts[folder]:
            del self._order[folder]
            for place in enumerate(_ancestors(folder)):
                del self._below[place][folder]

    def latest(self) -> list[str]:
        return list(islice(reversed(self._order), _MOST_TRIED))

    def leading_to(self, path: str, index: PathIndex) -> list[str]:
        """A few folders, from each of which a relative path leads to another file of `index`."""
        parts = os.path.normpath(path).split("/")
        levels, search = parts.count(".."), self._searches[index, path]
        heads = index.heads_of("/".join(parts[levels:]))
        if len(self._added) - search.folders_seen < search.heads_seen:
            new = [whole_path(e, "../" * levels) for e in self._added[search.folders_seen :]]
            new += islice(reversed(heads), len(heads) - search.heads_seen)
        else:
            new = list(heads)
        search.found.update(dict.fromkeys(each for each in new if each in heads))
        search.folders_seen, search.heads_seen = len(self._added), len(heads)
        folders: list[str] = []
        closed = []
        for head in reversed(search.found):
            if not (below := self._below.get((levels, head))):
                closed.append(head)
            elif len(folders) == _MOST_TRIED:
                break
            else:
                folders.append(next(reversed(below)))
        for head in closed:
            del search.found[head]
        return folders


class PossibleFolders(NamedTuple):
    """Where one command may have run. `others` changes as more of the log is read."""

    current: str
    others: OpenFolders
    entered: str = ""
    """Where the command's own line has gone from there."""
    is_parallel: bool = False
    """Whether makes run side by side in `others`, so that none is likelier than the rest."""

    @property
    def presumed(self) -> str:
        return whole_path(self.current, self.entered)

    def likeliest(self) -> list[str]:
        folders = (whole_path(each, self.entered) for each in self.others.latest())
        return list(dict.fromkeys([*folders, self.presumed]))

    def rest(self, path: str, index: Callable[[], PathIndex]) -> Iterator[str]:
        """The other folders from which `path` may lead to a file of the index."""
        path = os.path.join(self.entered, path)
        if len(self.others) > _MOST_TRIED and not os.path.isabs(path):
            for each in self.others.leading_to(path, index()):
                yield whole_path(each, self.entered)


def _ancestors(folder: str) -> Iterator[str]:
    """The folder, and each above it."""
    yield folder
    while (parent := os.path.dirname(folder)) != folder:
        yield (folder := parent)
