"""The modes of files, and file systems that only one script sees."""

import shutil
import stat
import subprocess

import pytest

from tests.support import ROOT


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def with_own_mounts(script, *words, env=None):
    """Run a shell script that may mount things, for its own eyes only."""
    can = shutil.which("unshare") and not subprocess.run(["unshare", "-rm", "true"]).returncode
    if not can:
        pytest.skip("This system gives a user no mounts of their own.")
    line = ["unshare", "-rm", "sh", "-ec", script, "sh", *words]
    return subprocess.run(line, env=env, cwd=ROOT, capture_output=True, text=True, timeout=300)
