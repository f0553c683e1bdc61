"""The result of a sweep."""

from __future__ import annotations

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from workbench.analysis.summary import COLUMNS
from workbench.measuring.measurement import CPU_NOTE
from workbench.model.errors import ArgumentError
from workbench.model.results import Result, duration, make_frame

if TYPE_CHECKING:
    import os
    from pathlib import Path

    from pandas import DataFrame

    from workbench.api.registry import Registry
    from workbench.api.shader import Shader

TIMINGS = ("median_us", "low_us", "high_us", "noise_percent", "gb_per_s", "gflop_per_s")
Row = dict[str, Any]


@dataclass(frozen=True, repr=False, eq=False)
class Candidate(Result, Mapping[Any, Any]):
    """One measured configuration. It is also a mapping of that configuration."""

    config: Mapping[Any, Any]
    median_us: float
    device: str
    _sweep: Sweep

    @property
    def shader(self) -> Shader:
        """The shader built with this configuration."""
        return self._sweep.shader_for(self.config)

    @property
    def frame(self) -> DataFrame:
        return make_frame([{**self.config, "median_us": self.median_us, "device": self.device}])

    def glslc_command(self) -> str:
        return self.shader.glslc_command()

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the source with this configuration's defines or, for `.spv`, the SPIR-V."""
        return self.shader.save(path)

    def register(
        self, op: str | None = None, *, name: str | None = None, registry: Registry | None = None
    ) -> Shader:
        """Make this the shader that the operator `op` uses on this model of device."""
        from workbench.api.registry import registry as shared

        into, shader, op = (
            shared if registry is None else registry,
            self.shader,
            op or self._sweep.name,
        )
        name = name or f"{op}@{self.device.replace('/', '-')}"
        into.register(shader, name, replace=True)
        into.register_dispatch(op, name, device=self.device)
        return shader

    def __getitem__(self, key: Any) -> Any:
        return self.median_us if key == "median_us" else self.config[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.config)

    def __len__(self) -> int:
        return len(self.config)

    def _headline(self) -> str:
        return f"{self._sweep.name}: {duration(self.median_us)} on {self.device}"


@dataclass(kw_only=True, repr=False, eq=False)
class Sweep(Result):
    """One row for each configuration that was tried, on each model of device."""

    name: str
    provenance: Mapping[str, Any]
    interrupted: bool = False
    times_s: dict[str, float] = field(default_factory=dict)
    """How long was spent building, in total, and by the device being measured."""
    _keys: list[Any]
    _problem_keys: list[Any]
    _rows: list[Row] = field(default_factory=list)
    _shader: Shader | None = None
    _problem_of: Any = None

    @property
    def options(self) -> Mapping[str, Any]:
        return dict(self.provenance["options"])

    @property
    def frame(self) -> DataFrame:
        rows = list(self._rows)
        reported = [name for name in COLUMNS if any(name in row for row in rows)]
        columns = ["status", *TIMINGS, *reported, "samples", "stopped_by", "finalist", "device"]
        columns += ["target"] * bool(reported) + ["message"]
        frame = make_frame(({**row, **self._config(row)} for row in rows), [*self._keys, *columns])
        types = dict.fromkeys(TIMINGS, float) | dict.fromkeys([*reported, "samples"], "Int64")
        return frame.astype(types)

    @property
    def best(self) -> Candidate | None:
        """The fastest configuration that gave right answers; None if there is none.

        Over several problem sizes it is the one that is nearest to the fastest on average.
        """
        return self.best_for()

    def best_for(self, device: str | None = None, **values: Any) -> Candidate | None:
        """The best on one device, or among the rows with these values of the space's keys."""
        for key in values.keys() - set(self._keys):
            raise ArgumentError(f"{key!r} is not a key of this sweep: {self._keys}.")
        rows = [
            row for row in self._rows if (device or "").lower() in (row["device"] or "").lower()
        ]
        # An answer that is wrong for one problem rules the configuration out for all.
        wrong = {self._part(row, False) for row in rows if row["status"] == "wrong_answer"}
        rows = [
            row
            for row in rows
            if row.get("median_us") is not None
            and self._part(row, False) not in wrong
            and values.items() <= self._config(row).items()
        ]
        if len(devices := {row["device"] for row in rows}) > 1:
            raise ArgumentError(
                f"This sweep timed {' and '.join(sorted(devices))}, which cannot be ranked "
                "together. Use .best_for(device=...)."
            )
        if not rows:
            return None
        winner = self._winner(rows)
        return Candidate(self._config(winner), winner["median_us"], winner["device"], self)

    def _winner(self, rows: list[Row]) -> Row:
        fastest: dict[str, float] = defaultdict(lambda: math.inf)
        by_config = defaultdict(list)
        for row in rows:
            fastest[self._part(row, True)] = min(fastest[self._part(row, True)], row["median_us"])
            by_config[self._part(row, False)].append(row)
        if len(fastest) == 1:
            rematched = {row["problem"] for row in rows if row["finalist"]}
            contenders = (row for row in rows if row["finalist"] or row["problem"] not in rematched)
            return min(contenders, key=lambda row: row["median_us"])

        def standing(tried: list[Row]) -> tuple[int, float]:
            slowdowns = (
                max(r["median_us"], 1e-9) / max(fastest[self._part(r, True)], 1e-9) for r in tried
            )
            return -len(tried), statistics.geometric_mean(slowdowns)

        return max(min(by_config.values(), key=standing), key=lambda row: row["median_us"])

    def __len__(self) -> int:
        return len(self._rows)

    def shader_for(self, config: Mapping[Any, Any]) -> Shader:
        """The shader of one configuration."""
        if self._shader is None:
            raise ArgumentError(
                "This sweep was read from a file. Load its shader, and use .configure(config)."
            )
        return self._shader.configure(
            {k: v for k, v in config.items() if k not in self._problem_keys}
        )

    def _config(self, row: Row) -> dict[Any, Any]:
        return dict(zip(self._keys, row["values"], strict=True))

    def _part(self, row: Row, problem: bool) -> str:
        """The problem's, or else the shader's, part of a row's configuration."""
        return repr(
            [v for k, v in self._config(row).items() if (k in self._problem_keys) == problem]
        )

    def _headline(self) -> str:
        counts = Counter(row["status"] for row in self._rows)
        tally = ", ".join(f"{count:,} {status}" for status, count in counts.items()) or "no rows"
        said = [f"Sweep of {self.name}{' (interrupted)' * self.interrupted}: {tally}."]
        for device in dict.fromkeys(row["device"] for row in self._rows if row["device"]):
            if best := self.best_for(device):
                config = ", ".join(f"{key}={value}" for key, value in best.items())
                said.append(f"Best: {config}, {duration(best.median_us)} on {device}.")
        return " ".join(said)

    def _table(self) -> DataFrame:
        frame = self.frame.sort_values("median_us", kind="stable")
        several = frame["device"].nunique() > 1
        hidden = ["low_us", "high_us", "stopped_by", "target", *["device"] * (not several)]
        hidden += ["message"] * (not frame["message"].any())
        return frame.drop(columns=hidden, errors="ignore").dropna(axis="columns", how="all")

    def _notes(self) -> list[str]:
        cpu = any("[CPU" in (row["device"] or "") for row in self._rows)
        targets = dict.fromkeys(row["target"] for row in self._rows if row.get("target"))
        return [f"Statistics are from {each}." for each in targets] + [CPU_NOTE] * cpu

    def _record(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "provenance": self.provenance,
            "interrupted": self.interrupted,
            "times_s": self.times_s,
            "keys": self._keys,
            "problem_keys": self._problem_keys,
        }

    @classmethod
    def _from_record(cls, record: Mapping[str, Any]) -> Sweep:
        return cls(
            name=record["name"],
            provenance=record["provenance"],
            interrupted=record["interrupted"],
            times_s=record["times_s"],
            _keys=record["keys"],
            _problem_keys=record["problem_keys"],
            _rows=list(record["rows"]),
        )
