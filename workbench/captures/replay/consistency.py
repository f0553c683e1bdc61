"""Checking that the record of a stored dispatch fits its data. Each fault raises `ValueError`."""

import re
from collections.abc import Sequence

import numpy as np
from msgspec.structs import asdict

from workbench.captures.file.reader import BoundRecord, ImageRecord, KeptRecord, ReachedRecord
from workbench.data.floats import dtype_named
from workbench.data.values import AnyArray, words_at
from workbench.device.jobs import ImageSpec
from workbench.spirv.formats import FORMATS

_NUMBER = re.compile(r"u?int(8|16|32|64)|float(16|32|64)|bfloat16|float8_(e4m3fn|e5m2|e8m0fnu)")
_DIMENSIONS = {"1D": 1, "2D": 2, "3D": 3, "CUBE": 2, "1D_ARRAY": 1, "2D_ARRAY": 2, "CUBE_ARRAY": 2}
_FILTERS = (0, 1, 1000015000)
"""Nearest, linear and cubic."""
_SAMPLER_VALUES: dict[str, Sequence[int] | None] = {
    **dict.fromkeys(("magFilter", "minFilter"), _FILTERS),
    **dict.fromkeys(("addressModeU", "addressModeV", "addressModeW"), range(5)),
    **dict.fromkeys(("mipmapMode", "anisotropyEnable", "compareEnable"), range(2)),
    "unnormalizedCoordinates": range(2),
    # Vulkan ignores these two where they are not used, so they may hold anything.
    **dict.fromkeys(("compareOp", "borderColor"), range(2**32)),
    **dict.fromkeys(("mipLodBias", "maxAnisotropy", "minLod", "maxLod")),
}
"""What each member of a sampler may be. None is any number."""


def check_layout(kept: KeptRecord, sizes: Sequence[int]) -> None:
    """Check all that can be checked before the data is read, given each region's size."""
    ends = [0] * len(sizes)
    windows: list[BoundRecord | ReachedRecord] = [*kept.bindings, *kept.reached]
    for each in windows:
        if each.region is None:
            continue
        _require(0 <= each.region < len(sizes), f"there is no region {each.region}")
        _require(each.offset >= 0 and each.nbytes > 0, "an offset or a size is below its least")
        ends[each.region] = max(ends[each.region], each.offset + each.nbytes)
    for number, (region, size, end) in enumerate(zip(kept.regions, sizes, ends, strict=True)):
        # A region is cut to what its windows cover.
        _require(end == size, f"region {number} has {size:,} bytes, but is used up to {end:,}")
        _check_places([*region.pointers, *region.later_pointers], size)
        if region.image:
            _check_image(region.image, size)
    for bound in kept.bindings:
        _check_descriptor(bound, kept)
    for reached in kept.reached:
        _require(kept.regions[reached.region].image is None, "an address leads to an image")
        _require(0 < reached.address < 2**64 - reached.nbytes, "an address is out of range")
        _require(
            _NUMBER.fullmatch(reached.dtype)
            and reached.nbytes % dtype_named(reached.dtype).itemsize == 0,
            f"a buffer cannot be of {reached.dtype!r:.40}",
        )
    names = {each.name for each in kept.reached}
    _require(len(names) == len(kept.reached), "two buffers have one name")


def check_addresses(kept: KeptRecord, regions: Sequence[AnyArray], pushed: bytes) -> None:
    """Check that each pointer leads into a buffer, and that each buffer is led to."""
    _check_places(kept.push_pointers, len(pushed))
    holders = [(np.frombuffer(pushed, np.uint8), kept.push_pointers)]
    holders += zip(regions, (each.pointers for each in kept.regions), strict=True)
    found = [words_at(data, np.array(places, np.intp)) for data, places in holders if places]
    addresses = np.sort(np.concatenate([np.empty(0, np.uint64), *found]))
    is_inside = np.zeros(len(addresses), bool)
    for each in kept.reached:
        first = addresses.searchsorted(np.uint64(each.address))
        last = addresses.searchsorted(np.uint64(each.address + each.nbytes), "right")
        _require(first < last, f"no pointer leads to the buffer {each.name!r:.40}")
        is_inside[first:last] = True
    _require(is_inside.all(), "a pointer leads to no buffer")


def _check_places(pointers: Sequence[int], nbytes: int) -> None:
    if pointers:
        is_inside = min(pointers) >= 0 and max(pointers) + 8 <= nbytes
        _require(is_inside, "a pointer lies outside its data")


def _check_descriptor(bound: BoundRecord, kept: KeptRecord) -> None:
    where = f"set {bound.set}, binding {bound.binding}"
    if bound.sampler is not None:
        _require(bound.sampler.keys() == _SAMPLER_VALUES.keys(), f"{where} has no whole sampler")
        for name, value in bound.sampler.items():
            allowed = _SAMPLER_VALUES[name]
            is_valid = allowed is None or (isinstance(value, int) and value in allowed)
            _require(is_valid, f"the sampler of {where} has {name} {value}")
    if bound.region is None:
        _require(bound.sampler, f"{where} has neither data nor a sampler")
    elif kept.regions[bound.region].image:
        _require(bound.offset == 0 and bound.texel_format is None, f"{where} is part of an image")
    else:
        _require(bound.sampler is None, f"{where} is a buffer with a sampler")
        _require(bound.texel_format in (None, *FORMATS), f"{where} has an unknown format")


def _check_image(image: ImageRecord, nbytes: int) -> None:
    _require(image.format in FORMATS, "an image has an unknown format")
    _require(_DIMENSIONS.get(image.view) == image.dimensions, "an image has the wrong dimensions")
    width, height, _ = extent = image.extent
    is_flat = all(side == 1 for side in extent[image.dimensions :])
    _require(min(extent) > 0 and max(extent) < 2**32 and is_flat, f"an image has extent {extent}")
    _require(0 < image.levels <= max(extent).bit_length(), f"an image has {image.levels} levels")
    if "CUBE" in image.view:
        has_layers = width == height and image.layers and image.layers % 6 == 0
    else:
        has_layers = bool(image.layers) if "ARRAY" in image.view else image.layers is None
    _require(has_layers, f"a {image.view} image has {image.layers} layers")
    _require(ImageSpec(**asdict(image)).nbytes == nbytes, "an image has the wrong size")


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
