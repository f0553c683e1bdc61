"""The C entry point. Internal: import from `workbench`."""
