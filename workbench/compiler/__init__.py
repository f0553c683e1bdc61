"""Templates, passes, shaderc and reflection. Internal: import from `workbench`."""
