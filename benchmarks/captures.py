"""What capturing costs a program, and whether its times agree with the program's own."""

import os
import re
import statistics
import subprocess
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import workbench as wb
from benchmarks.figures import Figure, in_fresh_process
from tests.programs import build_subject

_TURNS = 5
_OPEN_AND_RANK = """
import time
started = time.perf_counter()
import workbench as wb
assert wb.Capture(%r).shaders["dispatches"].sum() == 1_000_000
print(time.perf_counter() - started)
"""


def measure(arguments: Namespace) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as scratch:
        command, path = [*build_subject(Path(scratch)), "timed"], Path(scratch, "run.wbc")
        for target_us in (50, 500):
            yield from _overhead(command, path, target_us)
        yield from _replay(command, path)
        many = {"ELEMENTS": 64, "ROUNDS": 1, "DISPATCHES": 10_000, "BATCHES": 100}
        wb.capture(command, path, data="none", env=many)
        taken = in_fresh_process("-c", _OPEN_AND_RANK % str(path))
        note = f"a file of {path.stat().st_size / 1e6:.1f} MB"
        yield Figure("import, open and rank a million dispatches", taken, "s", at_most=2, note=note)
        if arguments.llama:
            yield from _llama(arguments.llama, path)


def _bare(command: list[str], env: dict[str, object]) -> subprocess.CompletedProcess[str]:
    full = os.environ | {name: str(value) for name, value in env.items()}
    return subprocess.run(command, env=full, capture_output=True, text=True, check=True)


def _batches(stdout: str) -> tuple[list[float], list[float]]:
    """Each batch's time by the program's timestamps, and by the clock."""
    device, wall = zip(*(map(float, line.split()[1:]) for line in stdout.splitlines()), strict=True)
    return list(device), list(wall)


def _work_for(command: list[str], target_us: float) -> dict[str, object]:
    """Settings under which a dispatch takes about this long."""
    on_cpu = wb.devices().iloc[0]["kind"] == "cpu"
    env: dict[str, object] = {"ELEMENTS": 1 << (8 if on_cpu else 20), "DISPATCHES": 100}
    rounds = 100.0
    for _ in range(4):
        found = _batches(_bare(command, env | {"ROUNDS": round(rounds), "BATCHES": 9}).stdout)[0]
        rounds = min(max(rounds * target_us * 100 / statistics.median(found), 1), 60_000)
    return env | {"ROUNDS": round(rounds), "BATCHES": 40}


def _overhead(command: list[str], path: Path, target_us: float) -> Iterator[Figure]:
    """What the layer costs and how true its times are, from runs with and without it in turn."""
    env = _work_for(command, target_us)
    slowing, each_us, own, unwatched = [], [], [], []
    for _ in range(_TURNS):
        bare_device, bare_wall = map(statistics.median, _batches(_bare(command, env).stdout))
        capture = wb.capture(command, path, data="none", env=env)
        device, wall = _batches(capture.stdout)
        totals = capture.frame["time_us"].to_numpy().reshape(len(device), -1).sum(axis=1)
        slowing.append(statistics.median(wall) / bare_wall)
        each_us.append(bare_device / 100)
        own.append(statistics.median(totals / device))
        unwatched.append(statistics.median(totals) / bare_device)
    what = f"dispatches of {statistics.median(each_us):.0f} µs"
    for name, ratios in (
        ("slowing", slowing),
        ("total against the run's own timer", own),
        ("total against a run without the layer", unwatched),
    ):
        change = 100 * (statistics.median(ratios) - 1)
        yield Figure(f"{what}: {name}", abs(change), "%", at_most=5, note=f"{change:+.1f}%")


def _replay(command: list[str], path: Path) -> Iterator[Figure]:
    env = _work_for(command, 2000) | {"BATCHES": 2}
    capture = wb.capture(command, path, env=env)
    captured, replayed = capture.shaders["median_us"][0], capture[0].profile().median_us
    note = f"{captured:,.0f} and {replayed:,.0f} µs"
    change = 100 * abs(captured / replayed - 1)
    yield Figure("a large dispatch against its replay", change, "%", at_most=5, note=note)


def _llama(bench: Path, path: Path) -> Iterator[Figure]:
    from tests.programs.small_llama import write_model

    model = write_model(path.with_name("model.gguf"), width=4096, blocks=4)
    start = [str(bench), "-m", str(model), "-ngl", "99", "-o", "jsonl"]
    for name, test in (("prompt", "-p 512 -n 0 -r 30"), ("generation", "-p 0 -n 64 -r 10")):
        command, slowing = [*start, *test.split()], []
        for _ in range(3):
            bare = _median_ns(_bare(command, {}).stdout)
            capture = wb.capture(command, path, data="none")
            slowing.append(_median_ns(capture.stdout) / bare)
        note = f"dispatches of {capture.frame['time_us'].mean():.0f} µs on average"
        yield Figure(
            f"llama.cpp's {name}: slowing", 100 * (statistics.median(slowing) - 1), "%", note=note
        )
    command = [*start, "-p", "512", "-n", "0", "-r", "10"]
    capture = wb.capture(command, path, env={"GGML_VK_PERF_LOGGER": 1}, data="none")
    own = [*map(float, re.findall(r"Total time: ([\d.e+]+) us", capture.stderr))]
    totals = capture.frame["time_us"].to_numpy().reshape(len(own), -1).sum(axis=1)
    # In the first pass, its timer also counts the wait for the driver's compiler.
    change = 100 * (statistics.median(totals[1:] / own[1:]) - 1)
    name = "llama.cpp's prompt: total against its own timer"
    yield Figure(name, abs(change), "%", at_most=5, note=f"{change:+.1f}%")
    capture = wb.capture(command, path)
    kept = [capture[each] for each in capture.frame.query("has_data")["index"]]
    replayed = {each.shader.name: each.profile().median_us for each in kept}
    yield Figure(
        "llama.cpp's shaders that replay to their results",
        len(replayed),
        at_least=len(capture.shaders),
    )


def _median_ns(stdout: str) -> float:
    samples = re.search(r'"samples_ns": \[(.*?)\]', stdout)
    assert samples, stdout
    return statistics.median(map(float, samples[1].split(",")))
