"""The `vulkan` package's raw `ffi` and `lib`, with structs that keep what they point at alive.

The package's own wrappers leave pointers dangling and cost several times as much per call.
"""

import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from typing import Any

from workbench.device.vulkan.site import chosen_site
from workbench.errors import DeviceLostError, OutOfMemoryError, SetupError, UnsupportedError
from workbench.system.libraries import preload
from workbench.text import printable
from workbench.toolchain.search import loaders

Handle = Any


def _import_vulkan() -> Any:
    # The package opens the loader by bare name, which finds one that is already loaded.
    preload(*loaders())
    try:
        import vulkan
    except OSError:
        raise SetupError("No Vulkan loader was found. Run `workbench setup`.") from None
    return vulkan


c: Any = _import_vulkan()
"""The constants, as in `c.VK_SUCCESS`."""
site = chosen_site()
ffi, lib = site.bind(c.ffi, c.lib)
NULL: Any = ffi.NULL

_STRUCTURE_TYPES = {
    name.removeprefix("VK_STRUCTURE_TYPE_").replace("_", ""): value
    for name, value in vars(c).items()
    if name.startswith("VK_STRUCTURE_TYPE_")
}
_RESULTS = {value: name for name, value in vars(c).items() if name.startswith("VK_ERROR_")}
_NO_MEMORY = (
    c.VK_ERROR_OUT_OF_HOST_MEMORY,
    c.VK_ERROR_OUT_OF_DEVICE_MEMORY,
    c.VK_ERROR_TOO_MANY_OBJECTS,
    c.VK_ERROR_MEMORY_MAP_FAILED,
)
_MOST_ITEMS = 4096
_referents: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()


@cache
def _typed(name: str) -> dict[str, int]:
    kind = _STRUCTURE_TYPES.get(name[2:].upper())
    return {} if kind is None else {"sType": kind}


def struct(name: str, /, **fields: Any) -> Any:
    """A pointer to a new struct with its `sType` set. A nested struct is given as a dict."""
    pointer = ffi.new(f"{name} *", _typed(name) | fields)
    _referents[pointer] = fields
    return pointer


def structs(name: str, rows: Sequence[dict[str, Any]] | int) -> Any:
    """An array of structs, from their fields or from their number."""
    rows = [{}] * rows if isinstance(rows, int) else rows
    array = ffi.new(f"{name}[]", [_typed(name) | row for row in rows] or 1)
    _referents[array] = rows
    return array


def fields(struct: Any) -> dict[str, Any]:
    """A struct's members, but for its header."""
    kind = ffi.typeof(struct)
    members = (kind.item if kind.kind == "pointer" else kind).fields
    return {name: getattr(struct, name) for name, _ in members if name not in ("sType", "pNext")}


def strings(texts: Sequence[str]) -> Any:
    held = [ffi.new("char[]", each.encode()) for each in texts]
    array = ffi.new("char *[]", held or 1)
    _referents[array] = held
    return array


def chain(members: Sequence[Any]) -> Any:
    """Link structs through `pNext`, and return the first. The caller keeps them alive."""
    following = NULL
    for member in reversed(members):
        member.pNext, following = following, member
    return following


def text(characters: Any) -> str:
    """A name or a description, without the control characters that a terminal would obey."""
    return printable(ffi.string(characters).decode(errors="replace"))


def check(result: int, doing: str) -> None:
    """Raise the workbench's error for a failed call."""
    if result >= 0:
        return
    name = _RESULTS.get(result, str(result))
    if result == c.VK_ERROR_DEVICE_LOST:
        raise DeviceLostError(
            f"The device was lost while {doing}: the shader probably accessed memory out of "
            "bounds, or ran too long for the system. The next call reopens the device."
        )
    if result in _NO_MEMORY:
        raise OutOfMemoryError(
            f"Out of memory while {doing} ({name}). Free or shrink some buffers."
        )
    raise UnsupportedError(f"The driver failed while {doing} ({name}).")


def create(device: Handle, kind: str, cleanup: ExitStack, /, **fields: Any) -> Handle:
    """Create a `Vk<kind>` that lives until `cleanup` closes."""
    handle, info = ffi.new(f"Vk{kind} *"), struct(f"Vk{kind}CreateInfo", **fields)
    check(getattr(lib, f"vkCreate{kind}")(device, info, NULL, handle), f"creating a Vk{kind}")
    cleanup.callback(getattr(lib, f"vkDestroy{kind}"), device, handle[0], NULL)
    return handle[0]


def bounded(count: int, what: str, most: int = _MOST_ITEMS) -> int:
    """Refuse an absurd count. It may come from another machine, and decides what is allocated."""
    if count > most:
        raise UnsupportedError(f"The driver claims to have {count:,} {what}, and is not believed.")
    return count


def listed(function: Any, name: str, *arguments: Any) -> list[Any]:
    """The items from a function that is called once for their number and once for them."""
    count = ffi.new("uint32_t *")
    check(function(*arguments, count, NULL) or 0, f"listing {name}")
    is_struct, room = ffi.typeof(name).kind == "struct", bounded(count[0], name)
    array = structs(name, room) if is_struct else ffi.new(f"{name}[]", room or 1)
    check(function(*arguments, count, array) or 0, f"listing {name}")
    # An array's items do not keep it alive, so each struct is copied out.
    items = array[0 : bounded(count[0], name, room)]
    return [ffi.new(f"{name} *", each) if is_struct else each for each in items]


def function(instance: Handle, name: str, signature: str | None = None) -> Any:
    """An extension's function. `signature` is for one that the binding does not declare."""
    if (found := site.function(instance, name, signature or f"PFN_{name}")) is None:
        raise UnsupportedError(f"The driver lacks {name}.")
    return found
