"""In CI, a run is judged against the baseline of its own job or folder, or not at all."""

import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import workbench as wb
from tests.support import CHAIN, chain, hungry, source, write
from workbench.results.history import database_at

QUICK, SLOW = 100, 2000


def job(n, rounds=None):
    own = "" if rounds is None else f"defines.ROUNDS = {rounds}\n"
    return f'{own}shader = "k.comp"\nlocal_size = 64\nsize = {n}\nargs = {{ result.shape = {n}, half_ = 0.5 }}'


def shader(rounds):
    return source(CHAIN.replace("ROUNDS 200", f"ROUNDS {rounds}"))


def test_jobs_that_share_a_file_each_find_their_own(cli, tmp_path):
    files = {"small.toml": job(2048), "large.toml": job(1 << 17), "long.toml": job(2048, 3 * SLOW)}
    write(tmp_path, files | {"k.comp": shader(QUICK), "other.toml": job(2048)})
    for name in files:
        assert cli("compare", name, "--save", "b")[0] == 0
    write(tmp_path, {"k.comp": shader(SLOW)})
    assert cli("compare", "small.toml", "--baseline", "b")[0] == 1
    status, said = cli("compare", "other.toml", "--baseline", "b")
    assert (status, "from other.toml" in said) == (2, True)
    write(tmp_path, {"large.toml": job(64)})
    status, said = cli("compare", "large.toml", "--baseline", "b")
    assert (status, "other inputs" in said) == (2, True)


def test_a_failing_run_is_kept_but_never_becomes_the_baseline(cli, tmp_path):
    write(tmp_path, {"j.toml": job(2048), "k.comp": shader(QUICK)})
    cli("compare", "j.toml", "--save", "b")
    write(tmp_path, {"k.comp": shader(SLOW)})
    assert [cli("compare", "j.toml", "--baseline", "b", "--save", "b")[0] for _ in range(2)] == [
        1,
        1,
    ]
    assert len(wb.History(tmp_path / "b")) == 3
    for each in wb.History(tmp_path / "b"):
        wb.History(tmp_path / "copy").add(each)
    assert cli("compare", "j.toml", "--baseline", "copy")[0] == 1


def test_nothing_is_added_to_a_history_that_has_lost_a_result(cli, tmp_path):
    write(tmp_path, {"j.toml": job(2048), "k.comp": shader(QUICK)})
    cli("compare", "j.toml", "--save", "b")
    with closing(sqlite3.connect(tmp_path / "b", isolation_level=None)) as db:
        db.execute("DELETE FROM results")
    status, said = cli("compare", "j.toml", "--save", "b")
    assert status == 2 and "was not stored" in said and "damaged" in said


def test_another_checkout_finds_the_baseline(cli, tmp_path):
    for name, rounds in (("main", QUICK), ("branch", SLOW)):
        write(tmp_path / name, {"j.toml": job(2048), "k.comp": shader(rounds)})
    cli("compare", "main/j.toml", "--save", "b")
    status, said = cli("compare", "branch/j.toml", "--baseline", "b")
    assert (status, "that of main/j.toml is used" in said) == (1, True)


def test_a_baseline_that_names_no_job_is_matched_by_name_and_launch(cli, tmp_path):
    base, history = chain()[0], wb.History(tmp_path / "b")
    for n, rounds in ((2048, QUICK), (4096, 3 * SLOW)):
        history.add(
            base.configure({"ROUNDS": rounds}).profile({"result": [0.0] * n, "half_": 0.5}, n)
        )
    write(tmp_path, {"j.toml": job(2048), "k.comp": shader(SLOW), "unknown.toml": job(64)})
    status, said = cli("compare", "j.toml", "--baseline", "b")
    assert (status, "matched by name" in said) == (1, True)
    assert cli("compare", "unknown.toml", "--baseline", "b")[0] == 2


@pytest.mark.parametrize("key", ["compiler", "driver"])
@pytest.mark.parametrize(
    "words", [("compare", "j.toml", "--margin", 1e6), ("inspect", "k.comp", "-t", "amd-navi21")]
)
def test_a_baseline_from_another_compiler_is_refused(cli, tmp_path, radv, key, words):
    write(tmp_path, {"j.toml": job(2048), "k.comp": shader(QUICK)})
    cli(*words[: 2 if words[0] == "compare" else 4], "--save", "b")
    assert cli(*words, "--baseline", "b")[0] == 0
    database = database_at(tmp_path / "b")
    entry = database.entry(1)
    older = json.dumps(entry.record).replace(f'"{key}": "', f'"{key}": "older ')
    database.update(entry.revision, json.loads(older), {}, whole=True)
    status, said = cli(*words, "--baseline", "b")
    assert (status, "another compiler" in said) == (2, True)
    assert cli(*words, "--baseline", "b", "--any-compiler")[0] == 0


def test_each_folder_and_target_has_its_own_baseline(cli, tmp_path, radv):
    def inspect(folder, *flags, target=radv):
        return cli("inspect", folder, "-t", target, "--local-size", 64, *flags)[0]

    write(tmp_path, {"lean/k.comp": source(hungry(4)), "fat/k.comp": source(hungry(20))})
    for folder, target in (("lean", radv), ("fat", radv), ("lean", "amd-vega10")):
        assert inspect(folder, "--save", "b", target=target) == 0
    assert inspect("lean", "--baseline", "b") == 0
    write(tmp_path, {"lean/k.comp": source(hungry(12))})
    assert inspect("lean", "--baseline", "b") == 1
    shutil.copytree(tmp_path / "lean", tmp_path / "new")
    assert inspect("new", "--baseline", "b") == 2
    assert inspect("fat", "--baseline", "b", target=f"{radv},amd-vega10") == 2


def test_a_shader_that_is_new_and_broken_fails(cli, tmp_path, radv):
    write(tmp_path, {"s/a.comp": source(hungry(2))})
    cli("inspect", "s", "-t", radv, "--save", "b")
    write(tmp_path, {"s/sound.comp": source(hungry(3))})
    assert cli("inspect", "s", "-t", radv, "--baseline", "b")[0] == 0
    write(tmp_path, {"s/broken.comp": "nonsense"})
    assert [
        cli("inspect", "s", "-t", radv, "--baseline", "b", "--save", "b")[0] for _ in range(2)
    ] == [1, 1]


def test_another_project_with_the_same_file_names_is_no_baseline(cli, tmp_path, monkeypatch, radv):
    for project in "ab":
        own = job(2048).replace("k.comp", f"s/{project}.comp")
        write(tmp_path / project, {"j.toml": own, f"s/{project}.comp": shader(QUICK)})
    for words in (("compare", "j.toml"), ("inspect", "s", "-t", radv)):
        monkeypatch.chdir(tmp_path / "a")
        assert cli(*words, "--save", "../h")[0] == 0
        monkeypatch.chdir(tmp_path / "b")
        assert cli(*words, "--baseline", "../h")[0] == 2


def test_a_folder_with_no_shader_in_common_does_not_pass(cli, tmp_path, radv):
    write(tmp_path, {"s/a.comp": source(hungry(2))})
    cli("inspect", "s", "-t", radv, "--save", "b")
    (tmp_path / "s/a.comp").rename(tmp_path / "s/b.comp")
    assert cli("inspect", "s", "-t", radv, "--baseline", "b")[0] == 2


def test_an_unchecked_job_cannot_pass_by_doing_less(cli, tmp_path):
    write(tmp_path, {"j.toml": job(2048), "k.comp": shader(QUICK)})
    cli("compare", "j.toml", "--save", "b")
    write(tmp_path, {"j.toml": job(2048).replace("\nsize = 2048", "\nsize = 64")})
    status, said = cli("compare", "j.toml", "--baseline", "b")
    assert (status, "other inputs or sizes" in said) == (2, True)


def test_a_shader_that_has_vanished_fails(cli, tmp_path, radv):
    write(tmp_path, dict.fromkeys(("s/a.comp", "s/b.comp"), source(hungry(2))))
    write(tmp_path, {"s/broken.comp": "nonsense"})
    words = ("inspect", "s", "-t", radv)
    cli(*words, "--save", "b")
    (tmp_path / "s/broken.comp").unlink()
    assert cli(*words, "--baseline", "b")[0] == 0
    (tmp_path / "s/b.comp").unlink()
    status, said = cli(*words, "--baseline", "b", "--gate", "spills")
    assert (status, "1 shader is gone" in said) == (1, True)
    assert cli(*words, "--baseline", "b", "--only", "a")[0] == 0


def test_a_gate_that_compares_nothing_does_not_pass(cli, tmp_path, radv):
    write(tmp_path, {"s/a.comp": source(hungry(2)), "s/b.comp": "nonsense"})
    cli("inspect", "s", "-t", radv, "--save", "b")
    write(tmp_path, {"s/b.comp": source(hungry(2))})
    status, said = cli("inspect", "s", "-t", radv, "--baseline", "b", "--only", "b")
    assert (status, "Nothing was compared" in said) == (2, True)


def test_saving_a_few_shaders_keeps_the_baseline_of_the_rest(cli, tmp_path, radv):
    write(tmp_path, dict.fromkeys(("s/a.comp", "s/b.comp"), source(hungry(2))))
    words = ("inspect", "s", "-t", radv)
    cli(*words, "--save", "b")
    write(tmp_path, dict.fromkeys(("s/a.comp", "s/b.comp"), source(hungry(12))))
    cli(*words, "--only", "a", "--save", "b")
    status, said = cli(*words, "--baseline", "b")
    assert (status, "1 shader is hurt: b." in said) == (1, True)


def test_all_targets_must_include_those_of_the_baseline(cli, tmp_path, radv, adreno, monkeypatch):
    write(tmp_path, {"k.comp": source(hungry(2))})
    cli("inspect", "k.comp", "-t", f"{radv},{adreno}", "--save", "b")
    monkeypatch.setattr("workbench.api.inspecting.working_targets", lambda: [{"name": radv}])
    status, said = cli("inspect", "k.comp", "-t", "all", "--baseline", "b")
    assert (status, f"also has {adreno}" in said) == (2, True)


def test_a_check_that_could_not_fail_passes_no_gate(cli, tmp_path):
    vacuous = f"{job(64)}\natol = 1e9\nexpect.result = {{ shape = 64, fill = 2 }}"
    write(tmp_path, {"j.toml": vacuous, "k.comp": shader(QUICK)})
    cli("compare", "j.toml", "--save", "b")
    status, said = cli("compare", "j.toml", "--baseline", "b", "--margin", 1e6)
    assert (status, "cannot be judged" in said) == (2, True)


def test_a_shader_that_skips_stores_does_not_pass_as_faster(cli, tmp_path):
    head = "layout(local_size_x = 64) in; layout(binding = 0) writeonly buffer Y { float y[]; };"
    body = (
        head + "void main() { uint i = gl_GlobalInvocationID.x; if (i < %d) y[i] = float(i < 8); }"
    )
    np.save(tmp_path / "y.npy", np.float32(np.arange(64) < 8))
    settings = (
        'shader = "k.comp"\nsize = 64\nargs.y = { shape = 64, fill = 0 }\nexpect.y.file = "y.npy"'
    )
    write(tmp_path, {"k.comp": source(body % 64), "j.toml": settings})
    assert cli("compare", "j.toml", "--save", "b")[0] == 0
    gate = ("compare", "j.toml", "--baseline", "b", "--margin", 1e6)
    assert cli(*gate)[0] == 0
    write(tmp_path, {"k.comp": source(body % 8)})
    status, said = cli(*gate)
    assert status == 1 and "more elements unwritten" in said and "faster" not in said


def looping(step):
    return source(
        "layout(local_size_x = 64) in; layout(constant_id = 0) const uint K = 0;"
        "layout(binding = 0) buffer Y { float y[]; };"
        f"void main() {{ float s = 0; for (uint k = 0; k < K; k++) s += {step}; y[0] = s; }}"
    )


def test_a_change_that_placeholder_constants_hide_is_not_judged(cli, tmp_path, radv):
    words, real = ("inspect", "s", "-t", radv), ("--constant", "K=8")
    write(tmp_path, {"s/k.comp": looping("y[k]")})
    cli(*words, "--save", "defaults")
    cli(*words, *real, "--save", "real")
    assert cli(*words, "--baseline", "defaults")[0] == 0
    write(tmp_path, {"s/k.comp": looping("sin(y[k]) / y[k + 9]")})
    status, said = cli(*words, "--baseline", "defaults", "--report", "r.csv")
    assert status == 2 and "K = 0" in said.partition("Failed")[2]
    assert cli(*words, *real, "--baseline", "real")[0] == 1
    status, said = cli(*words, "--baseline", "real")
    assert status == 2 and "another --define, --constant" in said


def sines(name, count):
    return f"""[numthreads(64, 1, 1)] void {name}(uint i : SV_DispatchThreadID) {{ float s = 0;
        [unroll] for (int k = 0; k < {count}; k++) s += sin(o[i + k * 64]); o[i] = s; }}\n"""


def test_a_shader_that_a_newcomer_renames_is_held_against_its_own_baseline(cli, tmp_path, radv):
    out = "RWStructuredBuffer<float> o;\n"
    light, heavy = out + sines("A", 1), out + sines("A", 16)
    write(tmp_path / "s", {"blur.hlsl": light, "pair.hlsl": light})
    assert cli("inspect", "s", "-t", radv, "--save", "b")[0] == 0
    write(tmp_path / "s", {"blur.v2.hlsl": heavy, "pair.hlsl": light + sines("main", 16)})
    status, said = cli("inspect", "s", "-t", radv, "--baseline", "b")
    assert (status, "2 of 4 were compared" in said) == (0, True)
    write(tmp_path / "s", {"blur.hlsl": heavy, "pair.hlsl": heavy + sines("main", 1)})
    status, said = cli("inspect", "s", "-t", radv, "--baseline", "b", "--only", "pair")
    assert (status, "1 shader is hurt: pair:A." in said) == (1, True)
