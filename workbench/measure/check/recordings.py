"""Judging a replay by what the captured program got.

A program binds far more memory than a dispatch writes, and its outputs often hold the right answer
from an earlier run already. So the rest of a window must not set the tolerance, and what must be
written is learnt from the program's own shader.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from workbench.data.values import AnyArray
from workbench.measure.check.expected import Where, name_of
from workbench.measure.check.judging import Discrepancy, Reading, Readings, difference
from workbench.measure.check.tolerances import differing, mismatches
from workbench.workload.expectations import Tolerance

Spared = Mapping[Where, AnyArray]
"""For each output that poison can show it for, the elements that the program's shader skips."""
_BY_REPLACEMENT = "is {!s} from the replacement and {!s} from the program's shader"


def written_by_program(
    wanted: Mapping[Where, AnyArray], before: Mapping[Where, AnyArray], spared: Spared
) -> dict[Where, AnyArray]:
    """For each output, the elements that the program's shader is known to write."""
    return {
        where: ~spared[where] if where in spared else differing(before[where], expected)
        for where, expected in wanted.items()
    }


def recorded_faults(
    got: Readings,
    wanted: Mapping[Where, AnyArray],
    required: Mapping[Where, AnyArray],
    spared: Spared,
    tolerance: Tolerance,
    judges_replacement: bool,
) -> Iterator[Discrepancy]:
    has_floats = any(got[where].precision for where in wanted)
    for where, expected in wanted.items():
        reading = got[where]
        written = required[where]
        own = tolerance.of_output(reading.precision is None, has_floats)
        wrong = _wrong_among(written, reading, expected, own)
        strays = ~written & differing(reading.values, expected)
        if where in spared:
            wrong |= strays
        elif strays.any():
            wrong |= _wrong_strays(strays, written, reading, expected, own)
        if wrong.any() and judges_replacement:
            recorded = replace(reading, values=expected, left=None)
            message = difference(name_of(where), recorded, reading.values, wrong, _BY_REPLACEMENT)
            yield Discrepancy(where, wrong, message)
        elif wrong.any():
            yield Discrepancy(where, wrong, difference(name_of(where), reading, expected, wrong))
        elif reading.left and (skipped := reading.left.never & written).any():
            message = (
                f"{name_of(where)}: {int(skipped.sum()):,} of the {int(written.sum()):,} elements "
                "that the program's shader writes were never written."
            )
            yield Discrepancy(where, skipped, message)


def _wrong_among(
    written: AnyArray, reading: Reading, expected: AnyArray, tolerance: Tolerance
) -> AnyArray:
    if written.all():
        return mismatches(reading.values, expected, tolerance, reading.precision)
    wrong = np.zeros(written.shape, bool)
    wrong[written] = mismatches(
        reading.values[written], expected[written], tolerance, reading.precision
    )
    return wrong


def _wrong_strays(
    strays: AnyArray, changed: AnyArray, reading: Reading, expected: AnyArray, tolerance: Tolerance
) -> AnyArray:
    """Which `strays` are wrong. The program may have stored them too, just as they were."""
    wrong = strays & _wrong_among(strays | changed, reading, expected, tolerance)
    sizes = np.abs(expected[changed].astype(np.float64))
    sizes = sizes[np.isfinite(sizes)]
    if reading.precision and sizes.size and tolerance == Tolerance():
        # So a large neighbour gets no more room than a few steps, or than the results do.
        close = Tolerance(4 * reading.precision.epsilon, reading.precision.rtol * sizes.max())
        wrong |= _wrong_among(strays, reading, expected, close)
    return wrong
