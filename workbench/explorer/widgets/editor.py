"""The editor's widget. static/editor.js draws it."""

import os
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import PurePath
from typing import Any

import ipywidgets as widgets
import traitlets

from workbench.explorer.documents import Documents
from workbench.explorer.kept_work import WorkStore
from workbench.explorer.state import State
from workbench.explorer.widgets.scripts import PageScript, static_file

MAIN = ""
"""The key of the main source. That of an include is its real path."""


class _EditorScript(PageScript):
    _esm = "".join(map(static_file, ["codemirror.js", "drafts.js", "editor.js"]))


class Editor(widgets.VBox):
    """Holds the texts and their marks. Its one child is the script that draws them."""

    value = traitlets.Unicode().tag(sync=True)
    """The main source."""
    edits = traitlets.Dict().tag(sync=True)
    """The includes that differ from their files."""
    heard = traitlets.Float().tag(sync=True)
    """The id of the page's last message. The page changes the texts by messages alone."""
    shown = traitlets.Unicode().tag(sync=True)
    """The name of the listing."""
    disabled = traitlets.Bool().tag(sync=True)
    files = traitlets.Any(()).tag(sync=True)
    marks = traitlets.Dict().tag(sync=True)
    listing = traitlets.Dict().tag(sync=True)
    """`marks` and `listing` are made in gutter.py."""
    draft_names = traitlets.List(traitlets.Unicode()).tag(sync=True)
    """The browser stores text that the kernel has not got under these names. It offers that text
    to a later editor in the same notebook that has any of them."""

    def __init__(
        self,
        source: str,
        can_edit: bool,
        lock: AbstractContextManager[Any],
        save: Callable[[], None],
        store: WorkStore | None,
    ) -> None:
        """Whoever sets a synchronised trait holds `lock`."""
        names = _draft_names(store) if store and can_edit else []
        super().__init__(value=source, disabled=not can_edit, draft_names=names)
        self.children = [_EditorScript(self)]
        self._lock, self._save = lock, save
        self.on_msg(lambda _editor, message, _buffers: self._receive(message))

    def _receive(self, message: dict[str, Any]) -> None:
        """Act on a message from the page. The answer goes out with all that it has changed."""
        with self._lock, self.hold_sync():
            if message.get("key") == MAIN:
                self.value = message["text"]
            elif "key" in message:
                self.edits = self.edits | {message["key"]: message["text"]}
            elif "save" in message:
                self._save()
            self.heard = message["id"]

    def list_files(self, name: str, documents: Documents, state: State) -> None:
        """Set `files`, which the page has a tab for. `saved` is None where there is no file."""
        path = documents.path
        title = PurePath(path).name if path else name if documents.has_source else "no source"
        saved = None if documents.is_gone else documents.source
        files: list[object] = [{"key": MAIN, "title": title, "path": path, "saved": saved}]
        known = dict.fromkeys(state.edits) | documents.includes
        listed = [PurePath(p) for p, text in known.items() if text is not None or p in state.edits]
        names = Counter([title, *(each.name for each in listed)])
        for each in listed:
            title = each.name if names[each.name] == 1 else f"{each.parent.name}/{each.name}"
            key = str(each)
            files.append({"key": key, "title": title, "path": key, "saved": known[key]})
        self.files = files


def _draft_names(store: WorkStore) -> list[str]:
    """The editor's `draft_names`. Shaders share one if each is offered the other's kept work."""
    place, identity = os.path.realpath(store.folder.parent), store.identity
    if identity.path:
        return [f"{place} file {identity.path}"]
    names = [f"{place} source {identity.digest}"]
    if identity.cell:
        names.append(f"{place} cell {identity.cell}")
    return names
