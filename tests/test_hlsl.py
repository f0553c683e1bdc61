"""HLSL goes through Slang, and keeps the names, bindings and offsets that glslang gives it."""

import numpy as np
import pytest

import workbench as wb
from tests.support import write
from workbench.compiler.front_ends import FrontEnds
from workbench.compiler.requests import RejectedError
from workbench.compiler.shaderc import Shaderc
from workbench.kernel.kernel import build_of, interface_of
from workbench.toolchain.search import compiler_parts

RESULT = "RWStructuredBuffer<float> result;"


def text(declarations, body, threads=1):
    main = f"[numthreads({threads}, 1, 1)] void main(uint3 id : SV_DispatchThreadID)"
    return f"{declarations}\n{main} {{\n{body}\n}}\n"


def hlsl(declarations, body, threads=1, **how):
    shader = wb.compile(text(declarations, body, threads), language="hlsl", **how)
    assert build_of(shader).compiler.startswith("Slang"), shader.warnings
    return shader


def without_slang(shader):
    glslang = Shaderc(compiler_parts().shaderc[0])
    return FrontEnds(lambda: glslang, lambda: None, None).compile(build_of(shader).unit)


def members(kind, path=""):
    """Each member's place, whatever the nesting."""
    if hasattr(kind, "members"):
        for each in kind.members:
            yield f"{path}.{each.name}", each.offset
            yield from members(each.type, f"{path}.{each.name}")
    elif hasattr(kind, "element"):
        yield f"{path}[]", kind.stride
        yield from members(kind.element, f"{path}[]")
    elif hasattr(kind, "row_major"):
        yield f"{path}:", (kind.rows, kind.columns, kind.stride, kind.row_major)


def outline(shader):
    found = interface_of(shader)
    bound = {
        (each.name, each.set, each.binding, each.kind, each.count, each.writable): dict(
            members(each.variables[0].type)
        )
        for each in found.bindings
        if each.used
    }
    return bound, found.push and dict(members(found.push.type))


SAME_AS_GLSLANG = {
    "registers": (
        "StructuredBuffer<float> a : register(t3); RWStructuredBuffer<float> b : register(u1, space2);",
        "b[0] = a[0];",
    ),
    "registers that collide": (
        """Texture2D<float> t : register(t0); SamplerState s : register(s0);
        cbuffer C : register(b0) { float k; }; RWStructuredBuffer<float> b : register(u0);
        RWTexture2D<float> i : register(u1); ByteAddressBuffer raw : register(t1);
        Buffer<float> line_ : register(t2); RWBuffer<float> written : register(u2);""",
        """b[0] = t.SampleLevel(s, 0, 0) * k + raw.Load(0) + line_[0];
        i[id.xy] = 1; written[0] = 1;""",
    ),
    "no registers": (
        "StructuredBuffer<float> unused, a; float gain; cbuffer C { float k; }; float2 shift;"
        + RESULT,
        "result[0] = k * gain + a[0] + shift.y;",
    ),
    "some registers": (
        "StructuredBuffer<float> a; StructuredBuffer<float> b : register(t0);"
        "StructuredBuffer<float> unused : register(t1);" + RESULT,
        "result[0] = a[0] + b[0];",
    ),
    "Vulkan's bindings": (
        "[[vk::binding(4, 1)]] StructuredBuffer<float> a : register(t0);"
        "[[vk::binding(2)]] RWStructuredBuffer<float> b : register(u0);",
        "b[0] = a[0];",
    ),
    "arrays": (
        "Texture2D<float> t[3] : register(t1); RWByteAddressBuffer raw; " + RESULT,
        "result[0] = t[1][id.xy]; raw.Store(0, 1);",
    ),
    "packing": (
        """struct S { float x; float2 y; };
        cbuffer C { float a; float3 b; float2 c; float d[2]; float e; S s; float f; S t[2]; float g;
            float3x2 m; float h; row_major float2x3 n; float2 i; bool yes; double wide; };"""
        + RESULT,
        "result[0] = a + e + f + g + h + i.x;",
    ),
    "stated offsets": (
        "cbuffer C { float a : packoffset(c1.y); float2 b : packoffset(c2); };" + RESULT,
        "result[0] = a + b.x;",
    ),
    "a name that has a stated offset elsewhere": (
        "cbuffer C { float a : packoffset(c1); }; struct S { float q; float3 a; };"
        "StructuredBuffer<S> s;" + RESULT,
        "result[0] = a + s[0].a.x;",
    ),
    "a binding before another attribute": (
        '[[vk::binding(5)]] [[vk::image_format("r32f")]] RWTexture2D<float> t;',
        "t[id.xy] = 1;",
    ),
    "a name that an attribute has too": (
        "[[vk::binding(5)]] " + RESULT + "StructuredBuffer<float> a, binding;",
        "result[0] = a[0] + binding[0];",
    ),
    "bytes, however they are accessed": (
        "ByteAddressBuffer a : register(t0), b : register(t1); RWByteAddressBuffer c;",
        "c.Store4(0, a.Load4(0) + b.Load2(8).x); c.Store(16, -1);",
    ),
    "rows first, by a pragma": (
        "#pragma pack_matrix(row_major)\ncbuffer C { float2x4 m; column_major float4x2 n; };"
        + RESULT,
        "result[0] = m[0][1] + n[1][0];",
    ),
    "a pragma that is not in effect": (
        "#if 0\n#pragma pack_matrix(row_major)\n#endif\ncbuffer C { float2x4 m; };" + RESULT,
        "result[0] = m[0][1];",
    ),
    "structures": (
        """struct P { float mass; float3 at; float2 uv; float w[3]; float2x2 m; float z; };
        StructuredBuffer<P> p; StructuredBuffer<float3> v; ConstantBuffer<P> c;"""
        + RESULT,
        "result[0] = p[1].z + v[1].x + c.z;",
    ),
    "push constants": (
        "struct P { float a; float3 b; float2 c; }; [[vk::push_constant]] ConstantBuffer<P> p;"
        + RESULT,
        "result[0] = p.a + p.b.x + p.c.x;",
    ),
    "a cbuffer of push constants": (
        "[[vk::push_constant]] cbuffer P { float a; float2 b; };" + RESULT,
        "result[0] = a + b.x;",
    ),
    "loose uniforms": (
        "float a; float3 b; uniform float2 c; float d[2]; float e;" + RESULT,
        "result[0] = a + b.x + c.x + d[1] + e;",
    ),
    "short types": (
        "cbuffer C { half a; min16float2 b; min16int c; }; RWStructuredBuffer<half> result;",
        "result[0] = a + b.x + c;",
    ),
}


@pytest.mark.parametrize("case", SAME_AS_GLSLANG)
def test_the_interface_is_the_one_that_glslang_gives(case):
    shader = hlsl(*SAME_AS_GLSLANG[case])
    assert outline(shader) == outline(wb.compile(without_slang(shader).module))


PAIR = "struct S { float a; int b; };"
RIGHT_IN_SLANG = {
    "a loop's variable": ("", "int i = 7; { for (int i = 0; i < 3; i++) {} result[0] = i; }", 7),
    "a struct of zeros": (PAIR, "S s = (S)0; result[0] = s.b + 1;", 1),
    "a function of its own": (
        "static float g = 1; void twice(inout float x) { x *= 2; } void more() { twice(g); }",
        "more(); result[0] = g;",
        2,
    ),
    "a double's exact literal": ("", "double d = 0.5; result[0] = d * 0.5L * 4.0f;", 1),
    "a bracketed zero": (PAIR, "S s = (S)(0); result[0] = s.b + 1;", 1),
    "no cast at all": ("", "int intensity[1] = {2}; result[0] = (intensity[0]) - 1;", 1),
    "a byte buffer's namesake": (
        "struct W { RWByteAddressBuffer result; };",
        "result[0] = 0.5;",
        0.5,
    ),
    "a half's literal": ("", "result[0] = 2049.0h;", 2049),
    "glslang's macro": ("", "result[0] = VULKAN;", 100),
    "a remainder": ("", "result[0] = fmod(result[0] - 7.5, 2.0);", -1.5),
}
ONLY_RIGHT_IN_GLSLANG = {
    "a struct filled": (PAIR, "S s = (S)-1; result[0] = s.b;", -1),
    "by another name": (PAIR + "typedef S T;", "T s = (T)(result[0] + 2); result[0] = s.b;", 2),
    "as a call": (PAIR, "S s = S(2); result[0] = s.b;", 2),
    "in a call's call": (PAIR, "result[0] = S(max(1, 2)).b;", 2),
    "a function that Slang has too": (
        "float3 fract(float3 v) { return v - trunc(v); }",
        "result[0] = fract(result[0] - 0.25).x;",
        -0.25,
    ),
    "a double's literal": ("", "double d = 16777217.0; result[0] = d - 16777216;", 1),
    "an output that is read meanwhile": (
        "static float g = 1; float get() { return g; } void set(out float x) { x = 5; x += get(); }",
        "set(g); result[0] = g;",
        6,
    ),
    "a crash": ("", "result[0] = dst(float4(1, 2, 3, result[0]), float4(5, 6, 7, 8)).y;", 12),
    "of no name": ("typedef struct { float a; int b; } S;", "S s = (S)3; result[0] = s.b;", 3),
}


@pytest.mark.parametrize("case", [*RIGHT_IN_SLANG, *ONLY_RIGHT_IN_GLSLANG])
def test_the_source_means_what_it_does_in_hlsl(case):
    declarations, body, value = (RIGHT_IN_SLANG | ONLY_RIGHT_IN_GLSLANG)[case]
    shader = wb.compile(text(f"{declarations}\n{RESULT}", body), language="hlsl")
    assert shader.run({"result": [0.0]}, groups=1)["result"] == [value]
    assert ("deprecated" in shader.warnings) == (case in ONLY_RIGHT_IN_GLSLANG)


@pytest.mark.parametrize(
    ("before", "after", "value"),
    [
        ("ROW_MAJOR", "row_major", 2),
        ("column_major", "row_major", 2),
        ("row_major", "column_major", 3),
    ],
)
def test_a_matrix_is_packed_as_the_pragma_before_its_use_says(before, after, value):
    declarations = (
        f"#pragma pack_matrix({before})\ntypedef float2x2 M;\n#pragma pack_matrix({after})\n"
        "struct S { M m; }; StructuredBuffer<S> a;"
    )
    shader = wb.compile(text(declarations + RESULT, "result[0] = a[0].m[0][1];"), language="hlsl")
    args = {"a": np.float32([1, 2, 3, 4]).tobytes(), "result": [0.0]}
    assert shader.run(args, groups=1)["result"] == [value]


def test_an_unused_byte_buffer_keeps_its_number():
    source = text("ByteAddressBuffer unused : register(t0);" + RESULT, "result[0] = 1;")
    shader = wb.compile(source, language="hlsl")
    assert shader.bindings.set_index("name")["binding"]["result"] == 1


@pytest.mark.parametrize(
    "body", ["float a[4] = (float[4])2;", "S s = (S)1; result[0] = WavePrefixSum(s.b);"]
)
def test_what_neither_compiler_gets_right_is_refused(body):
    with pytest.raises(wb.CompileError, match="only the first member"):
        hlsl(PAIR + RESULT, body)


@pytest.mark.parametrize(("store", "word"), [("Store", 2), ("Store<float>", 0x40200000)])
def test_a_float_is_stored_as_bits_only_when_the_source_says_so(store, word):
    source = text("typedef RWByteAddressBuffer Raw; Raw raw;", f"float x = 2.5; raw.{store}(0, x);")
    shader = wb.compile(source, language="hlsl")
    assert list(shader.bindings["name"]) == ["raw"]
    assert shader.run({"raw": np.uint32([0])}, groups=1)["raw"] == [word]


def test_an_image_has_32_bits_unless_its_data_says_otherwise(tmp_path):
    halved = hlsl("RWTexture2D<unorm float> t;", "t[id.xy] = t[id.xy] * 0.5;")
    assert halved.run({"t": np.float32([[0.3]])}, groups=1)["t"] == np.float32(0.15)
    added = hlsl("RWTexture2D<uint> t;", "t[id.xy] += 200;")
    for each in (added, wb.load(added.save(tmp_path / "k.spv"))):
        with pytest.raises(wb.ArgumentError, match="300, which overflows uint8"):
            each.run({0: np.uint8([[100]])}, groups=1)


def test_a_counter_follows_its_buffer():
    shader = hlsl(
        "AppendStructuredBuffer<float> list; StructuredBuffer<float> a;", "list.Append(a[0]);"
    )
    assert list(shader.bindings["name"]) == ["list", "list@count", "a"]
    outputs = shader.run({"list": [0, 0, 0], "@count": 1, "a": [5]}, groups=1)
    assert list(outputs["list"]) == [0, 5, 0]
    assert outputs["@count"] == 2


def test_what_only_glslang_takes_still_compiles_with_a_warning():
    shader = wb.compile(text("const float k = 3;" + RESULT, "result[0] = k;"), language="hlsl")
    assert "deprecated" in shader.warnings and "static" in shader.warnings
    assert shader.run({"result": [0.0]}, groups=1)["result"] == [3]


def test_uniform_parameters_of_the_entry_point():
    source = RESULT + "[numthreads(1, 1, 1)] void main(uniform float a) { result[0] = a; }"
    shader = wb.compile(source, language="hlsl")
    assert outline(shader) == outline(wb.compile(without_slang(shader).module))
    assert shader.run({"a": 4, "result": [0.0]}, groups=1)["result"] == [4]


def test_prefix_operations_leave_out_the_lane_itself():
    shader = hlsl(
        "RWStructuredBuffer<uint> v;",
        "v[id.x] = WavePrefixSum(10) + WavePrefixCountBits(true);",
        threads=4,
    )
    assert list(shader.run({"v": [0] * 4}, groups=1)["v"]) == [0, 11, 22, 33]
    with pytest.raises(wb.SetupError, match=r"WavePrefix .* extra"):
        without_slang(shader)


@pytest.mark.parametrize("order", ["", "row_major", "column_major"])
@pytest.mark.parametrize("optimize", ["none", "performance"])
def test_matrices_are_rows_by_columns(order, optimize, tmp_path):
    shader = hlsl(
        f"struct M {{ {order} float2x3 m; }}; StructuredBuffer<M> a; " + RESULT,
        "float2 v = mul(a[0].m, float3(1, 10, 100)); result[0] = v.x; result[1] = v.y;",
        optimize=optimize,
    )
    matrix = np.float32([[1, 2, 3], [4, 5, 6]])
    saved = [wb.load(shader.save(tmp_path / name)) for name in ("k.spv", "k.spvasm")]
    for each in (shader, *saved, wb.compile(shader.disassembly, language="spvasm")):
        assert list(each.run({0: [(matrix,)], 1: [0.0, 0.0]}, groups=1)[1]) == [321, 654]


@pytest.mark.parametrize("texel", ["float4", "unorm float4"])
@pytest.mark.parametrize("dtype", [np.uint8, np.float16])
def test_an_image_has_the_format_of_its_texture(texel, dtype):
    shader = hlsl(f"RWTexture2D<{texel}> image;", "image[id.xy] = 1 - image[id.xy];")
    white = 255 if dtype == np.uint8 else 1
    image = wb.Texture(np.array([[[white, 0, 0, white]]], dtype))
    shader.run({"image": image}, groups=1)
    assert list(image.numpy().ravel()) == [0, white, white, 0]


def test_atomics_on_one_image_leave_another_its_format():
    shader = hlsl(
        "RWTexture2D<uint> count; RWTexture2D<float4> image;",
        "InterlockedAdd(count[uint2(0, 0)], 2); image[id.xy] = 1;",
    )
    image = wb.Texture(np.zeros((1, 3, 4), np.uint8), format="rgba8")
    assert shader.run({"count": np.uint32([[1]]), "image": image}, groups=3)["count"] == 7
    assert (image.numpy() == 255).all()


def test_16_bit_types_are_an_option(tmp_path):
    parts = "RWStructuredBuffer<half> v;", "v[0] += 1;"
    assert hlsl(*parts).run({"v": np.float32([2048])}, groups=1)["v"] == 2049
    narrow = hlsl(*parts, hlsl_16bit=True)
    for each in (narrow, wb.load(narrow.save(tmp_path / "k.hlsl"))):
        assert each.run({"v": np.float32([2048])}, groups=1)["v"] == 2048
    with pytest.raises(wb.ArgumentError, match="for HLSL"):
        wb.compile("void main() {}", hlsl_16bit=True)


def test_registers_from_macros_and_templated_loads():
    shader = hlsl(
        """#define AT(kind, n) register(kind##n)
        ByteAddressBuffer raw : AT(t, 0); RWStructuredBuffer<float> result : AT(u, 0);""",
        "result[0] = raw.Load<float>(4);",
    )
    assert list(shader.bindings["binding"]) == [0, 100]
    args = {"raw": np.float32([1, 2.5]).tobytes(), "result": [0.0]}
    assert shader.run(args, groups=1)["result"] == [2.5]


def test_the_only_entry_point_needs_no_name():
    one = RESULT + "[numthreads(1, 1, 1)] void CSMain() { result[0] = 1; }"
    two = one + "[numthreads(1, 1, 1)] void Other() { result[0] = 2; }"
    for source, entry, value in [(one, None, 1), (two, "Other", 2)]:
        shader = wb.compile(source, language="hlsl", entry=entry)
        assert shader.run({"result": [0.0]}, groups=1)["result"] == [value]
    with pytest.raises(wb.CompileError, match=r"entry=.*CSMain, Other"):
        wb.compile(two, language="hlsl")
    with pytest.raises(wb.CompileError, match="Missing"):
        wb.compile(two, language="hlsl", entry="Missing")


def test_the_command_line_takes_an_entry_point(cli, tmp_path, radv):
    entries = (f"[numthreads(1, 1, 1)] void {name}() {{ result[0] = 1; }}" for name in "AB")
    write(tmp_path, {"k.hlsl": RESULT + "".join(entries)})
    assert cli("inspect", "k.hlsl", "-t", radv, "--entry", "B")[0] == 0
    assert "There are: A, B" in cli("inspect", "k.hlsl", "-t", radv)[1]


def test_an_error_shows_its_line_in_an_include(tmp_path):
    files = {"k.hlsl": text('#include "part.hlsli"', ""), "part.hlsli": "\nint f() { return no; }"}
    with pytest.raises(wb.CompileError, match=r"part.hlsli:2: error: .*\n(.*\n)*> +2 \| int f"):
        wb.load(write(tmp_path, files) / "k.hlsl")


@pytest.mark.parametrize("target_env", ["vulkan1.0", "vulkan1.1", "vulkan1.3"])
def test_every_target_environment(target_env):
    shader = hlsl(RESULT, "result[0] = 3;", target_env=target_env)
    assert shader.run({"result": [0.0]}, groups=1)["result"] == [3]


def test_without_slang_glslang_compiles_it_and_says_so():
    shader = hlsl("", "")
    assert "deprecated" in without_slang(shader).warnings
    source = RESULT + "[numthreads(1, 1, 1)] void other() { result[0] = 1; }"
    named = wb.compile(source, language="hlsl")
    with pytest.raises(RejectedError, match=r"entry=|Entry point not found"):
        without_slang(named)
