"""Make `.venv` and install the project into it, unless that is done. Used by `./run`.

uv installs where it can be had, and pip otherwise. Neither writes a lock file.
"""

import ast
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
PIP = [str(PYTHON), "-m", "pip"]
SYSTEM_SETTINGS = "/etc"

_INDEX_SETTINGS = {"index-url": "UV_INDEX_URL", "extra-index-url": "UV_EXTRA_INDEX_URL"}
_OTHER_SETTINGS = {
    "find-links": "UV_FIND_LINKS",
    "constraint": "UV_CONSTRAINT",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
}
"""pip's settings, each with the variable that means the same to uv."""


def main(extra: str) -> int:
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()

    def is_done(name: str) -> bool:
        stamp = VENV / f"installed-{name}"
        return PYTHON.exists() and stamp.exists() and stamp.read_text() == wanted

    VENV.mkdir(exist_ok=True)
    with (VENV / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if is_done(extra):
            return 0
        if not (is_done("dev") or (_make_venv() and _install(extra))):
            return 1
        # Python keeps the bytecode of what it imports, unless it is told not to, as in many
        # containers. The tests have it kept regardless.
        if sys.dont_write_bytecode and extra != "dev":
            _say("Compiling Python packages (once) ...")
            flags = ["-qq", "-j0", "-x", r"site-packages/.*/tests/"]
            folders = [VENV / "lib", ROOT / "workbench"]
            subprocess.run([PYTHON, "-W", "ignore", "-m", "compileall", *flags, *folders])
        # Written last, so that an interrupted installation is done again.
        (VENV / f"installed-{extra}").write_text(wanted)
    return 0


def _make_venv() -> bool:
    """Whether there is one afterwards. It has pip, for the extras that messages advise."""
    if PYTHON.exists() and (VENV / "bin" / "pip").exists():
        return True
    if find_spec("ensurepip") is None:
        _say("This Python cannot make a venv. Run: apt-get install python3-venv")
        return False
    _say("Creating .venv ...")
    return _run([sys._base_executable, "-m", "venv", str(VENV)])  # type: ignore[attr-defined]


def _install(extra: str) -> bool:
    _say("Installing Python packages (once) ...")
    project = f"{ROOT}[dev]" if extra == "dev" else str(ROOT)
    return _install_with_uv(project) or _run([*PIP, "install", "--editable", project])


def _install_with_uv(project: str) -> bool:
    """Whether it worked. The user's own uv is taken, or else pip fetches one into `.venv`."""
    settings = pip_settings(subprocess.check_output([*PIP, "config", "list"], text=True))
    if "no-index" in settings:  # uv has no variable for it, and local wheels install fast anyway.
        return False
    uv = shutil.which("uv") or str(VENV / "bin" / "uv")
    command = [uv, "pip", "install", "--python", str(PYTHON), "--editable", project]
    fetch = [*PIP, "install", "--only-binary", ":all:", "uv"]
    has_uv = Path(uv).exists() or _run(fetch, pip_variables(settings, os.environ))
    if has_uv and _run(command, uv_variables(settings, os.environ)):
        return True
    _say("Trying pip in place of uv ...")
    return False


def pip_settings(listing: str) -> dict[str, str]:
    """What holds for `pip install`, from the output of `pip config list`."""
    listed = dict(line.split("=", 1) for line in listing.splitlines() if "=" in line)
    return {
        key.removeprefix(section): ast.literal_eval(value)
        for section in ("global.", "install.", ":env:.")  # The last one wins.
        for key, value in listed.items()
        if key.startswith(section)
    }


def uv_variables(settings: Mapping[str, str], environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that give uv pip's `settings`, which it does not read. Its own come first."""
    names = dict(_OTHER_SETTINGS)
    # Like pip, trust the system's certificates.
    variables = {"UV_SYSTEM_CERTS": "true"}
    if not _uv_has_an_index(environment):
        names |= _INDEX_SETTINGS
        variables["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # pip's: the best of all indexes.
    for setting, name in names.items():
        if value := settings.get(setting):
            separator = "," if setting == "find-links" else " "
            variables[name] = separator.join(value.split())
    return {name: value for name, value in variables.items() if name not in environment}


def pip_variables(settings: Mapping[str, str], environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that let pip fetch uv from an index that was named to uv alone."""
    index = environment.get("UV_DEFAULT_INDEX") or environment.get("UV_INDEX_URL")
    return {"PIP_INDEX_URL": index} if index and "index-url" not in settings else {}


def _uv_has_an_index(environment: Mapping[str, str]) -> bool:
    """Whether the user has named an index to uv, in a variable or in a file of settings."""
    if any(name in environment for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX")):
        return True
    home = environment.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    folders = [home, *environment.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":"), SYSTEM_SETTINGS]
    files = [Path(folder, "uv/uv.toml") for folder in folders]
    files.append(Path(environment.get("UV_CONFIG_FILE", "")))
    return any(file.is_file() and "index" in file.read_text() for file in files)


def _run(command: list[str], variables: Mapping[str, str] | None = None) -> bool:
    """Whether an installer succeeded. Its progress is shown on one line, and its end on failure."""
    said = []
    with subprocess.Popen(
        command,
        env={**os.environ, **(variables or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as installer:
        for line in installer.stdout or ():
            said.append(line)
            if sys.stderr.isatty():
                _say(f"\r\033[K  {line.strip()[:70]}", end="")
    if sys.stderr.isatty():
        _say("\r\033[K", end="")
    if installer.returncode:
        _say("".join(said[-30:]))
    return installer.returncode == 0


def _say(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
