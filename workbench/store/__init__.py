"""The SQLite history. Internal: import from `workbench`."""
