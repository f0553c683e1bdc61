import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.support import (
    advice,
    device,
    for_this_device,
    glsl,
    hungry,
    need,
    source,
    with_shared,
    write,
)
from workbench.device.jobs import Executable, Statistic
from workbench.inspection import diffs, summary
from workbench.measure.probes import PROBES
from workbench.toolchain.search import manifests


def kinds(result, target=None):
    return set(wb.explain(result, target).frame["kind"])


def test_every_statistic_and_representation(radv, saxpy):
    found = saxpy.inspect(radv)
    assert list(found.statistics.columns) == ["executable", "name", "value", "description"]
    assert len(found.statistics) >= 19
    assert found.statistics["description"].str.len().min() > 0
    assert len(found.executables) == 1
    assert {"ACO IR", "Assembly"} < set(found.representations)
    assert "s_endpgm" in found.assembly
    values = dict(zip(found.statistics["name"], found.statistics["value"], strict=True))
    assert all(type(value) is int for value in values.values())
    assert found.summary["registers"][0] == values["VGPRs"]
    without_code = wb.inspect(saxpy, radv, code=False).inspections["saxpy", radv]
    assert without_code.summary.equals(found.summary)


def test_hashes_stay_exact_in_frames_history_and_reports(radv, saxpy, tmp_path):
    found = (saxpy.specialize(local_size=n).inspect(radv) for n in range(1, 64))
    huge = next(each for each in found if max(each.statistics["value"]) > 2**63)
    value, history = max(huge.statistics["value"]), wb.History(tmp_path / "h.sqlite")
    assert max(history[history.add(huge)].statistics["value"]) == value
    for suffix in ("html", "md", "csv", "json"):
        assert str(value) in wb.report(huge, tmp_path / f"r.{suffix}").read_text()


def test_a_device_without_statistics_names_the_targets(radv, lavapipe, saxpy):
    with pytest.raises(wb.UnsupportedError, match=r"executable_properties.*amd-navi21"):
        saxpy.inspect()
    with pytest.raises(wb.SetupError, match="Did you mean 'amd-navi21'"):
        saxpy.inspect("amd-navy21")


def test_every_listed_target_compiles_into_one_frame(radv, adreno, saxpy):
    targets = wb.targets()
    assert "RX 6800" in targets.set_index("name")["gpus"][radv]
    frame = wb.inspect(saxpy, "all").frame
    assert list(frame["target"]) == list(targets["name"])
    assert (frame["status"] == "ok").all()
    assert (frame["registers"] > 0).all()


def test_adreno_units_and_compiler(adreno, saxpy):
    found = saxpy.inspect(adreno)
    raw, row = found.statistics.set_index("name")["value"], found.summary.iloc[0]
    assert (row["code_bytes"], row["registers"]) == (
        4 * raw["Code size"],
        4 * raw["Registers used"],
    )
    assert row["shared_bytes"] is pd.NA
    assert "not Qualcomm's" in row["compiler"]


@pytest.mark.quick
@pytest.mark.parametrize(
    ("driver", "reported", "right"),
    [
        (
            "nvidia",
            {"Local Memory Size": 2**36, "Register Count": 16},
            {"scratch_bytes": 0, "registers": 16},
        ),
        ("nvidia", {"Local Memory Size": 2**36 + 2000}, {"scratch_bytes": 2000}),
        (
            "intel open-source",
            {"Spill Count": 3, "Scratch Memory Size": 1024},
            {"spills": 3, "scratch_bytes": 64},
        ),
        ("panvk", {"Code Size": 640}, {"code_bytes": 640}),
        (None, {"VGPRs": 8}, {}),
    ],
)
def test_the_mapping_leaves_missing_what_is_not_reported(driver, reported, right):
    executable = Executable("", "", 16, tuple(Statistic(k, v, "") for k, v in reported.items()), ())
    assert summary.summarise(executable, driver) == dict.fromkeys(summary.COLUMNS) | right


@pytest.mark.quick
def test_spirv_statistics_and_lines():
    shader = wb.registry["matmul_tiled"]
    counts = shader.spirv_statistics.set_index(["group", "name"])["count"]
    assert (counts["total", "loops"], counts["total", "barriers"]) == (2, 2)
    assert (counts["loads", "storage_buffer"], counts["stores", "workgroup"]) == (2, 2)
    lines = shader.spirv_lines
    assert set(lines[lines["instruction"].str.contains("OpControlBarrier")]["source"]) == {
        "barrier();"
    }
    assert 'class="k">OpLoad' in wb.highlight(shader.disassembly)._repr_html_()


def test_a_diff_covers_source_statistics_and_assembly(radv, saxpy):
    found = wb.diff(saxpy, wb.registry["saxpy_vec4"], radv)
    assert "+layout(binding = 0) readonly buffer X4" in found.source
    assert found.frame.set_index("statistic")["change"]["instructions"] == "worse"
    assert "dwordx4" in found.assembly
    text = found.before.assembly
    assert diffs.assembly_diff(text, text.replace(" v0", " v9").replace("s[4:7]", "s[8:11]")) == ""
    assert diffs.assembly_diff("\tload s[4:7]", "\tload s[4:5]")


@pytest.mark.parametrize(
    ("kind", "faulty", "mended"),
    [
        (
            "spills",
            lambda: glsl(hungry(60)).specialize(local_size=1024),
            lambda: glsl(hungry(8)).specialize(local_size=1024),
        ),
        ("low_occupancy", lambda: with_shared(32, 64), lambda: with_shared(2, 256)),
        ("partial_subgroup", lambda: with_shared(1, 100), lambda: with_shared(1, 128)),
    ],
)
def test_findings_from_statistics(radv, kind, faulty, mended):
    assert kind in kinds(faulty(), radv)
    assert kind not in kinds(mended(), radv)


def test_findings_from_a_measurement(radv):
    op = wb.registry.operator("saxpy")
    small, large = op.sample(n=200), op.sample(n=1 << 20)
    assert kinds(op.profile(shader="saxpy", **small), radv) == {"narrow_loads", "few_workgroups"}
    assert kinds(op.profile(shader="saxpy_vec4", **large), radv) == set()


def test_ceilings_and_percent_of_the_limit():
    roof = wb.ceilings(refresh=True)
    assert wb.ceilings() == roof
    assert (roof.frame.drop(columns="device") > 0).all(axis=None)
    timed = wb.registry.operator("saxpy").profile()
    assert wb.roofline(timed).equals(wb.roofline(timed, roof))
    known = replace(roof, memory_gb_per_s=40.0, fp32_gflop_per_s=100.0, fp16_gflop_per_s=400.0)
    # In 100 µs, 3e6 bytes are 30 GB/s, and 8e6 FLOPs are 80 GFLOP/s.
    light = replace(timed, samples_us=np.array([100.0]), bytes=3e6, flops=1e5)
    heavy, idle = replace(light, flops=8e6), replace(light, bytes=8e4)
    for given, precision, right in [
        (light, "fp32", ("memory", 75)),
        (heavy, "fp32", ("arithmetic", 80)),
        (heavy, "fp16", ("memory", 75)),
        (idle, "fp32", ("neither", 2)),
        (replace(idle, flops=None), "fp32", ("unknown", 2)),
    ]:
        row = wb.roofline(given, known, precision=precision).iloc[0]
        assert (row["bound"], round(row["percent_of_limit"], 9)) == right
        assert (".diagnose()" in row["note"]) == (right[1] == 2)
    assert wb.roofline(idle, known)["nearest"][0] == "memory"
    ax = wb.plot_roofline([light, idle], limits=known)
    assert ["neither" in each.get_label() for each in ax.lines[1:]] == [False, True]
    assert ".diagnose()" in ax.get_title("left")
    assert ".diagnose()" in repr(wb.explain(timed))


def test_a_shader_on_the_matrix_units_is_held_against_their_ceiling():
    need(device().info.matrices, "cooperative matrices")
    op, roof = wb.registry.operator("matmul_half"), wb.ceilings()
    assert roof.matrix_gflop_per_s["float16_float32"] > 0
    assert roof.frame["matrix_float16_float32_gflop_per_s"].iloc[0] > 0
    rates = {"float16_float32": 800.0, "sint8_sint32": 1600.0}
    known = replace(roof, memory_gb_per_s=1e9, fp32_gflop_per_s=100.0, matrix_gflop_per_s=rates)
    shaders = {name: for_this_device(wb.registry[name]) for name in op.variants[:2]}
    naive, matrices = (
        replace(each, samples_us=np.array([100.0]), flops=4e7)  # 400 GFLOP/s
        for each in op.compare(shaders=shaders, **op.sample(m=32)).measurements.values()
    )
    older = {key: each for key, each in matrices.provenance.items() if key != "matrix_products"}
    frame = wb.roofline([naive, matrices, replace(matrices, provenance=older)], known)
    assert list(frame["percent_of_limit"].round(9)) == [400, 50, 25]
    roofs = wb.plot_roofline([naive, matrices], limits=known).lines[:2]
    assert [max(each.get_ydata()) for each in roofs] == [100, 800]


@pytest.mark.quick
@pytest.mark.parametrize("factor", ["bfloat16_t", "floate4m3_t", "floate5m2_t"])
def test_the_matrix_probe_compiles_for_types_that_few_devices_have(factor):
    defines = {"FACTOR": factor, "SUM": "float", "M": 16, "N": 16, "K": 32}
    assert (
        "OpCooperativeMatrixMulAddKHR"
        in wb.load(PROBES / "matrix.comp", defines=defines).disassembly
    )


def test_targets_from_toml(radv, tmp_path, saxpy, monkeypatch):
    path = tmp_path / "targets.toml"
    monkeypatch.setenv("WORKBENCH_TARGETS", str(path))
    manifest = json.dumps(str(manifests("radeon")[0]))
    path.write_text(
        f'[targets.deck]\nmanifest = {manifest}\nenvironment.RADV_FORCE_FAMILY = "vangogh"\n[targets.gone]\nmanifest = "gone.json"'
    )
    assert "VANGOGH" in saxpy.inspect("deck").provenance["device"]
    assert {"deck", "gone"} & set(wb.targets()["name"]) == {"deck"}
    with pytest.raises(wb.SetupError, match=r"gone\.json, which does not exist"):
        saxpy.inspect("gone")
    path.write_text('[targets.deck]\nmanifset = "x"')
    with pytest.raises(wb.SetupError, match="Did you mean 'manifest'"):
        wb.targets()


def test_a_gpu_s_own_statistics():
    if not device().info.inspects:
        pytest.skip("The best device has no statistics of its own.")
    local = glsl(
        "layout(binding = 0) buffer A { uint a[]; }; void main() { uint v[500]; for (uint i = 0; i < a[1]; i++) v[a[i]] = i; a[0] = v[a[2]]; }"
    )
    rows = wb.inspect([wb.registry["saxpy"], local]).frame
    assert (rows["registers"] > 0).all()
    assert rows["scratch_bytes"][0] == 0
    assert 2000 <= rows["scratch_bytes"][1] <= 4096, "The local array takes 2,000 bytes."


def test_a_source_diff_has_the_line_numbers_of_each_file(tmp_path):
    main = source('#include "f.glsl"\n// \f\n' + "\n" * 9 + "void main() { f(OLD); }\n")
    timed = {}
    for name, value in (("a", "1"), ("b", "2")):
        files = {
            "k.comp": main.replace("OLD", value),
            "f.glsl": f"\n\n\n\n\nvoid f(int v{value}) {{}}\n",
        }
        timed[name] = wb.load(write(tmp_path / name, files) / "k.comp", defines={"N": value})
    text = wb.report(wb.compare(timed, {}, size=1), tmp_path / "r.md").read_text()
    assert "=== settings\n-// N = 1\n+// N = 2\n" in text
    assert "=== k.comp\n@@ -10,4 +10,4 @@\n \n \n \n-void main() { f(1); }" in text
    assert "=== f.glsl\n@@ -3,4 +3,4 @@\n \n \n \n-void f(int v1) {}" in text


def test_a_smaller_workgroup_is_advised_only_where_it_spills_less(radv):
    large, small, least = (
        glsl(hungry(70)).specialize(local_size=n).inspect(radv) for n in (1024, 256, 64)
    )
    assert "local size of 256" in advice(large, "spills") and "size" not in advice(small, "spills")
    assert large.summary["spills"][0] > small.summary["spills"][0] == least.summary["spills"][0]
