"""Rewriting HLSL that Slang would compile to something other than HLSL means."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from workbench.compiler.hlsl.hazards import compound_types
from workbench.compiler.tokens import Function, Tokens

RENAMED = "wb_own_"
"""Starts the new name of a function or parameter of the source."""

_HALF_LITERAL = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)[hH]")
# HLSL's intrinsics for compute shaders, before its 2021 revision.
INTRINSIC = re.compile(
    r"abs|all|any|a?(cos|sin|tan)|(cos|sin|tan)h|atan2|as(double|float|u?int)(16)?|ceil|clamp"
    r"|countbits|cross|degrees|determinant|distance|dot|dot2add|dst|exp2?|f16tof32|f32tof16"
    r"|faceforward|firstbit(high|low)|floor|fma|fmod|frac|frexp|is(finite|inf|nan)|ldexp|length"
    r"|lerp|lit|log(2|10)?|mad|max|min|modf|msad4|mul|normalize|pow|radians|rcp|reflect|refract"
    r"|reversebits|round|r?sqrt|saturate|sign|sincos|(smooth)?step|transpose|trunc"
    r"|Interlocked(Add|And|Compare(Exchange|Store)|Exchange|Max|Min|Or|Xor)"
    r"|Wave(Active|Prefix)(Sum|Product|CountBits)|WaveReadLane(At|First)"
    r"|WaveActive(Min|Max|Bit(And|Or|Xor)|Ballot|All(Equal|True)|AnyTrue)"
)
_DST = "float4 dst(float4 a, float4 b) { return float4(1, a.y * b.y, a.z, b.w); }"


def without_half_literals(tokens: Tokens) -> Tokens:
    found = enumerate(map(_HALF_LITERAL.fullmatch, tokens.words))
    return tokens.edited({at: f"{literal[1]}f" for at, literal in found if literal})


def without_unsigned(tokens: Tokens) -> Tokens:
    """Write `unsigned int` as `uint`, the only name that Slang knows it by."""
    words = tokens.words
    edits: dict[int, str] = {}
    for at in tokens.find("unsigned"):
        if re.fullmatch(r"int([1-4](x[1-4])?)?", words[at + 1]):
            edits |= {at: "", at + 1: f"u{words[at + 1]}"}
    return tokens.edited(edits)


def without_idle_local_sizes(tokens: Tokens, entry: str) -> Tokens:
    """Drop `[numthreads]` from functions that the source calls. Slang crashes on those."""
    words = tokens.words
    edits: dict[int, str] = {}
    for at in tokens.calls("numthreads"):
        end = tokens.ends.get(at - 1)
        if words[at - 1] == "[" and end == tokens.ends[at + 1] + 1:
            rest = tokens.outermost(end + 1, len(words))
            name = next((words[each - 1] for each in rest if words[each] == "("), entry)
            if name != entry and len(tokens.calls(name)) > 1:
                edits |= dict.fromkeys(range(at - 1, end + 1), "")
    return tokens.edited(edits)


def with_integer_complements(tokens: Tokens) -> Tokens:
    """Make `~` of a bool an integer, by two minuses, which convert it and cancel."""
    if "operator ~" in tokens.text():
        return tokens
    return tokens.edited(dict.fromkeys(tokens.find("~"), "~ - -"))


def with_own_functions(tokens: Tokens, built_in: Callable[[list[str]], list[str]]) -> Tokens:
    """Rename the source's functions that Slang has too, and might call in their place.

    `built_in` picks out the names that Slang has.
    """
    names = set()
    for function in rival_functions(tokens, built_in):
        if INTRINSIC.fullmatch(function.name):
            raise tokens.places[function.at].refusal(
                f"HLSL has its own {function.name}, and compilers differ on which of the two they "
                "call. Rename yours."
            )
        names.add(function.name)
    has_own = any(each.name == "dst" and not each.is_method for each in tokens.functions())
    if not has_own and any(tokens.words[at - 1] != "." for at in tokens.calls("dst")):
        tokens = tokens.edited({0: f"{_DST} {tokens.words[0]}"})  # Slang crashes on its own.
        names.add("dst")
    return renamed(tokens, names)


def renamed(tokens: Tokens, functions: set[str]) -> Tokens:
    return tokens.edited({at: RENAMED + name for name in functions for at in tokens.calls(name)})


def rival_functions(
    tokens: Tokens, built_in: Callable[[list[str]], list[str]]
) -> Iterator[Function]:
    """For each name that the source calls and Slang has too, its first function of numbers."""
    overloads = defaultdict(list)
    for function in tokens.functions():
        if function.name.isidentifier() and not function.is_method:
            overloads[function.name].append(function)
    called = [name for name, each in overloads.items() if len(tokens.calls(name)) > len(each)]
    structs = compound_types(tokens)
    for name in built_in(called) if called else ():
        # A function that takes a struct cannot be mistaken for one that takes numbers.
        yield from [each for each in overloads[name] if not _takes_any(tokens, each, structs)][:1]


def _takes_any(tokens: Tokens, function: Function, types: set[str]) -> bool:
    return any(types.intersection(tokens.outline(each)) for each in function.parameters)


def with_copied_outputs(tokens: Tokens, aliased: Iterable[tuple[Function, set[int]]]) -> Tokens:
    """Make out parameters copies until the function returns, where Slang passes a reference.

    Each of the `aliased_outputs` gets its copy. They are written back from left to right.
    """
    edits: dict[int, str] = {}
    for function, outputs in aliased:
        copies = "{"
        for at in sorted(outputs, reverse=True):
            name = tokens.words[at]
            edits[at] = RENAMED + name
            copies += f" var {name} = {RENAMED}{name}; defer {RENAMED}{name} = {name};"
        edits[function.body.start] = copies
    return tokens.edited(edits)


def aliased_outputs(
    tokens: Tokens, only_whole: bool = False
) -> Iterator[tuple[Function, set[int]]]:
    """Functions, with the names of out parameters whose variable they may reach in another way.

    `only_whole` leaves out the arguments that are a part of a variable, as those may be apart.
    """
    words, functions = tokens.words, list(tokens.functions())
    variables = {
        words[at]
        for at, is_member in tokens.declarations()
        if not is_member and words[at].isidentifier() and words[at + 1] in (";", ",", "=", "[", ":")
    }
    mentions: dict[str, set[str]] = defaultdict(set)
    for function in functions:
        mentions[function.name] |= {words[at] for at in function.body if words[at + 1] == "("}
        mentions[function.name] |= {words[at] for at in function.body if words[at - 1] != "."}
    for function in functions:
        outputs = dict(_outputs(tokens, function))
        if not outputs:
            continue
        # A method reaches its object's members too.
        aliased = set(outputs) if function.is_method and not only_whole else set()
        used = _reached(function.name, mentions) & variables
        for call in tokens.calls(function.name):
            passed = {
                index: _root(tokens, each)
                for index, each in enumerate(tokens.items(call + 1))
                if index in outputs and (len(each) == 1 or not only_whole)
            }
            for index, root in passed.items():
                is_shared = root in used or list(passed.values()).count(root) > 1
                if is_shared and root not in ("in", "out", "inout"):
                    aliased.add(index)
        if aliased:
            yield function, {outputs[index] for index in aliased}


def _outputs(tokens: Tokens, function: Function) -> Iterator[tuple[int, int]]:
    """The position of each out parameter, and where its name is."""
    words, position = tokens.words, 0
    is_output, angles = False, 0
    for parameter in function.parameters:
        outline = list(tokens.outermost(parameter.start, parameter.stop))
        said = [words[at] for at in outline]
        is_output = is_output or "out" in said or "inout" in said
        angles += said.count("<") - said.count(">") - 2 * said.count(">>")
        if angles > 0:  # The comma was that of vector<float, 3>.
            continue
        end = next((at for at in outline if words[at] in ("[", ":", "=")), parameter.stop)
        if is_output:
            yield position, end - 1
        position += 1
        is_output = False


def _root(tokens: Tokens, argument: range) -> str:
    """The variable of which an argument is a part."""
    words = tokens.words
    for at in argument:
        is_cast = words[at - 1] == "(" and words[at + 1] == ")" and at + 2 in argument
        is_cast = is_cast and words[at + 2] not in (".", "[")
        if words[at].isidentifier() and words[at + 1] != "::" and not is_cast:
            return words[at]
    return ""


def _reached(function: str, mentions: dict[str, set[str]]) -> set[str]:
    """The names in a function, and in all that it calls."""
    found, waiting = set[str](), [function]
    while waiting:
        new = mentions.get(waiting.pop(), set()) - found
        found |= new
        waiting += new
    return found
