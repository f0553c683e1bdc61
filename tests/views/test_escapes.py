"""Control characters in names, labels, paths and sources are spelled out, and steer no terminal."""

import json
import re
import zipfile

import numpy as np
import pytest

import workbench as wb
from tests.support import ROOT, XY, glsl, kernel, kernel_text, write

# matplotlib would warn of a missing glyph, and quote it.
pytestmark = pytest.mark.filterwarnings("error:Glyph")

STEERING = "a\x1b[2J\x9b\x07\r\u202eb"
SPELLED = r"a\x1b[2J\x9b\x07\r\u202eb"
ARGS = {"x": np.ones(64, "f4"), "y": np.zeros(64, "f4")}


def assert_harmless(*texts):
    assert not [each for each in texts if re.search("[\x1b\x9b\x07\r\u202e]", each)]


def reports_of(results, folder):
    paths = (wb.report(results, folder / f"r.{suffix}") for suffix in ("md", "csv", "html", "json"))
    return [each.read_bytes().decode() for each in paths]


def test_a_shader_s_name_a_label_and_a_comment(radv, tmp_path):
    shader = kernel(XY, "y[i] = x[i + 1]; // \x1b[2J", name=f"{STEERING}\nforged")
    sound = kernel(XY, "y[i] = x[i];")
    assert shader.name == rf"{SPELLED}\nforged"
    results = [
        shader.sanitize(ARGS, 64),
        shader.inspect(radv),
        wb.compare({STEERING: sound, "b": sound}, ARGS, 64),
    ]
    shown = [*results, shader, wb.annotate(results[1]), wb.highlight(shader.source)]
    assert SPELLED in repr(results[2])
    assert_harmless(*map(repr, shown), *reports_of(results, tmp_path))


def test_a_pipeline_s_name_and_a_program_s_labels(cli, tmp_path):
    with (
        zipfile.ZipFile(ROOT / "tests/data/capture-2.wbc") as old,
        zipfile.ZipFile(tmp_path / "a.wbc", "w") as new,
    ):
        members = {name: old.read(name) for name in old.namelist()}
        header = json.loads(members["capture.json"])
        header["pipelines"][0]["name"] = header["labels"][0] = header["command"][0] = STEERING
        for name, data in (members | {"capture.json": json.dumps(header)}).items():
            new.writestr(name, data)
    capture = wb.Capture(tmp_path / "a.wbc")
    frames = capture.frame, capture.shaders, capture.labels
    said = cli("diff", "a.wbc", "a.wbc")[1]
    assert SPELLED in said and capture[SPELLED].shader.name == SPELLED
    assert_harmless(said, repr(capture), *map(str, frames), *reports_of(capture, tmp_path))


def test_files_names_and_errors(cli, radv, tmp_path):
    files = {f"{STEERING}.comp": kernel_text(XY, "y[i] = 1;"), "b.comp": "#error \x1b[2J"}
    write(tmp_path / STEERING, files)
    said = [cli("inspect", STEERING, "-t", radv)[1], cli("profile", f"{STEERING}.toml")[1]]
    with pytest.raises(wb.CompileError) as raised:
        wb.load(tmp_path / STEERING / "b.comp")
    library = wb.Registry().load_library(tmp_path / STEERING, "library")
    assert library[SPELLED].name in list(wb.inspect(library, radv).frame["shader"])
    assert all(r"a\x1b[2J" in each for each in said)
    assert_harmless(*said, str(raised.value), *raised.value._render_traceback_())


def test_what_a_shader_prints(capsys):
    shader = glsl('void main() { debugPrintfEXT("%c[2J", 27); }', "EXT_debug_printf")
    assert shader.run({}, groups=1).printed == ["\x1b[2J"]
    assert capsys.readouterr().out == "\\x1b[2J\n"
