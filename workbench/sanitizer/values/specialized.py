"""Turning specialization constants that are undefined into code, where they can be followed.

`(1u << BITS) - 1u` is a constant to the driver. If `BITS` is 32, each instruction that takes it is
given the shift and the subtraction anew. All other constants stay as they are.
"""

from workbench.instrument.blocks import Routine, Statement
from workbench.instrument.operands import id_places
from workbench.instrument.writer import Writer
from workbench.khronos.spirv import CLASSES, Op
from workbench.sanitizer.values.domains import Domains
from workbench.sanitizer.values.lanes import EXCHANGES, REDUCTIONS
from workbench.sanitizer.values.roles import ShaderCode
from workbench.spirv.constants import Constants

_CONSTRUCTORS: dict[int, int] = {
    Op.SpecConstantComposite: Op.CompositeConstruct,
    Op.SpecConstantCompositeReplicateEXT: Op.CompositeConstructReplicateEXT,
}
_CONSTANTS_FROM: dict[int, int] = {
    **dict.fromkeys(CLASSES["Image"], 4),
    **dict.fromkeys(REDUCTIONS, 5),
    **{op: at + 1 for op, at in EXCHANGES.items()},
    **dict.fromkeys(range(Op.GroupNonUniformShuffle, Op.GroupNonUniformShuffleDown + 1), 5),
    Op.GroupNonUniformRotateKHR: 5,
    Op.ImageWrite: 3,
    **dict.fromkeys((Op.CooperativeMatrixLoadKHR, Op.CooperativeVectorLoadNV), 3),
    **dict.fromkeys((Op.CooperativeVectorMatrixMulNV, Op.CooperativeVectorMatrixMulAddNV), 3),
    Op.CooperativeMatrixLoadNV: 4,
    Op.CooperativeMatrixStoreKHR: 2,
    Op.CooperativeMatrixStoreNV: 3,
    Op.CooperativeVectorOuterProductAccumulateNV: 4,
    **dict.fromkeys((Op.ControlBarrier, Op.MemoryBarrier, Op.Variable), 0),
}
"""From this word on, an instruction may have operands that must be constants."""


def compute_undefined_constants(writer: Writer, code: ShaderCode, constants: Constants) -> None:
    if doubted := _doubted(writer, code, constants):
        _store_initializers(writer, code, doubted)
        for routine in code.routines.values():
            _rewrite(writer, doubted, routine)


def _doubted(writer: Writer, code: ShaderCode, constants: Constants) -> dict[int, Statement]:
    """The constants that may be undefined, and those made of them, each as an instruction."""
    domains, found = Domains(writer, code, constants), dict[int, Statement]()
    for result, (op, words) in writer.module.constants.items():
        if op == Op.SpecConstantOp:
            statement = Statement(words[2], [*words[:2], *words[3:]], None)
        elif op in _CONSTRUCTORS:
            statement = Statement(_CONSTRUCTORS[op], words, None)
        else:
            continue
        if _places(statement, found) or domains.of(statement):
            found[result] = statement
    return found


def _places(statement: Statement, doubted: dict[int, Statement]) -> list[int]:
    """Where an instruction takes one of these, and could take any other value."""
    op, words, _ = statement
    if doubted.keys().isdisjoint(words):
        return []
    end = _CONSTANTS_FROM.get(op, len(words))
    return [at for at in id_places(op, words) if at < end and words[at] in doubted]


def _store_initializers(writer: Writer, code: ShaderCode, doubted: dict[int, Statement]) -> None:
    """Store to each variable that starts as such a constant, as its function begins."""
    *_, entry = code.routines.values()
    taken = {s.words[at] for _, s in code.statements() for at in id_places(s.op, s.words)}
    private = [Statement(op, words, None) for op, words in writer.head if op == Op.Variable]
    for routine in code.routines.values():
        first = next(iter(routine.blocks.values()))
        own = [each for each in first.body if each.op == Op.Variable]
        stores = [
            Statement(Op.Store, [words[1], words[3]], place)
            for _, words, place in (own + private if routine is entry else own)
            if len(words) > 3 and words[3] in doubted and words[1] in taken
        ]
        first.body = [*own, *stores, *(each for each in first.body if each.op != Op.Variable)]


def _computed(
    writer: Writer, doubted: dict[int, Statement], statement: Statement, places: list[int]
) -> list[Statement]:
    """Code for the constants at these places, and last the instruction, which takes its results."""
    made: dict[int, Statement] = {}

    def taking(taker: Statement, places: list[int]) -> list[int]:
        words = list(taker.words)
        for at in places:
            if (constant := words[at]) not in made:
                own = doubted[constant]
                kind, _, *operands = taking(own, _places(own, doubted))
                writer.module.type_of[result := writer.new_id()] = kind
                made[constant] = Statement(own.op, [kind, result, *operands], statement.place)
            words[at] = made[constant].words[1]
        return words

    changed = statement._replace(words=taking(statement, places))
    return [*made.values(), changed]


def _rewrite(writer: Writer, doubted: dict[int, Statement], routine: Routine) -> None:
    for block in routine.blocks.values():
        code = (*block.body, block.exit)
        *block.body, block.exit = (
            new for old in code for new in _computed(writer, doubted, old, _places(old, doubted))
        )
        for number, phi in enumerate(block.phis):
            for at in _places(phi, doubted):
                *before, block.phis[number] = _computed(writer, doubted, block.phis[number], [at])
                routine.blocks[phi.words[at + 1]].body += before
