"""Refusing HLSL that Slang compiles without a complaint, but to something else than it means."""

import math
import re
import struct
from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import takewhile

from workbench.compiler.hlsl.expressions import NUMERIC, Check
from workbench.compiler.tokens import Tokens
from workbench.khronos.spirv import Op
from workbench.spirv import raw_buffers
from workbench.spirv.constants import FLOAT_FORMATS, literal
from workbench.spirv.module import Module
from workbench.spirv.usage import find_usage

Compile = Callable[[Tokens], bytes]

_DOUBLE = re.compile(r"(double|float64_t)([1-4](x[1-4])?)?|asdouble|[\d.eE+-]*\.[\d.eE+-]*[lL]")
_PLAIN_FLOAT = re.compile(r"(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][+-]?\d+)?")
_ZERO = re.compile(r"0\.?0*[fFuU]?|false")
_OPERAND = re.compile(r"[\w(]|\.\d|[+~!-]$")


def refuse_filling_casts(tokens: Tokens, check: Check) -> None:
    """Refuse a cast of a number to a struct or an array, which Slang would not fill."""
    for cast, operand in _filling_casts(tokens):
        # A cast from a struct or an array is sound, and such a value cannot be negated.
        negated = tokens.edited({operand: f"! {tokens.words[operand]}"})
        if "expected an expression of type 'bool'" not in check(negated.source()):
            raise tokens.places[cast].refusal(
                "Slang would set only the first member in this cast of a number. "
                "Set each member by itself."
            )


def _filling_casts(tokens: Tokens) -> Iterator[tuple[int, int]]:
    """Find `(S)x` and `S(x)`, which set all of a struct or array. Slang does that only for 0.

    Gives where each starts, and where its x does.
    """
    words, compound = tokens.words, compound_types(tokens)
    for start, end in tokens.ends.items():
        if words[start] != "(" or len(items := tokens.items(start)) != 1:
            continue
        before = words[start - 1]
        if before in compound:
            if words[start - 2] != "." and not _is_zero(words, start):
                yield start - 1, start + 1
        elif (
            (before == "return" or not before.isidentifier())
            and _is_compound(tokens.outline(items[0]), compound)
            and _OPERAND.match(words[end + 1])
            and not _is_zero(words, end + 1)
        ):
            yield start, end + 1


def compound_types(tokens: Tokens) -> set[str]:
    """The names of structs, and of the arrays and structs that a typedef names."""
    words, found = tokens.words, set()
    for at, word in enumerate(words[:-1]):
        if word in ("struct", "class") and words[at + 1].isidentifier():
            found.add(words[at + 1])
        elif word == "typedef":
            rest = (words[each] for each in tokens.outermost(at + 1, len(words)))
            declaration = list(takewhile(lambda each: each != ";", rest))
            if any(each in found or each in ("struct", "[") for each in declaration):
                found.update([each for each in declaration if each.isidentifier()][-1:])
    return found


def _is_compound(inside: list[str], compound: set[str]) -> bool:
    """Whether the words between parentheses are such a type."""
    names = [each for each in inside if each not in ("const", "struct", "[")]
    if not names or any(each != "::" for each in names[1::2]):
        return False
    return names[-1] in compound or ("[" in inside and NUMERIC.fullmatch(names[-1]) is not None)


def _is_zero(words: list[str], at: int) -> bool:
    is_bracketed = words[at : at + 3 : 2] == ["(", ")"]
    return _ZERO.fullmatch(words[at + is_bracketed]) is not None


def refuse_rounded_literals(module: bytes, tokens: Tokens, compile_tokens: Compile) -> None:
    """Refuse a literal that Slang makes a float, where HLSL would give it a double's precision.

    That matters if the module's constants change when the literal gets an L.
    """
    literals = [at for at, word in enumerate(tokens.words) if _PLAIN_FLOAT.fullmatch(word)]
    if not literals or not any(map(_DOUBLE.fullmatch, tokens.words)):
        return
    doubles, numbers = _constants(module)

    def changes(count: int) -> bool:
        widened = tokens.edited({at: f"{tokens.words[at]}L" for at in literals[:count]})
        new_doubles, new_numbers = _constants(compile_tokens(widened))
        # A double may have been folded into a float. Other floats only become more precise.
        return not doubles <= new_doubles or not all(
            any(math.isclose(new, old, rel_tol=1e-5, abs_tol=1e-37) for old in numbers)
            for new in new_numbers - numbers
        )

    if changes(len(literals)):
        at = literals[bisect_left(range(1, len(literals) + 1), True, key=changes)]
        number = tokens.words[at]
        raise tokens.places[at].refusal(
            f"Slang would take {number} for a float, even where it meets a double. "
            f"Write {number}L for a double, or {number}f for a float."
        )


def _constants(data: bytes) -> tuple[set[float], set[float]]:
    """The finite floating-point constants that are used as doubles, and all of them."""
    module = Module(data)

    def width(type_id: int) -> int:
        op, words = module.scalar_of(type_id)
        return words[0] if op == Op.TypeFloat else 0

    values = {}
    waiting = [w[2] for op, w in module.code() if op == Op.FConvert and width(w[0]) == 64]
    for key, (op, words) in module.constants.items():
        if op == Op.Constant and (bits := width(words[0])):
            value = struct.unpack_from(FLOAT_FORMATS[bits // 8], literal(op, words))[0]
            if math.isfinite(value):
                values[key] = value
            if bits == 64:
                waiting.append(key)
    doubles = set()
    while waiting:
        if (key := waiting.pop()) in values:
            doubles.add(values[key])
        elif key in module.constants and module.constants[key][0] == Op.ConstantComposite:
            waiting += module.constants[key][1][2:]
    return doubles, set(values.values())


def refuse_untyped_stores(module: bytes, tokens: Tokens, compile_tokens: Compile) -> None:
    """Refuse `Store(0, x)` of a float: older HLSL converts it, and Slang stores its bits.

    A source that has the templated forms too is for a compiler that does as Slang does.
    """
    stores = [at for at in tokens.calls("Store") if tokens.words[at - 1] == "."]
    is_templated = re.search(r"\. (Store <|Load <|InterlockedAddF)", tokens.text())
    if not stores or is_templated or not _stores_floats(module):
        return

    def has_one(count: int) -> bool:
        values = [tokens.items(at + 1)[-1] for at in stores[count:] if tokens.items(at + 1)]
        edits = {at: "" for each in values for at in each} | {each.start: "0u" for each in values}
        return _stores_floats(compile_tokens(tokens.edited(edits)))

    at = stores[bisect_left(range(1, len(stores)), True, key=has_one)]
    raise tokens.places[at].refusal(
        "Compilers differ on a float in a ByteAddressBuffer's Store. "
        "Write Store<float> or asuint for its bits, or cast it to uint."
    )


def _stores_floats(data: bytes) -> bool:
    module = Module(data)
    written = find_usage(module, module.entry(None)[0]).written
    for variable in (v for v in written if module.names.get(v, "").endswith(raw_buffers.MARK)):
        op, words = module.types[module.held_by(variable)]
        while op in (Op.TypeStruct, Op.TypeRuntimeArray, Op.TypeVector):
            op, words = module.types[words[0]]
        if op == Op.TypeFloat:
            return True
    return False
