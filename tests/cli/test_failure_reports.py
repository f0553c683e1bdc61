"""A report starts with how its command ended, and never outlasts a run that failed."""

import csv
import html
import json
import os
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import workbench as wb
from tests.captures.forging import timed as timed_capture
from tests.support import IN_PLACE, hungry, kernel_text, source, write
from workbench.cli.main import app

ADDING = kernel_text(f"#ifndef B\n#define B 1\n#endif\n{IN_PLACE}", "y[i] += B;")
JOB = 'shader = "k.comp"\nsize = 64\nargs.y.shape = 64\nexpect.y = "y + 1"\n'
FORMATS = ("r.json", "r.md", "r.html", "r.csv")


def lead(path):
    """The first thing that a report says."""
    text = path.read_text()
    if path.suffix == ".json":
        return json.loads(text)["verdicts"][0]
    if path.suffix == ".csv":
        return next(csv.DictReader(text.splitlines(keepends=True)))["conclusion"]
    if path.suffix == ".md":
        return text.split("\n\n")[1].strip("*").replace("\\", "")
    return html.unescape(text.partition("<header>")[2].split("</p>")[0].rpartition(">")[2])


def content(folder):
    return json.loads((folder / "r.json").read_text())


@pytest.mark.parametrize("name", FORMATS)
def test_a_gate_on_statistics_leads_every_format(cli, tmp_path, radv, name):
    words = ("inspect", "s", "-t", radv, "--local-size", 64)
    write(tmp_path, {"s/k.comp": source(hungry(2)), "s/same.comp": source(hungry(3))})
    cli(*words, "--save", "b")
    assert cli(*words, "--baseline", "b", "--report", name)[0] == 0
    assert lead(tmp_path / name).startswith("Passed")
    write(tmp_path, {"s/k.comp": source(hungry(12))})
    assert cli(*words, "--baseline", "b", "--report", name, "--save", "b")[0] == 1
    assert lead(tmp_path / name) == "Failed against b. 1 shader is hurt: k."
    assert (tmp_path / name).read_text().count("hurt") > 3
    assert cli("report", "b", "h.json", "--id", -1)[0] == 0
    assert lead(tmp_path / "h.json") == "Result 2: Failed against b. 1 shader is hurt: k."


@pytest.fixture
def timed(cli, tmp_path):
    """Runs the gate on a baseline whose samples are given, as multiples of the real time."""

    def against(factors, report):
        write(tmp_path, {"k.comp": ADDING, "j.toml": JOB})
        real = wb.load(tmp_path / "k.comp").profile({"y": np.zeros(64, "f4")}, 64)
        samples = np.array(factors) * real.median_us
        wb.History(tmp_path / "b").add(replace(real, samples_us=samples))
        return cli("compare", "j.toml", "--baseline", "b", "--report", report)[0]

    return against


def test_a_gate_on_timings_leads_its_report(timed, tmp_path):
    for name in FORMATS:
        assert timed([1e-6] * 30, name) == 1
        assert lead(tmp_path / name).startswith("Failed: slower than b. k takes")
    assert [row["verdict"] for row in content(tmp_path)["conclusion"]["causes"]] == ["slower"]
    assert timed([1e6] * 30, "r.json") == 0
    assert lead(tmp_path / "r.json").startswith("Passed")


def test_a_median_beyond_the_margin_does_not_pass_for_being_noisy(timed, tmp_path):
    assert timed([1e-6] * 5 + [1e6] * 3, "r.json") == 2
    assert "too noisy" in lead(tmp_path / "r.json")


@pytest.mark.parametrize(
    ("files", "words", "said"),
    [
        ({"j.toml": JOB.replace("y + 1", "y + 2")}, "profile j.toml", "differ"),
        ({"k.comp": source("oops")}, "sweep j.toml", "k.comp"),
        ({"j.toml": "shader ="}, "sanitize j.toml", "not valid TOML"),
        ({}, "compare j.toml --baseline missing", "missing"),
        ({}, "compare j.toml --margin -1", "--margin"),
        ({}, "profile j.toml --bogus", "--bogus"),
        ({}, "--bogus profile j.toml", "--bogus"),
        ({}, "--config absent.toml profile j.toml", "absent.toml"),
        ({}, "inspect k.comp -t amd-none", "amd-none"),
        ({}, "diff a.wbc b.wbc", "a.wbc"),
        ({}, "demo", "absent"),
        ({"j.toml": f"{JOB}space.B = [2, 3]"}, "sweep j.toml", "no winner"),
    ],
)
def test_a_failure_replaces_the_last_report(cli, tmp_path, files, words, said):
    write(tmp_path, {"k.comp": ADDING, "j.toml": JOB} | files)
    with wb.option_context("vulkan", "device", "absent" if "demo" in words else ""):
        for name in FORMATS:
            write(tmp_path, {name: "All is well."})
            assert cli(*words.split(), "--report", name)[0] == 2
            assert lead(tmp_path / name).startswith("Failed") and said in lead(tmp_path / name)
    assert content(tmp_path)["conclusion"]["exit_status"] == 2


def test_a_compile_error_has_its_line(cli, tmp_path):
    write(tmp_path, {"k.comp": source("void main() {\noops; }"), "j.toml": JOB})
    cli("profile", "j.toml", "--report=r.json")
    error = content(tmp_path)["error"]
    assert (error["type"], error["diagnostics"][0]["line"]) == ("CompileError", 3)


def test_a_report_that_is_no_flag_is_replaced_too(cli, tmp_path):
    write(tmp_path, dict.fromkeys(["r.md", "workbench-report.html", "h.json"], "All is well."))
    assert cli("report", "missing", "r.md")[0] == cli("demo", "--bogus")[0] == 2
    assert "missing" in lead(tmp_path / "r.md")
    assert "--bogus" in lead(tmp_path / "workbench-report.html")
    assert cli("report", "--bogus", "h.json")[0] == 2
    assert cli("profile", "--report", "h.json", "--help")[0] == 0
    assert (tmp_path / "h.json").read_text() == "All is well."


def test_a_host_program_s_arguments_are_left_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["host", "profile", "--report", str(tmp_path / "r.json")])
    app(["options"], standalone_mode=False)
    assert not (tmp_path / "r.json").exists()


@pytest.mark.parametrize(
    ("ending", "said"), [(signal.SIGINT, "interrupted"), (signal.SIGKILL, "did not finish")]
)
def test_a_run_that_is_stopped_says_so(tmp_path, ending, said):
    os.mkfifo(tmp_path / "j.toml")
    write(tmp_path, {"r.json": "All is well."})
    words = [sys.executable, "-m", "workbench", "profile", "j.toml", "--report", "r.json"]
    with subprocess.Popen(words, cwd=tmp_path) as process, (tmp_path / "j.toml").open("w"):
        process.send_signal(ending)
        process.wait()
    assert said in lead(tmp_path / "r.json")


def test_the_sanitizer_s_gate(cli, tmp_path):
    write(tmp_path, {"k.comp": ADDING, "j.toml": JOB})
    assert cli("sanitize", "j.toml", "--strict", "--report", "r.csv")[0] == 0
    assert lead(tmp_path / "r.csv").startswith("Passed")
    write(tmp_path, {"k.comp": ADDING.replace("y[i] +=", "y[i + 1] +=")})
    for name in FORMATS:
        assert cli("sanitize", "j.toml", "--report", name)[0] == 1
        assert lead(tmp_path / name).startswith("Failed: the sanitizer found out_of_bounds in k")


def test_strict_fails_on_a_shader_that_a_capture_has_no_data_for(cli, tmp_path, record):
    path = record("plain stage", data=[0]).path
    assert cli("sanitize", path, "--strict", "--report", "r.json")[0] == 1
    assert "--strict" in lead(tmp_path / "r.json")
    assert "no dispatch with data" in content(tmp_path)["conclusion"]["notes"][0]


def test_lines_and_assembly_are_in_every_format(cli, tmp_path, radv):
    write(tmp_path, {"k.comp": ADDING})
    for name in FORMATS:
        assert (
            cli("inspect", "k.comp", "-t", radv, "--lines", "--assembly", "--report", name)[0] == 0
        )
        text = (tmp_path / name).read_text().replace("\\", "")
        assert "live_registers" in text.replace("<wbr>", "") and "s_endpgm" in text
    (row,) = content(tmp_path)["results"][0]["rows"]
    expected = wb.load(tmp_path / "k.comp").inspect(radv).lines
    assert [each["instructions"] for each in row["lines"]] == list(expected["instructions"])


def test_a_closed_pipe_is_no_regression(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    assert (
        subprocess.run([sys.executable, "-m", "workbench", "options"], stdout=writer).returncode
        == 0
    )
    os.close(writer)


def test_the_gate_on_two_captures(cli, tmp_path):
    timed_capture(tmp_path / "a.wbc", [0] * 5, [100] * 5)
    timed_capture(tmp_path / "slow.wbc", [0] * 5, [200] * 5)
    timed_capture(tmp_path / "died.wbc", [0] * 5, [10] * 5, returncode=-11)
    cases = {"a.wbc": (0, "Passed"), "slow.wbc": (1, "slower"), "died.wbc": (2, "cannot be judged")}
    for after, (status, said) in cases.items():
        for name in FORMATS:
            assert cli("diff", "a.wbc", after, "--report", name)[0] == status
            assert said in lead(tmp_path / name)
    assert all("signal 11" in (tmp_path / name).read_text() for name in FORMATS)


def test_a_sweep_s_winner_is_in_json(cli, tmp_path):
    write(tmp_path, {"k.comp": ADDING, "j.toml": f"{JOB}space.B = [1, 2]"})
    assert cli("sweep", "j.toml", "--report", "r.json")[0] == 0
    (winner,) = content(tmp_path)["results"][0]["winners"]
    assert winner["config"] == {"B": 1} and winner["baseline_us"] > 0
