"""Everything that holds a Vulkan handle. Internal: import from `workbench`."""
