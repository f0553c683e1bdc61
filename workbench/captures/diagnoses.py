"""The diagnoses of a capture's costliest shaders, as one result."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import msgspec

from workbench.captures.dispatch import Dispatch
from workbench.diagnosis.diagnosing import Progress
from workbench.diagnosis.diagnosis import Diagnosis
from workbench.diagnosis.faults import Fault
from workbench.errors import ArgumentError, RegistryError, StoreError, WorkbenchError, suggest
from workbench.registries.libraries import Library
from workbench.registries.registry import Registry
from workbench.results.records import Record
from workbench.results.result import DataFrame, Result, make_frame, named, public_name
from workbench.results.sections import Details, Part, Section, TimedShader
from workbench.system.threads import progress_bar
from workbench.text import printable_name
from workbench.workload.instrumented.observation import attributed

_FAULT_COLUMNS = (
    *("shader", "kind", "file", "line", "run_gain_percent"),
    *("gain_percent", "gain_low_percent", "gain_high_percent", "finding", "advice", "source"),
)
_SHADER_COLUMNS = ("shader", "share_percent", "dispatch", "replay_us", "bound", "faults", "message")
_MOST_LISTED = 10
_BASIS = (
    "A gain is the share of the shader's time that would go, and gains do not add up. Its share of "
    "the run takes the shader's other dispatches to gain as the diagnosed one does."
)


@dataclass(frozen=True, kw_only=True)
class ChosenShader:
    """A shader of a capture that was to be diagnosed."""

    shader: str
    share_percent: float | None
    """Of the time of all dispatches. None if it was not timed."""
    dispatch: int
    """The index of its costliest dispatch, among those with data if there are any."""
    message: str = ""
    """Why it has no diagnosis."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class CaptureDiagnosis(Result):
    """The faults of a program's shaders, ranked by what mending each would gain the whole run."""

    name: str
    chosen: tuple[ChosenShader, ...]
    diagnoses: Mapping[str, Diagnosis]
    """By the shader's name in the capture, costliest first. Those that failed are missing."""

    @property
    def frame(self) -> DataFrame:
        """A row for each fault of each shader, the largest gain to the run first."""
        rows = (
            asdict(fault) | {"shader": own.name, "run_gain_percent": own.of_run(fault)}
            for own, fault in self._ranked()
        )
        gains = {each: "float64" for each in _FAULT_COLUMNS if "gain" in each}
        return make_frame(rows, _FAULT_COLUMNS).astype({"line": "Int64", **gains})

    @property
    def shaders(self) -> DataFrame:
        """A row for each shader, costliest first: its bound, or why it was not diagnosed."""
        rows = []
        for each in self.chosen:
            rows.append(asdict(each))
            if (own := self.diagnoses.get(each.shader)) is not None:
                rows[-1] |= {"bound": own.bound, "faults": len(own.faults)}
                rows[-1]["replay_us"] = own.measurement.median_us
        frame = make_frame(rows, _SHADER_COLUMNS)
        return frame.astype({"share_percent": "float64", "replay_us": "float64", "faults": "Int64"})

    @property
    def left_out(self) -> list[str]:
        """A sentence for each shader that could not be diagnosed."""
        return [f"{e.shader} was not diagnosed. {e.message}" for e in self.chosen if e.message]

    def __getitem__(self, shader: str) -> Diagnosis:
        """One shader's own diagnosis, by its name in the capture."""
        if shader in self.diagnoses:
            return self.diagnoses[shader]
        why = next((each.message for each in self.chosen if each.shader == shader), None)
        if why is None:
            names = [each.shader for each in self.chosen]
            why = f"It was not among {named(names)}.{suggest(str(shader), names)}"
        raise ArgumentError(f"{shader!r} was not diagnosed. {why}")

    def __iter__(self) -> Iterator[str]:
        return iter(self.diagnoses)

    def _ranked(self) -> list[tuple[Diagnosis, Fault]]:
        pairs = [(own, fault) for own in self.diagnoses.values() for fault in own.faults]
        return sorted(pairs, key=lambda pair: -(pair[0].of_run(pair[1]) or 0))

    def _headline(self) -> str:
        count = len(self._ranked())
        faults = "1 fault" if count == 1 else f"{count or 'no'} faults"
        shaders = "1 shader" if len(self.diagnoses) == 1 else f"{len(self.diagnoses)} shaders"
        share = sum(each.run_share_percent or 0 for each in self.diagnoses.values())
        if not self.diagnoses:
            return f"{self.name}: no shader could be diagnosed"
        return f"{self.name}: {faults} in {shaders}, with {share:.0f}% of the dispatches' time"

    @property
    def table(self) -> DataFrame:
        return self.shaders.drop(columns="message")

    def _more_rows(self) -> str:
        return ".shaders"

    def _notes(self) -> list[str]:
        ranked = self._ranked()
        notes = [own.fault_note(fault, f"• {own.name}: ") for own, fault in ranked[:_MOST_LISTED]]
        if len(ranked) > _MOST_LISTED:
            notes.append(f"{len(ranked) - _MOST_LISTED} smaller faults are in .frame.")
        if ranked:
            notes.append(_BASIS)
        cautions = {name: own.cautions for name, own in self.diagnoses.items()}
        return [*notes, *self.left_out, *attributed(cautions)]

    def _repr_html_(self) -> str:
        return str(public_name("to_html")(self))

    def origins(self) -> list[Any]:
        return [each.provenance for each in self.diagnoses.values()]

    def paths(self) -> list[str]:
        return [path for each in self.diagnoses.values() for path in each.paths()]

    def timed_shaders(self) -> Iterator[TimedShader]:
        for each in self.diagnoses.values():
            yield from each.timed_shaders()

    @classmethod
    def from_record(cls, record: Record) -> Self:
        stored = msgspec.convert(record.get("diagnoses"), dict[str, Record])
        diagnoses = {name: Diagnosis.from_record(each) for name, each in stored.items()}
        return cls(
            name=msgspec.convert(record.get("name"), str),
            chosen=msgspec.convert(record.get("chosen"), tuple[ChosenShader, ...]),
            diagnoses=diagnoses,
        )

    def sections(self, details: Details) -> Iterator[Section]:
        notes = [each.removeprefix("• ") for each in self.notes]
        yield Section(f"Diagnosis of {self.name}", [Part(table=self.table, notes=notes)])
        for each in self.diagnoses.values():
            yield from each.sections(details)

    def csv_frames(self, details: Details) -> Iterator[DataFrame]:
        yield from super().csv_frames(details)
        yield self.shaders.astype(object).assign(result="shader")

    def json_entry(self, details: Details) -> Record:
        shaders = []
        for each in self.chosen:
            own = self.diagnoses.get(each.shader)
            shaders.append(asdict(each) | {"diagnosis": own and own.json_entry(details)})
        return super().json_entry(details) | {"shaders": shaders}


def diagnose_each(
    name: str,
    dispatches: Mapping[str, Dispatch],
    library: Library | Registry | None,
    progress: Progress,
    how: Mapping[str, Any],
) -> CaptureDiagnosis:
    """Diagnose one dispatch of each shader. `how` has further arguments of `Dispatch.diagnose`."""
    chosen, diagnoses = [], {}
    with progress_bar(len(dispatches), name, progress is True) as bar:
        for shader, dispatch in dispatches.items():

            def announce(stage: str, shader: str = shader) -> None:
                bar.set_postfix_str(printable_name(f"{shader}: {stage}"))
                if callable(progress):
                    progress(f"{shader}: {stage}")

            share = dispatch.run_share_percent
            row = ChosenShader(shader=shader, share_percent=share, dispatch=dispatch.index)
            try:
                diagnoses[shader] = _diagnosed(dispatch, library, announce, how).renamed(shader)
            except StoreError:
                raise
            except WorkbenchError as fault:
                row = replace(row, message=str(fault))
            except Exception as fault:  # Even a bug of ours must not cost the other shaders.
                row = replace(row, message=f"The workbench failed with {fault!r}.")
            chosen.append(row)
            bar.update()
    return CaptureDiagnosis(name=name, chosen=tuple(chosen), diagnoses=diagnoses)


def _diagnosed(
    dispatch: Dispatch,
    library: Library | Registry | None,
    announce: Callable[[str], None],
    how: Mapping[str, Any],
) -> Diagnosis:
    """The dispatch's diagnosis: of its source if the library has that, and else of its module."""
    remarks: Sequence[str] = ()
    if library is not None and dispatch.has_data:
        announce("finding its source")
        try:
            dispatch = dispatch.with_source(library)
        except RegistryError as fault:
            remarks = [f"Its source was not found. {fault}"]
    found = dispatch.diagnose(progress=announce, **how)
    return replace(found, remarks=(*found.remarks, *remarks))
