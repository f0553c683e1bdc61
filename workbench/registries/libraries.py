"""A folder of shaders in a registry."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbench.errors import CompileError, WorkbenchError
from workbench.registries.discovery.listings import Folder
from workbench.registries.entries import Registered, compile_all
from workbench.results.result import DataFrame, Displayable
from workbench.results.skipping import skipped_in_words
from workbench.runnables.shader import Shader


@dataclass(frozen=True, repr=False, eq=False)
class Library(Displayable):
    """A folder of shaders in a registry."""

    name: str
    path: Path
    _registry: Any
    _entries: Callable[[], Mapping[str, Registered]]
    """The entries that the registry holds for it now."""
    _reload: Callable[[], Library]
    listing: Folder

    @property
    def skipped(self) -> dict[str, str]:
        """Why each file that looks like a shader was left out, by its path in the folder.

        One kernel of a file goes by `path:kernel`.
        """
        return dict(self.listing.skipped)

    @property
    def origins(self) -> dict[str, str]:
        """What each of its shaders is made from, by name."""
        return {each.name: each.origin for each in self.listing.shaders}

    @property
    def names(self) -> list[str]:
        return list(self._entries())

    @property
    def frame(self) -> DataFrame:
        frame = self._registry.frame
        return frame[frame["library"] == self.name].reset_index(drop=True)

    def __getitem__(self, name: str) -> Shader:
        """The shader, compiled. One that may only lack macros can still be configured."""
        try:
            shader: Shader = self._registry[f"{self.name}/{name}"]
        except CompileError as fault:
            from workbench.registries.unconfigured import Unconfigured, may_be_configured

            recipe = self._entries()[name].recipe()
            if not may_be_configured(recipe, fault):
                raise
            return Unconfigured(recipe, fault)
        return shader

    def entry(self, name: str) -> Registered:
        found: Registered = self._registry.entry(f"{self.name}/{name}")
        return found

    def owner(self, name: str) -> Any:
        """The operator that uses one of its shaders, or None."""
        return self._registry.owner(f"{self.name}/{name}")

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def compile(self, *, progress: bool = False) -> dict[str, Shader | WorkbenchError]:
        """Compile every shader in parallel. One that fails has its error in its place."""
        return compile_all(dict(self._entries()), progress)

    def reload(self) -> Library:
        """Read the folder, and any commands, again. Its shaders compile anew on their next use."""
        return self._reload()

    def unload(self) -> None:
        self._registry.unload_library(self.name)

    def _headline(self) -> str:
        return f"Library {self.name}: {len(self):,} shaders in {self.path}"

    def _notes(self) -> list[str]:
        return [*self.listing.notes, *skipped_in_words(self.skipped)]
