"""Which of several gains are findings, when one accounts for another."""

import pytest

from workbench.diagnosis.examining import Tried
from workbench.diagnosis.experiments.experiment import Suspect
from workbench.diagnosis.ranking import drop_symptoms
from workbench.measure.ratios import Ratio

pytestmark = pytest.mark.quick


def gained(kind, gain, variable="x", **more):
    words = dict.fromkeys(("change", "finding", "advice"), "")
    suspect = Suspect(
        kind=kind, place=None, experiment=None, variables=frozenset([variable]), **words, **more
    )
    return Tried(suspect, "finding", ratio=Ratio.exactly(1 - gain))


def outcomes(*tried):
    drop_symptoms(tried)
    return [each.outcome for each in tried]


@pytest.mark.parametrize(
    ("cause", "outcome"),
    [
        (("uncoalesced", 0.2, "x"), "covered"),
        (("uncoalesced", 0.2, "y"), "finding"),
        (("uncoalesced", 0.46, "y"), "covered"),
        (("occupancy", 0.5), "covered"),
        (("launch", 0.2), "finding"),
        (("arithmetic", 0.6), "finding"),
    ],
)
def test_waiting_for_loads_gives_way_to_its_cause(cause, outcome):
    assert outcomes(gained("latency", 0.6), gained(*cause)) == [outcome, "finding"]


@pytest.mark.parametrize(
    ("together", "expected"),
    [(0.25, ["finding", "finding", "covered"]), (0.5, ["covered", "covered", "finding"])],
)
def test_lines_are_one_finding_if_they_gain_much_more_together(together, expected):
    lines = [gained("barriers", each, has_joint=True) for each in (0.2, 0.1)]
    assert outcomes(*lines, gained("barriers", together, is_joint=True)) == expected
