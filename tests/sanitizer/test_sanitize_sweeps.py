"""The sanitizer in sweeps, in advice and on the command line."""

import numpy as np
import pytest

import workbench as wb
from tests.explorer.viewing import html_in, type_in
from tests.support import glsl, source, statuses, write

pytestmark = pytest.mark.usefixtures("lavapipe", "undrawn")

# Its answer is right at any local size, but above 32 it reads past the shared array.
FRAGILE = """
layout(local_size_x = 32, local_size_x_id = 0) in; shared float s[32];
layout(binding = 0) readonly buffer X { float x[]; }; layout(binding = 1) writeonly buffer Y { float y[]; };
void main() { uint i = gl_GlobalInvocationID.x, l = gl_LocalInvocationID.x;
    if (l < 32) s[l] = 0;
    barrier();
    float unused = s[l];
    y[i] = x[i];
}"""
X = np.arange(256, dtype=np.float32)
ARGS = {"x": X, "y": np.zeros_like(X)}


def sweep(sizes, body=FRAGILE, **how):
    space = {"local_size_x": sizes}
    return wb.sweep(glsl(body), space, ARGS, 256, expect={"y": X}, progress=False, **how)


def test_sanitize_rules_unsound_candidates_out():
    result = sweep([16, 32, 64], sanitize=True)
    assert sorted(statuses(result)) == ["ok", "ok", "unsound"]
    row = result.frame.set_index("local_size_x").loc[64]
    assert "reads outside the shared variable s at shader:8" in row["message"]
    assert np.isnan(row["median_us"]) and not row["sound"]
    assert sweep([64], sanitize=True).best is None


@pytest.fixture
def by_default():
    """The other tests do not sanitize their sweeps."""
    assert wb.options().query("key == 'sanitize'")["default"].item() == "finalists"
    with wb.option_context("instrument", "sanitize", "finalists"):
        yield


# SYNC=0 races, and READS and WRITES overrun. None of that changes an answer on lavapipe.
# A FLAW above 0 races too, and is far quicker than the others.
FLAWED = """
layout(local_size_x = 4) in; shared float tile[4];
layout(binding = 0) readonly buffer X { float x[]; }; layout(binding = 1) buffer Y { float y[]; };
void main() { uint i = gl_GlobalInvocationID.x, t = gl_LocalInvocationID.x;
    tile[t] = x[i];
    if (SYNC == 1 && FLAW <= 0) barrier();
    float unused = tile[3 - t], s = x[i];
    if (READS == 1) unused = y[i + 256]; if (WRITES == 1) y[i + 256] = 0;
    for (int k = 0; k < (FLAW > 0 ? 0 : 3000); k++) s = max(s * 0.5, x[i]);
    y[i] = s;
}"""


def flawed(space, given=(), **how):
    defines = {"SYNC": 1, "FLAW": 0, "READS": 0, "WRITES": 0} | dict(given)
    how = {"expect": {"y": X}, "progress": False} | how
    return wb.sweep(glsl(FLAWED, defines=defines), space, ARGS, 256, **how)


def by_key(result, key):
    return dict(zip(result.frame[key], statuses(result), strict=True))


def test_the_next_sound_candidate_wins_even_if_it_was_no_finalist(by_default, tmp_path):
    for reused in (0, 7):
        result = flawed({"FLAW": [1, 2, 3, 4, 5, 6, -1]}, store=tmp_path / "h")
        assert by_key(result, "FLAW") == {**dict.fromkeys(range(1, 7), "unsound"), -1: "ok"}
        assert (result.best["FLAW"], result.reused) == (-1, reused)
        assert "rules out 6 of the rows. race:" in str(result)
    assert wb.load(result.best.save(tmp_path / "best.comp")).sanitize(ARGS, 256).sound
    assert wb.History(tmp_path / "h")[-1].best["FLAW"] == -1
    assert flawed({"FLAW": [1]}).best is None
    assert "sound" not in flawed({"FLAW": [1]}, sanitize=False).frame


def test_a_finding_of_the_shader_as_given_is_said_once_and_rules_nobody_out(by_default):
    result = flawed({"FLAW": [0, -1], "WRITES": [0, 1]}, {"READS": 1})
    assert by_key(result, "WRITES") == {0: "ok", 1: "unsound"}  # A read excuses no write.
    assert result.best["WRITES"] == 0 and not result.frame["sound"].any()
    assert str(result).count("No candidate is ruled out") == 1
    assert not result.frame.query("status == 'ok'")["message"].any()
    assert statuses(flawed({"FLAW": [0]}, {"READS": 1}, sanitize=True)) == ["unsound"]


def test_a_row_that_was_no_finalist_is_sanitized_before_it_is_named(by_default, tmp_path):
    def interrupt(result, _total):
        if len(result) == 2:
            raise KeyboardInterrupt

    result = flawed({"FLAW": [0, 1, 2]}, progress=interrupt, store=tmp_path / "h")
    assert repr(result).startswith("Sweep of shader (interrupted): 2 ok. Fastest so far, and not")
    assert result.interrupted and result.best["FLAW"] == 0
    assert wb.History(tmp_path / "h")[-1].best["FLAW"] == 0
    assert result.best_for(FLAW=1) is None


# Without the barrier, lavapipe's early invocations read what the later ones have yet to write.
REVERSING = """
layout(local_size_x = 64) in; shared float tile[64];
layout(binding = 0) readonly buffer X { float x[]; }; layout(binding = 1) writeonly buffer Y { float y[]; };
void main() { uint i = gl_GlobalInvocationID.x, t = gl_LocalInvocationID.x;
    tile[t] = 0; barrier();
    tile[t] = x[i] + 1;
    if (SYNC == 1) barrier();
    y[i] = tile[63 - t];
}"""


def test_a_racy_shader_is_no_reference_for_the_candidate_that_mends_it(by_default):
    racy = glsl(REVERSING, defines={"SYNC": 0})
    with pytest.raises(wb.ArgumentError, match=r"SYNC=1 lacks its finding.*Pass expect=. race"):
        wb.sweep(racy, {"SYNC": [0, 1]}, ARGS, 256, progress=False)


@pytest.mark.parametrize("is_known", [True, False])
def test_an_unsound_attempt_is_no_reference_in_the_explorer(is_known):
    explorer = wb.explore(glsl(REVERSING, defines={"SYNC": 0}), ARGS, 256, targets=[])
    explorer.wait(views=is_known)
    type_in(explorer, "SYNC", "1")
    explorer.wait()
    assert explorer.error is None and "disagree" not in html_in(explorer)
    assert "This is the baseline" in html_in(explorer)
    explorer.controls["source"].value = explorer.controls["source"].value.replace("+ 1", "+ 2")
    explorer.wait()
    assert "not alike" in explorer._heading.value and "output differs" in explorer._heading.value
    explorer.close()


def test_an_unsound_baseline_stays_pinned_in_kept_work(tmp_path):
    def opened():
        racy = glsl(REVERSING, defines={"SYNC": 0})
        return wb.explore(racy, ARGS, 256, targets=[], keep=tmp_path / "kept")

    first = opened()
    first.wait()
    first.pin()
    type_in(first, "SYNC", "1")
    first.close()
    second = opened()
    assert second.resume() and second.wait()
    assert second._session.log.latest.is_sound and second._session.log.baseline.number == 1
    second.close()


def test_a_baseline_that_cannot_be_sanitized_puts_no_blame_on_an_attempt(monkeypatch):
    def refuse(*_, **__):
        raise wb.UnsupportedError("No.")

    monkeypatch.setattr("workbench.explorer.follow_ups.sanitize", refuse)
    explorer = wb.explore(glsl(REVERSING, defines={"SYNC": 0}), ARGS, 256, targets=[])
    explorer.wait()
    type_in(explorer, "SYNC", "1")
    explorer.wait()
    assert "either may be the wrong one" in html_in(explorer) and "expected" not in html_in(
        explorer
    )
    explorer.close()


def test_an_unsound_shader_is_no_reference_for_a_row_that_is_opened(by_default):
    result = wb.sweep(glsl(REVERSING, defines={"SYNC": 0}), {"SYNC": [0]}, ARGS, 256)
    explorer = wb.explore_sweep(result).open_row(0)
    type_in(explorer, "SYNC", "1")
    assert explorer.error is None and explorer.measurement is not None
    explorer.close()


def test_a_row_that_was_stored_unsanitized_is_not_trusted(tmp_path):
    sweep([32, 64], store=tmp_path / "h")
    again = sweep([32, 64], store=tmp_path / "h", sanitize=True)
    assert statuses(again) == ["ok", "unsound"] and again.reused == 1


def test_a_sweep_can_allow_a_robust_access():
    body = FRAGILE.replace("s[l];", "x[i + 1];")
    assert statuses(sweep([32], body, sanitize=True)) == ["unsound"]
    assert statuses(sweep([32], body, sanitize=True, robust="x")) == ["ok"]


def test_a_wrong_answer_suggests_the_sanitizer():
    with pytest.raises(wb.WrongAnswerError, match=r"\.sanitize\(\)"):
        glsl(FRAGILE).profile(ARGS, 256, expect={"y": X + 1})


def test_the_command_fails_on_a_finding(cli, tmp_path):
    job = 'shader = "s.comp"\nsize = 256\nlocal_size = {}\n[args]\nx = {{ shape = 256 }}\ny = {{ shape = 256 }}\n[space]\nlocal_size_x = [64]'
    write(tmp_path, {"s.comp": source(FRAGILE), "a.toml": job.format(32), "b.toml": job.format(64)})
    assert cli("sanitize", "a.toml")[0] == 0
    status, said = cli("sanitize", "b.toml", "--report", "r.md")
    assert status == 1 and "s.comp:8" in said and "s.comp:8" in (tmp_path / "r.md").read_text()
    assert cli("sanitize", "missing.toml")[0] == 2
    status, said = cli("sanitize", "b.toml", "--report", "r.pdf")
    assert status == 2 and "not r.pdf" in said and "s.comp:8" not in said
    status, said = cli("sweep", "a.toml", "--sanitize")
    assert status == 2 and "1 unsound" in said


def test_the_command_takes_a_capture(cli, record):
    status, said = cli("sanitize", record("plain").path)
    assert status == 0 and "no findings" in said


def test_a_partial_check_is_no_verdict(cli, tmp_path):
    body = FRAGILE.replace(
        "s[l];", "0; for (uint k = 0; k < 4; k++) unused += s[(l + gl_WorkGroupID.x) % 32];"
    )
    with wb.option_context("instrument", "max_events", 1000):
        partial = sweep([32], body, sanitize=True, store=tmp_path / "h")
    assert partial.frame["sound"].isna().all() and "only bounds" in str(partial)
    assert sweep([32], body, sanitize=True, store=tmp_path / "h").frame["sound"].item()
    job = 'shader = "s.comp"\nsize = 256\n[args]\nx = { shape = 256 }\ny = { shape = 256 }'
    write(tmp_path, {"s.comp": source(body), "a.toml": job})
    with wb.option_context("instrument", "max_events", 1000):
        assert [cli("sanitize", "a.toml", *flag)[0] for flag in ((), ["--strict"])] == [0, 1]
