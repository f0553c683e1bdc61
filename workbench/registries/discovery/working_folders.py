"""Following the working folder through a script or a build log."""

import os
import re
from collections import Counter

from workbench.registries.discovery.candidates import OpenFolders, PossibleFolders, whole_path
from workbench.registries.discovery.shell import Line

CHANGES_FOLDER = re.compile(r"\b(cd|pushd)\s")
_ANNOUNCED = re.compile(r"(?:make(\[\d+\])?|ninja): (Entering|Leaving) directory .(.*).")
_MAKE = re.compile(r"\bmake\b")
_MAKE_FOLDER = re.compile(r""" -C ?(?:"([^"]+)"|'([^']+)'|([^ \t;&]+))""")
_MOST_LEVELS = 24
"""Below the root. More come of adding up each `cd` of subshells whose folders are gone."""


class FolderTracker:
    """Tracks the working folder. A script's `cd` lasts, but a log has a shell for each line."""

    def __init__(self, root: str, is_script: bool) -> None:
        self._root, self._is_script = root, is_script
        self._current = self._previous = root
        self._saved: list[str] = []
        """What `popd`, or the end of a subshell, returns to."""
        self._doubtful = OpenFolders()
        self._makes = _Makes()

    @property
    def candidates(self) -> PossibleFolders:
        """The folders that the next command may run in."""
        return self._makes.candidates() or PossibleFolders(self._current, self._doubtful)

    def follow(self, text: str, line: Line) -> None:
        first_word = "".join(text.lstrip("+ \t").split()[:1])
        if announced := _ANNOUNCED.search(text):
            self._doubtful = OpenFolders()
            note = self._makes.enter if announced[2] == "Entering" else self._makes.leave
            note(announced[1], whole_path(self._current, announced[3]))
        elif first_word == "popd" or text.strip() == ")":
            self._move_to(self._saved.pop() if self._saved else self._current)
        elif text.strip() == "(":
            self._saved.append(self._current)
        elif line.ends_in:
            self._change(text, line, first_word)
        elif (make := _MAKE.search(text)) and (named := _MAKE_FOLDER.findall(text, make.end())):
            self._doubtful.add(whole_path(self._current, "".join(named[-1])))

    def _change(self, text: str, line: Line, first_word: str) -> None:
        target = self._previous if line.ends_in == "-" else line.ends_in
        there = whole_path(self._current, target)
        is_last_thing = not any(each.directory.startswith(line.ends_in) for each in line.commands)
        if self._is_script or is_last_thing:
            if text.startswith("+"):  # A shell's trace does not show where a subshell ends.
                self._doubtful.add(self._current)
                there = self._in_a_trace(target) or there
            if there.count("/") > self._root.count("/") + _MOST_LEVELS and not os.path.isdir(there):
                there = whole_path(self._root, target)
            if first_word == "pushd":
                self._saved.append(self._current)
            self._previous = self._current
            self._move_to(there)
        elif "&&" not in text:
            self._doubtful.add(there)

    def _in_a_trace(self, target: str) -> str | None:
        """Where a `cd` leads from the latest folder that has its target."""
        for folder in [*self._doubtful.latest(), self._root]:
            if os.path.isdir(there := whole_path(folder, target)):
                self._doubtful.add(folder)
                return there
        return None

    def _move_to(self, folder: str) -> None:
        self._current = folder
        if self._doubtful:
            self._doubtful.add(folder)


class _Makes:
    """The makes that have said that they entered a folder, and not yet that they left it."""

    def __init__(self) -> None:
        self._running: Counter[tuple[str, str]] = Counter()
        """By level and folder, the latest last."""
        self._levels: Counter[str] = Counter()
        self._folders = OpenFolders()
        self._parallel = 0
        """How many run beside another of their level."""

    def enter(self, level: str, folder: str) -> None:
        self._parallel += self._levels[level] > 0
        self._levels[level] += 1
        self._running[level, folder] += 1
        self._folders.add(folder)

    def leave(self, level: str, folder: str) -> None:
        if (level, folder) not in self._running:
            return
        self._levels[level] -= 1
        self._parallel -= self._levels[level] > 0
        self._running[level, folder] -= 1
        if not self._running[level, folder]:
            del self._running[level, folder]
        self._folders.remove(folder)

    def candidates(self) -> PossibleFolders | None:
        """The latest make's folder; and all others too, while two of one level run in parallel."""
        if not self._running:
            return None
        _, latest = next(reversed(self._running))
        if self._parallel:
            return PossibleFolders(latest, self._folders, is_parallel=True)
        return PossibleFolders(latest, OpenFolders())
