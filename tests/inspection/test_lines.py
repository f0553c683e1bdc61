"""Costs by source line, on shaders whose costly line is known by construction."""

import re

import pytest

import workbench as wb
from tests.support import glsl, hungry, kernel, source, write

AMD = ["amd-polaris10", "amd-vega10", "amd-navi21", "amd-navi31", "amd-gfx1201"]
WORK = ["alu", "load", "store", "shared", "scratch"]
BUFFERS = "layout(binding = 0) readonly buffer X { float x[]; };\nlayout(binding = 1) buffer Y { float y[]; };"
SINES = "sin(" * 20 + "v" + ")" * 20
BODY = f"""float v = x[i];
for (uint k = 0; k < uint(x[0]); k++) {{
    v += x[i + k * 64u];
    v = {SINES};
}}
y[i] = v;"""

pytestmark = pytest.mark.usefixtures("radv")


def row_with(lines, text):
    (index,) = lines.index[lines["source"].str.contains(text, regex=False)]
    return lines.loc[index]


def costliest(lines):
    return lines.loc[lines["instructions"].idxmax()]


def spilling_in_its_second_loop():
    """With the numbers of that loop's first and last lines."""
    each = range(70)
    lines = [
        "layout(local_size_x = 256) in; layout(binding = 0) buffer A { vec4 a[]; };",
        "void main() { uint g = gl_GlobalInvocationID.x; vec4 v[70];",
        "for (int k = 0; k < int(a[1].x); k++) a[g + k] *= 2.0;",
        "for (int k = 0; k < int(a[0].x); k++) {",
        *(f"v[{i}] = a[g + {i * 1024}];" for i in each),
        *(f"a[g * k + {i * 512}] = v[{i}] * v[{(i + 1) % 70}];" for i in each),
        "}}",
    ]
    return glsl("\n".join(lines)), 5, 145


@pytest.mark.parametrize("name", AMD)
def test_each_cost_is_on_its_line(name):
    found = kernel(BUFFERS, BODY).inspect(name)
    lines = found.lines
    assert costliest(lines)["source"].strip() == f"v = {SINES};"
    assert costliest(lines)["alu"] >= 20
    assert lines["clocks"].sum() > lines["instructions"].sum()
    assert (row_with(lines, "v += x")["load"], row_with(lines, "y[i] = v")["store"]) == (1, 1)
    assert row_with(lines, "#version")["instructions"] == 0
    (loop,) = found.loops.itertuples()
    assert (loop.first_line, loop.last_line) == (row_with(lines, "for (")["line"], 10)
    assert (loop.load, loop.store, loop.unrolled) == (1, 0, False)


@pytest.mark.parametrize(
    "shader", ["matmul_blocked", "softmax_naive", "softmax_registers", "reduce_tree", "scan_shared"]
)
# Target by target, so that each is opened once.
@pytest.mark.parametrize("name", ["amd-vega10", "amd-navi21", "amd-gfx1201"])
def test_the_figures_are_the_ordinary_build_s_and_most_have_a_line(shader, name):
    found = wb.registry[shader].inspect(name)
    lines, reported = found.lines, found.statistics.set_index("name")["value"]
    assert lines["instructions"].sum() == reported["Instructions"]
    assert reported["Pre-Sched VGPRs"] - 2 <= lines["live_registers"].max() <= reported["VGPRs"]
    for kind in ("alu", "load", "store", "shared"):
        assert lines[kind].sum() == found.blocks[kind].sum()
    assert lines["source"].iloc[-1] == "(unattributed)"
    assert lines[WORK].iloc[-1].sum() <= 0.15 * lines[WORK].sum(axis=None)


def most_live_in(code):
    """In a run of loads and additions, each of which writes its first operand."""
    live, most = set(), 0
    for text in reversed(code):
        reads = set()
        for part in text.split(" :: "):
            ranges = re.findall(r"\bv\[?(\d+)(?::(\d+))?", part)
            written, *read = (set(range(int(a), int(b or a) + 1)) for a, b in ranges)
            most, live, reads = max(most, len(live | written)), live - written, reads.union(*read)
        live |= reads
    return most


@pytest.mark.parametrize("name, lanes", [("amd-navi21", 64), ("amd-navi31", 32)])
def test_live_registers_are_those_of_the_assembly_where_loads_are_moved_up(name, lanes):
    body = """s[i] = x[i]; barrier(); if (gl_LocalInvocationID.x != 0) return; float a = 0;
    for (int k = 0; k < 64; k++) a += s[k];
    y[0] = a;"""
    found = (
        kernel(BUFFERS + "shared float s[64];", body).specialize(subgroup_size=lanes).inspect(name)
    )
    code = found.instructions["text"]
    summing = list(code[code.str.match(r"ds_(read|load)|v_(dual_)?add_f32")])
    assert row_with(found.lines, "a += s")["live_registers"] == most_live_in(summing) > 16


@pytest.mark.parametrize("name", AMD)
def test_a_finding_names_the_loop_that_spills(name):
    shader, first, last = spilling_in_its_second_loop()
    found = shader.specialize(subgroup_size=64).inspect(name)
    total, loops = found.summary["spills"][0], found.loops.set_index("first_line")
    assert found.lines["spills"].sum() == total > 0
    assert loops["spills"][4] == 0
    finding = wb.explain(found).frame.set_index("kind").loc["spills"]
    where = f"{loops['spills'][first]} of them in the loop at lines {first} to {last}"
    assert f"{total} spills, {where}; live registers peak at " in finding["finding"]
    assert finding["line"] == first
    assert wb.annotate(found).assembly is not None


def test_lines_are_given_where_the_debug_build_spills_other_values():
    found = glsl(hungry(60).replace(";", ";\n")).specialize(local_size=1024).inspect("amd-navi31")
    assert found.lines["spills"].sum() == found.summary["spills"][0] > 0


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_an_include_has_its_own_lines(tmp_path, ending):
    main = f'#include "lib/costly.glsl"\n{BUFFERS}\nlayout(local_size_x = 64) in; void main() {{\ny[0] = costly(x[gl_GlobalInvocationID.x]);\n}}'
    header = f"// A comment.\n\nfloat costly(float v) {{\n    return {SINES};\n}}\n"
    files = {"main.comp": source(main, "GOOGLE_include_directive"), "lib/costly.glsl": header}
    write(tmp_path, {name: text.replace("\n", ending) for name, text in files.items()})
    lines = wb.load(tmp_path / "main.comp").inspect("amd-navi21").lines
    assert costliest(lines)[["file", "line"]].tolist() == [str(tmp_path / "lib/costly.glsl"), 4]
    assert row_with(lines, "y[0] =")[["line", "load", "store"]].tolist() == [7, 1, 1]


def test_a_template_has_its_own_lines():
    body = "void main() {\nfloat v = x[gl_GlobalInvocationID.x];\n$if ROUNDS == 0:\n  v = 0.0;\n$for n in range(ROUNDS):\n  v = sin(v + ${n}.5);\ny[0] = v;\n}"
    lines = glsl(f"{BUFFERS}\n{body}", parameters={"ROUNDS": 12}).inspect("amd-navi21").lines
    assert costliest(lines)[["line", "source"]].tolist() == [9, "  v = sin(v + ${n}.5);"]
    assert row_with(lines, "y[0] = v")[["line", "store"]].tolist() == [10, 1]


def test_a_diff_says_which_lines_gained():
    before = kernel(BUFFERS, BODY)
    after = kernel(BUFFERS, "// Moved down.\n" + BODY.replace("y[i] = v;", f"y[i] = {SINES};"))
    found = wb.diff(before, after, "amd-navi21")
    first = found.lines.iloc[0]
    assert (first["source"], first["line_before"], first["line"]) == (f"y[i] = {SINES};", 12, 13)
    assert first["instructions"] >= 20
    assert not found.lines["source"].str.contains("v = sin").any()
    assert f":13: +{first['instructions']} instructions" in repr(found)


def test_annotated_source_assembly_and_plot():
    found = kernel(BUFFERS, BODY + " // <b>bold</b>").inspect("amd-navi21")
    annotated = wb.annotate(found)
    page = annotated._repr_html_()
    assert "<svg" in page
    assert "&lt;b&gt;bold" in page
    heading = ""
    for line in annotated.assembly.splitlines():
        heading = line if line.startswith(";") else heading
        assert "v_sin" not in line or ":10: v = sin(" in heading
    assert annotated.assembly.count("v_sin") == 20
    heights = [bar.get_height() for bar in wb.plot_live_registers(found).patches]
    assert max(heights) == found.lines["live_registers"].max()


def test_lines_are_stored_with_an_inspection_but_not_made_for_a_survey(tmp_path):
    history, found = wb.History(tmp_path / "h.sqlite"), kernel(BUFFERS, BODY).inspect("amd-navi21")
    assert history[history.add(found)].lines.equals(found.lines)
    survey = history[history.add(wb.inspect(found.shader, "amd-navi21"))]
    with pytest.raises(wb.UnsupportedError, match="not stored"):
        _ = survey.inspections["shader", "amd-navi21"].lines


def test_refusals_name_their_cause(adreno, saxpy, tmp_path):
    with pytest.raises(wb.UnsupportedError, match="Only the AMD targets"):
        _ = saxpy.inspect(adreno).lines
    (tmp_path / "bare.spv").write_bytes(saxpy.spirv)
    with pytest.raises(wb.UnsupportedError, match="no line information"):
        _ = wb.load(tmp_path / "bare.spv").inspect("amd-navi21").lines


def test_from_the_command_line(cli, tmp_path):
    write(tmp_path, {"k.comp": kernel(BUFFERS, BODY).source})
    status, said = cli("inspect", "k.comp", "-t", "amd-navi21", "--lines")
    assert status == 0
    assert "v = sin(sin(" in said


def test_one_refusal_does_not_end_the_command(cli, tmp_path, adreno):
    write(tmp_path, {"k.comp": kernel(BUFFERS, BODY).source})
    status, said = cli("inspect", "k.comp", "-t", adreno, "-t", "amd-navi21", "--lines")
    assert (status, "Only the AMD targets" in said, "v = sin(sin(" in said) == (0, True, True)


@pytest.mark.parametrize("vectors", [34, 40, 70])
def test_spills_to_spare_shared_memory_count(vectors):
    found = glsl(hungry(2 * vectors)).specialize(local_size=64).inspect("amd-navi31")
    assert "addtid" in found.assembly
    assert found.lines["spills"].sum() == found.summary["spills"][0] > 0
    assert found.lines["shared"].sum() == found.blocks["shared"].sum() == 0
    assert wb.annotate(found).assembly is not None


def test_spills_of_scalar_registers_are_called_so():
    loads = "".join(f"float u{k} = x[int(x[0]) * {k}];\n" for k in range(150))
    uses = "".join(f"v = v * v + u{k};\n" for k in range(150))
    body = f"float v = x[i];\n{loads}for (int j = 0; j < int(x[1]); j++) {{\n{uses}}}\ny[i] = v;"
    assert "spills scalar registers" in repr(wb.explain(kernel(BUFFERS, body), "amd-navi31"))


def test_a_finding_says_why_it_names_no_line(tmp_path):
    (tmp_path / "bare.spv").write_bytes(spilling_in_its_second_loop()[0].spirv)
    found, history = (
        wb.load(tmp_path / "bare.spv").inspect("amd-navi21"),
        wb.History(tmp_path / "h"),
    )
    for each in (found, history[history.add(found)]):
        assert "No line is named: The SPIR-V of bare has no line" in repr(wb.explain(each))


def test_a_loop_with_its_test_at_the_end():
    body = "float v = x[i];\ndo {\nv = sin(v);\nv += x[int(v)];\n} while (v > 0.0);\ny[i] = v;"
    found = kernel(BUFFERS, body).inspect("amd-navi21")
    (loop,) = found.loops.itertuples()
    first, last = (row_with(found.lines, text)["line"] for text in ("v = sin", "while"))
    assert first - 1 <= loop.first_line <= first < loop.last_line == last


def test_a_function_that_only_moved_is_no_change(tmp_path):
    f, g = "\nfloat f(float v) {\nreturn sin(v);\n}", "\nfloat g(float v) {\nreturn exp(v);\n}"
    a, b = (kernel(BUFFERS + both, "y[i] = g(f(x[i]));") for both in (f + g, g + f))
    assert wb.diff(a, b, "amd-navi21").lines.empty
    assert "return exp(v)" in wb.report(wb.annotate(a), tmp_path / "r.md").read_text()


def test_a_table_of_constants_keeps_the_assembly_s_lines():
    table = ", ".join(f"{k * k}.5" for k in range(200))
    shader = kernel(f"{BUFFERS}\nconst float table[] = {{{table}}};", "y[i] = table[int(x[i])];")
    assert "s_getpc" in wb.annotate(shader).assembly


def test_instructions_that_the_disassembler_rejects_are_counted():
    buffers = "layout(binding = 0) buffer Y { f16vec2 y[]; };"
    body = "f16vec2 a = y[i], b = y[i + 64]; y[i] = f16vec2(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);"
    shader = kernel(buffers, body)
    found = shader.inspect("amd-navi31")
    assert "v_not_decoded" in set(found.instructions["mnemonic"])
    assert found.blocks["alu"].sum() == found.lines["alu"].sum()
