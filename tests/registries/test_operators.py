from dataclasses import replace

import gguf
import numpy as np
import pytest

import workbench as wb
from tests.support import for_this_device, glsl
from workbench.bundled import register

AWKWARD = {
    "saxpy": [{"n": 1}, {"n": 1027}],
    "sum": [{"n": 3}, {"n": 70_001}],
    "matmul": [{"m": 1}, {"m": 131, "n": 67, "k": 29}, {"m": 70, "n": 260, "k": 64}],
    "matmul_half": [{"m": 1}, {"m": 131, "n": 67, "k": 29}, {"m": 140, "n": 264, "k": 96}],
    "transpose": [{"rows": 1}, {"rows": 67, "columns": 131}],
    "softmax": [
        {"rows": 1, "columns": 1},
        {"rows": 5, "columns": 1001},
        {"rows": 3, "columns": 9000},
    ],
    "scan": [{"n": 2}, {"n": 8192}, {"n": 8195}, {"n": 400_003}],
    "convolve": [{"height": 1}, {"height": 37, "width": 70}],
    "matvec_q4": [{"rows": 1, "columns": 32}, {"rows": 37, "columns": 45 * 32}],
    "attention": [
        {"heads": 1, "queries": 1, "dim": 16},
        {"heads": 3, "queries": 141, "keys": 70, "dim": 16},
        {"queries": 5, "keys": 131, "dim": 11, "causal": 1},
    ],
}


def ladder(op):
    return [for_this_device(wb.registry[name]) for name in op.frame["shader"]]


@pytest.fixture(autouse=True)
def _one_sample():
    with wb.option_context(profiler={"max_samples": 1, "warmup_s": 0}):
        yield


@pytest.mark.parametrize("name", AWKWARD)
def test_every_variant_is_right_for_awkward_sizes(name):
    op = wb.registry.operator(name)
    assert len(op.variants) > 1
    for shader in ladder(op):
        for sizes in AWKWARD[name]:
            assert op.profile(shader=shader, **op.sample(**sizes)).checked


@pytest.mark.quick
def test_every_bundled_shader_belongs_to_an_operator():
    frame = wb.registry.libraries["workbench"].frame
    assert set(frame["operator"]) == set(AWKWARD)


def test_calling_an_operator():
    a, b = np.arange(6.0).reshape(2, 3), np.arange(12.0).reshape(3, 4)
    assert np.array_equal(wb.registry.operator("matmul")(a, b, shader="matmul_tiled"), a @ b)
    with pytest.raises(wb.ArgumentError, match="3 columns, but b has 2 rows"):
        wb.registry.operator("matmul")(a, a)
    convolve, image = wb.registry.operator("convolve"), np.ones((4, 4, 4))
    assert (convolve(image, np.ones((3, 3))) == 9).all()


def test_a_scan_in_one_pass_ends_when_earlier_workgroups_make_no_progress(lavapipe):
    op, shader = wb.registry.operator("scan"), wb.registry["scan_lookback"]
    own = "uint tile = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;"
    assert own in shader.source
    backwards = wb.compile(
        shader.source.replace(own, "uint tile = tiles - 1 - gl_WorkGroupID.x;"),
        defines={"LOADS": 1},
    )
    x = np.random.default_rng(0).integers(0, 1 << 32, 30_001, np.uint32)
    assert np.array_equal(op(x, shader=backwards), np.cumsum(x, dtype=np.uint32))


def test_a_scan_in_one_pass_forgets_its_last_run():
    op, x = wb.registry.operator("scan"), np.arange(50_000, dtype=np.uint32)
    clear, scan = op.steps(x, shader="scan_lookback")
    stale = {"states": np.full_like(scan.args["states"], 2 << 16 | 7)}
    steps = [replace(each, args=each.args | stale) for each in (clear, scan)]
    assert np.array_equal(wb.Sequence(steps).run()["y"], np.cumsum(x, dtype=np.uint32))


def test_matvec_q4_takes_the_two_parts_of_a_gguf_tensor():
    op, generator = wb.registry.operator("matvec_q4"), np.random.default_rng(0)
    matrix, x = generator.standard_normal((9, 96), np.float32), generator.random(96, np.float32)
    stored = gguf.quantize(matrix, gguf.GGMLQuantizationType.Q4_0)
    wanted = gguf.dequantize(stored, gguf.GGMLQuantizationType.Q4_0) @ x
    blocks = stored.reshape(9, -1, 18)
    weights, scales = blocks[..., 2:], blocks.view(np.float16)[..., 0]
    for shader in ladder(op):
        assert np.allclose(op(weights, scales, x, shader=shader), wanted, atol=1e-4)
    assert np.allclose(op(wb.buffer(weights, raw=True), wb.buffer(scales), x), wanted, atol=1e-4)
    with pytest.raises(wb.ArgumentError, match="raw=True"):
        op(wb.buffer(weights), scales, x)
    with pytest.raises(wb.ArgumentError, match="96 weights, but x has 95"):
        op(weights, scales, x[1:])
    with pytest.raises(wb.ArgumentError, match="must be uint8"):
        op(weights.astype(np.int8), scales, x)


def test_causal_attention_averages_the_values_that_each_query_sees():
    op, values = wb.registry.operator("attention"), np.arange(150.0)
    q, k = np.zeros((1, 140, 16)), np.ones((1, 150, 16))
    v = np.broadcast_to(values[:, None], k.shape)
    wanted = np.broadcast_to(values[10:, None] / 2, q.shape)
    assert np.allclose(op.reference(q, k, v, causal=True), wanted)
    for shader in ladder(op):
        assert np.allclose(op(q, k, v, causal=True, shader=shader), wanted, rtol=1e-3)
    with pytest.raises(wb.ArgumentError, match="150 queries are causal"):
        op(k, q, q, causal=True)


@pytest.mark.parametrize("slope", [0.02, 3, -3])
def test_attention_is_right_where_scores_keep_rising_or_falling(slope):
    op = wb.registry.operator("attention")
    inputs = op.sample(queries=9, keys=300, dim=16)
    inputs["q"][..., 0], inputs["k"][..., 0] = 16, slope * (np.arange(300) - 150)
    for shader in ladder(op):
        assert op.profile(shader=shader, **inputs).checked


def scale_by(factor):
    return glsl(f"""
    layout(local_size_x_id = 0) in;
    layout(binding = 0) readonly buffer X {{ float x[]; }}; layout(binding = 1) writeonly buffer Y {{ float y[]; }};
    void main() {{ uint i = gl_GlobalInvocationID.x; if (i < x.length()) y[i] = {factor} * x[i]; }}
    """)


def define(registry, shaders, name="double", **more):
    class Double:
        shader = shaders
        output = "y"

        def sample(n=100):
            return {"x": np.arange(n, dtype=np.float32)}

        def arguments(x):
            return {"x": x, "y": np.zeros_like(x)}

        def launch(shader, args):
            return {"size": len(args["x"])}

        def reference(x):
            return 2 * x

        def bytes(x):
            return 8 * len(x)

    return wb.operator(name, registry=registry)(type("Double", (Double,), more))


def test_an_operator_needs_nothing_more_to_be_profiled_and_swept():
    registry = wb.Registry()
    op = define(registry, scale_by(2))
    assert list(op(np.float32([1, 2]))) == [2, 4]
    assert op.profile().bytes == 800
    result = wb.sweep(op, {"local_size_x": [4, 8], "n": [10, 1000]})
    assert list(result.frame["status"]) == ["ok"] * 4
    tuned = result.best.register(registry=registry)
    assert registry.resolve("double") is tuned
    assert registry.resolve("double", "mali") is not tuned
    with pytest.raises(wb.WrongAnswerError):
        define(registry, scale_by(3)).profile()


def test_dispatch_keys_go_override_vendor_catch_all():
    registry, shaders = (
        wb.Registry(),
        {key: scale_by(i) for i, key in enumerate(["catchall", "adreno", "amd"])},
    )
    define(registry, shaders)
    for vendor, key in [("adreno-750", "adreno"), ("amd", "amd"), ("apple", "catchall")]:
        assert registry.resolve("double", vendor) is shaders[key]
    forced = registry.register(scale_by(9), "forced")
    registry.register_dispatch("double", "forced", "override")
    assert registry.resolve("double", "amd") is registry.resolve("double") is forced
    registry.unregister("forced")
    assert registry.resolve("double", "amd") is shaders["amd"]
    with pytest.raises(wb.RegistryError, match="Did you mean 'double'"):
        registry.resolve("duoble", "amd")


def test_an_operator_can_fall_back_to_a_variant_that_the_device_can_run():
    huge = scale_by(2).specialize(local_size=1 << 14)
    x, plain, registry = np.float32([1, 2]), scale_by(2), wb.Registry()
    with pytest.raises(wb.UnsupportedError):
        define(wb.Registry(), huge, variants=[plain])(x)
    op = define(registry, huge, variants=[plain], falls_back=True)
    assert list(op(x)) == [2, 4]
    assert op.steps(x, device="nvidia")[0].shader is huge
    registry.register(scale_by(3).specialize(local_size=1 << 14), "forced")
    registry.register_dispatch("double", "forced", "override")
    with pytest.raises(wb.UnsupportedError):
        op(x)


@pytest.mark.quick
def test_a_catchall_does_not_replace_a_vendors_shader():
    registry, mine = wb.Registry(), scale_by(2)
    register(registry)
    registry.register(mine, "mine")
    registry.register_dispatch("scan", "mine")
    assert registry.resolve("scan", "amd") is mine
    assert registry.resolve("scan", "nvidia").name == "scan_lookback"


@pytest.mark.quick
def test_bundled_names_are_taken_only_with_replace():
    registry, mine = wb.Registry(), scale_by(2)
    register(registry)
    with pytest.raises(wb.RegistryError, match="already defined"):
        define(registry, mine, "attention")
    with pytest.raises(wb.RegistryError, match="already registered"):
        registry.register(mine, "scan_lookback")
    registry.register(mine, "scan_lookback", replace=True)
    assert registry["scan_lookback"] is mine
    assert registry.resolve("scan", "nvidia").spirv != mine.spirv


@pytest.mark.quick
@pytest.mark.parametrize(
    ("name", "rung", "config"),
    [
        ("convolve", "convolve_shuffled", {"subgroup_size": 8}),
        ("matmul_half", "matmul_half_pipelined", {"subgroup_size": 8}),
        ("attention", "attention_cooperative", {"subgroup_size": 8}),
        ("matvec_q4", "matvec_q4_blocked", {"local_size_x": 64}),
        ("transpose", "transpose_ordered", {"local_size_x": 64}),
        ("scan", "scan_lookback", {"local_size_y": 2}),
    ],
)
def test_a_workgroup_that_disagrees_with_the_defines_is_refused(name, rung, config):
    op = wb.registry.operator(name)
    with pytest.raises(wb.ArgumentError, match=r"Configure both alike|is written for a local size"):
        op(**op.sample(**AWKWARD[name][0]), shader=wb.registry[rung].configure(config))


def test_transposing_more_columns_than_one_axis_of_workgroups_covers():
    x = np.arange(70_000 * 8, dtype=np.float32).reshape(1, -1)
    narrow = wb.registry["transpose_ordered"].configure({"WIDE": 8, "HIGH": 1, "THREADS": 8})
    assert np.array_equal(wb.registry.operator("transpose")(x, shader=narrow), x.T)


@pytest.mark.quick
def test_an_operators_shaders_are_its_ladder_and_each_vendors():
    op = wb.registry.operator("matmul")
    assert op.shaders == (*op.variants, "workbench/matmul_pipelined")
    assert wb.registry.resolve("matmul", "nvidia").name == "matmul_pipelined"
