"""What the results of instrumented runs share. History files hold their records."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar, get_args

import msgspec

from workbench.results.records import Record, plain
from workbench.results.result import ShaderResult, named
from workbench.shader.provenance import Provenance


class ObservationRecord(msgspec.Struct, kw_only=True):
    name: str
    provenance: Provenance
    remarks: list[str] = msgspec.field(default_factory=list)


AnyRecord = TypeVar("AnyRecord", bound=ObservationRecord)


@dataclass(frozen=True, repr=False, eq=False)
class Observation(ShaderResult, Generic[AnyRecord]):
    """The result of an instrumented run: a view of a record, which is what a history stores."""

    record: AnyRecord

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def provenance(self) -> Provenance:
        return self.record.provenance

    def to_record(self) -> Record:
        return plain(self.record)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        (record_type,) = get_args(cls.__orig_bases__[0])  # type: ignore[attr-defined]
        return cls(msgspec.convert(record, record_type))

    def renamed(self, name: str) -> Self:
        return replace(self, record=msgspec.structs.replace(self.record, name=name))


def attributed(
    remarks: Mapping[Any, Collection[str]], name_of: Callable[[list[Any]], str] = named
) -> list[str]:
    """The remarks on all parts, once each. One that holds for only some starts with their names."""
    found = []
    for remark in dict.fromkeys(each for own in remarks.values() for each in own):
        parts = [part for part, own in remarks.items() if remark in own]
        found.append(remark if len(parts) == len(remarks) else f"{name_of(parts)}: {remark}")
    return found
