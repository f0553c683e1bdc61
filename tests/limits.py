"""Bounds on work and memory, for the tests of very large input."""

import cProfile
import tracemalloc
from contextlib import contextmanager

import pytest


@contextmanager
def with_little_work():
    """Going through every item of the inputs here would take tens of millions of calls."""
    with cProfile.Profile() as profile:
        yield
    assert sum(each.callcount for each in profile.getstats()) < 8_000_000


def refused_quickly(call, error, said):
    with with_little_work(), pytest.raises(error, match=said):
        call()
    tracemalloc.start()
    try:
        with pytest.raises(error):
            call()
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()
