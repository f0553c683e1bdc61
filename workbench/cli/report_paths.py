"""Finding a command's report among its arguments, even if the others are wrong."""

from collections.abc import Sequence
from pathlib import Path

from workbench.model.files import user_path

REPORTING = ("demo", "inspect", "profile", "sanitize", "sweep", "compare", "diff")
"""The commands that take --report."""
SUFFIXES = (".html", ".htm", ".md", ".csv", ".json")
_COMMON_FLAGS = ("-o", "--option", "--config", "--targets")


def report_path_in(words: Sequence[str]) -> Path | None:
    """The file after the last --report. None if there is none, or it is no report's name."""
    after = list(zip(["", *words], words, strict=False))
    plain = (word for flag, word in after if flag not in _COMMON_FLAGS and not word.startswith("-"))
    if next(plain, None) not in REPORTING or "--help" in words:
        return None
    given = [
        word.removeprefix("--report=")
        for flag, word in after
        if flag == "--report" or word.startswith("--report=")
    ]
    path = user_path(given[-1]) if given else None
    return path if path and path.suffix.lower() in SUFFIXES else None
