"""One file for each vendor, with its targets, statistics, occupancy and assembly."""

import re

from workbench.analysis.vendor import Vendor
from workbench.analysis.vendors.adreno import ADRENO
from workbench.analysis.vendors.amd import AMD
from workbench.analysis.vendors.apple import APPLE
from workbench.analysis.vendors.intel import INTEL
from workbench.analysis.vendors.mali import MALI
from workbench.analysis.vendors.nvidia import NVIDIA
from workbench.analysis.vendors.nvk import NVK
from workbench.model.jobs import DeviceInfo

VENDORS = {each.family: each for each in (AMD, NVIDIA, NVK, INTEL, ADRENO, APPLE, MALI)}


def vendor_of(device: DeviceInfo) -> Vendor | None:
    """The vendor whose file describes this device's driver."""
    driver = device.driver.lower()
    return next((each for word, each in VENDORS.items() if re.search(rf"\b{word}", driver)), None)


def compiler_of(device: DeviceInfo) -> str:
    """The driver and its version, and whether that is not the GPU vendor's own."""
    vendor = vendor_of(device)
    return device.driver_label + (vendor.caveat if vendor else "")


def without_caveat(compiler: str) -> str:
    """For telling whether two results are from one compiler, whatever was said of it."""
    for each in VENDORS.values():
        compiler = compiler.removesuffix(each.caveat)
    return compiler
