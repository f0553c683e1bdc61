"""What a program sets in a create-info is honoured in a replay, or named as the reason for none."""

import pytest

import workbench as wb
from tests.captures.capturing import assert_clean, edited, environment, kept
from tests.support import device, need
from workbench.toolchain import search


@pytest.fixture
def on_lavapipe(record, lavapipe):
    return lambda scenes, **how: record(scenes, env=environment(on_cpu=True), **how)


def test_pipelines_that_differ_in_a_flag_stay_apart_and_replay(record):
    capture = record("flagged")
    assert_clean(capture)
    assert len(capture.shaders) == 4
    assert [each.profile().checked for each in kept(capture)] == [True] * 4


def test_a_varying_subgroup_size_reaches_the_compiler(record):
    need("intel-tgl" in set(wb.targets()["name"]), "intel-tgl (setup --targets all)")
    capture = record("flagged", data="none")
    inspections = [capture[index].shader.inspect("intel-tgl") for index in (1, 2)]
    assert [each.executables["subgroup_size"][0] for each in inspections] == [32, 16]


@pytest.mark.filterwarnings("error")
def test_a_replacement_keeps_only_the_stage_flags_that_it_can_have(record):
    assert_clean(record("flagged", replace={"flagged": edited("axpy").specialize(local_size=2)}))
    required = edited("axpy").specialize(subgroup_size=device().info.subgroup_size)
    assert_clean(record("flagged", replace={"flagged": required}))


def test_an_image_keeps_its_tiling_and_what_is_not_understood_is_named(on_lavapipe):
    capture = on_lavapipe("volumes")
    assert_clean(capture)
    for name, tiling in (("optimal", 0), ("linear", 1)):
        before = device().census()["linear_images"]
        image = device().create(capture[name].args[0, 0].memory.regions[0].spec)
        assert device().census()["linear_images"] == before + tiling, image
        assert capture[name].profile().checked
    for name, said in (("sliced", "sliced 3D view"), ("alias", "VK_IMAGE_CREATE_ALIAS_BIT")):
        with pytest.raises(wb.UnsupportedError, match=said):
            capture[name].run()


def test_a_pipeline_that_is_not_understood_is_neither_replayed_nor_inspected(on_lavapipe, radv):
    capture = on_lavapipe("wide controlled")
    causes = {"wide": "64_BIT_INDEXING", "controlled": "VkPipelineCompilerControlCreateInfoAMD"}
    for name, said in causes.items():
        with pytest.raises(wb.UnsupportedError, match=said):
            capture[name].run()
        with pytest.raises(wb.UnsupportedError, match=said):
            capture[name].shader.inspect(radv)
    with pytest.raises(wb.ArgumentError, match=f"not replaced: .*{causes['controlled']}"):
        on_lavapipe("controlled", replace={"controlled": edited("axpy")})


def test_a_replacement_gets_the_64_bit_flags(on_lavapipe):
    """lavapipe lacks the feature, so the validation layer names each pipeline that has the flag."""
    need(search.validation_layer_dirs(), "the validation layer (workbench setup --validation)")
    alone = on_lavapipe("wide").stdout.count("64_BIT_INDEXING")
    with pytest.warns(UserWarning, match="not checked .*64_BIT_INDEXING"):
        swapped = on_lavapipe("wide", replace={"wide": edited("axpy")})
    assert swapped.stdout.count("64_BIT_INDEXING") == 2 * alone > 0
