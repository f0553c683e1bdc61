"""What a module needs of a device, and the newest features, each on a device that has it."""

import importlib.util
from pathlib import Path
from xml.etree import ElementTree

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from scripts import khronos_tables
from tests.compiler.sources import ASSEMBLY
from tests.support import IN_PLACE, device, glsl
from workbench.khronos import vulkan
from workbench.khronos.spirv import Capability, Op
from workbench.shader.program import program_for

TYPES = "EXT_shader_explicit_arithmetic_types"
SCOPES = "KHR_memory_scope_semantics"
I = "uint i = gl_GlobalInvocationID.x;"  # noqa: E741


def needs(shader):
    return {any_of[0] for any_of in shader.interface.features if len(any_of) == 1}


def only_with(feature, shader):
    """Where the device lacks the feature, the shader must be refused for that, and the test ends."""
    assert feature in needs(shader)
    if feature not in device().info.features:
        with pytest.raises(wb.UnsupportedError, match=rf"needs .*{feature}.*lacks"):
            program_for(shader, device().info)
        pytest.skip(f"Needs a device with {feature}.")


def test_the_vulkan_table_is_what_the_script_writes():
    folder = Path(importlib.util.find_spec("vulkan_object").origin).parent
    registry = ElementTree.parse(khronos_tables.find("vk.xml", [folder])).getroot()
    written = khronos_tables.formatted(khronos_tables.vulkan_table(registry))
    assert written == Path(vulkan.__file__).read_text()


def declaring(line):
    text = ASSEMBLY.replace("OpMemoryModel", f"{line}\nOpMemoryModel")
    return wb.compile(text, language="spvasm", target_env="vulkan1.2", optimize="none")


def test_what_the_workbench_does_not_know_never_reaches_a_driver():
    with pytest.raises(wb.UnsupportedError, match=r"SPV_XYZ_future, which the workbench does not"):
        declaring('OpExtension "SPV_XYZ_future"').run({0: 0}, groups=1)


def test_what_only_the_workbench_lacks_is_not_blamed_on_the_device(lavapipe):
    shader = declaring('OpCapability RayQueryKHR\nOpExtension "SPV_KHR_ray_query"')
    with pytest.raises(wb.UnsupportedError, match=r"rayQuery.*has that, but the workbench"):
        shader.run({0: 0}, groups=1)


@pytest.mark.parametrize(
    ("statement", "used", "unused"),
    [
        ("atomicAdd(v, 1ul);", "shaderBufferInt64Atomics", "shaderSharedInt64Atomics"),
        ("s = 0; v = atomicAdd(s, 1ul);", "shaderSharedInt64Atomics", "shaderBufferInt64Atomics"),
        ("v = clockARB();", "shaderSubgroupClock", "shaderDeviceClock"),
        ("v = clockRealtimeEXT();", "shaderDeviceClock", "shaderSubgroupClock"),
    ],
)
def test_of_features_that_share_a_capability_the_used_one_is_needed(statement, used, unused):
    shader = glsl(
        "shared uint64_t s; layout(binding = 0) buffer V { uint64_t v; };"
        f"void main() {{ {statement} }}",
        *(TYPES, "EXT_shader_atomic_int64", "ARB_shader_clock", "EXT_shader_realtime_clock"),
    )
    assert unused not in needs(shader)
    only_with(used, shader)
    assert shader.run({"v": 77}, groups=1)["v"] != 77


def test_images_without_a_format():
    shader = glsl(
        """layout(binding = 0) uniform image2D picture;
        void main() { imageStore(picture, ivec2(0), 1 - imageLoad(picture, ivec2(0))); }""",
        "EXT_shader_image_load_formatted",
    )
    picture = np.uint8([[[255, 0, 51, 255]]])
    assert list(shader.run({"picture": picture}, groups=1)["picture"].ravel()) == [0, 255, 204, 0]


def test_a_devices_only_subgroup_size_can_be_asked_for(radv):
    shader = glsl("layout(local_size_x = 64) in;" + IN_PLACE + "void main() { y[0] = 1; }")
    assert shader.specialize(subgroup_size=64).inspect("amd-vega10").assembly
    with pytest.raises(wb.UnsupportedError, match="offers 64"):
        shader.specialize(subgroup_size=32).inspect("amd-vega10")


def test_vulkan_1_4():
    shader = glsl(
        f"""layout(local_size_x = 4) in; {IN_PLACE}
        void main() {{ {I} y[i] = subgroupClusteredRotate(y[i], 1, 4); }}""",
        "KHR_shader_subgroup_rotate",
        target_env="vulkan1.4",
    )
    only_with("shaderSubgroupRotateClustered", shader)
    assert list(shader.run({"y": [1, 2, 3, 4]}, groups=1)["y"]) == [2, 3, 4, 1]


@pytest.mark.parametrize(
    ("name", "extension", "dtype", "feature"),
    [
        ("bfloat16_t", "EXT_bfloat16", ml_dtypes.bfloat16, "shaderBFloat16Type"),
        ("floate4m3_t", "EXT_float_e4m3", ml_dtypes.float8_e4m3fn, "shaderFloat8"),
        ("floate5m2_t", "EXT_float_e5m2", ml_dtypes.float8_e5m2, "shaderFloat8"),
    ],
)
def test_narrow_floats(name, extension, dtype, feature):
    shader = glsl(
        f"""layout(local_size_x = 64) in;
        layout(binding = 0) readonly buffer X {{ {name} x[]; }};
        layout(binding = 1) writeonly buffer Y {{ {name} y[]; }};
        void main() {{ {I} y[i] = {name}(float(x[i]) * 1.7); }}""",
        *(extension, TYPES),
    )
    only_with(feature, shader)
    x = np.linspace(-9, 9, 64).astype(dtype)
    args, right = {"x": x, "y": np.zeros_like(x)}, x.astype(np.float32) * np.float32(1.7)
    y = shader.run(args, groups=1)["y"]
    assert y.dtype == dtype
    # A device may round either way.
    assert np.allclose(y.astype(np.float32), right, rtol=float(ml_dtypes.finfo(dtype).eps), atol=0)
    assert shader.profile(args, groups=1, expect={"y": right}).unwritten == 0
    with pytest.raises(wb.WrongAnswerError):
        shader.profile(args, groups=1, expect={"y": 2 * right})


def tensor_product(scope, side, invocations):
    return glsl(
        f"""layout(local_size_x = {invocations}) in;
        layout(binding = 0) readonly buffer A {{ float16_t a[]; }};
        layout(binding = 1) buffer C {{ float c[]; }};
        #define MATRIX(type, use) coopmat<type, gl_Scope{scope}, {side}, {side}, gl_MatrixUse##use>
        void main() {{
            tensorLayoutNV<2> whole = setTensorLayoutDimensionNV(createTensorLayoutNV(2), {side}, {side});
            MATRIX(float16_t, A) left; MATRIX(float16_t, B) right;
            coopMatLoadTensorNV(left, a, 0, whole);
            coopMatLoadTensorNV(right, a, 0, whole);
            MATRIX(float, Accumulator) sum = coopMatMulAdd(left, right, MATRIX(float, Accumulator)(0));
            coopMatStoreTensorNV(sum, c, 0, whole);
        }}""",
        *("KHR_cooperative_matrix", "NV_cooperative_matrix2", SCOPES, TYPES),
        target_env="vulkan1.3",
    )


def test_matrices_that_a_workgroup_shares():
    shader = tensor_product("Workgroup", 64, 128)
    assert "cooperativeMatrixWorkgroupScope" not in needs(tensor_product("Subgroup", 16, 32))
    only_with("cooperativeMatrixWorkgroupScope", shader)
    a = np.random.default_rng(0).integers(-4, 4, (64, 64)).astype(np.float16)
    args = {"a": a, "c": np.zeros((64, 64), np.float32)}
    assert np.array_equal(shader.run(args, groups=1)["c"], a @ a)
    with pytest.raises(wb.UnsupportedError, match=r"20x20 .* Its shapes"):
        tensor_product("Workgroup", 20, 128).run(args, groups=1)


def test_cooperative_vectors():
    shader = glsl(
        """layout(binding = 0) readonly buffer W { float16_t w[]; };
        layout(binding = 1) buffer V { float16_t v[]; };
        void main() {
            coopvecNV<float16_t, 16> given, result;
            coopVecLoadNV(given, v, 0);
            coopVecMatMulNV(
                result, given, gl_ComponentTypeFloat16NV, w, 0, gl_ComponentTypeFloat16NV, 16, 16,
                gl_CooperativeVectorMatrixLayoutRowMajorNV, false, 32);
            coopVecStoreNV(result, v, 0);
        }""",
        *("NV_cooperative_vector", SCOPES, TYPES),
        target_env="vulkan1.3",
    )
    only_with("cooperativeVector", shader)
    w = np.random.default_rng(0).integers(-4, 4, (16, 16)).astype(np.float16)
    assert np.array_equal(shader.run({"w": w, "v": w[0]}, groups=1)["v"], w @ w[0])


def test_untyped_pointers():
    text = (
        ASSEMBLY.replace("BufferBlock", "Block")
        .replace('"main"', '"main" %cell')
        .replace("OpTypePointer Uniform %Cell", "OpTypeUntypedPointerKHR StorageBuffer")
        .replace("%to_uint = OpTypePointer Uniform %uint\n", "")
        .replace("OpVariable %to_cell Uniform", "OpUntypedVariableKHR %to_cell StorageBuffer %Cell")
        .replace("OpAccessChain %to_uint", "OpUntypedAccessChainKHR %to_cell %Cell")
        .replace(
            "OpMemoryModel",
            'OpCapability UntypedPointersKHR\nOpExtension "SPV_KHR_untyped_pointers"\nOpMemoryModel',
        )
    )
    shader = wb.compile(text, language="spvasm", target_env="vulkan1.3", optimize="none")
    only_with("shaderUntypedPointers", shader)
    assert list(shader.bindings["access"]) == ["write"]
    assert shader.run({0: 0}, groups=1)[0] == 42


def test_dot_products_of_mixed_precision():
    shader = glsl(
        f"""spirv_instruction(extensions = ["SPV_VALVE_mixed_float_dot_product"],
            capabilities = [{Capability.DotProductFloat16AccFloat32VALVE}],
            id = {Op.FDot2MixAcc32VALVE})
        float dot2(f16vec2 a, f16vec2 b, float sum);
        layout(binding = 0) buffer V {{ f16vec2 a; float sum; }};
        void main() {{ sum = dot2(a, a, sum); }}""",
        *("EXT_spirv_intrinsics", TYPES),
        optimize="none",
    )
    only_with("shaderMixedFloatDotProductFloat16AccFloat32", shader)
    assert shader.run({"a": [300, 400], "sum": 1}, groups=1)["sum"] == 250_001
