"""Text that is safe to show: the control characters that a terminal obeys are spelled out."""

import re

_DIRECTION_MARKS = r"\u202a-\u202e\u2066-\u2069"
"""They reorder the text around them."""
_CONTROLS = re.compile(rf"[\x00-\x1f\x7f-\x9f{_DIRECTION_MARKS}]")
_CONTROLS_BUT_LAYOUT = re.compile(rf"[\x00-\x08\x0b-\x1f\x7f-\x9f{_DIRECTION_MARKS}]")


def printable_name(name: str) -> str:
    """`name` with every control character written as in Python, line ends and tabs too."""
    return _CONTROLS.sub(_spelled_out, name)


def printable_lines(text: str) -> str:
    """`text` with its lines and tabs, and its other control characters written as in Python."""
    return _CONTROLS_BUT_LAYOUT.sub(_spelled_out, text.replace("\r\n", "\n"))


def printable(text: str) -> str:
    """`text` on one line, with its control characters written as in Python."""
    return printable_lines(" ".join(text.split()))


def _spelled_out(found: re.Match[str]) -> str:
    return found[0].encode("unicode_escape").decode()
