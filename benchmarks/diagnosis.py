"""Diagnoses against what is known: planted faults with their twins, and the bundled ladders."""

import itertools
import time
from argparse import Namespace
from collections.abc import Iterator

import workbench as wb
from benchmarks.figures import Figure
from benchmarks.planted import PLANTED, Planted

_SIDE = 2048
_POINTS = 15
_FALSE_ALARM = 10
LADDERS: dict[str, dict[str, int]] = {
    "saxpy": {"n": 1 << 24},
    "sum": {"n": 1 << 24},
    "transpose": {"rows": 4096},
    "softmax": {"rows": 4096, "columns": 4096},
    "scan": {"n": 1 << 24},
    "convolve": {"height": 4096},
    "matmul": {"m": 2048},
    "matmul_half": {"m": 2048},
    "matvec_q4": {"rows": 14336, "columns": 4096},
    "attention": {"heads": 8, "queries": 1024, "dim": 128},
}


def planted(_: Namespace) -> Iterator[Figure]:
    """Whether the first finding is the planted fault, and how near its gain is to the twin's."""
    for name, case in PLANTED.items():
        shader, (args, size) = case.shader(), case.launch(_SIDE)
        started = time.perf_counter()
        found = shader.diagnose(args, size, progress=False)
        took = f"{found.measurement.median_us:.0f} µs, in {time.perf_counter() - started:.1f} s"
        yield _judged(name, case, found, f"bound: {found.bound}; {took}")


def ladders(arguments: Namespace) -> Iterator[Figure]:
    """For each rung but the last: what the next one gains, beside this one's findings."""
    for name in arguments.operator or LADDERS:
        operator = wb.registry.operators[name]
        inputs = operator.sample(**LADDERS[name])
        times = {k: v.median_us for k, v in operator.compare(**inputs).measurements.items()}
        for rung, following in itertools.pairwise(times):
            found = operator.diagnose(**inputs, shader=rung, progress=False)
            faults = (f"{e.kind} at {e.line}: {e.gain_percent:.0f}%" for e in found.faults[:3])
            note = f"bound: {found.bound}; {', '.join(faults) or 'no finding'}"
            gain = 100 * (1 - times[following] / times[rung])
            yield Figure(f"{rung} to {following}", gain, "%", note=note)


def _judged(name: str, case: Planted, found: wb.Diagnosis, note: str) -> Figure:
    if case.kind is None:
        gains = (each.gain_percent for each in found.faults if each.kind != "arithmetic")
        largest = max(gains, default=0.0)
        return Figure(f"{name}: largest false gain", largest, "%", at_most=_FALSE_ALARM, note=note)
    label = f"{name}: gain against its twin's"
    if not found.faults or (first := found.faults[0]).kind != case.kind or first.line != case.line:
        said = ", ".join(f"{each.kind} at {each.line}" for each in found.faults) or "nothing"
        return Figure(label, None, note=f"MISSED {case.kind} at {case.line}. Found {said}; {note}")
    mended = case.shader(mended=True).profile(*case.launch(_SIDE, mended=True))
    real = 100 * (1 - mended.median_us / found.measurement.median_us)
    note = f"{first.gain_percent:.0f}% for {real:.0f}%; {note}"
    return Figure(label, abs(first.gain_percent - real), "points", at_most=_POINTS, note=note)
