"""The words for a device's kind and vendor. They are types, so that mypy rejects any other."""

from typing import Literal

DeviceKind = Literal["discrete", "integrated", "virtual", "cpu", "other"]
VendorName = Literal[
    "amd", "nvidia", "intel", "apple", "adreno", "mali", "powervr", "videocore", "mesa", "other"
]
