"""Holding a run's outputs to each kind of reference: values, a recording, or other shaders."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from workbench.data.values import AnyArray
from workbench.measure.check.expected import Where, fitted, name_of
from workbench.measure.check.judging import Discrepancy, Readings, faults
from workbench.measure.check.orders import Values
from workbench.measure.check.poisoned_runs import PoisonedRun
from workbench.measure.check.recordings import Spared, recorded_faults, written_by_program
from workbench.measure.check.strength import Match
from workbench.measure.check.tolerances import differing
from workbench.measure.check.variation import Variation, allowing_for
from workbench.workload.expectations import Tolerance

_PROGRAM = "the program's own shader"


class Peer(NamedTuple):
    """A shader's run that others must agree with, where there is no `expect`."""

    name: str
    readings: Readings
    written: Mapping[Where, int]
    """How many elements it was seen to write, in each output that no later step reads."""
    variation: Variation = Variation()
    """What the others may differ from it by."""


@dataclass
class Judgement:
    faults: list[Discrepancy] = field(default_factory=list)
    matches: list[Match] = field(default_factory=list)
    """What was compared. It counts only if there is no fault."""
    doubts: list[str] = field(default_factory=list)
    """Why passing does not show that the shader is right."""
    remarks: list[str] = field(default_factory=list)
    is_stated: bool = False
    """Whether the user gave the reference's values, and not a shader."""


def by_expect(wanted: Values, tolerance: Tolerance, run: PoisonedRun) -> Judgement:
    got = run.readings()
    matches = _matches(got, wanted, tolerance, run)
    return Judgement(list(faults(got, wanted, tolerance)), matches, is_stated=True)


def by_recording(
    recorded: Values,
    before: Values,
    spared: Spared,
    variation: Variation,
    tolerance: Tolerance,
    judges_replacement: bool,
    run: PoisonedRun,
) -> Judgement:
    got, doubts, remarks = allowing_for(variation, run.readings(), recorded, tolerance, _PROGRAM)
    wanted = {where: recorded[where] for where in got}
    written = written_by_program(wanted, before, spared)
    found = [
        *recorded_faults(got, wanted, written, spared, tolerance, judges_replacement),
        *_left_alone(recorded, got, run, _PROGRAM),
    ]
    return Judgement(found, _matches(got, wanted, tolerance, run, written.get), doubts, remarks)


def by_peers(name: str, peers: Sequence[Peer], tolerance: Tolerance, run: PoisonedRun) -> Judgement:
    """Judge a run against other shaders', both ways, so that their order does not matter."""
    found, own = Judgement(), run.readings()
    for peer in peers:
        theirs = _values(peer.readings, own)
        got, doubts, remarks = allowing_for(peer.variation, own, theirs, tolerance, peer.name)
        wanted = {where: theirs[where] for where in got}
        said = f"The outputs disagree with {peer.name}'s."
        found.faults += [
            each._replace(message=f"{said} {each.message}")
            for each in faults(got, wanted, tolerance, peer.readings)
        ]
        found.faults += [
            each._replace(message=f"{said} In {peer.name}'s, {each.message}")
            for each in faults(peer.readings, _values(got, peer.readings), tolerance, got)
        ]
        found.faults += _left_alone(theirs, got, run, peer.name)
        found.matches += _matches(got, wanted, tolerance, run)
        found.doubts += doubts
        found.remarks += remarks
    return found


def _values(readings: Readings, shapes: Readings) -> dict[Where, AnyArray]:
    """The values of the outputs that both have, in the shapes of the second."""
    return {
        where: fitted(readings[where].values, each.values.shape, name_of(where))
        for where, each in shapes.items()
        if where in readings
    }


def _left_alone(
    reference: Values, compared: Readings, run: PoisonedRun, whose: str
) -> Iterator[Discrepancy]:
    """Faults for outputs that vary too much to be compared, and were not even written."""
    for where in reference.keys() - compared.keys():
        got, passed = run.readings()[where], run.passed_in(where)
        if where in run.poisoned_outputs():
            is_idle = got.unwritten == got.values.size
        else:
            is_idle = not differing(got.values, passed).any()
        if is_idle and (changed := differing(reference[where], passed)).any():
            message = f"{name_of(where)} is just as it was passed in, though {whose} changes it."
            yield Discrepancy(where, changed, message)


def _matches(
    got: Readings,
    wanted: Values,
    tolerance: Tolerance,
    run: PoisonedRun,
    required: Callable[[Where], AnyArray | None] = lambda _: None,
) -> list[Match]:
    has_floats = any(got[where].precision for where in wanted)
    return [
        Match(
            where,
            got[where],
            expected,
            tolerance.of_output(got[where].precision is None, has_floats),
            run,
            required(where),
        )
        for where, expected in wanted.items()
    ]
