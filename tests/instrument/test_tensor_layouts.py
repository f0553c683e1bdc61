"""Loads and stores by tensor layouts, their callbacks, and cooperative vectors: checked and counted."""

from dataclasses import replace

import numpy as np
import pytest

import workbench as wb
from tests.instrument.tensor_model import (
    CONSTANT,
    MIRRORED,
    REPEAT,
    TO_EDGE,
    Slice,
    Stripping,
    compiled,
)
from tests.support import device, need, slow

SIDE = 32
HEAD = f"""layout(local_size_x = 128) in;
layout(binding = 0) buffer X {{ float x[]; }}; layout(binding = 1) buffer Y {{ float y[]; }};
layout(binding = 2) readonly buffer P {{ uint p[40]; }};
#define MATRIX(scope) coopmat<float, scope, {SIDE}, {SIDE}, gl_MatrixUseAccumulator>
#define SQUARE setTensorLayoutDimensionNV(createTensorLayoutNV(2), {SIDE}, {SIDE})
"""
P_BYTES = 160
TILE = Slice((64, 64), (64, 1), (32, 32), (32, 32))
SLICES = {
    "tile": TILE,
    "line": Slice((3000,), (3,), (7,), (1024,), start=8),
    "transposed": replace(TILE, order=(1, 0), spans=(16, 64), offsets=(3, 0)),
    "clipped": replace(TILE, order=(0, 1), clip=(2, 9, 3, 20), spans=(40, 20), offsets=(50, 1)),
    "wider than the matrix": replace(TILE, spans=(100, 40), offsets=(1, 0)),
    "narrower than the matrix": replace(TILE, spans=(5, 9)),
    "constant": replace(TILE, clamp=CONSTANT, offsets=(-5, 43)),
    "all constant": replace(TILE, clamp=CONSTANT, offsets=(64, 0), start=4096),
    "to edge": replace(TILE, clamp=TO_EDGE, offsets=(50, -40)),
    "repeat": replace(TILE, clamp=REPEAT, offsets=(-70, 50), dimensions=(50, 60)),
    "mirrored": replace(TILE, clamp=MIRRORED, offsets=(-9, 100), dimensions=(40, 61)),
    "heads": Slice((40, 8, 32), (256, 32, 1), (16, 3, 0), (32, 40, 32), CONSTANT, order=(1, 0, 2)),
    "five": Slice((3, 4, 5, 6, 9), (1200, 300, 60, 10, 1), (1, 0, 1, 2, 1), (2, 4, 4, 4, 8)),
    "reshaped": replace(
        TILE,
        spans=(32, 64),
        offsets=(5, 0),
        order=(2, 0, 1),
        view_dimensions=(4, 16, 16),
        view_strides=(512, 24, 1),
    ),
}
QUICK = ("tile", "clipped", "mirrored", "heads", "reshaped")
CASES = [pytest.param(name, marks=() if name in QUICK else slow) for name in SLICES]


@pytest.fixture
def stripping(monkeypatch):
    return Stripping(monkeypatch)


@pytest.fixture
def whole():
    if "cooperativeMatrixTensorAddressing" not in device().info.features:
        pytest.skip("Needs a device with cooperativeMatrixTensorAddressing.")
    return compiled


def shader_text(body, declarations="", scope="gl_ScopeWorkgroup"):
    start = f"MATRIX({scope}) m = MATRIX({scope})(7.0); uint i = gl_LocalInvocationIndex;"
    return f"{HEAD}{declarations}\nvoid main() {{ {start}\n{body}\n}}"


def access(own, verb="Load"):
    view = ", v" if own.order else ""
    return f"{own.code()}\ncoopMat{verb}TensorNV(m, x, p[0], t{view});"


def arguments(own=TILE, floats=16384):
    return {"x": np.arange(floats, dtype="f4"), "y": np.zeros(SIDE**2, "f4"), "p": own.state()}


def sector_bytes(items, item_bytes=4):
    reached = np.add.outer(np.asarray(items) * item_bytes, np.arange(item_bytes))
    return 32 * len(np.unique(reached // 32))


def state_bytes(own):
    """Those of `p` that `access` reads."""
    words = 1 + 4 * len(own.spans) + 2 * len(own.view_dimensions) + (4 if own.order else 0)
    return sector_bytes(range(words))


def messages(result):
    assert not result.unchecked
    return list(result.frame["message"])


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("verb", ["Load", pytest.param("Store", marks=slow)])
def test_the_bytes_and_the_last_item_are_those_of_the_model(stripping, name, verb):
    own = SLICES[name]
    _, _, items = own.elements(SIDE, SIDE, verb == "Store")
    shader, end = stripping(shader_text(access(own, verb))), items.max(initial=0) + 1
    trace = shader.trace(arguments(own, end), groups=1)
    assert trace.bytes == sector_bytes(items) + state_bytes(own)
    if len(items):
        found = shader.sanitize(arguments(own, end - 1), groups=1).frame
        (said,) = found.query("kind == 'out_of_bounds'")["message"]
        assert f"reaches byte {4 * end - 1:,}, but there are only {4 * end - 4:,}." in said


@pytest.mark.parametrize(
    "own, said",
    [
        (replace(TILE, offsets=(33, 0)), "dimension 0 is 64, but it must be 0 to 63"),
        (replace(TILE, offsets=(0, -1)), "dimension 1 is -1, but it must be 0 to 63"),
        (replace(TILE, offsets=(40, 0), spans=(99, 40)), "dimension 0 is 65, but"),
        (replace(TILE, strides=(1 << 31, 1), offsets=(2, 0)), "does not fit 32 bits"),
        (replace(TILE, start=1 << 30), "does not fit 32 bits"),
    ],
)
def test_a_fault_is_told_in_words_at_its_line_and_skipped(stripping, own, said):
    shader = stripping(shader_text(access(own) + "\ny[i] = m[0];", scope="gl_ScopeSubgroup"))
    assert set(shader.sanitize(arguments(), groups=1).outputs["y"][:128]) == {7}
    result = shader.sanitize(arguments(own), groups=1)
    (message,) = messages(result)
    assert said in message and "coopMatLoadTensorNV" in result.frame["source"][0]
    assert not result.outputs["y"].any()


def test_a_matrix_that_is_skipped_leaves_the_bytes_missing(stripping):
    trace = stripping(shader_text(access(TILE))).trace(arguments(floats=4000), groups=1)
    assert trace.bytes is None and "an access to x" in str(trace)


def test_a_layout_is_followed_through_calls_arrays_branches_and_loops(stripping):
    functions = """tensorLayoutNV<2> lower(tensorLayoutNV<2> t, uint by) {
        return sliceTensorLayoutNV(t, by, 32, 0, 32); }
    void widen(inout tensorLayoutNV<2> t) { t = setTensorLayoutStrideNV(t, 40, 1); }"""
    body = """tensorLayoutNV<2> t[2];
    t[0] = SQUARE; t[1] = setTensorLayoutDimensionNV(t[0], 100, 32);
    tensorLayoutNV<2> u = t[p[0]];
    for (uint k = 0; k < p[1]; k++) u = lower(u, k);
    if (p[2] > 0) widen(u);
    coopMatLoadTensorNV(m, x, 0, u);"""
    shader = stripping(shader_text(body, functions))

    def found(*p):
        args = arguments(floats=1024) | {"p": np.resize(np.uint32(p), 40)}
        return "".join(messages(shader.sanitize(args, groups=1)))

    assert found(0, 1, 0) == ""
    assert "dimension 0 is 34, but it must be 0 to 31" in found(0, 3, 0)
    assert f"byte {4 * (37 * 40 + 32) - 1:,}," in found(1, 4, 1)


SHARED = "shared float s[1024];"
STORE, LOAD = (f"coopMat{verb}TensorNV(m, s, 0, SQUARE);" for verb in ("Store", "Load"))


@pytest.mark.parametrize(
    "body, kinds",
    [
        (f"{STORE} barrier(); y[i] = s[i * 7]; {LOAD}", []),
        (f"{STORE} y[i] = s[i * 7];", ["race"]),
        (f"s[i] = 1; barrier(); {LOAD}", ["uninitialized"]),
        ("coopMatStoreTensorNV(m, s, 4, SQUARE);", ["out_of_bounds"]),
        ("y[i] = 0; coopMatLoadTensorNV(m, y, 0, SQUARE);", ["race"]),
    ],
)
def test_races_and_unwritten_memory_are_found_in_tensors(stripping, body, kinds):
    result = stripping(shader_text(body, SHARED)).sanitize(arguments(), groups=1)
    assert list(result.frame["kind"]) == kinds and not result.unchecked


@pytest.mark.parametrize("rows, kinds", [(32, []), (31, ["race"])])
def test_workgroups_whose_tiles_overlap_race(stripping, rows, kinds):
    body = f"""tensorLayoutNV<2> t = setTensorLayoutDimensionNV(SQUARE, 200, 32);
    coopMatStoreTensorNV(m, x, 0, sliceTensorLayoutNV(t, gl_WorkGroupID.x * {rows}, 32, 0, 32));"""
    result = stripping(shader_text(body)).sanitize(arguments(), groups=4)
    assert list(result.frame["kind"]) == kinds and not result.unchecked


def test_a_tensor_may_be_reached_by_address(stripping):
    declarations = """layout(buffer_reference) buffer Floats { float f[]; };
    layout(push_constant) uniform A { Floats at; };"""
    shader = stripping(shader_text("coopMatLoadTensorNV(m, at.f, p[0], SQUARE);", declarations))
    args = arguments() | {"at": wb.buffer(np.ones(1024, "f4"))}
    assert shader.trace(args, groups=1).bytes == 4096 + 32
    moved = {"p": replace(TILE, start=4).state()}
    assert "reaches byte 4,111," in messages(shader.sanitize(args | moved, groups=1))[0]


def decoding(body):
    """Loads rows 2 to 33 and columns 32 to 63, in blocks of 16 elements and 18 bytes."""
    declarations = f"""layout(buffer_reference, buffer_reference_align = 2) buffer Block {{
        float16_t scale; uint8_t q[16]; }};
    layout(buffer_reference, buffer_reference_align = 2) buffer Packed {{ uint16_t h[9]; }};
    layout(buffer_reference, buffer_reference_align = 2) buffer Longer {{ uint16_t h[10]; }};
    float half_of(Packed own, uint at) {{ return float(own.h[at]); }}
    float decode(const in Block b, const in uint block[2], const in uint at[2]) {{ {body} }}"""
    return shader_text(
        """tensorLayoutNV<2> t = setTensorLayoutBlockSizeNV(createTensorLayoutNV(2), 1, 16);
        t = sliceTensorLayoutNV(setTensorLayoutDimensionNV(t, 40, 100), 2, 32, 32, 32);
        coopMatLoadTensorNV(m, x, 0, t, decode); coopMatStoreTensorNV(m, y, 0, SQUARE);""",
        declarations,
    )


BLOCKS = np.add.outer(np.arange(2, 34) * 7, [2, 3])
READS_ITS_BLOCK = "return b.q[at[1]] + half_of(Packed(b), 0);"


def test_a_decode_function_reads_whole_blocks(stripping):
    shader, floats = stripping(decoding(READS_ITS_BLOCK)), -(-(BLOCKS.max() + 1) * 18 // 4)
    assert shader.trace(arguments(floats=floats), groups=1).bytes == sector_bytes(BLOCKS, 18) + 4096
    (message,) = messages(shader.sanitize(arguments(floats=floats - 1), groups=1))
    assert f"reaches byte {BLOCKS.max() * 18 + 17:,}," in message


def test_blocks_that_the_decode_function_ignores_are_not_read(stripping):
    shader = stripping(decoding("return at[1];"))
    assert shader.trace(arguments(floats=4), groups=1).bytes == 4096


def test_what_else_a_decode_function_reads_is_checked_and_counted(stripping):
    shader = stripping(decoding("return x[gl_LocalInvocationIndex];"))
    assert shader.trace(arguments(floats=128), groups=1).bytes == 512 + 4096
    (message,) = messages(shader.sanitize(arguments(floats=127), groups=1))
    assert "the index is 127, but it must be 0 to 126" in message


def test_a_decode_function_that_may_leave_its_block_is_unchecked(stripping):
    shader = stripping(decoding("return float(Longer(b).h[9]);"))
    (gap,) = shader.sanitize(arguments(), groups=1).unchecked
    assert "x is reached by OpCooperativeMatrixLoadTensorNV" in gap
    assert shader.trace(arguments(), groups=1).bytes is None


def per_element(body):
    info = device().info
    need("cooperativeMatrixPerElementOperations" in info.features, "per-element operations")
    side = 8 if info.is_cpu else 16
    text = f"""layout(local_size_x = {info.subgroup_size}) in; shared float s[{side}];
    layout(binding = 0) buffer X {{ float x[]; }}; layout(binding = 1) buffer Y {{ float y[]; }};
    float f(const in uint r, const in uint c, const in float v) {{ uint e = r * {side} + c;
    {body}
    return v; }}
    void main() {{ coopmat<float, gl_ScopeSubgroup, {side}, {side}, gl_MatrixUseAccumulator> m;
    coopMatLoad(m, x, 0, {side}, 0); coopMatPerElementNV(m, m, f); coopMatStore(m, x, 0, {side}, 0); }}"""
    return compiled(text), {"x": np.arange(side**2, dtype="f4"), "y": np.zeros(side**2, "f4")}


def test_what_a_per_element_function_reaches_is_checked_and_counted():
    shader, args = per_element("for (uint k = 0; k <= r / 99; k++) y[e] = v;")
    result = shader.sanitize(args, groups=1)
    assert messages(result) == [] and (result.outputs["y"] == args["x"]).all()
    assert shader.trace(args, groups=1).bytes == 3 * args["x"].nbytes


@pytest.mark.parametrize(
    "body, kind",
    [("y[e + 1] = v;", "out_of_bounds"), ("y[0] = v;", "race"), ("y[e] = s[r];", "uninitialized")],
)
def test_faults_in_a_per_element_function_are_found(lavapipe, body, kind):
    shader, args = per_element(body)
    found = shader.sanitize(args, groups=1).frame
    assert list(found["kind"]) == [kind] and body in found["source"][0]


FLOAT = "gl_ComponentTypeFloat32NV"
ROWS, COLUMNS = (f"gl_CooperativeVectorMatrixLayout{each}MajorNV" for each in ("Row", "Column"))
VECTORS = """coopvecNV<float, 8> a = coopvecNV<float, 8>(1.0);
coopvecNV<float, 4> b = coopvecNV<float, 4>(1.0);"""


@pytest.mark.parametrize(
    "call, floats, end",
    [
        ("coopVecLoadNV(a, x, 64 * i)", np.add.outer(np.arange(128) * 16, range(8)), 2040),
        ("coopVecStoreNV(b, x, 64 * i + 16)", np.add.outer(np.arange(128) * 16, range(4, 8)), 2040),
        (
            f"coopVecMatMulNV(b, a, {FLOAT}, x, 64, {FLOAT}, 4, 8, {COLUMNS}, false, 64)",
            np.add.outer(np.arange(1, 9) * 16, range(4)),
            132,
        ),
        (
            f"coopVecMatMulAddNV(b, a, {FLOAT}, x, 0, {FLOAT}, x, 512, {FLOAT}, 4, 8, {ROWS}, false, 32)",
            [*range(32), *range(128, 132)],
            132,
        ),
    ],
    ids=["load", "store", "product", "bias"],
)
def test_cooperative_vectors_are_checked_and_counted(stripping, call, floats, end):
    shader = stripping(shader_text(f"{VECTORS} {call};"))
    assert shader.trace(arguments(floats=end), groups=1).bytes == sector_bytes(floats)
    (message,) = messages(shader.sanitize(arguments(floats=end - 1), groups=1, robust=True))
    assert f"reaches byte {4 * end - 1:,}," in message


def test_a_matrix_in_a_layout_of_the_driver_s_own_is_unchecked(stripping):
    optimal = "gl_CooperativeVectorMatrixLayoutInferencingOptimalNV"
    call = f"coopVecMatMulNV(b, a, {FLOAT}, x, 0, {FLOAT}, 4, 8, {optimal}, false, 0);"
    (gap,) = stripping(shader_text(VECTORS + call)).sanitize(arguments(), groups=1).unchecked
    assert "OpCooperativeVectorMatrixMulNV" in gap


@pytest.mark.parametrize("name", SLICES)
def test_a_driver_loads_what_the_model_says(whole, name):
    own = SLICES[name]
    used, _, items = own.elements(SIDE, SIDE)
    shader = whole(shader_text(access(own) + "coopMatStoreTensorNV(m, y, 0, SQUARE);"))
    result = shader.sanitize(arguments(own), groups=1)
    assert messages(result) == []
    assert (result.outputs["y"] == shader.run(arguments(own), groups=1)["y"]).all()
    assert (result.outputs["y"][used.ravel()] == items).all()
    nbytes = sector_bytes(items) + state_bytes(own) + 4096
    assert shader.trace(arguments(own), groups=1).bytes == nbytes


def test_a_driver_skips_a_load_that_leaves_its_layout(whole):
    own = replace(TILE, offsets=(33, 0))  # It stays inside the buffer.
    shader = whole(shader_text(access(own) + "coopMatStoreTensorNV(m, y, 0, SQUARE);"))
    result = shader.sanitize(arguments(own), groups=1)
    assert "dimension 0 is 64" in messages(result)[0] and not result.outputs["y"].any()


@pytest.mark.parametrize(
    "body, more", [(READS_ITS_BLOCK, 0), ("return b.q[0] + p[block[0]];", P_BYTES)]
)
def test_a_driver_decodes_as_before_and_all_that_it_reads_counts(whole, body, more):
    shader = whole(decoding(body))
    result = shader.sanitize(arguments(), groups=1)
    assert messages(result) == []
    assert (result.outputs["y"] == shader.run(arguments(), groups=1)["y"]).all()
    assert shader.trace(arguments(), groups=1).bytes == sector_bytes(BLOCKS, 18) + more + 4096


def test_an_index_outside_its_block_s_array_is_found(whole):
    shader = whole(decoding("return b.q[at[1] + 1];"))  # It stays inside the buffer.
    (message,) = messages(shader.sanitize(arguments(), groups=1))
    assert "the index is 16, but it must be 0 to 15" in message
