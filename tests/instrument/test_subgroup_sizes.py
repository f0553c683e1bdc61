"""Subgroups of sizes that the device lacks: running, sanitizing and tracing with them."""

import shutil

import numpy as np
import pytest

import workbench as wb
from tests.captures.capturing import X, edited, unvalidated, with_offsets_twice
from tests.support import IN_PLACE, command, device, glsl, kernel, need, python, slow, write
from workbench.measure.subgroups import is_size_sensitive

EXTENSIONS = [
    f"KHR_shader_subgroup_{each}"
    for each in [
        "basic",
        "vote",
        "ballot",
        "arithmetic",
        "shuffle",
        "shuffle_relative",
        "clustered",
        "quad",
    ]
]
POISON = 0x7FFA7FFA
ROW = 32


def shader(body, declarations="", local_size=100, extensions=(), **how):
    """`put` appends to the invocation's row of `y`. The last subgroup is partial at most sizes."""
    return glsl(
        f"""
        layout(local_size_x = {local_size}) in;
        layout(binding = 0) readonly buffer X {{ uint x[]; }};
        layout(binding = 1) buffer Y {{ uint y[]; }};
        uint at = gl_GlobalInvocationID.x * {ROW};
        void put(uint value) {{ y[at++] = value; }}
        {declarations}
        void main() {{
            uint i = gl_LocalInvocationIndex, lane = gl_SubgroupInvocationID;
            uint v = x[gl_GlobalInvocationID.x];
            {body}
        }}""",
        *EXTENSIONS,
        *extensions,
        **how,
    )


def arguments(count=100):
    x = np.random.default_rng(0).integers(0, 1000, count, np.uint32)
    return {"x": x, "y": np.zeros((count, ROW), np.uint32)}


def rows(made, size, count=100):
    return made.run(arguments(count), count, subgroup_size=size)["y"]


def subgroups(size, count=100):
    """Each subgroup's invocations and their values."""
    x = arguments(count)["x"].astype(np.int64)
    return [
        (np.arange(at, min(at + size, count)), x[at : at + size]) for at in range(0, count, size)
    ]


def mask_words(lanes):
    bits = sum(1 << int(each) for each in lanes)
    return [bits >> shift & 0xFFFFFFFF for shift in range(0, 128, 32)]


@pytest.mark.parametrize("size", [4, 32, 64, 128])
def test_built_ins_describe_the_size_that_was_asked_for(size):
    masks = [
        f"put(gl_Subgroup{m}Mask[{k}]);" for m in ("Eq", "Ge", "Gt", "Le", "Lt") for k in range(4)
    ]
    body = "put(gl_SubgroupSize); put(gl_NumSubgroups); put(gl_SubgroupID); put(lane);"
    got = rows(shader(body + "".join(masks)), size)
    for i in range(100):
        group, lane = divmod(i, size)
        spans = (lane, lane + 1), (lane, size), (lane + 1, size), (0, lane + 1), (0, lane)
        wanted = [word for span in spans for word in mask_words(range(*span))]
        assert list(got[i, :24]) == [size, -(-100 // size), group, lane, *wanted]


@pytest.mark.parametrize("size", [4, 32, 64, 128])
def test_votes_and_ballots_count_the_active_lanes(size):
    body = """
        if (v % 3 == 0) return;
        uvec4 b = subgroupBallot(v > 300);
        put(b.x); put(b.y); put(b.z); put(b.w);
        put(subgroupBallotBitCount(b)); put(subgroupBallotInclusiveBitCount(b));
        put(subgroupBallotExclusiveBitCount(b)); put(uint(subgroupInverseBallot(b)));
        put(uint(subgroupBallotBitExtract(b, gl_SubgroupSize - 2)));
        put(uint(subgroupElect())); put(subgroupBroadcastFirst(v));
        put(uint(subgroupAll(v > 30))); put(uint(subgroupAny(v > 970)));
        put(uint(subgroupAllEqual(vec2(1, v > 30))));
        b = subgroupBallot(true); put(subgroupBallotFindLSB(b)); put(subgroupBallotFindMSB(b));"""
    got = rows(shader(body), size)
    for ids, x in subgroups(size):
        active = np.flatnonzero(x % 3)
        own, voted = x[active], active[x[active] > 300]
        assert not got[ids[x % 3 == 0]].any()
        for lane in active:
            assert list(got[ids[lane], :16]) == [
                *mask_words(voted),
                *(
                    len(voted),
                    sum(voted <= lane),
                    sum(voted < lane),
                    lane in voted,
                    size - 2 in voted,
                ),
                *(
                    lane == active[0],
                    own[0],
                    all(own > 30),
                    any(own > 970),
                    len(set(own > 30)) == 1,
                ),
                *(active[0], active[-1]),
            ]


@pytest.mark.parametrize("size", [4, 32, 64])
def test_reductions_and_scans_leave_inactive_lanes_out(size):
    body = """
        if (v % 3 != 0) {
            put(subgroupAdd(v)); put(subgroupInclusiveAdd(v)); put(subgroupExclusiveMax(v));
            put(subgroupMin(int(v) - 500) + 500); put(uint(subgroupAdd(vec2(v, 1)).y));
            put(subgroupClusteredXor(v, 4));
        } else put(uint(subgroupMax(float(v))));"""
    got = rows(shader(body), size)
    for ids, x in subgroups(size):
        active = np.flatnonzero(x % 3)
        own = x[active]
        assert set(got[ids[x % 3 == 0], 0]) <= {x[x % 3 == 0].max(initial=0)}
        for at, lane in enumerate(active):
            cluster = np.bitwise_xor.reduce(own[active // 4 == lane // 4])
            wanted = own.sum(), own[: at + 1].sum(), own[:at].max(initial=0), own.min(), len(own)
            assert list(got[ids[lane], :6]) == [*wanted, cluster]


@pytest.mark.usefixtures("lavapipe")
@pytest.mark.parametrize("size", [32, 64])
def test_shuffles_give_poison_for_a_lane_that_is_inactive_or_absent(size):
    body = """
        if (v % 7 == 0) return;
        put(subgroupShuffle(v, v % 70)); put(subgroupShuffleXor(v, 17));
        put(subgroupShuffleUp(v, 3)); put(subgroupShuffleDown(v, 20)); put(subgroupBroadcast(v, 31));
        put(subgroupQuadBroadcast(v, 2)); put(subgroupQuadSwapVertical(v));
        put(subgroupRotate(v, 5)); put(subgroupClusteredRotate(v, 5, 8));"""
    got = rows(shader(body, extensions=["KHR_shader_subgroup_rotate"]), size)
    for ids, x in subgroups(size):
        given = {lane: x[lane] for lane in np.flatnonzero(x % 7)}
        for lane, v in given.items():
            sources = [v % 70, lane ^ 17, lane - 3, lane + 20, 31, lane & ~3 | 2, lane ^ 2]
            sources += [(lane + 5) % size, lane & ~7 | (lane + 5) % 8]
            assert list(got[ids[lane], :9]) == [given.get(each, POISON) for each in sources]


FUNCTIONS = """
shared uint s[128];
uint until_odd(uint v, inout uint turns) {
    for (uint k = 0; k < 4; k++) {
        turns += subgroupAdd(1u);
        if ((v >> k & 1) == 1) return subgroupMax(v);
    }
    return 7;
}"""
DIVERGENT = {
    "loops": """
        uint sum = 0, last = 0;
        for (uint k = 0; k < v % 5; k++) {
            if ((v + k) % 4 == 0) continue;
            for (uint n = k; n < v % 3; n++) sum += subgroupInclusiveAdd(v + n);
            last = subgroupAdd(k + 1);
            if (sum > 1500) break;
        }
        put(sum); put(last); put(subgroupAdd(sum));
        uint a = v, b = i;
        do { last = subgroupMax(a); uint c = a; a = b; b = c / 2; } while (a % 3 != 0);
        put(last); put(a); put(b);""",
    "calls": """
        uint turns = 0;
        if (v % 5 != 0) put(until_odd(v, turns));
        put(turns);
        for (uint k = 0; k < v % 8; k++) if (x[k] + v < 500) return;
        put(until_odd(v / 2, turns)); put(uint(v > 200 && subgroupAny(v > 900)));""",
    "switches": """
        uint found = 0;
        switch (v % 5) {
            case 0: found = subgroupAdd(v); break;
            case 1: if (v > 500) break; found = subgroupMin(v); break;
            case 3: return;
            default: found = 3;
        }
        switch (v % 3) { case 0: found += 5; case 1: found *= 2; }
        put(found); put(subgroupXor(found));""",
    "barriers": """
        s[i] = v; barrier();
        uint other = s[99 - i]; barrier();
        if (gl_SubgroupID % 2 == 0) { s[i] = other + 1; subgroupBarrier(); other = s[i ^ 3]; }
        put(other);
        uint kept[4] = uint[](1, 2, 3, 4);
        kept[v % 4] += subgroupAdd(v); put(kept[1]);
        for (;;) if (subgroupBroadcastFirst(v % 4) == v % 4) { put(v % 4); break; }""",
    "types": """
        if (v % 3 == 0) return;
        put(uint(subgroupAdd(f16vec3(v % 8, 1, 0.5)).x)); put(uint(subgroupMin(int8_t(v))));
        put(uint(subgroupExclusiveMin(int16_t(v)))); put(uint(subgroupMul(uint8_t(v | 1))));
        put(uint(subgroupInclusiveAdd(uint64_t(v) << 30) >> 31));
        put(uint(subgroupMax(dvec2(1, v)).y)); put(uint(subgroupAnd(bvec2(true, v > 99)).y));
        put(uint(subgroupBroadcastFirst(i64vec3(1, 2, -int(v))).z >> 20));""",
}
TYPES = [
    "EXT_shader_explicit_arithmetic_types",
    *(f"EXT_shader_subgroup_extended_types_{e}" for e in ("int8", "int16", "int64", "float16")),
]


def divergent(name, optimize="performance"):
    return shader(DIVERGENT[name], FUNCTIONS, extensions=TYPES, optimize=optimize)


def on_lavapipe_with(lanes, expression):
    """Its value in a process whose lavapipe reports subgroups of this size."""
    code = f"from tests.instrument.test_subgroup_sizes import *\nprint({expression})"
    return python(
        code, env={"LP_NATIVE_VECTOR_WIDTH": 32 * lanes, "WORKBENCH_VULKAN_DEVICE": "cpu"}
    )


def all_divergent(size, optimize):
    return [rows(divergent(name, optimize), size, 200).tolist() for name in DIVERGENT]


@pytest.mark.parametrize(
    ("lanes", "optimize"),
    [
        (16, "performance"),
        (4, "none"),
        pytest.param(16, "none", marks=slow),
        pytest.param(4, "performance", marks=slow),
    ],
)
def test_divergent_code_gives_what_a_driver_with_that_size_gives(lanes, optimize):
    real = eval(on_lavapipe_with(lanes, "all_divergent(None, 'performance')"))
    for name, got, wanted in zip(DIVERGENT, all_divergent(lanes, optimize), real, strict=True):
        np.testing.assert_array_equal(got, wanted, name)


def test_a_required_size_runs_anywhere_but_is_never_timed():
    lacking = next(size for size in (32, 4, 128) if size not in device().info.subgroup_sizes)
    made = shader("put(subgroupAdd(1u));", local_size=128).specialize(subgroup_size=lacking)
    assert set(rows(made, None, 128)[:, 0]) == {lacking}
    found = made.sanitize(arguments(128), 128, subgroup_size="all")
    assert found.sound and not found.unchecked and found.subgroup_sizes == (lacking,)
    assert set(found.outputs["y"][:, 0]) == {lacking}
    assert (
        "of 16 were not"
        in made.sanitize(arguments(128), 128, subgroup_size=[16, lacking]).unchecked[0]
    )
    trace = made.trace(arguments(128), 128)
    assert trace.subgroup_size == lacking
    for timed in (lambda: trace.measurement, lambda: made.profile(arguments(128), 128)):
        with pytest.raises(wb.UnsupportedError, match=f"requires subgroup size {lacking}"):
            timed()
    with pytest.raises(wb.ArgumentError, match=r"specialize\(subgroup_size=16\)"):
        rows(made, 16, 128)


@pytest.mark.parametrize("asked", [16, [16], [8, 16], [16, 32]])
def test_only_the_sizes_that_were_tried_are_named(asked):
    made = shader("put(subgroupAdd(1u));", local_size=64).specialize(subgroup_size=32)
    plain = kernel(IN_PLACE, "y[i] = 1;")
    sequence = wb.Sequence().add(made, arguments(64), size=64)
    sequence.add(plain, {"y": np.zeros(64, np.float32)}, size=64)
    alone = made.sanitize(arguments(64), 64, subgroup_size=asked)
    for found in (alone, sequence.sanitize(subgroup_size=asked)):
        assert found.sound and found.subgroup_sizes == (32,)
        assert "16 were not tried, since it requires 32" in found.unchecked[0]


def test_trace_and_sanitize_agree_on_what_uses_subgroups():
    idle = "uint unused() { return gl_SubgroupSize; }"
    text = f"layout(local_size_x = 64) in; {IN_PLACE} {idle} void main() {{ y[gl_LocalInvocationIndex] = 1; }}"
    made = glsl(text, "KHR_shader_subgroup_basic", optimize="none", target_env="vulkan1.1")
    args = {"y": np.zeros(64, np.float32)}
    assert "uses no subgroups" in str(made.sanitize(args, 64, subgroup_size=2))
    assert made.trace(args, 64, subgroup_size=2).measurement.median_us > 0


TREE = """
    if (gl_SubgroupID == 0) {
        s[lane] = v; WAIT;
        for (uint k = gl_SubgroupSize / 2; k > 0; k /= 2) { if (lane < k) s[lane] += s[lane + k]; WAIT; }
        if (lane == 0) y[TARGET] = s[0];
    }"""


def tree(wait="subgroupBarrier()", target=0):
    body = TREE.replace("WAIT", wait).replace("TARGET", str(target))
    return shader(body, "shared uint s[64];", 64, ["KHR_memory_scope_semantics"])


@pytest.mark.parametrize("scope", ["Subgroup", "Workgroup", "Device", None])
def test_code_runs_on_after_barriers_that_only_one_subgroup_takes(scope):
    ordering = "gl_StorageSemanticsShared, gl_SemanticsAcquireRelease"
    memory = f"gl_Scope{scope}, {ordering}" if scope else "gl_ScopeSubgroup, 0, 0"
    made, args = tree(f"controlBarrier(gl_ScopeSubgroup, {memory})"), arguments(64)
    lavapipes = wb.devices().query("driver.str.contains('llvmpipe')")
    for name, lanes in lavapipes[["name", "subgroup_size"]].values:
        assert made.run(args, 64, device=name)["y"][0, 0] == args["x"][:lanes].sum(), name
        found = made.sanitize(args, 64, device=name)
        assert found.outputs["y"][0, 0] == args["x"][:lanes].sum(), name


def test_every_kind_of_run_gets_past_a_subgroups_barriers():
    args = arguments(64)
    wanted = args["y"].copy()
    wanted[0, 0] = args["x"][: device().info.subgroup_size].sum()
    tree().profile(args, 64, expect={"y": wanted})
    found = tree().sanitize(args, 64)
    assert found.sound and np.array_equal(found.outputs["y"], wanted)
    assert list(tree(target=9999).sanitize(args, 64).frame["kind"]) == ["out_of_bounds"]
    assert "y" in set(tree().trace(args, 64).accesses["variable"])
    assert "race" in set(tree(wait="").sanitize(args, 64).frame["kind"])


def test_replays_on_resident_buffers_keep_the_sizes_apart():
    made = shader("put(subgroupAdd(1u));", local_size=64)
    args = {key: wb.Buffer(value) for key, value in arguments(64).items()}
    sequence = wb.Sequence().add(made, args, size=64)
    for size in (32, 32, 4, None, 32):
        wanted = size or device().info.subgroup_size
        assert made.run(args, 64, subgroup_size=size)["y"].numpy()[0, 0] == wanted
    for size in (64, 64, 16):
        assert sequence.run(subgroup_size=size)["y"].numpy()[0, 0] == size


def test_each_active_lane_prints_once():
    body = 'uint sum = subgroupAdd(i); if (subgroupElect()) debugPrintfEXT("%u", sum);'
    made = shader(body, extensions=["EXT_debug_printf"])
    assert made.run(arguments(), 100, subgroup_size=64).printed == ["2016", "2934"]


PARTS = """
    uint part = subgroupAdd(v);
    if (subgroupElect()) s[gl_SubgroupID] = part;
    barrier();
    uint sum = 0;
    for (uint k = 0; k < %s; k++) sum += s[k];
    put(sum);"""


def at_all_sizes(body, declarations="shared uint s[16];", sizes="all"):
    made = shader(body, declarations, local_size=64)
    return made.sanitize(arguments(128), 128, subgroup_size=sizes)


def test_findings_say_at_which_sizes_they_occur(tmp_path):
    found = at_all_sizes(PARTS % "2")
    sizes = dict(found.frame[["kind", "subgroup_sizes"]].values)
    assert sizes.keys() == {"uninitialized", "subgroup_size"} and sizes["uninitialized"] == (64,)
    assert sizes["subgroup_size"][:3] == (4, 8, 16)  # With 64, the unwritten word may hold 0.
    x = arguments(128)["x"]
    assert f"y[0, 0] is {x[:8].sum()} with subgroups of 4, and {x[:64].sum()} with 32" in str(found)
    assert "with subgroups of 64: Invocation" in str(found)
    assert found.outputs["y"][0, 0] == x[:64].sum()
    history = wb.History(tmp_path / "history.sqlite")
    assert history[history.add(found)].frame.equals(found.frame)
    for suffix in ("md", "html", "json", "csv"):
        assert "depends on the subgroup" in wb.report([found], tmp_path / f"r.{suffix}").read_text()
    mended = at_all_sizes(PARTS % "gl_NumSubgroups")
    assert mended.sound and not mended.unchecked and mended.subgroup_sizes == (4, 8, 16, 32, 64)


def test_a_subgroup_barrier_orders_only_the_emulated_subgroup():
    found = at_all_sizes(
        "s[i] = v; subgroupBarrier(); put(s[i ^ 16]);", "shared uint s[64];", [16, 32]
    )
    assert dict(found.frame[["kind", "subgroup_sizes"]].values) == {"race": (16,)}


def test_rounding_and_the_order_of_appends_are_not_blamed_on_the_size():
    declarations = "layout(binding = 2) buffer Z { uint count; float total; uint kept[]; }; shared float s[16];"
    body = """
        for (uint k = 0; k < 2; k++) {
            uint first = 0;
            if (gl_SubgroupID % 2 != k) continue;
            if (subgroupElect()) first = atomicAdd(count, gl_SubgroupSize);
            kept[subgroupBroadcastFirst(first) + lane] = v;
        }
        float part = subgroupAdd(1.0 / (v + 1));
        if (subgroupElect()) s[gl_SubgroupID] = part;
        barrier();
        if (i == 0) for (uint k = 0; k < gl_NumSubgroups; k++) total += s[k];"""
    args = arguments(64) | {"count": 0, "total": 0.0, "kept": np.zeros(64, np.uint32)}
    found = shader(body, declarations, 64).sanitize(args, 64, subgroup_size=[4, 32])
    assert found.sound and not found.unchecked and "in another order" in str(found)


def test_unwritten_memory_at_every_size_is_not_blamed_on_the_size():
    found = at_all_sizes("put(s[3] + subgroupAdd(v));", sizes=[4, 32])
    assert list(found.frame["kind"]) == ["uninitialized"]
    assert "y was not compared" in found.unchecked[0]


def test_a_constant_for_the_size_is_pointed_out():
    declarations = "layout(constant_id = 0) const uint SUBGROUP_SIZE = 32; shared uint s[16];"
    found = at_all_sizes(PARTS % "64 / SUBGROUP_SIZE", declarations, [16, 32])
    assert not found.sound and "SUBGROUP_SIZE of shader was 32 throughout" in str(found)


def test_what_cannot_be_emulated_is_refused_or_listed_as_unchecked():
    info = device().info
    words = info.limits["maxComputeSharedMemorySize"] // 4
    full = shader(
        "s[i] = v; barrier(); put(subgroupMax(s[63 - i]) * 0);", f"shared uint s[{words}];", 64
    )
    with pytest.raises(wb.UnsupportedError, match=r"subgroups of 2, .* 260 bytes of shared memory"):
        rows(full, 2, 64)
    found = full.sanitize(arguments(64), 64, subgroup_size=[2, info.subgroup_size])
    assert found.subgroup_sizes == (info.subgroup_size,)
    assert found.unchecked[0].startswith("Subgroups of 2 were not checked.")
    with pytest.raises(wb.UnsupportedError, match="cooperative matrices of subgroup scope"):
        wb.registry.operator("matmul_half").sanitize(
            shader=wb.registry["matmul_half_cooperative"].configure(
                {"LANES": 128, "subgroup_size": 128}
            )
        )


@pytest.mark.parametrize("size", [0, 3, 256, 32.0, True, "most", [], [32, 5]])
def test_a_size_is_a_power_of_two(size):
    made = shader("put(lane);")
    for call in (made.run, made.sanitize, made.trace):
        with pytest.raises(wb.ArgumentError, match="subgroup_size"):
            call(arguments(), 100, subgroup_size=size)


def test_the_command_tries_all_sizes(tmp_path):
    made = shader(PARTS % "2", "shared uint s[16];", 64)
    np.save(tmp_path / "x.npy", arguments(64)["x"])
    job = 'shader = "a.comp"\nsize = 64\n[args]\nx = {file = "x.npy"}\ny = {shape = [2048], dtype = "uint32"}'
    write(tmp_path, {"a.comp": made.source, "job.toml": job})
    done = command("sanitize", tmp_path / "job.toml", "--subgroup-size", "all")
    assert done.returncode == 1 and "y depends on the subgroup size" in done.stdout, done.stdout
    assert command("sanitize", tmp_path / "job.toml", "--subgroup-size", "32").returncode == 0


def sums_and_refusal():
    made = shader("put(subgroupAdd(1u));", local_size=64)
    with pytest.raises(wb.UnsupportedError, match="LP_NATIVE_VECTOR_WIDTH"):
        made.profile(arguments(64), 64)
    return [int(rows(made, size, 64)[0, 0]) for size in (None, 32, 16)]


def test_lanes_that_lavapipe_only_reports_are_emulated():
    assert on_lavapipe_with(32, "sums_and_refusal()") == "[32, 32, 16]"


SUMS = "uint own = subgroupInclusiveAdd(v);"
CARRIED = {
    "a struct with a layout": (
        "struct P { uint a[2]; }; layout(binding = 0) readonly buffer B { P pairs[]; };",
        f"P pair = pairs[i / 2]; if (v > 2000) return; {SUMS} put(own - v + pair.a[i % 2]);",
        [],
    ),
    "numbers that are only stored": (
        "layout(binding = 0) readonly buffer B { uint16_t halves[]; };",
        f"{SUMS} put(own - v + uint(halves[subgroupMax(0u) + 2 * i]));",
        ["EXT_shader_16bit_storage"],
    ),
    "a pointer to a part": (
        "void add(inout uint sum, uint v) { sum += subgroupInclusiveAdd(v); }",
        "y[at] += subgroupAdd(0u); add(y[at], v);",
        [],
    ),
    "shared blocks": (
        "shared A { uint a[128]; }; shared B { uint b[128]; };",
        "a[i] = v; barrier(); uint own = subgroupExclusiveAdd(v); put(own + b[i]);",
        ["EXT_shared_memory_block"],
    ),
    "subgroup scopes": (
        "\n#pragma use_vulkan_memory_model\nlayout(binding = 1) subgroupcoherent buffer B { uint b[]; };",
        """b[at] = v; subgroupMemoryBarrierBuffer(); subgroupBarrier();
        uint sum = 0; for (uint k = 1; k <= lane; k++) sum += b[at - 32 * k];
        subgroupBarrier(); atomicAdd(y[at], sum, gl_ScopeSubgroup, 0, 0);""",
        ["KHR_memory_scope_semantics"],
    ),
    "the older extensions": (
        "",
        """uint sum = 0; uint64_t below = ballotARB(anyInvocationARB(true)) & gl_SubGroupLeMaskARB;
        for (uint k = 0; k < 32; k++) sum += readInvocationARB(v, k) * uint(below >> k & 1);
        put(sum);""",
        ["ARB_shader_ballot", "ARB_shader_group_vote", "ARB_gpu_shader_int64"],
    ),
}


@pytest.mark.parametrize("name", CARRIED)
def test_a_scan_is_right_with(name):
    declarations, body, extensions = CARRIED[name]
    if name == "shared blocks":
        need("workgroupMemoryExplicitLayout" in device().info.features, "shared blocks")
    scans = np.concatenate([np.cumsum(x) for _, x in subgroups(32)])
    for optimize in ("none", "performance"):
        made = shader(
            body, declarations, 100, extensions, optimize=optimize, target_env="vulkan1.3"
        )
        args = {0: arguments()["x"].tobytes(), 1: arguments()["y"].tobytes()}
        got = made.run(args, 100, subgroup_size=32)[1]
        np.testing.assert_array_equal(np.frombuffer(got, np.uint32)[::ROW], scans)


def test_images_and_addresses_outlast_a_subgroup_operation():
    made = glsl(
        """layout(local_size_x = 64) in;
        layout(binding = 0) uniform texture2D image; layout(binding = 1) uniform sampler nearest;
        layout(buffer_reference) buffer Sums { float sums[]; };
        layout(push_constant) uniform P { Sums target; };
        void main() {
            uint i = gl_LocalInvocationIndex;
            vec4 texel = textureLod(sampler2D(image, nearest), vec2(subgroupMax(0.5)), 0);
            target.sums[i] += subgroupAdd(texel.x);
        }""",
        "KHR_shader_subgroup_arithmetic",
        "EXT_buffer_reference",
    )
    args = {"image": np.full((1, 1), 3, np.float32), "target": np.ones(64, np.float32)}
    assert set(made.run(args, 64, subgroup_size=32)["target"]) == {97}


@pytest.mark.parametrize("language", ["hlsl", "slang"])
def test_wave_operations(language):
    source = """
        StructuredBuffer<uint> x; RWStructuredBuffer<uint> y;
        [shader("compute")] [numthreads(100, 1, 1)] void main(uint i : SV_GroupIndex) {
            if (x[i] % 3 == 0) return;
            y[32 * i] = WavePrefixSum(x[i]); y[32 * i + 1] = WaveActiveCountBits(true);
            y[32 * i + 2] = WaveGetLaneCount() + WaveReadLaneFirst(WaveGetLaneIndex());
        }"""
    got = rows(wb.compile(source, language=language), 64)
    for ids, x in subgroups(64):
        active = np.flatnonzero(x % 3)
        assert list(got[ids[active], 0]) == list(np.cumsum(x[active]) - x[active])
        assert {tuple(each) for each in got[ids[active], 1:3]} == {(len(active), 64 + active[0])}


@pytest.mark.parametrize(
    ("name", "variant", "sizes"),
    [
        ("sum", "reduce_subgroup", {"n": 5001}),
        pytest.param("scan", "scan_subgroup", {"n": 9001}, marks=slow),
        pytest.param("scan", "scan_lookback", {"n": 9001}, marks=slow),
        pytest.param("softmax", "softmax_registers", {"rows": 5, "columns": 1100}, marks=slow),
        pytest.param("convolve", "convolve_shuffled", {"height": 21, "width": 19}, marks=slow),
        pytest.param("matvec_q4", "matvec_q4_blocked", {"rows": 37, "columns": 1120}, marks=slow),
    ],
)
def test_a_bundled_shader_is_right_at_all_sizes(name, variant, sizes):
    op = wb.registry.operator(name)
    inputs = op.sample(**sizes)
    made = wb.registry[variant]
    if variant == "scan_lookback":  # More tiles to look back over, and less code to compile.
        made = made.configure({"LOADS": 1})
    found = op.sanitize(**inputs, shader=made, subgroup_size="all")
    assert found.sound and not found.unchecked, found
    got = found.outputs[op.definition.written.output]
    np.testing.assert_allclose(got, op.reference(**inputs), rtol=1e-3, atol=1e-3)


def test_a_captured_dispatch_takes_a_size(everything):
    extension = "#version 450\n#extension GL_KHR_shader_subgroup_basic : require"
    changed = edited("axpy", "#version 450", extension, "TIMES * x[i]", "gl_SubgroupSize * x[i]")
    dispatch = everything["plain"].with_shader(changed)
    (wide,), (narrow,) = (dispatch.run(subgroup_size=size).values() for size in (64, 4))
    np.testing.assert_array_equal(wide - narrow, 60 * X)
    assert list(dispatch.sanitize(subgroup_size=[4, 64]).frame["kind"]) == ["subgroup_size"]


def test_a_rule_that_a_captured_module_breaks_does_not_stop_the_emulation(subject, tmp_path):
    extension = "#version 450\n#extension GL_KHR_shader_subgroup_basic : require"
    changed = edited("axpy", "#version 450", extension, "TIMES * x[i]", "gl_SubgroupSize * x[i]")
    shaders = shutil.copytree(subject[1], tmp_path / "shaders")
    (shaders / "axpy.spv").write_bytes(with_offsets_twice(changed.spirv))
    dispatch = wb.capture([subject[0], shaders, "plain"], tmp_path / "a.wbc", env=unvalidated())[0]
    (wide,), (narrow,) = (dispatch.run(subgroup_size=size).values() for size in (64, 4))
    np.testing.assert_array_equal(wide - narrow, 60 * X)


def test_a_shuffle_past_the_subgroup_counts_only_where_it_is_used():
    body = """
        float sum = v;
        for (uint step = %s; step > 0; step /= 2) sum += subgroupShuffleDown(sum, step);
        if (subgroupElect()) atomicAdd(y[0], uint(sum));"""
    assert at_all_sizes(body % "gl_SubgroupSize / 2", "", [16, 32]).sound
    found = at_all_sizes(body % "16", "", [16, 32]).frame
    assert "subgroup_size" in set(found["kind"]) and set(found["subgroup_sizes"]) == {(16,)}


def test_a_subgroup_scope_on_a_matrix_load_counts_as_subgroup_code():
    def loading(coherence):
        return glsl(
            f"""#pragma use_vulkan_memory_model
            layout(local_size_x = 64) in;
            layout(binding = 0) {coherence} buffer X {{ float x[]; }};
            layout(binding = 1) buffer Y {{ float y[]; }};
            void main() {{
                coopmat<float, gl_ScopeWorkgroup, 16, 16, gl_MatrixUseAccumulator> m;
                coopMatLoad(m, x, 0, 16, 0); coopMatStore(m, y, 0, 16, 0);
            }}""",
            "KHR_cooperative_matrix",
            "KHR_memory_scope_semantics",
            target_env="vulkan1.3",
        )

    assert is_size_sensitive(loading("subgroupcoherent"))
    assert not is_size_sensitive(loading("devicecoherent"))
