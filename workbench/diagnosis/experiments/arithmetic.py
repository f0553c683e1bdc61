"""Arithmetic that takes long, and the experiments that make it cheap."""

import functools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import TypeVar

from workbench.diagnosis import costs
from workbench.diagnosis.code import PURE, FlatCode, key_of, operands_of
from workbench.diagnosis.evidence import Evidence, instructions_in_words, results_of
from workbench.diagnosis.experiments.experiment import Experiment, Suspect
from workbench.diagnosis.experiments.packing import packed, packed_size, unpacked
from workbench.diagnosis.experiments.parameters import parameter_value
from workbench.diagnosis.fallout import BRANCHES, Alteration
from workbench.instrument import numbers
from workbench.instrument.accesses.images import TEXEL_ACCESSES
from workbench.instrument.blocks import Statement
from workbench.instrument.graphs import reachable
from workbench.instrument.pointers import IN_MEMORY
from workbench.instrument.writer import Word
from workbench.khronos.spirv import CLASSES, Op
from workbench.spirv.constants import scalar_type
from workbench.spirv.module import ACCESS_CHAINS

_WORTH_TRYING = 0.05
_MOST_SUSPECTS = 3
_SAVING = 1.5
"""Plain arithmetic is tried if it takes so many times the instructions that stand in for it."""
_PLAIN = PURE - CLASSES["Relational_and_Logical"] | {Op.Select}
_ADVICE = {
    costs.DIVISION: (
        "Divide by a constant or a specialization constant, shift and mask for a power of two, or "
        "multiply by a reciprocal that the host works out."
    ),
    costs.WIDE_FLOAT: "Compute in 32 bits. A literal without its suffix may be what widens it.",
    costs.WIDE_PRODUCT: "Compute in 32 bits, and widen only the result.",
    "division": "Multiply by a reciprocal that is computed once, outside the loop.",
    "pow": "Write a small power as products, and take what does not change out of the loop.",
}
_OF_FUNCTIONS = "Take what does not change out of the loop, or use a short polynomial or a table."
_OF_PLAIN = (
    "Do it once for several outputs, or on packed values: two halves or four bytes at a time. Move "
    "scales and offsets out of the loop, to apply them to the sum."
)

Group = TypeVar("Group", bound=Hashable)


class Cheap(Experiment):
    """Some operations give way to the least that still uses all of their inputs."""

    def __init__(self, evidence: Evidence, subjects: Sequence[Statement]) -> None:
        super().__init__(evidence, subjects)
        self._inputs_of = dict(_outputs(self.code, subjects))
        self._made: Counter[tuple[int, ...]] = Counter()

    def alteration(self) -> Alteration:
        return Alteration(values=results_of(self.subjects.values()))

    def change(self, statement: Statement) -> None:
        writer, (kind, result, *_) = self.writer, statement.words
        if result not in self._inputs_of:
            self.keep(statement)  # Nothing uses it now.
            return
        inputs, count = self._inputs_of[result], packed_size(self.module, kind)
        given = [word for each in inputs for word in packed(writer, each)] or [self.zero()]
        words = []
        for at in range(count):
            own = given[at::count] or [given[at % len(given)]]
            words.append(self._distinct(own, (*inputs, at % len(given))))
        writer.emit(Op.CopyObject, kind, result, unpacked(writer, kind, iter(words)))

    def _distinct(self, words: list[Word], origin: tuple[int, ...]) -> Word:
        """A word made of these, which no compiler can cancel or merge with the work around it."""
        first, *others = words
        earlier = self._made[origin]
        self._made[origin] += 1
        return sum(others, first ^ (self.zero() ^ earlier))


class ConstantDivisors(Experiment):
    """Divisions by a parameter get its value as a constant. The results stay right."""

    def change(self, statement: Statement) -> None:
        writer, (op, (kind, result, dividend, divisor), _) = self.writer, statement
        value = parameter_value(self.evidence, divisor)
        assert value is not None
        # A quotient of two constants would let the compiler merge the work that follows it.
        hidden = writer.value(
            Op.BitwiseXor, self.module.type_of[dividend], dividend, self.zero().id
        )
        constant = writer.constant(Op.Constant, self.module.type_of[divisor], value)
        writer.emit(op, kind, result, hidden, constant)


def costly_suspects(evidence: Evidence) -> Iterator[Suspect]:
    """Divisions, transcendental functions and 64-bit arithmetic: by line, or else by kind."""
    code = evidence.code
    groups: dict[tuple[Hashable, bool], list[Statement]] = defaultdict(list)
    for _, _, each in evidence.executed():
        if (name := costs.costly_name(code, each)) and _takes_numbers(code, each):
            is_known = name == costs.DIVISION and bool(parameter_value(evidence, each.words[3]))
            groups[each.place or name, is_known].append(each)
    for (_, is_known), own in _costliest(evidence, groups):
        yield _costly_suspect(evidence, own, is_known=is_known)
    parts = [own for (_, is_known), own in groups.items() if not is_known]
    parts.sort(key=lambda own: -_cost(evidence, own))
    every = [each for own in parts for each in own]
    if len(parts) > 1 and _cost(evidence, every) >= _WORTH_TRYING * evidence.total_cost:
        yield _costly_suspect(evidence, every, is_joint=True)


def _costly_suspect(
    evidence: Evidence, own: Sequence[Statement], *, is_known: bool = False, is_joint: bool = False
) -> Suspect:
    """A suspect at the first one's line. `is_known` is for divisions by a parameter."""
    names = list(dict.fromkeys(str(costs.costly_name(evidence.code, each)) for each in own))
    what = " and ".join(names)
    finding = f"Each invocation spends {_operations(evidence, own)} on {what}"
    if is_known:
        finding += " by a parameter"
    if is_joint and own[0].place:
        finding += ", here and on other lines"
    return Suspect(
        kind="arithmetic",
        place=own[0].place,
        change="the divisor a constant" if is_known else f"a cheap operation for each {what}",
        finding=f"{finding}{instructions_in_words(own)}.",
        advice=_ADVICE.get(names[0], _OF_FUNCTIONS),
        experiment=functools.partial(ConstantDivisors if is_known else Cheap, evidence, own),
        is_joint=is_joint,
        has_joint=not (is_joint or is_known),
    )


def plain_suspects(evidence: Evidence) -> Iterator[Suspect]:
    """Long runs of plain operations on data: by line, or else by the binding that they follow.

    A function that the driver calls for each element of a matrix is taken whole.
    """
    code, steering = evidence.code, _steering_values(evidence.code)
    origins = {} if code.lines.has_lines else _origins(code)
    groups: dict[tuple[Hashable, str], list[Statement]] = defaultdict(list)
    for _, label, each in evidence.executed():
        is_plain = each.op in _PLAIN and not costs.costly_name(code, each)
        if not is_plain or each.words[1] in steering or not _takes_numbers(code, each):
            continue
        if (function := code.flow_at[label].routine.id) in code.callbacks:
            groups[function, " in a function for a matrix's elements"].append(each)
        elif origin := origins.get(each.words[1]):
            groups[None, f" with values from {origin} alone"].append(each)
        else:
            groups[each.place, ""].append(each)
    worthwhile = {key: own for key, own in groups.items() if _saves_enough(evidence, own)}
    for (_, subject), own in _costliest(evidence, worthwhile):
        own_work = [each for each in own if costs.cost_of(code, each)]
        places = Counter(each.place for each in own_work)
        yield Suspect(
            kind="arithmetic",
            place=max(places, key=places.__getitem__),
            change="those operations cut to one for each result",
            finding=(
                f"Each invocation spends {_operations(evidence, own_work)} on plain "
                f"arithmetic{subject}{instructions_in_words(own_work)}."
            ),
            advice=_OF_PLAIN,
            experiment=functools.partial(Cheap, evidence, own),
        )


def _takes_numbers(code: FlatCode, statement: Statement) -> bool:
    """Whether its result and its operands are all scalars or vectors, and the result no bool."""
    module, kind = code.module, statement.words[0]
    kinds = (module.type_of[each] for each in operands_of(statement) if each in module.type_of)
    are_numbers = all(numbers.is_number(module, each) for each in (kind, *kinds))
    return are_numbers and scalar_type(module, kind).kind != "b"


def _outputs(code: FlatCode, subjects: Sequence[Statement]) -> Iterator[tuple[int, list[int]]]:
    """The results that others use, each with the inputs that it is to keep alive."""
    keys, inner = set(map(key_of, subjects)), set(results_of(subjects))
    taken: set[tuple[int, int]] = set()
    for result in results_of(subjects):
        home = code.home[result]
        if all(at == home and key_of(user) in keys for at, user in code.users[result]):
            continue
        behind = code.made_from([result], lambda maker: maker.words[1] in inner)
        inputs = sorted(
            e for e in behind - inner if e in code.module.type_of and e not in code.module.constants
        )
        new = [each for each in inputs if (home, each) not in taken]
        taken.update((home, each) for each in new)
        inner.discard(result)
        yield result, new or inputs[-1:]


def _cost(evidence: Evidence, statements: Sequence[Statement]) -> float:
    code = evidence.code
    return sum(evidence.runs[code.home[e.words[1]]] * costs.cost_of(code, e) for e in statements)


def _costliest(
    evidence: Evidence, groups: Mapping[Group, list[Statement]]
) -> list[tuple[Group, list[Statement]]]:
    ranked = sorted(groups.items(), key=lambda each: -_cost(evidence, each[1]))[:_MOST_SUSPECTS]
    return [e for e in ranked if _cost(evidence, e[1]) >= _WORTH_TRYING * evidence.total_cost]


def _saves_enough(evidence: Evidence, statements: Sequence[Statement]) -> bool:
    code, left = evidence.code, 0.0
    for result, inputs in _outputs(code, statements):
        own, *given = (packed_size(code.module, code.module.type_of[e]) for e in (result, *inputs))
        left += evidence.runs[code.home[result]] * max(own, sum(given) - own)
    return _cost(evidence, statements) >= _SAVING * left


def _operations(evidence: Evidence, statements: Sequence[Statement]) -> str:
    """How many operations on scalars these make in an average invocation's subgroup."""
    code, subgroups = evidence.code, evidence.code.launch.subgroup_count
    counts = (
        evidence.runs[code.home[words[1]]] * numbers.lane_count(code.module, words[0])
        for _, words, _ in statements
    )
    count = max(round(sum(counts) / subgroups), 1)
    return f"{count:,} operation{'s' * (count > 1)}"


def _steering_values(code: FlatCode) -> set[int]:
    """The values that branches and addresses are computed from, short of memory."""
    used = []
    for _, each in code.statements():
        if each.op in BRANCHES:
            used.append(each.words[0])
        elif each.op in ACCESS_CHAINS or each.op == Op.ConvertUToPtr:
            used += operands_of(each)
        elif each.op in TEXEL_ACCESSES:
            used.append(each.words[TEXEL_ACCESSES[each.op][0] + 1])
    return code.made_from(used, lambda maker: maker.op != Op.Load)


def _origins(code: FlatCode) -> dict[int, str]:
    """For each value that follows from the data of just one binding or shared array, its name."""
    loaded: dict[str, list[int]] = defaultdict(list)
    for use in code.uses.values():
        if use.statement.op == Op.Load and use.path.storage in IN_MEMORY:
            loaded[code.name_of(use.path)].append(use.statement.words[1])

    def computed(value: int) -> list[int]:
        return results_of(e for _, e in code.users[value] if e.op in PURE or e.op == Op.Phi)

    names: dict[int, list[str]] = defaultdict(list)
    for name, values in loaded.items():
        for each in reachable(values, computed):
            names[each].append(name)
    return {value: own[0] for value, own in names.items() if len(own) == 1}
