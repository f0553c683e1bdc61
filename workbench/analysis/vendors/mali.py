"""Arm's Mali, through Mesa's PanVK."""

from collections.abc import Iterator

from workbench.analysis.vendor import Targets, Vendor, reported
from workbench.model.jobs import Target
from workbench.toolchain.drivers import shimmed_drivers
from workbench.toolchain.mesa_builds import PANVK

_CHIPS = {"g310": ("ac74", "Mali-G310"), "g610": ("a867", "Mali-G610 (RK3588, Dimensity 8100)")}
# PanVK 25.0 claims Vulkan 1.1, though its compiler takes the SPIR-V of 1.2.
_VARIABLES = {"PAN_I_WANT_A_BROKEN_VULKAN_DRIVER": "1", "MESA_VK_VERSION_OVERRIDE": "1.2"}


def _installed(cached: bool) -> Iterator[Target]:
    drivers = shimmed_drivers("panfrost", "panfrost", PANVK, cached)
    for chip, (number, gpus) in _CHIPS.items() if drivers else ():
        ways = tuple((each.given(PAN_GPU_ID=number, **_VARIABLES), chip) for each in drivers)
        yield Target(f"mali-{chip}", gpus, ways)


MALI = Vendor(
    family="panvk",
    statistics={
        "registers": reported("Registers used"),
        "spills": reported("Spills"),
        "instructions": reported("Instructions"),
        "code_bytes": reported("Code size"),
    },
    targets=Targets(
        name="mali", installed=_installed, driver="PanVK", example="mali-g610", build=PANVK
    ),
    caveat=" (not Arm's compiler)",
)
