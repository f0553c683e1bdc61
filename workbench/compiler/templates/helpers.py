"""The names that every template can use. Their arguments are fixed by ExecuTorch's format."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeVar

Slot = int | list[int]
_Value = TypeVar("_Value")


class _Dtype(NamedTuple):
    scalar: str
    vector: str
    prefix: str
    format: str
    arithmetic: str = ""
    storage: str = ""


# From the highest precision to the lowest.
_DTYPES = {
    "double": _Dtype("float64_t", "vec", "", "rgba32f", "float64"),
    "float": _Dtype("float", "vec", "", "rgba32f"),
    "half": _Dtype("float16_t", "f16vec", "", "rgba16f", "float16", "16bit"),
    "int64": _Dtype("int64_t", "ivec", "i", "rgba32i", "int64"),
    "uint64": _Dtype("uint64_t", "uvec", "u", "rgba32ui", "int64"),
    "int32": _Dtype("int", "ivec", "i", "rgba32i"),
    "uint32": _Dtype("uint", "uvec", "u", "rgba32ui"),
    "int16": _Dtype("int16_t", "i16vec", "i", "rgba16i", "int16", "16bit"),
    "uint16": _Dtype("uint16_t", "u16vec", "u", "rgba16ui", "int16", "16bit"),
    "int8": _Dtype("int8_t", "i8vec", "i", "rgba8i", "int8", "8bit"),
    "uint8": _Dtype("uint8_t", "u8vec", "u", "rgba8ui", "int8", "8bit"),
}
_RANKS = {name: rank for rank, name in enumerate(_DTYPES)} | {"bool": len(_DTYPES) - 1}
_SHORT = {"int": "int32", "uint": "uint32"}
_DTYPES |= {short: _DTYPES[name] for short, name in (_SHORT | {"bool": "uint8"}).items()}
_ACCESS = {"r": "readonly", "w": "writeonly", "rw": ""}
_STORAGES = {"buffer": 0, "texture2d": 2, "texture3d": 3}
_PRECISION = "PRECISION"

_HELPERS: dict[str, Callable[..., str]] = {}


def _helper(function: Callable[..., str]) -> Callable[..., str]:
    _HELPERS[function.__name__] = function
    return function


def _choice(table: dict[str, _Value], name: str, what: str) -> _Value:
    if name not in table:
        raise ValueError(f"{name!r} is not a {what}. Choose from: {', '.join(table)}.")
    return table[name]


def _dtype(name: str) -> _Dtype:
    return _choice(_DTYPES, name, "dtype")


def _dimensions(storage: str) -> int:
    return _choice(_STORAGES, storage.lower(), "storage type")


def _access(code: str | None) -> str:
    return "" if code is None else _choice(_ACCESS, code.lower(), "access type")


def _take(slot: Slot) -> int:
    if not isinstance(slot, list):
        return slot
    slot[0] += 1
    return slot[0] - 1


@_helper
def buffer_scalar_type(dtype: str) -> str:
    if dtype in _DTYPES:
        return _DTYPES[dtype].scalar
    return f"{dtype}_t" if dtype[-1].isdigit() else dtype


@_helper
def buffer_gvec_type(dtype: str, n: int) -> str:
    return buffer_scalar_type(dtype) if n == 1 else f"{_dtype(dtype).vector}{n}"


@_helper
def gvec_type(dtype: str, n: int) -> str:
    return f"{_dtype(dtype).prefix}vec{n}"


@_helper
def texel_type(dtype: str) -> str:
    return gvec_type(dtype, 4)


@_helper
def texel_component_type(dtype: str) -> str:
    return {"": "float", "i": "int", "u": "uint"}[_dtype(dtype).prefix]


@_helper
def texel_load_type(dtype: str, storage_type: str) -> str:
    return buffer_gvec_type(dtype, 4) if storage_type.lower() == "buffer" else texel_type(dtype)


@_helper
def texel_load_component_type(dtype: str, storage_type: str) -> str:
    in_buffer = storage_type.lower() == "buffer"
    return buffer_scalar_type(dtype) if in_buffer else texel_component_type(dtype)


@_helper
def get_higher_precision_dtype(dtype_a: str, dtype_b: str) -> str:
    both = (_SHORT.get(dtype_a, dtype_a), _SHORT.get(dtype_b, dtype_b))
    return min(both, key=lambda name: _choice(_RANKS, name, "dtype"))


@_helper
def layout_declare_buffer(
    slot: Slot,
    access_type: str | None,
    var_name: str,
    dtype: str,
    precision: str = _PRECISION,
    is_scalar_array: bool = True,
    vec_size: int = 4,
) -> str:
    vector = buffer_gvec_type(dtype, vec_size)
    element = buffer_scalar_type(dtype) if is_scalar_array else vector
    return (
        f"\nlayout(set = 0, binding = {_take(slot)}) buffer {precision} restrict "
        f"{_access(access_type)} {var_name}Buffer {{\n    {element} {var_name}[];\n}};\n"
    )


@_helper
def layout_declare_image(
    slot: Slot,
    access_type: str | None,
    var_name: str,
    dtype: str,
    precision: str = _PRECISION,
    image_ndim: int = 3,
) -> str:
    kind = _dtype(dtype)
    return (
        f"layout(set = 0, binding = {_take(slot)}, {kind.format}) uniform {precision} restrict "
        f"{_access(access_type)} {kind.prefix}image{image_ndim}D {var_name};"
    )


@_helper
def layout_declare_sampler(
    slot: Slot,
    access_type: str | None,
    var_name: str,
    dtype: str,
    precision: str = _PRECISION,
    access_qualifier: str | None = None,
    image_ndim: int = 3,
) -> str:
    sampler = f"{_dtype(dtype).prefix}sampler{image_ndim}D"
    return f"layout(set = 0, binding = {_take(slot)}) uniform {precision} {sampler} {var_name};"


@_helper
def layout_declare_tensor(
    slot: Slot,
    access_type: str,
    var_name: str,
    dtype: str,
    storage_type: str,
    is_scalar_array: bool = True,
    precision: str = _PRECISION,
    vec_size: int = 4,
) -> str:
    shared = (slot, access_type, var_name, dtype, precision)
    dimensions = _dimensions(storage_type)
    if not dimensions:
        return layout_declare_buffer(*shared, is_scalar_array, vec_size)
    declare = layout_declare_sampler if _access(access_type) == "readonly" else layout_declare_image
    return declare(*shared, image_ndim=dimensions)


@_helper
def layout_declare_ubo(slot: Slot, *args: str, precision: str = _PRECISION) -> str:
    if len(args) % 2:
        raise ValueError("layout_declare_ubo takes a type and a name for each member.")
    block = "".join(f"{name}_" for name in args[1::2]) + "UBO"
    members = "".join(f"  {t} {name};\n" for t, name in zip(args[::2], args[1::2], strict=True))
    return (
        f"\nlayout(set = 0, binding = {_take(slot)}) uniform {precision} restrict readonly "
        f"{block} {{\n{members}}};"
    )


@_helper
def layout_declare_spec_const(
    slot: Slot, type_name: str, var_name: str, initial_val: object = None
) -> str:
    _choice(dict.fromkeys(("int", "uint", "float", "bool")), type_name, "constant's type")
    value = "" if initial_val is None else f" = {initial_val}"
    return f"layout(constant_id = {_take(slot)}) const {type_name} {var_name}{value};"


@_helper
def define_active_storage_type(storage_type: str) -> str:
    _dimensions(storage_type)
    return f"#define USING_{storage_type.upper()}"


def _extensions(dtypes: str | list[str], with_storage: bool) -> str:
    names = []
    for dtype in [dtypes] if isinstance(dtypes, str) else dtypes:
        kind = _DTYPES.get(dtype)
        if kind and kind.storage and with_storage:
            names.append(f"{kind.storage}_storage")
        if kind and kind.arithmetic:
            names.append(f"explicit_arithmetic_types_{kind.arithmetic}")
    return "\n" + "".join(f"#extension GL_EXT_shader_{name} : require\n" for name in names)


@_helper
def define_required_extensions(storage_type: str, dtypes: str | list[str]) -> str:
    return _extensions(dtypes if storage_type.lower() == "buffer" else [], with_storage=True)


@_helper
def define_explicit_type_extensions(dtypes: str | list[str]) -> str:
    return _extensions(dtypes, with_storage=False)


@cache
def _opaque_types(suffix: str) -> dict[str, str]:
    return {name: kind.prefix + suffix for name, kind in _DTYPES.items()}


def default_environment() -> dict[str, Any]:
    """The names that a template starts with. They are new, since it advances the counters."""
    return {
        **_HELPERS,
        "accum_vec_type": texel_type,
        "accum_scalar_type": texel_component_type,
        "PRECISION": "highp",
        "B": [0],
        "C": [3],
        "IMAGE_T": {n: _opaque_types(f"image{n}D").copy() for n in (2, 3)},
        "SAMPLER_T": {n: _opaque_types(f"sampler{n}D").copy() for n in (2, 3)},
        "IMAGE_FORMAT": {name: kind.format for name, kind in _DTYPES.items()},
        "get_pos": {3: lambda position: position, 2: lambda position: f"{position}.xy"},
    }
