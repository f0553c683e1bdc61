import numpy as np
import pytest

import workbench as wb
from tests.support import device, glsl

AWKWARD = {
    "saxpy": [{"n": 1}, {"n": 1027}],
    "sum": [{"n": 3}, {"n": 70_001}],
    "matmul": [{"m": 1}, {"m": 131, "n": 67, "k": 29}, {"m": 70, "n": 260, "k": 64}],
    "matmul_half": [{"m": 1}, {"m": 131, "n": 67, "k": 29}, {"m": 140, "n": 136, "k": 64}],
    "transpose": [{"rows": 1}, {"rows": 67, "columns": 131}],
    "softmax": [
        {"rows": 1, "columns": 1},
        {"rows": 5, "columns": 1001},
        {"rows": 3, "columns": 9000},
    ],
    "scan": [{"n": 2}, {"n": 4096}, {"n": 20_483}],
    "convolve": [{"height": 1}, {"height": 37, "width": 70}],
}


def runnable(name):
    shader, info = wb.registry[name], device().info
    if "SHAPE" in shader.defines and info.is_cpu:
        lanes = {
            "SHAPE": info.matrices[0][0],
            "LANES": info.subgroup_size,
            "subgroup_size": info.subgroup_size,
        }
        return shader.configure(lanes | {"BM": 32, "BN": 32, "BK": 16, "WM": 16, "WN": 16})
    return shader


@pytest.mark.parametrize("name", AWKWARD)
def test_every_variant_is_right_for_awkward_sizes(name):
    op = wb.registry.operator(name)
    assert len(op.variants) > 1
    with wb.option_context(profiler={"max_samples": 1, "warmup_s": 0}):
        for shader in map(runnable, op.variants):
            for sizes in AWKWARD[name]:
                assert op.profile(shader=shader, **op.sample(**sizes)).checked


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


def scale_by(factor):
    return glsl(f"""
    layout(local_size_x_id = 0) in;
    layout(binding = 0) readonly buffer X {{ float x[]; }}; layout(binding = 1) writeonly buffer Y {{ float y[]; }};
    void main() {{ uint i = gl_GlobalInvocationID.x; if (i < x.length()) y[i] = {factor} * x[i]; }}
    """)


def define(registry, shaders):
    @wb.operator("double", registry=registry)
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

    return Double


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
