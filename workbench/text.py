"""Text that is safe to show: the control characters that a terminal obeys are spelled out."""

_DIRECTION_MARKS = (*range(0x202A, 0x202F), *range(0x2066, 0x206A))
"""They reorder the text around them."""
_SPELLED = {
    code: chr(code).encode("unicode_escape").decode()
    for code in (*range(0x20), *range(0x7F, 0xA0), *_DIRECTION_MARKS)
}
_SPELLED_BUT_LAYOUT = {code: text for code, text in _SPELLED.items() if chr(code) not in "\t\n"}


def printable_name(name: str) -> str:
    """`name` with every control character written as in Python, line ends and tabs too."""
    return name.translate(_SPELLED)


def printable_lines(text: str) -> str:
    """`text` with its lines and tabs, and its other control characters written as in Python."""
    return text.replace("\r\n", "\n").translate(_SPELLED_BUT_LAYOUT)


def printable(text: str) -> str:
    """`text` on one line, with its control characters written as in Python."""
    return printable_lines(" ".join(text.split()))
