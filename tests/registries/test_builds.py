"""A build's commands as a library. The real glslc and glslang say what the SPIR-V must be."""

import gc
import itertools
import json
import shlex
import shutil
import sys

import numpy as np
import pytest

import workbench as wb
from tests.executorch.executorch_library import write_library
from tests.registries.project import FILES, FLOATS, HLSL, SCALE, made_by
from tests.support import hungry, source, write
from workbench.spirv.patching import without_debug


@pytest.fixture
def project(tmp_path):
    return write(tmp_path / "my project", FILES)


def loaded(project, text, name="commands.txt", **how):
    (project / name).write_text(text)
    return wb.Registry().load_library(project, commands=name, **how)


def result_of(shader):
    return shader.run({"v": np.ones(2, np.float32)}, 2)["v"][0]


@pytest.mark.quick
@pytest.mark.parametrize(
    "flags",
    [
        FLOATS,
        f"-O --target-env=vulkan1.3 -DTWICE -DEMPTY -DFACTOR=1 '-DFACTOR=(1 + 2)' {FLOATS}",
        f"-Os -fshader-stage=comp -c -Werror -MD -MF deps.d {FLOATS}",
        f"-O -O0 --target-env=vulkan1.1 --target-spv=spv1.4 -fnan-clamp -std=460core {FLOATS}",
        "-fshader-stage=compute -fentry-point=twice -DK=5 -O twice.hlsl",
        "-fshader-stage=compute -x hlsl -fentry-point=twice -DK=2 -fauto-bind-uniforms -fhlsl-iomap"
        " -fuav-binding-base compute 10 -ftexture-binding-base vertex 5 twice.hlsl",
    ],
)
def test_a_variant_is_the_very_module_that_glslc_makes(project, flags):
    command = f"glslc {flags} -o one.spv"
    shader = loaded(project, command)["one"]
    assert shader.spirv == made_by(command, project)
    assert shader.spirv == made_by(shader.glslc_command().partition("  #")[0], project)
    assert wb.load(shader.save(project / "saved" / "copy.txt")).spirv == shader.spirv


@pytest.mark.quick
@pytest.mark.parametrize(
    "command",
    [
        f"glslangValidator -V {FLOATS} -DEMPTY",
        f"glslangValidator --target-env vulkan1.2 -Os --D TWICE -S comp {FLOATS}",
        f"glslang -V --target-env spirv1.3 -DTWICE -UTWICE -g0 --nan-clamp --quiet {FLOATS}",
        f"glslc -g -O {FLOATS}",
    ],
)
def test_others_have_the_same_instructions(project, command):
    command += " -o one.spv"
    ours = loaded(project, command)["one"].spirv
    assert without_debug(ours) == without_debug(made_by(command, project))


def test_slangc_s_own_flags_stand_in_for_the_workbench_s(project):
    library = loaded(
        project,
        """
        slangc both.slang -target spirv -entry twice -stage compute -DK=2 -fvk-u-shift 4 0 -fvk-t-shift 0 0 -o plain.spv
        slangc -entry twice -stage compute -fvk-use-entrypoint-name -preserve-params -O0 -profile spirv_1_6 -D K=3 -o kept.spv -- twice.hlsl
        slangc both.slang -entry paint -o paint.spv
        slangc both.slang -entry twice -target hlsl -o text.hlsl
        """,
    )
    assert library.names == ["kept", "plain"]
    plain, kept = library["plain"], library["kept"]
    assert list(plain.bindings["binding"]) == [0, 5] and '"main"' in plain.disassembly
    assert len(kept.bindings) == 3 and '"twice"' in kept.disassembly and kept.spirv[5] == 6
    x = np.arange(4, dtype=np.float32)
    assert np.array_equal(kept.run({"x": x, "y": 0 * x}, 4)["y"], 3 * x)
    assert plain.sanitize({"x": x, "y": 0 * x}, 4).sound


def test_spirv_opt_after_the_compiler_counts(project):
    first, second = f"glslc {FLOATS} -o raw.spv", "spirv-opt -O --strip-debug raw.spv -o one.spv"
    library = loaded(project, f"{first} && {second}")
    assert library["raw"].spirv == made_by(first, project)
    assert library["one"].spirv == made_by(second, project)
    fixed = "spirv-opt --set-spec-const-default-value 1:5 - -o two.spv"
    piped = loaded(project, f"glslc {FLOATS} -o - | {fixed}")
    assert piped.names == ["two"] and result_of(piped["two"]) == 7


def test_a_log_gives_only_its_commands_and_runs_none(project):
    library = loaded(
        project,
        f"""
        -- Found glslc: /usr/bin/glslc
        -- GL_EXT_bfloat16 isn't supported by glslc
        Compiling with glslc scale.comp
        generator --glslc /usr/bin/glslc --source scale.comp -o generated.spv
        echo glslc {FLOATS} -o echoed.spv
        # glslc {FLOATS} -o commented.spv
        make[1]: Entering directory '{project}/lib'
        \x1b[32m[1/9]\x1b[0m /sdk/bin/glslc -I. -DTYPE=float -DFACTOR=3 ../scale.comp -o three.spv > log 2>&1
        make[1]: Leaving directory '{project}/lib'
        2026-01-02T03:04:05Z [2/9] cd lib && cmake -E env A=1 glslc -I . -DTYPE=float \\
            -DFACTOR=4 ../scale.comp -o four.comp.spv && touch ran; touch ran
        /bin/sh -c 'glslc {FLOATS} -DFACTOR=9 -o five.spv'
        glslc {FLOATS} -DFACTOR=float(5) -o five.spv  # built again
        glslc paint.frag -o paint.spv
        glslc -E {FLOATS} -o text.glsl
        """,
    )
    found = {name: result_of(library[name]) for name in library}
    assert found == {"three": 3, "four.comp": 4, "five": 5}
    assert "no compute shaders: 1" in repr(library)
    assert not list(project.rglob("ran")) and not list(project.rglob("*.spv"))


def namesakes(folder):
    """Each folder's k.comp has a local size of its own."""
    sizes = {"k.comp": 1, "a/k.comp": 2, "b/k.comp": 3}
    body = "#ifndef Y\n#define Y 1\n#endif\nlayout(local_size_x = {}, local_size_y = Y) in; void main() {{}}"
    return write(folder, {name: source(body.format(size)) for name, size in sizes.items()})


K = "glslc k.comp -o"


@pytest.mark.quick
@pytest.mark.parametrize(
    ("log", "sizes"),
    [
        (f"(cd a && {K} x.spv); {K} y.spv", {"x": 2, "y": 1}),
        (f"cd a && {K} x.spv\n{K} y.spv", {"x": 2, "y": 1}),
        (f"cd a\n{K} x.spv\ncd ../b\n{K} y.spv", {"x": 2, "y": 3}),
        (f"pushd a\n{K} x.spv\npopd\npushd b; {K} y.spv; popd; {K} z.spv", {"x": 2, "y": 3, "z": 1}),
        (f"mkdir -p a && cd a\n{K} x.spv\ncd -\n{K} y.spv", {"x": 2, "y": 1}),
        (f"#!/bin/sh\n(\ncd a\n{K} x.spv\n)\ncd b && {K} y.spv\n{K} z.spv", {"x": 2, "y": 3, "z": 3}),
        (f"#!/bin/sh\ncat <<END\n{K} y.spv\nEND\nif true; then :; fi\n{K} x.spv", {"x": 1}),
        (f"cmake -E chdir a {K} x.spv\nenv -C b {K} y.spv", {"x": 2, "y": 3}),
        (f"make -C a\nmake[1]: Entering directory 'a'\n{K} x.spv\nmake[1]: Leaving directory 'a'\n{K} y.spv", {"x": 2, "y": 1}),
        (f"{K} - > x.spv\nglslc a/k.comp -o - >y.spv\n{K} - > /dev/null", {"x": 1, "y": 2}),
        (f"{K} x.spv || glslc a/k.comp -o x.spv", {"x": 1}),
        (f"{K} x.spv\nglslc a/k.comp -o new.spv && mv -f new.spv x.spv", {"x": 2}),
        ("#12 0.3 /usr/bin/glslc-14 a/k.comp -o x.spv -DY=1>/dev/null\nglslc b/k.comp", {"x": 2, "k": 3}),
    ],
)  # fmt: skip
def test_a_shell_s_folders_and_files_are_followed(tmp_path, log, sizes):
    library = loaded(namesakes(tmp_path), log)
    assert {name: library[name].local_size[0] for name in library} == sizes


@pytest.mark.quick
@pytest.mark.parametrize(
    "before",
    [
        "make[1]: Entering directory 'a'\nmake[1]: Entering directory 'b'",
        "make --no-print-directory -C a",
        f"cd a; {K} y.spv",
        "+ cd a",
    ],
)
def test_a_log_that_leaves_the_folder_open_is_refused_where_that_matters(tmp_path, before):
    with pytest.raises(wb.CompileError, match="does not say whether"):
        loaded(namesakes(tmp_path), f"{before}\n{K} x.spv")["x"]
    for name in ("k.comp", "b/k.comp"):
        (tmp_path / name).unlink()
    assert loaded(tmp_path, f"{before}\n{K} x.spv")["x"].local_size[0] == 2


@pytest.mark.quick
@pytest.mark.parametrize(
    ("script", "said"),
    [
        (f"cd $WHERE\n{K} x.spv", "does not say whether"),
        (f"if true; then\n{K} x.spv\nelse\n{K} x.spv -DY=2\nfi", "only under a condition"),
    ],
)
def test_what_only_running_a_script_would_tell_is_refused(tmp_path, script, said):
    with pytest.raises(wb.CompileError, match=said):
        loaded(namesakes(tmp_path), script, "build.sh")["x"]


@pytest.mark.quick
def test_a_trace_s_subshells_end_where_the_next_cd_shows_it(tmp_path):
    log = f"+ cd a\n+ {K} x.spv\n+ cd b\n+ glslc j.comp"
    namesakes(tmp_path)
    (tmp_path / "k.comp").rename(tmp_path / "b/j.comp")
    library = loaded(tmp_path, log)
    assert (library["x"].local_size[0], library["j"].local_size[0]) == (2, 1)


@pytest.mark.quick
@pytest.mark.parametrize("path", ["k.comp", "../a/k.comp"])
def test_a_folder_stays_open_however_long_ago_it_was_named(tmp_path, path):
    write(tmp_path, {"a/k.comp": source("layout(local_size_x = 2) in; void main() {}")})
    others = "".join(f"make -C deep/d{n}\n" for n in range(50))
    log = f"make -C a\n{others}glslc {path} -o x.spv\n{others}mv x.spv y.spv"
    assert loaded(tmp_path, log)["y"].local_size[0] == 2
    write(tmp_path, dict.fromkeys(("deep/d3/k.comp", "deep/a/k.comp"), source("void main() {}")))
    with pytest.raises(wb.CompileError, match="does not say whether"):
        loaded(tmp_path, log)["y"]


@pytest.mark.quick
def test_spirv_opt_takes_the_latest_of_the_modules_that_it_may_mean(tmp_path):
    body = "layout(local_size_x = {}) in; void main() {{}}"
    write(tmp_path, {f"{e}/{e}.comp": source(body.format(n)) for n, e in enumerate("ab", 1)})
    log = "make -C {0}\nglslc {0}.comp -o t.spv\nspirv-opt -O t.spv -o {0}.spv\n"
    library = loaded(tmp_path, log.format("a") + log.format("b"))
    assert [library[each].local_size[0] for each in "ab"] == [1, 2]


LOGS = {
    "make -C": "make -C d{n}\nglslc k{n}.comp -o v{n}.spv",
    "make -C, namesakes": "make -C d{n}\nglslc k.comp -o v{n}.spv",
    "make -C, upwards": "make -C d{n}\nglslc ../d{n}/k.comp -o t.spv\nmv t.spv v{n}.spv",
    "makes that never leave": "make[1]: Entering directory 'd{n}'\nglslc k{n}.comp -o v{n}.spv",
    "nested makes": "make[{n}]: Entering directory 'd{n}'\nglslc k.comp -o v{n}.spv",
    "cd;": "cd d{n}; glslc k{n}.comp -o v{n}.spv\ncp none.spv other.spv",
    "cd and back": "cd d{n}\nglslc k.comp -o v{n}.spv\ncd ..",
    "one name": "cd d{n} && glslc k.comp -o v.spv",
    "sh -x": "+ cd d{n}\n+ glslc k{n}.comp -o v{n}.spv",
    "sh -x, folders gone": "+ cd gone{n}\n+ glslc k.comp -o v{n}.spv",
    "variable": "cd $D && glslc k{n}.comp -o v{n}.spv",
}


def long_build(folder, form, count):
    for n in range(count):
        write(folder, dict.fromkeys((f"d{n}/k.comp", f"d{n}/k{n}.comp"), source("void main() {}")))
    return "\n".join(LOGS[form].format(n=n) for n in range(count))


@pytest.mark.parametrize("form", LOGS)
def test_the_work_of_loading_a_log_grows_in_step_with_it(tmp_path, form):
    def calls_for(count):
        log, calls = long_build(tmp_path / str(count), form, count), itertools.count()
        gc.collect()  # Or the finalizers of other tests' garbage would be counted.
        sys.setprofile(lambda *_: next(calls))
        try:
            library = loaded(tmp_path / str(count), log)
        finally:
            sys.setprofile(None)
        assert len(library) == count
        return next(calls)

    calls_for(1)  # For the imports.
    assert calls_for(160) < 5 * calls_for(40)


SPACES = "\xa0\u202f\u2009\u3000\u2028\x85\x0c\u200b"


@pytest.mark.quick
@pytest.mark.parametrize("space", SPACES)
def test_an_odd_space_in_a_path_is_part_of_it(tmp_path, space):
    name = f"my{space}shaders"
    write(tmp_path, {f"{name}/k.comp": source("layout(local_size_x = 7) in; void main() {}")})
    logs = [
        f"glslc -I{name} {name}/k.comp -o x.spv",
        f"cd '{name}' && {K} x.spv",
        f"make -C {name}\n{K} x.spv",
        f"make: Entering directory '{name}'\n{K} x.spv",
        json.dumps([{"command": f"glslc {name}/k.comp -o x.spv"}]),
    ]
    assert [loaded(tmp_path, log)["x"].local_size[0] for log in logs] == [7] * len(logs)


@pytest.mark.quick
@pytest.mark.parametrize("space", SPACES)
def test_an_odd_space_between_words_loses_no_variant_silently(tmp_path, space):
    words = shlex.split("[1/2] cd a && glslc -O -DY=2 k.comp -o x.spv")
    namesakes(tmp_path)
    for at in range(1, len(words)):
        line = " ".join(words[:at]) + space + " ".join(words[at:])
        entries = [{"command": each} for each in (f"{K} y.spv", line)]
        for log in (f"{K} y.spv\n{line}", json.dumps(entries)):
            try:
                assert "names no source file" in repr(loaded(tmp_path, log)), line
            except wb.RegistryError as fault:
                assert "plain spaces" in str(fault)


@pytest.mark.quick
@pytest.mark.parametrize(
    "line",
    [
        "$GLSLC k.comp -o x.spv",
        "GLSLC.EXE k.comp -o x.spv",
        f"test -f x.spv || {K} x.spv",
        f"true&&{K} x.spv",
        f"bash -ec '{K} x.spv'",
        f"said=$({K} x.spv)",
        f"{K} y.spv;{K} x.spv",
        "glslangValidator -V --stdin -S comp -o x.spv < k.comp",
        "spirv-opt -O prebuilt.spv -o x.spv",
    ],
)
def test_a_line_that_seems_to_compile_is_named_if_it_cannot_be_followed(tmp_path, line):
    library = loaded(namesakes(tmp_path), f"{K} good.spv\n{line}")
    assert "commands.txt:2" in repr(library) and library["good"].local_size[0] == 1


def test_each_variant_finds_its_own_headers(tmp_path):
    main = source('#include "lib/on.h"\n#include <y.h>\nlayout(local_size_x = X, local_size_y = Y) in; void main() {}', "GOOGLE_include_directive")  # fmt: skip
    files = {"k.comp": main, "lib/on.h": '#include "x.h"\n'}
    for size, folder in enumerate((".", "one", "two"), 1):
        files |= {f"{folder}/{name}.h": f"#define {name.upper()} {size}\n" for name in "xy"}
    lines = [f"glslc -I{name} k.comp -o {name}.spv" for name in ("one", "two")]
    lines.append("glslangValidator -V -Itwo k.comp -o other.spv")
    shaders = loaded(write(tmp_path, files), "\n".join(lines)).compile()
    for line, name in zip(lines, ("one", "two", "other"), strict=True):
        assert shaders[name].local_size == wb.compile(made_by(line, tmp_path)).local_size
    assert len({each.local_size for each in shaders.values()}) == 3


def test_slangc_s_matrices_go_by_columns_unless_it_is_told(project):
    text = "StructuredBuffer<float2x2> m; RWStructuredBuffer<float> o;"
    write(project, {"m.slang": text + '[shader("compute")] void main() { o[0] = m[0][0][1]; }'})
    lines = "slangc m.slang -o a.spv\nslangc m.slang -matrix-layout-row-major -o b.spv"
    library, args = loaded(project, lines), {"m": np.arange(4, dtype="f").tobytes(), "o": [0.0]}
    assert [library[name].run(args, 1)["o"][0] for name in "ab"] == [2, 1]
    with pytest.raises(wb.ArgumentError, match="-profile"):
        library["a"].configure({"target_env": "vulkan1.3"})


def test_a_compilation_database_and_namesakes(project):
    words = ["glslc", "-I..//lib", "-DTYPE=float", "../scale.comp"]
    entries = [
        {"directory": "/", "command": "cc -c glslc.c -o a.o", "file": "glslc.c"},
        {"directory": f"{project}/debug", "arguments": [*words, "-DFACTOR=1 + 2", "-o", "a.spv"]},
        {"directory": f"{project}/fast", "command": shlex.join([*words, "-O", "-o", "a.spv"])},
    ]
    library = loaded(project, json.dumps(entries, indent=1), "compile_commands.json")
    assert {name: result_of(library[name]) for name in library} == {"debug/a": 3, "fast/a": 2}


@pytest.mark.parametrize(
    "line",
    [
        "glslc -I/ci/tree/lib -DTYPE=float /ci/tree/scale.comp -o /ci/out/one.spv",
        r'"C:\Vulkan SDK\glslc.exe" -IC:\tree\lib -DTYPE=float C:\tree\scale.comp -o out\one.spv',
        "glslc -I../tree/lib -DTYPE=float ../tree/scale.comp -o one.spv",
    ],
)
def test_commands_from_another_machine_find_the_folder_s_files(project, line):
    (project / "log").write_text(f"{line}\r\n", "utf-16")
    library = wb.Registry().load_library(project, commands=project / "log")
    assert result_of(library["one"]) == 2 and "not where the commands say" in repr(library)


@pytest.mark.quick
def test_another_checkout_is_never_compiled_in_this_one_s_place(project, tmp_path):
    other = shutil.copytree(project, tmp_path / "other")
    library = loaded(project, f"cd '{other}' && glslc {FLOATS} -o one.spv")
    with pytest.raises(wb.CompileError, match="not its namesake"):
        library["one"]


@pytest.mark.parametrize(
    ("command", "named"),
    [
        (f"glslc -O -fpreserve-bindings {FLOATS}", "-fpreserve-bindings"),
        (f"glslc --target-env=opengl {FLOATS}", "--target-env=opengl"),
        (f"glslc $FLAGS {FLOATS}", r"\$FLAGS, since it expands no variables"),
        (f"glslangValidator -V -gVS {FLOATS}", "-gVS"),
        ("slangc -load-core-module core.bin both.slang", "-load-core-module"),
    ],
)
def test_a_flag_that_cannot_be_honoured_is_named_and_spoils_only_its_variant(
    project, command, named
):
    library = loaded(project, f"glslc {FLOATS} -o good.spv\n{command} -o bad.spv")
    with pytest.raises(wb.CompileError, match=f"commands.txt:2: .*cannot honour {named}"):
        library["bad"]
    assert result_of(library["good"]) == 2 and "Refused: 1" in repr(library)


@pytest.mark.quick
@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[1/2] Building scale.spv", "ninja -v"),
        ('[{"command": 3}]', "not a valid compilation database"),
        ("glslc '-DA=1 scale.comp -o a.spv", "commands.txt:1: this command cannot be read"),
        ("glslc -O\xa0-DA=1 scale.comp -o a.spv", "plain spaces"),
    ],
)
def test_a_file_without_usable_commands_is_refused(project, text, said):
    with pytest.raises(wb.RegistryError, match=said):
        loaded(project, text)


@pytest.mark.quick
def test_a_comment_cannot_hand_the_compiler_other_flags():
    note = '// workbench: {"command": ["slangc", "-reflection-json", "written.json"]}\n'
    with pytest.raises(wb.CompileError, match="cannot set the flags"):
        wb.compile(note + HLSL, language="slang")


def test_defines_go_to_a_whole_folder_and_outlast_a_reload(project):
    library = loaded(project, f"glslc {FLOATS} -DFACTOR=3 -o a.spv", defines={"FACTOR": 5})
    (project / "commands.txt").write_text(f"glslc {FLOATS} -o b.spv")
    assert result_of(library["a"]) == result_of(library.reload()["b"]) == 5
    made_by(f"glslc {FLOATS} -o lib/built.spv", project)
    (project / "lib/scale.comp").write_text(SCALE)
    plain = wb.Registry().load_library(project / "lib", defines={"TYPE": "float", "FACTOR": 7})
    assert (result_of(plain["scale"]), result_of(plain["built"])) == (7, 2)


def test_a_shader_that_only_compiles_once_configured(tmp_path):
    files = {"scale.comp": SCALE, "factor.glsl": FILES["lib/factor.glsl"]}
    files["typo.comp"] = SCALE.replace("TYPE", "float").replace("OFFSET EMPTY);", "OFFSET FACTOR)")
    library = wb.Registry().load_library(write(tmp_path, files))
    bare = library["scale"]
    assert "does not compile as it stands" in repr(bare)
    with pytest.raises(wb.CompileError, match=r"(?s)scale.comp:6.*\.configure"):
        result_of(bare)
    shader = bare.configure({"TYPE": "float", "FACTOR": 3, "OFFSET": 1, "local_size_x": 2})
    assert result_of(shader) == 4 and shader.local_size == (2, 1, 1)
    with pytest.raises(wb.ArgumentError, match="Did you mean 'TYPE'"):
        bare.configure({"TYPO": "float"})
    with pytest.raises(wb.CompileError):
        library["typo"]
    assert isinstance(library.compile()["scale"], wb.CompileError)


@pytest.mark.quick
def test_a_template_without_a_yaml_is_configured_too(tmp_path):
    text = source("layout(local_size_x = ${SIDE}) in;\nvoid main() {}")
    library = wb.Registry().load_library(write_library(write(tmp_path, {"bare.glsl": text})))
    assert library["bare"].configure({"SIDE": 4}).local_size == (4, 1, 1)


def test_a_pull_request_is_gated_on_the_chosen_statistics(cli, tmp_path, radv, adreno):
    def inspect(body, *more):
        write(tmp_path, {"src/k.comp": source(body)})
        targets = ("-t", radv, "-t", adreno, "--local-size", 64, "--only", "k_*")
        return cli("inspect", "src", "--commands", "log", "-D", "ADDED=1", *targets, *more)

    write(tmp_path, {"log": "glslc -O k.comp -o k_one.spv\nglslc gone.comp -o other.spv"})
    longer = hungry(8).replace("+ 1.0;", "+ sin(float(ADDED + k));", 1)
    assert inspect(hungry(8), "--save", "base.sqlite")[0] == 0
    gate = ("--baseline", "base.sqlite", "--gate")
    assert inspect(longer, *gate, "instructions")[0] == 1
    assert inspect(longer, *gate, "spills")[0] == 0
    status, said = inspect(hungry(24), *gate, "registers,spills")
    assert status == 1 and "registers: 2 hurt" in said
    assert inspect("broken", *gate, "spills")[0] == 2
    status, said = inspect(longer, *gate, "scratch_bytes")
    assert status == 0 and f"not judged on {adreno}" in said
    alone = ("inspect", "src", "--commands", "log", "-t", adreno, "-D", "ADDED=1")
    status, said = cli(*alone, *gate, "scratch_bytes")
    assert status == 2 and "cannot be judged" in said
    assert "'regs' is none" in inspect(longer, *gate, "regs")[1]


@pytest.mark.quick
def test_parallel_makes_never_lend_each_other_headers_or_outputs(tmp_path):
    sized = '#version 450\n#include "size.h"\nlayout(local_size_x = SIZE) in; void main() {}'
    headers = {"a/inc": 32, "b/inc": 64, "a/own": 8}
    files = {f"{folder}/size.h": f"#define SIZE {size}" for folder, size in headers.items()}
    lines = [
        *(f"make[1]: Entering directory '{tmp_path / each}'" for each in "ab"),
        "glslc -Iinc ../k.comp -o either.spv",
        "glslc -Iown ../k.comp -o own.spv",
        *(f"glslc -I{tmp_path}/{each}/inc ../k.comp -o twice.spv" for each in "ab"),
    ]
    write(tmp_path, files | {"k.comp": sized, "make.log": "\n".join(lines)})
    library = wb.Registry().load_library(tmp_path, commands="make.log")
    assert library["own"].local_size == (8, 1, 1)
    for name, said in (("either", "includes from .*b/inc or .*a/inc"), ("twice", "overwrites")):
        with pytest.raises(wb.WorkbenchError, match=said):
            library[name]


@pytest.mark.quick
def test_a_traced_command_that_lost_its_quotes_is_listed_as_skipped(tmp_path):
    log = "+ glslc k.comp -o k.spv\n+ glslc it's.comp -o its.spv"
    write(tmp_path, {"k.comp": "#version 450\nvoid main() {}", "trace.log": log})
    library = wb.Registry().load_library(tmp_path, commands="trace.log")
    assert list(library.names) == ["k"] and [each[-11:] for each in library.skipped] == [
        "trace.log:2"
    ]


@pytest.mark.quick
@pytest.mark.parametrize(
    "line",
    [
        "c++ -DVULKAN_GLSLC_SUPPORT -o a.comp.cpp.o -c a.comp.cpp",
        "cc -I/opt/glslang/include -c a.spv.c -o a.spv.o",
        'cd docs && echo "Fertig\xa0 ok"',
    ],
)
def test_a_line_that_compiles_no_shader_is_passed_over(tmp_path, line):
    library = loaded(namesakes(tmp_path), f"{K} good.spv\n{line}")
    assert (list(library.names), library.skipped) == (["good"], {})
