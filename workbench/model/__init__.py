"""Plain data, layouts, options and errors. Internal: import from `workbench`."""
