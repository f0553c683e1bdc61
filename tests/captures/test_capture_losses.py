"""A finished run is never lost: not to a closed stream, a signal, a full disk or a bad next run."""

import fcntl
import os
import pty
import re
import signal
import struct
import subprocess
import sys
import tempfile
import termios
import zipfile
from contextlib import suppress

import pytest

import workbench as wb
from tests.captures.capturing import edited, environment, kept
from tests.support import ROOT, slow, until
from tests.system.files import mode_of, with_own_mounts
from workbench.captures import replacing as replacements
from workbench.captures.file.writer import CaptureWriter
from workbench.captures.record import storing
from workbench.captures.record.keeping import RecordedData

TALKATIVE = ["sh", "-c", 'seq 100000; seq 9 >&2; "$@"; seq 100000', "sh"]
SMALL = {"ELEMENTS": "64", "ROUNDS": "1", "VK_INSTANCE_LAYERS": ""}
"""For the scene `timed`, whose dispatches then cost nearly nothing."""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out/a.wbc"


@pytest.fixture
def capture_here(cli, subject, path, monkeypatch):
    """Runs the command in this process."""
    for name, value in environment().items():
        monkeypatch.setenv(name, value)
    return lambda scenes, *flags: cli(
        "capture", "-o", path, *flags, "--", *subject, *scenes.split()
    )


def capturing(path, command, *flags):
    return [sys.executable, "-m", "workbench", "capture", "-o", path, *flags, "--", *command]


def start(words, env=None, **how):
    return subprocess.Popen(words, env=os.environ | environment() | (env or {}), **how)


def gated(command, gate):
    """The command, then a line that says so, and then a wait until the file `gate` exists."""
    script = '"$@"; echo waiting; until [ -e "$0" ]; do sleep 0.05; done'
    return ["sh", "-c", script, gate, *command]


def before_call(monkeypatch, owner, name, number, action):
    """Have `action` happen just before a function's call with that number, counting from 1."""
    function, calls = getattr(owner, name), []

    def preceded(*given, **named):
        calls.append(given)
        if len(calls) == number:
            action()
        return function(*given, **named)

    monkeypatch.setattr(owner, name, preceded)


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def assert_has_times(path, count):
    capture = wb.Capture(path)
    assert (capture.frame["time_us"] > 0).sum() == count and os.listdir(path.parent) == [path.name]
    assert zipfile.ZipFile(path).testzip() is None
    return capture


@pytest.mark.parametrize(
    "how",
    [
        "| head -1",
        ">/dev/full 2>&1",
        "<&- >&- 2>&-",
        pytest.param("2>&1 | true", marks=slow),
        pytest.param("2>/dev/full", marks=slow),
    ],
)
def test_streams_that_take_nothing_cost_nothing(subject, path, how):
    words = capturing(path, [*TALKATIVE, *subject, "plain"])
    shell = ["bash", "-o", "pipefail", "-c", f'"$@" {how}', "bash", *words]
    assert start(shell, stdout=subprocess.DEVNULL).wait() == 0
    capture = assert_has_times(path, 1)
    assert capture.stdout.count("\n") == 200_001 and capture.warnings == [] and kept(capture)


def test_a_reader_that_stalls_does_not_defeat_the_timeout(path):
    with start(capturing(path, ["yes"], "--timeout", "1"), stdout=subprocess.PIPE) as running:
        assert running.wait(120) == 124


@slow
def test_a_late_reader_gets_all_and_holds_up_no_capture(subject, path):
    words = capturing(path, [*TALKATIVE, *subject, "plain"])
    with start(words, stdout=subprocess.PIPE, text=True) as running:
        until(path.exists, 120)
        said = running.stdout.read()
    assert said.startswith(wb.Capture(path).stdout + "a.wbc: 1 dispatch of")


def test_a_child_that_outlives_the_program_may_go_on_writing(subject, path, tmp_path):
    script = '"$@"; (until [ -e gate ]; do sleep 0.05; done; seq 999999 && touch done) &'
    wb.capture(["sh", "-c", script, "sh", *subject, "plain"], path, env=environment(), cwd=tmp_path)
    (tmp_path / "gate").touch()
    until((tmp_path / "done").exists, 60)
    assert_has_times(path, 1)


def test_nohup_is_honoured(subject, path, tmp_path):
    words = ["nohup", *capturing(path, gated([*subject, "plain"], tmp_path / "gate"))]
    with start(words, stdout=subprocess.PIPE) as running:
        assert b"waiting\n" in iter(running.stdout.readline, b"")
        running.send_signal(signal.SIGHUP)
        (tmp_path / "gate").touch()
        assert running.wait() == 0
    assert assert_has_times(path, 1).ended_by == "exit"


def read_until(terminal, wanted):
    seen = b""
    while wanted not in seen:
        seen += os.read(terminal, 4096)
    return seen


def in_terminal(words):
    """Start a command in a terminal of its own. Gives the process, and the user's end."""
    terminal, own = pty.openpty()
    fcntl.ioctl(own, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    running = start(["setsid", "--ctty", *words], stdin=own, stdout=own, stderr=own)
    os.close(own)
    return running, terminal


def test_closing_the_terminal_keeps_what_had_finished(subject, path):
    running, terminal = in_terminal(capturing(path, [*subject, "plain", "hang"]))
    read_until(terminal, b"hang\r\n")
    os.close(terminal)
    assert running.wait(120) == 130
    assert kept(assert_has_times(path, 1))


def test_progress_shows_in_a_terminal_and_leaves_no_trace(subject, path, tmp_path):
    command = gated([*subject, "plain", "reused"], tmp_path / "gate")
    running, terminal = in_terminal(capturing(path, ["sh", "-c", '"$@"; echo bye', "sh", *command]))
    seen = read_until(terminal, b"Capturing: 6 dispatches")
    (tmp_path / "gate").touch()
    with suppress(OSError):
        while True:
            seen += os.read(terminal, 4096)
    os.close(terminal)
    assert running.wait() == 0
    screen = []
    for line in seen.decode().split("\r\n"):
        shown = ""
        for part in line.split("\r"):
            shown = part + shown[len(part) :]
        screen.append(shown.rstrip())
    lines = wb.Capture(path).stdout.splitlines()
    assert screen[: len(lines)] == lines and not re.search("Capturing|Storing", "".join(screen))


def test_progress_keeps_out_of_a_log(capture_here, monkeypatch):
    monkeypatch.setattr("workbench.captures.record.progress._FIRST_S", 0)
    monkeypatch.setattr("workbench.captures.record.progress._PERIOD_S", 0)
    status, said = capture_here("plain")
    assert status == 0 and not re.search("Capturing|Storing|\r", said)


@pytest.mark.parametrize("sent", [signal.SIGTERM, pytest.param(signal.SIGHUP, marks=slow)])
def test_a_script_that_is_ended_stores_its_capture_first(subject, path, sent):
    script = f'"$@"; kill -{int(sent)} $PPID; exec sleep 600'
    code = "import sys, workbench as wb; wb.capture(sys.argv[2:], sys.argv[1])"
    words = [sys.executable, "-c", code, path, "sh", "-c", script, "sh", *subject, "plain"]
    assert start(words).wait() == -sent
    assert kept(assert_has_times(path, 1))


def test_an_interrupted_program_s_capture_comes_with_a_warning(subject, path):
    command = ["sh", "-c", '"$@"; kill -INT $PPID; exec sleep 600', "sh", *subject, "plain"]
    with pytest.warns(UserWarning, match="was interrupted"):
        assert kept(wb.capture(command, path, env=environment()))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize(
    ("owner", "name", "call", "with_data"),
    [
        (storing, "packed_tables", 1, 0),
        (CaptureWriter, "finish", 1, 0),
        (RecordedData, "__init__", 2, 1),
        (CaptureWriter, "add_kept", 2, 1),
        (CaptureWriter, "finish", 2, 2),
    ],
)
def test_interrupts_while_storing_lose_only_data(
    capture_here, path, monkeypatch, owner, name, call, with_data
):
    before_call(monkeypatch, owner, name, call, lambda: (ctrl_c(), ctrl_c()))
    status, said = capture_here("plain windows")
    assert status == 130 and f"all 2 dispatches, and the data of {with_data} of the 2" in said
    capture = assert_has_times(path, 2)
    assert len(kept(capture)) == with_data
    assert capture.frame["message"].str.contains("interrupted").sum() == 2 - with_data
    assert all(each.profile().checked for each in kept(capture))


def test_an_interrupt_while_storing_reaches_a_script(record, tmp_path, monkeypatch):
    before_call(monkeypatch, storing, "packed_tables", 1, ctrl_c)
    with pytest.raises(KeyboardInterrupt, match=r"run\.wbc has the times of all 1 dispatches\.$"):
        record("plain", data="none")
    assert len(wb.Capture(tmp_path / "run.wbc")) == 1


@pytest.mark.parametrize("is_swallowed", [False, True])
def test_an_interrupted_check_never_reads_as_right(record, tmp_path, monkeypatch, is_swallowed):
    def interrupt():
        assert "was not checked" in repr(wb.Capture(tmp_path / "run.wbc"))
        with suppress(KeyboardInterrupt if is_swallowed else ()):
            ctrl_c()

    before_call(monkeypatch, replacements, "_findings", 1, interrupt)
    with pytest.raises(KeyboardInterrupt, match="plain was not checked: the check was interrupted"):
        record("plain", replace={"plain": edited("axpy")})
    capture = wb.Capture(tmp_path / "run.wbc")
    assert "was not checked" in capture.warnings[0] and "own results" not in repr(capture)
    assert kept(capture)


def fail():
    raise ZeroDivisionError("a slip")


def test_a_fault_in_the_check_loses_nothing(record, monkeypatch):
    before_call(monkeypatch, replacements, "_findings", 1, fail)
    with pytest.warns(UserWarning, match="not checked: the check failed .*a slip"):
        assert kept(record("plain", replace={"plain": edited("axpy")}))


def test_a_fault_in_one_dispatch_s_data_loses_only_that(record, monkeypatch):
    before_call(monkeypatch, CaptureWriter, "add_kept", 1, fail)
    capture = record("plain windows")
    assert list(capture.frame["has_data"]) == [False, True] and "a slip" in capture.warnings[0]
    assert capture[1].profile().checked


@pytest.mark.parametrize("step", ["add_kept", pytest.param("finish", marks=slow)])
def test_a_kill_while_storing_leaves_the_times_and_nothing_else(subject, path, step):
    code = f"""if True:
        import os, sys, workbench as wb
        from workbench.captures.file.writer import CaptureWriter
        step = CaptureWriter.{step}
        def killing(*given):
            if os.path.exists(sys.argv[1]):
                os.killpg(0, 9)
            step(*given)
        CaptureWriter.{step} = killing
        wb.capture(sys.argv[2:], sys.argv[1])
    """
    words = [sys.executable, "-c", code, path, *subject, "plain", "windows"]
    assert start(words, start_new_session=True).wait() == -signal.SIGKILL
    until(lambda: os.listdir(path.parent) == [path.name], 60)
    assert "killed" in assert_has_times(path, 2).warnings[0]


def test_the_times_are_stored_before_pipelines_are_named(record, tmp_path, monkeypatch):
    def failing(*_):
        raise RuntimeError("A library's fault.")

    monkeypatch.setattr("workbench.captures.record.recording._at_no_risk", lambda *_: failing)
    with pytest.raises(RuntimeError, match="library's fault"):
        record("plain unnamed")
    assert (wb.Capture(tmp_path / "run.wbc").frame["time_us"] > 0).sum() == 2


def test_a_folder_that_is_renamed_during_the_run_keeps_no_spool(subject, path):
    command = ["sh", "-c", '"$@"; mv "$0" "$0.old"', path.parent, *subject, "plain"]
    assert wb.capture(command, path, env=environment())[0].profile().checked
    assert os.listdir(f"{path.parent}.old") == []


def test_a_spool_is_private_and_one_that_a_power_cut_left_is_removed(subject, path, tmp_path):
    script = '"$@"; stat -c %a "$WORKBENCH_CAPTURE_SPOOL"; cp -a "$WORKBENCH_CAPTURE_SPOOL" "$0"'
    command = ["sh", "-c", script, tmp_path / ".workbench-left.spool", *subject, "plain"]
    assert wb.capture(command, path, env=environment()).stdout.endswith("\n700\n")
    assert (tmp_path / ".workbench-left.spool/data/0").exists()
    wb.capture([*subject, "plain"], tmp_path / "b.wbc", env=environment())
    assert sorted(os.listdir(tmp_path)) == ["b.wbc", "out"]


def test_a_spool_in_use_is_left_alone(subject, path, tmp_path):
    words = capturing(path, gated([*subject, "plain"], tmp_path / "gate"))
    with start(words, stdout=subprocess.PIPE) as running:
        assert b"waiting\n" in iter(running.stdout.readline, b"")
        try:
            wb.capture([*subject, "plain"], path.with_name("b.wbc"), env=environment())
        finally:
            (tmp_path / "gate").touch()
        assert running.wait() == 0
    assert kept(wb.Capture(path))


def on_small_disk(path, size, words, env):
    """Run a capture with `path` on a disk of that size, and then copy out what is on it."""
    script = f"""
        folder=$1; shift; exec 3<"$folder"; mount -t tmpfs -o size={size} none "$folder"
        "$@" || echo "status $?"; find "$folder" -mindepth 1 ! -name hog -exec cp -r {{}} /dev/fd/3/ ";"
    """
    env = os.environ | environment() | SMALL | env
    return with_own_mounts(script, path.parent, *words, env=env)


def test_data_that_fills_the_disk_costs_no_time(subject, path):
    """Each of the forty chosen dispatches has 128 KiB of data."""
    words = capturing(path, [*subject, "timed"], "--data", ",".join(map(str, range(40))))
    env = {"WINDOW": "65536", "DISPATCHES": "500", "BATCHES": "8"}
    done = on_small_disk(path, "1m", words, env)
    capture = assert_has_times(path, 4000)
    lost = capture.frame["message"].str.contains("the disk had no room").sum()
    assert 0 < lost == 40 - len(kept(capture)) < 40 and "status" not in done.stdout
    assert len(capture.warnings) == 1 and f"but not their time: {lost}." in done.stdout
    assert kept(capture)[-1].profile().checked


def test_a_disk_that_the_program_fills_keeps_its_times_and_the_end_of_its_output(subject, path):
    script = 'cat /dev/zero >"$0"; head -c 2000000 /dev/urandom | base64 >&2; "$@"'
    command = ["sh", "-c", script, path.with_name("hog"), *subject, "timed"]
    env = {"WINDOW": str(1 << 20), "DISPATCHES": "500", "BATCHES": "4"}
    on_small_disk(path, "4m", capturing(path, command), env)
    capture = assert_has_times(path, 2000)
    assert capture.returncode == 0 and capture.stderr.startswith("[The first 2,6")
    assert "no room" in capture.frame["message"][0] and "output" in capture.warnings[1]


@slow
def test_a_replacement_whose_data_found_no_room_is_not_right(subject, path, tmp_path):
    flags = "--replace", f"spin={ROOT}/tests/programs/shaders/spin.comp"
    env = {"WINDOW": str(4 << 20), "DISPATCHES": "2", "BATCHES": "1"}
    on_small_disk(path, "1m", capturing(path, [*subject, "timed"], *flags), env)
    assert re.search("spin was not checked.*no room", repr(assert_has_times(path, 2)))


def test_a_limit_on_the_size_of_files_kills_nothing(subject, path):
    """The rows alone are past the limit, and so are the output and the last shader's data."""
    env = SMALL | {"WINDOW": "300000", "DISPATCHES": "500", "BATCHES": "16"}
    words = capturing(path, [*TALKATIVE, *subject, "plain", "timed"])
    limited = ["prlimit", "--fsize=600000", *words]
    env |= {"MESA_SHADER_CACHE_DISABLE": "true"}
    assert start(limited, env, stdout=subprocess.DEVNULL).wait() == 0
    capture = assert_has_times(path, 8001)
    assert "ulimit -f" in capture.frame["message"][1] and capture["plain"].profile().checked


def test_times_whose_place_has_gone_are_put_elsewhere(subject, path, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    command = ["sh", "-c", '"$@"; mkdir "$0"', path, *subject, "plain"]
    with pytest.raises(wb.StoreError, match=r"it is a folder\. The run's times are in"):
        wb.capture(command, path, env=environment())
    (rescued,) = tmp_path.glob("rescued-*.wbc")
    assert len(wb.Capture(rescued)) == 1 and mode_of(rescued) == 0o600


@pytest.mark.parametrize(
    ("then", "said"),
    [
        ("exit 3", "exited with status 3"),
        ("kill -KILL $$", "killed by signal 9"),
        ("kill -INT $PPID; exec sleep 600", "was interrupted"),
        ("true", "GGML_VK_VISIBLE_DEVICES"),
    ],
)
def test_a_run_without_dispatches_leaves_the_good_capture(record, subject, then, said):
    good = record("plain").path
    before = good.read_bytes()
    script = rf'"$@"; seq 9999 >&2; printf "\033[31mno model\033]0;x\007" >&2; {then}'
    error = KeyboardInterrupt if "interrupted" in said else wb.UnsupportedError
    with pytest.raises(error, match=f"(?s){said}.*untouched.*no model") as raised:
        wb.capture(["sh", "-c", script, "sh", *subject], good, env=environment())
    assert "\x1b" not in str(raised.value) and len(str(raised.value)) < 3000
    assert good.read_bytes() == before and os.listdir(good.parent) == [good.name]


@pytest.mark.parametrize(
    ("scenes", "flags", "status"), [("fail", (), 3), ("hang", ("--timeout", 0.5), 124)]
)
def test_the_command_exits_as_a_run_without_dispatches_did(
    capture_here, path, scenes, flags, status
):
    assert capture_here(scenes, *flags)[0] == status and os.listdir(path.parent) == []


def test_an_open_capture_says_when_its_hard_linked_file_has_been_overwritten(record, tmp_path):
    first = record("plain")
    os.link(first.path, tmp_path / "twin.wbc")
    record("windows plain")
    assert len(wb.Capture(tmp_path / "twin.wbc")) == 2
    with pytest.raises(wb.StoreError, match="overwritten since it was opened"):
        first["plain"].run()


def test_a_capture_is_private_and_goes_through_a_link(record, path, tmp_path):
    (tmp_path / "run.wbc").symlink_to(path)
    record("plain")
    assert mode_of(path) == 0o600
    path.chmod(0o640)
    record("plain windows")
    assert_has_times(path, 2)
    assert mode_of(path) == 0o640 and (tmp_path / "run.wbc").is_symlink()


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("pipe", "a pipe or a device"),
        ("/dev/null", "a pipe or a device"),
        ("loop", "symbolic links"),
        (".", "a folder"),
        ("pipe/a.wbc", "Not a directory"),
        ("/proc/a.wbc", "Cannot write"),
    ],
)
def test_a_path_that_cannot_hold_a_capture_is_refused_before_the_run(tmp_path, name, said):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(wb.StoreError, match=said):
        wb.capture(["touch", tmp_path / "ran"], tmp_path / name)
    assert sorted(os.listdir(tmp_path)) == ["loop", "pipe"] and (tmp_path / "pipe").is_fifo()


@slow
def test_a_capture_is_not_mixed_with_the_program_s_output(path):
    with open(path, "wb") as file:
        done = start(capturing("/dev/stdout", ["echo", "ran"]), stdout=file, stderr=subprocess.PIPE)
        assert b"output goes to /dev/stdout" in done.communicate()[1]
    assert path.read_bytes() == b""
