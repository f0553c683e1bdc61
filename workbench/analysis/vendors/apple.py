"""Apple, through Mesa's Honeykrisp."""

from collections.abc import Iterator

from workbench.analysis.vendor import Targets, Vendor, reported
from workbench.model.jobs import Target
from workbench.toolchain.drivers import shimmed_drivers


def _installed(cached: bool) -> Iterator[Target]:
    if drivers := shimmed_drivers("asahi", "asahi", None, cached):
        yield Target("apple-m1", "Apple M1", tuple((each, "m1") for each in drivers))


APPLE = Vendor(
    family="honeykrisp",
    statistics={
        "registers": reported("GPRs"),
    },
    targets=Targets(name="apple", installed=_installed, driver="Honeykrisp", example="apple-m1"),
    caveat=" (not Apple's compiler)",
)
