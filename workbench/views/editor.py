"""The editor's widget. static/editor.js draws it."""

from collections import Counter
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

import anywidget
import traitlets

from workbench.exploring.documents import Documents
from workbench.exploring.state import State
from workbench.views import markup

MAIN = ""
"""The key of the main source. That of an include is its real path."""


class Editor(anywidget.AnyWidget):
    _esm = markup.static("codemirror.js") + markup.static("editor.js")

    value = traitlets.Unicode().tag(sync=True)
    """The main source."""
    edits = traitlets.Dict().tag(sync=True)
    """The includes that differ from their files."""
    shown = traitlets.Unicode().tag(sync=True)
    """The name of the listing. These three the page changes too."""
    asked = traitlets.Int().tag(sync=True)
    heard = traitlets.Int().tag(sync=True)
    """The page counts the user's changes, and the kernel repeats the count when it gets them."""
    disabled = traitlets.Bool().tag(sync=True)
    files = traitlets.Any(()).tag(sync=True)
    marks = traitlets.Dict().tag(sync=True)
    listing = traitlets.Dict().tag(sync=True)
    """These two are made in gutter.py."""

    def __init__(self, source: str, can_edit: bool, save: Callable[[Any], None]) -> None:
        """`save` is given the page's `source` and `edits`."""
        super().__init__(value=source, disabled=not can_edit)
        self.on_msg(lambda _editor, texts, _buffers: save(texts))
        traitlets.dlink((self, "asked"), (self, "heard"))

    def list_files(self, name: str, documents: Documents, state: State) -> None:
        """`saved` is None where there is no file."""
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
