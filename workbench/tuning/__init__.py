"""Spaces, strategies, the tuner and a sweep's result. Internal: import from `workbench`."""
