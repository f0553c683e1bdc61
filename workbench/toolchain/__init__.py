"""Finding and installing the native parts. Internal: import from `workbench`."""
