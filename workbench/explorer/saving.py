"""Saving what an explorer shows as a file of its own, and what a plain save leaves out."""

import os
from pathlib import Path

from workbench.compiler.build import defines_of
from workbench.errors import ArgumentError, StoreError, WorkbenchError
from workbench.explorer import attempts
from workbench.explorer.attempts import Attempt
from workbench.explorer.documents import on_disk
from workbench.explorer.session import Session
from workbench.explorer.state import BUILD, CONSTANTS, DEFINES, GEOMETRY, PARAMETERS


def save_as(session: Session, path: Path) -> Path:
    """Write the newest state's shader, whether or not it has been tried. No other file changes."""
    attempt = Attempt(state=session.state, session_id=session.runner.session_id)
    with attempts.options_of(attempt.state):
        try:
            shader = attempts.compile_shader(session.subject, attempt)
        except WorkbenchError as fault:
            raise StoreError(
                f"{path} was not written, since the shader on screen does not compile: {fault}"
            ) from None
        if os.path.realpath(path) in attempt.includes.keys() - {session.documents.path}:
            raise ArgumentError(f"{shader.name} includes {path}. Choose another name.")
        written = shader.save(path)
    if os.path.realpath(path) == (own := session.documents.path):
        session.reload({own: on_disk(own)})  # It now has the values too.
    return written


def beyond_the_text(session: Session) -> list[str]:
    """The names of the values that the shader on screen has, and its files do not hold."""
    recipe, given = session.subject.recipe, session.subject.shader
    by_hand = session.state.values(DEFINES, PARAMETERS, CONSTANTS, GEOMETRY, BUILD)
    names = [*defines_of(recipe), *(recipe.parameters or ()), *map(str, by_hand)]
    if any(recipe.local_size):
        names.append("local_size")
    if given is not None:
        noted, values = recipe.preset.constants or {}, given.constants
        names += [
            each.name or f"constant_id {each.id}"
            for each in given.interface.constants
            if values[each.name or each.id] != noted.get(str(each.id), each.default)
        ]
    return list(dict.fromkeys(names))
