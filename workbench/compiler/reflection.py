"""Finding a shader's interface in its SPIR-V.

Optimising drops names and unused bindings. So arguments are described by the module as it was
compiled, and what the device must provide by the module that it will be given.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from workbench.compiler.constants import Constants, decode, literal, scalar_type
from workbench.compiler.features import Alignments, for_capabilities
from workbench.compiler.layouts import Layouts, round_up
from workbench.compiler.spirv import Decoration, Module, Op, StorageClass, reading
from workbench.compiler.usage import Usage, find_usage
from workbench.model import interface as kinds
from workbench.model.errors import SpirvError
from workbench.model.interface import Binding, Interface, MatrixShape, SpecConstant, Variable
from workbench.model.types import Image, Struct

_WORKGROUP_SIZE, _LOCAL_SIZE, _LOCAL_SIZE_ID = 25, 17, 38
_BUFFERS = (StorageClass.UNIFORM, StorageClass.STORAGE_BUFFER)


def reflect(
    compiled: bytes, final: bytes, entry: str | None, specialized: Mapping[int, bytes]
) -> Interface:
    """The interface of `final`, which passes made out of `compiled`."""
    with reading():
        module = Module(compiled)
        function, entry = module.entry(entry)
        usage = find_usage(module, function)
        implied, warnings = _shared_ids(module, function, specialized)
        specialized = {**implied, **specialized}
        constants = Constants(module, specialized)
        layouts = Layouts(module, constants)
        bindings = _bindings(module, layouts, usage)
        push, push_used = _push(module, layouts, usage)
        local_size, local_size_ids, by_id = _local_size(module, function, constants)

        run = module if final == compiled else Module(final)
        run_usage = usage if run is module else find_usage(run, run.entry(entry)[0])
        run_constants = Constants(run, specialized)
        features = for_capabilities(run.capabilities)
        features |= {(each,) for each in run_usage.atomic_features}
        features |= _layout_features(bindings, push)
        if by_id:
            features.add(("maintenance4",))
        return Interface(
            entry=entry,
            version=run.version,
            bindings=bindings,
            push=push,
            push_used=push_used,
            constants=_spec_constants(module, local_size_ids),
            local_size=local_size,
            local_size_ids=local_size_ids,
            shared_bytes=_shared_bytes(run, Layouts(run, run_constants), run_usage),
            features=tuple(sorted(features)),
            matrices=_matrices(run, run_constants),
            implied=tuple(implied.items()),
            warnings=tuple(warnings),
        )


def _bindings(module: Module, layouts: Layouts, usage: Usage) -> tuple[Binding, ...]:
    declared: dict[tuple[int, int], list[Binding]] = defaultdict(list)
    for variable, (_, storage) in module.variables.items():
        if storage in (*_BUFFERS, StorageClass.UNIFORM_CONSTANT):
            binding = _binding(module, layouts, usage, variable)
            declared[binding.set, binding.binding].append(binding)
    merged = []
    for place, aliases in sorted(declared.items()):
        # Another entry point may give the same binding another kind.
        lead = next((each for each in aliases if each.used), aliases[0])
        for each in aliases:
            if each.used and (each.kind, each.count) != (lead.kind, lead.count):
                raise SpirvError(
                    f"{lead.name} ({lead.kind}) and {each.name} ({each.kind}) are both at set "
                    f"{place[0]}, binding {place[1]}. Give each its own binding."
                )
        same = [each for each in aliases if (each.kind, each.count) == (lead.kind, lead.count)]
        same.sort(key=lambda each: not each.used)
        merged.append(
            replace(
                lead,
                variables=tuple(each.variables[0] for each in same),
                writable=any(each.writable for each in same),
                write_only=all(each.write_only for each in same),
                reads=any(each.reads for each in same),
                writes=any(each.writes for each in same),
            )
        )
    return tuple(merged)


def _binding(module: Module, layouts: Layouts, usage: Usage, variable: int) -> Binding:
    pointer, storage = module.variables[variable]
    type_id, count = module.types[pointer][1][1], None
    op, words = module.types[type_id]
    if op in (Op.TYPE_ARRAY, Op.TYPE_RUNTIME_ARRAY):
        type_id, count = words[0], layouts.length(words[1]) if op == Op.TYPE_ARRAY else 0
        op, words = module.types[type_id]
    name = module.names.get(variable, "")
    held: Struct | Image | None
    if storage in _BUFFERS:
        held = layouts.struct(type_id)
        old_style = module.decoration(type_id, Decoration.BUFFER_BLOCK) is not None
        stores = storage == StorageClass.STORAGE_BUFFER or old_style
        kind = kinds.STORAGE_BUFFER if stores else kinds.UNIFORM_BUFFER
    elif op == Op.TYPE_SAMPLER:
        held, kind = None, kinds.SAMPLER
    elif op in (Op.TYPE_IMAGE, Op.TYPE_SAMPLED_IMAGE):
        held = layouts.image(type_id if op == Op.TYPE_IMAGE else words[0])
        if op == Op.TYPE_IMAGE and words[5] == 2:
            kind = kinds.STORAGE_IMAGE if held.dimensions else kinds.STORAGE_TEXELS
        elif not held.dimensions:
            kind = kinds.UNIFORM_TEXELS
        else:
            kind = kinds.SAMPLED_IMAGE if op == Op.TYPE_IMAGE else kinds.COMBINED_SAMPLER
    else:
        raise SpirvError(f"{name or 'A binding'} is not a buffer, an image or a sampler.")

    def declared(which: Decoration) -> bool:
        return module.decoration(variable, which) is not None or layouts.all_members(type_id, which)

    writable = kind.startswith("storage") and not declared(Decoration.NON_WRITABLE)
    return Binding(
        set=module.decoration(variable, Decoration.DESCRIPTOR_SET) or 0,
        binding=module.decoration(variable, Decoration.BINDING) or 0,
        kind=kind,
        variables=(Variable(name, held),),
        count=count,
        writable=writable,
        write_only=writable and declared(Decoration.NON_READABLE),
        used=variable in usage.used,
        reads=variable in usage.read,
        writes=writable and variable in usage.written,
    )


def _push(module: Module, layouts: Layouts, usage: Usage) -> tuple[Variable | None, bool]:
    blocks = [
        v for v, (_, where) in module.variables.items() if where == StorageClass.PUSH_CONSTANT
    ]
    if not blocks:
        return None, False
    variable = next((each for each in blocks if each in usage.used), blocks[0])
    block = layouts.struct(module.types[module.variables[variable][0]][1][1])
    return Variable(module.names.get(variable, ""), block), variable in usage.used


def _layout_features(bindings: tuple[Binding, ...], push: Variable | None) -> set[tuple[str, ...]]:
    blocks = [(v, each.kind) for each in bindings if each.used for v in each.variables]
    alignments, features = Alignments(), set()
    for variable, kind in [*blocks, (push, "")]:
        if variable is not None and isinstance(variable.type, Struct):
            features |= alignments.features(variable.type, kind == kinds.UNIFORM_BUFFER)
    return features


def _local_size(
    module: Module, function: int, constants: Constants
) -> tuple[tuple[int, int, int], tuple[int | None, ...], bool]:
    """The size, the specialization id of each axis, and whether `LocalSizeId` is present."""
    modes = {words[1]: words[2:] for _, words in module.modes if words[0] == function}
    parts = modes.get(_LOCAL_SIZE_ID)
    for constant, (_, words) in module.constants.items():
        if module.decoration(constant, Decoration.BUILT_IN) == _WORKGROUP_SIZE:
            parts = words[2:]  # The built-in wins over both execution modes.
    if parts is None:
        x, y, z = modes[_LOCAL_SIZE]
        return (x, y, z), (None, None, None), False
    x, y, z = (constants.integer(part) for part in parts)
    ids = tuple(module.decoration(part, Decoration.SPEC_ID) for part in parts)
    return (x, y, z), ids, _LOCAL_SIZE_ID in modes


def _shared_ids(
    module: Module, function: int, specialized: Mapping[int, bytes]
) -> tuple[dict[int, bytes], list[str]]:
    """Where a constant shares its id with the local size, each has a default of its own.

    A size left at 1 was never stated, and takes the constant's. Any other gets a warning.
    """
    size, ids, _ = _local_size(module, function, Constants(module, specialized))
    implied, warnings = {}, []
    for constant, (op, words) in module.constants.items():
        spec_id = module.decoration(constant, Decoration.SPEC_ID)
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
        spec_id = module.decoration(constant, Decoration.SPEC_ID)
        # Two constants can carry one id; the one with a name speaks for both.
        if spec_id is not None and (spec_id not in found or constant in module.names):
            scalar = scalar_type(module, words[0])
            name = module.names.get(constant, "")
            if not name and spec_id in axes:
                name = f"local_size_{'xyz'[axes.index(spec_id)]}"
            found[spec_id] = SpecConstant(spec_id, name, scalar, decode(literal(op, words), scalar))
    return tuple(found[spec_id] for spec_id in sorted(found))


def _shared_bytes(module: Module, layouts: Layouts, usage: Usage) -> int:
    end = overlaid = 0
    for variable, (pointer, storage) in module.variables.items():
        if storage == StorageClass.WORKGROUP and variable in usage.used:
            type_id = module.types[pointer][1][1]
            size, alignment = layouts.footprint(type_id)
            if module.decoration(type_id, Decoration.BLOCK) is not None:
                overlaid = max(overlaid, size)
            else:
                end = round_up(end, alignment) + size
    return end + overlaid


def _matrices(module: Module, constants: Constants) -> tuple[MatrixShape, ...]:
    return tuple(
        MatrixShape(
            use=constants.integer(words[4]),
            rows=constants.integer(words[2]),
            columns=constants.integer(words[3]),
            scalar=scalar_type(module, words[0]),
        )
        for op, words in module.types.values()
        if op == Op.TYPE_COOPERATIVE_MATRIX
    )
