"""The record of a pipeline that a program made, from the layer's note of it."""

import hashlib
from collections.abc import Callable

import msgspec

from workbench.captures.file.reader import CodeRecord, PipelineRecord, blob_name
from workbench.captures.record.journals import PipelineNote
from workbench.device.jobs import FULL_SUBGROUPS, VARYING_SUBGROUPS

Namer = Callable[[bytes, CodeRecord], str | None]
"""Gives a name to a module that the program left without one, if it knows the module."""


def pipeline_record(note: PipelineNote, spirv: bytes, namer: Namer) -> PipelineRecord:
    code = code_record(note, spirv)
    key = _key_of(code, note.ordinal)
    name = note.name or note.module_name or (namer(spirv, code) if spirv else None)
    fallback = f"shader_{key}" if note.entry in ("", "main") else note.entry
    return PipelineRecord(name=name or fallback, key=key, code=code)


def _key_of(code: CodeRecord, ordinal: int) -> str:
    """A digest of a pipeline. Users' files hold these, so newer parts count only where set."""
    stage = code.subgroup_size, code.full_subgroups, code.robustness
    parts = [code.spirv or ordinal, code.entry, code.constants, *stage]
    newer = code.varying_subgroups, code.unoptimized, code.unknown
    if any(newer):
        parts += newer
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:8]


def code_record(note: PipelineNote, spirv: bytes) -> CodeRecord:
    return CodeRecord(
        spirv=blob_name(spirv) if spirv else None,
        entry=note.entry,
        constants=tuple((each.id, bytes(each.bytes)) for each in note.constants),
        subgroup_size=note.subgroup_size or None,
        full_subgroups=bool(note.stage_flags & FULL_SUBGROUPS),
        robustness=max(note.robust_access.storage_buffers, note.robust_access.uniform_buffers),
        robust_access=note.robust_access,
        varying_subgroups=bool(note.stage_flags & VARYING_SUBGROUPS),
        unoptimized=note.is_unoptimized,
        unknown=note.unknown,
    )
