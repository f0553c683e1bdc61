"""Make `.venv` and install the project into it, unless that is done. Used by `./run`."""

import fcntl
import hashlib
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"


def main(extra: str) -> int:
    # Written last, so that an interrupted installation is done again.
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    stamps = [VENV / f"installed-{name}" for name in (extra, "dev")]
    VENV.mkdir(exist_ok=True)
    with (VENV / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        python = VENV / "bin" / "python"
        if python.exists() and any(each.exists() and each.read_text() == wanted for each in stamps):
            return 0
        if not (python.exists() and (VENV / "bin" / "pip").exists()):
            if find_spec("ensurepip") is None:
                print(
                    "This Python cannot make a venv. Run: apt-get install python3-venv",
                    file=sys.stderr,
                )
                return 1
            print("Creating .venv ...", file=sys.stderr)
            subprocess.run([sys._base_executable, "-m", "venv", str(VENV)], check=True)  # type: ignore[attr-defined]
        print("Installing Python packages (a minute or two, once) ...", file=sys.stderr)
        project = f"{ROOT}[dev]" if extra == "dev" else str(ROOT)
        if code := _install([str(python), "-m", "pip", "install", "--editable", project]):
            return code
        stamps[0].write_text(wanted)
    return 0


def _install(command: list[str]) -> int:
    """Show pip's progress on one line, and all that it said if it fails."""
    said = []
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as pip:
        for line in pip.stdout or ():
            said.append(line)
            if sys.stderr.isatty():
                print(f"\r\033[K  {line.strip()[:70]}", end="", file=sys.stderr)
            elif line.startswith(("Collecting", "Installing collected")):
                print(".", end="", file=sys.stderr, flush=True)
    print(
        "\r\033[K" if sys.stderr.isatty() else "",
        end="" if sys.stderr.isatty() else "\n",
        file=sys.stderr,
    )
    if pip.returncode:
        print("".join(said[-30:]), file=sys.stderr)
    return pip.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
