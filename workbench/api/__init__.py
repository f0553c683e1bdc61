"""The implementation of the public calls. Internal: import from `workbench`."""
