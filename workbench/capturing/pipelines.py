"""A program's pipelines: their records, their names, and the kernels that they become."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import msgspec

from workbench.capturing.journals import PipelineNote
from workbench.compiler.build import Build
from workbench.kernel.kernel import AnyKernel, Origin
from workbench.kernel.recipes import make_recipe
from workbench.model.errors import UnsupportedError
from workbench.model.jobs import FULL_SUBGROUPS, VARYING_SUBGROUPS
from workbench.model.robust_access import Robustness
from workbench.store.captures import CodeRecord, PipelineRecord, blob_name

Namer = Callable[[bytes, CodeRecord], str | None]
"""Gives a name to a module that the program left without one, if it knows the module."""


def pipeline_record(note: PipelineNote, spirv: bytes, namer: Namer) -> PipelineRecord:
    code = code_record(note, spirv)
    key = _key_of(code, note.ordinal)
    name = note.name or note.module_name or (namer(spirv, code) if spirv else None)
    fallback = f"shader_{key}" if note.entry in ("", "main") else note.entry
    return PipelineRecord(name=name or fallback, key=key, code=code)


def _key_of(code: CodeRecord, ordinal: int) -> str:
    """Users' baselines and commands hold keys, so a newer part counts only where it is set."""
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


def full_name(pipeline: PipelineRecord) -> str:
    return f"{pipeline.name}#{pipeline.key}"


def distinct_names(pipelines: Sequence[PipelineRecord]) -> list[str]:
    """Pipelines that share a name are told apart by their keys.

    A key leaves out part of the robust access, so those that share a key too are numbered.
    """
    plain = Counter(each.name for each in pipelines)
    full = Counter(map(full_name, pipelines))
    names = []
    seen: Counter[str] = Counter()
    for each in pipelines:
        name = each.name if plain[each.name] == 1 else full_name(each)
        if full[full_name(each)] > 1 and each.replaced is not None:
            name += " (replaced)"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def kernel_from(
    kind: type[AnyKernel], name: str, key: str, code: CodeRecord, spirv: bytes
) -> AnyKernel:
    """The very module that the program ran, so no compiler is needed, and none changes it."""
    if not spirv:
        raise UnsupportedError(f"The program gave the driver no SPIR-V for {name}.")
    recipe = replace(make_recipe(spirv, None, {"name": name, "entry": code.entry}), captured=spirv)
    build = Build(
        start=spirv,
        source="",
        sources=None,
        unit=None,
        compiled=spirv,
        spirv=spirv,
        trace=(),
        compiler="the captured program's",
        warnings="",
        cached=False,
    )
    origin = Origin(
        key,
        _robustness_of(code),
        code.robust_access is not None,
        code.full_subgroups,
        code.varying_subgroups,
        code.unoptimized,
        code.unknown,
    )
    return kind(recipe, build, dict(code.constants), code.subgroup_size, origin)


def _robustness_of(code: CodeRecord) -> Robustness:
    if (own := code.robust_access) is None:
        level = min(code.robustness, 2)
        return Robustness(storage_buffers=level, uniform_buffers=level)
    return Robustness(own.storage_buffers, own.uniform_buffers, own.images, own.matrices)
