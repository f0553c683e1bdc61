"""What the results of instrumented runs share. History files hold their records."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec

from workbench.results.result import Result
from workbench.shader.provenance import Provenance


class ObservationRecord(msgspec.Struct, kw_only=True):
    name: str
    provenance: Provenance
    remarks: list[str] = msgspec.field(default_factory=list)


AnyRecord = TypeVar("AnyRecord", bound=ObservationRecord)


@dataclass(frozen=True, repr=False, eq=False)
class Observation(Result, Generic[AnyRecord]):
    record: AnyRecord

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def provenance(self) -> Provenance:
        return self.record.provenance

    @property
    def options(self) -> Mapping[str, Any]:
        return dict(self.provenance["options"])
