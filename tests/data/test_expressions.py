"""Arithmetic in configurations. Vast results are refused with little work."""

import pytest

import workbench as wb
from tests.limits import refused_quickly
from workbench.data.expressions import evaluate

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    "text",
    [
        "((((9**64)**64)**64)**64)**64",
        "9**9**9",
        "[1]*10**10",
        "10**10*'a'",
        "[[[1]*4000]*4000]*4000",
        "'%999999999d' % 1",
        "-" * 9000 + "1",
        "1+" * 10**6 + "1",
    ],
    ids=range(8),
)
def test_vast_arithmetic(text):
    refused_quickly(lambda: evaluate(text, {}), wb.ArgumentError, "Cannot evaluate")


def test_ordinary_arithmetic():
    assert evaluate("[2**70 // 2**68, 2**-1] + [1] * 2", {}) == (4, 0.5, 1, 1)
