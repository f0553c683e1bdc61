"""Registries of shaders, libraries and operators."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.errors import ArgumentError, RegistryError, suggest
from workbench.registries import plugins
from workbench.registries.discovery import folders
from workbench.registries.dispatch import DispatchTable
from workbench.registries.entries import Registered, is_rerun
from workbench.registries.libraries import Library
from workbench.registries.names import LOOSE, NameTable, qualified
from workbench.results.result import DataFrame, Displayable, make_frame
from workbench.runnables.shader import Shader
from workbench.settings import options
from workbench.shader.macros import check_defines, check_mapping
from workbench.shader.recipes import PathLike
from workbench.system.files import user_path, working_folder
from workbench.system.ipython import current_cell

if TYPE_CHECKING:
    from workbench.device.devices import DeviceChoice
    from workbench.registries.operators import Operator


class Registry(Displayable):
    """Shaders by name, and which of them each operator uses on which device. It starts empty."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._names = NameTable()
        self._libraries: dict[str, Library] = {}
        self._dispatch = DispatchTable()
        self._operators: dict[str, Operator] = {}
        self._awaits_plugins = False

    @property
    def _shaders(self) -> NameTable:
        """The names, after the global registry has taken in its libraries."""
        with self._lock:
            if self._awaits_plugins:
                self._awaits_plugins = False
                plugins.load_into(self)
            return self._names

    def register(self, shader: Shader, name: str | None = None, replace: bool = False) -> Shader:
        """Add a shader. Running the same notebook cell again is not a clash."""
        if not isinstance(shader, Shader):
            raise ArgumentError(f"register takes a Shader, not {type(shader).__name__}.")
        name = name or shader.name
        cell = current_cell()
        if "/" in name:
            raise RegistryError(f"A name cannot hold '/', which marks a library: {name!r}.")
        with self._lock:
            table = self._shaders
            found = table.locate(name)
            if found and not replace and not is_rerun(table[name], shader, cell):
                raise RegistryError(
                    f"{qualified(*found)!r} is already registered. "
                    "Choose another name, or pass replace=True."
                )
            table.put(LOOSE, name, Registered(shader, cell=cell), take_over=True)
        return shader

    def unregister(self, name: str) -> None:
        with self._lock:
            self._shaders[name]  # Raises, with suggestions, if there is no such name.
            library, bare = self._shaders.locate(name) or ("", "")
            self._shaders.remove(library, [bare])
            self._dispatch.forget(lambda shader: self._shaders.locate(shader) is None)

    def load_library(
        self,
        path: PathLike,
        name: str | None = None,
        replace: bool = False,
        *,
        defines: Mapping[str, Any] | None = None,
        commands: PathLike | None = None,
    ) -> Library:
        """Add the shaders in a folder. Loading it again reloads it.

        `defines` are given to every source. With `commands`, a file of compilers' command lines,
        the shaders are the variants that those make.

        Templates in the folder are Python, and run when used: load only folders that you trust.
        """
        root = user_path(path).resolve()
        check_mapping("defines", defines or {})
        defines = check_defines(defines or {})
        listing = None if commands is None else _commands_file(root, commands)
        if not root.is_dir():
            raise RegistryError(f"There is no folder {root}.")
        if listing is None:
            found = folders.scan(root, defines)
        else:
            from workbench.registries.discovery.builds import scan_build

            found = scan_build(root, listing)
        with self._lock:
            table = self._shaders
            same = (each.name for each in self._libraries.values() if each.path == root)
            name = name or next(same, root.name)
            if name in self._libraries and self._libraries[name].path != root and not replace:
                raise RegistryError(
                    f"The library {name!r} is already loaded from {self._libraries[name].path}. "
                    "Pass name= for this one, or replace=True."
                )
            names = [each.name for each in found.shaders]
            if not names:
                raise RegistryError(
                    f"{root} holds no .comp, .glsl, .hlsl, .slang, .spv or .spvasm shaders."
                )
            if "/" in name:
                raise RegistryError(f"A library's name cannot hold '/': {name!r}.")
            if (taken := table.clashes(name, names)) and not replace:
                raise RegistryError(
                    f"{root} has names that are already registered: {', '.join(taken[:8])}. With "
                    "replace=True it takes them over, and the others stay as library/name."
                )
            table.remove(name, table.libraries.get(name, {}).keys() - set(names))
            for each in found.shaders:
                entry = Registered(listed=each, folder=(root, found.headers), defines=defines)
                table.put(name, each.name, entry, replace)
                for op, key in each.dispatch:
                    self.register_dispatch(op, f"{name}/{each.name}", key)
            self._dispatch.forget(lambda shader: table.locate(shader) is None)
            again = partial(self.load_library, root, name, defines=defines, commands=listing)
            self._libraries[name] = Library(
                name, root, self, lambda: table.libraries.get(name, {}), again, found
            )
            return self._libraries[name]

    def unload_library(self, name: str | Library) -> None:
        name = name.name if isinstance(name, Library) else name
        with self._lock:
            table = self._shaders
            if self._libraries.pop(name, None) is None:
                raise RegistryError(
                    f"No library is called {name!r}.{suggest(name, self._libraries)}"
                )
            table.remove(name, table.libraries[name])
            self._dispatch.forget(lambda shader: table.locate(shader) is None)

    def register_dispatch(
        self, op: str, shader: str, key: str = "catchall", *, device: str | None = None
    ) -> None:
        """Have `op` use a registered shader under a dispatch key, or on one model of device."""
        with self._lock:
            self._shaders[shader]
            self._dispatch.put(op, shader, key, device)

    def resolve(self, op: str, device: DeviceChoice = None) -> Shader:
        """The shader for an operator on a device, a target or a vendor such as "adreno"."""
        table = self._shaders
        vendor, label = self._dispatch.vendor_named(device), None
        if vendor is None:
            from workbench.device.devices import choose

            info = choose(device, options.current())
            vendor, label = info.vendor, info.label
        return table[self._dispatch.pick(getattr(op, "name", op), vendor, label)].get()

    def __getitem__(self, name: str) -> Shader:
        return self._shaders[name].get()

    def entry(self, name: str) -> Registered:
        """What is registered under a name, without compiling it."""
        return self._shaders[name]

    def owner(self, name: str) -> Operator | None:
        """The operator that has the shader among its own, or under a dispatch key."""
        return self.operators.get(self._owners().get(self._shaders.locate(name), ""))

    def __contains__(self, name: object) -> bool:
        return self._shaders.locate(str(name)) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._shaders.names())

    def __len__(self) -> int:
        return len(self._shaders.names())

    @property
    def libraries(self) -> dict[str, Library]:
        names = self._shaders.libraries
        return {name: self._libraries[name] for name in names if name in self._libraries}

    def operator(self, name: str) -> Operator:
        """The operator with this name."""
        if name not in self.operators:
            raise RegistryError(f"No operator is called {name!r}.{suggest(name, self._operators)}")
        return self._operators[name]

    @property
    def operators(self) -> dict[str, Operator]:
        self._shaders  # noqa: B018 - loads the bundled ones
        return dict(self._operators)

    @property
    def frame(self) -> DataFrame:
        """A row for every shader. Nothing is compiled for it."""
        with self._lock:
            owners = self._owners()
            rows = [
                {"name": name, "library": library, "operator": owners.get((library, name), "")}
                | entry.columns()
                for library, entries in self._shaders.libraries.items()
                for name, entry in entries.items()
            ]
        return make_frame(rows, ("name", "library", "operator", "template", "compiled", "path"))

    def dispatch_keys(self, op: str) -> dict[str, list[str]]:
        return self._dispatch.keys_of(op)

    def _owners(self) -> dict[Any, str]:
        """By library and bare name, the first operator that uses each shader."""
        uses = [(op.name, shader) for op in self.operators.values() for shader in op.shaders]
        uses += self._dispatch.pairs()
        return {self._shaders.locate(shader): op for op, shader in reversed(uses)}

    def _define(self, name: str, written: Any, replace: bool) -> Operator:
        from workbench.registries.operators import Operator  # It loads all of measuring.

        made = Operator(name, written, self, register_tuned)
        old = self.operators.get(name)
        # The same class again is a cell that was run again, or a module that was reloaded.
        if old and not replace and _place(old.definition.written) != _place(written):
            raise RegistryError(f"The operator {name!r} is already defined. Pass replace=True.")

        def named(shader: str | Shader, fallback: str) -> str:
            if isinstance(shader, str):
                self._shaders[shader]
                return shader
            self.register(shader, fallback, replace=True)
            return fallback

        choices = (
            written.shader if isinstance(written.shader, Mapping) else {"catchall": written.shader}
        )
        chosen = {key: named(shader, f"{name}.{key}") for key, shader in choices.items()}
        listed = getattr(written, "variants", ())
        variants = [named(each, f"{name}.{getattr(each, 'name', '')}") for each in listed]
        self._dispatch.define(name, chosen)
        made.shaders = tuple(dict.fromkeys([*variants, *chosen.values()]))
        made.variants = tuple(variants) or made.shaders
        self._operators[name] = made
        return made

    def _headline(self) -> str:
        return f"Registry of {len(self):,} shaders"

    @property
    def table(self) -> DataFrame:
        return self.frame.drop(columns="path")


def _commands_file(root: Path, given: PathLike) -> Path:
    """The file of command lines: in the library's folder, or else in the working one."""
    if not isinstance(given, str | os.PathLike):
        raise ArgumentError(f"commands is the path of a file of command lines, not {given!r:.60}.")
    beside = root / user_path(given)
    return beside if beside.exists() else Path(working_folder(), user_path(given))


def _place(written: type) -> tuple[str, str]:
    return written.__module__, written.__qualname__


registry = _GLOBAL = Registry()
registry._awaits_plugins = True


def register_tuned(shader: Shader, name: str, op: str, device: str, into: Registry | None) -> None:
    """Have an operator use a sweep's winner on one model of device."""
    into = registry if into is None else into
    into.register(shader, name, replace=True)
    into.register_dispatch(op, name, device=device)


def operator(
    name: str, *, registry: Registry | None = None, replace: bool = False
) -> Callable[[type], Operator]:
    """Turn a class into a registered operator. The reference documents its attributes."""
    into = _GLOBAL if registry is None else registry
    return lambda written: into._define(name, written, replace)
