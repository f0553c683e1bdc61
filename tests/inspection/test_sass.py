"""NVIDIA's own machine code: from recorded pipeline caches, and from a real GPU."""

import pytest
import zstandard

import workbench as wb
from tests.inspection.sources import IMAGES
from tests.support import ROOT, device, glsl, hungry, kernel, statuses
from workbench.device.jobs import PIPELINE_CACHE, Executable
from workbench.inspection import assembly
from workbench.inspection.summary import summarise
from workbench.inspection.vendors.nvdisasm import disassemble_cache
from workbench.inspection.vendors.nvidia import NVIDIA

SOURCE = ROOT / "tests/data/tiled_matmul.comp"
CACHE = SOURCE.with_suffix(".h100-cache").read_bytes()


@pytest.fixture
def _nvidia():
    if device().info.driver != "NVIDIA":
        pytest.skip("The best device does not have NVIDIA's driver.")


def assert_is_the_tiled_matmul(code):
    in_loop = [each for each in code if each.loop_depth]
    assert [each.width_bytes for each in in_loop if each.kind == "load"] == [4] * 8
    assert [each.loop_depth for each in code if each.kind == "store"] == [0] * 16
    assert sum(each.mnemonic.startswith("FFMA") for each in in_loop) == 16 * 4 * 4
    assert not any(each.kind == "spill" for each in code)


def read(name):
    cache = (SOURCE.parent / name).read_bytes()
    found = NVIDIA.supplement.read(Executable("", "", 32, (), ((PIPELINE_CACHE, cache),)), "")
    return summarise(found, "nvidia"), assembly.parse(dict(found.representations)["SASS assembly"])


def test_spills_to_local_and_to_shared_memory_both_count():
    summary, code = read("spilling.h200-cache")  # Of hungry(16) at a local size of 1024.
    stores = [each for each in code if each.kind == "spill" and each.mnemonic.startswith("ST")]
    assert {each.mnemonic[:3] for each in stores} == {"STL", "STS"}
    assert summary["spills"] == sum(each.width_bytes for each in stores) // 4 == 45
    assert not any(each.kind == "shared" for each in code)


def test_code_with_subroutines():
    summary, code = read("scan_subgroup.h200-cache")
    assert (summary["instructions"], summary["spills"], len(code)) == (912, 0, 912)
    assert sum(each.kind == "shared" for each in code) == 18


def test_a_recorded_cache():
    assert "Register count=48\n" in disassemble_cache(CACHE)
    summary, code = read("tiled_matmul.h100-cache")
    assert (summary["instructions"], summary["spills"]) == (560, 0)
    assert len(code) == 560
    assert_is_the_tiled_matmul(code)


@pytest.mark.quick
@pytest.mark.parametrize(
    "cache",
    [
        b"",
        CACHE[:100],
        CACHE[:300],
        CACHE[:100] + zstandard.compress(b"another container"),
        CACHE[:100] + zstandard.compress(b"NVuc" + bytes(500)),
    ],
    ids=["empty", "header", "cut", "foreign", "hollow"],
)
def test_an_unknown_container_gets_a_plain_message(cache):
    with pytest.raises(wb.UnsupportedError, match="a form that the workbench does not know"):
        disassemble_cache(cache)


@pytest.mark.usefixtures("_nvidia")
def test_a_gpu_s_code():
    for _ in range(2):  # The second time, the driver has it in a cache of its own.
        found = wb.load(SOURCE).inspect()
        assert_is_the_tiled_matmul(assembly.parse(found.assembly))
        assert found.summary["instructions"][0] == len(found.instructions)
    for load in ("texelFetch(sampled, ivec2(i, 0), 0)", "imageLoad(stored, ivec2(i, 0))"):
        widths = kernel(IMAGES, f"y[i] = {load};").inspect().load_widths
        assert widths.values.tolist() == [[16, 1]]


@pytest.mark.usefixtures("_nvidia")
def test_a_gpu_s_spills():
    shader = glsl(hungry(30))
    found = shader.specialize(local_size=1024).inspect()
    assert min(found.summary["spills"][0], found.blocks["spill"].sum()) > 0
    swept = wb.sweep(shader, {"local_size_x": [64, 1024]}, target="gpu", prune={"spills": 0})
    assert statuses(swept) == ["ok", "pruned"]
