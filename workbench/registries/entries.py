"""What a registry holds under a name."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from workbench.compiler.build import Recipe
from workbench.compiler.pool import pool_size
from workbench.compiler.sources import Headers, IncludeCache
from workbench.compiler.templates.variants import target_env_of
from workbench.compiler.units import seeks_by_includers
from workbench.errors import CompileError, WorkbenchError
from workbench.registries.discovery.listings import Listed
from workbench.runnables.shader import Shader
from workbench.settings import options
from workbench.shader.building import building
from workbench.shader.recipes import How, command_recipe, file_recipe
from workbench.system.threads import attempt_all, progress_bar


class _FilesRead:
    """The files that one call of `compile_all` has read, so that it reads each only once."""

    def __init__(self) -> None:
        self.recipes: dict[tuple[Path, str | None, str | None], Recipe] = {}
        """The recipe of a file's first variant, for each target and entry point."""
        self.includes: dict[tuple[str, ...], IncludeCache] = defaultdict(IncludeCache)
        """The includes, by the folders that they are sought in."""


@dataclass(eq=False)
class Registered:
    """A registered shader, or a library's, which compiles on first use."""

    shader: Shader | None = None
    listed: Listed | None = None
    folder: tuple[Path, Headers] | None = None
    defines: Mapping[str, Any] = field(default_factory=dict)
    """The defines of the whole library."""
    cell: tuple[Any, int] | None = None
    """The notebook cell that registered it, and that cell's execution."""
    made_with: Any = None
    """The compiler's options when `shader` was compiled. Under others it is compiled again."""

    def get(self) -> Shader:
        begun = self.begin()
        return begun if isinstance(begun, Shader) else begun()

    def columns(self) -> dict[str, Any]:
        """Its part of a row of the registry's frame."""
        listed = self.listed
        path = listed.path if listed else self.shader and self.shader.recipe.path
        return {
            "template": listed.path.name if listed and listed.parameters is not None else "",
            "compiled": self.shader is not None,
            "path": str(path or ""),
        }

    def recipe(self, read: _FilesRead | None = None) -> Recipe:
        """The recipe of a library's shader, from its file as that is now, or as `read` has it."""
        recipe = self._own_recipe(read or _FilesRead())
        if isinstance(recipe.content, bytes) or not self.defines:
            return recipe
        return replace(recipe, defines={**recipe.defines, **self.defines})

    def _own_recipe(self, read: _FilesRead) -> Recipe:
        listed = self.listed
        assert listed is not None and self.folder is not None
        if listed.fault is not None:
            raise CompileError(listed.fault)
        if listed.order is not None:
            return command_recipe(listed.order, listed.name)
        parameters, (root, headers) = listed.parameters, self.folder
        env = None if parameters is None else target_env_of(parameters)
        if (key := (listed.path, env, listed.entry)) not in read.recipes:
            how = How(name=listed.name, parameters=parameters, target_env=env, entry=listed.entry)
            read.recipes[key] = file_recipe(listed.path, how)
        return replace(
            read.recipes[key],
            name=listed.name,
            parameters=None if parameters is None else dict(parameters),
            include_dirs=(str(root),),
            headers=headers,
        )

    def begin(self, read: _FilesRead | None = None) -> Shader | Callable[[], Shader]:
        """The shader if it is at hand, or else a function that finishes compiling it."""
        settings, listed, ready = options.current(), self.listed, self.shader
        how = (settings["compiler.optimize"], settings["compiler.target_env"])
        if ready is not None and (listed is None or self.made_with == how):
            return ready
        recipe = self.recipe(read)
        if read is not None and not seeks_by_includers(recipe):
            recipe = replace(recipe, pinned=read.includes[recipe.include_dirs])
        begun = building(Shader, recipe)

        def keep(shader: Shader) -> Shader:
            self.shader, self.made_with = shader, how
            return shader

        return keep(begun) if isinstance(begun, Shader) else lambda: keep(begun())


def compile_all(
    entries: Mapping[str, Registered], progress: bool
) -> dict[str, Shader | WorkbenchError]:
    """Compile the entries in parallel. One that fails has its error in its place."""
    read = _FilesRead()
    results: dict[str, Any] = dict.fromkeys(entries)

    def unfinished() -> Iterator[Callable[[], Shader]]:
        for name, entry in entries.items():
            try:
                results[name] = entry.begin(read)
            except WorkbenchError as fault:
                results[name] = fault
            if callable(results[name]):
                yield results[name]
            else:
                bar.update()

    with progress_bar(len(entries), "Compiling", progress) as bar:
        waiting = (name for name in entries if callable(results[name]))
        for made in attempt_all(
            lambda finish: finish(), unfinished(), pool_size(options.current())
        ):
            results[next(waiting)] = made
            bar.update()
    return results


def is_rerun(old: Registered, shader: Shader, cell: tuple[Any, int] | None) -> bool:
    """Whether registering `shader` repeats `old`: the same shader, or its cell run again."""
    same_cell = bool(cell and old.cell and cell[0] == old.cell[0] and cell[1] != old.cell[1])
    try:
        identity = [each.identity for each in (old.get(), shader)]
    except WorkbenchError:
        return False
    return same_cell or identity[0] == identity[1]
