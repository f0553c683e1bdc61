"""Compiling HLSL with Slang, to what HLSL means or not at all.

Slang gets the preprocessed tokens, so corrections and checks see through macros and includes.
"""

import re

from workbench.compiler.hlsl import assignments, corrections, gaps, hazards, operators, variables
from workbench.compiler.hlsl.interface import as_declared
from workbench.compiler.hlsl.macros import predefined_macros
from workbench.compiler.preprocessing import tokens_of
from workbench.compiler.requests import RejectedError, Unit
from workbench.compiler.slang import Slang, entry_in
from workbench.compiler.tokens import Tokens
from workbench.spirv.source_text import replaced_in_code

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
_PACK_MATRIX = re.compile(
    r"#[ \t]*pragma[ \t]+pack_matrix[ \t]*\([ \t]*(?i:(row|column)_major)[ \t]*\)"
)
ORDER_MARKS = ("wb_row_major", "wb_column_major")
_MATRIX = re.compile(r"[a-z]\w*[1-4]x[1-4]|matrix")
_CONVERSION = "warning: implicit conversion"


def compile_with_slang(given: Unit, slang: Slang) -> tuple[bytes, str]:
    """Correct the source and compile it. Gives the module and the warnings."""
    tokens, is_row_major = _without_pragmas(tokens_of(_prepared(given), slang.preprocess))
    unit = given._replace(defines=(), row_major=is_row_major)
    entry = entry_in(tokens.text(), given)
    tokens = corrections.without_unsigned(tokens)
    arrays = variables.reordered_arrays(tokens, is_row_major)
    tokens = variables.with_ordered_elements(tokens, arrays)
    tokens = variables.with_zeros(tokens, variables.unset_statics(tokens))
    while True:
        try:
            return _compile_corrected(tokens, unit, entry, slang)
        except RejectedError as fault:
            # A source that Slang takes is spared these.
            fitted = gaps.with_truncations(tokens, slang.check)
            if gaps.OTHER_ORDER.search(fault.message):
                fitted = variables.with_unstored_arrays_alike(fitted)
            if fitted is tokens:
                raise
            tokens = fitted


def _compile_corrected(tokens: Tokens, unit: Unit, entry: str, slang: Slang) -> tuple[bytes, str]:
    # HLSL states no image formats, so the texture's own counts. Only atomics need one guessed.
    flags = [] if "Interlocked" in tokens.text() else ["-default-image-format-unknown"]

    def compile_tokens(source: Tokens) -> tuple[bytes, str]:
        text = gaps.with_counters_bound(source).source()
        try:
            return slang.compile(unit._replace(files=(text,)), entry, flags)
        except RejectedError as fault:
            said = fault.message.replace(corrections.RENAMED, "")
            raise gaps.with_cures(said, source) from None

    tokens = corrections.without_idle_local_sizes(tokens, entry)
    if not unit.hlsl_16bit:
        tokens = corrections.without_half_literals(tokens)
    tokens = corrections.with_integer_complements(tokens)
    tokens = corrections.with_own_functions(tokens, slang.built_in)
    tokens = corrections.with_copied_outputs(tokens, corrections.aliased_outputs(tokens))
    tokens = _with_operators_corrected(tokens, slang)
    module, warnings = compile_tokens(tokens)
    if _CONVERSION in warnings and (narrowing := _narrowing_assignments(tokens, slang)):
        tokens = assignments.corrected(tokens, narrowing)
        module, warnings = compile_tokens(tokens)
    hazards.refuse_filling_casts(tokens, slang.check)
    hazards.refuse_rounded_literals(module, tokens, lambda each: compile_tokens(each)[0])
    hazards.refuse_untyped_stores(module, tokens, lambda each: compile_tokens(each)[0])
    # The rest speak of aliasing that has been corrected, and of the corrections themselves.
    kept = (
        line
        for line in warnings.splitlines(keepends=True)
        if corrections.RENAMED not in line and "potentially aliased" not in line
    )
    module = gaps.with_bools_ordered(module)
    return as_declared(module, tokens, entry, unit.shift_registers), "".join(kept)


def _with_operators_corrected(tokens: Tokens, slang: Slang) -> Tokens:
    check = slang.check
    tokens = operators.with_sizes(tokens, operators.sizes_with_bools(tokens, check))
    tokens = assignments.corrected(tokens, operators.assignments_to_bools(tokens, check))
    shifts = operators.doubtful_shifts(tokens, check)
    return _with_divisions_spelled_out(operators.with_masked_counts(tokens, shifts), slang)


def with_marked_pragmas(unit: Unit) -> Unit:
    """Make each `pack_matrix`, which Slang ignores, one of the `ORDER_MARKS` among the tokens."""
    files = (replaced_in_code(_PACK_MATRIX, r"wb_\1_major", text) for text in unit.files)
    return unit._replace(files=tuple(files))


def _prepared(unit: Unit) -> Unit:
    """Add HLSL's macros, and mark the pragmas."""
    types = {
        name + shape: meanings[unit.hlsl_16bit] + shape
        for name, meanings in _MINIMUM_TYPES.items()
        for shape in _SHAPES
        if name != meanings[unit.hlsl_16bit]
    }
    macros = predefined_macros(unit.target_env, unit.hlsl_16bit) | types | dict(unit.defines)
    return with_marked_pragmas(unit)._replace(defines=tuple(macros.items()))


def _without_pragmas(tokens: Tokens) -> tuple[Tokens, bool]:
    """The tokens, and whether their matrices are row-major. Slang takes one order for all."""
    words = tokens.words
    marks = {at: word.lower() for at, word in enumerate(words) if word.lower() in ORDER_MARKS}
    rows = [at for at, mark in marks.items() if mark == "wb_row_major"]
    if rows and (len(rows) < len(marks) or any(map(_MATRIX.fullmatch, words[: rows[0]]))):
        raise tokens.places[rows[0]].refusal(
            "This #pragma pack_matrix holds for only a part of the source. Keep only this one, "
            "before the first matrix, or write row_major at each matrix instead."
        )
    return tokens.edited(dict.fromkeys(marks, "")), bool(rows)


def _with_divisions_spelled_out(tokens: Tokens, slang: Slang) -> Tokens:
    """Spell out `/=` and `%=`. For an int by a uint, Slang silently converts the wrong side.

    A division that cannot be spelled out is refused if it is of that kind, and else left alone.
    """
    changing = assignments.changing_functions(tokens)
    divisions = [
        each
        for each in assignments.assignments_in(tokens)
        if tokens.words[each.at] in ("/=", "%=")
        and (assignments.can_correct(tokens, each, changing) or _mixes_signs(tokens, each, slang))
    ]
    return assignments.corrected(tokens, divisions)


def _mixes_signs(tokens: Tokens, division: assignments.Assignment, slang: Slang) -> bool:
    """Whether the left side is a signed integer, and the quotient is unsigned.

    Slang names an expression's type when it is asked for a member that the type lacks.
    """
    left, right = tokens.text(division.left), tokens.text(division.right)
    probe = f"({left} / {left}).wb_left = ({left} / ({right})).wb_quotient"
    edits = dict.fromkeys(range(division.left.start, division.right.stop), "")
    said = slang.check(tokens.edited(edits | {division.at: probe}).source())
    types = dict(re.findall(r"'wb_(left|quotient)' is not a member of '(?:\w+<)?(u?int)", said))
    return types == {"left": "int", "quotient": "uint"}


def _narrowing_assignments(tokens: Tokens, slang: Slang) -> list[assignments.Assignment]:
    """The compound assignments whose right side Slang converts with a loss, by its own warning.

    With that side in parentheses and each token on a line of its own, a warning names the token.
    """
    found = list(assignments.assignments_in(tokens))
    if not found:
        return []
    probe = assignments.with_sides(tokens, found, "{sign}= (")
    said = slang.check("\n".join(probe.words))
    warned = {int(line) - 1 for line in re.findall(rf":(\d+): {_CONVERSION}", said)}
    pairs = zip(found, assignments.assignments_in(probe), strict=True)
    return [each for each, probed in pairs if probed.right.start in warned]
