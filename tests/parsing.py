"""The package's source, parsed once for the tests of its shape."""

import ast
from functools import cache

from tests.support import ROOT

PACKAGE = ROOT / "workbench"


@cache
def package_nodes():
    """All syntax nodes of each file, by its path inside the package."""
    return {
        path.relative_to(PACKAGE): list(ast.walk(ast.parse(path.read_text())))
        for path in PACKAGE.rglob("*.py")
    }
