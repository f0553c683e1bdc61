"""Every error the workbench raises, and the status each becomes in a sweep's row."""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple

from workbench.text import printable_lines


class WorkbenchError(Exception):
    """The base of every error raised by the workbench."""

    status = "unsupported"

    def __str__(self) -> str:
        # A message quotes names, paths and source lines, and ends up in a terminal.
        return printable_lines(super().__str__())


class SetupError(WorkbenchError):
    """A native part or an optional package is missing, or could not be installed."""


class Complaint(NamedTuple):
    """What the compiler says of one line."""

    file: str
    line: int
    message: str
    source: str | None = None
    """The line that it saw there, which a pass may have moved."""


class CompileError(WorkbenchError):
    """The source did not become valid SPIR-V. `file` and `line` locate the first fault."""

    status = "compile_error"

    def __init__(self, message: str, file: str | None = None, line: int | None = None) -> None:
        super().__init__(message)
        self.file = file
        self.line = line
        self.complaints = [Complaint(file, line, message.split("\n")[0])] if file and line else []

    def _render_traceback_(self) -> list[str]:
        # IPython shows this in place of a traceback: the fault is in the shader, not in Python.
        return [f"{type(self).__name__}: {self}"]


def complaints_of(error: Exception | None) -> list[Complaint]:
    return error.complaints if isinstance(error, CompileError) else []


class TemplateError(CompileError):
    """A template or its YAML could not be expanded."""


class SpirvError(CompileError):
    """A SPIR-V module is malformed, invalid or not a compute shader."""


class PassOrderError(WorkbenchError):
    """A pipeline of passes breaks the order of stages or a pass's requirements."""

    status = "compile_error"


class ArgumentError(WorkbenchError):
    """An argument is missing, unknown or cannot be converted."""


class NoReferenceError(ArgumentError):
    """There is nothing to check the candidates against, so none can be tried."""


class UnsupportedError(WorkbenchError):
    """The device lacks a feature, or the job exceeds one of its limits."""


class OutOfMemoryError(WorkbenchError):
    """The device or the host could not provide the memory."""


class WrongAnswerError(WorkbenchError):
    """An output differs from what was expected."""

    status = "wrong_answer"
    outputs: Mapping[Any, Any] | None = None
    """What the shader gave."""


class UnsoundError(WorkbenchError):
    """The sanitizer has ruled a sweep's candidate out."""

    status = "unsound"


class TimedOutError(WorkbenchError):
    """Native code ran past its deadline and was stopped."""

    status = "timed_out"


class StoppedError(WorkbenchError):
    """The user has stopped an explorer's attempt."""

    status = "stopped"


class CrashError(WorkbenchError):
    """A driver or compiler took its process down."""

    status = "crashed"


class DeviceLostError(WorkbenchError):
    """The driver reported the device as lost."""

    status = "device_lost"


class DataLostError(DeviceLostError):
    """A buffer or texture was only on a device that has been lost."""


class UnreachableError(DeviceLostError):
    """A device on another machine could not be connected to, or the connection was lost."""


class ValidationError(WorkbenchError):
    """The Vulkan validation layer reported a fault."""


class RegistryError(WorkbenchError):
    """A name is missing from a registry, ambiguous or already taken."""


class StoreError(WorkbenchError):
    """A file of results could not be read or written."""


class OptionError(WorkbenchError):
    """The base of the errors about options."""


class UnknownBackendError(OptionError):
    """No backend has this name."""


class UnknownOptionError(OptionError):
    """The backend has no option with this key."""


class OptionTypeError(OptionError):
    """The value has the wrong type."""


class OptionRangeError(OptionError):
    """The value is outside the option's range or choices."""


def suggest(name: object, known: Iterable[object]) -> str:
    """A sentence, with a leading space, that offers the names nearest to `name`; or nothing."""
    near = get_close_matches(str(name), [str(each) for each in known], n=3)
    return f" Did you mean {' or '.join(map(repr, near))}?" if near else ""


def refuse_unknown(given: Iterable[str], known: Collection[str]) -> None:
    """Raise for a keyword argument that the call does not have."""
    for key in given:
        if key not in known:
            raise ArgumentError(f"There is no argument {key!r}.{suggest(key, known)}")


def refuse_unused(why: str, **arguments: object) -> None:
    """Raise for arguments that were given, but could have no effect."""
    if given := [name for name, value in arguments.items() if value is not None]:
        raise ArgumentError(f"{' and '.join(given)} would have no effect: {why}")
