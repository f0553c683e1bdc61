"""A space past the stated limit is refused, and a large legal one starts with little work."""

import itertools

import pytest

import workbench as wb
from tests.limits import refused_quickly, with_little_work
from tests.support import chain
from workbench.tuning.spaces import Space


@pytest.mark.quick
@pytest.mark.parametrize("axis", [lambda: range(10**9), lambda: range(10**30), itertools.count])
def test_a_vast_axis(axis):
    shader, args = chain()
    sweep = wb.sweep
    refused_quickly(
        lambda: sweep(shader, {"ROUNDS": axis()}, args, 4096), wb.ArgumentError, "the most"
    )


@pytest.mark.parametrize("strategy", ["grid", "random", "bayesian"])
def test_a_million_points_start_with_little_work(strategy):
    shader, args = chain()
    how = {"where": "ROUNDS % 2 == 0", "strategy": strategy, "budget": 2}
    wb.sweep(shader, {"ROUNDS": [50]}, args, 4096, **how)
    with with_little_work():
        swept = wb.sweep(
            shader, {"ROUNDS": range(50, 10_050), "local_size_x": range(1, 101)}, args, 64, **how
        )
    assert list(swept.frame["ROUNDS"] % 2) == [0, 0]


@pytest.mark.quick
def test_a_large_space_gives_each_legal_point_once():
    space = Space({"a": range(150), "b": range(100)}, lambda a, b: a != b)
    shuffled = list(space.shuffled(1))
    assert sorted(shuffled) == list(space.in_order()) != shuffled
    assert len(set(shuffled)) == 14_900


@pytest.mark.parametrize("strategy", ["grid", "random"])
@pytest.mark.parametrize("keys", [("ROUNDS", "local_size_x"), ("local_size_x", "ROUNDS")])
def test_a_where_that_leaves_few_of_a_million_points(strategy, keys):
    shader, args = chain()
    space = dict.fromkeys(keys, range(1, 1001))
    where = "ROUNDS == 1000 and 64 % local_size_x == 0"
    with with_little_work():
        swept = wb.sweep(shader, space, args, 4096, where=where, budget=2, strategy=strategy)
    assert list(swept.frame["ROUNDS"]) == [1000, 1000]
