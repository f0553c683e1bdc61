"""How near a measurement comes to what its device can do at best."""

import math
from typing import Any

from workbench.device.devices import found_devices, known_devices
from workbench.errors import ArgumentError
from workbench.measure.ceilings import ceilings
from workbench.measure.comparison import measurements_in
from workbench.measure.measurement import Measurement
from workbench.measure.roofs import Ceilings, cached_ceilings
from workbench.results.result import DataFrame, make_frame

_BINDING_SHARE = 0.5
"""A measurement that reaches less than this share of a ceiling is not bound by it."""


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
    """The ceilings of its shaders' matrix products."""
    origin = measurement.provenance
    kinds: list[str] = []
    for shader in (origin, *origin.get("other_shaders", ())):
        # A stored result may not name them.
        unnamed = [""] if "coopMatMulAdd" in shader.get("source", "") else []
        kinds += shader.get("matrix_products", unnamed)
    return [roof.matrix_ceiling(kind) for kind in kinds]
