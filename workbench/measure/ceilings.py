"""Measuring what a device can do at best."""

from contextlib import suppress
from typing import Any

import numpy as np

from workbench.data.configs import Config
from workbench.device.devices import DeviceChoice, choose
from workbench.device.jobs import DeviceInfo
from workbench.errors import CompileError, UnsupportedError
from workbench.measure import profiling
from workbench.measure.measurement import Measurement
from workbench.measure.probes import PROBES
from workbench.measure.roofs import Ceilings, cache_ceilings, cached_ceilings
from workbench.settings import options
from workbench.shader.building import built
from workbench.shader.kernel import Kernel
from workbench.shader.recipes import make_recipe
from workbench.shader.specializing import configure
from workbench.spirv.interface import product_kind
from workbench.workload.problems import one_dispatch, pose
from workbench.workload.residents import buffer
from workbench.workload.workload import Workload

_LONG_ENOUGH_US = 3000
_MOST_ROUNDS = 2048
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
    stream, groups = _probe("memory"), (256, nbytes // (256 * 512 * 16))
    streams = {
        nbytes * (1 + writes): _profile(
            configure(stream, {"WRITES": writes}), args, device, groups=groups
        )
        for writes in (True, False)
    }
    del args
    fp32, fp16 = (
        _rate(_probe("arithmetic", HALF=half), {"scale": 0.5}, 512, device, info)
        if not half or "shaderFloat16" in info.features
        else None
        for half in (False, True)
    )
    return Ceilings(
        device=info.label,
        memory_gb_per_s=max(moved / each.median_us / 1000 for moved, each in streams.items()),
        shared_gb_per_s=_rate(_probe("shared"), {}, 8 * 16, device, info),
        fp32_gflop_per_s=fp32 or 0.0,
        fp16_gflop_per_s=fp16,
        dispatch_floor_us=streams[nbytes].floor_us,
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
                probe = _probe("matrix", **types, M=m, N=n, K=k)
                rates[product_kind(factors, sums)] = _rate(probe, {}, 2 * m * n * k, device, info)
    return rates


def _rate(
    shader: Kernel, args: dict[str, Any], per_round: int, device: DeviceChoice, info: DeviceInfo
) -> float:
    """A probe's billions of units a second. Its loop grows until starting it no longer counts."""
    size, rounds = (1 << 13 if info.is_cpu else 1 << 20), 8
    args = args | {"target": buffer(np.zeros((size, 4), np.float32), device)}
    while True:
        time_us = _profile(shader, args | {"rounds": rounds}, device, size=size).median_us
        if time_us >= _LONG_ENOUGH_US or rounds >= _MOST_ROUNDS:
            return size * rounds * per_round / time_us / 1000
        rounds *= 4


def _probe(name: str, **defines: Any) -> Kernel:
    path = PROBES / f"{name}.comp"
    return built(Kernel, make_recipe(path.read_text(), path, {"defines": defines}))


def _profile(
    shader: Kernel, args: dict[str, Any], device: DeviceChoice, size: Any = None, groups: Any = None
) -> Measurement:
    problem = pose(args, one_dispatch(size, groups, None), {}, Config())
    return profiling.profile(Workload(shader.name, shader, Config(), problem), None, device)
