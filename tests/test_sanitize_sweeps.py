"""The sanitizer in sweeps, in advice and on the command line."""

import numpy as np
import pytest

import workbench as wb
from tests.support import glsl, source, statuses, write

pytestmark = pytest.mark.usefixtures("lavapipe")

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


def test_finalists_are_sanitized_by_default_with_a_warning(tmp_path):
    assert wb.options().query("key == 'sanitize'")["default"].item() == "finalists"
    with wb.option_context("instrument", "sanitize", "finalists"):
        for _ in range(2):
            with pytest.warns(UserWarning, match="1 of the finalists unsound"):
                result = sweep([32, 64], store=tmp_path / "h")
            assert statuses(result) == ["ok", "ok"] and list(result.frame["sound"]) == [True, False]
            assert "sanitize=True" in str(result)
        with pytest.warns(UserWarning):
            assert "unsound" in str(sweep([64]).best)
        assert "sound" not in sweep([64], sanitize=False).frame
    assert result.reused == 2 and "unsound" in str(wb.History(tmp_path / "h")[-1])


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
