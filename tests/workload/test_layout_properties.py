"""Generated blocks go through a real dispatch, which reads every number by its GLSL name."""

import itertools

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support import glsl

SCALARS = {"float": "vec", "int": "ivec", "uint": "uvec", "bool": "bvec", "double": "dvec"}
SCALARS |= {"float16_t": "f16vec", "uint8_t": "u8vec", "int64_t": "i64vec"}

sides = st.integers(2, 4)
leaves = st.one_of(
    st.sampled_from(list(SCALARS)).map(lambda name: (name, name, ())),
    st.tuples(st.sampled_from(list(SCALARS)), sides).map(
        lambda v: (f"{SCALARS[v[0]]}{v[1]}", v[0], (v[1],))
    ),
    st.tuples(sides, sides).map(lambda m: (f"mat{m[1]}x{m[0]}", "float", m)),
)


def members(inner):
    return st.lists(
        st.tuples(inner, st.lists(st.integers(1, 2), max_size=2)), min_size=1, max_size=3
    )


blocks = members(st.recursive(leaves, members, max_leaves=3))


class Generated:
    """Declares a block, fills it with distinct numbers, and lists each number's expression."""

    def __init__(self):
        self.structs, self.numbers = [], itertools.count(1)

    def declare(self, fields):
        lines = []
        for index, (kind, lengths) in enumerate(fields):
            if isinstance(kind, list):
                body = self.declare(kind)
                self.structs.append(f"struct S{len(self.structs)} {{ {body} }};")
            name = f"S{len(self.structs) - 1}" if isinstance(kind, list) else kind[0]
            lines.append(f"{name} m{index}{''.join(f'[{n}]' for n in lengths)};")
        return " ".join(lines)

    def fill(self, kind, lengths, path, found):
        if lengths:
            return [self.fill(kind, lengths[1:], f"{path}[{i}]", found) for i in range(lengths[0])]
        if isinstance(kind, list):
            return {
                f"m{i}": self.fill(*field, f"{path}.m{i}", found) for i, field in enumerate(kind)
            }
        values = np.empty(kind[2], bool if kind[1] == "bool" else int)
        for index in np.ndindex(kind[2]):
            number = next(self.numbers) % 199
            values[index] = number % 2 if kind[1] == "bool" else number
            # GLSL takes a matrix's column first.
            found.append((path + "".join(f"[{i}]" for i in reversed(index)), int(values[index])))
        return values.tolist()


def assert_same(got, given, path="data"):
    """Every number is back in its own place."""
    if isinstance(given, dict):
        assert list(got) == list(given), path
        for key in given:
            assert_same(got[key], given[key], f"{path}.{key}")
    elif np.asarray(given).dtype == object:
        for index, (item, original) in enumerate(zip(got, given, strict=True)):
            assert_same(item, original, f"{path}[{index}]")
    else:
        assert np.asarray(got).tolist() == given, path


@pytest.mark.parametrize("layout", ["std140", "std430", "scalar"])
@settings(
    max_examples=30,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(fields=blocks, order=st.sampled_from(["row_major", "column_major"]))
def test_generated_layouts_round_trip(layout, fields, order):
    made, found = Generated(), []
    body, value = made.declare(fields), made.fill(fields, [], "data", found)
    found = found[:: len(found) // 150 + 1]
    reads = "".join(f"seen[{i}] = float({path});" for i, (path, _) in enumerate(found))
    shader = glsl(
        f"""{" ".join(made.structs)}
        layout({layout}, {order}, binding = 0) buffer Data {{ {body} uint last; }} data;
        layout(binding = 1) buffer Seen {{ float seen[]; }};
        void main() {{ {reads} data.last += 1u; }}""",
        "EXT_scalar_block_layout",
        "EXT_shader_explicit_arithmetic_types",
        optimize="none",
    )
    outputs = shader.run({"data": value | {"last": 500}, "seen": np.zeros(len(found))}, groups=1)
    assert list(outputs["seen"]) == [number for _, number in found]
    assert_same(outputs["data"], value | {"last": 501})
