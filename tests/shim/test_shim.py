import json
import shutil
import subprocess

from tests.support import ROOT, command, need


def test_a_c_program_sets_an_option_and_profiles_an_operator(tmp_path):
    need(shutil.which("cc"), "a C compiler")
    built = command("shim", tmp_path)
    assert built.returncode == 0, built.stdout
    subprocess.run(
        ["cc", ROOT / "tests/shim/harness.c", "-I.", "-o", "harness", "-ldl"],
        cwd=tmp_path,
        check=True,
    )
    for samples in (5, 11):
        done = subprocess.run(
            ["./harness", "./libworkbench.so", str(samples)],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        text, message = done.stdout.splitlines()
        result = json.loads(text)
        assert len(result["samples_us"]) == result["options"]["profiler.max_samples"] == samples
        assert result["checked"]
        assert "Did you mean 'max_samples'" in message
