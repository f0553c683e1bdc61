"""Reading compiler statistics and machine code. Internal: import from `workbench`."""
