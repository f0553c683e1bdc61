"""The result of a sweep."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import msgspec

from workbench.data.configs import Config, in_words
from workbench.device.addresses import without_address
from workbench.errors import ArgumentError, WorkbenchError
from workbench.inspection.inspecting import inspect_one
from workbench.inspection.inspection import Inspection, with_assembly_alone
from workbench.results.records import TRIALS, Record, plain
from workbench.results.result import DataFrame, Displayable, Result, duration, make_frame
from workbench.results.sections import Details, Part, Plot, Section, TimedShader
from workbench.shader import saving
from workbench.shader.kernel import UsersShader
from workbench.shader.provenance import Provenance
from workbench.shader.specializing import configure
from workbench.tuning import gains, summaries
from workbench.tuning.ledger import Ledger, Live
from workbench.tuning.rows import Row
from workbench.tuning.sweep_records import SweepRecord, ledger_from, row_record
from workbench.tuning.sweep_tables import ranked_table, sweep_frame
from workbench.workload.workload import Workload

_STORED_AS_THEY_ARE = ("name", "provenance", "interrupted", "times_s", "reused", "why_interrupted")


@dataclass(frozen=True, repr=False, eq=False)
class Candidate(Displayable, Mapping[Any, Any]):
    """One measured configuration. It is also a mapping of that configuration."""

    _sweep: Sweep
    _row: Row
    _rows: list[Row]
    """Its rows at the problem sizes that were asked for. The shader as given has none."""

    @property
    def config(self) -> Mapping[Any, Any]:
        return dict(self._sweep.ledger.config(self._row))

    @property
    def median_us(self) -> float:
        return self._row.time_us

    @property
    def checked(self) -> bool:
        """Whether its outputs met a check that could have failed."""
        return all(row.checked for row in self._rows or [self._row] if row.status == "ok")

    @property
    def device(self) -> str:
        return self._row.device or ""

    @property
    def shader(self) -> UsersShader:
        """The shader built with this configuration."""
        if not self._rows:
            return self._sweep.live.workload.shader
        return self._sweep.shader_for(self.config)

    @property
    def baseline(self) -> Candidate | None:
        """The shader as given, on the same device and problem size. None if it cannot run."""
        return _as_baseline(self._sweep, self._sweep.ledger.baseline_of(self._row))

    @property
    def verdict(self) -> str | None:
        """Whether it is "faster" or "slower" than `baseline`, a "tie", or "unclear"; or None."""
        sweep = self._sweep
        return gains.verdict_of(gains.gains_of(self._rows, sweep.ledger, sweep.provenance))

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
        self._sweep.live.register(shader, name, op, self.device, registry)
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
        sweep, row = self._sweep, self._row
        said = [summaries.verdict_on("it", self._rows, sweep.ledger, sweep.provenance)]
        if row.sound is False:
            said.append(f"The shader as given has this finding, and it stays. {row.sanitizer_said}")
        elif not row.sanitized_with:
            said.append("It was not sanitized.")
        elif row.sound is None:
            said.append(row.sanitizer_said)
        return list(filter(None, said))


@dataclass(kw_only=True, repr=False, eq=False)
class Sweep(Result):
    """One row for each configuration that was tried, on each model of device."""

    ledger: Ledger
    name: str
    provenance: Provenance
    interrupted: bool = False
    times_s: dict[str, float] = field(default_factory=dict)
    """How long was spent building, in total, and by the device being measured."""
    reused: int = 0
    """How many rows were taken from `store`."""
    why_interrupted: str = ""
    """Empty unless the device could no longer be reached."""
    why_not_stored: str = ""
    """Empty unless `store` could not take all of it, as on a full disk."""
    vet: Callable[[Row], None] | None = None
    """Once the sweep has ended, it sanitizes a row that is asked for and was no finalist."""

    @property
    def live(self) -> Live:
        """The shader and its problems, which only a sweep made in this process has."""
        if self.ledger.live is None:
            raise ArgumentError(
                "This sweep was read from a file. Load its shader, and use .configure(config)."
            )
        return self.ledger.live

    @property
    def options(self) -> Mapping[str, Any]:
        return dict(self.provenance["options"])

    @property
    def frame(self) -> DataFrame:
        return sweep_frame(self.ledger)

    @property
    def best(self) -> Candidate | None:
        """The fastest configuration that is right and sound; None if there is none.

        Over several problem sizes it is the one that is nearest to the fastest on average.
        """
        return self.best_for()

    @property
    def baseline(self) -> Candidate | None:
        """The shader as given, timed beside the finalists. None if it cannot run, or is wrong."""
        if (best := self.best) is not None:
            return best.baseline
        timed = (row for row in self.ledger.baselines if row.median_us is not None)
        return _as_baseline(self, max(timed, key=lambda row: row.time_us, default=None))

    @property
    def verdict(self) -> str | None:
        """Whether `best` is "faster" or "slower" than `baseline`, a "tie", or "unclear"."""
        best = self.best
        return None if best is None else best.verdict

    def best_for(self, device: str | None = None, **values: Any) -> Candidate | None:
        """The best on one device, or among the rows with these values of the space's keys."""
        ledger = self.ledger
        for key in values.keys() - set(ledger.keys):
            raise ArgumentError(f"{key!r} is not a key of this sweep: {ledger.keys}.")
        rows = [row for row in ledger.rows if (device or "").lower() in (row.device or "").lower()]
        rows = [row for row in ledger.eligible(rows) if ledger.has_values(row, values)]
        if len(devices := {row.device or "" for row in rows}) > 1:
            raise ArgumentError(
                f"This sweep timed {' and '.join(sorted(devices))}, which cannot be ranked "
                "together. Use .best_for(device=...)."
            )
        if self.vet is not None:
            ledger.vet_best(rows, self.vet)
        winner = ledger.best_among(rows)
        if winner is None:
            return None
        own = ledger.part(winner, False)
        return Candidate(self, winner, [row for row in rows if ledger.part(row, False) == own])

    def __len__(self) -> int:
        return len(self.ledger.rows)

    def shader_for(self, config: Mapping[Any, Any]) -> UsersShader:
        """The shader of one configuration."""
        own = {k: v for k, v in config.items() if k not in self.ledger.problem_keys}
        live = self.live
        shader = configure(live.workload.shader, own)
        if live.problem_of is None or config.keys() != set(self.ledger.keys):
            return shader
        point = Config(config)
        return Workload(shader.name, shader, point, live.problem_of(point)).dispatched_shader()

    def _headline(self) -> str:
        title = f"Sweep of {self.name}{' (interrupted)' if self.interrupted else ''}"
        return summaries.headline(title, self.ledger, self.provenance, self.interrupted)

    @property
    def table(self) -> DataFrame:
        return ranked_table(self.ledger)

    def _notes(self) -> list[str]:
        rows = list(self.ledger.rows)
        said = [self.why_interrupted] if self.why_interrupted else []
        if self.why_not_stored:
            said.append(f"It is not wholly in the history file. {self.why_not_stored}")
        said += summaries.notes_on_verdict(self.ledger, self.provenance)
        if self.reused:
            said.append(
                f"{self.reused:,} of {len(rows):,} rows were reused from the history file. "
                "To measure them again, pass fresh=True (--fresh in a terminal)."
            )
        return said + summaries.notes_on_rows(rows, self.times_s.get("resting", 0.0))

    def inspect_winners(self) -> list[Inspection]:
        """Each device's winner on the sweep's target, where that gives costs by line."""
        ledger, found = self.ledger, []
        target = ledger.live.target if ledger.live else None
        for row in ledger.winners():
            values = ledger.values(row, False)
            words = in_words(values)
            if words not in ledger.inspected and target is not None:
                with suppress(WorkbenchError):
                    made = inspect_one(self.shader_for(values), target)
                    made = replace(with_assembly_alone(made), name=f"{made.name} ({words})")
                    ledger.inspected[words] = made if made.costs.if_possible() else None
            found.append(ledger.inspected.get(words))
        return [each for each in found if each is not None]

    def origins(self) -> list[Provenance]:
        return [self.provenance]

    def complete(self) -> None:
        self.inspect_winners()

    def record_without_rows(self) -> SweepRecord:
        """What is stored of it beside its rows, which a running sweep writes one by one."""
        ledger = self.ledger
        return SweepRecord(
            **{name: getattr(self, name) for name in _STORED_AS_THEY_ARE},
            keys=ledger.keys,
            problem_keys=ledger.problem_keys,
            start=ledger.start,
            baselines=list(map(row_record, ledger.baselines)),
            inspected={name: each.to_record() for name, each in ledger.inspected.items() if each},
        )

    def to_record(self) -> Record:
        rows = list(map(row_record, self.ledger.rows))
        return plain(self.record_without_rows()) | {TRIALS: rows}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        stored = msgspec.convert(record, SweepRecord)
        own = {name: getattr(stored, name) for name in _STORED_AS_THEY_ARE}
        return cls(ledger=ledger_from(stored, record.get(TRIALS, ())), **own)

    def listed_time_us(self) -> float | None:
        """The winner's time. A sweep on several devices has no one winner."""
        winners = self.ledger.winners()
        return winners[0].median_us if len(winners) == 1 else None

    def sections(self, details: Details) -> Iterator[Section]:
        frame, parts = self.frame, []
        for device in frame.dropna(subset="median_us")["device"].unique():
            parts.append(Part(plot=Plot("plot_heatmap", self, {"device": device})))
            if "registers" in frame:
                parts.append(Part(plot=Plot("plot_registers", self, {"device": device})))
        yield Section(f"Sweep: {self.name}", [*parts, Part(table=self.table, notes=self.notes)])
        for winner in self.inspect_winners():
            yield from winner.sections(details)

    def timed_shaders(self) -> Iterator[TimedShader]:
        for row in self.ledger.winners()[:1]:
            config = self.ledger.values(row, False)
            yield TimedShader(f"{self.name}, the winner", self.provenance, config)

    def exported_frame(self) -> DataFrame:
        doubts = [" ".join(row.doubts) for row in self.ledger.rows]
        return self.frame.assign(warning=doubts) if any(doubts) else self.frame

    def json_entry(self, details: Details) -> Record:
        entry = super().json_entry(details)
        devices = dict.fromkeys(row.device for row in self.ledger.winners())
        return entry | {"winners": [_as_json(b) for each in devices if (b := self.best_for(each))]}


def _as_json(best: Candidate) -> Record:
    return {
        "config": {str(key): value for key, value in best.config.items()},
        "device": best.device,
        "median_us": best.median_us,
        "baseline_us": None if best.baseline is None else best.baseline.median_us,
        "verdict": best.verdict,
        "checked": best.checked,
    }


def _as_baseline(sweep: Sweep, row: Row | None) -> Candidate | None:
    return Candidate(sweep, row, []) if row is not None and row.median_us is not None else None
