"""A shader's data, its interface and its program. Internal: import from `workbench`."""
