"""What a capture says of the shaders that were swapped into the program."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

import msgspec
import numpy as np

from workbench.data.values import AnyArray
from workbench.results.result import named

GROUPS = ("groups_x", "groups_y", "groups_z")
_LAUNCH = ("pipeline", "push", *GROUPS, "base_x", "base_y", "base_z", "arrangement")
"""The columns in which two dispatches of the same launch agree."""
_MOST_NAMED = 10


class CheckRecord(msgspec.Struct, frozen=True):
    """The verdict on a replacement.

    It is "right" if each of its distinct launches gave the program's own results, and the sanitizer
    found nothing in it that the program's shader lacks.
    """

    verdict: Literal["right", "wrong", "unchecked"]
    message: str


def not_checked(name: str, why: str) -> CheckRecord:
    return CheckRecord("unchecked", f"The replacement of {name} was not checked: {why}.")


def first_of_each_launch(columns: Mapping[str, AnyArray], among: AnyArray) -> list[int]:
    """The index of the first dispatch of each distinct launch, among the rows that a mask picks."""
    launches = np.stack([columns[name][among] for name in _LAUNCH], axis=1)
    firsts = np.unique(launches, axis=0, return_index=True)[1]
    return sorted(columns["index"][among][firsts].tolist())


def launches_left_out(
    columns: Mapping[str, AnyArray], pipeline: int, checked: Collection[int]
) -> list[int]:
    """The first index of each of a pipeline's launches that no checked dispatch has.

    A launch without workgroups needs no check.
    """
    has_work = np.all([columns[name] > 0 for name in GROUPS], axis=0)
    own = (columns["pipeline"] == pipeline) & has_work
    indices = columns["index"][own]
    launches = np.stack([columns[name][own] for name in _LAUNCH], axis=1)
    _, firsts, numbers = np.unique(launches, axis=0, return_index=True, return_inverse=True)
    covered = numbers.ravel()[np.isin(indices, list(checked))]
    return sorted(np.delete(indices[firsts], covered).tolist())


def left_out_message(name: str, indices: Sequence[int]) -> str:
    """Says that the launches of these dispatches were not checked."""
    listed = named([str(each) for each in indices], _MOST_NAMED)
    which = "dispatch" if len(indices) == 1 else "dispatches"
    return (
        f"The replacement of {name} was not checked with the launch, bindings and push constants "
        f"of {which} {listed}."
    )


def check_in_version_1(
    names: Sequence[str], warnings: Sequence[str], left_out: Sequence[int]
) -> CheckRecord:
    """The verdict on a replacement in format 1, which holds only a warning.

    It has none for the launches that it never looked at. `names` are those that the warning may
    have for the pipeline, the plainest first.
    """
    openings = tuple(f"The replacement of {name} " for name in names)
    for said in warnings:
        if said.startswith(openings):
            return CheckRecord("wrong" if " gave other results " in said else "unchecked", said)
    if left_out:
        return CheckRecord("unchecked", left_out_message(names[0], left_out))
    return CheckRecord("right", f"The replacement of {names[0]} gave the program's own results.")
