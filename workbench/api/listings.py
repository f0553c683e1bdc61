"""A shader's own tables and exports."""

from __future__ import annotations

import re
import shlex
from typing import TYPE_CHECKING, Any

from workbench.analysis import spirv_mix
from workbench.analysis.diffs import spirv_diff, text_diff
from workbench.compiler import glslc
from workbench.compiler.build import Build, define_text
from workbench.compiler.requests import OPTIMIZE_FLAGS, RejectedError
from workbench.compiler.spirv import instruction_count
from workbench.model import options
from workbench.model.errors import ArgumentError, SpirvError, StoreError
from workbench.model.files import write_bytes
from workbench.model.interface import Binding, Interface
from workbench.model.results import make_frame
from workbench.model.types import Struct
from workbench.workers.compilers import call_compiler

if TYPE_CHECKING:
    from pathlib import Path

    from pandas import DataFrame

    from workbench.api.shader import Shader


def _declaration(binding: Binding) -> str:
    held = binding.variables[0].type
    if not isinstance(held, Struct):
        return str(held or "sampler")
    if len(held.members) == 1:
        return str(held.members[0].type)
    return "; ".join(f"{member.type} {member.name}" for member in held.members)


def _access(binding: Binding) -> str:
    if not binding.used:
        return "unused"
    return (
        "read, write" if binding.reads and binding.writes else "write" if binding.writes else "read"
    )


def bindings(shader: Interface) -> DataFrame:
    rows = (
        {
            "set": each.set,
            "binding": each.binding,
            "name": each.name,
            "kind": each.kind,
            "type": _declaration(each),
            "count": 1 if each.count is None else each.count,
            "access": _access(each),
        }
        for each in shader.bindings
    )
    return make_frame(rows, ("set", "binding", "name", "kind", "type", "count", "access"))


def push_constants(shader: Interface) -> DataFrame:
    rows = (
        {"name": m.name, "type": str(m.type), "offset_bytes": m.offset, "size_bytes": m.type.nbytes}
        for m in shader.push_members
    )
    return make_frame(rows, ("name", "type", "offset_bytes", "size_bytes"))


def exact_column(frame: DataFrame, name: str, values: list[Any]) -> DataFrame:
    """Set a column of Python objects. A numeric one would round large integers, or mix types."""
    import pandas

    frame[name] = pandas.Series(values, index=frame.index, dtype=object)
    return frame


def spec_constants(shader: Shader) -> DataFrame:
    declared = shader._interface.constants
    rows = ({"id": each.id, "name": each.name, "type": str(each.type)} for each in declared)
    frame = make_frame(rows, ("id", "name", "type"))
    exact_column(frame, "default", [each.default for each in declared])
    return exact_column(frame, "value", list(shader.constants.values()))


def interface(shader: Shader) -> DataFrame:
    found = shader._interface
    rows = [
        (b.name, b.kind, _declaration(b), f"set {b.set}, binding {b.binding}; {_access(b)}")
        for b in found.bindings
    ]
    rows += [
        (m.name, "push_constant", str(m.type), f"offset {m.offset}") for m in found.push_members
    ]
    rows += [
        (each.name, "spec_constant", str(each.type), f"id {each.id} = {value}")
        for each, value in zip(found.constants, shader.constants.values(), strict=True)
    ]
    rows += [(name, "define", "", f"= {value}") for name, value in shader.defines.items()]
    columns = ("name", "kind", "type", "detail")
    return make_frame((dict(zip(columns, row, strict=True)) for row in rows), columns)


def disassemble(module: bytes) -> str:
    try:
        return str(call_compiler("disassemble", (module,), options.current()))
    except RejectedError as fault:
        raise SpirvError(f"Cannot disassemble the module: {fault.message}") from None


def pass_trace(build: Build) -> DataFrame:
    rows = []
    before: str | bytes = build.start
    for step, seconds, after in build.trace:
        diff = ""
        if isinstance(before, str) and isinstance(after, str):
            diff = text_diff(before, after)
        elif isinstance(before, bytes) and isinstance(after, bytes) and before != after:
            diff = spirv_diff(disassemble(before), disassemble(after))
        binary = isinstance(after, bytes)
        rows.append(
            {
                "pass": step.name,
                "stage": step.stage,
                "time_ms": seconds * 1000,
                "instructions": instruction_count(after) if isinstance(after, bytes) else None,
                "cached": build.cached and binary,
                "diff": diff,
            }
        )
        before = after
    return make_frame(rows).astype({"instructions": "Int64"})


def spirv_statistics(shader: Shader) -> DataFrame:
    counts = spirv_mix.count(shader.spirv, shader._interface.entry)
    rows = ({"group": group, "name": name, "count": n} for (group, name), n in counts.items())
    return make_frame(rows, ("group", "name", "count"))


def spirv_lines(shader: Shader) -> DataFrame:
    sources = shader._build.sources
    names, texts = (sources.names, sources.texts) if sources else ((), ())
    rows = spirv_mix.lines(disassemble(shader.spirv), names, texts)
    return make_frame(rows, ("instruction", "file", "line", "source")).astype({"line": "Int64"})


def _pipeline_settings(shader: Shader) -> str:
    """What is set when the pipeline is created, and so is in no file."""
    changed = [c for c in shader._interface.constants if c.id in shader._constants]
    said = [f"constant_id {c.id} = {shader.constants[c.name or c.id]}" for c in changed]
    said += [f"subgroup size {shader.subgroup_size}"] * bool(shader.subgroup_size)
    return f"create the pipeline with {', '.join(said)}" if said else ""


def glslc_command(shader: Shader) -> str:
    recipe, unit = shader._recipe, shader._build.unit
    if unit is None:
        raise ArgumentError(f"{shader.name} is precompiled, so there is nothing for glslc to do.")
    as_on_disk = recipe.path is not None and recipe.content == shader.source
    file = (
        recipe.path
        if as_on_disk
        else f"{shader.name}.{'hlsl' if unit.language == 'hlsl' else 'comp'}"
    )
    optimizes = any(each.name == "optimize" for each in recipe.passes)
    words = ["glslc", *glslc.arguments(unit, OPTIMIZE_FLAGS[recipe.optimize] if optimizes else ())]
    moved = not as_on_disk and bool(recipe.pinned)
    words += [f"-I{each}" for each in (recipe.folder,) * moved + recipe.include_dirs]
    command = shlex.join([*words, str(file), "-o", f"{shader.name}.spv"])
    if flags := [flag for each in recipe.passes for flag in each.flags]:
        output = f"{shader.name}.spv"
        command += " && " + shlex.join(["spirv-opt", *flags, output, "-o", output])
    notes = [f"first .save({file!r})"] * (not as_on_disk) + [_pipeline_settings(shader)]
    return "  # ".join(filter(None, [command, "; ".join(filter(None, notes))]))


def save(shader: Shader, path: Path) -> Path:
    if path.suffix == ".spv":
        data = shader.spirv
    elif shader._build.unit is None:
        raise ArgumentError(f"{shader.name} is precompiled. Save it to a .spv file.")
    else:
        lines = [f"#define {name} {define_text(v)}" for name, v in shader._recipe.defines.items()]
        lines += [f"// To use it, {note}."] if (note := _pipeline_settings(shader)) else []
        version = re.search(r"^[ \t]*#[ \t]*version.*\n", shader.source, re.MULTILINE)
        at = version.end() if version else 0
        added = "".join(f"{line}\n" for line in lines)
        data = (shader.source[:at] + added + shader.source[at:]).encode()
    write_bytes(path, data, StoreError)
    return path
