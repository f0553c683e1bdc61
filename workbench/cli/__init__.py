"""The `workbench` command. Internal: import from `workbench`."""
