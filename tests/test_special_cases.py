"""Each vendor's and each runtime's special cases stay behind their seams."""

import ast
import re

import pytest

from tests.parsing import package_nodes

pytestmark = pytest.mark.quick

DRIVERS = re.compile(
    r"\b(amd|radv|nvidia|nvk|intel|adreno|turnip|mali|panvk|apple|moltenvk|llvmpipe|lavapipe|swiftshader)\b",
    re.IGNORECASE,
)
DRIVERS_SEAMS = ("device/quirks.py", "device/remote/sensors.py", "inspection/vendors/")
RUNTIMES = re.compile(r"GGML_|llama\.cpp|ncnn|wgpu", re.IGNORECASE)


def nodes_outside(*seams):
    for path, nodes in package_nodes().items():
        if not path.as_posix().startswith(seams):
            yield path.as_posix(), nodes


def is_test(node):
    is_prefix = isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "startswith"
    return is_prefix or isinstance(node, ast.Compare)


def test_no_other_file_tests_for_a_vendor_or_a_driver():
    # Costs by line are read from AMD's listings alone.
    found = [
        (name, ast.unparse(node))
        for name, nodes in nodes_outside(*DRIVERS_SEAMS, "inspection/lines/")
        for node in filter(is_test, nodes)
        if DRIVERS.search(ast.unparse(node))
    ]
    assert found == []


def test_no_other_file_knows_a_runtime():
    found = []
    for name, nodes in nodes_outside("captures/runtimes.py"):
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        texts = (n.value for n in nodes if isinstance(n, ast.Constant) and n not in docstrings)
        found += [(name, each) for each in texts if RUNTIMES.search(str(each))]
    assert found == []
