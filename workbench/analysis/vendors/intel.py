"""Intel, through Mesa's ANV."""

from collections.abc import Iterator

from workbench.analysis.vendor import Targets, Vendor, reported
from workbench.model.jobs import Target
from workbench.toolchain.drivers import shimmed_drivers
from workbench.toolchain.mesa_builds import INTEL_SHIM

_PLATFORMS = {
    "tgl": "Iris Xe (Tiger Lake)",
    "dg2": "Arc A-series (Alchemist)",
    "mtl": "Core Ultra 100 graphics (Meteor Lake)",
    "lnl": "Arc 130V, 140V (Lunar Lake)",
    "bmg": "Arc B-series (Battlemage)",
    "ptl": "Core Ultra 300 graphics (Panther Lake)",
}


def _installed(cached: bool) -> Iterator[Target]:
    drivers = shimmed_drivers("intel", "intel", INTEL_SHIM, cached)
    for platform, gpus in _PLATFORMS.items() if drivers else ():
        ways = tuple((each.given(INTEL_STUB_GPU_PLATFORM=platform), platform) for each in drivers)
        yield Target(f"intel-{platform}", gpus, ways)


INTEL = Vendor(
    family="intel open-source",
    statistics={
        "registers": reported("Max live registers"),
        "spills": reported("Spill Count", "Spills"),
        "scratch_bytes": reported("Scratch Memory Size", per_subgroup=True),
        "shared_bytes": reported("Workgroup Memory Size"),
        "instructions": reported("Instruction Count", "Instructions"),
        "code_bytes": reported("Code size"),
    },
    targets=Targets(
        name="intel", installed=_installed, driver="ANV", example="intel-bmg", build=INTEL_SHIM
    ),
    caveat=" (not the compiler of Intel's Windows driver)",
)
