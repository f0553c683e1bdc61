"""Correcting glslang's conversions to 8-bit and 16-bit types that are enabled for storage only.

For `float16_t(3)` it reads the integer's bits as a float's, and gives 0. `int16_t(3.0)` goes wrong
in the same way, and with a variable the module is invalid. `float16_t(float(3))` is right.
"""

import re
import struct
from typing import NamedTuple

from workbench.compiler.requests import KNOWN_FAULT, WIDENINGS, RejectedError
from workbench.compiler.tokens import SourceLine
from workbench.khronos.spirv import Capability, Op
from workbench.spirv.module import Module, instructions, text_of
from workbench.spirv.source_text import flat_name

_STORAGE = re.compile(rb"GL_EXT_shader_(8|16)bit_storage\0")
_CAPABILITIES = {8: Capability.Int8, 16: Capability.Int16}
_CONVERSIONS = (Op.FConvert, Op.SConvert, Op.UConvert)
# By a type's width, and for an integer its signedness.
_NARROW: dict[tuple[int, ...], str] = {
    (16,): "float16_t",
    (16, 1): "int16_t",
    (16, 0): "uint16_t",
    (8, 1): "int8_t",
    (8, 0): "uint8_t",
}


class Conversion(NamedTuple):
    """A conversion to a narrow type."""

    type: str
    value: object
    """That of the constant which is converted, or None."""
    place: SourceLine
    """Known only of a module with debug information."""


def is_at_risk(module: bytes) -> bool:
    """Whether a module has a narrow type for storage only. Quick: it parses no instructions."""
    for width in _STORAGE.findall(module):
        for kind in ("Float16", "Int16") if width == b"16" else ("Int8",):
            if _declares(module, kind) and not _has_arithmetic(module, kind):
                return True
    return False


def _declares(module: bytes, kind: str) -> bool:
    length, op = (3, Op.TypeFloat) if kind == "Float16" else (4, Op.TypeInt)
    start, width = struct.pack("I", length << 16 | op), struct.pack("I", 8 if "8" in kind else 16)
    return re.search(re.escape(start) + b"...." + re.escape(width), module, re.DOTALL) is not None


def _has_arithmetic(module: bytes, kind: str) -> bool:
    extension = b"GL_EXT_shader_explicit_arithmetic_types"
    return extension + b"\0" in module or extension + f"_{kind.lower()}\0".encode() in module


def doubtful_conversions(data: bytes) -> list[Conversion]:
    """Each conversion to a narrow type from a constant, or from the wrong kind of number."""
    module, places = Module(data), _places(data)
    found = []
    code = module.code()
    code += [
        (w[2], [*w[:2], *w[3:]]) for op, w in module.constants.values() if op == Op.SpecConstantOp
    ]
    built = {words[1]: words[2:] for op, words in code if op == Op.CompositeConstruct}
    for op, words in code:
        if op not in _CONVERSIONS:
            continue
        kind, operands = module.scalar_of(words[0])
        if (name := _NARROW.get(tuple(operands))) is None:
            continue
        parts = built.get(words[2], words[2:3])
        place = places.get(words[1], SourceLine(0, 1))
        if any(module.scalar_of(module.type_of[each])[0] != kind for each in parts):
            found.append(Conversion(name, None, place))
        elif (value := _value(module, words[2])) is not None:
            found.append(Conversion(name, value, place))
    return found


def _places(data: bytes) -> dict[int, SourceLine]:
    """The line of each conversion. For a specialization constant, that of its first store."""
    files, places, place = {}, dict[int, SourceLine](), None
    for op, words in instructions(data):
        if op == Op.String and (name := re.match(r"wb_source_(\d+)", text_of(words[1:]))):
            files[words[0]] = int(name[1])
        elif op == Op.Line:
            place = SourceLine(files.get(words[0], 0), words[1])
        elif place and (op in _CONVERSIONS or op == Op.Store):
            places.setdefault(words[1], place)
    return places


def advice(narrow: str) -> str:
    """What is wrong with a conversion to this type, and its cure."""
    wide, narrow_vector, wide_vector = WIDENINGS[narrow]
    return (
        f"glslang gets this conversion wrong where {narrow} is enabled for storage only. Convert "
        f"to 32 bits first, as in {narrow}({wide}(x)) or {narrow_vector}2({wide_vector}2(x))."
    )


def constant_refusal(conversions: list[Conversion]) -> RejectedError:
    """The error for a module that `with_narrow_constants_allowed` would have to change."""
    fault = (
        "The optimiser makes an invalid constant of an integer type that is enabled for storage "
        "only. Enable GL_EXT_shader_explicit_arithmetic_types, or build without optimising."
    )
    places = [each.place for each in conversions if each.type != "float16_t"]
    if not places:  # Only the optimiser saw that the operand is a constant.
        return RejectedError(f"{flat_name(0)}: error: {KNOWN_FAULT} {fault}\n")
    return places[0].refusal(fault)


def with_narrow_constants_allowed(data: bytes) -> bytes:
    """Add the capability that the optimiser omits when it folds `int16_t(3)` to a constant."""
    if not _declares(data, "Int8") and not _declares(data, "Int16"):
        return data
    module = Module(data)
    kinds = [module.types[words[0]] for op, words in module.constants.values() if op == Op.Constant]
    needed = {_CAPABILITIES.get(words[0]) for op, words in kinds if op == Op.TypeInt}
    added = [(Op.Capability, [each]) for each in sorted(filter(None, needed - module.capabilities))]
    if not added:
        return data
    from workbench.spirv.patching import assembled

    return assembled(data, [*added, *instructions(data)])


def _value(module: Module, constant: int) -> object:
    op, words = module.constants.get(constant, (None, ()))
    if op == Op.ConstantComposite:
        return tuple(_value(module, each) for each in words[2:])
    return tuple(words[2:]) if op == Op.Constant else None
