"""Each key of a job file takes effect or is refused, and a bad one never reads as a regression."""

import json
import shlex
import subprocess
import sys

import numpy as np
import pytest
from numpy.lib.format import write_array_header_1_0

import workbench as wb
from tests.support import IN_PLACE, kernel_text, write
from workbench.cli import job_values
from workbench.cli.job_tables import ArrayTable

KERNEL = kernel_text(
    f"layout(constant_id = 1) const int C = 0;\n#ifndef B\n#define B 0\n#endif\n{IN_PLACE}",
    "y[i] += A + B + C;",
)
JOB = {
    "shader": '"k.comp"',
    "defines.A": "1",
    "size": '"n"',
    "sizes.n": "64",
    "args.y.shape": '"n"',
    "expect.y": '"y + 1"',
    "space.B": "[0]",
    "compare.a.name": '"a"',
    "compare.b.name": '"b"',
}
KEYS = """shader name defines defines.A parameters include_dirs optimize target_env passes language entry constants
constants.C local_size subgroup_size size groups operator rtol atol flops bytes sizes sizes.n args args.y args.y.shape
args.y.dtype args.y.fill args.y.seed args.y.file expect expect.y options options.profiler space space.B space.local_size_x sweep
sweep.where sweep.strategy sweep.budget sweep.seed sweep.prune sweep.target compare compare.a compare.a.size""".split()  # noqa: SIM905
ODD = [
    '"text"',
    '""',
    "-1",
    "1e30",
    "9999999999999",
    "nan",
    "true",
    "[]",
    '[[1], "a"]',
    "{}",
    "{a = 1}",
    "1979-05-27",
    '"\\u0000"',
]


@pytest.fixture
def run(cli, tmp_path):
    def with_keys(command, changes, base=JOB):
        kept = {
            k: v
            for k, v in base.items()
            if not any(f"{k}.".startswith(f"{c}.") or c.startswith(f"{k}.") for c in changes)
        }
        text = "\n".join(
            f"{key} = {value}" for key, value in (kept | changes).items() if value is not None
        )
        write(tmp_path, {"k.comp": KERNEL, "j.toml": text})
        (tmp_path / "r.json").unlink(missing_ok=True)
        status, said = cli(command, "j.toml", "--report", "r.json")
        return (
            status,
            said,
            json.loads((tmp_path / "r.json").read_text())["results"][0] if not status else None,
        )

    return with_keys


@pytest.mark.parametrize("key", KEYS)
def test_any_value_in_any_key(run, key):
    commands = {"space": ["sweep"], "sweep": ["sweep"], "compare": ["compare"]}.get(
        key.split(".")[0], ["profile", "sweep"]
    )
    found = {
        (command, value): run(command, {key: value})[0] for command in commands for value in ODD
    }
    assert {case: status for case, status in found.items() if status not in (0, 2)} == {}
    assert 2 in found.values()


@pytest.mark.parametrize("operator", ["saxpy", "scan", "matmul"])
def test_any_size_for_an_operator(run, operator):
    key, base = "sizes.m" if operator == "matmul" else "sizes.n", {"operator": f'"{operator}"'}
    assert run("profile", {key: "1e2"}, base)[0] == 0
    assert {
        run("profile", {key: value}, base)[0]
        for value in ["-1", "2.5", "1e12", "1e30", '"a"', "[1]"]
    } == {2}


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"args.y.shape": "-4"}, "negative"),
        ({"args.y.shape": "[1e6, 1e6]"}, "quarter of this machine's memory"),
        ({"args.y": '{shape = 64, dtype = "int32", fill = 1.5}'}, "fill holds floating-point"),
        ({"args.y.seed": "3"}, "seed would have no effect"),
        ({"args.y": '{file = "y.npy", fill = 1}'}, "fill would have no effect"),
        ({"sizes.n": '"n + 1"'}, "depends on itself"),
        ({"sweep.budgit": "1"}, "Did you mean 'budget'"),
        ({"compare.a.rtol": "1"}, "[compare.a] has the unknown key 'rtol'"),
        ({"operator": '"saxpy"'}, "size would have no effect"),
        ({"shader": '"saxpy"', "entry": '"main"'}, "entry would have no effect"),
        ({"local_size": "true", "size": "-1"}, "got `bool` - at `local_size`"),
    ],
)
def test_refusals_name_the_key(run, changes, said):
    status, output, _ = run("profile", changes)
    assert status == 2
    assert said in output


def test_a_candidate_adds_to_the_job_s_defines_and_constants(run):
    changes = {
        "constants.C": "2",
        "expect.y": '"y + 3"',
        "compare.b": "{defines.B = 2, constants.1 = 0}",
    }
    assert run("compare", changes)[0] == 2, "C is given twice, by name and by id."
    _, _, result = run("compare", changes | {"compare.b": "{defines.B = 2, constants.C = 0}"})
    assert [(each["defines"], each["constants"]) for each in result["provenance"]] == [
        ({"A": 1}, {"C": 2}),
        ({"A": 1, "B": 2}, {"C": 0}),
    ]


def test_an_operator_s_job_keeps_its_other_keys(run):
    base = {
        "operator": '"sum"',
        "sizes.n": "5000",
        "defines.LOADS": "2",
        "local_size": "64",
        "bytes": '"n"',
    }
    _, _, result = run("profile", {}, base)
    (origin,), (row,) = result["provenance"], result["rows"]
    assert (origin["defines"], origin["local_size"][0]) == ({"LOADS": 2}, 64)
    assert row["gb_per_s"] * row["median_us"] == pytest.approx(5)
    for command in ("profile", "sweep"):
        assert (
            "differ" in run(command, {"expect.sums": '"sum(x) + 9"', "space.LOADS": "[1]"}, base)[1]
        )
        assert (
            run(command, {"expect.sums": '"sum(x) + 9"', "atol": "10", "space.LOADS": "[1]"}, base)[
                0
            ]
            == 0
        )
    assert "defines and local_size would have no effect" in run("compare", {}, base)[1]


def test_a_space_may_sweep_a_size(run):
    changes = {
        "space.n": "[64, 1e3, 640]",
        "sizes.twice": '"2 * n"',
        "bytes": '"twice"',
        "sweep.where": '"twice != 2000"',
    }
    rows = run("sweep", changes)[2]["rows"]
    assert [(row["n"], row["status"]) for row in rows] == [(64, "ok"), (640, "ok")]
    assert [row["gb_per_s"] * row["median_us"] for row in rows] == pytest.approx([0.128, 1.28])


def test_a_file_takes_the_shape_and_dtype_beside_it(run, tmp_path):
    np.save(tmp_path / "y.npy", np.zeros(64))
    assert run("profile", {"args.y": '{file = "y.npy", shape = [8, 8], dtype = "float32"}'})[0] == 0
    assert run("profile", {"args.y": '{file = "y.npy", shape = 65}'})[0] == 2


def test_flags_that_need_a_baseline(run, cli):
    run("profile", {})
    assert cli("compare", "j.toml", "--margin", 5) == (
        2,
        "Error: --margin would have no effect: there is no --baseline.\n",
    )


def test_a_deleted_working_folder(run, tmp_path):
    run("profile", {})

    def from_nowhere(*words):
        line = shlex.join([sys.executable, "-m", "workbench", *map(str, words)])
        done = subprocess.run(
            f"mkdir gone && cd gone && rmdir ../gone && {line}",
            shell=True,
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert "Traceback" not in done.stderr
        return done.returncode

    assert from_nowhere("compare", tmp_path / "j.toml", "--save", tmp_path / "b") == 0
    assert from_nowhere("profile", "j.toml") == 2
    assert from_nowhere("profile", tmp_path / "j.toml", "--save", "b", "--report", "r.md") == 2


@pytest.mark.parametrize(
    ("dtype", "said"),
    [("|S0", "holds no numbers"), ("<f4", "allocate|read all"), (None, "archive")],
)
def test_a_job_s_array_file_that_declares_too_much_is_refused(tmp_path, dtype, said):
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": dtype, "fortran_order": False, "shape": (2**33,)}
        write_array_header_1_0(file, header) if dtype else file.write(b"PK\3\4 and no more")
    table = ArrayTable(file="a.npy", dtype="float32")
    with pytest.raises(wb.ArgumentError, match=said):
        job_values.array(table, 0, job_values.Sizes({}, {}), tmp_path.joinpath)
