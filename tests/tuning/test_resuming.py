"""A stored row is reused only if everything that decided it is equal."""

import numpy as np
import pytest

import workbench as wb
from tests.support import IN_PLACE, XY, glsl, kernel, kernel_text, statuses
from workbench.results.history import database_at

X = np.arange(256, dtype=np.float32)
WIDE = "for (uint k = 0; k < VEC; k++) y[VEC * i + k] = 2 * x[VEC * i + k];"


@pytest.fixture
def sweep(tmp_path):
    def run(call=wb.sweep, **changes):
        how = {
            "shader": kernel(XY, WIDE, defines={"VEC": 1}),
            "space": {"VEC": [1, 2]},
            "args": {"x": X, "y": X * 0},
            "size": "256 // VEC",
            "expect": {"y": 2 * X},
            "store": tmp_path / "h",
        } | changes
        return call(how.pop("shader"), **how)

    return run


def entries(folder):
    return [len(each) for each in wb.History(folder / "h")]


def test_the_result_says_what_was_reused_and_a_fresh_run_keeps_the_old(sweep, tmp_path):
    first, again = sweep(), sweep(space={"VEC": [1, 2, 4]})
    assert (first.reused, again.reused, entries(tmp_path)) == (0, 2, [2, 3])
    assert "2 of 3 rows were reused" in repr(again)
    assert "fresh=True" in repr(again)
    fresh = sweep(fresh=True)
    assert (fresh.reused, entries(tmp_path)) == (0, [2, 3, 2])
    assert sweep().frame.equals(fresh.frame)
    assert sweep(space={"VEC": [4]}).reused == 0


@pytest.mark.parametrize(
    ("change", "reused"),
    [
        ({"size": "256 // VEC ** 2"}, 1),
        ({"args": {"x": X + 0.0001, "y": X * 0}}, 0),
        ({"args": {"x": X, "y": X}}, 0),
        ({"expect": {"y": 3 * X}}, 0),
        ({"expect": None}, 0),
        ({"rtol": 0.5}, 0),
        ({"bytes": "1000 * VEC"}, 0),
        ({"timeout_s": 7}, 0),
        ({"mode": "batched"}, 0),
        ({"strategy": "random"}, 2),
    ],
)
def test_what_decides_a_row(sweep, change, reused):
    sweep()
    assert sweep(**change).reused == reused


def test_a_mended_launch_is_measured_again(sweep, tmp_path):
    assert statuses(sweep(size="256 // VEC ** 2")) == ["ok", "wrong_answer"]
    assert statuses(sweep()) == statuses(wb.History(tmp_path / "h")[2]) == ["ok", "ok"]


def test_code_that_only_one_configuration_sees(sweep, tmp_path):
    def with_header(text):
        (tmp_path / "fast.h").write_text(text)
        template = kernel_text(XY, '$if FAST:\n  #include "fast.h"\n$else:\n  y[i] = 2 * x[i];')
        shader = wb.compile(template, parameters={"FAST": 0}, include_dirs=tmp_path)
        return sweep(shader=shader, space={"FAST": [0, 1]}, size=256)

    assert statuses(with_header("y[i] = x[i] + x[i];")) == ["ok", "ok"]
    edited = with_header("y[i] = -1;")
    assert (statuses(edited), edited.reused) == (["ok", "wrong_answer"], 1)


def test_a_texture_s_sampler(sweep):
    shader = kernel(
        "layout(binding = 0) uniform sampler1D t; layout(binding = 1) writeonly buffer Y { float y[]; };",
        "y[i] = textureLod(t, 1.25, 0).x;",
    )
    for address, right in (("repeat", "ok"), ("clamp_to_edge", "wrong_answer")):
        args = {"t": wb.Texture(np.float32([1, 2]), address=address), "y": X * 0}
        assert statuses(
            sweep(shader=shader, space={"local_size_x": [8]}, args=args, size=256, expect={"y": 1})
        ) == [right]


def test_the_reference_s_own_launch(sweep):
    """Without expect, row 2 is judged by what the given shader, row 1, wrote."""
    for base_size, right in ((256, "ok"), (128, "wrong_answer")):
        swept = sweep(
            space={"VEC": [2]},
            expect=None,
            size=lambda VEC, own=base_size: own if VEC == 1 else 128,
        )
        assert statuses(swept) == [right]


def test_runs_on_other_inputs_are_separate_entries(sweep, tmp_path):
    def sized(fill_of_larger):
        def args(n):
            return {"x": np.full(n, fill_of_larger if n > 256 else 1, "f4"), "y": np.zeros(n, "f4")}

        return sweep(
            space={"n": [256, 512], "VEC": [1, 2]}, args=args, size="n // VEC", expect=None
        )

    assert [sized(fill).reused for fill in (1, 5, 1, 5)] == [0, 2, 4, 4]
    sweep()
    sweep(args={"x": 2 * X, "y": X * 0}, expect=None)
    assert entries(tmp_path) == [4, 4, 4, 4, 2, 2]


def test_timeouts_and_crashes_are_tried_again(sweep, lavapipe):
    shader = glsl(
        """layout(constant_id = 0) const int MOOD = 0; layout(binding = 0) buffer V { uint v; };
        layout(buffer_reference) buffer Word { uint word; }; layout(push_constant) uniform P { Word nowhere; };
        void main() { if (MOOD == 1) nowhere.word = 1u; if (MOOD == 2) for (int i = 0; i < 60000; i++) atomicAdd(v, 0u); }""",
        "EXT_buffer_reference",
    )
    how = {
        "shader": shader,
        "space": {"MOOD": range(3)},
        "args": {"v": 0, "nowhere": 8},
        "expect": {"v": 0},
    }
    for reused in (0, 1):
        swept = sweep(**how, size=lambda MOOD: (60_000, 60_000) if MOOD == 2 else 1, timeout_s=2)
        assert (statuses(swept), swept.reused) == (["ok", "crashed", "timed_out"], reused)


def test_sweep_and_explore_sweep_resume_each_other(sweep, tmp_path, radv):
    sweep()
    viewed = sweep(wb.explore_sweep, space={"VEC": [1, 2, 4]}).wait()
    assert (viewed.reused, viewed.frame["registers"].notna().all()) == (2, True)
    assert (sweep(space={"VEC": [1, 2, 4]}).reused, entries(tmp_path)) == (3, [2, 3, 3])


def test_a_rough_time_is_measured_properly_once_nothing_beats_it(sweep):
    shader = kernel(
        XY,
        "float s = x[i]; for (int k = 0; k < N; k++) s = sqrt(s * s); y[i] = 2 * s;",
        defines={"N": 1},
    )
    how = {"shader": shader, "size": 256, "rtol": 0.1}
    frame = sweep(space={"N": [1, 2, 3, 4, 5, 60_000]}, **how).frame
    assert frame["stopped_by"].iloc[-1] == "abandoned"
    assert sweep(space={"N": [60_000]}, **how).frame["stopped_by"][0] != "abandoned"


@pytest.mark.parametrize(
    ("sizes", "second"),
    [((256, 64), [32, 64]), (("4 * local_size_x", "2 * local_size_x"), [16, 32])],
)
def test_runs_with_another_launch_are_separate_entries(sweep, tmp_path, sizes, second):
    how = {"shader": kernel(IN_PLACE, "y[i] = abs(y[i]);"), "args": {"y": X}, "expect": {"y": X}}
    for size, values in zip(sizes, ([8, 16], second), strict=True):
        assert statuses(sweep(space={"local_size_x": values}, size=size, **how)) == ["ok", "ok"]
    stored = [list(each.frame["local_size_x"]) for each in wb.History(tmp_path / "h")]
    assert stored == [[8, 16], second]


def test_data_that_is_reached_by_a_bare_address(sweep):
    shader = kernel_text(
        """layout(buffer_reference) readonly buffer Far { float far[]; };
        layout(binding = 0) readonly buffer T { uint64_t table[]; }; layout(binding = 1) writeonly buffer Y { float y[]; };""",
        "y[i] = 2 * Far(table[0]).far[i];",
    ).replace("450", "450\n#extension GL_EXT_buffer_reference : require")
    data = wb.buffer(X)
    how = {"shader": wb.compile(shader), "space": {"local_size_x": [8]}, "size": 256}
    how["args"] = {"table": np.uint64([data.address]), "y": X * 0}
    assert [sweep(**how).reused for _ in range(2)] == [0, 1]
    data.write(-X)
    assert statuses(sweep(**how)) == ["wrong_answer"]


def stop_at(rows):
    def progress(result, _total):
        if len(result) == rows:
            raise KeyboardInterrupt

    return progress


def test_no_later_run_changes_a_finished_sweep(sweep, tmp_path):
    def stored():
        return list(database_at(tmp_path / "h").entries())

    space = {"VEC": [1, 2, 4]}
    sweep(space=space)
    for change in (
        {},
        {"progress": stop_at(1)},
        {"space": {"VEC": [4]}},
        {"space": {"VEC": [8, 4, 2, 1]}},
        {"budget": 2, "strategy": "random"},
        {"fresh": True, "progress": stop_at(2)},
        {"sanitize": True},
    ):
        finished = [each for each in stored() if not each.record["interrupted"]]
        later = sweep(**{"space": space} | change)
        assert all(each in stored() for each in finished), change
        newest = wb.History(tmp_path / "h")[-1]
        assert (repr(newest), newest.provenance) == (repr(later), later.provenance)
        assert newest.frame.equals(later.frame)


def test_a_stopped_sweep_is_completed_only_by_a_run_that_has_all_its_rows(sweep, tmp_path):
    space = {"VEC": [1, 2, 4, 8]}
    stopped = sweep(space=space, progress=stop_at(2))
    assert sweep(space=space, progress=stop_at(3)).reused == 2
    assert entries(tmp_path) == [3]
    assert wb.History(tmp_path / "h")[1].baseline.median_us == stopped.baseline.median_us
    assert sweep(space={"VEC": [2, 8]}).reused == 1
    assert sweep(space=space).reused == 4
    assert entries(tmp_path) == [3, 2, 4]


def test_a_run_that_another_took_for_stopped_still_stores_all_its_rows(sweep, tmp_path):
    others = []

    def run_another(result, _total):
        if len(result) == 1 and not others:
            others.append(sweep(space={"VEC": [1, 8]}))

    first = sweep(space={"VEC": [1, 2, 4]}, progress=run_another)
    assert [repr(each) for each in wb.History(tmp_path / "h")] == [repr(others[0]), repr(first)]
