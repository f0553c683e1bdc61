"""Checking, sampling and comparing. Internal: import from `workbench`."""
