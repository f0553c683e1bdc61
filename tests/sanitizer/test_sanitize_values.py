"""The sanitizer's checks of values: never written, undefined, and not finite."""

import numpy as np
import pytest

import workbench as wb
from tests.support import for_this_device, slow, source

pytestmark = pytest.mark.usefixtures("lavapipe")

EXTENSIONS = (
    "EXT_shader_explicit_arithmetic_types",
    "EXT_shader_subgroup_extended_types_float16",
    *(f"KHR_shader_subgroup_{each}" for each in ("arithmetic", "shuffle", "shuffle_relative")),
    *(f"KHR_shader_subgroup_{each}" for each in ("ballot", "vote", "quad", "clustered", "rotate")),
)
HEAD = """layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer X { float x[]; }; layout(binding = 1) buffer Y { float y[]; };
layout(binding = 2) buffer Bits { uint bits[]; }; layout(binding = 1) buffer Pairs { vec2 pairs[]; };
shared float s[64]; shared float16_t halves[64]; shared uint n; float kept;
struct Pair { float a; vec2 b; float c[2]; };
void maybe(bool does, out float set) { if (does) set = 1; }
void doubled(inout vec2 v) { v.x *= 2; }
float first(const in vec2 v) { return v.x; }
void keep(float v) { if (v > 0) kept = v; }
void main() { uint i = gl_GlobalInvocationID.x, l = gl_LocalInvocationID.x; float v = x[i]; int k = int(i);"""
COUNT = 128


def numbered(head, body, *extensions):
    """The body's lines get the numbers from 101."""
    text = source(f"{head}\n@\n{body}\n}}", *extensions)
    return text.replace("@", "\n" * (99 - text[: text.index("@")].count("\n")))


def arrays(count=COUNT):
    return {
        0: np.arange(count, dtype=np.float32),
        1: np.zeros(count, np.float32),
        2: np.zeros(count, np.uint32),
    }


def shader(body, **how):
    return wb.compile(numbered(HEAD, body, *EXTENSIONS), **how)


def sanitized(body, x=None):
    return shader(body).sanitize(arrays() | ({} if x is None else {0: x}), size=COUNT)


def found(result, *columns):
    assert not result.unchecked, result
    columns = list(columns or ("kind", "variable", "line", "other_line"))
    return [tuple(row) for row in result.frame[columns].values]


def twins(body):
    """Of each «faulty¦mended» in the body, the first and then the second."""
    head, _, rest = body.partition("«")
    if not rest:
        return head, head
    choice, _, tail = rest.partition("»")
    return [head + own + later for own, later in zip(choice.split("¦"), twins(tail), strict=True)]


def cases(table, quick):
    return [pytest.param(each, marks=[] if each in quick else [slow]) for each in table]


# A body with its mended twin; the variable; the line that reads it, and the line that uses that.
UNWRITTEN = {
    "scalar": ("float a; if («i > 0¦i >= 0») a = v;\nfloat b = a + 1;\ny[i] = b;", "a", 102, 103),
    "array": ("float a[4]; for (int j = 0; j < «3¦4»; j++) a[j] = v;\ny[i] = a[i % 4];", "a", 102, 102),
    "private": ("keep(v«¦ + 1»);\ny[i] = kept;", "kept", 102, 102),
    "out parameter": ("float a;\nmaybe(«i > 0¦true», a);\ny[i] = a;", "a", 102, 103),
    "out parameter in a loop": (
        "for (int j = 0; j < 2; j++) { float a = 2;\nmaybe(j «== 0¦< 2», a);\ny[i] += a; }", "a", 102, 103,
    ),
    "lane": ("vec2 a; a.«y¦x» = v;\ndoubled(a);\ny[i] = first(a);", "a", 102, 103),
    "member": ("Pair p; p.c[«0¦1»] = v;\nPair q = p;\ny[i] = q.c[1];", "p", 102, 103),
    "column": ("mat2 m; m[«0¦1»] = vec2(v);\ny[i] = transpose(m)[0][1];", "m", 102, 102),
    "branch": ("bool b«¦ = true»;\nif (b) y[i] = 1;", "b", 102, 102),
    "index": ("uint at«¦ = 0»;\nat %= 64;\ny[i] = x[at];", "at", 102, 103),
    "switch": ("int c«¦ = 1»;\nswitch (c) { case 1: y[i] = 1; }", "c", 102, 102),
    "chosen lane": ("vec4 a; a.xyz = vec3(v);\nvec4 b = a + 1;\ny[i] = (b * 2)[i % «4¦3»];", "a", 102, 103),
    "large array": ("float a[99]; a[«0¦7»] = v;\nfloat b[99] = a;\ny[i] = b[7];", "a", 102, 103),
    "accumulator": ("float sum«¦ = 0»;\nfor (int j = 0; j < 3; j++) sum += v;\ny[i] = sum;", "sum", 102, 103),
    "half stored": ("vec2 a; a.«x = v¦xy = vec2(v)»;\nif (i < 64) pairs[i] = a;", "a", 102, 102),
    "shared memory": ("float a; if (l > 0) a = v;\ns[l] = a; barrier();\ny[i] = s[«0¦1»];", "a", 102, 103),
    "shared atomic": (
        "uint a«¦ = 1»; if (l == 0) n = 0; barrier();\natomicAdd(n, a); barrier();\ny[i] = n;", "a", 102, 103,
    ),
    "subgroup sum": ("float a«; if (l % 4 > 0) a¦» = v;\nfloat b = subgroupAdd(a);\nif (l == 1) y[i] = b;", "a", 102, 103),
    "shuffle": (
        "float a; if (l % 2 == 0) a = v;\nfloat b = subgroupShuffleXor(a, 1);\nif (l % 2 == «0¦1») y[i] = b;", "a", 102, 103,
    ),
}  # fmt: skip


@pytest.mark.parametrize(
    "name", cases(UNWRITTEN, ("array", "out parameter in a loop", "shared memory"))
)
def test_an_unwritten_variable_is_found_where_it_is_read_and_used(name):
    body, *expected = UNWRITTEN[name]
    faulty, mended = twins(body)
    assert found(sanitized(faulty)) == [("uninitialized", *expected)]
    assert found(sanitized(mended)) == []


def test_a_forgotten_shared_names_the_element():
    result = sanitized("float own[64]; own[l] = v; barrier();\ny[i] = own[63 - l];")
    assert found(result, "count", "index", "message") == [
        (
            COUNT,
            63,
            "Invocation (0, 0, 0) of workgroup (0, 0, 0) reads own[63] at shader:102, though "
            "nothing has written it. It then stores it to y at shader:102.",
        )
    ]


# An expression with its mended twin, and what the message says of the first that is undefined.
UNDEFINED = {
    "pow": ("pow(«v - 8¦abs(v - 8)», 3.0)", "pow(-8, 3)"),
    "pow of 0": ("pow(v«¦ + 1», -v)", "pow(0, -0)"),
    "left shift": ("float(1u << (i«¦ % 32»))", "1 << 32"),
    "right shift": ("float(k >> (k % 8«- 1¦»))", "0 >> -1"),
    "narrow shift": ("float(uint16_t(i) >> uint16_t(i % «17¦16»))", "16 >> 16"),
    "wide shift": ("float(uint64_t(i) >> i % «65¦64»)", "64 >> 64"),
    "division": ("float(7 / (i«¦ + 1»))", "7 / 0"),
    "remainder": ("float(7 % (i«¦ + 1»))", "7 % 0"),
    "least over -1": ("float((k - 2147483647«- 1¦») / (-1 - k))", "-2147483648 / -1"),
    "negative remainder": ("float((k «-¦+» 1) % 3)", "-1 % 3"),
    "to int": ("float(int(«¦-»2147483648.0 + v))", "int(2.1474836e+09)"),
    "to uint": ("float(uint(v - «1¦0.99»))", "uint(-1)"),
    "to a narrow int": ("float(int8_t(v + «1¦0.5»))", "int(128)"),
    "bit field": ("float(bitfieldExtract(i, k % «26¦25», 8))", "bitfieldExtract(25, 25, 8)"),
    "inserted bits": ("float(bitfieldInsert(i, 1u, 0, k % «34¦33»))", "bitfieldInsert(33, 1, 0, 33)"),
    "sqrt": ("sqrt(vec2(1, v«- 1¦»)).y", "sqrt(-1)"),
    "of a double": ("float(sqrt(double(v)«- 1¦»))", "sqrt(-1)"),
    "inversesqrt": ("inversesqrt(v«¦ + 1»)", "inversesqrt(0)"),
    "log": ("log(v «-¦+» 1)", "log(-1)"),
    "log2": ("float(log2(float16_t(v «-¦+» 1)))", "log2(-1)"),
    "asin": ("asin(v«¦ / 128»)", "asin(2)"),
    "acos": ("acos(-v«¦ / 128»)", "acos(-2)"),
    "just above 1": ("acos(min(v, 1.0) «+¦-» 1.2e-7)", "acos(1.0000001)"),
    "a double just above 1": ("float(sqrt(1 - (min(v, 1.0) «+¦-» 1e-12lf)))", "sqrt(-9.999778782798785e-13)"),
    "acosh": ("acosh(v«¦ + 1»)", "acosh(0)"),
    "atanh": ("atanh(v«¦ / 128»)", "atanh(1)"),
    "atan": ("atan(v, v«¦ + 1»)", "atan(0, 0)"),
    "clamp": ("clamp(1.0, v, «5.0¦v»)", "clamp(1, 6, 5)"),
    "integer clamp": ("float(clamp(1, 0, k«- 1¦»))", "clamp(1, 0, -1)"),
    "smoothstep": ("smoothstep(0.0, v«¦ + 1», 0.5)", "smoothstep(0, 0, 0.5)"),
    "ldexp": ("min(ldexp(0.25, k + «2¦1»), 1.0)", "ldexp(0.25, 129)"),
    "frexp": ("frexp(vec2(1 / (v«¦ + 1»)), exponents).x", "frexp(inf)"),
    "mod": ("mod(3.0, v«¦ + 1»)", "mod(3, 0)"),
    "inverse": ("inverse(mat2(v«¦ + 1»))[0][0]", "applies inverse"),
    "shuffle": ("subgroupShuffle(v, gl_SubgroupSize«¦ - 1»)", "subgroupShuffle with"),
    "shuffle up": ("subgroupShuffleUp(v, «1¦0»)", "subgroupShuffleUp with 1 in lane 0"),
    "inactive lane": ("l % 2 == 0 ? subgroupShuffleXor(v, «1¦2») : 0.0", "with 1 in lane 0"),
    "broadcast": ("l % 4 > 0 ? subgroupBroadcast(v, «0¦1») : 0.0", "with 0 in lane 1"),
    "quad": ("l % 4 < 2 ? subgroupQuadSwap«Vertical¦Horizontal»(v) : 0.0", "subgroupQuadSwap"),
    "cluster": ("subgroupClusteredAdd(v, «128¦4»)", "with 128"),
    "rotated cluster": ("subgroupClusteredRotate(v, 0, «128¦4»)", "subgroupClusteredRotate"),
    "ballot's bit": ("float(subgroupBallotBitExtract(subgroupBallot(true), gl_SubgroupSize«¦ - 1»))", "BitExtract"),
    "empty ballot": ("float(subgroupBallotFindLSB(subgroupBallot(v «<¦>=» 0)))", "FindLSB"),
}  # fmt: skip


@pytest.mark.parametrize("name", cases(UNDEFINED, ("left shift", "to int", "inactive lane")))
def test_an_undefined_result_is_found_with_its_operands(name):
    expression, said = UNDEFINED[name]
    faulty, mended = twins(f"ivec2 exponents; float r = {expression};\ny[i] = r;")
    result = sanitized(faulty)
    assert found(result, "kind", "line", "other_line") == [("undefined", 101, 102)]
    assert said in result.frame["message"][0]
    assert found(sanitized(mended)) == []


IN_LANES = [name for name, (expression, _) in UNDEFINED.items() if "subgroup" in expression]


@pytest.mark.parametrize("size", [pytest.param(4, marks=slow), 16])
@pytest.mark.parametrize("name", cases(IN_LANES, ("cluster",)))
def test_the_rules_for_lanes_hold_in_emulated_subgroups(name, size):
    faulty, mended = (
        shader(each).sanitize(arrays(), size=COUNT, subgroup_size=size)
        for each in twins(f"float r = {UNDEFINED[name][0]};\ny[i] = r;")
    )
    assert found(faulty, "kind", "line", "other_line") == [("undefined", 101, 102)]
    assert found(mended) == []


# A body; the value of BITS that makes it undefined, and what the message then says.
SPECIALIZED = {
    "mask": ("bits[i] = i & ((1u << BITS) - 1u);", 32, "1 << 32"),
    "quotient": ("bits[i] = i * (64u / BITS);", 0, "64 / 0"),
    "divisor": ("bits[i] = i / (64u % BITS + 1u);", 0, "64 % 0"),
    "branch": ("if (1u << BITS > 4u) bits[i] = 1;", 32, "1 << 32"),
    "vector": ("bits[i] = (uvec2(i) / uvec2(2, 1u << BITS))[i % 2];", 32, "1 << 32"),
    "array": ("const uint masks[2] = {1u, 1u << BITS}; bits[i] = masks[i % 2];", 32, "1 << 32"),
    "after a branch": ("if (v > 0 && (x[0] < 1 || 1u << BITS > 4u) && 8u >> BITS < 4u) bits[i] = 1;", 32, "8 >> 32"),
    "argument": ("bits[i] = subgroupShuffleXor(1u << BITS, 1);", 32, "1 << 32"),
    "discarded": ("bits[i] = i & (BITS == 32u ? ~0u : (1u << BITS) - 1u);", 32, None),
    "other lane": ("bits[i] = (i + uvec2(2, 1u << BITS)).x;", 32, None),
    "never reached": ("if (BITS > 0u) bits[i] = i / (64u / BITS);", 0, None),
}  # fmt: skip


@pytest.mark.parametrize("name", cases(SPECIALIZED, ("mask", "discarded")))
def test_an_operation_on_specialization_constants_is_checked_as_any_other(name):
    body, value, said = SPECIALIZED[name]
    head = f"layout(constant_id = 0) const uint BITS = 8; {HEAD}"
    kernel = wb.compile(numbered(head, body, *EXTENSIONS))
    result = kernel.specialize({"BITS": value}).sanitize(arrays(), size=COUNT)
    assert found(result, "kind", "line") == ([("undefined", 101)] if said else [])
    assert all(said in each for each in result.frame["message"])
    assert found(kernel.sanitize(arrays(), size=COUNT)) == []


def test_the_example_is_a_value_that_is_used_and_not_one_that_is_discarded():
    result = sanitized("s[l] = pow(-v, 3.0); barrier();\nif (i == 70) y[i] = s[9];")
    assert found(result, "variable", "count", "message") == [
        (
            "pow",
            1,
            "Invocation (9, 0, 0) of workgroup (1, 0, 0) computes pow(-73, 3) at shader:101, which "
            "is undefined for a negative base, and for 0 to a power that is not positive. "
            "Invocation (6, 0, 0) then stores it to y at shader:102.",
        )
    ]


HARMLESS = {
    "select": "float r = sqrt(v - 9); y[i] = v < 9 ? 0.0 : r;",
    "mix": "vec2 a = vec2(v - 9, v); y[i] = dot(mix(sqrt(a), vec2(0), lessThan(a, vec2(0))), a);",
    "and": "uint q = 9 / i; if (i > 0 && q > 1) y[i] = 1;",
    "or": "int r = (k - 3) % 2; if (k < 3 || r != 0) y[i] = 1;",
    "masked": "y[i] = (1u << i) & (i < 32 ? ~0u : 0u);",
    "overwritten": "float r = log(v - 9); if (v <= 9) r = 0; y[i] = r;",
    "lane by lane": "vec2 a; a.x = v; a.y = 1; if (i < 64) pairs[i] = a;",
    "copied": "Pair p; p.b.x = v; Pair q = p; vec2 b = q.b * 2; y[i] = b.x;",
    "out parameter": "float a; maybe(i > 0, a); if (i > 0) y[i] = a;",
    "inout parameter in a loop": "vec2 a; for (int j = 0; j < 2; j++) { if (j == 0) a.x = v; doubled(a); y[i] = a.x; }",
    "parked": "s[l] = sqrt(v - 1); barrier(); y[i] = s[l | 1];",
    "overwritten in shared": "s[l] = sqrt(-v); barrier(); s[63 - l] = v; barrier(); y[i] = s[l];",
    "reduction by shuffles": """for (uint by = gl_SubgroupSize / 2; by > 0; by /= 2) v += subgroupShuffleDown(v, by);
        if (gl_SubgroupInvocationID == 0) y[i] = v;""",
    "scan of the lanes below": "float r = subgroupExclusiveAdd(sqrt(2 - v)); if (i < 4) y[i] = r;",
    "parts through a pointer": "float whole; float part = modf(v, whole); y[i] = whole + part;",
    "mask": "float masked = i % 2 == 0 ? v / 64 : -1e30 * (1e30 + v); y[i] = exp(masked);",
    "logarithm of 0": "y[i] = exp(log(v));",
    "constant infinity": "y[i] = i % 2 == 0 ? v * 2 : uintBitsToFloat(0xFF800000u);",
    "start of a maximum": "float top = -1.0 / 0.0; for (uint j = 0; j < i % 2; j++) top = max(top, v * 2); y[i] = top + 1;",
    "overflow that is clamped": "y[i] = min(exp(v), 1e9);",
    "infinity that is packed": "bits[i] = packUnorm4x8(vec4(1 / v));",
    "NaN that is tested for": "float r = v / (v + v); y[i] = isnan(r) ? 0.0 : max(r, 0.0);",
    "bits that look like NaN": "bits[i] = ~floatBitsToUint(v * 0.0);",
}  # fmt: skip


@pytest.mark.parametrize("name", cases(HARMLESS, ("select", "copied", "parked", "mask")))
def test_a_value_that_is_discarded_or_meant_is_no_finding(name):
    result, plain = sanitized(HARMLESS[name]), shader(HARMLESS[name]).run(arrays(), size=COUNT)
    assert found(result) == []
    np.testing.assert_array_equal(result.outputs[1], plain[1])


# A body with its mended twin, whose line 102 is the first to overflow; and what the message says.
NOT_FINITE = {
    "product": (
        "float16_t h = float16_t(v * «100¦1»);\nh = h * h;\ny[i] = float(h) - float(h) * 0.5;",
        "computes 300 * 300 = inf in 16 bits",
    ),
    "conversion": ("v *= «1000¦1»;\nfloat16_t h = float16_t(v);\ny[i] = h;", "converts 66000 to 16 bits"),
    "packed": ("v *= «1000¦1»;\nuint two = packHalf2x16(vec2(1, v));\nbits[i] = two;", "rounds 66000 to 16 bits"),
    "as bits": ("v /= «1¦2»;\nv = exp(v);\nbits[i] = floatBitsToUint(v) >> 16;", "exp(89) = inf"),
    "double": ("double d = «¦1 + »v;\nd = 1 / d;\ny[i] = float(d);", "1 / 0 = inf in 64 bits"),
    "dot": ("f16vec2 a = f16vec2(v * «2¦1»);\nfloat16_t d = dot(a, a);\ny[i] = d;", "dot((182, 182), (182, 182))"),
    "logarithm of 0": ("v += «0¦1»;\nv = log(v);\ny[i] = v;", "log(0) = -inf"),
    "subgroup sum": (
        "float16_t h = float16_t(«20000¦1» + v);\nh = subgroupAdd(h);\ny[i] = h;", "to subgroupAdd in 16 bits",
    ),
    "before a subgroup sum": (
        "v += «0¦1»;\nv = 1 / v;\nv = subgroupAdd(v); if (l == 1) y[i] = v;", "1 / 0 = inf",
    ),
    "shared memory": (
        "v *= «1000¦1»;\nhalves[l] = float16_t(v); barrier();\ny[i] = halves[63 - l] * 2.0;", "to 16 bits at shader:102, which cannot hold it",
    ),
    "after a harmless infinity": (
        "float weight = exp(-1e30 * (1e30 + v))«¦ + 1»;\nv /= weight;\ny[i] = v;", "0 / 0 = nan",
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", cases(NOT_FINITE, ("product", "after a harmless infinity")))
def test_nan_or_infinity_in_an_output_is_traced_to_the_line_that_first_made_it(name):
    body, said = NOT_FINITE[name]
    faulty, mended = twins(body)
    result = sanitized(faulty)
    assert found(result, "kind", "line", "other_line") == [("not_finite", 102, 103)]
    assert said in result.frame["message"][0]
    assert found(sanitized(mended)) == []


# What swallows the NaN in r, and what is then done with the result, with a twin that discards it.
SWALLOWED = {
    "max": ("float m = max(r, 0.0);", "y[i] = «2 * m + 1¦v > 0 ? m : 0.0»;"),
    "min": ("vec2 m = min(vec2(1), vec2(v, r));", "y[i] = m.«y¦x»;"),
    "clamp": ("float m = clamp(r, -127.0, 127.0);", "«¦if (v > 0) »bits[i] = uint(int(m) * 3);"),
    "smoothstep": ("float m = smoothstep(0.0, 1.0, r);", "if («¦v > 0 && »m > 0.5) y[i] = 1;"),
    "packUnorm4x8": ("uint m = packUnorm4x8(vec4(v, r, 0, 1));", "«¦if (v > 0) »bits[i] = m;"),
    "packSnorm2x16": ("uint m = packSnorm2x16(vec2(r));", "y[i] = x[m & («1u¦min(i, 1u)»)];"),
    "max in shared memory": ("s[l] = max(r, 0.0); barrier();", "y[i] = s[«0¦1»];"),
    "max of halves": ("float16_t m = max(float16_t(r), 0.0hf);", "y[i] = float(exp(m)) > 1«¦ && v > 0» ? 1.0 : 2.0;"),
    "max before a vote": ("float m = max(r, 0.0);", "y[i] = subgroupAny(«¦v > 0 && »m > 1) ? 1 : 0;"),
}  # fmt: skip


@pytest.mark.parametrize("name", cases(SWALLOWED, ("clamp", "packUnorm4x8")))
def test_nan_is_found_though_an_operation_that_is_undefined_for_it_swallows_it(name):
    faulty, mended = twins("\n".join(["float r = v / (v + v);", *SWALLOWED[name]]))
    result = sanitized(faulty)
    assert found(result, "kind", "line", "other_line") == [("not_finite", 101, 103)]
    assert "computes 0 / 0 = nan" in result.frame["message"][0]
    assert f"by way of {name.split()[0]} at shader:102" in result.frame["message"][0]
    assert found(sanitized(mended)) == []


def test_an_inputs_nan_may_be_swallowed_where_the_shaders_own_is_discarded():
    x = arrays()[0]
    x[3] = np.nan
    assert found(sanitized("float m = max(v / (v + v), 0.0); if (i > 0) y[i] = m;", x)) == []


@slow
def test_a_maximum_that_is_defined_for_nan_is_no_finding():
    head = f'spirv_instruction(set = "GLSL.std.450", id = 80) float nmax(float a, float b); {HEAD}'
    text = numbered(head, "y[i] = nmax(v / (v + v), 0.0);", *EXTENSIONS, "EXT_spirv_intrinsics")
    assert found(wb.compile(text).sanitize(arrays(), size=COUNT)) == []


def test_what_the_inputs_hold_is_no_finding_and_hides_none():
    x = np.ones(COUNT, np.float32)
    x[[3, 5]] = np.nan, -np.inf
    assert found(sanitized("y[i] = 2 * v + 1;", x)) == []
    result = sanitized("float top = max(v, x[5]);\ny[i] = exp(v - top);", x)
    assert found(result, "kind", "variable", "line", "count") == [("not_finite", "y", 102, 1)]
    assert "-inf - -inf = nan" in result.frame["message"][0]


@pytest.mark.parametrize(
    ("dtype", "texel", "kinds"),
    [
        ("f2", "vec4(v * 1000)", ["not_finite"]),
        ("f2", "vec4(v * 100)", []),
        ("f4", "vec4(v * 1000)", []),
        ("u1", "vec4(v / (v + v))", ["not_finite"]),
        ("u1", "vec4(1 / v, v / (v + v), 0, 0)", []),
        pytest.param("u1", "vec4(max(v / (v + v), 0.5))", ["not_finite"], marks=slow),
        pytest.param("f4", "vec4(v, 1 / v, unwritten)", [], marks=slow),
        pytest.param("f4", "vec4(unwritten, v, v)", ["uninitialized"], marks=slow),
    ],
)
def test_an_image_keeps_only_what_its_format_has_room_for(dtype, texel, kinds):
    layout = {"f2": "r16f", "f4": "r32f", "u1": "r8"}[dtype]
    head = f"""layout(local_size_x = 64) in; layout({layout}, binding = 0) writeonly uniform image2D image;
    void main() {{ float v = gl_GlobalInvocationID.x; vec2 unwritten;"""
    kernel = wb.compile(
        numbered(head, f"imageStore(image, ivec2(gl_GlobalInvocationID.x, 0), {texel});")
    )
    result = kernel.sanitize({"image": np.zeros((1, COUNT), dtype)}, size=COUNT)
    assert found(result, "kind", "line") == [(each, 101) for each in kinds]


MATRICES = """#pragma use_vulkan_memory_model
layout(local_size_x = 8) in;
layout(binding = 0) readonly buffer X { float16_t x[]; }; layout(binding = 1) buffer Y { float16_t y[]; };
#define MATRIX(use) coopmat<float16_t, gl_ScopeSubgroup, 8, 8, gl_MatrixUse##use>
shared float16_t staged[64];
float16_t raised(const in uint row, const in uint column, const in float16_t value, const in float16_t by) {
    return value * by; }
float16_t added(const in float16_t one, const in float16_t other) { return one + other; }
void main() { MATRIX(A) a; MATRIX(B) b; MATRIX(Accumulator) c;
coopMatLoad(a, x, 0, 8, 0); coopMatLoad(b, x, 0, 8, 0);"""
ZEROED, STORED = "c = MATRIX(Accumulator)(0);", "coopMatStore(c, y, 0, 8, 0);"
IN_MATRICES = {
    "accumulator": (f"«¦{ZEROED}»\nc = coopMatMulAdd(a, b, c);\n{STORED}", "uninitialized", 102),
    "element": (f"for (int e = «1¦0»; e < c.length(); e++) c[e] = 1.0hf;\n\n{STORED}", "uninitialized", 103),
    "product": (f"{ZEROED} a *= «100¦1».0hf;\nc = coopMatMulAdd(a, b, c);\n{STORED}", "not_finite", 102),
    "factor": (f"{ZEROED}\na *= «2000¦1».0hf;\nc = coopMatMulAdd(a, b, c); {STORED}", "not_finite", 102),
    "staged": (
        f"{ZEROED} a *= «100¦1».0hf;\nc = coopMatMulAdd(a, b, c); coopMatStore(c, staged, 0, 8, 0); barrier();\n"
        "y[gl_LocalInvocationID.x] = staged[63];", "not_finite", 102,
    ),
    "loaded": (
        f"{ZEROED} for (uint e = gl_LocalInvocationID.x; e < 64; e += 8)\nstaged[e] = x[e] * «2000¦1».0hf; barrier();\n"
        f"coopMatLoad(a, staged, 0, 8, 0); c = coopMatMulAdd(a, b, c); {STORED}", "not_finite", 102,
    ),
    "reduction": (
        "coopMatLoad(c, x, 0, 8, 0); c *= «1000¦1».0hf;\n"
        f"coopMatReduceNV(c, c, gl_CooperativeMatrixReduceRowNV, added);\n{STORED}", "not_finite", 13,
    ),
    "callback": (
        f"coopMatLoad(c, x, 0, 8, 0);\ncoopMatPerElementNV(c, c, raised, «2000¦1».0hf);\n{STORED}", "not_finite", 12,
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", cases(IN_MATRICES, ("accumulator", "product")))
def test_values_are_followed_through_cooperative_matrices(name):
    body, kind, line = IN_MATRICES[name]
    extensions = ["KHR_cooperative_matrix", "KHR_memory_scope_semantics", EXTENSIONS[0]]
    if name in ("callback", "reduction"):
        extensions.append("NV_cooperative_matrix2")
    args = {"x": np.arange(64, dtype=np.float16), "y": np.zeros(64, np.float16)}
    faulty, mended = (
        for_this_device(
            wb.compile(numbered(MATRICES, each, *extensions), target_env="vulkan1.3")
        ).sanitize(args, groups=1)
        for each in twins(body)
    )
    assert found(faulty, "kind", "line", "other_line") == [(kind, line, 103)]
    assert found(mended) == []


# An extension, declarations and a body, in whose line 102 something overflows.
BY_EXTENSION = {
    "atomic": (
        "EXT_shader_atomic_float", "layout(binding = 1) buffer Y { float y[]; };",
        "v *= «1e36¦1»;\natomicAdd(y[0], v);",
    ),
    "shared atomic": (
        "EXT_shader_atomic_float", "layout(binding = 1) buffer Y { float y[]; }; shared float total;",
        "v *= «1e36¦1»; if (i % 64 == 0) total = 0; barrier();\natomicAdd(total, v); barrier();\ny[i] = total;",
    ),
    "halves for storage only": (
        "EXT_shader_16bit_storage", "layout(binding = 1) buffer Y { f16vec2 y[]; };",
        "v *= «1000¦1»;\ny[i] = f16vec2(vec2(1, v));",
    ),
    "aliased blocks": (
        "EXT_shared_memory_block",
        "layout(binding = 1) buffer Y { float y[]; }; shared A { float ones[64]; }; shared B { vec2 twos[32]; };",
        "v += «0¦1»;\nones[i % 64] = 1 / v; barrier();\ny[i] = twos[i % 32].x;",
    ),
}  # fmt: skip


@slow
@pytest.mark.parametrize("name", BY_EXTENSION)
def test_an_overflow_is_found_in_memory_that_an_extension_adds(name):
    extension, declarations, body = BY_EXTENSION[name]
    head = f"""layout(local_size_x = 64) in; layout(binding = 0) readonly buffer X {{ float x[]; }};
    {declarations} void main() {{ uint i = gl_GlobalInvocationID.x; float v = x[i];"""
    args = {"x": arrays()[0], "y": bytes(4 * COUNT)}
    faulty, mended = (
        wb.compile(numbered(head, each, extension), target_env="vulkan1.3").sanitize(
            args, size=COUNT
        )
        for each in twins(body)
    )
    assert found(faulty, "kind", "variable", "line") == [("not_finite", "y", 102)]
    assert found(mended) == []


@slow
def test_an_overflow_is_found_behind_an_address_of_halves():
    head = """layout(local_size_x = 64) in; layout(buffer_reference) buffer Half { float16_t value; };
    layout(push_constant) uniform P { uint64_t y; }; void main() { uint i = gl_GlobalInvocationID.x;"""
    extensions = "EXT_buffer_reference", "EXT_shader_16bit_storage", f"{EXTENSIONS[0]}_int64"
    faulty, mended = (
        wb.compile(numbered(head, each, *extensions)).sanitize(
            {"y": wb.Buffer(np.zeros(8 * COUNT, "f2"))}, size=COUNT
        )
        for each in twins("Half(y + 16 * i).value = float16_t(i * «1000¦1».0);")
    )
    assert found(faulty, "kind", "line") == [("not_finite", 101)]
    assert found(mended) == []


OPTIMIZED = {
    "uninitialized": "float a; if (v > «0¦-1») a = x[i / 2]; y[i] = a;",
    "undefined": "float r = 0; for (uint j = 0; j < i % 4; j++) r += sqrt(v - «2¦1»); y[i] = r;",
    "not_finite": "vec2 r; r.x = v; r.y = 1; for (uint j = 0; j < i % «9¦2»; j++) r *= r; y[i] = r.x + r.y;",
}


@pytest.mark.parametrize("kind", cases(OPTIMIZED, ("uninitialized",)))
def test_an_optimized_module_without_lines_is_checked(kind, tmp_path):
    results = []
    for number, body in enumerate(twins(OPTIMIZED[kind])):
        (path := tmp_path / f"{number}.spv").write_bytes(shader(body, optimize="performance").spirv)
        args = {binding: arrays()[binding] for binding in (0, 1)}
        results.append(found(wb.load(path).sanitize(args, size=COUNT), "kind"))
    assert results == [[(kind,)], []]


IN_HLSL = {
    "uninitialized": "float a[2]; a[«0¦i % 2»] = 1;\nfloat r = a[i % 2];",
    "uninitialized member": "Pair p; fill(p);\nfloat r = p.«b¦a»;",
    "uninitialized scalar": "float a«¦ = 1»;\nfloat r = a + x[i];",
    "undefined": "float a = x[i] «-¦+» 1;\nfloat r = rooted(a);",
    "not_finite": "float a = x[i] / «1¦2»;\nfloat r = exp(a);",
}


@pytest.mark.parametrize("language", ["hlsl", pytest.param("slang", marks=slow)])
@pytest.mark.parametrize("kind", cases(IN_HLSL, ("undefined",)))
def test_hlsl_and_slang_are_checked(kind, language):
    head = """[[vk::binding(0)]] StructuredBuffer<float> x; [[vk::binding(1)]] RWStructuredBuffer<float> y;
    float rooted(float a) { return sqrt(a); }
    struct Pair { float a, b; }; void fill(out Pair p) { p.a = 1; } [numthreads(64, 1, 1)] void main(uint3 id : SV_DispatchThreadID) { uint i = id.x;"""
    args = {"x": arrays()[0], "y": arrays()[1]}
    faulty, mended = (
        wb.compile(f"{head}\n{each}\ny[i] = r; }}", language=language).sanitize(args, size=COUNT)
        for each in twins(IN_HLSL[kind])
    )
    assert found(faulty, "kind", "line", "other_line") == [
        (kind.split()[0], 2 if kind == "undefined" else 5, 6)
    ]
    assert found(mended) == []


@slow
def test_only_the_workgroups_that_need_them_get_shadows_of_shared_memory():
    head = HEAD.replace("s[64]", "s[4096]")
    body = "s[l] = sqrt(abs(v - 600000) - «1¦0»); barrier();\ny[i] = s[63 - l];"
    count = 64 * 10000
    faulty, mended = (
        wb.compile(numbered(head, each, *EXTENSIONS)).sanitize(arrays(count), size=count)
        for each in twins(body)
    )
    assert found(faulty, "kind", "workgroup", "count") == [("undefined", (9375, 0, 0), 1)]
    assert found(mended) == []


@slow
def test_shadows_that_do_not_fit_are_listed_as_unchecked():
    kernel = wb.compile(
        numbered(HEAD.replace("s[64]", "s[4096]"), HARMLESS["overwritten in shared"], *EXTENSIONS)
    )
    result = kernel.sanitize(arrays(64 * 10000), size=64 * 10000)
    assert result.sound
    assert "In 1,808 of 10,000 workgroups" in result.unchecked[0]


def test_a_sequence_goes_on_from_what_one_run_of_each_step_leaves():
    step = shader(
        "y[i] += 1 + (v < 1 ? 0.0 : min(sqrt(v - 1), 0.0));\nif (i == 0) y[i] += int(1 / v) * 0;"
    )
    sequence, args = wb.Sequence(), arrays()
    for _ in range(2):
        sequence.add(step, args, size=COUNT)
    np.testing.assert_array_equal(sequence.sanitize().outputs[1], np.full(COUNT, 2))
