"""Registries of shaders. Internal: import from `workbench`."""
