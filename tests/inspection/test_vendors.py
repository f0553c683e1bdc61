"""What each vendor's compiler gives, on one target of each."""

from dataclasses import replace

import pandas as pd
import pytest

import workbench as wb
from tests.inspection.sources import IMAGES
from tests.support import glsl, hungry, kernel, need, statuses, with_shared
from workbench.inspection.targets import find_target
from workbench.inspection.vendors import without_caveat


def spilling(target):
    # Mali has few registers, and its compiler takes many seconds for each spill too many.
    return glsl(hungry(20 if target.startswith("mali") else 70)).specialize(local_size=256)


def test_the_summary_and_whose_compiler_it_is(target, saxpy):
    found = saxpy.inspect(target)
    row = found.summary.iloc[0]
    assert min(row["registers"], row["instructions"], row["code_bytes"]) > 0
    assert row["spills"] == 0
    assert "(not " in found.compiler
    assert found.compiler.startswith(without_caveat(found.compiler) + " (not ")
    assert wb.targets().set_index("name")["compiler"][target] == found.compiler
    assert wb.inspect(saxpy, target, code=False).frame["registers"][0] == row["registers"]


def test_blocks_loops_and_widths(target):
    tiled = wb.registry["matmul_tiled"].inspect(target)
    inside = tiled.blocks[tiled.blocks["loop_depth"] > 0]
    assert (inside["load"].sum(), tiled.blocks["store"].sum(), inside["store"].sum()) == (2, 1, 0)
    assert inside["shared"].sum() > 2
    assert list(tiled.load_widths["width_bytes"]) == [4]
    assert 16 in set(wb.registry["saxpy_vec4"].inspect(target).load_widths["width_bytes"])
    assert tiled.blocks["spill"].sum() == 0
    assert '<span class="k' in wb.highlight(tiled.assembly)._repr_html_()


@pytest.mark.parametrize(
    "read", ["texelFetch(sampled, ivec2(i, 0), 0)", "imageLoad(stored, ivec2(i, 0))"]
)
def test_a_load_from_an_image_has_its_width(target, read):
    widths = kernel(IMAGES, f"y[i] = {read};").inspect(target).load_widths
    assert widths.set_index("width_bytes")["loads"][16] == 1


def test_spills_are_counted_listed_found_and_pruned(target):
    found = spilling(target).inspect(target)
    row = found.summary.iloc[0]
    assert row["spills"] > 0
    assert row["scratch_bytes"] is pd.NA or row["scratch_bytes"] > 0
    assert found.blocks["spill"].sum() > 0
    assert "spills" in set(wb.explain(found).frame["kind"])
    for shader, status in [(spilling(target), "pruned"), (glsl(hungry(2)), "ok")]:
        swept = wb.sweep(shader, {"local_size_x": [256]}, target=target, prune={"spills": 0})
        assert statuses(swept) == [status]


@pytest.mark.parametrize("prune", [{"shared_bytes": 1024}, lambda s: s["shared_bytes"] > 1024])
def test_pruning_on_a_figure_that_is_not_given_is_refused(adreno, saxpy, prune):
    with pytest.raises(wb.ArgumentError, match=r"shared_bytes, which adreno-750.* does not report"):
        wb.sweep(saxpy, {"local_size_x": [64]}, target=adreno, prune=prune)


@pytest.mark.parametrize(
    "name",
    [
        *("amd-polaris10", "amd-vega10", "amd-navi10", "amd-navi21", "amd-navi31", "amd-gfx1201"),
        *("nvidia-turing", "nvidia-ampere", "adreno-660", "adreno-750", "adreno-830", "apple-m1"),
    ],
)
def test_occupancy_is_the_driver_s_own_figure(name):
    need(name in set(wb.targets()["name"]), name)
    shaders = [glsl(hungry(n)).specialize(local_size=64) for n in (1, 9, 14, 22)]
    shaders += [glsl(hungry(9)).specialize(local_size=256)]
    counts_registers_alone = name.startswith(("nvidia", "apple"))
    if not counts_registers_alone:
        shaders.append(with_shared(12, 128))
    shaders += [with_shared(20, 256)] * name.startswith("amd")
    figures = set()
    for shader in shaders:
        found = shader.inspect(name)
        figures.add(reported := found.summary["subgroups_per_core"][0])
        limits = found.occupancy.set_index("resource")["estimated_subgroups_per_core"]
        assert (limits["registers"] if counts_registers_alone else limits.min()) == reported
    assert len(figures) > 2


def test_mali_s_occupancy_halves_above_32_registers():
    need("mali-g610" in set(wb.targets()["name"]), "PanVK")
    for vectors, percent in [(2, 100), (10, 50)]:
        found = glsl(hungry(vectors)).specialize(local_size=64).inspect("mali-g610")
        assert found.occupancy["estimated_percent"].min() == percent
        assert (found.summary["registers"][0] > 32) == (percent == 50)


@pytest.mark.parametrize("name", ["amd-navi21", "amd-navi31", "amd-gfx1201"])
def test_a_compute_unit_holds_whole_workgroups(radv, name):
    frame = with_shared(36, 256).inspect(name).occupancy
    assert frame["estimated_subgroups_per_core"].min() == 4


@pytest.mark.parametrize(
    "name", ["amd-navi21", "amd-navi10", "amd-vega10", "amd-polaris10", "amd-navi31"]
)
def test_what_limits_occupancy(radv, name):
    shaders = {
        "hardware": wb.registry["saxpy"],
        "registers": glsl(hungry(22)).specialize(local_size=64),
        "shared memory": with_shared(12, 64),
    }
    for limit, shader in shaders.items():
        found = shader.inspect(name)
        frame = found.occupancy
        assert list(frame[frame["limiting"]]["resource"]) == [limit]
        assert frame["estimated_subgroups_per_core"].min() == found.summary["subgroups_per_core"][0]


def test_occupancy_allows_for_shared_memory_or_is_missing(radv):
    made = glsl(
        """layout(local_size_x = 32) in; shared float t[8000]; layout(binding = 0) buffer Y { uint y[]; };
        void main() { uint l = gl_LocalInvocationID.x; t[y[l]] = l; barrier(); y[l] = uint(t[l]); }"""
    )
    for name, warps in (("nvidia-turing", 2), ("nvidia-ampere", 3)):
        frame = made.inspect(name).occupancy
        assert frame[frame["limiting"]].iloc[0, :2].tolist() == ["shared memory", warps]
    apple = made.inspect("apple-m1")
    assert apple.occupancy.empty and "not known for a shader with shared memory" in str(apple)


def test_occupancy_limited_by_the_workgroup_size(radv):
    frame = wb.registry["saxpy"].specialize(local_size=1024).inspect("amd-vega10").occupancy
    assert list(frame[frame["limiting"]]["resource"]) == ["workgroup size"]


@pytest.mark.parametrize(
    ("name", "size"), [("amd-vega10", 64), ("nvidia-ampere", 32), ("apple-m1", 32)]
)
def test_the_only_subgroup_size_can_be_asked_for(radv, saxpy, name, size):
    found = saxpy.specialize(subgroup_size=size).inspect(name)
    assert list(found.executables["subgroup_size"]) == [size]
    with pytest.raises(wb.UnsupportedError, match="subgroup"):
        saxpy.specialize(subgroup_size=16).inspect(name)


def test_rdna4_has_its_whole_register_file_and_cooperative_matrices(radv):
    row = glsl(hungry(22)).specialize(local_size=64).inspect("amd-gfx1200").summary.iloc[0]
    assert row["subgroups_per_core"] == 2 * (768 // row["registers"]) < 32
    assert "v_wmma" in wb.registry["matmul_half_cooperative"].inspect("amd-gfx1201").assembly


@pytest.mark.parametrize(
    ("read", "nbytes"),
    [
        ("textureGather(sampled, vec2(i, 1))", 16),
        ("textureLod(sampled, vec2(i, 1), 0).xxxx", 4),
        ("u[i]", 16),
        ("vec4(atomicAdd(s[i * i & 63], i))", 0),
    ],
)
def test_loads_add_up_to_what_is_read(target, read, nbytes):
    more = "layout(binding = 3) uniform U { vec4 u[1024]; }; shared uint s[64];"
    found = kernel(IMAGES + more, f"y[i] = {read};").inspect(target)
    widths = found.load_widths
    halves = 2 if (target, read) == ("intel-bmg", "u[i]") else 1  # A send for each 16 lanes.
    assert (widths["width_bytes"] * widths["loads"]).sum() == nbytes * halves
    assert found.blocks["store"].sum() == 1


def test_an_indexed_local_array_is_found(target):
    body = "float a[600]; for (int k = 0; k < int(y[0]); k++) a[k] = y[k]; y[i] = a[i];"
    found = kernel("layout(binding = 0) buffer Y { float y[]; };", body).inspect(target)
    assert "spills" in set(wb.explain(found).frame["kind"])


def test_a_target_of_one_s_own_gives_as_much(target, saxpy, monkeypatch):
    own = replace(find_target(target), name="mine")
    monkeypatch.setattr("workbench.inspection.targets._loaded", {"mine": own})
    mine, offered = saxpy.inspect("mine"), saxpy.inspect(target)
    assert mine.summary.drop(columns="target").equals(offered.summary.drop(columns="target"))
    # Turnip's text also has a count of the shaders that it has compiled.
    assert len(mine.instructions) and mine.instructions.equals(offered.instructions)


def test_intel_s_occupancy_goes_by_shared_memory():
    need("intel-dg2" in set(wb.targets()["name"]), "ANV")
    found = with_shared(32, 64).inspect("intel-dg2")
    threads = 64 // found.executables["subgroup_size"][0]
    assert found.occupancy["estimated_subgroups_per_core"].min() == 128 // 32 * threads
    assert "is not known" in repr(with_shared(32, 64).inspect("intel-ptl"))


@pytest.mark.parametrize(
    ("prune", "status"),
    [(lambda s: s["shared_bytes"] != 0, "pruned"), (lambda s: s["shared_bytes"] and True, "ok")],
)
def test_a_prune_function_that_reads_a_missing_figure_is_told_of(adreno, saxpy, prune, status):
    swept = wb.sweep(saxpy, {"local_size_x": [64]}, target=adreno, prune=prune)
    assert statuses(swept) == [status]
    assert "prune reads shared_bytes, which adreno-750" in repr(swept)


def test_an_inspection_keeps_its_target(radv, adreno, saxpy):
    amd, other = saxpy.inspect(radv), saxpy.inspect(adreno)
    assert wb.diff(amd, other).frame["change"].isna().all()
    assert repr(wb.diff(amd, other)).startswith(f"saxpy on {radv} to saxpy on {adreno}")
    assert wb.diff(other, saxpy).after.target == adreno
    assert wb.explain(amd, radv).frame.empty
    for call in (lambda: wb.explain(amd, adreno), lambda: wb.diff(amd, amd, adreno)):
        with pytest.raises(wb.ArgumentError, match=f"is from {radv}"):
            call()
