"""Saying how a process ended."""

import signal

LAST_WORDS_BYTES = 600
"""How much of the end of its output is worth quoting."""


def ending_in_words(status: int, signal_number: int) -> str:
    """By the signal that the status stands for, if there is one of that number."""
    if signal_number not in set(signal.Signals):
        return f"exit status {status}"
    cause = ", perhaps for lack of memory" * (signal_number == signal.SIGKILL)
    return signal.Signals(signal_number).name + cause


def quoted(said: str) -> str:
    """A sentence, with a leading space, that gives its last words; or nothing."""
    return f" It said: {said.strip()}" if said.strip() else ""
