"""Taking the folders off absolute paths, which would tell a report's readers of its author."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from workbench.results.result import Result
from workbench.system.files import working_folder

_ROOT = re.compile(r"(?:(?<![\w.~/)\]}*-])|(?<=\W-[A-Za-z])|(?<=file://))/(?=[^\s/])")
"""A slash that is not in a relative path or an address. It may follow a flag such as -I."""
_FOLDER_NAME = re.compile(r"[^/\n]{1,255}(?=/)")


class PathShortener:
    """Makes a path relative if it is in the working folder, and else takes its folders off.

    A folder is one that the results name, or that exists. So a name such as /encoder/layer/MatMul,
    which ONNX gives to its nodes, is left as it is.
    """

    def __init__(self, results: Sequence[Result]) -> None:
        self._here = working_folder()
        paths = (PurePosixPath(path) for each in results for path in _paths_in(each))
        self._named = {str(folder) for path in paths for folder in path.parents}

    def __call__(self, text: str) -> str:
        pieces, at = [], 0
        while found := _ROOT.search(text, at):
            rest = self._after_folders(text, found.start())
            pieces.append(text[at : found.start() if rest else found.end()])
            at = rest or found.end()
        return "".join(pieces) + text[at:]

    def _after_folders(self, text: str, start: int) -> int | None:
        """Where what is kept of the path at `start` begins; None if it is no path."""
        end, depth = start, 0
        while (name := _FOLDER_NAME.match(text, end + 1)) and self._is_folder(
            text[start : name.end()]
        ):
            end, depth = name.end(), depth + 1
            if text[start:end] == self._here:
                return end + 1
        goes_on = name is not None and " " not in name[0]
        # One folder alone, such as /opt, may begin a name by chance.
        return end + 1 if depth > 1 or (depth == 1 and not goes_on) else None

    def _is_folder(self, path: str) -> bool:
        return path in self._named or os.path.isdir(path)


def _paths_in(result: Result) -> Iterator[str]:
    """The paths that a result holds, which may be those of another machine."""
    for text in result.paths():
        yield text
        # An argument of a command may hold one after a flag, or a whole line for a shell.
        yield from (text[found.start() :].split()[0] for found in _ROOT.finditer(text))
    for origin in result.origins():
        for each in (origin, *origin.get("other_shaders", ())):
            yield from filter(None, [each.get("path"), *each["includes"]])
