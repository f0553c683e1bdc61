"""Reading SPIR-V, reflecting it and making small changes to it."""
