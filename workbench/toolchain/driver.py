"""How a worker process reaches a Vulkan driver."""

from dataclasses import dataclass, replace


@dataclass(frozen=True, kw_only=True)
class Driver:
    """A driver's files, and the environment in which it is loaded."""

    manifest: str | None = None
    """None leaves the search to the loader."""
    environment: tuple[tuple[str, str], ...] = ()
    preload: tuple[str, ...] = ()
    libraries: str | None = None
    """A folder of the libraries that it needs."""
    loader: str | None = None
    """The dynamic loader of a glibc that it needs in place of the machine's, beside that glibc."""

    def given(self, **variables: str) -> "Driver":
        return replace(self, environment=tuple((dict(self.environment) | variables).items()))
