"""Text that comes from a driver or from another machine."""


def printable(text: str) -> str:
    """One line, without the control characters that a terminal would obey."""
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())
