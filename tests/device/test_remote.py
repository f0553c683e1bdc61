"""Devices behind a real sshd and a real adbd."""

import os
import re
import shlex
import subprocess
import sys

import numpy as np
import psutil
import pytest

import workbench as wb
from tests.captures.capturing import X, Y
from tests.elsewhere import machines, parts
from tests.elsewhere.fixtures import need_parts
from tests.support import ROOT, chain, device, glsl, need, slow, statuses, until, write
from workbench.device.jobs import ImageSpec, Trial
from workbench.device.remote.building import Machine, built_agent
from workbench.toolchain import search
from workbench.workload.workspace import Workspace


def test_running_measuring_and_observing(machine, saxpy, args, expect, tmp_path):
    where, how = machine.address, {"size": 1000, "device": machine.address}
    assert np.allclose(saxpy.run(args, **how)["y"], expect["y"])
    timed = saxpy.profile(args, expect=expect, **how)
    assert timed.checked and timed.median_us > 0
    assert timed.device.endswith(f" at {where}") and "no temperature or clock" in repr(timed)
    with pytest.raises(wb.WrongAnswerError):
        saxpy.profile(args, expect={"y": args["y"]}, **how)
    assert saxpy.sanitize(args, **how).sound
    found = saxpy.diagnose(args, expect=expect, progress=False, **how)
    assert found.measurement.device == timed.device
    assert found.experiments["gain_percent"].notna().any()
    assert saxpy.trace(args, **how).measurement.device == timed.device
    assert saxpy.profile(args, 1000, device=timed.device).device == timed.device
    assert wb.explain(timed).name == timed.name

    shader, inputs = chain()
    both = {"long": shader.configure({"ROUNDS": 2000}), "short": shader}
    assert list(wb.compare(both, inputs, size=4096, device=where).frame["verdict"]) == [
        "baseline",
        "faster",
    ]
    swept = wb.sweep(
        shader, {"ROUNDS": [2000, 200, 2]}, inputs, size=4096, device=where, store=tmp_path / "h.db"
    )
    assert statuses(swept) == ["ok", "ok", "wrong_answer"]
    assert (swept.best["ROUNDS"], swept.best.device) == (200, timed.device)
    here = wb.sweep(shader, {"ROUNDS": [2000, 200, 2]}, inputs, size=4096, store=tmp_path / "h.db")
    assert not here.reused


COUNTING = """
layout(local_size_x = 4) in;
layout(binding = 0) buffer V { uint v[]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    v[i] += 1u;
    debugPrintfEXT("%u has %u", i, v[i]);
}
"""


def test_a_run_that_is_observed_happens_exactly_once(board):
    """A slow link leaves the agent time in which it could repeat the work."""
    shader, args = glsl(COUNTING, "EXT_debug_printf"), {"v": np.arange(8, dtype=np.uint32)}
    wb.buffer([1], board.address)
    board.cable.round_trip_s = 0.005
    ran = shader.run(args, size=8, device=board.address)
    assert list(ran.printed) == [f"{i} has {i + 1}" for i in range(8)]
    assert np.array_equal(ran["v"], args["v"] + 1)
    checked = shader.sanitize(args, size=8, device=board.address)
    assert checked.sound and np.array_equal(checked.outputs["v"], args["v"] + 1)
    here, there = (
        shader.trace(args, size=8, device=each).frame
        for each in ("lavapipe", f"{board.address}/lavapipe")
    )
    assert there["executions"].max() == 8 and there.equals(here)


def test_buffers_stay_there_and_can_come_back(board, saxpy):
    x = np.random.default_rng(0).random(1 << 18, np.float32)
    args = {
        "x": wb.buffer(x, board.address),
        "y": wb.buffer(x, board.address),
        "a": 1.0,
        "n": x.size,
    }
    saxpy.run(args, size=x.size, device=board.address)
    before = board.cable.sent + board.cable.received
    for _ in range(3):
        saxpy.run(args, size=x.size, device=board.address)
    assert board.cable.sent + board.cable.received - before < x.nbytes / 20
    assert board.address in repr(args["y"])
    assert np.allclose(saxpy.run(args, size=x.size)["y"].numpy(), 6 * x)


@pytest.mark.parametrize("staging", ["auto", "always"])
def test_inputs_travel_once_and_a_changed_one_again(board, saxpy, staging):
    x, y = np.random.default_rng(0).random((2, 1 << 20), np.float32)
    args, how = {"x": x, "y": y, "a": 2.0, "n": x.size}, {"size": x.size, "device": board.address}
    with wb.option_context("vulkan", "staging", staging):
        saxpy.profile(args, expect={"y": 2 * x + y}, **how)
        wb.sweep(saxpy, {"local_size_x": [32, 64, 128]}, args, expect={"y": 2 * x + y}, **how)
        assert 2 * x.nbytes < board.cable.sent < 2.2 * x.nbytes
        x[-1] = 7
        assert np.allclose(saxpy.run(args, **how)["y"], 2 * x + y)
        assert 3 * x.nbytes < board.cable.sent < 3.2 * x.nbytes


@slow
def test_arrays_that_no_longer_fit_the_agent_s_store_are_sent_again(board):
    arrays = [np.full(16 << 20, value, np.uint32) for value in range(17)]  # Over 1 GiB.
    for each in (*arrays, arrays[0], arrays[-1]):
        data = wb.buffer(each, board.address)
    assert 18 <= board.cable.sent / arrays[0].nbytes < 18.1
    assert np.array_equal(data.numpy(), arrays[-1])
    assert board.agents()[0].memory_info().rss < 1.6 * (1 << 30)


def test_the_device_works_on_between_rounds_and_stops_afterwards(board):
    """A GPU that idled for each round trip would lower its clock, and give times that are too long."""
    counting = glsl("layout(binding = 0) buffer V { uint v; }; void main() { v += 1u; }")
    count, rounds = wb.buffer(np.zeros(1, np.uint32), board.address), []
    with wb.option_context("vulkan", "device", board.address):
        opened = device()
        plan = Workspace(opened).bind([wb.Step(counting, {"v": count}, groups=1)], 60)
    board.cable.round_trip_s = 0.1

    def runs():
        return int(plan.read(*plan.written).view(np.uint32)[0])

    def has_run_unasked():
        rounds.append(opened.time([Trial(plan.handle.number)], 60, keeps_busy=True))
        opened.end_timing()
        return runs() > len(rounds)

    until(has_run_unasked)
    assert runs() == runs()


def test_an_array_larger_than_the_window(board):
    data = np.arange(17 << 20, dtype=np.uint32)
    assert np.array_equal(wb.buffer(data, board.address).numpy(), data)


def test_a_capture_replays_there(board, everything):
    for name in ("plain", "addresses"):
        timed = everything[name].profile(device=board.address)
        assert timed.checked and board.address in timed.device
    assert np.array_equal(everything["plain"].run(device=board.address)[0, 1], 2 * Y + X)


def test_the_explorer_stays_there(board):
    shader, args = chain()
    view = wb.explore(shader, args, size=4096, device=board.address, targets=[])
    try:
        view.controls["ROUNDS"].value = 300
        assert view.wait(60)
        assert view.controls["device"].value == board.address
        assert view.measurement.device.endswith(board.address)
    finally:
        view.close()


def test_inspecting_asks_the_driver_that_is_there(start, saxpy, tmp_path):
    need(search.manifests("radeon"), "the system's RADV")
    manifest, family = search.manifests("radeon")[-1], {"RADV_FORCE_FAMILY": "navi21"}
    board = start(variables=machines.own_vulkan() | family | {"VK_DRIVER_FILES": str(manifest)})
    table = (
        f'[targets.same-radv]\nmanifest = "{manifest}"\nenvironment.RADV_FORCE_FAMILY = "navi21"'
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WORKBENCH_TARGETS", str(write(tmp_path, {"t.toml": table}) / "t.toml"))
        here, there = saxpy.inspect("same-radv"), saxpy.inspect(board.address)
    assert there.target.endswith(f" at {board.address}")
    assert len(there.statistics) > 10 and there.statistics.equals(here.statistics)
    assert "buffer_load" in there.assembly and there.assembly == here.assembly


def test_the_validation_layer_there_is_heard(board):
    need(wb.get_option("vulkan", "validation"), "the validation layer")
    with wb.option_context("vulkan", "device", board.address):
        with pytest.raises(wb.ValidationError, match="vkCreateImage"):
            # A cube with one face, which nothing above the device would ask for.
            device().create(ImageSpec("rgba8", 2, (4, 4, 1), 1, "CUBE"))
        assert wb.buffer([1]).numpy() == 1


def test_listing(machine):
    (row,) = wb.devices(re.sub(r"adb://.*", "adb://", machine.address)).itertuples()
    assert (row.address, row.kind, row.problem) == (machine.address, "cpu", "")
    assert "address" not in wb.devices()
    with pytest.raises(wb.ArgumentError, match="No device matches 'adreno'"):
        wb.buffer([1], f"{machine.address}/adreno")


def test_each_spelling_of_a_device_is_the_same_device(board, saxpy, args):
    spellings = [board.address + each for each in ("/LAVAPIPE", "", "/0", "/cpu")]
    (label,) = {saxpy.profile(args, size=1000, device=each).device for each in spellings}
    assert label.endswith(board.address)
    until(lambda: len(board.agents()) == 1)
    kept = wb.buffer([1], spellings[0])
    with wb.option_context("vulkan", "robust_access", True):
        wb.buffer([2], spellings[3])
        assert kept.numpy() == 1
    until(lambda: len(board.agents()) == 1)


def test_adb_without_a_serial_takes_the_only_phone(start, saxpy, args, cli):
    phone = start(machines.phone)
    assert saxpy.profile(args, size=1000, device="adb://").device.endswith(phone.address)
    assert "llvmpipe" in cli("devices", "adb://")[1]
    subprocess.run(["adb", "connect", "localhost:5555"], check=True)
    assert wb.buffer([1], "adb://").numpy() == 1  # It stays with the one that it has.
    with pytest.raises(wb.UnreachableError, match=r"several.*adb://localhost:5555"):
        wb.buffer([1], "adb:///cpu")
    assert len(wb.devices("adb://")) == 2


def test_adbd_listens_only_in_its_own_network(start):
    phone = start(machines.phone)
    for each in (phone.server.pid, *(p.pid for p in psutil.Process(phone.server.pid).children())):
        assert os.readlink(f"/proc/{each}/ns/net") != os.readlink("/proc/self/ns/net")


def test_the_agent_opens_no_port_and_leaves_no_file(board):
    wb.buffer([1], board.address)
    (agent,) = board.agents()
    assert not agent.net_connections("inet")
    assert not list(board.home.glob("workbench*"))


@pytest.mark.quick
@pytest.mark.parametrize(
    "address",
    [
        "ssh://", "ssh://-oProxyCommand=x", "ssh://-l@host", "ssh://a;b", "ssh://$(x)", "ssh://`x`@h",
        "ssh://a b", "ssh://a\nb", "ssh://h:0", "ssh://h:99999", "ssh://u:secret@h", "ssh://h'",
        "adb://-d", "adb://a\nb", "adb://a\tb", "tcp://host",
    ],
)  # fmt: skip
def test_what_is_no_address_reaches_no_program(address, monkeypatch, tmp_path):
    monkeypatch.delenv("WORKBENCH_SSH", raising=False)
    stubs = dict.fromkeys(("ssh", "adb"), f"touch {tmp_path}/ran")
    monkeypatch.setenv("PATH", _with_programs(tmp_path, **stubs)["PATH"])
    with pytest.raises(wb.ArgumentError, match="not the address"):
        wb.buffer([1], address)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("ssh://Pi.4@My_board.lan:2222/", ["-p", "2222", "--", "Pi.4@My_board.lan"]),
        (" SSH://[fe80::1%eth0]\n", ["--", "fe80::1%eth0"]),
    ],
)
def test_names_are_arguments_of_their_own(address, words, monkeypatch, tmp_path):
    monkeypatch.setenv("WORKBENCH_SSH", f"printf '%s\\n' > {tmp_path}/words")
    with pytest.raises(wb.UnreachableError):
        wb.buffer([1], address)
    assert (tmp_path / "words").read_text().splitlines()[:-1] == ["-T", *words]


def test_an_unknown_host_key_is_not_accepted(board):
    (board.home.parent / "known_hosts").write_text("")
    with pytest.raises(wb.UnreachableError, match="Host key verification failed"):
        wb.buffer([1], board.address)
    assert not (board.home.parent / "known_hosts").read_text()


def test_a_login_that_prints(start):
    board = start(
        settings="ForceCommand printf 'Welcome\\377\\n$ '; eval \"$SSH_ORIGINAL_COMMAND\""
    )
    assert wb.buffer([1], board.address).numpy() == 1


def _with_programs(folder, **scripts):
    for name, script in scripts.items():
        write(folder, {name: f"#!/bin/sh\n{script}\n"})
        (folder / name).chmod(0o755)
    return {"PATH": f"{folder}:{os.defpath}"}


@pytest.mark.parametrize(
    ("uname", "error", "said"),
    [
        (
            "case $1 in -s) echo Linux;; *) echo armv7l;; esac",
            wb.UnsupportedError,
            "Linux on armv7l",
        ),
        ("case $1 in -s) echo Android;; *) echo aarch64;; esac", wb.SetupError, "ANDROID_NDK_HOME"),
    ],
)
def test_a_machine_for_which_no_agent_can_be_built(
    start, tmp_path, monkeypatch, uname, error, said
):
    monkeypatch.delenv("ANDROID_NDK_HOME", raising=False)
    board = start(variables=_with_programs(tmp_path, uname=uname))
    monkeypatch.setenv("WORKBENCH_CACHE_DIR", str(tmp_path))
    with pytest.raises(error, match=said):
        wb.buffer([1], board.address)


def test_a_folder_with_a_space_and_one_that_is_missing(start, tmp_path):
    folder = write(tmp_path, {"my": "mine", "my tmp/other": ""}) / "my tmp"
    board = start(
        settings=f'ForceCommand export TMPDIR="$(cat {tmp_path}/which)"; eval "$SSH_ORIGINAL_COMMAND"'
    )
    for each in (folder, tmp_path / "missing"):
        write(tmp_path, {"which": str(each)})
        data = wb.buffer([1], board.address)
        assert board.agents()[0].cmdline()[0].startswith(str(folder)) == each.exists()
        board.agents()[0].kill()
        until(lambda data=data: not data.storage.device.usable())
    assert (tmp_path / "my").exists() and [each.name for each in folder.iterdir()] == ["other"]


def test_a_machine_without_a_driver(start):
    board = start(variables=machines.own_vulkan() | {"VK_DRIVER_FILES": "/no/such.json"})
    with pytest.raises(wb.SetupError, match="has no Vulkan device"):
        wb.buffer([1], board.address)


@pytest.mark.parametrize("processor", ["x86_64", "aarch64"])
def test_the_agent_asks_for_no_glibc_newer_than_the_manual_says(processor):
    need(search.c_compiler_for(processor), f"a C compiler for {processor}")
    agent = built_agent(Machine("Linux", processor))
    assert 17 <= max(map(int, re.findall(rb"GLIBC_2\.(\d+)", agent))) <= 27


def test_the_arm64_agent_under_qemu(start, tmp_path, saxpy, args, expect):
    need_parts(parts.EMULATOR, parts.ARM64)
    need(search.c_compiler_for("aarch64"), "a C compiler for arm64")
    root, qemu = parts.ARM64.root.resolve(), parts.EMULATOR.root / "usr/bin/qemu-aarch64-static"
    libraries = f"{root}/lib/aarch64-linux-gnu:{root}/usr/lib/aarch64-linux-gnu"
    write(
        tmp_path,
        {
            "lvp.json": '{"file_format_version": "1.0.0", "ICD": {"api_version": "1.3.0", "library_path": "libvulkan_lvp.so"}}'
        },
    )
    loader = root / "lib/aarch64-linux-gnu/ld-linux-aarch64.so.1"
    emulated = shlex.join(
        [str(qemu), str(loader), "--library-path", libraries, str(tmp_path / "agent")]
    )
    # This kernel may not start qemu by itself, so the agent arrives as a script that does.
    head = f'/usr/bin/head "$@" > {tmp_path}/agent; echo \'#!/bin/sh\nexec {emulated} "$@"\''
    programs = _with_programs(
        tmp_path / "bin", uname="case $1 in -s) echo Linux;; *) echo aarch64;; esac", head=head
    )
    board = start(variables=programs | {"VK_DRIVER_FILES": str(tmp_path / "lvp.json")})
    with wb.option_context(vulkan={"validation": False, "device": board.address}):
        timed = saxpy.profile(args, size=1000, expect=expect)
        assert timed.checked and "128 bits" in timed.device
        image = np.random.default_rng(0).random((8, 8, 4), np.float32)
        copy = wb.compile("""#version 450
            layout(binding = 0) uniform sampler2D source;
            layout(binding = 1, rgba32f) writeonly uniform image2D target;
            void main() { ivec2 at = ivec2(gl_GlobalInvocationID); imageStore(target, at, texelFetch(source, at, 0)); }
        """)
        assert np.array_equal(
            copy.run({"source": image, "target": 0 * image}, size=(8, 8))["target"], image
        )


@slow
def test_other_tests_pass_through_the_agent(board):
    files = [
        "tests/workload/test_arguments.py",
        "tests/workload/test_images.py",
        "tests/workload/test_pointers.py",
        "tests/tuning/test_sweep.py",
        "tests/instrument/test_printf.py",
        "tests/tracer/test_trace.py",
    ]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *files],
        env=os.environ | {"WORKBENCH_VULKAN_DEVICE": board.address},
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-4000:]
    assert board.cable.sent > 1 << 20
