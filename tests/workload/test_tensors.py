"""Other libraries' tensors, raw blocks, and the floats that NumPy lacks."""

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from tests.support import IN_PLACE, XY, glsl, kernel, statuses

TYPES = "EXT_shader_explicit_arithmetic_types"


class Foreign:
    """A tensor that has nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def test_anything_with_dlpack_is_an_array():
    x = np.arange(128, dtype=np.float32)[::2]
    shader, args = kernel(XY, "y[i] = 2 * x[i];"), {"x": Foreign(x), "y": Foreign(0 * x)}
    assert np.array_equal(shader.run(args, size=64)["y"], 2 * x)
    assert np.array_equal(wb.buffer(Foreign(x)).numpy(), x)
    assert shader.profile(args, size=64, expect={"y": Foreign(2 * x)}).checked


def test_a_tensor_given_to_two_steps_is_one_piece_of_data():
    shader, y = kernel(IN_PLACE, "y[i] += 1;"), Foreign(np.zeros(64, np.float32))
    steps = [wb.Step(shader, {"y": y}, size=64), wb.Step(shader, {"y": y}, size=64)]
    assert (wb.Sequence(steps).run()["y"] == 2).all()


def test_pytorch_tensors(torch):
    shader = kernel(XY + "layout(push_constant) uniform P { float a; };", "y[i] = a * x[i];")
    for place in ["cpu"] + ["cuda"] * torch.cuda.is_available():
        x = torch.arange(128.0, device=place, requires_grad=True).reshape(8, 16).T[8:]
        for given in (x, x.bfloat16(), x.half()):
            args = {"x": given, "y": torch.zeros(16 * 4), "a": torch.tensor(2.0)}
            assert shader.run(args, size=64)["y"].tolist() == (2 * x).flatten().tolist()
            space = {"local_size_x": [32, 64]}
            swept = wb.sweep(shader, space, args, size=64, expect={"y": 2 * x.flatten()})
            assert statuses(swept) == ["ok", "ok"]
    with pytest.raises(wb.ArgumentError, match="x cannot be read"):
        shader.run(args | {"x": torch.eye(8).to_sparse()}, size=64)


def test_quantised_blocks_as_a_gguf_reader_gives_them():
    shader = glsl(
        """struct Block { float16_t scale; int8_t q[32]; };
        layout(binding = 0) readonly buffer A { Block blocks[]; };
        layout(binding = 1) buffer Y { float y[]; };
        layout(local_size_x = 32) in;
        void main() {
            Block each = blocks[gl_WorkGroupID.x];
            y[gl_GlobalInvocationID.x] = float(each.scale) * int(each.q[gl_LocalInvocationID.x]);
        }""",
        TYPES,
    )
    scales, q = np.float16([[0.5], [-2]]), np.arange(-32, 32, dtype=np.int8).reshape(2, 32)
    rows = np.hstack([scales.view(np.uint8), q.view(np.uint8)])
    args = {"blocks": wb.buffer(rows, raw=True), "y": np.zeros((2, 32), np.float32)}
    assert np.array_equal(shader.run(args, groups=2)["y"], scales * q)
    with pytest.raises(wb.ArgumentError, match="raw=True"):
        shader.run(args | {"blocks": rows}, groups=2)


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_narrow_floats_are_converted_by_value(name):
    x = np.linspace(-4, 4, 64).astype(getattr(ml_dtypes, name))
    shader, args = kernel(XY, "y[i] = 2 * x[i];"), {"x": x, "y": np.zeros_like(x)}
    y = shader.run(args, size=64)["y"]
    assert y.dtype == x.dtype
    assert np.array_equal(y.astype("f4"), 2 * x.astype("f4"))
    assert shader.profile(args, size=64, expect={"y": y}).checked
    with pytest.raises(wb.WrongAnswerError):
        shader.profile(args, size=64, expect={"y": x})
    assert wb.plot_output(y.reshape(8, 8)).images
    assert wb.plot_mismatches(y.reshape(8, 8), x.reshape(8, 8)).images


def test_bfloat16_stands_for_its_bits_where_a_shader_decodes_them():
    shader = kernel(
        XY.replace("float x", "uint16_t x"), "y[i] = uintBitsToFloat(uint(x[i]) << 16);"
    )
    x = np.linspace(-4, 4, 64).astype(ml_dtypes.bfloat16)
    y = shader.run({"x": x.view(np.uint16), "y": np.zeros(64, "f4")}, size=64)["y"]
    assert np.array_equal(y, x.astype("f4"))
    with pytest.raises(wb.ArgumentError, match=r"\.view\(np\.uint16\)"):
        shader.run({"x": x, "y": y}, size=64)
