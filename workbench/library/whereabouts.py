"""Following the working folder through a script or a build log."""

import os
import re

from workbench.library.shell import Line

CHANGES_FOLDER = re.compile(r"\b(cd|pushd)\s")
_ANNOUNCED = re.compile(r"(?:make(\[\d+\])?|ninja): (Entering|Leaving) directory .(.*).")
_SUB_MAKE = re.compile(r"\bmake\b.* -C ?([^\s;&]+)")


class Whereabouts:
    """A script's `cd` lasts. In a log, a build tool has started a shell for each line."""

    def __init__(self, is_script: bool) -> None:
        self._is_script = is_script
        self._current = self._previous = ""
        self._saved: list[str] = []
        """What `popd`, or the end of a subshell, returns to."""
        self._entered: list[tuple[str, str]] = []
        """Each make that is running: its level and its folder."""
        self._doubtful: dict[str, None] = {}

    @property
    def folders(self) -> list[str]:
        """Those that the next command may run in, the likeliest first."""
        if not self._entered:
            return [self._current, *self._doubtful]
        # Two of one level run in parallel, so the log's lines may be those of any.
        levels = [level for level, _ in self._entered]
        first = next((i for i, each in enumerate(levels) if levels.count(each) > 1), -1)
        return [folder for _, folder in self._entered[first:]][::-1]

    def follow(self, text: str, line: Line) -> None:
        first_word = "".join(text.lstrip("+ \t").split()[:1])
        if announced := _ANNOUNCED.search(text):
            self._announce(announced[1], announced[2], announced[3])
        elif first_word == "popd" or text.strip() == ")":
            self._current = self._saved.pop() if self._saved else self._current
        elif text.strip() == "(":
            self._saved.append(self._current)
        elif line.ends_in:
            self._change(text, line, first_word)
        elif silent := _SUB_MAKE.search(text):
            self._doubtful[os.path.join(self._current, silent[1])] = None

    def _announce(self, level: str, verb: str, folder: str) -> None:
        made = (level, os.path.join(self._current, folder))
        self._doubtful = {}
        if verb == "Entering":
            self._entered.append(made)
        elif made in self._entered:
            self._entered.remove(made)

    def _change(self, text: str, line: Line, first_word: str) -> None:
        there = self._previous if line.ends_in == "-" else os.path.join(self._current, line.ends_in)
        is_last_thing = not any(each.directory.startswith(line.ends_in) for each in line.commands)
        if self._is_script or is_last_thing:
            if text.startswith("+"):  # A shell's trace does not show where a subshell ends.
                self._doubtful[self._current] = None
            self._saved += [self._current] * (first_word == "pushd")
            self._previous, self._current = self._current, there
        elif "&&" not in text:
            self._doubtful[there] = None
