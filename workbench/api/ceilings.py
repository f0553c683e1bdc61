"""What a device can do at best, measured; and how near a measurement comes to it."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from workbench.device.devices import DeviceChoice, choose, found_devices, known_devices
from workbench.device.jobs import DeviceInfo
from workbench.errors import ArgumentError, CompileError, UnsupportedError
from workbench.measure.comparison import measurements_in
from workbench.measure.measurement import Measurement
from workbench.measure.probes import PROBES
from workbench.measure.roofs import Ceilings, cache_ceilings, cached_ceilings
from workbench.results.result import DataFrame, make_frame
from workbench.runnables.compiling import load
from workbench.runnables.shader import Shader
from workbench.settings import options
from workbench.spirv.interface import product_kind
from workbench.workload.residents import buffer

_LONG_ENOUGH_US = 3000
_MOST_ROUNDS = 2048
_BINDING_SHARE = 0.5
"""A measurement that reaches less than this share of a ceiling is not bound by it."""
_GLSL_TYPES = {
    "float16": "float16_t",
    "bfloat16": "bfloat16_t",
    "float32": "float",
    "float64": "double",
    "float8_e4m3": "floate4m3_t",
    "float8_e5m2": "floate5m2_t",
    "sint8": "int8_t",
    "uint8": "uint8_t",
    "sint32": "int",
    "uint32": "uint",
}


def ceilings(device: DeviceChoice = None, *, refresh: bool = False) -> Ceilings:
    """Measure a device's ceilings, or read them from the cache."""
    info = choose(device, options.current())
    driver = info.driver_label
    found = None if refresh else cached_ceilings(info.label, driver)
    if found is None:
        quick = {"mode": "warm", "max_time_s": 0.2, "min_samples": 15, "max_samples": 200}
        with options.option_context(profiler=quick, compiler={"optimize": "performance"}):
            found = _measure(device, info)
        cache_ceilings(found, driver)
    return found


def _measure(device: DeviceChoice, info: DeviceInfo) -> Ceilings:
    """Run the probe shaders, each of which is up against one ceiling."""
    # Far larger than any cache, and a power of two, so that the workgroups cover it exactly.
    most = min(info.limits["maxStorageBufferRange"], info.memory_bytes // 16, 1 << 30)
    nbytes = min(1 << most.bit_length() - 1, 64 << 20 if info.is_cpu else most)
    data = np.resize(np.random.default_rng(0).random(1 << 20, np.float32), nbytes // 4)
    args = {"source": buffer(data, device), "target": buffer(data, device)}
    stream, groups = load(PROBES / "memory.comp"), (256, nbytes // (256 * 512 * 16))
    streams = [
        stream.specialize({"WRITES": writes}).profile(
            args, groups=groups, bytes=nbytes * (1 + writes), device=device
        )
        for writes in (True, False)
    ]
    del args
    arithmetic = PROBES / "arithmetic.comp"
    fp32, fp16 = (
        _rate(load(arithmetic, defines={"HALF": half}), {"scale": 0.5}, 512, device, info)
        if not half or "shaderFloat16" in info.features
        else None
        for half in (False, True)
    )
    return Ceilings(
        device=info.label,
        memory_gb_per_s=max(each.gb_per_s or 0.0 for each in streams),
        shared_gb_per_s=_rate(load(PROBES / "shared.comp"), {}, 8 * 16, device, info),
        fp32_gflop_per_s=fp32 or 0.0,
        fp16_gflop_per_s=fp16,
        dispatch_floor_us=streams[0].floor_us,
        matrix_gflop_per_s=_matrix_rates(device, info),
    )


def _matrix_rates(device: DeviceChoice, info: DeviceInfo) -> dict[str, float]:
    """GFLOP/s of each kind of matrix product that the device offers, in its largest shape."""
    offers = (each for each in info.matrices if not (each.by_workgroup or each.flexible))
    largest = {
        (each.components[0], each.components[2]): each
        for each in sorted(offers, key=lambda each: each.m * each.n * each.k)
    }
    rates = {}
    for (factors, sums), (m, n, k, *_) in sorted(largest.items()):
        if factors in _GLSL_TYPES and sums in _GLSL_TYPES:
            types = {"FACTOR": _GLSL_TYPES[factors], "SUM": _GLSL_TYPES[sums]}
            with suppress(CompileError, UnsupportedError):
                probe = load(PROBES / "matrix.comp", defines=types | {"M": m, "N": n, "K": k})
                rates[product_kind(factors, sums)] = _rate(probe, {}, 2 * m * n * k, device, info)
    return rates


def _rate(
    shader: Shader, args: dict[str, Any], per_round: int, device: DeviceChoice, info: DeviceInfo
) -> float:
    """A probe's billions of units a second. Its loop grows until starting it no longer counts."""
    size, rounds = (1 << 13 if info.is_cpu else 1 << 20), 8
    args = args | {"target": buffer(np.zeros((size, 4), np.float32), device)}
    while True:
        time_us = shader.profile(args | {"rounds": rounds}, size=size, device=device).median_us
        if time_us >= _LONG_ENOUGH_US or rounds >= _MOST_ROUNDS:
            return size * rounds * per_round / time_us / 1000
        rounds *= 4


def ceilings_of(measurement: Measurement) -> Ceilings:
    """A measurement's own ceilings, or else those that its device has on this machine."""
    driver = measurement.provenance["driver"]
    if found := measurement.ceilings or cached_ceilings(measurement.device, driver):
        return found
    for index, each in enumerate(found_devices()):
        if each.info.label == measurement.device:
            return ceilings(index)
    if any(each.label == measurement.device for each in known_devices()):
        return ceilings(measurement.device)
    raise ArgumentError(f"{measurement.device} is not in this machine. Pass its ceilings.")


def roof_for(measurement: Measurement) -> Ceilings:
    """The ceilings to hold a measurement against. A stored one has only those stored with it."""
    if measurement.shader is None and measurement.ceilings is None:
        raise ArgumentError(
            f"{measurement.name} was stored without its device's ceilings. Pass some as limits, "
            "such as wb.ceilings()."
        )
    return ceilings_of(measurement)


def roofline(
    results: Any, limits: Ceilings | None = None, *, precision: str | None = None
) -> DataFrame:
    """For each measurement with a work count: its `nearest` ceiling, and its percent of that limit.

    That ceiling is its `bound` if it reaches half of it. Otherwise the bound is "neither", or
    "unknown" if only one of its bytes and FLOPs was given. All three are missing for a trace that
    could not count both. Without `precision`, the fp16 ceiling is for shaders whose arithmetic is
    all in 16 bits.
    """
    if precision not in (None, "fp32", "fp16"):
        raise ArgumentError(f"precision is fp32 or fp16, not {precision!r}.")
    rows = []
    for each in measurements_in(results):
        uncounted = each.provenance.get("uncounted")
        if not (each.flops or each.bytes or uncounted):
            raise ArgumentError(
                f"{each.name} has no work count. Profile it with flops= or bytes=, or pass its "
                "trace, which measures both."
            )
        roof = limits or roof_for(each)
        shaders = (each.provenance, *each.provenance.get("other_shaders", ()))
        is_half = (
            precision == "fp16" if precision else all(e.get("half_precision") for e in shaders)
        )
        plain = (is_half and roof.fp16_gflop_per_s) or roof.fp32_gflop_per_s
        peak = max([plain, *_matrix_ceilings(each, roof)])
        shares = {
            "memory": (each.gb_per_s or 0) / roof.memory_gb_per_s,
            "arithmetic": (each.gflop_per_s or 0) / peak,
        }
        nearest = max(shares, key=shares.__getitem__)
        bound, note = _bound(each, nearest, shares[nearest])
        rows.append(
            {
                "shader": each.name,
                "flops_per_byte": each.flops / each.bytes if each.flops and each.bytes else None,
                "gflop_per_s": each.gflop_per_s,
                "gb_per_s": each.gb_per_s,
                "bound": None if uncounted else bound,
                "percent_of_limit": math.nan if uncounted else 100 * shares[nearest],
                "nearest": None if uncounted else nearest,
                "device": each.device,
                "ceiling_gflop_per_s": peak,
                "note": uncounted or note,
            }
        )
    return make_frame(rows)


def _bound(measurement: Measurement, nearest: str, share: float) -> tuple[str, str]:
    """What bounds a measurement with this share of its nearest ceiling, and a note if none does."""
    if share >= _BINDING_SHARE:
        return nearest, ""
    if measurement.flops is None or measurement.bytes is None:
        return "unknown", "Far below this ceiling: .diagnose() says why."
    return "neither", "Far below both ceilings: .diagnose() says why."


def _matrix_ceilings(measurement: Measurement, roof: Ceilings) -> list[float]:
    """The ceilings of its shaders' matrix products. A kind not probed gets the highest."""
    origin, rates = measurement.provenance, roof.matrix_gflop_per_s
    kinds: list[str] = []
    for shader in (origin, *origin.get("other_shaders", ())):
        # A stored result may not name them.
        unnamed = [""] if "coopMatMulAdd" in shader.get("source", "") else []
        kinds += shader.get("matrix_products", unnamed)
    return [rates.get(kind) or max(rates.values(), default=0.0) for kind in kinds]
