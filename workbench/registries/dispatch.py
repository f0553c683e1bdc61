"""Dispatch keys: which shader an operator uses on which device."""

from collections.abc import Callable, Mapping

from workbench.device.addresses import without_address
from workbench.errors import RegistryError, suggest

VENDORS = ("adreno", "mali", "amd", "nvidia", "intel", "apple")
KEYS = ("override", *VENDORS, "catchall")


def _key_of(device: str) -> str:
    return f"device {without_address(device)}"


class DispatchTable:
    def __init__(self) -> None:
        self._shaders: dict[tuple[str, str], list[str]] = {}
        """Shaders by operator and key. The last is in force, until it is unregistered."""

    def put(self, op: str, shader: str, key: str, device: str | None) -> None:
        key = key.lower().replace("-", "").replace("_", "")
        if key not in KEYS:
            raise RegistryError(
                f"The dispatch keys are {', '.join(KEYS)}; {key!r} is none of them."
            )
        place = (op, _key_of(device) if device else key)
        others = [each for each in self._shaders.get(place, ()) if each != shader]
        self._shaders[place] = [*others, shader]

    def forget(self, gone: Callable[[str], bool]) -> None:
        kept = (
            (place, [s for s in names if not gone(s)]) for place, names in self._shaders.items()
        )
        self._shaders = {place: names for place, names in kept if names}

    def define(self, op: str, shaders: Mapping[str, str]) -> None:
        """Replace all of an operator's keys, or none if one is unknown."""
        table = DispatchTable()
        for key, shader in shaders.items():
            table.put(op, shader, key, None)
        others = {place: names for place, names in self._shaders.items() if place[0] != op}
        self._shaders = others | table._shaders

    def keys_of(self, op: str) -> dict[str, list[str]]:
        """By shader, the keys under which the operator uses it."""
        keys: dict[str, list[str]] = {}
        for (each, key), names in self._shaders.items():
            if each == op:
                keys.setdefault(names[-1], []).append(key)
        return keys

    def pairs(self) -> list[tuple[str, str]]:
        return [(op, names[-1]) for (op, _), names in self._shaders.items()]

    @staticmethod
    def vendor_named(device: object) -> str | None:
        """The vendor that a dispatch key or a target's name stands for."""
        word = str(device).lower().partition("-")[0]
        return word if word in VENDORS else None

    def pick(self, op: str, vendor: str, device: str | None) -> str:
        for key in ("override", _key_of(device or ""), vendor, "catchall"):
            if (op, key) in self._shaders:
                return self._shaders[op, key][-1]
        if keys := [key for each, key in self._shaders if each == op]:
            raise RegistryError(
                f"{op!r} has shaders for {', '.join(keys)}, but none for {device or vendor}. "
                "Register one under 'catchall'."
            )
        known = {each for each, _ in self._shaders}
        raise RegistryError(f"No operator is called {op!r}.{suggest(op, known)}")
