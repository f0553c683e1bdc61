"""Fetching Mesa, from archives on this machine."""

import hashlib
import http.server
import io
import json
import tarfile
import threading
from functools import partial

import pytest

import workbench as wb
from tests.support import command, python, slow, write
from workbench.system import debian
from workbench.system.paths import cache_dir
from workbench.toolchain import mesa
from workbench.toolchain.installing import setup_lock

PACKAGE = debian.PoolFile("pool/main/m/mesa_1.0+b1_amd64.deb", hashlib.sha256(b"right").hexdigest())
NATIVE = cache_dir() / "native"


@pytest.fixture
def archives(tmp_path, monkeypatch):
    """The address below which `empty`, `altered` and `whole` are served."""
    monkeypatch.setenv("WORKBENCH_CACHE_DIR", str(tmp_path / "cache"))
    write(tmp_path, {f"altered/{PACKAGE.path}": "wrong", f"whole/{PACKAGE.path}": "right"})
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.quick
def test_a_superseded_or_altered_file_comes_from_the_next_archive(archives):
    (path,) = debian.download([PACKAGE], [f"{archives}/{n}" for n in ("empty", "altered", "whole")])
    assert path.read_text() == "right"
    path.write_text("damaged in the cache")
    assert debian.download([PACKAGE], [f"{archives}/whole"])[0].read_text() == "right"


@pytest.mark.quick
@pytest.mark.parametrize(
    ("name", "why"), [("altered", "another SHA-256"), ("empty", "answers 404")]
)
def test_a_file_that_cannot_be_verified_is_not_kept(archives, tmp_path, name, why):
    with pytest.raises(wb.SetupError, match=why):
        debian.download([PACKAGE], [f"{archives}/{name}"])
    assert not list(tmp_path.glob("cache/downloads/*"))


def deb_with(library):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:xz") as files:
        files.addfile(tarfile.TarInfo(f"./usr/lib/x86_64-linux-gnu/{library}"))
    data = packed.getvalue()
    return b"!<arch>\n" + f"{'data.tar.xz':48}{len(data):<10}`\n".encode() + data


@pytest.mark.quick
def test_successors_are_taken_and_a_damaged_or_outdated_cache_is_noticed(
    archives, tmp_path, monkeypatch
):
    content, pins, said = deb_with("libvulkan_radeon.so"), tmp_path / "pins.json", []
    successor = debian.PoolFile("mesa_2.0_amd64.deb", hashlib.sha256(content).hexdigest())
    (tmp_path / successor.path).write_bytes(content)
    pins.write_text(json.dumps({"day": "20260101", "files": dict([PACKAGE])}))
    monkeypatch.setattr(mesa, "PINS", pins)
    monkeypatch.setattr(debian, "snapshot", lambda day: f"{archives}/empty")
    monkeypatch.setattr(mesa, "current_packages", lambda mirror: [successor])
    for spoil in (
        (mesa.folder() / "lib/libvulkan_radeon.so").unlink,
        lambda: pins.write_text(pins.read_text() + "\n"),
    ):
        mesa.fetch(archives, said.append)
        assert mesa.is_fetched()
        assert "Taking their successors" in said[-1]
        spoil()
        assert not mesa.is_fetched()


@slow
def test_without_the_download_the_demo_still_finishes(archives, tmp_path):
    code = f"""
    from workbench.cli.setting_up import set_up_targets
    from workbench.system import debian
    debian.snapshot = lambda day: "{archives}/snapshot"
    set_up_targets([], "{archives}/empty", None)
    """
    assert "workbench setup --mirror URL" in python(code)
    (tmp_path / "cache/native").symlink_to(NATIVE)
    done = command("demo", cwd=tmp_path)
    assert done.returncode == 0
    assert "For more vendors: workbench setup --targets " in done.stdout


def test_one_set_up_does_not_wait_for_another_s_build(radv):
    with setup_lock("panvk", print):
        done = command("setup", "--adreno", "--quiet")
    assert (done.returncode, done.stdout) == (0, "")


@slow
def test_the_demo_shows_several_vendors(radv, tmp_path):
    said = command("demo", cwd=tmp_path).stdout
    assert all(name in said for name in ("amd-navi21", "nvidia-ampere", "adreno-750", "apple-m1"))


@pytest.mark.quick
def test_an_unknown_vendor_is_refused(cli):
    status, said = cli("setup", "--targets", "intel,matrox")
    assert (status, "'matrox'" in said) == (2, True)
