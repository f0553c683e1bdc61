"""Fixtures for the tests of the explorer and its files."""

import pytest
from markupsafe import Markup

import workbench as wb
from tests.support import source, write
from workbench.views import figures

MAIN = source('#include "size.h"\nlayout(local_size_x = SIZE) in; void main() {}')


@pytest.fixture
def undrawn(monkeypatch):
    """For tests that look at no plot. Drawing one takes longer than an attempt does."""
    monkeypatch.setattr(figures, "svg", lambda *_, **__: Markup())


@pytest.fixture
def opened(undrawn):
    """Opens explorers, and closes them after the test."""
    views = []

    def explore(*given, **named):
        views.append(wb.explore(*given, **{"targets": ()} | named))
        views[-1].wait(views=False)
        return views[-1]

    yield explore
    for each in views:
        each.close()


@pytest.fixture
def files(tmp_path):
    write(tmp_path, {"a.comp": MAIN, "size.h": "#define SIZE 2\n"})
    return tmp_path / "a.comp", tmp_path / "size.h"


def edit(view, path, text):
    view.controls["source"].set_state({"edits": {str(path): text}})
    view.wait(views=False)
