"""Where the workbench keeps and finds its own files."""

import os
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from workbench.system.files import working_folder

_APPLICATION = "shader-workbench"
PACKAGE = Path(__file__).resolve().parent.parent


def cache_dir() -> Path:
    """The folder of everything that can be fetched, built or measured again."""
    named = os.environ.get("WORKBENCH_CACHE_DIR")
    return _joined(working_folder(), named) if named else _default_cache_dir()


_joined = cache(Path)


@cache
def _default_cache_dir() -> Path:
    import platformdirs  # Slow to import, and workers never ask.

    return platformdirs.user_cache_path(_APPLICATION)


def config_dir() -> Path:
    import platformdirs

    return platformdirs.user_config_path(_APPLICATION)


def with_data_dir(folder: Path, given: Mapping[str, str]) -> dict[str, str]:
    """The environment in which programs look for shared data, such as layers, in `folder` first."""
    others = given.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share"
    return {**given, "XDG_DATA_DIRS": f"{folder}:{others}"}


def import_path() -> list[str]:
    """`sys.path` for another Python that is to import this package.

    The working folder stays off it, since a user's `random.py` must not be imported. If this
    package is in it, it keeps its place, or another copy that is installed would come first.
    """
    here, home = Path(working_folder()), PACKAGE.parent
    folders = [here / each for each in sys.path]
    return [str(each) for each in (*folders, home) if each != here or each == home]


def from_wheel() -> bool:
    return (PACKAGE / "_data").is_dir()


def bundled(folder: str) -> Path:
    """The "shaders" or "notebooks" folder, in a wheel or in a checkout."""
    return (PACKAGE / "_data" if from_wheel() else PACKAGE.parent) / folder
