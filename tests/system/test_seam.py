"""Nothing outside workbench/system depends on the operating system."""

import ast
import re

import pytest

from tests.support import ROOT

MODULES = {"fcntl", "grp", "mmap", "msvcrt", "platform", "pty", "pwd", "resource", "select"}
MODULES |= {"selectors", "signal", "termios", "tty", "winreg"}
PORTABLE_IN_OS = re.compile(
    "path|environ|getenv|PathLike|fs(path|encode|decode|tat)|devnull|pathsep|sep|strerror|urandom|"
    "getpid|getcwd|chdir|listdir|scandir|walk|makedirs|mkdir|rmdir|stat|stat_result|access|utime|"
    "unlink|remove|rename|replace|open|close|read|write|dup2?|set_inheritable|[RWX]_OK|SEEK_.*|"
    "O_(RDONLY|WRONLY|RDWR|CREAT|EXCL|APPEND|TRUNC)|DirEntry|_exit"
)
NAMES = re.compile(
    r"sys\.platform|\.(CDLL|RTLD_\w+|AF_UNIX|chmod|symlink_to|hardlink_to|st_[ug]id)$|"
    r"^(pass_fds|start_new_session|preexec_fn|process_group)=|dlopen\(None"
)
TEXTS = re.compile(
    r"^/(proc|sys|usr|etc|bin|dev|tmp|opt)\b|^(LD|DYLD|XDG|MALLOC)_[A-Z_]+$|\.(so|dylib|dll)\b"
)
# These name the files of another machine, and those of Mesa, which is a Linux program anywhere.
OTHERS_FILES = ("device/remote/", "toolchain/mesa")


def dependences(source, with_texts=True):
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from MODULES.intersection(each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module in (*MODULES, "os"):
            yield node.module
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "os":
            if not PORTABLE_IN_OS.fullmatch(node.attr):
                yield f"os.{node.attr}"
        elif isinstance(node, ast.Constant) and with_texts and node not in docstrings:
            if isinstance(node.value, str) and TEXTS.search(node.value):
                yield node.value
        elif NAMES.search(name := name_of(node)):
            yield name


def name_of(node):
    if isinstance(node, ast.Attribute):
        return f"{getattr(node.value, 'id', '')}.{node.attr}"
    if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "dlopen":
        return ast.unparse(node)
    return f"{node.arg}=" if isinstance(node, ast.keyword) else ""


def test_only_the_package_system_depends_on_the_operating_system():
    found = []
    for path in (ROOT / "workbench").rglob("*.py"):
        name = path.relative_to(ROOT / "workbench").as_posix()
        if not name.startswith("system/"):
            with_texts = not name.startswith(OTHERS_FILES)
            found += [(name, each) for each in dependences(path.read_text(), with_texts)]
    assert found == []


@pytest.mark.quick
@pytest.mark.parametrize(
    "source",
    [
        "import fcntl",
        "from signal import SIGKILL",
        "os.killpg(0, 9)",
        "sys.platform == 'linux'",
        "Popen(words, pass_fds=[3])",
        "open(f'/proc/{pid}/exe')",
        "ffi.dlopen('libvulkan.so.1')",
        "ffi.dlopen(None)",
        "os.environ['LD_PRELOAD']",
        "link.symlink_to(target)",
    ],
)
def test_a_dependence_is_noticed(source):
    assert len(list(dependences(source))) == 1
