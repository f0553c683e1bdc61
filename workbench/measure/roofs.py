"""A device's ceilings, and the cache that keeps them once they have been measured."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path

from workbench.device.jobs import CPU_NOTE
from workbench.measure.probes import PROBES
from workbench.results.result import DataFrame, Result, make_frame
from workbench.system.paths import cache_dir
from workbench.system.writing import write_atomically


@dataclass(frozen=True, kw_only=True, repr=False)
class Ceilings(Result):
    """A device's highest rates of memory and arithmetic, as small probe shaders reach them."""

    device: str
    memory_gb_per_s: float
    shared_gb_per_s: float
    fp32_gflop_per_s: float
    fp16_gflop_per_s: float | None
    dispatch_floor_us: float
    matrix_gflop_per_s: Mapping[str, float] = field(default_factory=dict, hash=False)
    """The matrix units' rates, by the types of the factors and of the sums: "float16_float32"."""

    @property
    def name(self) -> str:
        return self.device

    @property
    def frame(self) -> DataFrame:
        row = asdict(self)
        for kind, rate in row.pop("matrix_gflop_per_s").items():
            row[f"matrix_{kind}_gflop_per_s"] = rate
        return make_frame([row])

    def matrix_ceiling(self, kind: str) -> float:
        """The GFLOP/s of a kind of matrix product. One not probed gets the highest, or else 0."""
        rates = self.matrix_gflop_per_s
        return rates.get(kind) or max(rates.values(), default=0.0)

    def _headline(self) -> str:
        return f"Measured ceilings of {self.device}"

    @property
    def table(self) -> DataFrame:
        rates = self.frame.drop(columns="device").iloc[0].dropna()
        return make_frame(rates.items(), ("ceiling", "value"))

    def _notes(self) -> list[str]:
        return [CPU_NOTE] if "[CPU" in self.device else []


@cache
def _probes() -> bytes:
    return b"".join(path.read_bytes() for path in sorted(PROBES.glob("*.comp")))


def _path(label: str, driver: str) -> Path:
    key = hashlib.sha256(f"{label} {driver}".encode() + _probes()).hexdigest()[:16]
    return cache_dir() / "ceilings" / f"{key}.json"


def cached_ceilings(label: str, driver: str) -> Ceilings | None:
    with suppress(OSError, ValueError, TypeError):
        return Ceilings(**json.loads(_path(label, driver).read_bytes()))
    return None


def cache_ceilings(found: Ceilings, driver: str) -> None:
    with suppress(OSError):
        write_atomically(_path(found.device, driver), json.dumps(asdict(found)).encode())
