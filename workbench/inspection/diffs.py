"""How two shaders' statistics and code differ, however registers and values are numbered."""

import re
from typing import Any

from workbench.inspection.assembly import dialect_of
from workbench.inspection.summary import MORE_IS_BETTER, Summary
from workbench.inspection.vendors.dialect import without_comments
from workbench.results.result import DataFrame, make_frame
from workbench.shader.diffs import text_diff


def spirv_diff(before: str, after: str) -> str:
    """A diff of two disassemblies that ignores numbered ids. Named ones, as of types, count."""
    return text_diff(before, after, lambda line: re.sub(r"%\d+", "%", line.strip()))


def assembly_diff(before: str, after: str) -> str:
    """A diff that ignores register and label numbers, encodings and comments, but not widths."""
    dialect = dialect_of(before)
    return text_diff(_code(before), _code(after), dialect.anonymous if dialect else str)


def _code(assembly: str) -> str:
    dialect = dialect_of(assembly)
    lines = map(str.rstrip, (dialect.plain if dialect else without_comments)(assembly))
    return "\n".join(line for line in lines if line and not line.startswith("Native code for"))


def change(name: str, before: Any, after: Any) -> str | None:
    """Whether a statistic got "better" or "worse", or is the "same". None if either lacks it."""
    if before is None or after is None:
        return None
    if before == after:
        return "same"
    return "better" if (after > before) == (name in MORE_IS_BETTER) else "worse"


def statistics_diff(old: Summary, new: Summary, is_one_vendor: bool) -> DataFrame:
    """A row for each statistic. Two vendors count in different ways, so neither is better."""
    changes = {n: change(n, old[n], new[n]) for n in old} if is_one_vendor else {}
    rows = ((name, old[name], new[name], changes.get(name)) for name in old)
    frame = make_frame(rows, ("statistic", "before", "after", "change"))
    return frame.astype({"before": "Int64", "after": "Int64"})
