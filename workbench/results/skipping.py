"""Saying which files of a folder were skipped, and why."""

from collections import defaultdict
from collections.abc import Mapping

Skipped = Mapping[str, str]
"""The reason for each file, by its path in the folder."""


def skipped_in_words(skipped: Skipped, most_names: int | None = 10) -> list[str]:
    """A sentence for each reason, which names its files."""
    by_reason = defaultdict(list)
    for file, reason in skipped.items():
        by_reason[reason].append(file)
    sentences = []
    for reason, files in by_reason.items():
        names = ", ".join(files[:most_names])
        if hidden := len(files) - len(files[:most_names]):
            names += f" and {hidden:,} more, which .skipped and reports name"
        sentences.append(f"Skipped ({reason}): {names}.")
    return sentences
