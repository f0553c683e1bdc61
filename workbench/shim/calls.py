"""What the C entry points do. Each gives a code, and leaves a message for its thread."""

import json
import threading
from collections.abc import Callable
from typing import Any

from workbench import errors
from workbench.settings import options

# The order fixes the numbers in the header, so new codes go at the end.
CODES: dict[str, type[BaseException] | None] = {
    "OK": None,
    "ERROR": Exception,
    "ERROR_UNKNOWN_BACKEND": errors.UnknownBackendError,
    "ERROR_UNKNOWN_KEY": errors.UnknownOptionError,
    "ERROR_WRONG_TYPE": errors.OptionTypeError,
    "ERROR_OUT_OF_RANGE": errors.OptionRangeError,
    "ERROR_UNKNOWN_OPERATOR": errors.RegistryError,
    "ERROR_ARGUMENT": errors.ArgumentError,
    "ERROR_SETUP": errors.SetupError,
    "ERROR_COMPILE": errors.CompileError,
    "ERROR_UNSUPPORTED": errors.UnsupportedError,
    "ERROR_WRONG_ANSWER": errors.WrongAnswerError,
    "ERROR_TIMED_OUT": errors.TimedOutError,
    "ERROR_CRASHED": errors.CrashError,
    "ERROR_DEVICE_LOST": errors.DeviceLostError,
    "ERROR_OUT_OF_MEMORY": errors.OutOfMemoryError,
}


def attach(ffi: Any) -> None:
    """Implement the library's functions."""
    # By thread id: Python's own thread-local data does not outlast a call from a C thread.
    kept: dict[tuple[int, str], Any] = {}

    def keep(slot: str, content: str) -> Any:
        kept[threading.get_ident(), slot] = ffi.new("char[]", content.encode(errors="replace"))
        return kept[threading.get_ident(), slot]

    def text(pointer: Any) -> str:
        if not pointer:
            raise errors.ArgumentError("A string argument is NULL.")
        return str(ffi.string(pointer).decode(errors="replace"))

    def export(name: str, function: Callable[..., None]) -> None:
        def guarded(*arguments: Any) -> int:
            try:
                function(*arguments)
            except Exception as fault:
                keep("error", str(fault))
                return max(
                    i for i, kind in enumerate(CODES.values()) if kind and isinstance(fault, kind)
                )
            keep("error", "")
            return 0

        ffi.def_extern(name=f"wb_python_{name}", error=1)(guarded)

    def setter(convert: Callable[[Any], Any]) -> Callable[..., None]:
        return lambda backend, key, value: options.set_option(
            text(backend), text(key), convert(value)
        )

    def profile(name: Any, sizes: Any, result: Any) -> None:
        if not result:
            raise errors.ArgumentError("The pointer for the result is NULL.")
        result[0] = keep("result", profile_as_json(text(name), text(sizes) if sizes else "{}"))

    for kind, convert in {"int": int, "bool": bool, "double": float, "string": text}.items():
        export(f"set_option_{kind}", setter(convert))  # type: ignore[arg-type]
    export("profile_operator", profile)
    ffi.def_extern(name="wb_python_last_error")(
        lambda: kept.get((threading.get_ident(), "error"), ffi.NULL)
    )


def profile_as_json(name: str, sizes: str) -> str:
    from workbench.measure.measurement import row_of
    from workbench.registries.registry import registry
    from workbench.results.records import plain

    try:
        asked = dict(json.loads(sizes))
    except (ValueError, TypeError):
        raise errors.ArgumentError(
            f'sizes must be a JSON object such as {{"n": 4096}}: {sizes}'
        ) from None
    op = registry.operator(name)
    result = op.profile(**op.sample(**asked))
    extra = {
        "samples_us": result.samples_us,
        "warnings": result.warnings,
        "options": result.options,
    }
    return json.dumps(plain({"operator": name, **row_of(result), **extra}))
