"""Races between workgroups, on images, and by the memory model. Each has a mended twin."""

import numpy as np
import pytest

import workbench as wb
from tests.support import device, glsl, need
from workbench.instrument.launches import Extent
from workbench.instrument.sites import Act, Site
from workbench.khronos.spirv import Op
from workbench.sanitizer.races.modifications import versions_in
from workbench.spirv.module import instructions
from workbench.spirv.patching import assembled
from workbench.workload.instrumented.logs import Log

pytestmark = pytest.mark.usefixtures("lavapipe")

HEAD = """layout(local_size_x = 16) in;
layout(binding = 0) {coherent} buffer D {{ uint d[]; }}; layout(binding = 1) buffer F {{ uint f[]; }};
layout(binding = 2) writeonly buffer Y {{ uint y[]; }}; shared uint s[16], flag, last;
#define BUFFERS gl_StorageSemanticsBuffer
#define SHARED gl_StorageSemanticsShared
#define RELEASE gl_SemanticsRelease
#define ACQUIRE gl_SemanticsAcquire
#define BOTH gl_SemanticsAcquireRelease
#define WIDE gl_ScopeQueueFamily
#define GROUP gl_ScopeWorkgroup
void main() {{ uint i = gl_GlobalInvocationID.x, l = gl_LocalInvocationID.x, g = gl_WorkGroupID.x;
uint groups = gl_NumWorkGroups.x;
"""


def sanitized(body, groups=8, coherent="coherent", vulkan=False):
    if not vulkan:
        body = body.replace("WIDE", "gl_ScopeDevice")
    pragma = "#pragma use_vulkan_memory_model\n" if vulkan else ""
    text = pragma + HEAD.format(coherent=coherent) + body + "}"
    made = glsl(text, "KHR_memory_scope_semantics", "KHR_shader_subgroup_basic")
    return made.sanitize({key: np.zeros(16 * groups, np.uint32) for key in "dfy"}, groups=groups)


def assert_clean(result):
    assert result.sound and not result.unchecked, result


def race_in(result):
    """The message of its one race."""
    assert list(result.frame["kind"]) == ["race"] and not result.unchecked, result
    return result.frame["message"][0]


def test_a_sum_without_atomics_races_between_workgroups():
    result = sanitized("if (l == 0) d[0] += 1 << g;")
    assert race_in(result).endswith("and nothing orders the two workgroups.")
    assert result.frame["count"][0] == 16
    assert_clean(sanitized("if (l == 0) atomicAdd(d[0], 1u);"))


def test_a_stencil_in_place_races_at_the_edges_of_workgroups():
    stencil = "uint left = d[max(i, 1) - 1]; memoryBarrierBuffer(); barrier(); {}[i] = left;"
    result = sanitized(stencil.format("d"))
    assert "writes d[15]" in race_in(result) and "of workgroup (1, 0, 0) reads" in race_in(result)
    assert result.frame["count"][0] == 7
    assert_clean(sanitized(stencil.format("y")))


def test_every_workgroup_counts_though_all_have_one_pattern():
    result = sanitized("y[(g == 3210 ? 77 : g) * 16 + l] = i;", groups=5000)
    assert result.frame["count"][0] == 32 and "(3210, 0, 0)" in race_in(result)


def test_an_atomic_races_with_a_plain_access_of_another_workgroup():
    assert "read it atomically" in race_in(
        sanitized("if (i == 0) y[0] = d[0]; if (i == 99) atomicAdd(d[0], 1u);")
    )


def test_neighbours_in_one_word_do_not_race():
    text = """layout(local_size_x = 1) in; layout(binding = 0) buffer B { uint8_t b[]; };
    void main() { uint i = gl_GlobalInvocationID.x; b[AT] = uint8_t(i); }"""
    for at, is_sound in (("i", True), ("i / 2", False)):
        made = glsl(text.replace("AT", at), "EXT_shader_explicit_arithmetic_types")
        result = made.sanitize({"b": np.zeros(64, np.uint8)}, size=64)
        assert (result.sound, result.unchecked) == (is_sound, ())


def test_memory_beyond_one_owner_map_is_covered():
    """lavapipe's largest buffer has 2**25 words, and this takes one for each byte."""
    made = glsl("""layout(local_size_x = 1) in; layout(binding = 0) buffer B { uint8_t b[]; };
    void main() { b[b.length() - 1] = uint8_t(gl_WorkGroupID.x); }""", "EXT_shader_explicit_arithmetic_types")  # fmt: skip
    result = made.sanitize({"b": np.zeros(1 << 25, np.uint8)}, size=2)
    assert "b[33554431]" in race_in(result)


@pytest.mark.parametrize("store", ["d[0] = 3;", "if (l == 0) d[0] = 3;", "s[0] = 3;"])
def test_equal_stores_get_a_remark(store):
    result = sanitized(store)
    assert_clean(result)
    assert str(result).count("store the same value") == 1
    assert "same value" not in str(sanitized("d[i] = 3;"))


def test_contested_memory_that_does_not_fit_the_log_is_unchecked():
    with wb.option_context("instrument", "max_events", 1000):
        result = sanitized("d[l] = 3;", groups=100)
    assert result.sound and "Only the first 1,000 events" in result.unchecked[0]


IMAGES = """layout(local_size_x = 4, local_size_y = 2) in;
layout(r32ui, binding = 0) uniform uimage2D one; layout(r32ui, binding = 1) uniform uimage2D two;
void main() { ivec2 at = ivec2(gl_GlobalInvocationID.xy);"""


@pytest.mark.parametrize(
    "faulty, mended, said",
    [
        ("imageStore(one, at, imageLoad(one, at ^ 1));", "imageStore(one, at, imageLoad(one, at));", "no barrier"),
        ("imageStore(one, at, imageLoad(one, at ^ ivec2(0, 2)));", "imageStore(two, at, imageLoad(one, at ^ 2));", "two workgroups"),
        ("imageStore(one, ivec2(5, 3), uvec4(at.x / 4));", "imageAtomicAdd(one, ivec2(5, 3), 1u);", "texel (5, 3) of one"),
        (
            "imageStore(one, at, uvec4(1)); memoryBarrierBuffer(); barrier(); imageStore(two, at, imageLoad(one, at ^ 1));",
            "imageStore(one, at, uvec4(1)); memoryBarrierImage(); barrier(); imageStore(two, at, imageLoad(one, at ^ 1));",
            "Add memoryBarrierImage()",
        ),
    ],
)  # fmt: skip
def test_races_on_images(faulty, mended, said):
    args = {name: np.ones((4, 8), np.uint32) for name in ("one", "two")}
    assert said in race_in(glsl(IMAGES + faulty + "}").sanitize(args, size=(8, 4)))
    assert_clean(glsl(IMAGES + mended + "}").sanitize(args, size=(8, 4)))


def test_one_texture_that_is_fetched_and_stored():
    text = """layout(local_size_x = 1) in; layout(binding = 0) uniform sampler2D from;
    layout(r32f, binding = 1) uniform writeonly image2D to;
    void main() { ivec2 at = ivec2(gl_WorkGroupID.xy); imageStore(to, at, READ); }"""
    both = dict.fromkeys(("from", "to"), wb.Texture(np.ones((2, 2), np.float32)))
    fetching = glsl(text.replace("READ", "texelFetch(from, at.yx, 0)"))
    assert "reads it as from" in race_in(fetching.sanitize(both, size=(2, 2)))
    sampling = glsl(text.replace("READ", "textureLod(from, vec2(at), 0)"))
    assert "through a sampler" in sampling.sanitize(both, size=(2, 2)).unchecked[0]


MATRICES = ("KHR_cooperative_matrix", "KHR_memory_scope_semantics")


def test_cooperative_matrices_that_overlap_between_workgroups():
    need("cooperativeMatrix" in device().info.features, "cooperative matrices")
    text = """#pragma use_vulkan_memory_model
    layout(local_size_x = 8) in; layout(binding = 0) buffer Y { float y[]; };
    void main() { coopMatStore(coopmat<float, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator>(gl_WorkGroupID.x),
        y, gl_WorkGroupID.x * STEP, 16, gl_CooperativeMatrixLayoutRowMajor); }"""
    results = [
        glsl(text.replace("STEP", step), *MATRICES)
        .sanitize({"y": np.zeros(128, np.float32)}, groups=2)
        for step in "48"
    ]  # fmt: skip
    assert "y[4] in a matrix" in race_in(results[0])
    assert_clean(results[1])
    narrow = glsl(text.replace("STEP, 16", "0, 4"), *MATRICES)
    assert "overwrite each other" in race_in(narrow.sanitize({"y": np.zeros(64, "f4")}, groups=1))


THROUGH = "d[i] = i; {} y[i] = d[i ^ 15];"


def test_a_message_advises_only_what_is_missing():
    coherent = race_in(sanitized(THROUGH.format("barrier();")))
    assert coherent.endswith("does not order buffers. Add memoryBarrierBuffer() before it.")
    assert race_in(sanitized(THROUGH.format("barrier();"), coherent="")).endswith("d coherent.")
    assert race_in(sanitized(THROUGH.format("memoryBarrierBuffer();"))).endswith(
        "no barrier between."
    )
    fenced = THROUGH.format("memoryBarrierBuffer(); barrier();")
    assert_clean(sanitized(fenced))
    assert "coherent" not in str(sanitized(fenced))
    assert_clean(sanitized(fenced, coherent=""))
    assert "declared coherent" in str(sanitized(fenced, coherent=""))


@pytest.mark.parametrize(
    "between, said",
    [
        ("controlBarrier(GROUP, GROUP, BUFFERS, BOTH);", None),
        ("controlBarrier(GROUP, GROUP, BUFFERS, RELEASE); memoryBarrier(GROUP, BUFFERS, ACQUIRE);", None),
        ("memoryBarrier(GROUP, BUFFERS, RELEASE); controlBarrier(GROUP, GROUP, BUFFERS, ACQUIRE);", None),
        ("controlBarrier(GROUP, GROUP, BUFFERS, RELEASE);", "no acquire of buffers"),
        ("memoryBarrierBuffer(); barrier();", "no acquire of buffers"),
        ("controlBarrier(GROUP, GROUP, BUFFERS, ACQUIRE);", "no release of buffers"),
        ("controlBarrier(GROUP, gl_ScopeSubgroup, BUFFERS, BOTH);", "needs the scope of the workgroup"),
        ("barrier();", "gl_StorageSemanticsBuffer."),
    ],
)  # fmt: skip
def test_barriers_under_vulkans_memory_model(between, said):
    result = sanitized(THROUGH.format(between), vulkan=True)
    assert said in race_in(result) if said else result.sound and not result.unchecked


def test_private_accesses_carry_no_data_under_vulkans_memory_model():
    body = THROUGH.format("controlBarrier(GROUP, GROUP, BUFFERS, BOTH);")
    assert race_in(sanitized(body, coherent="", vulkan=True)).endswith("Declare d coherent.")
    assert_clean(sanitized(body, coherent="workgroupcoherent", vulkan=True))


def test_only_those_who_pass_data_need_a_fence():
    assert_clean(
        sanitized("d[i] = 1; if (l == 0) memoryBarrierBuffer(); barrier(); y[i] = d[i - l];")
    )


@pytest.mark.parametrize(
    "narrow, wide, at", [("GROUP", "WIDE", "f[0]"), ("gl_ScopeSubgroup", "GROUP", "f[g]")]
)
def test_atomics_outside_each_others_scope(narrow, wide, at):
    body = f"atomicAdd({at}, 1u, SCOPE, 0, 0);"
    assert "not in each other's scope" in race_in(sanitized(body.replace("SCOPE", narrow)))
    assert_clean(sanitized(body.replace("SCOPE", wide)))


def test_atomics_of_one_subgroup_need_no_wider_scope():
    assert_clean(sanitized("atomicAdd(f[g * 16 + gl_SubgroupID], 1u, gl_ScopeSubgroup, 0, 0);"))


TICKET = """if (l == 0) {{ d[g] = g + 1; {}
    uint sum = 0; if (ticket == groups - {}) {{ {} for (uint k = 0; k < groups; k++) sum += d[k]; }}
    y[g] = sum; }}"""


def by_ticket(semantics, before="", after="", scope="WIDE", place=1, **how):
    drawing = f"uint ticket = atomicAdd(f[0], 1u, {scope}, {'BUFFERS' if semantics else 0}, {semantics or 0});"
    return sanitized(TICKET.format(before + drawing, place, after), groups=40, **how)


@pytest.mark.parametrize("vulkan", [False, True])
def test_the_last_ticket_may_read_what_the_others_released(vulkan):
    result = by_ticket("BOTH", vulkan=vulkan)
    assert_clean(result)
    assert result.outputs["y"].sum() == 820
    fence = "memoryBarrierBuffer();"
    assert_clean(by_ticket("", fence, fence, vulkan=vulkan))
    assert_clean(by_ticket("RELEASE", after=fence, vulkan=vulkan))


@pytest.mark.parametrize(
    "how, said",
    [
        ({"semantics": "RELEASE"}, "no acquire of buffers with the scope of the device precedes the second."),
        ({"semantics": "", "before": "memoryBarrierBuffer();"}, "no acquire of buffers with the scope of the device precedes the second."),
        ({"semantics": "ACQUIRE"}, "no release of buffers with the scope of the device follows the first."),
        ({"semantics": ""}, "only with a release and an acquire of buffers."),
        ({"semantics": "", "before": "groupMemoryBarrier();", "after": "groupMemoryBarrier();"}, "the scope of the device."),
        ({"semantics": "BOTH", "coherent": ""}, "only in coherent memory. Declare d coherent."),
        ({"semantics": "BOTH", "coherent": "workgroupcoherent", "vulkan": True}, "Declare d coherent."),
        ({"semantics": "BOTH", "place": 2}, "nothing orders the two workgroups."),
    ],
)  # fmt: skip
def test_a_ticket_that_lacks_something(how, said):
    assert race_in(by_ticket(**how)).endswith(said)


def test_a_workgroup_passes_its_data_on_through_one_invocation():
    body = """d[i] = i; {} barrier();
    if (l == 0) {{ memoryBarrierBuffer(); last = atomicAdd(f[0], 1u); memoryBarrierBuffer(); }}
    barrier();
    if (last == groups - 1) {{ uint sum = 0; for (uint k = l; k < 16 * groups; k += 16) sum += d[k];
        y[l] = sum; if (l == 0) f[0] = 0; }}"""
    assert_clean(sanitized(body.format("memoryBarrierBuffer();"), groups=300))
    assert not sanitized(body.format(""), groups=300).sound


HANDING_ON = """d[i] = i; {0} if (l == 0) last = atomicAdd(f[0], 1u, WIDE, {1}); {0}
if (last == groups - 1) for (uint k = l; k < 16 * groups; k += 16) y[l] += d[k];"""


def test_one_barrier_both_gathers_a_workgroups_data_and_releases_it():
    barrier = "controlBarrier(GROUP, WIDE, BUFFERS | SHARED, BOTH);"
    assert_clean(sanitized(HANDING_ON.format(barrier, "0, 0"), vulkan=True))
    assert_clean(
        sanitized(HANDING_ON.format("memoryBarrierBuffer(); barrier(); ", "BUFFERS, ACQUIRE"))
    )


@pytest.mark.parametrize("has, lacks", [("RELEASE", "no acquire"), ("ACQUIRE", "no release")])
def test_barriers_of_a_workgroup_are_not_blamed_for_what_the_atomic_lacks(has, lacks):
    barrier = "controlBarrier(GROUP, GROUP, BUFFERS | SHARED, BOTH);"
    assert lacks in race_in(sanitized(HANDING_ON.format(barrier, f"BUFFERS, {has}"), vulkan=True))


def test_no_barrier_is_advised_where_workgroups_race_too():
    said = race_in(sanitized("if (i == 0) d[0] = 0; barrier(); atomicAdd(d[0], 1u);"))
    assert said.endswith("nothing orders the two workgroups.")


def test_stores_that_are_equal_only_in_a_workgroup_get_no_remark():
    result = sanitized("d[0] = g;")
    assert race_in(result) and "same value" not in str(result)


def test_a_chain_of_flags():
    body = """if (l == 0) {{ uint own = atomicAdd(f[0], 1u), sum = 1;
        if (own > 0) {{ while (atomicLoad(f[own], WIDE, BUFFERS, ACQUIRE) == 0); sum += d[own - 1]; }}
        {} }}"""
    data, flag = "d[own] = sum;", "atomicStore(f[own + 1], 1u, WIDE, BUFFERS, RELEASE);"
    assert_clean(sanitized(body.format(data + flag), groups=50, vulkan=True))
    assert not sanitized(body.format(flag + data), groups=50, vulkan=True).sound


@pytest.mark.parametrize("unlock", ["atomicStore", "atomicExchange"])
@pytest.mark.parametrize(
    "lock, data, classes", [("f[0]", "d[0]", "BUFFERS"), ("flag", "last", "SHARED")]
)
def test_a_lock_protects_what_is_inside_it(lock, data, classes, unlock):
    body = f"""flag = last = 0; barrier(); for (bool done = false; !done;)
        if (atomicCompSwap({lock}, 0u, 1u, WIDE, {classes}, ACQUIRE, 0, 0) == 0) {{
            INSIDE {unlock}({lock}, 0u, WIDE, {classes}, RELEASE); OUTSIDE done = true; }}"""
    change = f"{data} += 1;"
    assert_clean(sanitized(body.replace("INSIDE", change).replace("OUTSIDE", "")))
    assert not sanitized(body.replace("INSIDE", "").replace("OUTSIDE", change)).sound


def test_a_lock_may_go_through_another_workgroup_and_come_back():
    """Such turns come only by chance on a CPU, so here is the log of them."""
    sites = [Site(Act.ATOMIC_UPDATE), Site(Act.ATOMIC_WRITE), Site(Act.OUTCOME)]
    turn = [(0, 0, 0), (2, 0, 1), (1, 0, 0), (2, 0, 0)]  # Lock, and unlock with a store.
    rows = [(site, who, *words) for who in (0, 2, 1) for site, *words in turn]
    log, homes = Log(np.array(rows, np.uint32), sites, 2, True), [Extent(0, 0, 4, 0, True)]
    own_unlock, later_lock, other_unlock = 2, 4, 10
    for by_workgroup, source in ((True, own_unlock), (False, other_unlock)):
        assert versions_in(log, homes, by_workgroup)[later_lock].sequence == source


def test_a_ticket_in_shared_memory():
    body = """if (l == 0) flag = 0; barrier(); s[l] = i; uint sum = 0;
    if (atomicAdd(flag, 1u, GROUP, SHARED, BOTH) == {}) for (uint k = 0; k < 16; k++) sum += s[k];
    y[i] = sum;"""
    assert_clean(sanitized(body.format(15)))
    assert "writes s[15]" in race_in(sanitized(body.format(14)))


@pytest.mark.parametrize("memory, is_sound", [("Group", False), ("Device", True), ("All", True)])
def test_which_of_hlsls_barriers_order_buffers(memory, is_sound):
    text = f"""RWStructuredBuffer<uint> d, y;
    [numthreads(16, 1, 1)] void main(uint i : SV_DispatchThreadID) {{
        d[i] = i; {memory}MemoryBarrierWithGroupSync(); y[i] = d[i ^ 15]; }}"""
    args = {key: np.zeros(32, np.uint32) for key in "dy"}
    result = wb.compile(text, language="hlsl").sanitize(args, size=32)
    assert result.sound == is_sound and "coherent" not in str(result)
    assert ("DeviceMemoryBarrierWithGroupSync" in str(result)) != is_sound


STEPS = ["read", "write", "release", "acquire", "raise", "look", "wait"]
INTERPRETER = """#pragma use_vulkan_memory_model
layout(local_size_x = 3) in; layout(binding = 0) readonly buffer S { uvec2 steps[]; };
layout(binding = 1) coherent buffer D { uint data, flag; };
void main() { uint seen = 0;
    for (uint k = 0; k < steps.length(); k++) {
        uint step = (steps[k].y >> gl_LocalInvocationID.x & 1) == 1 ? steps[k].x : 9;
        if (step == 0) seen += data;
        if (step == 1) data = k + 1;
        if (step == 2) memoryBarrier(gl_ScopeWorkgroup, gl_StorageSemanticsBuffer, gl_SemanticsRelease);
        if (step == 3) memoryBarrier(gl_ScopeWorkgroup, gl_StorageSemanticsBuffer, gl_SemanticsAcquire);
        if (step == 4) atomicAdd(flag, 1u, gl_ScopeWorkgroup, 0, 0);
        if (step == 5) seen += atomicLoad(flag, gl_ScopeWorkgroup, 0, 0);
        if (step == 6) controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, 0, 0);
    }
}"""


def is_ordered(steps):
    """The memory model's rules for fences, as sets of the accesses that each invocation knows of."""
    known, released, offered = ([set() for _ in range(3)] for _ in range(3))
    in_flag, accesses = set(), []
    for at, (step, lanes) in enumerate(steps):
        for lane in (each for each in range(3) if lanes >> each & 1):
            if step in ("read", "write"):
                if any("write" in (step, other) and e not in known[lane] for e, other in accesses):
                    return False
                accesses.append((at, step))
                known[lane].add(at)
            elif step == "release":
                released[lane] = set(known[lane])
            elif step == "acquire":
                known[lane] |= offered[lane]
            elif step == "wait":
                offered[lane] |= set().union(*released)
            else:
                offered[lane] |= in_flag
                in_flag |= released[lane] if step == "raise" else set()
    return True


def test_random_fences_flags_and_barriers_agree_with_the_memory_model():
    """One subgroup runs the steps in lockstep, so what each atomic finds is known."""
    made = glsl(INTERPRETER, "KHR_memory_scope_semantics")
    random, verdicts = np.random.default_rng(0), []
    for _ in range(60):
        steps, lanes = [], [1 << int(each) for each in random.integers(3, size=3)]
        for before, lane in zip([None, *lanes], lanes, strict=False):
            for sender, receiver in (
                [(before, lane), (before, 2), (2, lane)][: random.integers(4)] if before else ()
            ):
                way = (
                    [("raise", sender), ("look", receiver)]
                    if random.random() < 0.6
                    else [("wait", 7)]
                )
                steps += [
                    e
                    for e in [("release", sender), *way, ("acquire", receiver)]
                    if random.random() < 0.85
                ]
            steps.append((STEPS[random.integers(2)], lane))
        table = np.array([(STEPS.index(step), who) for step, who in steps], np.uint32)
        verdicts.append(made.sanitize({"steps": table, "data": 0, "flag": 0}, size=3).sound)
        assert verdicts[-1] == is_ordered(steps), steps
    assert 15 < sum(verdicts) < 45


@pytest.mark.parametrize("source, target", [("coherent", ""), ("", "coherent")])
def test_the_source_of_a_copy_has_its_own_memory_operands(source, target, tmp_path):
    made = glsl(
        f"""#pragma use_vulkan_memory_model
        layout(local_size_x = 16) in; layout(binding = 0) coherent buffer W {{ uint w[]; }};
        layout(binding = 1) {source} buffer R {{ uint r[]; }};
        layout(binding = 2) {target} buffer Y {{ uint y[]; }};
        void main() {{ uint l = gl_LocalInvocationID.x; w[l] = l;
            controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, gl_StorageSemanticsBuffer, gl_SemanticsAcquireRelease);
            y[l] = r[15 - l]; }}""",
        "KHR_memory_scope_semantics",
        target_env="vulkan1.2",
    )
    code = list(instructions(made.spirv))
    at = max(at for at, (op, _) in enumerate(code) if op == Op.Store)
    pointer, value, *of_target = code[at][1]
    load = next((op, words) for op, words in code if op == Op.Load and words[1] == value)
    code[at] = Op.CopyMemory, [pointer, load[1][2], *(of_target or [0]), *(load[1][3:] or [0])]
    code.remove(load)
    (tmp_path / "copy.spv").write_bytes(assembled(made.spirv, code))
    data = wb.buffer(np.zeros(16, np.uint32))
    args = {0: data, 1: data, 2: np.zeros(16, np.uint32)}
    result = wb.load(tmp_path / "copy.spv").sanitize(args, groups=1)
    assert list(result.frame["kind"]) == ([] if source else ["race"]) and not result.unchecked
