"""Data on a device, and dispatches that are ready to run. Internal: import from `workbench`."""
