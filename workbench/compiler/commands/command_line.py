"""What one command line asks of a compiler."""

from dataclasses import dataclass, field

from workbench.settings.backends import NEWEST_SPIRV, TARGET_ENVS


@dataclass(kw_only=True)
class CommandLine:
    """A compiler's arguments, parsed. Its paths are as the command wrote them."""

    program: str
    sources: list[str] = field(default_factory=list)
    output: str | None = None
    stage: str | None = None
    language: str | None = None
    entry: str | None = None
    defines: dict[str, str] = field(default_factory=dict)
    include_dirs: list[str] = field(default_factory=list)
    optimize: str = "none"
    target_env: str = "vulkan1.0"
    passes: list[tuple[str, ...]] = field(default_factory=list)
    """The flags of each run of spirv-opt that follows."""
    flags: list[str] = field(default_factory=list)
    """Those that change the module, and are handed to the compiler."""
    aside: dict[str, str] = field(default_factory=dict)
    """Those that leave the module as it is, with their values."""
    refused: list[str] = field(default_factory=list)
    makes_spirv: bool = True

    def define(self, text: str) -> None:
        name, _, value = text.partition("=")
        self.defines[name] = value

    def aim_at(self, environment: str, flag: str) -> None:
        if environment in TARGET_ENVS:
            self.target_env = environment
        else:
            self.refused.append(flag)

    def allow_spirv(self, version: str) -> None:
        """Raise the environment to the first that takes SPIR-V of this version, such as "1.4"."""
        wanted = tuple(map(int, version.split(".")))
        first = next(name for name, newest in NEWEST_SPIRV.items() if newest >= wanted)
        self.target_env = max(self.target_env, first)
