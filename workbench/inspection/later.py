"""A part of a result that takes more compiling, and so waits until it is asked for."""

from collections.abc import Callable
from typing import Generic, TypeVar

from workbench.errors import UnsupportedError, WorkbenchError

Part = TypeVar("Part")


class Later(Generic[Part]):
    """A value that is computed when it is first asked for. A failure is remembered too."""

    def __init__(
        self,
        make: Callable[[], Part] | None = None,
        known: Part | None = None,
        fault: WorkbenchError | None = None,
    ) -> None:
        self._make, self.known, self.fault = make, known, fault

    def get(self) -> Part:
        if (part := self.if_possible()) is None:
            raise self.fault or UnsupportedError(
                "This was not stored with the result. Inspect it again."
            )
        return part

    def if_possible(self) -> Part | None:
        if self.known is None and self.fault is None and self._make is not None:
            try:
                self.known = self._make()
            except WorkbenchError as fault:
                self.fault = fault
        return self.known
