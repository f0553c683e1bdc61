"""ExecuTorch's tensors, through real dispatches."""

import pickle
import textwrap

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import workbench as wb
from tests.executorch.executorch_library import write_library
from tests.support import device, glsl, source, statuses
from workbench.executorch import Tensor, weights

DTYPES = {"float": "f4", "half": "f2", "double": "f8", "int32": "i4", "uint32": "u4"}
DTYPES |= {"int8": "i1", "uint8": "u1", "int16": "i2", "bool": "?"}
STORAGES = ("buffer", "texture3d", "texture2d")
PACKINGS = ("width", "height", "channels")
INT8_PACKINGS = ("4w", "4c", "4c1w", "4w4c", "4h4w")
X = np.arange(2 * 5 * 3 * 7, dtype=np.float32).reshape(2, 5, 3, 7)
many = settings(max_examples=120, deadline=None, derandomize=True)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return wb.Registry().load_library(write_library(tmp_path_factory.mktemp("operators")))


@st.composite
def tensors(draw, packings, dtypes):
    storage, packed = draw(st.sampled_from(STORAGES)), draw(st.sampled_from(packings))
    most = {"buffer": 6, "texture3d": 4, "texture2d": 2}[storage]
    shape = draw(st.lists(st.sampled_from([1, 2, 3, 5, 17]), max_size=most))
    assume(np.prod(shape) < 4000)
    how = {}
    if storage == "texture3d":
        how["axis_map"] = [*draw(st.permutations(range(3))), draw(st.integers(0, 2))]
    if storage == "buffer" and packed == "width" and shape:
        how["dim_order"] = draw(st.permutations(range(len(shape))))
        assume(how["dim_order"][-1] >= len(shape) - 3)
    name = draw(st.sampled_from(dtypes))
    lowest = -100 if np.dtype(DTYPES[name]).kind in "if" else 0
    values = np.random.default_rng(0).integers(lowest, 2 if name == "bool" else 100, shape)
    return Tensor(values.astype(DTYPES[name]), storage, packed, **how), name


@many
@given(tensors(PACKINGS, list(DTYPES)))
def test_a_shader_finds_every_element_from_the_metadata(library, drawn):
    tensor, dtype = drawn
    shader = library["unpack"].configure({"STORAGE": tensor.storage, "DTYPE": dtype})
    args = {"plain": np.zeros_like(tensor.array).ravel(), "t_in": tensor}
    assert np.array_equal(shader.run(args, tensor.array.size)["plain"], tensor.array.ravel())


@many
@given(tensors(INT8_PACKINGS, ["int8"]))
def test_packed_bytes_are_found_too(library, drawn):
    tensor = drawn[0]
    shader = library["unpack_bytes"].configure({"STORAGE": tensor.storage})
    args = {"plain": np.zeros(tensor.array.size, np.int32), "t_in": tensor}
    assert np.array_equal(shader.run(args, tensor.array.size)["plain"], tensor.array.ravel())


@many
@given(tensors(PACKINGS + INT8_PACKINGS[3:], ["int8"]))
def test_a_result_comes_back_in_the_tensor_s_shape(library, drawn):
    tensor = drawn[0]
    of_bytes = (
        {"DTYPE": "int32", "STEP": 0} if tensor.packed in INT8_PACKINGS else {"DTYPE": "int8"}
    )
    shader = library["raise_float"].configure({"STORAGE": tensor.storage, **of_bytes})
    layout = tensor._layout
    out = Tensor(0 * tensor.array, tensor.storage, tensor.packed, dim_order=layout.dim_order, axis_map=layout.axis_map)  # fmt: skip
    if tensor.storage == "buffer":
        words = layout.padded_count // (4 if "STEP" in of_bytes else 1)
        args, size = {"outp": out.meta | {"ndim_numel": (0, words)}}, words
    else:
        args, size = {"out_limits": (*layout.extents, 0)}, layout.extents
    got = shader.run({"t_out": out, "t_in": tensor, **args}, size)["t_out"]
    assert got.dtype == np.int8 and np.array_equal(got, tensor.array + of_bytes.get("STEP", 1))


@pytest.mark.quick
def test_the_metadata_is_the_runtime_s():
    texture, flat = Tensor(X, packed="channels"), Tensor(X[0], "buffer", "channels")
    assert (texture.sizes, texture.limits, texture.layout) == ((7, 3, 5, 2), (7, 3, 4), 0x14022210)
    assert texture.meta == {"sizes": (7, 3, 5, 2), "limits": (7, 3, 4), "axis_map": (0, 1, 2, 2), "packed_dim": 2}  # fmt: skip
    assert (flat.limits, flat.strides, flat.layout) == ((105, 1, 1), (5, 35, 1, 105), 0x11023102)
    assert flat.meta["dim_order"] == (2, 0, 1, 3, 4, 5, 6, 7) and flat.meta["ndim_numel"] == (
        3,
        105,
    )
    assert Tensor(X, "buffer").layout == 0x11103210
    blocks = Tensor(X[0].astype(np.int8), "buffer", "4w4c")
    assert blocks.meta["strides"][:4] == (2, 4, 1, 192) and blocks.layout == 0x44023102


@pytest.mark.parametrize(
    "launch, sides",
    [((7, 7, 128), [2, 8, 4]), ((1, 1, 256), [1, 64, 1]), ((2, 9, 5), [4, 2, 8]), ((6, 8, 1), [2, 32, 1])],
)  # fmt: skip
def test_the_default_local_size_is_the_runtime_s(library, launch, sides):
    like = np.zeros((launch[2], launch[1], 4 * launch[0]), np.float32)
    measured = library["raise_float"].profile({"t_out": Tensor(like), "t_in": Tensor(like)}, launch)
    assert measured.provenance["local_size"] == sides


def test_textures_have_linear_tiling_where_the_runtime_s_do(library, lavapipe):
    out, shader = Tensor(0 * X), library["raise_float"]
    before, counts = device().census()["linear_images"], []

    def count(_result, _total):
        counts.append(device().census()["linear_images"] - before)

    args = {"t_out": out, "t_in": Tensor(X)}
    wb.sweep(shader, {"local_size": [8]}, args, out.limits, expect={"t_out": X + 1}, progress=count)
    assert max(counts) >= 2


def test_padding_is_never_compared_and_a_mismatch_has_the_tensor_s_index(library):
    out, shader = Tensor(0 * X), library["raise_float"]
    args = {"t_out": out, "t_in": Tensor(X)}
    measured = shader.profile(args, out.limits, expect={"t_out": X + 1})
    assert measured.checked and measured.unwritten == 0
    assert (
        measured.provenance["shapes"]["t_in"] == "float32, 2 × 5 × 3 × 7, texture3d packed by width"
    )
    assert measured.provenance["local_size"] == [2, 3, 8]
    wrong = X + 1
    wrong[1, 4, 2, 6] = 0
    with pytest.raises(wb.WrongAnswerError, match=r"\[1, 4, 2, 6\]") as caught:
        shader.profile(args, out.limits, expect={"t_out": wrong})
    assert np.array_equal(caught.value.outputs["t_out"], X + 1)
    with pytest.raises(wb.WrongAnswerError, match="never written"):
        shader.specialize(local_size=1).profile(args, (1, 3, 10), expect={"t_out": X + 1})


def test_a_sweep_repacks_by_itself_and_resumes(library, tmp_path):
    space = {"STORAGE": STORAGES[:2], "DTYPE": ["float", "half", "int32"], "PACKING": PACKINGS}
    tensor = Tensor(X)
    args = {"plain": np.zeros(X.size, np.int32), "t_in": tensor, "inp": tensor.meta}

    def swept():
        shader = library["unpack"].specialize({"in_layout": tensor.layout})
        own = lambda DTYPE: args | {"plain": args["plain"].astype(DTYPES[DTYPE])}  # noqa: E731
        how = {"expect": {"plain": X}, "store": tmp_path / "h.sqlite", "progress": False}
        return wb.sweep(shader, space, own, X.size, **how)

    result = swept()
    assert statuses(result) == ["ok"] * 18 and swept().reused == 18
    config = {"STORAGE": "buffer", "DTYPE": "half", "PACKING": "channels"}
    assert (
        result.shader_for(config).constants["in_layout"] == Tensor(X, "buffer", "channels").layout
    )


def test_a_launch_follows_the_storage_and_the_given_shader_is_the_reference(library, radv):
    out = Tensor(0 * X)
    args = pickle.loads(pickle.dumps(({"t_out": out, "t_in": Tensor(X)}, out.limits)))
    space = {
        "STORAGE": STORAGES[:2],
        "DTYPE": ["float", "half"],
        "PACKING": ["W_packed", "C_packed"],
    }
    result = wb.sweep(library["raise_float"], space, *args, target=radv, progress=False)
    assert statuses(result) == ["ok"] * 8 and result.frame["checked"].all()
    assert "local size is left" not in repr(result)


def test_a_sampler_holds_the_dtype_that_its_template_declares(library, tmp_path):
    x = np.float32([1 + 2**-20])
    half = library["unpack"].configure({"STORAGE": "texture3d", "DTYPE": "half"})
    text = (library.path / "unpack.glsl").read_text().replace('"plain", DTYPE', '"plain", "float"')
    text = text.replace("${buffer_scalar_type(DTYPE)}", "")
    how = {"include_dirs": library.path, "parameters": half.parameters}
    shader = wb.compile(text, **how)
    for each in (shader, wb.load(shader.save(tmp_path / "saved.comp"))):
        assert each.run({"plain": 0 * x, "t_in": Tensor(x)}, 1)["plain"] == 1
    assert (
        shader.configure({"DTYPE": "float"}).run({"plain": 0 * x, "t_in": Tensor(x)}, 1)["plain"]
        == x
    )


def test_a_sampler_s_dtype_is_known_however_the_template_comes_by_it():
    text = """#version 450
#define PRECISION highp
layout(binding = 0) buffer V { float v[]; };
$for i in range(1, 2):
  ${layout_declare_tensor(i, "r", "t_in" + str(i), DTYPE.lower(), "texture3d")}
layout(binding = 2) uniform ${SAMPLER_T[NDIM][DTYPE.lower()]} other;
void main() { v[0] = texelFetch(t_in1, ivec3(0), 0).x; v[1] = texelFetch(other, ivec2(0), 0).x; }
"""
    shader, x = wb.compile(text, parameters={"DTYPE": "HALF", "NDIM": 2}), np.float32([1 + 2**-20])
    got = shader.run({"v": [0.0, 0.0], "t_in1": Tensor(x), "other": Tensor(x)}, 1)["v"]
    assert list(got) == [1, 1]


@pytest.mark.parametrize(("packed", "flags"), [("width", [0, 1]), ("channels", [0, 0])])
def test_a_flag_for_broadcasting_is_no_packed_dimension(packed, flags):
    shader = glsl("""
    layout(binding = 0, rgba32f) uniform writeonly image3D t_out;
    layout(binding = 1) uniform sampler3D t_in;
    layout(binding = 2) uniform sampler3D t_other;
    layout(binding = 3) buffer V { int v[]; };
    layout(constant_id = 3) const int in_broadcast_packed_dim = 7;
    layout(constant_id = 4) const int other_broadcast_packed_dim = 7;
    layout(constant_id = 5) const int reduced_packed_dim = 7;
    void main() {
        imageStore(t_out, ivec3(0), vec4(0));
        v[0] = in_broadcast_packed_dim; v[1] = other_broadcast_packed_dim; v[2] = reduced_packed_dim;
    }""")
    arrays = {"t_out": X, "t_in": X, "t_other": X[..., :1]}
    args = {key: Tensor(each, packed=packed) for key, each in arrays.items()}
    assert list(shader.run(args | {"v": [0] * 3}, 1)["v"]) == [*flags, 7]


def test_a_winner_keeps_nothing_of_the_tensors_that_it_was_tuned_on(library, tmp_path):
    args = {"plain": np.zeros(X.size, np.float32), "t_in": Tensor(X)}
    how = {"expect": {"plain": Tensor(X.ravel())}, "progress": False}
    best = wb.sweep(library["unpack"], {"STORAGE": ["texture3d"]}, args, X.size, **how).best
    for shader in (best.shader, wb.load(best.save(tmp_path / "best.comp"))):
        again = shader.profile(args | {"t_in": Tensor(X, packed="height")}, (X.size, 4)).provenance
        assert again["shapes"]["t_in"].endswith("by height") and again["local_size"] == [16, 4, 1]
    assert "Local size: not tuned" in wb.executorch.variant(best)


def test_the_launch_of_a_like_tensor_follows_too_and_another_s_is_refused(library):
    shader = library["raise_float"].configure({"STORAGE": "buffer"})
    args = {"t_out": Tensor(0 * X), "t_in": Tensor(X)}
    assert np.array_equal(shader.run(args, Tensor(X).limits)["t_out"], X + 1)
    with pytest.raises(wb.ArgumentError, match="that of none of them"):
        shader.run(args, Tensor(X[0]).limits)


def test_a_bias_is_applied_and_a_buffer_beside_an_image_is_buf():
    shader = glsl("""
    layout(binding = 0) buffer V { int v[]; };
    layout(binding = 1) readonly buffer B { float t_bias[]; };
    layout(binding = 2) uniform sampler3D t_in;
    layout(constant_id = 3) const int apply_bias = 0;
    layout(constant_id = 4) const int buf_layout = 0;
    void main() { v[0] = apply_bias; v[1] = buf_layout; }""")
    got = shader.run({"v": [0, 0], "t_bias": Tensor(X), "t_in": Tensor(X)}, 1)["v"]
    assert list(got) == [1, Tensor(X, "buffer").layout]


def test_names_that_mislead_and_bytes_that_may_be_packed_are_refused(library):
    shader = glsl("""
    layout(binding = 0) buffer V { float t_output[]; };
    layout(binding = 1) uniform U { ivec4 output_sizes; int conv2d_params; };
    void main() { t_output[0] = output_sizes.x; }""")
    with pytest.raises(wb.ArgumentError, match="missing output_sizes"):
        shader.run({"t_output": Tensor(X), "conv2d_params": 0}, 1)
    with pytest.raises(wb.ArgumentError, match="a packing such as 4w"):
        library["unpack_bytes"].run({"plain": [0], "t_in": Tensor(np.int8([1]))}, 1)


def test_a_layout_that_is_set_repacks_or_is_refused(library):
    shader, by_channels = library["unpack"], Tensor(X, "buffer", "channels").layout
    args = {"plain": np.zeros(X.size, np.float32), "t_in": Tensor(X)}
    chosen = shader.specialize({"in_layout": by_channels})
    measured = chosen.profile(args, X.size, expect={"plain": X})
    assert measured.provenance["shapes"]["t_in"].endswith("buffer packed by channels")
    assert "Packing, by in_layout: channels" in wb.executorch.variant(chosen)
    for other in (chosen.configure({"PACKING": "height"}), shader.specialize({"in_layout": 0x11103120})):  # fmt: skip
        with pytest.raises(wb.ArgumentError, match="in_layout is set to"):
            other.run(args, X.size)


def test_packing_is_a_key_only_where_it_has_an_effect(library):
    with pytest.raises(wb.ArgumentError, match="Did you mean 'channels'"):
        library["unpack"].configure({"PACKING": "chanels"})
    plain = wb.compile(source("void main() {}"), parameters={})
    with pytest.raises(wb.ArgumentError, match="'PACKING' is no"):
        wb.sweep(plain, {"PACKING": PACKINGS}, {}, 1)
    text = source('layout(local_size_x = ${2 if PACKING == "C_packed" else 1}) in; void main() {}')
    reading = wb.compile(text, parameters={"PACKING": "W_packed"})
    assert reading.configure({"PACKING": "channels"}).local_size[0] == 2


def test_steps_share_a_tensor_or_are_refused(library):
    between, out, first = Tensor(0 * X), Tensor(0 * X), library["raise_half"]

    def twice(second):
        steps = wb.Sequence().add(first, {"t_out": between, "t_in": Tensor(X)}, size=out.limits)
        return steps.add(second, {"t_out": out, "t_in": between}, size=out.limits)

    assert twice(first).profile(expect={"t_out": X + 2}).checked and twice(first).sanitize().sound
    with pytest.raises(wb.ArgumentError, match="another storage or packing"):
        twice(first.configure({"STORAGE": "buffer"})).run()
    with pytest.raises(wb.ArgumentError, match="different layouts"):
        twice(library["raise_float"]).run()


def test_the_explorer_shows_what_runs_and_its_python_runs_the_same(library):
    out = Tensor(0 * X)
    args, expect = {"t_out": out, "t_in": Tensor(X)}, {"t_out": X + 1}
    view = wb.explore(library["raise_half"], args, out.limits, expect=expect, targets=[])
    try:
        assert view.wait(60, views=False) and view.shader.local_size == (2, 3, 8)
        assert view.controls["PACKING"].value == ""
        view.controls["PACKING"].value = "H_packed"
        assert view.wait(60, views=False) and view.error is None
        shapes, names = view.measurement.provenance["shapes"], {"args": args, "expect": expect}
        exec(view.python(), names)
    finally:
        view.close()
    assert shapes["t_in"].endswith("by height")
    assert names["measurement"].provenance["shapes"] == shapes


@pytest.mark.parametrize(
    "config", [{}, {"STORAGE": "buffer", "DTYPE": "half", "STEP": 2, "target_env": "vulkan1.2"}]
)
def test_a_tuned_result_loads_again_from_its_yaml(tmp_path, config):
    library = wb.Registry().load_library(write_library(tmp_path))
    out = Tensor(0 * X)
    space = {"local_size": [(4, 2, 1)], "FACTOR": [3], "PACKING": ["height"]}
    shader = library["raise_float"].configure(config)
    args, expect = {"t_out": out, "t_in": Tensor(X)}, {"t_out": X + 3 * config.get("STEP", 1)}
    best = wb.sweep(shader, space, args, out.limits, expect=expect, progress=False).best
    text = wb.executorch.variant(best)
    assert text.startswith(
        "# Local size: {4, 2, 1}\n# Specialization constant 3: FACTOR = 3\n# Packing: height\n"
    )
    with (tmp_path / "all.yaml").open("a") as file:
        file.write(textwrap.indent(text, "    "))
    assert library.reload()["raise_float_tuned"].spirv == best.shader.spirv
    with pytest.raises(wb.ArgumentError, match="already"):
        wb.executorch.variant(best)


@pytest.mark.quick
def test_what_no_yaml_can_hold_is_refused(tmp_path):
    folder = write_library(tmp_path)
    text = (folder / "raise.glsl").read_text().replace("${STEP}", "${len(NAME)}")
    (folder / "raise.glsl").write_text(text + "#ifdef FAST\n#endif\n")
    shader = wb.Registry().load_library(folder)["raise_float"]
    with pytest.raises(wb.ArgumentError, match="reads its variant's name"):
        wb.executorch.variant(shader)
    same_length = wb.executorch.variant(shader.configure({"optimize": "none"}), "raise_other")
    assert "No YAML can say how it was compiled: optimize=none" in same_length
    with pytest.raises(wb.ArgumentError, match="Make FAST one"):
        wb.executorch.variant(shader.configure({"FAST": 1}))


@pytest.mark.quick
def test_weights_lie_where_the_runtime_s_shaders_seek_them():
    w = np.random.default_rng(0).integers(-8, 8, (13, 8, 2, 3))
    linear, four_bits = (weights(w[:, :, 0, 0], kind).array for kind in ("linear", "linear_int4"))
    dense, depthwise = weights(w, "conv2d").array, weights(w[:, :1], "conv2d_depthwise").array
    for n, k, y, x in np.ndindex(w.shape):
        assert linear[k // 4, n // 4 * 16 + k % 4 * 4 + n % 4] == w[n, k, 0, 0]
        word = four_bits[n // 8, k // 4 * 4 + n % 4]
        assert (word >> 8 * (k % 4) + n % 8 // 4 * 4 & 15) - 8 == w[n, k, 0, 0]
        assert dense[n // 4 * 2 + y, ((k // 4 * 3 + x) * 4 + k % 4) * 4 + n % 4] == w[n, k, y, x]
        assert depthwise[n // 4, (y * 3 + x) * 4 + n % 4] == w[n, 0, y, x]
    assert np.count_nonzero(dense) == np.count_nonzero(w)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: Tensor(X, "image"), "storage is one of"),
        (lambda: Tensor(X, packed="chanels"), "Did you mean 'channels'"),
        (lambda: Tensor(X, "texture2d"), "10 texels deep"),
        (lambda: Tensor(X[None]), "at most 4 dimensions"),
        (lambda: Tensor(X[None], "buffer").sizes, "no four sizes"),
        (lambda: Tensor(X[:0]), "is empty"),
        (lambda: Tensor(X, packed="4w4c"), "8-bit integers"),
        (lambda: Tensor(X, "buffer", dim_order=(1, 2, 3, 0)), "must end with the packed"),
        (lambda: Tensor(X, axis_map=(0, 0, 2, 2)), "axis_map has"),
        (lambda: weights(np.full((4, 8), 15), "linear_int4"), "from -8 to 7"),
        (lambda: weights(X, "linear"), r"\(outputs, inputs\)"),
    ],
)
def test_a_tensor_that_cannot_be_is_refused(make, said):
    with pytest.raises(wb.ArgumentError, match=said):
        make()


@pytest.mark.parametrize(
    ("declarations", "said"),
    [
        ("layout(binding = 0) buffer A { vec3 t_a[]; };", "without gaps"),
        ("layout(binding = 0) buffer A { int t_a[]; };", "floating-point"),
        ("layout(binding = 0) buffer A { float t_a[]; }; layout(constant_id = 3) const int some_layout = 0;", "does not say whose"),
        ("layout(binding = 0) buffer A { float t_a[]; }; layout(constant_id = 3) const int block_config = 0;", "needs block_config"),
        ("layout(binding = 0) buffer A { float t_a[]; }; layout(local_size_x_id = 0) in; shared float s;\n#define b s", "shared memory"),
    ],
)  # fmt: skip
def test_a_shader_that_cannot_be_told_of_its_tensors_is_refused(declarations, said):
    shader = glsl(
        f"layout(binding = 1) buffer B {{ float t_b[]; }}; float b;\n{declarations}\n"
        "void main() { b = t_b[0]; barrier(); t_b[1] = b; t_a[0] *= 2; }"
    )
    with pytest.raises(wb.ArgumentError, match=said):
        shader.run({"t_a": Tensor(X + 0.5), "t_b": Tensor(X, packed="channels")}, 1)
