"""NVIDIA, through Mesa's NVK."""

from collections.abc import Iterator

from workbench.analysis.vendor import Targets, Vendor, reported
from workbench.model.jobs import Target
from workbench.toolchain.drivers import shimmed_drivers

_GENERATIONS = {"turing": ("162", "GeForce RTX 20"), "ampere": ("172", "GeForce RTX 30")}


def _installed(cached: bool) -> Iterator[Target]:
    drivers = shimmed_drivers("nouveau", "nouveau", None, cached)
    for generation, (chipset, cards) in _GENERATIONS.items() if drivers else ():
        ways = tuple((each.given(NOUVEAU_CHIPSET=chipset), "nvk") for each in drivers)
        yield Target(f"nvidia-{generation}", cards, ways)


NVK = Vendor(
    family="nvk",
    statistics={
        "registers": reported("Number of GPRs"),
        "spills": reported("Spills to memory"),
        "scratch_bytes": reported("SLM size"),  # Here that is each invocation's local memory.
        "instructions": reported("Instruction count"),
        "code_bytes": reported("Code size"),
        "subgroups_per_core": reported("Max warps/SM"),
    },
    targets=Targets(name="nvidia", installed=_installed, driver="NVK", example="nvidia-ampere"),
    caveat=" (not NVIDIA's compiler)",
)
