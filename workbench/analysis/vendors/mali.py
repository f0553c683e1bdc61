"""Arm's Mali, through Mesa's PanVK."""

from workbench.analysis.vendor import Vendor, reported

MALI = Vendor(
    family="panvk",
    statistics={
        "registers": reported("Registers used"),
        "spills": reported("Spills"),
        "instructions": reported("Instructions"),
        "code_bytes": reported("Code size"),
    },
)
