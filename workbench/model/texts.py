"""Text from a driver or another machine, without the control characters that a terminal obeys."""

import re

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable_lines(text: str) -> str:
    return _CONTROLS.sub("", text)


def printable(text: str) -> str:
    """On one line."""
    return printable_lines(" ".join(text.split()))
