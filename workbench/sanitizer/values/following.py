"""Following values to their uses (outputs, branches and indices), with a shadow beside each."""

from collections.abc import Callable, Collection, Mapping, Sequence

from workbench.instrument.accesses.callbacks import functions_in
from workbench.instrument.accesses.guarding import Access, TexelAccess
from workbench.instrument.blocks import BasicBlock, Routine, Statement
from workbench.instrument.launches import LaunchInfo
from workbench.instrument.sites import ORDERS_BUFFERS
from workbench.instrument.writer import Bool, Cell, Word
from workbench.khronos.spirv import CLASSES, TYPED, Op, Scope, StorageClass
from workbench.sanitizer.values.flow import ValueFlow, arguments_of
from workbench.sanitizer.values.moves import moved_shadow
from workbench.sanitizer.values.passes import ValuePass, ValueQuery
from workbench.sanitizer.values.reports import Reports, ValueUse
from workbench.sanitizer.values.roles import GLSL, Roles
from workbench.sanitizer.values.shadows import Shadowed
from workbench.sanitizer.values.shared_memory import SharedAccess, SharedShadows
from workbench.sanitizer.values.variables import ShadowVariables
from workbench.spirv.module import name_in

_ACQUIRES_AND_RELEASES, _ANY_ORDER = 0x8, 0x1E
_MIXING = (
    *(Op.VectorTimesMatrix, Op.MatrixTimesVector, Op.CooperativeVectorMatrixMulNV),
    *(Op.CooperativeVectorMatrixMulAddNV, Op.CooperativeMatrixTransposeNV),
    *(GLSL + each for each in range(68, 73)),  # Cross, Normalize, FaceForward, Reflect, Refract.
)
"""A lane of their result is made of all lanes of operands that have its shape."""


class Following(ValuePass):
    """A pass that keeps shadows. Subclasses say where origins arise, and how they pass on.

    It takes two tables: that of `reports`, and the shadows of shared memory.
    """

    def __init__(self, data: bytes, launch: LaunchInfo, query: ValueQuery) -> None:
        super().__init__(data, launch, query)
        self.reports = Reports(self, query.recorded)
        self._shadow_ids: dict[int, int] = {}
        self._happened: Cell | None = None
        """Set where the access in hand is within its bounds."""
        self._in_shared: SharedAccess | None = None
        self._function = 0
        others = (each for _, each in self.code.statements() if each.op != Op.FunctionCall)
        self._callbacks = {function for each in others for function in functions_in(each)}

    def follow(
        self,
        flow: ValueFlow,
        starts: Mapping[int, int],
        unwritten: Mapping[int, int],
        constants: Mapping[int, int],
        others: Collection[int] = (),
    ) -> None:
        """Give a shadow to all that `starts` reach, and to `others`. Subclasses call this first.

        Variables begin with the origins in `unwritten`, and `constants` come with their shadows.
        """
        code, writer = self.code, self.writer
        self.flow = flow
        self.reached = reached = flow.reached_from(starts).union(others)
        self.variables = ShadowVariables(
            writer, code, self.constants, self.shadows, reached, unwritten
        )
        homes = [each for each in reached if code.module.storage_of(each) == StorageClass.Workgroup]
        self.shared = SharedShadows(self, self.reports, homes)
        parameters = {each for routine in code.routines.values() for each in routine.parameters}
        for each in sorted(reached & (code.definitions.keys() | parameters)):
            if not code.is_local(each):
                self._shadow_ids[each] = writer.new_id()
        self._shadow_ids |= constants

    def computed(self, statement: Statement, roles: Roles) -> int:
        """The shadow of a result that arithmetic makes of its inputs."""
        raise NotImplementedError

    def loaded(self, statement: Statement, shadow: int) -> int:
        """The shadow of a load from a local variable, which had `shadow` there."""
        return shadow

    def if_undefined(self, origin: Word) -> Word:
        """The origin if it stands for an undefined value, and else 0."""
        return origin

    def origin_in(self, whole: Shadowed) -> Word:
        """One origin for all of a value, or 0."""
        return self.shadows.merged(self.module.type_of[whole.value], whole.shadow)

    def stored_origin(self, statement: Statement, value: int) -> Word | None:
        """The origin of what a store or an atomic leaves in memory; None if it can have none."""
        return self.origin_in(self.shadowed(value)) if value in self.reached else None

    def shadow_of(self, value: int) -> int:
        return self._shadow_ids.get(value) or self.shadows.clean(self.module.type_of[value])

    def shadowed(self, value: int) -> Shadowed:
        return Shadowed(value, self.shadow_of(value))

    def channels_of(self, image: int, texel: int) -> list[Shadowed]:
        """The parts of a texel that the image has room for."""
        own = self.format_of(image)
        return self.shadows.parts_of(self.shadowed(texel))[: own.channels if own else None]

    def split(
        self, statement: Statement, roles: Roles, origin_in: Callable[[Shadowed], Word]
    ) -> tuple[list[Shadowed], Word]:
        """The inputs that go lane by lane into a result, and the greatest word of all others."""
        shadows, kind, aligned, pooled = self.shadows, statement.words[0], [], []
        op = self.code.operation(statement)
        for at, each in enumerate(roles.inputs):
            own = self.module.type_of[each]
            is_factor = (
                op in (Op.CooperativeMatrixMulAddKHR, Op.CooperativeMatrixMulAddNV) and at < 2
            )
            if op not in _MIXING and not is_factor and shadows.goes_with(own, kind):
                aligned.append(self.shadowed(each))
            else:
                pooled.append(self.among_holders(own, origin_in(self.shadowed(each))))
        return aligned, shadows.greatest(pooled)

    def exchanged(
        self, statement: Statement, operands: Sequence[Shadowed], is_outside: Bool | None
    ) -> Word:
        """The origin of what a shuffle gives: that of the value read, or of the lane's number."""
        arrived = self.lanes.exchanged(statement, Word(self.writer, operands[0].shadow))
        arrived = is_outside.pick(0, arrived) if is_outside else arrived
        return self.shadows.greatest(
            [self.if_undefined(self.shadows.greatest_of(operands[1:])), arrived]
        )

    def among_holders(self, kind: int, word: Word) -> Word:
        """For a cooperative matrix, the greatest among the invocations that hold it."""
        if not self.shadows.is_cooperative(kind) or self.shadows.is_clean(word.id):
            return word
        if self.shadows.scope_of(kind) != Scope.Workgroup:
            return self.lanes.greatest(word)
        semantics = ORDERS_BUFFERS | _ACQUIRES_AND_RELEASES
        barrier = [self.writer.id_of(e) for e in (Scope.Workgroup, Scope.Workgroup, semantics)]
        for op, given in ((Op.AtomicAnd, 0), (Op.AtomicUMax, word), (Op.AtomicOr, 0)):
            found = self.reports.pool(op, given)
            self.writer.emit(Op.ControlBarrier, *barrier)
        return found

    def rewritten(self) -> bytes:
        for routine in self.code.routines.values():
            for block in routine.blocks.values():
                block.phis += [self._phi(e) for e in block.phis if e.words[1] in self._shadow_ids]
        return super().rewritten()

    def enter_routine(self, routine: Routine) -> None:
        super().enter_routine(routine)
        self._function = routine.id
        for each in routine.parameters:
            if each in self._shadow_ids:
                self._define(each, self.variables.passed(each, self.module.type_of[each]))

    def observe(self, access: Access) -> None:
        if self._happened:
            self._happened.set(1)
        if self._in_shared:
            self._in_shared.note(access)

    def observe_texel(self, access: TexelAccess) -> None:
        if self._happened:
            self._happened.set(1)

    def take(self, statement: Statement) -> None:
        op, words, _ = statement
        if op in (Op.ControlBarrier, Op.MemoryBarrier) and self.shared.slot_words:
            super().take(self._ordering_shadows(statement))
            return
        roles, shadow = self.code.roles(statement), None
        has_shadow = op in TYPED and words[1] in self._shadow_ids
        if functions_in(statement):
            shadow = self._take_call(statement)
        elif roles.stored or roles.pointer is not None:
            shadow = self._take_access(statement, roles)
        else:
            super().take(statement)
            if has_shadow:
                shadow = moved_shadow(self.writer, self.shadows, statement, self.shadow_of)
                shadow = shadow or self.computed(statement, roles)
        if has_shadow:
            shadow = shadow or self.shadows.clean(words[0])
            self._define(words[1], self._under_condition(statement, shadow))
        is_texel = op in CLASSES["Image"] or op == Op.ImageTexelPointer
        role = "a coordinate" if is_texel else "an index or address"
        self._decide(statement, f"uses it as {role}")

    def _return(self, value: int) -> None:
        """Pass on the shadow of a returned value. A callback's add up over the elements."""
        kind, shadow = self.module.type_of[value], self.shadow_of(value)
        if self._function in self._callbacks:
            so_far = self.shadows.merged(kind, self.variables.passed(self._function, kind))
            origin = self.shadows.greatest([so_far, self.origin_in(self.shadowed(value))])
            shadow = self.shadows.spread(kind, origin)
        self.variables.pass_on(self._function, kind, shadow)

    def leave(self, block: BasicBlock) -> None:
        if block.exit.op == Op.ReturnValue and self._function in self.reached:
            self._return(block.exit.words[0])
        self._decide(block.exit, "branches on it")

    def _decide(self, statement: Statement, action: str) -> None:
        deciders = [each for each in self.code.roles(statement).deciders if each in self.reached]
        origins = [self.origin_in(self.shadowed(each)) for each in deciders]
        origin = self.if_undefined(self.shadows.greatest(origins))
        if not self.shadows.is_clean(origin.id):
            self.reports.use(origin, ValueUse(statement.place, action))

    def _under_condition(self, statement: Statement, shadow: int) -> int:
        """A result's shadow, with the origin of its condition added if it is a select."""
        op, words, _ = statement
        if op != Op.Select or words[2] not in self.reached:
            return shadow
        return self.shadows.mapped(
            Shadowed(words[1], shadow),
            [self.shadowed(words[2])],
            lambda own, condition: self.shadows.greatest_of([own, *condition]),
        )

    def _define(self, value: int, shadow: int) -> None:
        own = self.shadows.type_for(self.module.type_of[value])
        self.writer.emit(Op.CopyObject, own, self._shadow_ids[value], shadow)

    def _phi(self, phi: Statement) -> Statement:
        kind, result, *sources = phi.words
        sources[::2] = map(self.shadow_of, sources[::2])
        return phi._replace(words=[self.shadows.type_for(kind), self._shadow_ids[result], *sources])

    def _ordering_shadows(self, barrier: Statement) -> Statement:
        """The barrier, made to order the buffer with the shadows of shared memory too."""
        semantics = self.constants.integer(barrier.words[-1]) | ORDERS_BUFFERS
        semantics |= 0 if semantics & _ANY_ORDER else _ACQUIRES_AND_RELEASES
        return barrier._replace(words=[*barrier.words[:-1], self.writer.id_of(semantics)])

    def _take_call(self, statement: Statement) -> int | None:
        (op, words, _), shadows, type_of = statement, self.shadows, self.module.type_of
        returned = {
            each: self.code.routines[each].opening[0][1][0]
            for each in functions_in(statement)
            if each in self.reached
        }
        for argument, parameter in arguments_of(self.code, statement):
            if parameter in self._shadow_ids:
                shadow = self.shadow_of(argument)
                if type_of[argument] != type_of[parameter]:  # A matrix, for its elements.
                    shadow = self.origin_in(self.shadowed(argument)).id
                self.variables.pass_on(parameter, type_of[parameter], shadow)
        for each in returned.keys() & self._callbacks:
            self.variables.pass_on(each, returned[each], shadows.clean(returned[each]))
        with self.variables.lending(statement):
            super().take(statement)
        if words[1] not in self._shadow_ids:
            return None
        if op == Op.FunctionCall:
            return self.variables.passed(words[2], words[0])
        origins = [shadows.merged(k, self.variables.passed(f, k)) for f, k in returned.items()]
        if op == Op.CooperativeMatrixReduceEXT:
            origins.append(self.origin_in(self.shadowed(words[2])))
        origin = shadows.greatest(origins)
        if op != Op.CooperativeMatrixPerElementOpEXT:
            origin = self.among_holders(words[0], origin)
        return shadows.spread(words[0], origin)

    def _take_access(self, statement: Statement, roles: Roles) -> int | None:
        """Write an access. Gives the shadow of what it loads, if that can have one."""
        code, (op, words, _), pointer = self.code, statement, roles.pointer
        if roles.stored and code.is_output(roles):
            self._take_output(statement, roles)
            return None
        if pointer is None or code.home_of(pointer) not in self.reached or code.is_output(roles):
            super().take(statement)
            return None
        if code.module.storage_of(pointer) == StorageClass.Workgroup and roles.is_modelled:
            return self._take_shared(statement, roles, pointer)
        super().take(statement)
        if not roles.is_modelled:
            self.gaps.append(
                f"Values were not followed through Op{name_in(Op, op)} on "
                f"{self.pointers.name_of(pointer)}."
            )
        elif op == Op.Store and self.variables.has(pointer):
            self.variables.store(pointer, self.shadow_of(words[1]))
        elif op == Op.Load and words[1] in self._shadow_ids and self.variables.has(pointer):
            return self.loaded(statement, self.variables.load(pointer))
        return None

    def _take_output(self, statement: Statement, roles: Roles) -> None:
        """Write a store to an output, and report it as a use unless it was skipped."""
        happened = self._happened = self.writer.local_cell()
        happened.set(int(not roles.is_modelled))
        super().take(statement)
        self._happened = None
        for each in roles.stored:
            if (origin := self.stored_origin(statement, each)) is not None:
                name = self._name_of_output(statement, roles)
                use = ValueUse(statement.place, f"stores it to {name}", name)
                self.reports.use(happened.get().equals(0).pick(0, origin), use)

    def _take_shared(self, statement: Statement, roles: Roles, pointer: int) -> int | None:
        (op, words, _), shadows = statement, self.shadows
        access = self._in_shared = self.shared.access(self.code.home_of(pointer))
        super().take(statement)
        self._in_shared = None
        shadow = None
        if op in TYPED and words[1] in self._shadow_ids:
            shadow = access.load(words[0])
        for each in roles.stored:
            if op == Op.Store:
                access.store(self.module.type_of[each], self.shadow_of(each))
                continue
            kind, origin = self.module.type_of[each], self.stored_origin(statement, each)
            origin = self.among_holders(kind, origin or shadows.greatest([]))
            if op in CLASSES["Atomic"] and op not in (Op.AtomicStore, Op.AtomicExchange):
                access.add(kind, origin)
            else:
                access.store(kind, shadows.spread(kind, origin))
        return shadow

    def _name_of_output(self, statement: Statement, roles: Roles) -> str:
        if roles.pointer is None or self.module.storage_of(roles.pointer) == StorageClass.Image:
            return self.pointers.name_of(self.pointer_behind(roles.pointer or statement.words[0]))
        return self.pointers.resolve(roles.pointer).name
