"""Advice is followed, and must then help."""

import re

import numpy as np
import pytest

from tests.support import XY, advice, kernel

ARGS = {"x": np.ones(4096, "f4"), "y": np.zeros(4096, "f4")}


def traced(declarations, body, **defines):
    made = kernel(XY + declarations, f"uint l = gl_LocalInvocationID.x; {body}", defines=defines)
    return made.trace(ARGS, size=64, subgroup_size=32)


def rounds(trace):
    rows = trace.accesses.query("memory == 'shared'")
    return (rows["requests"] * rows["bank_conflict_ways"]).sum()


@pytest.mark.parametrize(
    "array, body, elements",
    [
        ("float s[64][32 + PAD];", "s[0][l % 32] = 1; y[i] = s[l][0];", 1),
        ("float s[64][32 + PAD];", "s[l / 4][l % 4] = 1; y[i] = s[l / 4][l % 4];", 4),
        ("float16_t s[64][64 + PAD];", "s[l][l % 2] = 1.0hf; y[i] = s[l][0];", 2),
        (
            "float s[64 * (32 + PAD)]; uint at(uint r, uint c) { return r * (32 + PAD) + c; }",
            "s[at(0, l % 32)] = 1; uint row = at(l, 0); y[i] = s[row + 1];",
            1,
        ),
    ],
)
def test_padding_saves_what_the_advice_says(array, body, elements):
    before = traced(f"shared {array}", body, PAD=0)
    said = re.search(r"Pad the rows of s by (\d+) .* (\d+)% less", advice(before, "bank_conflicts"))
    assert int(said[1]) == elements
    after = traced(f"shared {array}", body, PAD=elements)
    assert 100 * (1 - rounds(after) / rounds(before)) == pytest.approx(int(said[2]), abs=0.5)
    assert not advice(after, "bank_conflicts")


@pytest.mark.parametrize(
    "array, body",
    [
        ("float s[2][129];", "y[i] = s[0][2 * l];"),
        ("float s[4 * 129];", "y[i] = s[(l / 32) * 129 + 2 * l];"),
        ("float s[4096];", "y[i] = s[l * l];"),
        ("float s[64][33];", "for (uint k = 0; k < 32; k++) s[l][k] = 1; y[i] = s[l % 2 * 32][0];"),
    ],
)
def test_padding_is_not_advised_where_it_does_not_help(array, body):
    said = advice(traced(f"shared {array}", body + "y[i] += 0;"), "bank_conflicts")
    assert "different banks" in said and "pad" not in said.lower()


def test_neighbouring_addresses_are_not_asked_for_again():
    trace = traced("", "if (l < 8) y[i] = x[i + 1];")
    assert "multiple of 32 bytes" in advice(trace, "uncoalesced")
    assert not advice(traced("", "if (l < 8) y[i] = x[i + 8];"), "uncoalesced")
    assert "Give neighbouring" in advice(traced("", "y[i] = x[4 * i];"), "uncoalesced")


def test_regrouping_is_advised_only_where_it_spares_subgroups():
    body = "if ({})\nfor (uint k = 0; k < 9; k++) y[i] = k;"
    assert "same branches" in advice(traced("", body.format("l % 8 == 0")), "divergence")
    assert "same branches" not in (said := advice(traced("", body.format("l < 8")), "divergence"))
    assert "Spread its work" in said
