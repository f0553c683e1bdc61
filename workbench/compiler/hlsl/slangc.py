"""Refusing the HLSL that a build's slangc command would compile to something else than it means.

Nothing is corrected, since the build would still ship the fault. A suspect line is refused only if
correcting it changes the module, so code that the entry point never reaches is left alone.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from workbench.compiler.hlsl import (
    assignments,
    corrections,
    expressions,
    gaps,
    hazards,
    operators,
    variables,
)
from workbench.compiler.hlsl.compiling import ORDER_MARKS, with_marked_pragmas
from workbench.compiler.hlsl.expressions import Check, NumericType
from workbench.compiler.hlsl.first_uses import is_read_first
from workbench.compiler.preprocessing import tokens_of
from workbench.compiler.requests import BuildCommand, RejectedError, Unit
from workbench.compiler.slang import Slang, entry_in
from workbench.compiler.tokens import Tokens
from workbench.khronos.spirv import Decoration
from workbench.spirv.module import Module
from workbench.spirv.patching import without_debug
from workbench.spirv.reflection import bound_variables

_ORDER_FLAGS = ("-matrix-layout-column-major", "-matrix-layout-row-major")


class _Doubt(NamedTuple):
    at: int
    corrected: Tokens
    advice: str


def refuse_known_faults(module: bytes, unit: Unit, command: BuildCommand, slang: Slang) -> None:
    """Raise for the first line that is wrong in `module`, which the command made of the unit."""
    marked = tokens_of(with_marked_pragmas(unit), slang.preprocess)
    marks = [at for at, word in enumerate(marked.words) if word.lower() in ORDER_MARKS]
    tokens = marked.edited(dict.fromkeys(marks, ""))
    flags = command.flags
    entry = flags[flags.index("-entry") + 1] if "-entry" in flags else entry_in(tokens.text(), unit)
    orders = [each for each in flags if each in _ORDER_FLAGS]
    is_row_major = orders[-1:] == [_ORDER_FLAGS[True]]
    # Debug information holds the source's text, which every correction changes.
    plain = tuple(each for each in flags if not re.fullmatch(r"-g\d?", each))
    probe = unit._replace(defines=(), debug=False, commanded=command._replace(flags=plain))

    @cache
    def compiled(source: Tokens, *added: str) -> bytes:
        return slang.compile(probe._replace(files=(source.source(),)), "", [*added])[0]

    def changes_module(corrected: Tokens, *added: str) -> bool:
        try:
            return without_debug(compiled(corrected, *added)) != without_debug(compiled(tokens))
        except RejectedError as fault:
            return gaps.OTHER_ORDER.search(fault.message) is not None

    for at in marks:
        if (is_rows := "row" in marked.words[at].lower()) != is_row_major:
            flag = _ORDER_FLAGS[is_rows]
            advice = f"slangc ignores this #pragma. Pass {flag}, or state each matrix's order."
            if changes_module(tokens, flag):
                raise marked.places[at].refusal(advice)
    suspects = (
        *_matrix_arrays(tokens, is_row_major),
        *_statics(tokens, entry),
        *_assignments(tokens, slang.check),
        *_complements(tokens, slang.check),
        *_shifts(tokens, slang.check),
        *_sizes(tokens, slang.check),
        *_functions(tokens, slang),
        *_loops(tokens),
    )
    for suspect in sorted(suspects, key=lambda each: each.at):
        if changes_module(suspect.corrected):
            raise tokens.places[suspect.at].refusal(suspect.advice)
    if gaps.with_bools_ordered(module) != module:
        _refuse_ordered_bools(tokens, slang.check)
    if (counted := next(gaps.counted_registers(tokens), None)) and _lacks_a_set(Module(module)):
        raise tokens.places[counted[1]].refusal(
            "slangc gives this buffer's counter no binding, so the module is invalid. "
            "State [[vk::binding]] for the buffer."
        )
    hazards.refuse_filling_casts(tokens, slang.check)
    hazards.refuse_rounded_literals(module, tokens, compiled)


def _matrix_arrays(tokens: Tokens, is_row_major: bool) -> Iterator[_Doubt]:
    for each in variables.reordered_arrays(tokens, is_row_major):
        order = tokens.words[each.order]
        yield _Doubt(
            each.order,
            variables.with_ordered_elements(tokens, [each]),
            f"slangc ignores {order} on an array. "
            f"Write `typedef {order} {tokens.text(each.element)} M;`, and declare an array of M.",
        )


def _statics(tokens: Tokens, entry: str) -> Iterator[_Doubt]:
    for each in variables.unset_statics(tokens):
        if is_read_first(tokens, each.name, entry):
            yield _Doubt(
                each.name,
                variables.with_zeros(tokens, [each]),
                f"slangc leaves {tokens.words[each.name]} undefined, where HLSL starts a static "
                "variable at zero. Give it an initial value.",
            )


def _assignments(tokens: Tokens, check: Check) -> Iterator[_Doubt]:
    found = assignments.without_whole_numbers(tokens, assignments.assignments_in(tokens))
    sides = (side for each in found for side in (each.left, each.right))
    types = expressions.numeric_types(tokens, sides, check)
    lossy = [
        each
        for each in found
        if types.keys() >= {each.left, each.right}
        and _loses(types[each.left], tokens.words[each.at], types[each.right])
    ]
    for each in (*lossy, *operators.assignments_to_bools(tokens, check)):
        spelled_out = assignments.with_sides(tokens, [each], "= {left} {sign} (")
        yield _Doubt(each.at, spelled_out, assignments.advice(tokens, each))


def _loses(left: NumericType, operator: str, right: NumericType) -> bool:
    """Whether an integer's result changes if the right side takes the type of the left first."""
    if left.kind not in ("int", "uint"):
        return False
    mixes_signs = (left.kind, right.kind, left.bits) == ("int", "uint", right.bits)
    is_division = operator in ("/=", "%=")
    return right.kind == "float" or (is_division and (mixes_signs or right.bits > left.bits))


def _complements(tokens: Tokens, check: Check) -> Iterator[_Doubt]:
    angles = expressions.type_arguments(tokens)
    operands = [expressions.unary_from(tokens, at + 1, angles) for at in tokens.find("~")]
    for operand, each in expressions.numeric_types(tokens, operands, check).items():
        if each.kind == "bool":
            yield _Doubt(
                operand.start - 1,
                tokens.wrapped({operand: ("- -", "")}),
                "slangc takes ~ of a bool for !, where HLSL gives -1 or -2. "
                "Write !b, or cast the bool to int.",
            )


def _shifts(tokens: Tokens, check: Check) -> Iterator[_Doubt]:
    shifts = operators.doubtful_shifts(tokens, check)
    counts = expressions.constants_in(tokens, (each.by for each in shifts), check)
    for each in shifts:
        if counts.get(each.by, 0) >= each.bits:
            yield _Doubt(
                each.by.start,
                operators.with_masked_counts(tokens, [each]),
                f"slangc would shift by all of this count, where HLSL takes it modulo {each.bits}. "
                f"Write `(count & {each.bits - 1})`.",
            )


def _sizes(tokens: Tokens, check: Check) -> Iterator[_Doubt]:
    for span, size in operators.sizes_with_bools(tokens, check).items():
        yield _Doubt(
            span.start,
            operators.with_sizes(tokens, {span: size}),
            f"slangc counts 1 byte for a bool, where HLSL counts 4. Write {size}, or use a uint.",
        )


def _functions(tokens: Tokens, slang: Slang) -> Iterator[_Doubt]:
    for each in corrections.rival_functions(tokens, slang.built_in):
        if not corrections.INTRINSIC.fullmatch(each.name):
            advice = f"slangc would call its own {each.name} in place of this one. Rename yours."
            yield _Doubt(each.at, corrections.renamed(tokens, {each.name}), advice)
    for each, outputs in corrections.aliased_outputs(tokens, only_whole=True):
        yield _Doubt(
            each.at,
            corrections.with_copied_outputs(tokens, [(each, outputs)]),
            f"{each.name} also reaches the variable of an out parameter in another way. slangc "
            "passes a reference, where HLSL passes a copy. Pass a variable of its own.",
        )


def _loops(tokens: Tokens) -> Iterator[_Doubt]:
    """Loops whose variable has a namesake, which slangc lets it hide in all the outer block."""
    words = tokens.words
    for function in tokens.functions():
        loops = {
            expressions.statement_from(tokens, at): words[at + 3]
            for at in function.body
            if words[at] == "for" and all(map(str.isidentifier, words[at + 2 : at + 4]))
        }
        for loop, name in loops.items():
            own = {at for each in loops if loops[each] == name for at in each}
            others = (at for at in function.body if at not in own and words[at - 1] != ".")
            if any(words[at] == name for at in others):
                yield _Doubt(
                    loop.start,
                    tokens.wrapped({loop: ("{", "}")}),
                    f"slangc lets this loop's {name} hide the other {name} outside the loop too. "
                    "Rename one of them.",
                )


def _lacks_a_set(module: Module) -> bool:
    sets = (module.decoration(each, Decoration.DescriptorSet) for each in bound_variables(module))
    return None in sets


def _refuse_ordered_bools(tokens: Tokens, check: Check) -> None:
    angles = expressions.type_arguments(tokens)
    pairs = [
        (expressions.left_of(tokens, at, angles), expressions.sum_from(tokens, at + 1, angles))
        for at in tokens.find(*expressions.COMPARISONS)
        if at not in angles
    ]
    calls = [tokens.items(at + 1) for name in ("min", "max", "clamp") for at in tokens.calls(name)]
    pairs += [(each[0], each[1]) for each in calls if len(each) > 1]
    types = expressions.numeric_types(tokens, (side for pair in pairs for side in pair), check)
    for pair in pairs:
        if all(side in types and types[side].kind == "bool" for side in pair):
            raise tokens.places[pair[0].start].refusal(
                "slangc makes an invalid module where it orders two bools. Cast them to int."
            )
