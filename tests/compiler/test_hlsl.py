"""HLSL goes through Slang, and keeps the names, bindings and offsets that glslang gives it."""

import numpy as np
import pytest

import workbench as wb
from tests.support import write
from workbench.compiler.requests import Action, Request
from workbench.compiler.service import CompileService
from workbench.shader.provenance import of_shader
from workbench.toolchain.search import compiler_parts

RESULT = "RWStructuredBuffer<float> result;"


def text(declarations, body, threads=1):
    main = f"[numthreads({threads}, 1, 1)] void main(uint3 id : SV_DispatchThreadID)"
    return f"{declarations}\n{main} {{\n{body}\n}}\n"


def hlsl(declarations, body, threads=1, **how):
    shader = wb.compile(text(declarations, body, threads), language="hlsl", **how)
    assert shader.build.compiler.startswith("Slang"), shader.warnings
    return shader


def by_glslang(declarations, body, threads=1, **how):
    shader = wb.compile(text(declarations, body, threads), language="hlsl-glslang", **how)
    assert not shader.build.compiler.startswith("Slang")
    return shader


def result_of(shader):
    return shader.run({"result": [0.0]}, groups=1)["result"][0]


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
    found = shader.interface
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
    "arrays of matrices that state their order": (
        """typedef float2x3 M; struct S { row_major M a[2][3], b; float c; };
        StructuredBuffer<S> s; row_major matrix<float, 2, 4> loose[2];
        cbuffer C { row_major float3x4 bones[2]; float k; float3x4 plain[2]; float j; };"""
        + RESULT,
        "result[0] = bones[1][0][1] + k + j + s[0].c + loose[1][0][1];",
    ),
    "an array that departs from the pragma": (
        "#pragma pack_matrix(row_major)\n"
        "cbuffer C { float2x4 m[2]; column_major float2x4 n[2]; float k; };" + RESULT,
        "result[0] = m[1][0][1] + n[1][1][0] + k;",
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


@pytest.mark.quick
@pytest.mark.parametrize("case", SAME_AS_GLSLANG)
def test_the_interface_is_the_one_that_glslang_gives(case):
    parts = SAME_AS_GLSLANG[case]
    assert outline(hlsl(*parts)) == outline(by_glslang(*parts))


PAIR = "struct S { float a; int b; };"
RIGHT = {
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
    "a function that Slang has too": (
        "float3 fract(float3 v) { return v - trunc(v); }",
        "result[0] = fract(result[0] - 0.25).x + fmod(-7.5, 2.0);",
        -1.75,
    ),
    "an intrinsic's name for a struct": (
        PAIR + "float max(S s) { return s.a; }",
        "S s = {3, 0}; result[0] = max(max(s), 2.0);",
        3,
    ),
    "a float's literal beside a double": (
        "",
        "double d = result[0] + 2; float f = (result[0] + 10) * 0.1; result[0] = d * f;",
        2,
    ),
    "an output that is read meanwhile": (
        "static float g = 1; float get() { return g; } void set(out float x) { x = 5; x += get(); }",
        "set(g); result[0] = g;",
        6,
    ),
    "one variable for two outputs": (
        "void add(inout vector<float, 2> a, inout float2 b) { a += 1; if (a.x > 0) { b += 10; return; } }",
        "float2 v[2] = {0, 0, 0, 0}; add(v[id.x], v[id.y]); result[0] = v[0].x;",
        10,
    ),
    "a method's output": (
        "struct T { float a; void set(out float x) { x = 5; x += a; } };",
        "T t = {1}; t.set(t.a); result[0] = t.a;",
        6,
    ),
    "an intrinsic that Slang crashes on": (
        "",
        "result[0] = dst(float4(1, 2, 3, result[0]), float4(5, 6, 7, 8)).y;",
        12,
    ),
    "integers that meet floats": (
        "#define HALVE(x) x *= 0.5\nstruct T { uint3 v[2]; };",
        """int a = 8; HALVE(a); a /= 0.5; a -= 0.5; a += -0.5; a %= 3.5;
        T t; t.v[1] = 40; if (a > 0) t.v[1].yz *= float2(0.5, 0.25); result[0] = a + t.v[1].z;""",
        12,
    ),
    "the right side comes first": (
        "static int a = 2; float grow() { a = 8; return 0.5; }",
        "if (id.x == 0) a *= grow(); else a = 0; result[0] = a;",
        4,
    ),
    "an int divided by a uint": ("", "int a = -8; a /= 1u << 30; result[0] = a;", 3),
    "harmless divisions whose left side counts": (
        "uint at(uint k) { uint j = 2 * k; return j; }",
        """int i = 0, a[1] = {-8}; uint u[1] = {9}; result[0] = 12; result[at(id.x)] /= 2u;
        a[at(0)] /= 2; u[i++] %= 5u; result[0] += a[0] + int(u[0]) + i;""",
        7,
    ),
    "a cast that changes nothing": (PAIR, "S s = {1, 2}; result[0] = ((S)s).b;", 2),
    "an unsigned int": ("", "unsigned int2 a = -1; result[0] = a.y >> 31;", 1),
    "a helper with a local size": (
        "[numthreads(4, 1, 1)] int f() { return 3; }",
        "result[0] = f();",
        3,
    ),
    "a complement": (
        "enum E { one = 1 };",
        "bool2 b = result[0] == 0; result[0] = (~b).x + ~true + int(~0u >> 31) + int(~E::one);",
        -5,
    ),
    "statics without a value": (
        PAIR
        + """static float g, h = 2, k[2]; static S s; static vector<uint, 2> v;
        enum E { none }; static E e; static float2x2 m; static groupshared int shared_;
        static int count() { static int n; return ++n; }""",
        """count(); g += h; k[id.x]++; s.b++; v.y++;
        result[0] = count() + g + k[0] + s.b + v.y + int(e) + m[id.x][1];""",
        7,
    ),
    "constant counts beyond the width": (
        "static const uint B = 32; static const uint NONE = (1u << B) - 1;"
        "uint mask(uint b) { return (1u << b) - 1; }",
        """uint x = id.x + 10; if (x > 0) x <<= B + 1;
        result[0] = (x >> B) + (1 << 33) + NONE + mask(32) + (1 << 34 >> 33 << 1u);""",
        26,
    ),
    "a count that unrolling makes constant": (
        "",
        "[unroll] for (uint i = 31; i < 34; i++) result[0] += (id.x + 8) >> i;",
        12,
    ),
    "shifts of 64 bits": (
        "typedef uint64_t Wide; StructuredBuffer<vector<uint, 2>> unused;",
        "Wide w = id.x + 1; w <<= 40; result[0] = (w >> 38 + id.x) + (w << 1 >> 104) + (1ull << 65);",
        8,
    ),
    "shifts among comparisons and in sizes": (
        "static const int N = 2; groupshared float g[1 << N];",
        """g[3] = (id.x + 1) < 8 >> N ? 1 << N : 0; int2 v = int2(8, 16) >> int2(33, N);
        switch (v.x) { case 1 << N: result[0] = g[3] + v.y; }""",
        8,
    ),
    "a local array beside one that states its order": (
        "cbuffer C { row_major float2x2 m[2]; }; void set(out float2x2 x) { x = 3; }",
        "float2x2 own[2]; set(own[1]); result[0] = own[1][0][0];",
        3,
    ),
    "DXC's macros": (
        "#if __HLSL_VERSION >= 2021 && __SHADER_TARGET_STAGE == __SHADER_STAGE_COMPUTE\n"
        "#if defined(__spirv__) && __SHADER_STAGE_PIXEL != __SHADER_TARGET_STAGE\n"
        "#ifndef __HLSL_ENABLE_16_BIT\n#define V __SHADER_TARGET_MAJOR\n#endif\n#endif\n#endif",
        "result[0] = V;",
        6,
    ),
    "bools that meet integers": (
        "",
        """bool a = id.x == 0, b = a, c = a, d = a; bool2 v = a; a &= 2; b ^= 2; c += -1; d &= b;
        v &= int2(1, 2); result[0] = a + 2 * b + 4 * c + 8 * d + 16 * v.x + 32 * v.y;""",
        26,
    ),
    "the size of a bool": (
        "struct T { bool f, g; float a; }; static const uint N = sizeof(T);",
        "bool3 v; result[0] = sizeof(bool) + 10 * N + 1000 * sizeof(v) + sizeof(float);",
        12128,
    ),
    "bools in order": (
        "",
        """bool4 a = id.x < uint4(0, 0, 1, 1), b = id.x < uint4(0, 1, 0, 1); int4 k = {1, 2, 4, 8};
        result[0] = dot(k, int4(a < b) + 16 * int4(a > b) + 256 * int4(a <= b) + 4096 * int4(a >= b));
        result[0] += 65536 * max(a.x, b.y);""",
        0x1DB42,
    ),
    "casts to shorter vectors": (
        "float4 four() { return float4(1, 2, 3, 4); }",
        """float4 v[1] = {four()}; int2 p = (int2)id + 1; float3 w = (float3)-v[id.x] * sizeof(float) / 2;
        result[0] = p.y + w.z + ((float2)(int3)four()).y + (float)(v[0] + 9) + ((float2)3).y;""",
        10,
    ),
    "conditions that fit": (
        "#define N (1 << 20)\n#if defined(NO) || N < 0\n#error\n#elif N * 2 > N && defined N\n"
        "#define V 1\n#elif 0xFFFFFFFF > 0\n#endif",
        "result[0] = V;",
        1,
    ),
}
# The fault is on the line of "HERE".
REFUSED = {
    "a struct filled": (PAIR, "S s = (S)-1; // HERE", "Set each member"),
    "by another name": (
        PAIR + "typedef S T;",
        "T s =\n(T)(result[0] + 2); // HERE",
        "first member",
    ),
    "in a macro": (PAIR + "\n#define ALL(x) \\\n S(x)", "ALL(max(1, 2)); // HERE", "first member"),
    "of no name": ("typedef struct { float a; int b; } S;", "S s = (S)3; // HERE", "first member"),
    "an array filled": ("", "float a[4] = (float[4])2; // HERE", "first member"),
    "a constant that is a uniform": ("const float k = 3; // HERE", "", "static const"),
    "an intrinsic's name": ("float frac(int v) { return 1; } // HERE", "frac(1.5);", "Rename"),
    "a double's literal": (
        "",
        "float f = result[0] * 0.3;\ndouble d = f; d *= 0.1; // HERE\nresult[0] = d;",
        "0.1L",
    ),
    "one that is folded": ("", "double d = 16777217.0; result[0] = d - 16777216; // HERE", "0L"),
    "a left side that counts": ("", "int i = 0, a[2]; a[i++] *= 0.5; // HERE", "a = a * b"),
    "an int that counts, divided by a uint": (
        "typedef int2 Pair;",
        "int i = 0; Pair a[2]; a[i++] /= 1u << 30; // HERE",
        "a = a / b",
    ),
    "a remainder at a call": (
        "RWStructuredBuffer<int> v; uint at(uint k) { uint j = 2 * k; return j; }",
        "result[at(0)] /= 3u;\nv[at(id.x)] %= 3u; // HERE",
        "a = a % b",
    ),
    "a division inside an expression": (
        "static uint n = 1; uint next() { return ++n; }",
        "int a = -8; result[0] = a /= next(); // HERE",
        "a = a / b",
    ),
    "two orders of matrices": (
        "float2x2 m;\n#pragma pack_matrix(ROW_MAJOR) // HERE\nfloat2x2 n;",
        "",
        "write row_major",
    ),
    "a float among bytes": (
        "RWByteAddressBuffer raw;",
        "raw.Store(0, 1);\nraw.Store(4, result[0]); // HERE\nraw.Store(8, id.x);",
        "Store<float>",
    ),
    "an order before an array's type": (
        "typedef float2x2 Two[2];\ncbuffer C { row_major Two m; }; // HERE",
        "",
        "in the typedef",
    ),
    "arrays of both orders": (
        "cbuffer C { row_major float2x2 a[2]; float2x2 b[2]; };",
        "float2x2 copy[2] = a; // HERE",
        "each matrix by itself",
    ),
    "a template": ("template <typename T> // HERE\nT same(T a) { return a; }", "", "overload"),
    "a vector cut short": ("", "uint2 p = id; // HERE", "swizzle"),
    "an enum's bare name": ("enum E { one, two };", "int k = two; // HERE", "E::two"),
    "a method that sets": ("struct T { int a;\nvoid set() { a = 1; } }; // HERE", "", "[mutating]"),
    "an octal condition": ("#if 010 == 8 // HERE\n#endif", "", "decimal"),
    "a wide condition": ("#define N 65536\n#if 0\n#elif N * N > 0 // HERE\n#endif", "", "is true"),
    "an unsigned condition": ("#if -1 < 0u // HERE\n#endif", "", "is false"),
}


def assert_refused_at_its_line(source, language, cure):
    with pytest.raises(wb.CompileError) as caught:
        wb.compile(source, language=language)
    assert caught.value.line == source.partition("HERE")[0].count("\n") + 1, caught.value
    assert cure in str(caught.value)


@pytest.mark.parametrize("case", RIGHT)
def test_the_source_means_what_it_does_in_hlsl(case):
    declarations, body, value = RIGHT[case]
    assert result_of(hlsl(f"{declarations}\n{RESULT}", body)) == value


@pytest.mark.quick
@pytest.mark.parametrize("case", REFUSED)
def test_what_slang_would_get_wrong_is_refused_at_its_line(case):
    declarations, body, cure = REFUSED[case]
    assert_refused_at_its_line(text(f"{declarations}\n{RESULT}", body), "hlsl", cure)


@pytest.mark.parametrize("frontend", ["shaderc", "glslc"])
def test_what_glslang_would_get_wrong_is_refused_at_its_line(frontend):
    halving = (
        "int a = 8; a += id.x;\nresult[int(a * 0.1)] *= 0.5;\na *= 0.5; // HERE\nresult[1] -= a;"
    )
    with wb.option_context("compiler", "frontend", frontend):
        assert_refused_at_its_line(text(RESULT, halving), "hlsl-glslang", "a = a * b")
        wide = text("#if (1 << 31) > 0 // HERE\n#endif", "")
        assert_refused_at_its_line(wide, "hlsl-glslang", "is true")
        scan = text(RESULT, "result[id.x] = WavePrefixSum(1.0); // HERE")
        assert_refused_at_its_line(scan, "hlsl-glslang", "lane itself")


def recorded(folder, source, flags=""):
    command = f"slangc k.hlsl -entry main -stage compute -target spirv {flags} -o k.spv"
    write(folder, {"k.hlsl": source, "commands": command})
    return wb.Registry().load_library(folder, commands="commands")["k"]


WRONG_BY_SLANGC = {
    "an integer halved": ("", "int a = id.x + 8;\na *= 0.5; // HERE\nresult[0] = a;", "a = a * b"),
    "an int divided by a uint": ("", "int a = id.x - 8; result[0] = a /= 3u; // HERE", "a = a / b"),
    "a bool masked": ("", "bool b = id.x == 0; b &= 2; result[0] = b; // HERE", "a = a & b"),
    "a complement": ("", "uint u = ~id.x;\nresult[0] = ~(u > 0); // HERE", "!b"),
    "bools in order": (
        "",
        "result[0] = id.x < 3;\nresult[1] = (id.x > 0) > (id.y > 0); // HERE",
        "to int",
    ),
    "a shift": ("static const uint B = 32;", "result[0] = id.x >> B; // HERE", "& 31"),
    "a size": ("struct T { bool f, g; };", "result[0] = sizeof(T); // HERE", "Write 8"),
    "a static": ("static float g; // HERE\nvoid f() { g += 1; }", "f(); result[0] = g;", "initial"),
    "a static that may be unset": (
        "static int g; // HERE",
        "if (id.x) g = 1; result[0] = g;",
        "initial",
    ),
    "a local static": ("", "static int n; // HERE\nn = n + 1; result[0] = n;", "initial"),
    "an array's order": (
        "cbuffer C { row_major float2x4 m[2]; }; // HERE",
        "result[0] = m[1][0][1];",
        "typedef row_major float2x4",
    ),
    "a pragma": (
        "#pragma pack_matrix(row_major) // HERE\ncbuffer C { float2x4 m; };",
        "result[0] = m[0][1];",
        "-matrix-layout-row-major",
    ),
    "a function that Slang has too": (
        "float3 fract(float3 v) { return v - trunc(v); } // HERE",
        "result[0] = fract(result[0] - 0.25).x;",
        "Rename",
    ),
    "one variable for two outputs": (
        "void f(inout float a, inout float b) { a = 1; b += 2; } // HERE",
        "float x = 5; f(x, x); result[0] = x;",
        "a copy",
    ),
    "a loop's variable": (
        "",
        "int i = 7; {\nfor (int i = 0; i < 3; i++) {} // HERE\nresult[0] = i; }",
        "Rename",
    ),
    "a counter": (
        "AppendStructuredBuffer<float> a : register(u1); // HERE",
        "a.Append(1);",
        "vk::binding",
    ),
    "a struct filled": REFUSED["a struct filled"],
    "a double's literal": REFUSED["a double's literal"],
    "a branch that only slangc takes": (
        "",
        "#if __HLSL__\nresult[0] = ~(id.x > 0); // HERE\n#endif",
        "!b",
    ),
}


@pytest.mark.quick
@pytest.mark.parametrize("case", WRONG_BY_SLANGC)
def test_a_command_that_slangc_gets_wrong_is_refused_at_its_line(case, tmp_path):
    declarations, body, cure = WRONG_BY_SLANGC[case]
    source = text(f"{declarations}\n{RESULT}", body)
    with pytest.raises(wb.CompileError) as caught:
        recorded(tmp_path, source)
    assert caught.value.line == source.partition("HERE")[0].count("\n") + 1, caught.value
    assert cure in str(caught.value)


@pytest.mark.parametrize("flags", ["", "-O0 -g"])
def test_a_command_that_slangc_gets_right_is_kept(flags, tmp_path):
    declarations = """#pragma pack_matrix(row_major)
    static const uint B = 32; static float set, filled[2], passed, either, some; static int unused;
    int never(int a, bool b) { a *= 0.5; return a + ~b + unused; }
    float fract(float v) { return v - trunc(v); }
    void swap(inout float a, inout float b) { float t = a; a = b; b = t; }
    void one(out float x) { x = 1; }
    void start(float passed) { set = passed; for (int i = 0; i < 2; i++) filled[i] = i; }
    cbuffer C { row_major float2x2 m[2]; };"""
    body = """start(2); one(passed); swap(filled[0], filled[1]); int a = 3; a *= 2.0; a += id.x;
    bool ok = id.x == 0; ok &= a > 0; float f = 4; f *= 0.5; uint u = ~id.x >> (a + 25); u /= 1;
    if (ok) either = 0; else either = 1; if (ok) some = 0; f += either; if (ok) f += some;
    { for (int i = 0; i < 2; i++) f += i; }
    { int i = 1; f += i + (B < 32 ? id.x >> B : 0); }
    result[0] = set + filled[0] + passed + a + ok + f + u + fract(-0.5) + sizeof(int);"""
    shader = recorded(
        tmp_path, text(declarations + RESULT, body), f"-matrix-layout-row-major {flags}"
    )
    assert result_of(shader) == 19.5


def test_a_command_for_slang_s_own_language_means_what_slang_does(tmp_path):
    source = text(RESULT, "int a = id.x + 8; a *= 0.5; result[0] = a;")
    assert result_of(recorded(tmp_path, source, "-lang slang")) == 0


def test_an_array_of_matrices_is_read_in_its_stated_order():
    shader = hlsl(
        "float second(float3x4 all[2]) { return all[1][0][1]; }"
        "cbuffer C { row_major float3x4 bones[2]; float k; };" + RESULT,
        "float3x4 copy[2] = bones; result[0] = second(bones); result[1] = copy[0][1][0] + k;",
    )
    args = {"C": np.arange(28, dtype=np.float32).tobytes(), "result": [0.0, 0.0]}
    assert list(shader.run(args, groups=1)["result"]) == [13, 28]


def test_16_bit_types_have_their_macros_and_their_width():
    body = "uint16_t u = id.x + 1; result[0] = (u << 17) + __HLSL_ENABLE_16_BIT + __SHADER_TARGET_MINOR;"
    assert result_of(hlsl(RESULT, body, hlsl_16bit=True)) == 5


@pytest.mark.quick
def test_an_unused_byte_buffer_keeps_its_number():
    source = text("ByteAddressBuffer unused : register(t0);" + RESULT, "result[0] = 1;")
    shader = wb.compile(source, language="hlsl")
    assert shader.bindings.set_index("name")["binding"]["result"] == 1


def test_a_float_is_stored_as_bits_when_the_source_says_so():
    shader = hlsl("typedef RWByteAddressBuffer Raw; Raw raw;", "raw.Store<float>(0, 2.5);")
    assert list(shader.bindings["name"]) == ["raw"]
    assert shader.run({"raw": np.uint32([0])}, groups=1)["raw"] == [0x40200000]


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


@pytest.mark.parametrize("registers", [("u1", "u2", "t0"), ("u0", "u3", "t1"), ("u0", "u1", "t0")])
def test_buffers_that_have_counters_take_registers(registers):
    declarations = """AppendStructuredBuffer<float> a : register({});
    ConsumeStructuredBuffer<float> c : register({}); StructuredBuffer<float> b : register({});"""
    parts = declarations.format(*registers), "a.Append(b[0] + c.Consume());"
    shader = hlsl(*parts)
    assert outline(shader)[0].keys() == outline(by_glslang(*parts))[0].keys()
    args = {"a": [0, 0], "a@count": [1], "c": [10, 20], "c@count": [2], "b": [5]}
    assert list(shader.run(args, groups=1)["a"]) == [0, 25]


def test_the_request_for_glslang_is_kept(tmp_path):
    shader = by_glslang("const float k = 3;" + RESULT, "result[0] = k;")
    saved = wb.load(shader.save(tmp_path / "k.hlsl"))
    assert result_of(shader) == result_of(saved.specialize(local_size=2)) == 3
    assert of_shader(saved)["language"] == "hlsl-glslang"
    with pytest.raises(wb.CompileError, match="hlsl-glslang"):
        wb.load(tmp_path / "k.hlsl", language="hlsl")


@pytest.mark.quick
def test_uniform_parameters_of_the_entry_point():
    source = (
        RESULT + "\n[numthreads(1, 1, 1)] void main(uniform float a) { result[0] = a; } // HERE"
    )
    assert_refused_at_its_line(source, "hlsl", "cbuffer")


def test_no_command_is_given_that_would_build_another_meaning(cli, tmp_path):
    parts = RESULT, "result[0] = fmod(result[0] - 7.5, 2.0) + N;"
    assert "-x hlsl" in by_glslang(*parts, defines={"N": 1}).glslc_command()
    with pytest.raises(wb.ArgumentError, match=r'\.save\("shader\.spv"\)'):
        hlsl(*parts, defines={"N": 1}).glslc_command()
    job = 'shader = "k.hlsl"\ndefines.N = 1\nsize = 1\nargs.result.shape = 1\nspace.N = [1]'
    write(tmp_path, {"k.hlsl": text(*parts), "j.toml": job})
    status, said = cli("sweep", "j.toml")
    assert status == 0 and "-x hlsl" not in said


def test_prefix_operations_leave_out_the_lane_itself():
    shader = hlsl(
        "RWStructuredBuffer<uint> v;",
        "v[id.x] = WavePrefixSum(10) + WavePrefixCountBits(true) + 100 * WavePrefixProduct(2.0);",
        threads=4,
    )
    assert list(shader.run({"v": [0] * 4}, groups=1)["v"]) == [100, 211, 422, 833]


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


@pytest.mark.quick
def test_an_error_shows_its_line_in_an_include(tmp_path):
    files = {"k.hlsl": text('#include "part.hlsli"', ""), "part.hlsli": "\nint f() { return no; }"}
    with pytest.raises(wb.CompileError, match=r"part.hlsli:2: error: .*\n(.*\n)*> +2 \| int f"):
        wb.load(write(tmp_path, files) / "k.hlsl")


@pytest.mark.parametrize("target_env", ["vulkan1.0", "vulkan1.1", "vulkan1.3"])
def test_every_target_environment(target_env):
    shader = hlsl(RESULT, "result[0] = 3;", target_env=target_env)
    assert shader.run({"result": [0.0]}, groups=1)["result"] == [3]


@pytest.mark.quick
def test_without_slang_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr("resource.setrlimit", lambda *_: None)  # It is meant for a worker.
    service = CompileService(compiler_parts()._replace(slang=()), "auto", 4096)
    request = Request(hlsl("", "").build.unit, "vulkan1.2", (Action("compile"),))
    with pytest.raises(wb.SetupError, match=r"pip install .*slangpy.*hlsl-glslang"):
        service.build(request, None)


@pytest.mark.quick
def test_glslang_needs_the_entry_point_s_name():
    source = RESULT + "[numthreads(1, 1, 1)] void other() { result[0] = 1; }"
    with pytest.raises(wb.CompileError, match="entry="):
        wb.compile(source, language="hlsl-glslang")


def test_a_refused_branch_for_dxc_names_the_macro_that_leads_round_it():
    text = """RWStructuredBuffer<float> y;
    #if __HLSL_VERSION >= 2021
    template <typename T> T twice(T a) { return 2 * a; }
    #else
    float twice(float a) { return 2 * a; }
    #endif
    [numthreads(1, 1, 1)] void main() { y[0] = twice(y[0]); }"""
    with pytest.raises(wb.CompileError, match=r"tests __HLSL_VERSION.*define it as 2018"):
        wb.compile(text, language="hlsl")
    shader = wb.compile(text, language="hlsl", defines={"__HLSL_VERSION": 2018})
    assert list(shader.run({"y": [3.0]}, groups=1)["y"]) == [6]
