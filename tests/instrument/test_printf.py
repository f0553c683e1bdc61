"""debugPrintfEXT."""

import numpy as np
import pytest

import workbench as wb
from tests.support import glsl, python, source

EXTENSIONS = ("EXT_debug_printf", "EXT_shader_explicit_arithmetic_types")
HEAD = "layout(local_size_x = 64) in; layout(binding = 0) buffer Y { float y[]; };"


def printing(body):
    return glsl(f"{HEAD} void main() {{ uint i = gl_GlobalInvocationID.x; {body} }}", *EXTENSIONS)


def ys(n=256):
    return {"y": np.zeros(n, np.float32)}


def test_lines_come_by_invocation_and_are_shown(capsys):
    shader = printing(
        'debugPrintfEXT("<a> %u", i); y[i] += 1; if (i % 2 == 0) debugPrintfEXT("b\\n");'
    )
    outputs = shader.run(ys(), size=256)
    lines = [line for i in range(256) for line in (f"<a> {i}", "b")[: 2 - i % 2]]
    assert outputs.printed == lines == capsys.readouterr().out.splitlines()
    assert np.all(outputs["y"] == 1) and "&lt;a&gt; 255" in outputs._repr_html_()
    assert wb.compile(shader.spirv).run({0: ys()["y"]}, size=256).printed == lines
    assert printing("y[i] = 1;").run(ys(), size=256).printed == []


def test_formats():
    shader = printing("""if (i > 0) return;
        debugPrintfEXT("%d %u %x %05.1f %e 100%% %i", -3, 4000000000u, 255, 2.5, 1.0, true);
        debugPrintfEXT("%v3f | %v2d", vec3(1, 2, 3), ivec2(-1, 1));
        debugPrintfEXT("%lu %lx %f %f %d", 1ul << 40, 1ul << 40, 0.125lf, 0.5hf, int8_t(-5));
        debugPrintfEXT("%d %f %d", 1.5, 2);""")
    assert shader.run(ys(), size=1).printed == [
        "-3 4000000000 ff 002.5 1.000000e+00 100% 1",
        "1.000000, 2.000000, 3.000000 | -1, 1",
        "1099511627776 10000000000 0.125000 0.500000 -5",
        "1.5 2.000000 %d",
    ]


def test_the_cap_keeps_the_first_lines_and_the_shader_still_runs_once(capsys):
    shader = printing('y[i] += 1; for (uint k = 0; k < 3; k++) debugPrintfEXT("%u %u", i, k);')
    buffer = wb.buffer(ys(1 << 17)["y"])
    for turn in (1, 2):
        outputs = shader.run({"y": buffer}, size=1 << 17)
        assert outputs.printed == [f"{n // 3} {n % 3}" for n in range(1000)]
        assert np.all(buffer.numpy() == turn)
    assert outputs.unprinted == 3 * (1 << 17) - 1000
    assert "392,216 more calls" in capsys.readouterr().out


def test_a_sequence_prints_step_by_step_and_timing_prints_nothing(capsys):
    args, shader = ys(64), printing('if (i == 0) debugPrintfEXT("%.0f", y[0]);')
    steps = [wb.Step(each, args, size=64) for each in (shader, printing("y[i] += 1;"))] * 2
    assert wb.Sequence(steps).run().printed == ["0", "1"]
    capsys.readouterr()
    assert shader.profile(args, size=64).shader is shader and not capsys.readouterr().out


def test_slang():
    text = '[numthreads(2, 1, 1)] void main(uint l : SV_GroupIndex) { printf("at %d\\n", l); }'
    assert wb.compile(text, language="slang").run({}, size=2).printed == ["at 0", "at 1"]


@pytest.mark.parametrize("setting", ["VK_LAYER_PRINTF_ENABLE", "VK_LAYER_GPUAV_ENABLE"])
def test_the_layers_warnings_about_itself_are_no_errors(setting):
    text = source('void main() { debugPrintfEXT("hello"); }', *EXTENSIONS)
    code = f"import workbench as wb; s = wb.compile({text!r}); s.run({{}}, 1); s.profile({{}}, 1)"
    env = {setting: 1, "WORKBENCH_VULKAN_VALIDATION": wb.get_option("vulkan", "validation")}
    assert python(code, env=env | {"WORKBENCH_PROFILER_MAX_TIME_S": 0.01}) == "hello"
