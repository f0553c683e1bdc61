"""Save and Save as: no file is replaced unasked, and what is written is the shader on screen."""

import re

import pytest
from IPython.core.interactiveshell import InteractiveShell

import workbench as wb
from tests.explorer.exploring import edit
from tests.explorer.viewing import buttons_in, click, html_in, type_in
from tests.support import source, write
from workbench import magics

GLSL = source("""#include "value.h"
layout(local_size_x = 2) in;
layout(constant_id = 1) const int GAIN = 1;
layout(binding = 0) buffer Y { float y[]; };
void main() { y[0] = VALUE; y[1] = GIVEN; y[2] = GAIN; y[3] = 5; }
""")
HLSL = """#include "value.h"
[[vk::constant_id(1)]] const int GAIN = 1;
[[vk::binding(0)]] RWStructuredBuffer<float> y;
[numthreads(2, 1, 1)] void main() { y[0] = VALUE; y[1] = GIVEN; y[2] = GAIN; y[3] = 5; }
"""
HEADER = "#define VALUE 1\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write(tmp_path, {"value.h": HEADER})


def from_cell(_folder):
    shell = InteractiveShell()
    magics.register(shell)
    shader = shell.run_cell_magic("shader", "in_a_cell -D GIVEN=3", GLSL)
    wb.registry.unregister("in_a_cell")
    return shader


def from_string(text, language):
    return lambda _folder: wb.compile(text, language=language, defines={"GIVEN": 3})


def from_file(name, text):
    return lambda folder: wb.load(write(folder, {name: text}) / name, defines={"GIVEN": 3})


def from_template(folder):
    variants = "k:\n  parameter_names_with_default_values: {N: 9}\n  shader_variants:\n"
    template = GLSL.replace("GIVEN", "${N}")
    write(folder, {"k.glsl": template, "k.yaml": variants + "    - {NAME: k_three, N: 3}\n"})
    return wb.Registry().load_library(folder)["k_three"]


def from_build(flags):
    def make(folder):
        line = f"glslc -fshader-stage=compute {flags} -DGIVEN=3 k.comp -o k_three.spv\n"
        write(folder, {"k.comp": GLSL, "build.log": line})
        return wb.Registry().load_library(folder, commands="build.log")["k_three"]

    return make


SUBJECTS = {
    "cell": from_cell,
    "hlsl string": from_string(HLSL, "hlsl"),
    "slang file": from_file("k.slang", HLSL),
    "glsl file": from_file("k.comp", GLSL),
    "template": from_template,
    "build": from_build("-O"),
    "build with line information": from_build("-g"),
}


def save_as(view, name):
    """As the user does it: by the explorer's button, or else by the editor's."""
    if "Save as" in buttons_in(view):
        click(view, "Save as")
    else:
        view._saving.save()
    view._saving._buttons.children[0].value = str(name)
    click(view._saving, "Write")
    return html_in(view._saving)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def computed(shader):
    return [*shader.run({0: [0.0] * 4}, groups=1)[0], shader.local_size[0]]


@pytest.mark.parametrize("kind", SUBJECTS)
def test_save_as_writes_the_shader_on_screen_and_nothing_else(opened, folder, kind):
    view = opened(SUBJECTS[kind](folder))
    type_in(view, "GAIN", "4")
    type_in(view, "local_size_x", "8")
    type_in(view, "source", view.controls["source"].value.replace("= 5", "= 6"))
    for value, name in [(1, "beside"), (1, "far/unedited"), (2, "edited")]:
        edit(view, folder / "value.h", f"#define VALUE {value}\n")
        before, path = contents(folder), folder / f"{name}.comp"
        assert re.findall(r"Wrote ([^<]*)", save_as(view, f" {name}.comp ")) == [str(path)]
        assert contents(folder) == before | {path: path.read_bytes()}
        assert computed(wb.load(path)) == [value, 3, 4, 6, 8]


def test_save_as_takes_a_change_that_has_not_been_tried_yet(opened, folder):
    view = opened(from_cell(folder))
    with view._session.lock:  # No attempt ends meanwhile.
        view.controls["GAIN"].value = 7
        assert computed(wb.load(view.save_as("new.comp")))[2] == 7


def test_an_include_of_a_shader_with_no_file_is_written_only_when_asked(opened, folder):
    view = opened(from_cell(folder))
    edit(view, folder / "value.h", "#define VALUE 2\n")
    view._saving.save()
    with pytest.raises(wb.StoreError, match="no file"):
        view.save()
    assert (folder / "value.h").read_text() == HEADER
    click(view._saving, "Overwrite the includes")
    assert (folder / "value.h").read_text() == "#define VALUE 2\n"
    assert "no file, and was not written" in html_in(view._saving)


def test_save_as_over_the_shader_s_own_file_leaves_nothing_to_save(opened, tmp_path):
    write(tmp_path, {"k.comp": source("layout(local_size_x = 2) in; void main() {}")})
    view = opened(tmp_path / "k.comp", args=None, size=None)
    type_in(view, "source", source("layout(local_size_x = 4) in; void main() {}"))
    view.save_as(tmp_path / "k.comp", overwrite=True)
    assert view.save() == [] and wb.load(tmp_path / "k.comp").local_size == (4, 1, 1)


def test_save_as_asks_or_refuses_and_then_changes_nothing(opened, folder):
    view = opened(from_cell(folder))
    before = contents(write(folder, {"mine.comp": "mine", "sub/a.txt": ""}))
    for name, said in [("mine.comp", "exists"), ("", "no name"), ("a.frag", "another stage")]:
        assert said in save_as(view, name)
    assert "Cannot write" in save_as(view, "sub")
    with pytest.raises(wb.StoreError, match="overwrite=True"):
        view.save_as("mine.comp")
    with pytest.raises(wb.ArgumentError, match="includes"):
        view.save_as("value.h", overwrite=True)
    type_in(view, "source", GLSL + "oops")
    assert "does not compile" in save_as(view, "new.comp")
    assert contents(folder) == before


def test_a_slang_module_that_would_not_be_found_as_it_is_is_refused(opened, folder):
    main = HLSL.replace('#include "value.h"', "import value;")
    write(folder, {"value.slang": "public static const int VALUE = 1;"})
    view = opened(wb.compile(main, language="slang", defines={"GIVEN": 3}))
    assert "would not find those files" in save_as(view, "far/k.slang")
    edit(view, folder / "value.slang", "public static const int VALUE = 2;")
    assert "would not find those files" in save_as(view, "k.slang")
    assert computed(wb.load(view.save_as("k.spv")))[0] == 2


def test_a_source_that_would_load_as_another_shader_is_not_written(folder):
    write(folder, {"value.h": "const int VALUE = __LINE__;\n"})
    shader = wb.compile(GLSL, defines={"GIVEN": 3})
    with pytest.raises(wb.ArgumentError, match="compiles to other code"):
        shader.save("far/k.comp")
    assert not (folder / "far").exists()
    assert computed(wb.load(shader.save("k.comp"))) == computed(shader)


@pytest.mark.parametrize("name", ["saxpy", "sum"])
def test_an_operator_s_shader_is_saved_with_its_values(opened, name):
    view = opened(wb.registry.operator(name))
    type_in(view, "local_size_x", "32")
    assert "Wrote" in save_as(view, "mine.comp")
    loaded = wb.load("mine.comp")
    assert (loaded.spirv, loaded.constants) == (view.shader.spirv, view.shader.constants)
    assert loaded.local_size[0] == 32


def test_a_captured_dispatch_is_saved_as_a_module(opened, everything):
    view = opened(everything["based"])
    type_in(view, "TIMES", "2")
    assert "precompiled" in save_as(view, "mine.comp")
    assert "Wrote" in save_as(view, "mine.spv")
    assert wb.load("mine.spv").constants["TIMES"] == 2  # Though its answer is wrong.


def test_save_lists_what_it_wrote_and_what_the_text_lacks(opened, folder):
    view = opened(SUBJECTS["glsl file"](folder).specialize({"GAIN": 4}))
    type_in(view, "local_size_x", "8")
    type_in(view, "source", GLSL + "// mine")
    edit(view, folder / "value.h", "#define VALUE 2\n")
    view._saving.save()
    said = html_in(view._saving)
    assert re.findall(r"Wrote ([^<]*)", said) == [str(folder / "value.h"), str(folder / "k.comp")]
    assert "does not hold the values of GIVEN, local_size_x, GAIN." in said
    type_in(view, "source", GLSL + "// more")
    assert "Wrote" not in html_in(view._saving)


def test_the_news_of_save_as_goes_with_the_next_change(opened, folder):
    view = opened(from_cell(folder))
    assert "Wrote" in save_as(view, "new.comp")
    type_in(view, "GAIN", "4")
    assert "Wrote" not in html_in(view._saving)


def test_a_save_that_fails_midway_says_what_was_written(opened, folder):
    main, header = folder / "k.comp", folder / "value.h"
    main.write_text(GLSL + "// Größe für alle Fälle", "cp1252")
    view = opened(wb.load(main, defines={"GIVEN": 3}))
    type_in(view, "source", GLSL + "// 大")
    edit(view, header, "#define VALUE 2\n")
    view._saving.save()
    assert f"Written: {header}. Not written: {main}." in html_in(view._saving)
    assert view.controls["source"].edits == {} and "大" in view.controls["source"].value


def test_save_asks_before_it_replaces_a_file_that_it_cannot_read(opened, files):
    main, _ = files
    view = opened(main)
    type_in(view, "source", main.read_text() + "// mine")
    main.write_text("// theirs\n" * 1000)
    limited = wb.option_context("compiler", "max_source_bytes", 5000)
    with limited, pytest.raises(wb.StoreError, match="changed on disk"):
        view.save()
