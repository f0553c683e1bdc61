"""Telling a build's compute shaders from its others."""

import re
from contextlib import suppress
from pathlib import Path

from workbench.compiler.commands.orders import Order
from workbench.compiler.texts import without_comments
from workbench.model.errors import CompileError
from workbench.model.files import decode, read_bytes

_OTHER_SUFFIX = re.compile(
    r"\.(vert|frag|geom|tesc|tese|mesh|task|rgen|rint|rahit|rchit|rmiss|rcall)(\.|$)"
)
_STATED = re.compile(r'#\s*pragma\s+shader_stage\s*\(\s*(\w+)|\[\s*shader\s*\(\s*"(\w+)"')


def is_compute(order: Order) -> bool:
    """By its flags, its first source's name, or that source's text. In doubt, it is."""
    source = Path(order.sources[0])
    if order.stage is not None:
        return order.stage in ("comp", "compute")
    if source.suffix == ".comp" or _OTHER_SUFFIX.search(source.name):
        return source.suffix == ".comp"
    with suppress(CompileError):
        code = without_comments(decode(read_bytes(source, CompileError)))
        if "-entry" in order.flags:
            entry = re.escape(order.flags[order.flags.index("-entry") + 1])
            heads = re.split(r"[;{}]", code)
            code = next((each for each in heads if re.search(rf"\b{entry}\s*\(", each)), "")
        stages = ["".join(each) for each in _STATED.findall(code)]
        return not stages or "compute" in stages
    return True
