import numpy as np
import pytest

import workbench as wb
from tests.support import chain, device, glsl, hungry
from workbench.tuning.spaces import Space, as_budget
from workbench.tuning.strategies import strategy_for

MOODY = """
#ifndef MOOD
#define MOOD 0
#endif
#if MOOD == 1
#error not today
#endif
layout(local_size_x_id = 0) in;
layout(binding = 0) writeonly buffer Out { float result[]; };
layout(binding = 1) buffer Count { uint count; };
layout(buffer_reference) buffer Word { uint word; };
layout(push_constant) uniform P { Word nowhere; };
void main() {
    if (MOOD == 2) nowhere.word = 1u;
    if (MOOD == 3) for (uint i = 0; i < 60000; i++) atomicAdd(count, 0u);
    if (MOOD != 4 && gl_GlobalInvocationID.x < result.length()) result[gl_GlobalInvocationID.x] = MOOD == 5 ? 1.0 : 2.0;
}
"""


@pytest.mark.parametrize("expect", [None, {"result": 2.0}])
def test_failures_are_rows_and_a_wrong_one_is_never_best(lavapipe, expect):
    # The output starts out right, so only poison shows that mood 4 writes nothing.
    result = wb.buffer(np.full(1 << 17, 2, np.float32))
    swept = wb.sweep(
        glsl(MOODY, "EXT_buffer_reference").specialize(local_size=64),
        {"MOOD": range(7), "local_size_x": [64, 4096]},
        {"result": result, "count": 0, "nowhere": 8},
        size=lambda MOOD: 1 << 21 if MOOD == 3 else 1 << 17,
        where=lambda config: config.local_size_x == 64 or config["MOOD"] == 0,
        expect=expect,
        timeout_s=2,
    )
    frame = swept.frame.sort_values(["MOOD", "local_size_x"])
    assert list(frame["status"]) == [
        *(
            "ok",
            "unsupported",
            "compile_error",
            "crashed",
            "timed_out",
            "wrong_answer",
            "wrong_answer",
            "ok",
        )
    ]
    assert (frame["message"].str.len() > 0).equals(frame["median_us"].isna())
    assert swept.best["MOOD"] in (0, 6)
    assert (result.numpy() == 2).all()


def test_the_winner_is_rematched_and_exported(tmp_path):
    shader, args = chain()
    swept = wb.sweep(
        shader, {"ROUNDS": [500, 50, 5000], "optimize": ["none", "size"]}, args, size=4096
    )
    frame, best = swept.frame, swept.best
    assert best["ROUNDS"] == 50
    assert best.median_us == frame["median_us"].min()
    assert frame["finalist"].sum() == 5
    assert frame[~frame["finalist"]]["stopped_by"].item() == "abandoned"
    assert "-DROUNDS=50" in best.glslc_command()
    assert "constant_id 0 = 64" in best.glslc_command()
    assert "#define ROUNDS 50" in best.save(tmp_path / "best.comp").read_text()


def test_identical_programs_are_built_once_and_inputs_uploaded_once(monkeypatch):
    shader = glsl("""
    #ifdef NOTHING
    #endif
    layout(local_size_x_id = 0) in; layout(binding = 0) buffer V { uint v[]; };
    void main() { v[gl_GlobalInvocationID.x] += 77123u; }
    """)
    opened, built, uploaded = device(), set(), []
    shader.profile({"v": [0]}, size=1)
    build_ahead, write = opened.build_ahead, opened.write
    monkeypatch.setattr(opened, "build_ahead", lambda p, s: built.update(p) or build_ahead(p, s))
    monkeypatch.setattr(opened, "write", lambda r, d: uploaded.append(d.nbytes) or write(r, d))
    space = {"NOTHING": range(5), "local_size_x": [2, 4]}
    swept = wb.sweep(shader, space, {"v": np.zeros(1000, np.uint32)}, size=1000)
    assert list(swept.frame["status"]) == ["ok"] * 10
    assert (len(built), uploaded) == (3, [4000])  # The third is the shader as given.


def test_problem_sizes_and_subgroup_sizes(saxpy):
    sizes = device().info.subgroup_sizes
    swept = wb.sweep(
        saxpy,
        {"n": [256, 1 << 18], "VEC": [1, 4], "subgroup_size": sizes},
        lambda n: {"x": np.ones(n, np.float32), "y": np.ones(n, np.float32), "a": 1.0, "n": n},
        size="ceil(n / VEC)",
        expect=lambda n: {"y": np.full(n, 2.0)},
        bytes=lambda n: 12 * n,
    )
    assert list(swept.frame["status"]) == ["ok"] * 4 * len(sizes)
    assert swept.best_for(n=256).median_us < swept.best_for(n=1 << 18).median_us
    assert swept.best.shader.subgroup_size in sizes


@pytest.mark.quick
def test_a_mistyped_key_is_refused(saxpy, args):
    with pytest.raises(wb.ArgumentError, match="Did you mean 'VEC'"):
        wb.sweep(saxpy, {"VECT": [1]}, args, size=1000)


def test_pruning_and_statistics_alone(radv):
    shader, space = glsl(hungry(40)), {"local_size_x": [64, 1024]}
    alone = wb.sweep(shader, space, device=radv).frame
    assert list(alone["spills"] > 0) == [False, True]
    assert alone["median_us"].isna().all()
    args = {"a": np.zeros((41 * 1024, 4), np.float32)}
    pruned = wb.sweep(
        shader, space, args, size=1024, target=radv, prune={"spills": 0}, expect={"a": 0}
    ).frame
    assert dict(zip(pruned["local_size_x"], pruned["status"], strict=True)) == {
        64: "ok",
        1024: "pruned",
    }


@pytest.mark.parametrize("strategy", ["grid", "random", "bayesian"])
def test_budgets(strategy):
    shader, args = chain()
    space = {"local_size_x": [8, 16, 32, 64], "ROUNDS": range(40, 140)}
    frame = wb.sweep(shader, space, args, size=4096, strategy=strategy, budget=5).frame
    assert len(frame.drop_duplicates(list(space))) == len(frame) == 5
    assert 0 < len(wb.sweep(shader, space, args, size=4096, strategy=strategy, budget="0.3s")) < 200


@pytest.mark.quick
def test_bayesian_search_learns():
    space = Space({"x": range(30), "y": range(30)}, "x != y")
    search, costs = strategy_for("bayesian", space, 0), []
    for _ in range(40):
        for point in search.ask(search.batch):
            costs.append(abs(point[0] - 21) + abs(point[1] - 6))
            search.tell(point, costs[-1])
    assert min(costs) <= 1
    assert np.mean(costs[40:]) < np.mean(costs[:10])


@pytest.mark.quick
@pytest.mark.parametrize("budget", [0, -1, "soon", True, {"rows": 3}])
def test_bad_budgets(budget):
    with pytest.raises(wb.ArgumentError, match="budget"):
        as_budget(budget)


def test_ctrl_c_returns_what_is_done():
    def interrupt(result, total):
        if len(result) == 3:
            raise KeyboardInterrupt

    shader, args = chain()
    swept = wb.sweep(shader, {"ROUNDS": [3000, 50, 2000, 40]}, args, size=4096, progress=interrupt)
    assert (swept.interrupted, len(swept.frame)) == (True, 3)
    assert swept.best["ROUNDS"] == 50


@pytest.mark.parametrize("image", [False, True])
def test_one_wrong_element_of_a_large_output_is_caught(image):
    """Large outputs are compared on the device with the last that passed."""
    declared = (
        "r32f) writeonly uniform image2D t;"
        if image
        else "std430) writeonly buffer T { float t[]; };"
    )
    store = "imageStore(t, ivec2(p), vec4(v));" if image else "t[p.y * 512 + p.x] = v;"
    shader = glsl(f"""
    layout(local_size_x = 64) in; layout(constant_id = 0) const uint FAULT = 9999;
    layout(binding = 0, {declared}
    void main() {{ uvec2 p = gl_GlobalInvocationID.xy; float v = p == uvec2(FAULT) ? 0.0 : 1.0; {store} }}
    """)
    args = {"t": np.zeros((512, 512), np.float32)}
    swept = wb.sweep(shader, {"FAULT": [600, 511, 700, 0]}, args, size=(512, 512))
    assert list(swept.frame["status"]) == ["ok", "wrong_answer", "ok", "wrong_answer"]


def test_a_shader_that_leaves_its_padding_alone_is_not_failed_by_poison():
    shader, args = chain()
    right = {"result": np.r_[np.full(2048, 2.0), np.zeros(2048)]}
    swept = wb.sweep(shader, {"ROUNDS": [50, 1, 60]}, args, size=2048, expect=right)
    assert list(swept.frame["status"]) == ["ok", "wrong_answer", "ok"]
    assert len(wb.compare({"a": shader, "b": shader}, args, size=2048, expect=right).frame) == 2


@pytest.mark.parametrize("expect", [{"y": 1}, None])
def test_a_candidate_whose_store_is_compiled_out_is_wrong_on_an_array_that_was_right(expect):
    body = """
    layout(binding = 0) writeonly buffer Y { float y[]; };
    void main() {
    #if STORES
        y[gl_GlobalInvocationID.x] = 1.0;
    #endif
    }
    """
    shader, args = glsl(body, defines={"STORES": 1}), {"y": np.ones(64, np.float32)}
    swept = wb.sweep(shader, {"STORES": [0, 1]}, args, size=64, expect=expect)
    assert list(swept.frame["status"]) == ["wrong_answer", "ok"]
    idle = shader.configure({"STORES": 0})
    with pytest.raises(wb.WrongAnswerError, match="is nan"):
        wb.compare({"a": shader, "b": idle}, args, size=64, expect=expect)


def test_inputs_may_follow_a_constant_of_the_shader():
    shader = glsl("""
    layout(local_size_x_id = 0) in; layout(constant_id = 1) const int N = 2;
    layout(binding = 0) buffer V { int v[N]; };
    void main() { for (int i = 0; i < N; i++) v[i] = N; }
    """)
    space, made = {"N": [3, 5], "local_size_x": [1, 2]}, []

    def args(config):
        made.append(config.N)
        return {"v": np.zeros(config.N, np.int32)}

    frame = wb.sweep(
        shader, space, args, groups=1, expect=lambda N: {"v": N}, bytes="4e6 * N * local_size_x"
    ).frame
    assert (list(frame["status"]), made) == (["ok"] * 4, [3, 2, 5])  # As given, N is 2.
    np.testing.assert_allclose(
        frame["gb_per_s"] * frame["median_us"], 4e3 * frame["N"] * frame["local_size_x"]
    )
    with pytest.raises(wb.ArgumentError, match=r"args depends on N.*Pass expect"):
        wb.sweep(shader, space, args, groups=1)
