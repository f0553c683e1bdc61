"""The editor's widget. static/editor.js draws it."""

from collections.abc import Callable
from pathlib import PurePath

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
    disabled = traitlets.Bool().tag(sync=True)
    files = traitlets.Any(()).tag(sync=True)
    marks = traitlets.Dict().tag(sync=True)
    listing = traitlets.Dict().tag(sync=True)
    """These two are made in gutter.py."""

    def __init__(self, source: str, can_edit: bool, save: Callable[[], None]) -> None:
        super().__init__(value=source, disabled=not can_edit)
        self.on_msg(lambda *_: save())

    def list_files(self, name: str, documents: Documents, state: State) -> None:
        """`saved` is None where there is no file."""
        path = documents.path
        title = PurePath(path).name if path else name if documents.has_source else "no source"
        saved = None if documents.is_gone else documents.source
        files: list[object] = [{"key": MAIN, "title": title, "path": path, "saved": saved}]
        for path, saved in (dict.fromkeys(state.edits) | documents.includes).items():
            if saved is not None or path in state.edits:
                files.append(
                    {"key": path, "title": PurePath(path).name, "path": path, "saved": saved}
                )
        self.files = files
