"""The capture file, and what is made from it: diffs, reports, traces and the command line."""

import json
import zipfile

import numpy as np
import pandas
import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

import workbench as wb
from tests.captures.capturing import X, Y, environment, kept
from tests.captures.forging import FIXTURE, rewritten, timed
from tests.programs import HERE
from tests.support import ROOT, python

REPLACED_IN_1 = ROOT / "tests/data/capture-1-replaced.wbc"
"""The replacement of plain is wrong. That of launches is too, but where version 1 never looked."""


def test_version_1_opens_whole_and_replays():
    capture = wb.Capture(FIXTURE)
    assert set(capture.shaders["shader"]) == {
        *("plain", "overlap", "based", "labelled", "paint", "images", "srgb", "addresses", "arrays")
    }
    assert len(capture) == 11 and capture.stdout.startswith("plain 610176.000\n")
    assert np.array_equal(capture["plain"].run()[0, 1], 2 * Y + X)
    assert capture[3].label == "model/layer 0" and "SRGB" in capture.frame["message"].max()
    assert [each.profile(rtol=0.02, atol=0.02).checked for each in kept(capture)] == [True] * 8


def test_version_2_opens_whole_and_replays():
    capture = wb.Capture(ROOT / "tests/data/capture-2.wbc")
    assert (len(capture), len(capture.shaders), capture.warnings) == (14, 9, [])
    assert "launches gave the program's own results in 6 of 6" in repr(capture)
    assert capture["linear"].args[0, 0].memory.regions[0].spec.tiling == "linear"
    assert [each.profile().checked for each in kept(capture)] == [True] * 9


@pytest.mark.quick
def test_an_indirect_replaced_dispatch_of_version_1_has_its_launch(tmp_path):
    counts = wb.Capture(REPLACED_IN_1).frame["groups_x"].replace(0, 2)
    dispatch = wb.Capture(rewritten(tmp_path / "a.wbc", source=REPLACED_IN_1, groups_x=counts))[8]
    assert dispatch.expect.witness.groups == (2, 1, 1)


@pytest.mark.quick
def test_a_replacement_in_version_1_is_judged_by_its_warning_and_its_launches(tmp_path, cli):
    after = wb.Capture(REPLACED_IN_1)
    pipelines = json.loads(zipfile.ZipFile(REPLACED_IN_1).read("capture.json"))["pipelines"]
    header = {"pipelines": [each | {"replaced": None} for each in pipelines]}
    times = 100 * after.frame["time_us"]
    before = wb.Capture(
        rewritten(tmp_path / "a.wbc", header, {"warnings.json": "[]"}, REPLACED_IN_1, time_us=times)
    )

    result = wb.diff(before, after)

    verdicts = result.frame.set_index("shader")["verdict"].to_dict()
    assert verdicts == {"plain": "wrong", "launches": "unchecked", "sometimes": "unclear"}
    assert result.regressed and "push constants of dispatches 3, 5." in repr(result)
    assert "slower" not in repr(wb.diff(after, before))
    for name in ("d.json", "d.md", "d.html"):
        status, said = cli("diff", before.path, after.path, "--report", name)
        assert status == 2 and "faster" not in said + (tmp_path / name).read_text()


def test_a_pipeline_s_key_is_the_same_as_in_version_1(subject, tmp_path):
    (tmp_path / "axpy.spv").write_bytes(wb.Capture(FIXTURE)["plain"].shader.spirv)
    command = [subject[0], tmp_path, "unnamed"]
    capture = wb.capture(command, tmp_path / "a.wbc", env=environment())
    header = json.loads(zipfile.ZipFile(FIXTURE).read("capture.json"))
    assert capture[0].shader.name == f"shader_{header['pipelines'][0]['key']}"


def test_it_opens_without_vulkan_or_a_compiler():
    code = f"""
        import subprocess, sys
        def refuse(*_, **__): raise AssertionError("It started a process.")
        import pandas
        subprocess.Popen.__init__ = refuse
        import workbench as wb
        capture = wb.Capture({str(FIXTURE)!r})
        dispatch = capture["plain"]
        print(len(capture.frame), dispatch.shader.local_size, dispatch.expect[0, 1][0], "vulkan" in sys.modules)
    """
    assert python(code) == "11 (64, 1, 1) 2001.0 False"


def test_equal_contents_are_stored_once(everything):
    with zipfile.ZipFile(everything.path) as archive:
        blobs = [archive.read(name) for name in archive.namelist() if name.startswith("blobs/")]
    assert blobs.count(X.tobytes()) == 1 and len(set(blobs)) == len(blobs)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda path: rewritten(path, {"capture_format": 3, "pipelines": 7}), "version 3, newer"),
        (lambda path: rewritten(path, {"pipelines": []}), "damaged"),
        (lambda path: rewritten(path, time_us=[1.0]), "damaged"),
        (lambda path: path.write_bytes(FIXTURE.read_bytes()[:-200]), "damaged"),
        (lambda path: path.write_text("my notes"), "not a capture"),
    ],
)
def test_a_damaged_or_newer_file_is_refused_and_left_alone(tmp_path, make, said):
    make(path := tmp_path / "a.wbc")
    before = path.read_bytes()
    with pytest.raises(wb.StoreError, match=said):
        wb.Capture(path)
    with pytest.raises(wb.StoreError, match=said):
        wb.capture(["true"], path)
    assert path.read_bytes() == before


def test_no_changed_byte_gives_other_numbers(tmp_path):
    def content(path):
        capture = wb.Capture(path)
        return (
            capture.frame.to_csv(),
            capture.stdout,
            repr([(e.push, e.args, e.expect) for e in kept(capture)]),
        )

    data, whole, refused = FIXTURE.read_bytes(), content(FIXTURE), 0
    for at in range(0, len(data), len(data) // 60):
        (tmp_path / "a.wbc").write_bytes(data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :])
        try:
            assert content(tmp_path / "a.wbc") == whole
        except wb.StoreError:
            refused += 1
    assert refused > 30


def test_a_million_dispatches_open_and_rank(tmp_path):
    times = np.random.default_rng(0).uniform(5, 50, 10**6)
    timed(tmp_path / "a.wbc", np.arange(10**6) % 9, times)
    assert wb.Capture(tmp_path / "a.wbc").shaders["total_us"].sum() == pytest.approx(times.sum())


@pytest.mark.quick
def test_indices_are_the_program_s_even_with_gaps(tmp_path):
    capture = wb.Capture(rewritten(tmp_path / "a.wbc", index=[*range(10), 15]))
    assert capture[15].index == capture[-1].index == capture.frame["index"][15] == 15
    with pytest.raises(wb.ArgumentError, match="no dispatch 10"):
        capture[10]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("pipelines", "times", "verdicts", "regressed"),
    [
        ([0, 0, 0, 1, 2], [102, 102, 102, 500, 1], "tie tie tie", False),
        ([0, 0, 0, 1, 2], [120, 120, 120, 300, 1], "slower faster tie", True),
        ([0, 0, 0, 1, 2], [100, 100, 100, 700, 1], "tie unclear tie", False),
        ([0, 0, 0, 1, 2], [110, 110, 110, 500, 1], "unclear tie tie", False),
        ([0, 0, 0, 1, 2], [100, 140, 140, 500, 1], "unclear tie tie", False),
        ([0, 0, 0, 1, 2], [100, 100, 900, 500, 1], "unclear tie tie", False),
        ([0, 0, 0, 1, 2], [100, 100, 100, 500, 2], "tie tie unclear", False),
        ([0, 0, 0, 0, 1, 2], [100, 100, 100, 100, 500, 1], "slower tie tie", True),
        ([0, 0, 0, 1, 4], [100, 100, 100, 500, 200], "tie tie gone new", True),
    ],
)
def test_two_captures_diff_by_shader(tmp_path, cli, pipelines, times, verdicts, regressed):
    before = timed(tmp_path / "a.wbc", [0, 0, 0, 1, 2], [100, 100, 100, 500, 1])
    after = timed(tmp_path / "b.wbc", pipelines, times)
    names = [
        each["name"]
        for each in json.loads(zipfile.ZipFile(FIXTURE).read("capture.json"))["pipelines"]
    ]
    result = wb.diff(before, after)
    found = result.frame.set_index("shader")["verdict"]
    assert (
        " ".join(found[[names[each] for each in sorted({2, *pipelines})]]) == verdicts
        and result.regressed == regressed
    )
    assert cli("diff", "a.wbc", "b.wbc")[0] == regressed
    assert cli("diff", "a.wbc", "b.wbc", "--margin", 50, "--report", "d.md")[0] == 0
    assert "before_us" in (tmp_path / "d.md").read_text()


@pytest.mark.quick
def test_five_dispatches_show_a_change_just_past_the_margin(tmp_path):
    before, after = (timed(tmp_path / f"{us}.wbc", [0] * 5, [us] * 5) for us in (100, 106))
    assert wb.diff(before, after).regressed and not wb.diff(after, before).regressed


@pytest.mark.quick
@pytest.mark.parametrize(
    ("is_cpu", "quick", "slow", "is_firm"),
    [
        (True, 182, 1491, False),
        (True, 50_000, 150_000, False),
        (True, 50_000, 200_000, True),
        (True, 182, 20_000, True),
        (False, 3, 9, False),
        (False, 100, 140, False),
        (False, 100, 160, True),
    ],
)
def test_one_dispatch_a_side_decides_only_far_beyond_noise(tmp_path, is_cpu, quick, slow, is_firm):
    a, b = (timed(tmp_path / f"{us}.wbc", [0], [us], is_cpu=is_cpu) for us in (quick, slow))
    verdicts = [wb.diff(*pair).frame["verdict"][0] for pair in ((a, b), (b, a))]
    assert verdicts == (["slower", "faster"] if is_firm else ["unclear"] * 2)
    assert wb.diff(a, b).regressed == is_firm


@pytest.mark.quick
def test_short_dispatches_that_repeat_show_a_change_below_one_stall(tmp_path):
    a, b = (timed(tmp_path / f"{us}.wbc", [0] * 5, [us] * 5, is_cpu=True) for us in (100, 400))
    assert wb.diff(a, b).regressed


@pytest.mark.quick
def test_one_dispatch_among_other_shaders_does_not_decide_the_whole_run(tmp_path):
    runs = {"a": [10] * 4 + [1000], "b": [10] * 4 + [1300], "c": [1300] * 5, "d": [1000] * 5}
    a, b, c, d = (timed(tmp_path / f"{name}.wbc", range(5), us) for name, us in runs.items())
    assert "(unclear)" in repr(wb.diff(a, b)) and not wb.diff(a, b).regressed
    assert "(faster)" in repr(wb.diff(c, d))


@pytest.mark.quick
def test_a_slower_shader_with_little_of_the_time_is_no_regression(tmp_path):
    a, b = (timed(tmp_path / f"{us}.wbc", [0, 1], [10_000, us]) for us in (20, 60))
    assert "slower" in list(wb.diff(a, b).frame["verdict"]) and not wb.diff(a, b).regressed


@pytest.mark.quick
def test_a_failed_run_or_another_device_passes_no_gate(tmp_path, cli):
    timed(tmp_path / "a.wbc", [0, 0], [100, 100])
    timed(tmp_path / "b.wbc", [0], [100], returncode=-11)
    timed(tmp_path / "c.wbc", [0, 0], [100, 100], driver_version=2)
    cases = {"b.wbc": "signal 11", FIXTURE: "different devices", "c.wbc": "versions of the driver"}
    for other, said in cases.items():
        status, output = cli("diff", "a.wbc", other)
        assert status == 2 and said in output
    crashed = wb.diff(wb.Capture("a.wbc"), wb.Capture("b.wbc"))
    assert list(crashed.frame["verdict"]) == ["unclear"]


def test_the_commands_capture_replace_and_diff(subject, cli, monkeypatch, tmp_path):
    for name, value in (
        environment() | {"ROUNDS": "4000", "ELEMENTS": "8192", "DISPATCHES": "3"}
    ).items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("GALLIVM_PERF", raising=False)  # This loop is worth optimising.
    (tmp_path / "quick.comp").write_text(
        (HERE / "shaders/spin.comp").read_text().replace("< ROUNDS", "< 40")
    )
    status, said = cli(
        "capture", "-o", "slow.wbc", "--data", "0, 3", "--", *subject, "plain", "timed"
    )
    assert (
        status == 0 and "plain 610176.000" in said and said.index("spin ") < said.rindex("plain ")
    )
    assert [each.index for each in kept(wb.Capture("slow.wbc"))] == [0, 3]
    assert (
        cli("capture", "-o", "quick.wbc", "--replace", "spin=quick.comp", *subject, "timed")[0] == 0
    )
    assert cli("diff", "slow.wbc", "quick.wbc")[0] == 0
    status, said = cli("diff", "quick.wbc", "slow.wbc")
    assert status == 1 and "Slower: spin." in said
    status, said = cli("capture", "-o", "failed.wbc", "--", *subject, "plain", "fail")
    assert status == 3 and "out of cheese" in said


def test_the_commands_report_and_inspect_take_a_capture(cli, radv, tmp_path):
    assert "11 dispatches of 9 shaders" in cli("report", FIXTURE)[1]
    assert cli("report", FIXTURE, "a.pftrace")[0] == 0 and (tmp_path / "a.pftrace").stat().st_size
    status, said = cli("inspect", FIXTURE, "-t", radv)
    assert status == 0 and "registers" in said and "overlap" in said


def test_reports_hold_captures_and_names_stay_text(everything, tmp_path):
    page = wb.report(everything, tmp_path / "a.html").read_text()
    assert (
        "<svg" in page and "model/layer 0" in page and "=&lt;b&gt;" in page and "=<b>" not in page
    )
    table = pandas.read_csv(wb.report([everything], tmp_path / "a.csv"))
    assert (
        table["dispatches"].sum() == len(everything)
        and table["shader"].str.startswith("'=<b>").any()
    )
    (entry,) = json.loads(wb.report(everything, tmp_path / "a.json").read_text())["results"]
    assert entry["kind"] == "capture" and len(entry["rows"]) == len(everything.shaders)


def test_a_trace_has_a_slice_for_each_dispatch(everything, tmp_path):
    trace = Trace.FromString(everything.export_perfetto(tmp_path / "a.pftrace").read_bytes())
    events = [each for each in trace.packet if each.HasField("track_event")]
    frame = everything.frame
    assert len(trace.packet) - len(events) == frame["queue"].nunique() and len(events) == 2 * len(
        frame
    )
    for begin, end in zip(events[::2], events[1::2], strict=True):
        row = frame.loc[begin.track_event.debug_annotations[0].int_value]
        assert begin.track_event.name == row["shader"]
        assert end.timestamp - begin.timestamp == pytest.approx(1000 * row["time_us"], abs=2)
