"""Making Slang read HLSL as HLSL means it, and refusing where it would not."""

import re

from workbench.compiler import raw_buffers
from workbench.compiler.hlsl_hazards import hazards_in
from workbench.compiler.requests import RejectedError, Unit
from workbench.compiler.slang import Slang
from workbench.compiler.spirv import Module
from workbench.compiler.texts import replaced_in_code
from workbench.compiler.usage import find_usage
from workbench.khronos.spirv import Op

# VULKAN is glslang's. Slang miscompiles unorm and snorm, which the texture's format stands for.
_MACROS = {"VULKAN": "100", "__HLSL__": "1", "__SLANG__": "0", "unorm": "", "snorm": ""}
_SHAPES = ["", *"1234", *(f"{rows}x{columns}" for rows in "1234" for columns in "1234")]
# What HLSL's types of at least 16 bits are, without and with 16-bit types.
_MINIMUM_TYPES = {
    "half": ("float", "half"),
    "min10float": ("float", "half"),
    "min16float": ("float", "half"),
    "min12int": ("int", "int16_t"),
    "min16int": ("int", "int16_t"),
    "min16uint": ("uint", "uint16_t"),
}
_HALF_LITERAL = re.compile(r"(?<![\w.])((?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)[hH]\b")
_PACK_MATRIX = re.compile(
    r"#[ \t]*pragma[ \t]+pack_matrix[ \t]*\([ \t]*(?i:(row|column)_major)[ \t]*\)"
)

# The rest read preprocessed tokens, which have a space after each.
_ORDER_MARK = re.compile(r"wb_(row|column)_major ", re.IGNORECASE)
_MATRIX = re.compile(r"\b(?:[a-z]\w*[1-4]x[1-4]|matrix) ")


def for_slang(unit: Unit, slang: Slang) -> tuple[Unit, str]:
    """The unit that Slang is to compile, and its tokens."""
    types = {
        name + shape: meanings[unit.hlsl_16bit] + shape
        for name, meanings in _MINIMUM_TYPES.items()
        for shape in _SHAPES
        if name != meanings[unit.hlsl_16bit]
    }
    unit = unit._replace(defines=tuple((_MACROS | types | dict(unit.defines)).items()))
    if not unit.hlsl_16bit:
        unit = _replaced(unit, _HALF_LITERAL, r"\1f")
    # Slang ignores the pragma. As a word, it shows among the tokens if it is in effect.
    marked = slang.preprocess(_replaced(unit, _PACK_MATRIX, r"wb_\1_major"))
    tokens = _ORDER_MARK.sub("", marked)
    if hazard := next(hazards_in(tokens, slang.built_in), None):
        raise RejectedError(hazard)
    return _replaced(unit, _PACK_MATRIX, "")._replace(row_major=_is_row_major(marked)), tokens


def _replaced(unit: Unit, pattern: re.Pattern[str], template: str) -> Unit:
    return unit._replace(
        files=tuple(replaced_in_code(pattern, template, text) for text in unit.files),
        defines=tuple((name, pattern.sub(template, value)) for name, value in unit.defines),
    )


def _is_row_major(marked: str) -> bool:
    """Slang takes one order for a whole source."""
    before, *pieces = _ORDER_MARK.split(marked)
    orders = {each.lower() for each in pieces[::2]}
    if "row" in orders and ("column" in orders or _MATRIX.search(before)):
        raise RejectedError(
            "#pragma pack_matrix changes between matrices. Write row_major at each one instead."
        )
    return "row" in orders


def refuse_untyped_stores(data: bytes, tokens: str) -> None:
    """`Store(0, x)` converts a float x to an integer, where Slang stores its bits.

    A source that has the templated forms too is for a compiler that does as Slang does.
    """
    if "ByteAddressBuffer" not in tokens or re.search(
        r"\. (Store <|Load <|InterlockedAddF)", tokens
    ):
        return
    module = Module(data)
    written = find_usage(module, module.entry(None)[0]).written
    for variable in (v for v in written if module.names.get(v, "").endswith(raw_buffers.MARK)):
        op, words = module.types[module.held_by(variable)]
        while op in (Op.TypeStruct, Op.TypeRuntimeArray, Op.TypeVector):
            op, words = module.types[words[0]]
        if op == Op.TypeFloat:
            raise RejectedError(
                "Compilers differ on a float in a ByteAddressBuffer's Store. "
                "Write Store<float> or asuint for its bits, or cast it to uint."
            )


def flags_for(tokens: str) -> list[str]:
    """HLSL states no image formats, so the texture's own counts. Only atomics need one guessed."""
    return [] if "Interlocked" in tokens else ["-default-image-format-unknown"]


def has_entry(module: bytes, unit: Unit) -> bool:
    """If the entry point is missing, glslang gives an empty one."""
    if any(re.search(rf"\b{re.escape(unit.entry or 'main')}\s*\(", each) for each in unit.files):
        return True
    empty = {Op.Label, Op.Return, Op.FunctionEnd, Op.Line}
    return any(op not in empty for body in Module(module).functions.values() for op, _ in body)
