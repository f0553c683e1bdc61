"""The SPIR-V pass that logs what could race, and its parts."""
