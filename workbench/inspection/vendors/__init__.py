"""One file for each vendor, with its targets, statistics, occupancy and assembly."""

import re

from workbench.device.jobs import DeviceInfo
from workbench.inspection.vendors.adreno import ADRENO
from workbench.inspection.vendors.amd import AMD
from workbench.inspection.vendors.apple import APPLE
from workbench.inspection.vendors.intel import INTEL
from workbench.inspection.vendors.mali import MALI
from workbench.inspection.vendors.nvidia import NVIDIA
from workbench.inspection.vendors.nvk import NVK
from workbench.inspection.vendors.vendor import Vendor

VENDORS = {each.family: each for each in (AMD, NVIDIA, NVK, INTEL, ADRENO, APPLE, MALI)}
BY_LINE = {family: each for family, each in VENDORS.items() if each.costs_by_line}
"""Those whose targets give costs by line."""
TARGETS_BY_LINE = tuple(f"{each.targets.name}-" for each in BY_LINE.values() if each.targets)
"""How the names of those targets begin."""


def vendor_of(device: DeviceInfo) -> Vendor | None:
    """The vendor whose file describes this device's driver."""
    driver = device.driver.lower()
    return next((each for word, each in VENDORS.items() if re.search(rf"\b{word}", driver)), None)


def compiler_of(device: DeviceInfo) -> str:
    """The driver and its version, and whether that is not the GPU vendor's own."""
    vendor = vendor_of(device)
    return device.driver_label + (vendor.caveat if vendor else "")


def without_caveat(compiler: str) -> str:
    """A compiler's label without its vendor's caveat, to tell whether two are the same."""
    for each in VENDORS.values():
        compiler = compiler.removesuffix(each.caveat)
    return compiler
