"""Descriptors, types and extensions that production shaders use; and the device's limits."""

import numpy as np
import pytest

import workbench as wb
from tests.support import device, glsl

TYPES = "EXT_shader_explicit_arithmetic_types"
I = "uint i = gl_GlobalInvocationID.x;"  # noqa: E741


@pytest.mark.parametrize(
    ("name", "dtype", "start"),
    [
        ("float16_t", np.float16, 0.25),
        ("double", np.float64, 1 + 2**-40),
        ("int8_t", np.int8, -20),
        ("uint16_t", np.uint16, 20_000),
        ("int64_t", np.int64, -(2**55) - 1),
        ("uint64_t", np.uint64, 2**62 + 1),
    ],
)
def test_narrow_and_wide_types(name, dtype, start):
    shader = glsl(
        f"""layout(constant_id = 0) const {name} TIMES = {name}(1);
        layout(binding = 0) buffer V {{ {name} v[]; }};
        layout(binding = 1) uniform U {{ {name} plus; }};
        void main() {{ {I} v[i] = v[i] * TIMES + plus; }}""",
        TYPES,
    ).specialize({"TIMES": 3})
    values = np.full(3, start, dtype)
    assert np.array_equal(shader.run({"v": values, "plus": 1}, groups=3)["v"], values * 3 + 1)


def test_descriptor_sets_with_gaps_and_arrays_of_descriptors():
    shader = glsl(
        f"""layout(set = 0, binding = 5) buffer Fixed {{ int a[]; }} pair[2];
        layout(set = 3, binding = 2) readonly buffer Open {{ int b; }} any[];
        void main() {{ {I} pair[1].a[i] = pair[0].a[i] + any[nonuniformEXT(i)].b; }}""",
        "EXT_nonuniform_qualifier",
    )
    outputs = shader.run({"pair": [[1, 2, 3], [0, 0, 0]], (3, 2): [10, 20, 30]}, groups=3)
    assert [list(each) for each in outputs["pair"]] == [[1, 2, 3], [11, 22, 33]]
    with pytest.raises(wb.ArgumentError, match="list of 2"):
        shader.run({"pair": [[1]], "any": [1]}, groups=1)


def test_buffer_device_addresses():
    shader = glsl(
        f"""layout(buffer_reference) buffer Floats {{ float f[]; }};
        layout(push_constant) uniform P {{ Floats target; uint64_t source; }};
        void main() {{ {I} target.f[i] += Floats(source).f[i]; }}""",
        "EXT_buffer_reference",
        TYPES,
    )
    source = wb.buffer(np.float32([1, 2]))
    for address in (source, source.address):
        assert list(shader.run({"target": np.ones(2), "source": address}, groups=2)["target"]) == [
            2,
            3,
        ]
    target = wb.buffer(np.float32([1, 1]))
    shader.profile({"target": target, "source": source}, groups=2, expect={"target": [2, 3]})
    assert list(target.numpy()) == [1, 1]


def test_subgroup_operations_at_every_size_the_device_offers():
    shader = glsl(
        f"""layout(local_size_x = 128) in; layout(binding = 0) buffer V {{ uint v[]; }};
        void main() {{ {I} v[i] = subgroupAdd(1u); }}""",
        "KHR_shader_subgroup_arithmetic",
    )
    assert device().info.subgroup_sizes
    for size in device().info.subgroup_sizes:
        assert set(shader.specialize(subgroup_size=size).run({"v": [0] * 128}, groups=1)["v"]) == {
            size
        }
    with pytest.raises(wb.UnsupportedError, match="subgroupSizeControl"):
        shader.specialize(subgroup_size=256).run({"v": [0] * 128}, groups=1)


def test_integer_dot_product_and_float_atomics():
    shader = glsl(
        """layout(binding = 0) buffer V { float total; int packed; };
        void main() { atomicAdd(total, float(dotPacked4x8EXT(packed, packed))); }""",
        "EXT_integer_dot_product",
        "EXT_shader_atomic_float",
    )
    packed = np.int8([1, -2, 3, 4]).view(np.int32)[0]
    assert shader.run({"total": 0.5, "packed": packed}, groups=10)["total"] == 300.5


def cooperative(side):
    return glsl(
        f"""layout(local_size_x_id = 0) in;
        layout(binding = 0) buffer M {{ float16_t a[{side}][{side}]; }};
        layout(binding = 0) buffer Flat {{ float16_t line[]; }};
        layout(binding = 1) buffer C {{ float c[]; }};
        #define MATRIX(type, use) coopmat<type, gl_ScopeSubgroup, {side}, {side}, gl_MatrixUse##use>
        void main() {{
            MATRIX(float16_t, A) left; MATRIX(float16_t, B) right;
            coopMatLoad(left, line, 0, {side}, gl_CooperativeMatrixLayoutRowMajor);
            coopMatLoad(right, line, 0, {side}, gl_CooperativeMatrixLayoutRowMajor);
            MATRIX(float, Accumulator) sum = coopMatMulAdd(left, right, MATRIX(float, Accumulator)(0));
            coopMatStore(sum, c, 0, {side}, gl_CooperativeMatrixLayoutRowMajor);
        }}""",
        "KHR_cooperative_matrix",
        "KHR_memory_scope_semantics",
        TYPES,
    )


def test_cooperative_matrices():
    info = device().info
    wanted = ("float16", "float16", "float32", "float32")
    side = next(
        each.m
        for each in info.matrices
        if each.m == each.n == each.k and each.components == wanted and not each.by_workgroup
    )
    a = np.random.default_rng(0).integers(-4, 4, (side, side)).astype(np.float16)
    args = {"a": a, "c": np.zeros((side, side), np.float32)}
    result = cooperative(side).specialize(local_size=info.subgroup_size).run(args, groups=1)["c"]
    assert np.array_equal(result, a @ a)
    with pytest.raises(wb.UnsupportedError, match=r"3x3 .* Its shapes"):
        cooperative(3).specialize(local_size=info.subgroup_size).run(args, groups=1)


def test_a_missing_feature_is_named(adreno):
    with pytest.raises(wb.UnsupportedError, match="needs cooperativeMatrix"):
        cooperative(16).inspect(adreno)
    with pytest.raises(wb.UnsupportedError, match="needs shaderFloat64"):
        glsl("layout(binding = 0) buffer V { double v; }; void main() { v *= v; }").inspect(adreno)


def test_limits_are_checked_after_specialization(lavapipe):
    shader = glsl("""
    layout(local_size_x_id = 0, local_size_y = 2) in;
    layout(constant_id = 1) const uint N = 1;
    shared vec4 tile[N * gl_WorkGroupSize.x];
    layout(binding = 0) buffer V { float v[]; };
    void main() { tile[gl_LocalInvocationID.x].x = v[0]; barrier(); v[1] = tile[0].x; }
    """)
    small, limits = {"v": [1.0, 0.0]}, device().info.limits
    too_long = np.zeros(limits["maxStorageBufferRange"] // 4 + 1, np.float32)
    for constants, args, groups, limit in [
        ({0: 1024}, small, 1, "maxComputeWorkGroupInvocations"),
        ({0: 4096}, small, 1, "maxComputeWorkGroupSize.x"),
        ({0: 64, "N": 64}, small, 1, "maxComputeSharedMemorySize"),
        ({}, small, (1, 70_000), "maxComputeWorkGroupCount.y"),
        ({}, {"v": too_long}, 1, "maxStorageBufferRange"),
    ]:
        with pytest.raises(wb.UnsupportedError, match=limit):
            shader.specialize(constants).run(args, groups=groups)
    pushy = glsl("layout(push_constant) uniform P { float p[2000]; }; void main() {}")
    with pytest.raises(wb.UnsupportedError, match="maxPushConstantsSize"):
        pushy.run({}, groups=1)
