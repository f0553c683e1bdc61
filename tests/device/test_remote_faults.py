"""A link or an agent that fails: a clear error, the next call reconnects, and no agent is left."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import workbench as wb
from tests.device.faults import crash, hang, hang_until, works
from tests.elsewhere import machines
from tests.support import (
    ENDLESS,
    ENDLESS_GROUPS,
    ROOT,
    after_rows,
    chain,
    device,
    glsl,
    slow,
    statuses,
    until,
)
from workbench.device.jobs import Trial
from workbench.workload.steps import Step
from workbench.workload.workspace import Workspace

pytestmark = slow


@pytest.fixture(autouse=True)
def _impatient():
    with wb.option_context("vulkan", "link_timeout_s", 1.5):
        yield


def on(machine):
    return wb.option_context("vulkan", "device", f"{machine.address}/lavapipe")


def check_recovery(machine, agent, data):
    until(lambda: not agent.is_running() or agent.status() == "zombie", 10)
    assert works()
    assert len(machine.agents()) == 1
    with pytest.raises(wb.DataLostError, match=machine.address):
        data.numpy()


@pytest.mark.parametrize(
    ("fault", "error", "said"),
    [
        (lambda agent: crash(), wb.CrashError, r"crashed \(SIGSEGV\).*\.sanitize"),
        (lambda agent: hang(timeout_s=0.3), wb.TimedOutError, "0.3 s"),
        (lambda agent: hang_until(agent.kill), wb.CrashError, "SIGKILL"),
        (
            lambda agent: hang_until(lambda: os.kill(os.getpid(), signal.SIGINT)),
            KeyboardInterrupt,
            "reopens",
        ),
    ],
    ids=["crash", "hang", "kill", "ctrl-c"],
)
def test_a_fault_of_the_agent(machine, fault, error, said):
    with on(machine):
        data, (agent,) = wb.buffer([1]), machine.agents()
        with pytest.raises(error, match=said):
            fault(agent)
        check_recovery(machine, agent, data)


@pytest.mark.parametrize(("way", "said"), [("pull", "silent for 1.5 s"), ("cut", "was lost")])
def test_a_fault_of_the_cable(board, way, said):
    with on(board):
        data, (agent,) = wb.buffer([1]), board.agents()
        with pytest.raises(wb.DeviceLostError, match=said):
            hang_until(getattr(board.cable, way))
        if way == "pull":
            with pytest.raises(wb.UnreachableError, match=f"Could not reach {board.address}"):
                works()
        board.cable.plug_in()
        check_recovery(board, agent, data)


def test_a_phone_that_is_unplugged(start):
    phone = start(machines.phone)
    serial = phone.address.removeprefix("adb://")
    with wb.option_context("vulkan", "device", "adb:///lavapipe"):
        data, (agent,) = wb.buffer([1]), phone.agents()
        with pytest.raises(wb.DeviceLostError, match="was lost"):
            hang_until(lambda: subprocess.run(["adb", "disconnect"]))
        with pytest.raises(wb.UnreachableError, match="sees no device"):
            works()
        subprocess.run(["adb", "connect", serial], check=True)
        check_recovery(phone, agent, data)


def test_a_link_that_died_while_idle_is_replaced_without_an_error(board):
    with on(board):
        data, (agent,) = wb.buffer([1]), board.agents()
        board.cable.cut()
        until(lambda: not _is_usable(data))
        check_recovery(board, agent, data)


def test_a_link_that_dies_between_two_calls_of_one_job_is_unreachable(board):
    with on(board):
        held = wb.buffer([1]).storage.device
        board.cable.cut()
        until(lambda: not held.usable())
        with pytest.raises(wb.UnreachableError, match="was lost"):
            held.census()


def _is_usable(data):
    return data.storage.device.usable()


def test_idling_and_long_work_are_no_silence(board):
    with on(board), wb.option_context("vulkan", "link_timeout_s", 1):
        data = wb.buffer([1])
        time.sleep(2.5)
        assert data.numpy() == 1
        with pytest.raises(wb.TimedOutError, match=r"2\.5 s"):
            hang(timeout_s=2.5)


def test_the_agent_ends_with_a_notebook_that_is_killed(board):
    code = f"import workbench as wb; from tests.device.faults import hang, works; wb.set_option('vulkan', 'device', '{board.address}/lavapipe'); works(); print(flush=True); hang()"
    with subprocess.Popen(
        [sys.executable, "-c", code], cwd=ROOT, stdout=subprocess.PIPE
    ) as notebook:
        notebook.stdout.readline()
        assert board.agents()
        notebook.kill()
    until(lambda: not board.agents())


TWO_ROWS = (["ok", "ok"], ["ok", "ok", "device_lost"])
"""The loss shows while a batch is built or while it is timed. The cores decide a batch's size."""


def test_a_sweep_keeps_its_rows_and_resumes(board, tmp_path):
    shader, args = chain()

    def sweep(progress):
        space, how = (
            {"ROUNDS": [200, 300, 400, 500]},
            {"store": tmp_path / "h.db", "progress": progress},
        )
        return wb.sweep(shader, space, args, size=4096, device=board.address, **how)

    with pytest.warns(UserWarning, match="ended early. Could not reach"):
        broken = sweep(after_rows(2, board.cable.pull))
    assert statuses(broken) in TWO_ROWS
    assert broken.interrupted and "Could not reach" in repr(broken)
    history = wb.History(tmp_path / "h.db")
    assert history[int(history.frame["id"].iloc[0])].why_interrupted == broken.why_interrupted
    board.cable.plug_in()
    whole = sweep(False)
    assert (statuses(whole), whole.reused, whole.why_interrupted) == (["ok"] * 4, 2, "")


def test_a_sweep_does_not_go_on_with_another_device(start, tmp_path):
    width = tmp_path / "width"
    width.write_text("256")
    login = (
        f'ForceCommand export LP_NATIVE_VECTOR_WIDTH=$(cat {width}); eval "$SSH_ORIGINAL_COMMAND"'
    )
    board, (shader, args) = start(settings=login), chain()

    def swap():
        width.write_text("128")
        board.cable.cut()

    with pytest.warns(UserWarning, match="256 bits.*is now.*128 bits"):
        swept = wb.sweep(
            shader,
            {"ROUNDS": [200, 300, 400]},
            args,
            size=4096,
            device=f"{board.address}/lavapipe",
            progress=after_rows(1, swap),
        )
    assert statuses(swept).count("ok") == 1


def sweep_of_two(board, progress):
    shader, args = chain()
    space = {"ROUNDS": [200, 300]}
    return wb.sweep(shader, space, args, size=4096, device=board.address, progress=progress)


def test_finalists_are_timed_after_a_reconnection_or_the_sweep_says_that_it_ended(board):
    whole = sweep_of_two(board, after_rows(2, board.cable.cut))
    assert whole.frame["finalist"].all() and not whole.interrupted and "again" not in repr(whole)
    with pytest.warns(UserWarning, match="ended early"):
        broken = sweep_of_two(board, after_rows(2, board.cable.pull))
    assert statuses(broken) == ["ok", "ok"] and "could not be timed again" in repr(broken)


def test_a_fault_while_the_reference_runs_keeps_the_rows(board, saxpy):
    def args(n):
        return {"x": np.ones(n, np.float32), "y": np.ones(n, np.float32), "a": 2.0, "n": n}

    with pytest.warns(UserWarning, match="ended early"):
        swept = wb.sweep(
            saxpy,
            {"n": [1000, 2000], "local_size_x": [32, 64]},
            args,
            size="n",
            device=board.address,
            progress=after_rows(2, board.cable.pull),
        )
    assert statuses(swept) in TWO_ROWS


FOLLOWING = """
layout(local_size_x_id = 0) in;
layout(buffer_reference) buffer Far { uint v[]; };
layout(binding = 0) readonly buffer Table { uint64_t table[]; };
layout(binding = 1) writeonly buffer Out { uint result[]; };
void main() { result[gl_GlobalInvocationID.x] = Far(table[0]).v[gl_GlobalInvocationID.x]; }
"""


def test_addresses_that_died_with_the_link_are_not_followed(board):
    shader, values = (
        glsl(FOLLOWING, "EXT_buffer_reference", "ARB_gpu_shader_int64"),
        np.arange(64, dtype=np.uint32),
    )
    with on(board):
        data = wb.buffer(values)
        args = {"table": np.uint64([data.address]), "result": 0 * values}
        swept = wb.sweep(
            shader,
            {"local_size_x": [8, 16, 32]},
            args,
            size=64,
            expect={"result": values},
            progress=after_rows(1, board.agents()[0].kill),
        )
        assert statuses(swept).count("ok") == 1 and "take their addresses again" in repr(
            swept
        ) + " ".join(swept.frame["message"])

        data.write(values)
        args["table"][0] = data.address
        board.cable.cut()
        until(lambda: not _is_usable(data))
        with pytest.raises(wb.DataLostError, match="take their addresses again"):
            shader.run(args, size=64, device=f"{board.address}/cpu")
        assert works()


def test_lost_addresses_do_not_stop_a_sweep_that_follows_none(board):
    data = wb.buffer([1], board.address)
    assert data.address

    def cut():
        board.cable.cut()
        until(lambda: not _is_usable(data))

    swept = sweep_of_two(board, after_rows(1, cut))
    assert statuses(swept) == ["ok", "ok"]


def test_a_hang_while_timing(board):
    """There the agent does the waiting."""
    with on(board):
        step = Step(glsl(ENDLESS), {"v": [0]}, groups=ENDLESS_GROUPS)
        plan = Workspace(device()).bind([step], 60)
        with pytest.raises(wb.TimedOutError, match="did not finish its work in time"):
            device().time([Trial(plan.handle.number)], 0.3)
        until(lambda: not board.agents())
        assert works()


TAMPERING = """
import os, subprocess, sys
change, *ssh = sys.argv[1:]
stream = subprocess.Popen(ssh, stdout=subprocess.PIPE).stdout
while not (line := stream.readline()).startswith(b"workbench-machine"):
    pass
os.write(1, line)
number = 0
while length := stream.read(4):
    reply = stream.read(int.from_bytes(length, "little"))
    number += bool(reply)
    frame = lambda data: len(data).to_bytes(4, "little") + data
    sys.stdout.buffer.write(eval(change) if reply else length)
    sys.stdout.buffer.flush()
"""


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("b'\\xff' * 4", "not asked for"),
        ("frame(reply) * 2 + frame(bytes(9))", "is not believed"),
        ("frame(reply[:7])", "cut short"),
        ("frame(reply[:20])", "does not fit"),
        ("frame(__import__('pickle').dumps(SystemExit(3)))", "is not believed"),
        # The second reply ends with the number of the instance's extensions.
        (
            "frame(reply[:-8] + b'\\xff' * 8 if number == 2 else reply)",
            "claims to have 4,294,967,295",
        ),
    ],
)
def test_what_comes_back_is_not_trusted(board, tmp_path, monkeypatch, change, said):
    (tmp_path / "tampering.py").write_text(TAMPERING)
    monkeypatch.setenv("CHANGE", change)
    with monkeypatch.context() as patch:
        patch.setenv(
            "WORKBENCH_SSH",
            f'{sys.executable} {tmp_path}/tampering.py "$CHANGE" {os.environ["WORKBENCH_SSH"]}',
        )
        with pytest.raises(wb.WorkbenchError, match=said):
            wb.buffer([1], board.address)
    assert np.array_equal(wb.buffer([1], board.address).numpy(), [1])
