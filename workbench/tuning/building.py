"""From a sweep's configurations to shaders."""

from collections.abc import Sequence
from typing import Any

from workbench.data.configs import Config
from workbench.errors import SetupError, WorkbenchError
from workbench.shader.kernel import Kernel
from workbench.shader.specializing import COMPILED, configure, role
from workbench.system.threads import attempt_all

Built = Kernel | WorkbenchError


class Builder:
    """Compiles in parallel. Configurations that differ only in specialization share a module."""

    def __init__(self, shader: Kernel, keys: Sequence[Any], threads: int) -> None:
        """`keys` are those of the space that are the shader's."""
        self._shader, self.threads = shader, threads
        self._compiled = [key for key in keys if role(shader, key) in COMPILED]
        self._specialized = [key for key in keys if key not in self._compiled]
        self._modules: dict[str, Built] = {}

    def build(self, configs: Sequence[Config]) -> list[Built]:
        sources = [{key: config[key] for key in self._compiled} for config in configs]
        new = {repr(each): each for each in sources if repr(each) not in self._modules}
        made = attempt_all(lambda each: configure(self._shader, each), new.values(), self.threads)
        self._modules.update(zip(new, made, strict=True))

        def specialize(index: int) -> Kernel:
            module = self._modules[repr(sources[index])]
            if isinstance(module, WorkbenchError):
                raise module
            return configure(module, {key: configs[index][key] for key in self._specialized})

        found = list(attempt_all(specialize, range(len(configs)), self.threads))
        for each in found:
            if isinstance(each, SetupError):
                raise each  # No configuration is to blame for that.
        return found
