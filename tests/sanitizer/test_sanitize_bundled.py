"""The bundled shaders are sound, and stop being so in just the way that they are changed."""

import pytest

import workbench as wb
from tests.support import ROOT, for_this_device, slow, write

pytestmark = pytest.mark.usefixtures("lavapipe")

SIZES = {
    "saxpy": {"n": 1001},
    "sum": {"n": 5001},
    "transpose": {"rows": 37, "columns": 45},
    "softmax": {"rows": 5, "columns": 1100},
    "matmul": {"m": 37, "n": 45, "k": 35},
    "matmul_half": {"m": 37, "n": 45, "k": 67},
    "scan": {"n": 9001},
    "convolve": {"height": 21, "width": 19},
    "matvec_q4": {"rows": 37, "columns": 35 * 32},
    "attention": {"queries": 37, "keys": 45, "dim": 16},
}
OPERATORS = {
    variant.rpartition("/")[2]: name
    for name in SIZES
    for variant in wb.registry.operator(name).frame["shader"]
}
SLOW = (
    "matmul_blocked",
    "matmul_pipelined",
    "matmul_half_cooperative",
    "matmul_half_pipelined",
    "convolve_rows",
    "scan_subgroup",
    "scan_lookback",
    "attention_cooperative",
)

# The file, the line, its text and what replaces that; then a finding's kind, variable and lines.
CHANGES = [
    ("saxpy", 16, "< n", "<= n", "out_of_bounds", "y", {16}),
    ("saxpy_vec4", 17, "< n", "<= n", "out_of_bounds", "y", {17}),
    ("reduce_tree", 13, "< n", "<= n", "out_of_bounds", "x", {13}),
    ("reduce_tree", 16, "barrier();", "", "race", "partial", {14, 17}),
    ("reduce_subgroup", 24, "< n % 4", "<= n % 4", "out_of_bounds", "x", {24}),
    ("reduce_subgroup:workgroup.glsl", 10, "barrier();", "", "race", "per_subgroup", {20}),
    ("transpose_naive", 11, "row < rows", "row <= rows", "out_of_bounds", "x", {11}),
    ("transpose_tiled", 21, "rows - 1", "rows", "out_of_bounds", "x", {22}),
    ("transpose_tiled", 24, "barrier();", "", "race", "tile", {22, 27}),
    ("softmax_naive", 11, ">= rows", "> rows", "out_of_bounds", "y", {15}),
    ("softmax_registers", 41, "i < end", "i <= end + 3", "out_of_bounds", "y", {41}),
    ("softmax_registers:workgroup.glsl", 8, "barrier();", "", "race", "per_subgroup", {20, 21}),
    ("matmul_naive", 12, "row >= m", "row > m", "out_of_bounds", "c", {15}),
    ("matmul_tiled", 20, "row < m", "row <= m", "out_of_bounds", "a", {20}),
    ("matmul_tiled", 22, "barrier();", "", "race", "tile_a", {20, 23}),
    ("matmul_tiled", 24, "barrier();", "", "race", "tile_b", {21, 23}),
    ("matmul_blocked", 89, "barrier();", "", "race", "tile_b", {68, 77}),
    ("matmul_blocked", 100, "row < m", "row <= m", "out_of_bounds", "c", {100}),
    ("matmul_half_naive", 12, "row >= m", "row > m", "out_of_bounds", "c", {15}),
    ("matmul_half_cooperative", 95, "barrier();", "", "race", "edge", {94, 98}),
    ("matmul_half_cooperative", 98, "row < m", "row <= m", "out_of_bounds", "c", {98}),
    ("matmul_half_cooperative", 100, "barrier();", "", "race", "edge", {94, 98}),
    ("matmul_half_cooperative", 112, "barrier()", "", "race", "tile_a", {116, 131}),
    ("matmul_half_cooperative", 119, "barrier();", "", "race", "tile_b", {117, 126}),
    ("scan_shared", 16, "barrier();", "", "race", "line", {17, 20}),
    ("scan_shared", 18, "barrier();", "", "race", "line", {17, 20}),
    ("scan_shared", 39, "i < end", "i <= end", "out_of_bounds", "y", {39}),
    ("scan_subgroup", 20, "barrier();", "", "race", "per_subgroup", {21, 25}),
    ("scan_subgroup", 22, "barrier();", "", "race", "per_subgroup", {21, 25}),
    ("scan_subgroup", 67, "i < n", "i <= n", "out_of_bounds", "y", {67}),
    ("convolve_naive", 14, "(at, last)", "(at, last + 1)", "out_of_bounds", "filtered", {19}),
    ("convolve_rows", 29, "<= last.y", "<= last.y + 1", "out_of_bounds", "filtered", {29}),
    ("convolve_shuffled", 49, "<= last.y", "<= last.y + 1", "out_of_bounds", "filtered", {50}),
    ("transpose_ordered", 32, "barrier();", "", "race", "tile", {30, 35}),
    ("transpose_ordered", 35, "row < rows", "row <= rows", "out_of_bounds", "y", {35}),
    ("scan_lookback", 110, "barrier();", "", "race", "before_tile", {108, 111}),
    ("matvec_q4_naive", 15, ">= rows", "> rows", "out_of_bounds", "y", {27}),
    ("matvec_q4_blocked", 44, "barrier();", "", "race", "piece", {45, 66}),
    ("attention_naive", 18, ">= queries", "> queries", "out_of_bounds", "o", {34}),
    ("attention_cooperative", 205, "barrier();", "", "race", "tiles", {103, 163}),
    ("matmul_half_pipelined", 144, "row < m", "row <= m", "out_of_bounds", "c", {157}),
]
INTO_THE_NEXT_ROW = {
    ("transpose_naive", 11),
    ("softmax_registers", 41),
    ("transpose_ordered", 35),
    ("attention_naive", 18),
}
"""These changes also write what another workgroup writes."""


def case(value, subject):
    return pytest.param(value, marks=[slow] if subject.partition(":")[0] in SLOW else [])


def sanitized(name, shader):
    shader = for_this_device(shader)
    if shader.name == "matmul_blocked":
        shader = shader.configure({"BM": 16, "BN": 16, "TM": 4, "TN": 4})
    operator = wb.registry.operator(OPERATORS[name])
    return operator.sanitize(**operator.sample(**SIZES[operator.name]), shader=shader)


@pytest.mark.parametrize("name", [case(each, each) for each in OPERATORS])
def test_a_bundled_shader_gives_no_finding(name):
    result = sanitized(name, wb.registry[f"workbench/{name}"])
    assert result.frame.empty and not result.unchecked, result


@slow
@pytest.mark.parametrize("name", ["matmul_pipelined", "matmul_half_pipelined"])
def test_the_aligned_loop_of_a_pipelined_matmul_gives_no_finding(name):
    op, shader = wb.registry.operator(OPERATORS[name]), wb.registry[name]
    result = op.sanitize(**op.sample(m=37, n=40, k=64), shader=for_this_device(shader))
    assert result.frame.empty and not result.unchecked, result


@pytest.mark.parametrize(
    "change",
    [case(each, each[0]) for each in CHANGES],
    ids=lambda change: f"{change[0]}-{change[1]}",
)
def test_a_removed_barrier_or_a_loosened_bound_is_found_at_its_line(change, tmp_path):
    subject, line, old, new, kind, variable, lines = change
    name, _, file = subject.partition(":")
    texts = {
        each: (ROOT / "shaders" / each).read_text() for each in (f"{name}.comp", "workgroup.glsl")
    }
    rows = texts[file := file or f"{name}.comp"].split("\n")
    assert old in rows[line - 1]
    rows[line - 1] = rows[line - 1].replace(old, new, 1)
    write(tmp_path, texts | {file: "\n".join(rows)})
    frame = sanitized(name, wb.load(tmp_path / f"{name}.comp")).frame
    assert set(frame["kind"]) == ({kind, "race"} if (name, line) in INTO_THE_NEXT_ROW else {kind})
    frame = frame[frame["kind"] == kind]
    own = frame[(frame["variable"] == variable) & (frame["file"] == str(tmp_path / file))]
    assert lines in [set(row.dropna()) for _, row in own[["line", "other_line"]].iterrows()]
