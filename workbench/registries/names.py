"""The table of names: bare ones, and `library/name`."""

from collections.abc import Iterable

from workbench.errors import RegistryError, suggest
from workbench.registries.entries import Registered

LOOSE = ""
"""The library of what was registered one by one."""


class MissingNameError(RegistryError, KeyError):
    def __str__(self) -> str:
        return str(self.args[0])


class NameTable:
    """Items by library and name. Of libraries that share a bare name, the last to take it wins."""

    def __init__(self) -> None:
        self.libraries: dict[str, dict[str, Registered]] = {}
        self._holders: dict[str, list[str]] = {}

    def clashes(self, library: str, names: Iterable[str]) -> list[str]:
        """The qualified names that other libraries hold, of those that are new to `library`."""
        held = ((name, self._holders.get(name, [])) for name in names)
        return [qualified(by[-1], name) for name, by in held if by and library not in by]

    def put(self, library: str, name: str, item: Registered, take_over: bool) -> None:
        holders = self._holders.setdefault(name, [])
        if take_over and library in holders:
            holders.remove(library)
        if library not in holders:
            holders.append(library)
        self.libraries.setdefault(library, {})[name] = item

    def remove(self, library: str, names: Iterable[str]) -> None:
        for name in list(names):
            del self.libraries[library][name]
            self._holders[name].remove(library)
            if not self._holders[name]:
                del self._holders[name]

    def locate(self, name: str) -> tuple[str, str] | None:
        """The library and bare name that `name` stands for."""
        if name in self._holders:
            return self._holders[name][-1], name
        library, _, bare = str(name).partition("/")
        return (library, bare) if bare in self.libraries.get(library, ()) else None

    def __getitem__(self, name: str) -> Registered:
        if (found := self.locate(name)) is None:
            known = self.names()
            if "/" in str(name):
                known = [qualified(at, each) for at, own in self.libraries.items() for each in own]
            raise MissingNameError(f"No shader is called {name!r}.{suggest(name, known)}")
        return self.libraries[found[0]][found[1]]

    def names(self) -> list[str]:
        """The shortest name that reaches each item."""
        return [
            name if self._holders[name][-1] == library else f"{library}/{name}"
            for library, items in self.libraries.items()
            for name in items
        ]


def qualified(library: str, name: str) -> str:
    return f"{library}/{name}" if library else name
