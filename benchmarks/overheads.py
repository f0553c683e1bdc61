"""What the workbench itself costs: latency, transfers, memory and waiting."""

import os
import signal
import statistics
import threading
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import workbench as wb
from benchmarks import trust
from benchmarks.contenders import CONTENDERS, SEQUENCE, TRANSFER_BYTES
from benchmarks.figures import Figure, in_fresh_process, median_seconds

_PEAK = """
import numpy as np, psutil, workbench as wb
def peak():
    me = psutil.Process()
    files = (open(f"/proc/{p.pid}/status").read() for p in (me, *me.children()))
    return sum(int(text.split("VmHWM:")[1].split()[0]) for text in files) * 1024
wb.buffer(np.zeros(1, np.uint32))
array = np.arange(%d // 4, dtype=np.uint32)
before = peak()
back = wb.buffer(array).numpy()
print((peak() - before - back.nbytes) / array.nbytes)
assert np.array_equal(array, back)
"""
_ENDLESS = """#version 450
layout(binding = 0) buffer V { uint v; };
void main() { for (uint i = 0; i < 60000; i++) atomicAdd(v, 1u); }
"""
_IMPORT = """
import time, numpy
started = time.perf_counter()
import workbench
%s
print(time.perf_counter() - started)
"""
_NEW_SHADER = """
workbench.compile(f'''#version 450
layout(binding = 0) buffer Data {{ uint data[]; }};
void main() {{ data[gl_GlobalInvocationID.x] += {time.time_ns() % 2**31}u; }}''')
"""


def bytecode_note() -> str:
    """A warning if imports include compiling the package, which pip does as it installs."""
    return "" if os.path.exists(wb.__spec__.cached or "") else "Python has no bytecode of it"


def against_peers(_: Namespace) -> Iterator[Figure]:
    found = {name: in_fresh_process("-m", "benchmarks.contenders", name) for name in CONTENDERS}
    for name, times in found.items():
        if times is None:
            yield Figure(name, None, note="not installed")
            continue
        yield Figure(f"{name}: new source to first result", times["first"] * 1e3, "ms")
        yield Figure(f"{name}: tiny dispatch", times["tiny"] * 1e6, "µs")
        yield Figure(f"{name}: each of {SEQUENCE} dispatches", times["many"] * 1e6 / SEQUENCE, "µs")
        for way in ("upload", "download"):
            yield Figure(f"{name}: {way}", TRANSFER_BYTES / times[way] / 1e9, "GB/s")
    ours, direct, unoptimised, wgpu, hephaistos = found.values()
    if wgpu and hephaistos:
        for what, times, key, most in (
            ("first result", ours, "first", 1.15),  # Neither peer optimises.
            ("first result, not optimised", unoptimised, "first", 1),
            ("sequence", ours, "many", 1),
        ):
            ratio = times[key] / min(wgpu[key], hephaistos[key])
            yield Figure(f"{what}, time over the faster peer's", ratio, "x", at_most=most)
        yield Figure("tiny dispatch, time over wgpu's", ours["tiny"] / wgpu["tiny"], "x", at_most=1)
        ratio = ours["tiny"] / hephaistos["tiny"]
        yield Figure("tiny dispatch, time over hephaistos'", ratio, "x", at_most=1)
        ratio = direct["tiny"] / hephaistos["tiny"]
        yield Figure("tiny dispatch, no isolation, time over hephaistos'", ratio, "x", at_most=1.15)
        for way, goal in (("upload", 1.2), ("download", 2)):
            yield Figure(f"{way}, speed over hephaistos'", hephaistos[way] / ours[way], "x", goal)


def waits(_: Namespace) -> Iterator[Figure]:
    for name, use, goal in (
        ("import workbench", "", 100),
        ("import workbench and reach workbench.compile", "workbench.compile", 150),
        ("import workbench and compile a new shader", _NEW_SHADER, None),
    ):
        time_s = statistics.median(in_fresh_process("-c", _IMPORT % use) for _ in range(5))
        yield Figure(name, time_s * 1e3, "ms", at_most=goal, note=bytecode_note())
    shader, args, size = trust.kernel_lasting(200)
    time_s = median_seconds(lambda: shader.profile(args, size=size), 10)
    yield Figure("default profile of a 200 µs kernel", time_s * 1e3, "ms", at_most=100)
    if wb.devices()["kind"].iloc[0] != "cpu":  # There the device's memory is the host's.
        for nbytes in (TRANSFER_BYTES, 10 * TRANSFER_BYTES):
            copies = in_fresh_process("-c", _PEAK % nbytes)
            yield Figure(
                f"extra host copies of {nbytes >> 20} MiB, up and down", copies, "", at_most=1
            )
    yield _widget(shader, args, size)
    yield from _interrupt()
    template = "#version 450\nlayout(local_size_x = ${N}) in; void main() {}" + "  \n" * 60_000
    time_s = median_seconds(lambda: wb.compile(template, parameters={"N": 2}), 3)
    yield Figure("compile a template of 60,000 blank lines", time_s * 1e3, "ms", at_most=1000)


def _interrupt() -> Iterator[Figure]:
    """Time Ctrl-C, on lavapipe alone, since an endless dispatch can take a GPU down."""
    name = "Ctrl-C in an endless dispatch, to its answer"
    if not (wb.devices()["kind"] == "cpu").any():
        yield Figure(name, None, note="needs lavapipe")
        return
    shader, sent = wb.compile(_ENDLESS), []

    def interrupt() -> None:
        sent.append(time.perf_counter())
        os.kill(os.getpid(), signal.SIGINT)

    shader.run({"v": 0}, groups=1, device="lavapipe")
    threading.Timer(0.5, interrupt).start()
    with suppress(KeyboardInterrupt):
        shader.run({"v": 0}, groups=(60_000, 60_000), device="lavapipe")
    yield Figure(name, (time.perf_counter() - sent[0]) * 1e3, "ms", at_most=1000)


def _widget(shader: wb.Shader, args: dict[str, Any], size: int) -> Figure:
    name = "widget change of a define to updated numbers"
    try:
        explorer = wb.explore(shader, args, size=size)
    except ImportError as fault:
        return Figure(name, None, note=str(fault))
    explorer.wait()
    control = explorer.controls["SALT"]

    def change() -> None:
        control.value = trust.fresh_salt()
        explorer.wait(views=False)
        assert explorer.measurement.provenance["defines"]["SALT"] == control.value

    return Figure(name, median_seconds(change, 10) * 1e3, "ms", at_most=200)
