"""Recording the C program of tests/programs."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import numpy as np
import psutil
import pytest

import workbench as wb
from tests.captures.capturing import SCENES, X, Y, assert_clean, environment, kept, uncaptured
from tests.programs import HERE
from tests.support import has_ended, need, until
from workbench.toolchain import search

REPEATED = {"reused": 5, "reset": 3, "secondary": 3, "labelled": 2, "paint": 2}


def test_the_program_gives_the_same_results_and_breaks_no_rule(everything, subject):
    assert_clean(everything)
    assert everything.returncode == 0
    assert everything.stdout == uncaptured([*subject, *SCENES])


def test_the_validation_layer_is_listening(record):
    need(search.validation_layer_dirs(), "the validation layer (workbench setup --validation)")
    with pytest.raises(AssertionError, match="Validation"):
        assert_clean(record("plain invalid"))


def test_memory_may_be_freed_while_addresses_are_followed(record):
    capture = record("churning" + " addresses" * 60, data=range(60))
    assert_clean(capture)
    assert len(kept(capture)) == 60 and capture[59].profile().checked


def test_a_signal_s_handler_may_call_exit(record):
    for _ in range(12):
        capture = record("plain alarmed", env={"VK_INSTANCE_LAYERS": ""})
        assert (capture.returncode, len(capture)) == (signal.SIGALRM, 1)


def test_every_executed_dispatch_has_one_row(everything):
    frame, ranking = everything.frame, everything.shaders
    assert list(frame.columns[:8]) == [
        *("index", "shader", "groups_x", "groups_y", "groups_z", "time_us", "label", "has_data")
    ]
    assert list(frame["index"]) == list(range(len(everything)))
    counts = dict(zip(ranking["shader"], ranking["dispatches"], strict=True))
    assert {name: n for name, n in counts.items() if n > 1} == REPEATED | {
        f"thread{i}": 25 for i in range(4)
    }
    assert len(counts) == 36 and "child" in counts and "never" not in counts
    assert (frame["time_us"] > 0).all()
    assert ranking["total_us"].is_monotonic_decreasing
    assert ranking["share_percent"].sum() == pytest.approx(100)
    for row in ranking.itertuples():
        times = frame[frame["shader"] == row.shader]["time_us"]
        assert (row.total_us, row.median_us) == pytest.approx((times.sum(), times.median()))
    assert frame.set_index("shader")["queue"][["thread0", "thread2", "child"]].nunique() == 3


def test_a_pipeline_keeps_how_it_was_made(everything):
    dispatch = everything["stage"]
    assert dispatch.shader.constants["TIMES"] == 5 and dispatch.shader.local_size == (64, 1, 1)
    assert dispatch.shader.subgroup_size >= 4
    assert ' "scale" ' in dispatch.shader.disassembly
    assert dispatch.push == np.float32(2).tobytes() + np.uint32(256).tobytes()
    assert everything["indirect"].groups == (3, 1, 1)
    assert everything["based"].groups.base == (2, 0, 0)
    assert list(dispatch.frame["resource"]) == ["", "the result"]


def test_labels_nest_and_rank(everything):
    frame = everything.frame
    assert list(frame[frame["shader"] == "labelled"]["label"]) == ["model/layer 0", "model"]
    totals = everything.labels.set_index("label")["dispatches"].to_dict()
    assert totals == {"": len(frame) - 2, "model": 1, "model/layer 0": 1}


def test_names_are_distinct_and_the_same_in_every_run(everything, record):
    again = record("variants unnamed", data="none")
    first, second, unnamed = again.frame["shader"]
    assert first != second and first.startswith("variant#") and unnamed.startswith("shader_")
    assert [everything[name].shader.constants["TIMES"] for name in (first, second, unnamed)] == [
        2,
        3,
        1,
    ]
    with pytest.raises(wb.ArgumentError, match=f"It has .*{first}"):
        again["variant"]


def test_a_registered_shader_lends_its_name(record):
    wb.registry.register(wb.load(HERE / "shaders/axpy.comp", optimize="none"), "my_axpy")
    try:
        assert list(record("unnamed plain", data="none").frame["shader"]) == ["my_axpy", "plain"]
    finally:
        wb.registry.unregister("my_axpy")


def test_chosen_dispatches_have_the_data_of_their_own_execution(record):
    """0 to 4 are one recording, and 5 and 6 one secondary command buffer."""
    capture = record("reused secondary", data=np.array([6, 1, 3, 4, 99]))
    assert [each.index for each in kept(capture)] == [1, 3, 4, 6]
    for index in (1, 3, 4):
        assert np.array_equal(capture[index].args[0, 1], Y + index * X)
        assert np.array_equal(capture[index].expect[0, 1], Y + (index + 1) * X)
    assert np.array_equal(capture[6].args[0, 1], 2 * Y + X)
    assert capture.warnings == ["Data was asked for of dispatches that did not run: 99."]
    assert capture.frame["time_us"].notna().all() and "Validation" not in capture.stdout
    with pytest.raises(wb.UnsupportedError, match=r"data=\[2\]"):
        capture[2].run()
    assert capture[2].groups == (4, 1, 1) and len(capture[2].push) == 8


@pytest.mark.parametrize(("data", "stored"), [("first", [3]), ([0, 1, 4], [4])])
def test_a_dispatch_without_workgroups_is_never_kept(record, data, stored):
    capture = record("sometimes", data=data)
    assert_clean(capture)
    assert [each.index for each in kept(capture)] == stored
    assert capture["sometimes"].groups == (2, 1, 1) and capture["sometimes"].profile().checked
    if data != "first":
        assert capture.frame["message"][:2].str.contains("no workgroups").all()


def test_timing_alone_keeps_no_data_and_breaks_no_rule(record, everything):
    capture = record(" ".join(SCENES), data="none")
    assert_clean(capture)
    assert capture.stdout == everything.stdout and len(capture) == len(everything)
    assert not capture.frame["has_data"].any()


def test_what_cannot_be_replayed_says_why(everything):
    (row,) = everything.frame.query("message != ''").itertuples()
    assert (row.shader, row.has_data) == ("srgb", False) and "R8G8B8A8_SRGB" in row.message
    with pytest.raises(wb.UnsupportedError, match="R8G8B8A8_SRGB"):
        everything["srgb"].profile()


@pytest.mark.parametrize(
    ("limit", "has_data"),
    [
        ({"max_dispatch_mb": 0.004}, [True, False, True]),
        ({"max_total_mb": 0.004}, [True, False, False]),
    ],
)
def test_a_limit_drops_data_but_no_time(record, limit, has_data):
    """The three need 3, 5 and 3 KiB."""
    frame = record("plain windows submit2", **limit).frame
    assert list(frame["has_data"]) == has_data and (frame["time_us"] > 0).all()
    assert next(iter(limit)) in frame["message"][1]


def test_times_lie_within_the_program_s_own_and_do_not_overlap(record):
    """Both hold at any speed. How closely they agree is a benchmark's matter."""
    capture = record("timed", env={"BATCHES": 6, "ELEMENTS": 1 << 16})
    own = [float(line.split()[1]) for line in capture.stdout.splitlines()]
    totals = capture.frame["time_us"].to_numpy().reshape(6, 8).sum(axis=1)
    assert (totals <= own).all()
    frame = capture.frame
    assert (frame["start_us"].diff()[1:].to_numpy() > frame["time_us"][:-1].to_numpy() - 0.01).all()


@pytest.mark.parametrize(("data", "apart"), [("none", {3, 5}), ([8], {3, 5, 8, 9})])
def test_a_time_begins_at_the_last_dispatch_s_end_unless_other_work_lies_between(
    record, data, apart
):
    capture = record("gaps", data=data)
    assert_clean(capture)
    frame = capture.frame[1:]
    gaps = (frame["start_us"] - (frame["start_us"] + frame["time_us"]).shift())[1:]
    assert (gaps > -0.002).all() and (frame["time_us"] > 0).all()
    assert {index for index in range(2, 100) if gaps[index] > 0.002} == apart


def test_a_large_window_of_zeros_takes_little_room(record):
    env = {"ELEMENTS": 64, "ROUNDS": 1, "DISPATCHES": 1, "BATCHES": 4, "WINDOW": 64 << 20}
    capture = record("timed", env=env, data=[2])
    assert capture[2].args[0, 1].nbytes == 64 << 20
    assert capture.path.stat().st_size < 2 << 20


@pytest.mark.parametrize(
    ("last", "status", "said"),
    [("crash", -signal.SIGABRT, "killed by signal 6"), ("fail", 3, "exited with status 3")],
)
def test_what_was_finished_survives_a_failure(record, last, status, said):
    capture = record(f"plain reused {last}")
    assert (capture.returncode, len(capture)) == (status, 6) and said in repr(capture)
    assert capture["reused"].profile().checked and capture.stdout.startswith("plain ")


def stopped_once(has_got_there, capture_within):
    """The capture of a program that hangs, with the least of some time limits that is enough."""
    for timeout_s in (2, 8, 30):
        with suppress(wb.UnsupportedError):
            if has_got_there(capture := capture_within(timeout_s)):
                return capture
    return capture_within(120)


def test_a_timeout_keeps_work_that_was_never_waited_for(record):
    capture = stopped_once(
        lambda capture: len(capture) == 2,
        lambda timeout_s: record("plain unwaited hang", timeout_s=timeout_s),
    )
    assert (capture.ended_by, list(capture.frame["shader"])) == ("timeout", ["plain", "unwaited"])
    assert capture["unwaited"].profile().checked


def test_a_dispatch_that_never_ends_is_counted_as_missing(subject, tmp_path, lavapipe):
    command = ["sh", "-c", '"$@"; true', "sh", *subject, "plain", "endless"]
    env = environment(on_cpu=True)
    capture = stopped_once(
        lambda capture: "are missing" in repr(capture),
        lambda timeout_s: wb.capture(command, tmp_path / "a.wbc", env=env, timeout_s=timeout_s),
    )
    assert len(capture) == 1 and "not seen to finish are missing: 1." in repr(capture)
    assert not [
        each
        for each in psutil.process_iter(["cmdline"])
        if "endless" in (each.info["cmdline"] or ())
    ]
    assert os.listdir(tmp_path) == ["a.wbc"]


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_still_writes_the_capture(subject, tmp_path, sent):
    words = [sys.executable, "-m", "workbench", "capture", "-o", tmp_path / "a.wbc", "--"]
    with subprocess.Popen(
        [*words, *subject, "plain", "hang"],
        env=os.environ | environment(),
        stdout=subprocess.PIPE,
        text=True,
    ) as running:
        assert "hang\n" in iter(running.stdout.readline, "")
        running.send_signal(sent)
        assert "was interrupted" in running.stdout.read()
    assert running.returncode == 130 and len(wb.Capture(tmp_path / "a.wbc")) == 1


def test_the_program_and_the_spool_go_when_the_workbench_is_killed(subject, tmp_path):
    words = [sys.executable, "-m", "workbench", "capture", "-o", tmp_path / "a.wbc", "--"]
    with subprocess.Popen(
        [*words, *subject, "plain", "hang"], env=os.environ | environment(), stdout=subprocess.PIPE
    ) as running:
        assert b"hang\n" in iter(running.stdout.readline, b"")
        children = psutil.Process(running.pid).children()
        running.kill()
    until(lambda: all(map(has_ended, children)))
    assert children and os.listdir(tmp_path) == []


def test_a_program_without_vulkan_is_named_and_an_old_capture_stays(record, tmp_path):
    before = record("plain").path.read_bytes()
    command = ["sh", "-c", "echo $GREETING from $(pwd) >&2; exit 4"]
    with pytest.raises(wb.UnsupportedError, match=r"(?s)no Vulkan call.*status 4.*hello from /usr"):
        wb.capture(command, tmp_path / "run.wbc", env={"GREETING": "hello"}, cwd="/usr")
    with pytest.raises(wb.ArgumentError, match="Cannot start no-such-program"):
        wb.capture(["no-such-program"], tmp_path / "run.wbc")
    assert (tmp_path / "run.wbc").read_bytes() == before and os.listdir(tmp_path) == ["run.wbc"]


def test_a_program_without_dispatches_says_so(record):
    capture = record("")
    assert capture.frame.empty and capture.shaders.empty and "no compute dispatch" in repr(capture)


@pytest.mark.quick
@pytest.mark.parametrize(
    "how",
    [
        {"command": "ls -l"},
        {"data": "all"},
        {"data": [-1]},
        {"data": [True]},
        {"data": range(10**9)},
        {"timeout_s": 0},
        {"max_total_mb": float("nan")},
        {"env": ["A=1"]},
        {"replace": {"a": "a.comp"}},
        {"rtol": 0.1},
    ],
    ids=str,
)
def test_bad_arguments_are_refused_before_anything_runs(tmp_path, how):
    with pytest.raises(wb.ArgumentError):
        wb.capture(**{"command": ["touch", tmp_path / "ran"], "path": tmp_path / "a.wbc"} | how)
    assert os.listdir(tmp_path) == []
