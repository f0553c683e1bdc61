"""Child processes and the calls into them. Internal: import from `workbench`."""
