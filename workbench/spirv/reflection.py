"""Finding a shader's interface in its SPIR-V.

Optimising drops names and unused bindings. So arguments are described by the module as it was
compiled, and what the device must provide by the module that it will be given.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from workbench.errors import SpirvError
from workbench.khronos.spirv import (
    GENERATORS,
    BuiltIn,
    Capability,
    Decoration,
    ExecutionMode,
    Op,
    SourceLanguage,
    StorageClass,
)
from workbench.spirv import interface as kinds
from workbench.spirv import raw_buffers
from workbench.spirv.alignments import Alignments
from workbench.spirv.constants import Constants, decode, literal, scalar_type
from workbench.spirv.cooperative import cooperation_in
from workbench.spirv.features import features_of, unknown_in
from workbench.spirv.interface import Binding, Interface, SpecConstant, Variable
from workbench.spirv.layouts import Layouts, overlap_in
from workbench.spirv.module import TRANSPOSING, Module, reading
from workbench.spirv.source_text import declares_unsized
from workbench.spirv.types import Image, Struct, round_up
from workbench.spirv.usage import Usage, find_usage

_BUFFERS = (StorageClass.Uniform, StorageClass.StorageBuffer)
_WITHOUT_FORMAT = {
    "read": Capability.StorageImageReadWithoutFormat,
    "write": Capability.StorageImageWriteWithoutFormat,
}
_SLANG = GENERATORS["Khronos Slang Compiler"]
_HLSL_COMPILERS = (GENERATORS["Google spiregg"], _SLANG)


def is_transposed(module: Module) -> bool:
    """Whether the module says that it comes from HLSL or Slang, whose rows are its columns."""
    return module.generator in _HLSL_COMPILERS or module.language in TRANSPOSING


def reflect(
    compiled: bytes,
    final: bytes,
    entry: str | None,
    specialized: Mapping[int, bytes],
    *,
    transposed: bool = False,
    texts: Sequence[str] = (),
) -> Interface:
    """The interface of `final`, which passes made out of `compiled`.

    The last two are for what only the source may tell: see `is_transposed`, `declares_unsized`
    and `stride_of`.
    """
    with reading():
        module = Module(compiled)
        function, entry = module.entry(entry)
        usage = find_usage(module, function)
        implied, warnings = _shared_ids(module, function, specialized)
        unset = implied.keys() - specialized
        specialized = {**implied, **specialized}
        constants = Constants(module, specialized, unset)
        layouts = Layouts(module, constants, transposed or is_transposed(module), texts)
        bindings = tuple(
            replace(each, open_ended=True)
            if each.count and declares_unsized(texts, each.name)
            else each
            for each in _bindings(module, layouts, usage, bound_variables(module))
        )
        push = _push(module, layouts, usage)
        if specialized:
            _refuse_overlaps([push, *(v for each in bindings for v in each.variables)])
        local_size, local_size_ids = _local_size(module, function, constants)

        run = module if final == compiled else Module(final)
        run_function = run.entry(entry)[0]
        run_usage = usage if run is module else find_usage(run, run_function)
        run_constants = Constants(run, specialized, unset)
        run_layouts = Layouts(run, run_constants)
        # A pass may have added bindings.
        known = {(each.set, each.binding) for each in bindings}
        added = [each for each in bound_variables(run) if run.place_of(each) not in known]
        bindings += _bindings(run, run_layouts, run_usage, added)
        shared_bytes = _shared_bytes(run, run_layouts, run_usage)
        for op, words in run.types.values():
            if op == Op.TypeArray:
                run_layouts.length(words[1])  # A driver may die of any array that is empty.
        cooperation = cooperation_in(run, run_function, run_constants)
        features = _layout_features(bindings, push)
        if any(each.by_workgroup for each in cooperation.matrices):
            features.add(("cooperativeMatrixWorkgroupScope",))
        return Interface(
            entry=entry,
            version=run.version,
            bindings=bindings,
            push=push,
            constants=_spec_constants(module, local_size_ids),
            local_size=local_size,
            local_size_ids=local_size_ids,
            shared_bytes=shared_bytes,
            features=features_of(run, run_function, features),
            unknown=unknown_in(run),
            cooperation=cooperation,
            formatless=frozenset(k for k, v in _WITHOUT_FORMAT.items() if v in run.capabilities),
            awaited=tuple(constants.awaited | run_constants.awaited),
            implied=tuple(implied.items()),
            warnings=tuple(warnings),
        )


def _refuse_overlaps(variables: list[Variable | None]) -> None:
    for each in variables:
        if each is None or not each.used or not isinstance(each.type, Struct):
            continue
        if overlap := overlap_in(each.type, "", set()):
            raise SpirvError(
                f"With these specialization constants {overlap} in {each.name or each.type}, "
                "whose offsets were fixed by the defaults. Give the length as a define, or put "
                "the array last."
            )


def bound_variables(module: Module) -> list[int]:
    return module.variables_in(*_BUFFERS, StorageClass.UniformConstant)


def _bindings(
    module: Module, layouts: Layouts, usage: Usage, variables: Sequence[int]
) -> tuple[Binding, ...]:
    declared: dict[tuple[int, int], list[Binding]] = defaultdict(list)
    for variable in variables:
        binding = binding_of(module, layouts, usage, variable)
        declared[binding.set, binding.binding].append(binding)
    merged = []
    for place, aliases in sorted(declared.items()):
        # Another entry point may give the same binding another kind.
        lead = next((alias for alias in aliases if alias.used), aliases[0])
        for other in aliases:
            if other.used and (other.kind, other.count) != (lead.kind, lead.count):
                raise SpirvError(
                    f"{lead.name} ({lead.kind}) and {other.name} ({other.kind}) are both at set "
                    f"{place[0]}, binding {place[1]}. Give each its own binding."
                )
        same = [a for a in aliases if (a.kind, a.count) == (lead.kind, lead.count)]
        same.sort(key=lambda each: not each.used)
        merged.append(
            replace(
                lead,
                variables=_without_repeats([each.variables[0] for each in same]),
                writable=any(each.writable for each in same),
                write_only=all(each.write_only for each in same),
            )
        )
    return tuple(merged)


def _without_repeats(variables: list[Variable]) -> tuple[Variable, ...]:
    """Merge the variables that stand for one ByteAddressBuffer into one."""
    views = [each for each in variables if each.type is raw_buffers.WORDS]
    if len({each.name for each in views}) != 1 or len(views) < len(variables):
        return tuple(variables)
    reads, writes = any(each.reads for each in views), any(each.writes for each in views)
    return (replace(views[0], reads=reads, writes=writes),)


def binding_of(module: Module, layouts: Layouts, usage: Usage, variable: int) -> Binding:
    storage, type_id, count = module.variables[variable].storage, module.held_by(variable), None
    op, words = module.types[type_id]
    if op in (Op.TypeArray, Op.TypeRuntimeArray):
        type_id, count = words[0], layouts.length(words[1]) if op == Op.TypeArray else 0
        op, words = module.types[type_id]
    name = module.names.get(variable, "")
    held: Struct | Image | None
    if storage in _BUFFERS:
        held = raw_buffers.WORDS if name.endswith(raw_buffers.MARK) else layouts.block(type_id)
        name = name.removesuffix(raw_buffers.MARK)
        old_style = module.decoration(type_id, Decoration.BufferBlock) is not None
        stores = storage == StorageClass.StorageBuffer or old_style
        kind = kinds.STORAGE_BUFFER if stores else kinds.UNIFORM_BUFFER
    elif op == Op.TypeSampler:
        held, kind = None, kinds.SAMPLER
    elif op in (Op.TypeImage, Op.TypeSampledImage):
        held = layouts.image(type_id if op == Op.TypeImage else words[0])
        if op == Op.TypeImage and words[5] == 2:
            kind = kinds.STORAGE_IMAGE if held.dimensions else kinds.STORAGE_TEXELS
            if (module.generator, module.language) == (_SLANG, SourceLanguage.HLSL):
                held = replace(held, prefers_32_bits=True)
        elif not held.dimensions:
            kind = kinds.UNIFORM_TEXELS
        else:
            kind = kinds.SAMPLED_IMAGE if op == Op.TypeImage else kinds.COMBINED_SAMPLER
    else:
        raise SpirvError(f"{name or 'A binding'} is not a buffer, an image or a sampler.")

    def declared(which: int) -> bool:
        return module.decoration(variable, which) is not None or layouts.all_members(type_id, which)

    writable = kind.startswith("storage") and not declared(Decoration.NonWritable)
    used, reads = variable in usage.used, variable in usage.read
    return Binding(
        set=module.place_of(variable)[0],
        binding=module.place_of(variable)[1],
        kind=kind,
        variables=(Variable(name, held, used, reads, writable and variable in usage.written),),
        count=count,
        writable=writable,
        write_only=writable and declared(Decoration.NonReadable),
    )


def _push(module: Module, layouts: Layouts, usage: Usage) -> Variable | None:
    blocks = module.variables_in(StorageClass.PushConstant)
    if not blocks:
        return None
    variable = next((each for each in blocks if each in usage.used), blocks[0])
    block = layouts.block(module.held_by(variable))
    return Variable(module.names.get(variable, ""), block, variable in usage.used)


def _layout_features(bindings: tuple[Binding, ...], push: Variable | None) -> set[tuple[str, ...]]:
    blocks = [(v, each.kind) for each in bindings if each.used for v in each.variables]
    alignments, features = Alignments(), set()
    for variable, kind in [*blocks, (push, "")]:
        if variable is not None and isinstance(variable.type, Struct):
            features |= alignments.features(variable.type, kind == kinds.UNIFORM_BUFFER)
    return features


def _local_size(
    module: Module, function: int, constants: Constants
) -> tuple[tuple[int, int, int], tuple[int | None, ...]]:
    """The size, and the specialization id of each axis."""
    modes = dict(module.modes_of(function))
    parts = modes.get(ExecutionMode.LocalSizeId)
    for constant in module.constants:
        if module.decoration(constant, Decoration.BuiltIn) == BuiltIn.WorkgroupSize:
            parts = constants.parts(constant)  # The built-in wins over both execution modes.
    if parts is None:
        x, y, z = modes[ExecutionMode.LocalSize]
        return (x, y, z), (None, None, None)
    x, y, z = (constants.integer(part) for part in parts)
    for part in parts:
        if not constants.integer(part):
            constants.note_placeholders(part)
    return (x, y, z), tuple(module.decoration(part, Decoration.SpecId) for part in parts)


def _shared_ids(
    module: Module, function: int, specialized: Mapping[int, bytes]
) -> tuple[dict[int, bytes], list[str]]:
    """The implied values and the warnings, for constants that share an id with the local size.

    Each has its own default. A size left at 1 was never stated, and takes the constant's.
    """
    if not any(Decoration.SpecId in each for each in module.decorations.values()):
        return {}, []
    size, ids = _local_size(module, function, Constants(module, specialized))
    implied, warnings = {}, []
    for constant, (op, words) in module.constants.items():
        spec_id = module.decoration(constant, Decoration.SpecId)
        if spec_id is None or spec_id not in ids or spec_id in specialized:
            continue
        scalar, length = scalar_type(module, words[0]), size[ids.index(spec_id)]
        value = decode(literal(op, words), scalar)
        if length == 1 and value > 1:
            implied[spec_id] = literal(op, words)[: scalar.nbytes]
        elif value != length:
            warnings.append(
                f"{module.names.get(constant, 'A constant')} is {value}, but the local size with "
                f"the same id ({spec_id}) is {length}. Specialize it to make them agree."
            )
    return implied, warnings


def _spec_constants(module: Module, axes: tuple[int | None, ...]) -> tuple[SpecConstant, ...]:
    found: dict[int, SpecConstant] = {}
    for constant, (op, words) in module.constants.items():
        spec_id = module.decoration(constant, Decoration.SpecId)
        # Two constants can carry one id; the one with a name speaks for both.
        if spec_id is not None and (spec_id not in found or constant in module.names):
            scalar = scalar_type(module, words[0])
            name = module.names.get(constant, "")
            if not name and spec_id in axes:
                name = f"local_size_{'xyz'[axes.index(spec_id)]}"
            default, others = decode(literal(op, words), scalar), module.other_names[constant]
            found[spec_id] = SpecConstant(spec_id, name, scalar, default, tuple(others))
    return tuple(found[spec_id] for spec_id in sorted(found))


def _shared_bytes(module: Module, layouts: Layouts, usage: Usage) -> int:
    end = overlaid = 0
    for variable in module.variables_in(StorageClass.Workgroup):
        if variable in usage.used:
            type_id = module.held_by(variable)
            size, alignment = layouts.footprint(type_id)
            if module.decoration(type_id, Decoration.Block) is not None:
                overlaid = max(overlaid, size)
            else:
                end = round_up(end, alignment) + size
    return end + overlaid
