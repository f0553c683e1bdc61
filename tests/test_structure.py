"""The shape of the source. `lint-imports` holds its layers."""

import ast
from collections import Counter, defaultdict

import pytest

from tests.parsing import PACKAGE, package_nodes

pytestmark = pytest.mark.quick

# A named tuple's own methods, IPython's hook, and the hook that the standard library's locks have.
OTHERS = {"_replace", "_asdict", "_fields", "_render_traceback_", "_at_fork_reinit", "_exit"}


def is_private(name):
    return name.startswith("_") and not name.startswith("__")


def test_no_package_is_too_large():
    lines = Counter()
    for path in package_nodes():
        lines[path.parts[0]] += (PACKAGE / path).read_text().count("\n")
    assert {name: count for name, count in lines.items() if count > 0.18 * lines.total()} == {}


def test_a_class_name_has_one_meaning():
    homes = defaultdict(list)
    for path, nodes in package_nodes().items():
        for node in nodes:
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].append(path.name)
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}


def test_no_file_uses_another_s_private_names():
    strays = []
    for path, nodes in package_nodes().items():
        functions = [node for node in nodes if isinstance(node, ast.FunctionDef)]
        defined = {each.name for each in functions if ast.unparse(each.body[-1]) != "..."}
        defined |= {
            n.target.id
            for n in nodes
            if isinstance(n, ast.AnnAssign) and isinstance(n.target, ast.Name)
        }
        defined |= {
            n.attr
            for n in nodes
            if isinstance(n, ast.Attribute)
            and isinstance(n.ctx, ast.Store)
            and ast.unparse(n.value) == "self"
        }
        used = {
            n.attr
            for n in nodes
            if isinstance(n, ast.Attribute) and ast.unparse(n.value) not in ("self", "super()")
        }
        used |= {alias.name for n in nodes if isinstance(n, ast.ImportFrom) for alias in n.names}
        strays += [(path.name, name) for name in used - defined - OTHERS if is_private(name)]
    assert not strays
