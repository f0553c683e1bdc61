"""Specialization constants and macros as generated shaders use them."""

import numpy as np
import pytest

import workbench as wb
from tests.support import IN_PLACE, glsl, statuses, write

V = "layout(binding = 0) buffer V { uint v[]; };\n"
SWITCHED = V + "void main() {\n#ifdef FAST\nv[0] = 1;\n#else\nv[0] = 2;\n#endif\n}"


def stored(shader):
    return shader.run({"v": [0]}, groups=1)["v"][0]


def test_a_constant_keeps_its_name_when_another_is_set_equal_to_it():
    shader = glsl(
        f"layout(constant_id = 2) const uint Bc = 32;{V}"
        "void main() { const uint rows = Bc; v[0] = rows; }"
    )
    assert shader.constants == {"Bc": 32}
    assert stored(shader.specialize({"Bc": 64})) == stored(shader.specialize({"rows": 64})) == 64


@pytest.mark.parametrize(
    "use",
    [
        "shared uint tile[N + 0u]; void main() { tile[N - 1] = N; v[0] = tile[N - 1 - v[0]]; }",
        "const uint PER = 16 / N; shared uint t[PER]; void main() { t[v[0]] = PER; v[0] = t[0]; }",
    ],
)
def test_a_placeholder_of_zero_loads_and_must_be_replaced(use):
    shader = glsl(f"layout(constant_id = 0) const uint N = 0;{V}{use}")
    assert stored(shader.specialize({"N": 4})) == 4
    with pytest.raises(wb.ArgumentError, match=r"while N is 0.*specialize"):
        stored(shader)


def test_defaults_that_leave_an_array_empty_load_and_must_be_replaced():
    shader = glsl(
        "layout(constant_id = 0) const uint HEAD = 32;"
        "layout(constant_id = 1) const uint SPLIT = 64;"
        f"layout(constant_id = 2) const uint ADD = 0;{V} shared uint t[HEAD / SPLIT];"
        "void main() { t[v[0]] = HEAD / SPLIT; v[0] = t[0] + ADD; }"
    ).specialize({"ADD": 10})
    assert stored(shader.specialize({"HEAD": 128})) == 12
    with pytest.raises(wb.ArgumentError, match="while HEAD is 32 and SPLIT is 64"):
        stored(shader)
    with pytest.raises(wb.SpirvError, match="the length 0"):
        shader.specialize({"HEAD": 16})


def test_defaults_that_leave_an_array_empty_through_the_local_size():
    shader = wb.compile(
        "layout(local_size_x_id = 0) in; layout(constant_id = 0) const uint GROUP = 64;"
        f"layout(constant_id = 1) const uint TILE = 32;{V}"
        "void main() { uint t[TILE / gl_WorkGroupSize.x]; t[0] = GROUP; v[0] = t[0] + t.length(); }"
    )
    assert stored(shader.specialize({"TILE": 128})) == 66


def test_an_array_may_not_grow_over_its_neighbour():
    def shader(members, length):
        return glsl(
            f"layout(constant_id = 0) const int N = 2;{V}"
            f"layout(binding = 1) readonly buffer Layer {{ {members} }};"
            "void main() { v[0] = bias; for (int i = 0; i < N; i++) v[0] += weights[i]; }"
        ).specialize({"N": length})

    for members, length in [("uint bias, weights[N];", 4), ("uint weights[N], bias;", 1)]:
        args = {"v": [0], "weights": np.ones(length, np.uint32), "bias": 100}
        assert shader(members, length).run(args, groups=1)["v"] == [100 + length]
    with pytest.raises(wb.SpirvError, match=r"weights.*bias"):
        shader("uint weights[N], bias;", 4).run(args, groups=1)


def test_undefined_takes_a_macro_away(tmp_path):
    on = glsl(SWITCHED, defines={"FAST": 0})
    off = on.configure({"FAST": wb.UNDEFINED})
    assert (stored(on), stored(off), stored(off.configure(on.defines))) == (1, 2, 1)
    assert stored(wb.load(off.save(tmp_path / "k.comp"))) == 2
    assert "FAST" not in off.glslc_command()


def test_undefined_is_refused_where_the_source_would_define_the_macro_again(tmp_path):
    saved = wb.load(glsl(SWITCHED, defines={"FAST": 0}).save(tmp_path / "k.comp"))
    with pytest.raises(wb.CompileError, match="FAST cannot be undefined"):
        saved.configure({"FAST": wb.UNDEFINED})
    default = "#ifndef N\n#define N 3\n#endif\n"
    valued = glsl(f"{default * 2}{V}void main() {{ v[0] = N; }}", defines={"N": 5})
    assert stored(valued.configure({"N": wb.UNDEFINED})) == 3


def test_undefined_in_a_sweep_that_is_stored_and_resumed(tmp_path):
    def sweep():
        space, store = {"FAST": [wb.UNDEFINED, 1]}, tmp_path / "h.sqlite"
        return wb.sweep(glsl(SWITCHED), space, {"v": [0]}, groups=1, expect={"v": 2}, store=store)

    first, second = sweep(), sweep()
    assert statuses(first) == statuses(second) == ["ok", "wrong_answer"]
    assert second.reused == 2
    assert second.best["FAST"] == wb.UNDEFINED
    assert stored(second.best.shader) == 2


def test_undefined_on_the_command_line(cli, tmp_path, radv):
    write(tmp_path, {"k.comp": "#ifdef FAST\n#error It is defined.\n#endif\nvoid main() {}"})
    assert cli("inspect", "k.comp", "-t", radv, "-D", "FAST=wb.UNDEFINED")[0] == 0
    assert "It is defined" in cli("inspect", "k.comp", "-t", radv, "-D", "FAST=0")[1]


def test_every_block_on_a_binding_is_listed():
    shader = glsl(
        V + "layout(binding = 0) readonly buffer Wide { uvec4 wide[]; };"
        "void main() { v[4] = wide[0].y; }"
    )
    rows = shader.bindings.set_index("name")
    assert rows["binding"].to_dict() == {"v": 0, "wide": 0}
    assert rows["access"].to_dict() == {"v": "write", "wide": "read"}


@pytest.mark.parametrize("env", ["vulkan1.1", "vulkan1.3"])
def test_one_id_as_a_constant_and_the_local_size(env):
    body = f"layout(constant_id = 0) const uint BS = 32; layout(local_size_x_id = 0) in; {IN_PLACE} void main() {{ y[gl_WorkGroupID.x * BS + gl_LocalInvocationID.x] = 1; }}"
    shader = glsl(body, target_env=env)
    for each, size in (
        (shader, 32),
        (shader.configure({"BS": 16}), 16),
        (shader.specialize(local_size=8), 8),
    ):
        assert each.local_size[0] == each.constants["BS"] == size
        assert each.run({"y": np.zeros(64, "f4")}, size=64)["y"].all()
    with pytest.raises(wb.ArgumentError, match="another value too"):
        shader.configure({"BS": 16, "local_size_x": 8})
    assert (
        "BS is 32"
        in glsl(body.replace("(local", "(local_size_x = 64, local"), target_env=env).warnings
    )


def test_two_axes_with_one_id():
    shader = glsl("layout(local_size_x_id = 0, local_size_y_id = 0) in; void main() {}")
    assert shader.configure({"local_size_x": 4}).local_size == (4, 4, 1)
    with pytest.raises(wb.ArgumentError, match="another value too"):
        shader.specialize(local_size=(4, 2))
