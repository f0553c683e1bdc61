import numpy as np
import pytest

import workbench as wb
from tests.support import device, glsl
from workbench.device.jobs import ImageSpec

FORMATS = {
    "rgba32f": ("", np.float32, 4),
    "rgba16f": ("", np.float16, 4),
    "rg32f": ("", np.float32, 2),
    "r32f": ("", np.float32, 1),
    "rgba8": ("", np.uint8, 4),
    "rgba16": ("", np.uint16, 4),
    "rgba8_snorm": ("", np.int8, 4),
    "rgba32i": ("i", np.int32, 4),
    "rgba8i": ("i", np.int8, 4),
    "rgba16ui": ("u", np.uint16, 4),
    "r32ui": ("u", np.uint32, 1),
}


def mirror(name, dimensions):
    """Reads through a sampler, and writes each row reversed."""
    prefix, at = FORMATS[name][0], "xyz"[:dimensions]
    return glsl(f"""
    layout(binding = 0) uniform {prefix}sampler{dimensions}D source;
    layout(binding = 1, {name}) writeonly uniform {prefix}image{dimensions}D target;
    void main() {{
        ivec3 p = ivec3(gl_GlobalInvocationID), q = ivec3(imageSize(target).x - 1 - p.x, p.yz);
        imageStore(target, p.{at}, texelFetch(source, q.{at}, 0));
    }}""")


@pytest.mark.parametrize("dimensions", [2, 3])
@pytest.mark.parametrize("name", FORMATS)
def test_formats(name, dimensions):
    _, dtype, channels = FORMATS[name]
    shape = (2, 3, 5, channels)[3 - dimensions :]
    source = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    args = {"source": source, "target": np.zeros_like(source)}
    result = mirror(name, dimensions).run(args, size=shape[-2::-1])["target"]
    assert result.dtype == dtype
    assert np.array_equal(result, source[..., ::-1, :])


def test_floats_in_a_normalised_format_and_three_channels():
    source = np.random.default_rng(0).random((3, 5, 3))
    shader, args = mirror("rgba8", 2), {"source": source, "target": np.zeros_like(source)}
    np.testing.assert_allclose(
        shader.run(args, size=(5, 3))["target"], source[:, ::-1], atol=1 / 255
    )
    for target, said in [
        (source + 2, "outside 0 to 1"),
        (source[..., :2], "2 channels"),
        (source[0, 0], "height, width"),
    ]:
        with pytest.raises(wb.ArgumentError, match=said):
            shader.run(args | {"target": target}, size=(5, 3))


@pytest.mark.parametrize(
    ("settings", "right"),
    [
        ({}, [0, 0]),
        ({"filter": "linear", "address": "clamp_to_edge"}, [2, 8]),
        ({"address": "mirrored_repeat"}, [0, 8]),
    ],
)
@pytest.mark.parametrize("separate", [False, True])
def test_sampler_settings(settings, right, separate):
    declared = "texture2D t; layout(binding = 2) uniform sampler s;" if separate else "sampler2D t;"
    sampled = "sampler2D(t, s)" if separate else "t"
    shader = glsl(f"""
    layout(binding = 0) uniform {declared}
    layout(binding = 1) buffer R {{ float r[]; }};
    void main() {{ for (int i = 0; i < 2; i++) r[i] = textureLod({sampled}, vec2(i == 0 ? 0.375 : 1.25, 0.5), 0).x; }}
    """)
    texels = np.float32([[0, 8]])
    args = (
        {"t": texels, "s": wb.Sampler(**settings)}
        if separate
        else {"t": wb.Texture(texels, **settings)}
    )
    assert list(shader.run(args | {"r": [0, 0]}, groups=1)["r"]) == right


def test_a_texture_stays_on_the_device_between_a_store_and_a_sampler():
    source = np.arange(60, dtype=np.float32).reshape(3, 5, 4)
    first, middle, last = wb.Texture(source), wb.Texture(0 * source), wb.Texture(0 * source)
    shader, sequence = mirror("rgba16f", 2), wb.Sequence()
    sequence.add(shader, {"source": first, "target": middle}, size=(5, 3))
    sequence.add(shader, {"source": middle, "target": last}, size=(5, 3))
    assert sequence.run()["target"] is last
    assert np.array_equal(last.numpy(), source)
    first.write(source + 1)
    assert np.array_equal(sequence.run()["target"], source + 1)


def test_an_image_changed_in_place_is_restored_between_samples():
    shader = glsl("""
    layout(binding = 0, r32ui) uniform uimage2DArray counts;
    void main() { imageAtomicAdd(counts, ivec3(gl_GlobalInvocationID), 1u); }
    """)
    counts = wb.Texture(np.zeros((2, 3, 4), np.uint32))
    shader.profile({"counts": counts}, size=(4, 3, 2), expect={"counts": 1})
    assert not counts.numpy().any()


def test_texel_buffers():
    shader = glsl("""
    layout(binding = 0) uniform samplerBuffer source;
    layout(binding = 1, r32f) writeonly uniform imageBuffer target;
    void main() { int i = int(gl_GlobalInvocationID.x); imageStore(target, i, texelFetch(source, i).yyyy); }
    """)
    args = {"source": np.float32([[1, 2], [3, 4]]), "target": np.zeros(2)}
    assert list(shader.run(args, groups=2)["target"]) == [2, 4]


LEVELS = """
layout(binding = 0) uniform sampler2D picture; layout(binding = 1) buffer Y { float y[]; };
void main() {
    y[0] = textureQueryLevels(picture);
    y[1] = textureLod(picture, vec2(0.1), 1).x;
    y[2] = texelFetch(picture, ivec2(0), 2).x;
}
"""


def test_mipmaps_are_averaged_or_given():
    def read(texture):
        return list(glsl(LEVELS).run({"picture": texture, "y": [0.0] * 3}, groups=1)["y"])

    first = np.arange(16, dtype=np.float32).reshape(4, 4)
    averaged = wb.Texture(first, mipmaps=True)
    assert read(averaged) == [3, 2.5, 7.5]
    averaged.write(first * 2)
    assert read(averaged) == [3, 5, 15]
    smaller = [np.full((2, 2), 20, np.float32), np.float32([[30]])]
    assert read(wb.Texture(first, mipmaps=smaller)) == [3, 20, 30]
    assert read(wb.Texture([first, *smaller])) == [3, 20, 30]
    with pytest.raises(wb.ArgumentError, match=r"Level 1 .* \(1, 1\)"):
        read(wb.Texture(first, mipmaps=smaller[1:]))


def test_averaged_levels_cannot_go_stale():
    writer = glsl("""layout(binding = 0, r32f) uniform image2D t;
    void main() { imageStore(t, ivec2(0), vec4(1)); }""")
    with pytest.raises(wb.ArgumentError, match="mipmaps=True"):
        writer.run({"t": wb.Texture(np.zeros((2, 2), np.float32), mipmaps=True)}, groups=1)


def test_cube_images_have_six_faces():
    faces = np.arange(12, dtype=np.float32).reshape(12, 1, 1)
    sampling = glsl("""
    layout(binding = 0) uniform samplerCubeArray sky; layout(binding = 1) buffer Y { float y[]; };
    void main() { y[0] = textureLod(sky, vec4(0, -1, 0, 1), 0).x; }
    """)
    assert sampling.run({"sky": faces, "y": [0.0]}, groups=1)["y"] == [9]
    storing = glsl("""
    layout(binding = 0, r32f) uniform imageCube sky;
    void main() { imageStore(sky, ivec3(0, 0, gl_WorkGroupID.x), vec4(gl_WorkGroupID.x)); }
    """)
    assert np.array_equal(storing.run({"sky": 0 * faces[:6]}, groups=6)["sky"], faces[:6])
    with pytest.raises(wb.ArgumentError, match="6 square faces"):
        storing.run({"sky": faces[:5]}, groups=1)


@pytest.mark.parametrize(
    ("name", "prefix", "texel"),
    [
        ("r11f_g11f_b10f", "", np.float32([1.5, 0.25, 4096])),
        ("rgb10_a2", "", np.float32([1, 0, 341 / 1023, 1])),
        ("rgb10_a2ui", "u", np.uint16([1023, 5, 600, 2])),
    ],
)
def test_packed_formats_both_ways(name, prefix, texel):
    shader = glsl(f"""
    layout(binding = 0, {name}) uniform {prefix}image2D picture;
    layout(binding = 1) buffer Y {{ vec4 y; }};
    void main() {{
        {prefix}vec4 first = imageLoad(picture, ivec2(0));
        y = vec4(first);
        imageStore(picture, ivec2(1, 0), first);
    }}""")
    args = {"picture": np.array([[texel, 0 * texel]]), "y": np.zeros(4, np.float32)}
    outputs = shader.run(args, groups=1)
    assert np.allclose(outputs["y"][: len(texel)], texel)
    assert np.allclose(outputs["picture"], [[texel, texel]])
    shader.profile(args, groups=1, expect={"picture": [[texel, texel]]})
    with pytest.raises(wb.ArgumentError, match=r"outside|overflows"):
        shader.run(args | {"picture": args["picture"] * 20}, groups=1)


@pytest.mark.parametrize("tiling, linear", [("optimal", 0), ("linear", 1), ("prefer_linear", 1)])
def test_an_image_has_the_tiling_that_was_asked(lavapipe, tiling, linear):
    texels = np.arange(3 * 5 * 7 * 4, dtype=np.float32)
    before = device().census()["linear_images"]

    image = device().upload(ImageSpec("rgba32f", 3, (3, 5, 7), None, "3D", tiling=tiling), texels)

    assert device().census()["linear_images"] == before + linear
    assert np.array_equal(device().read(image).view(np.float32), texels)
