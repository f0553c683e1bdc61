"""All that the user has chosen in an explorer. It is plain data, and is kept as such."""

from typing import Any, Self

import msgspec
from msgspec.structs import replace

DEFINES, PARAMETERS, CONSTANTS, GEOMETRY = "define", "parameter", "constant", "geometry"
PUSH, BUILD, OPTIONS = "push", "build", "option"
"""The groups of settings. Kept work holds these words."""


class Setting(msgspec.Struct, frozen=True):
    """A value that was set by hand, and so overrides the source and the call."""

    group: str
    key: str | int
    value: Any

    def __str__(self) -> str:
        return f"{self.key}={self.value}"


class State(msgspec.Struct, frozen=True, kw_only=True):
    source: str
    """Empty for a precompiled shader."""
    edits: dict[str, str] = {}
    """By real path, the texts that stand in for included files."""
    settings: tuple[Setting, ...] = ()
    device: str
    targets: tuple[str, ...]
    observes: bool = True
    """Whether each attempt is sanitized and traced."""

    def values(self, *groups: str) -> dict[Any, Any]:
        return {each.key: each.value for each in self.settings if each.group in groups}

    def is_edited(self, saved_source: str) -> bool:
        return self.source != saved_source or bool(self.edits)

    def with_setting(self, setting: Setting) -> Self:
        others = self.without(setting.group, setting.key).settings
        return replace(self, settings=(*others, setting))

    def without(self, group: str, key: str | int) -> Self:
        kept = (each for each in self.settings if (each.group, each.key) != (group, key))
        return replace(self, settings=tuple(kept))
