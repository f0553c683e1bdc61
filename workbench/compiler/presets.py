"""What `save` notes in a file so that loading it gives the same shader."""

import json
import re

import msgspec

from workbench.errors import CompileError
from workbench.results.records import Table, validated

PREFIX = "workbench: "
LINE = re.compile(rf"^// {PREFIX}(\{{.*\}})[ \t]*\n", re.MULTILINE)
_IN_MODULE = re.compile(PREFIX.encode() + rb"(\{[^\0]*\})\0")


class Preset(Table, omit_defaults=True):
    """The settings in a saved file's comment. The arguments of `load` win over them."""

    language: str | None = None
    entry: str | None = None
    hlsl_16bit: bool | None = None
    optimize: str | None = None
    target_env: str | None = None
    passes: list[str | list[str]] | None = None
    """Built-in passes by name, and SPIR-V passes as their flags."""
    command: list[str] | None = None
    """A compiler's name and its flags, from a build."""
    float_controls: list[tuple[int, int]] | None = None
    constants: dict[str, bool | int | float] | None = None
    """By id."""
    subgroup_size: int | None = None
    tile: tuple[int, int, int] | None = None
    packing: str | None = None
    formats: dict[str, str] | None = None
    """These two are what a template said: its tensors' packing, and its samplers' formats."""

    def text(self) -> str:
        return json.dumps(msgspec.to_builtins(self))


def preset_in(content: str | bytes, name: str) -> Preset:
    if isinstance(content, str) and PREFIX not in content:
        return Preset()
    found = LINE.search(content) if isinstance(content, str) else _IN_MODULE.search(content)
    if found is None:
        return Preset()
    where = f"{name}: the comment '{PREFIX}...'"
    try:
        return validated(json.loads(found[1]), Preset, where, CompileError)
    except ValueError as fault:
        raise CompileError(f"{where} is not JSON ({fault}). Mend or delete it.") from None
