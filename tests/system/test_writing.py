"""How every file is written: privately, through links, and leaving what it is as it was."""

import errno
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support import python
from tests.system.files import mode_of, with_own_mounts
from workbench.errors import StoreError
from workbench.system.writing import replacing, write_bytes

NOBODY = 65534


def write(path, data=b"new"):
    write_bytes(Path(path), data, StoreError)


def writer_of(path, data="b'new'"):
    """A command that writes to `path`."""
    code = "from pathlib import Path; from workbench.system.writing import write_atomically"
    return [sys.executable, "-c", f"{code}; write_atomically(Path({str(path)!r}), {data})"]


@pytest.fixture
def old(tmp_path):
    (tmp_path / "old").write_bytes(b"old, and longer")
    return tmp_path / "old"


@pytest.mark.quick
@pytest.mark.parametrize("umask", [0, 0o022, 0o277])
def test_a_new_file_is_private_whatever_the_umask(tmp_path, umask):
    former = os.umask(umask)
    try:
        write(tmp_path / "a")
    finally:
        os.umask(former)
    assert mode_of(tmp_path / "a") == 0o600 and os.listdir(tmp_path) == ["a"]


@pytest.mark.quick
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666, 0o755])
def test_a_file_keeps_its_mode_and_gets_a_new_date(old, mode):
    old.chmod(mode)
    os.utime(old, (0, 0))
    with open(old, "rb") as reader:
        write(old)
        assert reader.read() == b"old, and longer"
    assert (old.read_bytes(), mode_of(old)) == (b"new", mode) and old.stat().st_mtime != 0


@pytest.mark.quick
@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can give a file away.")
def test_a_file_keeps_its_owner(old):
    os.chown(old, NOBODY, NOBODY)
    write(old)
    assert (old.stat().st_uid, old.stat().st_gid, old.read_bytes()) == (NOBODY, NOBODY, b"new")


@pytest.mark.quick
def test_a_file_keeps_its_attributes_which_hold_its_access_list(old):
    try:
        os.setxattr(old, "user.note", b"mine")
    except OSError:
        pytest.skip("This file system has no extended attributes.")
    write(old)
    assert os.getxattr(old, "user.note") == b"mine"


@pytest.mark.parametrize("target", ["old", "absent", "folder/absent"])
def test_links_are_written_through(old, tmp_path, target):
    (tmp_path / "near").symlink_to(target)
    (tmp_path / "far").symlink_to(tmp_path / "near")
    write(tmp_path / "far")
    assert (tmp_path / "far").is_symlink() and (tmp_path / "near").is_symlink()
    assert (tmp_path / target).read_bytes() == b"new"


@pytest.mark.quick
@pytest.mark.parametrize("data", [b"new", b"new" * 9999])
def test_a_hard_link_stays_one(old, tmp_path, data):
    (tmp_path / "twin").hardlink_to(old)
    write(old, data)
    assert (tmp_path / "twin").read_bytes() == data and old.samefile(tmp_path / "twin")


@pytest.mark.quick
@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("loop", "symbolic links"),
        ("folder", "it is a folder"),
        ("old/a", "Not a directory"),
        ("n" * 300, "too long"),
    ],
    ids=lambda each: each[:20],
)
def test_a_path_that_names_no_file_is_refused(old, tmp_path, name, said):
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "folder").mkdir()
    with pytest.raises(StoreError, match=f"Cannot write .*{said}"):
        write(tmp_path / name)
    assert sorted(os.listdir(tmp_path)) == ["folder", "loop", "old"]
    assert (tmp_path / "loop").is_symlink()


@pytest.mark.quick
def test_a_pipe_is_written_to_and_stays(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(tmp_path / "read", "wb") as read, subprocess.Popen(["cat", pipe], stdout=read):
        write(pipe, b"new" * 99999)
    assert (tmp_path / "read").read_bytes() == b"new" * 99999 and pipe.is_fifo()


def test_devices_stay_devices():
    write(os.devnull)
    with pytest.raises(StoreError, match="No space"):
        write("/dev/full")
    assert Path(os.devnull).is_char_device() and Path("/dev/full").is_char_device()


@pytest.mark.quick
def test_standard_output_may_be_a_pipe_a_socket_or_a_log(old):
    assert subprocess.run(writer_of("/dev/stdout"), capture_output=True).stdout == b"new"
    near, far = socket.socketpair()
    with near, far:
        write(f"/dev/fd/{far.fileno()}")
        assert near.recv(9) == b"new"
    with open(old, "ab", buffering=0) as log:
        subprocess.run(writer_of("/dev/stdout"), stdout=log, check=True)
        log.write(b", and more")
    assert old.read_bytes() == b"old, and longernew, and more"


@pytest.mark.quick
def test_permissions_hold_for_an_ordinary_user():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        code = f"""
            import os
            from pathlib import Path
            from workbench.errors import StoreError
            from workbench.system.writing import write_bytes
            if os.geteuid() == 0:
                os.setuid({NOBODY})
            os.chdir({folder!r})
            Path("locked").mkdir()
            for name in ("read-only", "locked/open"):
                Path(name).write_text("old")
            os.chmod("read-only", 0o444), os.chmod("locked", 0o555)
            for name in ("read-only", "locked/open", "locked/absent"):
                try:
                    write_bytes(Path(name), b"new", StoreError)
                except StoreError as fault:
                    print(fault)
            print(Path("read-only").read_text(), Path("locked/open").read_text())
        """
        assert python(code).splitlines() == [
            "Cannot write read-only: it is read-only.",
            "Cannot write locked/absent: Permission denied.",
            "old new",
        ]


@pytest.mark.quick
def test_a_block_that_fails_leaves_the_old_content_and_no_part(old, tmp_path):
    with pytest.raises(OSError, match="full"), replacing(old) as partial:
        partial.write_bytes(b"half")
        assert mode_of(partial) == 0o600
        raise OSError(errno.ENOSPC, "full")
    assert old.read_bytes() == b"old, and longer" and os.listdir(tmp_path) == ["old"]


@pytest.mark.quick
@pytest.mark.parametrize("linking", ["true", "ln a twin"])
def test_a_full_disk_leaves_the_old_content(tmp_path, linking):
    """With a second link, the new content fits once but not twice."""
    size = 200_000 if "ln" in linking else 400_000
    script = f"""
        mount -t tmpfs -o size=256k none "$1"; (cd "$1"; echo old > a; {linking})
        folder=$1; shift; "$@" || cat "$folder/a"; ls -A "$folder" | grep -c part
    """
    done = with_own_mounts(script, tmp_path, *writer_of(tmp_path / "a", f"bytes({size})"))
    assert done.stdout == "old\n0\n" and "No space" in done.stderr


@pytest.mark.quick
def test_a_file_that_is_mounted_into_a_container_is_written(old, tmp_path):
    (tmp_path / "inside").touch()
    script = 'mount --bind "$1" "$2"; shift 2; "$@"'
    done = with_own_mounts(script, old, tmp_path / "inside", *writer_of(tmp_path / "inside"))
    assert old.read_bytes() == b"new", done.stderr
