"""Which differences between subgroup sizes are faults, and which come from atomics or rounding."""

import numpy as np
import pytest

import workbench as wb
from tests.support import glsl

EXTENSIONS = [
    "KHR_shader_subgroup_arithmetic",
    "KHR_shader_subgroup_shuffle",
    "EXT_shader_explicit_arithmetic_types",
    "EXT_shader_subgroup_extended_types_float16",
]
SIZES = [4, 32]
UNIFORM = np.random.default_rng(0).random((16, 64), np.float32)
CENTRED = UNIFORM - UNIFORM.mean(axis=1, keepdims=True)


def shader(body, declarations="", **how):
    return glsl(
        f"""
        layout(local_size_x = 64) in;
        layout(binding = 0) readonly buffer X {{ float x[]; }};
        layout(binding = 1) buffer Y {{ uint count; float other; float y[]; }};
        {declarations}
        void main() {{
            uint i = gl_GlobalInvocationID.x, l = gl_LocalInvocationIndex;
            uint lane = gl_SubgroupInvocationID;
            {body}
        }}""",
        *EXTENSIONS,
        **how,
    )


def arguments(x, outputs):
    return {"x": x.reshape(-1), "count": 0, "other": 0.0, "y": np.zeros(outputs, np.float32)}


def outcome(found):
    if not found.sound:
        assert set(found.frame["kind"]) == {"subgroup_size"}, found
        return "finding"
    if found.unchecked:
        return "unchecked"
    return "remark" if "in another order" in str(found) else "passed"


MIRROR = "y[i] = subgroupShuffle(x[i], gl_SubgroupSize - 1 - lane);"
MIRRORED = "l ^ (gl_SubgroupSize - 1)"
ORDERS = {
    "no atomic": (MIRROR, "finding"),
    "an unused result": (MIRROR + "if (l == 0) atomicAdd(count, 1);", "finding"),
    "a result for another member": (
        MIRROR + "if (l == 0) other = atomicAdd(count, 1);",
        "unchecked",
    ),
    "a result in a condition": (
        f"if (atomicAdd(count, 1) < 64) y[{MIRRORED}] = x[i];",
        "unchecked",
    ),
    "an append": (f"y[atomicAdd(count, 1)] = x[{MIRRORED}];", "remark"),
    "an append in a function": (f"uint at; take(at); put(at, x[{MIRRORED}]);", "remark"),
    "an append through shared memory": (
        f"if (l == 0) first = atomicAdd(count, 64); barrier(); y[first + l] = x[{MIRRORED}];",
        "remark",
    ),
}
APPENDING = """shared uint first;
void take(out uint at) { at = atomicAdd(count, 1); }
void put(uint at, float value) { y[at] = value; }"""


@pytest.mark.parametrize("name", ORDERS)
def test_an_order_is_excused_only_by_an_atomic_that_can_decide_it(name):
    body, wanted = ORDERS[name]
    made = shader(body, APPENDING, optimize="none")
    assert outcome(made.sanitize(arguments(UNIFORM[0], 64), 64, subgroup_size=SIZES)) == wanted


def test_an_order_from_atomics_passes_through_a_sequence():
    append = glsl(
        f"""layout(local_size_x = 64) in;
        layout(binding = 0) buffer N {{ uint taken; }};
        layout(binding = 1) writeonly buffer Z {{ float z[]; }};
        void main() {{ uint l = gl_LocalInvocationIndex; z[atomicAdd(taken, 1)] = {MIRRORED}; }}""",
        *EXTENSIONS,
    )
    between = wb.Buffer(np.zeros(64, np.float32))
    sequence = wb.Sequence().add(append, {"taken": 0, "z": between}, size=64)
    sequence.add(shader("y[i] = 2 * x[i];"), arguments(UNIFORM[0], 64) | {"x": between}, size=64)
    assert outcome(sequence.sanitize(subgroup_size=SIZES)) == "remark"


SUM = """
    T part = subgroupAdd(T(TERM));
    if (subgroupElect()) s[gl_SubgroupID] = part;
    barrier();
    if (l > 0) return;
    T sum = T(0);
    for (uint k = 0; k < gl_NumSubgroups; k++) sum += s[k];
    y[gl_WorkGroupID.x] = float(sum) * SCALE;
    if (i == 0) other = float(float16_t(x[0]) * float16_t(x[1]));"""
DROPPED, DOUBLED = "(l == gl_SubgroupSize ? 0 : x[i])", "(l == gl_SubgroupSize ? 2 : 1) * x[i]"
SLIGHTLY_OFF = "x[i] * (gl_SubgroupSize == 4 ? 1.001 : 1)"


@pytest.mark.parametrize(
    ("kind", "x", "term", "scale", "wanted"),
    [
        ("float16_t", UNIFORM, "x[i]", 1, "passed"),
        ("float16_t", UNIFORM, DROPPED, 1, "finding"),
        ("float16_t", CENTRED, "x[i]", 1, "unchecked"),
        ("float16_t", CENTRED, DOUBLED, 1, "finding"),
        ("float", CENTRED, "x[i]", 1, "passed"),
        ("float", CENTRED, "x[i]", 0.3, "unchecked"),
        ("float", CENTRED, DROPPED, 1, "finding"),
        ("float", UNIFORM, DOUBLED, 1e-9, "unchecked"),
        ("float", UNIFORM, SLIGHTLY_OFF, 1, "finding"),
    ],
)
def test_rounding_is_told_from_a_lost_or_doubled_term(kind, x, term, scale, wanted):
    """The float16 arithmetic for `other` must not loosen the check of `y`."""
    made = shader(SUM, "shared T s[16];", defines={"T": kind, "TERM": term, "SCALE": scale})
    assert outcome(made.sanitize(arguments(x, 16), x.size, subgroup_size=SIZES)) == wanted
