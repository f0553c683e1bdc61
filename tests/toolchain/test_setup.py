import os
import signal
import subprocess
import sys
import time
import zipfile

import pytest

import workbench as wb
from scripts import tools_for_tests
from tests.support import ROOT, command, python, slow, write
from workbench.cli import setting_up
from workbench.inspection.targets import candidates
from workbench.system.paths import cache_dir
from workbench.toolchain import mesa_builds, mesa_source, search
from workbench.toolchain.installing import new_version
from workbench.toolchain.search import managed_prefix


def test_doctor_says_what_is_missing_and_the_mend(tmp_path):
    said = command("doctor", env={"WORKBENCH_CACHE_DIR": tmp_path}).stdout
    assert "missing Turnip" in said
    assert "To get it: workbench setup --targets adreno" in said
    assert command("doctor").returncode == 0


@pytest.fixture
def apt_calls(tmp_path, monkeypatch):
    """Root on a machine without build tools or RADV. Gives what its apt-get was asked to do."""
    log = write(tmp_path, {"apt.log": ""}) / "apt.log"
    recorder = write(tmp_path, {"bin/apt-get": f'#!/bin/sh\necho "$@" >> {log}\n'}) / "bin/apt-get"
    recorder.chmod(0o755)
    monkeypatch.setenv("PATH", str(recorder.parent))
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    manifests = search.manifests
    monkeypatch.setattr(search, "manifests", lambda stem: manifests(stem) if stem == "lvp" else [])
    return lambda: [each for each in log.read_text().splitlines() if "indextargets" not in each]


def test_only_a_flag_lets_set_up_touch_the_system(radv, apt_calls, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(mesa_builds, "cache_dir", lambda: tmp_path)  # Nothing is built yet.
    monkeypatch.setattr(setting_up, "own_parts", lambda *_: [])  # Nothing is to be fetched.
    assert cli("setup", "--quiet")[0] == 0
    status, said = cli("setup", "--quiet", "--targets", "mali")
    assert status == 1 and "apt-get install gcc g++ bison" in " ".join(said.split())
    assert apt_calls() == []
    cli("setup", "--quiet", "--targets", "mali", "--system-packages")
    update, install = apt_calls()
    assert update.endswith("update") and "--no-upgrade --no-remove gcc g++ bison" in install


def test_the_oldest_amd_targets_are_there_only_with_the_system_s_radv(radv, apt_calls, saxpy):
    assert radv in candidates() and "amd-tahiti" not in candidates()
    with pytest.raises(wb.SetupError, match=r"system's own RADV.*To get"):
        saxpy.inspect("amd-tahiti")
    assert apt_calls() == []


@pytest.mark.quick
def test_the_tests_get_their_own_needs(apt_calls, monkeypatch):
    browsers = iter([None, "chromium"])
    monkeypatch.setattr(tools_for_tests, "find_browser", lambda: next(browsers))
    tools_for_tests.main()
    assert apt_calls()[-1].endswith("--no-remove chromium gcc libc6-dev mesa-vulkan-drivers")


@slow
def test_an_interrupted_and_then_concurrent_setup(tmp_path):
    if not (managed_prefix() / "lib/libvulkan_lvp.so").exists():
        pytest.skip("This machine has its own native parts, so set-up fetches none.")
    for name in ("conda", "mesa"):  # Saves the downloads, not the installing.
        (tmp_path / name).symlink_to(cache_dir() / name)
    words, environment = (
        [sys.executable, "-m", "workbench", "setup"],
        os.environ | {"WORKBENCH_CACHE_DIR": str(tmp_path)},
    )
    with subprocess.Popen(words, env=environment, start_new_session=True) as first:
        while first.poll() is None and not list(tmp_path.glob("native/*/*")):
            time.sleep(0.002)
        os.killpg(first.pid, signal.SIGKILL)
    assert not (tmp_path / "native/current").exists()
    both = [subprocess.Popen(words, env=environment) for _ in range(2)]
    assert [each.wait() for each in both] == [0, 0]
    assert len(list((tmp_path / "native").iterdir())) == 2
    assert "ok      lavapipe" in command("doctor", env={"WORKBENCH_CACHE_DIR": tmp_path}).stdout


@pytest.mark.quick
def test_a_failed_installation_leaves_the_last_good_one(tmp_path):
    with new_version(tmp_path / "current") as folder:
        (folder / "part").write_text("good")
    with pytest.raises(KeyboardInterrupt), new_version(tmp_path / "current") as folder:
        (folder / "part").write_text("half")
        raise KeyboardInterrupt
    assert (tmp_path / "current/part").read_text() == "good"


@pytest.mark.quick
def test_another_mesa_tarball_is_refused(tmp_path):
    (tmp_path / "mesa.tar.xz").write_bytes(b"something else")
    with pytest.raises(wb.SetupError, match="SHA-256"):
        mesa_source.tarball(tmp_path / "mesa.tar.xz", None, print)


@slow
def test_the_wheel_works_outside_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    (wheel,) = tmp_path.glob("shader_workbench-*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    environment = {"PYTHONPATH": tmp_path / "site"}
    assert command("demo", env=environment, cwd=tmp_path).returncode == 0
    editor = "import workbench as wb; print(len(wb.explore(wb.registry['saxpy']).controls['source'].children[0]._esm))"
    assert int(python(editor, env=environment, cwd=tmp_path)) > 100_000
    assert list((tmp_path / "site").rglob("codemirror.LICENSE"))
    copy = "import workbench.cli.lab as lab; print(lab.notebook_folder(None), lab.__file__)"
    assert python(copy, env=environment, cwd=tmp_path).startswith(f"workbench-notebooks {tmp_path}")
    edited, deleted, *rest = sorted((tmp_path / "workbench-notebooks").iterdir())
    assert len(rest) >= 3
    edited.write_text("mine")
    deleted.unlink()
    python(copy, env=environment, cwd=tmp_path)
    assert (edited.read_text(), deleted.exists()) == ("mine", True)
