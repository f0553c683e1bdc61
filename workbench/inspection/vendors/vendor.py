"""What a file in `vendors/` can say about one vendor's GPUs and compiler."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from workbench.device.jobs import DeviceInfo, Executable, Target
from workbench.inspection.vendors.dialect import Dialect
from workbench.inspection.vendors.limits import Footprint
from workbench.toolchain.mesa_builds import MesaBuild


class Reported(NamedTuple):
    """The statistics that add up to a column. A driver version reports some of them, or none."""

    names: tuple[str, ...]
    factor: float = 1
    per_subgroup: bool = False
    mask: int = -1
    misses_spills: bool = False
    """Some releases report 0 whatever was spilled."""


def reported(*names: str, **how: Any) -> Reported:
    return Reported(tuple(name.lower() for name in names), **how)


def mesa_version(device: DeviceInfo) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", device.driver_version)[:2]))


@dataclass(frozen=True, kw_only=True)
class Targets:
    """A vendor's compile-only targets."""

    name: str
    """Begins each target's name, and stands for the vendor in `workbench setup --targets`."""
    installed: Callable[[bool], Iterator[Target]]
    """Those whose files are there; in the cache too if the argument is true."""
    driver: str
    example: str
    """The one that `workbench doctor` tries."""
    build: MesaBuild | None = None
    """What set-up compiles, if the Mesa that it fetches is not enough."""
    special_needs: Mapping[str, str] = field(default_factory=dict)
    """By target, what it needs that the Mesa which set-up fetches does not have."""
    without_fetching: str = "use x86-64 Linux with glibc"
    """How to get them on a machine where the Mesa that set-up fetches does not run."""
    like_real_names: bool = False
    """Real GPUs are called so too, and then the name means the real one."""


@dataclass(frozen=True, kw_only=True)
class Supplement:
    """Code or figures that a driver gives, but not as executable properties."""

    read: Callable[[Executable, str], Executable]
    """Adds them, given what the driver printed. Raises UnsupportedError if it cannot."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """The environment in which the driver prints them."""
    has_figures: bool = True


@dataclass(frozen=True, kw_only=True)
class Vendor:
    family: str
    """A word in the driver's name. Stored inspections hold it, so it cannot change."""
    statistics: Mapping[str, Reported]
    """By column of the summary."""
    occupancy: Callable[[Footprint, DeviceInfo], dict[str, int]]
    """The subgroups per core that each resource allows; nothing for an unknown chip."""
    cores: Callable[[DeviceInfo], int] | None = None
    """How many cores a device has; 0 if it is not this vendor's, or does not say."""
    dialects: tuple[Dialect, ...]
    """The first that fits is taken."""
    targets: Targets | None = None
    supplement: Supplement | None = None
    costs_by_line: bool = False
    """Whether `inspection/lines` reads the listings of its targets."""
    caveat: str = ""
    """Added to the compiler's name in every result."""
