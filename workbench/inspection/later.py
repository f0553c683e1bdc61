"""A part of a result that takes more compiling, and so waits until it is asked for."""

from collections.abc import Callable
from typing import Generic, TypeVar

from workbench.model.errors import UnsupportedError, WorkbenchError

Part = TypeVar("Part")


class Later(Generic[Part]):
    def __init__(self, make: Callable[[], Part] | None = None, known: Part | None = None) -> None:
        self._make, self.known = make, known

    def get(self) -> Part:
        if self.known is None:
            if self._make is None:
                raise UnsupportedError("This was not stored with the result. Inspect it again.")
            self.known = self._make()
        return self.known

    def if_possible(self) -> Part | None:
        try:
            return self.get()
        except WorkbenchError:
            return None
