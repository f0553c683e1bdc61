"""Compiling HLSL with glslang, on request or for a command. Its known faults are refused."""

from bisect import bisect_left

from workbench.compiler.hlsl import assignments
from workbench.compiler.preprocessing import tokens_of
from workbench.compiler.requests import RejectedError, Unit
from workbench.compiler.shaderc import Glslang
from workbench.compiler.tokens import Tokens
from workbench.khronos.spirv import Op
from workbench.spirv.module import instructions

_INCLUSIVE_SCAN = 1
_SCANS = {
    Op.GroupNonUniformBallotBitCount,
    Op.GroupNonUniformIAdd,
    Op.GroupNonUniformFAdd,
    Op.GroupNonUniformIMul,
    Op.GroupNonUniformFMul,
}
_TO_FLOAT = (Op.ConvertSToF, Op.ConvertUToF)


def compile_with_glslang(unit: Unit, glslang: Glslang) -> tuple[bytes, str]:
    """Compile the source, or refuse a line that would be wrong. Gives the module and warnings."""
    module, warnings = glslang.compile(unit)
    tokens = tokens_of(unit, glslang.preprocess)
    if not tokens.calls(unit.entry or "main"):  # glslang would give an empty one.
        raise RejectedError(f"There is no function {unit.entry or 'main'}. Name one with entry=.")
    _refuse_narrowing_assignments(tokens, unit, glslang)
    _refuse_inclusive_scans(tokens, module)
    return module, warnings


def _refuse_inclusive_scans(tokens: Tokens, module: bytes) -> None:
    """Refuse a `WavePrefix` function for which glslang counts the lane itself."""
    if any(op in _SCANS and words[3] == _INCLUSIVE_SCAN for op, words in instructions(module)):
        at = next(at for at, word in enumerate(tokens.words) if word.startswith("WavePrefix"))
        raise tokens.places[at].refusal(
            f"glslang would count the lane itself in {tokens.words[at]}, which HLSL leaves out. "
            "Build this shader with slangc, or add up the lower lanes with WaveReadLaneAt."
        )


def _refuse_narrowing_assignments(tokens: Tokens, unit: Unit, glslang: Glslang) -> None:
    """Refuse an `a *= b` whose conversions or constants change when it is spelled out."""
    tokens = _with_plain_subscripts(tokens)
    found = assignments.without_whole_numbers(tokens, assignments.assignments_in(tokens))
    if not found:
        return

    def outcome(source: Tokens) -> tuple[int, set[tuple[int, ...]]]:
        probe = unit._replace(files=(source.source(),), defines=())
        code = list(instructions(glslang.compile(probe)[0]))
        constants = {tuple(words[2:]) for op, words in code if op == Op.Constant}
        return sum(op in _TO_FLOAT for op, _ in code), constants

    as_written = outcome(tokens)

    def has_one(count: int) -> bool:
        spelled_out = assignments.with_sides(tokens, found[:count], "= {left} {sign} (")
        return outcome(spelled_out) != as_written

    if has_one(len(found)):
        first = found[bisect_left(range(1, len(found) + 1), True, key=has_one)]
        raise tokens.places[first.at].refusal(assignments.advice(tokens, first))


def _with_plain_subscripts(tokens: Tokens) -> Tokens:
    """Put 0 for each computed subscript of a left side, which can then be evaluated twice."""
    edits: dict[int, str] = {}
    for left, _, _ in assignments.assignments_in(tokens):
        for at in tokens.outermost(left.start, left.stop):
            if tokens.words[at] == "[" and tokens.ends[at] > at + 2:
                edits |= dict.fromkeys(range(at + 1, tokens.ends[at]), "") | {at + 1: "0"}
    return tokens.edited(edits)
