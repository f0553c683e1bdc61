"""Registries of shaders, libraries and operators."""

from __future__ import annotations

import operator
import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.api.compiling import file_recipe
from workbench.api.shader import Shader, building
from workbench.compiler.sources import Seen
from workbench.library import folders, plugins
from workbench.library.dispatch import DispatchTable
from workbench.library.names import LOOSE, NameTable, qualified
from workbench.model import options
from workbench.model.errors import ArgumentError, RegistryError, WorkbenchError, suggest
from workbench.model.results import Result, make_frame
from workbench.model.threads import attempt_all, progress_bar
from workbench.workers.compilers import pool_size
from workbench.workers.devices import DeviceChoice, choose

if TYPE_CHECKING:
    from pandas import DataFrame

    from workbench.api.operators import Operator


@dataclass(eq=False)
class _Entry:
    """A registered shader, or a library's, which compiles on first use."""

    shader: Shader | None = None
    listed: folders.Listed | None = None
    folder: tuple[Path, Mapping[str, str]] | None = None
    cell: tuple[Any, int] | None = None
    """The notebook cell that registered it, and that cell's execution."""
    made_with: Any = None

    def get(self) -> Shader:
        begun = self.begin()
        return begun if isinstance(begun, Shader) else begun()

    def begin(self, seen: Seen | None = None) -> Shader | Callable[[], Shader]:
        settings, listed, ready = options.current(), self.listed, self.shader
        how = (settings["compiler.optimize"], settings["compiler.target_env"])
        if ready is not None and (listed is None or self.made_with == how):
            return ready
        assert listed is not None and self.folder is not None
        # ExecuTorch's templates name their own Vulkan version.
        parameters = listed.parameters
        env = None if parameters is None else f"vulkan{parameters.get('VK_VERSION', '1.1')}"
        recipe = file_recipe(
            listed.path, {"name": listed.name, "parameters": parameters, "target_env": env}
        )
        begun = building(
            replace(
                recipe,
                include_dirs=(str(self.folder[0]),),
                headers=self.folder[1],
                pinned={} if seen is None else seen,
            )
        )

        def keep(shader: Shader) -> Shader:
            self.shader, self.made_with = shader, how
            return shader

        return keep(begun) if isinstance(begun, Shader) else lambda: keep(begun())


def _current_cell() -> tuple[Any, int] | None:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None:
        return None
    request = shell.get_parent() if hasattr(shell, "get_parent") else {}
    identity = request.get("metadata", {}).get("cellId") or shell.user_ns.get("In", [""])[-1]
    return identity, shell.execution_count


@dataclass(frozen=True, repr=False, eq=False)
class Library(Result):
    """A folder of shaders in a registry."""

    name: str
    path: Path
    _registry: Registry

    @property
    def names(self) -> list[str]:
        return list(self._registry._shaders.libraries.get(self.name, ()))

    @property
    def frame(self) -> DataFrame:
        frame = self._registry.frame
        return frame[frame["library"] == self.name].reset_index(drop=True)

    def __getitem__(self, name: str) -> Shader:
        return self._registry[f"{self.name}/{name}"]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def compile(self, *, progress: bool = False) -> dict[str, Shader | WorkbenchError]:
        """Compile every shader in parallel. One that fails has its error in its place."""
        entries, seen = dict(self._registry._shaders.libraries.get(self.name, {})), Seen()
        results: dict[str, Any] = dict.fromkeys(entries)

        def unfinished() -> Iterator[Callable[[], Shader]]:
            for name, entry in entries.items():
                try:
                    results[name] = entry.begin(seen)
                except WorkbenchError as fault:
                    results[name] = fault
                if callable(results[name]):
                    yield results[name]
                else:
                    bar.update()

        with progress_bar(len(entries), "Compiling", progress) as bar:
            waiting = (name for name in entries if callable(results[name]))
            for made in attempt_all(operator.call, unfinished(), pool_size(options.current())):
                results[next(waiting)] = made
                bar.update()
        return results

    def reload(self) -> Library:
        """Read the folder again. Its shaders compile anew on their next use."""
        return self._registry.load_library(self.path, self.name)

    def unload(self) -> None:
        self._registry.unload_library(self.name)

    def _headline(self) -> str:
        return f"Library {self.name}: {len(self):,} shaders in {self.path}"


class Registry(Result):
    """Shaders by name, and which of them each operator uses on which device. It starts empty."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._names: NameTable[_Entry] = NameTable()
        self._libraries: dict[str, Library] = {}
        self._dispatch = DispatchTable()
        self._operators: dict[str, Operator] = {}
        self._awaits_plugins = False

    @property
    def _shaders(self) -> NameTable[_Entry]:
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
        name, cell = name or shader.name, _current_cell()
        if "/" in name:
            raise RegistryError(f"A name cannot hold '/', which marks a library: {name!r}.")
        with self._lock:
            table = self._shaders
            if (
                not replace
                and (found := table.locate(name))
                and not _is_rerun(table[name], shader, cell)
            ):
                raise RegistryError(
                    f"{qualified(*found)!r} is already registered. "
                    "Choose another name, or pass replace=True."
                )
            table.put(LOOSE, name, _Entry(shader, cell=cell), take_over=True)
        return shader

    def unregister(self, name: str) -> None:
        with self._lock:
            self._shaders[name]  # Raises, with suggestions, if there is no such name.
            library, bare = self._shaders.locate(name) or ("", "")
            self._shaders.remove(library, [bare])
            self._dispatch.forget(lambda shader: self._shaders.locate(shader) is None)

    def load_library(
        self, path: str | os.PathLike[str], name: str | None = None, replace: bool = False
    ) -> Library:
        """Add the shaders in a folder. Loading it again reloads it.

        Templates in the folder are Python, and run when used: load only folders that you trust.
        """
        root = Path(path).expanduser().resolve()
        found = folders.scan(root)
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
            if not names or "/" in name:
                raise RegistryError(
                    f"A library's name cannot hold '/': {name!r}."
                    if names
                    else f"{root} holds no .comp, .glsl, .hlsl or .spv shaders."
                )
            if (taken := table.clashes(name, names)) and not replace:
                raise RegistryError(
                    f"{root} has names that are already registered: {', '.join(taken[:8])}. With "
                    "replace=True it takes them over, and the others stay as library/name."
                )
            table.remove(name, table.libraries.get(name, {}).keys() - set(names))
            for each in found.shaders:
                table.put(
                    name, each.name, _Entry(listed=each, folder=(root, found.headers)), replace
                )
                for op, key in each.dispatch:
                    self.register_dispatch(op, f"{name}/{each.name}", key)
            self._dispatch.forget(lambda shader: table.locate(shader) is None)
            self._libraries[name] = Library(name, root, self)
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
        table, vendor, label = self._shaders, self._dispatch.vendor_named(device), None
        if vendor is None:
            info = choose(device, options.current()).info
            vendor, label = info.vendor, info.label
        return table[self._dispatch.pick(getattr(op, "name", op), vendor, label)].get()

    def __getitem__(self, name: str) -> Shader:
        return self._shaders[name].get()

    def __contains__(self, name: object) -> bool:
        return self._shaders.locate(str(name)) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self._shaders.names())

    def __len__(self) -> int:
        return len(self._shaders.names())

    @property
    def libraries(self) -> dict[str, Library]:
        return {
            name: self._libraries[name]
            for name in self._shaders.libraries
            if name in self._libraries
        }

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
        """Every shader. Nothing is compiled for it."""
        with self._lock:
            table = self._shaders
            owners: dict[Any, str] = {}
            uses = [(op.name, shader) for op in self._operators.values() for shader in op.variants]
            for op, shader in [*uses, *self._dispatch.pairs()]:
                owners.setdefault(table.locate(shader), op)
            rows = [
                {
                    "name": name,
                    "library": library,
                    "operator": owners.get((library, name), ""),
                    "template": listed.path.name
                    if listed and listed.parameters is not None
                    else "",
                    "compiled": entry.shader is not None,
                    "path": str(listed.path)
                    if listed
                    else (entry.shader and entry.shader._recipe.path) or "",
                }
                for library, entries in table.libraries.items()
                for name, entry in entries.items()
                for listed in [entry.listed]
            ]
        return make_frame(rows, ("name", "library", "operator", "template", "compiled", "path"))

    def _headline(self) -> str:
        return f"Registry of {len(self):,} shaders"

    def _table(self) -> DataFrame:
        return self.frame.drop(columns="path")


def _is_rerun(old: _Entry, shader: Shader, cell: tuple[Any, int] | None) -> bool:
    same_cell = bool(cell and old.cell and cell[0] == old.cell[0] and cell[1] != old.cell[1])
    try:
        identity = [(s.spirv, s._constants, s._subgroup_size) for s in (old.get(), shader)]
    except WorkbenchError:
        return False
    return same_cell or identity[0] == identity[1]


registry = Registry()
registry._awaits_plugins = True
