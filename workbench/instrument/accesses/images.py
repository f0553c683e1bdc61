"""What must hold for an access to one texel."""

import re
from dataclasses import replace

from workbench.instrument.numbers import lanes_of
from workbench.instrument.pointers import Bound, Pointers
from workbench.instrument.writer import Writer
from workbench.khronos.spirv import Capability, Dim, Op
from workbench.spirv.module import Words

TEXEL_ACCESSES = {Op.ImageFetch: (2, 4), Op.ImageRead: (2, 4), Op.ImageWrite: (0, 3)}
"""The operand that is the image, which the coordinate follows, and the one with the options."""
SAMPLINGS = {
    number
    for name, number in vars(Op).items()
    if re.match("Image(Sparse)?(Sample|Gather|Dref)|ImageSparse(Fetch|Read)", name)
}
"""The instructions that read texels which cannot be told from their operands."""
LEVEL = "level"
_AXES = {Dim.Dim1D: "x", Dim.Buffer: "x", Dim.Dim2D: "xy", Dim.Cube: "xy", Dim.Dim3D: "xyz"}
_LOD, _OFFSETS = 0x2, 0x8 | 0x10
_SAMPLED = 1
_FACES = 6


def texel_bounds(
    writer: Writer, pointers: Pointers, image: int, coordinate: int, options: Words
) -> list[Bound]:
    module = writer.module
    _, dim, _, layered, _, sampled, *_ = module.types[module.type_of[image]][1]
    writer.require(Capability.ImageQuery)
    mask, *operands = options or [0]
    level = operands.pop(0) if mask & _LOD else writer.id_of(0)
    names = [*_AXES[dim], "layer"] if layered else list(_AXES[dim])
    sides, bounds = writer.vector(writer.uint, len(names)), []
    if sampled == _SAMPLED and dim != Dim.Buffer:
        bounds.append(pointers.bound(LEVEL, level, writer.compute(Op.ImageQueryLevels, image)))
        existing = (bounds[0].index < bounds[0].limit).pick(bounds[0].index, 0)
        size = writer.value(Op.ImageQuerySizeLod, sides, image, existing.id)
    else:
        size = writer.value(Op.ImageQuerySize, sides, image)
    limits = [pointers.bound("", each, 0).index for each in lanes_of(writer, size)]
    if dim == Dim.Cube:
        names[2:], limits[2:] = ["face"], [limits[2] * _FACES if layered else writer.word(_FACES)]
    offsets = lanes_of(writer, operands[0]) if mask & _OFFSETS else []
    for axis, lane in enumerate(lanes_of(writer, coordinate)[: len(names)]):
        bound = pointers.bound(names[axis], lane, limits[axis])
        if axis < len(offsets):
            bound = replace(bound, index=bound.index + pointers.bound("", offsets[axis], 0).index)
        bounds.append(bound)
    return bounds
