"""The result of a sweep."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict

from workbench.analysis.summary import COLUMNS
from workbench.kernel import saving
from workbench.kernel.kernel import UsersShader
from workbench.kernel.provenance import Provenance
from workbench.kernel.specializing import configure
from workbench.measuring import throttling
from workbench.measuring.measurement import CPU_NOTE, UNWATCHED_NOTE
from workbench.measuring.problems import Entrant
from workbench.model.addresses import is_remote, without_address
from workbench.model.configs import Config, in_words
from workbench.model.errors import ArgumentError
from workbench.model.jobs import SensorReading
from workbench.model.results import Result, duration, make_frame
from workbench.tuning.ledger import Ledger, Live
from workbench.tuning.rows import SENSED, TIMINGS, Row, thorough
from workbench.tuning.vetting import unsound_finalists

if TYPE_CHECKING:
    import os
    from pathlib import Path

    from pandas import DataFrame

_MOST_WARNINGS = 5
_RULED_OUT = "Ruled out: it is wrong or unsound for another problem, or leaves writes out."


@dataclass(frozen=True, repr=False, eq=False)
class Candidate(Result, Mapping[Any, Any]):
    """One measured configuration. It is also a mapping of that configuration."""

    config: Mapping[Any, Any]
    median_us: float
    device: str
    _sweep: Sweep

    @property
    def shader(self) -> UsersShader:
        """The shader built with this configuration."""
        return self._sweep.shader_for(self.config)

    @property
    def frame(self) -> DataFrame:
        return make_frame([{**self.config, "median_us": self.median_us, "device": self.device}])

    def glslc_command(self) -> str:
        return saving.glslc_command(self.shader)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a file that loads as this configuration: the source or, for `.spv`, the SPIR-V."""
        return saving.save(self.shader, path)

    def register(
        self, op: str | None = None, *, name: str | None = None, registry: Any = None
    ) -> UsersShader:
        """Make this the shader that the operator `op` uses on this model of device."""
        shader, op = self.shader, op or self._sweep.name
        name = name or f"{op}@{without_address(self.device).replace('/', '-')}"
        live_of(self._sweep).register(shader, name, op, self.device, registry)
        return shader

    def __getitem__(self, key: Any) -> Any:
        return self.median_us if key == "median_us" else self.config[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.config)

    def __len__(self) -> int:
        return len(self.config)

    def _headline(self) -> str:
        return f"{self._sweep.name}: {duration(self.median_us)} on {self.device}"

    def _notes(self) -> list[str]:
        ledger = ledger_of(self._sweep)
        own = (
            r for r in ledger.rows if r.device == self.device and ledger.config(r) == self.config
        )
        return [f"Warning: it is unsound. {r.sanitizer_said}" for r in own if r.sound is False]


@dataclass(kw_only=True, repr=False, eq=False)
class Sweep(Result):
    """One row for each configuration that was tried, on each model of device."""

    _ledger: Ledger
    name: str
    provenance: Provenance
    interrupted: bool = False
    times_s: dict[str, float] = field(default_factory=dict)
    """How long was spent building, in total, and by the device being measured."""
    reused: int = 0
    """How many rows were taken from `store`."""
    why_interrupted: str = ""
    """Empty unless the device could no longer be reached."""

    @property
    def options(self) -> Mapping[str, Any]:
        return dict(self.provenance["options"])

    @property
    def frame(self) -> DataFrame:
        ledger, rows = self._ledger, list(self._ledger.rows)
        reported = list(COLUMNS) if any(row.target for row in rows) else []
        columns = ["status", *TIMINGS, *reported, "samples", "stopped_by", "finalist", "device"]
        columns += ["target"] * bool(reported) + ["message", "checked", "unwritten"]
        columns += [name for name in SENSED if any(getattr(row, name) for row in rows)]
        columns += ["sound"] * any(row.sanitized_with for row in rows)
        cells = ({**asdict(row), "message": _message_of(row), **ledger.config(row)} for row in rows)
        types = dict.fromkeys((*TIMINGS, *SENSED), "float64")
        types |= {"checked": "boolean", "sound": "boolean"}
        types |= dict.fromkeys([*reported, "samples", "unwritten"], "Int64")
        own = [name for name in columns if name not in ledger.keys]
        return make_frame(cells, [*ledger.keys, *own]).astype(
            {n: types[n] for n in own if n in types}
        )

    @property
    def best(self) -> Candidate | None:
        """The fastest configuration that gave right answers; None if there is none.

        Over several problem sizes it is the one that is nearest to the fastest on average.
        """
        return self.best_for()

    def best_for(self, device: str | None = None, **values: Any) -> Candidate | None:
        """The best on one device, or among the rows with these values of the space's keys."""
        ledger = self._ledger
        for key in values.keys() - set(ledger.keys):
            raise ArgumentError(f"{key!r} is not a key of this sweep: {ledger.keys}.")
        rows = [row for row in ledger.rows if (device or "").lower() in (row.device or "").lower()]
        rows = [r for r in ledger.eligible(rows) if values.items() <= ledger.config(r).items()]
        if len(devices := {row.device or "" for row in rows}) > 1:
            raise ArgumentError(
                f"This sweep timed {' and '.join(sorted(devices))}, which cannot be ranked "
                "together. Use .best_for(device=...)."
            )
        if not rows:
            return None
        winner = ledger.winner(thorough(rows))
        return Candidate(dict(ledger.config(winner)), winner.time_us, devices.pop(), self)

    def __len__(self) -> int:
        return len(self._ledger.rows)

    def shader_for(self, config: Mapping[Any, Any]) -> UsersShader:
        """The shader of one configuration."""
        own = {k: v for k, v in config.items() if k not in self._ledger.problem_keys}
        live = live_of(self)
        shader = configure(live.shader, own)
        if live.problem_of is None or config.keys() != set(self._ledger.keys):
            return shader
        point = Config(config)
        return Entrant(shader.name, shader, point, live.problem_of(point)).dispatched_shader()

    def _headline(self) -> str:
        rows = list(self._ledger.rows)
        counts = Counter(row.status for row in rows)
        tally = ", ".join(f"{count:,} {status}" for status, count in counts.items()) or "no rows"
        said = [f"Sweep of {self.name}{' (interrupted)' * self.interrupted}: {tally}."]
        for best in self._ledger.winners():
            config = in_words(self._ledger.config(best))
            said.append(f"Best: {config}, {duration(best.time_us)} on {best.device}.")
        return " ".join(said)

    def _table(self) -> DataFrame:
        order = self._ledger.ranking()  # First, as a sweep that is running gains rows.
        frame = self.frame.loc[order]
        if "message" not in self._ledger.keys:
            can_win = frame.index.isin(self._ledger.contenders())
            frame.loc[frame["median_us"].notna() & ~can_win, "message"] = _RULED_OUT
        several = frame["device"].nunique() > 1
        hidden = ["low_us", "high_us", "stopped_by", "target", *["device"] * (not several)]
        hidden += [name for name in ("message", "unwritten") if not frame[name].any()]
        hidden += ["checked"] * bool(frame["checked"].all())
        return frame.drop(columns=hidden, errors="ignore").dropna(axis="columns", how="all")

    def _notes(self) -> list[str]:
        rows = list(self._ledger.rows)
        said = list(filter(None, [self.why_interrupted, unsound_finalists(rows)]))
        if self.reused:
            said.append(
                f"{self.reused:,} of {len(rows):,} rows were reused from the history file. "
                "To measure them again, pass fresh=True (--fresh in a terminal)."
            )
        timed = [row for row in rows if row.median_us is not None]
        if lazy := len(timed) - len(thorough(timed)):
            said.append(
                f"{lazy:,} rows leave elements unwritten that others write, so none is the best."
            )
        warned = Counter(each for row in rows for each in (*row.warnings, *row.doubts))
        warned.update(r.sanitizer_said for r in rows if r.sanitizer_said and r.sound is not False)
        said += [
            f"In {count:,} of {len(rows):,} rows: {warning}"
            for warning, count in warned.most_common(_MOST_WARNINGS)
        ]
        readings = [SensorReading(row.temperature_c, row.clock_mhz) for row in timed]
        said += throttling.notes_on(readings, self.times_s.get("resting", 0.0))
        if any(is_remote(row.device or "") for row in timed) and not any(map(any, readings)):
            said.append(UNWATCHED_NOTE)
        if rows and not any(row.device for row in rows):
            said.append("The shaders were only compiled, so nothing was checked or timed.")
        said += [
            f"Statistics are from {each}."
            for each in dict.fromkeys(r.target for r in rows if r.target)
        ]
        return said + [CPU_NOTE] * any("[CPU" in (row.device or "") for row in rows)


def _message_of(row: Row) -> str:
    return row.message or (f"Unsound. {row.sanitizer_said}" if row.sound is False else "")


def ledger_of(sweep: Sweep) -> Ledger:
    return sweep._ledger


def live_of(sweep: Sweep) -> Live:
    if sweep._ledger.live is None:
        raise ArgumentError(
            "This sweep was read from a file. Load its shader, and use .configure(config)."
        )
    return sweep._ledger.live
