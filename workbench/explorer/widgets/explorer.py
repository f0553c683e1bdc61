"""The explorer: a shader's source and settings, and what they lead to."""

import contextvars
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import ipywidgets as widgets
from markupsafe import Markup
from msgspec.structs import replace

from workbench.diagnosis.diagnosis import Diagnosis
from workbench.errors import ArgumentError, StoreError
from workbench.explorer.attempts import Attempt
from workbench.explorer.differences import AttemptDiff
from workbench.explorer.kept_work import WorkStore
from workbench.explorer.knobs import knobs_of
from workbench.explorer.saving import save_as
from workbench.explorer.script import python_for
from workbench.explorer.session import Session
from workbench.explorer.state import State
from workbench.explorer.subjects import Subject
from workbench.explorer.widgets import gutter, heading, panels, questions
from workbench.explorer.widgets.base import FIRST_RESULT_S, Prompt, View, error_html, row, tabs
from workbench.explorer.widgets.controls import TYPING_S, Controls
from workbench.explorer.widgets.editor import Editor
from workbench.explorer.widgets.history_page import HistoryPage, history_frame
from workbench.explorer.widgets.pane import HtmlPane
from workbench.explorer.widgets.report import export, write_explorer_report
from workbench.explorer.widgets.save_prompt import SavePrompt
from workbench.inspection.inspection import Inspection
from workbench.measure.measurement import Measurement
from workbench.results.result import DataFrame, make_frame
from workbench.runnables.shader import Shader
from workbench.system.files import user_path


class Explorer(View):
    """Made by `explore`. Its attributes give the last good result as ordinary objects."""

    def __init__(
        self,
        subject: Subject,
        state: State,
        choices: Mapping[Any, Iterable[Any]],
        store: WorkStore | None,
        watches: bool,
        saved: Callable[[], None] | None,
    ) -> None:
        super().__init__()
        self._context = contextvars.copy_context()
        session = Session(subject, state, store, self._changed, self._failed, saved)
        self._session, self._log = session, session.log
        self._marking, self._drawing = self._task_queue(), self._task_queue()
        self._revision = self._updates = 0
        self._scripted: tuple[State, Attempt | None] | None = None
        """The state and the good attempt that `_script` speaks of. It goes when they do."""
        self._controls = Controls(session, choices, self._guarded)
        self._saving = SavePrompt(session, lambda path: self.save_as(path, overwrite=True))
        can_edit = session.documents.has_source
        self._editor = Editor(
            state.source, can_edit, session.lock, self._guarded(self._saving.save), store
        )
        self._editor.observe(lambda change: self._typed(source=change.new), "value")
        self._editor.observe(lambda change: self._typed(edits=change.new), "edits")
        self._editor.observe(self._mark, "shown")
        self._heading, self._messages = HtmlPane().add_class("wb-grow"), HtmlPane()
        self._offer, self._script = Prompt(self._guarded), Prompt(self._guarded)
        self._pages = {title: HtmlPane() for title in panels.PANELS}
        self._history = HistoryPage(session, self._guarded, self._redraw)
        diagnosis, settings = HtmlPane(), self._controls.settings
        others = {"History": self._history, panels.DIAGNOSIS: diagnosis, "Settings": settings}
        self._tabs = tabs(self._pages | others)
        self._pages[panels.DIAGNOSIS] = diagnosis
        self._tabs.observe(self._redraw, "selected_index")
        self._stop = self._button("Stop", self.stop)
        self._diagnose = self._button("Diagnose", self.diagnose)
        self._reset = self._button("Reset all", self.reset)
        self._path = widgets.Text(f"{subject.recipe.name}-report.html", layout={"width": "220px"})
        actions = row(
            self._button("Pin as baseline", self._pin_or_say_why_not),
            self._reset,
            self._button("Show Python", self._show_python),
            self._button("Export report", lambda: export(self._prompt, session, self._path.value)),
            self._path,
        )
        if session.documents.path or not can_edit:  # Otherwise the editor has this button.
            actions.children = [self._button("Save as", self._saving.save_as), *actions.children]
        self._lay_out(
            self._offer,
            row(self._heading, self._diagnose, self._stop),
            self._editor,
            self._saving,
            self._controls.strip,
            actions,
            self._prompt,
            self._script,
            self._messages,
            self._tabs,
        )
        questions.offer_kept_work(self._offer, session)
        if watches:
            session.reload(session.documents.changes())
            session.watch(self._task_queue())
        else:
            session.change(lambda state: state)

    @property
    def controls(self) -> dict[Any, Any]:
        """The widget of each setting, by name; the editor is under "source"."""
        with self._session.lock:
            return self._controls.widgets | {"source": self._editor}

    @property
    def shader(self) -> Shader | None:
        return good.shader if (good := self._log.good) else None

    @property
    def measurement(self) -> Measurement | None:
        return good.measurement if (good := self._log.good) else None

    @property
    def inspections(self) -> list[Inspection]:
        """While no attempt has been good, those of the newest that compiled."""
        attempt = self._log.good or self._log.compiled
        return list(attempt.inspections) if attempt else []

    @property
    def diagnosis(self) -> Diagnosis | None:
        """That of the shader on screen. None until `diagnose` has ended, and after any change."""
        with self._session.lock:
            latest = None if self._session.runner.is_pending else self._log.latest
            return latest.diagnosis if latest else None

    @property
    def error(self) -> Exception | None:
        """Why the newest attempt failed, if it did."""
        return latest.error if (latest := self._log.latest) else None

    @property
    def frame(self) -> DataFrame:
        """The current timing."""
        return self.measurement.frame if self.measurement else make_frame([])

    @property
    def statistics(self) -> DataFrame:
        """The current summary, with a row for each target."""
        return make_frame(
            row for each in self.inspections for row in each.summary.to_dict("records")
        )

    @property
    def history(self) -> DataFrame:
        return history_frame(self._log.attempts.values())

    @property
    def has_unkept_work(self) -> bool:
        """Whether closing it would lose changes or attempts."""
        return self._session.autosave.has_unkept_work

    def wait(self, timeout_s: float | None = None, *, views: bool = True) -> bool:
        """Wait until the newest change has its result. False if the time ran out.

        With `views`, that includes the sanitizer's, and all that is drawn.
        """
        waits = [lambda left: self._session.wait(left, views)]
        if views:
            waits += [self._marking.wait, self._drawing.wait]
        return self._wait(timeout_s, waits)

    def stop(self) -> None:
        """End the attempt or the diagnosis that is running."""
        self._session.stop()

    def diagnose(self) -> None:
        """Start to diagnose the shader on screen. After `wait`, the result is in `diagnosis`."""
        self._session.diagnose()
        self._tabs.selected_index = self._tabs.titles.index(panels.DIAGNOSIS)

    def pin(self, attempt: int | None = None) -> None:
        """Make the newest attempt, or one in `history`, the baseline. It must have worked."""
        session = self._session
        with session.lock:
            if attempt is None and session.runner.is_pending:
                raise ArgumentError("The newest change has no result yet. Pin it once it has one.")
            session.pin(session.log.latest if attempt is None else session.log.numbered(attempt))

    def restore(self, attempt: int) -> None:
        """Bring back the source, the includes and the settings of an attempt in `history`."""
        self._session.restore(self._log.numbered(attempt))

    def reset(self) -> None:
        """Drop every value that was set by hand. A sweep's row gets its own back."""
        self._session.change(lambda state: replace(state, settings=self._session.subject.settings))

    def diff(self, before: int, after: int) -> AttemptDiff:
        """How two attempts in `history` differ."""
        return AttemptDiff(self._log.numbered(before), self._log.numbered(after))

    def resume(self) -> bool:
        """Take up the newest kept work on this shader. False if there is none."""
        if not self._session.autosave.offers:
            return False
        self._session.resume(self._session.autosave.offers[0])
        self._offer.dismiss()
        return True

    def save(self, *, overwrite: bool = False) -> list[Path]:
        """Write the edited files. One that has changed on disk meanwhile needs `overwrite`.

        So do the includes of a shader with no file, since the shader itself is then not written.
        """
        if self._session.documents.path is None and not overwrite:
            raise StoreError(
                "Nothing was written, since the shader has no file. Write it with save_as(path), "
                "or pass overwrite=True to write only the includes that you edited."
            )
        return self._session.save(overwrite)

    def save_as(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the shader on screen, with its values and edited includes, as one file."""
        path = user_path(path)
        if path.is_file() and not overwrite:
            raise StoreError(f"{path} exists. Pass overwrite=True to replace it.")
        return self._context.copy().run(save_as, self._session, path)

    def python(self) -> str:
        """Code that reproduces the current result, given the same `args` and `expect`."""
        return python_for(self._log.last_good())

    def report(self, path: str | os.PathLike[str]) -> Path:
        """Write the verdict and the current result, after the baseline if that is another."""
        return write_explorer_report(self._session, self._log.last_good(), user_path(path))

    def close(self) -> None:
        super().close()
        self._session.close()

    def _typed(self, **texts: Any) -> None:
        self._guarded(lambda: self._session.write(texts, TYPING_S))()

    def _changed(self) -> None:
        with self._session.lock:
            self._context.copy().run(self._guarded(self._follow))

    def _follow(self) -> None:
        """Bring the widgets up to date. What is slow to draw is drawn in the background."""
        session, editor, state = self._session, self._editor, self._session.state
        with editor.hold_sync():
            editor.value, editor.edits = state.source, state.edits
            editor.list_files(session.subject.recipe.name, session.documents, state)
        if self._revision != session.working.revision:
            self._revision = session.working.revision
            self._controls.follow_places(state)
            if self._open_tab() == "History":  # Resuming gives the attempts other numbers.
                self._redraw()
        shader = session.log.compiled.shader if session.log.compiled else session.subject.shader
        knobs = knobs_of(session.subject, shader, state)
        self._controls.follow(knobs, state)
        self._heading.show(heading.heading(session))
        self._messages.show(heading.messages(session, knobs))
        self._stop.disabled = not session.runner.activity
        self._diagnose.disabled = session.runner.wants_diagnosis or session.subject.enter is None
        self._reset.disabled = repr(state.settings) == repr(session.subject.settings)
        if self._scripted != (state, session.log.good):
            self._script.dismiss()
        self._saving.follow(state)
        if self._updates != session.log.updates:
            self._updates = session.log.updates
            self._mark()
        # Drawing a plot at each stage of a diagnosis would disturb its times on a CPU driver.
        if not (session.runner.is_pending or session.runner.stage):
            self._redraw()

    def _mark(self, _change: object = None) -> None:
        self._marking.submit(lambda _: gutter.mark(self._editor, self._session))

    def _redraw(self, _change: object = None) -> None:
        self._drawing.submit(self._draw)

    def _open_tab(self) -> str:
        return str(self._tabs.titles[self._tabs.selected_index or 0])

    def _draw(self, _superseded: object) -> None:
        """Draw the open tab, and no other."""
        title = self._open_tab()
        if title == "History":
            self._history.draw()
        elif title in self._pages:
            self._pages[title].show(panels.page(title, self._session))
        self._update_copies()

    def _pin_or_say_why_not(self) -> None:
        with self._session.lock:
            try:
                self.pin()
            except ArgumentError as refusal:
                self._scripted = self._session.state, self._log.good
                self._script.say(error_html(refusal))

    def _show_python(self) -> None:
        attempt = self._log.last_good()
        shown = panels.script(self._session, attempt)
        self._scripted = self._session.state, attempt
        self._script.say(shown)

    def _await_first_result(self) -> None:
        self.wait(FIRST_RESULT_S, views=False)

    def _static_html(self) -> Markup:
        return panels.static_html(self._session)
