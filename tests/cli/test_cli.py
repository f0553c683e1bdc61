import json
import subprocess
import sys

import pytest

from tests.support import CHAIN, command, hungry, slow, source

JOB = """
shader = "chain.comp"
local_size = 64
size = "n"
flops = "2 * n"
[sizes]
n = 4096
[args]
result = {shape = "n"}
half_ = 0.5
[expect]
result = "result + 2"
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "chain.comp").write_text(source(CHAIN))
    (tmp_path / "job.toml").write_text(JOB)
    return tmp_path


@slow
def test_the_demo(tmp_path, radv):
    done = command("demo", cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    assert all(word in done.stdout for word in ("matmul_naive", "matmul_tiled", "registers"))
    assert "<svg" in (tmp_path / "workbench-report.html").read_text()


def test_profile_then_report_from_history(folder):
    done = command(
        "profile", folder / "job.toml", "--store", folder / "h", "-o", "profiler.max_samples=4"
    )
    assert done.returncode == 0, done.stdout
    assert command("report", folder / "h", folder / "r.json").returncode == 0
    (row,) = json.loads((folder / "r.json").read_text())["results"][0]["rows"]
    assert (row["samples"], row["checked"]) == (4, True)


def test_a_terminal_without_the_micro_sign_still_gets_its_table(folder):
    done = command("profile", folder / "job.toml", env={"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0 and "median" in done.stdout, done.stdout


def test_sweep_and_compare(cli, folder):
    extra = '[space]\nROUNDS = [1, 50, 60]\n[sweep]\nwhere = "ROUNDS < 60"\n[compare.a]\n[compare.b]\ndefines.ROUNDS = 2000'
    (folder / "job.toml").write_text(JOB + extra)
    swept = cli("sweep", "job.toml")[1]
    assert "1 wrong_answer, 1 ok" in swept
    assert "-DROUNDS=50" in swept
    assert "slower" in cli("compare", "job.toml")[1]


def test_compare_exits_non_zero_on_a_regression(cli, folder):
    def run(rounds, *flags):
        (folder / "job.toml").write_text(f"defines.ROUNDS = {rounds}\n{JOB}")
        return cli("compare", "job.toml", *flags)[0]

    assert run(600, "--save", "base") == 0
    assert [run(rounds, "--baseline", "base") for rounds in (200, 3000)] == [0, 1]
    assert run(200, "--baseline", "missing") == 2


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("flops", "flop", "Did you mean 'flops'"),
        ("n = 4096", "n = ", "line 7"),
        ('"2 * n"', "\"__import__('os')\"", "may hold only arithmetic"),
        ('shape = "n"', 'shape = "n", dtype = "f9"', "args.result"),
        ("result + 2", "result + 3", "4,096 of 4,096 elements differ"),
    ],
)
def test_a_bad_job_gets_a_message_and_no_traceback(folder, old, new, said):
    (folder / "job.toml").write_text(JOB.replace(old, new))
    done = command("profile", "job.toml", cwd=folder)
    assert done.returncode == 2
    assert said in done.stdout
    assert "Traceback" not in done.stdout


def test_inspecting_a_folder_against_a_saved_run(tmp_path, radv):
    def run(first, second, *flags):
        for name, vectors in (("first", first), ("second", second)):
            (tmp_path / f"{name}.comp").write_text(source(hungry(vectors)))
        return command("inspect", tmp_path, "--target", radv, "--local-size", "64", *flags)

    (tmp_path / "broken.comp").write_text(source("nonsense"))
    saved = run(8, 8, "--save", tmp_path / "base")
    assert "2 compiled, 1 refused" in saved.stdout
    assert run(8, 4, "--baseline", tmp_path / "base").returncode == 0
    changed = run(16, 4, "--baseline", tmp_path / "base")
    assert changed.returncode == 1
    assert "registers: 1 hurt, 1 helped" in changed.stdout


def test_output_that_finds_no_room_is_an_error_and_no_regression():
    words = [sys.executable, "-m", "workbench", "options"]
    with open("/dev/full", "w") as full:
        done = subprocess.run(words, stdout=full, stderr=subprocess.PIPE, text=True)
        assert subprocess.call(words, stdout=full, stderr=full) == done.returncode == 2
    assert done.stderr == "Error: Cannot write the output: No space left on device.\n"
