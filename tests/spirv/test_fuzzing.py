import subprocess
import sys
from importlib.util import find_spec

from tests.support import ROOT, need, slow


@slow
def test_the_spirv_reader_raises_only_our_own_error(tmp_path):
    need(find_spec("atheris"), "atheris")
    flags = ["-runs=4000", "-seed=1", "-timeout=20", f"-artifact_prefix={tmp_path}/"]
    done = subprocess.run(
        [sys.executable, "-m", "tests.spirv.fuzz_spirv", *flags],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-1000:]
    assert "Done 4000 runs" in done.stderr
