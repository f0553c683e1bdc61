"""Intel, through Mesa's ANV."""

from workbench.analysis.vendor import Vendor, reported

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
)
