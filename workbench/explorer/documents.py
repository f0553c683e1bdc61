"""A shader's files, as they were when they were last read or saved."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

from workbench.compiler.build import Recipe
from workbench.compiler.sources import read_source
from workbench.errors import StoreError, WorkbenchError
from workbench.explorer.state import State
from workbench.settings import options
from workbench.system.files import clean, encoding_of
from workbench.system.writing import reporting_failure, write_atomically

Texts = dict[str, str | None]
"""By real path. None stands for a file that is missing, or cannot be read."""


class ChangedOnDiskError(StoreError):
    """Saving would replace a text that the editor has never had."""


class Documents:
    """The known texts of the main file and its includes, to tell edits from changes on disk."""

    def __init__(self, recipe: Recipe) -> None:
        self.has_source = isinstance(recipe.content, str)
        self.path = os.path.realpath(recipe.path) if recipe.path and self.has_source else None
        self.source = recipe.content if isinstance(recipe.content, str) else ""
        self.is_gone = False
        self.includes: Texts = {}
        """The includes' texts, and None for every place where one was sought in vain."""
        self._unseen: set[str] = set()
        """The includes whose text on disk is someone else's, which no edit was made on."""
        self._written: Texts = {}

    def note(self, sought: Texts, edits: Mapping[str, str]) -> None:
        """Take over what a compilation has read. An edited file stays as it was known."""
        self.look_again({p: text for p, text in edits.items() if p not in self.includes})
        known = {path: self.includes[path] for path in edits if path != self.path}
        self.includes = {p: text for p, text in (sought | known).items() if p != self.path}
        self._unseen &= edits.keys()

    def look_again(self, edits: Mapping[str, str], unedited: Collection[str] = ()) -> None:
        """Read the includes that these texts are about to stand in for.

        The texts of those that are `unedited` are only older versions of their files.
        """
        now = {path: on_disk(path) for path in edits if path != self.path}
        for path, text in now.items():
            own = self._written if path in unedited else self.includes
            if text not in (None, edits[path], own.get(path)):
                self._unseen.add(path)
        self.includes = self.includes | now

    def seen(self, path: str) -> str | None:
        return None if path in self._unseen else self.includes.get(path)

    def changes(self) -> Texts:
        """The files that are no longer as they are known, as they are now."""
        known = dict(self.includes)
        if self.path is not None:
            known[self.path] = None if self.is_gone else self.source
        return {path: now for path, text in known.items() if (now := on_disk(path)) != text}

    def clashes(self) -> Texts:
        """The files that hold a text which the edits were not made on."""
        return {path: self.includes.get(path) for path in self._unseen} | self.changes()

    def accept(self, texts: Mapping[str, str | None]) -> None:
        self.includes = self.includes | {p: text for p, text in texts.items() if p != self.path}
        self._unseen -= texts.keys()
        if self.path is not None and self.path in texts:
            text = texts[self.path]
            self.is_gone, self.source = text is None, self.source if text is None else text

    def unsaved(self, state: State) -> dict[str, str]:
        texts = {p: text for p, text in state.edits.items() if text != self.includes.get(p)}
        if self.path is not None and (self.is_gone or state.source != self.source):
            texts[self.path] = state.source
        return texts

    def save(self, state: State, overwrite: bool) -> list[Path]:
        """Write the edited files. If one fails, the error says which others were written."""
        texts, changed = self.unsaved(state), self.clashes()
        clashes = [path for path, text in texts.items() if changed.get(path) not in (None, text)]
        clashes += [path for path in texts if os.path.isfile(path) and on_disk(path) is None]
        if clashes and not overwrite:
            raise ChangedOnDiskError(f"{' and '.join(clashes)} changed on disk since it was read.")
        paths = list(texts)
        for done, (path, text) in enumerate(texts.items()):
            try:
                write_source(Path(path), text)
            except StoreError as fault:
                raise StoreError(
                    f"{fault} Written: {', '.join(paths[:done]) or 'nothing'}. "
                    f"Not written: {', '.join(paths[done:])}."
                ) from None
            self.accept({path: text})
            self._written[path] = text
        return [Path(each) for each in paths]


def on_disk(path: str) -> str | None:
    try:
        return read_source(path, options.current()["compiler.max_source_bytes"])
    except (OSError, WorkbenchError):
        return None


def write_source(path: Path, text: str) -> None:
    """Write a source file. One that exists keeps its encoding, line ends and permissions."""
    try:
        with reporting_failure(path, StoreError):
            old = path.read_bytes() if path.exists() else b""
            encoding = encoding_of(old)
            end = "\r\n" if "\r\n" in old.decode(encoding, errors="replace") else "\n"
            write_atomically(path, clean(text).replace("\n", end).encode(encoding))
    except UnicodeEncodeError as fault:
        raise StoreError(
            f"Cannot write {path}: its encoding, {encoding}, has no {fault.object[fault.start]!r}."
        ) from None
