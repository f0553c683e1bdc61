"""uv installs from where the user has told pip to, unless uv has been told itself."""

import os
import subprocess
import sys

import pytest

from scripts.environment import pip_settings, pip_variables, uv_variables
from tests.support import write

pytestmark = pytest.mark.quick

FILE = """
[global]
index-url = file:///global
extra-index-url =
    file:///one
    file:///two
find-links = /wheels /more
cert = /company.pem
[install]
index-url = file:///install
"""
PIPS = {"index-url": "file:///pips", "cert": "/company.pem"}


def test_pip_s_settings_reach_uv_with_pip_s_precedence(tmp_path):
    write(tmp_path, {"pip.conf": FILE})
    own = {"PIP_CONFIG_FILE": str(tmp_path / "pip.conf"), "PIP_CERT": "/mine.pem"}
    others = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    command = [sys.executable, "-m", "pip", "config", "list"]
    settings = pip_settings(subprocess.check_output(command, env=others | own, text=True))
    variables = uv_variables(settings, {"XDG_CONFIG_HOME": str(tmp_path)})
    assert variables["UV_FIND_LINKS"] == "/wheels,/more"
    assert variables["SSL_CERT_FILE"] == "/mine.pem"
    assert settings["index-url"] == "file:///install"
    assert settings["extra-index-url"].split() == ["file:///one", "file:///two"]


def test_an_index_that_is_named_to_uv_comes_first(tmp_path, monkeypatch):
    monkeypatch.setattr("scripts.environment.SYSTEM_SETTINGS", tmp_path)
    home = {"XDG_CONFIG_HOME": str(tmp_path), "XDG_CONFIG_DIRS": str(tmp_path)}
    assert uv_variables(PIPS, home)["UV_INDEX_URL"] == "file:///pips"
    assert "UV_INDEX_URL" not in uv_variables(PIPS, home | {"UV_DEFAULT_INDEX": "file:///uvs"})
    assert "SSL_CERT_FILE" not in uv_variables(PIPS, home | {"SSL_CERT_FILE": "/uvs.pem"})
    write(tmp_path, {"uv/uv.toml": '[[index]]\nurl = "file:///uvs"'})
    assert "UV_INDEX_URL" not in uv_variables(PIPS, home)


def test_uv_itself_is_fetched_from_its_index_if_pip_has_none():
    named = {"UV_DEFAULT_INDEX": "file:///uvs"}
    assert pip_variables({}, named) == {"PIP_INDEX_URL": "file:///uvs"}
    assert pip_variables(PIPS, named) == pip_variables({}, {}) == {}
