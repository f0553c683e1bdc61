"""The frames that a `Shader` lists its interface and its code in."""

from workbench.compiler.build import Build
from workbench.compiler.pool import disassemble
from workbench.results.result import DataFrame, exact_column, make_frame
from workbench.shader.kernel import Kernel
from workbench.spirv.interface import Interface, Variable
from workbench.spirv.module import instruction_count
from workbench.spirv.types import Struct


def _declaration(variable: Variable) -> str:
    held = variable.type
    if not isinstance(held, Struct):
        return str(held or "sampler")
    if len(held.members) == 1:
        return str(held.members[0].type)
    return "; ".join(f"{member.type} {member.name}" for member in held.members)


def _access(variable: Variable) -> str:
    if not variable.used:
        return "unused"
    if variable.writes:
        return "read, write" if variable.reads else "write"
    return "read"


def bindings(shader: Interface) -> DataFrame:
    rows = []
    for each in shader.bindings:
        place, count = (each.set, each.binding), 1 if each.count is None else each.count
        for v in each.variables:
            rows.append((*place, each.name_of(v), each.kind, _declaration(v), count, _access(v)))
    return make_frame(rows, ("set", "binding", "name", "kind", "type", "count", "access"))


def push_constants(shader: Interface) -> DataFrame:
    rows = ((m.name, str(m.type), m.offset, m.type.nbytes) for m in shader.push_members)
    return make_frame(rows, ("name", "type", "offset_bytes", "size_bytes"))


def spec_constants(shader: Kernel) -> DataFrame:
    declared = shader.interface.constants
    rows = ((each.id, each.name, str(each.type)) for each in declared)
    frame = make_frame(rows, ("id", "name", "type"))
    exact_column(frame, "default", [each.default for each in declared])
    return exact_column(frame, "value", list(shader.constants.values()))


def interface(shader: Kernel) -> DataFrame:
    found = shader.interface
    rows = [
        (b.name_of(v), b.kind, _declaration(v), f"set {b.set}, binding {b.binding}; {_access(v)}")
        for b in found.bindings
        for v in b.variables
    ]
    rows += [
        (m.name, "push_constant", str(m.type), f"offset {m.offset}") for m in found.push_members
    ]
    rows += [
        (each.name, "spec_constant", str(each.type), f"id {each.id} = {value}")
        for each, value in zip(found.constants, shader.constants.values(), strict=True)
    ]
    rows += [(name, "define", "", f"= {value}") for name, value in shader.defines.items()]
    return make_frame(rows, ("name", "kind", "type", "detail"))


def pass_trace(build: Build) -> DataFrame:
    from workbench.inspection.diffs import spirv_diff
    from workbench.shader.diffs import text_diff

    rows = []
    before: str | bytes = build.start
    for step, seconds, after in build.trace:
        diff = ""
        if isinstance(before, str) and isinstance(after, str):
            diff = text_diff(before, after)
        elif isinstance(before, bytes) and isinstance(after, bytes) and before != after:
            diff = spirv_diff(disassemble(before), disassemble(after))
        count = instruction_count(after) if isinstance(after, bytes) else None
        is_cached = build.cached and isinstance(after, bytes)
        rows.append((step.name, step.stage, seconds * 1000, count, is_cached, diff))
        before = after
    columns = ("pass", "stage", "time_ms", "instructions", "cached", "diff")
    return make_frame(rows, columns).astype({"instructions": "Int64"})


def spirv_statistics(shader: Kernel) -> DataFrame:
    from workbench.spirv import mix

    counts = mix.count(shader.spirv, shader.interface.entry)
    rows = ((*key, count) for key, count in counts.items())
    return make_frame(rows, ("group", "name", "count"))


def spirv_lines(shader: Kernel) -> DataFrame:
    from workbench.spirv import mix

    sources = shader.build.sources
    names, texts = (sources.names, sources.texts) if sources else ((), ())
    rows = mix.lines(disassemble(shader.spirv), names, texts)
    return make_frame(rows, ("instruction", "file", "line", "source")).astype({"line": "Int64"})
