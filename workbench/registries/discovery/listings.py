"""The shaders that were found in a folder or in a build's commands, before any is compiled."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from workbench.compiler.commands.command_line import CommandLine
from workbench.compiler.sources import Headers
from workbench.results.skipping import Skipped
from workbench.text import printable_name


@dataclass(frozen=True)
class Listed:
    """A shader that can be compiled. `parameters` is None unless it is a template's variant."""

    name: str
    path: Path
    parameters: Mapping[str, Any] | None = None
    dispatch: tuple[tuple[str, str], ...] = ()
    """The operators and keys that the source registers itself for."""
    order: CommandLine | None = None
    """How a build compiles it."""
    fault: str | None = None
    """Why that cannot be done here."""
    entry: str | None = None
    """Its entry point, where that must be chosen."""
    origin: str = ""
    """What it is made from. Unlike its name, this does not depend on the other shaders."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", printable_name(self.name))


@dataclass(frozen=True)
class Folder:
    shaders: tuple[Listed, ...]
    headers: Headers
    """In a folder of templates, every includable file by its bare name."""
    notes: tuple[str, ...] = ()
    skipped: Skipped = field(default_factory=dict)
