"""Tables that `scripts/khronos_tables.py` makes of the Vulkan registry and SPIR-V grammar."""
